"""Calls, branches and loops, which the engine follows without a rule, against real runs of a small graph for each."""

import functools

import pytest
import tensorflow as tf

from tests.graphs import Analysed, built_v1
from tfshape.engine.control import HANDLERS
from tfshape.model.opdefs import builtin_op
from tfshape.model.ops import MODULE_OPS
from tfshape.oracle.verify import verify

raw = tf.raw_ops
FLOATS = [tf.float32]


def function(body, *dtypes):
    """Its arguments have no declared shapes, so what is known inside comes from the caller."""
    return tf.function(body, autograph=False).get_concrete_function(*[tf.TensorSpec(None, dtype) for dtype in dtypes])


def doubling():
    return function(lambda x: tf.concat([x, x], 0), tf.float32)


def tiling():
    return function(lambda x: tf.tile(x, [2, 1]), tf.float32)


def widened(x):
    return tf.concat([x, x[:, :1]], 1)


def call(x):
    return raw.PartitionedCall(args=[x], Tout=FLOATS, f=doubling())


def batched(x):
    limits = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 1}
    return raw.BatchFunction(in_tensors=[x], captured_tensors=[], f=function(widened, x.dtype), Tout=FLOATS, **limits)


def gradient(x):
    return raw.SymbolicGradient(input=[x, x], Tout=FLOATS, f=function(tf.square, tf.float32))


def branch(x):
    return raw.If(cond=x[0, 0] > 0.5, input=[x], Tout=FLOATS, then_branch=doubling(), else_branch=tiling())


def case(x):
    return raw.Case(branch_index=tf.shape(x)[0] % 2, input=[x], Tout=FLOATS, branches=[doubling(), tiling()])


def loop(x):
    state = tf.int32, tf.int32, tf.float32
    more, step = function(lambda i, n, x: i < n, *state), function(lambda i, n, x: (i + 1, n, widened(x)), *state)
    return raw.While(input=[0, tf.shape(x)[0], x], cond=more, body=step)[2]


def counted_loop(x):
    step = function(lambda i, x: tf.reverse(x, [0]), tf.int32, tf.float32)
    return raw.For(start=0, limit=tf.shape(x)[0], delta=1, input=[x], body=step)


def frame(x):
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], lambda i, y: (i + 1, y + x), [0, x])[1]


def switch_n(x):
    index = tf.shape(x)[0] % 2
    first, second = x.graph.create_op(
        "_SwitchN", [x, index], name="switch", attrs={"num_outs": attr(i=2), "T": attr(type=x.dtype.as_datatype_enum)}
    ).outputs
    return raw.Merge(inputs=[tf.concat([first, first], 0), tf.tile(second, [2, 1])]).output


def ref_frame(x):
    """A loop of one iteration that carries a variable."""
    variable = raw.Assign(ref=raw.TemporaryVariable(shape=[4], dtype=tf.float32, var_name="v"), value=tf.ones([4]))
    carried, again = (raw.RefEnter(data=variable, frame_name="f"), raw.Enter(data=True, frame_name="f"))
    merges = raw.RefMerge(inputs=[carried] * 2).output, raw.Merge(inputs=[again] * 2).output
    more = raw.LoopCond(input=merges[1])
    done, inside = raw.RefSwitch(data=merges[0], pred=more)
    merges[0].op._update_input(1, raw.RefNextIteration(data=inside))
    merges[1].op._update_input(1, raw.NextIteration(data=~raw.Switch(data=merges[1], pred=more).output_true))
    return x[:, :1] * raw.DestroyTemporaryVariable(ref=raw.RefExit(data=done), var_name="v")


def attr(**fields):
    return tf.compat.v1.AttrValue(**fields)


# The ops, a graph that holds the first or all of them, and the shape of its result for x: [x_0, 3].
CASES = [
    ("PartitionedCall StatefulPartitionedCall XlaLaunch XlaLaunchV2 TPUPartitionedCall RemoteCall", call, "[2*x_0, 3]"),
    ("BatchFunction", batched, "[x_0, 4]"),
    ("SymbolicGradient", gradient, "[x_0, 3]"),
    ("If StatelessIf _If XlaIf", branch, "[2*x_0, 3]"),
    ("Case StatelessCase", case, "[2*x_0, 3]"),
    ("While StatelessWhile _While XlaWhile", loop, "[x_0, x_0 + 3]"),
    ("For", counted_loop, "[x_0, 3]"),
    ("Enter Merge LoopCond Switch NextIteration Exit", frame, "[x_0, 3]"),
    ("RefEnter RefMerge RefSwitch RefNextIteration RefExit", ref_frame, "[x_0, 4]"),
    ("_SwitchN", switch_n, "[2*x_0, 3]"),
]
# These need XLA, a TPU or a cluster, so they are held to the shapes that the first op of their row really gives.
NEVER_RUN = {"XlaLaunch", "XlaLaunchV2", "TPUPartitionedCall", "RemoteCall", "XlaIf", "XlaWhile"}
RENAMED_ATTRS = {
    "XlaLaunch": {"Tin": "Targs", "Tout": "Tresults", "f": "function"},
    "XlaLaunchV2": {"Tin": "Targs", "Tout": "Tresults", "f": "function"},
}
EXTRA_INPUTS = {"RemoteCall": (0, "device"), "TPUPartitionedCall": (1, "ordinal")}


@functools.cache
def graph_bytes(build):
    def with_extras(x):
        tf.constant("cpu", name="device"), tf.constant([0], name="ordinal")
        return tf.negative(tf.nest.flatten(build(x))[0])

    return built_v1(with_extras, x=[None, 3]).SerializeToString()


def rewrite(node, op):
    """Makes the node one of an op that acts alike."""
    given = {RENAMED_ATTRS.get(op, {}).get(name, name): value for name, value in node.attr.items()}
    twin = type(node)(name=node.name, op=op, input=node.input)
    if op in EXTRA_INPUTS:
        twin.input.insert(*EXTRA_INPUTS[op])
    for definition in builtin_op(op).attrs:
        empty = attr(i=0) if definition.kind == "int" else attr(list={})
        if definition.name in given or definition.default is None:
            twin.attr[definition.name].CopyFrom(given.get(definition.name, empty))
    node.CopyFrom(twin)


@pytest.mark.parametrize(
    ("op", "first", "build", "shape"),
    [pytest.param(op, ops.split()[0], build, shape, id=op) for ops, build, shape in CASES for op in ops.split()],
)
def test_op(op, first, build, shape):
    graph_def = tf.compat.v1.GraphDef.FromString(graph_bytes(build))
    if all(node.op != op for node in graph_def.node):
        rewrite(next(node for node in graph_def.node if node.op == first), op)
    analysed = Analysed(graph_def)
    assert (analysed.result(), analysed.verdicts) == (shape, [])
    if op not in NEVER_RUN:
        found = verify(analysed.analysis, "")
        assert found.contradictions == []
        assert [run.failure for run in found.runs if not run.breaks] == [None] * 3


def test_every_op_that_the_engine_handles_has_a_case():
    own = [op for op in HANDLERS if not op.startswith(MODULE_OPS)]
    assert sorted(op for ops, _, _ in CASES for op in ops.split()) == sorted(own)
