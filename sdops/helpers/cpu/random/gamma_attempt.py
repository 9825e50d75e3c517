"""One attempt of Marsaglia and Tsang's rejection method for gamma draws (2000)."""

from typing import Any, NamedTuple

from sdops.helpers.cpu.philox import Uniform
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.vector import I32, Vector, fma, minimum, sqrt, where

# The coefficient in the cheap test `is_surely_accepted`. It is 3 / 4, plus a margin far above the
# full test's rounding error.
_SQUEEZE = 0.76


class Noise(NamedTuple):
    """The random inputs of an attempt: a standard normal, and the two parts of a `Uniform`."""

    normal: Any
    word: Any
    fraction: Any

    def exponential(self) -> Vector:
        """Returns `-log(u)` for the attempt's uniform u."""
        return Uniform(self.word, self.fraction).exponential()


class Candidate:
    """A proposed gamma draw and its acceptance tests. An alpha below 1 is taken as alpha + 1.

    For a standard normal x, the method sets d = alpha - 1 / 3, t = x / (3 * sqrt(d)) and v = (1 +
    t)**3, and proposes d * v.
    """

    def __init__(self, normal: Vector, alpha: Vector) -> None:
        self._d = where(alpha < 1, alpha + 1, alpha) - 1 / 3
        self._t = normal / (3 * sqrt(self._d))

    def draw(self) -> Vector:
        """Returns the proposed value, `d * (1 + t)**3`."""
        d, t, root = self._d, self._t, 1 + self._t
        small_step = fma(d, t * fma(t, t + 3, 3), d)
        return where(abs(t) < 0.25, small_step, d * (root * root * root))

    def test(self, exponential: Vector) -> tuple[Vector, Vector]:
        """Returns the slack, the margin by which the full test passes, and whether it passes.

        Given acceptance, the slack is itself exponentially distributed, so `exp(-slack)` can
        replace a fresh uniform u in gamma(alpha) = gamma(alpha + 1) * u**(1 / alpha).
        """
        # The test log(u) < x**2 / 2 + d * (1 - v + log(v)), with its cancelling terms taken out.
        slack = fma(elementary.log1p_remainder(self._t) * self._d, 3, exponential)
        return slack, (self._t > -1) & (slack > 0)

    def is_surely_accepted(self, word: Vector) -> Vector:
        """True where the squeeze, a cheap test with no logarithm, shows that `test` would pass.

        It relies on two bounds: -log(u) exceeds 1 - u, and `log1p_remainder(t)` is at least
        `-t**4 / 4 / (1 + min(t, 0))`.
        """
        t, square = self._t, self._t * self._t
        # The word is halved because AVX2 converts only signed words.
        room = (~word >> 1).view(I32).astype(t.dtype)
        return fma(room, minimum(t, 0), room) > self._d * square * square * (_SQUEEZE * 2.0**31)
