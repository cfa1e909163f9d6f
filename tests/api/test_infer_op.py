import gc
import pickle

import numpy as np
import pytest
import tensorflow as tf

import tfshape
from tfshape import ShapeError, Tensor, TfshapeError, infer_op
from tfshape.api import single, sizes
from tfshape.api.cache import LruCache

FLOAT = {"element_dtype": "float32"}


def f32(*shape):
    return Tensor("float32", shape)


def ints(value):
    return Tensor("int32", value=value)


def shapes(*arguments, **options):
    return [tensor.shape for tensor in infer_op(*arguments, **options)]


def concrete(function, *shapes):
    return tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes))


def test_dtypes_counts_and_defaults_are_derived():
    assert infer_op("MatMul", [f32("n", 3), f32(5, 3)], {"transpose_b": True}) == (f32("n", 5),)
    assert shapes("ConcatV2", [f32("n", 3), f32("n", 3), ints(0)]) == [("2*n", 3)]
    assert shapes("ConcatV2", [[f32("n", 3), f32("2*n", 3)], ints(0)]) == [("3*n", 3)]
    assert infer_op("IdentityN", [f32(2), ints(1)]) == (f32(2), ints(1))
    assert shapes("DynamicStitch", [ints([0]), ints([1]), f32(1, 4), f32(1, 4)]) == [(2, 4)]


def test_values_chain():
    (shape,) = infer_op("Shape", [f32("batch", 6)])
    assert shape.value == ("batch", 6)
    assert shapes("Fill", [shape, f32()]) == [("batch", 6)]
    assert shapes("Reshape", [f32("batch", 6), ints([-1, 3])]) == [("2*batch", 3)]


def test_a_list_chains():
    (items,) = infer_op("EmptyTensorList", [ints(-1), ints(-1)], FLOAT)
    for item in f32("batch", 3), f32("batch", 4):
        (items,) = infer_op("TensorListPushBack", [items, item])
    assert (items.handle.kind, items.handle.length, items.handle.declared_shape) == ("list", 2, None)
    assert str(items.handle) == "list[2] of float32[batch, ?]"
    for width in 4, 3:
        items, item = infer_op("TensorListPopBack", [items, ints(-1)], FLOAT)
        assert item == f32("batch", width)
    with pytest.raises(ShapeError) as caught:
        infer_op("TensorListPopBack", [items, ints(-1)], FLOAT)
    assert caught.value.finding.code == "list-empty"


def test_writes_to_a_resource_show_through_every_copy_of_its_handle_and_no_other():
    first, second = (infer_op("StackV2", [ints(-1)], {"elem_type": "float32"})[0] for _ in range(2))
    (alias,) = infer_op("Identity", [first])
    infer_op("StackPushV2", [alias, f32(3)])
    infer_op("StackPushV2", [second, f32(4, 4)])
    infer_op("IdentityN", [first, second])
    assert [shapes("StackPopV2", [stack], {"elem_type": "float32"}) for stack in (first, second)] == [[(3,)], [(4, 4)]]


def test_a_variable_is_read_with_what_may_have_been_assigned():
    (variable,) = infer_op("VarHandleOp", [], {"dtype": tf.float32, "shape": tf.TensorShape([2, 3])})
    assert shapes("ReadVariableOp", [variable], {"dtype": "float32"}) == [(2, 3)]
    (ref,) = infer_op("VariableV2", [], {"dtype": "float32", "shape": [2]})
    assert shapes("Assign", [ref, f32(2)]) == [(2,)]
    (variable,) = infer_op("VarHandleOp", [], {"dtype": "float32", "shape": [None, 3]})
    assert infer_op("AssignVariableOp", [variable, f32(5, 3)]) == ()
    ((rows, columns),) = shapes("ReadVariableOp", [variable], {"dtype": "float32"})
    assert rows.startswith("ReadVariableOp") and columns == 3


def test_a_size_that_depends_on_data_is_new_in_each_call():
    first, second = (infer_op("Unique", [f32("n")])[0] for _ in range(2))
    assert first.shape != second.shape
    assert shapes("AddV2", [first, Tensor("float32", first.shape)]) == [first.shape]
    assert shapes("AddV2", [first, second])[0][0].startswith("broadcast(")


def test_an_op_without_a_rule_gives_unknown_shapes():
    assert infer_op("PyFunc", [f32(2)], {"token": "t", "Tout": ["int64"]}) == (Tensor("int64"),)
    unknown = infer_op("NoSuchOp", [f32(2)], {"k": 1, "sizes": [1, None], "T": tf.int8}, output_count=2)
    assert unknown == (Tensor(None),) * 2
    assert shapes("Neg", [unknown[0]]) == [None]
    assert shapes("MatMul", [unknown[0], f32(3, 4)]) == [(None, 4)]


def test_functions_of_a_library(tmp_path):
    function = concrete(lambda x: tf.concat([x, x], 0), [None, 3])
    name = function.name.decode()
    graph_def = concrete(lambda x: function(x), [None, 3]).graph.as_graph_def()
    path = tmp_path / "graph.pb"
    path.write_bytes(graph_def.SerializeToString())
    for library in function, graph_def, graph_def.library, graph_def.SerializeToString(), path:
        assert infer_op(name, [f32("n", 3)], library=library) == (f32("2*n", 3),)
    attrs = {"f": name, "Tout": ["float32"]}
    assert shapes("PartitionedCall", [f32(4, 3)], attrs, library=function) == [(8, 3)]
    with pytest.raises(ShapeError, match="missing-function"):
        infer_op("PartitionedCall", [f32(4, 3)], attrs)


def test_a_library_that_changes_is_read_again():
    library = tf.compat.v1.GraphDef().library
    for function, shape in (lambda x: x[:1], (1,)), (lambda x: x[:2], (2,)):
        del library.function[:]
        library.function.append(concrete(function, [5]).function_def)
        library.function[0].signature.name = "f"
        assert shapes("f", [f32(5)], library=library) == [shape]


def test_a_fault_in_a_function_is_raised_only_if_every_run_has_it():
    def guarded(x):
        return tf.cond(x[0, 0] > 0, lambda: x @ tf.ones([3, 2]), lambda: tf.ones([1, 2]))

    function = concrete(guarded, [None, None])
    assert shapes(function.name.decode(), [f32(1, 4)], library=function) == [None]
    function = concrete(lambda x: x @ tf.ones([3, 2]), [None, None])
    with pytest.raises(ShapeError) as caught:
        infer_op(function.name.decode(), [f32(1, 4)], library=function)
    assert (caught.value.finding.function, caught.value.finding.op) == (function.name.decode(), "MatMul")
    assert pickle.loads(pickle.dumps(caught.value)).finding == caught.value.finding


def test_replaying_a_graph_node_by_node_gives_what_infer_gives():
    def model(x):
        rows = tf.map_fn(lambda row: tf.concat([row, row], 0), x)
        return tf.nn.softmax(tf.reshape(rows, [tf.shape(x)[0], 2, -1]))

    graph_def = concrete(model, [None, 3]).graph.as_graph_def()
    known = {"x": (f32("n", 3),)}
    for node in graph_def.node[1:]:
        references = [name.partition(":") for name in node.input if name[0] != "^"]
        inputs = [known[name][int(index or 0)] for name, _, index in references]
        known[node.name] = infer_op(node.op, inputs, node.attr, library=graph_def.library)
    assert known["Identity"] == (f32("n", 2, 3),) == (tfshape.infer(graph_def, {"x": ["n", 3]})["Identity"],)


def test_tensors_of_tensorflow_numpy_and_infer():
    assert shapes("Reshape", [tf.TensorSpec([None, 6]), np.array([-1, 2], np.int64)]) == [(None, 2)]
    assert shapes("Transpose", [np.zeros((300, 2), np.float32), tf.constant([1, 0])]) == [(2, 300)]
    logits = tfshape.infer("testdata/tagger", {"tokens": ["b", "t"]}).signatures["serving_default"].outputs["logits"]
    assert shapes("AddV2", [logits, f32("b", 1, 5)]) == [("b", "t", 5)]


def test_repeated_calls_come_from_a_bounded_cache(monkeypatch):
    runs, run = [], single._run
    monkeypatch.setattr(single, "_outcomes", LruCache(single.CACHE_SIZE))
    monkeypatch.setattr(single, "_run", lambda call: runs.append(call.op) or run(call))
    for _ in range(3):
        infer_op("Relu", [f32("n", 7)])
    assert runs == ["Relu"]
    for number in range(single.CACHE_SIZE + 500):
        infer_op("Relu", [f32(f"size{number}")])
    gc.collect()
    assert len(single._outcomes._items) == single.CACHE_SIZE
    assert "size0" not in sizes._symbols


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("MatMul", [f32(2, 3), f32(4, 5)]), "shape-mismatch"),
        (("AddV2", [f32(2), ints(1)]), "input-dtype-mismatch"),
        (("AddV2", [f32(2)]), "input-count"),
        (("Cast", [f32(2)]), "invalid-attr"),
    ],
)
def test_an_op_that_cannot_run(arguments, code):
    for _ in range(2):
        with pytest.raises(ShapeError) as caught:
            infer_op(*arguments)
        assert caught.value.finding.code == code


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: infer_op("Relu", f32(2)), "a list of inputs"),
        (lambda: infer_op("Relu", [f32(2)], 5), "a dict of attrs"),
        (lambda: infer_op("Relu", [3]), "3 is no tensor"),
        (lambda: infer_op("Relu", [f32(2)], {"alpha": 1}), "Relu has no attr alpha; its attrs are: T"),
        (lambda: infer_op("Pack", [f32(2)], {"axis": "first"}), "the attr axis is 'first', which is no int"),
        (lambda: infer_op("Placeholder", [], {"dtype": "float32", "shape": ["n"]}), "cannot hold a named size"),
        (lambda: infer_op("ParseExample", [f32(1)] * 7), "takes several lists"),
        (lambda: infer_op("f", library=3), "object of type int"),
        (lambda: infer_op("f", output_count=-1), "output_count is -1"),
        (lambda: Tensor("float"), "'float' is no dtype"),
        (lambda: Tensor("float32", 3), "3 is no shape"),
        (lambda: f32(-2), "-2 is no dim"),
        (lambda: f32(2.0), "2.0 is no dim"),
        (lambda: f32("open('x')"), "is no dim"),
        (lambda: Tensor("int32", [3], [1, 2]), "does not fill"),
        (lambda: ints([[1], [2, 3]]), "differ in length"),
        (lambda: ints(2**40), "no value of int32"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(TfshapeError, match=message):
        call()
