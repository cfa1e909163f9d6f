"""Saves models from Flax and from Keras on JAX as their users would: `python -m tests.stablehlo.exports KIND FOLDER`.

It is a process of its own because Keras chooses its backend once.
"""

import os
import sys

os.environ["KERAS_BACKEND"] = "jax"

import jax
import jax.numpy as jnp
import tensorflow as tf
from jax.experimental import jax2tf


def flax_models():
    """Each with its inputs' symbolic shapes, the constraints on those, and whether its weights are variables."""
    from flax import linen as nn

    class Residual(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.max_pool(nn.Conv(4, (5, 5), 2)(x), (3, 3), (2, 2), "SAME")
            y = nn.relu(nn.BatchNorm(use_running_average=True)(nn.Conv(8, (3, 3), 2, use_bias=False)(x)))
            y = nn.GroupNorm(2)(nn.Conv(8, (3, 3), feature_group_count=8)(y)) + nn.Conv(8, (3, 3), 2)(x)
            return {"features": y, "logits": nn.Dense(3)(y.mean((1, 2)))}

    class UNet(nn.Module):
        @nn.compact
        def __call__(self, x):
            down = nn.avg_pool(nn.Conv(4, (3, 3))(x), (2, 2), (2, 2))
            up = nn.ConvTranspose(4, (2, 2), (2, 2))(down)
            return {"mask": nn.Conv(1, (3, 3), padding="VALID")(jnp.concatenate([x, up], -1))}

    class Recurrent(nn.Module):
        @nn.compact
        def __call__(self, ids):
            both = nn.Bidirectional(nn.RNN(nn.GRUCell(3)), nn.RNN(nn.OptimizedLSTMCell(4)))(nn.Embed(9, 4)(ids))
            return {"tags": nn.log_softmax(nn.Dense(5)(both)), "last": both[:, -1]}

    class Translator(nn.Module):
        @nn.compact
        def __call__(self, source, target):
            memory, x = nn.Embed(9, 8)(source), nn.Embed(9, 8)(target)
            x += nn.MultiHeadDotProductAttention(2)(x, mask=nn.make_causal_mask(target))
            x += nn.MultiHeadDotProductAttention(2)(x, memory, mask=nn.make_attention_mask(target > 0, source > 0))
            scores, best = jax.lax.top_k(nn.Dense(9)(nn.gelu(nn.RMSNorm()(x), approximate=False)), 2)
            return {"scores": scores, "best": best}

    class Patches(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Conv(8, (4, 4), 4, "VALID")(x).reshape(x.shape[0], -1, 8)
            first = jnp.tile(self.param("class", nn.initializers.ones, (1, 1, 8)), (x.shape[0], 1, 1))
            x = jnp.concatenate([first, x], 1)
            return {"tokens": nn.LayerNorm()(x + nn.SelfAttention(2)(x))}

    class Speech(nn.Module):
        @nn.compact
        def __call__(self, wave):
            spectrum = jnp.abs(jnp.fft.rfft(wave.reshape(wave.shape[0], -1, 4)))
            x = nn.Conv(4, (3,), kernel_dilation=2, padding="CAUSAL")(spectrum)
            return {"frames": nn.Conv(2, (3,), 2, "VALID")(x), "running": jnp.cumsum(x, 1)}

    yield "residual", Residual(), ["b, h, w, 3"], (), True
    yield "unet", UNet(), ["b, 2*h, 2*w, 1"], ("h >= 2", "w >= 2"), False
    yield "recurrent", Recurrent(), ["i: b, t"], (), True
    yield "translator", Translator(), ["i: b, s", "i: b, t"], ("t <= 512",), False
    yield "patches", Patches(), ["b, 4*h, 4*w, 3"], (), True
    yield "speech", Speech(), ["b, 4*t"], ("t >= 3",), False


def save_flax(folder):
    for name, model, shapes, constraints, as_variables in flax_models():
        save_flax_model(os.path.join(folder, name), model, shapes, constraints, as_variables)


def save_flax_model(path, model, shapes, constraints, as_variables):
    texts = [shape.removeprefix("i:") for shape in shapes]
    specs = [
        tf.TensorSpec(
            [int(dim) if dim.strip().isdigit() else None for dim in text.split(",")],
            "int32" if shape != text else "float32",
            f"x{number}",
        )
        for number, (shape, text) in enumerate(zip(shapes, texts, strict=True))
    ]
    samples = [jnp.zeros([dim or 16 for dim in spec.shape], spec.dtype.name) for spec in specs]
    described = jax.eval_shape(model.init, jax.random.key(0), *samples)
    weights = jax.tree.map(lambda each: jnp.ones(each.shape, each.dtype), described)
    options = {"polymorphic_constraints": constraints, "with_gradient": False}
    root = tf.Module()
    if as_variables:
        held = jax.tree.map(tf.Variable, weights)
        root.weights = jax.tree.leaves(held)
        converted = jax2tf.convert(model.apply, polymorphic_shapes=[None, *texts], **options)
        serve = lambda *inputs: converted(held, *inputs)
    else:
        serve = jax2tf.convert(lambda *inputs: model.apply(weights, *inputs), polymorphic_shapes=texts, **options)
    root.serve = tf.function(serve, autograph=False, input_signature=specs)
    tf.saved_model.save(root, path, signatures=root.serve)


def keras_models():
    import keras
    from keras import layers

    def stack(shape, *steps, dtype="float32"):
        return keras.Sequential([keras.Input(shape, dtype=dtype), *steps])

    yield (
        "image",
        stack(
            (12, 12, 3),
            layers.Conv2D(4, 3, strides=2, padding="same"),
            layers.BatchNormalization(),
            layers.SeparableConv2D(4, 3),
            layers.MaxPooling2D(),
            layers.UpSampling2D(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(3, "softmax"),
        ),
    )
    yield (
        "masked",
        stack(
            (None,),
            layers.Embedding(9, 4, mask_zero=True),
            layers.Bidirectional(layers.GRU(3, return_sequences=True)),
            layers.SimpleRNN(2),
            dtype="int32",
        ),
    )
    yield (
        "signal",
        stack(
            (None, 2),
            layers.Conv1D(4, 3, padding="causal", dilation_rate=2),
            layers.Conv1D(4, 3, padding="same"),
            layers.ZeroPadding1D(2),
            layers.Dense(3, "gelu"),
        ),
    )
    x = keras.Input((None, 8))
    attended = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    yield "attention", keras.Model(x, [attended, layers.GlobalAveragePooling1D()(attended)])
    user, item = keras.Input((3,), name="user"), keras.Input((5,), name="item")
    towers = [layers.UnitNormalization()(layers.Dense(4)(each)) for each in (user, item)]
    yield "towers", keras.Model([user, item], layers.Concatenate()([layers.Dot(1)(towers), *towers]))
    yield (
        "decoder",
        stack((4,), layers.Dense(8), layers.Reshape((2, 2, 2)), layers.Conv2DTranspose(2, 3, 2), layers.Cropping2D(1)),
    )


def save_keras(folder):
    for name, model in keras_models():
        model.export(os.path.join(folder, name), verbose=False)


if __name__ == "__main__":
    {"flax": save_flax, "keras": save_keras}[sys.argv[1]](sys.argv[2])
