"""What TensorFlow and Keras generate: gradients, higher-order functions and RNNs."""

import keras
import tensorflow as tf

from tests.checks.targets.models.parts import (
    INT,
    OPEN,
    array,
    compiled,
    either,
    loop,
    model,
    relaxed,
)

layers = keras.layers


RECURRENT = {
    "lstm": lambda: layers.LSTM(4),
    "lstm_sequences": lambda: layers.LSTM(4, return_sequences=True),
    "gru": lambda: layers.GRU(4, return_sequences=True),
    "bidirectional": lambda: layers.Bidirectional(layers.LSTM(4)),
}


def gradient(function):
    def differentiated(x, *others):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, *others)
        return tf.convert_to_tensor(tape.gradient(y, x))

    return differentiated


def open_gradient(step):
    return gradient(lambda x: loop(lambda i, y: step(y), x, maximum_iterations=4))


def forward_of(function, x):
    """The gradient is built, which rewrites the forward pass, but not returned."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    tape.gradient(y, x)
    return y


def convolved(y):
    return tf.nn.conv2d(tf.sin(y)[:, :, None, None], tf.ones([1, 1, 1, 1]), 1, "SAME")[:, :, 0, 0]


def marked_lstm(x):
    """An LSTM marked as Keras 2 marks it, and traced for any batch size."""

    def lstm(x, h, c, kernel, recurrent, bias):
        def step(t, h, c, outputs):
            i, f, g, o = tf.split(x[:, t] @ kernel + h @ recurrent + bias, 4, 1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            h = tf.sigmoid(o) * tf.tanh(c)
            return t + 1, h, c, outputs.write(t, h)

        _, h, c, outputs = tf.while_loop(lambda t, *_: t < 5, step, (0, h, c, array([None, 2], 5)))
        return h, tf.transpose(outputs.stack(), [1, 0, 2]), h, c, tf.constant(0.0)

    marks = {"api_implements": "lstm_1", "time_major": False, "go_backwards": False}
    marked = tf.function(lstm, autograph=False, experimental_attributes=marks)

    def layer(x):
        state = tf.zeros([tf.shape(x)[0], 2])
        return marked(x, state, state, tf.fill([3, 8], 0.1), tf.fill([2, 8], 0.2), tf.zeros([8]))[1]

    return relaxed(layer, [None, 5, 3])(x)


for label, make in RECURRENT.items():
    for sizes, shape in {"fixed": (2, 5, 3), "open_batch": (None, 5, 3), "open_time": (2, None, 3)}.items():
        model(f"{label}_{sizes}", lambda layer, x: layer(x), shape, layer=make)

model("grad_loop", gradient(lambda x: loop(lambda i, y: tf.sin(y), x)))
model("grad_loop_bounded", gradient(lambda x: loop(lambda i, y: tf.sin(y), x, maximum_iterations=4)))
model("grad_loop_bounded_by_input", gradient(lambda x, n: loop(lambda i, y: tf.sin(y), x, maximum_iterations=n)), n=INT)
model("grad_loop_product", gradient(lambda x: loop(lambda i, y: y * x, x, maximum_iterations=4)))
model("grad_loop_open", gradient(lambda x: loop(lambda i, y: tf.sin(y), x, maximum_iterations=4)), OPEN)
model("grad_loop_open_product", gradient(lambda x: loop(lambda i, y: y * x, x, maximum_iterations=4)), OPEN)
model("grad_loop_open_sum", gradient(lambda x: loop(lambda i, y: tf.sin(y) + x, x, maximum_iterations=4)), OPEN)
model("grad_loop_open_scaled", gradient(lambda x: loop(lambda i, y: tf.sin(y) * 2, x, maximum_iterations=4)), OPEN)
model(
    "grad_loop_open_matmul",
    gradient(lambda x: loop(lambda i, y: tf.tanh(y @ tf.eye(3)), x, maximum_iterations=4)),
    OPEN,
)
model(
    "grad_loop_open_reshape",
    gradient(lambda x: loop(lambda i, y: tf.reshape(tf.sin(tf.reshape(y, [-1])), [-1, 3]), x, maximum_iterations=4)),
    OPEN,
)
model("grad_loop_linear", gradient(lambda x: loop(lambda i, y: -y, x)))
model(
    "grad_nested_loops",
    gradient(
        lambda x: loop(lambda i, y: loop(lambda j, z: tf.sin(z), y, maximum_iterations=4), x, maximum_iterations=4)
    ),
)
model("grad_if", gradient(lambda x: either(x, lambda: tf.sin(tf.sin(x)), lambda: x * x)))
model("grad_if_plain", gradient(lambda x: either(x, lambda: -x, lambda: x)))
model("grad_if_compiled", compiled(gradient(lambda x: either(x, lambda: tf.sin(tf.sin(x)), lambda: x * x))))
model(
    "grad_if_compiled_open", compiled(gradient(lambda x: either(x, lambda: tf.sin(tf.sin(x)), lambda: tf.cos(x)))), OPEN
)
model("grad_map", gradient(lambda x: tf.map_fn(tf.sin, x)))
model("grad_map_open", gradient(lambda x: tf.map_fn(tf.sin, x)), OPEN)
model("grad_scan", gradient(lambda x: tf.scan(lambda a, b: a * b, x)))
model("grad_array", gradient(lambda x: array([2, 3], 2).write(0, x).write(1, x * x).stack()))
model("grad_loop_open_reduce", open_gradient(lambda y: tf.tile(tf.reduce_sum(y, 1, keepdims=True), [1, 3])), OPEN)
model("grad_loop_open_concat", open_gradient(lambda y: tf.concat([tf.sin(y), y], 1)[:, 1:4]), OPEN)
model("grad_loop_open_slice", open_gradient(lambda y: tf.sin(y)[:, ::-1]), OPEN)
model("grad_loop_open_bias", open_gradient(lambda y: tf.sin(y) + tf.ones([3])), OPEN)
model("grad_loop_open_mean", open_gradient(lambda y: tf.stack([tf.reduce_mean(y, 1)] * 3, 1)), OPEN)
model("grad_loop_open_compiled", compiled(open_gradient(lambda y: y * tf.sin(y))), OPEN)
model("grad_map_compiled", compiled(gradient(lambda x: tf.map_fn(tf.sin, x))))
model(
    "grad_loop_writes",
    gradient(lambda x: loop(lambda i, a: a.write(i, x * x), array([2, 3]), maximum_iterations=4).stack()),
)
model("grad_loop_compiled_size", compiled(gradient(lambda x: loop(lambda i, y: tf.sin(y), x, maximum_iterations=4))))
model("grad_if_in_loop", open_gradient(lambda y: either(y, lambda: tf.sin(tf.sin(y)), lambda: y)))
model("grad_if_forward_only", lambda x: forward_of(lambda x: either(x, lambda: tf.sin(tf.sin(x)), lambda: x * x), x))
model("grad_loop_forward_only", lambda x: forward_of(lambda x: loop(lambda i, y: tf.sin(y), x), x))
model("grad_rnn", lambda layer, x: gradient(layer)(x), (2, 5, 3), layer=lambda: layers.SimpleRNN(4))
model("grad_loop_open_convolution", open_gradient(convolved), OPEN)
model("grad_loop_open_joined", open_gradient(lambda y: tf.concat([tf.sin(y), y], 1) @ tf.ones([6, 3])), OPEN)
model("grad_loop_open_gather", open_gradient(lambda y: tf.gather(tf.sin(y), [2, 1, 0], axis=1)), OPEN)
model("grad_loop_open_softmax", open_gradient(tf.nn.softmax), OPEN)
model("grad_loop_open_maximum", open_gradient(lambda y: tf.maximum(y, tf.sin(y))), OPEN)
model("grad_loop_open_expanded", open_gradient(lambda y: tf.squeeze(tf.sin(tf.expand_dims(y, 1)), 1)), OPEN)
model("grad_rnn_compiled", lambda layer, x: compiled(gradient(layer))(x), (None, 5, 3), layer=lambda: layers.LSTM(4))

model("map", lambda x: tf.map_fn(tf.sin, x))
model("map_open_rows", lambda x: tf.map_fn(tf.sin, x), OPEN)
model("map_open_columns", lambda x: tf.map_fn(tf.sin, x), (2, None))
model("map_open_reduced", lambda x: tf.map_fn(tf.reduce_sum, x), (2, None))
model("map_nested", lambda x: tf.map_fn(lambda row: tf.map_fn(tf.sin, row), x))
model("map_nested_open", lambda x: tf.map_fn(lambda row: tf.map_fn(tf.sin, row), x), (None, None))
model("map_with_branch", lambda x: tf.map_fn(lambda row: either(row, lambda: row, lambda: -row), x), OPEN)

model("scan", lambda x: tf.scan(tf.add, x), OPEN)
model("scan_open_columns", lambda x: tf.scan(tf.add, x), (2, None))

model("foldl", lambda x: tf.foldl(tf.add, x), (None, None))

model("lstm_unrolled", lambda layer, x: layer(x), (None, 2, 3), layer=lambda: layers.LSTM(4, unroll=True))
model("lstm_state_only", lambda layer, x: layer(x)[2], (None, 5, 3), layer=lambda: layers.LSTM(4, return_state=True))
model("lstm_masked", lambda layer, x: layer(x, mask=x[..., 0] > 0.3), (2, 5, 3), layer=RECURRENT["lstm_sequences"])
model("lstm_fused", marked_lstm, (2, 5, 3))
model("lstm_not_fused", marked_lstm, (None, 5, 3))
