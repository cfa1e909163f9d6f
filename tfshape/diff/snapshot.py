"""A Description as text, and back. docs/diff.md describes the format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from tfshape.diff.description import (
    Calling,
    DenseShape,
    Description,
    Fault,
    FlatNode,
    GraphDescription,
    Interface,
    Operand,
    Port,
    Sizes,
    StoredFinding,
    dims_text,
)
from tfshape.diff.printer import escaped, unescaped
from tfshape.files.encoding import decode_text
from tfshape.types.findings import TfshapeError
from tfshape.types.parse import BadFormula, split_dims

VERSION = 1
SUFFIX = ".tfshape"
MAGIC = "tfshape snapshot "

HEAD_BYTES = 128  # enough for `is_snapshot`
_PREVIOUS = "^"
_PORT = r"(\S+): (\S+?)\[(.*)\](?: = (\w+))?( optional)?"
_STEP = r"%(\S+) = ([^\s(]+)\(([^()]*)\)((?: [^\s=]+=\S+)*)(?: after ((?:[%^]\S* ?)+?))?(?: -> (.+))?"


def is_snapshot(head: bytes) -> bool:
    return decode_text(head[:HEAD_BYTES]).startswith(MAGIC)


def snapshot_text(description: Description) -> str:
    lines = [f"{MAGIC}{VERSION}"]
    for part in description.parts:
        lines += ["", " ".join(["graph", *map(escaped, part.tags)])]
        for key, interface in part.interfaces.items():
            lines += ["", "signature" if key is None else f"signature {escaped(key)}"]
            lines += [f"  {line}" for line in _interface_lines(interface)]
        findings = [
            f"finding {' '.join(map(escaped, finding.comparison_key(with_label=True)))}" for finding in part.findings
        ]
        functions = [f"function {escaped(label)} {digest}" for label, digest in part.functions]
        for section in (findings, list(_step_lines(part.steps)), functions):
            lines += ["", *section] if section else []
    return "\n".join([*lines, "", "end", ""])


def _interface_lines(interface: Interface) -> Iterator[str]:
    if calling := interface.calling:
        yield " ".join(["callable", *map(escaped, (calling.path, *calling.parameters))])
        yield from (f"constant {escaped(name)} {escaped(text)}" for name, text in calling.constants)
    if interface.method:
        yield f"method {escaped(interface.method)}"
    for word, ports in (("input", interface.inputs), ("output", interface.outputs)):
        for key, port in ports.items():
            yield f"{word} {escaped(key)}: {port.text}{port.value and ' = ' + port.value}{' optional' * port.optional}"
    for side, name, kind, dims in interface.dense_shapes:
        yield f"dense_shape {side} {escaped(name)}: {kind}{dims_text(dims)}"
    yield from (f"requires {condition}" for condition in interface.requires)
    for code, op, always in interface.faults:
        yield f"fails {'always' if always else 'sometimes'} {escaped(code)} {escaped(op)}"


def _step_lines(steps: list[FlatNode]) -> Iterator[str]:
    """Steps go by their labels, not their positions, so that an inserted layer leaves most other lines as they are."""
    seen: Counter[str] = Counter()
    names = []
    for step in steps:
        seen[step.label] += 1
        names.append(escaped(step.label) + (f"#{seen[step.label]}" if seen[step.label] > 1 else ""))

    def reference(source: int, user: int, port: int = 0) -> str:
        scope, _, leaf = names[source].rpartition("/")
        name = f"/{leaf}" if scope and scope == names[user].rpartition("/")[0] else names[source]
        return (_PREVIOUS if source == user - 1 else f"%{name}") + (f":{port}" if port else "")

    for position, step in enumerate(steps):
        operands = [o if isinstance(o, str) else reference(o[0], position, o[1]) for o in step.operands]
        words = [f"%{names[position]} = {step.op}({', '.join(operands)})", *step.attrs]
        if step.after:
            words += ["after", *(reference(source, position) for source in step.after)]
        yield " ".join(words + (["->", "; ".join(step.types)] if step.types else []))


def parse_snapshot(data: bytes, path: str) -> Description:
    lines = decode_text(data).rstrip().split("\n")
    version = lines[0].removeprefix(MAGIC).strip()
    if version != str(VERSION):
        if re.fullmatch(r"[1-9][0-9]{0,5}", version):
            raise TfshapeError(f"{path}: this snapshot is of format {version}; upgrade tfshape, which reads {VERSION}")
        raise _damaged(path, "line 1 names no format")
    if lines[-1] != "end":
        raise _damaged(path, "its last line is not `end`")
    readers: list[_PartReader] = []
    try:
        for number, line in enumerate(lines[1:-1], 2):
            word, _, rest = line.strip().partition(" ")
            try:
                if word == "graph":
                    readers.append(_PartReader(tuple(map(unescaped, rest.split()))))
                elif word:
                    readers[-1].read(word, rest)
            except (ValueError, LookupError, BadFormula):
                raise _damaged(path, f"line {number} makes no sense") from None
        parts = [reader.finish() for reader in readers]
    except KeyError as error:
        raise _damaged(path, f"it has no step {error.args[0]}") from None
    if not parts:
        raise _damaged(path, "it holds no graph")
    return Description(parts, stored=True)


def _damaged(path: str, cause: str) -> TfshapeError:
    return TfshapeError(f"{path}: the snapshot is damaged ({cause}); write it again with `tfshape snapshot`")


class _PartReader:
    def __init__(self, tags: tuple[str, ...]) -> None:
        self._tags = tags
        self._interfaces: dict[str | None, Interface] = {}
        self._findings: list[StoredFinding] = []
        self._functions: list[tuple[str, str]] = []
        self._steps: dict[str, tuple[str, ...]] = {}
        self._sizes = Sizes({})

    def read(self, word: str, rest: str) -> None:
        if word.startswith("%"):
            name, *fields = _groups(_STEP, f"{word} {rest}")
            if name in self._steps:
                raise ValueError(name)
            self._steps[name] = tuple(fields)
        elif word == "signature":
            self._interfaces[unescaped(rest) if rest else None] = Interface({}, {})
            self._sizes = Sizes({})
        elif word == "finding":
            severity, code, op, label = map(unescaped, rest.split())
            self._findings.append(StoredFinding(severity, code, op, label))
        elif word == "function":
            label, digest = rest.split()
            self._functions.append((unescaped(label), digest))
        else:
            key = list(self._interfaces)[-1]
            self._interfaces[key] = self._extended(self._interfaces[key], word, rest)

    def finish(self) -> GraphDescription:
        positions = {name: position for position, name in enumerate(self._steps)}

        def operand(text: str, user: str) -> Operand:
            if not text.startswith(("%", _PREVIOUS)):
                return text
            name, port = _groups(r"%?(.*?)(?::([0-9]{1,9}))?", text)
            if name == _PREVIOUS and positions[user]:
                return positions[user] - 1, int(port or 0)
            return positions[user.rpartition("/")[0] + name if name.startswith("/") else name], int(port or 0)

        steps = [
            FlatNode(
                op,
                tuple(attrs.split()),
                tuple(operand(text, name) for text in operands.split(", ") if text),
                tuple(int(operand(text, name)[0]) for text in after.split() if text[0] in "%^"),
                tuple(types.split("; ")) if types else (),
                unescaped(name.partition("#")[0]),
            )
            for name, (op, operands, attrs, after, types) in self._steps.items()
        ]
        return GraphDescription(self._tags, self._interfaces, steps, tuple(self._functions), tuple(self._findings))

    def _extended(self, interface: Interface, word: str, rest: str) -> Interface:
        if word in ("input", "output"):
            key, dtype, dims, value, optional = _groups(_PORT, rest)
            port = Port(dtype, None if dims == "*" else split_dims(dims), bool(optional), value)
            if word == "input":
                self._sizes.declare(port)
            for dim in port.dims or ():
                self._sizes.dim(dim)
            (interface.inputs if word == "input" else interface.outputs)[unescaped(key)] = port
            return interface
        if word == "requires":
            self._sizes.condition(rest)
            return interface._replace(requires=(*interface.requires, rest))
        if word == "fails":
            when, code, op = map(unescaped, rest.split())
            return interface._replace(faults=(*interface.faults, Fault(code, op, when == "always")))
        if word == "dense_shape":
            side, name, kind, dims = _groups(r"(input|output) (\S+): (\w+)\[(.*)\]", rest)
            whole = DenseShape(side, unescaped(name), kind, None if dims == "*" else split_dims(dims))
            return interface._replace(dense_shapes=(*interface.dense_shapes, whole))
        if word == "callable":
            path, *parameters = map(unescaped, rest.split())
            return interface._replace(calling=Calling(path, tuple(parameters), ()))
        if word == "constant" and (calling := interface.calling):
            name, text = map(unescaped, rest.split())
            return interface._replace(calling=calling._replace(constants=(*calling.constants, (name, text))))
        if word == "method":
            return interface._replace(method=unescaped(rest))
        raise ValueError(word)


def _groups(pattern: str, text: str) -> tuple[str, ...]:
    match = re.fullmatch(pattern, text)
    if match is None:
        raise ValueError(text)
    return match.groups("")
