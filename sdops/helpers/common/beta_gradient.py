"""The formulas of `random_beta_grad`: the derivative of a beta draw x by its parameter a.

They are written once, for a CPU kernel's vectors and for CuPy's arrays, and work in float64.
Throughout, y is 1 - x, and `gap` is `a * y - b * x`, which is 0 at the mean. There are two methods:

- For a large a, with x near the mean, a power series in x's distance from the mean.
- Otherwise, the derivative of the incomplete beta function's continued fraction.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

# The series serves from this a up, for an x that is within this fraction of the mean.
_LARGE_PARAMETER, _SERIES_REACH, _SERIES_TERMS = 200, 0.25, 26
# Where the series does not serve, the continued fraction converges within about 100 terms.
_MAX_FRACTION_TERMS, _TOLERANCE = 200, 2.0**-52
# A b below this fraction of min(a, 1) is raised to it.
_LEAST_RATIO = 1e-9
# In the digamma function's asymptotic series, the coefficients of 1 / w**2, 1 / w**4 and so on.
DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)
_DIGAMMA_SHIFT = 10

State: TypeAlias = tuple[Any, ...]
# Takes the step's number, from 1, and the state. Returns the new state, and where to go on.
Step: TypeAlias = Callable[[Any, State], tuple[State, Any]]


class Primitives(NamedTuple):
    """What the formulas need of a platform, beyond operators."""

    where: Callable[[Any, Any, Any], Any]
    log: Callable[[Any], Any]
    log1p: Callable[[Any], Any]
    # `iterate(step, state, active, limit)` takes up to `limit` steps, and returns the last state.
    # An element's state changes only while it is active, so that no result depends on another.
    iterate: Callable[[Step, State, Any, int], State]


@dataclass(frozen=True)
class _Dual:
    """A value and its derivative, for differentiation in forward mode."""

    value: Any
    slope: Any

    def __add__(self, other: Any) -> "_Dual":
        if isinstance(other, _Dual):
            return _Dual(self.value + other.value, self.slope + other.slope)
        return _Dual(self.value + other, self.slope)

    def __mul__(self, other: Any) -> "_Dual":
        if isinstance(other, _Dual):
            slope = self.slope * other.value + self.value * other.slope
            return _Dual(self.value * other.value, slope)
        return _Dual(self.value * other, self.slope * other)

    def reciprocal(self) -> "_Dual":
        inverse = 1 / self.value
        return _Dual(inverse, -self.slope * inverse * inverse)


def _by_series(on: Primitives, a: Any, b: Any, gap: Any, active: Any) -> Any:
    """Returns the derivative of `log(x / y)`, by a power series in `t = x / mean - 1`.

    That derivative v satisfies `x * y * dv/dx + gap * v = digamma(a) - digamma(a + b) - log(x)`.
    Matching the powers of t gives each coefficient from the two above it.
    """
    n, t, inverse = a + b, -gap / a, 1 / a
    rest, skew = b / n, (b - a) / n

    def step(number: Any, state: State) -> tuple[State, Any]:
        total, above, second, sign = state
        k = (_SERIES_TERMS + 1) - number
        coupling = (rest * (k + 1) * second + skew * k * above) * inverse
        coefficient = (sign / k + coupling) * (n / (n + (k - 1)))
        return (total * t + coefficient, coefficient, above, -sign), active

    zero = a * 0
    start = zero, zero, zero, zero - (-1) ** _SERIES_TERMS
    return on.iterate(step, start, active, _SERIES_TERMS)[0] * inverse


def _digamma_rise(on: Primitives, z: Any, rise: Any) -> Any:
    """Returns `digamma(z + rise) - digamma(z)`, accurately even if `rise` is far below z."""

    def series(w: Any) -> Any:
        total, square = 0, 1 / w / w
        for coefficient in reversed(DIGAMMA_SERIES):
            total = (total + coefficient) * square
        return total

    w = z + _DIGAMMA_SHIFT
    total = on.log1p(rise / w) + rise / (w + rise) / (2 * w) + (series(w) - series(w + rise))
    for k in range(_DIGAMMA_SHIFT):
        total = total + rise / (z + k + rise) / (z + k)
    return total


def _fraction(on: Primitives, p: _Dual, q: _Dual, x: Any, y: Any, scale: Any, active: Any) -> _Dual:
    """Returns the F for which Beta(p, q)'s distribution function is `density * x * y / (p * F)`.

    This is DiDonato and Morris's continued fraction, which does not cancel where x is near 1,
    summed by Steed's method. The caller combines F's derivative with `scale * F`, which therefore
    sets the accuracy that the derivative needs.
    """
    n, lead = p + q, p * y + q * -x + 1

    def terms(m: Any) -> tuple[_Dual, _Dual]:
        """Returns numerator m, without its factor `p + m - 1`, and denominator m."""
        inverse = (p + (2 * m - 1)).reciprocal()
        shared = (q + -m) * (m * x) * inverse
        last = (p + m) * (p + (2 * m + 1)).reciprocal() * (lead + m * (1 + y))
        return shared * ((n + (m - 1)) * x), shared + last + m

    def step(number: Any, state: State) -> tuple[State, Any]:
        total, change, ratio = (_Dual(*state[at : at + 2]) for at in (0, 2, 4))
        numerator, denominator = terms(number + 1)
        carried = numerator * ((p + number) * (p + (2 * number + 1)).reciprocal()) * ratio
        ratio = (denominator + carried).reciprocal()
        change = change * (carried * ratio) * -1
        total = total + change
        reach = abs(total.slope) + abs(scale * total.value)
        goes_on = (abs(change.value) > _TOLERANCE * abs(total.value)) | (
            abs(change.slope) > _TOLERANCE * reach
        )
        return _flattened(total, change, ratio), goes_on

    numerator, denominator = terms(1)
    inverse, ratio = (p + 1).reciprocal(), denominator.reciprocal()
    change = numerator * inverse * ratio
    start = _flattened(lead * inverse + change, change, ratio)
    return _Dual(*on.iterate(step, start, active, _MAX_FRACTION_TERMS)[:2])


def _flattened(*duals: _Dual) -> State:
    return tuple(part for each in duals for part in (each.value, each.slope))


def _by_fraction(on: Primitives, a: Any, b: Any, x: Any, y: Any, gap: Any, active: Any) -> Any:
    """Returns the derivative of x, from the tail in which the continued fraction converges fast."""
    where, upper, zero = on.where, gap < x - y, a * 0
    p = _Dual(where(upper, b, a), where(upper, zero, 1))
    q = _Dual(where(upper, a, b), where(upper, 1, zero))
    # The derivative of the logarithm of the factor before the fraction.
    score = where(y < 0.5, on.log1p(-y), on.log(x)) + _digamma_rise(on, a + 1, b)
    score = score + where(upper, b / (a + b) / a, -1 / (a + b))
    fraction = _fraction(on, p, q, where(upper, y, x), where(upper, x, y), score, active)
    slope = x * y / (p.value * fraction.value) * (score - fraction.slope / fraction.value)
    return where(upper, slope, -slope)


def derivative(on: Primitives, a: Any, b: Any, x: Any, y: Any) -> Any:
    """Returns dx/da for float64 operands of one shape: 0 at either end, and NaN if invalid."""
    valid = (a > 0) & (a < math.inf) & (b > 0) & (b < math.inf)
    valid = valid & (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)
    inside, at_end = valid & (x > 0) & (y > 0), on.where(valid, 0, a * math.nan)
    a, b, x, y = (on.where(inside, each, 0.5) for each in (a, b, x, y))
    # As b falls to 0, the derivative tends to a limit, but the continued fraction's terms cancel.
    least = _LEAST_RATIO * on.where(a < 1, a, 1)
    b = on.where(b < least, least, b)
    gap = a * y - b * x
    central = (a >= _LARGE_PARAMETER) & (abs(gap) <= _SERIES_REACH * a)
    near = x * y * _by_series(on, a, b, gap, central)
    far = _by_fraction(on, a, b, x, y, gap, inside & ~central)
    return on.where(inside, on.where(central, near, far), at_end)
