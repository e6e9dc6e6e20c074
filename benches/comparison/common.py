"""What the suites share: running commands, comparing times and printing tables."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

BENCHES = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Setup:
    omplower: Path
    scratch: Path
    runs: int
    timeout: float


class Failure(Exception):
    """A command failed, or a program gave a wrong answer."""


def execute(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> str:
    """Runs `command` in `folder`, with `environment` added to ours, and returns its output."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        cwd=folder,
        env={**os.environ, **(environment or {})},
        timeout=timeout,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise Failure(f"`{shlex.join(words)}` ended with status {done.returncode}\n{done.stderr}")
    return done.stdout


def build_release(target: str) -> Path:
    """Has cargo build the executable that the flag `target` selects."""
    flags = ["--release", target, "--message-format=json-render-diagnostics"]
    messages = map(json.loads, execute(["cargo", "build", *flags], BENCHES).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """The median of the ratios within each round, which cancels drift in the machine's speed."""
    return median(above / below for above, below in zip(numerators, denominators, strict=True))


def print_header(name: str, *figures: str) -> None:
    print_row(name, *figures)
    print_row("---", *["---:"] * len(figures))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
