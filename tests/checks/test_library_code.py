"""What TensorFlow's own library builds, gradients included, is no fault."""

import pytest
import tensorflow as tf

from tests.graphs import Analysed, traced


def gradient(function):
    def model(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(function(x))
        return tf.convert_to_tensor(tape.gradient(total, x))

    return model


def until_large(row):
    return tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: [y * y + 1], [row])[0]


MODELS = {
    "scan": lambda x: tf.scan(lambda total, row: tf.tanh(total + row), x),
    "foldr": lambda x: tf.foldr(lambda total, row: total * row, x),
    "branch in a map": lambda x: tf.map_fn(lambda r: tf.cond(r[0] > 0, lambda: r * r, lambda: -r), x),
    "vectorized loop": lambda x: tf.vectorized_map(until_large, x),
    "ragged map": lambda x: tf.map_fn(tf.reduce_sum, tf.ragged.boolean_mask(x, x > 0), fn_output_signature=tf.float32),
    "scatter": lambda x: tf.TensorArray(tf.float32, tf.shape(x)[0]).scatter(tf.argsort(x[:, 0]), x).stack(),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_gradient_is_quiet(name):
    assert Analysed(traced(gradient(MODELS[name]), x=[None, 3])).verdicts == []


def test_a_second_derivative_is_quiet():
    assert Analysed(traced(gradient(gradient(MODELS["scan"])), x=[None, 3])).verdicts == []


def test_a_dropped_constant_is_no_gradient():
    def model():
        array, index = tf.TensorArray(tf.float32, 2, element_shape=[]), tf.constant(0)
        array.write(index, 1.0)
        return array.read(index)

    assert Analysed(traced(model)).verdicts == ["warning[write-dropped]"]
