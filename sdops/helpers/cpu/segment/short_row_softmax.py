"""Softmax and logsumexp over rows too short to fill a vector.

An exponential for each such row would be slow. But as a rule every value has the anchor 0, and then
all weights can be found in whole vectors, without a look at the ids, and summed like any data.
Otherwise these functions decline, by returning False.
"""

import math
from collections.abc import Callable

from sdops.core.arrays import Array
from sdops.core.memory import aligned_empty
from sdops.helpers.cpu.segment import states
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, Problem
from sdops.helpers.cpu.segment.softmax_states import SPACING, Weights, WithGrad, weight_of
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

_Reduce = Callable[[State, Problem, State], None]

_WIDTHS = range(1, LANES)
_TILE_ROWS = 256
_GRAIN = CHUNK_ELEMENTS // LANES


@Kernel
def _weigh(work: Work, weights: Memory, x: Memory) -> Vector:
    """Gives whether some value has another anchor."""
    ordinary = Cell(full(1, BOOL))
    for unit in work:
        some = x.load_clipped(unit * LANES)
        ordinary.value &= (abs(some) <= SPACING // 2) | (some == -math.inf)
        weights.store_clipped(unit * LANES, weight_of(some))
    return (~ordinary.value).any()


def _summed(
    problem: Problem, layout: Weights, reduce: _Reduce, spare: Array | None
) -> tuple[Problem, State] | None:
    """The problem with weights for data, and their sums. `spare` may be used to hold them."""
    if problem.width not in _WIDTHS or problem.data.size < CHUNK_ELEMENTS:
        return None
    if spare is None or spare.dtype != layout.peak:
        spare = aligned_empty((problem.data.size,), layout.peak)
    paired = isinstance(problem.data, WithGrad)
    if _weigh(
        ceil_div(spare.size, LANES), _GRAIN, spare, problem.data.x if paired else problem.data
    ):
        return None
    weighed = problem._replace(
        data=problem.data._replace(x=source(spare)) if paired else source(spare)
    )
    sums = states.allocate(layout.sums, problem.segments * problem.width)
    reduce(sums, weighed, layout.sums)
    return weighed, sums


@Kernel
def _take_logarithms(work: Work, out: Memory, found: Weights) -> None:
    for unit in work:
        state = map_members(lambda each: each.load_clipped(unit * LANES), found)
        out.store_clipped(unit * LANES, state.finish(state.peak))


def logsumexp(out: Array, problem: Problem, layout: Weights, reduce: _Reduce) -> bool:
    summed = _summed(problem, layout, reduce, None) if out.size <= problem.data.size else None
    if summed is not None:
        # With its peak, a lone value comes out exactly.
        peaks = aligned_empty((out.size,), layout.peak)
        reduce(peaks, problem, states.forward_layout("max", layout.peak, 0))
        _take_logarithms(ceil_div(out.size, LANES), _GRAIN, out, Weights(peaks, summed[1]))
    return summed is not None


@Kernel
def _settle(work: Work, divisors: Memory, means: Memory | None, sums: State) -> None:
    for unit in work:
        own = map_members(lambda each: each.load_clipped(unit * LANES), sums)
        total = own.finish(None)
        total = where(total == 0, 1, total)
        divisors.store_clipped(unit * LANES, total)
        if means is not None:
            means.store_clipped(unit * LANES, own.mean(total))


@Kernel
def _divide(
    work: Work, out: Memory, problem: Problem, divisors: Memory, other: Memory | None, *, width: int
) -> None:
    """`other` is each segment's mean gradient if the rows have one, or else its own gradient."""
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


def share_out(
    out: Array, problem: Problem, layout: Weights, reduce: _Reduce, by_segment: Array | None
) -> bool:
    summed = _summed(problem, layout, reduce, out)
    if summed is not None:
        (weighed, sums), size = summed, problem.segments * problem.width
        divisors = aligned_empty((size,), layout.peak)
        means = aligned_empty((size,), layout.peak) if isinstance(problem.data, WithGrad) else None
        _settle(ceil_div(size, LANES), _GRAIN, divisors, means, sums)
        units, other = (
            ceil_div(problem.ids.size, _TILE_ROWS),
            by_segment if means is None else means,
        )
        grain = CHUNK_ELEMENTS // (_TILE_ROWS * problem.width)
        _divide(units, grain, out, weighed, divisors, other, width=problem.width)
    return summed is not None
