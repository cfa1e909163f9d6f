"""If, Case, Switch and Merge."""

import pytest
import tensorflow as tf

from tests.graphs import Analysed, built_v1, traced

both_dialects = pytest.mark.parametrize("build", [traced, built_v1])


@both_dialects
def test_undecided_branches_are_joined(build):
    model = lambda x, flag: tf.cond(flag, lambda: x, lambda: tf.concat([x, x], 1))
    assert Analysed(build(model, x=[None, 3], flag=([], tf.bool))).result() == "[x_0, ?]"


@both_dialects
def test_a_branch_that_sizes_rule_out_is_dead(build):
    def model(x):
        return tf.cond(tf.shape(x)[0] + 1 > 0, lambda: x, lambda: tf.tile(x, [2, 1]))

    analysed = Analysed(build(model, x=[None, 3]))
    dead = [
        str(context.types[node.first])
        for context, is_dead in analysed.analysis.listed
        for node in context.nodes
        if node.op == "Tile" and (is_dead or node in context.dead)
    ]
    assert (analysed.result(), dead) == ("[x_0, 3]", ["float32[2*x_0, 3]"])


def test_a_branch_on_sizes_gives_an_expression():
    model = lambda x: tf.cond(tf.shape(x)[0] > 4, lambda: x, lambda: tf.zeros([4]))
    assert Analysed(traced(model, x=[None])).result() == "[max(x_0, 4)]"


@pytest.mark.parametrize(("index", "shape"), [(0, "[1]"), (1, "[2]"), (7, "[3]"), (-1, "[3]")])
def test_a_case_index_out_of_range_takes_the_last_branch(index, shape):
    model = lambda: tf.switch_case(tf.add(index, 0), [lambda n=n: tf.zeros([n]) for n in (1, 2, 3)])
    assert Analysed(traced(model)).result() == shape


@pytest.mark.parametrize(
    ("declared", "shape"), [([2, 3], "[2, 3]"), ([0, 3], "[cond_0, 3]"), ([None, 3], "[cond_0, 3]"), (None, "[*]")]
)
def test_a_fake_param_is_filler(declared, shape):
    def model(x, flag):
        saved = tf.cond(flag, lambda: x, lambda: tf.raw_ops.FakeParam(dtype=tf.float32, shape=declared))
        return saved, tf.reshape(saved, [6])

    analysed = Analysed(traced(model, x=[2, 3], flag=([], tf.bool)))
    assert (analysed.result(), analysed.verdicts) == (shape, [])


def test_a_conds_gradient_gets_its_shapes_through_optionals():
    model = lambda x, flag: tf.gradients(tf.cond(flag, lambda: tf.tanh(x) * 2, lambda: x), x)
    analysed = Analysed(traced(model, x=[None, 3], flag=([], tf.bool)))
    assert "float32[x_0, 3]" in map(str, analysed.outputs_of("OptionalGetValue"))
    assert (analysed.result(), analysed.verdicts) == ("[x_0, 3]", [])
