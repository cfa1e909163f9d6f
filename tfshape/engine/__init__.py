"""The abstract interpreter: it runs a model on types, and returns an Analysis."""
