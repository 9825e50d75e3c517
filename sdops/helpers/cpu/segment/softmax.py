"""CPU helpers for softmax and logsumexp over segments, and for their gradients."""

import math
from functools import cache
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.memory import temporary_empty
from sdops.helpers.common.segment import compacted, op_name
from sdops.helpers.cpu.segment import gradients, layouts, short_row_softmax
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, load
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.softmax_states import (
    Peak,
    PeakAndMean,
    SoftmaxState,
    WeightedMean,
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
def _compute_scales(
    work: Work, scales: Memory, means: Memory | None, found: SoftmaxState, grad: Memory | None
) -> None:
    """Writes the factor that turns `exp(x - peak)` into the softmax, for each segment and column.

    If `grad` is given, the factor includes that upstream gradient. If `means` is given, it gets the
    weighted mean of the rows' upstream gradients.
    """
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


@cache
def _layout(dtype: DType, *, with_grad: bool = False) -> Layout:
    """Returns the layout of the softmax state for data of `dtype`."""
    total = layouts.forward_layout("sum", dtype).dtypes
    sums = WeightedMean(total, total) if with_grad else total
    return Layout(SoftmaxState(dtypes.working_dtype(dtype), sums))


def _register(*, ordered: bool) -> None:
    """Registers the four helpers, for sorted ids if `ordered` and otherwise for unsorted ids."""
    reduce = reduce_sorted if ordered else reduce_unsorted

    def softmax_or_gradient(
        out: Array,
        data: Array,
        ids: Array,
        segments: int,
        *,
        by_row: Array | None = None,
        by_segment: Array | None = None,
    ) -> None:
        """Writes the softmax to `out`, or a gradient if an upstream gradient is given.

        `by_row` is the upstream gradient of a softmax, and `by_segment` that of a logsumexp.
        """
        if data.size == 0 or segments == 0:
            out[...] = 0
            return
        layout = _layout(data.dtype, with_grad=by_row is not None)
        problem = Problem.of(
            data, ids, segments, layout.dtypes.peak.type(-math.inf), data.nbytes // 2
        )
        if by_row is not None:
            problem = problem._replace(data=WithGrad(problem.data, source(by_row)))
        grad = None if by_segment is None else source(by_segment)
        if short_row_softmax.softmax_or_gradient(target(out), problem, layout.dtypes, reduce, grad):
            return
        size = segments * problem.width
        found, scales = layout.allocate(size), temporary_empty(size, layout.dtypes.peak)
        means = None if by_row is None else temporary_empty(size, layout.dtypes.peak)
        reduce(found, problem, layout)
        blocks, grain = ceil_div(size, MAX_COLUMNS), CHUNK_ELEMENTS // MAX_COLUMNS
        _compute_scales(blocks, grain, scales, means, found, grad)
        state = Peak(found.peak) if means is None else PeakAndMean(found.peak, means)
        gradients.compute(target(out), problem, gradients.FromState(scales, state), ordered=ordered)

    @helper(op_name("softmax", ordered), screens=True)
    def softmax(data: Array, ids: Array, *count: Array, out: Array) -> None:
        softmax_or_gradient(out, data, *compacted(ids, *count, ordered=ordered, xp=np))

    @helper(op_name("softmax_bp", ordered), screens=True)
    def softmax_bp(
        data: Array, ids: Array, grad: Array, *count: Any, out: tuple[Array, Array]
    ) -> None:
        out[1][...] = ids
        softmax_or_gradient(
            out[0], data, *compacted(ids, *count, ordered=ordered, xp=np), by_row=grad
        )

    @helper(op_name("logsumexp", ordered), screens=True)
    def logsumexp(data: Array, ids: Array, *count: Array, out: Array) -> None:
        if data.size == 0:
            out[...] = -math.inf
            return
        layout = _layout(data.dtype)
        problem = Problem.of(data, ids, len(out), layout.dtypes.peak.type(-math.inf), out.nbytes)
        if not short_row_softmax.logsumexp(target(out), problem, layout.dtypes, reduce):
            reduce(target(out), problem, layout)

    @helper(op_name("logsumexp_bp", ordered), screens=True)
    def logsumexp_bp(
        data: Array, ids: Array, grad: Array, *count: Any, out: tuple[Array, Array]
    ) -> None:
        out[1][...] = ids
        softmax_or_gradient(out[0], data, ids, len(grad), by_segment=grad)


_register(ordered=True)
_register(ordered=False)
