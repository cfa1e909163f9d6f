"""Codes for ordinary ops."""

from tfshape.checks.catalogue import Code

TITLE = "Shapes and values"
CODES = (
    Code(
        "shape-mismatch",
        "error",
        "two sizes that an op needs to be equal differ",
        "The sizes may be numbers, or expressions that no input can make equal. TensorFlow misses these when a "
        "size is `None` at tracing time. As a warning, the op runs but gives an empty result, or the fault lies on "
        "an iteration that the loop may not reach.",
        "make the sizes agree; `tfshape why MODEL TENSOR` shows where each one comes from",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, 4])])
def model(x):
    padded = tf.pad(x, [[1, 0], [0, 0]])
    return tf.concat([x, padded], axis=1)  # n rows beside n + 1
""",
    ),
    Code(
        "rank-mismatch",
        "error",
        "a tensor has the wrong number of axes",
        "An op needs a scalar, a matrix or an axis that its input does not have. It often hides in a loop or "
        "branch of a function whose signature leaves the rank open.",
        "add or remove the axis with tf.expand_dims or tf.squeeze, or correct the axis argument",
        """\
@tf.function(input_signature=[tf.TensorSpec(None)])
def column_sums(matrices):
    return tf.map_fn(lambda matrix: tf.reduce_sum(matrix, axis=1), matrices)

@tf.function(input_signature=[tf.TensorSpec([None, 4])])
def model(x):
    return column_sums(x)  # each row is a vector, which has no axis 1
""",
    ),
    Code(
        "broadcast-mismatch",
        "error",
        "two shapes cannot be broadcast together",
        "Counted from the last axis, two sizes differ and neither can be 1.",
        "make the sizes equal, or give one operand an axis of size 1 there",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, None])])
def add_bias(rows):
    return tf.map_fn(lambda row: row + tf.ones([3]), rows)

@tf.function(input_signature=[tf.TensorSpec([None, 5])])
def model(x):
    return add_bias(x)  # 5 against 3
""",
    ),
    Code(
        "reshape-mismatch",
        "error",
        "a Reshape changes the number of elements",
        "The new shape holds more or fewer elements than the input, or its -1 has no whole solution.",
        "compute the new shape from tf.shape of the input, or leave one size as -1",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, 4])])
def model(x):
    return tf.reshape(x, [tf.size(x) + 1])
""",
    ),
    Code(
        "index-out-of-range",
        "error",
        "an index lies outside a tensor, list or array",
        "This includes an index that leaves the range only on a loop's last iteration, such as `n + 1` writes into "
        "`n` slots. As a warning, some data gives such an index: a vocabulary, a number of hash buckets or an argmax "
        "has more values than the table has rows, and nothing clips, masks or guards them.",
        "correct the index, or make what it addresses large enough",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, 4])])
def model(x):
    n = tf.shape(x)[0]
    sums = tf.TensorArray(tf.float32, size=n)
    for i in tf.range(n + 1):
        sums = sums.write(i, tf.reduce_sum(x[:i]))
    return sums.stack()
""",
    ),
    Code(
        "invalid-value",
        "error",
        "an input holds a value that the op refuses",
        "The graph fixes the value, and the kernel rejects it: a negative size, a step of 0, an axis given twice.",
        "correct the value that the message names",
        """\
@tf.function(input_signature=[tf.TensorSpec([None])])
def model(x):
    return tf.zeros([tf.size(x) - tf.size(x) - 1])
""",
    ),
    Code(
        "assertion-failed",
        "error",
        "an assertion on sizes fails in every call",
        "An assertion that only some sizes meet is a requirement of the signature instead. One in a branch that may "
        "not be taken is no finding, since it may be there to refuse bad data. XLA drops assertions, so those under "
        "`jit_compile=True` don't count.",
        "give the asserted tensor the shape that the assertion asks for, or correct the assertion",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])])
def backbone(images):
    tf.debugging.assert_equal(tf.shape(images)[1], 16)
    return tf.reduce_mean(images, [1, 2])

@tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])])
def model(images):
    return backbone(tf.image.resize(images, [20, 20]))
""",
    ),
    Code(
        "conflicting-requirements",
        "error",
        "no input sizes meet all that a signature requires",
        "Each node works for some sizes, but no sizes suit them all, so every call fails at one of them. In a graph "
        "without signatures, it is reported only if one output needs all those nodes.",
        "find the node whose requirement is not meant; `tfshape infer` lists them all",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, None])])
def model(x):
    return x @ tf.ones([3, 2]) + x @ tf.ones([4, 2])
""",
    ),
)
