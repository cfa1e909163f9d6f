"""Unequal items, growing lists, appends, and list ops that a target may lack."""

import tensorflow as tf

from tests.checks.targets.models.parts import (
    F32,
    INT,
    OPEN,
    array,
    either,
    empty,
    fill,
    get,
    loop,
    loose,
    model,
    push,
    put,
    raw,
    real,
    reserved,
    stack,
    summed,
)


def split(lengths):
    return lambda x: loose(2).split(x, lengths).read(1)


def until(x, items, **options):
    """A decoder, whose exit depends on data."""
    step = lambda i, y, items: (i + 1, y * 2, items.write(i, y))
    return tf.while_loop(lambda i, y, _: tf.reduce_max(y) < 6, step, (0, x, items), **options)


def pushed(items, x, count=3):
    return loop(lambda i, items: push(items, x), items, count)


def old_array(x, ragged=False, **options):
    handle, flow = raw.TensorArrayV3(size=4, dtype=F32, **options)
    flow = raw.TensorArrayWriteV3(handle=handle, index=3, value=x[:1] if ragged else x, flow_in=flow)
    flow = loop(lambda i, flow: raw.TensorArrayWriteV3(handle=handle, index=i, value=x, flow_in=flow), flow, 3)
    return raw.TensorArrayReadV3(handle=handle, index=1, flow_in=flow, dtype=F32)


def mapped_to(dtype):
    return lambda x: real(tf.map_fn(lambda row: tf.cast(row * 9, dtype), x, fn_output_signature=dtype))


def old_read_first(x, shape=None):
    handle, flow = raw.TensorArrayV3(size=4, dtype=F32, element_shape=shape, clear_after_read=False)

    def step(i, flow):
        before = tf.cond(
            i > 0, lambda: raw.TensorArrayReadV3(handle=handle, index=i - 1, flow_in=flow, dtype=F32), lambda: x
        )
        return raw.TensorArrayWriteV3(handle=handle, index=i, value=before + x, flow_in=flow)

    return raw.TensorArrayReadV3(handle=handle, index=3, flow_in=loop(step, flow), dtype=F32)


def old_stack(x, size):
    handle = raw.StackV2(max_size=size, elem_type=F32)
    with tf.control_dependencies([raw.StackPushV2(handle=handle, elem=x)]):
        return raw.StackPopV2(handle=handle, elem_type=F32)


def sliding(shape):
    return lambda x: loop(lambda i, a: a.write(i, x[i : i + 2]), array(shape, 3), 3).stack()


model("ragged_straight", lambda x: summed(loose(2).write(0, x).write(1, x[:1]), 2))
model("ragged_open", lambda x: summed(loose(2).write(0, x).write(1, tf.concat([x, x], 0)), 2), OPEN)
model("ragged_ranks", lambda x: summed(loose(2).write(0, x).write(1, x[0]), 2))
model("ragged_primed", lambda x: summed(fill(loose(5).write(4, x[:1]), x), 5))
model("ragged_after_loop", lambda x: summed(fill(loose(5), x).write(4, x[:1]), 5))
model(
    "ragged_branches",
    lambda x: (lambda a: either(x, lambda: a.write(0, x), lambda: a.write(0, x[:1])))(loose()).read(0),
)
model("ragged_by_counter", lambda x: loop(lambda i, a: a.write(i, x[: i + 1]), loose()).concat(), (4, 3))
model("ragged_by_counter_read", lambda x: loop(lambda i, a: a.write(i, x[: i + 1]), loose()).read(1), (4, 3))
model("ragged_by_mask", lambda x: loop(lambda i, a: a.write(i, x[x > real(i) / 8]), loose()).concat(), (6,))
model("ragged_by_input", lambda x, n: loop(lambda i, a: a.write(i, x[:n]), loose()).stack(), (4, 3), n=INT)
model(
    "ragged_by_counter_primed", lambda x: loop(lambda i, a: a.write(i, x[: i + 1]), loose().write(0, x)).read(1), (4, 3)
)
model("ragged_two_inputs", lambda x, z: summed(loose(2).write(0, x).write(1, z), 2), OPEN, z=[None, 3])
model("ragged_last_chunk", lambda x: loop(lambda i, a: a.write(i, x[2 * i : 2 * i + 2]), loose(3), 3).concat(), (5, 3))
model("ragged_by_counter_open", lambda x: loop(lambda i, a: a.write(i, x[: i + 1]), loose(2), 2).read(0), OPEN)

model("split_even", split([2, 2]), (4, 3))
model("split_uneven", split([1, 3]), (4, 3))

model("window_declared", sliding([2, 3]), (4, 3))
model("window_undeclared", sliding(None), (4, 3))
model(
    "window_declared_summed",
    lambda x: loop(lambda i, a: a.write(i, tf.reduce_sum(x[i : i + 2], 0)), array([3], 3), 3).stack(),
    (4, 3),
)

model("dynamic_from_zero", lambda x: fill(array([2, 3], 0, dynamic_size=True), x).stack())
model("dynamic_too_small", lambda x: fill(array([2, 3], 2, dynamic_size=True), x).stack())
model("dynamic_large_enough", lambda x: fill(array([2, 3], 4, dynamic_size=True), x).stack())
model("dynamic_sized_by_input", lambda x, n: fill(array([2, 3], n, dynamic_size=True), x, n).stack(), n=INT)
model("dynamic_count_by_input", lambda x, n: fill(array([2, 3], 1, dynamic_size=True), x, n).stack(), n=INT)
model("dynamic_straight", lambda x: array([2, 3], 1, dynamic_size=True).write(0, x).write(1, x).stack())
model("dynamic_unranked", lambda x: fill(array(None, 0, dynamic_size=True), x).stack())
model("dynamic_decoder", lambda x: until(x, array([2, 3], 0, dynamic_size=True))[2].stack())
model(
    "dynamic_decoder_bounded", lambda x: until(x, array([2, 3], 8, dynamic_size=True), maximum_iterations=8)[2].stack()
)
model("dynamic_unused", lambda x: until(x, array([2, 3], 0, dynamic_size=True))[1])
model("dynamic_unstacked", lambda x: array([3], 0, dynamic_size=True).unstack(x).stack())
model(
    "dynamic_appended",
    lambda x: (lambda a: a.write(a.size(), x[0]))(array([3], 0, dynamic_size=True).unstack(x)).stack(),
)
model("dynamic_size_one_decoder", lambda x: until(x, array([2, 3], 1, dynamic_size=True))[2].stack())
model("dynamic_roomy_decoder", lambda x: until(x, array([2, 3], 8, dynamic_size=True))[2].stack())
model(
    "dynamic_over_rows",
    lambda x: loop(lambda i, a: a.write(i, x[i]), array([3], 0, dynamic_size=True), tf.shape(x)[0]).stack(),
    OPEN,
)
model(
    "dynamic_sized_by_rows",
    lambda x: loop(
        lambda i, a: a.write(i, x[i]), array([3], tf.shape(x)[0], dynamic_size=True), tf.shape(x)[0]
    ).stack(),
    OPEN,
)
model(
    "dynamic_appended_in_loop",
    lambda x: loop(lambda i, a: a.write(a.size(), x), array([2, 3], 0, dynamic_size=True)).stack(),
)
model(
    "dynamic_in_branch",
    lambda x: loop(
        lambda i, a: tf.cond(i < 2, lambda: a.write(i, x), lambda: a), array([2, 3], 2, dynamic_size=True)
    ).stack(),
)

model("fixed_decoder", lambda x: until(x, array([2, 3], 8))[2].stack())

model("push_unbounded", lambda x: stack(pushed(empty(-1), x)))
model("push_to_capacity", lambda x: stack(pushed(empty(3), x)))
model("push_partly", lambda x: stack(pushed(empty(5), x)))
model("push_partly_by_input", lambda x, n: stack(pushed(empty(5), x, n)), n=INT)
model("push_partly_sliced", lambda x, n: stack(pushed(empty(5), x, n))[:n], n=INT)
model("push_straight", lambda x: stack(push(push(empty(2), x), x)))
model("push_straight_partly", lambda x: stack(push(empty(2), x)))
model("push_straight_unranked", lambda x: stack(push(push(empty(2, -1), x), x)))
model("push_straight_leading", lambda x: stack(push(push(empty(2, [-1, 3]), x), x)))
model("push_in_branch", lambda x: stack(either(x, lambda: push(empty(1), x), lambda: push(empty(1), x * 2))))
model("push_counted", lambda x: x * real(raw.TensorListLength(input_handle=push(empty(4), x))))
model(
    "push_until",
    lambda x: stack(
        tf.while_loop(lambda y, a: tf.reduce_max(y) < 6, lambda y, a: (y * 2, push(a, y)), (x, empty(8)))[1]
    ),
)
model("push_capacity_by_input", lambda x, n: stack(pushed(empty(n), x, n)), n=INT)
model(
    "push_batch",
    lambda x: get(raw.TensorListPushBackBatch(input_handles=tf.stack([empty(2, [3])] * 2), tensor=x)[0], 0),
)

model(
    "pop", lambda x: raw.TensorListPopBack(input_handle=push(empty(2), x), element_shape=[2, 3], element_dtype=F32)[1]
)

model(
    "op_scatter", lambda x: get(raw.TensorListScatterV2(tensor=x, indices=[1, 0], element_shape=[3], num_elements=2), 0)
)
model("op_scatter_v1", lambda x: get(raw.TensorListScatter(tensor=x, indices=[1, 0], element_shape=[3]), 0))
model("op_resize", lambda x: get(raw.TensorListResize(input_handle=put(reserved([2, 3]), 0, x), size=6), 0))
model(
    "op_concat_lists",
    lambda x: get(
        raw.TensorListConcatLists(input_a=put(reserved([2, 3]), 0, x), input_b=reserved([2, 3]), element_dtype=F32), 0
    ),
)
model("op_gather_unstacked", lambda x: array([3], 2).unstack(x).gather([1]))
model(
    "op_element_shape",
    lambda x: tf.reshape(x, raw.TensorListElementShape(input_handle=put(reserved([2, 3]), 0, x), shape_type=tf.int32)),
)

model("old_array_in_loop", old_array)
model("old_array_dynamic", lambda x: old_array(x, dynamic_size=True))
model("old_array_ragged", lambda x: old_array(x, ragged=True))
model("old_array_read_first", lambda x: old_read_first(x))
model("old_array_read_first_declared", lambda x: old_read_first(x, [2, 3]))
model("old_stack", lambda x: old_stack(x, -1))
model("old_stack_bounded", lambda x: old_stack(x, 4))

model("dtype_string", lambda x: real(tf.strings.length(tf.map_fn(tf.as_string, x, fn_output_signature=tf.string))))
model("dtype_complex", mapped_to(tf.complex64))
model("dtype_bool", mapped_to(tf.bool))
model("dtype_uint8", mapped_to(tf.uint8))
model("dtype_int64", mapped_to(tf.int64))
model("dtype_bfloat16", mapped_to(tf.bfloat16))
