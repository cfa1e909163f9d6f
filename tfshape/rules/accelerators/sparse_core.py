"""Embedding lookups and updates on a TPU's sparse cores."""

from __future__ import annotations

from tfshape.rules.nn.axes import require_at_least
from tfshape.rules.op import Op, Output, Outputs
from tfshape.rules.registry import rule
from tfshape.types.dims import total
from tfshape.types.expr import UNKNOWN, Dim

_OPTIMIZERS = ("Adagrad", "AdagradMomentum", "Adam", "Ftrl", "Sgd")
_UPDATES = (
    "XlaSparseCore{}",
    "XlaSparseDenseMatmulGradWith{}AndCsrInput",
    "XlaSparseDenseMatmulGradWith{}AndStaticBufferSize",
    "XlaSparseDenseMatmulCustomCombinerOnTcGradWith{}AndCsrInput",
)


@rule(*[pattern.format(name) for pattern in _UPDATES for name in _OPTIMIZERS])
@rule("XlaSparseDenseMatmulGradWithCsrInput XlaSparseDenseMatmulCustomCombinerOnTcGradWithCsrInput")
@rule("XlaSparseDenseMatmulPositionalWeightedGradWithAdagradAndCsrInput")
def update(op: Op) -> Outputs:
    """Each output `updated_x` is the new value of the input `x`."""
    assert op.spec.outputs is not None
    return [tensor.shape for name in op.spec.outputs.ranges for tensor in op.group(name.removeprefix("updated_"))]


@rule("XlaSparseDenseMatmulWithCsrInput XlaSparseDenseMatmulWithStaticBufferSize")
def lookup(op: Op) -> Output:
    return _activations(op)


@rule("XlaSparseDenseMatmul")
def lookup_and_sort(op: Op) -> Outputs:
    return [_activations(op), *[None] * 4]


@rule("XlaSparseDenseMatmulCustomCombinerOnTcWithCsrInput")
def combined_lookup(op: Op) -> Outputs:
    samples, width = _activations(op)
    return [(samples, width), (samples,), (samples, op.attrs["max_valency"], width)]


@rule("XlaSparseDenseMatmulPositionalWeightedWithCsrInput")
def weighted_lookup(op: Op) -> Outputs:
    return [_activations(op), None]


@rule("XlaSparseActivationsUnstack")
def unstack(op: Op) -> Outputs:
    counts, widths = op.attrs["sample_counts"], op.attrs["features"]
    if not len(counts) == len(widths) == len(op.dtypes):
        op.fail(f"sample_counts and features must each have {len(op.dtypes)} entries", "invalid-attr")
    return list(zip(counts, widths, strict=True))


@rule("XlaSparseGradientsStack")
def stack(op: Op) -> Output:
    return (total(op.ranked(key, 2)[0] for key in range(len(op.inputs))), UNKNOWN)


@rule("ConvertToCooTensor")
def to_coordinates(op: Op) -> Outputs:
    return [op.ranked("values", 1)] * 3


@rule("ConvertToListOfSparseCoreCooTensors")
def to_coordinates_per_core(op: Op) -> Outputs:
    return [(op.fresh(),) for _ in range(op.attrs["num_sc_per_chip"])] * 3


@rule("SortListOfSparseCoreCooTensors")
def sort_coordinates(op: Op) -> Outputs:
    return [(UNKNOWN,)] * 4


@rule("ConvertToSparseCoreCsrWrappedCooTensor GetMinibatchesInCsrWithPhysicalReplica")
def to_rows(op: Op) -> Outputs:
    return [*[(UNKNOWN,)] * 4, (), (), ()]


@rule("GetMinibatchSplitsWithPhysicalReplica")
def minibatch_splits(op: Op) -> Outputs:
    return [*[(UNKNOWN,)] * 3, (), (UNKNOWN,), (), ()]


@rule("GetStatsFromListOfSparseCoreCooTensors")
def statistics(op: Op) -> Outputs:
    return [(), ()]


def _activations(op: Op) -> tuple[Dim, Dim]:
    require_at_least(op, op.attrs["input_size"], 0, "input_size", "invalid-attr")
    return op.attrs["input_size"], op.ranked("embedding_table", 2)[1]
