"""Loop variables, branches and FakeParams."""

import tensorflow as tf

from tests.checks.targets.models.parts import (
    F32,
    INT,
    OPEN,
    array,
    called,
    cases,
    either,
    empty,
    fill,
    loop,
    loose,
    model,
    push,
    raw,
    raw_if,
    relaxed,
    summed,
    write_if,
)


def grow(x, count=3):
    return loop(lambda i, y: tf.concat([y, x], 0), x, count, OPEN)


def fake(shape):
    return lambda x: either(x, lambda: x * 2, lambda: raw.FakeParam(dtype=F32, shape=shape))


def carrying(x, items, step=lambda i, y, items: items):
    """A loop whose list nothing takes afterwards."""
    return tf.while_loop(lambda i, *_: i < 4, lambda i, y, items: (i + 1, y * 2, step(i, y, items)), (0, x, items))[1]


model("loop_steady", lambda x: loop(lambda i, y: y * x, x, invariant=OPEN), OPEN)
model("loop_grows", grow)
model("loop_grows_open", grow, OPEN)
model("loop_grows_once", lambda x: grow(x, 1))
model("loop_grows_never_runs", lambda x: grow(x, 0) + x)
model(
    "loop_grows_from_empty",
    lambda x, n: loop(lambda i, y: tf.concat([y, x], 0), tf.zeros([0, 3]), n, OPEN),
    OPEN,
    n=INT,
)
model("loop_shrinks", lambda x: loop(lambda i, y: y[1:], x, 2, OPEN), (5, 3))
model("loop_shrinks_open", lambda x: loop(lambda i, y: y[1:], x, 1, OPEN), OPEN)
model("loop_broadcasts", lambda x: loop(lambda i, y: y + x, tf.zeros([1, 3]), invariant=OPEN))
model("loop_broadcasts_open", lambda x: loop(lambda i, y: y + x, tf.zeros([1, 3]), invariant=OPEN), OPEN)
model("loop_gains_rank", lambda x: loop(lambda i, y: y + x, 0.0, invariant="any"))
model("loop_transposes", lambda x: loop(lambda i, y: tf.transpose(y), x, invariant=[None, None]))
model("loop_slides", lambda x: loop(lambda i, y: tf.concat([y[1:], x[:1]], 0), x, invariant=OPEN), OPEN)
model("loop_takes_other_input", lambda x, z: loop(lambda i, y: z, x, invariant=OPEN), OPEN, z=[None, 3])
model("loop_slices_by_counter", lambda x: loop(lambda i, y: x[: i + 1], x, 2, OPEN), (4, 3))
model("loop_masks", lambda x: loop(lambda i, y: tf.boolean_mask(y, y > 0.3), x, 2, [None]), (6,))
model("loop_grows_nested", lambda x: loop(lambda i, y: y + tf.reduce_sum(grow(y), 0), x))
model("loop_grows_in_call", lambda x: called(called(grow))(x))
model("loop_grows_in_branch", lambda x: either(x, lambda: grow(x), lambda: x))
model("loop_grows_in_dead_branch", lambda x: raw_if(tf.constant(False), grow, lambda x: x * 2, x))
model("loop_grows_in_branch_on_size", lambda x: tf.cond(tf.shape(x)[0] < 0, lambda: grow(x), lambda: x * 2), OPEN)
model("loop_grows_unused", lambda x: (grow(x), x * 2)[1])
model(
    "loop_unused_variable_grows",
    lambda x: tf.while_loop(
        lambda i, y, z: i < 3,
        lambda i, y, z: (i + 1, y * 2, tf.concat([z, y], 0)),
        (0, x, x),
        (tf.TensorShape([]), x.shape, tf.TensorShape(OPEN)),
    )[1],
)
model(
    "loop_grows_in_one_branch",
    lambda x: loop(lambda i, y: tf.cond(i > 1, lambda: tf.concat([y, x], 0), lambda: y), x, invariant=OPEN),
)
model(
    "loop_variable_from_branch",
    lambda x: loop(lambda i, y: tf.cond(i > 1, lambda: y[:1], lambda: y), x, invariant=OPEN),
)
model("loop_shrinks_by_counter", lambda x: loop(lambda i, y: y[i:], x, 2, OPEN), (4, 3))
model("loop_prefix_inside", lambda x: loop(lambda i, y: y + tf.reduce_sum(x[: i + 1], 0), x))
model(
    "loop_grows_columns_open",
    lambda x: loop(lambda i, y: tf.concat([y, y[:, -1:]], 1), x, 2, [None, None]),
    (None, None),
)
model("loop_window_fills", lambda x: loop(lambda i, y: tf.concat([y, x], 0)[-4:], x, invariant=OPEN))
model("loop_zero_state_open", lambda x: loop(lambda i, y: y + x, tf.zeros([tf.shape(x)[0], 3]), invariant=OPEN), OPEN)
model("loop_masks_masked", lambda x: loop(lambda i, y: y[y > 0.5], x[x > 0.2], 2, [None]), (6,))
model(
    "loop_grows_on_data",
    lambda x: loop(lambda i, y: either(y, lambda: tf.concat([y, x], 0), lambda: y), x, invariant=OPEN),
)
model("loop_row_by_counter", lambda x: loop(lambda i, y: x[i : i + 1], x[:1], 2, OPEN))
model("loop_sized_row_by_counter", lambda x: loop(lambda i, y: tf.slice(x, [i, 0], [1, 3]), x[:1], 2))
model("loop_column_by_counter", lambda x: loop(lambda i, y: x[:, i : i + 1], x[:, :1], 2, [None, None]))
model("loop_adds_row_by_counter", lambda x: loop(lambda i, y: y + x[i : i + 1], x[:1], 2, OPEN))
model("loop_tanh_of_row_by_counter", lambda x: loop(lambda i, y: tf.tanh(x[i : i + 1] * 2), x[:1], 2, OPEN))
model("loop_spreads_row_by_counter", lambda x: loop(lambda i, y: y + x[i : i + 1], x, 2, OPEN))
model("loop_adds_sized_row", lambda x: loop(lambda i, y: y + tf.slice(x, [i, 0], [1, 3]), x[:1], 2))

model("if_dims", lambda x: either(x, lambda: x, lambda: tf.concat([x, x], 0)))
model("if_ranks", lambda x: either(x, lambda: x, lambda: x[0]))
model("if_ranks_constant", lambda x: raw_if(tf.constant(True), lambda x: x * 2, lambda x: x[0], x))
model("if_ranks_on_size", lambda x: tf.cond(tf.shape(x)[0] >= 0, lambda: x, lambda: x[0]), OPEN)
model("if_ranks_unused", lambda x: either(x, lambda: (x * 2, x), lambda: (x * 3, x[0]))[0])
model("if_ranks_in_loop", lambda x: loop(lambda i, y: y + tf.reduce_sum(tf.cond(i > 1, lambda: y, lambda: y[0])), x))
model("if_ranks_nested", lambda x: either(x, lambda: either(x - 1, lambda: x, lambda: x[0]), lambda: x))
model("if_ranks_after_loop", lambda x: either(x, lambda: loop(lambda i, y: y * 2, x, invariant="any"), lambda: x[0]))
model("if_scalar_and_vector", lambda x: either(x, lambda: 0.0, lambda: x[0]))
model("if_dims_then_loop", lambda x: loop(lambda i, y: y * 2, either(x, lambda: x, lambda: x[:1]), invariant=OPEN))

model("case", lambda x, n: cases(n, lambda: x, lambda: x * 2, lambda: x * 3), n=INT)
model("case_of_two", lambda x, n: cases(n, lambda: x, lambda: x * 2), n=INT)
model("case_dims", lambda x, n: cases(n, lambda: x, lambda: x[:1], lambda: x * 3), n=INT)
model("case_ranks", lambda x, n: cases(n, lambda: x, lambda: x[0], lambda: x * 3), n=INT)
model("case_constant", lambda x: cases(tf.constant(3), lambda: x, lambda: x * 2, lambda: x * 3))
model("case_constant_ranks", lambda x: cases(tf.constant(3), lambda: x[0], lambda: x * 2, lambda: x * 3))

model("fake_full", fake([2, 3]))
model("fake_under_constants", lambda x: fake([2, 3])(tf.sin(tf.fill([2, 3], 0.7))) + x)
model("fake_zero", fake([0, 3]), OPEN)
model("fake_partial", fake([None, 3]))
model("fake_any_rank", fake(None))
model("fake_other_rank", fake([3]))
model("fake_partial_vector", fake([None]), (3,))
model("fake_any_rank_vector", fake(None), (3,))

model("unused_carried", lambda x: carrying(x, array(OPEN)))
model("unused_unranked_written", lambda x: carrying(x, array(), lambda i, y, a: a.write(i, y)))
model("unused_inner_written", lambda x: carrying(x, array([2, None]), lambda i, y, a: a.write(i, y)))
model("unused_pushed", lambda x: carrying(x, empty(-1), lambda i, y, a: push(a, y)))
model("unused_one_branch", lambda x: carrying(x, array(), lambda i, y, a: write_if(y, a)))
model("unused_call_result", lambda x: called(lambda x: (x * 2, grow(x), fill(array(OPEN), x).stack()))(x)[0])
model(
    "unused_branch_result", lambda x: either(x, lambda: (x * 2, fill(array(OPEN), x).stack()), lambda: (x, x[None]))[0]
)
model("unused_branch_loop", lambda x: either(x, lambda: (x * 2, grow(x)), lambda: (x, x))[0])
model("unused_in_body", lambda x: loop(lambda i, y: (grow(y), fill(array(OPEN), y), y * 2)[2], x))

model("tf1_loop", lambda x: loop(lambda i, y: y * x, x), tf1=True)
model("tf1_loop_grows", grow, tf1=True)
model("tf1_if", lambda x: either(x, lambda: x * 2, lambda: x * 3), tf1=True)
model("tf1_if_ranks", lambda x: either(x, lambda: x * 2, lambda: x[0]), tf1=True)
model("tf1_array", lambda x: array([2, 3], 2).write(0, x).write(1, x).stack(), tf1=True)
model("tf1_array_dynamic", lambda x: array([2, 3], 2, dynamic_size=True).write(0, x).write(1, x).stack(), tf1=True)
model("tf1_array_ragged", lambda x: summed(loose(2).write(0, x).write(1, x[:1]), 2), tf1=True)
model("tf1_map", lambda x: tf.map_fn(tf.sin, x), tf1=True)

model("ensure_narrows", lambda x: tf.ensure_shape(x, [2, 3]) * 2, OPEN)
model("ensure_narrows_fixed", lambda x: relaxed(lambda x: tf.ensure_shape(x, [2, 3]) * 2, OPEN)(x))
model("ensure_repeats", lambda x: tf.ensure_shape(x, OPEN) * 2, OPEN)
