"""Finds the variables that a module must share with libraries and with other modules."""

import ctypes
from typing import NamedTuple

from . import _bindings, _elf, _libraries
from ._diagnostics import LoadError

_THREAD_STATE = "omp.thread_state"
# The locks of critical sections, and what lowered code keeps for itself.
_PREFIXES = (".gomp_critical_user_", "omp.")
_CACHE = ".cache"


class Variable(NamedTuple):
    name: str
    # For the cache of another file's threadprivate global, the address of that global.
    owner: int | None = None


# The address of each, as the first module that had it knew it.
known: dict[Variable, int] = {}


def variables(symbols: list[_elf.Symbol], libraries: list[ctypes.CDLL]) -> set[Variable]:
    """Those among `symbols` that must be shared."""
    defined = {it.name for it in symbols if it.is_defined}
    imported = {it.name for it in symbols} - defined
    found = {Variable(_THREAD_STATE)} if _THREAD_STATE in defined else set()
    for name in (it.name for it in symbols if it.is_common and it.is_exported):
        if not name.endswith(_CACHE):
            if name.startswith(_PREFIXES):
                found.add(Variable(name))
        # libomp keeps only one cache of a global up to date.
        elif (owner := name.removesuffix(_CACHE)) in imported:
            found.add(Variable(name, _libraries.find(owner, libraries)))
    return found


def find(variable: Variable, libraries: list[ctypes.CDLL]) -> int | None:
    """The address of `variable`, unless this module is the first to have it."""

    def address_in(library: ctypes.CDLL) -> int | None:
        owner = variable.owner and _in(library, variable.name.removesuffix(_CACHE))
        return _in(library, variable.name) if owner == variable.owner else None

    linked = [address for library in libraries if (address := address_in(library))]
    if variable.name == _THREAD_STATE and len(set(linked)) > 1:
        raise LoadError(
            "two libraries in `link` each keep their own record of a thread's region, so the "
            "module's regions could not reach both; link one to the other, or pass `.o` files"
        )
    return linked[0] if linked else known.get(variable) or address_in(ctypes.CDLL(None))


def _in(library: ctypes.CDLL, name: str) -> int | None:
    definition = _libraries.address(library, name)
    return definition and _bindings.in_use(name, definition)
