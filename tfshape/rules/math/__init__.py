"""Arithmetic, reductions, linear algebra, FFTs and random numbers."""
