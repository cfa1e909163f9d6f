"""Edits that make TensorFlow refuse a file. Each is one error, and TensorFlow is asked to confirm it."""

import pytest
import tensorflow as tf

from tests.graphs import Analysed, built_v1


def model(x):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3], shared_name="v", name="handle")
    total = tf.add(x, tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32, name="read"), "sum")
    biased = tf.raw_ops.BiasAdd(value=total, bias=tf.ones([3], name="ones"), name="biased")
    return tf.function(tf.tanh)(biased)


def retype(nodes, graph_def):
    nodes["sum"].attr["T"].type = tf.float16.as_datatype_enum


def freeze(nodes, graph_def):
    nodes["read"].input[0] = "ones"


def unplug(nodes, graph_def):
    nodes["sum"].input[1] = "gone"


def overreach(nodes, graph_def):
    nodes["sum"].input[1] = "read:1"


def add_input(nodes, graph_def):
    nodes["sum"].input.append("x")


def drop_attr(nodes, graph_def):
    del nodes["sum"].attr["T"]


def mistype_attr(nodes, graph_def):
    nodes["biased"].attr["data_format"].i = 3


def misspell_attr(nodes, graph_def):
    nodes["biased"].attr["data_format"].s = b"NWHC"


def close_cycle(nodes, graph_def):
    nodes["sum"].input[1] = "biased"


def repeat_name(nodes, graph_def):
    graph_def.node.append(nodes["ones"])


def drop_function(nodes, graph_def):
    graph_def.ClearField("library")


def add_call_output(nodes, graph_def):
    nodes["PartitionedCall"].attr["Tout"].list.type.append(tf.float32.as_datatype_enum)


def use_added_output(nodes, graph_def):
    add_call_output(nodes, graph_def)
    nodes["result_0"].input[0] = "PartitionedCall:1"


def misrecord(nodes, graph_def):
    nodes["ones"].attr["_output_shapes"].list.shape.add().dim.add(size=4)


def use_retired_op(nodes, graph_def):
    graph_def.node.add(name="old", op="BatchCholesky", input=["ones"]).attr["T"].type = tf.float32.as_datatype_enum


EDITS = {
    retype: "input-dtype-mismatch",
    freeze: "handle-expected",
    unplug: "missing-input",
    overreach: "missing-input",
    add_input: "input-count",
    drop_attr: "invalid-attr",
    mistype_attr: "invalid-attr",
    misspell_attr: "invalid-attr",
    close_cycle: "cycle",
    repeat_name: "duplicate-name",
    drop_function: "missing-function",
    use_added_output: "function-mismatch",
    misrecord: "recorded-shape-mismatch",
    use_retired_op: "removed-op",
}


def run_in_tensorflow(graph_def):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        session.run(tf.raw_ops.AssignVariableOp(resource=graph.get_tensor_by_name("handle:0"), value=tf.ones([3])))
        return session.run("result_0:0", {"x:0": [[1, 2, 3]]})


def test_the_unedited_graph_is_clean_in_any_node_order():
    graph_def = built_v1(model, x=[None, 3])
    graph_def.node.reverse()
    analysed = Analysed(graph_def)
    assert (analysed.verdicts, analysed.result(), run_in_tensorflow(graph_def).shape) == ([], "[x_0, 3]", (1, 3))


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.__name__)
def test_edit(edit):
    graph_def = built_v1(model, x=[None, 3])
    edit({node.name: node for node in graph_def.node}, graph_def)
    assert Analysed(graph_def).verdicts == [f"error[{EDITS[edit]}]"]
    with pytest.raises((ValueError, tf.errors.OpError)):
        run_in_tensorflow(graph_def)


def test_a_call_may_have_unused_outputs_that_its_function_lacks():
    graph_def = built_v1(model, x=[None, 3])
    add_call_output({node.name: node for node in graph_def.node}, graph_def)
    assert (Analysed(graph_def).verdicts, run_in_tensorflow(graph_def).shape) == ([], (1, 3))


def test_an_op_without_a_rule_is_reported_once_and_keeps_its_record():
    graph_def = built_v1(model, x=[None, 3])
    for name in ("first", "second"):
        node = graph_def.node.add(name=name, op="Homemade", input=["x"])
        node.attr["_output_shapes"].list.shape.add().dim.add(size=4)
    analysed = Analysed(graph_def, recorded=True)
    assert (analysed.verdicts, analysed.type("second").shape) == (["warning[unknown-op]"], (4,))
