"""Reducing rows whose ids come in any order.

With few segments, each chunk of rows gets accumulators of its own. With many, the segments are
cut into windows that fit in cache: a window scans all the ids, which is cheap, and reads only the
rows that fall in it.
"""

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.segment import accumulate, states
from sdops.helpers.cpu.segment.accumulate import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, Window
from sdops.helpers.cpu.segment.states import State
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
    I64,
    LANES,
    Vector,
    ceil_div,
    constant,
    full,
    lane_numbers,
    maximum,
    minimum,
)
from sdops.registry.op import SuspectInput

_WINDOW_BYTES = 2**19
_BATCH = 1024
_PREFETCH_ROWS = 12
# Rows in a batch are numbered from its start, in 32 bits.
_MAX_SCAN = 2**30


class _Batch:
    """The next rows that fall in a window, and the slot of each."""

    def __init__(self, ids: Memory) -> None:
        self._ids = ids
        self.rows, self.slots = (Memory.local(_BATCH + LANES, I32) for _ in range(2))
        self.highest_id = Cell(full(-1, ids.dtype))

    def fill(self, row: Cell, stop: Vector, lowest: Vector, highest: Vector) -> Vector:
        """Scan on from `row`, which advances. Gives the number of rows found."""
        ids = self._ids.part(row.value, minimum(stop - row.value, _MAX_SCAN))
        lowest, highest = (each.astype(ids.dtype) for each in (lowest, highest))
        at, found = Cell(0), Cell(0)
        with repeat_while(lambda: (at.value < ids.size) & (found.value < _BATCH)):
            some = ids.load_clipped(at.value, fill=-1)
            inside = (some >= lowest) & (some <= highest)
            self.highest_id.value = maximum(self.highest_id.value, some)
            self.rows.store_selected(found.value, at.value.astype(I32) + lane_numbers(I32), inside)
            self.slots.store_selected(found.value, some - lowest, inside)
            found.value += inside.count()
            at.value += LANES
        row.value += at.value
        return found.value


@Kernel
def _reduce(
    work: Work,
    out: Memory | State,
    problem: Problem,
    chunks: Vector,
    capacity: Vector,
    store: State,
) -> Vector:
    batch, windows = _Batch(problem.ids), ceil_div(problem.segments, capacity)
    for unit in work:
        window = Window(store, problem, unit // windows % problem.blocks())
        chunk, lowest = unit // (windows * problem.blocks()), unit % windows * capacity
        slots = minimum(problem.segments - lowest, capacity)
        window.reset(slots)

        start, stop = problem.rows(chunk, chunks)
        row = Cell(start)
        with repeat_while(lambda row=row, stop=stop: row.value < stop):
            first = row.value
            found = batch.fill(row, stop, lowest, lowest + slots - 1)
            for scalars in branch(problem.width == 1):
                for at in loop(0, found):
                    slot, each = batch.slots[at].astype(I64), first + batch.rows[at].astype(I64)
                    if scalars:
                        window.absorb_scalar(slot, each)
                    else:
                        upcoming = batch.rows[minimum(at + _PREFETCH_ROWS, found - 1)]
                        window.absorb_row(slot, each, first + upcoming.astype(I64))
        window.deliver(out, chunk * problem.segments + lowest, constant(0, I64), slots)
    return batch.highest_id.value.reduce(maximum).astype(I64) >= problem.segments


def _window_count(problem: Problem, layout: State, other_units: int) -> int:
    """Any number of windows gives the same result."""
    rows, columns = problem.ids.size, min(problem.width, MAX_COLUMNS)
    state_bytes = problem.segments * columns * states.bytes_per_element(layout)
    elements = (rows + problem.segments) * problem.width
    threads = max(1, min(pool.get_num_threads(), elements // (2 * CHUNK_ELEMENTS)))
    # Every window scans the ids, and the scans must not outweigh the work itself.
    for_cache = min(
        -(-state_bytes // _WINDOW_BYTES), 2 * columns * (rows + problem.segments) // rows
    )
    for_memory = -(-threads * state_bytes // max(problem.scratch_budget(), _WINDOW_BYTES))
    count = max(for_cache, for_memory, problem.segments // 2**30 + 1)
    sharing = -(-threads // other_units)
    return int(-(-count // sharing) * sharing)


def reduce_unsorted(out: Array | State, problem: Problem, layout: State) -> None:
    segments, width = problem.segments, problem.width
    # Merging partial results must cost much less than making them.
    chunks = problem.chunk_count(layout, partial_rows=segments)
    while chunks > 1 and 8 * chunks * segments > problem.ids.size:
        chunks //= 2
    other_units = chunks * -(-width // MAX_COLUMNS)
    capacity = -(-segments // _window_count(problem, layout, other_units))
    store = Scratch(lambda: states.allocate(layout, capacity * min(width, MAX_COLUMNS) + LANES))

    units = other_units * -(-segments // capacity)
    grain = max(2 * CHUNK_ELEMENTS * units // (problem.data.size + segments * width), 1)
    partials = out if chunks == 1 else states.allocate(layout, chunks * segments * width)
    if _reduce(units, grain, partials, problem, chunks, capacity, store):
        raise SuspectInput
    if chunks > 1:
        owners = np.zeros(chunks, I64)
        accumulate.merge_partials(out, partials, owners, segments * width, problem.empty)
