"""Codes for variables and the other handles."""

from tfshape.checks.catalogue import Code

TITLE = "Variables and other handles"
CODES = (
    Code(
        "variable-shape-mismatch",
        "error",
        "a variable is updated with the wrong shape",
        "An addition, scatter or optimizer step needs a value that fits the variable. As a warning, a plain "
        "assignment succeeds but changes the shape that the rest of the graph was built for.",
        "give the value the variable's shape, or create the variable with shape=tf.TensorShape(None)",
        """\
total = tf.Variable(tf.zeros([3]))

@tf.function(input_signature=[tf.TensorSpec([None, None])])
def accumulate(rows):
    for row in rows:
        total.assign_add(row)
    return total

@tf.function(input_signature=[tf.TensorSpec([None, 5])])
def model(x):
    return accumulate(x)
""",
    ),
    Code(
        "variable-dtype-mismatch",
        "error",
        "a variable is read or written with another dtype than its own",
        "It usually follows a tool that changed dtypes in part of a graph, as a conversion to float16 does.",
        "cast the value, or give the variable and all its users one dtype",
        """\
node {
  name: "v" op: "VarHandleOp"
  attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape {} } }
}
node { name: "read" op: "ReadVariableOp" input: "v" attr { key: "dtype" value { type: DT_HALF } } }
""",
        "textproto",
    ),
    Code(
        "component-mismatch",
        "error",
        "a handle's contents are not what the op expects",
        "An optional, map, dataset, iterator, queue or ragged variant is read or filled with other dtypes, shapes or "
        "numbers of components than it has.",
        "make the declared dtypes and shapes (element_spec, output_signature=) agree with the contents",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    held = tf.raw_ops.OptionalFromValue(components=[x])
    return tf.raw_ops.OptionalGetValue(optional=held, output_types=[tf.float32], output_shapes=[[3]])
""",
    ),
    Code(
        "optional-empty",
        "error",
        "the value of an empty optional is taken",
        "The optional comes from `OptionalNone` on every path that reaches the node.",
        "test has_value() first",
        """\
@tf.function(input_signature=[])
def model():
    return tf.experimental.Optional.empty(tf.TensorSpec([4])).get_value()
""",
    ),
    Code(
        "map-missing-key",
        "error",
        "a key that is not in a TensorMap is looked up or erased",
        "Stacking the keys of an empty map fails too.",
        "insert the key first, or test for it with TensorMapHasKey",
        """\
@tf.function(input_signature=[])
def model():
    return tf.raw_ops.TensorMapLookup(input_handle=tf.raw_ops.EmptyTensorMap(), key=1, value_dtype=tf.float32)
""",
    ),
)
