"""Models on either side of each target rule. TensorFlow itself runs all of them."""

from tests.checks.targets.models import autograph, control, element_shapes, library, operations, sizes, writes  # noqa: F401
from tests.checks.targets.models.parts import MODELS

__all__ = ["MODELS"]
