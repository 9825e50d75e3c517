"""Samplers of counts: binomial, negative binomial and multinomial.

docs/randomness.md specifies the numbers that each one draws.
"""

import math
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.count_limits import (
    highest_count,
    highest_poisson_rate,
    highest_probability_sum,
    sum_of_all_but_last,
)
from sdops.core.dtypes import FLOAT64, INT64, DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable.random._parameters import ARRAY_SAMPLER_HINTS, draws_spec
from sdops.registry.annotations import Input, IntValue, Seed
from sdops.registry.catalog import argument_hints, batched, declare

_Count: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, group=None)]
_Probability: TypeAlias = Annotated[
    Spec, Input(dtypes.FLOATS, group=None, alone="output_precision")
]
_Successes: TypeAlias = Annotated[Spec, Input(dtypes.REALS, group=None, alone="output_precision")]

_COUNT_HINTS = dict.fromkeys(("n", "total_count"), "use 'count'")
_PROBABILITY_HINTS = dict.fromkeys(("p", "prob", "probs"), "use 'probability'")


def _require_counts(xp: Any, count: Array, dtype: DType) -> None:
    """Raises unless every count is from 0 to the largest that both int64 and `dtype` hold."""
    highest = highest_count(dtype)
    widened = count.astype(INT64, copy=False)
    valid = (widened >= 0) & (widened <= highest)
    require_all(xp, "count", count, valid, f"from 0 to {highest} for {dtype} draws")


def _require_probabilities(xp: Any, name: str, values: Array) -> None:
    require_all(xp, name, values, (values >= 0) & (values <= 1), "from 0 to 1")


@argument_hints(**_COUNT_HINTS, **_PROBABILITY_HINTS, **ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_binomial(
    shape: IntValue,
    count: _Count,
    probability: _Probability,
    *,
    dtype: DType = INT64,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Binomial draws: the number of successes in `count` trials that each have this `probability`.

    The result has shape `shape + broadcast(count, probability)`. The draws are exact at every
    probability from 0 to 1, and every count from 0 to 2^63 - 1 that the integer `dtype` can hold.
    """
    return draws_spec(shape, offset, dtype, count, probability, allowed=dtypes.INTEGERS)


@random_binomial.check
def _check_binomial(
    shape: Array, count: Array, probability: Array, *, dtype: DType, xp: Any, **_: Any
) -> None:
    _require_counts(xp, count, dtype)
    _require_probabilities(xp, "probability", probability)


@argument_hints(n="use 'successes'", **_PROBABILITY_HINTS, **ARRAY_SAMPLER_HINTS)
@declare(random=True)
def random_negative_binomial(
    shape: IntValue,
    successes: _Successes,
    probability: _Probability,
    *,
    dtype: DType = INT64,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Negative binomial draws: the number of failures before so many `successes`, as in NumPy.

    `successes` is a positive real number n, and `probability` is the chance p > 0 that a trial
    succeeds, so the mean is n (1 - p) / p. The result has shape `shape + broadcast(successes,
    probability)`. The integer `dtype` must have room for the draws: with m = max(n, 1) and
    r = (m + 10 * sqrt(m) + 50) (1 - p) / p, `r + 10 * sqrt(r) + 20` may not pass its maximum.
    """
    return draws_spec(shape, offset, dtype, successes, probability, allowed=dtypes.INTEGERS)


@random_negative_binomial.check
def _check_negative_binomial(
    shape: Array, successes: Array, probability: Array, *, dtype: DType, xp: Any, **_: Any
) -> None:
    n, p = (each.astype(FLOAT64, copy=False) for each in (successes, probability))
    require_all(xp, "successes", successes, (n > 0) & (n < math.inf), "positive and finite")
    require_all(xp, "probability", probability, (p > 0) & (p <= 1), "above 0 and at most 1")
    raised = xp.maximum(n, 1.0)
    fits = (raised + 10 * xp.sqrt(raised) + 50) * (1 - p) <= highest_poisson_rate(dtype) * p
    if not fits.all():
        at = int(xp.argmin(fits))
        n, p = (xp.broadcast_to(each, fits.shape).flat[at] for each in (successes, probability))
        raise InvalidValueError(
            f"draws with successes {n!s} and probability {p!s} might not fit {dtype}"
        )


@batched(-1)
@argument_hints(
    **_COUNT_HINTS,
    **dict.fromkeys(("p", "probs", "pvals"), "use 'probabilities'"),
    **ARRAY_SAMPLER_HINTS,
)
@declare(random=True)
def random_multinomial_counts(
    shape: IntValue,
    count: _Count,
    probabilities: _Probability,
    *,
    dtype: DType = INT64,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """Multinomial draws: how many of `count` trials fall in each category, along the last axis.

    For `probabilities` of shape `batch + [k]`, the result has shape `shape + broadcast(count,
    batch) + [k]`. Each probability is from 0 to 1. As in NumPy, the last category takes whatever
    probability the others leave, and their sum may pass 1 only by rounding: by 1e-12, or by the
    epsilon of a dtype narrower than float64.
    """
    shapes.require_min_rank("probabilities", probabilities, 1)
    rows = probabilities.shape
    batch = None if rows is None else rows[:-1]
    draws = draws_spec(shape, offset, dtype, count, Spec(batch, dtype), allowed=dtypes.INTEGERS)
    if rows is not None and rows[-1] == 0:
        raise InvalidValueError(f"probabilities has no categories: shape {rows}")
    return Spec(None if rows is None or draws.shape is None else draws.shape + rows[-1:], dtype)


@random_multinomial_counts.check
def _check_multinomial_counts(
    shape: Array, count: Array, probabilities: Array, *, dtype: DType, xp: Any, **_: Any
) -> None:
    _require_counts(xp, count, dtype)
    _require_probabilities(xp, "probabilities", probabilities)
    sums = sum_of_all_but_last(probabilities)
    valid = sums <= highest_probability_sum(probabilities.dtype)
    require_all(xp, "probabilities", sums, valid, "at most 1 in sum without the last category")
