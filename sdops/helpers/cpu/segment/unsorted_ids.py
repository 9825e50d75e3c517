"""Reducing rows whose ids come in any order.

Reading rows in order and scattering them beats gathering each segment's rows while the accumulators
stay in cache, and matches it when they do not. So each chunk of rows gets a table of them, as far
as memory allows. Threads beyond the chunks take windows of the segments: a window scans the ids,
and reads only its own rows.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import SuspectInput
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.segment import accumulators, states
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, Window
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work, scratch
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I32,
    I64,
    LANES,
    U8,
    U64,
    Vector,
    ceil_div,
    constant,
    full,
    lane_numbers,
    maximum,
    minimum,
)

# A spill comes when a byte that counts a segment's rows wraps.
SPILL_ROWS = 256
_BATCH = 1024
_PREFETCH_ROWS = 8
_NARROW_ROWS_AHEAD = 512
# Rows in a batch, and slots in a window, are numbered in 32 bits.
MAX_SPAN = 2**30
SMALL_BYTES = 2**19


class Spills(NamedTuple):
    """Accumulators that were set aside, and begun again, after SPILL_ROWS rows each."""

    count: Any
    # The row after which each was set aside.
    rows: Any
    totals: Any

    def note(self, window: Window, seen: Memory, slot: Vector, row: Vector) -> None:
        count = seen[slot] = seen[slot] + 1
        with when(count == 0, rarely=True):
            at = self.count.fetch_add(0, constant(1, I64))
            self.rows[at] = row
            window.deliver(self.totals, at, slot, 1)
            window.reset(slot, 1)


def _rows_ahead(problem: Problem) -> int:
    return 4 * _PREFETCH_ROWS if problem.is_narrow() else _PREFETCH_ROWS


class Scan:
    """Finds the rows of a chunk that fall in a window, in order."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._rows, self._slots = (Memory.local(_BATCH + LANES, I32) for _ in range(2))
        self.bad_id = Cell(constant(0, BOOL))

    def every_row(
        self, start: Vector, stop: Vector, take_vector: Callable[[Vector], None] | None
    ) -> Iterator[tuple[Vector, ...]]:
        """For a window over all segments: each row and its slot, and the same for a later one.

        `take_vector` may stand in for a vector of narrow rows, none of which is to be dropped.
        """
        problem = self._problem

        def item(row: Vector) -> tuple[Vector, ...]:
            later = problem.id_of(minimum(row + _rows_ahead(problem), stop - 1))
            return problem.id_of(row), row, row + 2 * _PREFETCH_ROWS, later

        # Narrow rows are checked and taken in a whole vector of them at a time.
        for first in loop(start, stop, LANES):
            ids = problem.ids.part(0, stop).load_clipped(first, fill=-1)
            if problem.is_narrow():
                problem.ids.prefetch(first + _NARROW_ROWS_AHEAD)
                for data in states.members(problem.data):
                    for line in range(0, LANES * problem.width, data.per_cache_line):
                        data.prefetch((first + _NARROW_ROWS_AHEAD) * problem.width + line)
            outside = (ids < 0) | (ids >= problem.segments.astype(ids.dtype))
            for checked in branch(outside.any()) if problem.is_narrow() else [True]:
                if checked:
                    self.bad_id.value |= (ids >= problem.segments.astype(ids.dtype)).any()
                    self._refuse_negative(problem.ids, first)
                    for row in loop(first, minimum(first + LANES, stop)):
                        with when(problem.id_of(row).view(U64) < problem.segments.view(U64)):
                            yield item(row)
                elif take_vector is not None:
                    take_vector(first)
                else:
                    yield from (item(first + step) for step in range(LANES))

    def own_rows(
        self, start: Vector, stop: Vector, lowest: Vector, slots: Vector
    ) -> Iterator[tuple[Vector, ...]]:
        row = Cell(start)
        with repeat_while(lambda: row.value < stop):
            first = row.value
            scanned, found = self._fill(first, stop, lowest, lowest + slots - 1)
            row.value += scanned
            for at in loop(0, found):
                later = minimum(at + _rows_ahead(self._problem), found - 1)
                own, upcoming = (first + self._rows[each].astype(I64) for each in (at, later))
                yield self._slots[at].astype(I64), own, upcoming, self._slots[later].astype(I64)

    def _refuse_negative(self, ids: Memory, at: Vector) -> None:
        if not self._problem.drops_rows():
            self.bad_id.value |= (ids.load_clipped(at) < 0).any()

    def _fill(self, start: Vector, stop: Vector, *bounds: Vector) -> tuple[Vector, Vector]:
        ids = self._problem.ids.part(start, minimum(stop - start, MAX_SPAN))
        lowest, highest = (each.astype(ids.dtype) for each in bounds)
        at, found, peaks = Cell(0), Cell(0), Cell(lowest.splat(LANES))
        with repeat_while(lambda: (at.value < ids.size) & (found.value < _BATCH)):
            some = ids.load_clipped(at.value, fill=-1)
            self._refuse_negative(ids, at.value)
            inside = (some >= lowest) & (some <= highest)
            peaks.value = maximum(peaks.value, some)
            self._rows.store_selected(found.value, at.value.astype(I32) + lane_numbers(I32), inside)
            self._slots.store_selected(found.value, some - lowest, inside)
            found.value += inside.count()
            at.value += LANES
        self.bad_id.value |= peaks.value.reduce(maximum).astype(I64) >= self._problem.segments
        return at.value, found.value


class _Tables(NamedTuple):
    """Accumulators for all segments, for each chunk. The first table may be the output itself."""

    first: Any
    others: Any

    def window(self, problem: Problem, chunk: Vector, block: Vector, lowest: Vector) -> Window:
        size, start = problem.segments * problem.width, lowest * problem.width + block * MAX_COLUMNS

        def part(first: Memory, others: Memory) -> Memory:
            table = first.unless(chunk > 0, others)
            return table.part(maximum(chunk - 1, 0) * size + start, size - start)

        return Window(map_members(part, self.first, self.others), problem, block, problem.width)

    def close(self, window: Window, lowest: Vector, slots: Vector) -> None:
        """The results stay where they are."""


class _Passing(NamedTuple):
    """Accumulators for one window at a time, when a table of them would outweigh the output."""

    store: Any
    out: Any

    def window(self, problem: Problem, chunk: Vector, block: Vector, lowest: Vector) -> Window:
        return Window(self.store, problem, block)

    def close(self, window: Window, lowest: Vector, slots: Vector) -> None:
        window.deliver(self.out, lowest, 0, slots)


@Kernel
def _reduce(
    work: Work,
    problem: Problem,
    chunks: Vector,
    capacity: Vector,
    place: _Tables | _Passing,
    spills: Spills | None,
    seen: Memory,
    *,
    width: int | None,
    windowed: bool,
) -> Vector:
    problem = problem.with_width(width)
    scan, windows = Scan(problem), ceil_div(problem.segments, capacity)
    for unit in work:
        chunk, lowest = unit // (windows * problem.blocks()), unit % windows * capacity
        window = place.window(problem, chunk, unit // windows % problem.blocks(), lowest)
        slots = minimum(problem.segments - lowest, capacity)
        window.reset(0, slots)
        for at in loop(0, seen.size, LANES):
            seen.store_clipped(at, full(0, U8))

        bounds = problem.first_row(chunk, chunks), problem.first_row(chunk + 1, chunks)
        together = window.absorb_scalars if width == 1 and spills is None else None
        rows = (
            scan.own_rows(*bounds, lowest, slots) if windowed else scan.every_row(*bounds, together)
        )
        for slot, row, next_row, next_slot in rows:
            window.absorb_row(slot, row, next_row, next_slot, in_order=not windowed)
            if spills is not None:
                if problem.is_narrow():  # The table is large, and counting gets in the way.
                    window.store.total.prefetch(next_slot * window.stride)
                    seen.prefetch(next_slot)
                spills.note(window, seen, slot, row)
        place.close(window, lowest, slots)
    return scan.bad_id.value


@Kernel
def _merge(
    work: Work, out: Memory | State, tables: _Tables, chunks: Vector, size: Vector, empty: Vector
) -> None:
    for block in work:
        for column, lanes in spans(minimum(size - block * MAX_COLUMNS, MAX_COLUMNS), (LANES, 1)):
            at = block * MAX_COLUMNS + column
            merged = map_members(Cell, accumulators.load(tables.first, at, lanes))
            for table in loop(0, (chunks - 1) * size, size):
                state = map_members(lambda cell: cell.value, merged)
                state = state.merge(accumulators.load(tables.others, table + at, lanes))
                map_members(lambda cell, value: setattr(cell, "value", value), merged, state)
            accumulators.deliver(out, at, map_members(lambda cell: cell.value, merged), empty)


def _as_table(out: Array | State, layout: State) -> State | None:
    """The output's own memory as a table of accumulators, if they fit it exactly."""
    if isinstance(out, tuple):
        return out
    if len(layout) == 1 and layout[0].itemsize == out.itemsize:
        return type(layout)(out.view(layout[0]))
    return None


def reduce_unsorted(
    out: Array | State, problem: Problem, layout: State, spills: Spills | None = None
) -> None:
    rows, segments, size = problem.ids.size, problem.segments, problem.segments * problem.width
    table_bytes, first = size * states.bytes_per_element(layout), _as_table(out, layout)
    in_output = first is not None
    affordable = max(problem.budget, SMALL_BYTES) // table_bytes + in_output
    # A table must also cost much less to clear and merge than to fill.
    worthwhile = max(rows // (8 * segments), min(rows // segments, 2 * (problem.width >= 8)))
    chunks = problem.chunk_count(min(affordable, worthwhile))

    elements = problem.data.size + size
    threads = max(1, min(pool.get_num_threads(), elements // (2 * CHUNK_ELEMENTS)))
    other_units = chunks * problem.blocks()
    # Any number of windows gives the same result.
    windows = max(ceil_div(threads, other_units), ceil_div(segments, MAX_SPAN))
    place: _Tables | Scratch
    if affordable:
        first = states.allocate(layout, size) if first is None else first
        place = tables = _Tables(first, states.allocate(layout, (chunks - 1) * size))
        capacity = ceil_div(segments, windows)
    else:
        capacity = ceil_div(segments, threads * ceil_div(table_bytes, problem.budget))
        room = capacity * min(problem.width, MAX_COLUMNS)
        place = Scratch(lambda: _Passing(states.allocate(layout, room), out))

    units = other_units * ceil_div(segments, capacity)
    seen = scratch(0 if spills is None else capacity, U8)
    fixed = {"width": problem.fixed_width(), "windowed": capacity < segments}
    if _reduce(units, units // threads, problem, chunks, capacity, place, spills, seen, **fixed):
        raise SuspectInput
    finished = chunks == 1 and (first is out or (in_output and isinstance(layout, states.Sum)))
    if affordable and not finished:
        grain = 2 * CHUNK_ELEMENTS // (chunks * MAX_COLUMNS)
        _merge(ceil_div(size, MAX_COLUMNS), grain, out, tables, chunks, size, problem.empty)
