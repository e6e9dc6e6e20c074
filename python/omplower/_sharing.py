"""Finds the variables that a module must share with libraries and with other modules."""

import ctypes

from . import _bindings, _elf, _libraries
from ._diagnostics import LoadError

_THREAD_STATE = "omp.thread_state"
# The locks of critical sections, and what lowered code keeps for itself.
_PREFIXES = (".gomp_critical_user_", "omp.")
_CACHE = ".cache"

# A variable's name, and for the cache of a threadprivate global, the address of that global.
Key = tuple[str, int | None]

# The address of each, as the first module that had it knew it.
known: dict[Key, int] = {}


def keys(symbols: list[_elf.Symbol], libraries: list[ctypes.CDLL]) -> set[Key]:
    """Those of `symbols` that must be shared."""
    defined = {it.name for it in symbols if it.is_defined}
    found: set[Key] = {(_THREAD_STATE, None)} if _THREAD_STATE in defined else set()
    for name in (it.name for it in symbols if it.is_common and it.is_exported):
        owner = name.removesuffix(_CACHE)
        if owner == name and name.startswith(_PREFIXES):
            found.add((name, None))
        elif owner not in defined:
            # libomp keeps only one cache of a global up to date.
            found.add((name, _libraries.find(owner, libraries)))
    return found


def find(key: Key, libraries: list[ctypes.CDLL]) -> int | None:
    """The address of a shared variable, unless this module is the first to have it."""
    name = key[0]
    linked = [address for library in libraries if (address := _in(library, name))]
    if name == _THREAD_STATE and len(set(linked)) > 1:
        raise LoadError(
            "two libraries in `link` each keep their own record of a thread's region, so the "
            "module's regions could not reach both; link one to the other, or pass `.o` files"
        )
    return linked[0] if linked else known.get(key) or _in(ctypes.CDLL(None), name)


def _in(library: ctypes.CDLL, name: str) -> int | None:
    definition = _libraries.address(library, name)
    return definition and _bindings.in_use(name, definition)
