"""NumPy, with its fastest bit generator, SFC64."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = np.__version__


def _seeded() -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(7))


_generator = _seeded()


def _either_precision(method: str, dtype: str, *arguments: object) -> Idioms:
    """Some of the float64 samplers are faster than the float32 ones."""
    sampler = getattr(_generator, method)
    return {
        f"{method}, {precision}": partial(sampler, *arguments, dtype=precision)
        for precision in dict.fromkeys([dtype, "float64"])
    }


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    return _either_precision("standard_gamma", dtype, alpha, size)


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    return {"poisson": partial(_generator.poisson, rate.astype(np.float64), size)}


def normal(size: int, dtype: str) -> Idioms:
    return _either_precision("standard_normal", dtype, size)


def uniform(size: int, dtype: str) -> Idioms:
    return _either_precision("random", dtype, size)


def exponential(size: int, dtype: str) -> Idioms:
    return _either_precision("standard_exponential", dtype, size)


def bernoulli(size: int, dtype: str, p: Array) -> Idioms:
    return {"random < p": lambda: (_generator.random(size, np.float32) < p).astype(dtype)}


def generator(method: str, parameters: list[Any], size: int) -> Idioms:
    return {method: partial(getattr(_generator, method), *parameters, size)}


def multinomial(logits: Array, draws: int) -> Idioms:
    def search() -> Array:
        totals = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
        points = _generator.random((len(logits), draws), np.float32) * totals[:, -1:]
        return np.stack([row.searchsorted(at) for row, at in zip(totals, points, strict=True)])

    return {"cumsum, searchsorted": search}


def sort(x: Array) -> Idioms:
    return {"sort": lambda: np.sort(x)}


def argsort(x: Array) -> Idioms:
    return {"argsort": x.argsort}


def shuffle(x: Array) -> Idioms:
    return {
        "permutation": lambda: _generator.permutation(x),
        "take": lambda: x.take(_generator.permutation(len(x)), axis=0),
    }


def _masked(
    generator: np.random.Generator, x: Array, keep_prob: float, noise_shape: Shape | None
) -> Array:
    mask = generator.random(noise_shape or x.shape, np.float32) < keep_prob
    result: Array = x * (mask * x.dtype.type(1 / keep_prob))
    return result


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    return {"mask": lambda: _masked(_generator, x, keep_prob, noise_shape)}


def dropout_bp(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    return {"mask": lambda: _masked(_seeded(), x, keep_prob, noise_shape)}


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    combine = {"sum": np.add, "max": np.maximum}[reduction]
    shape, width = (count, *data.shape[1:]), data[0].size

    def empty() -> Array:
        if reduction == "sum":
            return np.zeros(shape, data.dtype)
        return np.full(shape, -np.inf, data.dtype)

    def runs() -> Array:
        starts = np.concatenate([[0], np.flatnonzero(ids[1:] != ids[:-1]) + 1])
        result = empty()
        result[ids[starts]] = combine.reduceat(data, starts)
        return result

    def scatter() -> Array:
        # `at` is fast only in one dimension.
        result = empty()
        places = ids if width == 1 else ids[:, None] * width + np.arange(width, dtype=ids.dtype)
        combine.at(result.reshape(-1), places.reshape(-1), data.reshape(-1))
        return result

    idioms: Idioms = {"at": scatter}
    if is_sorted:
        idioms["reduceat"] = runs
    if reduction == "sum" and data.ndim == 1:
        idioms["bincount"] = lambda: np.bincount(ids, data, count)
    return idioms


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Idioms:
    """NumPy has no autodiff, so only the gradients that are a plain gather are offered."""

    def mean() -> Array:
        lengths = np.bincount(ids, minlength=count).clip(1).astype(grad.dtype)
        return np.take(grad / lengths[:, None], ids, axis=0)

    if reduction == "sum":
        return {"take": lambda: grad.take(ids, axis=0)}
    return {"take": mean} if reduction == "mean" else {}


def inverse(x: Array) -> Idioms:
    return {"inv": lambda: np.linalg.inv(x)}


def solve(a: Array, b: Array) -> Idioms:
    return {"solve": lambda: np.linalg.solve(a, b)}


def cholesky(x: Array) -> Idioms:
    return {"cholesky": lambda: np.linalg.cholesky(x)}


def matmul(a: Array, b: Array) -> Idioms:
    return {"matmul": lambda: a @ b}


def determinant(x: Array) -> Idioms:
    return {"det": lambda: np.linalg.det(x)}


def log_gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    def boosted() -> Array:
        draws: Array = np.log(_generator.standard_gamma(alpha + 1, size, np.float32))
        draws -= _generator.standard_exponential(size, np.float32) / alpha
        return draws

    return {"standard_gamma, boosted": boosted}


def beta(size: int, dtype: str, alpha: Array, beta: Array) -> Idioms:
    return {"beta": partial(_generator.beta, float(alpha), float(beta), size)}


def dirichlet(size: int, alpha: Array) -> Idioms:
    return {"dirichlet": partial(_generator.dirichlet, alpha.astype(np.float64), size)}


def binomial(size: int, count: Array, p: Array) -> Idioms:
    return {"binomial": partial(_generator.binomial, count, p, size)}


def negative_binomial(size: int, dtype: str, successes: Array, p: Array) -> Idioms:
    return {"negative_binomial": partial(_generator.negative_binomial, successes, p, size)}


def multinomial_counts(size: int, count: int, p: Array) -> Idioms:
    return {"multinomial": partial(_generator.multinomial, count, p, size)}


def distinct_draws(logits: Array, draws: int) -> Idioms:
    def race() -> Array:
        times = np.log(_generator.standard_exponential(logits.shape, np.float32)) - logits
        if draws == logits.shape[1]:
            return np.argsort(times)
        first = np.argpartition(times, draws)[:, :draws]
        return np.take_along_axis(first, np.take_along_axis(times, first, 1).argsort(), 1)

    return {"argpartition": race}


def segment_peak(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    def softmax(way: str) -> Array:
        weights: Array = np.exp(data - segment("max", data, ids, count, is_sorted)[way]()[ids])
        weights /= segment("sum", weights, ids, count, is_sorted)[way]()[ids]
        return weights

    ways = ["reduceat" if is_sorted else "at"] if reduction == "softmax" else []
    return {way: partial(softmax, way) for way in ways}


def scatter(how: str, ref: Array, indices: Array, updates: Array) -> Idioms:
    def call() -> Array:
        result = ref.copy()
        if how == "upd":
            result[indices] = updates
        else:
            (np.add if how == "add" else np.maximum).at(result, indices, updates)
        return result

    return {"assignment" if how == "upd" else "at": call}


def histogram(x: Array, bins: int) -> Idioms:
    return {"histogram": lambda: np.histogram(x, bins)}
