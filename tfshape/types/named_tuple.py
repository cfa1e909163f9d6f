"""A stand-in for `typing.NamedTuple` whose classes are ten times quicker to create.

The original compiles every annotation and a constructor for each class, which was an eighth of a small model's `check`.
A module that uses this one needs `from __future__ import annotations`, and its classes cannot be generic.
"""

from collections import namedtuple
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:
    _new_tuple = tuple.__new__

    class _Fields(tuple):
        __slots__ = ()

        def _replace(self, /, **changes):
            values, positions = list(self), self._positions
            for name in changes:
                values[positions[name]] = changes[name]
            return _new_tuple(type(self), values)

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    @cache
    def _template(length):
        """Lends its constructor's code and its getters to every class with this many fields."""
        return namedtuple("Template", [f"field{position}" for position in range(length)])

    class _Maker(type):
        def __new__(cls, name, bases, namespace):
            if not bases:
                return super().__new__(cls, name, bases, namespace)
            fields = tuple(namespace["__annotations__"])
            template = _template(len(fields))
            code = template.__new__.__code__.replace(co_varnames=("_cls", *fields))
            defaults = tuple(namespace[field] for field in fields if field in namespace)
            if any(field in namespace for field in fields[: len(fields) - len(defaults)]):
                raise TypeError(f"{name} has a field without a default after one with a default")
            namespace["__new__"] = FunctionType(code, template.__new__.__globals__, name, defaults)
            namespace["__slots__"] = ()
            namespace["_fields"] = namespace["__match_args__"] = fields
            namespace["_positions"] = {field: position for position, field in enumerate(fields)}
            namespace.update(zip(fields, map(vars(template).get, template._fields), strict=True))
            return type(name, (_Fields,), namespace)

    class NamedTuple(metaclass=_Maker):
        pass
