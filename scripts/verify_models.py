"""Builds Keras applications and other models with random weights, and runs `tfshape verify` on each.

    python scripts/verify_models.py [NAME...] [--keep FOLDER]

Prints a Markdown table, and exits 1 if any model shows a contradiction or cannot be verified.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import keras
import tensorflow as tf
from keras import layers

APPLICATIONS: dict[str, dict[str, Any]] = {
    "ConvNeXtTiny": {},
    "DenseNet121": {},
    "EfficientNetB0": {},
    "EfficientNetV2B0": {},
    "InceptionResNetV2": {},
    "InceptionV3": {},
    "MobileNet": {"alpha": 0.25},
    "MobileNetV2": {"alpha": 0.35},
    "MobileNetV3Large": {},
    "MobileNetV3Small": {},
    "NASNetMobile": {},
    "ResNet50": {},
    "ResNet50V2": {},
    "VGG16": {},
    "VGG19": {},
    "Xception": {},
}
Exported = tuple[Any, Callable[..., Any], list[Any]]  # what owns the variables, the function, its input specs


def exported(model: keras.Model) -> Exported:
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name) for tensor in model.inputs]
    return model, lambda *inputs: model(list(inputs) if len(inputs) > 1 else inputs[0]), specs


def application(name: str) -> Exported:
    build = getattr(keras.applications, name)
    return exported(build(weights=None, include_top=False, input_shape=(None, None, 3), **APPLICATIONS[name]))


def unet() -> Exported:
    x = image = keras.Input((None, None, 3), name="image")
    skips = []
    for width in (4, 8, 16):
        skips.append(x := layers.Conv2D(width, 3, padding="same")(x))
        x = layers.MaxPooling2D()(x)
    for skip in reversed(skips):
        x = layers.Concatenate()([layers.Conv2DTranspose(4, 2, strides=2)(x), skip])
    return exported(keras.Model(image, layers.UpSampling2D(interpolation="bilinear")(x)))


def transformer() -> Exported:
    source, target = (keras.Input((None,), dtype="int32", name=name) for name in ("source", "target"))
    memory, x = (layers.Embedding(50, 16, mask_zero=True)(tokens) for tokens in (source, target))
    memory = layers.LayerNormalization()(memory + layers.MultiHeadAttention(2, 8)(memory, memory))
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x, use_causal_mask=True))
    x = layers.GroupQueryAttention(4, 4, 2)(x, memory)
    return exported(keras.Model([source, target], layers.Dense(50, "softmax")(x)))


def speech_recogniser() -> Exported:
    audio = keras.Input((None,), name="audio")
    x = layers.MelSpectrogram(fft_length=64, sequence_stride=16, num_mel_bins=8)(audio)
    x = layers.Conv1D(8, 3, strides=2, padding="causal")(layers.Permute((2, 1))(x))
    x = layers.Bidirectional(layers.GRU(6, return_sequences=True))(
        layers.Conv1D(8, 3, dilation_rate=2, padding="same")(x)
    )
    return exported(keras.Model(audio, layers.Dense(5)(x)))


def video_conv_lstm() -> Exported:
    video = keras.Input((None, 8, 8, 2), name="video")
    x = layers.ConvLSTM2D(3, 3, padding="same", return_sequences=True)(video)
    x = layers.AveragePooling3D(2)(layers.Conv3D(4, 3)(x))
    return exported(keras.Model(video, layers.GlobalMaxPooling3D()(x)))


def recommender() -> Exported:
    user, item = (keras.Input((1,), dtype="int64", name=name) for name in ("user", "item"))
    history = keras.Input((None,), dtype="int64", name="history")
    seen, offered = (layers.Embedding(20, 4)(layers.Hashing(20)(ids)) for ids in (history, item))
    interest = layers.Flatten()(layers.Attention()([offered, seen]))
    x = layers.Concatenate()([interest, layers.HashedCrossing(16, "one_hot")((user, item))])
    return exported(keras.Model([user, item, history], layers.Dense(1, "sigmoid")(x)))


def lstm_training_step() -> Exported:
    model = keras.Sequential([keras.Input((None, 4)), layers.LSTM(6, return_sequences=True), layers.SimpleRNN(3)])

    def step(series: Any, wanted: Any) -> Any:
        weights = [variable.value for variable in model.trainable_variables]
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(series) - wanted))
        for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
            weight.assign_sub(0.01 * gradient)
        return loss

    return model, step, [tf.TensorSpec((None, None, 4), name="series"), tf.TensorSpec((None, 3), name="wanted")]


def detector() -> Exported:
    head = keras.Sequential([keras.Input((None, None, 3)), layers.Conv2D(5, 3, 2, "same", activation="sigmoid")])

    def detect(image: Any) -> Any:
        rows = tf.reshape(head(image[None]), (-1, 5))
        rows = tf.boolean_mask(rows, rows[:, 4] >= tf.reduce_mean(rows[:, 4]))
        boxes = tf.gather(rows[:, :4], tf.image.non_max_suppression(rows[:, :4], rows[:, 4], 10))
        crops = tf.image.crop_and_resize(image[None], boxes, tf.zeros(tf.shape(boxes)[:1], tf.int32), (4, 4))
        return tf.map_fn(tf.image.per_image_standardization, crops)

    return head, detect, [tf.TensorSpec((None, None, 3), name="image")]


def greedy_decoder() -> Exported:
    model = keras.Sequential([keras.Input((None,), dtype="int32"), layers.Embedding(9, 4), layers.Dense(9)])

    def decode(prompt: Any, steps: Any) -> Any:
        def extend(tokens: Any) -> list[Any]:
            return [tf.concat([tokens, tf.argmax(model(tokens)[:, -1:], -1, tf.int32)], 1)]

        free = [tf.TensorShape([None, None])]
        return tf.while_loop(lambda _: True, extend, [prompt], shape_invariants=free, maximum_iterations=steps)[0]

    return model, decode, [tf.TensorSpec((None, None), tf.int32, "prompt"), tf.TensorSpec((), tf.int32, "steps")]


MODELS: dict[str, Callable[[], Exported]] = {name: functools.partial(application, name) for name in APPLICATIONS} | {
    build.__name__: build
    for build in (
        unet,
        transformer,
        speech_recogniser,
        video_conv_lstm,
        recommender,
        lstm_training_step,
        detector,
        greedy_decoder,
    )
}


def save(name: str, folder: str) -> None:
    keras.utils.set_random_seed(0)
    model, function, specs = MODELS[name]()
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    module.serve = tf.function(function, input_signature=specs, autograph=False)
    tf.saved_model.save(module, folder, module.serve, tf.saved_model.SaveOptions(experimental_custom_gradients=False))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(MODELS)}")
    parser.add_argument("--keep", metavar="FOLDER", help="save the models here, and reuse those that it holds")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MODELS):
        parser.error(f"no model is named {', '.join(sorted(unknown))}")
    print("| Model | Runs | Tensors seen | Fully determined | Lists | Contradictions |\n|---|--:|--:|--:|--:|--:|")
    failed = False
    for name in arguments.names or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = os.path.join(arguments.keep or scratch, name)
            if not os.path.isdir(folder):
                save(name, folder)
            command = [sys.executable, "-c", "from tfshape.cli.main import run; run()", "verify", "--format", "json"]
            done = subprocess.run([*command, folder], capture_output=True, text=True, check=False)
        failed = failed or done.returncode != 0
        if not done.stdout:
            print(f"| {name} | {done.stderr.strip()} |", flush=True)
            continue
        result = json.loads(done.stdout)
        figures = [result["summary"][key] for key in ("runs", "tensors", "determined", "lists", "contradictions")]
        print(f"| {name} | {' | '.join(f'{figure:,}' for figure in figures)} |", flush=True)
        for contradiction in result["contradictions"]:
            print(contradiction, file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
