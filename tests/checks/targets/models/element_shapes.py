"""Lists with full, partial, computed or no element shapes."""

import tensorflow as tf

from tests.checks.targets.models.parts import (
    F32,
    INT,
    MODELS,
    OPEN,
    array,
    called,
    cases,
    either,
    fill,
    get,
    loop,
    loose,
    model,
    put,
    raw,
    raw_if,
    real,
    relaxed,
    reserved,
    stack,
    write_if,
)


def read_first(items, x):
    def step(i, items):
        return items.write(i, x + tf.cond(i > 0, lambda: items.read(i - 1), lambda: x))

    return loop(step, items).stack()


def dynamic_shape(x):
    items = raw.TensorListReserve(element_shape=tf.shape(x), num_elements=4, element_dtype=F32)
    items = loop(lambda i, items: raw.TensorListSetItem(input_handle=items, index=i, item=x), items)
    return raw.TensorListStack(input_handle=items, element_shape=tf.shape(x), element_dtype=F32)


def stacked_as(items, shape, count=-1):
    return raw.TensorListStack(input_handle=items, element_shape=shape, element_dtype=F32, num_elements=count)


def put_each(items, x):
    return loop(lambda i, items: put(items, i, x), items)


def claimed(x, shape):
    x.set_shape(shape)
    return x


for label, shape in {"full": [2, 3], "leading": [None, 3], "inner": [2, None], "unranked": None}.items():
    model(f"{label}_loop", lambda x, s=shape: fill(array(s), x).stack())
    model(f"{label}_straight", lambda x, s=shape: array(s, 2).write(0, x).write(1, x * 2).stack())
    model(f"{label}_primed", lambda x, s=shape: fill(array(s).write(0, x), x).stack())
    model(f"{label}_read_first", lambda x, s=shape: read_first(array(s), x))
    model(f"{label}_one_branch", lambda x, s=shape: write_if(x, array(s)).stack())
    model(f"{label}_unstacked", lambda x, s=shape: array(s, 2).unstack(tf.stack([x, x])).read(1))
    model(f"{label}_scattered", lambda x, s=shape: array(s, 2).scatter([1, 0], tf.stack([x, x * 2])).stack())

model("full_nested_loops", lambda x: loop(lambda i, a: fill(a, x), array([2, 3]), 2).stack())
model("full_branch_in_loop", lambda x: loop(lambda i, a: write_if(x, a), array([2, 3])).stack())
model("full_loop_in_branch", lambda x: (lambda a: either(x, lambda: fill(a, x), lambda: a))(array([2, 3])).stack())
model(
    "full_case_writes",
    lambda x, n: (lambda a: cases(n, lambda: a, lambda: a.write(0, x), lambda: a))(array()).stack(),
    n=INT,
)
model("full_stack_any", lambda x: stacked_as(put_each(reserved([2, 3]), x), -1))
model("full_stack_any_counted", lambda x: stacked_as(put_each(reserved([2, 3]), x), -1, 4))

model("leading_open", lambda x: fill(array(OPEN), x).stack(), OPEN)
model("leading_open_straight", lambda x: array(OPEN, 2).write(0, x).write(1, x * 2).stack(), OPEN)
model(
    "leading_unused",
    lambda x: tf.while_loop(lambda i, y, a: i < 4, lambda i, y, a: (i + 1, y * 2, a.write(i, y)), (0, x, array(OPEN)))[
        1
    ],
    OPEN,
)
model(
    "leading_in_dead_branch",
    lambda x: raw_if(tf.constant(False), lambda x: fill(array(OPEN), x).stack()[0], lambda x: x * 2, x),
)
model("leading_in_branch", lambda x: either(x, lambda: fill(array(OPEN), x).stack()[0], lambda: x))
model("leading_only_size", lambda x, n: x * real(raw.TensorListLength(input_handle=reserved([-1, 3], n))), n=INT)
model(
    "leading_branch_on_size",
    lambda x: tf.cond(tf.shape(x)[0] < 0, lambda: fill(array(OPEN), x).stack()[0], lambda: x * 2),
    OPEN,
)
model(
    "leading_branch_on_fixed_size",
    lambda x: tf.cond(raw.Shape(input=x)[0] < 0, lambda: fill(array(OPEN), x).stack()[0], lambda: x * 2),
)
model("leading_loop_never_runs", lambda x: loop(lambda i, y: fill(array(OPEN), y).stack()[0], x, 0, OPEN) + x)
model("leading_relaxed_call", lambda x: relaxed(lambda x: fill(array(x.shape), x).stack(), OPEN)(x))

model("inner_open", lambda x: fill(array([2, None]), x).stack(), (2, None))
model("inner_one_item", lambda x: fill(array([2, None], 1), x, 1).stack())
model("inner_read", lambda x: fill(array([2, None]), x).read(3))
model("inner_straight_three", lambda x: array([2, None], 3).write(0, x).write(1, x * 2).write(2, x).stack())
model("inner_straight_partly", lambda x: array([2, None], 3).write(0, x).stack())
model("inner_straight_open", lambda x: array([2, None], 2).write(0, x).write(1, x * 2).stack(), (2, None))
model(
    "inner_branch_read", lambda x: (lambda a: either(x, lambda: a.read(0), lambda: x))(array([2, None], 1).write(0, x))
)

model("unranked_open", lambda x: fill(array(), x).stack(), OPEN)
model("unranked_open_primed", lambda x: fill(array().write(0, x), x).stack(), OPEN)
model("unranked_open_static_item", lambda x: fill(array(), tf.reduce_sum(x, 0)).stack(), OPEN)
model("unranked_open_reshaped", lambda x: fill(array(), tf.reshape(x, [2, 3])).stack(), OPEN)
model("unranked_scalars", lambda x: fill(array(), tf.reduce_sum(x)).stack(), OPEN)
model("unranked_sliced_item", lambda x: loop(lambda i, a: a.write(i, x[i : i + 1]), array()).stack(), (4, 3))
model("unranked_indexed_item", lambda x: loop(lambda i, a: a.write(i, x[i]), array()).stack(), (4, 3))
model("unranked_nested_loops", lambda x: loop(lambda i, a: fill(a, x), array(), 2).stack())
model("unranked_made_in_loop", lambda x: loop(lambda i, y: tf.reduce_sum(fill(array(), y).stack(), 0), x, 2, [2, 3]))
model("unranked_write_in_call", lambda x: loop(called(lambda i, a: a.write(i, x)), array()).stack())
model("unranked_whole_in_call", called(lambda x: fill(array(), x).stack()))
model(
    "unranked_both_branches",
    lambda x: (lambda a: either(x, lambda: a.write(0, x), lambda: a.write(1, x)))(array()).stack(),
)
model("unranked_primed_one_branch", lambda x: write_if(x, array().write(1, x)).stack())
model("unranked_primed_read_first", lambda x: read_first(array().write(0, x), x))
model("unranked_branch_in_loop", lambda x: loop(lambda i, a: write_if(x, a), array()).stack())
model("unranked_write_then_branch", lambda x: loop(lambda i, a: write_if(x, a.write(i, x)), array()).stack())
model("unranked_loop_in_branch", lambda x: (lambda a: either(x, lambda: fill(a, x), lambda: a))(array()).stack())
model(
    "unranked_write_then_read",
    lambda x: loop(lambda i, a: a.write(i, x).write(i, a.write(i, x).read(i) * 2), array()).stack(),
)
model("unranked_two_loops", lambda x: fill(fill(array(), x), x * 2).stack())
model("unranked_only_size", lambda x, n: x * real(array(size=n).size()), n=INT)
model(
    "unranked_unused",
    lambda x: tf.while_loop(lambda i, y, a: i < 4, lambda i, y, a: (i + 1, y * 2, a.write(i, y)), (0, x, array()))[1],
    OPEN,
)
model("unranked_relaxed_call", lambda x: relaxed(lambda x: fill(array(), x).stack(), OPEN)(x))
model(
    "unranked_loose_variable",
    lambda x: tf.while_loop(
        lambda i, *_: i < 4,
        lambda i, y, a: (i + 1, y * 2, a.write(i, y)),
        (0, x, array()),
        (tf.TensorShape([]), tf.TensorShape(OPEN), tf.TensorShape(None)),
    )[2].stack(),
)
model(
    "unranked_from_own_read",
    lambda x: stack(loop(lambda i, a: put(put(a, i, x), i, get(put(a, i, x), i) * 2), reserved(-1))),
)
model(
    "unranked_from_other_list",
    lambda x: (lambda b: loop(lambda i, a: a.write(i, get(b, i)), array()).stack())(
        loop(lambda i, a: put(a, i, x), reserved(-1))
    ),
)
model(
    "unranked_item_from_branch",
    lambda x: loop(lambda i, a: a.write(i, either(x, lambda: x, lambda: -x)), array()).stack(),
)
model("unranked_item_from_loop", lambda x: loop(lambda i, a: a.write(i, fill(array(), x).stack()), array()).stack())
model(
    "unranked_item_sized_slice",
    lambda x: loop(lambda i, a: a.write(i, tf.slice(x, [i, 0], [1, 3])), array()).stack(),
    (4, 3),
)
model("unranked_item_from_map", lambda x: loop(lambda i, a: a.write(i, tf.map_fn(tf.sin, x)), array()).stack())
model("unranked_made_in_branch", lambda x: either(x, lambda: fill(array(), x).stack()[0], lambda: x))
model("unranked_primed_late_item", lambda x: fill(array().write(0, tf.sin(x) * 2), x).stack(), OPEN)
model("unranked_primed_nested", lambda x: loop(lambda i, a: fill(a, x), array().write(0, x), 2).stack())
model(
    "unranked_read_in_cond",
    lambda x: tf.while_loop(
        lambda i, a: tf.cond(i > 0, lambda: tf.reduce_sum(get(a, i - 1)) < 5, lambda: True) & (i < 4),
        lambda i, a: (i + 1, put(a, i, x)),
        (0, reserved(-1)),
    )[0],
)
model("unranked_read_with_shape", lambda x: get(reserved(-1), 0, [2, 3]) + x)
model("unranked_stack_unwritten", lambda x: stack(reserved(-1)) + x)
model("unranked_stack_any", lambda x: stacked_as(put_each(reserved(-1), x), -1))
model("unranked_primed_static_late", lambda x: fill(array().write(0, tf.sin(x) * 2), x).stack())
model("unranked_primed_early_item", lambda x: (lambda y: fill(array().write(0, y), x).stack())(tf.sin(x) * 2), OPEN)
model("unranked_open_set_shape", lambda x: loop(lambda i, a: a.write(i, claimed(x * 2, [2, 3])), array()).stack(), OPEN)
model(
    "unranked_open_ensured", lambda x: loop(lambda i, a: a.write(i, tf.ensure_shape(x, [2, 3])), array()).stack(), OPEN
)
model("unranked_loose_in_call", lambda x: loop(lambda i, a: a.write(i, relaxed(tf.sin, OPEN)(x)), array()).stack())
model("unranked_loose_reduced", lambda x: fill(array(), tf.reduce_sum(x, 0)).stack(), (None, 3))
model(
    "unranked_entry_set_shape",
    lambda x: tf.while_loop(
        lambda i, *_: i < 4, lambda i, y, a: (i + 1, y * 2, a.write(i, y * 3)), (0, claimed(x * 2, [2, 3]), array())
    )[2].stack(),
    OPEN,
)

model("computed_static", dynamic_shape)
model("computed_open", dynamic_shape, OPEN)
model("computed_open_fixed", lambda x: relaxed(dynamic_shape, OPEN)(x))
model("inner_open_fixed", lambda x: relaxed(MODELS["inner_straight_open"].function, [2, None])(x))
model("computed_inner_open", dynamic_shape, (2, None))
model("computed_open_read", lambda x: get(loop(lambda i, a: put(a, i, x), reserved(tf.shape(x))), 1), OPEN)
model("computed_open_stack", lambda x: stack(loop(lambda i, a: put(a, i, x), reserved(tf.shape(x)))), OPEN)
model("computed_open_straight", lambda x: get(put(reserved(tf.shape(x)), 1, x), 1), OPEN)
model("computed_known_part", lambda x: get(loop(lambda i, a: put(a, i, x[0]), reserved(tf.shape(x)[1:])), 1), OPEN)
model(
    "computed_only_reader",
    lambda x: raw.TensorListStack(input_handle=put(reserved(-1), 1, x), element_shape=tf.shape(x), element_dtype=F32),
    OPEN,
)
model("computed_stack_any", lambda x: stacked_as(put_each(reserved(tf.shape(x)), x), -1), OPEN)
model("computed_stack_any_counted", lambda x: stacked_as(put_each(reserved(tf.shape(x)), x), -1, 4), OPEN)
model("computed_stack_partial", lambda x: stacked_as(put_each(reserved(tf.shape(x)), x), [-1, 3]), OPEN)
model("computed_stack_counted", lambda x: stacked_as(put_each(reserved(tf.shape(x)), x), tf.shape(x), 4), OPEN)
model("computed_stack_straight", lambda x: stacked_as(put(reserved(tf.shape(x)), 0, x), tf.shape(x)), OPEN)
model("computed_stack_straight_any", lambda x: stacked_as(put(reserved(tf.shape(x)), 0, x), -1), OPEN)
model(
    "computed_stack_open_count",
    lambda x: stacked_as(put_each(reserved(tf.shape(x), tf.shape(x)[0] + 2), x), tf.shape(x)),
    OPEN,
)
model(
    "computed_stack_open_count_any",
    lambda x: stacked_as(put_each(reserved(tf.shape(x), tf.shape(x)[0] + 2), x), -1),
    OPEN,
)
model("computed_packed", lambda x: stacked_as(put_each(reserved([tf.shape(x)[0], 3]), x), -1), OPEN)
model("computed_packed_partial", lambda x: stacked_as(put_each(reserved([tf.shape(x)[0], 3]), x), [-1, 3]), OPEN)

model("order_a", lambda x: array(None, 1).write(0, tf.sin(x, name="A")).stack())
model("order_const", lambda x: array(None, 1).write(0, tf.ones([2, 3])).stack() + x)
model("order_zeros_open", lambda x: array(None, 1).write(0, tf.zeros([tf.shape(x)[0], 3])).stack() + x, OPEN)
model("order_size_from_item", lambda x: (lambda y: array(None, tf.shape(y)[0]).write(0, y).stack())(tf.sin(x)), OPEN)
model("order_size_from_input", lambda x: (lambda y: array(None, tf.shape(x)[0]).write(0, y).stack())(tf.sin(x)), OPEN)
model("order_size_n", lambda x, n: array(None, n).write(0, tf.sin(x)).stack(), n=INT)
model("order_call", lambda x: called(lambda y: array(None, 1).write(0, y).stack())(tf.sin(x)))
model("order_in_loop", lambda x: loop(lambda i, y: array(None, 1).write(0, tf.sin(y)).stack()[0], x))
model("order_in_loop_argument", lambda x: loop(lambda i, y: array(None, 1).write(0, y).stack()[0] * 2, x))
model("order_used_elsewhere", lambda x: (lambda y: y + array(None, 1).write(0, y).stack())(tf.sin(x)))
model("order_after_loop", lambda x: array(None, 1).write(0, loop(lambda i, y: y * 2, x)).stack())
model("order_row", lambda x: array(None, 2).write(0, x[0]).write(1, x[1]).stack())
model("order_times_one", lambda x: array(None, 2).write(0, x * 1.0).write(1, x * 2.0).stack())

model("gathered", lambda x: fill(array([2, 3]), x).gather([0, 2]))

model("concatenated", lambda x: fill(array([2, 3]), x).concat())
model("concatenated_unranked", lambda x: fill(array(), x).concat())
model("concatenated_unranked_straight", lambda x: array(None, 2).write(0, x).write(1, x).concat())
model("concatenated_loose", lambda x: fill(loose(), x).concat())
model("concatenated_unstacked", lambda x: array(None, 2).unstack(x).concat())

model("masked_item_once", lambda x: loose(1).write(0, x[x > 0.3]).read(0), (6,))
