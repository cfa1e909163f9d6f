"""Changes single fields of valid graphs, so that the result still parses but may make no sense."""

import random

from google.protobuf.descriptor import FieldDescriptor

from tfshape.model.opdefs import builtin_op_names

_NUMBERS = (0, 1, -1, 2, -2, 3, 4, 7, 255, 256, 1000, 2**31 - 1, -(2**31), 2**32, 10**12, 2**63 - 1, -(2**63))
_FLOATS = (0.0, -1.0, 0.5, 1e30, float("inf"), float("nan"))
_UNREAD = {"stripped_op_list", "experimental_debug_info"}


def mutate(model, seed):
    """Changes the message in place, in one to four places."""
    rng = random.Random(seed)
    bodies = list(_bodies(model))
    modules = [node.attr["module"] for _, nodes in bodies for node in nodes if "module" in node.attr]
    for _ in range(rng.randint(1, 4)):
        owner, nodes = rng.choices(bodies, [len(nodes) + 1 for _, nodes in bodies])[0]
        names = _names(model, owner, nodes)
        if (metas := _meta_graphs(model)) and rng.random() < 0.3:
            _mutate_surroundings(rng, rng.choice(metas), names)
        elif modules and rng.random() < 0.4:
            _mutate_field(rng, rng.choice(modules), names)
        elif not nodes or rng.random() < 0.1:
            _mutate_field(rng, rng.choice([owner, model]), names)
        else:
            rng.choice(_NODE_CHANGES)(rng, rng.choice(nodes), nodes, names)


def garbled(rng, data):
    """The bytes, with one of them nudged or replaced."""
    index = rng.randrange(len(data))
    byte = rng.choice([data[index] + 2, data[index] - 2, rng.randrange(256)]) % 256
    return data[:index] + bytes([byte]) + data[index + 1 :]


def _meta_graphs(model):
    return model.meta_graphs if hasattr(model, "meta_graphs") else [model] if hasattr(model, "graph_def") else []


def _graph_defs(model):
    return [meta.graph_def for meta in _meta_graphs(model)] or ([model] if hasattr(model, "node") else [])


def _mutate_surroundings(rng, meta, names):
    """What lies around a graph: its signatures, objects, traces, saver, assets and collections."""
    objects = meta.object_graph_def
    kinds = [
        [entry[key] for key in sorted(entry)]
        for entry in (meta.signature_def, meta.collection_def, objects.concrete_functions)
    ]
    kinds += [objects.nodes, meta.asset_file_def, [meta.saver_def]]
    _mutate_field(rng, rng.choice(rng.choice([kind for kind in kinds if kind])), names)


def _bodies(model):
    for graph_def in _graph_defs(model):
        yield graph_def, graph_def.node
        yield from ((function, function.node_def) for function in graph_def.library.function)


def _names(model, owner, nodes):
    """Strings that mean something in this place, which get further than random ones."""
    functions = [function.signature.name for graph in _graph_defs(model) for function in graph.library.function]
    arguments = [argument.name for argument in owner.signature.input_arg] if hasattr(owner, "signature") else []
    return ["", ":", "^", *functions, *arguments, *(name for node in nodes for name in (node.name, *node.input))]


def _rewire(rng, node, nodes, names):
    if node.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(rng.choice(nodes).input or names)


def _swap_inputs(rng, node, nodes, names):
    node.input[:] = rng.sample(list(node.input), len(node.input))


def _change_op(rng, node, nodes, names):
    node.op = rng.choice([rng.choice(nodes).op, rng.choice(builtin_op_names()), rng.choice(names)])


def _copy_attr(rng, node, nodes, names):
    other = rng.choice(nodes)
    if other.attr and node.attr and other is not node:
        key = rng.choice(sorted(node.attr))
        node.attr[key].CopyFrom(other.attr[key if key in other.attr else rng.choice(sorted(other.attr))])


def _change_attr(rng, node, nodes, names):
    if node.attr:
        _mutate_field(rng, node.attr[rng.choice(sorted(node.attr))], names)


def _change_constant(rng, node, nodes, names):
    """It leaves the graph well-formed, so that the rules get to see the odd value."""
    tensors = [each.attr["value"].tensor for each in nodes if each.op == "Const" and "value" in each.attr]
    if integers := [tensor for tensor in tensors if tensor.dtype in (3, 9)]:
        tensor = rng.choice(integers)
        tensor.ClearField("tensor_content")
        field, limit = (tensor.int_val, 2**31) if tensor.dtype == 3 else (tensor.int64_val, 2**63)
        field[:] = rng.choices([number for number in _NUMBERS if -limit <= number < limit], k=rng.randint(1, 4))


def _change_anything(rng, node, nodes, names):
    _mutate_field(rng, node, names)


_NODE_CHANGES = (_rewire, _swap_inputs, _change_op, _copy_attr, _change_anything, *[_change_attr, _change_constant] * 2)


def _mutate_field(rng, message, names):
    """Goes down a random path of fields, mostly of those that are set, and changes the last."""
    present = [field for field, _ in message.ListFields() if field.name not in _UNREAD]
    fields = present if present and rng.random() < 0.9 else list(message.DESCRIPTOR.fields)
    if not fields:
        return
    field = rng.choice(fields)
    held = getattr(message, field.name)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif hasattr(held, "keys"):
        _mutate_map(rng, held, field.message_type.fields_by_name["value"], names)
    elif hasattr(held, "extend"):
        _mutate_list(rng, held, field, names)
    elif field.message_type:
        _mutate_field(rng, held, names)
    elif isinstance(held, bytes) and len(held) > 16:  # a message of its own, such as a StableHLO module
        setattr(message, field.name, garbled(rng, held))
    else:
        setattr(message, field.name, _scalar(rng, field, names))


def _mutate_map(rng, entries, field, names):
    if entries:
        key = rng.choice(sorted(entries))
        if rng.random() < 0.2:
            del entries[key]
        elif field.message_type:
            _mutate_field(rng, entries[key], names)
        else:
            entries[key] = _scalar(rng, field, names)


def _mutate_list(rng, items, field, names):
    index, roll = rng.randrange(len(items) or 1), rng.random()
    if not items:
        items.add() if field.message_type else items.append(_scalar(rng, field, names))
    elif roll < 0.15:
        del items[index]
    elif roll < 0.3:
        items.append(items[index])
    elif field.message_type:
        _mutate_field(rng, items[index], names)
    else:
        items[index] = _scalar(rng, field, names)


def _scalar(rng, field, names):
    if field.type == FieldDescriptor.TYPE_ENUM:
        return rng.choice([*field.enum_type.values_by_number, 77])
    if field.type == FieldDescriptor.TYPE_BYTES:
        return rng.choice([rng.choice(names).encode(), rng.randbytes(rng.choice([1, 4, 8, 12])), b"NCHW", b"VALID"])
    if field.type == FieldDescriptor.TYPE_STRING:
        return rng.choice(names) + rng.choice(["", "", "", ":1", ":output:0", ":9"])
    if field.type == FieldDescriptor.TYPE_BOOL:
        return rng.random() < 0.5
    if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
        return rng.choice(_FLOATS)
    bits = 64 if field.cpp_type in (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64) else 32
    low = (
        0 if field.cpp_type in (FieldDescriptor.CPPTYPE_UINT32, FieldDescriptor.CPPTYPE_UINT64) else -(2 ** (bits - 1))
    )
    return rng.choice([number for number in _NUMBERS if low <= number < 2 ** (bits - 1)])
