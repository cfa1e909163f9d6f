"""Each kind of origin, found across calls, loops and branches."""

import pytest
import tensorflow as tf

from tests.graphs import Analysed, built_v1, traced
from tfshape.provenance.explain import explain
from tfshape.provenance.targets import find_target
from tfshape.provenance.trace import flattened
from tfshape.types.findings import TfshapeError

BOTH_STYLES = pytest.mark.parametrize("build", [traced, built_v1])


def cases(graph_def, name=None, **options):
    analysis = Analysed(graph_def, **options).analysis
    name = name or ("result_0" if "result_0" in analysis.top.graph.by_name else "Identity")
    return explain(analysis, find_target(analysis, name)).cases


def answers(graph_def, name=None, **options):
    (case,) = cases(graph_def, name, **options)
    return case.answers


def kinds(answer):
    return [step.kind for step in flattened(answer.steps)]


def texts(answer):
    return [step.text for step in flattened(answer.steps)]


def test_nodes_that_pass_a_size_on_are_skipped():
    inner = tf.function(lambda x: tf.pad(tf.nn.relu(x), [[0, 0], [1, 1]]))
    padded, rows = answers(traced(lambda x: tf.transpose(inner(x + 1)), x=[None, None]))
    assert texts(rows) == ["axis 0 of the input x [x_0, x_1]"]
    assert rows.advice == ["give a number for N in --input 'x=N,?'"]
    assert texts(padded) == ["computes x_1 + 2", "axis 1 of the input x [x_0, x_1]"]


def test_equal_numbers_are_not_confused():
    rows, columns = answers(traced(lambda x: x @ tf.constant(1.0, shape=[3, 3], name="kernel"), x=[3, 3]))
    assert texts(rows) == ["axis 0 of the input x [3, 3]"]
    assert (kinds(columns), texts(columns), columns.advice) == (
        ["weight"],
        ["axis 1 of the constant kernel [3, 3]"],
        [],
    )


def test_a_size_that_equals_the_kernels_by_chance_is_computed():
    graph = traced(lambda x: tf.nn.conv2d(x, tf.ones([3, 3, 1, 2]), 1, "VALID"), x=[1, 5, 5, 1])
    height = answers(graph)[1]
    assert (height.size, kinds(height)) == (3, ["computed", "input"])


def test_a_variable_is_a_weight():
    variable = lambda: tf.compat.v1.get_variable("kernel", [4, 7], use_resource=True)
    columns = answers(built_v1(lambda x: x @ variable(), x=[None, 4]))[1]
    assert texts(columns) == ["axis 1 of the variable kernel [4, 7]"]


def test_a_size_is_followed_through_a_shape_vector():
    (size,) = answers(traced(lambda x, y: tf.zeros([tf.shape(y)[1] * 2]) + x, x=[], y=[3, None]))
    assert texts(size) == ["computes 2*y_1", "axis 1 of the input y [3, y_1]"]


def test_a_data_dependent_op():
    (size,) = answers(traced(lambda x: tf.unique(x)[0] * 2, x=[9]))
    (step,) = size.steps
    assert (step.kind, step.site.op, step.text) == ("data", "Unique", "it depends on the data, and is at most 9")
    assert "fixed size" in size.advice[0]


def test_symbols_that_cancel_are_not_followed():
    def padded(x):
        distinct = tf.unique(x)[0]
        return tf.pad(distinct, [[0, 9 - tf.size(distinct)]])

    (size,) = answers(traced(padded, x=[9]))
    assert (size.size, kinds(size)) == (9, ["computed"])


@BOTH_STYLES
def test_a_loop_that_changes_a_size(build):
    def doubling(x, n):
        body = lambda i, x: (i + 1, tf.concat([x, x], 0))
        return tf.while_loop(lambda i, x: i < n, body, (0, x), (tf.TensorShape([]), tf.TensorShape([None, 2])))[1]

    rows, columns = answers(build(doubling, x=[3, 2], n=([], tf.int32)))
    assert texts(rows)[0] == "the loop changes it: it is 3 at the start and 6 after one iteration"
    assert "one shape in every iteration" in rows.advice[0]
    assert kinds(columns) == ["input"]


@BOTH_STYLES
def test_a_decoder_whose_exit_depends_on_data(build):
    def decode(x):
        body = lambda i, x, steps: (i + 1, x * 0.5, steps.write(i, x))
        start = 0, x, tf.TensorArray(tf.float32, 0, dynamic_size=True)
        return tf.while_loop(lambda i, x, _: tf.reduce_max(x) > 1, body, start)[2].stack()

    passes, batch = answers(build(decode, x=[None]))
    assert kinds(passes)[-1] == "loop-exit"
    assert "fixed number of iterations" in passes.advice[0]
    assert texts(batch) == ["axis 0 of the input x [x_0]"]


@BOTH_STYLES
def test_branches_that_disagree(build):
    choose = lambda p, a, b: tf.cond(p, lambda: a + 1, lambda: b + 1)
    rows, columns = answers(build(choose, p=([], tf.bool), a=[2, 4], b=[3, 4]))
    assert kinds(rows) == ["branches", "input", "input"]
    assert texts(rows)[0] in ("the branches disagree: 2 or 3", "the branches disagree: 3 or 2")
    assert "make the branches return one shape" in rows.advice[0]
    assert "branches" not in kinds(columns)


def with_custom_op():
    graph = traced(lambda x: tf.exp(tf.nn.relu(x, name="custom")), x=[2, 3])
    node = next(node for node in graph.node if node.name == "custom")
    node.op = "MyOp"
    return graph, node


def test_an_op_without_a_rule():
    (rank,) = answers(with_custom_op()[0])
    assert texts(rank) == ["there is no rule for MyOp"]
    assert "--op-library" in rank.advice[0]


def test_a_recorded_shape():
    graph, node = with_custom_op()
    node.attr["_output_shapes"].list.shape.append(tf.TensorShape([2, 8]).as_proto())
    (step,) = answers(graph, recorded=True)[1].steps
    assert (step.kind, step.site.node) == ("recorded", "custom")


def test_an_unknown_after_a_failure():
    graph = traced(lambda x, y: tf.exp(x @ y), x=[2, 3], y=[3, 4])
    next(node for node in graph.node if node.name == "y").attr["shape"].shape.dim[0].size = 5
    (rank,) = answers(graph)
    assert (kinds(rank), rank.steps[0].site.op) == (["failure"], "MatMul")


def test_an_input_of_unknown_rank():
    (rank,) = answers(traced(tf.exp, x=None))
    assert rank.advice == ["give its shape: --input x=DIMS"]


def test_items_whose_size_depends_on_data():
    graph = traced(lambda x: tf.map_fn(lambda row: tf.unique(row)[0], x, infer_shape=False), x=[None, 6])
    assert kinds(answers(graph)[1]) == ["written", "data"]


@BOTH_STYLES
def test_the_history_of_a_list(build):
    def two_lists(x):
        ours = tf.TensorArray(tf.float32, 3, name="ours", infer_shape=False)
        other = tf.TensorArray(tf.float32, 1).write(0, tf.zeros([7])).stack()
        ours = tf.while_loop(lambda i, _: i < 3, lambda i, items: (i + 1, items.write(i, x)), (0, ours))[1]
        return ours.stack(), other

    (case,) = cases(build(two_lists, x=[None]), "ours")
    assert [event.action for event in case.history] == ["made", "written", "read"]
    assert [str(event.tensor) for event in case.history[1:]] == ["float32[x_0]", "float32[3, x_0]"]


def test_a_tensor_array_is_explained_by_its_writes():
    array = lambda x: tf.TensorArray(tf.float32, 1, name="array", infer_shape=False).write(0, x).stack()
    length, item = answers(built_v1(array, x=[None]), "array")
    assert (length.size, texts(item)) == (1, ["axis 0 of the input x [x_0]"])


def test_the_handle_of_a_growing_tensor_array_has_no_one_length():
    array = lambda x: tf.TensorArray(tf.float32, 0, dynamic_size=True, name="array").write(0, x).stack()
    assert answers(built_v1(array, x=[2]), "array")[0].advice == ["ask about the node that stacks it"]


def test_a_function_is_explained_in_each_context():
    inner = tf.function(lambda v: tf.exp(v, name="inside"), input_signature=[tf.TensorSpec([None])])
    found = cases(traced(lambda a, b: (inner(a), inner(b)), a=[2], b=[5]), "inside")
    assert sorted(texts(case.answers[0])[0] for case in found) == [
        "axis 0 of the input a [2]",
        "axis 0 of the input b [5]",
    ]


def test_a_dead_branch_is_marked():
    graph = built_v1(lambda x: tf.cond(tf.size(x) > 5, lambda: tf.exp(x, name="never"), lambda: x), x=[2])
    (case,) = cases(graph, "cond/never")
    assert case.dead


def test_a_name_in_two_functions_lists_both():
    branch = lambda x: lambda: tf.exp(x, name="twin")
    graph = traced(lambda p, x: tf.cond(p, branch(x), branch(x + 1)), p=([], tf.bool), x=[2])
    with pytest.raises(TfshapeError, match=r"any of: cond_\w+/cond/twin:0, cond_\w+/cond/twin:0$"):
        cases(graph, "cond/twin")


def test_a_finding_names_the_suppliers_of_the_sizes_that_clash():
    graph = traced(lambda x: tf.exp(x) @ tf.constant(1.0, shape=[5, 3], name="kernel"), x=[5, 5])
    graph.node[0].attr["shape"].shape.dim[1].size = 3
    (finding,) = Analysed(graph).findings
    assert [related.message for related in finding.related] == [
        "the 3 comes from axis 1 of the input x [5, 3]",
        "the 5 comes from axis 0 of the constant kernel [5, 3]",
    ]
