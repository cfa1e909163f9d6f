"""Handles other than lists."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.tensor import DimJoin, Handle, Substitution, Type, join_with, map_dims

RESHAPED = "reshaped"  # a key of the store, written once an assignment may change some variable's shape


class _ContentsFields(NamedTuple):
    kind: str
    elements: tuple[Type, ...] = ()  # each fits that component of every item
    length: Dim = UNKNOWN  # how many items; 0 means that `elements` describes nothing
    detail: Hashable = None  # whatever else the op family needs, without symbols; lost where two handles differ


class Contents(_ContentsFields, Handle):
    """What an optional, dataset, iterator, queue, table, map or ragged variant holds, where writes don't change it."""

    __slots__ = ()

    def map_dims(self, change: Substitution) -> Contents:
        return self._replace(elements=tuple(map_dims(e, change) for e in self.elements), length=change(self.length))

    def join_with(self, other: Contents, join_dim: DimJoin) -> Contents | None:
        if self.length == 0 and not self.elements:
            elements = other.elements
        elif other.length == 0 and not other.elements:
            elements = self.elements
        elif len(self.elements) == len(other.elements):
            elements = tuple(join_with(a, b, join_dim) for a, b in zip(self.elements, other.elements, strict=True))
        else:
            return None
        detail = self.detail if self.detail == other.detail else None
        return Contents(self.kind, elements, join_dim(self.length, other.length), detail)


class _ResourceFields(NamedTuple):
    kind: str
    keys: frozenset[Hashable]  # one, or several where the handle may be any of them
    declared: Type
    length: Dim = UNKNOWN
    detail: Hashable = None


class Resource(_ResourceFields, Handle):
    """A variable, TensorArray or stack. What was written to it lives in the engine's store, under `keys`."""

    __slots__ = ()

    @property
    def has_declaration(self) -> bool:
        return True

    @property
    def elements(self) -> tuple[Type, ...]:
        return (self.declared,)

    def map_dims(self, change: Substitution) -> Resource:
        return self._replace(declared=map_dims(self.declared, change), length=change(self.length))

    def join_with(self, other: Resource, join_dim: DimJoin) -> Resource:
        declared = join_with(self.declared, other.declared, join_dim)
        detail = self.detail if self.detail == other.detail else None
        return Resource(self.kind, self.keys | other.keys, declared, join_dim(self.length, other.length), detail)
