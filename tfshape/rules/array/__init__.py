"""Ops that describe, rearrange or pick from tensors. Small tensors keep their elements through them."""
