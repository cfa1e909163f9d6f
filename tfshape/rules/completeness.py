"""Whether a rule has stated all of its kernel's checks, which is what complete requirements rest on.

The differential test runs the kernels of all other ops on bad inputs, and fails where one refuses without a word from
its rule.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from tfshape.model.resolved_op import ResolvedOp
from tfshape.rules.registry import REGISTRY, module_of
from tfshape.types.shapes import static_dims
from tfshape.types.tensor import Type

# Their kernels cannot be run on a CPU, or check much that a graph does not show, such as a sparse tensor's entries.
_PARTLY_CHECKED_MODULES = (
    "accelerators.",
    "checkpoints",
    "image.audio",
    "linear_models",
    "nn.cells",
    "nn.ctc",
    "nn.cudnn",
    "nn.fractional_pooling",
    "op_libraries.",
    "parsing.records",
    "quantized.",
    "ragged.",
    "sparse.",
    "staging",
    "state.training",
    "summaries",
    "trees",
)
# These refuse some empty tensors or odd operands, which their rules let pass.
_PARTLY_CHECKED_OPS = """BandedTriangularSolve BarrierInsertMany BarrierTakeMany ConcatOffset CropAndResizeGradBoxes
    CropAndResizeGradImage DataFormatVecPermute DecodeAndCropJpeg DrawBoundingBoxesV2 FusedPadConv2D
    FusedResizeAndPadConv2D InitializeTable InitializeTableV2 MaxPool3DGradGrad MaxPoolGradV2 MirrorPadGrad
    NearestNeighbors ParseSequenceExample ParseSequenceExampleV2 ParseSingleSequenceExample RandomIndexShuffle Reverse
    SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox StringNGrams Substr
    UnicodeEncode _FusedConv2D _FusedMatMul _ParallelConcatUpdate"""
# A rule checks these operands only where they are numbers.
_STEERING_INPUTS = ("axis", "concat_dim", "dimension", "ksize", "reduction_indices", "split_dim")
_ALGORITHM_INPUTS = ("alg", "algorithm")
_PHILOX, _AUTO_SELECT = (1,), (3,)  # the random generators that run without XLA


def is_partly_checked(op: str) -> bool:
    """Whatever its inputs are. Nothing vouches for a plug-in's rule."""
    return op in REGISTRY.plugins or _is_listed(op)


def has_known_steering(spec: ResolvedOp, inputs: Sequence[Type]) -> bool:
    ports = spec.inputs.ranges if spec.inputs else {}
    if any(inputs[at].value not in (_PHILOX, _AUTO_SELECT) for name in _ALGORITHM_INPUTS for at in ports.get(name, ())):
        return False
    return all(static_dims(inputs[at].value) is not None for name in _STEERING_INPUTS for at in ports.get(name, ()))


@cache
def _is_listed(op: str) -> bool:
    return module_of(op).startswith(_PARTLY_CHECKED_MODULES) or op in _PARTLY_CHECKED_OPS.split()
