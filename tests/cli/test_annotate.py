import gzip
import os
import shutil

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner
from google.protobuf import text_format

from tests.files.samples import TEXT, graph_def, meta_graph_def, saved_model, tarred_gz, write
from tfshape.cli.main import main
from tfshape.files.reader import read_model
from tfshape.model.attrs import FunctionRef
from tfshape.model.schema import full
from tfshape.types.shapes import shape_text

UNKNOWN_FIELD = b"\xfa\x07\x05newer"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def annotate(*arguments, status=0, **options):
    result = CliRunner().invoke(main, ["annotate", *arguments], catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result.output


def records(path, op=None, tags=None):
    """The recorded shapes of every node by name, or of the nodes of one op, in functions too."""
    meta = read_model(path).select(tags)
    graphs = [meta.top, *(meta.library.function(FunctionRef(name)) for name in meta.library.function_defs)]
    nodes = [node for graph in graphs for node in graph.nodes if node.spec.recorded and op in (None, node.op)]
    found = [(node.name, "; ".join(map(shape_text, node.spec.recorded))) for node in nodes]
    return sorted(text for _, text in found) if op else dict(found)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_graph(path, fetch, **feeds):
    with open(path, "rb") as file, tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(file.read()), name="")
        return session.run(fetch, {f"{name}:0": value for name, value in feeds.items()})


def test_stale_shapes_are_replaced_and_unknown_fields_kept(tmp_path):
    graph = graph_def()
    graph.node[1].attr["_output_shapes"].list.shape.add().dim.add(size=9)
    for part in (graph, graph.node[0], graph.node[0].attr["dtype"]):
        part.MergeFromString(UNKNOWN_FIELD)
    write(tmp_path / "g.pb", graph)
    annotate("g.pb", "-o", "out.pb", "--input", "x=2,width")
    assert records("out.pb") == {"x": "[2, 3]", "y": "[2, 3]"}
    assert (tmp_path / "out.pb").read_bytes().count(UNKNOWN_FIELD) == 3
    assert run_graph("out.pb", "y:0", x=-np.ones((2, 3))).tolist() == [[0] * 3] * 2
    assert "would lose fields" in annotate("g.pb", "-o", "out.pbtxt", status=2)


@pytest.mark.parametrize("layout", [str, lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("\n", " ")])
def test_text_keeps_its_comments_and_unknown_fields(tmp_path, layout):
    stale = 'attr: [{value {list {shape {}}} key: "_output_shapes"}] newer { a: 1 }'
    write(tmp_path / "g.pbtxt", "# mine\n" + layout(TEXT.replace('op: "Relu"', f'op: "Relu" {stale}')))
    annotate("g.pbtxt", "-o", "out.pbtxt")
    text = (tmp_path / "out.pbtxt").read_text()
    assert records("out.pbtxt") == {"x": "[?, 3]", "y": "[?, 3]"}
    assert text.startswith("# mine\n") and "newer { a: 1 }" in text and text.count("_output_shapes") == 2
    assert "would lose fields" in annotate("g.pbtxt", "-o", "out.pb", status=2)


def test_the_name_of_the_copy_decides_its_encoding(tmp_path):
    annotate("-", "-o", "a.pb", input=gzip.compress(TEXT.encode()))
    annotate("a.pb", "-o", "b.pbtxt.gz")
    text = gzip.decompress((tmp_path / "b.pbtxt.gz").read_bytes())
    assert text_format.Parse(text, full("GraphDef")()) == full("GraphDef").FromString((tmp_path / "a.pb").read_bytes())
    assert records("a.pb") == {"x": "[?, 3]", "y": "[?, 3]"}


def test_every_meta_graph_is_annotated_and_inputs_go_to_one(tmp_path):
    model = saved_model()
    model.meta_graphs[0].signature_def["s"].inputs["rows"].name = "x:0"
    model.meta_graphs[0].signature_def["s"].outputs["out"].name = "y:0"
    model.meta_graphs.append(meta_graph_def())
    model.meta_graphs[1].meta_info_def.tags[:] = ["train"]
    write(tmp_path / "m/saved_model.pbtxt", text_format.MessageToString(model))
    annotate("m", "-o", "out", "--input", "rows=5,3")
    assert (records("out")["y"], records("out", tags=["train"])["y"]) == ("[5, 3]", "[?, 3]")
    served = read_model("out").select()
    assert served.top.by_name["x"].spec.attrs["shape"] == served.signatures["s"].outputs["out"].declared.shape == (5, 3)


class Tagger(tf.Module):
    def __init__(self, vocabulary):
        self.kernel = tf.Variable(np.arange(1500, dtype="float32").reshape(3, 500))
        self.frozen = tf.constant(np.linspace(0, 1, 500, dtype="float32"))
        self.vocabulary = tf.saved_model.Asset(vocabulary)

    @tf.function(input_signature=[tf.TensorSpec([None, None])])
    def width(self, x):
        return tf.shape(tf.exp(x))[1]

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def serve(self, x):
        rows = tf.map_fn(lambda row: tf.tensordot(row, self.kernel, 1) + self.frozen, x)
        return {"rows": rows, "width": self.width(x), "words": tf.io.read_file(self.vocabulary)}


def test_a_saved_model_keeps_its_files_and_its_results(tmp_path):
    module, x = Tagger(write(tmp_path / "words.txt", "a b")), tf.ones([2, 3])
    tf.saved_model.save(module, "serving/1", signatures=module.serve)
    before = files_in(tmp_path / "serving/1")
    write(tmp_path / "m.tar.gz", tarred_gz({f"m/{name}": data for name, data in before.items()}))
    for model, flags in (("m.tar.gz", []), ("serving", ["--input", "x=2,3"]), ("serving/1/saved_model.pb", [])):
        annotate(model, "-o", "out", *flags)
        copied = {name: data for name, data in before.items() if name != "fingerprint.pb"}
        assert files_in(tmp_path / "out") | {"saved_model.pb": b""} == copied | {"saved_model.pb": b""}
        assert records("out", "TensorListStack") == ["[2, 500]" if flags else "[?, 500]"]
        loaded = tf.saved_model.load("out")
        result = loaded.signatures["serving_default"](x=x)
        assert np.array_equal(result["rows"], module.serve(x)["rows"]) and result["words"] == b"a b"
    assert loaded.width(tf.ones([1, 7])) == 7  # the signature only ever passes it 3 columns
    assert files_in(tmp_path / "serving/1") == before


def test_a_shared_function_gets_what_holds_for_every_caller(tmp_path):
    shared = tf.function(lambda x: tf.exp(x), input_signature=[tf.TensorSpec(None)])
    traced = tf.function(lambda: [shared(tf.ones([2, 3])), shared(tf.ones([5, 3]))]).get_concrete_function()
    write(tmp_path / "g.pb", traced.graph.as_graph_def())
    annotate("g.pb", "-o", "out.pb")
    assert records("out.pb", "Exp") == ["[?, 3]"]
    assert records("out.pb", "PartitionedCall") == ["[2, 3]", "[5, 3]"]


def test_shapes_that_tensorflow_gets_wrong_do_not_break_its_import(tmp_path):
    raw, spec = tf.raw_ops, [tf.TensorSpec([None])]
    cond = tf.function(lambda x: tf.size(x) < 1000).get_concrete_function(*spec)
    body = tf.function(lambda x: [tf.zeros([1000])]).get_concrete_function(*spec)
    with tf.Graph().as_default() as graph:
        cond.add_to_graph(graph), body.add_to_graph(graph)
        (grown,) = raw.While(input=[tf.ones([2])], cond=cond, body=body)
        handle, flow = raw.TensorArrayV3(size=3, dtype=tf.float32)
        items = raw.TensorListFromTensor(tensor=tf.ones([3, 2]), element_shape=-1)
        reading = {"input_handle": items, "element_dtype": tf.float32}
        item = raw.TensorListGetItem(index=0, element_shape=[7], **reading)
        gathered = raw.TensorListGather(indices=[[0, 1], [1, 2]], element_shape=[2], **reading)
        size = raw.TensorArraySizeV3(handle=tf.identity(handle), flow_in=flow)
        fetches = [tf.negative(tensor).name for tensor in (grown, item, gathered, size)]
    write(tmp_path / "g.pb", graph.as_graph_def())
    annotate("g.pb", "-o", "out.pb")
    assert [result.shape for result in run_graph("out.pb", fetches)] == [(1000,), (2,), (4, 2), ()]


def test_a_dead_branch_that_would_fail_does_not_break_loading(tmp_path):
    def flatten(x):
        return tf.cond(tf.size(x) % 4 == 0, lambda: tf.reshape(tf.exp(x), [-1, 4])[:, 0], lambda: x)

    module = tf.Module()
    module.f = tf.function(flatten, input_signature=[tf.TensorSpec([None])])
    tf.saved_model.save(module, "m", signatures=module.f)
    assert "note" not in annotate("m", "-o", "out", "--input", "x=6")
    assert tf.saved_model.load("out").f(tf.ones([6])).shape == [6]


def test_errors_in_the_model_are_mentioned(tmp_path):
    write(tmp_path / "g.pbtxt", TEXT.replace('input: "x"', 'input: "gone"'))
    assert "has errors" in annotate("g.pbtxt", "-o", "out.pbtxt")
    assert records("out.pbtxt") == {"x": "[?, 3]"}


def test_nothing_of_the_users_is_lost(tmp_path):
    write(tmp_path / "models/m/saved_model.pb", saved_model())
    write(tmp_path / "g.pb", graph_def())
    write(tmp_path / "notes/todo.txt", "keep")
    os.symlink("g.pb", "alias.pb")
    before = files_in(tmp_path)
    for model, out in [("g.pb", "./g.pb"), ("g.pb", "alias.pb"), *(("models/m", o) for o in ("models", "models/m/x"))]:
        assert "would change" in annotate(model, "-o", out, status=2)
    assert "would delete todo.txt" in annotate("models/m", "-o", "notes", status=2)
    assert "in the way" in annotate("g.pb", "-o", "notes", status=2)
    assert "no input named z" in annotate("g.pb", "-o", "out.pb", "--input", "z=1", status=2)
    assert files_in(tmp_path) == before


def test_a_failure_while_copying_leaves_no_output(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    write(tmp_path / "m/saved_model.pb", saved_model())
    write(tmp_path / "m/assets/words.txt", "a b")
    monkeypatch.setattr(shutil, "copyfileobj", fail)
    assert "No space left" in annotate("m", "-o", "out", status=2)
    assert os.listdir() == ["m"]
