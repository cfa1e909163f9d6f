"""Writes GraphDefs field by field, as TensorFlow's own API would refuse to."""

from tfshape.model.schema import full

FLOAT, INT32, INT64, BOOL, VARIANT = 1, 3, 9, 10, 21


def dtype(number):
    return {"type": number}


def dtypes(*numbers):
    return {"list": {"type": numbers}}


def dims(sizes):
    return {"dim": [{"size": size} for size in sizes]}


def named(function):
    return {"func": {"name": function}}


def node(name, op, *inputs, **attrs):
    attrs = {key: {"i": value} if isinstance(value, int) else value for key, value in attrs.items()}
    return {"name": name, "op": op, "input": inputs, "attr": attrs}


def on_floats(name, op, *inputs, **attrs):
    return node(name, op, *inputs, T=dtype(FLOAT), **attrs)


def on_ints(name, op, *inputs, **attrs):
    return node(name, op, *inputs, T=dtype(INT32), **attrs)


def placeholder(name, sizes=(-1, 3), kind=FLOAT):
    return node(name, "Placeholder", dtype=dtype(kind), shape={"shape": dims(sizes)})


def const(name, value, kind=INT32, shape=None):
    values = value if isinstance(value, list) else [value]
    shape = shape or ([len(value)] if isinstance(value, list) else [])
    field = {INT32: "int_val", INT64: "int64_val", FLOAT: "float_val", BOOL: "bool_val"}[kind]
    tensor = {"dtype": kind, "tensor_shape": dims(shape), field: values}
    return node(name, "Const", dtype=dtype(kind), value={"tensor": tensor})


def call(name, function, *inputs):
    return node(name, "PartitionedCall", *inputs, Tin=dtypes(FLOAT), Tout=dtypes(FLOAT), f=named(function))


def function(name, nodes, results, arguments=(("x", FLOAT),)):
    """`results` are pairs of a tensor and its dtype."""
    return {
        "signature": {
            "name": name,
            "input_arg": [{"name": argument, "type": kind} for argument, kind in arguments],
            "output_arg": [{"name": f"out{index}", "type": kind} for index, (_, kind) in enumerate(results)],
        },
        "node_def": nodes,
        "ret": {f"out{index}": tensor for index, (tensor, _) in enumerate(results)},
    }


def graph(*nodes, functions=()):
    return full("GraphDef")(node=nodes, library={"function": functions}, versions={"producer": 1900})
