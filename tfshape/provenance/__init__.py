"""Where a size comes from, found on demand by walking an analysis backwards."""
