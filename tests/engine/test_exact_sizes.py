"""Sizes that follow from the inputs' sizes, though no linear invariant gives them. TensorFlow runs each model."""

import pytest
import tensorflow as tf

from tests.engine.against_runs import assert_predicted
from tests.graphs import Analysed, built_v1, traced

FEW = (0, 1, 2, 5)
INTEGER = ([], tf.int32)


def rows(x):
    return tf.shape(x)[0]


def repeated(count, step, *state):
    """The state after `count` steps, in any of which its sizes may change."""
    open_shapes = [tf.TensorShape([None] * s.shape.rank) if tf.is_tensor(s) else tf.TensorShape(None) for s in state]
    return tf.while_loop(
        lambda i, *_: i < count,
        lambda i, *state: (i + 1, *tf.nest.flatten(step(i, *state))),
        (0, *state),
        shape_invariants=(tf.TensorShape([]), *open_shapes),
    )[1:]


def growing_array():
    return tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)


@pytest.mark.parametrize(
    "crop",
    [
        lambda x: x[rows(x) // 2 - 2 : rows(x) // 2 + 2],
        lambda x: x[(rows(x) - 3) // 2 : (rows(x) - 3) // 2 + 3],
        lambda x: x[rows(x) // 4 : rows(x) - rows(x) // 4],
        lambda x: x[rows(x) // 2 + 1 : rows(x) // 2 - 3 : -2],
    ],
)
def test_centre_crops(crop):
    assert_predicted(crop, x=[None])


@pytest.mark.parametrize(
    "cut", [lambda x, k: x[::k], lambda x, k: x[1::k], lambda x, k: x[3:-1:k], lambda x, k: x[k : k + 3]]
)
def test_strides_and_offsets_of_either_sign(cut):
    assert_predicted(cut, x=[None], k=INTEGER)


def test_stride_by_a_size():
    assert_predicted(lambda x, y: x[:: rows(y)], x=[None], y=[None])


@pytest.mark.parametrize(
    "step",
    [
        lambda cache, item: tf.concat([cache, item], 0)[-3:],
        lambda cache, item: tf.concat([item, item, cache], 0)[:4],
        lambda cache, item: tf.concat([cache[-2:], item], 0),
        lambda cache, item: tf.concat([cache[1:], item], 0),
        lambda cache, item: tf.concat([cache, item], 0)[tf.maximum(rows(cache) - 2, 0) :],
        lambda cache, item: cache[2:],
        lambda cache, item: item,
    ],
)
def test_clamped_state(step):
    def model(x, start):
        return repeated(rows(x), lambda i, cache: step(cache, x[i][None]), start)[0]

    assert_predicted(model, FEW, x=[None], start=[None])


def test_state_clamped_to_another_size():
    def model(x, window):
        return repeated(rows(x), lambda i, cache: tf.concat([x[i : i + 1], cache], 0)[: rows(window)], x[:0])[0]

    assert_predicted(model, FEW, x=[None], window=[None])


def test_clamped_counter():
    def model(x):
        return tf.zeros([repeated(rows(x), lambda i, level: tf.minimum(level + 2, 5), tf.constant(0))[0]])

    assert_predicted(model, x=[None])


def test_growth_that_grows():
    assert_predicted(lambda x: repeated(rows(x), lambda i, s: tf.concat([s, x[:i]], 0), x[:0])[0], x=[None])


def test_clamped_state_in_a_tf1_loop():
    def model(x):
        return repeated(rows(x), lambda i, cache: tf.concat([cache, x[i][None]], 0)[-3:], x[:0])

    assert Analysed(built_v1(model, x=[None])).result() == "[min(x_0, 3)]"


@pytest.mark.parametrize(
    ("count", "chunk"),
    [
        (lambda n: (n + 2) // 3, lambda x, i: x[3 * i : 3 * i + 3]),
        pytest.param(lambda n: n // 2, lambda x, i: x[2 * i : 2 * i + 2], marks=pytest.mark.slow),
        pytest.param(lambda n: n // 2 + 2, lambda x, i: x[2 * i : 2 * i + 2], marks=pytest.mark.slow),
        (lambda n: (n + 3) // 4, lambda x, i: tf.slice(x, [4 * i, 0], [tf.minimum(4, rows(x) - 4 * i), -1])),
        (lambda n: n, lambda x, i: x[: i + 1]),
    ],
)
def test_chunks_joined_again(count, chunk):
    def in_list(x):
        return repeated(count(rows(x)), lambda i, a: a.write(i, chunk(x, i) * 2), growing_array())[0].concat()

    def in_tensor(x):
        return repeated(count(rows(x)), lambda i, done: tf.concat([done, chunk(x, i)], 0), x[:0])[0]

    def with_a_shape(x):
        start = tf.TensorArray(tf.float32, count(rows(x)), infer_shape=False, element_shape=[None, 2])
        return repeated(count(rows(x)), lambda i, a: a.write(i, chunk(x, i)), start)[0].concat()

    for model in (in_list, in_tensor, with_a_shape):
        assert_predicted(model, x=[None, 2])


def test_chunks_of_a_symbolic_size():
    def model(x, y):
        size = rows(y)
        count = (rows(x) + size - 1) // size
        return repeated(count, lambda i, a: a.write(i, x[i * size : (i + 1) * size]), growing_array())[0].concat()

    assert_predicted(model, FEW, x=[None], y=[None])


def test_an_overwritten_slot_is_not_taken_for_its_first_item():
    def model(x):
        step = lambda i, a: a.write(i, x[: i + 1]).write(0, x[:0])
        return repeated(rows(x), step, growing_array())[0].concat()

    analysed = Analysed(traced(model, x=[None]))
    assert not any(symbol.is_given for symbol in analysed.type("Identity").shape[0].symbols)


@pytest.mark.parametrize(
    "step",
    [
        lambda state, y: tf.concat([state * 2, y], 0),
        pytest.param(lambda state, y: tf.concat([y[:1], tf.tanh(state)], 0), marks=pytest.mark.slow),
        lambda state, y: tf.pad(state * state, [[1, 1]]),
    ],
)
def test_gradient_of_a_growing_loop(step):
    def model(x, y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            (grown,) = repeated(rows(y), lambda i, state: step(state, y), x)
        return tape.gradient(grown, x)

    assert_predicted(model, FEW, x=[None], y=[None])


@pytest.mark.parametrize("start", [lambda state: state, lambda state: tf.zeros([1, 4])])
def test_state_that_is_broadcast_against_another_batch(start):
    def model(state, tokens):
        def step(i, hidden, cell):
            gates = hidden @ tf.ones([4, 4]) + tokens[:, i]
            return tf.tanh(cell + gates), cell * gates

        return repeated(tf.shape(tokens)[1], step, start(state), start(state))[0]

    analysed = assert_predicted(model, (0, 1, 3), state=[None, 4], tokens=[None, None, 4])
    (inside,) = analysed.outputs_of("Tanh")
    assert str(inside.shape[0]) in ("broadcast(state_0, tokens_0)", "tokens_0")


@pytest.mark.parametrize(
    "trip",
    [
        lambda x: tf.RaggedTensor.from_tensor(x).to_tensor(),
        lambda x: (tf.RaggedTensor.from_tensor(x, ragged_rank=2) * 2).to_tensor(),
        lambda x: tf.sparse.to_dense(tf.RaggedTensor.from_tensor(x).to_sparse()),
        lambda x: tf.RaggedTensor.from_tensor(x, row_splits_dtype=tf.int32).to_tensor(),
        lambda x: tf.RaggedTensor.from_uniform_row_length(tf.reshape(x, [-1]), 2).to_tensor(),
        lambda x: tf.RaggedTensor.from_row_lengths(
            tf.reshape(x, [-1, 2]), tf.fill([rows(x)], tf.shape(x)[1])
        ).to_tensor(),
        lambda x: tf.RaggedTensor.from_row_splits(x[:3], [0, 1, 3]).to_tensor(),
        lambda x: tf.RaggedTensor.from_row_lengths(x[:3], [2, 0, 1]).to_tensor(),
    ],
)
def test_ragged_round_trips(trip):
    assert_predicted(trip, (0, 1, 3), x=[None, None, 2])


def slices(x):
    return tf.data.Dataset.from_tensor_slices(x)


def joined_in_a_for_loop(x):
    done = x[:0]
    for batch in slices(x).batch(4):
        tf.autograph.experimental.set_loop_options(shape_invariants=[(done, tf.TensorShape([None]))])
        done = tf.concat([done, batch], 0)
    return done


def stacked_in_a_for_loop(x):
    items = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
    for item in slices(x).map(tf.tanh):
        items = items.write(items.size(), item)
    return items.stack()


@pytest.mark.parametrize(
    "model",
    [
        lambda x: tf.zeros([slices(x).map(tf.tanh).batch(4).cardinality()]),
        lambda x: tf.zeros([slices(x).shuffle(3).repeat(2).skip(1).take(7).prefetch(1).cardinality()]),
        lambda x: tf.zeros([tf.data.Dataset.zip(slices(x), tf.data.Dataset.range(4)).padded_batch(3).cardinality()]),
        lambda x: tf.zeros([slices(x).batch(2).unbatch().reduce(0, lambda count, _: count + 1)]),
        lambda x: slices(x).map(tf.tanh).batch(4).reduce(x[:0], lambda _, batch: batch),
        lambda x: slices(x).batch(4).map(tf.tanh).reduce(x[:0], lambda done, batch: tf.concat([done, batch], 0)),
        lambda x: slices(x).map(tf.tanh).batch(4).get_single_element(),
        lambda x: slices(x).batch(4).take(1).get_single_element(),
        joined_in_a_for_loop,
        stacked_in_a_for_loop,
    ],
)
def test_dataset_lengths_and_last_batches(model):
    assert_predicted(model, autograph=model.__name__ != "<lambda>", x=[None])


@pytest.mark.parametrize(
    "model",
    [
        lambda x: tf.zeros([slices(x).batch(2).unbatch().cardinality() + 2]),
        lambda x: slices(x).batch(4).shuffle(9).take(1).get_single_element(),
        lambda x: (
            slices(x).map(lambda v: tf.debugging.check_numerics(v, "")).batch(1000).ignore_errors().get_single_element()
        ),
    ],
)
def test_dataset_sizes_that_the_inputs_do_not_decide(model):
    assert not any(symbol.is_given for symbol in Analysed(traced(model, x=[None])).type("Identity").shape[0].symbols)


@pytest.mark.parametrize("equation", ["ab,cb->ac", "ab,ab->ab", "aa,bc->bc"])
def test_einsum_takes_an_empty_axis_against_another(equation):
    assert_predicted(
        lambda x, y: tf.raw_ops.Einsum(inputs=[x, y], equation=equation), (0, 1, 3), x=[None] * 2, y=[None] * 2
    )


def test_a_scans_state_is_not_taken_for_its_first_value():
    def model(x):
        grown = slices(x).scan(x[:0], lambda state, item: (tf.concat([state, item[None]], 0), state))
        return grown.reduce(x[:0], lambda _, state: state)

    assert_predicted(model, x=[None])


def test_a_cache_that_a_branch_trims():
    def step(i, cache):
        grown = tf.pad(cache, [[0, 1]])
        return tf.cond(rows(grown) > 3, lambda: grown[1:], lambda: grown)

    assert_predicted(lambda x: repeated(rows(x), step, x[:0])[0], x=[None])


def test_a_loop_that_ends_when_the_rest_is_empty():
    def model(x):
        step = lambda done, rest: (tf.concat([done, rest[:2]], 0), rest[2:])
        return tf.while_loop(lambda _, rest: rows(rest) > 0, step, (x[:0], x), (tf.TensorShape([None]),) * 2)[0]

    assert_predicted(model, x=[None])


def test_batches_joined_again():
    def model(x):
        return slices(x).batch(3).reduce(growing_array(), lambda done, batch: done.write(done.size(), batch)).concat()

    assert_predicted(model, x=[None])


@pytest.mark.parametrize(
    "ids", [lambda n: tf.range(n) // 2, lambda n: tf.zeros([n], tf.int32), lambda n: tf.range(n) + 3]
)
def test_sorted_segments_end_with_the_last_id(ids):
    assert_predicted(lambda x: tf.math.segment_sum(x, ids(rows(x))), x=[None, 2])
