"""How each op moves the ranges of integer tensors. It is done after the op's rule, which need not know of ranges."""
