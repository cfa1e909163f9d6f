"""Graphs that grow in one direction each, built without TensorFlow. Every one has a tensor named `out`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfshape.model.schema import Message, full

FLOAT, INT, BOOL = 1, 3, 10
Fields = dict[str, Any]
_PORTS = {"Relu": "activations", "AddV2": "z", "Less": "z", "MatMul": "product"}  # of the ops that functions use


class Builder:
    """The nodes of a graph or a function. Each method adds some, and returns the name of a tensor."""

    def __init__(self, in_function: bool = False) -> None:
        self.nodes: list[Fields] = []
        self.functions: list[Fields] = []
        self.signatures: Fields = {}
        self._in_function = in_function

    def add(self, op: str, *inputs: str, name: str = "", **attrs: Any) -> str:
        name = name or f"{op}_{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "input": inputs, "attr": {k: _attr(v) for k, v in attrs.items()}})
        return f"{name}:{_PORTS.get(op, 'output')}:0" if self._in_function else name

    def apply(self, op: str, *inputs: str, **attrs: Any) -> str:
        return self.add(op, *inputs, T=FLOAT, **attrs)

    def input(self, name: str, *dims: int, dtype: int = FLOAT) -> str:
        return self.add("Placeholder", name=name, dtype=dtype, shape={"shape": _shape(dims)})

    def weights(self, *dims: int) -> str:
        return self.add("Const", dtype=FLOAT, value={"tensor": {"dtype": FLOAT, "tensor_shape": _shape(dims)}})

    def integer(self, value: int | list[int]) -> str:
        dims, values = ([len(value)], value) if isinstance(value, list) else ([], [value])
        tensor = {"dtype": INT, "tensor_shape": _shape(dims), "int_val": values}
        return self.add("Const", dtype=INT, value={"tensor": tensor})

    def rows(self, tensor: str) -> str:
        return self.gather(self.apply("Shape", tensor), self.integer(0), INT)

    def gather(self, table: str, indices: str, dtype: int = FLOAT) -> str:
        return self.add("GatherV2", table, indices, self.integer(0), Tparams=dtype, Tindices=INT, Taxis=INT)

    def concat(self, parts: Sequence[str], axis: int = 1) -> str:
        return self.apply("ConcatV2", *parts, self.integer(axis), N={"i": len(parts)})

    def call(self, function: Fields, *inputs: str) -> list[str]:
        taken, given = _dtypes(function, "input_arg"), _dtypes(function, "output_arg")
        name = self.add("StatefulPartitionedCall", *inputs, Tin=taken, Tout=given, f=_named(function))
        return [f"{name}:{number}" for number in range(len(given))]

    def function(self, dtypes: list[int], body: Callable[..., Sequence[str]], results: Sequence[int] = ()) -> Fields:
        """`body` takes a Builder and the arguments. The results have the arguments' dtypes, unless others are given."""
        inner, names = Builder(in_function=True), [f"arg{number}" for number in range(len(dtypes))]
        returned = {f"result{number}": tensor for number, tensor in enumerate(body(inner, *names))}
        signature = {
            "name": f"function{len(self.functions)}",
            "input_arg": [{"name": name, "type": dtype} for name, dtype in zip(names, dtypes, strict=True)],
            "output_arg": [{"name": n, "type": dtype} for n, dtype in zip(returned, results or dtypes, strict=True)],
        }
        self.functions.append({"signature": signature, "node_def": inner.nodes, "ret": returned})
        return self.functions[-1]

    def sign(self, key: str, fed: str, output: str) -> None:
        def info(tensor: str) -> Fields:
            name = tensor if ":" in tensor else f"{tensor}:0"
            return {"name": name, "dtype": FLOAT, "tensor_shape": {"unknown_rank": True}}

        self.signatures[key] = {"inputs": {"x": info(fed)}, "outputs": {"y": info(output)}}

    def message(self) -> Message:
        """A SavedModel if there are signatures, or else a GraphDef."""
        graph = {"node": self.nodes, "library": {"function": self.functions}, "versions": {"producer": 1882}}
        if not self.signatures:
            return full("GraphDef")(**graph)
        meta = {"meta_info_def": {"tags": ["serve"]}, "graph_def": graph, "signature_def": self.signatures}
        return full("SavedModel")(saved_model_schema_version=1, meta_graphs=[meta])


def _attr(value: int | list[int] | Fields) -> Fields:
    """A bare number is a dtype."""
    return (
        {"type": value} if isinstance(value, int) else {"list": {"type": value}} if isinstance(value, list) else value
    )


def _shape(dims: Sequence[int]) -> Fields:
    return {"dim": [{"size": dim} for dim in dims]}


def _named(function: Fields) -> Fields:
    return {"func": {"name": function["signature"]["name"]}}


def _dtypes(function: Fields, side: str) -> list[int]:
    return [argument["type"] for argument in function["signature"][side]]


def _dense(graph: Builder, x: str, width: int = 8) -> str:
    return graph.apply("Relu", graph.apply("MatMul", x, graph.weights(8, width)))


def deep(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for _ in range(size):
        x = graph.apply("AddV2", x, _dense(graph, x))
    return x


def wide(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    return graph.concat([_dense(graph, x, 1 + number % 5) for number in range(size)])


def inputs_joined(graph: Builder, size: int) -> str:
    return graph.concat([graph.input(f"x{number}", -1, 1) for number in range(size)])


def inputs_summed(graph: Builder, size: int) -> str:
    total = graph.weights(1)
    for number in range(size):
        total = graph.apply("AddV2", total, _dense(graph, graph.input(f"x{number}", -1, 8), 1))
    return total


def inputs_stacked(graph: Builder, size: int) -> str:
    return graph.concat([graph.input(f"x{number}", -1, 8) for number in range(size)], axis=0)


def lookups(graph: Builder, size: int) -> str:
    indices = [graph.input(f"x{number}", -1, dtype=INT) for number in range(size)]
    return graph.concat([graph.gather(graph.weights(10 + number, 4), ids) for number, ids in enumerate(indices)])


def functions(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for _ in range(size):
        (x,) = graph.call(graph.function([FLOAT], lambda inner, x: [_dense(inner, x)]), x)
    return x


def wide_call(graph: Builder, size: int) -> str:
    function = graph.function([FLOAT] * size, lambda inner, *xs: [inner.apply("Relu", x) for x in xs])
    results = graph.call(function, *(graph.input(f"x{number}", -1, 8) for number in range(size)))
    return [graph.apply("Identity", result) for result in results][-1]


def signatures(graph: Builder, size: int) -> str:
    for number in range(size):
        x = graph.input(f"x{number}", -1, 8)
        (y,) = graph.call(graph.function([FLOAT], lambda inner, x: [_dense(inner, x)]), x)
        graph.sign(f"signature{number}", x, y)
    return y


def v1_signatures(graph: Builder, size: int) -> str:
    """With their nodes, constraints and index checks side by side at the top level."""
    for number in range(size):
        x = graph.input(f"x{number}", -1, -1)
        y = graph.gather(_dense(graph, x), graph.add("Cast", graph.apply("Relu", x), SrcT=FLOAT, DstT=INT))
        graph.sign(f"signature{number}", x, y)
    return y


def assertions(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for number in range(size):
        rows = graph.rows(x)
        check = graph.add("Assert", graph.add("Less", rows, graph.integer(10**6 - number), T=INT), rows, T=[INT])
        x = graph.apply("Relu", x, f"^{check}")
    return x


def branches(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for number in range(size):
        is_short = graph.add("Less", graph.rows(x), graph.integer(number + 2), T=INT)
        then = _named(graph.function([FLOAT], lambda inner, x: [inner.apply("AddV2", x, inner.weights(1, 8))]))
        other = _named(graph.function([FLOAT], lambda inner, x: [_dense(inner, x)]))
        x = graph.add("If", is_short, x, Tcond=BOOL, Tin=[FLOAT], Tout=[FLOAT], then_branch=then, else_branch=other)
    return x


def switches(graph: Builder, size: int) -> str:
    x, training = graph.input("x", -1, 8), graph.input("training", dtype=BOOL)
    for _ in range(size):
        switch = graph.apply("Switch", x, training)
        x = graph.apply("Merge", _dense(graph, f"{switch}:1"), switch, N={"i": 2})
    return x


def loops(graph: Builder, size: int) -> str:
    x, state = graph.input("x", -1, 8), [INT, INT, FLOAT]
    for _ in range(size):
        cond = graph.function(state, lambda inner, i, count, x: [inner.add("Less", i, count, T=INT)], [BOOL])
        body = graph.function(
            state, lambda inner, i, count, x: [inner.add("AddV2", i, inner.integer(1), T=INT), count, _dense(inner, x)]
        )
        x = graph.add("While", graph.integer(0), graph.rows(x), x, T=state, cond=_named(cond), body=_named(body)) + ":2"
    return x


def list_writes(graph: Builder, size: int) -> str:
    x, shape = graph.input("x", -1, 8), graph.integer([-1, 8])
    items = graph.add("TensorListReserve", shape, graph.integer(size), shape_type=INT, element_dtype=FLOAT)
    for number in range(size):
        x = graph.apply("Relu", x)
        items = graph.add("TensorListSetItem", items, graph.integer(number), x, element_dtype=FLOAT)
    return graph.add("TensorListStack", items, shape, element_dtype=FLOAT)


def variables(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for number in range(size):
        shape, name = {"shape": _shape([8, 8])}, {"s": b"kernel%d" % number}
        handle = graph.add("VarHandleOp", dtype=FLOAT, shape=shape, shared_name=name)
        write = graph.add("AssignVariableOp", handle, graph.weights(8, 8), dtype=FLOAT)
        x = graph.apply("MatMul", x, graph.add("ReadVariableOp", handle, f"^{write}", dtype=FLOAT))
    graph.sign("serving_default", "x", x)
    return x


def findings(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for _ in range(size):
        x = graph.apply("Relu", x)
        graph.apply("MatMul", x, graph.weights(9, 2))
    return x


def findings_after_growth(graph: Builder, size: int) -> str:
    """Each step of the trunk computes the size at fault anew."""
    x = graph.input("x", 2, 8)
    for _ in range(size):
        x = graph.concat([x, graph.weights(2, 1)])
        graph.apply("MatMul", x, graph.weights(3, 2))
    return x


def outputs(graph: Builder, size: int) -> str:
    x = graph.input("x", -1, 8)
    for _ in range(size):
        x = graph.apply("Relu", x)
        graph.apply("MatMul", x, graph.weights(8, 2))
    return x


FAMILIES = {
    family.__name__: family
    for family in (
        *(deep, wide, outputs, inputs_joined, inputs_summed, inputs_stacked, lookups, functions, wide_call, signatures),
        *(
            v1_signatures,
            assertions,
            branches,
            switches,
            loops,
            list_writes,
            variables,
            findings,
            findings_after_growth,
        ),
    )
}


def model_bytes(family: str, size: int) -> bytes:
    graph = Builder()
    graph.apply("Identity", FAMILIES[family](graph, size), name="out")
    data: bytes = graph.message().SerializeToString()
    return data
