"""The differential test: every rule against TensorFlow's shape function and CPU kernel.

Cases live in `cases_<family>.py` beside this file, in the notation of `tests/rules/notation.py`:

    from tests.differential.harness import case, each, fn

    case("AddV2 Sub Mul", "[b,n];[n]", "[a,1];[1,c]")                  # several ops, several input lists
    case("ConcatV2", "[b,3];[b,n];=1")
    case("GatherV2", "[n,c];[k]<n;=0")
    case("Conv2D", "[b,h+2,w+2,c];[3,3,c,f]", strides=[1, 2, 2, 1], padding=each("SAME", "VALID"))
    case("Fill", "=[a,b];[]")
    case("ReadVariableOp", "v = VarHandleOp(shape=[n]; dtype=float32) | AssignVariableOp(v;[n]) | v")
    case("MapDataset", "RangeDataset(=0;=n;=1; output_types=[int64])", f=fn("x:int64", "Pack(x;x)"))
    case("QueueEnqueueV2", "q = FIFOQueueV2(component_types=[float32]) | q;[n]",
         then="QueueDequeueV2(q; component_types=[float32])")          # later steps; the op's own name is `out`
    case("CudnnRNN", "...", waive={"kernel": "GPU only"})

Write inputs that are valid for any sizes from 2 to 5 (`h+2`, `2*n`), or narrow them with `where="k <= n"`. From those
the harness makes samples: other sizes, 0 and 1 among them, and inputs with a wrong dim, rank or value. It runs each
sample's kernel, and shows it to the rule and the shape function in several views: known, without values, partly
known, of unknown rank, and symbolic. A problem is one of:

    wrong    the kernel's output contradicts our shape, value, fresh symbol, list, dataset or requirement
    alarm    we raise an error, though TensorFlow imports and runs the graph
    behind   the shape function knows a rank or dim that we don't, and the kernel never contradicts it
    lax      the shape function and the kernel both reject known inputs that we accept
    unstated the kernel fails, though the rule claims to state all its checks (see `rules/completeness.py`)
    crash    the rule raises anything but Mismatch
    useless  no case of the op gives a rank or a handle, or lets a step in `then` know a rank
    case     the case's own inputs don't run

`waive` maps what to leave out to the reason why:

    kernel   never run the op: the shape function alone is the judge
    behind, lax   the shape function is wrong for other inputs than the samples
    empty    no empty inputs
    rank     the rule may know only the ranks of its outputs
    invalid  no spoilt inputs: for a kernel that checks too little and reads out of bounds, or hangs

Kernels run in a worker process, which may crash, inside a temporary folder: name files by relative paths, and make
them in a step (`WriteFile(="a.txt";="text") | ...`). Ops that reach the network or Python are never run, and need the
`kernel` waiver.

    pytest tests/differential -k "array- or Conv2D"   ids are family-Op
    pytest tests/differential -m slow                 ten times the samples; TFSHAPE_SEED picks others
    python -m tests.differential [FAMILY or OP...]    a short report, and how many ops met a kernel
"""

import importlib
import itertools
import sys
from pathlib import Path
from typing import NamedTuple

from tests.rules.notation import Program, fn, split

__all__ = ["case", "each", "fn"]

WAIVERS = ("kernel", "behind", "lax", "empty", "invalid", "rank")


class Case(NamedTuple):
    op: str
    inputs: str
    attrs: dict
    then: str
    where: str
    waive: dict

    def program(self):
        program = Program()
        program.add("out", self.op, self.inputs, self.attrs)
        program.add_steps(split(self.then, "|"))
        return program

    def __str__(self):
        attrs = "".join(f", {name}={getattr(value, 'name', value)!r}" for name, value in self.attrs.items())
        return f"{self.op}({self.inputs}{attrs})"


class each:
    """Makes a case for each of these values of an attr."""

    def __init__(self, *values):
        self.values = values


_cases = {}


def case(ops, /, *inputs, then="", where="True", waive=None, **attrs):
    waive = waive or {}
    if not all(name in WAIVERS and reason for name, reason in waive.items()):
        raise ValueError(f"{ops}: `waive` maps some of {WAIVERS} to a reason")
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    family = frame.f_globals["__name__"].rpartition("cases_")[2]
    choices = [value.values if isinstance(value, each) else (value,) for value in attrs.values()]
    for op, text, values in itertools.product(ops.split(), inputs or [""], itertools.product(*choices)):
        chosen = dict(zip(attrs, values, strict=True))
        _cases.setdefault((family, op), []).append(Case(op, text, chosen, then, where, waive))


def all_cases():
    """Cases by family and op, and the errors of the files that don't load."""
    broken = {}
    for file in sorted(Path(__file__).parent.glob("cases_*.py")):
        try:
            importlib.import_module(f"tests.differential.{file.stem}")
        except Exception as error:  # one family's slip must not hide the other families' results
            broken[file.name] = repr(error)
    return _cases, broken
