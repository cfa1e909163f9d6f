"""Seeded random programs of lists, TensorArrays, indices, assertions, loops, branches and calls.

Most steps fit together, so that many programs run; some don't, so that some get findings.
"""

import random
from functools import partial
from unittest import mock

import tensorflow as tf
from tensorflow.python.util import tf_stack

from tests.engine import guarded_steps
from tests.graphs import built_v1, traced

raw = tf.raw_ops
FLOAT = {"element_dtype": tf.float32}
MAX_DEPTH = 3
ONE_STACK = tf_stack.extract_stack()  # for all ops, since walking the stack for each takes a tenth of the time


class Scope:
    """The values that a step can use. Blocks hand on as many of each kind as they were given."""

    def __init__(self, tensors, numbers, lists):
        self.tensors, self.numbers, self.lists = list(tensors), list(numbers), list(lists)

    def flat(self):
        return [*self.tensors, *self.numbers, *self.lists]

    def rebuilt(self, flat):
        first, second = len(self.tensors), len(self.tensors) + len(self.numbers)
        return Scope(flat[:first], flat[first:second], flat[second:])


class Writer:
    def __init__(self, seed, v1, daring, depth=0, counter=None):
        self.random, self.v1, self.depth, self.counter = random.Random(seed), v1, depth, counter
        self.daring = daring  # how often a step may be one that is likely to fail

    def inner(self, counter=None):
        """A maker of identical writers, since TensorFlow may trace a block twice."""
        seed = self.random.random()
        return lambda own=None: Writer(seed, self.v1, self.daring, self.depth + 1, self.counter if own is None else own)

    def pick(self, options):
        return self.random.choice(options)

    def choose(self, *makers, risky=()):
        return self.pick(risky if risky and self.random.random() < self.daring else makers)()

    def block(self, scope):
        scope = scope.rebuilt(scope.flat())
        guarded = [partial(step, self) for step in guarded_steps.STEPS]
        simple = [self.tensor_step] * 3 + [self.number_step]
        simple += [self.list_write] * 5 + [self.list_read] * 2 + [self.pick(guarded)] if scope.lists else guarded
        nested = [self.loop, self.loop, self.fill_loop if scope.lists else self.branch, self.branch, self.call]
        nested = nested if self.depth < (MAX_DEPTH if scope.lists else MAX_DEPTH - 1) else []
        for _ in range(self.random.randint(1, (5 if scope.lists else 3) - self.depth)):
            self.pick(simple + nested * (2 if self.depth == 0 else 1))(scope)
        return scope

    def put(self, values, value):
        values[self.random.randrange(len(values))] = value

    def size(self, scope, axis=None):
        return raw.Shape(input=self.pick(scope.tensors))[self.pick([0, 0, 1]) if axis is None else axis]

    def number(self, scope):
        near = [lambda: self.counter, lambda: self.counter, lambda: self.counter + 1] * (self.counter is not None)
        return self.choose(
            lambda: tf.constant(self.pick([0, 0, 1, 1, 2, 3])),
            lambda: self.pick(scope.numbers),
            lambda: self.size(scope),
            lambda: self.size(scope) + self.pick([-1, 1]),
            lambda: raw.TensorListLength(input_handle=self.pick(scope.lists)) if scope.lists else self.size(scope, 0),
            *near,
        )

    def predicate(self, scope):
        return self.choose(
            lambda: self.number(scope) < self.number(scope),
            lambda: tf.equal(self.number(scope), self.number(scope)),
            lambda: tf.equal(self.number(scope) % 2, 0),
            lambda: tf.reduce_sum(tf.sin(1000 * self.pick(scope.tensors))) > 0,
        )

    def element_shape(self, scope):
        return self.choose(
            lambda: -1,
            lambda: -1,
            lambda: [-1, -1],
            lambda: [-1, self.size(scope, 1)],
            risky=(lambda: raw.Shape(input=self.pick(scope.tensors)), lambda: self.pick([[-1, 2], [2, 2], [1, -1]])),
        )

    def tensor_step(self, scope):
        a, b = self.pick(scope.tensors), self.pick(scope.tensors)
        result = self.choose(
            lambda: a + tf.reduce_sum(b, 0, keepdims=True),
            lambda: tf.tanh(a),
            lambda: tf.concat([a, b], 0),
            lambda: tf.concat([a, b[:1]], 0),
            lambda: a[: self.number(scope)],
            lambda: a[self.number(scope) :],
            lambda: a[::2],
            lambda: tf.pad(a, [[0, 1], [0, 0]]),
            lambda: tf.reduce_sum(a, 0, keepdims=True),
            lambda: tf.matmul(a, a, transpose_a=True),
            lambda: tf.fill([tf.maximum(self.number(scope), 0), self.size(scope, 1)], 0.5),
            lambda: tf.gather(a, tf.where(tf.sin(1000 * tf.reduce_sum(a, 1)) > 0)[:, 0]),
            risky=(
                lambda: a + b,
                lambda: tf.concat([a, b], 1),
                lambda: tf.transpose(a, [1, 0]),
                lambda: tf.matmul(a, b, transpose_a=True),
                lambda: raw.Select(condition=tf.reduce_sum(b, 1) > 0, x=a, y=a),
            ),
        )
        self.put(scope.tensors, result)

    def number_step(self, scope):
        a, b = self.number(scope), self.number(scope)
        self.put(scope.numbers, self.choose(lambda: a + 1, lambda: a + b, lambda: a // 2, lambda: tf.minimum(a, b)))

    def new_list(self, scope):
        shape, tensor = self.element_shape(scope), self.pick(scope.tensors)

        def empty(capacity):
            return raw.EmptyTensorList(element_shape=shape, max_num_elements=capacity, **FLOAT)

        def reserved(count):
            return raw.TensorListReserve(element_shape=shape, num_elements=count, **FLOAT)

        return self.choose(
            lambda: raw.TensorListPushBack(input_handle=empty(-1), tensor=tensor),
            lambda: raw.TensorListSetItem(input_handle=reserved(self.size(scope) + 1), index=0, item=tensor),
            lambda: raw.TensorListFromTensor(tensor=tf.stack([tensor, tensor]), element_shape=shape),
            lambda: raw.TensorListFromTensor(tensor=tensor[:, None], element_shape=[-1, -1]),
            lambda: raw.TensorListScatterV2(
                tensor=tensor[None], indices=[self.pick([0, 2])], element_shape=shape, num_elements=self.pick([-1, 3])
            ),
            lambda: raw.TensorListSplit(
                tensor=tensor, element_shape=-1, lengths=tf.cast([tf.shape(tensor)[0], 0], tf.int64)
            ),
            risky=(lambda: empty(self.pick([-1, -1, 3])), lambda: reserved(self.pick([0, 1, 2, 4]))),
        )

    def list_write(self, scope):
        position = self.random.randrange(len(scope.lists))
        items, item = scope.lists[position], self.pick(scope.tensors)

        def set_item(resize):
            index = tf.abs(self.number(scope)) if resize else self.index(scope, items)
            return raw.TensorListSetItem(
                input_handle=items, index=index, item=item, resize_if_index_out_of_bounds=resize
            )

        scope.lists[position] = self.choose(
            lambda: raw.TensorListPushBack(input_handle=items, tensor=item),
            lambda: raw.TensorListPushBack(input_handle=items, tensor=item),
            lambda: set_item(False),
            lambda: set_item(True),
            lambda: set_item(True),
            lambda: raw.TensorListResize(input_handle=items, size=tf.maximum(self.number(scope), 1)),
            lambda: raw.TensorListConcatLists(input_a=items, input_b=items, **FLOAT),
            lambda: raw.TensorListScatterIntoExistingList(input_handle=items, tensor=item[None], indices=[1]),
            lambda: self.new_list(scope),
        )

    def list_read(self, scope):
        position = self.random.randrange(len(scope.lists))
        given = {"input_handle": scope.lists[position], "element_shape": self.element_shape(scope), **FLOAT}

        def pop():
            scope.lists[position], item = raw.TensorListPopBack(**given)
            return item

        result = self.choose(
            lambda: raw.TensorListGetItem(index=self.index(scope, given["input_handle"]), **given),
            lambda: raw.TensorListGetItem(index=0, **given),
            lambda: tf.reduce_sum(raw.TensorListGather(indices=[0], **given), self.pick([0, 1])),
            lambda: raw.TensorListConcatV2(leading_dims=tf.zeros([0], tf.int64), **given)[0],
            risky=(
                pop,
                lambda: tf.reduce_sum(raw.TensorListStack(**given), self.pick([0, 1])),
                lambda: tf.reduce_sum(raw.TensorListGather(indices=self.indices(scope), **given), self.pick([0, 1])),
            ),
        )
        self.put(scope.tensors, result)

    def index(self, scope, items):
        length = raw.TensorListLength(input_handle=items)
        return self.choose(lambda: self.number(scope) % length, lambda: length - 1, risky=(lambda: self.number(scope),))

    def indices(self, scope):
        return self.choose(lambda: [0], lambda: [1, 0], lambda: tf.range(tf.maximum(self.number(scope), 0)))

    def loop(self, scope):
        limit, step, inner, exits = self.number(scope), self.pick([1, 1, 1, 2]), self.inner(), self.inner()
        style = self.pick(["counted", "counted", "downward", "early exit"])

        def goes_on(counter, *flat):
            counted = counter > 0 if style == "downward" else counter < limit
            return counted & exits(counter).predicate(scope.rebuilt(flat)) if style == "early exit" else counted

        def body(counter, *flat):
            following = counter - step if style == "downward" else counter + step
            return [following, *inner(counter).block(scope.rebuilt(flat)).flat()]

        start = tf.minimum(limit, 4) if style == "downward" else tf.constant(self.pick([0, 0, 1]))
        limit = limit if self.depth == 0 and self.random.random() < 0.7 else tf.minimum(limit, 3)
        self.take(scope, self.run_loop(goes_on, body, [start, *scope.flat()])[1:])

    def fill_loop(self, scope):
        """One item for each iteration, in a tf.TensorArray: a list in a tf.function, a TensorArrayV3 in a TF1 graph."""
        count, inner, extra = self.size(scope), self.inner(), self.choose(int, risky=(int, lambda: 1, lambda: -1))
        count = count if self.depth == 0 else tf.minimum(count, 3)  # or nested loops may fill the memory
        dynamic, reads_back = self.random.random() < 0.3, self.random.random() < 0.3
        array = tf.TensorArray(
            tf.float32,
            self.pick([0, 1]) if dynamic else count + reads_back,
            dynamic_size=dynamic,
            clear_after_read=False,
            infer_shape=self.v1 and self.random.random() < 0.5,
        )
        array = array.write(0, self.pick(scope.tensors)) if reads_back else array

        def body(counter, array, *flat):
            state = scope.rebuilt(flat)
            if reads_back:
                state.tensors[0] = array.read(counter)
            state = inner(counter).block(state)
            return [counter + 1, array.write(counter + reads_back, state.tensors[0]), *state.flat()]

        _, array, *flat = self.run_loop(lambda n, *_: n < count + extra, body, [tf.constant(0), array, *scope.flat()])
        self.take(scope, flat)
        self.put(
            scope.tensors, self.choose(lambda: tf.reduce_sum(array.stack(), 1), array.concat, lambda: array.read(0))
        )

    def run_loop(self, goes_on, body, state):
        shapes = [tf.TensorShape([] if value.dtype == tf.int32 else None) for value in state]
        return tf.while_loop(goes_on, body, state, shapes, parallel_iterations=1)

    def branch(self, scope):
        blocks = [
            lambda inner=inner: inner().block(scope).flat() for inner in (self.inner(), self.inner(), self.inner())
        ]
        if self.v1 or self.random.random() < 0.8:
            self.take(scope, tf.cond(self.predicate(scope), blocks[0], self.pick([blocks[1], scope.flat])))
        else:
            self.take(scope, tf.switch_case(self.number(scope), blocks))

    def call(self, scope):
        inner = self.inner()
        if self.v1:
            return self.take(scope, inner().block(scope).flat())
        specs = [tf.TensorSpec(None if v.dtype == tf.float32 else [], v.dtype) for v in scope.flat()]
        function = tf.function(lambda *flat: inner().block(scope.rebuilt(flat)).flat(), specs, autograph=False)
        for _ in range(self.pick([1, 1, 2])):
            self.take(scope, function(*scope.flat()))

    def take(self, scope, flat):
        taken = scope.rebuilt(list(flat))
        scope.tensors, scope.numbers, scope.lists = taken.tensors, taken.numbers, taken.lists


def is_compiled(seed):
    """Whether part of the program has jit_compile. Few do, since XLA compiles it again for each size."""
    return seed % 24 in (4, 13)


def random_program(seed):
    """A GraphDef with the inputs x and y, or None if TensorFlow sees a fault while building it."""
    v1, width = seed % 3 == 0, 2 if seed % 2 else None

    def program(x, y):
        writer = Writer(seed, v1, daring=(0.1, 0.2, 0.3, 0.3, 0.6)[seed % 5])
        scope = Scope([x, writer.pick([x, y, y])], [tf.constant(1)], [])
        if seed % 7 < 3 and not is_compiled(seed):  # without lists, more programs have complete requirements
            scope.lists = [writer.new_list(scope) for _ in range(writer.pick([1, 1, 2]))]
        if is_compiled(seed):
            guarded_steps.compiled(writer, scope)
            writer.pick(guarded_steps.STEPS)(writer, scope)
        else:
            scope = writer.block(scope)
        return [*scope.tensors, *scope.numbers, *(raw.TensorListLength(input_handle=items) for items in scope.lists)]

    try:
        with mock.patch.object(tf_stack, "extract_stack", lambda stacklevel=1: ONE_STACK):
            return (built_v1 if v1 else traced)(program, x=[None, width], y=[None, width])
    except (ValueError, tf.errors.InvalidArgumentError):
        return None
