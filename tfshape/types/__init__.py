"""Dims, conditions, shapes, values, handles and findings. It knows no graph."""
