"""Prepares an object file for the JIT."""

import struct
from collections.abc import Container, Iterator
from typing import NamedTuple

from ._diagnostics import LoadError

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER = struct.Struct("<40xQ12xHH")  # the offset of the sections, their number, that of names
_MACHINE = slice(18, 20)
_SECTION = struct.Struct("<II16xQQII16x")  # name, type, offset, size, link, target
_TITLE = struct.Struct("<II")  # the start of a section's header
_RELOCATION = struct.Struct("<12xI8x")  # the symbol
_ALIGNMENT = struct.Struct("<Q8x")  # the end of a section's header
_SYMBOL = struct.Struct("<IBBH16x")  # name, binding and type, visibility, section
_VISIBILITY = 5  # its offset in a symbol
_COMMON = 0xFFF2  # in place of a section
_DATA, _SYMBOL_TABLE, _RELOCATIONS = 1, 2, 4
_CONSTRUCTORS, _DESTRUCTORS = 14, 15
# omplower's own constructor, which only keeps a library from being unloaded.
_PIN = b"omp.pin_library\0"
_LOCAL, _WEAK = 0, 2
_THREAD_LOCAL = 6
_HIDDEN = 2


class Symbol(NamedTuple):
    name: str
    is_defined: bool
    is_exported: bool
    is_weak: bool
    is_thread_local: bool
    is_common: bool


def symbols(image: bytes) -> Iterator[Symbol]:
    """The symbols that concern a loader: all but the local ones, and any thread-local.

    Code generation adds calls that no module declares.
    """
    if not image.startswith(_MAGIC) or len(image) < _HEADER.size:
        raise LoadError("a `.o` file to link is no 64-bit ELF object")
    start, count, _ = _HEADER.unpack_from(image)
    if len(image) < start + count * _SECTION.size:
        raise LoadError("a `.o` file to link is cut short")
    sections = list(_SECTION.iter_unpack(image[start : start + count * _SECTION.size]))
    for _, kind, offset, size, link, _ in sections:
        if kind != _SYMBOL_TABLE:
            continue
        names = sections[link][2]
        for place, info, visibility, section in _SYMBOL.iter_unpack(image[offset : offset + size]):
            name = image[names + place : image.index(0, names + place)].decode()
            binding, is_thread_local = info >> 4, info & 15 == _THREAD_LOCAL
            # The linker makes the table of offsets itself.
            if is_thread_local or binding != _LOCAL and name != "_GLOBAL_OFFSET_TABLE_":
                is_defined = section != 0
                is_exported = is_defined and visibility & 3 != _HIDDEN
                is_weak, is_common = binding == _WEAK, section == _COMMON
                yield Symbol(name, is_defined, is_exported, is_weak, is_thread_local, is_common)


def machine(image: bytes) -> bytes:
    """What stands for the architecture of `image`."""
    return image[_MACHINE]


def without_constructors(image: bytes) -> bytes:
    """Hides the pin of an `image` that `symbols` has accepted, and refuses any other constructor.

    The JIT would run none, and cannot link two objects that list some.
    """
    start, count, _ = _HEADER.unpack_from(image)
    sections = list(_SECTION.iter_unpack(image[start : start + count * _SECTION.size]))
    changed = bytearray(image)
    for _, kind, offset, size, link, target in sections:
        if kind != _RELOCATIONS or sections[target][1] not in (_CONSTRUCTORS, _DESTRUCTORS):
            continue
        table, names = sections[link][2], sections[sections[link][4]][2]
        for (symbol,) in _RELOCATION.iter_unpack(image[offset : offset + size]):
            place = _SYMBOL.unpack_from(image, table + symbol * _SYMBOL.size)[0]
            if not image.startswith(_PIN, names + place):
                raise LoadError(
                    "a `.o` file has constructors or destructors; link a library instead"
                )
        _TITLE.pack_into(changed, start + target * _SECTION.size, 0, _DATA)
    return bytes(changed)


def with_visible_commons(image: bytes) -> bytes:
    """Hides no common symbol of an `image` that `symbols` has accepted: the JIT would abort."""
    start, count, _ = _HEADER.unpack_from(image)
    headers, changed = image[start : start + count * _SECTION.size], bytearray(image)
    for _, kind, offset, size, _, _ in _SECTION.iter_unpack(headers):
        if kind != _SYMBOL_TABLE:
            continue
        for symbol in range(offset, offset + size, _SYMBOL.size):
            if _SYMBOL.unpack_from(image, symbol)[3] == _COMMON:
                changed[symbol + _VISIBILITY] = 0
    return bytes(changed)


def with_undefined(image: bytes, imported: Container[str]) -> bytes:
    """Leaves the `imported` symbols undefined, in an `image` that `symbols` has accepted."""
    start, count, _ = _HEADER.unpack_from(image)
    sections = list(_SECTION.iter_unpack(image[start : start + count * _SECTION.size]))
    changed = bytearray(image)
    for _, kind, offset, size, link, _ in sections:
        if kind != _SYMBOL_TABLE:
            continue
        names = sections[link][2]
        for symbol in range(offset, offset + size, _SYMBOL.size):
            place, info, _, _ = _SYMBOL.unpack_from(image, symbol)
            if image[names + place : image.index(0, names + place)].decode() in imported:
                _SYMBOL.pack_into(changed, symbol, place, info, 0, 0)
    return bytes(changed)


def with_packed_frames(image: bytes) -> bytes:
    """Aligns `.eh_frame` only as its records are, in an `image` that `symbols` has accepted.

    Where the JIT drops the record of an unused function it would pad the next, and the unwinder
    would take those zeros for the end of the table.
    """
    start, count, strings = _HEADER.unpack_from(image)
    headers = range(start, start + count * _SECTION.size, _SECTION.size)
    names, packed = _SECTION.unpack_from(image, headers[strings])[2], bytearray(image)
    for header in headers:
        if image.startswith(b".eh_frame\0", names + _SECTION.unpack_from(image, header)[0]):
            _ALIGNMENT.pack_into(packed, header + _SECTION.size - _ALIGNMENT.size, 4)
    return bytes(packed)
