"""Sparse tensors, which travel as indices, values and a dense shape."""
