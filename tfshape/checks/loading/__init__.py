"""What stops a model from loading, or fails every request, for a reason that is in its files."""
