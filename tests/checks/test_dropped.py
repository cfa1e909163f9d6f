"""Writes whose result is dropped. The model runs, so the evidence is that it returns zeros."""

import numpy as np
import pytest
import tensorflow as tf

from tests.checks.test_faults import put, reserved, stack
from tests.graphs import Analysed, traced


def two_slots():
    return tf.TensorArray(tf.float32, 2, element_shape=[3])


def loop_result(x, keep):
    array = two_slots()
    filled = tf.while_loop(lambda i, _: i < 2, lambda i, a: (i + 1, a.write(i, x[i])), (0, array))[1]
    return (filled if keep else array).stack()


def closure(x, keep):
    array = two_slots()

    def step(i, carried):
        written = (carried if keep else array).write(i, x[i])
        return i + 1, written if keep else carried

    return tf.while_loop(lambda i, _: i < 2, step, (0, array))[1].stack()


def chain(x, keep):
    array = two_slots()
    written = array.write(0, x[0]).write(1, x[1])
    return (written if keep else array).stack()


def call_result(x, keep):
    items = reserved(2, [3])
    written = tf.function(lambda given: put(given, 0, x[0]))(items)
    return stack(written if keep else items)


def unstack(x, keep):
    array = two_slots()
    written = array.unstack(x)
    return (written if keep else array).stack()


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("model", [loop_result, closure, chain, call_result, unstack])
def test_a_dropped_write_is_one_warning(model, keep):
    assert Analysed(traced(lambda x: model(x, keep), x=[2, 3])).verdicts == ([] if keep else ["warning[write-dropped]"])
    assert np.any(tf.function(model, autograph=False)(tf.ones([2, 3]), keep)) == keep


def test_an_unwritten_list_may_stand_in_for_a_written_one():
    def model(x):
        array = two_slots()
        return tf.cond(x[0, 0] > 0, lambda: array.write(0, x[0]).stack(), array.stack)

    assert Analysed(traced(model, x=[2, 3])).verdicts == []


def test_the_error_that_follows_names_the_write():
    def model(x):
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        array.write(0, x)
        return array.stack()

    (finding,) = Analysed(traced(model, x=[None, 3])).findings
    assert (finding.code, finding.related[-1].site.op) == ("list-empty", "TensorListSetItem")
