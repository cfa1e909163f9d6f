"""Asks TensorFlow itself. No other package imports it."""
