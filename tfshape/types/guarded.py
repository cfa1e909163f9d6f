"""Dims that were computed under a guard, as they can be stated outside it."""

from __future__ import annotations

from collections.abc import Iterable, Set
from functools import lru_cache

from tfshape.types.compare import Condition, Truth, all_of, any_of, compared, negate, unequal
from tfshape.types.dims import applications_in, maximum, rewritten, select
from tfshape.types.expr import UNKNOWN, Apply, Dim, Expr, as_dim, symbols_of
from tfshape.types.prover import never_negative
from tfshape.types.tensor import Element, Type, map_dims


def select_under(guard: Condition, then: Dim, otherwise: Dim) -> Dim:
    """`then if guard else otherwise`, using what the guard says of each: `min(n, 4)` is 4 where `n > 4`."""
    if then == otherwise or then is UNKNOWN or otherwise is UNKNOWN:
        return then if then == otherwise else UNKNOWN
    if not guard.exact or guard.symbols.isdisjoint(symbols_of(then) | symbols_of(otherwise)):
        return select(guard, then, otherwise)
    from tfshape.types.facts import Facts  # few models branch on their sizes

    holds, fails = Facts([guard]), Facts([negate(guard)])
    first, second = holds.simplified(then), fails.simplified(otherwise)
    for size in sorted(dict.fromkeys((first, second, then, otherwise)), key=_length):
        if holds.are_equal(size, then) and fails.are_equal(size, otherwise):
            return size
    return min(select(guard, then, otherwise), select(guard, first, second), key=_length)


def _length(dim: Dim) -> float:
    return float("inf") if dim is UNKNOWN else dim.size if isinstance(dim, Expr) else 0


@lru_cache(maxsize=4096, typed=True)
def risky_divisors(element: Element) -> frozenset[Expr]:
    """The divisors in a dim or condition that some sizes may make 0."""
    if isinstance(element, Condition):
        return frozenset().union(*map(risky_divisors, element.args))
    atoms = applications_in(element) if isinstance(element, Expr) else ()
    divisors = (atom.args[1] for atom in atoms if atom.function in ("//", "%"))
    return frozenset(each for each in divisors if isinstance(each, Expr) and unequal(each, 0) is not True)


def risky_divisors_in(tensors: Iterable[Type]) -> set[Expr]:
    found: set[Expr] = set()

    def collect(element: Element) -> Element:
        if isinstance(element, (Expr, Condition)):
            found.update(risky_divisors(element))
        return element

    for tensor in tensors:
        map_dims(tensor, collect)
    return found


def with_total_divisions(tensor: Type, certain: Set[Expr]) -> Type:
    """With 1 for each divisor where it is 0, so that a formula has a value even if its division never ran.

    The `certain` divisors are used whichever way the guard falls, and stay as they are.
    """

    def total(atom: Apply) -> Dim:
        divisor = atom.args[-1]
        if atom.function not in ("//", "%") or divisor in certain or unequal(divisor, 0) is True:
            return as_dim(atom)
        safe = maximum(divisor, 1) if never_negative(divisor) else select(unequal(divisor, 0), divisor, 1)
        return atom.args[0] // safe if atom.function == "//" else atom.args[0] % safe

    def change_truth(truth: Condition) -> Truth:
        if truth.relation in ("and", "or"):
            return (all_of if truth.relation == "and" else any_of)(*map(change_truth, truth.args))
        return compared(truth.relation, rewritten(truth.args[0], total)) if truth.args else truth

    def change(element: Element) -> Element:
        if not isinstance(element, (Expr, Condition)) or risky_divisors(element) <= certain:
            return element
        return rewritten(element, total) if isinstance(element, Expr) else change_truth(element)

    return map_dims(tensor, change)
