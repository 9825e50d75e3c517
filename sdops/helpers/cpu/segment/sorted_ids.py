"""Segment reduction for sorted ids.

Each chunk of rows is reduced on its own. A chunk's first and last segments may continue in its
neighbours, so their partial states are saved and merged afterwards.
"""

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.cpu.segment.accumulators import (
    CHUNK_ELEMENTS,
    MAX_COLUMNS,
    MIN_ELEMENTS_TO_SPLIT,
    Problem,
    Window,
    load,
    on_stack,
    save,
    write_out,
)
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.simd.control import (
    Cell,
    branch,
    first_where,
    loop,
    repeat_while,
    spans,
    when,
)
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I64,
    LANES,
    Vector,
    ceil_div,
    constant,
    maximum,
    minimum,
    where,
)

_WINDOW_ELEMENTS = 1024
_PREFETCH_ELEMENTS = 1024


def _fold_rows(state: State, width: int) -> State:
    """Returns the merged state of LANES rows that lie end to end in `state`, by halving."""
    rows = LANES
    while rows > 1:
        rows //= 2
        halves = (slice(rows * width), slice(rows * width, None))
        low, high = (map_members(lambda member: member[half], state) for half in halves)
        state = low.merge(high)
    return state


def _accumulate_rows(window: Window, lowest: Vector, start: Vector, stop: Vector) -> None:
    """Accumulates rows `start` to `stop` into a window whose first segment is `lowest`."""
    ahead = _PREFETCH_ELEMENTS // window.columns + 1
    for row in loop(start, stop):
        slot = window.problem.id_of(row) - lowest
        window.accumulate_row(slot, row, row + ahead, None, in_order=True)


def _accumulate_narrow_rows(window: Window, lowest: Vector, start: Vector, stop: Vector) -> None:
    """Accumulates narrow rows, LANES at a time wherever that many are in one segment.

    Taken one at a time, each row would wait for the previous row's store.
    """
    problem, width = window.problem, window.problem.width
    for first in loop(start, stop, LANES):
        end, segment = minimum(first + LANES, stop), problem.id_of(first)
        for one_segment in branch((first + LANES <= stop) & (problem.id_of(end - 1) == segment)):
            if one_segment:
                rows = window.store.lift(problem.data.load(first * width, LANES * width))
                folded = _fold_rows(rows, width)
                for column, lanes in spans(width):
                    part = map_members(lambda member: member[column : column + lanes], folded)
                    window.merge((segment - lowest) * width + column, part, lanes)
            elif width == 1:
                for whole in branch(first + LANES <= stop):
                    if whole:
                        window.accumulate_scalars(first, lowest)
                    else:
                        _accumulate_rows(window, lowest, first, end)
            else:
                _accumulate_rows(window, lowest, first, end)


@Kernel
def _reduce_chunks(
    work: Work,
    out: Memory | State,
    problem: Problem,
    chunks: Vector,
    partials: State,
    *,
    width: int | None,
) -> Vector:
    """Reduces each chunk into `out`, a window at a time.

    Returns True if an id is invalid. With several chunks, the states of each chunk's first and last
    segments also go to `partials`.
    """
    problem = problem.with_width(width)
    ids, fault = problem.ids, Cell(constant(0, BOOL))
    store = on_stack(partials, _WINDOW_ELEMENTS)
    for unit in work:
        chunk, window = unit // problem.blocks(), Window(store, problem, unit % problem.blocks())
        start, stop = problem.first_row(chunk, chunks), problem.first_row(chunk + 1, chunks)
        fault.value |= problem.has_bad_id(start, stop, ordered=constant(1, BOOL))
        first_id, last_id = ids[start].astype(I64), ids[stop - 1].astype(I64)
        # A chunk also writes the empty segments that come before its first segment.
        before = where(chunk == 0, -1, ids[maximum(start - 1, 0)].astype(I64))
        lowest_id = minimum(before + 1, first_id)

        row, capacity = Cell(start), _WINDOW_ELEMENTS // window.columns
        for lowest in loop(lowest_id, where(fault.value, lowest_id, last_id + 1), capacity):
            slots = minimum(last_id + 1 - lowest, capacity)
            end = _first_row_from(ids, lowest + slots, row.value, stop)
            window.reset(0, slots)
            accumulate = _accumulate_narrow_rows if problem.is_narrow() else _accumulate_rows
            accumulate(window, lowest, row.value, end)
            row.value = end
            # A segment shared with another chunk is incomplete here; `_merge_partials` rewrites it.
            window.write_out(out, lowest, 0, slots)

            for side in loop(0, where(chunks > 1, 2, constant(0, I64))):
                slot = where(side == 0, first_id, last_id) - lowest
                with when((slot >= 0) & (slot < slots)):
                    # A chunk with one segment saves it once, and the identity as its last.
                    with when((side == 1) & (first_id == last_id)):
                        window.reset(slot, 1)
                    window.write_out(partials, 2 * chunk + side, slot, 1)
    return fault.value


def _first_row_from(ids: Memory, segment: Vector, start: Vector, stop: Vector) -> Vector:
    """Returns the first row in a range whose id is at least `segment`, or else `stop`.

    It uses a galloping search, because that row is usually near `start`.
    """
    reach = Cell(LANES)

    def reached(row: Vector) -> Vector:
        return ids[row].astype(I64) >= segment

    with repeat_while(
        lambda: (start + reach.value < stop) & ~reached(minimum(start + reach.value, stop - 1))
    ):
        reach.value *= 4
    return first_where(start, minimum(start + reach.value, stop), reached)


@Kernel
def _merge_partials(
    work: Work, out: Memory | State, problem: Problem, partials: State, owners: Memory
) -> None:
    """Merges neighbouring rows of `partials` that belong to one segment into its row of `out`.

    `owners` holds the segment id of each row of `partials`.
    """
    width, last = problem.width, owners.size - 1
    for block in work:
        first, columns = problem.columns(block)
        for row in loop(0, owners.size):
            owner = owners[row]
            continues = (row > 0) & (owners[maximum(row - 1, 0)] == owner)
            ends = (row == last) | (owners[minimum(row + 1, last)] != owner)
            for column, lanes in spans(columns, (LANES, 1)):
                at = row * width + first + column
                with when(continues):
                    earlier = load(partials, at - width, lanes)
                    save(partials, at, earlier.merge(load(partials, at, lanes)))
                with when(ends):
                    write_out(
                        out,
                        owner * width + first + column,
                        load(partials, at, lanes),
                        problem.empty,
                    )


def reduce_sorted(out: Array | State, problem: Problem, layout: Layout) -> None:
    """Reduces rows with sorted ids into `out`, using the state that `layout` describes.

    `out` gets the results, or the states themselves if it is a state of arrays. Raises
    BadValueFound if an id is invalid.
    """
    chunks, partials = 1, layout.placeholder
    units = grain = problem.blocks()
    if problem.data.size >= MIN_ELEMENTS_TO_SPLIT:
        chunks = problem.chunk_count(
            problem.budget // (2 * problem.width * layout.bytes_per_element)
        )
        partials = layout.allocate(2 * chunks * problem.width) if chunks > 1 else partials
        units *= chunks
        grain = ceil_div(2 * CHUNK_ELEMENTS * units, problem.data.size)
    if _reduce_chunks(units, grain, out, problem, chunks, partials, width=problem.fixed_width()):
        raise BadValueFound
    if chunks > 1:
        cuts = problem.first_row(np.arange(chunks + 1), chunks)
        owners = problem.ids[np.stack([cuts[:-1], cuts[1:] - 1], axis=1).ravel()].astype(I64)
        _merge_partials(
            problem.blocks(),
            CHUNK_ELEMENTS // (chunks * MAX_COLUMNS),
            out,
            problem,
            partials,
            owners,
        )
