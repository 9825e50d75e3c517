"""Softmax and logsumexp over segments, with the peak and the sum found in one pass.

A weight is the exponential of a value's distance from its anchor, the nearest multiple of 128. That
distance is exact, and a sum is rescaled only when its peak moves to another anchor. So errors do
not pile up over a rising segment, as they do when every new peak rescales the sum.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.memory import aligned_empty
from sdops.helpers.cpu.segment import spread, states
from sdops.helpers.cpu.segment.accumulate import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, load
from sdops.helpers.cpu.segment.sorted_ids import reduce_sorted
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.segment.unsorted_ids import reduce_unsorted
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    F64,
    LANES,
    Vector,
    ceil_div,
    constant,
    fma,
    maximum,
    minimum,
    rint,
    where,
)
from sdops.helpers.segments import compacted, op_name
from sdops.registry.catalog import helper

_SPACING = 128


def _anchor(x: Vector) -> Vector:
    return rint(x * (1 / _SPACING))


def _weight(x: Vector) -> Vector:
    p, n = elementary.exp_parts(x - _anchor(x) * _SPACING)
    return where(x == -math.inf, 0, elementary.add_exponent(p, n)).astype(F64)


def _share(x: Vector, peak: Vector) -> Vector:
    """`exp(x - peak)`."""
    lowest = -104 if x.dtype == F32 else -746
    p, n = elementary.exp_parts(maximum(x - peak, lowest))
    return elementary.ldexp(where(x - peak > lowest, p, 0), n)


class _WithGrad(NamedTuple):
    """Data and an upstream gradient of its shape, which the engines read as one array."""

    x: Any
    grad: Any

    @property
    def size(self) -> Any:
        return self.x.size

    @property
    def lanes(self) -> Any:
        return self.x.lanes

    def load(self, at: Vector, lanes: int) -> Any:
        return load(self, at, lanes)


class _Weights(NamedTuple):
    """The highest value, the sum of the weights and, with a gradient, that of grad * weight."""

    peak: Any
    sums: Any

    def identity(self) -> "_Weights":
        return _Weights(-math.inf, self.sums.identity())

    def lift(self, item: Vector | _WithGrad) -> "_Weights":
        if isinstance(item, Vector):
            return _Weights(item, self.sums.lift(_weight(item)))
        return _Weights(item.x, self.sums.lift(_weight(item.x), item.grad.astype(F64)))

    def merge(self, later: Self) -> "_Weights":
        def lowered(sums: State, anchors: Vector) -> State:
            # From two anchors down, nothing is left that float64 could notice.
            near = where(anchors == 1, math.exp(-_SPACING), constant(0, F64))
            return map_members(lambda each: each * where(anchors <= 0, 1, near), sums)

        rise = _anchor(later.peak) - _anchor(self.peak)
        peak = where((later.peak > self.peak) | (later.peak != later.peak), later.peak, self.peak)
        return _Weights(peak, lowered(self.sums, rise).merge(lowered(later.sums, -rise)))

    def finish(self, empty: Vector) -> Vector:
        peak, divisor = self.peak.astype(F64), self.sums.finish(empty) / _weight(self.peak)
        return where(abs(peak) < math.inf, peak + elementary.log(divisor), peak)


class _WeightedMean(NamedTuple):
    weights: Any
    products: Any

    def identity(self) -> "_WeightedMean":
        return _WeightedMean(self.weights.identity(), self.products.identity())

    def lift(self, weight: Vector, value: Vector) -> "_WeightedMean":
        product = self.products.lift(weight * value)
        if isinstance(product, states.CompensatedSum):
            product = product._replace(error=fma(weight, value, -product.total))
        return _WeightedMean(self.weights.lift(weight), product)

    def merge(self, later: Self) -> "_WeightedMean":
        return _WeightedMean(self.weights.merge(later.weights), self.products.merge(later.products))

    def finish(self, empty: Vector) -> Any:
        return self.weights.finish(empty)

    def mean(self, total: Vector) -> Any:
        """That of one value is exactly the value, so a lone row's gradient is 0."""
        rough = self.products.total / total
        if not isinstance(self.products, states.CompensatedSum):
            return rough
        rest = fma(-rough, total, self.products.total) + self.products.error
        return states.CompensatedSum(rough, rest / total).finish(total)


class _Peak(NamedTuple):
    peak: Any

    def gradient(self, x: Vector, scale: Vector) -> Vector:
        return _share(x, self.peak) * scale


class _PeakAndMean(NamedTuple):
    peak: Any
    mean: Any

    def gradient(self, item: _WithGrad, scale: Vector) -> Any:
        return _share(item.x, self.peak) * scale * (item.grad - self.mean)


@Kernel
def _settle(
    work: Work, scales: Memory, means: Memory | None, found: _Weights, grad: Memory | None
) -> None:
    """What each row's share is multiplied by."""
    for block in work:
        first = block * MAX_COLUMNS
        for column, lanes in spans(minimum(scales.size - first, MAX_COLUMNS), (LANES, 1)):
            at = first + column
            peak, sums = load(found, at, lanes)
            total, masked = sums.finish(peak), peak == -math.inf
            scale = _weight(peak) / total
            if grad is not None:
                scale *= grad.load(at, lanes).astype(F64)
            scales[at] = where(masked, 0, where(peak < math.inf, scale, math.nan))
            if means is not None:
                means[at] = where(masked, 0, sums.mean(total))


def _layout(data: Array, *, with_grad: bool = False) -> _Weights:
    total = states.forward_layout("sum", data.dtype, 0)
    sums = _WeightedMean(total, total) if with_grad else total
    return _Weights(dtypes.working_dtype(data.dtype), sums)


def _register(*, ordered: bool) -> None:
    reduce = reduce_sorted if ordered else reduce_unsorted

    def share_out(
        out: Array,
        data: Array,
        ids: Array,
        segments: int,
        *,
        by_row: Array | None = None,
        by_segment: Array | None = None,
    ) -> None:
        """The softmax or, with an upstream gradient of either kind, a gradient."""
        if data.size == 0 or segments == 0:
            out[...] = 0
            return
        layout = _layout(data, with_grad=by_row is not None)
        problem = Problem.of(data, ids, segments, layout.peak.type(0), data.nbytes // 2)
        if by_row is not None:
            problem = problem._replace(data=_WithGrad(problem.data, source(by_row)))
        size = segments * problem.width
        found, scales = states.allocate(layout, size), aligned_empty((size,), layout.peak)
        means = None if by_row is None else aligned_empty((size,), layout.peak)
        reduce(found, problem, layout)
        grad = None if by_segment is None else source(by_segment)
        blocks, grain = ceil_div(size, MAX_COLUMNS), CHUNK_ELEMENTS // MAX_COLUMNS
        _settle(blocks, grain, scales, means, found, grad)
        state = _Peak(found.peak) if means is None else _PeakAndMean(found.peak, means)
        spread.spread(target(out), problem, spread.FromState(scales, state), ordered=ordered)

    @helper(op_name("softmax", ordered), screens=True)
    def softmax(data: Array, ids: Array, *count: Array, out: Array) -> None:
        share_out(out, data, *compacted(ids, *count, ordered=ordered, xp=np))

    @helper(op_name("softmax_bp", ordered), screens=True)
    def softmax_bp(
        data: Array, ids: Array, grad: Array, *count: Any, out: tuple[Array, Array]
    ) -> None:
        out[1][...] = ids
        share_out(out[0], data, *compacted(ids, *count, ordered=ordered, xp=np), by_row=grad)

    @helper(op_name("logsumexp", ordered), screens=True)
    def logsumexp(data: Array, ids: Array, *count: Array, out: Array) -> None:
        if data.size == 0:
            out[...] = -math.inf
            return
        layout = _layout(data)
        problem = Problem.of(data, ids, len(out), layout.peak.type(0), out.nbytes)
        reduce(target(out), problem, layout)

    @helper(op_name("logsumexp_bp", ordered), screens=True)
    def logsumexp_bp(
        data: Array, ids: Array, grad: Array, *count: Any, out: tuple[Array, Array]
    ) -> None:
        out[1][...] = ids
        share_out(out[0], data, ids, len(grad), by_segment=grad)


_register(ordered=True)
_register(ordered=False)
