"""The sizes of local arrays and structs, from the DWARF in the PTX of a -G build.

The instructions show only where some of them start, so an overrun could land in a neighbour.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_ARRAY, _SUBRANGE, _VARIABLE = 1, 33, 52  # tags
_POINTERS, _STRUCTS, _ALIASES = (15, 16, 66), (2, 19, 23), (22, 38, 53, 55)
_LOCATION, _BYTE_SIZE, _ORIGIN, _TYPE, _COUNT = 2, 11, 49, 73, 55  # attributes
_STRING, _NUMBERS = 8, (13, 15)  # forms
_FIXED = {1: 8, 5: 2, 6: 4, 7: 8, 11: 1, 12: 1, 14: 4, 16: 8, 19: 4, 25: 0}  # form: bytes
_BLOCKS = {3: 2, 4: 4, 10: 1}  # form: the bytes of its length
_HEADER_BYTES = 11
_FUNCTION_OR_DEPOT = re.compile(
    r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?(?P<function>[\w$]+)"
    r"|\.b8\s+(?P<depot>__local_depot\d+)\[(?P<bytes>\d+)\]"
)


@dataclass
class _Entry:
    tag: int
    attributes: dict[int, Any]
    counts: list[int] = field(default_factory=list)  # of an array's dimensions


class _Section:
    def __init__(self, ptx: str, name: str) -> None:
        self.data, self.position = bytearray(), 0
        self.symbols: dict[int, str] = {}  # by position
        found = re.search(rf"\.section\s+\.{name}\s*\{{([^}}]*)", ptx)
        for bits, values in re.findall(r"\.b(\d+) +([^\s/]+)", found[1] if found else ""):
            for value in values.split(","):
                if not value.isdecimal():
                    self.symbols[len(self.data)] = value
                self.data += int(value if value.isdecimal() else 0).to_bytes(
                    int(bits) // 8, "little"
                )

    def fixed(self, count: int) -> int:
        self.position += count
        return int.from_bytes(self.data[self.position - count : self.position], "little")

    def number(self) -> int:
        """LEB128."""
        byte = self.fixed(1)
        return byte if byte < 128 else byte - 128 + (self.number() << 7)

    def value(self, form: int) -> int | range:
        """A block is given by its place."""
        if form in _NUMBERS:
            return self.number()
        if form in _FIXED:
            return self.fixed(_FIXED[form])
        if form == _STRING:
            length = self.data.index(0, self.position) + 1 - self.position
        else:
            length = self.fixed(_BLOCKS[form])
        self.position += length
        return range(self.position - length, self.position)


def local_variables(ptx: str) -> Iterator[tuple[str, int, int]]:
    """For each, which local memory it is in, its offset there, and its bytes."""
    info, depots = _Section(ptx, "debug_info"), dict(_depots(ptx))
    if not info.data:  # a translation unit without device code
        return
    entries = _entries(info, _abbreviations(_Section(ptx, "debug_abbrev")))
    for entry in entries.values():
        block = entry.attributes.get(_LOCATION)
        if entry.tag != _VARIABLE or not isinstance(block, range):
            continue
        # The block is DW_OP_addr, a symbol of 8 bytes, DW_OP_plus_uconst and a number.
        depot, info.position = info.symbols.get(block.start + 1, ""), block.start + 10
        if depot.startswith("__local_depot") and info.position < block.stop:
            declared = entries.get(entry.attributes.get(_ORIGIN, 0), entry)
            kind = _type_of(declared, entries)
            if kind and kind.tag in (_ARRAY, *_STRUCTS) and (size := _bytes_of(kind, entries)):
                yield depots[depot], info.number(), size


def _depots(ptx: str) -> Iterator[tuple[str, str]]:
    """Each translation unit numbers its own, so a function and a size go with the name."""
    function = ""
    for found in _FUNCTION_OR_DEPOT.finditer(ptx):
        function = found["function"] or function
        if found["depot"]:
            yield found["depot"], f"{function} {found['depot']} {found['bytes']}"


def _abbreviations(section: _Section) -> dict[int, tuple[int, list[tuple[int, int]]]]:
    """Each code's tag, and its attributes with their forms."""
    found = {}
    while code := section.number():
        tag, _has_children = section.number(), section.fixed(1)
        found[code] = tag, list(iter(lambda: (section.number(), section.number()), (0, 0)))
    return found


def _entries(
    info: _Section, abbreviations: dict[int, tuple[int, list[tuple[int, int]]]]
) -> dict[int, _Entry]:
    """By their positions, which is how they refer to each other."""
    entries, array = {}, _Entry(_ARRAY, {})
    info.position = _HEADER_BYTES
    while (start := info.position) < len(info.data):
        if code := info.number():
            tag, forms = abbreviations[code]
            entries[start] = entry = _Entry(tag, {name: info.value(form) for name, form in forms})
            if tag == _ARRAY:
                array = entry
            elif tag == _SUBRANGE:
                array.counts.append(entry.attributes.get(_COUNT, 0))
    return entries


def _type_of(entry: _Entry, entries: dict[int, _Entry]) -> _Entry | None:
    kind = entries.get(entry.attributes.get(_TYPE, 0))
    return _type_of(kind, entries) if kind and kind.tag in _ALIASES else kind


def _bytes_of(kind: _Entry | None, entries: dict[int, _Entry]) -> int:
    """Zero if it is not known."""
    if kind is None:
        return 0
    if kind.tag == _ARRAY:
        return math.prod(kind.counts) * _bytes_of(_type_of(kind, entries), entries)
    return 8 if kind.tag in _POINTERS else int(kind.attributes.get(_BYTE_SIZE, 0))
