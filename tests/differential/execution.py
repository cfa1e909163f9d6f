"""Runs a sample's kernels and collects what they gave."""

import re
from typing import NamedTuple

from tests.differential.graphs import functions_of, inputs_bytes, steps_bytes
from tests.differential.worker import CRASHED, Failure, ask
from tests.rules.notation import Program
from tests.rules.program import resolve, resolved_function
from tfshape.oracle.hazards import hazard_of
from tfshape.types.dtypes import INTEGER_RANGES
from tfshape.types.tensor import Type

_READABLE = {*INTEGER_RANGES, "bool", "string", "float32", "float64"}


class Real(NamedTuple):
    shape: tuple
    value: list | None = None
    length: int | None = None  # of a list or dataset
    items: tuple = ()  # for each item, the shapes of its components


def execute(sample, steps, outputs, inferred):
    """A Real for each output that can be observed, or a Failure. `inferred` tells what is worth a look."""
    _require_harmless(sample)
    nodes = {node.name: node for node in sample.resolved.nodes}
    probes, dtypes, fetches, follow_ups = Program(), {}, {}, {}
    for name, index in outputs:
        spec, key = nodes[name].spec, f"{name}_{index}"
        if spec.outputs.dtypes[index].endswith("_ref") and not nodes[name].inputs and spec.dtypes[index] != "string":
            continue  # a variable that has no value yet
        claims = [tensors[name][index] for tensors in inferred]
        dtypes[key] = spec.dtypes[index]
        fetches[name, index, "shape"] = "probe_" + probes.add(None, "Shape", key, {"out_type": "int64"}), 0
        if dtypes[key] in _READABLE and any(claim.value is not None for claim in claims):
            fetches[name, index, "value"] = name, index
        handle = claims[0].handle if claims else None
        if handle is None or dtypes[key] != "variant" or claims[0].shape != ():
            continue
        types = [element.dtype for element in handle.elements]
        if handle.kind == "list":
            fetches[name, index, "length"] = "probe_" + probes.add(None, "TensorListLength", key), 0
        if handle.kind in ("list", "dataset") and types and all(types):
            follow_ups[name, index] = _item_probes(probes, key, handle.kind, types)
    graph = steps + _probe_bytes(probes, dtypes, sample.resolved.producer)
    # Where nothing is known of the inputs, the shape function has the least chance to keep them from the kernel.
    loose = {name: Type(tensor.dtype) for name, tensor in sample.tensors.items()}
    shaped = {name: Type(tensor.dtype, tensor.shape) for name, tensor in sample.tensors.items()}
    request = (
        [inputs_bytes(types) + graph for types in (loose, shaped)],
        {name: tuple(tensor[:3]) for name, tensor in sample.tensors.items()},
        [sample.resolved.nodes[-1].name],
        list(fetches.values()),
        list(follow_ups.values()),
    )
    answer = ask("execute", *request)
    if answer == CRASHED and sample.plain:
        answer = ask("execute", *request)  # an earlier sample may have spoilt the worker's memory
    if isinstance(answer, Failure):
        return answer
    got, followed = dict(zip(fetches, answer[0], strict=True)), dict(zip(follow_ups, answer[1], strict=True))
    reals = {}
    for output in outputs:
        if (*output, "shape") in got:
            items, ended = followed.get(output, ((), False))
            length = got.get((*output, "length"), [len(items) if ended else None])[0]
            reals[output] = Real(tuple(got[*output, "shape"]), got.get((*output, "value")), length, items)
    return reals


def _item_probes(probes, key, kind, types):
    if kind == "list":
        item = probes.add(None, "TensorListGetItem", f"{key};[];=-1", {"element_dtype": types[0]})
        start, index = None, probes.steps[-1].inputs[1].name
    else:
        names = {"shared_name": key, "container": "", "output_types": types}
        iterator = probes.add(None, "IteratorV2", "", names)
        start, index = "probe_" + probes.add(None, "MakeIterator", f"{key};{iterator}"), None
        item = probes.add(None, "IteratorGetNext", iterator)
    shapes = [probes.add(None, "Shape", f"{item}:{position}") for position in range(len(types))]
    return start, index and "probe_" + index, [("probe_" + shape, 0) for shape in shapes]


def _probe_bytes(probes, dtypes, producer):
    resolved = resolve(probes, {}, dtypes)

    def renamed(ref):
        if ref.name not in dtypes:
            return ref._replace(name="probe_" + ref.name)
        name, _, index = ref.name.rpartition("_")
        return ref._replace(name=name, index=int(index))

    nodes = [n._replace(name="probe_" + n.name, inputs=list(map(renamed, n.inputs))) for n in resolved.nodes]
    leaves = {"probe_" + name: Type("int32", (), (-1,) if leaf.mode else None) for name, leaf in probes.leaves.items()}
    return inputs_bytes(leaves) + steps_bytes(resolved._replace(nodes=nodes, producer=producer), in_order=False)


def _require_harmless(sample):
    bodies = [resolved_function(name) for name in functions_of(sample.resolved)]
    specs = [node.spec for resolved in (sample.resolved, *(body for body, _ in bodies)) for node in resolved.nodes]
    hazards = {hazard_of(spec.op, spec.attrs) for spec in specs} - {None}
    if hazards - {"files"}:
        raise ValueError(f"an op that reaches {' and '.join(hazards - {'files'})} is never run: waive the kernel")
    if hazards:
        texts = [element for tensor in sample.tensors.values() for element in tensor.elements]
        texts += [element for _, constants in bodies for tensor in constants.values() for element in tensor.value or ()]
        for value in (value for spec in specs for value in spec.attrs.values()):
            texts += value if type(value) is tuple else [value]
        for text in (text.encode() if isinstance(text, str) else text for text in texts):
            if isinstance(text, bytes) and re.search(rb"^/|^file:|://|\.\.(/|$)", text):
                raise ValueError(f"{text} may name a file outside the temporary folder")
