"""Guesses a loop's state as a function of the pass number, and weakens the guess until it holds."""

from __future__ import annotations

from tfshape.types.compare import Truth, equal
from tfshape.types.dims import maximum, mentioned, select, substitute
from tfshape.types.expr import UNKNOWN, Dim, as_dim
from tfshape.types.lists import ItemList
from tfshape.types.shapes import refine
from tfshape.types.symbols import Site, Symbol
from tfshape.types.tensor import Type, blended, forgetting, mapped


def linear_guess(before: Type, after: Type, count: Dim) -> Type:
    """Every number goes on changing as it did in the first pass."""
    if before == after:
        return before
    guess = blended(before, after, lambda first, second: first + count * (second - first))
    return guess._replace(handle=guess.handle._replace(slots=None)) if type(guess.handle) is ItemList else guess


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


def carried(result: Type, born: int, index: Symbol | None, loop: Site) -> Type:
    """What a pass hands to the next: without its own symbols, nor the pass number in items that outlive it."""
    items = result.handle
    if type(items) is ItemList and items.item is not None:
        varies = items.varies or _variation(items, born, index, loop)
        settled = items.mapped(forgetting(lambda symbol: symbol.serial > born))
        items = items._replace(item=settled.item, slots=settled.slots, local_sizes=settled.local_sizes, varies=varies)
        result = result._replace(handle=items)
    return mapped(result, forgetting(lambda symbol: symbol.serial > born and symbol is not index))


def with_peeled(ending: Type, entry: Type, peeled: Type, starts: Truth) -> Type:
    """Fills the gaps in a loop's final state from `peeled`, which holds if there was a first pass."""
    either = peeled if starts is True else blended(peeled, entry, lambda a, b: select(starts, a, b))
    items, other = ending.handle, either.handle
    if type(items) is ItemList and type(other) is ItemList and items.item is not None and other.item is not None:
        items = items._replace(item=items.item._replace(shape=refine(items.item.shape, other.item.shape)))
    return ending._replace(shape=refine(ending.shape, either.shape), handle=items)


def vagueness(tensor: Type) -> int:
    """How many things about its shape and items are unknown."""
    count = 1 if tensor.shape is None else tensor.shape.count(UNKNOWN)
    if type(tensor.handle) is ItemList:
        items = tensor.handle
        count += (items.length, items.filled).count(UNKNOWN) + (vagueness(items.item) if items.item else 0)
    return count + (tensor.shape == () and tensor.dtype in ("int32", "int64") and tensor.value is None)


def _variation(items: ItemList, born: int, index: Symbol | None, loop: Site) -> Site | None:
    for size in sorted(items.local_sizes, key=lambda size: max((s.serial for s in mentioned(size)), default=0)):
        for symbol in sorted(mentioned(size), key=lambda symbol: symbol.serial):
            if symbol is index:
                if equal(size, substitute(size, {symbol: as_dim(symbol) + 1})) is False:
                    return loop
            elif symbol.serial > born and symbol.kind in ("data", "trips"):
                return symbol.site
    return None
