"""Writes a copy of a model with the inferred shapes in it."""
