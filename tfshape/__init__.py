"""Symbolic shape inference and checking for TensorFlow graphs."""

__version__ = "0.1.0"
