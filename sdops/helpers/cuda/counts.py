"""CUDA helpers for the samplers of counts, whose results match the CPU's bit for bit.

docs/randomness.md is the specification.
"""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_poisson_rate, sum_of_all_but_last
from sdops.core.dtypes import FLOAT64, INT64, INTEGERS, DType
from sdops.helpers.common.random import INVERSE_FACTORIALS, StreamId
from sdops.helpers.cuda.launch import Program
from sdops.helpers.cuda.random import cyclic_values
from sdops.registry.catalog import helper

_BINOMIAL = Program("binomial.cu", VALUE=INTEGERS)
_NEGATIVE_BINOMIAL = Program(
    "negative_binomial.cu", COUNT=INTEGERS, VALUE=["float64"], PARAMETER=["float64"]
)


def _widened(parameter: Array, dtype: DType, out: Array, xp: Any) -> tuple[Any, int]:
    """Returns the `cyclic_values` of a parameter of `out`, converted to a 64-bit dtype."""
    return cyclic_values(parameter.astype(dtype, copy=False), out.shape, xp)


@helper("random_binomial", "cuda")
def _binomial(
    shape: Array,
    count: Array,
    probability: Array,
    *,
    seed: int,
    offset: int,
    out: Array,
    xp: Any,
    **_: Any,
) -> None:
    target = out, out.size, seed, StreamId.BINOMIAL, offset
    parameters = *_widened(count, INT64, out, xp), *_widened(probability, FLOAT64, out, xp)
    module = _BINOMIAL(VALUE=out.dtype)
    module.launch("draw_binomial", out.size, *target, *parameters, xp.asarray(INVERSE_FACTORIALS))


@helper("random_negative_binomial", "cuda")
def _negative_binomial(
    shape: Array, *given: Array, seed: int, offset: int, out: Array, xp: Any, **_: Any
) -> None:
    target = (
        out,
        out.size,
        seed,
        StreamId.NEGATIVE_BINOMIAL,
        offset,
        StreamId.NEGATIVE_BINOMIAL_RATE,
    )
    successes, probability = (_widened(each, FLOAT64, out, xp) for each in given)
    constants = np.float64(highest_poisson_rate(out.dtype)), xp.asarray(INVERSE_FACTORIALS)
    module = _NEGATIVE_BINOMIAL(COUNT=out.dtype)
    module.launch("draw_negative_binomial", out.size, *target, *successes, *probability, *constants)


@helper("random_multinomial_counts", "cuda")
def _multinomial_counts(
    shape: Array,
    count: Array,
    probabilities: Array,
    *,
    seed: int,
    offset: int,
    out: Array,
    xp: Any,
    **_: Any,
) -> None:
    """Splits each row's count down a binary tree, with one launch for each level."""
    width, launch = out.shape[-1], _BINOMIAL(VALUE=out.dtype).launch
    # Each level's halves' width, and its number of splits in a row, from the leaves up.
    levels = [
        (1 << bit, -(-(width - (1 << bit)) // (2 << bit)))
        for bit in range((width - 1).bit_length())
    ]
    shares = probabilities.astype(FLOAT64, order="C")
    shares[..., -1] = xp.maximum(1 - sum_of_all_but_last(probabilities), 0)
    for half, per_row in levels:
        splits = shares.size // width * per_row
        launch("find_shares", splits, shares, splits, width, half, per_row)

    out[..., 0] = count
    stream = seed, StreamId.MULTINOMIAL_COUNTS, offset
    tables = *cyclic_values(shares, out.shape, xp), xp.asarray(INVERSE_FACTORIALS)
    for half, per_row in reversed(levels):
        splits = out.size // width * per_row
        launch("split_counts", splits, out, splits, width, half, per_row, *stream, *tables)
