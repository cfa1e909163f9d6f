"""Exports of real Keras models: a target's findings are errors exactly where the real tool refuses the model."""

import keras
import pytest
import tensorflow as tf
from keras import layers

import tfshape
from tests.checks.targets.real import FAILS, Loaded

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def chain(shape, *made, dtype="float32", batch=None):
    return keras.Sequential([keras.Input(shape, batch, dtype), *made])


def transformer():
    tokens = keras.Input((6,), dtype="int32")
    x = layers.Embedding(9, 8, mask_zero=True)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    return keras.Model(tokens, layers.GlobalAveragePooling1D()(layers.Dense(8, "gelu")(layers.Dropout(0.1)(x))))


def convolutions(dtype=None):
    made = layers.Conv2D(4, 3, activation="relu", dtype=dtype), layers.MaxPooling2D(dtype=dtype), layers.Flatten()
    return chain((8, 8, 3), *made, layers.Dense(2, dtype=dtype))


ACTIVATIONS = "elu selu gelu silu mish softplus softsign hard_sigmoid hard_silu celu log_sigmoid relu6 log_softmax"
IMAGE = (8, 8, 4)
MODELS = {
    "activations": lambda: chain((4,), *map(layers.Activation, ACTIVATIONS.split()), layers.PReLU()),
    "convolutions": convolutions,
    "mixed_float16": lambda: convolutions("mixed_float16"),
    "mixed_bfloat16": lambda: convolutions("mixed_bfloat16"),
    "dense_float16": lambda: chain((4,), layers.Dense(3, dtype="mixed_float16")),
    "dense_float16_tanh": lambda: chain((4,), layers.Dense(3, "tanh", False, dtype="mixed_float16")),
    "dense_float64": lambda: chain((4,), layers.Dense(3, "relu", dtype="float64"), dtype="float64"),
    "float64_input": lambda: chain((4,), layers.Dense(3, "relu"), dtype="float64"),
    "uint8_input": lambda: chain(IMAGE, layers.Rescaling(1 / 255), layers.ZeroPadding2D(), dtype="uint8"),
    "transformer": transformer,
    "other_convolutions": lambda: chain(
        IMAGE,
        layers.SeparableConv2D(4, 3, dilation_rate=2),
        layers.Conv2DTranspose(4, 3, 2),
        layers.Conv2D(4, 1, groups=2),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Cropping2D(1),
        layers.AveragePooling2D(2),
    ),
    "normalizations": lambda: chain(
        IMAGE, layers.BatchNormalization(), layers.GroupNormalization(2), layers.UnitNormalization()
    ),
    "augmentation": lambda: chain(
        IMAGE, layers.RandomFlip(), layers.RandomRotation(0.1), layers.GaussianNoise(1), layers.Resizing(4, 4)
    ),
    "bicubic": lambda: chain(IMAGE, layers.UpSampling2D(interpolation="bicubic")),
    "conv1d": lambda: chain(
        (8, 2), layers.Conv1D(3, 2, padding="causal"), layers.MaxPool1D(), layers.Conv1DTranspose(2, 2)
    ),
    "conv3d": lambda: chain((4, 4, 4, 1), layers.Conv3D(2, 2)),
    "pool3d": lambda: chain((4, 4, 4, 1), layers.MaxPooling3D()),
    "lstm": lambda: chain((3,), layers.Embedding(9, 4, mask_zero=True), layers.LSTM(4), dtype="int32", batch=2),
    "gru": lambda: chain((3, 2), layers.Bidirectional(layers.GRU(4)), batch=2),
    "discretization": lambda: chain((2,), layers.Discretization([0.0, 0.5]), layers.CategoryEncoding(3, "one_hot")),
    "multi_hot": lambda: chain((2,), layers.CategoryEncoding(5), dtype="int32"),
    "hashing": lambda: chain((2,), layers.Hashing(5), dtype="int64"),
    "integer_lookup": lambda: chain((2,), layers.IntegerLookup(vocabulary=[3, 5]), dtype="int64"),
    "string_lookup": lambda: chain((2,), layers.StringLookup(vocabulary=["3", "b"]), dtype="string"),
    "string_lookup_buckets": lambda: chain(
        (2,), layers.StringLookup(vocabulary=["3", "b"], num_oov_indices=2), dtype="string"
    ),
    "text_vectorization": lambda: chain(
        (1,), layers.TextVectorization(vocabulary=["3", "b"], output_sequence_length=4), dtype="string"
    ),
    "mel_spectrogram": lambda: chain((64,), layers.MelSpectrogram(16, 8, num_mel_bins=4)),
    "mobilenet_v3": lambda: keras.applications.MobileNetV3Small((32, 32, 3), include_top=False, weights=None),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_targets_agree(name, tmp_path):
    model = MODELS[name]()
    model(tf.zeros([2, *model.input_shape[1:]], model.inputs[0].dtype))
    model.export(str(tmp_path), verbose=False)
    loaded, ours, real = Loaded(tmp_path), {}, {}
    for target in ("xla", "tflite"):
        findings = tfshape.check(tmp_path, targets=[target]).findings
        ours[target] = [finding.message for finding in findings if finding.severity == "error"]
        real[target] = getattr(loaded, target)()
    details = ours, {target: verdict.detail[-400:] for target, verdict in real.items()}
    assert {t: bool(errors) for t, errors in ours.items()} == {t: v.kind == FAILS for t, v in real.items()}, details
