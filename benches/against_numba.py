#!/usr/bin/env python3
"""Compare the decorator of examples/parallel.py with Numba's, and print a Markdown table.

Needs `pip install numba '.[jit]'` and an otherwise idle machine.
"""

import argparse
import json
import math
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from comparison.common import BENCHES, Failure, execute, print_header, print_row, ratio

sys.path.append(str(BENCHES.parent / "examples"))

import numpy as np

import python_kernels
from parallel import parallel
from python_kernels import KERNELS

COMPILERS = ("omplower", "numba", "numba-fastmath")
Figures = dict[str, float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=", ".join(KERNELS))
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="rounds (default: 3)")
    parser.add_argument("--child", choices=COMPILERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.kernels) - set(KERNELS):
        parser.error(f"no kernel is called {unknown.pop()}")
    if arguments.child:
        print(json.dumps(measure(arguments.child, arguments.kernels[0])))
    else:
        compare(arguments.kernels or list(KERNELS), arguments.runs)


def compare(kernels: list[str], runs: int) -> None:
    """Each cell has our time, and our speed as a multiple of Numba's, then with its `fastmath`."""
    units = {"first": 1e3, "call": 1e6, "small": 1e6, "large": 1e3}
    print_header("Kernel", "First result, ms", "Empty call, µs", "Small, µs", "Large, ms")
    speeds: dict[str, list[list[float]]] = {key: [] for key in units}
    for kernel in kernels:
        rounds = [one_round(kernel) for _ in range(runs)]
        cells = []
        for key, unit in units.items():
            ours, *peers = ([it[name][key] for it in rounds] for name in COMPILERS)
            speeds[key].append([ratio(peer, ours) for peer in peers])
            cells.append(f"{median(ours) * unit:.3g}: {multiples(speeds[key][-1])}")
        print_row(f"`{kernel}`", *cells)
    means = ([geometric_mean(it) for it in zip(*speeds[key], strict=True)] for key in units)
    print_row("Geometric mean", *map(multiples, means))


def multiples(speeds: list[float]) -> str:
    return "{:.1f}x ({:.1f}x)".format(*speeds)


def one_round(kernel: str) -> dict[str, Figures]:
    """Each compiler gets a process of its own, since idle threads would take another's time."""
    command = [sys.executable, Path(__file__).name, kernel, "--child"]
    figures = {name: json.loads(execute([*command, name], BENCHES)) for name in COMPILERS}
    answers = [it["answer"] for it in figures.values()]
    # `fastmath` moves the edge of the Julia set.
    if not (math.isclose(*answers[:2]) and math.isclose(answers[0], answers[2], rel_tol=1e-3)):
        raise Failure(f"the answers for {kernel} differ: {answers}")
    return figures


def measure(compiler: str, name: str) -> Figures:
    kernel, decorate = KERNELS[name], decorator(compiler)
    empty, small, large = map(kernel.arguments, (0, kernel.small, kernel.large))
    start = time.perf_counter()
    function = decorate(kernel.function)
    function(*small)
    first = time.perf_counter() - start
    result = function(*large)
    return {
        "answer": float(np.abs(large[0]).sum()) if result is None else result,
        "first": first,
        "call": seconds(lambda: function(*empty)),
        "small": seconds(lambda: function(*small)),
        "large": seconds(lambda: function(*large)),
    }


def decorator(compiler: str) -> Callable[[Any], Any]:
    """Imports are done here, so that they do not count towards the first result."""
    import llvmlite.binding  # noqa: F401

    if compiler == "omplower":
        return parallel
    import numba

    vars(python_kernels)["prange"] = numba.prange
    fastmath = compiler == "numba-fastmath"
    return lambda it: numba.njit(it, parallel=True, fastmath=fastmath, error_model="numpy")


def seconds(call: Callable[[], object]) -> float:
    """The median of seven batches, each of about 10 ms."""
    number = math.ceil(0.01 / min(timeit.repeat(call, number=1, repeat=3)))
    return median(timeit.repeat(call, number=number, repeat=7)) / number


if __name__ == "__main__":
    try:
        main()
    except Failure as error:
        sys.exit(f"error: {error}")
