"""Trip counts, growth and list lengths, in functional and TF1 loops alike."""

import pytest
import tensorflow as tf

from tests.graphs import Analysed, built_v1, traced

both_dialects = pytest.mark.parametrize("build", [traced, built_v1])


def counted(count, step, *state, start=0, stride=1):
    """`for i in range(start, count, stride): state = step(i, *state)`, with no shape invariant."""
    shapes = [tf.TensorShape([])] + [tf.TensorShape(None)] * len(state)
    state = [tf.constant(start), *state]
    return tf.while_loop(lambda i, *_: i < count, lambda i, *s: [i + stride, *step(i, *s)], state, shapes)[1:]


@both_dialects
@pytest.mark.parametrize(
    ("start", "stride", "rows"), [(0, 1, "2*x_0"), (1, 1, "max(2*x_0 - 1, x_0)"), (0, 2, "(x_0 + 1)//2 + x_0")]
)
def test_linear_growth(build, start, stride, rows):
    def model(x):
        grow = lambda i, y: [tf.concat([y, tf.ones([1, 3])], 0)]
        return counted(tf.shape(x)[0], grow, x, start=start, stride=stride)

    (dim, width), sizes = Analysed(build(model, x=[None, 3])).outputs_of("ConcatV2")[0].shape, range(6)
    assert (width, "i" in str(dim)) == (3, True)
    found = Analysed(build(model, x=[None, 3])).result()
    assert [eval(found, {"x_0": n}) for n in sizes] == [[eval(rows, {"x_0": n}), 3] for n in sizes]


@both_dialects
def test_an_array_gets_its_element_shape_from_its_writes(build):
    def model(x):
        array = tf.TensorArray(tf.float32, tf.shape(x)[0], infer_shape=False)
        return counted(tf.shape(x)[0], lambda i, a: [a.write(i, x[i, ::2])], array)[0].stack()

    assert Analysed(build(model, x=[None, None])).result() == "[x_0, (x_1 + 1)//2]"


@both_dialects
@pytest.mark.parametrize(("size", "length"), [(0, "x_0"), (2, "max(x_0, 2)")])
def test_a_growing_array(build, size, length):
    def model(x):
        array = tf.TensorArray(tf.float32, size, dynamic_size=True, element_shape=[3])
        return counted(tf.shape(x)[0], lambda i, a: [a.write(i, x[i])], array)[0].stack()

    assert Analysed(build(model, x=[None, 3])).result() == f"[{length}, 3]"


@both_dialects
def test_a_short_loop_that_doubles_is_unrolled(build):
    model = lambda x: counted(3, lambda i, y: [tf.concat([y, y], 0)], x)
    assert Analysed(build(model, x=[None])).result() == "[8*x_0]"


@both_dialects
def test_a_loop_of_unknown_length_that_doubles_is_unknown(build):
    model = lambda x: counted(tf.shape(x)[0], lambda i, y: [tf.concat([y, y], 0)], x)
    assert Analysed(build(model, x=[None, 2])).result() == "[?, 2]"


@both_dialects
def test_a_state_that_is_broadcast_in_the_first_pass(build):
    model = lambda x: counted(50, lambda i, y: [y + x], tf.zeros([1, 4]))
    assert Analysed(build(model, x=[None, 4])).result() == "[x_0, 4]"


@both_dialects
def test_a_dim_that_each_pass_checks_stays_as_it_was(build):
    def model(x, keep):
        return counted(tf.shape(x)[1], lambda i, y: [tf.raw_ops.Select(condition=keep, x=y, y=y)], x)

    analysed = Analysed(build(lambda keep, x: model(x, keep), keep=([None], tf.bool), x=[None, None]))
    assert analysed.result() == "[x_0, x_1]"


@both_dialects
def test_an_exit_that_depends_on_data_gives_one_symbol(build):
    def model(x):
        state = [x, tf.zeros([0]), tf.zeros([0])]
        step = lambda y, a, b: [y / 2, tf.pad(a, [[0, 1]]), tf.pad(b, [[0, 2]])]
        return tf.while_loop(
            lambda y, *_: y > 1, step, state, [x.shape, tf.TensorShape([None]), tf.TensorShape([None])]
        )

    analysed = Analysed(build(model, x=[]))
    assert (analysed.result(1), analysed.result(2)) == ("[while_passes]", "[2*while_passes]")


@both_dialects
def test_a_size_from_one_pass_does_not_outlive_it(build):
    model = lambda x: counted(tf.shape(x)[0], lambda i, y: [tf.gather(x, tf.where(x > tf.reduce_sum(y))[:, 0])], x)
    assert Analysed(build(model, x=[None])).result() == "[?]"


@both_dialects
def test_nested_loops_multiply(build):
    def model(x):
        inner = lambda i, y: counted(tf.shape(x)[1], lambda j, z: [tf.pad(z, [[0, 1]])], y)
        return counted(tf.shape(x)[0], inner, tf.zeros([0]))

    assert Analysed(build(model, x=[None, None])).result() == "[x_0*x_1]"


@both_dialects
def test_the_body_of_a_loop_that_never_runs_is_dead(build):
    model = lambda x: counted(0, lambda i, y: [tf.matmul(y, y)], x)
    analysed = Analysed(build(model, x=[2, 3]))
    assert (analysed.result(), analysed.verdicts) == ("[2, 3]", [])


@both_dialects
def test_a_gradient_gets_its_shapes_back_from_the_forward_loop(build):
    def model(x):
        y = tf.while_loop(lambda i, _: i < tf.shape(x)[0], lambda i, y: (i + 1, tf.tanh(y)), (0, x))[1]
        return tf.gradients(y, x)

    analysed = Analysed(build(model, x=[None, 3]))
    assert (analysed.result(), analysed.verdicts) == ("[x_0, 3]", [])
    assert {str(tensor) for tensor in analysed.outputs_of("TanhGrad")} == {"float32[x_0, 3]"}


@both_dialects
@pytest.mark.parametrize(
    "step",
    [
        lambda y, other: tf.slice(other, [1, 0], [-1, -1]),
        lambda y, other: tf.ones([tf.reduce_max(tf.cast(other, tf.int32)), 2]) @ tf.reshape(other, [2, -1]),
        lambda y, other: tf.reshape(other, [-1, 2]),
    ],
)
def test_a_check_on_unknown_sizes_keeps_no_dim_as_it_was(build, step):
    def model(x, other):
        return counted(tf.shape(x)[1], lambda i, y: [step(y, other)], x)

    assert not Analysed(build(model, x=[None, None], other=None)).result().startswith("[x_0,")


@both_dialects
def test_a_guarded_division_by_a_counter_that_stays_at_zero(build):
    def model(x):
        cut = lambda i, y: [tf.cond(i > 0, lambda: y[: tf.shape(y)[0] // i], lambda: y)]
        return counted(tf.minimum(tf.shape(x)[0], 1), cut, x)

    assert Analysed(build(model, x=[None])).verdicts == []
