"""Constants that the CPU and CUDA kernels of `random_gamma_grad` share.

The kernels compute the derivative y of a gamma draw x with respect to its shape a. They work in
float64, in a fixed number of steps, by one of three methods:

- For a large a, with x within a factor e of a, by an asymptotic expansion in 1 / a.
- Otherwise, for a low x, by the derivative of the incomplete gamma function's power series.
- Otherwise, by the derivative of that function's continued fraction.
"""

import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from sdops.core.arrays import Array


class Plan(NamedTuple):
    """The thresholds that choose among the three methods, and each method's number of terms."""

    # The smallest a for which the asymptotic expansion is used.
    large_shape: int
    # The continued fraction is used when x >= max(a, high_draw).
    high_draw: int
    series_terms: int
    fraction_terms: int
    # How many powers of 1 / a, and of log(x / a), the expansion has.
    orders: int
    degrees: int


# Keyed by whether the result is float64. Results of up to 32 bits need fewer terms.
PLANS = {False: Plan(8, 3, 24, 12, 8, 11), True: Plan(12, 1, 38, 92, 14, 21)}


@cache
def expansion(plan: Plan) -> Array:
    """Returns the coefficients c of the asymptotic expansion, with shape (orders, degrees).

    They satisfy `y = x / a * sum(c[k, j] * u**j / a**k)` for u = log(x / a). The gamma density
    times y is minus the derivative by a of the density's integral up to x, which gives a
    differential equation for y. By that equation, row 0 is the power series of u / (e**u - 1). Each
    later row is the derivative of the row before, less that derivative's constant term, divided by
    e**u - 1.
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
