"""What the sorted and unsorted kernels share: a window of accumulators, and partial results.

Rows are cut into chunks by the shape alone, each chunk is reduced in row order, and the chunks'
partial results are merged in order. So no thread count changes a bit of the result.
"""

from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.cpu.segment.states import State, bytes_per_element, map_members
from sdops.helpers.cpu.simd.control import Cell, loop, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I64,
    LANES,
    Vector,
    ceil_div,
    full,
    maximum,
    minimum,
    where,
)

# Wider rows are cut into blocks of columns, so that a row of accumulators stays in cache.
MAX_COLUMNS = 1024
# The elements that make a chunk, or a thread, worth having.
CHUNK_ELEMENTS = 2**16
_MAX_CHUNKS = 256


class Problem(NamedTuple):
    data: Any
    ids: Any
    width: Any
    segments: Any
    # The result for a segment with no rows.
    empty: Any

    def blocks(self) -> Vector:
        return ceil_div(self.width, MAX_COLUMNS)

    def columns(self, block: Vector) -> tuple[Vector, Vector]:
        """The first column of a block, and how many it has."""
        return block * MAX_COLUMNS, minimum(self.width - block * MAX_COLUMNS, MAX_COLUMNS)

    def rows(self, chunk: Vector, chunks: Vector) -> tuple[Vector, Vector]:
        return chunk * self.ids.size // chunks, (chunk + 1) * self.ids.size // chunks

    def has_bad_id(self, start: Vector, stop: Vector, ordered: Vector) -> Vector:
        """Whether an id of these rows, or of the one before, is too high or breaks the order."""
        ids, start = self.ids, maximum(start - 1, 0)
        fault = Cell((ordered & (ids[start] < 0)) | (ids[start].astype(I64) >= self.segments))
        for at, lanes in spans(start + 1, stop, tail=(1,)):
            some = ids.load(at, lanes)
            falls = ordered & (some < ids.load(at - 1, lanes))
            fault.value |= (falls | (some >= self.segments.astype(ids.dtype))).any()
        return fault.value

    def scratch_budget(self) -> int:
        """The bytes of the output and of the ids, taken as int32 so that their dtype is moot."""
        return int(self.segments * self.width * self.data.itemsize + 4 * self.ids.size)

    def chunk_count(self, layout: State, partial_rows: int) -> int:
        """How many chunks to cut, if each leaves this many rows of partial results."""
        affordable = self.scratch_budget() // (
            partial_rows * self.width * bytes_per_element(layout)
        )
        count = min(affordable, self.data.size // CHUNK_ELEMENTS, self.ids.size, _MAX_CHUNKS)
        return 1 << max(int(count).bit_length() - 1, 0)


def load(store: State, at: Vector, lanes: int) -> State:
    return map_members(lambda memory: memory.load(at, lanes), store)


def save(store: State, at: Vector, state: State) -> None:
    map_members(lambda memory, value: memory.__setitem__(at, value), store, state)


def identity(store: State, lanes: int) -> State:
    def filled(memory: Memory, value: float) -> Vector:
        return full(value, memory.dtype, lanes)

    return map_members(filled, store, store.identity())


def deliver(out: Memory | State, at: Vector, state: State, empty: Vector) -> None:
    """Write the result, or the state itself if that is what `out` holds."""
    if isinstance(out, Memory):
        out[at] = state.finish(empty)
    else:
        save(out, at, state)


class Window:
    """Accumulators for a run of segments, over one block of columns."""

    def __init__(self, store: State, problem: Problem, block: Vector) -> None:
        self.store, self.problem = store, problem
        self.first_column, self.columns = problem.columns(block)

    def reset(self, slots: Vector) -> None:
        for at in loop(0, slots * self.columns, LANES):
            save(self.store, at, identity(self.store, LANES))

    def merge(self, at: Vector, state: State, lanes: int) -> None:
        save(self.store, at, load(self.store, at, lanes).merge(state))

    def absorb_scalar(self, slot: Vector, row: Vector) -> None:
        self.merge(slot, self.store.lift(self.problem.data[row]), 1)

    def absorb_row(self, slot: Vector, row: Vector, upcoming_row: Vector) -> None:
        data, width = self.problem.data, self.problem.width
        start, upcoming = (each * width + self.first_column for each in (row, upcoming_row))
        for column, lanes in spans(0, self.columns):
            for line in range(0, lanes if lanes == LANES else 0, data.per_cache_line):
                data.prefetch(upcoming + column + line)
            state = self.store.lift(data.load(start + column, lanes))
            self.merge(slot * self.columns + column, state, lanes)
        data.prefetch(upcoming + self.columns - 1)

    def deliver(self, out: Memory | State, out_row: Vector, slot: Vector, slots: Vector) -> None:
        # Whole rows lie end to end on both sides, and go as one run.
        whole = self.columns == self.problem.width
        runs, length = where(whole, 1, slots), where(whole, slots, 1) * self.columns
        for run in loop(0, runs):
            start = (out_row + run) * self.problem.width + self.first_column
            for at, lanes in spans(0, length, tail=(1,)):
                state = load(self.store, (slot + run) * self.columns + at, lanes)
                deliver(out, start + at, state, self.problem.empty)


@Kernel
def _merge(
    work: Work, out: Memory | State, partials: State, owners: Memory, width: Vector, empty: Vector
) -> None:
    for block in work:
        first, stop = block * MAX_COLUMNS, minimum((block + 1) * MAX_COLUMNS, width)
        for row in loop(0, owners.size):
            owner, last = owners[row], owners.size - 1
            continues = (row > 0) & (owners[maximum(row - 1, 0)] == owner)
            ends = (row == last) | (owners[minimum(row + 1, last)] != owner)
            for column, lanes in spans(first, stop, tail=(1,)):
                at = row * width + column
                with when(continues):
                    save(
                        partials,
                        at,
                        load(partials, at - width, lanes).merge(load(partials, at, lanes)),
                    )
                with when(ends):
                    deliver(out, owner * width + column, load(partials, at, lanes), empty)


def merge_partials(
    out: Array | State, partials: State, owners: Array, width: int, empty: Any
) -> None:
    """Merge neighbouring rows of `partials` that have one owner into that row of `out`."""
    grain = 2 * CHUNK_ELEMENTS // (len(owners) * MAX_COLUMNS)
    _merge(-(-width // MAX_COLUMNS), grain, out, partials, owners.astype(np.int64), width, empty)
