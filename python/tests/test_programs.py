"""Runs the programs of `examples` and `tests/run` through the loader.

`tests/run.rs` explains the comments at their tops.
"""

import functools
import itertools
import os
import re
import tempfile
from ctypes.util import find_library
from pathlib import Path

import pytest

from support import REPOSITORY, command, output, python, run

# The runtime reads its variables only when it starts, so each program gets a process.
MAIN = """
import ctypes, pathlib, sys, warnings, omplower
warnings.simplefilter("ignore")
program = pathlib.Path(sys.argv[1])
# One that asks about the processor is a test of code for no named one.
options = {"cpu": None} if b"vectorbytes" in program.read_bytes() else {}
module = omplower.load(program, link=sys.argv[2:], **options)
main = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_void_p)(module.addresses["main"])
sys.exit(main(1, (ctypes.c_char_p * 2)(b"program")))
"""


def companions(program: Path) -> list[Path]:
    beside = (program.with_suffix(suffix) for suffix in (".c", ".lib.c", ".lib.omp"))
    linked = (program.parent / name for name in settings(program, "link"))
    return [path.resolve() for path in (*beside, *linked) if path.exists()]


def settings(program: Path, key: str) -> list[str]:
    lines = filter(None, program.read_text(encoding="utf-8").splitlines())
    header = (line[2:].strip() for line in itertools.takewhile(lambda it: it[:2] == "//", lines))
    return [line.removeprefix(f"{key}: ") for line in header if line.startswith(f"{key}: ")]


def has_thread_local(program: Path) -> bool:
    texts = (it.read_text(encoding="utf-8").lower() for it in [program, *companions(program)])
    return any("thread_local" in text or "pragma omp threadprivate" in text for text in texts)


PROGRAMS = [
    path
    for folder in ("examples", "tests/run")
    for path in sorted((REPOSITORY / folder).rglob("*.omp"))
    if not path.name.endswith(".lib.omp") and not has_thread_local(path)
]


@functools.cache
def compiled(source: Path, flags: str, folder: Path) -> str:
    handle, file = tempfile.mkstemp(".o", dir=folder)
    os.close(handle)
    output(run(command(), "build", "-c", "-X", "-fPIC", *flags.split(), source, "-o", file))
    return file


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda it: str(it.relative_to(REPOSITORY)))
def test_a_program_runs(program: Path, tmp_path_factory: pytest.TempPathFactory) -> None:
    flags, folder = " ".join(settings(program, "flags")), tmp_path_factory.getbasetemp()
    linked = [find_library(name) or name for name in re.findall(r"-l (\S+)", flags)]
    flags = re.sub(r"-l \S+", "", flags)
    linked += [compiled(source, flags, folder) for source in companions(program)]
    environment = {"OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "5"}
    for setting in settings(program, "env"):
        name, value = setting.split("=", 1)
        environment[name] = value
    for setting in settings(program, "each"):
        name, values = setting.split("=", 1)
        environment[name] = values.split()[-1]
    done = python(MAIN, program, *linked, **environment)
    said = done.stdout + done.stderr
    assert "Traceback" not in said, said
    match settings(program, "exit"):
        case ["failure"]:
            assert done.returncode != 0, said
        case status:
            assert done.returncode == int(status[0] if status else 0), said
    for text in settings(program, "expect"):
        assert text in said
