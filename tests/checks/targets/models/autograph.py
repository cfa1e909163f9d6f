"""Everyday Python loops, as AutoGraph converts them."""

import tensorflow as tf

from tests.checks.targets.models.parts import F32, INT, OPEN, model


def decoder(x):
    tokens, token, count = tf.TensorArray(tf.int32, 6), tf.zeros([tf.shape(x)[0]], tf.int32), 0
    for t in tf.range(6):
        x = tf.sin(x + tf.one_hot(token, 3))
        token = tf.argmax(x, 1, tf.int32)
        tokens, count = tokens.write(t, token), count + 1
        if tf.reduce_all(token == 7):
            break
    return tokens.stack()[:count]


def row_filter(x):
    kept, count = tf.TensorArray(F32, tf.shape(x)[0]), 0
    for row in x:
        if row[0] > 0:
            kept, count = kept.write(count, row), count + 1
    return kept.stack()


def preallocated_cache(x):
    cache = tf.zeros([4, 3])
    for t in tf.range(4):
        cache = tf.tensor_scatter_nd_update(cache, [[t]], [x[0] + tf.reduce_sum(cache[: t + 1], 0)])
    return cache


def triangle(x):
    total = 0.0
    for i in tf.range(3):
        for j in tf.range(i):
            total += x[0, j]
    return total


def fibonacci(x, n):
    numbers = tf.TensorArray(F32, n + 2, clear_after_read=False).unstack(tf.zeros([n + 2])).write(1, 1.0)
    for i in tf.range(2, n + 2):
        numbers = numbers.write(i, numbers.read(i - 1) + numbers.read(i - 2))
    return numbers.stack() * x[0, 0]


for function in (decoder, row_filter, preallocated_cache, triangle):
    model(function.__name__, tf.function(function))
    model(f"{function.__name__}_open", tf.function(function), OPEN)
model("fibonacci", tf.function(fibonacci), n=INT)
