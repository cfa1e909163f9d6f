"""The TensorList ops."""
