"""Sizes that XLA may or may not know when it compiles."""

import tensorflow as tf

from tests.checks.targets.models.parts import (
    INT,
    OPEN,
    array,
    called,
    compiled,
    either,
    empty,
    loop,
    model,
    push,
    put,
    raw,
    real,
    reserved,
    stack,
)


def sized(size):
    return lambda x, n: tf.reduce_sum(array([2, 3], size(x, n)).write(0, x).stack(), 0)


def in_loop(size):
    return lambda x, n: loop(lambda i, y: sized(lambda *_: size(i, n))(y, n), x, 2)


def with_size(size, place):
    def function(x, n):
        count = size(x, n)
        return place(x, lambda y: tf.reduce_sum(array([2, 3], count).write(0, y).stack(), 0))

    return function


def looped(x, step):
    return loop(lambda i, y: step(y), x, 2, [2, 3])


def branched(x, step):
    return either(x, lambda: step(x), lambda: x)


def per_pass(make):
    return lambda x: loop(lambda i, y: y + tf.reduce_sum(real(make(i + 1, y))), x, 2, [2, 3])


model("size_input", sized(lambda x, n: n * 2), n=INT)
model("size_input_data", sized(lambda x, n: tf.cast(tf.reduce_sum(x), tf.int32) + 1), n=INT)
model("size_random", sized(lambda x, n: tf.random.uniform([], 1, 5, tf.int32)), n=INT)
model("size_loop_result", sized(lambda x, n: loop(lambda i, k: k + 2, 0, n)), n=INT)
model("size_loop_result_shape", sized(lambda x, n: tf.shape(loop(lambda i, y: y * 2, x, n))[0]), n=INT)
model("size_branch_result", sized(lambda x, n: either(x, lambda: n, lambda: n + 1)), n=INT)
model("size_mask", sized(lambda x, n: tf.shape(tf.where(x > 0))[0]), n=INT)
model("size_counter", in_loop(lambda i, n: i + 1), n=INT)
model("size_counter_in_call", in_loop(called(lambda i, n: i + n)), n=INT)
model("size_input_in_loop", in_loop(lambda i, n: n), n=INT)
model("size_shape_in_loop", lambda x: loop(lambda i, y: tf.map_fn(tf.sin, y), x, 2), OPEN)
model("size_slice_in_loop", lambda x: loop(lambda i, y: y + tf.reduce_sum(tf.map_fn(tf.sin, x[: i + 1]), 0), x, 2))
model("size_mask_map", lambda x: tf.map_fn(tf.sin, x[x > 0.3]), (6,))
model("size_constant_into_loop", with_size(lambda x, n: tf.constant(2) + 1, looped), n=INT)
model(
    "size_shape_into_loop",
    with_size(lambda x, n: tf.shape(x)[0] + 1, lambda x, step: looped(tf.reshape(x, [2, 3]), step)),
    OPEN,
    n=INT,
)
model("size_input_into_loop_compiled", compiled(with_size(lambda x, n: n, looped)), n=INT)
model("size_input_into_branch", with_size(lambda x, n: n, branched), n=INT)
model("size_input_into_call", with_size(lambda x, n: n, lambda x, step: called(step)(x)), n=INT)
model(
    "size_counter_into_branch", lambda x: loop(lambda i, y: with_size(lambda *_: i + 1, branched)(y, 0), x, 2, [2, 3])
)
model("size_counter_bounded", in_loop(lambda i, n: tf.minimum(i + 1, 4)), n=INT)
model("size_constant_loop_result", sized(lambda x, n: loop(lambda i, k: k + 2, 0)), n=INT)
model("size_list_length", sized(lambda x, n: array([3], 2).unstack(x).size()), n=INT)
model(
    "size_length_after_loop",
    sized(lambda x, n: raw.TensorListLength(input_handle=loop(lambda i, a: put(a, i, x), reserved([2, 3])))),
    n=INT,
)
model(
    "size_variable_steady",
    lambda x: tf.while_loop(
        lambda i, *_: i < 2,
        lambda i, k, y: (i + 1, k, tf.reduce_sum(array([2, 3], k).write(0, y).stack(), 0)),
        (0, 2, x),
    )[2],
)
model("size_chosen_by_counter", in_loop(lambda i, n: tf.where(i > 0, 2, 3)), n=INT)
model("size_branch_on_counter", in_loop(lambda i, n: tf.cond(i > 0, lambda: 2, lambda: 3)), n=INT)
model("size_branch_on_counter_alike", in_loop(lambda i, n: tf.cond(i > 0, lambda: 2, lambda: 2)), n=INT)
model("size_gathered_by_counter", in_loop(lambda i, n: tf.gather([2, 3], i)), n=INT)
model("size_gathered_by_input", sized(lambda x, n: tf.gather([1, 2, 3, 4], n)), n=INT)
model("shape_branch_on_counter", lambda x: per_pass(lambda k, y: tf.ones([tf.cond(k > 1, lambda: 2, lambda: 3)]))(x))
model("size_random_bounded", sized(lambda x, n: tf.cast(tf.random.uniform([]) * 3, tf.int32) + 1), n=INT)
model(
    "size_loop_invariant_result",
    sized(lambda x, n: tf.while_loop(lambda i, k: i < 2, lambda i, k: (i + 1, k), (0, n))[1]),
    n=INT,
)
model("size_input_into_nested_map", lambda x, n: tf.map_fn(lambda row: tf.map_fn(tf.sin, row[:n]), x), n=INT)

model("capacity_from_counter", lambda x: loop(lambda i, y: stack(push(empty(i + 1), y))[0], x, 2))

model("shape_range", per_pass(lambda k, y: tf.range(k)))
model("shape_range_window", per_pass(lambda k, y: tf.range(k, k + 2)))
model("shape_fill", per_pass(lambda k, y: tf.ones([k, 3])))
model("shape_tile", per_pass(lambda k, y: tf.tile(y, [k, 1])))
model("shape_reshape", per_pass(lambda k, y: tf.reshape(y, [k, -1])[0]))
model("shape_broadcast", per_pass(lambda k, y: tf.broadcast_to(y[0], [k, 3])))
model("shape_pad", per_pass(lambda k, y: tf.pad(y, [[0, k], [0, 0]])))
model("shape_one_hot", per_pass(lambda k, y: tf.one_hot(0, k)))
model("shape_top_k", per_pass(lambda k, y: tf.math.top_k(y, k)[0]))
model("shape_slice", per_pass(lambda k, y: tf.slice(y, [0, 0], [k, 3])))
model("shape_mask", per_pass(lambda k, y: tf.sequence_mask(k, 4)))
model("shape_fill_from_input", lambda x, n: per_pass(lambda k, y: tf.ones([n, 3]))(x), n=INT)
model("shape_range_from_input", lambda x, n: per_pass(lambda k, y: tf.range(n))(x), n=INT)
model("shape_reshape_from_input", lambda x, n: per_pass(lambda k, y: tf.reshape(y, [n, -1])[0])(x), n=INT)
model(
    "shape_fill_from_size",
    lambda x: (lambda n: loop(lambda i, y: y + tf.ones([n, 3]), x, 2, OPEN))(tf.shape(x)[0]),
    OPEN,
)
model(
    "shape_fill_nested_from_size",
    lambda x: (lambda n: loop(lambda i, y: loop(lambda j, z: z + tf.ones([n, 3]), y, 2, OPEN), x, 2, OPEN))(
        tf.shape(x)[0]
    ),
    OPEN,
)
model("shape_random", per_pass(lambda k, y: tf.random.uniform([k]) * 0))
model("shape_from_sliced", per_pass(lambda k, y: tf.ones(tf.shape(y[:k]))))
model("shape_from_gathered_input", lambda x: per_pass(lambda k, y: tf.ones([tf.constant([1, 2, 3])[k]]))(x))
model("shape_pack_constant_part", per_pass(lambda k, y: tf.ones(tf.stack([k, 3])[1:])))
model("shape_loop_result", lambda x: tf.range(loop(lambda i, k: k + 1, 0)))
model("shape_loop_result_slice", lambda x: x[: loop(lambda i, k: k + 1, 0, 1)])
model(
    "shape_variable_holds_size",
    lambda x: tf.while_loop(
        lambda i, *_: i < 2,
        lambda i, k, y: (i + 1, tf.shape(y)[0], y + tf.ones([k, 3])),
        (0, 2, x),
        (tf.TensorShape([]), tf.TensorShape([]), tf.TensorShape(OPEN)),
    )[2],
)
