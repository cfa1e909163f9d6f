"""What TensorFlow Serving refuses: on loading, in its warm-up, and once it batches requests."""
