"""mkl_random. It draws only float64 and int32, and is not charged for a cast."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mkl_random
import numpy as np

from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = mkl_random.__version__

# The fastest of its generators that are not plain congruential ones. ARS5 needs AES instructions.
_GENERATORS = ("SFMT19937", "ARS5")


def _each_generator(draw: Callable[[Any], Any]) -> Idioms:
    return {name: partial(draw, mkl_random.MKLRandomState(7, brng=name)) for name in _GENERATORS}


def _sampler(sampler: str, parameter: Array, size: int, **options: str) -> Idioms:
    if parameter.ndim == 0:
        value = float(parameter)
        return _each_generator(lambda state: getattr(state, sampler)(value, size, **options))
    # Each draw is now a call into MKL, which takes ARS5 several times as long. No size is given,
    # as standard_gamma crashes on an array and a size together.
    name = _GENERATORS[0]
    draw = getattr(mkl_random.MKLRandomState(7, brng=name), sampler)
    return {name: partial(draw, parameter.astype(np.float64), **options)}


def gamma(size: int, dtype: str, alpha: Array) -> Idioms:
    return _sampler("standard_gamma", alpha, size)


def poisson(size: int, dtype: str, rate: Array) -> Idioms:
    """The default, POISNORM, is faster but not exact: at rate 4 it fails a chi-squared test."""
    return _sampler("poisson", rate, size, method="PTPE")


def _with_two_parameters(sampler: str, n: Array, p: Array, size: int) -> Idioms:
    inputs = (n, p) if p.ndim else (n.item(), p.item(), size)
    return _each_generator(lambda state: getattr(state, sampler)(*inputs))


def binomial(size: int, count: Array, p: Array) -> Idioms:
    return _with_two_parameters("binomial", count.astype(np.int32), p, size)


def negative_binomial(size: int, dtype: str, successes: Array, p: Array) -> Idioms:
    return _with_two_parameters("negative_binomial", successes, p, size)


def multinomial_counts(size: int, count: int, p: Array) -> Idioms:
    return _each_generator(lambda state: state.multinomial(count, p, size))


def normal(size: int, dtype: str) -> Idioms:
    return _each_generator(lambda state: state.standard_normal(size, method="ICDF"))


def uniform(size: int, dtype: str) -> Idioms:
    return _each_generator(lambda state: state.random_sample(size))


def exponential(size: int, dtype: str) -> Idioms:
    return _each_generator(lambda state: state.standard_exponential(size))


def bernoulli(size: int, dtype: str, p: Array) -> Idioms:
    return _each_generator(lambda state: (state.random_sample(size) < float(p)).astype(dtype))


def generator(method: str, parameters: list[Any], size: int) -> Idioms:
    if method == "poisson":
        return poisson(size, "int32", np.asarray(parameters[0]))
    if method == "normal":
        loc, scale = parameters
        return _each_generator(lambda state: loc + scale * state.standard_normal(size, "ICDF"))
    if method == "gumbel":  # Its own is the distribution of minima.
        return _each_generator(lambda state: -state.gumbel(-parameters[0], parameters[1], size))
    if method == "geometric":  # Its own counts the failures.
        return _each_generator(lambda state: state.geometric(*parameters, size) + 1)
    if np.ndim(parameters[0]):
        draw = getattr(mkl_random.MKLRandomState(7, brng=_GENERATORS[0]), method)
        return {_GENERATORS[0]: partial(draw, *parameters)}
    name = "randint" if method == "integers" else method
    return _each_generator(lambda state: getattr(state, name)(*parameters, size))


def shuffle(x: Array) -> Idioms:
    return _each_generator(lambda state: x.take(state.permutation(len(x)), axis=0))


def _masked(state: Any, x: Array, keep_prob: float, noise_shape: Shape | None) -> Any:
    mask = state.randint(0, 1 << 30, noise_shape or x.shape, np.int32) < int(keep_prob * (1 << 30))
    return x * (mask * x.dtype.type(1 / keep_prob))


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    return _each_generator(lambda state: _masked(state, x, keep_prob, noise_shape))


def dropout_bp(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    def from_seed(name: str) -> Any:
        return _masked(mkl_random.MKLRandomState(7, brng=name), x, keep_prob, noise_shape)

    return {name: partial(from_seed, name) for name in _GENERATORS}
