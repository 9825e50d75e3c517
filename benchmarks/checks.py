"""Cheap checks that a library did the work asked of it. They are no test of accuracy.

Each function takes a row's inputs and gives a check that raises WrongResultError. None uses a
threaded BLAS call, whose threads would go on spinning while the library is timed.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from benchmarks.rows import Array, Shape

Check: TypeAlias = Callable[[Array], None]

_STANDARD_ERRORS = 6
_SAMPLE = 250_000
_REDUCTIONS = {
    "sum": (np.add, 0.0),
    "mean": (np.add, 0.0),
    "prod": (np.multiply, 1.0),
    "max": (np.maximum, -np.inf),
}


class WrongResultError(Exception):
    """A library's result is not what the row asks for."""


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise WrongResultError(fault)


def _require_form(result: Array, shape: Shape, dtype: Any) -> None:
    _require(result.shape == shape, f"shape {result.shape}, not {shape}")
    # Some samplers have only float64 or integer output, and are not charged for a cast.
    narrower = result.dtype.kind == "f" and result.itemsize < np.dtype(dtype).itemsize
    _require(not narrower, f"dtype {result.dtype}, not {dtype}")


def _require_close(actual: Array, expected: Array) -> None:
    error = np.abs(actual - expected).max()
    _require(error <= 1e-4 * np.abs(expected).max(), f"off by up to {error:.3g}")


def _require_moments(values: Array, mean: Any, variance: Any) -> None:
    scores = (values.astype(np.float64) - mean) / np.sqrt(variance)
    margin = _STANDARD_ERRORS / math.sqrt(scores.size)
    _require(abs(scores.mean()) <= margin, f"mean off by {scores.mean():.3g} standard deviations")
    squares = scores**2
    _require(
        abs(squares.mean() - 1) <= margin * max(squares.std(), 1),
        f"variance {squares.mean():.3g} times the right one",
    )


def _draws(size: int, dtype: str, mean: Any, variance: Any) -> Check:
    def sample(values: Any) -> Array:
        return np.broadcast_to(values, size)[:: max(size // _SAMPLE, 1)]

    def check(result: Array) -> None:
        _require_form(result, (size,), dtype)
        _require_moments(sample(result), sample(mean), sample(variance))

    return check


def gamma(size: int, dtype: str, alpha: Array) -> Check:
    return _draws(size, dtype, alpha, alpha)


def poisson(size: int, dtype: str, rate: Array) -> Check:
    return _draws(size, dtype, rate, rate)


def normal(size: int, dtype: str) -> Check:
    return _draws(size, dtype, 0, 1)


def uniform(size: int, dtype: str) -> Check:
    return _draws(size, dtype, 1 / 2, 1 / 12)


def exponential(size: int, dtype: str) -> Check:
    return _draws(size, dtype, 1, 1)


def bernoulli(size: int, dtype: str, p: Array) -> Check:
    return _draws(size, dtype, p, p * (1 - p))


def multinomial(logits: Array, draws: int) -> Check:
    weights = np.exp(logits, dtype=np.float64)
    weights /= weights.sum(1, keepdims=True)
    mean = (weights * logits).sum(1, keepdims=True)
    variance = (weights * (logits - mean) ** 2).sum(1, keepdims=True)

    def check(result: Array) -> None:
        _require_form(result, (len(logits), draws), logits.dtype)
        _require(result.min() >= 0 and result.max() < logits.shape[1], "a class out of range")
        _require_moments(np.take_along_axis(logits, result, 1), mean, variance)

    return check


def shuffle(x: Array) -> Check:
    def ordered(rows: Array) -> Array:
        return rows[np.argsort(_last_column(rows))]

    def check(result: Array) -> None:
        _require_form(result, x.shape, x.dtype)
        _require(np.array_equal(ordered(result), ordered(x)), "not a permutation of the rows")
        _require(np.mean(result == x) < 0.5, "most rows stayed in place")

    return check


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Check:
    def check(result: Array) -> None:
        _require_form(result, x.shape, x.dtype)
        mask = result[tuple(slice(size) for size in noise_shape or x.shape)] != 0
        _require_moments(mask.ravel()[-_SAMPLE:], keep_prob, keep_prob * (1 - keep_prob))
        _require_close(result, x * mask / keep_prob)

    return check


dropout_bp = dropout


def _last_column(array: Array) -> Array:
    return array.reshape(len(array), -1)[:, -1].astype(np.float64)


def _reduce(reduction: str, values: Array, ids: Array, count: int) -> Array:
    combine, start = _REDUCTIONS[reduction]
    result = np.full(count, start)
    combine.at(result, ids, values)
    if reduction == "mean":
        result /= np.bincount(ids, minlength=count).clip(1)
    return result


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Check:
    expected = _reduce(reduction, _last_column(data), ids, count)
    # Libraries disagree on the maximum of nothing.
    agreed = np.isfinite(expected)
    expected = expected[agreed]

    def check(result: Array) -> None:
        _require_form(result, (count, *data.shape[1:]), data.dtype)
        _require_close(_last_column(result)[agreed], expected)

    return check


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Check:
    values, expected = _last_column(data), _last_column(grad)[ids]
    if reduction == "mean":
        expected /= np.bincount(ids)[ids]
    elif reduction == "prod":
        expected *= _reduce(reduction, values, ids, count)[ids] / values
    elif reduction == "max":
        ties = values == _reduce(reduction, values, ids, count)[ids]
        expected *= ties / np.bincount(ids, ties)[ids]

    def check(result: Array) -> None:
        _require_form(result, data.shape, data.dtype)
        _require_close(_last_column(result), expected)

    return check


def _times(matrices: Array, vectors: Array) -> Array:
    product: Array = np.einsum("...ij,...j->...i", matrices, vectors)
    return product


def inverse(x: Array) -> Check:
    probe = np.linspace(1, 2, x.shape[-1], dtype=x.dtype)

    def check(result: Array) -> None:
        _require_form(result, x.shape, x.dtype)
        _require_close(_times(x, _times(result, probe)), probe)

    return check


def lu(x: Array) -> Check:
    """Checks the packed factors alone, as libraries encode the permutation in different ways."""
    probe = np.linspace(1, 2, x.shape[-1], dtype=x.dtype)
    # The pivots are the dominant entries.
    expected = np.take_along_axis(_times(x, probe), np.abs(x).argmax(-2), -1)

    def check(result: Array) -> None:
        _require_form(result, x.shape, x.dtype)
        upper = _times(np.triu(result), probe)
        _require_close(upper + _times(np.tril(result, -1), upper), expected)

    return check


def determinant(x: Array) -> Check:
    sample = slice(None, None, max(len(x) // 100, 1))
    expected = np.linalg.det(x[sample].astype(np.float64))

    def check(result: Array) -> None:
        _require_form(result, x.shape[:-2], x.dtype)
        _require_close(result[sample], expected)

    return check
