"""Each op's output types, from its input types and attrs."""
