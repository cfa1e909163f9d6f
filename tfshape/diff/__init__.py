"""Two versions of a model -> changes and a verdict. Each is first reduced to a Description, which a snapshot stores."""
