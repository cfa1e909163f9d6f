"""Each warm-up request against its signature. One that fails stops the version from loading."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from tfshape.checks.serving.calls import called_with, new_error
from tfshape.engine.analysis import Analysis, Entry
from tfshape.files.discovery import some_of
from tfshape.files.warmup import WarmupRequest
from tfshape.model.model import Signature
from tfshape.query.constraints import signature_requirements
from tfshape.types.compare import Condition
from tfshape.types.dims import substitute_truth
from tfshape.types.expr import Dim, sole_atom
from tfshape.types.findings import Finding
from tfshape.types.shapes import same_shape, shape_text, static_dims
from tfshape.types.symbols import Site, Symbol

_MAX_ANALYSES = 4  # further shapes are held against the signature's requirements alone
_MAX_FINDINGS = 3
_OUTPUTS = {"Classify": {"classes", "scores"}, "Regress": {"outputs"}}


def failing_requests(analysis: Analysis, requests: list[WarmupRequest]) -> Iterator[Finding]:
    """One finding for each of the first few signatures that a request fails on."""
    checker = _Checker(analysis)
    failures: dict[str, list[tuple[WarmupRequest, str]]] = {}
    for request in requests:
        if problem := checker.problem(request):
            failures.setdefault(request.signature, []).append((request, problem))
    for key, ((request, problem), *others) in list(failures.items())[:_MAX_FINDINGS]:
        message = f"warm-up request {request.record} {problem}"
        message += f"; {len(others):,} more fail{'s' * (len(others) == 1)}" if others else ""
        entry = key if key in analysis.meta.in_file.signatures else None
        yield Finding("serving-warmup", "error", message, Site(None, "", ""), entry=entry)


class _Checker:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._known: dict[object, str | None] = {}
        self._analyses = 0

    def problem(self, request: WarmupRequest) -> str | None:
        """The rest of a sentence about the request."""
        cache_key = *request[1:3], tuple(request.inputs.items()), request.outputs
        if cache_key not in self._known:
            self._known[cache_key] = self._problem(request)
        return self._known[cache_key]

    @cached_property
    def _requirements(self) -> dict[str | None, list[Condition]]:
        return {key: each.conditions for key, each in signature_requirements(self._analysis).items()}

    def _problem(self, request: WarmupRequest) -> str | None:
        signatures = self._analysis.meta.in_file.signatures
        if request.method in ("SessionRun", "PredictStreamed"):
            return f"is a {request.method} log, which a server does not replay"
        if request.signature not in signatures:
            return f"calls the signature {request.signature}, but the model has {some_of(signatures) or 'none'}"
        signature, entry = signatures[request.signature], self._analysis.signatures.get(request.signature)
        problem = _key_problem(request, signature) or _type_problem(request, signature)
        if problem or entry is None:
            return problem
        return self._unmet_requirement(request, entry) or self._failing_node(request)

    def _unmet_requirement(self, request: WarmupRequest, entry: Entry) -> str | None:
        sizes: dict[Symbol, Dim] = {}
        for name, sent in request.inputs.items():
            taken = entry.summary.types[entry.inputs[name]]
            if same_shape(taken.shape, sent.shape) is False:
                return None  # the analysis is of other sizes, which the user gave
            axes = zip(taken.shape or (), sent.shape or (), strict=False)
            for dim, size in (*axes, *zip(taken.value or (), sent.value or (), strict=False)):
                if isinstance(symbol := sole_atom(dim), Symbol) and sizes.setdefault(symbol, size) != size:
                    return None
        for condition in self._requirements.get(entry.key, ()):
            if substitute_truth(condition, sizes) is False:
                return f"sends {_sent(request)}, but {entry.key} requires {condition}"
        return None

    def _failing_node(self, request: WarmupRequest) -> str | None:
        """What no requirement can say: an input of unknown rank, or a branch that the sizes decide."""
        self._analyses += 1
        if self._analyses > _MAX_ANALYSES or request.outputs:
            return None
        shapes = {name: dims for name, sent in request.inputs.items() if (dims := static_dims(sent.shape)) is not None}
        special = called_with(self._analysis, request.signature, shapes)
        error = special and new_error(self._analysis, special)
        return error and f"sends {_sent(request)}, and then {error.site.node} fails: {error.message}"


def _key_problem(request: WarmupRequest, signature: Signature) -> str | None:
    key = request.signature
    if request.method in _OUTPUTS:
        wanted = _OUTPUTS[request.method]
        if list(signature.inputs) != ["inputs"] or wanted.isdisjoint(signature.outputs):
            needs = f"one input, named inputs, and an output named {' or '.join(sorted(wanted))}"
            return f"is a {request.method} call, for which {key} would need {needs}"
        return "holds no example" if request.inputs["inputs"].shape == (0,) else None
    if extra := [name for name in request.inputs if name not in signature.inputs]:
        return f"sends {some_of(extra)}, but the inputs of {key} are {some_of(signature.inputs) or 'none'}"
    if left_out := [name for name in signature.inputs if name not in request.inputs and name not in signature.optional]:
        return f"leaves out {some_of(left_out)}, which {key} needs"
    if unknown := [name for name in request.outputs if name not in signature.outputs]:
        return f"asks for {some_of(unknown)}, but the outputs of {key} are {some_of(signature.outputs)}"
    return None


def _type_problem(request: WarmupRequest, signature: Signature) -> str | None:
    for name, sent in request.inputs.items():
        declared = signature.inputs[name].declared
        if declared.dtype not in (None, sent.dtype) or same_shape(declared.shape, sent.shape) is False:
            return f"sends {name} as {sent}, but {request.signature} takes {declared}"
    return None


def _sent(request: WarmupRequest) -> str:
    return some_of(f"{name} as {shape_text(sent.shape)}" for name, sent in request.inputs.items())
