#!/usr/bin/env python3
"""Compare omplower with flang, gfortran and mlir-translate, and print Markdown tables.

Needs flang-22, gfortran, mlir-translate-22, GNU time and an otherwise idle machine.
The variable GFORTRAN names the gfortran to use.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from comparison import chart, fortran, lowering
from comparison.common import Failure, Setup, build_release

SUITES = {
    "kernels": "the overhead of single constructs, against flang and gfortran",
    "apps": "small applications, against flang and gfortran, and their load balance",
    "native": "the applications again, with -march=native for every compiler",
    "oversubscribed": "the kernels and applications on five threads, against flang",
    "openacc": "OpenACC programs, against their OpenMP twins and gfortran",
    "lowering": "the time and memory of lowering itself, against mlir-translate",
}
CHARTED = ("kernels", "apps")


def main() -> None:
    arguments = parse_arguments()
    omplower = arguments.omplower or build_release("--bin=omplower")
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(omplower.resolve(), Path(scratch), arguments.runs, arguments.timeout)
        fortran.build_all(setup, arguments.suites)
        ratios = {}
        for suite in arguments.suites:
            print(f"## {suite}\n", flush=True)
            match suite:
                case "kernels":
                    ratios["Kernels"] = fortran.against_peers(setup, suite, balance=False)
                case "apps":
                    ratios["Applications"] = fortran.against_peers(setup, suite, balance=True)
                case "native":
                    fortran.against_peers(setup, suite, balance=False)
                case "oversubscribed":
                    fortran.oversubscribed(setup)
                case "openacc":
                    fortran.openacc(setup)
                case "lowering":
                    lowering.compare(setup, arguments.mlir)
    if arguments.chart:
        arguments.chart.write_text(chart.draw(ratios), encoding="utf-8")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:16}{text}" for name, text in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("suites", nargs="*", default=list(SUITES), metavar="SUITE", help="default: all")
    option("--omplower", type=Path, metavar="FILE", help="default: a fresh release build")
    option("--runs", type=int, default=7, metavar="N", help="rounds to time (default: 7)")
    option("--timeout", type=float, default=20, metavar="SECONDS", help="per run (default: 20)")
    option("--chart", type=Path, metavar="FILE.svg", help="draw the kernels' and apps' ratios")
    option("--mlir", type=Path, action="append", default=[], help="another input for lowering")
    arguments = parser.parse_args()
    if unknown := [suite for suite in arguments.suites if suite not in SUITES]:
        parser.error(f"no suite is called {unknown[0]}; choose from {', '.join(SUITES)}")
    if arguments.runs < 1 or arguments.timeout <= 0:
        parser.error("--runs and --timeout must be positive")
    if arguments.chart and not any(suite in CHARTED for suite in arguments.suites):
        parser.error(f"--chart needs the suite {' or '.join(CHARTED)}")
    return arguments


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"error: {error}")
