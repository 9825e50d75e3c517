"""Unsorted sums into many segments, accumulated in the data's own dtype.

With so many segments, a table of the usual wide accumulators would not fit in cache. To stay
accurate, an accumulator is spilled (set aside and restarted) after every 256 rows, and the spills
are summed with wide accumulators afterwards.
"""

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.cpu.segment import layouts, scalar_sums
from sdops.helpers.cpu.segment.accumulators import MAX_COLUMNS, Problem
from sdops.helpers.cpu.segment.unsorted_ids import SPILL_ROWS, Spills, reduce_unsorted
from sdops.helpers.cpu.simd.kernel import source, target
from sdops.helpers.cpu.simd.vector import F32, F64, I64

_MIN_OUTPUT_BYTES = 2**19


def is_applicable(problem: Problem) -> bool:
    """True for float32 or float64 with one block of columns, a large output and short segments."""
    return bool(
        problem.segments * problem.width * problem.data.itemsize >= _MIN_OUTPUT_BYTES
        and problem.data.dtype in (F32, F64)
        and problem.width <= MAX_COLUMNS
        and problem.ids.size <= SPILL_ROWS * problem.segments // 2
    )


def sum_unsorted(out: Array, problem: Problem) -> None:
    """Writes the sum of each segment to `out`."""
    spills = empty_spills(problem)
    if scalar_sums.is_applicable(problem):
        scalar_sums.sum_scalars(out, problem, spills)
    else:
        reduce_unsorted(out, problem, layouts.plain_sum_layout(out.dtype), spills)
    add_spills(out, problem, spills)


def empty_spills(problem: Problem) -> Spills:
    """Returns an empty `Spills` with room for as many spills as the problem can cause."""
    room = problem.ids.size // SPILL_ROWS
    totals = np.empty(room * problem.width, problem.data.dtype)
    return Spills(np.zeros(1, I64), np.empty(room, I64), totals)


def add_spills(out: Array, problem: Problem, spills: Spills) -> None:
    """Adds each spilled partial sum to its segment's row of `out`."""
    if spills.count[0] == 0:
        return
    totals = spills.totals.reshape(-1, problem.width)

    # Threads spill in any order, so sort the spills by row to make the result repeatable.
    order = np.argsort(spills.rows[: spills.count[0]])
    segments, ids = np.unique(problem.ids[spills.rows[order]], return_inverse=True)
    by_segment = out.reshape(problem.segments, problem.width)
    sums = by_segment[segments]
    pieces = problem._replace(
        data=source(np.concatenate([totals[order], sums])),
        ids=source(np.concatenate([ids, np.arange(len(segments))]).astype(problem.ids.dtype)),
        segments=len(segments),
    )
    reduce_unsorted(target(sums), pieces, layouts.forward_layout("sum", out.dtype))
    by_segment[segments] = sums
