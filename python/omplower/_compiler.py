"""Text in, text and diagnostics out."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypedDict, Unpack

from . import _native
from ._diagnostics import CompileError, Diagnostic, read_diagnostic

Source: TypeAlias = str | bytes | os.PathLike[str]
"""The text of a module, in `.omp` or MLIR, or a path object that names its file."""


class CodeOptions(TypedDict, total=False):
    """The options that `load` shares with `compile`."""

    cpu: str | None
    opt_level: int
    debug_info: bool
    dwarf_version: int
    plain_runtime: bool
    no_vectorise: bool
    no_cpu_versions: bool
    vector_maths: bool
    libmvec_functions: Sequence[str]
    threads: int


class Options(CodeOptions, total=False):
    """The options of `compile`."""

    target: str
    sanitize_thread: bool
    emit: Literal["ll", "ir", "optimised", "lowered", "dot"]
    passes: Sequence[str]


@dataclass(frozen=True)
class Output:
    """A compiled module. `libraries` has the names to link it with, each after `-l`."""

    text: str = field(repr=False)
    warnings: list[Diagnostic]
    remarks: list[Diagnostic]
    libraries: list[str]


def compile(source: Source, name: str | None = None, **options: Unpack[Options]) -> Output:
    """Verifies, optimises and lowers a module, which diagnostics call `name`.

    Raises `CompileError` for a bad module, and `ValueError` for a bad option.
    """
    return output_of(_native.compile(*read(source, name), spell(options), None))


def check(source: Source, name: str | None = None) -> list[Diagnostic]:
    """Verifies a module, and gives its warnings. Raises `CompileError` if it has errors."""
    return output_of(_native.check(*read(source, name))).warnings


def read(source: Source, name: str | None) -> tuple[str, bytes]:
    """The name and the text of a module."""
    if isinstance(source, os.PathLike):
        with open(source, "rb") as file:
            return name or os.fsencode(source).decode(errors="replace"), file.read()
    if isinstance(source, str):
        if source.endswith((".omp", ".mlir")) and "\n" not in source and "//" not in source:
            raise TypeError(f"a string is a module's text; pass pathlib.Path({source!r})")
        source = source.encode(errors="surrogatepass")
    return name or "<input>", source


def spell(options: Mapping[str, object]) -> dict[str, str]:
    """The options as the compiler reads them. Those that are `None` are left out."""

    def text(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return ",".join(value) if isinstance(value, list | tuple) else str(value)

    return {name: text(value) for name, value in options.items() if value is not None}


def output_of(outcome: _native.Outcome) -> Output:
    """Raises `CompileError` if there is none."""
    diagnostics = [read_diagnostic(*message) for message in outcome.messages]
    text = outcome.text
    if text is None:
        raise CompileError(diagnostics)
    warnings = [it for it in diagnostics if it.level == "warning"]
    remarks = [it for it in diagnostics if it.level == "remark"]
    return Output(text, warnings, remarks, outcome.libraries)
