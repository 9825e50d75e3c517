"""Softmax and logsumexp over segments, and their gradients."""

import math
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.memory import aligned_empty
from sdops.helpers.common.segment import compacted, op_name
from sdops.helpers.cpu.segment import gradients, short_row_softmax, states
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, load
from sdops.helpers.cpu.segment.softmax_states import (
    Peak,
    PeakAndMean,
    WeightedMean,
    Weights,
    WithGrad,
    weight_of,
)
from sdops.helpers.cpu.segment.sorted_ids import reduce_sorted
from sdops.helpers.cpu.segment.unsorted_ids import reduce_unsorted
from sdops.helpers.cpu.simd.control import spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    LANES,
    ceil_div,
    minimum,
    where,
)
from sdops.registry.catalog import helper


@Kernel
def _settle(
    work: Work, scales: Memory, means: Memory | None, found: Weights, grad: Memory | None
) -> None:
    """What each row's share is multiplied by."""
    for block in work:
        first = block * MAX_COLUMNS
        for column, lanes in spans(minimum(scales.size - first, MAX_COLUMNS), (LANES, 1)):
            at = first + column
            peak, sums = load(found, at, lanes)
            total, masked = sums.finish(peak), peak == -math.inf
            scale = weight_of(peak) / total
            if grad is not None:
                scale *= grad.load(at, lanes).astype(F64)
            scales[at] = where(masked, 0, where(peak < math.inf, scale, math.nan))
            if means is not None:
                means[at] = where(masked, 0, sums.mean(total))


def _layout(data: Array, *, with_grad: bool = False) -> Weights:
    total = states.forward_layout("sum", data.dtype, 0)
    sums = WeightedMean(total, total) if with_grad else total
    return Weights(dtypes.working_dtype(data.dtype), sums)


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
        problem = Problem.of(data, ids, segments, layout.peak.type(-math.inf), data.nbytes // 2)
        if by_row is not None:
            problem = problem._replace(data=WithGrad(problem.data, source(by_row)))
        grad = None if by_segment is None else source(by_segment)
        if short_row_softmax.share_out(target(out), problem, layout, reduce, grad):
            return
        size = segments * problem.width
        found, scales = states.allocate(layout, size), aligned_empty((size,), layout.peak)
        means = None if by_row is None else aligned_empty((size,), layout.peak)
        reduce(found, problem, layout)
        blocks, grain = ceil_div(size, MAX_COLUMNS), CHUNK_ELEMENTS // MAX_COLUMNS
        _settle(blocks, grain, scales, means, found, grad)
        state = Peak(found.peak) if means is None else PeakAndMean(found.peak, means)
        gradients.spread(target(out), problem, gradients.FromState(scales, state), ordered=ordered)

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
        problem = Problem.of(data, ids, len(out), layout.peak.type(-math.inf), out.nbytes)
        if not short_row_softmax.logsumexp(target(out), problem, layout, reduce):
            reduce(target(out), problem, layout)

    @helper(op_name("logsumexp_bp", ordered), screens=True)
    def logsumexp_bp(
        data: Array, ids: Array, grad: Array, *count: Any, out: tuple[Array, Array]
    ) -> None:
        out[1][...] = ids
        share_out(out[0], data, ids, len(grad), by_segment=grad)


_register(ordered=True)
_register(ordered=False)
