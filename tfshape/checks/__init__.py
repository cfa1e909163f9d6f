"""The iterations that turn an analysis into findings."""
