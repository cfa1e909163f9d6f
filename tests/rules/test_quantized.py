from tests.rules.table import check


def test_limits_per_channel():
    per_channel = {"T": "qint8", "axis": 1}
    check("QuantizeV2", "[b,c];[8];[8] -> [b,8];[8];[8]", **per_channel)
    check("QuantizeV2", "[b,1];[1];[1] -> [b,1];[];[]", **per_channel)
    check("QuantizeV2", "[b,c];[c];[c] -> [b,c];[*];[*]", **per_channel)
    check("FakeQuantWithMinMaxVarsPerChannel", "[b,4];[8];[8] -> !shape-mismatch")


def test_arithmetic():
    check("QuantizedMatMul", "quint8[b,4];quint8[4,8];[];[];[];[] -> [b,8];[];[]")
    check("QuantizedReshape", "quint8[b,4,2];=[-1,8];[];[] -> [b,8];[];[]")
    check("QuantizedAdd", "quint8[b,4];quint8[3];[];[];[];[] -> !broadcast-mismatch")
