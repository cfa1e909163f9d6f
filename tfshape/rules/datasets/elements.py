"""How a dataset's handle describes all of its elements, and how one element is drawn from that.

A size that varies between elements is UNKNOWN in the handle. Sizes that are equal within each element, such as the
batch size of features and labels, are listed in its `detail`, and get one symbol when an element is drawn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, cast

from tfshape.rules.components import attr_shapes, contents
from tfshape.rules.op import Key, Op
from tfshape.types.compare import equal
from tfshape.types.dims import mentioned
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.handles import Contents
from tfshape.types.shapes import Shape, refine
from tfshape.types.tensor import Type, map_dims, project_out, symbols_in

Item: TypeAlias = "list[Type]"  # the components of one element
Ties: TypeAlias = "tuple[tuple[tuple[int, int], ...], ...]"  # groups of (component, axis)


def declared(op: Op) -> Item | None:
    """An element as the op's attrs describe it."""
    dtypes = op.attrs.get("output_types") or op.attrs.get("Toutput_types")
    if not dtypes or not op.attrs.get("output_shapes"):
        return None
    return list(map(Type, dtypes, attr_shapes(op, "output_shapes", len(dtypes))))


def source(op: Op, key: Key = 0) -> Contents | None:
    op.ranked(key, 0)
    return contents(op, key, "dataset")


def cardinality(op: Op, key: Key = 0) -> Dim:
    held = source(op, key)
    return UNKNOWN if held is None else held.length


def draw(op: Op, held: Contents | None) -> Item | None:
    """One element, with a new symbol for each size that varies."""
    if held is None:
        return None
    groups = {place: group for group in cast("Ties", held.detail or ()) for place in group}
    symbols: dict[object, Dim] = {}

    def size(place: tuple[int, int], dim: Dim) -> Dim:
        if dim is not UNKNOWN:
            return dim
        group = groups.get(place, place)
        if group not in symbols:
            symbols[group] = op.fresh()
        return symbols[group]

    return [
        part._replace(shape=part.shape and tuple(size((index, axis), dim) for axis, dim in enumerate(part.shape)))
        for index, part in enumerate(held.elements)
    ]


def with_claims(op: Op, item: Sequence[Type] | None) -> Item | None:
    """An element with its gaps filled from the attrs. No kernel checks those here, so they lose any conflict."""
    claimed = declared(op)
    if item is None:
        return claimed
    if claimed is None or len(claimed) != len(item):
        return list(item)
    return [part._replace(shape=_filled(part.shape, claim.shape)) for part, claim in zip(item, claimed, strict=True)]


def describe(op: Op, item: Sequence[Type] | None, length: Dim = UNKNOWN, kind: str = "dataset") -> Contents | None:
    """What holds of all elements, given any one."""
    item = with_claims(op, item)
    if item is None:
        return None
    lasting = symbols_in(op.inputs)
    places: dict[Dim, list[tuple[int, int]]] = {}
    for index, part in enumerate(item):
        for axis, dim in enumerate(part.shape or ()):
            if not mentioned(dim) <= lasting:
                places.setdefault(dim, []).append((index, axis))
    ties = tuple(tuple(group) for group in places.values() if len(group) > 1)
    forget = project_out(lambda symbol: symbol not in lasting)
    return Contents(kind, tuple(map_dims(part._replace(hint=None), forget) for part in item), length, ties or None)


def dataset(op: Op, item: Sequence[Type] | None, length: Dim = UNKNOWN) -> Type:
    return Type("variant", (), handle=describe(op, item, length))


def reshaped(part: Type, shape: Shape) -> Type:
    """A component that was stacked or sliced. What its variants hold stays true of each."""
    return Type(part.dtype, shape, handle=part.handle if isinstance(part.handle, Contents) else None)


def _filled(shape: Shape, claim: Shape) -> Shape:
    if shape and claim and any(equal(a, b) is False for a, b in zip(shape, claim, strict=False)):
        return shape
    return refine(shape, claim)
