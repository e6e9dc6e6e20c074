"""Finds what compiled code calls: libomp, and the libraries of the C compiler."""

import ctypes
import functools
import os
import sys
from collections.abc import Iterator

from . import _native
from ._diagnostics import LoadError

_OPENMP_PREFIXES = ("omp_", "ompc_", "kmp_", "kmpc_", "__kmpc_", "GOMP_")
# GCC's libgomp lacks this, so it tells the two families apart.
_WITNESS = "__kmpc_fork_call"
_LIBOMP_NAMES = ("libomp.so", "libomp.so.5", "libiomp5.so")
_LIBMVEC = "libmvec.so.1"
_SUPPORT = ("libm.so.6", _LIBMVEC, "libgcc_s.so.1", "libatomic.so.1")
_HOW_TO_INSTALL = (
    "install it with `apt install libomp-22-dev`, `dnf install libomp`, "
    "`conda install -c conda-forge llvm-openmp` or `pip install intel-openmp`, "
    "or name its file in OMPLOWER_LIBOMP"
)


def find(name: str, libraries: list[ctypes.CDLL]) -> int | None:
    """The address of a symbol, if libomp, the user's `libraries` or the system has it."""
    addresses = (address(library, name) for library in _search_order(name, libraries))
    return next(filter(None, addresses), None)


def missing(name: str) -> LoadError:
    """The error for a symbol that `find` has not found."""
    if name.startswith(_OPENMP_PREFIXES):
        return LoadError(
            f"the OpenMP runtime {_libomp()._name} lacks `{name}`; "
            f"if the name is right, a newer libomp is needed: {_HOW_TO_INSTALL}"
        )
    return LoadError(f"`@{name}` is not defined; pass the library that has it in `link`")


def open_library(file: str) -> ctypes.CDLL:
    """Opens a shared library by its path, or else where the system looks."""
    try:
        return ctypes.CDLL(os.path.abspath(file) if os.path.isfile(file) else file)
    except OSError as error:
        raise LoadError(f"cannot open a library: {error}") from None


def read_object(file: str) -> bytes:
    """The contents of a `.o` file."""
    try:
        with open(file, "rb") as opened:
            return opened.read()
    except OSError as error:
        raise LoadError(f"cannot read a `.o` file: {error}") from None


@functools.cache
def libmvec_functions() -> list[str]:
    """The functions that this system has vector versions of."""
    _try_to_open(_LIBMVEC)
    files = _loaded("libmvec")
    return _native.libmvec_functions(files[0]) if files else []


def _search_order(name: str, libraries: list[ctypes.CDLL]) -> Iterator[ctypes.CDLL]:
    if name.startswith(_OPENMP_PREFIXES):
        yield _libomp()
        yield from libraries
    else:
        yield from libraries
        yield ctypes.CDLL(None)
        yield from filter(None, map(_try_to_open, _SUPPORT))


@functools.cache
def _libomp() -> ctypes.CDLL:
    """A second runtime of libomp's family would stop the process, so one it has comes first."""
    files = _loaded("libomp.", "libomp-", "libiomp5", "libgomp")
    named = os.environ.get("OMPLOWER_LIBOMP")
    if named:
        files.append(os.path.abspath(named))
    else:
        files += [os.path.join(sys.prefix, "lib", name) for name in _LIBOMP_NAMES]
        files += _LIBOMP_NAMES
    for library in map(_try_to_open, files):
        if library is not None and address(library, _WITNESS):
            return library
    if named:
        raise LoadError(f"OMPLOWER_LIBOMP names {named}, which cannot be loaded or is not libomp")
    raise LoadError(f"the module needs LLVM's OpenMP runtime, libomp: {_HOW_TO_INSTALL}")


def _loaded(*prefixes: str) -> list[str]:
    """The files of this process whose names start so."""
    with open("/proc/self/maps", "rb") as maps:
        lines = os.fsdecode(maps.read()).split("\n")
    files = dict.fromkeys(line[line.find("/") :] for line in lines)
    return [file for file in files if os.path.basename(file).startswith(prefixes)]


def _try_to_open(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file)
    except OSError:
        return None


def address(library: ctypes.CDLL, name: str) -> int | None:
    try:
        return ctypes.cast(library[name], ctypes.c_void_p).value
    except AttributeError:
        return None
