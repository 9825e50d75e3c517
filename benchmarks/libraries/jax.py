"""JAX, jitted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = jax.__version__

_GENERATORS = ("threefry2x32", "rbg")


def _work_in(dtype: Any) -> None:
    """64-bit mode widens indices and random bits too, so it is on only where it is needed."""
    jax.config.update("jax_enable_x64", np.dtype(dtype) == np.float64)


def _jitted(function: Callable[..., Any], *inputs: Any) -> Callable[[], Any]:
    """Keys and arrays are inputs, so that the result cannot be folded into a constant."""
    compiled, arrays = jax.jit(function), jax.block_until_ready(jax.device_put(inputs))
    return lambda: jax.block_until_ready(compiled(*arrays))


def _keyed(
    dtype: Any, draw: Callable[..., Any], *inputs: Any, generators: tuple[str, ...] = _GENERATORS
) -> Idioms:
    _work_in(dtype)
    return {name: _jitted(draw, jax.random.key(7, impl=name), *inputs) for name in generators}


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    draw = partial(jax.random.gamma, shape=(size,), dtype=dtype)
    return _keyed(dtype, draw, alpha, generators=("threefry2x32",))  # rbg takes twice as long.


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    draw = partial(jax.random.poisson, shape=(size,))
    return _keyed(dtype, draw, rate, generators=("threefry2x32",))  # It refuses the others.


def binomial(size: int, count: Array, p: Array) -> Idioms:
    draw = partial(jax.random.binomial, shape=(size,))
    return _keyed("float32", draw, count.astype("f4"), p.astype("f4"))


def multinomial_counts(size: int, count: int, p: Array) -> Idioms:
    draw = partial(jax.random.multinomial, shape=(size, len(p)))
    return _keyed("float32", draw, np.float32(count), p.astype("f4"))


def normal(size: int, dtype: str) -> Idioms:
    return _keyed(dtype, partial(jax.random.normal, shape=(size,), dtype=dtype))


def uniform(size: int, dtype: str) -> Idioms:
    return _keyed(dtype, partial(jax.random.uniform, shape=(size,), dtype=dtype))


def exponential(size: int, dtype: str) -> Idioms:
    return _keyed(dtype, partial(jax.random.exponential, shape=(size,), dtype=dtype))


def bernoulli(size: int, dtype: str, p: Array) -> Idioms:
    return _keyed(dtype, lambda key, p: jax.random.bernoulli(key, p, (size,)).astype(dtype), p)


def generator(method: str, parameters: list[Any], size: int) -> Idioms:
    random, shape = jax.random, (size,)

    def shifted(standard: Callable[..., Any]) -> Callable[..., Any]:
        return lambda key, loc, scale: loc + scale * standard(key, shape)

    draws: dict[str, Callable[..., Any]] = {
        "gamma": lambda key, alpha, scale: scale * random.gamma(key, alpha, shape),
        "lognormal": lambda *given: jnp.exp(shifted(random.normal)(*given)),
        "weibull": lambda key, a: random.weibull_min(key, 1, a, shape),
        "standard_t": partial(random.t, shape=shape),
        "integers": lambda key, low, high: random.randint(key, shape, low, high),
        **{
            x: partial(getattr(random, x), shape=shape)
            for x in ("poisson", "chisquare", "geometric")
        },
    }
    draw = draws.get(method) or shifted(getattr(random, method))
    rejects = method in (
        "gamma",
        "poisson",
        "chisquare",
        "standard_t",
    )  # See `gamma` and `poisson`.
    return _keyed("float64", draw, *parameters, generators=_GENERATORS[: 1 if rejects else 2])


def multinomial(logits: Array, draws: int) -> Idioms:
    def choice(key: Any, scores: Any) -> Any:
        def row(key: Any, weights: Any) -> Any:
            return jax.random.choice(key, len(weights), (draws,), p=weights)

        return jax.vmap(row)(jax.random.split(key, len(scores)), jax.nn.softmax(scores))

    def categorical(key: Any, scores: Any) -> Any:
        return jax.random.categorical(key, scores)[:, None]

    # `categorical` draws a number for every class in every draw.
    ways = [choice, categorical] if draws == 1 else [choice]
    return {
        f"{way.__name__}, {name}": call
        for way in ways
        for name, call in _keyed(logits.dtype, way, logits).items()
    }


def shuffle(x: Array) -> Idioms:
    return _keyed(x.dtype, jax.random.permutation, x, generators=("threefry2x32",))


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    def drop(key: Any, values: Any) -> Any:
        mask = jax.random.bernoulli(key, np.float32(keep_prob), noise_shape or x.shape)
        return jnp.where(mask, values / keep_prob, 0)

    return _keyed(x.dtype, drop, x)


dropout_bp = dropout


def _reduce(reduction: str, count: int, is_sorted: bool, data: Any, ids: Any) -> Any:
    if reduction == "mean":
        total = partial(_reduce, "sum", count, is_sorted)
        return total(data, ids) / total(jnp.ones(len(ids), data.dtype), ids).clip(1)[:, None]
    op = getattr(jax.ops, f"segment_{reduction}")
    return op(data, ids, count, indices_are_sorted=is_sorted)


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    _work_in(data.dtype)
    reduce = partial(_reduce, reduction, count, is_sorted)
    return {f"segment_{reduction}": _jitted(reduce, data, ids)}


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Idioms:
    _work_in(data.dtype)
    reduce = partial(_reduce, reduction, count, is_sorted, ids=jnp.asarray(ids))
    # The pullback is a tree of whatever the forward pass kept.
    _, pullback = jax.vjp(reduce, jnp.asarray(data))
    return {"vjp": _jitted(lambda pullback, upstream: pullback(upstream), pullback, grad)}


def inverse(x: Array) -> Idioms:
    _work_in(x.dtype)
    return {"inv": _jitted(jnp.linalg.inv, x)}


def lu(x: Array) -> Idioms:
    _work_in(x.dtype)
    return {"lu_factor": _jitted(jax.scipy.linalg.lu_factor, x)}


def solve(a: Array, b: Array) -> Idioms:
    _work_in(a.dtype)
    return {"solve": _jitted(jnp.linalg.solve, a, b)}


def triangular_solve(a: Array, b: Array) -> Idioms:
    _work_in(a.dtype)
    return {
        "solve_triangular": _jitted(
            lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True), a, b
        )
    }


def cholesky(x: Array) -> Idioms:
    _work_in(x.dtype)
    return {"cholesky": _jitted(lambda x: jnp.linalg.cholesky(x, symmetrize_input=False), x)}


def matmul(a: Array, b: Array) -> Idioms:
    _work_in(a.dtype)
    return {"matmul": _jitted(jnp.matmul, a, b)}


def determinant(x: Array) -> Idioms:
    _work_in(x.dtype)
    return {"det": _jitted(jnp.linalg.det, x)}


def log_gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    draw = partial(jax.random.loggamma, shape=(size,), dtype=dtype)
    return _keyed(dtype, draw, alpha, generators=("threefry2x32",))


def distinct_draws(logits: Array, draws: int) -> Idioms:
    def draw(key: Any, scores: Any) -> Any:
        return jax.lax.top_k(scores + jax.random.gumbel(key, scores.shape), draws)[1]

    return _keyed(logits.dtype, draw, logits)


def segment_peak(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    _work_in(data.dtype)

    def call(values: Any, ids: Any) -> Any:
        peaks = _reduce("max", count, is_sorted, values, ids)
        if reduction == "argmax":
            rows = jnp.where(values == peaks[ids], jnp.arange(len(ids))[:, None], len(ids))
            return _reduce("min", count, is_sorted, rows, ids)
        weights = jnp.exp(values - peaks[ids])
        totals = _reduce("sum", count, is_sorted, weights, ids)
        return weights / totals[ids] if reduction == "softmax" else jnp.log(totals) + peaks

    return {"segment ops": _jitted(call, data, ids)}


def scatter(how: str, ref: Array, indices: Array, updates: Array) -> Idioms:
    _work_in(ref.dtype)
    method = "set" if how == "upd" else how
    return {method: _jitted(lambda x, at, u: getattr(x.at[at], method)(u), ref, indices, updates)}


def histogram(x: Array, bins: int) -> Idioms:
    _work_in(x.dtype)
    return {"histogram": _jitted(partial(jnp.histogram, bins=bins), x)}
