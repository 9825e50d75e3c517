"""CuPy, through both of its random interfaces."""

from functools import partial
from typing import Any

import cupy

from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = cupy.__version__

_SEED = 7


def _draws(method: str, parameter: Array, size: int, **options: Any) -> Idioms:
    value = cupy.asarray(parameter) if parameter.ndim else float(parameter)
    sources = cupy.random.default_rng(_SEED), cupy.random.RandomState(_SEED)
    return {
        type(source).__name__: partial(getattr(source, method), value, size, **options)
        for source in sources
    }


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    return _draws("standard_gamma", alpha, size, dtype=dtype)


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    return _draws("poisson", rate, size)


def multinomial(logits: Array, draws: int) -> Idioms:
    scores, generator = cupy.asarray(logits), cupy.random.default_rng(_SEED)
    rows = cupy.arange(len(scores))[:, None]

    def search() -> Any:
        # CuPy searches one vector only, so each row's totals are raised by its number.
        totals = cupy.exp(scores - scores.max(1, keepdims=True)).cumsum(1, dtype="float64")
        raised = totals / totals[:, -1:] + rows
        found = cupy.searchsorted(raised.ravel(), generator.random((len(rows), draws)) + rows)
        return found - rows * scores.shape[1]

    def gumbel() -> Any:
        noise = generator.standard_exponential(scores.shape, dtype=scores.dtype)
        return (scores - cupy.log(noise)).argmax(1)[:, None]

    return {"Gumbel": gumbel, "searchsorted": search} if draws == 1 else {"searchsorted": search}


def dropout_bp(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    values, state = cupy.asarray(x), cupy.random.RandomState(_SEED)
    masked = cupy.ElementwiseKernel("T x, float32 u, T p", "T y", "y = u < p ? x / p : 0")

    def from_seed() -> Any:
        state.seed(_SEED)
        return masked(values, state.random_sample(noise_shape or x.shape, "float32"), keep_prob)

    return {"random < p": from_seed}


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    values, index = cupy.asarray(data), cupy.asarray(ids)
    combine, start = {"sum": (cupy.add, 0), "max": (cupy.maximum, -cupy.inf)}[reduction]

    def scattered() -> Any:
        out = cupy.full((count, *data.shape[1:]), start, data.dtype)
        combine.at(out, index, values)
        return out

    return {"at": scattered}


def inverse(x: Array) -> Idioms:
    return {"inv": partial(cupy.linalg.inv, cupy.asarray(x))}
