"""sdops, through its public call."""

from functools import partial
from typing import Any

import numpy as np

import sdops
from benchmarks import device
from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = sdops.__version__
_SEED = 7


def _execute(op: str, *inputs: Any, **arguments: Any) -> Idioms:
    given = [device.place(value) for value in inputs if value is not None]
    return {op: partial(sdops.execute, op, *given, **device.CHOICE, **arguments)}


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    return _execute("random_gamma", [] if alpha.ndim else [size], alpha, seed=_SEED)


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    return _execute("random_poisson", [] if rate.ndim else [size], rate, seed=_SEED)


def normal(size: int, dtype: str) -> Idioms:
    return _execute("random_normal", [size], dtype=dtype, seed=_SEED)


def uniform(size: int, dtype: str) -> Idioms:
    return _execute("randomuniform", [size], dtype=dtype, seed=_SEED)


def exponential(size: int, dtype: str) -> Idioms:
    return _execute("random_exponential", [size], dtype=dtype, seed=_SEED)


def bernoulli(size: int, dtype: str, p: Array) -> Idioms:
    return _execute("random_bernoulli", [size], p=float(p), dtype=dtype, seed=_SEED)


def generator(method: str, parameters: list[Any], size: int) -> Idioms:
    return {method: partial(getattr(sdops.default_rng(_SEED), method), *parameters, size)}


def multinomial(logits: Array, draws: int) -> Idioms:
    return _execute("random_multinomial", logits, draws, seed=_SEED)


def shuffle(x: Array) -> Idioms:
    return _execute("random_shuffle", x, seed=_SEED)


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    return _execute("dropout", x, noise_shape, keep_prob=keep_prob, seed=_SEED)


def dropout_bp(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    return _execute("dropout_bp", x.copy(), x, noise_shape, keep_prob=keep_prob, seed=_SEED)


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    if is_sorted:
        return _execute(f"segment_{reduction}", data, ids)
    return _execute(f"unsorted_segment_{reduction}", data, ids, count)


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Idioms:
    return _execute(f"{'' if is_sorted else 'unsorted_'}segment_{reduction}_bp", data, ids, grad)


def inverse(x: Array) -> Idioms:
    return _execute("matrix_inverse", x)


def lu(x: Array) -> Idioms:
    return _execute("lu", x)


def solve(a: Array, b: Array) -> Idioms:
    return _execute("solve", a, b)


def triangular_solve(a: Array, b: Array) -> Idioms:
    return _execute("triangular_solve", a, b)


def cholesky(x: Array) -> Idioms:
    return _execute("cholesky", x)


def matmul(a: Array, b: Array) -> Idioms:
    return _execute("matmul", a, b)


def determinant(x: Array) -> Idioms:
    return _execute("matrix_determinant", x)


def log_gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    return _execute("random_log_gamma", [size], alpha, seed=_SEED)


def beta(size: int, dtype: str, alpha: Array, beta: Array) -> Idioms:
    return _execute("random_beta", [size], alpha, beta, seed=_SEED)


def dirichlet(size: int, alpha: Array) -> Idioms:
    return _execute("random_dirichlet", [size], alpha, seed=_SEED)


def binomial(size: int, count: Array, p: Array) -> Idioms:
    return _execute("random_binomial", [] if p.ndim else [size], count, p, seed=_SEED)


def negative_binomial(size: int, dtype: str, successes: Array, p: Array) -> Idioms:
    return _execute("random_negative_binomial", [] if p.ndim else [size], successes, p, seed=_SEED)


def multinomial_counts(size: int, count: int, p: Array) -> Idioms:
    return _execute("random_multinomial_counts", [size], count, p, seed=_SEED)


def gamma_grad(alpha: Array, sample: Array) -> Idioms:
    return _execute("random_gamma_grad", alpha, sample)


def distinct_draws(logits: Array, draws: int) -> Idioms:
    return _execute("random_multinomial", logits, draws, replacement=False, seed=_SEED)


def tokens(logits: Array, **settings: float) -> Idioms:
    return _execute("sample_tokens", logits, np.arange(len(logits)), **settings)


def sort(x: Array) -> Idioms:
    return _execute("sort", x)


def argsort(x: Array) -> Idioms:
    return _execute("argsort", x)


segment_peak = segment


def scatter(how: str, ref: Array, indices: Array, updates: Array) -> Idioms:
    return _execute(f"scatter_{how}", ref, indices, updates)


def histogram(x: Array, bins: int) -> Idioms:
    return _execute("histogram", x, bins=bins)


def suppression(boxes: Array, scores: Array, most: int) -> Idioms:
    return _execute("non_max_suppression", boxes, scores, most)


def hashcode(x: Array) -> Idioms:
    return _execute("hashcode", x)


def skipgram(vectors: Array, pairs: Array) -> Idioms:
    count, (unused, nothing, blank, none) = pairs.shape[1], np.empty((4, 0))
    sigmoids = 1 / (1 + np.exp(np.linspace(6, -6, 1000, endpoint=False, dtype=np.float32)))
    tables = vectors.copy(), blank, vectors[::-1].copy(), sigmoids
    noise_words = np.arange(len(vectors), dtype=np.float32).repeat(10)
    rates, seeds = np.full(count, 0.025, np.float32), np.arange(count) * 2**40
    inputs = *pairs, unused, nothing, *tables, noise_words, rates, seeds, none
    return {"skipgram": lambda: sdops.execute("skipgram", *inputs, negatives=5, out=inputs)[4]}
