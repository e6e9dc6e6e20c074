#!/usr/bin/env python3
"""Print how the cost of each command grows with its input, and fail if that is not linear.

A file in `growth/` is `.omp` text in which what stands between `<<` and `>>` is repeated. There
`$i` counts from 0 and `$j` is one more; `$n` is the number of repeats. Needs GNU time.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

SHAPES = Path(__file__).parent / "growth"
COMMANDS = ("-O0", "-O2", "--emit=ir", "--emit=dot", "check", "fmt", "fingerprint")
MEMORY_CAP = 2 << 30
# For ten times the input.
WORST_GROWTH = 15
# A shorter run is mostly noise, and counts as this long.
SHORTEST_SECONDS = 0.01


class Cost(NamedTuple):
    seconds: float
    kilobytes: int


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("omplower", type=Path)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help="default: all")
    parser.add_argument("--repeats", type=int, default=1000, help="of the smaller input")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    print("Growth of time and memory for ten times the input\n")
    print("| Shape | " + " | ".join(COMMANDS) + " |\n|---" + "|---" * len(COMMANDS) + "|")
    failed = False
    for name in arguments.shapes or sorted(path.stem for path in SHAPES.glob("*.shape")):
        shape = (SHAPES / f"{name}.shape").read_text(encoding="utf-8")
        sources = [expand(shape, arguments.repeats * factor) for factor in (1, 10)]
        cells = []
        for command in COMMANDS:
            small, large = (measure(arguments.omplower, command, source) for source in sources)
            if small is None or large is None:
                cells.append("crash")
                failed = True
                continue
            time, memory = large.seconds / small.seconds, large.kilobytes / small.kilobytes
            cells.append(f"{time:.1f}, {memory:.1f}")
            failed |= max(time, memory) > WORST_GROWTH
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)
    return 1 if failed else 0


def expand(shape: str, repeats: int) -> str:
    def repeat(part: re.Match[str]) -> str:
        return "".join(
            part[1].replace("$i", str(index)).replace("$j", str(index + 1))
            for index in range(repeats)
        )

    return re.sub("<<(.*?)>>", repeat, shape, flags=re.DOTALL).replace("$n", str(repeats))


def measure(omplower: Path, command: str, source: str) -> Cost | None:
    """The processor time and peak memory of one run, unless it crashes."""
    with tempfile.TemporaryDirectory() as folder:
        file, peak = Path(folder, "input.omp"), Path(folder, "peak")
        file.write_text(source, encoding="utf-8")
        # Our own child's peak would include the memory of this script.
        line = ["time", "--quiet", "--format=%M", f"--output={peak}", omplower, command, file]
        child = subprocess.Popen(
            list(map(str, line)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            return None
        seconds = max(usage.ru_utime + usage.ru_stime, SHORTEST_SECONDS)
        return Cost(seconds, int(peak.read_text(encoding="utf-8")))


if __name__ == "__main__":
    sys.exit(main())
