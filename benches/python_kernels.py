"""Kernels that both `examples/parallel.py` and Numba compile, and their arguments."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parallel import Floats, Ints, Matrix, prange


def dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in prange(len(x)):
        total += x[i] * y[i]
    return total


def triad(out: Floats, x: Floats, y: Floats, scale: float) -> None:
    for i in prange(len(out)):
        out[i] = x[i] + scale * y[i]


def stencil(out: Matrix, grid: Matrix) -> float:
    change = 0.0
    for i in prange(1, grid.shape[0] - 1):
        for j in range(1, grid.shape[1] - 1):
            mean = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])
            change = max(change, abs(mean - grid[i, j]))
            out[i, j] = mean
    return change


def sparse(out: Floats, starts: Ints, columns: Ints, values: Floats, x: Floats) -> None:
    for row in prange(len(out)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


def gravity(out: Matrix, places: Matrix, masses: Floats) -> None:
    for i in prange(len(masses)):
        ax = 0.0
        ay = 0.0
        for j in range(len(masses)):
            dx = places[j, 0] - places[i, 0]
            dy = places[j, 1] - places[i, 1]
            square = dx * dx + dy * dy + 0.01
            pull = masses[j] / (square * math.sqrt(square))
            ax += pull * dx
            ay += pull * dy
        out[i, 0] = ax
        out[i, 1] = ay


def nearest(out: Ints, points: Matrix, centres: Matrix) -> None:
    for i in prange(len(points)):
        least = 1e300
        for c in range(len(centres)):
            distance = 0.0
            for axis in range(points.shape[1]):
                gap = points[i, axis] - centres[c, axis]
                distance += gap * gap
            if distance < least:
                least = distance
                out[i] = c


def julia(out: Matrix, limit: int) -> None:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            x = 3.0 * j / out.shape[1] - 1.5
            y = 2.0 * i / out.shape[0] - 1.0
            steps = 0
            while steps < limit and x * x + y * y < 4.0:
                real = x * x - y * y - 0.8
                y = 2.0 * x * y + 0.156
                x = real
                steps += 1
            out[i, j] = steps


def logistic(scores: Floats, labels: Floats) -> float:
    loss = 0.0
    for i in prange(len(scores)):
        loss += math.log(1.0 + math.exp(-labels[i] * scores[i]))
    return loss


class Kernel(NamedTuple):
    function: Callable[..., object]
    small: int
    large: int
    arguments: Callable[[int], tuple[Any, ...]]


def random(*shape: int) -> Floats:
    return np.random.default_rng(shape).random(shape)


def sparse_arguments(rows: int) -> tuple[Any, ...]:
    starts = np.concatenate([[0], np.cumsum(1 + 16 * random(rows)).astype(np.int64)])
    columns = (rows * random(starts[-1])).astype(np.int64)
    return np.zeros(rows), starts, columns, random(starts[-1]), random(rows)


KERNELS = {
    kernel.function.__name__: kernel
    for kernel in [
        Kernel(dot, 10_000, 10_000_000, lambda n: (random(n), random(n))),
        Kernel(triad, 10_000, 10_000_000, lambda n: (np.zeros(n), random(n), random(n), 3.0)),
        Kernel(stencil, 100, 2_000, lambda n: (np.zeros((n, n)), random(n, n))),
        Kernel(sparse, 1_000, 500_000, sparse_arguments),
        Kernel(gravity, 100, 3_000, lambda n: (np.zeros((n, 2)), random(n, 2), random(n))),
        Kernel(nearest, 200, 100_000, lambda n: (np.zeros(n, int), random(n, 8), random(16, 8))),
        Kernel(julia, 20, 500, lambda n: (np.zeros((n, n)), 200)),
        Kernel(logistic, 2_000, 2_000_000, lambda n: (random(n), random(n) - 0.5)),
    ]
}
