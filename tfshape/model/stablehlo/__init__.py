"""Decodes the StableHLO module of an XlaCallModule into library functions. Only models with that op load it."""
