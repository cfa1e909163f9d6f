"""What the models are built from."""

import tensorflow as tf

from tests.checks.targets.real import Model

raw = tf.raw_ops
F32 = tf.float32
MODELS = {}
INT = ([], tf.int32)
OPEN = (None, 3)


def model(name, function, x=(2, 3), *, tf1=False, layer=None, **inputs):
    """`n=INT` adds an integer input, which is fed 3."""
    assert name not in MODELS
    MODELS[name] = Model(function, {"x": list(x), **inputs}, tf1, layer)


def loop(step, start, count=4, invariant=None, **options):
    """The value after `count` passes of `step(i, value)`."""
    if invariant is not None:
        options["shape_invariants"] = (tf.TensorShape([]), tf.TensorShape(None if invariant == "any" else invariant))
    return tf.while_loop(lambda i, _: i < count, lambda i, value: (i + 1, step(i, value)), (0, start), **options)[1]


def either(x, then, otherwise):
    return tf.cond(tf.reduce_sum(x) > 0, then, otherwise)


def called(function):
    return tf.function(function, autograph=False)


def array(shape=None, size=4, **options):
    return tf.TensorArray(F32, size, element_shape=shape, **options)


def loose(size=4, shape=None, **options):
    return array(shape, size, infer_shape=False, **options)


def fill(items, x, count=4):
    return loop(lambda i, items: items.write(i, x * tf.cast(i + 1, F32)), items, count)


def real(i):
    return tf.cast(i, F32)


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


def raw_if(predicate, then, otherwise, x):
    """tf.cond would pick the branch itself if the predicate is constant."""
    then, otherwise = (called(branch).get_concrete_function(x) for branch in (then, otherwise))
    return raw.StatelessIf(cond=predicate, input=[x], Tout=[F32], then_branch=then, else_branch=otherwise)[0]


def cases(n, *branches):
    return tf.switch_case(n - 2, list(branches))


def summed(items, count=4):
    return tf.add_n([tf.reduce_sum(items.read(index)) for index in range(count)])


def write_if(x, items):
    return either(x, lambda: items.write(0, x), lambda: items)


def empty(capacity, shape=(2, 3)):
    return raw.EmptyTensorList(element_shape=shape, max_num_elements=capacity, element_dtype=F32)


def push(items, x):
    return raw.TensorListPushBack(input_handle=items, tensor=x)


def stack(items):
    return raw.TensorListStack(input_handle=items, element_shape=[2, 3], element_dtype=F32)


def reserved(shape, size=4):
    return raw.TensorListReserve(element_shape=shape, num_elements=size, element_dtype=F32)


def put(items, index, x):
    return raw.TensorListSetItem(input_handle=items, index=index, item=x)


def get(items, index, shape=-1):
    return raw.TensorListGetItem(input_handle=items, index=index, element_shape=shape, element_dtype=F32)


def relaxed(function, shape):
    return tf.function(function, input_signature=[tf.TensorSpec(shape)], autograph=False)
