"""Lists the symbols of an object file. Code generation adds calls that no module declares."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ._diagnostics import LoadError

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER = struct.Struct("<40xQ12xH")  # the offset of the sections, and their number
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, link
_SYMBOL = struct.Struct("<IBBH16x")  # name, binding and type, visibility, section
_SYMBOL_TABLE = 2
_CONSTRUCTORS, _DESTRUCTORS = 14, 15
_LOCAL, _WEAK = 0, 2
_THREAD_LOCAL = 6
_HIDDEN = 2


class Symbol(NamedTuple):
    name: str
    is_defined: bool
    is_exported: bool
    is_weak: bool
    is_thread_local: bool


def symbols(image: bytes) -> Iterator[Symbol]:
    """The symbols that concern a loader: all but the local ones, and any thread-local."""
    if not image.startswith(_MAGIC) or len(image) < _HEADER.size:
        raise LoadError("a `.o` file to link is no 64-bit ELF object")
    start, count = _HEADER.unpack_from(image)
    if len(image) < start + count * _SECTION.size:
        raise LoadError("a `.o` file to link is cut short")
    sections = list(_SECTION.iter_unpack(image[start : start + count * _SECTION.size]))
    for kind, offset, size, link in sections:
        if kind in (_CONSTRUCTORS, _DESTRUCTORS):
            raise LoadError("a `.o` file has constructors or destructors; link a library instead")
        if kind != _SYMBOL_TABLE:
            continue
        names = sections[link][1]
        for place, info, visibility, section in _SYMBOL.iter_unpack(image[offset : offset + size]):
            name = image[names + place : image.index(0, names + place)].decode()
            binding, is_thread_local = info >> 4, info & 15 == _THREAD_LOCAL
            # The linker makes the table of offsets itself.
            if is_thread_local or binding != _LOCAL and name != "_GLOBAL_OFFSET_TABLE_":
                is_defined = section != 0
                is_exported = is_defined and visibility & 3 != _HIDDEN
                yield Symbol(name, is_defined, is_exported, binding == _WEAK, is_thread_local)
