"""What keeps a model from compiling with XLA or converting to TFLite."""
