"""Loops, functional and TF1 alike: the state in any pass, the trip count, and the state at the exit."""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from tfshape.engine.context import Call, Context, Loop, Role
from tfshape.engine.invariants import (
    as_if_started,
    carried,
    growing_guess,
    hides_gaps,
    linear_guess,
    vagueness,
    weakened,
    with_peeled,
    written_only_in_passes,
)
from tfshape.engine.variation import Pass, noting_variation
from tfshape.types.compare import MAYBE, Condition, Truth, at_least, conjuncts, greater
from tfshape.types.dims import linear_in, maximum, minimum
from tfshape.types.expr import UNKNOWN, Dim, as_dim
from tfshape.types.symbols import Site, Symbol, next_serial
from tfshape.types.tensor import Type, join, mapped, replacing

if TYPE_CHECKING:
    from tfshape.engine.walker import Types, Walker

EXACT_PASSES = 3  # taken while the state's shapes change, to find what fails only on a later pass
UNROLLED_PASSES = 32  # taken where the loop surely goes on and the general state lost something
LOOP_COST = 100  # solving one takes about as long as this many node visits
_CAREFUL_ROUNDS = 8  # of weakening; then a variable that still changes is given up whole


class LoopParts(NamedTuple):
    """The functions take a state and whether the loop is dead. A context is None if it could not be analysed."""

    site: Site
    cond: Callable[[Types, bool], tuple[Truth, Context | None]]
    body: Callable[[Types, bool], tuple[Types, Context | None]]
    constants: Collection[int]  # the variables that the body visibly hands on unchanged


class _Bound(NamedTuple):
    last: Dim  # no pass has a larger index
    exact: bool


def solve_loop(walker: Walker, parts: LoopParts, entry: Types, dead: bool) -> tuple[Loop, list[Call]]:
    walker.spend(LOOP_COST)
    solver = _Solver(walker, parts, entry, dead)
    loop = solver.solve()
    return loop, [call._replace(loop=loop) for call in solver.calls]


class _Solver:
    def __init__(self, walker: Walker, parts: LoopParts, entry: Types, dead: bool, may_peel: bool = True) -> None:
        self.walker, self.parts, self.entry, self.dead = walker, parts, entry, dead
        self._may_peel = may_peel
        self.calls: list[Call] = []
        self.born = next_serial()
        self.count = self._symbol("i")  # passes finished; the guess is written in it

    def solve(self) -> Loop:
        parts, entry = self.parts, self.entry
        if self.walker.exhausted:
            coarse = tuple(t if position in parts.constants else Type(t.dtype) for position, t in enumerate(entry))
            return self._generalise(coarse, MAYBE)
        starts, first_cond = parts.cond(entry, self.dead)
        if starts is False:
            self._keep("cond", first_cond)
            self._keep("body", parts.body(entry, True)[1], certain=False, dead=True)
            return Loop(0, None, UNKNOWN, entry, entry)
        after, first = parts.body(entry, self.dead)
        self._keep("pass", first, certain=starts is True)
        settled = [b if a == b else self._carried(b, first, None) for a, b in zip(entry, after, strict=True)]
        loop = self._generalise(self._guess(settled), starts)
        if starts is not True and _vagueness(loop.exit) > _vagueness(after):
            loop = self._guess_again(loop, settled, starts)
        if self._may_peel and _lost_shapes(loop.exit, after):
            loop = self._peel(loop, after, starts)
        return self._take_exact_passes(loop, after, starts) if self._may_peel else loop

    def _guess(self, after: list[Type]) -> Types:
        return tuple(map(linear_guess, self.entry, after, [as_dim(self.count)] * len(after)))

    def _guess_again(self, loop: Loop, after: list[Type], starts: Truth) -> Loop:
        started = [b if a == b else as_if_started(b, starts) for a, b in zip(self.entry, after, strict=True)]
        if started == after:
            return loop
        first_try = self.calls
        self.calls = [call for call in first_try if call.role == "pass"]
        other = self._generalise(self._guess(started), starts)
        if _vagueness(other.exit) < _vagueness(loop.exit):
            return other
        self.calls = first_try
        return loop

    def _carried(self, result: Type, body: Context | None, index: Symbol | None) -> Type:
        this = Pass(self.parts.site, body, self.parts.constants, self.born, index)
        return carried(noting_variation(result, this), self.born, index)

    def _peel(self, loop: Loop, after: Types, starts: Truth) -> Loop:
        """A state may change only in the first pass, as when it is broadcast. The other passes are then a loop too."""
        rest = _Solver(self.walker, self.parts, after, dead=True, may_peel=False).solve()
        ending = (carried(tensor, self.born, None) for tensor in rest.exit)
        return loop._replace(exit=tuple(map(with_peeled, loop.exit, self.entry, ending, [starts] * len(after))))

    def _generalise(self, guess: Types, starts: Truth) -> Loop:
        indices: dict[Dim, Symbol] = {}
        for attempt in range(_CAREFUL_ROUNDS + len(guess) + 1):
            goes_on, cond = self.parts.cond(guess, self.dead)
            bound = self._bound(goes_on)
            if bound.last not in indices:
                indices[bound.last] = self._symbol("i", at_most=None if bound.last is UNKNOWN else bound.last)
            index = indices[bound.last]
            state = self._at(guess, as_dim(index))
            results, body = self.parts.body(state, self.dead)
            results = tuple(
                new if new is old else self._carried(new, body, index) for old, new in zip(state, results, strict=True)
            )
            weaker = self._confirmed(guess, self._at(guess, as_dim(index) + 1), results, attempt)
            if weaker is None:
                break
            guess = weaker
        trips = self._trips(bound, starts)
        runs = starts is True or greater(trips, 0) is True
        self._keep("cond", cond)
        self._keep("body", body, certain=runs)
        if runs:
            last = replacing({index: bound.last if bound.exact else trips - 1})
            ending = tuple(mapped(result, last) for result in results)
        else:
            ending = tuple(map(written_only_in_passes, self._at(guess, trips), self.entry, repeat(greater(trips, 0))))
        return Loop(trips, index, bound.last if bound.exact else UNKNOWN, self.entry, ending)

    def _confirmed(self, guess: Types, expected: Types, results: Types, attempt: int) -> Types | None:
        """A weaker guess, or None if a pass leads from the guess to the guess for the next pass."""
        weaker = list(guess)
        holds = True
        for position, (wanted, result) in enumerate(zip(expected, results, strict=True)):
            holding = join(wanted, result._replace(dtype=wanted.dtype))
            if holding != wanted:
                holds = False
                weaker[position] = weakened(guess[position], holding)
                if attempt == 0:
                    weaker[position] = growing_guess(self.entry[position], guess[position], weaker[position])
                if attempt >= _CAREFUL_ROUNDS - 1:
                    weaker[position] = Type(wanted.dtype, recorded=True in (wanted.recorded, result.recorded))
        return None if holds else tuple(weaker)

    def _bound(self, goes_on: Truth) -> _Bound:
        limits: list[Dim] = []
        exact = True
        for part in conjuncts(goes_on):
            limit = self._limit(part) if isinstance(part, Condition) else None
            if limit is not None:
                limits.append(limit)
            elif part is not True:
                exact = False
        last = minimum(*limits) if limits else UNKNOWN
        return _Bound(last, exact and last is not UNKNOWN)

    def _limit(self, condition: Condition) -> Dim | None:
        """The last pass that one comparison allows."""
        if condition.relation not in (">=", "!=") or any(
            symbol.serial > self.born and symbol is not self.count for symbol in condition.symbols
        ):
            return None
        start, step = linear_in(condition.args[0], self.count) or (UNKNOWN, UNKNOWN)
        if condition.relation == ">=":
            return start // -step if greater(0, step) is True else None
        return -start * step - 1 if step in (1, -1) and at_least(-start * step, 0) is True else None

    def _trips(self, bound: _Bound, starts: Truth) -> Dim:
        most = maximum(bound.last + 1, 0)
        if bound.exact:
            return most
        hint = self.parts.site.node.removesuffix("/LoopCond").rpartition("/")[2] + "_passes"
        limit = None if most is UNKNOWN else most
        trips = Symbol(hint, "trips", site=self.parts.site, at_most=limit, namer=self.walker.namer)
        trips.low = int(starts is True)
        return as_dim(trips)

    def _take_exact_passes(self, loop: Loop, state: Types, starts: Truth) -> Loop:
        lost = _vagueness(loop.exit) > _vagueness(state) or any(map(hides_gaps, loop.exit, state))
        short = not isinstance(loop.trips, int) or loop.trips <= UNROLLED_PASSES
        before, certain, reachable = self.entry, starts is True, _on_sizes(starts)
        for number in range(1, UNROLLED_PASSES + 1):
            changing = number < EXACT_PASSES and (lost or [t.shape for t in before] != [t.shape for t in state])
            if self.walker.exhausted or not (changing or (lost and certain and short)):
                break
            goes_on = self.parts.cond(state, True)[0]
            if goes_on is False:
                return loop._replace(trips=number, exit=state) if certain else loop
            certain, reachable = certain and goes_on is True, reachable and _on_sizes(goes_on)
            if not (changing or certain):
                break
            before, (state, context) = state, self.parts.body(state, self.dead)
            self._keep("pass", context, certain=certain, number=number, reachable=reachable)
        return loop

    def _at(self, guess: Types, passes: Dim) -> Types:
        change = replacing({self.count: passes})
        return tuple(t if t is start else mapped(t, change) for t, start in zip(guess, self.entry, strict=True))

    def _symbol(self, hint: str, at_most: Dim | None = None) -> Symbol:
        return Symbol(hint, "index", site=self.parts.site, at_most=at_most, namer=self.walker.namer)

    def _keep(self, role: Role, context: Context | None, **details: Any) -> None:
        if context is not None:
            self.calls.append(Call(role, context, dead=self.dead)._replace(**details))


def _vagueness(state: Types) -> int:
    return sum(map(vagueness, state))


def _lost_shapes(ending: Types, after: Types) -> bool:
    return any(
        a.shape is not None and (e.shape is None or e.shape.count(UNKNOWN) > a.shape.count(UNKNOWN))
        for e, a in zip(ending, after, strict=True)
    )


def _on_sizes(truth: Truth) -> bool:
    """Whether a caller can make it true by choosing the inputs."""
    return truth if isinstance(truth, bool) else truth.exact and all(symbol.is_given for symbol in truth.symbols)
