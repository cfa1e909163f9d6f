"""One module per op family: input types and attrs to output types."""
