"""Faults that take a loop's iterations or the inputs' symbols to see, and legal models that resemble them."""

import numpy as np
import pytest
import tensorflow as tf

from tests.checks.test_faults import hidden, rows
from tests.graphs import Analysed, built_v1, traced


def array(size, **options):
    return tf.TensorArray(tf.float32, size, infer_shape=False, **options)


def loop(stop, step, state, start=0):
    shapes = tf.TensorShape([]), tf.TensorShape(None)
    return tf.while_loop(lambda i, _: i < stop, lambda i, s: (i + 1, step(i, s)), (start, state), shapes)[1]


def written(items, stop, item, start=0):
    return loop(stop, lambda i, a: a.write(i, hidden(item(i))), items, start)


def mapped(x, function):
    return written(array(rows(x)), rows(x), lambda i: function(x[i])).stack()


def kept(row, mask):
    return tf.gather(row, tf.where(mask)[:, 0])


def in_call(function, *arguments):
    return tf.function(function, [tf.TensorSpec(None, a.dtype) for a in arguments], autograph=False)(*arguments)


def lengths(x):
    return tf.range(rows(x)) % 3 + 1 + tf.cast(x[:, 0] > 9, tf.int32)


def either_write(x, i, items):
    return tf.cond(x[i, 0] > 0, lambda: items.write(i, hidden(x[i])), lambda: items.write(i, hidden(x[i, 1:])))


def until_negative(x, items, limit):
    step = lambda i, a: (i + 1, a.write(i, x))
    return tf.while_loop(lambda i, _: (i < limit) & (x[0, 0] > 0), step, (0, items))[1].stack()


UNEQUAL, VARYING = "error[list-unequal-items]", "warning[list-varying-items]"
PAST_END, FIXED = "error[index-out-of-range]", "warning[fixed-size]"

# Each takes x: float32[?, 3].
MODELS = {
    "odd slots": (PAST_END, lambda x: loop(rows(x), lambda i, a: a.write(2 * i + 1, x[i]), array(rows(x))).stack()),
    "backwards": (None, lambda x: loop(rows(x), lambda i, a: a.write(rows(x) - 1 - i, x[i]), array(rows(x))).stack()),
    "another first item": (UNEQUAL, lambda x: written(array(99).write(0, hidden(x)), 99, lambda i: x[0], 1).stack()),
    "another last item": (UNEQUAL, lambda x: written(array(8), 7, lambda i: x[0]).write(7, hidden(x[0, 1:])).stack()),
    "two loops": (UNEQUAL, lambda x: written(written(array(8), 4, lambda i: x[0]), 8, lambda i: x[0, 1:], 4).stack()),
    "another width": (UNEQUAL, lambda x: written(array(99), 98, lambda i: x).write(98, hidden(x[:, 1:])).concat()),
    "another height": (None, lambda x: written(array(99), 98, lambda i: x).write(98, hidden(x[1:])).concat()),
    "windows": (
        "error[broadcast-mismatch]",
        lambda x: written(array(rows(x) // 2), rows(x) // 2, lambda i: x[2 * i : 2 * i + 2]).stack() + tf.ones([5, 3]),
    ),
    "grown by one too many": (
        "error[shape-mismatch]",
        lambda x: tf.stack([x, loop(rows(x), lambda i, y: tf.concat([y, x[i : i + 1]], 0), tf.ones([1, 3]))]),
    ),
    "two shapes an iteration": (
        VARYING,
        lambda x: loop(
            rows(x), lambda i, a: a.write(2 * i, hidden(x[i])).write(2 * i + 1, hidden(x)), array(2 * rows(x))
        ).stack(),
    ),
    "cut to each length": (
        VARYING,
        lambda x: written(array(rows(x)), rows(x), lambda i: x[i, : lengths(x)[i]]).stack(),
    ),
    "a branch on the row": (VARYING, lambda x: mapped(x, lambda r: tf.cond(r[0] > 0, lambda: r, lambda: r[1:]))),
    "a branch on a flag": (None, lambda x: mapped(x, lambda r: tf.cond(x[0, 0] > 0, lambda: r, lambda: r[1:]))),
    "a write in each branch": (
        VARYING,
        lambda x: loop(rows(x), lambda i, a: either_write(x, i, a), array(rows(x))).stack(),
    ),
    "a mask from the row": (VARYING, lambda x: mapped(x, lambda r: in_call(kept, r, r > 0))),
    "one mask for all rows": (None, lambda x: mapped(x, lambda r: in_call(kept, r, x[0] > 0))),
    "a partition": (None, lambda x: mapped(x, lambda r: tf.concat([kept(r, r > 0), kept(r, r <= 0)], 0))),
    "scalars concatenated": (
        "error[list-shape-mismatch]",
        lambda x: written(array(rows(x)), rows(x), lambda i: x[i, 0]).concat(),
    ),
    "a limit one too high": ("warning[index-out-of-range]", lambda x: until_negative(x, array(99), 100)),
    "a limit that fits": (None, lambda x: until_negative(x, array(99), 99)),
    "a size baked into a loop": (FIXED, lambda x: loop(rows(x), lambda i, y: y + tf.reshape(x, [6]), tf.ones([6]))),
    "a size baked in after a slice": (FIXED, lambda x: tf.reshape(x[1:], [2, 3])),
    "neighbours against all rows": (FIXED, lambda x: tf.stack([x[1:], x])),
    "rows of another width": (FIXED, lambda x: tf.reshape(x, [rows(x), 4])),
}
LIST_MODELS = {
    "an overwritten first item": (None, lambda x: written(array(99).write(0, hidden(x)), 99, lambda i: x[0]).stack()),
    "all overwritten": (None, lambda x: written(array(rows(x)).unstack(hidden(x)), rows(x), lambda i: x).stack()),
}


def read_twice(x, **options):
    items = array(1, **options).write(0, x)
    return items.read(0) + items.read(0)


def read_in_loop(x, index):
    items = array(rows(x)).unstack(x)
    return loop(rows(x), lambda i, y: y + items.read(index(i)), tf.ones([3]))


ARRAY_MODELS = {
    "a second read": ("error[array-reread]", read_twice),
    "a second read that is allowed": (None, lambda x: read_twice(x, clear_after_read=False)),
    "one slot on every iteration": ("error[array-reread]", lambda x: read_in_loop(x, lambda i: 0)),
    "another slot on every iteration": (None, lambda x: read_in_loop(x, lambda i: i)),
    "an empty first item": (None, lambda x: array(2).write(0, hidden(x[:0])).write(1, hidden(x[0, None])).stack()),
    "a slot left unset": ("error[list-unset-item]", lambda x: written(array(4), 3, lambda i: x).stack()),
}
CASES = [
    pytest.param(build, *case, id=f"{name}, {build.__name__}")
    for build, own in ((traced, LIST_MODELS), (built_v1, ARRAY_MODELS))
    for name, case in (MODELS | own).items()
]


def runs(graph_def):
    x = np.array([[1, 1, 1], [-1, 1, -1], [1, -1, 1], [-1, -1, -1]])
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        result = "result_0:0" if any(node.name == "result_0" for node in graph_def.node) else "Identity:0"
        try:
            session.run(tf.import_graph_def(graph_def, return_elements=[result], name=""), {"x:0": x})
        except tf.errors.OpError:
            return False
    return True


@pytest.mark.parametrize(("build", "verdict", "model"), CASES)
def test_the_verdict_is_tensorflows(build, verdict, model):
    graph_def = build(model, x=[None, 3])
    assert Analysed(graph_def).verdicts == ([verdict] if verdict else [])
    assert runs(graph_def) == (verdict is None)
