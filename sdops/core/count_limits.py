"""The limits on the parameters of the samplers of counts, which their checks and helpers share."""

import math
import sys
from functools import cache

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType


@cache
def highest_count(dtype: DType) -> int:
    """Returns the most trials that a binomial or multinomial draw of this dtype may have."""
    return min(np.iinfo(dtype).max, 2**63 - 1)


@cache
def highest_poisson_rate(dtype: DType) -> float:
    """Returns the highest Poisson rate whose draws are sure to fit `dtype`."""
    if dtypes.is_integer(dtype):
        return (math.sqrt(np.iinfo(dtype).max + 5) - 5) ** 2
    return sys.float_info.max


@cache
def highest_probability_sum(dtype: DType) -> float:
    """Returns the highest sum of probabilities of this dtype that counts as 1, rounded."""
    return 1 + max(1e-12, float(dtypes.finfo(dtype).eps))


def sum_of_all_but_last(probabilities: Array) -> Array:
    """Returns each row's sum without its last element, added pairwise as the specification says."""
    sums, half = probabilities.astype(dtypes.FLOAT64), 1
    sums[..., -1] = 0
    while half < sums.shape[-1]:
        sums[..., : -half : 2 * half] += sums[..., half :: 2 * half]
        half *= 2
    return sums[..., 0]
