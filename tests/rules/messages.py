"""Serialized dimension numbers, for the attrs of XLA's ops."""


def message(fields):
    """From field numbers to a small integer, a list of them, or bytes."""
    data = []
    for field, value in fields.items():
        data += [field << 3 | 2, len(value), *value] if not isinstance(value, int) else [field << 3, value]
    return bytes(data).decode()


CONVOLUTION_1D = message({7: 0, 11: [1], 8: 2, 6: [0], 3: 1, 4: 2, 9: 0, 12: [1], 10: 2})  # NWC, WIO, NWC
