"""One thin click command per module."""
