"""The states of segment softmax and logsumexp, which find the maximum and the sum in one pass.

A segment's maximum is called its peak. A value's anchor is the multiple of 128 nearest to it, and
its weight is `exp(value - anchor)`. That subtraction is exact, and a sum of weights is rescaled
only when the peak moves to another anchor. So rounding errors do not build up over a rising
segment, as they do in the usual online softmax, where every new peak rescales the sum.
"""

import math
from typing import Any, NamedTuple, Self

from sdops.helpers.cpu.segment import states
from sdops.helpers.cpu.segment.accumulators import load
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.vector import (
    F32,
    F64,
    LANES,
    Vector,
    constant,
    fma,
    maximum,
    rint,
    where,
)

ANCHOR_SPACING = 128


def _anchor(x: Vector) -> Vector:
    """Returns the anchor of x, in units of ANCHOR_SPACING."""
    return rint(x * (1 / ANCHOR_SPACING))


def weight_of(x: Vector) -> Vector:
    """Returns `exp(x - anchor)` as float64, where the anchor is x's own.

    The weight of -inf is 0.
    """
    p, n = elementary.exp_parts(x - _anchor(x) * ANCHOR_SPACING)
    return where(x == -math.inf, 0, elementary.add_exponent(p, n)).astype(F64)


def _shifted_exp(x: Vector, peak: Vector) -> Vector:
    """Returns `exp(x - peak)`."""
    lowest = -104 if x.dtype == F32 else -746
    p, n = elementary.exp_parts(maximum(x - peak, lowest))
    return elementary.ldexp(where(x - peak > lowest, p, 0), n)


class WithGrad(NamedTuple):
    """Data and an upstream gradient of the same shape, which the kernels read as one array."""

    x: Any
    grad: Any

    @property
    def size(self) -> Any:
        return self.x.size

    @property
    def lanes(self) -> Any:
        return self.x.lanes

    def load(self, at: Vector, lanes: int = LANES) -> Any:
        return load(self, at, lanes)


class SoftmaxState(NamedTuple):
    """A segment's peak, and its sum of weights relative to the peak's anchor.

    For the softmax's gradient, `sums` is a `WeightedMean`, which also sums `grad * weight`.
    `finish` returns the logsumexp.
    """

    peak: Any
    sums: Any

    def identity(self) -> "SoftmaxState":
        return SoftmaxState(-math.inf, self.sums.identity())

    def lift(self, item: Vector | WithGrad) -> "SoftmaxState":
        if isinstance(item, Vector):
            return SoftmaxState(item, self.sums.lift(weight_of(item)))
        return SoftmaxState(item.x, self.sums.lift(item._replace(x=weight_of(item.x))))

    def merge(self, later: Self) -> "SoftmaxState":
        def rescaled(sums: State, anchors: Vector) -> State:
            """Returns `sums` for an anchor `anchors` steps higher, or unchanged if it is lower."""
            # Two or more anchors down, the sums are too small to affect a float64.
            near = where(anchors == 1, math.exp(-ANCHOR_SPACING), constant(0, F64))
            return map_members(lambda each: each * where(anchors <= 0, 1, near), sums)

        rise = _anchor(later.peak) - _anchor(self.peak)
        peak = where((later.peak > self.peak) | (later.peak != later.peak), later.peak, self.peak)
        return SoftmaxState(peak, rescaled(self.sums, rise).merge(rescaled(later.sums, -rise)))

    def finish(self, empty: Vector) -> Vector:
        peak, divisor = self.peak.astype(F64), self.sums.finish(empty) / weight_of(self.peak)
        return where(abs(peak) < math.inf, peak + elementary.log(divisor), peak)


class WeightedMean(NamedTuple):
    """The sums of `weight` and of `weight * grad`, which give the weighted mean of a gradient."""

    weights: Any
    products: Any

    def identity(self) -> "WeightedMean":
        return WeightedMean(self.weights.identity(), self.products.identity())

    def lift(self, item: WithGrad) -> "WeightedMean":
        weight, value = item.x.astype(F64), item.grad.astype(F64)
        product = self.products.lift(weight * value)
        if isinstance(product, states.CompensatedSum):
            product = product._replace(error=fma(weight, value, -product.total))
        return WeightedMean(self.weights.lift(weight), product)

    def merge(self, later: Self) -> "WeightedMean":
        return WeightedMean(self.weights.merge(later.weights), self.products.merge(later.products))

    def finish(self, empty: Vector) -> Any:
        return self.weights.finish(empty)

    def mean(self, total: Vector) -> Any:
        """Returns the weighted mean, given the `total` of the weights.

        The mean of one value is exactly that value, so a segment with one row has a gradient of 0.
        """
        rough = self.products.total / total
        if not isinstance(self.products, states.CompensatedSum):
            return rough
        rest = fma(-rough, total, self.products.total) + self.products.error
        return states.CompensatedSum(rough, rest / total).finish(total)


class Peak(NamedTuple):
    """The state for `gradients.FromState` that yields the softmax, or logsumexp's gradient."""

    peak: Any

    def gradient(self, x: Vector, scale: Vector) -> Vector:
        return _shifted_exp(x, self.peak) * scale


class PeakAndMean(NamedTuple):
    """The state for `gradients.FromState` that yields the softmax's gradient."""

    peak: Any
    mean: Any

    def gradient(self, item: WithGrad, scale: Vector) -> Any:
        return _shifted_exp(item.x, self.peak) * scale * (item.grad - self.mean)
