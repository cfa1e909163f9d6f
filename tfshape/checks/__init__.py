"""The passes that turn an analysis into findings."""
