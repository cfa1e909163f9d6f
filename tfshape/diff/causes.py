"""Tells the causes of a difference from the tensors that merely followed."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tfshape.diff.changes import Change, Follower
from tfshape.diff.description import EFFECTS, INPUT_MARK, RETURN, WEIGHTS, Step
from tfshape.diff.edits import Edits, types_text
from tfshape.diff.indexed import Indexed, scope_of
from tfshape.diff.spelling import escaped

_SHOWN_OPS, _SHOWN_WEIGHTS = 5, 4


class Cause(NamedTuple):
    change: Change
    followers: list[Follower]
    on_path: bool = True  # of a signature

    def finished(self) -> Change:
        return self.change._replace(followers=tuple(dict.fromkeys(self.followers)))


class Causes:
    """`explained` holds the changes to the interface that explain steps too."""

    def __init__(self, edits: Edits, explained: list[Change]) -> None:
        self._edits, self._new = edits, edits.new
        self.interface = [Cause(change, []) for change in explained]
        self._found: dict[tuple[str, str], Cause] = {}  # by kind and message, since signatures repeat layers
        self._blamed: dict[int, Cause] = {}
        self._on_path = {side: side.needed_by(side.returns.values()) for side in (edits.old, edits.new)}

    def find(self, signatures: Mapping[str | None, str | None]) -> list[Change]:
        edits = self._edits
        self._one_sided(edits.new, edits.added, set(signatures.values()), "added")
        self._one_sided(edits.old, edits.removed, set(signatures), "removed")
        for position, (kind, what, old, new) in edits.edited.items():
            if not self._is_echo(position):
                self._blame(position, kind, what, old, new)
        self._blame_inputs()
        self._follow(list(self._blamed))
        for position in sorted(edits.retyped | edits.edited.keys()):
            if position not in self._blamed:
                self._blame_type(position)
                self._follow([position])
        return self._listed()

    def _cause(self, change: Change, on_path: bool) -> Cause:
        return self._found.setdefault((change.kind, change.message), Cause(change, [], on_path))

    def _title(self, position: int) -> str:
        return self._new.steps[position].name or self._edits.before(position).title

    def _blame(self, position: int, kind: str, what: str, old: str, new: str) -> None:
        step, name = self._new.steps[position], self._title(position)
        if step.op == RETURN:
            signature, output = next(key for key, at in self._new.returns.items() if at == position)
            name, what = f"output {output}" + (f" of {signature}" if signature else ""), "source"
        message = f"weight {name}: {old} -> {new}" if what == "weight" else f"{name}: {what} {old} -> {new}"
        change = Change("cause", kind, name, message, old=old, new=new)
        self._blamed[position] = self._cause(change, position in self._on_path[self._new])

    def _blame_type(self, position: int) -> None:
        old, new = types_text(self._edits.before(position)), types_text(self._new.steps[position])
        if position in self._edits.edited:
            self._blame(position, *self._edits.edited[position])
        elif position in self._edits.contradicted:
            self._blame(position, "type-changed", "type", old, new)
        else:
            self._blame(position, "precision-changed", "what is known", old, new)

    def _is_echo(self, position: int) -> bool:
        """A list's readers repeat its element shape."""
        edits, step = self._edits, self._new.steps[position]
        is_reader = step.op.startswith("TensorList") and edits.edited[position].kind == "constant-changed"
        return is_reader and not edits.retyped.isdisjoint(step.sources)

    def _blame_inputs(self) -> None:
        by_operand = {
            INPUT_MARK + escaped(cause.change.subject): cause
            for cause in reversed(self.interface)
            if cause.change.kind.startswith("input-")
        }
        for position, step in enumerate(self._new.steps if by_operand else ()):
            for operand in step.operands:
                if isinstance(operand, str) and operand in by_operand and position not in self._blamed:
                    self._adopt(position, by_operand[operand])

    def _adopt(self, position: int, cause: Cause) -> None:
        self._blamed[position] = cause
        if position in self._edits.retyped or position in self._edits.edited:
            old, new = self._edits.before(position), self._new.steps[position]
            cause.followers.append(Follower(self._title(position), types_text(old), types_text(new)))

    def _follow(self, starts: list[int]) -> None:
        """Nearest first. A size can also travel as a value, through tensors whose own type stays."""
        changed, unchanged = deque(starts), deque[tuple[int, Cause]]()
        while changed or unchanged:
            if changed:
                position = changed.popleft()
            else:
                position, cause = unchanged.popleft()
                if position in self._blamed:
                    continue
                self._adopt(position, cause)
            for user, _ in self._new.users[position]:
                if user not in self._blamed and user in self._edits.retyped:
                    self._adopt(user, self._blamed[position])
                    changed.append(user)
                elif user not in self._blamed:
                    unchanged.append((user, self._blamed[position]))

    def _one_sided(self, side: Indexed, positions: list[int], shared: set[str | None], verb: str) -> None:
        """Steps that only one side has: first those of its own signatures and outputs, then layer by layer."""
        if not positions:
            return
        paired = self._edits.backward if side is self._new else self._edits.forward
        causes: dict[int, Cause] = {}
        kept = side.needed_by(at for at in side.returns.values() if at in paired)
        for cause in self.interface:
            change = cause.change
            if change.kind in (f"signature-{verb}", f"output-{verb}"):
                roots = [
                    at
                    for (signature, output), at in side.returns.items()
                    if signature == change.signature and (signature not in shared or output == change.subject)
                ]
                causes.update((at, cause) for at in side.needed_by(roots) if at not in kept and at not in paired)
        for scope, is_layer, members in _groups(side, [at for at in positions if at not in causes], paired):
            change = _group_change(scope, is_layer, [side.steps[at] for at in members], verb)
            cause = self._cause(change, not self._on_path[side].isdisjoint(members))
            causes.update(dict.fromkeys(members, cause))
        for position in positions:
            step, cause = side.steps[position], causes[position]
            if step.types:
                types = (None, types_text(step)) if side is self._new else (types_text(step), None)
                cause.followers.append(Follower(step.title, *types))
            if side is self._new:
                self._blamed[position] = cause
            else:
                for user, _ in side.users[position]:
                    if user in paired and paired[user] not in self._edits.edited and paired[user] not in self._blamed:
                        self._adopt(paired[user], cause)

    def _listed(self) -> list[Change]:
        """An optimizer's slots and a trace's leftovers change with the layers, and would bury them."""
        causes = sorted(self._found.values(), key=lambda cause: _rank(cause.change.kind))
        inside = [cause.finished() for cause in causes if cause.on_path]
        outside = [cause for cause in causes if not cause.on_path]
        if not outside or not (inside or self.interface):
            return inside + [cause.finished() for cause in outside]
        followers = [follower for cause in outside for follower in _as_followers(cause)]
        change = Change("cause", "unused-changed", "", "variables or nodes that no signature needs changed too")
        return [*inside, Cause(change, followers).finished()]


def _rank(kind: str) -> int:
    first = ("layer-added", "layer-removed", "weight-changed", "list-changed")
    return first.index(kind) if kind in first else len(first)


def _as_followers(cause: Cause) -> Iterator[Follower]:
    if cause.change.old is not None or not cause.followers:
        yield Follower(cause.change.subject, cause.change.old, cause.change.new)
    yield from cause.followers


def _groups(side: Indexed, positions: list[int], paired: Iterable[int]) -> Iterator[tuple[str, bool, list[int]]]:
    """Each group's scope, whether all of that scope is in it, and its steps."""
    steps, loose = side.steps, set(positions)
    shared = {prefix for scope in {scope_of(steps[at].title) for at in paired} for prefix in _prefixes(scope)}
    keys: dict[int, tuple[str, int | None]] = {}
    for position in positions:
        scope = scope_of(steps[position].title)
        own = next((prefix for prefix in _prefixes(scope) if prefix not in shared), None)
        keys[position] = (scope, side.layers[position]) if own is None else (own, None)
    groups: dict[tuple[str, int | None], list[int]] = {}
    for position in positions:
        users = (user for user, _ in side.users[position] if user in loose) if steps[position].op in WEIGHTS else ()
        groups.setdefault(keys[next(iter(users), position)], []).append(position)
    for (scope, layer), members in groups.items():
        yield scope, layer is None, members


def _prefixes(scope: str) -> list[str]:
    parts = scope.split("/") if scope else []
    return ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _group_change(scope: str, is_whole_scope: bool, steps: list[Step], verb: str) -> Change:
    ops = Counter(step.op for step in steps if step.op not in WEIGHTS and step.op != EFFECTS)
    weights = [f"{step.title} {types_text(step).removeprefix('variable of ')}" for step in steps if step.op in WEIGHTS]
    named = _some([op if count == 1 else f"{count} {op}" for op, count in ops.items()], _SHOWN_OPS)
    details = "; ".join(filter(None, [named, _some(weights, _SHOWN_WEIGHTS)])) or "side effects"
    if ops and scope and (is_whole_scope or weights):
        return Change("cause", f"layer-{verb}", scope, f"layer {scope} {verb}: {details}")
    if weights and not ops:
        return Change("cause", f"weight-{verb}", steps[0].title, f"weight {verb}: {details}")
    subject = next((step.title for step in steps if step.op not in WEIGHTS), scope)
    return Change("cause", f"ops-{verb}", subject, f"{verb} at {subject}: {details}")


def _some(items: list[str], limit: int) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit} more" if len(items) > limit else "")
