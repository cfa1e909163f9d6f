"""Sizes that data decides and that must agree. TensorFlow fails on each faulty model, and runs each legal one."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow as tf

from tests.graphs import Analysed, built_v1, traced

DATA = np.array([[1, -2, 3, 4], [-1, -2, 3, -4], [1, 2, 3, 4], [1, 1, -1, -1]], "float32")
VARYING = ["warning[varying-sizes]"]


@tf.function
def picked(values, mask):
    return tf.boolean_mask(values, mask)


def padded(values, size):
    return tf.pad(values, [[0, tf.maximum(size - tf.shape(values)[0], 0)]])[:size]


def survivors(scores):
    boxes = tf.range(4.0)[:, None] + [0, 0, 0.5, 0.5]
    return tf.image.non_max_suppression(boxes, scores, 3, score_threshold=0.0)


def drained(dataset):
    return dataset.reduce(0, lambda count, _: count + 1)


def rows(x):
    return tf.data.Dataset.from_tensor_slices(x)


def ragged_map(function, x):
    return tf.map_fn(function, x, fn_output_signature=tf.RaggedTensorSpec([None, None], tf.float32, 0)).flat_values


FAULTY = {
    "two masks": lambda x: tf.stack([x[0][x[0] > 0], x[1][x[1] > 0]]),
    "two thresholds": lambda x: tf.stack([x[0][x[0] > 0], x[0][x[0] > 2]]),
    "two masks through one function": lambda x: tf.stack([picked(x[0], x[0] > 0), picked(x[0], x[1] > 0)]),
    "a mask and none": lambda x: tf.stack([x[0][x[0] > 0], x[1]]),
    "suppressed boxes": lambda x: tf.stack([survivors(x[0]), survivors(x[1])]),
    "concatenated": lambda x: tf.concat([x[x[:, 0] > 0], x[x[:, 1] > 0]], 1),
    "unique values": lambda x: tf.concat([tf.unique(x[0]).y[None], tf.unique(x[3]).y[None]], 0),
    "batched": lambda x: drained(rows(x).map(lambda row: row[row > 0]).batch(2)),
    "batched later": lambda x: drained(rows(x).map(lambda row: row[row > 0]).shuffle(4).map(tf.tanh).batch(4)),
    "batched ranges": lambda x: drained(tf.data.Dataset.range(5).map(tf.range).batch(2)),
    "batched by lengths": lambda x: drained(rows(tf.argmin(x, 1)).map(lambda n: tf.zeros([n])).batch(2)),
    "ragged inner axis": lambda x: ragged_map(lambda row: row[row > 0][None], x),
    "ragged inner axis, tiled": lambda x: ragged_map(lambda row: tf.tile(tf.unique(row).y[None], [2, 1]), x),
}
LEGAL = {
    "one mask": lambda x: tf.stack([tf.boolean_mask(row, mask) for mask in [x[0] > 0] for row in (x[1], x[2])]),
    "one mask computed twice": lambda x: tf.stack([x[1][x[0] > 0], x[2][x[0] > 0]]),
    "one mask through a function": lambda x: tf.stack([picked(x[1], x[0] > 0), picked(x[2], x[0] > 0), x[3][x[0] > 0]]),
    "one search twice": lambda x: tf.stack([survivors(x[0]), survivors(x[0])]),
    "padded": lambda x: tf.stack([padded(x[0][x[0] > 0], 3), padded(x[1][x[1] > 0], 3)]),
    "along the free axis": lambda x: tf.concat([x[x[:, 0] > 0], x[x[:, 1] > 0]], 0),
    "counted": lambda x: tf.stack([x[0][x[0] > 0], tf.zeros([tf.reduce_sum(tf.cast(x[0] > 0, tf.int32))])]),
    "one in each row": lambda x: tf.stack([x[tf.cast(tf.one_hot(tf.argmax(x, 1), 4), tf.bool)], x[:, 0]]),
    "every other row": lambda x: tf.stack([x[tf.range(tf.shape(x)[0]) % 2 == 0], x[::2]]),
    "padded batches": lambda x: drained(rows(x).map(lambda row: row[row > 0]).padded_batch(2)),
    "batches of one": lambda x: drained(rows(x).map(lambda row: row[row > 0]).batch(1)),
    "one mask for all elements": lambda x: drained(rows(x).map(lambda row: row[x[0] > 0]).batch(2)),
    "windows": lambda x: drained(tf.data.Dataset.range(3).map(lambda i: x[i : i + 2]).batch(2)),
    "ragged rows": lambda x: ragged_map(lambda row: row[row > 0][:, None], x),
    "ragged, one mask for all": lambda x: ragged_map(lambda row: row[x[0] > 0][None], x),
}


def run(model):
    return tf.function(model, autograph=False, input_signature=[tf.TensorSpec([None, 4])])(DATA)


@pytest.mark.parametrize("name", FAULTY)
def test_faulty(name):
    assert Analysed(traced(FAULTY[name], x=[None, 4])).verdicts == VARYING
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(FAULTY[name])


@pytest.mark.parametrize("name", LEGAL)
def test_legal(name):
    assert Analysed(traced(LEGAL[name], x=[None, 4])).verdicts == []
    run(LEGAL[name])


@pytest.mark.parametrize("build", [traced, built_v1])
def test_one_mask_gives_one_count(build):
    def model(x):
        mask = x > 0
        return tf.stack([x[mask], tf.pad((x * 2)[mask], [[0, 1]])])

    assert Analysed(build(model, x=[None])).verdicts == ["error[shape-mismatch]"]


def test_masks_drawn_by_chance_or_from_large_constants_differ():
    def model(x):
        constants = [np.arange(300) < count for count in (1, 2)]
        return [x[mask] for mask in (*constants, *[tf.random.uniform([300]) > 0.5 for _ in range(2)])]

    analysed = Analysed(traced(model, x=[300]))
    assert len({analysed.result(number) for number in range(4)}) == 4


def test_two_calls_that_compute_their_masks_from_other_data_differ():
    @tf.function
    def leading(x):
        return tf.where(tf.range(300) < tf.cast(tf.reduce_sum(x), tf.int32))

    analysed = Analysed(traced(lambda x, y: (leading(x), leading(y)), x=[4], y=[4]))
    assert analysed.result(0) != analysed.result(1)


@pytest.mark.parametrize(
    "split", [tf.strings.split, tf.strings.bytes_split, lambda s: tf.strings.unicode_split(s, "UTF-8")]
)
@pytest.mark.parametrize("padding", [False, True])
def test_the_pieces_of_one_string_each_are_batched(split, padding):
    def model(texts):
        pieces = rows(texts).map(split)
        return drained(pieces.padded_batch(2) if padding else pieces.batch(2))

    assert Analysed(traced(model, texts=([None], tf.string))).verdicts == ([] if padding else VARYING)
    with nullcontext() if padding else pytest.raises(tf.errors.InvalidArgumentError):
        model(tf.constant(["one word", "none"]))
