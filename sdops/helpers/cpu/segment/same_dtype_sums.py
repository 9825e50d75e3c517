"""Unsorted sums into many segments, accumulated in the data's own dtype.

A table of wide accumulators that large would fall out of the cache. Accuracy is kept by setting
an accumulator aside after every 256 rows, and summing those pieces in the wide way afterwards.
"""

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.cpu.segment import states
from sdops.helpers.cpu.segment.accumulators import MAX_COLUMNS, Problem
from sdops.helpers.cpu.segment.unsorted_ids import SPILL_ROWS, Spills, reduce_unsorted
from sdops.helpers.cpu.simd.kernel import source, target
from sdops.helpers.cpu.simd.vector import F32, F64, I64

_FEWEST_OUTPUT_BYTES = 2**19


def suits(problem: Problem) -> bool:
    return bool(
        problem.data.dtype in (F32, F64)
        and problem.width <= MAX_COLUMNS
        and problem.segments * problem.width * problem.data.itemsize >= _FEWEST_OUTPUT_BYTES
        and problem.ids.size <= SPILL_ROWS * problem.segments // 2
    )


def sum_unsorted(out: Array, problem: Problem) -> None:
    spills = empty_spills(problem)
    reduce_unsorted(out, problem, states.Sum(out.dtype), spills)
    add_spills(out, problem, spills)


def empty_spills(problem: Problem) -> Spills:
    room = problem.ids.size // SPILL_ROWS
    totals = np.empty(room * problem.width, problem.data.dtype)
    return Spills(np.zeros(1, I64), np.empty(room, I64), totals)


def add_spills(out: Array, problem: Problem, spills: Spills) -> None:
    """Add the pieces that were set aside to what `out` holds of their segments."""
    if spills.count[0] == 0:
        return
    totals = spills.totals.reshape(-1, problem.width)

    # Threads spill in any order, so put the pieces in that of their rows.
    order = np.argsort(spills.rows[: spills.count[0]])
    segments, ids = np.unique(problem.ids[spills.rows[order]], return_inverse=True)
    by_segment = out.reshape(problem.segments, problem.width)
    sums = by_segment[segments]
    pieces = problem._replace(
        data=source(np.concatenate([totals[order], sums])),
        ids=source(np.concatenate([ids, np.arange(len(segments))]).astype(problem.ids.dtype)),
        segments=len(segments),
    )
    reduce_unsorted(target(sums), pieces, states.forward_layout("sum", out.dtype, pieces.ids.size))
    by_segment[segments] = sums
