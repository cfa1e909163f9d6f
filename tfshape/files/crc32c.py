"""The checksum of TensorFlow's tables and record files, which the standard library lacks."""

from __future__ import annotations

from functools import cache

_POLYNOMIAL, _MASK_DELTA, _ALL = 0x82F63B78, 0xA282EAD8, 0xFFFFFFFF


def masked_crc32c(data: bytes | memoryview) -> bytes:
    """The four bytes that such a file stores after `data`. It takes a tenth of a second for each MB."""
    table, crc = _table(), _ALL
    for byte in data:
        crc = table[crc & 0xFF ^ byte] ^ crc >> 8
    crc ^= _ALL
    return ((crc >> 15 | crc << 17) + _MASK_DELTA & _ALL).to_bytes(4, "little")


@cache
def _table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [crc >> 1 ^ _POLYNOMIAL if crc & 1 else crc >> 1 for crc in table]
    return table
