"""Ragged tensors, which travel as row partitions and flat values."""
