"""Einstein summation."""

from __future__ import annotations

import re

from tfshape.rules.op import Op, Output
from tfshape.rules.registry import rule
from tfshape.types.compare import equal
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.shapes import Shape, concat, more_static, shape_text

_TERM = re.compile(r"([A-Za-z]*)(?:(\.\.\.)([A-Za-z]*))?")


@rule("Einsum")
def einsum(op: Op) -> Output:
    *operands, (head, ellipsis, tail) = _terms(op)
    sizes: dict[str, Dim] = {}
    batch: Shape = ()
    for position, term in enumerate(operands):
        batch = op.broadcast(batch, _bind(op, position, term, sizes))
    equation = op.attrs["equation"]
    for label in head + tail:
        if label not in sizes:
            op.fail(f"the output label {label} of {equation} is in no input", "invalid-attr")
    if batch and not ellipsis:
        op.fail(f"`...` stands for {shape_text(batch)} in {equation}, but the output has no `...`", "rank-mismatch")
    return concat([sizes[label] for label in head], batch if ellipsis else (), [sizes[label] for label in tail])


def _terms(op: Op) -> list[tuple[str, ...]]:
    """For each input and the output: the labels before `...`, the `...` if there is one, and the labels after it."""
    equation = op.attrs["equation"]
    inputs, arrow, output = equation.partition("->")
    matches = [_TERM.fullmatch(term) for term in [*inputs.split(","), output]]
    terms = [match.groups("") for match in matches if match]
    if not arrow or len(terms) < len(matches):
        op.fail(f"{equation!r} is not an equation of the form `ab,bc->ac`", "invalid-attr")
    if len(op.inputs) > 2 or len(terms) != len(op.inputs) + 1:
        op.fail(f"{equation} must name each of one or two inputs, and there are {len(op.inputs)}", "invalid-attr")
    return terms


def _bind(op: Op, position: int, term: tuple[str, ...], sizes: dict[str, Dim]) -> Shape:
    """Records the sizes of an input's labels, and gives the dims that its `...` stands for."""
    head, ellipsis, tail = term
    labels = head + tail
    shape = op.min_rank(position, len(labels)) if ellipsis else op.ranked(position, len(labels))
    dims = (UNKNOWN,) * len(labels) if shape is None else shape[: len(head)] + shape[len(shape) - len(tail) :]
    for label, dim in zip(labels, dims, strict=True):
        earlier = sizes.setdefault(label, dim)
        if earlier != dim:
            shapes = " and ".join(shape_text(tensor.shape) for tensor in op.inputs)
            message = f"{label} is both {earlier} and {dim} in {op.attrs['equation']} on {shapes}"
            op.require(equal(earlier, dim), message, sizes=(earlier, dim))
            sizes[label] = more_static(earlier, dim)
    return None if shape is None else shape[len(head) : len(shape) - len(tail)]
