"""The cost of turning MLIR into LLVM assembly, as whole processes."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from .common import BENCHES, Setup, build_release, execute, print_header, print_row, ratio

PEER = "mlir-translate-22"
# The peer takes far more than linear time over regions and tasks, so those are kept small.
SIZES = {"functions": 1000, "regions": 300, "tasks": 300, "captures": 5000, "nest": 20}
GROWN_SIZES = SIZES | {"regions": 1000, "tasks": 1000}
# The peer optimises nothing, as in the last of these.
MODES = ("-O2", "--no-vectorise", "-O0")

Command = Sequence[str | Path]


@dataclass
class Cost:
    """What a command took in each round."""

    seconds: list[float] = field(default_factory=list)
    mebibytes: list[float] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{1000 * median(self.seconds):.0f} ms, {median(self.mebibytes):.0f} MiB"

    def over(self, other: "Cost") -> tuple[str, str]:
        return (
            f"{ratio(self.seconds, other.seconds):.1f}x",
            f"{ratio(self.mebibytes, other.mebibytes):.1f}x",
        )


def compare(setup: Setup, other_inputs: Sequence[Path]) -> None:
    compare_with_peer(setup, other_inputs)
    measure_growth(setup)


def compare_with_peer(setup: Setup, other_inputs: Sequence[Path]) -> None:
    print("The peer's cost, and how many times less time and memory omplower needs.\n")
    print_header("Input", "MLIR", PEER, *(f"`{mode}`" for mode in MODES))
    sources = {shape: generate(setup, shape, size) for shape, size in SIZES.items()}
    for shape, source in sources.items():
        against_peer(setup, f"{SIZES[shape]} {shape}", source, [setup.omplower, source])

    functions, text = sources["functions"], setup.scratch / "functions.omp"
    execute([setup.omplower, functions, "--emit=ir", "-o", text], setup.scratch)
    against_peer(setup, "the functions as `.omp`", functions, [setup.omplower, text])
    built: Command = [build_release("--example=built"), str(SIZES["functions"])]
    against_peer(setup, "the functions from the builder", functions, built)

    apps = [run_front_end(setup, app) for app in sorted((BENCHES / "apps").glob("*.f90"))]
    for source in [*apps, *other_inputs]:
        against_peer(setup, source.stem, source, [setup.omplower, source.resolve()])


def measure_growth(setup: Setup) -> None:
    print("\nThe growth of omplower's cost for ten times the input.\n")
    print_header("Shape", "From", "To", "Time", "Memory")
    for shape, size in GROWN_SIZES.items():
        pair = [generate(setup, shape, size * scale) for scale in (1, 10)]
        small, large = measure_in_turn(setup, [[setup.omplower, source] for source in pair])
        print_row(f"{size} {shape}", str(small), str(large), *large.over(small))
    print()


def against_peer(setup: Setup, name: str, mlir: Path, command: Command) -> None:
    translate: Command = [PEER, "--allow-unregistered-dialect", "--mlir-to-llvmir", mlir.resolve()]
    peer, *ours = measure_in_turn(setup, [translate, *([*command, mode] for mode in MODES)])
    ratios = (", ".join(peer.over(cost)) for cost in ours)
    print_row(name, f"{mlir.stat().st_size / 1e6:.1f} MB", str(peer), *ratios)


def generate(setup: Setup, shape: str, size: int) -> Path:
    path = setup.scratch / f"{shape}-{size}.mlir"
    mlir = execute([sys.executable, BENCHES / "shapes.py", shape, str(size)], setup.scratch)
    path.write_text(mlir, encoding="utf-8")
    return path


def run_front_end(setup: Setup, source: Path) -> Path:
    """The MLIR that flang would translate, with the source's locations."""
    flags = ["-fopenmp", "-fopenmp-version=52", "-O1", "-S", "-emit-llvm", "-save-temps=cwd"]
    printing = ["-mmlir", "--mlir-print-op-generic", "-mmlir", "--mlir-print-debuginfo"]
    execute(["flang-22", *flags, *printing, source], setup.scratch)
    saved = setup.scratch / f"{source.stem}-llvmir.mlir"
    return saved.rename(saved.with_stem(source.stem))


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
