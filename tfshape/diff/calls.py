"""Whether every call that worked on one signature still works, and gets the same shapes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from tfshape.diff.changes import Change
from tfshape.diff.description import Fault, Interface, Port, Sizes
from tfshape.types.compare import MAYBE, Truth, all_of, at_least, equal
from tfshape.types.dims import mentioned, substitute
from tfshape.types.expr import UNKNOWN, Dim, sole_atom
from tfshape.types.solver import Domain, Example
from tfshape.types.symbols import Symbol

_ONLY_IF_EMPTY = "it shows only for an empty input, which may have failed before too"


class Evidence(NamedTuple):
    """What the graphs say of a signature."""

    changed_outputs: set[str]  # something on the way to them differs
    needed_inputs: Callable[[], set[str]]  # by the outputs that were there before
    takes_empty_inputs: Callable[[], bool]  # whether the old requirements can be trusted to say so
    # Whether the model may have had this requirement or fault before, unknown to whatever described it.
    may_be_old: Callable[[str | Fault], bool]
    specialised: Callable[[Mapping[str, Port]], Interface | None]


class Calls:
    def __init__(self, key: str | None, old: Interface, new: Interface, evidence: Evidence) -> None:
        self._key, self._old, self._new, self._evidence = key, old, new, evidence
        self.inputs = paired_keys(old.inputs, new.inputs)
        self._old_sizes = Sizes(old.inputs)
        symbols = [symbol for dim in self._old_sizes.named.values() if isinstance(symbol := sole_atom(dim), Symbol)]
        self._domain = Domain(symbols, map(self._old_sizes.condition, old.requires))
        self._narrowings: list[Truth] = []  # what a call must meet to get any output from the new side
        self._behaviour = self._for_old_ranks()
        self._new_sizes = self._in_old_sizes(self._behaviour)
        self._is_gone = False  # no old call fits the new inputs

    def changes(self) -> list[Change]:
        old, new = self._old, self._new
        found = [*self._keys("input", old.inputs, new.inputs), *self._inputs(), *self._requirements(), *self._faults()]
        if old.method != new.method:
            before, after = (each.method or "tensorflow/serving/predict" for each in (old, new))
            # Serving's Predict takes a signature of any method.
            found.append(self._change("method-changed", "", "the method", before, after, bool(old.method)))
        found += self._keys("output", old.outputs, new.outputs)
        never_worked = any(fault.always for fault in old.faults)
        has_stopped = self._is_gone or never_worked or len(new.faults) > len(old.faults)
        for key, port in old.outputs.items():
            change = self._output(key, port) if key in new.outputs else None
            if change and change.kind == "output-shape-changed" and never_worked:
                change = replace(change, breaking=False)
            if change and not (change.undecided and has_stopped):
                found.append(change)
        return found

    def _change(
        self, kind: str, subject: str, lead: str, old: str | None, new: str | None, breaks: bool | None, why: str = ""
    ) -> Change:
        """`breaks` is None where that is undecided."""
        message = f"{lead}: {old} -> {new}" if old and new and old != new else f"{lead}: {old or new}"
        message += f" ({why})" if why else ""
        return Change("interface", kind, subject, message, bool(breaks), breaks is None, self._key, old=old, new=new)

    def _for_old_ranks(self) -> Interface:
        """An input of unknown rank has no sizes to speak of, so the new side is analysed for the old shapes."""
        old, new = self._old.inputs, self._new.inputs
        opened = {key: old[key] for key in old if key in new and new[key].dims is None and old[key].dims is not None}
        return (opened and self._evidence.specialised(opened)) or self._new

    def _in_old_sizes(self, new: Interface) -> Sizes:
        sizes = Sizes(new.inputs)
        sizes.named = dict.fromkeys(sizes.named, UNKNOWN)
        for before, after in self.inputs.items():
            old, port = self._old.inputs[before], new.inputs[after]
            pairs = [(old.value, port.value)] if old.value else []
            if old.dims is not None and port.dims is not None and len(old.dims) == len(port.dims):
                pairs += zip(old.dims, port.dims, strict=True)
            sizes.named.update((name, self._old_sizes.dim(dim)) for dim, name in pairs if name in sizes.named)
        return sizes

    def _keys(self, noun: str, old: Mapping[str, Port], new: Mapping[str, Port]) -> Iterator[Change]:
        paired = paired_keys(old, new)
        for key, port in old.items():
            if key not in paired:
                yield self._change(f"{noun}-removed", key, f"{noun} {key} removed", port.text, None, True)
            elif paired[key] != key:
                yield self._change(f"{noun}-renamed", paired[key], f"{noun} renamed", key, paired[key], True)
        taken = set(paired.values())
        for key, port in new.items():
            if key not in taken:
                # Who runs a bare graph feeds only what the tensors that they fetch need.
                is_needed = noun == "input" and (self._key is not None or key in self._evidence.needed_inputs())
                breaks = is_needed and not port.optional
                lead = f"{'required ' if breaks else ''}{noun} {key} added"
                yield self._change(f"{noun}-added", key, lead, None, port.text, breaks)

    def _inputs(self) -> Iterator[Change]:
        for before, key in self.inputs.items():
            old, new, lead = self._old.inputs[before], self._new.inputs[key], f"input {key}"
            if old.dtype != new.dtype:
                breaks = None if "?" in (old.dtype, new.dtype) else True
                yield self._change("input-dtype-changed", key, lead, old.text, new.text, breaks)
            if old.optional != new.optional:
                words = ("optional", "required") if old.optional else ("required", "optional")
                yield self._change(f"input-now-{words[1]}", key, lead, *words, old.optional)
            if _declared(old) != _declared(new):
                yield self._input_shape(key, old, new)

    def _input_shape(self, key: str, old: Port, new: Port) -> Change:
        claim: Truth = new.dims is None
        if old.dims is not None and new.dims is not None and len(old.dims) == len(new.dims):
            fixed = [(dim, int(size)) for dim, size in zip(old.dims, new.dims, strict=True) if size.isdigit()]
            claim = all_of(*(equal(self._old_sizes.dim(dim), size) for dim, size in fixed))
        self._is_gone = self._is_gone or claim is False
        self._narrowings.append(claim)
        answer = claim is not False and self._domain.check(claim)
        if answer is True and claim is True:
            return self._change("input-widened", key, f"input {key} widened", old.text, new.text, False)
        verb = "changed" if claim is False and old.dims is not None else "narrowed"
        why = "no other size worked before" if answer is True else ""
        breaks = None if answer is None else answer is not True
        return self._change(f"input-{verb}", key, f"input {key} {verb}", old.text, new.text, breaks, why)

    def _requirements(self) -> Iterator[Change]:
        for text in self._behaviour.requires:
            claim = self._new_sizes.condition(text)
            # Of a new input, or one whose rank changed, which is reported as such.
            answer = True if claim is MAYBE else self._domain.check(claim)
            if answer is True:
                continue
            self._narrowings.append(claim)
            breaks, why = None, "it may or may not follow from the old ones"
            if self._evidence.may_be_old(text):
                why = "the snapshot's writer may only have missed it"
            elif isinstance(answer, dict) and not self._surely_worked(answer):
                why = _ONLY_IF_EMPTY
            elif isinstance(answer, dict):
                breaks, why = True, f"a call{_where(answer, ' with', claim)} worked and now fails"
            yield self._change("requirement-added", text, "now requires", None, text, breaks, why)
        for text in self._old.requires:
            if text not in self._behaviour.requires and not self._is_gone and self._is_lifted(text):
                yield self._change("requirement-removed", text, "no longer requires", text, None, False)

    def _is_lifted(self, text: str) -> bool:
        symbols = [symbol for dim in self._old_sizes.named.values() for symbol in mentioned(dim)]
        now = Domain(
            symbols,
            (
                truth
                for truth in (*map(self._new_sizes.condition, self._behaviour.requires), *self._narrowings)
                if truth is not MAYBE
            ),
        )
        return now.check(self._old_sizes.condition(text)) is not True

    def _faults(self) -> Iterator[Change]:
        known = Counter(fault.cause for fault in self._old.faults)
        never_worked = any(fault.always for fault in self._old.faults)
        for fault in self._behaviour.faults:
            known[fault.cause] -= 1
            if known[fault.cause] < 0 or (fault.always and not never_worked):
                lead = "every call now fails" if fault.always else "some calls now fail"
                what = fault.code + (f" at {fault.op}" if fault.op else "")
                breaks, why = (False, "none worked before") if never_worked else (True, "")
                if breaks and self._evidence.may_be_old(fault):
                    breaks, why = None, "the snapshot's writer may only have missed it"  # type: ignore[assignment]
                yield self._change("error-on-path", fault.code, lead, None, what, breaks, why)

    def _output(self, key: str, old: Port) -> Change | None:
        shown, new = self._new.outputs[key], self._behaviour.outputs[key]

        def change(kind: str, breaks: bool | None, why: str = "") -> Change:
            return self._change(f"output-{kind}", key, f"output {key}", old.text, shown.text, breaks, why)

        if old.dtype != new.dtype and "?" not in (old.dtype, new.dtype):
            return change("dtype-changed", True)
        if old.dims is not None and new.dims is not None and len(old.dims) != len(new.dims):
            return change("shape-changed", True)
        is_proved = old.dims is not None and new.dims is not None
        doubt = ""
        is_open = not is_proved  # some dim is not known on both sides
        pairs = zip(old.dims or (), new.dims or (), strict=True) if is_proved else ()
        for before, after in ((self._old_sizes.dim(a), self._new_sizes.dim(b)) for a, b in pairs):
            is_open = is_open or before is UNKNOWN or after is UNKNOWN
            if isinstance(before, int) and isinstance(after, int) and before != after:
                return change("shape-changed", True)
            answer = self._domain.check(
                equal(before, after), [*self._narrowings, at_least(before, 0), at_least(after, 0)]
            )
            if isinstance(answer, dict) and self._surely_worked(answer):
                return change("shape-changed", True, _contrast(before, after, answer))
            if answer is not True and UNKNOWN not in (before, after) and not self._is_kept(before, after):
                doubt = "the two may or may not be equal" if answer is None else _ONLY_IF_EMPTY
        if doubt:
            return change("shape-changed", None, doubt)
        if is_open and key in self._evidence.changed_outputs:
            return change("shape-changed", None, "the way to it changed, and its shape is not fully known")
        if is_open or old.text == shown.text or self._narrowings or self._is_gone:
            return None if old.text == shown.text else change("shape-restated", False)
        return change("shape-restated", False, "equal for every call that worked")

    def _surely_worked(self, sizes: Example) -> bool:
        return 0 not in sizes.values() or self._evidence.takes_empty_inputs()

    def _is_kept(self, before: Dim, after: Dim) -> bool:
        """For the calls that a narrowed signature still takes."""
        if not self._narrowings:
            return False
        return self._domain.within(self._narrowings).check(equal(before, after)) is True


def paired_keys(old: Mapping[str, Port], new: Mapping[str, Port]) -> dict[str, str]:
    """Each old key that is still there, or was renamed: it alone went, of its type, and one of that type came."""
    paired = {key: key for key in old if key in new}
    gone: dict[object, list[str]] = {}
    came: dict[object, list[str]] = {}
    for ports, groups in ((old, gone), (new, came)):
        for key in ports.keys() - paired.keys():
            groups.setdefault((ports[key].dtype, _declared(ports[key])), []).append(key)
    for form, keys in gone.items():
        if len(keys) == len(came.get(form, ())) == 1:
            paired[keys[0]] = came[form][0]
    return dict(sorted(paired.items()))


def _declared(port: Port) -> tuple[str, ...] | None:
    return port.dims and tuple(dim if dim.isdigit() else "?" for dim in port.dims)


def _where(example: Example, lead: str, *formulas: object) -> str:
    symbols = {symbol for formula in formulas for symbol in mentioned(formula)}
    sizes = [f"{symbol} = {size}" for symbol, size in example.items() if symbol in symbols]
    return f"{lead} {', '.join(sizes)}" if sizes else ""


def _contrast(before: Dim, after: Dim, example: Example) -> str:
    return f"{substitute(before, example)} becomes {substitute(after, example)}{_where(example, ' for', before, after)}"
