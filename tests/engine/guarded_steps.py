"""Steps of the random programs that index, assert, guard, batch, call one function twice and compile."""

import tensorflow as tf

raw = tf.raw_ops


def rows(tensor):
    return raw.Shape(input=tensor)[0]


def python_and(first, second):
    """As AutoGraph writes it."""
    return tf.cond(first, lambda: second, lambda: first)


def python_or(first, second):
    return tf.cond(first, lambda: first, lambda: second)


def index(writer, scope):
    a, at, count = writer.pick(scope.tensors), writer.number(scope), writer.size(scope)
    shift = writer.pick([0, 0, 1, -1])
    positions = lambda: tf.range(count) + shift
    table = lambda: tf.ones([writer.pick([2, 3, 4]), 1])
    result = writer.choose(
        lambda: a + a[at],
        lambda: a + a[shift],
        lambda: tf.gather(a, [at]),
        lambda: tf.gather(a, positions()),
        lambda: tf.gather(a, tf.minimum(positions(), rows(a) - 1)),
        lambda: a + tf.gather(table(), tf.range(rows(a)) + abs(shift)),
        lambda: a + tf.reduce_sum(tf.gather(table(), at)),
        lambda: tf.slice(a, [at, 0], [writer.pick([1, 2, -1]), -1]),
        lambda: tf.math.unsorted_segment_sum(a, tf.range(rows(a)) // writer.pick([1, 2]), count),
        lambda: tf.tensor_scatter_nd_add(a, [[at, 0]], [1.0]),
        lambda: tf.gather(a, positions() % writer.pick([2, 3])),
        lambda: tf.gather(a, tf.range(0, count, tf.abs(at))),
        lambda: a + tf.gather(table(), tf.argsort(tf.reduce_sum(a, 1), axis=0)),
        lambda: a + tf.reduce_sum(tf.gather_nd(a, tf.transpose([positions(), tf.zeros([count], tf.int32)], [1, 0]))),
        lambda: tf.math.segment_sum(a, tf.range(rows(a)) // 2 + shift),
        lambda: a + a[tf.reduce_max(tf.range(count + 1), 0) - 1],
    )
    writer.put(scope.tensors, result)


def assertion(writer, scope):
    a, b = writer.number(scope), writer.number(scope)
    check = writer.choose(
        lambda: tf.debugging.Assert(writer.predicate(scope), ["a predicate"]),
        lambda: raw.Assert(condition=(a <= b + 2) & (b < 4), data=[a]),
        lambda: raw.Assert(condition=tf.not_equal(a, b) | (a < 2), data=[a]),
        lambda: tf.compat.v1.debugging.assert_less_equal(writer.size(scope), writer.pick([2, 3])),
        lambda: raw.Assert(condition=tf.reduce_all(tf.range(writer.size(scope)) < a, 0), data=[a]),
        lambda: raw.Assert(condition=tf.reduce_any(tf.range(writer.size(scope)) >= a, 0), data=[a]),
        lambda: tf.compat.v1.debugging.assert_equal(writer.size(scope, 0), writer.size(scope, 0)),
    )
    with tf.control_dependencies([check] if check is not None else []):
        scope.tensors[0] = tf.identity(scope.tensors[0])


def guarded_read(writer, scope):
    """The guard may be the right one, or be off by one."""
    a, at = writer.pick(scope.tensors), writer.number(scope) + writer.pick([0, 1, -1])
    slack = writer.pick([0, 0, 0, 1, -1])
    guard = writer.choose(
        lambda: at < rows(a) + slack,
        lambda: (at >= 0) & (at < rows(a) + slack),
        lambda: python_and(at > 0, at < rows(a) + slack),
        lambda: python_or(at < rows(a) + slack, writer.predicate(scope)),
        lambda: at > slack,
        lambda: tf.not_equal(at, rows(a) + slack),
        lambda: writer.predicate(scope),
    )
    otherwise = writer.pick([lambda: a, lambda: a, lambda: a * a[at], lambda: a + a[1]])
    writer.put(scope.tensors, tf.cond(guard, lambda: a + a[at], otherwise))


def guarded_division(writer, scope):
    a, divisor = writer.pick(scope.tensors), writer.number(scope)
    padded = lambda: tf.pad(a, [[0, -rows(a) % divisor], [0, 0]])
    divided = lambda: a[: rows(a) // divisor]
    guard = writer.pick([divisor > 0, tf.not_equal(divisor, 0)])
    writer.put(scope.tensors, tf.cond(guard, writer.pick([padded, divided]), lambda: a))


def pad_or_crop(writer, scope):
    a = writer.pick(scope.tensors)
    size, slack = writer.pick([2, 3, tf.abs(writer.number(scope))]), writer.pick([0, 0, 0, 1])
    cases = [
        (rows(a) < size - slack, lambda: tf.pad(a, [[0, size - rows(a)], [0, 0]])),
        (rows(a) > size + slack, lambda: a[:size]),
    ]
    writer.random.shuffle(cases)
    writer.put(scope.tensors, tf.cond(*cases[0], lambda: tf.cond(*cases[1], lambda: a)))


def one_cond_twice(writer, scope):
    """Both results are joined, and may be reshaped to a size that only some pairs of branches give."""
    a, flag = writer.pick(scope.tensors), writer.predicate(scope)
    counts = [writer.pick([1, 2, 3]) for _ in range(3)]

    def pick(first, second):
        inner = lambda: tf.cond(second, lambda: tf.ones([counts[1], 1]), lambda: tf.ones([counts[2], 1]))
        return tf.cond(first, lambda: tf.ones([counts[0], 1]), inner)

    pick = pick if writer.v1 else tf.function(pick, autograph=False)
    other = writer.predicate(scope)
    both = tf.concat([pick(flag, other), pick(writer.pick([flag, ~flag, other]), writer.pick([other, ~flag]))], 0)
    both = writer.choose(lambda: both, lambda: tf.matmul(tf.ones([1, counts[0] + writer.pick(counts)]), both))
    writer.put(scope.tensors, writer.pick([both, a + tf.reduce_sum(both)]))


def batches(writer, scope):
    """A dataset's last batch may be too short for its function, and may not be read."""
    a, size, row = writer.pick(scope.tensors), writer.pick([2, 3]), writer.pick([0, 1])
    if writer.v1:
        return index(writer, scope)
    data = tf.data.Dataset.from_tensor_slices(tf.ones([rows(a)])).batch(size, writer.pick([False, False, True]))
    data = writer.pick([data, data.map(lambda batch: batch + batch[row])])
    data = writer.pick([data, data, data.take(1)])
    last = writer.pick([0, 0, 1, size - 1])
    writer.put(scope.tensors, a + data.reduce(0.0, lambda total, batch: total + batch[last]))


def compiled(writer, scope):
    """XLA needs every shape to follow from those of the arguments, so these steps keep theirs."""
    inner, extra, looped = writer.inner(), writer.pick([0, 1, 1, 2]), writer.pick([True, True, False])
    limit = writer.pick([2, 3])

    def step(own, a, at):
        return own.choose(
            lambda: a + a[at + extra],
            lambda: a + tf.gather(a, at + extra),
            lambda: a + tf.gather(tf.ones([limit, 1]), tf.range(rows(a)) + extra),
            lambda: tf.cond(at > 0, lambda: a + a[at + extra], lambda: a),
            lambda: a + tf.cast(limit // (at - extra), a.dtype),
            lambda: a * tf.ones([limit, 1]) if not looped else a,
        )

    def function(a):
        with tf.control_dependencies([raw.Assert(condition=rows(a) <= limit, data=[0])]):
            a = tf.identity(a)
        if not looped:
            return step(inner(), a, rows(a) - 1)
        body = lambda at, a: (at + 1, step(inner(), a, at))
        return tf.while_loop(lambda at, a: at < rows(a), body, (0, a), (tf.TensorShape([]), tf.TensorShape(None)))[1]

    function = tf.function(function, [tf.TensorSpec(None)], autograph=False, jit_compile=True)
    writer.put(scope.tensors, function(writer.pick(scope.tensors)))


STEPS = (*[index] * 3, *[assertion, guarded_read] * 2, guarded_division, pad_or_crop, one_cond_twice, batches)
