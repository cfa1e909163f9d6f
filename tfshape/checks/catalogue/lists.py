"""Codes for TensorLists, TensorArrays and stacks."""

from tfshape.checks.catalogue import Code

TITLE = "Lists, arrays and stacks"
CODES = (
    Code(
        "list-shape-mismatch",
        "error",
        "an item does not fit a list's element shape",
        "A list keeps the element shape that it was created with, and each write and read must fit it. As a "
        "warning, the kernel accepts the write, and later reads give wrong data or shapes.",
        "correct element_shape= (fn_output_signature= in tf.map_fn), or the shape of the items",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, None])])
def collect(rows):
    kept = tf.TensorArray(tf.float32, len(rows), element_shape=[3])
    for i in tf.range(len(rows)):
        kept = kept.write(i, rows[i])
    return kept.stack()

@tf.function(input_signature=[tf.TensorSpec([None, 5])])
def model(x):
    return collect(x)
""",
    ),
    Code(
        "list-dtype-mismatch",
        "error",
        "a list is written or read with another dtype than its own",
        "Lists never convert their items. TensorFlow loses a list's dtype at some function boundaries, and does not "
        "check it for every write.",
        "cast the item, or correct the list's dtype (fn_output_signature= in tf.map_fn)",
        """\
@tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
def model(x):
    return tf.TensorArray(tf.float32, 1).write(0, x).stack()
""",
    ),
    Code(
        "list-unequal-items",
        "error",
        "items of different shapes are stacked, gathered or concatenated",
        "A list with an open element shape may hold items of several shapes, but they cannot become one tensor.",
        "pad the items to one shape, or use concat() if only their first sizes differ",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    parts = tf.TensorArray(tf.float32, 2, infer_shape=False)
    return parts.write(0, x[:1]).write(1, x[1:]).stack()
""",
    ),
    Code(
        "list-varying-items",
        "warning",
        "items whose size depends on data are stacked",
        "Each iteration of a loop writes an item whose size is computed from data. Stacking works only for inputs that "
        "happen to give equal sizes.",
        "pad the items, use concat(), or pass fn_output_signature=tf.RaggedTensorSpec(...) to tf.map_fn",
        """\
@tf.function(input_signature=[tf.TensorSpec([None, 8])])
def model(x):
    return tf.map_fn(lambda row: row[row > 0], x)
""",
    ),
    Code(
        "list-length-mismatch",
        "error",
        "a list has another length than the op is told",
        "`num_elements`, a number of indices or a number of rows disagrees with the list or tensor that it goes with.",
        "make the count agree with the list's length, or leave it open",
        """\
@tf.function(input_signature=[tf.TensorSpec([3, 4])])
def model(x):
    rows = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=[4])
    return tf.raw_ops.TensorListStack(
        input_handle=rows, element_shape=[4], element_dtype=tf.float32, num_elements=5
    )
""",
    ),
    Code(
        "list-empty",
        "error",
        "an empty list is popped, or stacked without a full element shape",
        "Popping needs an item. Stacking no items needs every size of the element shape, to shape the empty result.",
        "write to the list first, or give it a full element_shape=",
        """\
@tf.function(input_signature=[])
def model():
    return tf.TensorArray(tf.float32, 0, dynamic_size=True).stack()
""",
    ),
    Code(
        "list-unset-item",
        "error",
        "a slot that nothing wrote is read",
        "An unset slot reads as zeros, but only if its whole shape is known. A common cause is a `write` whose "
        "result is not kept.",
        "keep each write's result (array = array.write(...)), or give the list a full element_shape=",
        """\
@tf.function(input_signature=[])
def model():
    return tf.TensorArray(tf.float32, 2).read(0)
""",
    ),
    Code(
        "list-capacity",
        "error",
        "a list or stack grows past its maximum size",
        "The list was created with `max_num_elements`, or the stack with `max_size`. In a gradient, the limit comes "
        "from the loop's `maximum_iterations`.",
        "raise the limit, or set it to -1 for none",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    items = tf.raw_ops.EmptyTensorList(element_shape=[4], max_num_elements=1, element_dtype=tf.float32)
    for _ in range(2):
        items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=x)
    return tf.raw_ops.TensorListLength(input_handle=items)
""",
    ),
    Code(
        "write-dropped",
        "warning",
        "a write's result is dropped, and the older list is read",
        "`write` returns a new list and leaves the old one as it was. Eager code hides this, since it writes in "
        "place. In a graph the item is lost, and the read gives zeros.",
        "keep the result: array = array.write(...)",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    rows = tf.TensorArray(tf.float32, 1, element_shape=[4])
    rows.write(0, x)
    return rows.stack()
""",
    ),
    Code(
        "array-rewritten",
        "error",
        "a slot of a TF1 TensorArray is written twice",
        "Unlike a list, a TensorArrayV3 takes one write for each slot.",
        "write each index once, or export with TF2 control flow, whose lists allow it",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    handle, flow = tf.raw_ops.TensorArrayV3(size=2, dtype=tf.float32)
    for value in (x, -x):
        flow = tf.raw_ops.TensorArrayWriteV3(handle=handle, index=0, value=value, flow_in=flow)
    return flow
""",
    ),
    Code(
        "array-reread",
        "error",
        "a slot of a TF1 TensorArray is read twice",
        "By default a TensorArrayV3 frees a slot when it is read, so a second read fails.",
        "create the TensorArray with clear_after_read=False, or read the slot once and use the result twice",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    handle, flow = tf.raw_ops.TensorArrayV3(size=1, dtype=tf.float32)
    flow = tf.raw_ops.TensorArrayWriteV3(handle=handle, index=0, value=x, flow_in=flow)
    slot = dict(handle=handle, index=0, flow_in=flow, dtype=tf.float32)
    return tf.raw_ops.TensorArrayReadV3(**slot) + tf.raw_ops.TensorArrayReadV3(**slot)
""",
    ),
    Code(
        "not-a-list",
        "error",
        "a list op is given something else",
        "Lists, optionals, maps and datasets all have the dtype `variant`, so only the kernel tells them apart.",
        "pass the list itself; take one list out of a batch of them first",
        """\
@tf.function(input_signature=[tf.TensorSpec([4])])
def model(x):
    return tf.raw_ops.TensorListLength(input_handle=tf.raw_ops.OptionalFromValue(components=[x]))
""",
    ),
)
