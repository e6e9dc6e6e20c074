"""Finds the variables that a module must share with libraries and with other modules."""

import ctypes

from . import _bindings, _elf, _libraries
from ._diagnostics import LoadError

_THREAD_STATE = "omp.thread_state"
# The locks of critical sections, and what lowered code keeps for itself.
_PREFIXES = (".gomp_critical_user_", "omp.")

# The address of each, as the first module that had it knew it.
known: dict[str, int] = {}


def is_shared(symbol: _elf.Symbol) -> bool:
    """A cache goes with one of the user's globals, whatever its name."""
    is_ours = symbol.name.startswith(_PREFIXES) and not symbol.name.endswith(".cache")
    return symbol.name == _THREAD_STATE or is_ours and symbol.is_common and symbol.is_exported


def find(name: str, libraries: list[ctypes.CDLL]) -> int | None:
    """The address of a shared variable, unless this module is the first to have it."""
    linked = [address for library in libraries if (address := _in(library, name))]
    if name == _THREAD_STATE and len(set(linked)) > 1:
        raise LoadError(
            "two libraries in `link` each keep their own record of a thread's region, so the "
            "module's regions could not reach both; link one to the other, or pass `.o` files"
        )
    return linked[0] if linked else known.get(name) or _in(ctypes.CDLL(None), name)


def _in(library: ctypes.CDLL, name: str) -> int | None:
    definition = _libraries.address(library, name)
    return definition and _bindings.in_use(name, definition)
