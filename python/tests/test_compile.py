"""Text in, and text and diagnostics out; and the commands."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

import omplower
from support import RACE, REPOSITORY, SUM, command, output, python, run


def test_compile_gives_what_the_command_prints() -> None:
    path = REPOSITORY / "examples/pi.omp"
    compiled = omplower.compile(path)
    assert compiled.text.strip() == output(run(command(), path))
    assert (compiled.libraries, compiled.warnings) == (["omp", "m"], [])
    assert {it.level for it in compiled.remarks} == {"remark"}


def test_an_error_has_its_place_and_an_excerpt() -> None:
    with pytest.raises(omplower.CompileError, match=r"2 \|   retrun\n.*\^{6}") as caught:
        omplower.compile("func @f() {\r\n  retrun\r\n}", "é.omp")
    (error,) = pickle.loads(pickle.dumps(caught.value)).diagnostics
    assert (error.level, error.code) == ("error", "syntax")
    assert error.location == omplower.Location("é.omp", 2, 3)


def test_check_gives_warnings_and_raises_errors() -> None:
    assert omplower.check(SUM) == []
    (race,) = omplower.check(RACE)
    assert race.level == "warning" and race.location and race.location.file == "<input>"
    with pytest.raises(omplower.CompileError, match="undefined-name"):
        omplower.check("func @f() { call @g() return }")


@pytest.mark.parametrize("text", [b"func @\xff", "func @\udcff"])
def test_text_must_be_unicode(text: str | bytes) -> None:
    with pytest.raises(omplower.CompileError, match="not valid UTF-8"):
        omplower.compile(text)


def test_a_file_name_is_not_taken_for_text() -> None:
    with pytest.raises(TypeError, match="pathlib.Path"):
        omplower.compile("examples/pi.omp")


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"target": "aarch64-unknown-linux-gnu"}, "aarch64"),
        ({"cpu": "x86-64-v3", "target": "x86_64-unknown-linux-gnu"}, "x86-64-v3"),
        ({"opt_level": 0}, "__kmpc_for_static_init"),
        ({"plain_runtime": True}, "__kmpc_for_static_init"),
        ({"debug_info": True, "dwarf_version": 5}, '"Dwarf Version", i32 5'),
        ({"sanitize_thread": True}, "sanitize_thread"),
        ({"emit": "dot"}, "digraph"),
        ({"passes": ["dead-code"]}, "omp.parallel"),
    ],
)
def test_an_option_has_its_effect(options: dict[str, Any], text: str) -> None:
    assert text not in omplower.compile(SUM).text
    assert text in omplower.compile(SUM, **options).text


def test_the_stubs_name_the_options_that_there_are() -> None:
    unknown: dict[str, Any] = {"colour": "red"}
    with pytest.raises(ValueError, match="unknown option `colour`") as caught:
        omplower.compile(SUM, **unknown)
    names = re.split(", | and ", str(caught.value).split("the options are ")[1])
    assert set(names) == set(omplower.Options.__annotations__)


@pytest.mark.parametrize(
    "options", [{"opt_level": 7}, {"debug_info": 1}, {"threads": 0}, {"passes": ["polish"]}]
)
def test_a_bad_value_is_refused(options: dict[str, Any]) -> None:
    with pytest.raises(ValueError, match="takes"):
        omplower.compile(SUM, **options)


def test_threads_get_the_same_text() -> None:
    with ThreadPoolExecutor(4) as pool:
        assert len({it.text for it in pool.map(omplower.compile, [SUM] * 8)}) == 1


def test_only_loading_needs_llvmlite() -> None:
    code = """import sys; sys.modules["llvmlite"] = None
import omplower; print(omplower.compile("").libraries); omplower.load("")"""
    done = python(code)
    assert done.stdout == "['m']\n" and "pip install 'omplower[jit]'" in done.stderr


def test_the_commands_work(tmp_path: Path) -> None:
    assert output(run(command(), "--version")) == f"omplower {omplower.__version__}"
    assert output(run(command(), "run", REPOSITORY / "examples/pi.omp")) == "pi = 3.141592654"
    assert run(command(), tmp_path / "missing.omp").returncode == 1
    assert run(command(), "--colour").returncode == 2
    assert "flang" in output(run(command("omplower-flang-new"), "--version"))
