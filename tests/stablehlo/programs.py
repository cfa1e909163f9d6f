"""JAX functions that between them use every kind of op, each with its inputs' symbolic shapes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax


class Program(NamedTuple):
    function: object
    shapes: tuple  # `i:` before a shape makes it int32
    constraints: tuple = ()


PROGRAMS = {}


def program(*shapes, where=()):
    def register(function):
        PROGRAMS[function.__name__] = Program(function, shapes, where)
        return function

    return register


def convolve(x, kernel, strides, padding, **options):
    return lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=("NWC", "WIO", "NWC"), **options)


@program("b, t, 4")
def elementwise(x):
    y = jnp.tanh(x) * jnp.exp(x) - jnp.log1p(jnp.abs(x)) / lax.rsqrt(x) + jnp.tan(x) + lax.erf(x) + jnp.sinh(x)
    bits = lax.bitcast_convert_type(x, jnp.int32)
    y = jnp.where(jnp.isfinite(y) ^ (y > 0), jnp.round(y), lax.clamp(0.0, y, 1.0)) + jnp.arccos(x)
    return y, bits, lax.bitcast_convert_type(bits, jnp.float32), lax.reduce_precision(y, 5, 10).astype(jnp.bfloat16)


@program("b, t, 2, 3", "b, s, 2, 3")
def attention(q, k):
    scores = jax.nn.softmax(jnp.einsum("bthd,bshd->bhts", q, k, precision="highest"))
    return scores, jnp.einsum("bhts,bshd->bthd", scores, k).reshape(q.shape[0], -1)


@program("b, t, 4", where=("t >= 5",))
def convolutions(x):
    kernel = jnp.ones((3, 4, 6))
    return (
        convolve(x, kernel, (1,), "SAME"),
        convolve(x, kernel, (3,), "SAME"),
        convolve(x, kernel, (2,), "VALID", rhs_dilation=(2,)),
        convolve(x, kernel, (1,), [(2, 1)], lhs_dilation=(2,)),
        convolve(x, jnp.ones((3, 1, 8)), (2,), "SAME", feature_group_count=4),
        lax.conv_transpose(x, kernel, (2,), "SAME"),
    )


@program("b, t", where=("t >= 3",))
def windows(x):
    def pool(x, padding):
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3), (1, 2), padding)

    return pool(x, "SAME"), pool(x, "VALID"), jnp.cumsum(x, 1), jax.grad(lambda x: pool(x, "VALID").sum())(x)


@program("b, t, 4")
def reductions(x):
    return x.sum(1), x.var((0, 2), keepdims=True), x.argmax(-1), (x > 0).all()


@program("b, t", where=("t >= 4",))
def slices(x):
    at = x[0, 0].astype(jnp.int32)
    return (
        x[:, 1:],
        x[:, ::2],
        x[:, -3:][::-1],
        x[:, : x.shape[1] // 2],
        lax.dynamic_slice(x, (0, at), (x.shape[0], 2)),
        lax.dynamic_update_slice(x, x[:, :2], (0, at)),
        jnp.roll(x, 1, 1),
    )


@program("b, t")
def pads(x):
    return jnp.pad(x, ((0, 0), (1, -x.shape[1] % 4))), lax.pad(x, 0.0, ((1, 0, 0), (0, 2, 1))), jnp.tile(x, (2, 3))


@program("i: b, t", "b, t, 5")
def gathers(ids, x):
    picked = jnp.take_along_axis(x, ids[..., None], axis=-1)
    counts = jax.vmap(lambda row: jnp.zeros(7).at[row].add(1.0))(ids)
    return jnp.ones((9, 3))[ids], picked, counts, x.at[:, 0].set(0.0), jax.nn.one_hot(ids, 6)


@program("b, t", where=("t >= 3",))
def sorting(x):
    return jnp.sort(x), jnp.argsort(x, 0), *lax.top_k(x, 3), *lax.top_k(x, x.shape[1] - 1), *lax.approx_max_k(x, 2)


@program("b, 8")
def fourier(x):
    return jnp.fft.rfft(x), jnp.fft.irfft(jnp.fft.rfft(x)), jnp.fft.fft(x).real


@program("b, t, 3")
def control_flow(x):
    def step(state, row):
        state = lax.switch(row[0, 0].astype(jnp.int32), [jnp.sin, jnp.cos, lambda s: s + row], state)
        return state, state.sum(1)

    last, every = lax.scan(step, jnp.zeros_like(x[:, 0]), x.swapaxes(0, 1))
    grown = lax.while_loop(lambda s: s.sum() < 9, lambda s: s + jnp.abs(last) + 1, jnp.zeros_like(last))
    return last, every, grown, lax.fori_loop(0, x.shape[0], lambda i, s: s.at[i].add(1.0), x)


@program("b, t")
def random_bits(x):
    noise = jax.random.normal(jax.random.key(0), x.shape)
    return x + noise, jax.random.bits(jax.random.key(0, impl="rbg"), (x.shape[0], 3))


@program("b, n, n")
def linear_algebra(x):
    return jnp.linalg.cholesky(x), *jnp.linalg.qr(x), *jnp.linalg.eigh(x), *jnp.linalg.svd(x), jnp.linalg.inv(x)


@program("b, 2*t", "b + 1, t")
def derived_sizes(x, y):
    joined = jnp.concatenate([x.reshape(-1, 2, y.shape[1]).sum(1), y])
    return joined, jnp.arange(joined.size), jnp.tril(jnp.ones((y.shape[1],) * 2)), jnp.repeat(y, 2, 0)


@program("2, 3")
def composite(x):
    return lax.composite(lambda x: x[:, None] * x[..., None], name="my.outer")(x), lax.optimization_barrier(x)


@program("3, 8, 4", "i: 3")
def static(x, ids):
    pooled = lax.reduce_window(x, 0.0, lax.add, (1, 2, 1), (1, 2, 1), "VALID")
    square = jnp.eye(4) + x[0, :4]
    return (
        convolve(x, jnp.ones((3, 4, 2)), (2,), "SAME"),
        jnp.pad(pooled, 1)[1:, ::2].T.reshape(-1),
        x[ids],
        lax.bitcast_convert_type(lax.bitcast_convert_type(x, jnp.uint8), jnp.float32),
        lax.dynamic_slice(x, tuple(ids), (1, 2, 3)),
        *lax.top_k(x, 2),
        jnp.linalg.solve(square, square),
        jax.random.bits(jax.random.key(0, impl="rbg"), (2, 3)),
    )
