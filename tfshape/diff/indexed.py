"""One side's steps, with the look-ups that matching and explaining need."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from tfshape.diff.description import INPUT_MARK, RETURN, WEIGHTS, Step
from tfshape.diff.spelling import unescaped

CONTROL = -1  # in place of an operand's position


class Indexed:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps

    @cached_property
    def returns(self) -> dict[tuple[str | None, str], int]:
        """By signature and output."""
        found = {}
        for position, step in enumerate(self.steps):
            if step.op == RETURN:
                attrs = {name: unescaped(value) for name, _, value in (attr.partition("=") for attr in step.attrs)}
                found[attrs.get("signature"), attrs.get("output", "")] = position
        return found

    @cached_property
    def sources(self) -> list[list[int]]:
        return [step.sources for step in self.steps]

    @cached_property
    def users(self) -> list[list[tuple[int, int]]]:
        """Each step that takes this one, and as which operand."""
        users: list[list[tuple[int, int]]] = [[] for _ in self.steps]
        for position, step in enumerate(self.steps):
            for role, operand in enumerate(step.operands):
                if not isinstance(operand, str):
                    users[operand[0]].append((position, role))
            for source in step.after:
                users[source].append((position, CONTROL))
        return users

    def outputs_of(self, signature: str | None) -> list[int]:
        return [position for (key, _), position in self.returns.items() if key == signature]

    def needed_by(self, roots: Iterable[int]) -> set[int]:
        """The steps themselves and all that lies before them."""
        found, sources = set(roots), self.sources
        pending = list(found)
        while pending:
            for source in sources[pending.pop()]:
                if source not in found:
                    found.add(source)
                    pending.append(source)
        return found

    def downstream(self, roots: Iterable[int]) -> set[int]:
        """The steps themselves and all that rests on them."""
        found, users = set(roots), self.users
        pending = list(found)
        while pending:
            for user, _ in users[pending.pop()]:
                if user not in found:
                    found.add(user)
                    pending.append(user)
        return found

    def inputs_of(self, positions: Iterable[int]) -> set[str]:
        """The keys of the inputs that these steps take."""
        operands = (operand for position in positions for operand in self.steps[position].operands)
        return {unescaped(o[1:]) for o in operands if isinstance(o, str) and o.startswith(INPUT_MARK)}

    def owners(self, bits: Mapping[str | None, int]) -> list[int]:
        """For each step, the bits of the signatures that need it."""
        masks = [0] * len(self.steps)
        for (signature, _), position in self.returns.items():
            masks[position] = bits.get(signature, 0)
        settled = False
        while not settled:  # a loop's back edge takes another round
            settled = True
            for position in reversed(range(len(masks))):
                for source in self.sources[position]:
                    if masks[position] & ~masks[source]:
                        masks[source] |= masks[position]
                        settled = settled and source < position
        return masks

    @cached_property
    def layers(self) -> list[int]:
        """For each step, the first of its layer. Counters can't be trusted, so a layer ends where its names recur."""
        steps = self.steps
        scopes = [scope_of(step.label) for step in steps]
        layers = list(range(len(steps)))
        for position, step in enumerate(steps):
            for source in self.sources[position]:
                is_neighbour = source < position and scopes[source] == scopes[position]
                if is_neighbour and steps[source].op not in WEIGHTS and steps[layers[source]].label != step.label:
                    layers[position] = layers[source]
                    break
        for position, step in enumerate(steps):
            if step.op in WEIGHTS and self.users[position]:
                layers[position] = layers[self.users[position][0][0]]
        return layers


def scope_of(name: str) -> str:
    return name.rpartition("/")[0]


def skeleton(step: Step) -> tuple[object, ...]:
    """An op and its edges, without attrs, constants and types."""
    edges = [None if isinstance(operand, str) else operand for operand in step.operands]
    return step.op, step.after, *edges
