"""Variables, TensorArrays and stacks: resources whose contents change."""
