"""Proves or refutes what a config promises of a model's outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tfshape.checks.findings import located
from tfshape.checks.promised import Subject, sizes_by_name, subjects_of
from tfshape.engine.analysis import Analysis, Entry
from tfshape.model.model import MetaGraph
from tfshape.model.names import suggestion
from tfshape.query.constraints import EntryConstraints
from tfshape.query.paths import Paths
from tfshape.query.scopes import PASS_THROUGH, Scope, Step, Value
from tfshape.types.compare import Condition, Truth, at_least, equal
from tfshape.types.contracts import Contract, Promise
from tfshape.types.dims import mentioned, substitute
from tfshape.types.expr import UNKNOWN, Dim
from tfshape.types.findings import Finding, TfshapeError
from tfshape.types.named_tuple import NamedTuple
from tfshape.types.parse import BadFormula, parse_expression
from tfshape.types.solver import Domain, Example
from tfshape.types.symbols import Site, by_age
from tfshape.types.tensor import Type, symbols_in


class _Breach(NamedTuple):
    is_proved: bool
    reason: str


def contract_findings(analysis: Analysis, contract: Contract, others: Sequence[MetaGraph] = ()) -> Iterator[Finding]:
    """One for each output that may not keep its promise. Raises TfshapeError for a name that the model lacks.

    The analysis must rest on no records. `others` are the model's further MetaGraphs, which may have an output instead.
    """
    for promise in contract.promises:
        subjects = [
            (each, sizes_by_name(analysis, each.entry, contract)) for each in subjects_of(analysis, promise, others)
        ]
        # Signatures may share an output's key, but not the inputs that the promise speaks of.
        concerned = [(subject, sizes) for subject, sizes in subjects if sizes.keys() >= set(promise.names)]
        is_given = {dim for _, dims in contract.inputs for dim in dims} >= set(promise.names)
        if subjects and not concerned and not (is_given and analysis.options.signature):
            raise _unknown_size(promise, subjects[0][1])
        for subject, sizes in concerned:
            if breaches := list(_breaches(analysis, subject, promise, sizes)):
                yield _finding(analysis, subject, promise, max(breaches, key=lambda breach: breach.is_proved))


def _unknown_size(promise: Promise, sizes: dict[str, list[Dim]]) -> TfshapeError:
    name = next(name for name in promise.names if name not in sizes)
    known = f"the names are: {', '.join(sizes)}" if sizes else 'name it in inputs, as in { tokens = "batch,time" }'
    return TfshapeError(
        f"the contract of {promise.output} has the size {name}, which none of its inputs has; "
        + suggestion(name, sizes, known)
    )


def _breaches(analysis: Analysis, subject: Subject, promise: Promise, sizes: dict[str, list[Dim]]) -> Iterator[_Breach]:
    constraints = EntryConstraints(Paths(analysis), subject.entry)
    tensor = constraints.type_at(subject.slot)
    if promise.dtype not in (None, tensor.dtype):
        yield _Breach(True, "the dtypes differ") if tensor.dtype else _Breach(False, "its dtype is not known")
    if promise.dims is None:
        return
    if tensor.shape is None or len(tensor.shape) != len(promise.dims):
        yield _Breach(False, "its rank is not known") if tensor.shape is None else _Breach(True, "the ranks differ")
        return
    domain = _valid_sizes(subject.entry, constraints, sizes)
    for axis, (actual, text) in enumerate(zip(tensor.shape, promise.dims, strict=True)):
        if text != "?" and (breach := _dim_breach(domain, constraints, actual, _promised_dim(text, sizes))):
            yield breach._replace(reason=f"axis {axis} {breach.reason}")


def _promised_dim(text: str, sizes: dict[str, list[Dim]]) -> Dim:
    try:
        return parse_expression(text, lambda name: sizes[name][0])
    except BadFormula:  # it divides by a size that is fixed at 0
        return UNKNOWN


def _valid_sizes(entry: Entry, constraints: EntryConstraints, sizes: dict[str, list[Dim]]) -> Domain:
    """Those that meet the signature's requirements, and have one size for each name."""
    required: list[Truth] = [*constraints.conditions]
    required += [equal(first, other) for first, *rest in sizes.values() for other in rest]
    fed = [entry.summary.types[slot] for slot in entry.inputs.values()]
    symbols = symbols_in(fed) | {symbol for truth in required for symbol in mentioned(truth)}
    return Domain(by_age(symbols), [truth for truth in required if isinstance(truth, Condition)])


def _dim_breach(domain: Domain, constraints: EntryConstraints, actual: Dim, promised: Dim) -> _Breach | None:
    if UNKNOWN in (actual, promised):
        return _Breach(False, "is not known")
    if isinstance(actual, int) and isinstance(promised, int):
        return None if actual == promised else _Breach(True, f"is {actual}, not {promised}")
    claim = equal(actual, promised)
    answer = domain.check(claim, [at_least(actual, 0)] if _is_from_inputs(actual) else [])
    if answer is True:
        return None
    if answer is None and claim is False:
        return _Breach(True, f"is never {promised}")
    if answer is None:
        return _Breach(False, f"may not be {promised}" if _is_from_inputs(actual) else "depends on the data")
    contrast = f"is {substitute(actual, answer)}, not {substitute(promised, answer)}, for {_sizes_text(answer)}"
    is_empty = any(size == 0 for symbol, size in answer.items() if symbol.kind == "input")
    if is_empty and claim is not False and not constraints.complete:
        return _Breach(False, f"{contrast}, if the model takes such an empty input")
    return _Breach(True, contrast)


def _is_from_inputs(dim: Dim) -> bool:
    return all(symbol.kind in ("input", "value") for symbol in mentioned(dim))


def _sizes_text(example: Example) -> str:
    return ", ".join(f"{symbol} = {size}" for symbol, size in example.items()) or "any input"


def _finding(analysis: Analysis, subject: Subject, promise: Promise, breach: _Breach) -> Finding:
    value = Value(Scope.of_entry(analysis, subject.entry), subject.slot)
    step, tensor = _maker(value), value.type
    promised = (promise.dtype or "") + ("[*]" if promise.dims is None else f"[{', '.join(promise.dims)}]")
    message = f"the output {subject.name} is promised as {promised}, but is {Type(tensor.dtype, tensor.shape)}"
    site = step.site if step else Site(None, subject.name, "")
    if breach.is_proved:
        finding = Finding("contract-broken", "error", f"{message}: {breach.reason}", site)
    else:
        finding = Finding("contract-unproved", "warning", f"{message}: {breach.reason}", site)
    return located(finding, step.scope if step else value.scope)


def _maker(value: Value) -> Step | None:
    """The node that computes an output, inside the calls that wrap it."""
    step = value.producer
    while step and step.is_well_formed:
        calls = [call for call in step.scope.calls_at(step.node) if call.role == "call"]
        if calls:
            value = step.scope.enter(step.node, calls[0]).result(value.position)
        elif step.op in PASS_THROUGH:
            value = step.input(value.position)
        if value.producer in (None, step):
            break
        step = value.producer
    return step
