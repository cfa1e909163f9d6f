"""Asks TensorFlow itself, which no other package imports."""
