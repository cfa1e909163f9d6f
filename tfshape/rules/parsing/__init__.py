"""Ops that turn serialized records into tensors, and back."""
