"""The decorator of `examples/parallel.py`, against Python itself; and the manual's samples."""

import functools
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import omplower
from parallel import Floats, Ints, parallel, prange
from python_kernels import KERNELS
from support import REPOSITORY, output, run

EXAMPLE = REPOSITORY / "examples/parallel.py"


def test_the_example_runs_and_is_short() -> None:
    assert output(run(sys.executable, EXAMPLE)) == "dot = 499500.0"
    assert len(EXAMPLE.read_text(encoding="utf-8").splitlines()) <= 300


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_kernel_gives_what_python_does(name: str, threads: int) -> None:
    omplower.load("""
        func @omp_set_num_threads(i32)
        func @use(%n: i32) { call @omp_set_num_threads(%n) return }""").use(threads)
    function, _, _, arguments = KERNELS[name]
    compiled = parallel(function)
    for size in (0, 1, 37):
        ours, pythons = arguments(size), arguments(size)
        assert compiled(*ours) == pytest.approx(function(*pythons))
        np.testing.assert_allclose(ours[0], pythons[0])


def test_branches_and_reductions() -> None:
    def counted(numbers: Ints, bound: int) -> float:
        """It has a docstring, and is indented."""
        product = 1.0
        least = 0
        for i in prange(len(numbers)):
            least = min(least, -abs(numbers[i]))
            for j in range(i):
                if j > bound or numbers[j] != j and j >= 2:
                    break
                product *= 1.01
        numbers[-1] = least
        return product

    numbers = np.array([0, 7, 2, 3, -9, 5, 6])
    for bound in (0, 2, 9):
        ours, pythons = numbers.copy(), numbers.copy()
        assert parallel(counted)(ours, bound) == pytest.approx(counted(pythons, bound))
        assert list(ours) == list(pythons)


def test_an_index_is_used_again() -> None:
    def ends(x: Floats) -> None:
        for i in prange(len(x)):
            x[i] = i + 1
        for i in range(len(x)):
            x[i] *= 2
        i = 3
        x[1] = x[-0] + x[-1] + i

    numbers = np.zeros(5)
    parallel(ends)(numbers[:4])
    assert list(numbers) == [2, 13, 6, 8, 0]


def shared(x: Floats) -> float:
    last = 0.0
    for i in prange(len(x)):
        last = x[i]
    return last


def running(x: Floats) -> None:
    total = 0.0
    for i in prange(len(x)):
        total += x[i]
        x[i] = total


def leaves(x: Floats) -> None:
    for i in prange(len(x)):
        if x[i] < 0:
            break


def truncates(x: Ints) -> None:
    x[0] = 0.5


def keyed(x: Floats) -> None:
    x[0] = max(x[0], x[1], key=abs)


def huge(x: Floats) -> None:
    x[0] *= 10000000000000000000


def stale(x: Floats) -> int:
    i = -5
    for i in prange(len(x)):
        x[i] = 1.0
    return i


def maybe_stale(x: Floats) -> int:
    for i in prange(len(x)):
        x[i] = 1.0
    for i in range(len(x) - 20):
        x[i] = 2.0
    return i


def stale_in_the_next_round(x: Floats) -> None:
    i = 100
    for _ in range(3):
        x[0] += i
        for i in prange(len(x)):
            x[i] *= 2.0


def stale_after_a_break(x: Floats) -> int:
    i = 0
    for _ in range(3):
        for i in prange(len(x)):
            x[i] += 1
        if x[0] > 0:
            break
        i = 0
    return i


def carried(x: Floats) -> None:
    for i in prange(len(x)):
        if i == 0:
            t = 1.0
        x[i] = t


def unset(x: Floats) -> float:
    if x[0] > 0:
        t = 1.0
    return t


def shadows(abs: Any) -> None:
    abs(1)


def gathers(*rest: int) -> int:
    return rest  # type: ignore[return-value]


def too_flat(x: Floats) -> int:
    return x.shape[1]  # type: ignore[no-any-return]


@pytest.mark.parametrize(
    ("function", "line", "message"),
    [
        (shared, 2, "`last` is shared"),
        (running, 2, "`total` is shared"),
        (leaves, 3, "not supported here"),
        (truncates, 1, "expected an int"),
        (keyed, 1, "not supported"),
        (too_flat, 1, "not supported"),
        (huge, 1, "does not fit"),
        (stale, 4, "`i` may have no value"),
        (maybe_stale, 5, "`i` may have no value"),
        (stale_in_the_next_round, 3, "`i` may have no value"),
        (stale_after_a_break, 8, "`i` may have no value"),
        (carried, 4, "`t` may have no value"),
        (unset, 3, "`t` may have no value"),
        (shadows, 0, "`abs` must keep"),
        (gathers, 1, "`rest` may have no value"),
    ],
)
def test_a_mistake_has_its_line(function: Callable[..., object], line: int, message: str) -> None:
    with pytest.raises(SyntaxError, match=message) as caught:
        parallel(function)
    assert caught.value.lineno == function.__code__.co_firstlineno + line


def test_a_function_may_have_a_name_of_the_c_library() -> None:
    def exp(x: float) -> float:
        if x > 0:
            y = math.exp(x)
        else:
            y = math.exp(x)
            y *= -1
        return y

    assert [parallel(exp)(x) for x in (1.0, -1.0)] == pytest.approx([math.e, -1 / math.e])


def test_what_only_looks_like_the_subset_is_refused() -> None:
    max = min

    def rebound(x: float) -> float:
        return max(x, 0.0)

    @functools.wraps(unset)
    def wrapper(x: Floats) -> float:
        return 2 * unset(x)

    for function, message in (rebound, "`max` must keep"), (wrapper, r"`unset\(x\)` is not"):
        with pytest.raises(SyntaxError, match=message):
            parallel(function)


def test_a_race_is_placed_in_the_python() -> None:
    def prefix(x: Floats) -> None:
        for i in prange(1, len(x)):
            x[i] += x[i - 1]

    with pytest.warns(omplower.CompileWarning, match="test_example.py"):
        parallel(prefix)


def test_the_manual_runs(tmp_path: Path) -> None:
    page = (REPOSITORY / "docs/python.md").read_text(encoding="utf-8")
    samples = re.findall("```python\n(.*?)```", page, re.DOTALL)
    assert samples
    (tmp_path / "manual.py").write_text("\n".join(samples), encoding="utf-8")
    output(run(sys.executable, tmp_path / "manual.py", PYTHONPATH=str(EXAMPLE.parent)))
