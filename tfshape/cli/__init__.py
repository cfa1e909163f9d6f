"""One thin click command for each module."""
