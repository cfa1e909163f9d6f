"""The only code that imports TensorFlow, and only once it is asked for something."""
