"""How every platform works out the derivative y of a gamma draw x by its shape a.

Always in float64, and in a fixed number of steps, by one of three methods:

- For a large a, with x within a factor e of it, by an asymptotic expansion in 1 / a.
- Otherwise, for a low x, by the derivative of the incomplete gamma function's power series.
- Otherwise, by the derivative of its continued fraction.
"""

import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from sdops.core.arrays import Array


class Plan(NamedTuple):
    large_shape: int
    # The continued fraction is used from the greater of this and a.
    high_draw: int
    series_terms: int
    fraction_terms: int
    # The powers of 1 / a, and of log(x / a), in the expansion.
    orders: int
    degrees: int


# For results of up to 32 bits, and for float64.
PLANS = {False: Plan(8, 3, 24, 12, 8, 11), True: Plan(12, 1, 38, 92, 14, 21)}


@cache
def expansion(plan: Plan) -> Array:
    """The coefficients c, such that `y = x / a * sum(c[k, j] * u**j / a**k)` for u = log(x / a).

    The density times y is an integral of the density, which gives a differential equation for y.
    In it, row 0 must be u / (e**u - 1), and each later row the derivative of the one before, less
    its constant term, over e**u - 1.
    """
    bernoulli = [Fraction(1)]
    for n in range(1, plan.degrees + 2 * plan.orders):
        parts = (b / math.factorial(n + 1 - k) for k, b in enumerate(bernoulli))
        bernoulli.append(-sum(parts, Fraction(0)))
    rows = [bernoulli]
    while len(rows) < plan.orders:
        slopes = [j * each for j, each in enumerate(rows[-1])][2:]
        terms = ((slopes[i] * bernoulli[j - i] for i in range(j + 1)) for j in range(len(slopes)))
        rows.append([sum(each, Fraction(0)) for each in terms])
    return np.array([row[: plan.degrees] for row in rows], np.float64)
