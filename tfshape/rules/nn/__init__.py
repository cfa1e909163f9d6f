"""Convolution, pooling, normalisation, losses and recurrent cells."""
