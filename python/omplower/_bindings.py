"""Asks which definition of a variable a loaded library really uses."""

import ctypes
import functools
import itertools

_LINK_MAP = 2  # what `dladdr1` is to give
_NAMES, _SYMBOLS, _RELOCATIONS, _RELOCATION_BYTES = 5, 6, 7, 8
_ADDRESS_SLOTS = (6, 1025)  # `GLOB_DAT`, on x86-64 and AArch64
_SYMBOL_BYTES = 24

_Word = ctypes.c_uint64


def in_use(name: str, definition: int) -> int:
    """What the library that holds `definition` was bound to for `name`, when it was opened."""
    info, link_map = (_Word * 4)(), ctypes.POINTER(_Word)()
    if not ctypes.CDLL(None).dladdr1(_Word(definition), info, ctypes.byref(link_map), _LINK_MAP):
        return definition
    return _bindings(base=link_map[0], dynamic=link_map[2]).get(name.encode(), definition)


@functools.cache
def _bindings(base: int, dynamic: int) -> dict[bytes, int]:
    """What a library's global offset table holds. glibc has relocated its `dynamic` section."""
    entries = ((_Word * 2).from_address(it) for it in itertools.count(dynamic, 16))
    tags = {entry[0]: entry[1] for entry in itertools.takewhile(lambda it: it[0], entries)}
    count = tags.get(_RELOCATION_BYTES, 0) // ctypes.sizeof(_Word * 3)
    found = {}
    for offset, info, _ in (_Word * 3 * count).from_address(tags.get(_RELOCATIONS, 0)):
        symbol, kind = divmod(info, 1 << 32)
        if kind in _ADDRESS_SLOTS:
            name = ctypes.c_uint32.from_address(tags[_SYMBOLS] + symbol * _SYMBOL_BYTES).value
            found[ctypes.string_at(tags[_NAMES] + name)] = _Word.from_address(base + offset).value
    return found
