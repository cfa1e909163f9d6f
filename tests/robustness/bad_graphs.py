"""Graphs that are malformed, or that would take a naive analysis for ever."""

from typing import NamedTuple

from tests.robustness.building import (
    BOOL,
    FLOAT,
    INT32,
    INT64,
    VARIANT,
    call,
    const,
    dims,
    dtype,
    dtypes,
    function,
    graph,
    named,
    node,
    on_floats,
    on_ints,
    placeholder,
)
from tfshape.model.schema import full

X = placeholder("x")
TRILLION = 10**12


class Case(NamedTuple):
    build: object
    codes: set  # of the findings
    shape: object  # of the node `y`, as JSON has it
    refusal: str | None


CASES = {}
ANY = object()


def case(*codes, shape=ANY, refusal=None):
    def register(build):
        CASES[build.__name__] = Case(build, set(codes), shape, refusal)
        return build

    return register


@case("cycle")
def cycle():
    return graph(X, on_floats("a", "AddV2", "x", "y"), on_floats("y", "Neg", "a"))


@case("cycle")
def own_input():
    return graph(on_floats("y", "Neg", "y"))


@case("cycle")
def cycle_of_control_edges():
    return graph(node("a", "NoOp", "^b"), node("b", "NoOp", "^a"))


@case("cycle")
def long_cycle():
    return graph(*(on_floats(f"n{i}", "Identity", f"n{(i + 1) % 20_000}") for i in range(20_000)))


@case("cycle")
def cycle_in_a_loop_body():
    nodes = [on_floats("a", "Identity", "b:output:0"), on_floats("b", "Identity", "a:output:0")]
    return _loops([(nodes, "a:output:0")], 5)


@case("duplicate-name")
def duplicate_names():
    return graph(X, on_floats("y", "Neg", "x"), on_floats("y", "Abs", "y"))


@case("missing-input")
def missing_inputs():
    return graph(on_floats("y", "Neg", "nowhere"), node("z", "NoOp", "^nowhere"), on_floats("w", "Neg", ""))


@case("missing-input")
def outputs_out_of_range():
    indices = "1", "-1", "2147483648", "9" * 5000
    return graph(X, *(on_floats(f"y{len(index)}", "Neg", f"x:{index}") for index in indices))


@case(refusal="more than 2,000,000 tensors")
def far_outputs_of_unknown_ops():
    pairs = ((node(f"a{i}", "Custom"), on_floats(f"b{i}", "Neg", f"a{i}:99999")) for i in range(2000))
    return graph(*(each for pair in pairs for each in pair))


@case("invalid-attr")
def missing_attrs():
    return graph(X, node("y", "Cast", "x"), node("c", "Const"), node("w", "While", "x"), node("p", "Placeholder"))


@case("invalid-attr")
def mistyped_attrs():
    return graph(
        X,
        node("y", "Neg", "x", T={"s": b"float"}),
        on_floats("p", "Pack", "x", N=dtype(FLOAT)),
        node("c", "Const", dtype=dtype(FLOAT), value=3),
        node("f", "PartitionedCall", "x", Tin=dtype(FLOAT), Tout={}, f=7),
    )


@case(refusal="more than 100,000 inputs or outputs")
def a_billion_outputs():
    return graph(X, on_floats("y", "Unpack", "x", num=10**9))


@case(refusal="more than 2,000,000 tensors")
def many_nodes_that_claim_many_inputs():
    return graph(X, *(on_floats(f"y{i}", "AddN", "x", N=99_999 - i) for i in range(2000)))


@case(refusal="more than 2,000,000 tensors")
def many_nodes_with_many_outputs():
    return graph(X, *(on_floats(f"y{i}", "Unpack", "x", num=99_999) for i in range(2000)))


@case("missing-function")
def a_loop_without_its_functions():
    return graph(X, const("zero", 0), _while("y", 0, "zero", "x"))


@case("invalid-attr")
def a_signature_that_feeds_a_broken_placeholder():
    ends = {"x": {"name": "x:0", "dtype": FLOAT}}
    broken = graph(node("x", "Placeholder", dtype=dtype(FLOAT), shape=3))
    return full("MetaGraphDef")(graph_def=broken, signature_def={"serve": {"inputs": ends, "outputs": ends}})


@case("precision-lost", shape=None)
def recursion():
    return graph(X, call("y", "f", "x"), functions=[function("f", [call("c", "f", "x")], [("c:output:0", FLOAT)])])


@case("precision-lost", shape=None)
def mutual_recursion_that_grows():
    def half(name, other):
        nodes = [const("axis", 0), _doubled("x"), node("c", other, "grown:output:0")]
        return function(name, nodes, [("c:out0:0", FLOAT)])

    return graph(X, node("y", "f", "x"), functions=[half("f", "g"), half("g", "f")])


def _doubled(tensor):
    return on_floats("grown", "ConcatV2", tensor, tensor, "axis:output:0", N=2)


def _call_levels(depth, body, last=((), "x")):
    """`body` gives a level's nodes and result, from the name of the next level."""
    levels = [*(body(f"f{level + 1}") for level in range(depth)), last]
    functions = [function(f"f{level}", nodes, [(result, FLOAT)]) for level, (nodes, result) in enumerate(levels)]
    return graph(X, call("y", "f0", "x"), functions=functions)


@case("precision-lost", shape=None)
def calls_nested_1000_deep():
    return _call_levels(1000, lambda inner: ([call("c", inner, "x")], "c:output:0"))


@case(shape=["x_0", 3])
def calls_that_double():
    return _call_levels(60, lambda inner: ([call("a", inner, "x"), call("b", inner, "a:output:0")], "b:output:0"))


@case("shape-mismatch")
def calls_that_double_down_to_a_fault():
    def body(inner):
        nodes = [call("a", inner, "x"), call("b", inner, "x"), on_floats("c", "AddV2", "a:output:0", "b:output:0")]
        return nodes, "c:z:0"

    nodes = [const("w", 0.0, FLOAT, [4, 4]), on_floats("m", "MatMul", "x", "w:output:0")]
    return _call_levels(60, body, (nodes, "m:product:0"))


@case("precision-lost")
def calls_that_double_with_new_shapes():
    def body(inner):
        nodes = [const("axis", 0), _doubled("x"), const("pad", [0, 1, 0, 0], shape=[2, 2])]
        nodes += [on_floats("odd", "Pad", "grown:output:0", "pad:output:0")]
        return [*nodes, call("a", inner, "grown:output:0"), call("b", inner, "odd:output:0")], "b:output:0"

    return _call_levels(40, body)


_STATE = (("i", INT32), ("x", FLOAT))


def _while(name, level, start, tensor):
    functions = {"cond": named("cond"), "body": named(f"body{level}")}
    return node(name, "StatelessWhile", start, tensor, T=dtypes(INT32, FLOAT), **functions)


def _loop_functions(bodies, trips, state=_STATE):
    limit = [const("n", trips), on_ints("go", "Less", "i", "n:output:0")]
    step = [const("one", 1), on_ints("next", "AddV2", "i", "one:output:0")]
    return [function("cond", limit, [("go:z:0", BOOL)], state)] + [
        function(f"body{level}", step + nodes, [("next:z:0", INT32), (result, state[1][1])], state)
        for level, (nodes, result) in enumerate(bodies)
    ]


def _loops(bodies, trips):
    nodes = X, const("zero", 0), _while("loop", 0, "zero", "x"), on_floats("y", "Identity", "loop:1")
    return graph(*nodes, functions=_loop_functions(bodies, trips))


_ONE_MORE_ROW = [const("pad", [0, 1, 0, 0], shape=[2, 2]), on_floats("more", "Pad", "x", "pad:output:0")]


def _nest(depth, innermost, start="zero:output:0"):
    outer = [([const("zero", 0), _while("loop", level + 1, start, "x")], "loop:output:1") for level in range(depth - 1)]
    return _loops([*outer, innermost], 5)


@case(shape=["x_0", 3])
def loops_nested_20_deep():
    return _nest(20, ([on_floats("neg", "Neg", "x")], "neg:y:0"))


@case("precision-lost")
def growing_loops_nested_20_deep():
    return _nest(20, (_ONE_MORE_ROW, "more:output:0"), start="i")


@case("precision-lost")
def loops_nested_1000_deep():
    return _nest(1000, (_ONE_MORE_ROW, "more:output:0"))


def _frames(depth):
    """TF1 loops, of which the innermost adds a row in each iteration."""
    nodes, tensor = [X], "x"
    for n in range(depth):
        frame = {"frame_name": {"s": b"frame%d" % n}}
        nodes += [
            on_floats(f"enter{n}", "Enter", tensor, **frame),
            on_floats(f"merge{n}", "Merge", f"enter{n}", f"next{n}", N=2),
            node(f"go{n}", "Cast", f"sum{n}", SrcT=dtype(FLOAT), DstT=dtype(BOOL)),
            {**const(f"axes{n}", [0, 1]), "input": [f"^merge{n}"]},
            on_floats(f"sum{n}", "Sum", f"merge{n}", f"axes{n}"),
            node(f"cond{n}", "LoopCond", f"go{n}"),
            on_floats(f"switch{n}", "Switch", f"merge{n}", f"cond{n}"),
            on_floats(f"exit{n}", "Exit", f"switch{n}"),
            on_floats(f"body{n}", "Identity", f"switch{n}:1"),
            on_floats(f"next{n}", "NextIteration", f"exit{n + 1}" if n + 1 < depth else "more"),
        ]
        tensor = f"body{n}"
    pad = {**_ONE_MORE_ROW[0], "input": [f"^{tensor}"]}
    return graph(*nodes, pad, on_floats("more", "Pad", tensor, "pad"), on_floats("y", "Identity", "exit0"))


@case("precision-lost")
def tf1_loops_nested_20_deep():
    return _frames(20)


@case("precision-lost")
def tf1_loops_nested_1000_deep():
    return _frames(1000)


@case(shape=["x_0 + 1000000000", 3])
def a_billion_trips():
    return _loops([(_ONE_MORE_ROW, "more:output:0")], 10**9)


@case(shape=[None, 3])
def a_billion_trips_that_double():
    return _loops([([const("axis", 0), _doubled("x")], "grown:output:0")], 10**9)


_LIST = {"element_dtype": dtype(FLOAT)}


@case(shape=[10**9, 3])
def a_billion_pushes():
    push = [const("row", 0.0, FLOAT, [3]), node("push", "TensorListPushBack", "x", "row:output:0", **_LIST)]
    return graph(
        const("zero", 0),
        const("any", -1),
        node("empty", "EmptyTensorList", "any", "any", shape_type=dtype(INT32), **_LIST),
        node("loop", "While", "zero", "empty", T=dtypes(INT32, VARIANT), cond=named("cond"), body=named("body0")),
        node("y", "TensorListStack", "loop:1", "any", **_LIST),
        functions=_loop_functions([(push, "push:output_handle:0")], 10**9, (("i", INT32), ("x", VARIANT))),
    )


@case(shape=[TRILLION])
def a_fill_of_a_trillion():
    return graph(const("n", [TRILLION], INT64), const("v", 1), on_ints("y", "Fill", "n", "v", index_type=dtype(INT64)))


@case(shape=[TRILLION])
def a_constant_of_a_trillion():
    return graph(const("c", 7, shape=[TRILLION]), on_ints("y", "AddV2", "c", "c"))


@case(shape=[TRILLION])
def a_range_of_a_trillion():
    ends = const("a", 0, INT64), const("b", TRILLION, INT64), const("c", 1, INT64)
    return graph(*ends, node("y", "Range", "a", "b", "c", Tidx=dtype(INT64)))


@case(shape=[2 * TRILLION])
def a_tile_of_a_trillion():
    tile = on_ints("y", "Tile", "c", "n", Tmultiples=dtype(INT64))
    return graph(const("c", [1, 2]), const("n", [TRILLION], INT64), tile)


@case(shape=[TRILLION, 3])
def a_list_of_a_trillion():
    return graph(
        placeholder("x", [TRILLION, 3]),
        const("any", -1),
        node("items", "TensorListFromTensor", "x", "any", shape_type=dtype(INT32), **_LIST),
        node("y", "TensorListStack", "items", "any", **_LIST),
    )


@case(shape=[2**31 - 1, 3])
def the_longest_reserved_list():
    return graph(
        const("n", 2**31 - 1),
        const("row", [3]),
        node("items", "TensorListReserve", "row", "n", shape_type=dtype(INT32), **_LIST),
        node("y", "TensorListStack", "items", "row", **_LIST),
    )


@case()
def lists_of_lists_that_double():
    nodes, lists = [const("any", -1)], {"element_dtype": dtype(VARIANT)}
    nodes.append(node("list0", "EmptyTensorList", "any", "any", shape_type=dtype(INT32), **lists))
    for n in range(100):
        nodes.append(node(f"once{n}", "TensorListPushBack", "list0", f"list{n}", **lists))
        nodes.append(node(f"list{n + 1}", "TensorListPushBack", f"once{n}", f"list{n}", **lists))
    return graph(*nodes)


@case()
def optionals_that_double():
    pairs = dtypes(VARIANT, VARIANT)
    nested = (node(f"o{n + 1}", "OptionalFromValue", f"o{n}", f"o{n}", Toutput_types=pairs) for n in range(100))
    return graph(node("o0", "OptionalNone"), *nested)


@case()
def integers_that_square():
    squares = (on_ints(f"n{i + 1}", "Mul", f"n{i}", f"n{i}") for i in range(200))
    return graph(X, on_floats("s", "Shape", "x"), const("c", 3), on_ints("n0", "AddV2", "s", "c"), *squares)


@case(shape=None)
def a_declared_rank_of_100_000():
    return graph(placeholder("x", [1] * 100_000), on_floats("y", "Neg", "x"))


@case(shape=None)
def a_reshape_to_a_rank_of_a_trillion():
    return graph(X, placeholder("shape", [TRILLION], INT32), on_floats("y", "Reshape", "x", "shape"))


@case(shape=None)
def a_rank_that_doubles():
    gathers = (
        node(f"g{i + 1}", "Gather", f"g{i}", f"g{i}", Tparams=dtype(INT32), Tindices=dtype(INT32)) for i in range(100)
    )
    return graph(placeholder("g0", [-1, -1], INT32), *gathers, on_ints("y", "Identity", "g100"))


@case("rank-mismatch")
def an_absurd_axis():
    return graph(X, const("axis", 2**62, INT64), on_floats("y", "ExpandDims", "x", "axis", Tdim=dtype(INT64)))


@case(shape=[])
def sizes_that_overflow():
    recorded = {"list": {"shape": [dims([-5, 2**63 - 1])]}}
    neg = on_floats("neg", "Neg", "x", _output_shapes=recorded)
    return graph(placeholder("x", [2**63 - 1] * 254), on_floats("y", "Size", "x", out_type=dtype(INT64)), neg)
