"""Suites that time self-checking Fortran programs, built by each compiler at -O3."""

import os
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median

from .common import BENCHES, Failure, Setup, execute, print_header, print_row, ratio

OURS, FLANG, GFORTRAN = COMPILERS = ("omplower", "flang-22", "gfortran")
# The variable GFORTRAN names another than the one on the search path.
COMMANDS = {FLANG: FLANG, GFORTRAN: os.environ.get("GFORTRAN") or GFORTRAN}
NATIVE = ("-march=native",)
THREADS = 2
TOO_MANY_THREADS = 5


@dataclass(frozen=True)
class Program:
    """A source file as one compiler builds it."""

    source: Path
    compiler: str
    directives: str = "openmp"
    flags: tuple[str, ...] = ()

    def executable(self, setup: Setup) -> Path:
        build = "".join((self.compiler, *self.flags))
        return setup.scratch / self.source.parent.name / self.source.stem / build / "run"

    def build(self, setup: Setup) -> None:
        driver = [str(setup.omplower), "fc"] if self.compiler == OURS else [COMMANDS[self.compiler]]
        flags = ["-O3", f"-f{self.directives}", *self.flags]
        if self.directives == "openmp" and self.compiler != GFORTRAN:
            flags.append("-fopenmp-version=52")
        executable = self.executable(setup)
        # Each build has a folder to itself, for its module files.
        executable.parent.mkdir(parents=True)
        execute([*driver, *flags, self.source, "-o", executable], executable.parent)

    def seconds(self, setup: Setup, threads: int) -> float:
        executable = self.executable(setup)
        environment = {"OMP_NUM_THREADS": str(threads)}
        start = time.perf_counter()
        output = execute([executable], executable.parent, environment, setup.timeout)
        elapsed = time.perf_counter() - start
        if output.strip() != "ok":
            raise Failure(f"{self.source.name}, built by {self.compiler}, printed {output!r}")
        return elapsed


def contests(suite: str) -> dict[str, list[Program]]:
    """For each benchmark of `suite`, the programs that compete, with ours first."""
    sources = sorted((BENCHES / suite).glob("*.f90"))
    match suite:
        case "kernels" | "apps":
            return {file.stem: [Program(file, name) for name in COMPILERS] for file in sources}
        case "native":
            return {
                name: [replace(program, flags=NATIVE) for program in programs]
                for name, programs in contests("apps").items()
            }
        case "oversubscribed":
            return {
                name: [program for program in programs if program.compiler != GFORTRAN]
                for name, programs in (contests("kernels") | contests("apps")).items()
            }
        case "openacc":
            return {
                file.stem: [
                    Program(file, OURS, "openacc"),
                    Program(file.with_stem(f"{file.stem}_omp"), OURS),
                    Program(file, GFORTRAN, "openacc"),
                ]
                for file in sources
                if not file.stem.endswith("_omp")
            }
    return {}


def build_all(setup: Setup, suites: Sequence[str]) -> None:
    """Builds everything first, so that no compiler disturbs a timing."""
    programs = {each for suite in suites for rivals in contests(suite).values() for each in rivals}
    with ThreadPoolExecutor(max_workers=2) as pool:
        list(pool.map(lambda program: program.build(setup), programs))


def time_in_turn(setup: Setup, runs: Sequence[tuple[Program, int]]) -> list[Sequence[float]]:
    """For each program and number of threads, its time in every round."""
    rounds = [[each.seconds(setup, threads) for each, threads in runs] for _ in range(setup.runs)]
    return list(zip(*rounds, strict=True))


def against_peers(setup: Setup, suite: str, *, balance: bool) -> dict[str, float]:
    """Prints the suite's tables, and returns each benchmark's speed against the faster peer."""
    against_flang, against_faster, gains = {}, {}, {}
    teams = (THREADS, 1) if balance else (THREADS,)
    print(f"Seconds on {THREADS} threads, and omplower's speed as a multiple of its peers'.\n")
    print_header("Program", *COMPILERS, "Against flang", "Against the faster")
    for name, programs in contests(suite).items():
        runs = [(program, threads) for threads in teams for program in programs]
        ours, flang, gfortran, *alone = time_in_turn(setup, runs)
        together = (ours, flang, gfortran)
        against_flang[name] = ratio(flang, ours)
        against_faster[name] = min(against_flang[name], ratio(gfortran, ours))
        gains[name] = list(map(ratio, alone, together))
        print_row(
            name,
            *(f"{median(times):.3f}" for times in together),
            f"{against_flang[name]:.2f}x",
            f"{against_faster[name]:.2f}x",
        )
    means = (geometric_mean(ratios.values()) for ratios in (against_flang, against_faster))
    print_row("**Geometric mean**", "", "", "", *(f"**{mean:.2f}x**" for mean in means))
    print()
    if balance:
        print(f"Load balance: the speed-up from one thread to {THREADS}.\n")
        print_header("Program", *COMPILERS)
        for name, speedups in gains.items():
            print_row(name, *(f"{speedup:.2f}x" for speedup in speedups))
        print()
    return against_faster


def oversubscribed(setup: Setup) -> None:
    print(f"Seconds on {TOO_MANY_THREADS} threads, which is meant to be more than the cores.\n")
    print_header("Program", OURS, FLANG, "Against flang")
    for name, programs in contests("oversubscribed").items():
        # A program that runs out of time leaves the contest.
        times: dict[Program, list[float]] = {program: [] for program in programs}
        for _ in range(setup.runs):
            for program in list(times):
                try:
                    times[program].append(program.seconds(setup, TOO_MANY_THREADS))
                except subprocess.TimeoutExpired:
                    del times[program]
        ours, flang = (times.get(program) for program in programs)
        late = f"over {setup.timeout:g}"
        print_row(
            name,
            *(f"{median(each):.3f}" if each else late for each in (ours, flang)),
            f"{ratio(flang, ours):.2f}x" if ours and flang else "",
        )
    print()


def openacc(setup: Setup) -> None:
    print(f"Seconds on {THREADS} threads. Without a device, gfortran runs OpenACC on one.\n")
    print_header(
        "Program", "OpenACC", "OpenMP twin", GFORTRAN, "Against the twin", "Against gfortran"
    )
    for name, programs in contests("openacc").items():
        ours, *rivals = time_in_turn(setup, [(program, THREADS) for program in programs])
        print_row(
            name,
            *(f"{median(times):.3f}" for times in (ours, *rivals)),
            *(f"{ratio(times, ours):.2f}x" for times in rivals),
        )
    print()
