"""Guesses a loop's state as a function of the pass number, and weakens the guess until it holds."""

from __future__ import annotations

from tfshape.types.assume import raised_sizes
from tfshape.types.compare import Truth
from tfshape.types.dims import maximum, select, substitute
from tfshape.types.expr import UNKNOWN, Dim, Expr
from tfshape.types.lists import ItemList, Span
from tfshape.types.shapes import refine
from tfshape.types.symbols import Symbol
from tfshape.types.tensor import Element, Type, blended, forgetting, mapped


def linear_guess(before: Type, after: Type, count: Dim) -> Type:
    """Every number goes on changing as it did in the first pass."""
    if before == after:
        return before
    start, end = before.handle, after.handle
    if type(start) is ItemList and type(end) is ItemList and start.item is not None and end.spans:
        # The span that the first pass opened starts out empty.
        spans = start.leading_spans
        opened = [Span(spans[-1].stop, span.shape) for span in end.spans[len(spans) : len(spans) + 1]]
        before = before._replace(handle=start._replace(spans=(*spans, *opened)))
    guess = blended(before, after, lambda first, second: first + count * (second - first))
    return guess._replace(handle=guess.handle._replace(slots=None)) if type(guess.handle) is ItemList else guess


def as_if_started(tensor: Type, starts: Truth) -> Type:
    """With the numbers that the first pass has if it runs at all: `x[i:i + 1]` has 1 row then, not `min(n, 1)`."""
    raised = raised_sizes(starts)

    def change(element: Element) -> Element:
        number = substitute(element, raised) if type(element) is Expr else None
        return number if isinstance(number, int) else element

    return mapped(tensor, change) if raised else tensor


def weakened(guess: Type, holding: Type) -> Type:
    """The guess, less whatever `holding` could not confirm."""
    return blended(guess, holding, lambda guessed, held: UNKNOWN if held is UNKNOWN else guessed)


def growing_guess(entry: Type, failed: Type, weaker: Type) -> Type:
    """A second try for a list's length: it stays as it started until the writes reach its end."""
    start, old, new = entry.handle, failed.handle, weaker.handle
    if type(start) is ItemList and type(old) is ItemList and type(new) is ItemList and new.length is UNKNOWN:
        length = maximum(start.length, new.filled)
        if old.length == start.length != length:
            return weaker._replace(handle=new._replace(length=length))
    return weaker


def carried(result: Type, born: int, index: Symbol | None) -> Type:
    """What a pass hands to the next: without its own symbols, nor the pass number in items that outlive it."""
    items = result.handle
    if type(items) is ItemList and items.item is not None:
        settled = items.mapped(forgetting(lambda symbol: symbol.serial > born))
        items = items._replace(item=settled.item, slots=settled.slots, local_sizes=settled.local_sizes)
        result = result._replace(handle=items)
    return mapped(result, forgetting(lambda symbol: symbol.serial > born and symbol is not index))


def with_peeled(ending: Type, entry: Type, peeled: Type, starts: Truth) -> Type:
    """Fills the gaps in a loop's final state from `peeled`, which holds if there was a first pass."""
    either = peeled if starts is True else blended(peeled, entry, lambda a, b: select(starts, a, b))
    items, other = ending.handle, either.handle
    if type(items) is ItemList and type(other) is ItemList and items.item is not None and other.item is not None:
        items = items._replace(item=items.item._replace(shape=refine(items.item.shape, other.item.shape)))
    return ending._replace(shape=refine(ending.shape, either.shape), handle=items)


def written_only_in_passes(ending: Type, entry: Type, runs: Truth) -> Type:
    items, start = ending.handle, entry.handle
    if type(items) is ItemList and type(start) is ItemList and start.item is None and items.item is not None:
        return ending._replace(handle=items._replace(written_if=runs))
    return ending


def hides_gaps(ending: Type, early: Type) -> bool:
    """Whether a list may end with unset slots, and it was known after an early pass which they are."""
    items, before = ending.handle, early.handle
    return type(items) is ItemList and type(before) is ItemList and bool(before.slots) and not items.all_set


def vagueness(tensor: Type) -> int:
    """How many things about its shape and items are unknown."""
    count = 1 if tensor.shape is None else tensor.shape.count(UNKNOWN)
    if type(tensor.handle) is ItemList:
        items = tensor.handle
        held = [slot.item for slot in items.slots] if items.slots is not None else [items.item]
        count += (items.length, items.filled).count(UNKNOWN) + max(map(vagueness, filter(None, held)), default=0)
    return count + (tensor.shape == () and tensor.dtype in ("int32", "int64") and tensor.value is None)
