"""CPU helpers for the scatter ops that update whole rows.

Each thread owns a window, a range of the output's rows, and applies the updates of those rows in
order. The index scan and the accurate sums come from the segment kernels. Where rows have many
updates each, those kernels first reduce them to one.
"""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.core.memory import temporary_empty
from sdops.helpers.common import scatter
from sdops.helpers.common.scatter import Step
from sdops.helpers.common.segment import empty_result
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.segment import layouts, same_dtype_sums, scalar_sums
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, Problem, row_spans
from sdops.helpers.cpu.segment.unsorted_ids import (
    MAX_WINDOW_ROWS,
    SPILL_ROWS,
    RowScanner,
    Spills,
    reduce_unsorted,
)
from sdops.helpers.cpu.simd.control import Cell, loop, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I64,
    LANES,
    U8,
    Vector,
    ceil_div,
    constant,
    full,
    minimum,
    where,
)

# With this many updates per output row, it is faster to reduce them as segments first.
_UPDATES_PER_ROW_TO_REDUCE = 32
_REDUCIBLE = (Step.ADD, Step.SUB, Step.MAX, Step.MIN)
# A call with fewer update elements is not worth a specialised kernel, and shares a general one.
_MIN_SIZE_TO_SPECIALISE = 2**16


class _ScatterProblem(Problem):
    """A scatter as a segment Problem, in which a negative index is an error."""

    def drops_rows(self) -> bool:
        return False


def _quotient(a: Vector, b: Vector) -> Vector:
    """Returns `a / b`, truncated towards zero for integers."""
    if a.dtype.kind == "f":
        return a / b
    # Dividing the lowest integer by -1 would trap.
    return a // b if a.dtype.kind == "u" else where(b == -1, -a, a // where(b == -1, 1, b))


def _apply(step: Step, a: Vector, u: Vector) -> Vector:
    """Returns the current value `a` combined with the update `u`. MAX and MIN propagate NaN."""
    results = {
        Step.ADD: lambda: a + u,
        Step.SUB: lambda: a - u,
        Step.MUL: lambda: a * u,
        Step.DIV: lambda: _quotient(a, u),
        Step.RSUB: lambda: u - a,
        Step.RDIV: lambda: _quotient(u, a),
        Step.UPD: lambda: u,
        Step.MAX: lambda: where((u > a) | (u != u), u, a),
        Step.MIN: lambda: where((u < a) | (u != u), u, a),
    }
    return results[step]()


@Kernel
def _find_bad_index(work: Work, indices: Memory, rows: Vector) -> Vector:
    """True if any index is outside `range(rows)`."""
    found = Cell(full(0, BOOL))
    for unit in work:
        vector = indices.load_clipped(unit * LANES)
        found.value |= (vector < 0) | (vector >= rows.astype(vector.dtype))
    return found.value.any()


@Kernel
def _scatter(
    work: Work,
    out: Memory,
    ref: Memory,
    problem: Problem,
    capacity: Vector,
    spills: Spills | None,
    row_counts: Memory,
    *,
    step: Step,
    width: int | None,
) -> Vector:
    """Copies `ref` to `out` and applies the updates. Returns True if an index is out of range.

    `ref` is empty if `out` already holds its values. A window has `capacity` rows. With `spills`,
    `row_counts` counts each row's updates in a byte. Whenever a count wraps, the row's sum is moved
    to `spills` and restarts from zero, which limits its rounding error.
    """
    problem = problem.with_width(width)
    scanner, updates, columns = RowScanner(problem), problem.data, problem.width
    for window in work:
        lowest = window * capacity
        rows = minimum(problem.segments - lowest, capacity)
        for at, lanes in spans(where(ref.size > 0, rows * columns, 0), (LANES, 1)):
            out[lowest * columns + at] = ref.load(lowest * columns + at, lanes)

        all_updates = constant(0, I64), problem.ids.size
        for slot, update, next_update, next_slot in scanner.rows_in_window(
            *all_updates, lowest, rows
        ):
            row = lowest + slot
            upcoming = (out, (lowest + next_slot) * columns), (updates, next_update * columns)
            for column, lanes in row_spans(columns, *upcoming):
                at, u = row * columns + column, updates.load(update * columns + column, lanes)
                out[at] = _apply(step, out.load(at, lanes), u)
            if spills is not None:
                # The code that counts rows keeps the processor from reaching later rows' loads
                # early by itself, so even narrow rows need a prefetch.
                if problem.is_narrow():
                    out.prefetch((lowest + next_slot) * columns)
                    row_counts.prefetch(lowest + next_slot)
                count = row_counts[row] = row_counts[row] + 1
                with when(count == 0, rarely=True):
                    piece = spills.count.fetch_add(0, constant(1, I64))
                    spills.rows[piece] = update
                    for column in loop(0, columns):
                        spills.totals[piece * columns + column] = out[row * columns + column]
                        out[row * columns + column] = 0
    return scanner.bad_id.value


@Kernel
def _apply_to_all(work: Work, out: Memory, ref: Memory, updates: Memory, *, step: Step) -> None:
    """Writes each element of `ref`, combined with its own update, to `out`."""
    for start, stop in work.runs():
        for at, lanes in spans(stop - start, (LANES, 1)):
            u = updates.load(start + at, lanes)
            if step == Step.ADD and u.dtype.kind == "f":
                u = where(u == 0, -0.0, u)  # Adding -0 changes nothing, not even a -0.
            out[start + at] = _apply(step, ref.load(start + at, lanes), u)


def _reduce_updates(reduced: Array, problem: Problem, step: Step) -> None:
    """Writes the sum or extreme of each row's updates to `reduced`."""
    reduction, dtype = {Step.MAX: "max", Step.MIN: "min"}.get(step, "sum"), reduced.dtype
    empty = empty_result(reduction, dtype, ordered=False)
    if dtypes.is_float(dtype) and reduction != "sum":
        empty *= np.inf
    layout = layouts.forward_layout(reduction, dtype, layouts.count_dtype(problem.ids.size))
    reduce_unsorted(reduced, problem._replace(empty=empty), layout)


def _combine(
    out: Array, ref: Array | None, indices: Array, updates: Array, step: Step, xp: Any
) -> Any:
    """Scatters `updates` into `out`.

    This is the CPU's `Combine` function for `scatter.register`.
    """
    # Decline 16-bit floats, which would be rounded after every update.
    if dtypes.working_dtype(out.dtype) != out.dtype and step not in (Step.MAX, Step.MIN):
        return NotImplemented
    large = updates.size >= _MIN_SIZE_TO_SPECIALISE
    problem = _ScatterProblem.of(
        updates, indices, len(out), dtypes.working_dtype(out.dtype).type(0), 0
    )
    if not large:
        problem = problem._replace(ids=source(problem.ids.astype(I64, copy=False)))

    summing = step in (Step.ADD, Step.SUB) and out.dtype.kind == "f"
    spilling = summing and indices.size >= SPILL_ROWS
    crowded = indices.size >= _UPDATES_PER_ROW_TO_REDUCE * len(out)
    if crowded:
        reduces_first = spilling or (large and step in _REDUCIBLE)
    else:
        reduces_first = summing and large and scalar_sums.is_applicable(problem)
    if reduces_first:
        reduced = temporary_empty(out.size, out.dtype) if ref is None else target(out)
        if crowded:
            _reduce_updates(reduced, problem, step)
        else:
            same_dtype_sums.sum_unsorted(reduced, problem)
        start = out if ref is None else ref
        _apply_to_all(out.size, 2 * CHUNK_ELEMENTS, out, start, reduced, step=step)
        return None
    # The update is in place, so check first: an error must leave the input unchanged.
    if ref is None:
        vectors = ceil_div(indices.size, LANES)
        if _find_bad_index(vectors, 4 * CHUNK_ELEMENTS // LANES, problem.ids, len(out)):
            raise BadValueFound
    spills = same_dtype_sums.empty_spills(problem) if spilling else None
    row_counts = np.zeros(len(out) if spilling else 0, U8)

    # Any number of windows gives the same result.
    elements = problem.data.size + (0 if ref is None else out.size // 4)
    threads = max(1, min(pool.get_num_threads(), elements // CHUNK_ELEMENTS))
    capacity = min(ceil_div(len(out), threads), MAX_WINDOW_ROWS)
    windows, start = ceil_div(len(out), capacity), source(out[:0] if ref is None else ref)
    arguments = target(out), start, problem, capacity, spills, row_counts
    width = problem.fixed_width() if large else None
    if _scatter(windows, windows // threads, *arguments, step=step, width=width):
        raise BadValueFound
    if spills is not None:
        same_dtype_sums.add_spills(target(out), problem, spills)
    return None


scatter.register("cpu", _combine)
