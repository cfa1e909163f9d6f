"""Dims, shapes, values, handles and findings. Knows no graph."""
