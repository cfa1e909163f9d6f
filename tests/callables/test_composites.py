"""Sparse and ragged inputs and outputs keep their declared dense shape."""

import tensorflow as tf

import tfshape
from tests.callables.exports import function, saved
from tests.cli.commands import document, run


def sparse_signature(path, width):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32, name="x")
        info = v1.saved_model.build_tensor_info(x)
        info.tensor_shape.CopyFrom(tf.TensorShape([None, width]).as_proto())
        total = v1.saved_model.build_tensor_info(tf.reduce_sum(x.values))
        builder = v1.saved_model.Builder(str(path))
        signature = v1.saved_model.build_signature_def({"x": info}, {"total": total})
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
        builder.save()
    return str(path)


def test_a_sparse_input_of_a_signature(tmp_path):
    old, new, wide = (sparse_signature(tmp_path / str(width), width) for width in (7, 9, None))
    inputs = document("infer", old)["signatures"]["serving_default"]["inputs"]
    assert inputs["x.values"]["part_of"] == {"name": "x", "kind": "sparse", "dense_shape": [None, 7]}
    assert "x is sparse, of shape [?, 7]" in run("infer", old).stdout
    snapshot = tmp_path / "old.tfshape"
    run("snapshot", old, "-o", str(snapshot))
    (change,) = document("diff", str(snapshot), new, status=1)["changes"]
    assert change["message"] == "input x: sparse[?, 7] -> sparse[?, 9]"
    assert [each.kind for each in tfshape.diff(old, wide).changes] == ["input-widened"]
    snapshot.write_text(snapshot.read_text().replace("  dense_shape input x: sparse[?, 7]\n", ""))
    assert document("diff", str(snapshot), old)["verdict"] == "same"


def test_ragged_and_sparse_ends_of_a_callable(tmp_path):
    def model(name, width):
        specs = tf.RaggedTensorSpec([None, None, width], ragged_rank=1), tf.SparseTensorSpec([None, width])
        return saved(tmp_path / name, f=function(lambda rows, entries: {"rows": rows, "entries": entries}, *specs))

    old, new = model("old", 3), model("new", 4)
    (trace,) = document("infer", old)["callables"]["f"]
    assert list(trace["inputs"]) == ["rows.0", "rows.1", "entries.indices", "entries.values", "entries.dense_shape"]
    assert trace["outputs"]["rows.0"]["shape"] == ["rows_0_0", 3]
    assert trace["outputs"]["rows.1"]["part_of"] == {"name": "rows", "kind": "ragged", "dense_shape": [None, None, 3]}
    assert "input entries: sparse[?, 3] -> sparse[?, 4]" in [each.message for each in tfshape.diff(old, new).changes]
