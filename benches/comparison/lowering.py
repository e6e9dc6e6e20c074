"""The cost of turning MLIR into LLVM assembly, as whole processes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from .common import BENCHES, Setup, execute, print_header, print_row, ratio

PEER = "mlir-translate-22"
# The peer takes far more than linear time over regions and tasks, so those are kept small.
SIZES = {"functions": 1000, "regions": 300, "tasks": 300, "captures": 5000, "nest": 20}
GROWTH = 10

Command = Sequence[str | Path]


@dataclass
class Cost:
    """What a command took in each round."""

    seconds: list[float] = field(default_factory=list)
    mebibytes: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{median(self.seconds):.3f} s, {median(self.mebibytes):.0f} MiB"

    def over(self, other: "Cost") -> tuple[str, str]:
        return (
            f"{ratio(self.seconds, other.seconds):.1f}x",
            f"{ratio(self.mebibytes, other.mebibytes):.1f}x",
        )


def compare(setup: Setup) -> None:
    growths = {}
    print("Time and peak memory, and how many times more of each the peer needs.\n")
    print_header("Shape", "Size", "omplower", PEER, "Time", "Memory")
    for shape, size in SIZES.items():
        small, large = (generate(setup, shape, size * scale) for scale in (1, GROWTH))
        ours, peer, grown = measure_in_turn(
            setup,
            [[setup.omplower, small], [PEER, "--mlir-to-llvmir", small], [setup.omplower, large]],
        )
        print_row(shape, str(size), str(ours), str(peer), *peer.over(ours))
        growths[shape] = (str(size * GROWTH), str(grown), *grown.over(ours))
    print(f"\nThe growth of omplower's cost for {GROWTH} times the input.\n")
    print_header("Shape", "Size", "omplower", "Time", "Memory")
    for shape, cells in growths.items():
        print_row(shape, *cells)
    print()


def generate(setup: Setup, shape: str, size: int) -> Path:
    """Repeats what stands between each pair of rules in a template, counting in `NUMBER`."""
    template = (BENCHES / "shapes" / f"{shape}.mlir").read_text(encoding="utf-8")
    path = setup.scratch / f"{shape}-{size}.mlir"
    with path.open("w", encoding="utf-8") as file:
        for index, piece in enumerate(template.split("// ---")):
            copies = size if index % 2 else 1
            file.writelines(piece.replace("NUMBER", str(copy + 1)) for copy in range(copies))
    return path


def measure_in_turn(setup: Setup, commands: Sequence[Command]) -> list[Cost]:
    # A child of ours would inherit this interpreter's peak memory; a child of `time` does not.
    report = setup.scratch / "kibibytes"
    watch = ["time", "--format=%M", f"--output={report}"]
    costs = [Cost() for _ in commands]
    for _ in range(setup.runs):
        for index, (command, cost) in enumerate(zip(commands, costs, strict=True)):
            output = setup.scratch / f"{index}.ll"
            output.unlink(missing_ok=True)
            start = time.perf_counter()
            execute([*watch, *command, "-o", output], setup.scratch)
            cost.seconds.append(time.perf_counter() - start)
            cost.mebibytes.append(int(report.read_text(encoding="utf-8")) / 1024)
    return costs
