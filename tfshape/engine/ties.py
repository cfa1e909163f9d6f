"""Keeps a loop variable's dims as they were where the pass itself has shown the new ones to be equal."""

from __future__ import annotations

from collections.abc import Sequence

from tfshape.engine.context import Context
from tfshape.model.graph import Node
from tfshape.model.ordering import MERGES
from tfshape.types.compare import equal
from tfshape.types.tensor import Type


def with_tied_dims(
    context: Context, state: Sequence[Type], results: Sequence[Type], slots: Sequence[int]
) -> tuple[Type, ...]:
    """`slots` are where the results lie in the context of the pass."""
    tied = list(results)
    for position, (old, new, slot) in enumerate(zip(state, results, slots, strict=True) if context.needs else ()):
        if old.shape != new.shape and old.shape and new.shape and len(old.shape) == len(new.shape):
            sources = _sure_sources(context, slot)
            checked = {need.condition for node, need in context.needs if node in sources}
            shape = tuple(a if equal(a, b) in checked else b for a, b in zip(old.shape, new.shape, strict=True))
            tied[position] = new._replace(shape=shape)
    return tuple(tied)


def _sure_sources(context: Context, slot: int) -> set[Node]:
    """Nodes that have run whenever the slot has a value."""
    producers = context.graph.producers
    found: set[Node] = set()
    pending = [slot]
    while pending:
        node = producers[pending.pop()]
        if node is not None and node not in found and node.op not in MERGES and node not in context.calls:
            found.add(node)
            pending += node.inputs
    return found
