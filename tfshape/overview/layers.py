"""Groups operations into a tree of layers, by their name scopes and the functions that they are in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfshape.model.names import MODEL_SCOPES, without_counters
from tfshape.model.ops import ENTERS, SWITCHES
from tfshape.overview.counts import ZERO, Count, add_up
from tfshape.overview.kinds import BLOCK, BRANCH, CONTAINERS, LOOP, REARRANGING, RECURRENT, is_product, kind_of
from tfshape.overview.unfold import FORWARDING, Operation, Path, Source, Tensor, Unfolded, total_macs
from tfshape.overview.weights import Weight, parameters_of

MAX_DEPTH = 32  # deeper name scopes stay with the layer around them

_ENTERING = ENTERS | SWITCHES  # they are named after the op that they bring a tensor to
# The scopes that TensorFlow's own functions open. Nobody thinks of them as layers.
_OP_SCOPE = re.compile(
    r"(Tensordot|einsum|moments|batchnorm|convolution|Conv1D|Gelu|l2_normalize|boolean_mask|zeros|ones|strided_slice"
    r"|assert_\w+?|Assert|TensorArray\w*?|Reshape|BiasAdd|MatMul|Cast)(_\d+)?"
)


class Layer:
    """A part of a model. Its figures include those of the layers inside it."""

    def __init__(self, name: str, operations: list[Operation]) -> None:
        self.name = name  # within its parent
        self.operations = operations  # all that lie in it, in execution order
        self.children: list[Layer] = []  # in execution order; what they leave out has no weights and no cost
        self.parent: Layer | None = None
        self.kind = BLOCK
        self.outputs: list[Tensor] = []  # what is used outside it
        self.weights: list[Weight] = []  # those that no earlier layer reads
        self.shares_weights = False  # it also reads weights that an earlier layer does
        self.parameters: Count = ZERO
        self.macs: Count = ZERO
        self.is_named = True  # by its author; else it is a run of ops that lie directly in a scope

    @property
    def full_name(self) -> str:
        outer = self.parent.full_name if self.parent else ""
        return f"{outer}/{self.name}" if outer else self.name

    @property
    def is_substantial(self) -> bool:
        return bool(self.weights) or self.shares_weights or not self.macs.is_zero

    @property
    def start(self) -> int:
        """The position of its first operation on data."""
        return next((each for each in self.operations if each.source is Source.DATA), self.operations[0]).position

    def __repr__(self) -> str:
        return f"<{self.kind} {self.full_name}>"


class Edge(NamedTuple):
    """A tensor that goes from one layer to another. None stands for the entry's inputs or outputs."""

    source: Layer | None
    target: Layer | None
    tensor: Tensor


def layer_tree(unfolded: Unfolded) -> Layer:
    """The whole entry as a layer without a name, whose children are what `model.summary()` would list."""
    builder = _Builder(unfolded)
    root = builder.layer("", unfolded.operations, 0)
    _open_models(root, unfolded.functions)
    _finish(root)
    return root


def edges_between(layers: list[Layer], unfolded: Unfolded) -> list[Edge]:
    """The data that flows between layers that don't overlap, also by way of operations that lie in none of them."""
    layer_of = {operation: layer for layer in layers for operation in layer.operations}
    origins: dict[Tensor, Sequence[tuple[Layer | None, Tensor]]] = {
        tensor: [(None, tensor)] for tensor in unfolded.inputs
    }
    edges: dict[Edge, None] = {}

    def arriving(tensors: list[Tensor]) -> Iterator[tuple[Layer | None, Tensor]]:
        return (origin for tensor in tensors if tensor.source is Source.DATA for origin in origins.get(tensor, ()))

    for operation in unfolded.operations:
        if (layer := layer_of.get(operation)) is None:
            origins.update(dict.fromkeys(operation.outputs, tuple(dict.fromkeys(arriving(operation.inputs)))))
        else:
            edges.update({Edge(start, layer, t): None for start, t in arriving(operation.inputs) if start is not layer})
            origins.update({tensor: [(layer, tensor)] for tensor in operation.outputs})
    edges.update({Edge(start, None, tensor): None for start, tensor in arriving(unfolded.outputs)})
    return list(edges)


class _Builder:
    def __init__(self, unfolded: Unfolded) -> None:
        self._first_readers = {key: operation for key, (_, operation) in unfolded.weights.items()}
        self._functions = unfolded.functions
        self._results = set(unfolded.outputs)
        self._users: dict[Tensor, list[Operation]] = {}
        for operation in unfolded.operations:
            for tensor in operation.inputs:
                self._users.setdefault(tensor, []).append(operation)
        self._paths = {path: _without_op_scopes(path) for path in {each.path for each in unfolded.operations}}

    def layer(self, name: str, operations: list[Operation], depth: int) -> Layer:
        scopes: dict[str, list[Operation]] = {}
        loose: list[Operation] = []
        for operation in operations:
            path = self._paths[operation.path]
            (scopes.setdefault(path[depth], []) if len(path) > depth else loose).append(operation)
        for inner in [inner for inner, members in scopes.items() if not any(map(_is_telling, members))]:
            loose += scopes.pop(inner)
        is_wrapper = not depth or operations[0].path[:depth] in self._functions or _is_model_name(name)
        if not scopes and not is_wrapper and sum(map(is_product, operations)) < 2:
            return self._measured(Layer(name, operations))
        loose = _adopt_results(scopes, sorted(loose, key=_position))
        layer = Layer(name, operations)
        layer.children = [self.layer(inner, members, depth + 1) for inner, members in scopes.items()]
        layer.children += [self._run(members) for members in self._runs(loose)]
        layer.children.sort(key=lambda child: child.start)
        return self._measured(layer)

    def _run(self, operations: list[Operation]) -> Layer:
        named = next(filter(is_product, operations), None) or next(filter(_is_work, reversed(operations)))
        inner = named.path[len(self._paths[named.path]) :]
        layer = self._measured(Layer(inner[0] if inner else named.node.name.rpartition("/")[2], operations))
        layer.is_named = False
        layer.macs = add_up(each.macs for each in operations)  # a branch node's overlap concerns its whole scope
        return layer

    def _runs(self, loose: list[Operation]) -> list[list[Operation]]:
        """Ops without a scope of their own, as runs. Each begins at a product, a pooling or a layer's output."""
        run_of: dict[Operation | None, list[Operation]] = {}
        runs: list[list[Operation]] = []
        by_op_scope: dict[Path, list[Operation]] = {}
        for operation in loose:
            if operation.source is Source.DATA and operation.node not in operation.scope.summary.calls:
                earlier = [each.producer for each in operation.inputs if each.source is Source.DATA and each.producer]
                op_scope = operation.path[: len(self._paths[operation.path]) + 1]
                run = run_of.get(max(earlier, key=_position, default=None)) or by_op_scope.get(op_scope)
                if run is None or is_product(operation) or "Pool" in operation.node.op:
                    runs.append(run := [])
                run.append(operation)
                run_of[operation] = run
                if op_scope != self._paths[operation.path]:
                    by_op_scope[op_scope] = run
        for operation in reversed(loose):
            if operation not in run_of:
                users = (user for tensor in operation.outputs for user in self._users.get(tensor, ()))
                run = next(filter(None, map(run_of.get, users)), None)
                if run is None and (operation.reads or not operation.macs.is_zero):
                    runs.append(run := [])
                if run is not None:
                    run.append(operation)
                    run_of[operation] = run
        return [sorted(run, key=_position) for run in runs if any(map(_is_work, run))]

    def _measured(self, layer: Layer) -> Layer:
        operations = layer.operations
        inside = set(operations)
        reads = {weight.key: weight for each in operations for weight in each.reads}
        layer.weights = [weight for key, weight in reads.items() if self._first_readers[key] in inside]
        layer.shares_weights = len(layer.weights) < len(reads)
        layer.parameters, layer.macs = parameters_of(layer.weights), total_macs(operations)
        layer.outputs = self._outputs(operations, inside)
        if operations:
            shape = layer.outputs[0].type.shape if layer.outputs else None
            parts = [(each.name, each.kind) for each in layer.children if _is_part(each)]
            layer.kind = kind_of(operations, parts, None if shape is None else len(shape))
        return layer

    def _outputs(self, operations: list[Operation], inside: set[Operation]) -> list[Tensor]:
        data = [tensor for each in operations if each.source is Source.DATA for tensor in each.outputs]
        leaving = [
            tensor
            for tensor in data or [tensor for each in operations for tensor in each.outputs]
            if tensor in self._results or not inside.issuperset(self._users.get(tensor, ()))
        ]
        arrays = [tensor for tensor in leaving if tensor.source is Source.DATA and tensor.type.handle is None]
        return arrays or leaving


def _position(operation: Operation) -> int:
    return operation.position


def _is_telling(operation: Operation) -> bool:
    """Whether a scope with this operation in it is a layer."""
    is_on_data = operation.source is Source.DATA and operation.node.op not in _ENTERING
    return is_on_data or bool(operation.reads) or operation.macs is not ZERO


def _is_work(operation: Operation) -> bool:
    op = operation.node.op
    is_plumbing = op in REARRANGING or op.startswith(("TensorList", "TensorArray", "Assert"))
    is_plumbing = is_plumbing or operation.node in operation.scope.summary.calls
    is_plumbing = is_plumbing or any(scope.startswith("assert_") for scope in operation.path)
    return bool(operation.reads) or not operation.macs.is_zero or (operation.source is Source.DATA and not is_plumbing)


def _is_part(layer: Layer) -> bool:
    """Whether it tells of the layer around it that it is made of layers. A bias that is added apart does not."""
    return layer.is_substantial and (layer.is_named or not layer.macs.is_zero)


def _without_op_scopes(path: Path) -> Path:
    return path[: next((at for at, scope in enumerate(path[:MAX_DEPTH]) if _OP_SCOPE.fullmatch(scope)), MAX_DEPTH)]


def _adopt_results(scopes: dict[str, list[Operation]], loose: list[Operation]) -> list[Operation]:
    """TensorFlow gives a scope's name to its last op, which so lies outside it. Moves those in, and gives the rest."""
    rest = []
    for operation in loose:
        members = scopes.get(operation.node.name.rpartition("/")[2])
        if members and members[-1].position < operation.position and operation.node.op not in FORWARDING:
            members.append(operation)
        else:
            rest.append(operation)
    return rest


def _open_models(root: Layer, functions: set[Path]) -> None:
    """Puts the layers of the model in the place of the scopes and functions that only wrap it."""
    path: Path = ()
    is_in_model = False
    while True:
        candidates = [child for child in root.children if child.is_substantial] or root.children
        if len(candidates) != 1 or not (wrapper := candidates[0]).is_named:
            return
        path = (*path, wrapper.name)
        named = [child for child in wrapper.children if child.is_named and child.kind not in (LOOP, BRANCH)]
        is_layer = wrapper.kind in RECURRENT and not any(child.name != "while" for child in named)
        is_model = _is_model_name(wrapper.name) or wrapper.kind == BLOCK
        if is_in_model:
            is_model = is_model and len(root.children) == 1
        else:
            is_model = is_model or (not is_layer and any(child.kind == wrapper.kind for child in named))
        if not wrapper.children or not (is_model or path in functions):
            return
        is_in_model = path not in functions
        others = [child for child in root.children if child is not wrapper]
        root.children = sorted([*others, *wrapper.children], key=lambda child: child.start)


def _is_model_name(name: str) -> bool:
    return without_counters(name) in MODEL_SCOPES


def _finish(layer: Layer) -> None:
    """Links the tree, and closes the layers whose insides are one layer at most."""
    for child in layer.children:
        child.parent = layer
        _finish(child)
    if layer.parent and not _has_layers(layer):
        layer.children = []


def _has_layers(layer: Layer) -> bool:
    if any(each.kind in CONTAINERS for each in (layer, *layer.children)) or _is_model_name(layer.name):
        return True
    if layer.kind in RECURRENT or layer.kind.startswith("Separable"):
        return any(child.children for child in layer.children)
    return sum(child.is_named or _is_part(child) for child in layer.children) > 1
