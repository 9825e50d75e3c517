"""Constants and tables for the random samplers, computed on the host for every platform.

docs/randomness.md is the specification. No edit here may change a bit of any result.
"""

import math
from contextvars import ContextVar
from enum import IntEnum, unique
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType

# A scalar Poisson rate up to this limit is sampled through `poisson_table`.
HIGHEST_TABULATED_RATE = 2.0**20
# Beta and Dirichlet parameters must be below this limit, so that no sum of gamma draws overflows.
CONCENTRATION_LIMIT = 2.0**64
INVERSE_FACTORIALS = np.array([1 / math.factorial(k) for k in range(128)])

# Lets sdops.dask draw elements that are not consecutive in the stream. While this variable holds a
# table, group g of a CPU sampler's output is the stream's group `table[g]`. A group is 8 elements,
# or 1 for a sampler that uses a whole Philox block per element. The call's offset must be the group
# size << SCATTERED_BITS.
scattered_groups: ContextVar[Array | None] = ContextVar("scattered_groups", default=None)
SCATTERED_BITS = 57


@unique
class StreamId(IntEnum):
    """The last word of the Philox counter, which makes ops independent under the same seed."""

    UNIFORM = 1
    NORMAL = 2
    EXPONENTIAL = 3
    BERNOULLI = 4
    GAMMA = 5
    POISSON = 6
    MULTINOMIAL = 7
    SHUFFLE = 8
    DROPOUT = 9
    ALPHA_DROPOUT = 10
    WITHOUT_REPLACEMENT = 11
    LOG_GAMMA = 12
    BETA = 13
    # A beta draw is x / (x + y) for two gamma draws. BETA gives x, and BETA_REST gives y.
    BETA_REST = 14
    DIRICHLET = 15
    BINOMIAL = 16
    # A negative binomial draw is a Poisson draw whose rate is a gamma draw.
    NEGATIVE_BINOMIAL = 17
    NEGATIVE_BINOMIAL_RATE = 18
    MULTINOMIAL_COUNTS = 19
    TOKENS = 32
    LAPLACE = 33
    GUMBEL = 34
    LOGISTIC = 35
    WEIBULL = 36
    STUDENT_T = 37
    GEOMETRIC = 38
    INTEGERS = 39
    LOGNORMAL = 40


def mask_threshold(probability: float) -> tuple[int, np.uint64]:
    """Returns a probability in fixed point, for the mask kernels to compare with random bits.

    The result is (whole, fraction), such that the probability is `(whole + fraction / 2**64) /
    2**16`.
    """
    whole, fraction = divmod(int(probability * 2**80), 2**64)
    return whole, np.uint64(fraction)


def uniform_constants(low: Array | None, high: Array | None, dtype: DType) -> tuple[Any, ...]:
    """Returns the scalars with which a kernel maps random bits to the range [low, high).

    They are (lowest draw, span) for integers, and (lowest draw, span, scale, highest draw) for
    floats. The scale is 2 if the bounds had to be halved to keep their difference finite, and
    otherwise 1.
    """
    if low is None and high is None:
        return _unit_range_constants(dtype)
    low = np.zeros((), dtype) if low is None else low
    high = np.ones((), dtype) if high is None else high
    if dtypes.is_integer(dtype):
        return np.uint64(int(low) % 2**64), np.uint64(int(high) - int(low))
    real = dtypes.working_dtype(dtype).type
    start, stop = real(low), real(high)
    scale = real(1 if np.isfinite(stop - start) else 2)
    return start / scale, stop / scale - start / scale, scale, real(np.nextafter(high, low))


@cache
def _unit_range_constants(dtype: DType) -> tuple[Any, ...]:
    return uniform_constants(np.zeros((), dtype), None, dtype)


@cache
def smallest_gamma_draw(dtype: DType) -> Any:
    """Returns the lower clamp of gamma draws: the smallest normal number of `dtype`."""
    return dtypes.working_dtype(dtype).type(dtypes.finfo(dtype).smallest_normal)


@cache
def lowest_log_gamma_draw(dtype: DType) -> Any:
    """Returns the lower clamp of log-gamma draws: the lowest finite number of `dtype`."""
    return dtypes.working_dtype(dtype).type(dtypes.finfo(dtype).min)


@cache
def proportion_bounds(dtype: DType) -> tuple[Any, Any]:
    """Returns the lower clamp of beta and Dirichlet draws, and the upper clamp of beta draws."""
    limits, real = dtypes.finfo(dtype), dtypes.working_dtype(dtype).type
    # float16's smallest normal number is so large that it would spoil a Dirichlet draw's sum.
    return real(min(float(limits.smallest_normal), 2.0**-24)), real(1 - float(limits.epsneg))


class PoissonTable(NamedTuple):
    """A table for sampling one Poisson distribution by inverting its distribution function."""

    # The smallest count that the table covers.
    lowest: Any
    # The cumulative probabilities of the counts from `lowest` on, scaled to 2**63.
    thresholds: Any
    # Where the search starts: for each value of a random word's top bits, how many thresholds the
    # word is sure to have reached.
    guide: Any


@lru_cache(maxsize=32)
def poisson_table(rate: float) -> PoissonTable:
    """Returns the read-only table for a rate, out to about 10 standard deviations each way."""
    mode, reach = int(rate), int(10 * math.sqrt(rate) + 20)
    lowest = max(mode - reach, 0)
    below = np.cumprod(np.arange(mode, lowest, -1) / rate)
    above = np.cumprod(rate / np.arange(mode + 1, mode + reach + 1))
    totals = np.cumsum(np.concatenate([below[::-1], [1], above]))
    thresholds = (totals / totals[-1] * 2.0**63).astype(np.uint64)

    guide_bits = min(len(thresholds).bit_length() + 4, 16)
    shift = 63 - guide_bits
    first_cells = ((thresholds + (2**shift - 1)) >> shift).astype(np.int64)
    guide = np.repeat(np.arange(len(thresholds), dtype=np.uint16), np.diff(first_cells, prepend=0))
    thresholds.flags.writeable = guide.flags.writeable = False
    return PoissonTable(lowest, thresholds, guide)


@lru_cache(maxsize=256)
def broadcast_axes(own_shape: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """Returns the sizes and strides for reading an array of `own_shape` broadcast to `shape`.

    The result is a read-only array of at least two (size, stride) pairs, innermost axis first, with
    strides in elements. Neighbouring axes are merged if both are broadcast or neither is.
    """
    axes: list[int] = []
    stride = 1
    own_sizes = (1,) * (len(shape) - len(own_shape)) + own_shape
    for size, own in zip(reversed(shape), reversed(own_sizes), strict=True):
        if axes and (size == 1 or (own == 1) == (axes[-1] == 0)):
            axes[-2] *= size
        elif size != 1:
            axes += [size, 0 if own == 1 else stride]
        stride *= own
    pairs = np.array([*axes, 1, 0, 1, 0][: max(len(axes), 4)], np.int64)
    pairs.flags.writeable = False
    return pairs
