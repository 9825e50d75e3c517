"""A fast path for segment softmax and logsumexp, for rows too short to fill a vector.

Computing exponentials one short row at a time would be slow. But usually every value has the anchor
0 (see `softmax_states`), and then all the weights can be computed in full vectors, without reading
the ids, and summed like any other data. Otherwise the public functions here return False, and the
caller takes the general path.
"""

import math
from collections.abc import Callable

from sdops.core.arrays import Array
from sdops.core.memory import temporary_empty
from sdops.helpers.cpu.segment import layouts
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, Problem
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.softmax_states import (
    ANCHOR_SPACING,
    SoftmaxState,
    WithGrad,
    weight_of,
)
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.simd.control import Cell, loop, spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    LANES,
    Vector,
    ceil_div,
    full,
    maximum,
    minimum,
    where,
)

_Reduce = Callable[[State, Problem, Layout], None]

_WIDTHS = range(1, LANES)
_TILE_ROWS = 256
_GRAIN = CHUNK_ELEMENTS // LANES


@Kernel
def _compute_weights(work: Work, weights: Memory, x: Memory) -> Vector:
    """Writes the weight of each value, and returns True if any value's anchor is not 0."""
    anchored_at_zero = Cell(full(1, BOOL))
    for unit in work:
        vector = x.load_clipped(unit * LANES)
        anchored_at_zero.value &= (abs(vector) <= ANCHOR_SPACING // 2) | (vector == -math.inf)
        weights.store_clipped(unit * LANES, weight_of(vector))
    return (~anchored_at_zero.value).any()


def _sum_weights(
    problem: Problem, layout: SoftmaxState, reduce: _Reduce, spare: Array | None
) -> tuple[Problem, State] | None:
    """Returns the problem with its values replaced by their weights, and each segment's sums.

    Returns None if the fast path does not apply. `spare` is an array that may be overwritten with
    the weights.
    """
    if problem.width not in _WIDTHS or problem.data.size < CHUNK_ELEMENTS:
        return None
    if spare is None or spare.dtype != layout.peak:
        spare = temporary_empty(problem.data.size, layout.peak)
    has_grad = isinstance(problem.data, WithGrad)
    if _compute_weights(
        ceil_div(spare.size, LANES), _GRAIN, spare, problem.data.x if has_grad else problem.data
    ):
        return None
    weighted = problem._replace(
        data=problem.data._replace(x=source(spare)) if has_grad else source(spare)
    )
    sums_layout = Layout(layout.sums)
    sums = sums_layout.allocate(problem.segments * problem.width)
    reduce(sums, weighted, sums_layout)
    return weighted, sums


@Kernel
def _take_logarithms(work: Work, out: Memory, found: SoftmaxState) -> None:
    """Writes each segment's logsumexp, given its maximum and its sum of weights."""
    for unit in work:
        state = map_members(lambda each: each.load_clipped(unit * LANES), found)
        out.store_clipped(unit * LANES, state.finish(state.peak))


def logsumexp(out: Array, problem: Problem, layout: SoftmaxState, reduce: _Reduce) -> bool:
    """Writes each segment's logsumexp to `out`. Returns False if the fast path does not apply."""
    summed = _sum_weights(problem, layout, reduce, None) if out.size <= problem.data.size else None
    if summed is not None:
        # Using the maximum makes the result exact for a segment with a single value.
        peaks = temporary_empty(out.size, layout.peak)
        reduce(peaks, problem, layouts.forward_layout("max", layout.peak))
        _take_logarithms(ceil_div(out.size, LANES), _GRAIN, out, SoftmaxState(peaks, summed[1]))
    return summed is not None


@Kernel
def _finish_sums(work: Work, divisors: Memory, means: Memory | None, sums: State) -> None:
    """Writes each segment's sum of weights to `divisors`, or 1 if that sum is 0.

    If `means` is given, it gets each segment's weighted mean of the upstream gradient.
    """
    for unit in work:
        state = map_members(lambda each: each.load_clipped(unit * LANES), sums)
        total = state.finish(None)
        total = where(total == 0, 1, total)
        divisors.store_clipped(unit * LANES, total)
        if means is not None:
            means.store_clipped(unit * LANES, state.mean(total))


@Kernel
def _normalise(
    work: Work, out: Memory, problem: Problem, divisors: Memory, other: Memory | None, *, width: int
) -> None:
    """Divides each row's weights by its segment's divisors, to give the softmax or a gradient.

    `other` is None for the softmax. For the softmax's gradient it holds each segment's weighted
    mean of the upstream gradient, and for logsumexp's each segment's upstream gradient.
    """
    tables = [divisors] if other is None else [divisors, other]
    tiles = [Memory.local(_TILE_ROWS * width, table.dtype) for table in tables]
    for unit in work:
        first = unit * _TILE_ROWS
        rows = minimum(problem.ids.size - first, _TILE_ROWS)
        for row in loop(0, rows):
            segment = problem.id_of(first + row)
            for column, lanes in spans(width):
                for tile, table in zip(tiles, tables, strict=True):
                    found = table.load(maximum(segment, 0) * width + column, lanes)
                    # No divisor is negative, so the sign can mark a dropped row.
                    tile[row * width + column] = where(segment < 0, -1, found)
        for at in loop(0, rows * width, LANES):
            item = map_members(lambda each: each.load_clipped(first * width + at), problem.data)
            divisor = tiles[0].load(at)
            if isinstance(item, WithGrad):
                result = item.x / divisor * (item.grad - tiles[1].load(at))
            else:
                result = item / divisor if other is None else item / divisor * tiles[1].load(at)
            out.store_clipped(first * width + at, where(divisor < 0, 0, result))


def softmax_or_gradient(
    out: Array, problem: Problem, layout: SoftmaxState, reduce: _Reduce, by_segment: Array | None
) -> bool:
    """Writes the softmax or a gradient to `out`.

    Returns False if the fast path does not apply. The result is the softmax's gradient if the data
    is a `WithGrad`, and logsumexp's gradient if `by_segment` holds an upstream gradient.
    """
    summed = _sum_weights(problem, layout, reduce, out)
    if summed is not None:
        (weighted, sums), size = summed, problem.segments * problem.width
        divisors = temporary_empty(size, layout.peak)
        means = temporary_empty(size, layout.peak) if isinstance(problem.data, WithGrad) else None
        _finish_sums(ceil_div(size, LANES), _GRAIN, divisors, means, sums)
        units, other = (
            ceil_div(problem.ids.size, _TILE_ROWS),
            by_segment if means is None else means,
        )
        grain = CHUNK_ELEMENTS // (_TILE_ROWS * problem.width)
        _normalise(units, grain, out, weighted, divisors, other, width=problem.width)
    return summed is not None
