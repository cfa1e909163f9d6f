"""Sparse tensors packed into strings, variants or a map's keys, one for each row or one in all."""

from __future__ import annotations

from tfshape.rules.components import length
from tfshape.rules.op import Op, Output, Outputs
from tfshape.rules.registry import rule
from tfshape.rules.sparse.parts import Sparse, require_rank, sparse_input
from tfshape.types.expr import UNKNOWN, Dim


@rule("SerializeSparse AddSparseToTensorsMap")
def pack_one(op: Op) -> Output:
    if op.name == "AddSparseToTensorsMap":
        sparse_input(op, 0)
        return ()
    for position, rank in enumerate((2, 1, 1)):  # the parts are stored as they come
        op.ranked(position, rank)
    return (3,)


@rule("SerializeManySparse AddManySparseToTensorsMap")
def pack_rows(op: Op) -> Output:
    tensor = sparse_input(op, 0)
    require_rank(op, tensor, 2)
    rows: Dim = tensor.dense[0] if tensor.dense else UNKNOWN
    return (rows, 3) if op.name == "SerializeManySparse" else (rows,)


@rule("DeserializeSparse DeserializeManySparse TakeManySparseFromTensorsMap")
def unpack(op: Op) -> Outputs:
    if op.name == "TakeManySparseFromTensorsMap":
        length(op, 0)
    elif shape := op.ranked(0, 2) if op.name == "DeserializeManySparse" else op.min_rank(0, 1):
        op.same(shape[-1], 3, "the last size of `serialized_sparse` and the number of a sparse tensor's parts")
    return Sparse(op.fresh(), op.fresh(), None).outputs()
