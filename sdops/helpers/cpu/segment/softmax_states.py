"""The states of softmax and logsumexp, which find a segment's peak and its sum in one pass.

A weight is the exponential of a value's distance from its anchor, the nearest multiple of 128. That
distance is exact, and a sum is rescaled only when its peak moves to another anchor. So errors do
not pile up over a rising segment, as they do when every new peak rescales the sum.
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

SPACING = 128


def _anchor(x: Vector) -> Vector:
    return rint(x * (1 / SPACING))


def weight_of(x: Vector) -> Vector:
    p, n = elementary.exp_parts(x - _anchor(x) * SPACING)
    return where(x == -math.inf, 0, elementary.add_exponent(p, n)).astype(F64)


def _share(x: Vector, peak: Vector) -> Vector:
    """`exp(x - peak)`."""
    lowest = -104 if x.dtype == F32 else -746
    p, n = elementary.exp_parts(maximum(x - peak, lowest))
    return elementary.ldexp(where(x - peak > lowest, p, 0), n)


class WithGrad(NamedTuple):
    """Data and an upstream gradient of its shape, which the engines read as one array."""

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


class Weights(NamedTuple):
    """The highest value, the sum of the weights and, with a gradient, that of grad * weight."""

    peak: Any
    sums: Any

    def identity(self) -> "Weights":
        return Weights(-math.inf, self.sums.identity())

    def lift(self, item: Vector | WithGrad) -> "Weights":
        if isinstance(item, Vector):
            return Weights(item, self.sums.lift(weight_of(item)))
        return Weights(item.x, self.sums.lift(item._replace(x=weight_of(item.x))))

    def merge(self, later: Self) -> "Weights":
        def lowered(sums: State, anchors: Vector) -> State:
            # From two anchors down, nothing is left that float64 could notice.
            near = where(anchors == 1, math.exp(-SPACING), constant(0, F64))
            return map_members(lambda each: each * where(anchors <= 0, 1, near), sums)

        rise = _anchor(later.peak) - _anchor(self.peak)
        peak = where((later.peak > self.peak) | (later.peak != later.peak), later.peak, self.peak)
        return Weights(peak, lowered(self.sums, rise).merge(lowered(later.sums, -rise)))

    def finish(self, empty: Vector) -> Vector:
        peak, divisor = self.peak.astype(F64), self.sums.finish(empty) / weight_of(self.peak)
        return where(abs(peak) < math.inf, peak + elementary.log(divisor), peak)


class WeightedMean(NamedTuple):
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
        """That of one value is exactly the value, so a lone row's gradient is 0."""
        rough = self.products.total / total
        if not isinstance(self.products, states.CompensatedSum):
            return rough
        rest = fma(-rough, total, self.products.total) + self.products.error
        return states.CompensatedSum(rough, rest / total).finish(total)


class Peak(NamedTuple):
    peak: Any

    def gradient(self, x: Vector, scale: Vector) -> Vector:
        return _share(x, self.peak) * scale


class PeakAndMean(NamedTuple):
    peak: Any
    mean: Any

    def gradient(self, item: WithGrad, scale: Vector) -> Any:
        return _share(item.x, self.peak) * scale * (item.grad - self.mean)
