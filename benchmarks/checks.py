"""Cheap checks that a library did the work asked of it. They are no test of accuracy.

Each function takes a row's inputs and gives a check that raises WrongResultError. None uses a
threaded BLAS call, whose threads would go on spinning while the library is timed.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import special, stats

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


def log_gamma(size: int, dtype: str, alpha: Array) -> Check:
    return _draws(size, dtype, special.digamma(alpha), special.polygamma(1, alpha))


def beta(size: int, dtype: str, alpha: Array, beta: Array) -> Check:
    mean = alpha / (alpha + beta)
    return _draws(size, dtype, mean, mean * (1 - mean) / (alpha + beta + 1))


def dirichlet(size: int, alpha: Array) -> Check:
    last = beta(size, "float32", alpha[-1], alpha[:-1].sum())

    def check(result: Array) -> None:
        _require_form(result, (size, len(alpha)), alpha.dtype)
        _require_close(result[:100].sum(axis=1), np.ones(1))
        last(result[:, -1])

    return check


def binomial(size: int, count: Array, p: Array) -> Check:
    return _draws(size, "float32", count * p, count * p * (1 - p))


def negative_binomial(size: int, dtype: str, successes: Array, p: Array) -> Check:
    return _draws(size, dtype, successes * (1 - p) / p, successes * (1 - p) / p**2)


def multinomial_counts(size: int, count: int, p: Array) -> Check:
    def check(result: Array) -> None:
        _require_form(result, (size, len(p)), "float32")
        _require(np.all(result[:100].sum(axis=1) == count), f"rows that do not sum to {count}")
        binomial(size, np.array(count), p.max())(result[:, p.argmax()])

    return check


def gamma_grad(alpha: Array, sample: Array) -> Check:
    a, x = (each[:1000].astype(np.float64) for each in (alpha, sample))
    above, below = (special.gammaincinv(a + step, special.gammainc(a, x)) for step in (1e-6, -1e-6))

    def check(result: Array) -> None:
        _require_form(result, alpha.shape, alpha.dtype)
        # PyTorch's is an approximation, good to a few parts in ten thousand.
        _require(np.allclose(result[:1000], (above - below) / 2e-6, 1e-2, 1e-6), "not the slope")

    return check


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


def generator(method: str, parameters: list[Any], size: int) -> Check:
    distributions: dict[str, Callable[..., Any]] = {
        "gamma": lambda shape, scale: stats.gamma(shape, scale=scale),
        "lognormal": lambda mean, sigma: stats.lognorm(sigma, scale=np.exp(mean)),
        "normal": stats.norm,
        "gumbel": stats.gumbel_r,
        "weibull": stats.weibull_min,
        "standard_t": stats.t,
        "chisquare": stats.chi2,
        "geometric": stats.geom,
        "integers": stats.randint,
    }
    distribution = distributions.get(method) or getattr(stats, method)
    return _draws(size, "float64", *distribution(*parameters).stats())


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


def distinct_draws(logits: Array, draws: int) -> Check:
    first = multinomial(logits, 1)

    def check(result: Array) -> None:
        _require_form(result, (len(logits), draws), logits.dtype)
        _require(len(np.unique(result[-1])) == draws, "a class was drawn twice")
        first(result[:, :1])

    return check


def tokens(logits: Array, temperature: float, top_k: int, top_p: float) -> Check:
    ranked = -np.sort(-logits)[:, : top_k or None]
    chances = special.softmax(ranked.astype(np.float64) / temperature, axis=1)
    # The margin allows for a running sum in float32.
    is_kept = chances.cumsum(1) - chances < top_p + 1e-4
    lowest = np.where(is_kept, ranked, np.inf).min(1, keepdims=True)
    fits = multinomial(np.where(logits >= lowest, logits / temperature, -1e3), 1)

    def check(result: Array) -> None:
        _require_form(result, (len(logits),), logits.dtype)
        fits(result[:, None])

    return check


def sort(x: Array) -> Check:
    return lambda result: _require(np.array_equal(result, np.sort(x)), "not the sorted values")


def argsort(x: Array) -> Check:
    return lambda result: sort(x)(x[result])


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


def segment_peak(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Check:
    values = _last_column(data)
    filled, totals = np.unique(ids), _reduce("sum", np.exp(values), ids, count)

    def check(result: Array) -> None:
        rows = len(data) if reduction == "softmax" else count
        _require_form(result, (rows, *data.shape[1:]), data.dtype)
        found = _last_column(result)
        if reduction == "softmax":
            _require_close(found, np.exp(values) / totals[ids])
        elif reduction == "logsumexp":
            _require_close(found[filled], np.log(totals[filled]))
        else:
            highest = _reduce("max", values, ids, count)[filled]
            _require_close(values[found[filled].astype(int)], highest)

    return check


def scatter(how: str, ref: Array, indices: Array, updates: Array) -> Check:
    expected = _last_column(ref)
    if how == "upd":
        expected[indices] = _last_column(updates)
    else:
        (np.add if how == "add" else np.maximum).at(expected, indices, _last_column(updates))

    def check(result: Array) -> None:
        _require_form(result, ref.shape, ref.dtype)
        _require_close(_last_column(result), expected)

    return check


def histogram(x: Array, bins: int) -> Check:
    expected = np.histogram(x, bins)[0]
    return lambda result: _require_close(result, expected)


def suppression(boxes: Array, scores: Array, most: int) -> Check:
    def check(result: Array) -> None:
        # Every box that was passed over, and no other, overlaps a better one that was kept.
        for box in np.argsort(-scores, kind="stable")[: min(most, 1000)]:
            rivals = boxes[result[scores[result] > scores[box]]]
            sides = np.minimum(rivals[:, 2:], boxes[box, 2:]) - np.maximum(
                rivals[:, :2], boxes[box, :2]
            )
            areas = (rivals[:, 2:] - rivals[:, :2]).prod(1) + (
                boxes[box, 2:] - boxes[box, :2]
            ).prod()
            overlaps = (3 * sides.clip(0).prod(1) > areas).any()
            _require(overlaps != (box in result), f"box {box} is wrongly kept or dropped")

    return check


def hashcode(x: Array) -> Check:
    return lambda result: _require_form(result, (), np.int64)


def skipgram(vectors: Array, pairs: Array) -> Check:
    def check(result: Array) -> None:
        moved = np.flatnonzero((result != vectors).any(axis=1))
        _require(np.array_equal(moved, np.unique(pairs[0])), "the wrong vectors were trained")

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


def solve(a: Array, b: Array) -> Check:
    def check(result: Array) -> None:
        _require_form(result, b.shape, b.dtype)
        _require_close(a @ result, b)

    return check


triangular_solve = solve


def matmul(a: Array, b: Array) -> Check:
    probe = np.linspace(1, 2, b.shape[-1], dtype=b.dtype)
    expected = _times(a, _times(b, probe))

    def check(result: Array) -> None:
        _require_form(result, b.shape, b.dtype)
        _require_close(_times(result, probe), expected)

    return check


def cholesky(x: Array) -> Check:
    def check(result: Array) -> None:
        _require_form(result, x.shape, x.dtype)
        _require(not np.triu(result, 1).any(), "not lower triangular")
        matmul(result, result.mT)(x)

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
