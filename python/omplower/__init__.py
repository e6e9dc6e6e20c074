"""Lowers OpenMP and OpenACC to libomp calls in LLVM IR, and runs the result in this process.

`compile` gives LLVM assembly, `check` only verifies, and `load` gives functions to call.
"""

from ._compiler import CodeOptions, Options, Output, Source, check, compile
from ._diagnostics import CompileError, CompileWarning, Diagnostic, LoadError, Location, Note
from ._loader import Module, load
from ._native import VERSION, Function

__version__ = VERSION

__all__ = [
    "CodeOptions",
    "CompileError",
    "CompileWarning",
    "Diagnostic",
    "Function",
    "LoadError",
    "Location",
    "Module",
    "Note",
    "Options",
    "Output",
    "Source",
    "check",
    "compile",
    "load",
]
