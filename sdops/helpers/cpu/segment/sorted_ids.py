"""Reducing rows whose ids never decrease. A chunk's first and last segments may be shared."""

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.cpu.segment import accumulate, states
from sdops.helpers.cpu.segment.accumulate import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, Window
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.simd.control import (
    Cell,
    branch,
    first_where,
    loop,
    repeat_while,
    when,
)
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I64,
    LANES,
    Vector,
    constant,
    maximum,
    minimum,
    where,
)
from sdops.registry.op import SuspectInput

_WINDOW_ELEMENTS = 1024
_PREFETCH_ELEMENTS = 1024


def _fold_lanes(state: State, lanes: int) -> State:
    while lanes > 1:
        lanes //= 2
        halves = (slice(lanes), slice(lanes, None))
        low, high = (map_members(lambda member, half=half: member[half], state) for half in halves)
        state = low.merge(high)
    return state


def _absorb_scalars(window: Window, lowest: Vector, start: Vector, stop: Vector) -> None:
    ids, data = window.problem.ids, window.problem.data
    for first in loop(start, stop, LANES):
        end = minimum(first + LANES, stop)
        for one_segment in branch((first + LANES <= stop) & (ids[first] == ids[end - 1])):
            if one_segment:
                state = _fold_lanes(window.store.lift(data.load(first)), LANES)
                window.merge(ids[first].astype(I64) - lowest, state, 1)
            else:
                for row in loop(first, end):
                    window.absorb_scalar(ids[row].astype(I64) - lowest, row)


@Kernel
def _reduce(
    work: Work, out: Memory | State, problem: Problem, chunks: Vector, store: State, partials: State
) -> Vector:
    ids, fault = problem.ids, Cell(constant(0, BOOL))
    for unit in work:
        chunk, window = unit // problem.blocks(), Window(store, problem, unit % problem.blocks())
        start, stop = problem.rows(chunk, chunks)
        fault.value |= problem.has_bad_id(start, stop, ordered=constant(1, BOOL))
        first_id, last_id = ids[start].astype(I64), ids[stop - 1].astype(I64)
        # The chunk also fills the empty segments that come before its first.
        before = where(chunk == 0, -1, ids[maximum(start - 1, 0)].astype(I64))
        lowest_id = minimum(before + 1, first_id)

        row, capacity = Cell(start), _WINDOW_ELEMENTS // window.columns
        for lowest in loop(lowest_id, where(fault.value, lowest_id, last_id + 1), capacity):
            slots = minimum(last_id + 1 - lowest, capacity)
            end = _first_row_from(ids, lowest + slots, row.value, stop)
            window.reset(slots)
            for scalars in branch(problem.width == 1):
                if scalars:
                    _absorb_scalars(window, lowest, row.value, end)
                else:
                    ahead = _PREFETCH_ELEMENTS // window.columns + 1
                    for each in loop(row.value, end):
                        window.absorb_row(ids[each].astype(I64) - lowest, each, each + ahead)
            row.value = end
            # For a shared segment this is not yet the whole; the merge writes it again.
            window.deliver(out, lowest, constant(0, I64), slots)

            for side in loop(0, where(chunks > 1, 2, constant(0, I64))):
                slot = where(side == 0, first_id, last_id) - lowest
                with when((slot >= 0) & (slot < slots)):
                    with when((side == 1) & (first_id == last_id)):
                        window.reset(slots)
                    window.deliver(partials, 2 * chunk + side, slot, constant(1, I64))
    return fault.value


def _first_row_from(ids: Memory, segment: Vector, start: Vector, stop: Vector) -> Vector:
    """The first row whose id is `segment` or more. It gallops, as that row is usually near."""
    reach = Cell(LANES)

    def reached(row: Vector) -> Vector:
        return ids[row].astype(I64) >= segment

    with repeat_while(
        lambda: (start + reach.value < stop) & ~reached(minimum(start + reach.value, stop - 1))
    ):
        reach.value *= 4
    return first_where(start, minimum(start + reach.value, stop), reached)


def reduce_sorted(out: Array | State, problem: Problem, layout: State) -> None:
    rows, width = problem.ids.size, problem.width
    chunks = problem.chunk_count(layout, partial_rows=2)
    partials = states.allocate(layout, 2 * chunks * width if chunks > 1 else 0)
    store = Scratch(lambda: states.allocate(layout, _WINDOW_ELEMENTS + LANES))
    units = chunks * -(-width // MAX_COLUMNS)
    grain = -(-2 * CHUNK_ELEMENTS * units // problem.data.size)
    if _reduce(units, grain, out, problem, chunks, store, partials):
        raise SuspectInput
    if chunks > 1:
        cuts = np.arange(chunks + 1) * rows // chunks
        owners = problem.ids[np.stack([cuts[:-1], cuts[1:] - 1], axis=1).ravel()]
        accumulate.merge_partials(out, partials, owners, width, problem.empty)
