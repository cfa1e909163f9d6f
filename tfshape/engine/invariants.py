"""Guesses a loop's state as a function of the pass number, and weakens the guess until it holds."""

from __future__ import annotations

from collections.abc import Sequence

from tfshape.engine.function_summary import FunctionSummary
from tfshape.model.graph import Node
from tfshape.model.walk import MERGES
from tfshape.types.assume import raised_sizes
from tfshape.types.compare import Truth, equal
from tfshape.types.dims import maximum, select, substitute
from tfshape.types.expr import UNKNOWN, Dim, Expr
from tfshape.types.lists import Span, TensorListType
from tfshape.types.shapes import refine
from tfshape.types.symbols import Symbol
from tfshape.types.tensor import Element, Type, join_with, map_dims, project_out


def linear_candidate(before: Type, after: Type, count: Dim) -> Type:
    """Every number goes on changing as it did in the first pass."""
    if before == after:
        return before
    start, end = before.handle, after.handle
    if type(start) is TensorListType and type(end) is TensorListType and start.item is not None and end.spans:
        # The span that the first pass opened starts out empty.
        spans = start.leading_spans
        opened = [Span(spans[-1].stop, span.shape) for span in end.spans[len(spans) : len(spans) + 1]]
        before = before._replace(handle=start._replace(spans=(*spans, *opened)))
    candidate = join_with(before, after, lambda first, second: first + count * (second - first))
    return (
        candidate._replace(handle=candidate.handle._replace(slots=None))
        if type(candidate.handle) is TensorListType
        else candidate
    )


def as_if_started(tensor: Type, starts: Truth) -> Type:
    """With the numbers that the first pass has if it runs at all: `x[i:i + 1]` has 1 row then, not `min(n, 1)`."""
    raised = raised_sizes(starts)

    def change(element: Element) -> Element:
        number = substitute(element, raised) if type(element) is Expr else None
        return number if isinstance(number, int) else element

    return map_dims(tensor, change) if raised else tensor


def widen(candidate: Type, holding: Type) -> Type:
    """The guess, less whatever `holding` could not confirm."""
    return join_with(candidate, holding, lambda assumed, held: UNKNOWN if held is UNKNOWN else assumed)


def growing_candidate(entry: Type, failed: Type, widened: Type) -> Type:
    """A second try for a list's length: it stays as it started until the writes reach its end."""
    start, old, new = entry.handle, failed.handle, widened.handle
    if (
        type(start) is TensorListType
        and type(old) is TensorListType
        and type(new) is TensorListType
        and new.length is UNKNOWN
    ):
        length = maximum(start.length, new.filled)
        if old.length == start.length != length:
            return widened._replace(handle=new._replace(length=length))
    return widened


def carried(result: Type, scope_mark: int, index: Symbol | None) -> Type:
    """What a pass hands to the next: without its own symbols, nor the pass number in items that outlive it."""
    items = result.handle
    if type(items) is TensorListType and items.item is not None:
        settled = items.map_dims(project_out(lambda symbol: symbol.serial > scope_mark))
        items = items._replace(item=settled.item, slots=settled.slots, local_sizes=settled.local_sizes)
        result = result._replace(handle=items)
    return map_dims(result, project_out(lambda symbol: symbol.serial > scope_mark and symbol is not index))


def with_peeled(ending: Type, entry: Type, peeled: Type, starts: Truth) -> Type:
    """Fills the gaps in a loop's final state from `peeled`, which holds if there was a first pass."""
    either = peeled if starts is True else join_with(peeled, entry, lambda a, b: select(starts, a, b))
    items, other = ending.handle, either.handle
    if (
        type(items) is TensorListType
        and type(other) is TensorListType
        and items.item is not None
        and other.item is not None
    ):
        items = items._replace(item=items.item._replace(shape=refine(items.item.shape, other.item.shape)))
    return ending._replace(shape=refine(ending.shape, either.shape), handle=items)


def written_only_in_loop(ending: Type, entry: Type, runs: Truth) -> Type:
    items, start = ending.handle, entry.handle
    if (
        type(items) is TensorListType
        and type(start) is TensorListType
        and start.item is None
        and items.item is not None
    ):
        return ending._replace(handle=items._replace(written_if=runs))
    return ending


def hides_gaps(ending: Type, early: Type) -> bool:
    """Whether a list may end with unset slots, and it was known after an early pass which they are."""
    items, before = ending.handle, early.handle
    return type(items) is TensorListType and type(before) is TensorListType and bool(before.slots) and not items.all_set


def imprecision(tensor: Type) -> int:
    """How many things about its shape and items are unknown."""
    count = 1 if tensor.shape is None else tensor.shape.count(UNKNOWN)
    if type(tensor.handle) is TensorListType:
        items = tensor.handle
        held = [slot.item for slot in items.slots] if items.slots is not None else [items.item]
        count += (items.length, items.filled).count(UNKNOWN) + max(map(imprecision, filter(None, held)), default=0)
    return count + (tensor.shape == () and tensor.dtype in ("int32", "int64") and tensor.value is None)


def refine_by_equalities(
    summary: FunctionSummary, state: Sequence[Type], results: Sequence[Type], slots: Sequence[int]
) -> tuple[Type, ...]:
    """`slots` are where the results lie in the context of the pass."""
    tied = list(results)
    for position, (old, new, slot) in enumerate(zip(state, results, slots, strict=True) if summary.constraints else ()):
        if old.shape != new.shape and old.shape and new.shape and len(old.shape) == len(new.shape):
            sources = _sure_sources(summary, slot)
            checked = {constraint.condition for node, constraint in summary.constraints if node in sources}
            shape = tuple(a if equal(a, b) in checked else b for a, b in zip(old.shape, new.shape, strict=True))
            tied[position] = new._replace(shape=shape)
    return tuple(tied)


def _sure_sources(summary: FunctionSummary, slot: int) -> set[Node]:
    """Nodes that have run whenever the slot has a value."""
    producers = summary.graph.producers
    found: set[Node] = set()
    pending = [slot]
    while pending:
        node = producers[pending.pop()]
        if node is not None and node not in found and node.op not in MERGES and node not in summary.calls:
            found.add(node)
            pending += node.inputs
    return found
