"""tf.data: datasets and iterators, with their elements as handle data."""
