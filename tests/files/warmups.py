"""Writes TensorFlow Serving's PredictionLogs, whose classes TensorFlow itself lacks."""

import tensorflow as tf

from tfshape.files.wire import SIZED, tag, varint


def field(number, content):
    return tag(number, SIZED) + varint(len(content)) + content


def model_spec(signature):
    return field(1, field(1, b"model") + field(3, signature.encode()))


def predict_log(inputs, signature="", outputs=()):
    tensors = {name.encode(): tf.make_tensor_proto(value).SerializeToString() for name, value in inputs.items()}
    entries = b"".join(field(2, field(1, name) + field(2, tensor)) for name, tensor in tensors.items())
    return field(6, field(1, model_spec(signature) + entries + b"".join(field(3, key.encode()) for key in outputs)))


def examples_log(kind, count, signature="", example=b""):
    """`kind` is 2 for Classify and 3 for Regress."""
    return field(kind, field(1, model_spec(signature) + field(2, field(1, field(1, example) * count))))
