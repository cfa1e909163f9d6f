"""Writes a program as a GraphDef."""

from functools import cache

from tests.rules.notation import FUNCTIONS
from tests.rules.program import resolved_function
from tfshape.model.attrs import Attr
from tfshape.model.schema import full
from tfshape.types.dtypes import dtype_number
from tfshape.types.expr import Expr

_VALUE_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "string": "string_val",
    "bool": "bool_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}
_PLAIN_FIELDS = {"string": "s", "int": "i", "float": "f", "bool": "b", "type": "type"}


def steps_bytes(resolved, in_order=True):
    """The steps, each after the one before. Serialized GraphDefs merge when they are joined."""
    graph = full("GraphDef")()
    graph.versions.producer = resolved.producer
    _add_steps(graph.node, resolved.nodes, lambda ref: f"{ref.name}:{ref.index}", in_order)
    for name in functions_of(resolved):
        graph.library.function.add().CopyFrom(_function_def(name))
    return graph.SerializeToString()


def inputs_bytes(types):
    """A constant for each input whose value is all numbers, else a placeholder."""
    parts = []
    for name, tensor in types.items():
        shape = tensor.shape and tuple(None if isinstance(dim, Expr) else dim for dim in tensor.shape)
        constant = tensor.value is not None and not any(isinstance(element, Expr) for element in tensor.value)
        parts.append(_input_bytes(name, tensor if constant else None, tensor.dtype, shape))
    return b"".join(parts)


def functions_of(resolved):
    names = [function.name for node in resolved.nodes for function in node.spec.functions]
    return list(dict.fromkeys(names + [inner for name in names for inner in functions_of(resolved_function(name)[0])]))


@cache
def _input_bytes(name, constant, dtype, shape):
    graph = full("GraphDef")()
    if constant is None:
        _add_node(graph.node, name, "Placeholder", [], {"dtype": Attr("type", dtype), "shape": Attr("shape", shape)})
    else:
        _add_constant(graph.node, name, constant)
    return graph.SerializeToString()


@cache
def _function_def(name):
    function, (body, constants) = FUNCTIONS[name], resolved_function(name)
    specs = {node.name: node.spec for node in body.nodes}

    def edge(ref):
        if ref.name not in specs:
            return f"{ref.name}:output:0" if ref.name in constants else ref.name
        arg, ports = next(item for item in specs[ref.name].outputs.ranges.items() if ref.index in item[1])
        return f"{ref.name}:{arg}:{ref.index - ports.start}"

    definition = full("FunctionDef")()
    definition.signature.name = name
    definition.signature.is_stateful = any(spec.opdef.stateful for spec in specs.values())
    for argument, dtype in function.arguments.items():
        definition.signature.input_arg.add(name=argument, type=dtype_number(dtype))
    for leaf, tensor in constants.items():
        _add_constant(definition.node_def, leaf, tensor)
    _add_steps(definition.node_def, body.nodes, edge)
    for position, ref in enumerate(function.results):
        dtype = specs[ref.name].dtypes[ref.index] if ref.name in specs else (body.dtypes | function.arguments)[ref.name]
        definition.signature.output_arg.add(name=f"result{position}", type=dtype_number(dtype))
        definition.ret[f"result{position}"] = edge(ref)
    return definition


def _add_steps(node_defs, nodes, edge, in_order=True):
    after = []
    for node in nodes:
        defaults = {a.name: a.default for a in node.spec.opdef.attrs if a.default and a.default.kind[:4] != "tens"}
        _add_node(node_defs, node.name, node.spec.op, [*map(edge, node.inputs), *after], defaults | node.attrs)
        after = [f"^{node.name}"] if in_order else []


def _add_constant(node_defs, name, tensor):
    _add_node(node_defs, name, "Const", [], {"dtype": Attr("type", tensor.dtype), "value": Attr("tensor", tensor)})


def _add_node(node_defs, name, op, inputs, attrs):
    node = node_defs.add(name=name, op=op, input=inputs)
    for key, (kind, value) in attrs.items():
        message = node.attr[key]
        if kind in _PLAIN_FIELDS:
            setattr(message, _PLAIN_FIELDS[kind], _plain(kind, value))
        elif kind in _WRITERS:
            _WRITERS[kind](getattr(message, kind), value)
        else:
            message.list.SetInParent()
            item_kind = kind[5:-1]
            for item in value or ():
                if item_kind in _PLAIN_FIELDS:
                    getattr(message.list, _PLAIN_FIELDS[item_kind]).append(_plain(item_kind, item))
                else:
                    _WRITERS[item_kind](getattr(message.list, item_kind).add(), item)


def _plain(kind, value):
    return dtype_number(value) if kind == "type" else value.encode() if isinstance(value, str) else value


def _write_shape(message, shape):
    message.SetInParent()
    message.unknown_rank = shape is None
    for dim in shape or ():
        message.dim.add(size=dim if isinstance(dim, int) else -1)


def _write_tensor(message, tensor):
    message.dtype = dtype_number(tensor.dtype)
    _write_shape(message.tensor_shape, tensor.shape)
    getattr(message, _VALUE_FIELDS.get(tensor.dtype, "int_val")).extend(tensor.value or ())


def _write_function(message, function):
    message.name = function.name


_WRITERS = {"shape": _write_shape, "tensor": _write_tensor, "func": _write_function}
