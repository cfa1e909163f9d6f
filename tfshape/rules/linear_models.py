"""The trainers of linear models and word vectors that are ops of their own."""

from __future__ import annotations

from tfshape.rules.op import Op, Output, Outputs
from tfshape.rules.operands import length
from tfshape.rules.registry import rule

_STATE_COLUMNS = 4  # dual, primal loss, dual loss and weight


@rule("SdcaOptimizer SdcaOptimizerV2")
def sdca(op: Op) -> Outputs:
    weights = op.group("sparse_weights") + op.group("dense_weights")
    rows, columns = op.ranked("example_state_data", 2)
    state = rows, op.same(columns, _STATE_COLUMNS, "the widths of `example_state_data` and an example's state")
    return [state, *[part.shape for part in weights]]


@rule("SdcaFprint")
def fingerprints(op: Op) -> Output:
    return length(op, 0), 2


@rule("SdcaShrinkL1 NegTrain")
def update_in_place(op: Op) -> Outputs:
    return []


@rule("Skipgram")
def skipgram(op: Op) -> Outputs:
    words, batch = (op.fresh(),), (op.attrs["batch_size"],)
    return [words, words, (), (), (), batch, batch]
