"""The Python API. Only what `tfshape` itself exports is public."""
