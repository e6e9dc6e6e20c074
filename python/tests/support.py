"""What the tests share."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
# Far longer than any test needs on a busy machine, so that only a hang reaches it.
TIME_LIMIT = 120

SUM = """
func @sum(%numbers: ptr, %count: i64) -> f64 {
  %total = alloca f64
  store f64 0.0, %total
  omp.parallel {
    omp.for %i: i64 = 0 to %count reduction(add f64 %total -> %part) {
      %address = gep f64, %numbers, %i
      %number = load f64, %address
      %old = load f64, %part
      %new = fadd %old, %number
      store %new, %part
      yield
    }
    terminator
  }
  %result = load f64, %total
  return %result
}
"""

RACE = """
func @count(%n: ptr) {
  omp.parallel {
    %old = load i64, %n
    %new = add %old, 1
    store %new, %n
    terminator
  }
  return
}
"""


def run(*command: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end."""
    env = os.environ | environment
    return subprocess.run(
        command, check=False, env=env, capture_output=True, text=True, timeout=TIME_LIMIT
    )


def python(code: str, *args: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    """Runs `code` in a process of its own."""
    return run(sys.executable, "-c", code, *args, **environment)


def output(done: subprocess.CompletedProcess[str]) -> str:
    """What a command that must succeed has printed."""
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def command(name: str = "omplower") -> Path:
    """A command that the package has installed."""
    return Path(sys.executable).with_name(name)
