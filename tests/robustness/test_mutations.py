"""A mutated graph may have findings or be refused. Any other exception is a bug, and so is a rule's crash."""

import functools
import pathlib

import pytest
import tensorflow as tf

from tests.graphs import built_v1, traced
from tests.robustness.every_command import Subject
from tests.robustness.mutation import mutate
from tfshape import TfshapeError, check, infer
from tfshape.model.schema import full

QUICK, LONG = range(40), range(40, 1000)


def vision(x):
    y = tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), tf.ones([3, 3, 3, 4]), 2, "VALID")
    y = tf.image.resize(tf.nn.max_pool2d(y, 2, 2, "SAME"), tf.shape(x)[1:3] // 2)
    y = tf.nn.depth_to_space(tf.nn.atrous_conv2d(y, tf.ones([3, 3, 4, 4]), 2, "SAME"), 2)
    left, right = tf.split(tf.tile(tf.transpose(y, [0, 3, 1, 2]), [1, 2, 1, 1]), 2, axis=1)
    rows = tf.reshape(tf.concat([left, right[..., ::2]], -1), [tf.shape(x)[0], -1])
    best = tf.math.top_k(tf.einsum("ab,cb->ac", rows, rows), 1).indices
    return tf.one_hot(best, 5), tf.gather(rows, tf.range(3), axis=1), tf.reduce_sum(rows, 0), tf.where(rows > 0)


def sequence(x):
    def step(state, row):
        return tf.cond(row[0] > 0, lambda: state + row, lambda: tf.tanh(state))

    with tf.GradientTape() as tape:
        tape.watch(x)
        states = tf.scan(step, x, tf.zeros([3]))
    return tape.gradient(states, x)


def pipeline(x):
    rows = tf.data.Dataset.from_tensor_slices(x).map(lambda row: row[:2]).batch(4)
    return rows.reduce(0.0, lambda total, batch: total + tf.reduce_sum(batch)), tf.sparse.from_dense(x).indices


def old_sequence(x):
    kernel = tf.compat.v1.Variable(tf.ones([3]), use_resource=False)
    return tf.gradients(tf.map_fn(lambda row: tf.cond(row[0] > 0, lambda: row * kernel, lambda: row), x), x)


SEEDS = {
    "vision": lambda: traced(vision, x=[None, None, None, 3]),
    "sequence": lambda: traced(sequence, x=[None, 3]),
    "pipeline": lambda: traced(pipeline, x=[None, 3]),
    "old_sequence": lambda: built_v1(old_sequence, x=[None, 3]),
    "tagger": lambda: full("SavedModel").FromString(pathlib.Path("testdata/tagger/saved_model.pb").read_bytes()),
}


@functools.cache
def original(name):
    return SEEDS[name]()


def outcome(model):
    """The codes of the findings; None for a refusal."""
    try:
        result = infer(model)
        result._repr_html_()
        findings = result.findings + check(model, enable="empty-input", targets="xla,tflite").findings
    except TfshapeError as error:
        assert "\n" not in str(error)
        return None
    crashes = [finding.message for finding in findings if finding.code == "internal-error"]
    assert not crashes, crashes[0]
    return frozenset(finding.code for finding in findings)


def mutants(name, seeds):
    for seed in seeds:
        model = type(original(name))()
        model.CopyFrom(original(name))
        mutate(model, seed)
        yield seed, model


@pytest.mark.parametrize("seeds", [QUICK, pytest.param(LONG, marks=pytest.mark.slow)], ids=["quick", "long"])
@pytest.mark.parametrize("name", SEEDS)
def test_no_mutation_crashes_the_analysis(name, seeds):
    assert infer(original(name)).ok
    outcomes = set()
    for seed, model in mutants(name, seeds):
        try:
            outcomes.add(outcome(model))
        except Exception as error:
            error.add_note(f"{name} with the seed {seed}")
            raise
    assert len(outcomes) > 5  # else the mutations reach little


@pytest.mark.slow
@pytest.mark.parametrize("name", SEEDS)
def test_no_mutation_crashes_a_command(name, tmp_path):
    path = tmp_path / "model.pb"
    path.write_bytes(original(name).SerializeToString())
    subject = Subject(str(path), tmp_path / "scratch")
    assert [crash for seed in range(100) for crash in subject.crashes(seed)] == []


@pytest.mark.parametrize(("op", "attr"), [("TensorArrayV3", "element_shape"), ("StridedSlice", "shrink_axis_mask")])
def test_the_targets_read_no_attr_of_a_malformed_producer(op, attr):
    model = type(original("old_sequence"))()
    model.CopyFrom(original("old_sequence"))
    for node in getattr(model, "graph_def", model).node:
        if node.op == op:
            node.attr[attr].s = b"wrong"
    assert "invalid-attr" in {finding.code for finding in check(model, targets="xla,tflite").findings}
