"""Saves small models, and reads what the commands say of them."""

import tensorflow as tf


def spec(*shape, dtype=tf.float32):
    return tf.TensorSpec(shape, dtype)


def function(body, *specs):
    return tf.function(body, input_signature=specs or None, autograph=False)


def saved(path, signatures=None, **attributes):
    """A module with these attributes. By default it has no signatures."""
    module = tf.Module()
    for name, value in attributes.items():
        setattr(module, name, value)
    tf.saved_model.save(module, str(path), signatures=signatures or {})
    return str(path)


def shapes(ends):
    return {name: end["shape"] for name, end in ends.items()}
