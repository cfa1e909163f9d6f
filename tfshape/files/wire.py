"""The protobuf wire format, as far as looking into unfinished messages and writing new ones needs it."""

from __future__ import annotations

from typing import NamedTuple

VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5
FIXED_SIZES = {FIXED64: 8, FIXED32: 4}

_SHORT_VARINTS = [bytes([number]) for number in range(0x80)]


class Field(NamedTuple):
    number: int
    wire_type: int
    content: memoryview  # as much of it as there is
    cut: bool


def varint(number: int) -> bytes:
    if 0 <= number < 0x80:
        return _SHORT_VARINTS[number]
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def tag(number: int, wire_type: int) -> bytes:
    return varint(number << 3 | wire_type)


def leading_fields(data: memoryview, most: int = 32) -> list[Field]:
    """The first fields of a message that may break off. Malformed bytes end the list with a field numbered 0."""
    fields: list[Field] = []
    position = 0
    while position < len(data) and len(fields) < most:
        key, start = _varint_at(data, position)
        number, wire_type = key >> 3, key & 7
        if wire_type == SIZED:
            size, start = _varint_at(data, start)
            position = start + size
        elif wire_type == VARINT:
            position = _varint_at(data, start)[1]
        elif wire_type in FIXED_SIZES:
            position = start + FIXED_SIZES[wire_type]
        else:
            number = 0
        fields.append(Field(number, wire_type, data[start:position], position > len(data)))
        if not number:
            break
    return fields


def _varint_at(data: memoryview, position: int) -> tuple[int, int]:
    """The number and where it ends, which is past the data if it doesn't."""
    number = 0
    for index, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    return number, len(data) + 1
