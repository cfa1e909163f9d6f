"""Files at the edge of what TensorFlow loads get its verdict, or a note where a newer one might differ."""

import gzip
import io
import re

import pytest
import tensorflow as tf
from google.protobuf import text_format

from tests.cli.commands import SOUND, document, make, placeholder, refusal, run, scratch  # noqa: F401
from tfshape import infer
from tfshape.files import content
from tfshape.files.reader import parse_model
from tfshape.files.skim import without_weights
from tfshape.files.wire import SIZED, tag, varint
from tfshape.model.limits import Damaged
from tfshape.model.opdefs import GRAPH_DEF_VERSION


def parsed(text):
    return text_format.Parse(text, tf.compat.v1.GraphDef())


def sized(number, data):
    return tag(number, SIZED) + varint(len(data)) + data


def runs(graph, tensor):
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(graph, name="")
            session.run(tensor)
    except (ValueError, tf.errors.OpError):
        return False
    return True


@pytest.mark.parametrize(
    "right, wrong", [("DT_FLOAT", "DT_FLAOT"), ("DT_FLOAT", "dt_float"), ("size", "sise"), ("input", "inputs")]
)
def test_a_misspelling_is_named_with_its_line_and_the_near_miss(right, wrong):
    text = "# a comment\n" + SOUND.replace(right, wrong)
    with pytest.raises(text_format.ParseError) as refused:
        parsed(text)
    (note,) = parse_model(text.encode(), "g").notes
    assert note.startswith(f"line {refused.value.GetLine()}: passed over {wrong},")
    assert note.endswith(f"did you mean {right}?")


@pytest.mark.parametrize("right, wrong, shape", [("size: 3", "sise: 3", ["x_0"]), ("dim", "dims", None)])
def test_a_misspelt_shape_is_open_rather_than_empty(right, wrong, shape):
    make({"g.pbtxt": placeholder("x", 3).replace(right, wrong)})
    assert document("infer", "g.pbtxt")["graphs"][0]["nodes"][0]["outputs"][0]["shape"] == shape


@pytest.mark.parametrize("command", ["check", "infer", "summary", "snapshot", "annotate -o copy.pbtxt"])
def test_a_newer_file_is_read_with_a_note(command):
    make({"g.pbtxt": SOUND.replace("op:", "provenance { a: 1 } op:")})
    (note,) = run(*command.split(), "g.pbtxt").stderr.splitlines()
    assert "passed over provenance, which is no field of NodeDef" in note and note.endswith("may know it")


def test_only_the_first_unknown_fields_are_named():
    notes = parse_model((SOUND + "".join(f"new{index}: 1\n" for index in range(500))).encode(), "g").notes
    assert len(notes) == 11 and "further" in notes[-1]


def test_a_name_in_a_code_page_is_refused_but_a_comment_is_not():
    make(
        {"g.pbtxt": (SOUND + placeholder("größe", 1)).encode("cp1252"), "h.pbtxt": f"# größe\n{SOUND}".encode("cp1252")}
    )
    assert "line 4: its name is not UTF-8" in refusal("check", "g.pbtxt")
    run("check", "h.pbtxt")


@pytest.mark.parametrize("version", [GRAPH_DEF_VERSION, GRAPH_DEF_VERSION + 1])
def test_a_graph_for_a_newer_tensorflow_gets_a_note(version):
    graph = parsed(f'node {{ name: "n" op: "NoOp" }} versions {{ min_consumer: {version} }}')
    notes = parse_model(graph.SerializeToString(), "g").notes
    assert [f"min_consumer is {version}" in note for note in notes] == [True] * (not runs(graph, "n"))


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32, tf.float16, tf.bool, tf.complex64, tf.qint8])
@pytest.mark.parametrize("count, surplus", [(3, 0), (3, -1), (3, 8), (0, 4), (300, 0), (300, -4), (300, 1)])
def test_a_tensor_content_of_the_wrong_length_is_an_error(dtype, count, surplus, monkeypatch):
    graph = parsed('node { name: "c" op: "Const" }')
    attrs = graph.node[0].attr
    attrs["dtype"].type = attrs["value"].tensor.dtype = dtype.as_datatype_enum
    attrs["value"].tensor.tensor_shape.dim.add(size=count)
    pattern = b"\0\1" if dtype is tf.bool else b'\\0\1"a\n\xff'  # each kind of escape
    attrs["value"].tensor.tensor_content = (pattern * 400)[: count * dtype.size + surplus]
    make({"g.pb": graph.SerializeToString(), "g.pbtxt": str(graph)})
    expected = [] if runs(graph, "c:0") else ["invalid-attr"]
    assert bool(expected) == bool(count and surplus)
    for path, skim_above in (("g.pb", content.SKIM_ABOVE), ("g.pbtxt", content.SKIM_ABOVE), ("g.pb", 40)):
        monkeypatch.setattr(content, "SKIM_ABOVE", skim_above)
        findings = infer(path).findings
        assert [finding.code for finding in findings] == expected
        assert all(f"the {count * dtype.size} bytes that {dtype.name}[{count}]" in each.message for each in findings)


def test_the_last_of_two_attrs_with_one_key_wins():
    def node(name, sizes):
        attrs = re.findall(r"attr \{.*?\} \}(?: \} \})?", "".join(placeholder(name, size) for size in sizes))
        return f'node {{ name: "{name}" op: "Placeholder" {" ".join(attrs)} }}\n'

    orders = {"a": (1, 2), "b": (2, 1), "c": (1, 2, 1), "d": range(3, 40)}
    text = "".join(node(name, sizes) for name, sizes in orders.items())
    make({"g.pbtxt": text})
    theirs = {each.name: (each.attr["shape"].shape.dim[0].size,) for each in parsed(text).node}
    assert {name: infer("g.pbtxt")[f"{name}:0"].shape for name in orders} == theirs
    assert theirs == {name: (sizes[-1],) for name, sizes in orders.items()}


def group(number, inner=b""):
    return tag(number, 3) + inner + tag(number, 4)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "unknown",
    [group(15), group(900, b"\x08\x80\x01\x15abcd" + group(2, sized(1, bytes(2000)))), group(14, sized(70, b"a"))],
)
def test_an_unknown_group_is_no_damage(unknown, pack, monkeypatch):
    nodes = [each.SerializeToString() + sized(99, bytes(2000)) for each in parsed(SOUND).node]
    data = unknown + b"".join(sized(1, unknown + node + unknown) for node in nodes) + unknown
    assert len(tf.compat.v1.GraphDef.FromString(data).node) == 3
    monkeypatch.setattr(content, "SKIM_ABOVE", 5000)
    make({"g.pb": pack(data)})
    assert infer("g.pb")["sum:0"].shape[1] == 3
    run("annotate", "g.pb", "-o", "copy.pb")


@pytest.mark.parametrize(
    "broken", [tag(15, 3), tag(15, 3) + tag(14, 4), tag(15, 4), tag(15, 3) * 200 + tag(15, 4) * 200]
)
def test_a_broken_group_is_damage(broken):
    with pytest.raises(Damaged):
        without_weights(io.BytesIO(parsed(SOUND).SerializeToString() + broken), "GraphDef")
