"""Ops and dtypes that a target lacks, and the places where it doesn't need them."""

import numpy as np
import tensorflow as tf

from tests.checks.targets.models.parts import F32, INT, OPEN, called, either, loop, model, raw, raw_if, real

TEXT = ([2], tf.string)
WEIGHTS = [[2.0, 1.0], [1.0, 3.0]]


def hashed(x):
    return real(tf.strings.to_hash_bucket_fast(tf.as_string(x), 7))


def doubles(function):
    return lambda x: tf.cast(function(tf.cast(x, tf.float64)), F32)


def after(effect):
    def function(x):
        effect(x)
        return x * 2

    return function


def looked_up(keys, values, table=tf.lookup.StaticHashTable):
    """As `Model.layer` wants it."""

    class Lookup(tf.Module):
        def __init__(self):
            initializer = tf.lookup.KeyValueTensorInitializer(keys, values)
            self.table = table(initializer, values[0])

        def __call__(self, x):
            return self.table.lookup(x)

    return Lookup


def mutable(initializer, default):
    return tf.lookup.experimental.MutableHashTable(initializer.key_dtype, initializer.value_dtype, default)


def parsed(x, text):
    empty = tf.strings.substr(text, 0, 0)
    return x + tf.io.parse_example(empty, {"a": tf.io.FixedLenFeature([3], F32, [1.0] * 3)})["a"]


def padded_nms(x):
    return real(tf.image.non_max_suppression_padded(x, x[:, 0], 2, pad_to_max_output_size=True)[0])


IDS = np.array([1, 2], np.int64)

model("op_erf", tf.math.erf)
model("op_erf_of_constant", lambda x: x * tf.math.erf(tf.constant(0.3)))
model("op_erf_unused", lambda x: (tf.math.erf(x), x * 2)[1])
model("op_erf_for_static_shape", lambda x: tf.reshape(x, raw.Shape(input=tf.math.erf(x))))
model("op_erf_in_loop", lambda x: loop(lambda i, y: tf.math.erf(y), x))
model("op_erf_of_invariant", lambda x: (lambda c: loop(lambda i, y: y * tf.math.erf(c), x))(tf.ones([3]) * 0.3))
model("op_erf_in_branch", lambda x: either(x, lambda: tf.math.erf(x), lambda: x))
model("op_erf_in_dead_branch", lambda x: raw_if(tf.constant(False), lambda x: tf.math.erf(x), lambda x: x * 2, x))
model("op_erf_dropped_by_caller", lambda x: called(lambda x: (tf.math.erf(x), x * 2))(x)[1])
model("op_gelu", tf.nn.gelu, OPEN)
model("op_gelu_by_hand", lambda x: 0.5 * x * (1.0 + tf.math.erf(x / 2**0.5)))
model("op_custom_only", tf.math.special.dawsn)
model("op_custom_only_of_constant", lambda x: x * tf.math.special.dawsn(tf.constant(0.3)))
model("op_inverse", lambda x: tf.linalg.inv(x[:, :2] + 3 * tf.eye(2)))
model("op_sqrtm", lambda x: tf.linalg.sqrtm(x[:, :2] + 3 * tf.eye(2)))
model("op_sqrtm_of_constant", lambda x: tf.linalg.sqrtm(tf.constant(WEIGHTS)) @ x)
model("op_sqrtm_in_dead_branch", lambda x: raw_if(tf.constant(False), lambda x: tf.linalg.sqrtm(x), tf.sin, x), (2, 2))
model("op_sqrtm_for_shape", lambda x: tf.ones(raw.Shape(input=tf.linalg.sqrtm(x))) * x, (None, None))
model("op_sqrtm_of_shape", lambda x: x * tf.linalg.sqrtm(real(tf.shape(x)[:1, None])), OPEN)
model("op_segment_mean", lambda x: tf.math.segment_mean(x, [0, 0]))
model("op_bicubic", lambda x: tf.image.resize(x[None, :, :, None], [4, 4], "bicubic"))
model("op_crop_and_resize", lambda x: tf.image.crop_and_resize(x[None, :, :, None], [[0, 0, 1.0, 1]], [0], [2, 2]))
model("op_diag", lambda x: tf.linalg.set_diag(tf.linalg.diag(x), x * 2))
model("op_stft", lambda x: tf.abs(tf.signal.stft(x, 8, 4)), (2, 32))
model(
    "op_padded_nms",
    padded_nms,
    (3, 4),
)
model("op_print", after(tf.print))
model("op_assert", after(lambda x: tf.debugging.assert_positive(x, message="not positive")))
model("op_assert_on_erf", after(lambda x: tf.debugging.assert_positive(tf.math.erf(x))))
model("op_assert_formatted", after(lambda x: tf.Assert(x[0, 0] > 0, [tf.strings.format("{}", x)])))
model("op_check_numerics", lambda x: tf.debugging.check_numerics(x, "x") * 2)

model("op_float64", doubles(lambda x: x * x))
model("op_float64_constants", lambda x: x * tf.cast(tf.sqrt(tf.constant(2, tf.float64)), F32))
model("op_float64_reshaped", doubles(lambda x: tf.stack([tf.reshape(x, [3, 2])])))
model("op_float64_times_one", doubles(lambda x: x * 1))
model("op_int64_power", lambda x, n: x * real(tf.cast(n, tf.int64) ** 2), n=INT)
model("op_float16_power", lambda x: tf.cast(tf.cast(x, tf.float16) ** 2, F32))
model("op_int64_shape", lambda x: x * real(tf.unstack(tf.shape(x, tf.int64))[1]), OPEN)
model("op_int_matmul", lambda x: real(tf.cast(x * 9, tf.int32) @ tf.cast(tf.transpose(x) * 9, tf.int32)))

model("op_hash", hashed)
model("op_hash_of_constant", lambda x: x * hashed(tf.constant(1.0)))
model("op_string_input", lambda x, text: x * real(tf.equal(text, "3"))[:, None], text=TEXT)
model("op_string_input_unused", lambda x, text: x * 2, text=TEXT)
model("op_string_gather", lambda x, text: x * real(tf.gather(text, [1, 0]) == "3")[:, None], text=TEXT)
model("op_parse_example", parsed, text=TEXT)
model("op_table_of_words", lambda find, x, text: real(find(text)), layer=looked_up(["3", "b"], IDS), text=TEXT)
model("op_table_of_ids", lambda find, x: real(find(tf.cast(x * 3, tf.int64))), layer=looked_up(IDS, IDS))
model("op_table_mutable", lambda find, x, text: real(find(text)), layer=looked_up(["3", "b"], IDS, mutable), text=TEXT)

model("tf1_loop_counted", lambda x, n: loop(lambda i, y: y * x, x, n), tf1=True, n=INT)
model("tf1_loop_counter", lambda x: tf.while_loop(lambda y: y[0, 0] < 9, lambda y: [y + x], [x])[0], tf1=True)
model("tf1_loop_named", lambda x: tf.identity(loop(lambda i, y: y * x, x)), tf1=True)
model("tf1_loop_of_constants", lambda x: x * loop(lambda i, y: y * 2, 1.0), tf1=True)
model("tf1_loop_unused", lambda x: (loop(lambda i, y: y * x, x), x * 2)[1], tf1=True)
model("tf1_loop_then_more", lambda x: tf.sin(loop(lambda i, y: y * x, x)) + 1, tf1=True)
model("tf1_loop_nested", lambda x: tf.sin(loop(lambda i, y: loop(lambda j, z: z * x, y), x)), tf1=True)
model("tf1_loop_in_branch", lambda x: tf.sin(either(x, lambda: loop(lambda i, y: y * x, x), lambda: x)), tf1=True)
model("tf1_if_erf", lambda x: tf.sin(either(x, lambda: tf.math.erf(x), lambda: x)), tf1=True)
model(
    "tf1_if_default_erf",
    lambda x: tf.sin(tf.cond(tf.compat.v1.placeholder_with_default(False, []), lambda: tf.math.erf(x), lambda: x)),
    tf1=True,
)
model(
    "tf1_if_default_takes_erf",
    lambda x: tf.sin(tf.cond(tf.compat.v1.placeholder_with_default(True, []), lambda: tf.math.erf(x), lambda: x)),
    tf1=True,
)
model("tf1_if_constant_erf", lambda x: tf.sin(tf.cond(tf.constant(1) > 2, lambda: tf.math.erf(x), lambda: x)), tf1=True)
