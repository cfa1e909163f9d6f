"""Copies a StableHLO module from a stream without its weights, which JAX embeds when a function closes over them.

A large constant keeps its type and loses its payload, which the reader would never look at.
"""

from __future__ import annotations

from collections.abc import Callable

from tfshape.model import limits
from tfshape.model.attrs import MLIR_MAGIC
from tfshape.model.stablehlo.attributes import TENSOR
from tfshape.model.stablehlo.bytecode import ENTRIES, ENTRY_SIZES, NEWEST_VERSION, Cursor, number_size

Take = Callable[[int], bytes]

_LARGE = 8192  # bytes; more than any constant whose elements are decoded


class _Field:
    """The next bytes of a stream. Reading past their end raises IndexError."""

    def __init__(self, read: Take, skip: Callable[[int], None], drop: Take, size: int) -> None:
        self._read, self._skip, self._drop, self._size = read, skip, drop, size
        self.left, self._room = size, limits.MAX_GRAPH_BYTES

    def take(self, count: int) -> bytes:
        self._advance(count)
        self._room -= count
        if self._room < 0:
            raise limits.OverLimit(f"{limits.size_text(limits.MAX_GRAPH_BYTES)} of graph, weights aside")
        data = self._read(count)
        if len(data) < count:
            raise limits.Damaged("it ends in the middle of a field")
        return data

    def skip(self, count: int) -> None:
        self._advance(count)
        self._skip(count)

    def drop(self, count: int) -> bytes:
        self._advance(count)
        return self._drop(count)

    def number(self) -> int:
        first = self.take(1)
        return Cursor(memoryview(first + self.take(number_size(first[0]) - 1))).number()

    def align(self) -> None:
        alignment = self.number() or 1
        self.skip((self.left - self._size) % alignment)

    def _advance(self, count: int) -> None:
        if not 0 <= count <= self.left:
            raise IndexError
        self.left -= count


def without_constants(read: Take, skip: Callable[[int], None], drop: Take, size: int) -> bytes:
    """A string attr of this size. Unless it is a module in a known format, it is copied whole.

    `drop` passes over a payload, and gives what is to stand for it.
    """
    field = _Field(read, skip, drop, size)
    out = bytearray(field.take(len(MLIR_MAGIC) + 1))
    if not out.startswith(MLIR_MAGIC) or out[-1] not in [version << 1 | 1 for version in range(NEWEST_VERSION + 1)]:
        return bytes(out) + field.take(field.left)
    try:
        while out[-1]:  # the producer's name
            out += field.take(1)
        sections = _sections(field)
    except IndexError:  # what is left is no module either, and the reader says so
        field.skip(field.left)
        return bytes(out)
    return b"".join([out, *(bytes([kind]) + _number(len(data)) + data for kind, data in sections.items())])


def _sections(field: _Field) -> dict[int, bytes]:
    sections: dict[int, bytes] = {}
    while field.left:
        is_aligned, kind = divmod(field.take(1)[0], 0x80)
        size = field.number()
        if is_aligned:
            field.align()
        if kind == ENTRIES and ENTRY_SIZES in sections:
            end = field.left - size
            sections[ENTRY_SIZES], sections[kind] = _entries(field, Cursor(memoryview(sections[ENTRY_SIZES])))
            field.skip(field.left - end)
        else:
            sections[kind] = field.take(size)
    return sections


def _entries(field: _Field, sizes: Cursor) -> tuple[bytes, bytes]:
    """The table of the attributes' and types' sizes, and their contents."""
    table, contents = [sizes.number(), sizes.number()], []
    while not sizes.done:
        dialect, group = sizes.number(), sizes.numbers()
        table += dialect, len(group)
        for size, is_binary in (divmod(each, 2) for each in group):
            end, data = field.left - size, field.take(min(size, 1))
            if size > _LARGE and is_binary and data[0] == TENSOR << 1 | 1:
                data += _number(field.number())  # its type
                stand_in = field.drop(field.number())
                data += _number(len(stand_in)) + stand_in
                field.skip(field.left - end)
            else:
                data += field.take(field.left - end)
            table.append(2 * len(data) + is_binary)
            contents.append(data)
    return b"".join(map(_number, table)), b"".join(contents)


def _number(number: int) -> bytes:
    return bytes([number << 1 | 1]) if number < 0x80 else b"\0" + number.to_bytes(8, "little")
