"""Makes up a serialized `tf.Example` that a model's parser accepts."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from tfshape.query.features import Feature

_OPEN_SIZE = 2
_MOST_VALUES = 2**22  # of one feature; the parser then refuses the example, and the run says so
_FIELDS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


def made_up_example(tf: Any, features: Iterable[Feature], plain: bool) -> bytes:
    """A SequenceExample without feature lists has the bytes of an Example. `plain` data is zeros and empty strings."""
    example = tf.train.SequenceExample()
    for feature in features:
        sizes = [size if isinstance(size, int) else _OPEN_SIZE for size in feature.shape or ()]
        count = min(math.prod(sizes[feature.in_feature_list :]), _MOST_VALUES)
        value = (b"" if plain else b"1") if feature.dtype == "string" else int(not plain)
        if feature.in_feature_list:
            steps = example.feature_lists.feature_list[feature.key].feature
            filled = list(steps) or [steps.add() for _ in range(_OPEN_SIZE)]
        else:
            filled = [example.context.feature[feature.key]]
        for each in filled:
            getattr(each, _FIELDS[feature.dtype]).value[:] = [value] * count
    return bytes(example.SerializeToString())
