"""Segment reduction for ids in any order.

Reading the rows in order and scattering them into accumulators is faster than gathering each
segment's rows while the accumulators fit in cache, and just as fast when they do not. So each chunk
of rows gets its own table of accumulators, as far as memory allows. If there are more threads than
chunks, the segments are also divided into windows: a thread scans the chunk's ids, and reads only
the rows that fall in its window.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.core.memory import temporary_empty
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.segment import accumulators, states
from sdops.helpers.cpu.segment.accumulators import (
    CHUNK_ELEMENTS,
    MAX_COLUMNS,
    MIN_ELEMENTS_TO_SPLIT,
    Problem,
    Window,
    on_stack,
)
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.states import State, map_members
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work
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
    lane_numbers,
    maximum,
    minimum,
)

# An accumulator is spilled when the byte that counts its segment's rows wraps around.
SPILL_ROWS = 256
# The number of rows that `RowScanner` collects before it yields them.
_BATCH = 1024
_PREFETCH_ROWS = 8
_NARROW_ROWS_AHEAD = 512
# Chunks are taken this far apart, because cores that fill neighbouring tables take cache lines from
# each other. It is odd, and the number of chunks is a power of two, so each chunk is taken once.
_CHUNK_STEP = 11
# Rows in a batch, and slots in a window, are numbered in 32 bits.
MAX_WINDOW_ROWS = 2**30
# Temporary arrays may always take this many bytes, however small the call.
MIN_BUDGET_BYTES = 2**19
# A table of up to this many bytes is kept on the stack, which takes no time to allocate.
_STACK_BYTES = 2**15
# A larger table is worth the set-up that may put it in the output's own memory.
_MAX_UNSPLIT_BYTES = 2**18


class Spills(NamedTuple):
    """Partial sums that were set aside, to limit rounding error, after SPILL_ROWS rows each.

    The accumulator restarts from zero after a spill, and `count[0]` is the number of spills so far.
    """

    count: Any
    # For each spill, the last row that it includes.
    rows: Any
    totals: Any

    def count_row(self, window: Window, row_counts: Memory, slot: Vector, row: Vector) -> None:
        """Counts one more row for `slot`, and spills the slot's accumulator if the count wraps."""
        count = row_counts[slot] = row_counts[slot] + 1
        with when(count == 0, rarely=True):
            at = self.count.fetch_add(0, constant(1, I64))
            self.rows[at] = row
            window.write_out(self.totals, at, slot, 1)
            window.reset(slot, 1)


def _rows_ahead(problem: Problem) -> int:
    """Returns the prefetch distance, in rows."""
    return 4 * _PREFETCH_ROWS if problem.is_narrow() else _PREFETCH_ROWS


class RowScanner:
    """Finds, in order, the rows of a chunk whose ids fall in a window of segments.

    Its iterators yield (slot, row, a later row, a later slot), of which the last two are for
    prefetching. They set `bad_id` on meeting an invalid id.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._rows, self._slots = (Memory.local(_BATCH + LANES, I32) for _ in range(2))
        self.bad_id = Cell(constant(0, BOOL))

    def every_row(
        self, start: Vector, stop: Vector, take_vector: Callable[[Vector], None] | None
    ) -> Iterator[tuple[Vector, ...]]:
        """Iterates over rows `start` to `stop`, for a window that covers all the segments.

        If `take_vector` is given, a run of LANES narrow rows whose ids are all in range is not
        yielded: `take_vector` is called with its first row instead.
        """
        problem = self._problem

        def item(row: Vector, later: Vector) -> tuple[Vector, ...]:
            return problem.id_of(row), row, row + 2 * _PREFETCH_ROWS, problem.id_of(later)

        # Narrow rows are checked and accumulated LANES at a time.
        for first in loop(start, stop, LANES):
            ids = problem.ids.part(0, stop).load_clipped(first, fill=-1)
            if problem.is_narrow():
                self._prefetch_rows(first + _NARROW_ROWS_AHEAD)
            outside = (ids < 0) | (ids >= problem.segments.astype(ids.dtype))
            for checked in branch(outside.any()) if problem.is_narrow() else [True]:
                if checked:
                    self.bad_id.value |= (ids >= problem.segments.astype(ids.dtype)).any()
                    self._check_negative_ids(problem.ids, first)
                    for row in loop(first, minimum(first + LANES, stop)):
                        with when(problem.id_of(row).view(U64) < problem.segments.view(U64)):
                            yield item(row, minimum(row + _rows_ahead(problem), stop - 1))
                elif take_vector is not None:
                    take_vector(first)
                else:
                    later = minimum(first + _rows_ahead(problem), stop - LANES)
                    yield from (item(first + step, later + step) for step in range(LANES))

    def rows_in_window(
        self, start: Vector, stop: Vector, lowest: Vector, slots: Vector
    ) -> Iterator[tuple[Vector, ...]]:
        """Iterates over the rows in a range whose ids are among the `slots` from `lowest` on."""
        row = Cell(start)
        with repeat_while(lambda: row.value < stop):
            first = row.value
            scanned, found = self._collect_batch(first, stop, lowest, lowest + slots - 1)
            row.value += scanned
            for at in loop(0, found):
                later = minimum(at + _rows_ahead(self._problem), found - 1)
                own, upcoming = (first + self._rows[each].astype(I64) for each in (at, later))
                yield self._slots[at].astype(I64), own, upcoming, self._slots[later].astype(I64)

    def _prefetch_rows(self, first: Vector) -> None:
        """Prefetches the ids and the data of LANES narrow rows, from row `first` on."""
        problem = self._problem
        data = [(each, problem.width) for each in states.members(problem.data)]
        for array, width in [(problem.ids, 1), *data]:
            for line in range(0, LANES * width, array.per_cache_line):
                array.prefetch(first * width + line)

    def _check_negative_ids(self, ids: Memory, at: Vector) -> None:
        """Sets `bad_id` if negative ids are errors and the vector of ids at `at` holds one."""
        if not self._problem.drops_rows():
            self.bad_id.value |= (ids.load_clipped(at) < 0).any()

    def _collect_batch(self, start: Vector, stop: Vector, *bounds: Vector) -> tuple[Vector, Vector]:
        """Collects the next batch of rows whose ids lie within the two inclusive `bounds`.

        Returns the number of ids scanned and the number of rows found.
        """
        ids = self._problem.ids.part(start, minimum(stop - start, MAX_WINDOW_ROWS))
        lowest, highest = (each.astype(ids.dtype) for each in bounds)
        at, found, max_ids = Cell(0), Cell(0), Cell(lowest.splat(LANES))
        with repeat_while(lambda: (at.value < ids.size) & (found.value < _BATCH)):
            vector = ids.load_clipped(at.value, fill=-1)
            self._check_negative_ids(ids, at.value)
            # Scalars share cache lines so widely that a window needs nearly all of the lines.
            if self._problem.is_narrow() and self._problem.width == 1:
                self._prefetch_rows(start + at.value + _NARROW_ROWS_AHEAD)
            inside = (vector >= lowest) & (vector <= highest)
            max_ids.value = maximum(max_ids.value, vector)
            self._rows.store_selected(found.value, at.value.astype(I32) + lane_numbers(I32), inside)
            self._slots.store_selected(found.value, vector - lowest, inside)
            found.value += inside.count()
            at.value += LANES
        self.bad_id.value |= max_ids.value.reduce(maximum).astype(I64) >= self._problem.segments
        return at.value, found.value


class _Tables(NamedTuple):
    """A table of accumulators for each chunk, covering all the segments.

    The first table may be the output's own memory.
    """

    first: Any
    others: Any

    def window(self, problem: Problem, chunk: Vector, block: Vector, lowest: Vector) -> Window:
        """Returns the window of a chunk's table that begins at segment `lowest`."""
        size, start = problem.segments * problem.width, lowest * problem.width + block * MAX_COLUMNS

        def part(first: Memory, others: Memory) -> Memory:
            table = first.replaced_if(chunk > 0, others)
            return table.part(maximum(chunk - 1, 0) * size + start, size - start)

        return Window(map_members(part, self.first, self.others), problem, block, problem.width)

    def close(self, window: Window, lowest: Vector, slots: Vector) -> None:
        """Does nothing, because the tables are merged after all the windows are done."""


class _WindowBuffer(NamedTuple):
    """Accumulators for one window at a time, for when a full table would take too much memory."""

    store: Any
    out: Any

    def window(self, problem: Problem, chunk: Vector, block: Vector, lowest: Vector) -> Window:
        return Window(self.store, problem, block)

    def close(self, window: Window, lowest: Vector, slots: Vector) -> None:
        """Writes the finished window to the output."""
        window.write_out(self.out, lowest, 0, slots)


def _accumulate(
    units: Iterable[Vector],
    problem: Problem,
    chunks: Vector,
    capacity: Vector,
    storage: _Tables | _WindowBuffer,
    spills: Spills | None,
    row_counts: Memory,
    windowed: bool,
) -> Vector:
    """Accumulates the rows into `storage`, and returns True if an id is invalid.

    A unit of work is one chunk of rows, one block of columns and one window of `capacity` segments.
    """
    scanner, windows = RowScanner(problem), ceil_div(problem.segments, capacity)
    for unit in units:
        chunk = unit // (windows * problem.blocks()) * _CHUNK_STEP % chunks
        lowest = unit % windows * capacity
        window = storage.window(problem, chunk, unit // windows % problem.blocks(), lowest)
        slots = minimum(problem.segments - lowest, capacity)
        window.reset_table(slots)
        row_counts.clear()

        bounds = problem.first_row(chunk, chunks), problem.first_row(chunk + 1, chunks)
        scalars = problem.is_narrow() and problem.width == 1
        take_vector = window.accumulate_scalars if scalars and spills is None else None
        rows = (
            scanner.rows_in_window(*bounds, lowest, slots)
            if windowed
            else scanner.every_row(*bounds, take_vector)
        )
        for slot, row, next_row, next_slot in rows:
            window.accumulate_row(slot, row, next_row, next_slot, in_order=not windowed)
            if spills is not None:
                # The table is large, and the code that counts rows keeps the processor from
                # reaching later rows' loads early by itself. So even narrow rows need a prefetch.
                if problem.is_narrow():
                    window.store.total.prefetch(next_slot * window.stride)
                    row_counts.prefetch(next_slot)
                spills.count_row(window, row_counts, slot, row)
        storage.close(window, lowest, slots)
    return scanner.bad_id.value


@Kernel
def _reduce_chunks(
    work: Work,
    problem: Problem,
    chunks: Vector,
    capacity: Vector,
    storage: _Tables | _WindowBuffer,
    spills: Spills | None,
    row_counts: Memory,
    *,
    width: int | None,
    windowed: bool,
) -> Vector:
    """Runs `_accumulate` on the units that this thread claims."""
    problem = problem.with_width(width)
    return _accumulate(work, problem, chunks, capacity, storage, spills, row_counts, windowed)


@Kernel
def _reduce_unsplit(
    work: Work, out: Memory | State, problem: Problem, table: State, *, width: int | None
) -> Vector:
    """Reduces the rows into `out` as one chunk and one window. Returns True if an id is invalid.

    If `table` has no elements, the accumulators are kept on the stack instead.
    """
    problem, arrays = problem.with_width(width), states.members(table)
    stack = on_stack(table, _STACK_BYTES // sum(each.dtype.itemsize for each in arrays))
    store = map_members(lambda given, own: given.replaced_if(given.size == 0, own), table, stack)
    blocks, one, no_counts = loop(0, problem.blocks()), constant(1, I64), Memory.local(0, U8)
    storage = _WindowBuffer(store, out)
    return _accumulate(blocks, problem, one, problem.segments, storage, None, no_counts, False)


@Kernel
def _merge_tables(
    work: Work, out: Memory | State, tables: _Tables, chunks: Vector, size: Vector, empty: Vector
) -> None:
    """Merges the chunks' tables in chunk order, and writes the results to `out`."""
    for block in work:
        for column, lanes in spans(minimum(size - block * MAX_COLUMNS, MAX_COLUMNS), (LANES, 1)):
            at = block * MAX_COLUMNS + column
            merged = map_members(Cell, accumulators.load(tables.first, at, lanes))
            for table in loop(0, (chunks - 1) * size, size):
                state = map_members(lambda cell: cell.value, merged)
                state = state.merge(accumulators.load(tables.others, table + at, lanes))
                map_members(lambda cell, value: setattr(cell, "value", value), merged, state)
            accumulators.write_out(out, at, map_members(lambda cell: cell.value, merged), empty)


def _as_table(out: Array | State, layout: Layout) -> State | None:
    """Returns the output's memory as a table of accumulators, or None if it cannot be one.

    The output must be a state of arrays, or have elements of the size of the state's only member.
    """
    if isinstance(out, tuple):
        return out
    if len(layout.dtypes) == 1 and layout.bytes_per_element == out.itemsize:
        return type(layout.dtypes)(out.view(layout.dtypes[0]))
    return None


def reduce_unsorted(
    out: Array | State, problem: Problem, layout: Layout, spills: Spills | None = None
) -> None:
    """Reduces rows with unsorted ids into `out`, using the state that `layout` describes.

    `out` gets the results, or the states themselves if it is a state of arrays. If `spills` is
    given, the caller must add them to `out` afterwards. Raises BadValueFound if an id is invalid.
    """
    size = problem.segments * problem.width
    table_bytes = size * layout.bytes_per_element
    is_small = problem.data.size < MIN_ELEMENTS_TO_SPLIT and table_bytes <= _MAX_UNSPLIT_BYTES
    if is_small and spills is None:
        table = layout.placeholder if table_bytes <= _STACK_BYTES else layout.allocate(size)
        if _reduce_unsplit(1, 1, out, problem, table, width=problem.fixed_width()):
            raise BadValueFound
    else:
        _split_and_reduce(out, problem, layout, spills)


def _split_and_reduce(
    out: Array | State, problem: Problem, layout: Layout, spills: Spills | None
) -> None:
    """Does the work of `reduce_unsorted`, in as many chunks and windows as pay off."""
    rows, segments, size = problem.ids.size, problem.segments, problem.segments * problem.width
    table_bytes, first = size * layout.bytes_per_element, _as_table(out, layout)
    in_output = first is not None
    affordable = max(problem.budget, MIN_BUDGET_BYTES) // table_bytes + in_output
    # A table must also cost much less to clear and merge than to fill.
    worthwhile = max(rows // (8 * segments), min(rows // segments, 2 * (problem.width >= 8)))
    chunks = problem.chunk_count(min(affordable, worthwhile))

    elements = problem.data.size + size
    threads = max(1, min(pool.get_num_threads(), elements // (2 * CHUNK_ELEMENTS)))
    other_units = chunks * problem.blocks()
    # Any number of windows gives the same result.
    windows = max(ceil_div(threads, other_units), ceil_div(segments, MAX_WINDOW_ROWS))
    storage: _Tables | Scratch
    if affordable:
        first = layout.allocate(size) if first is None else first
        storage = tables = _Tables(first, layout.allocate((chunks - 1) * size))
        capacity = ceil_div(segments, windows)
    else:
        capacity = ceil_div(segments, threads * ceil_div(table_bytes, problem.budget))
        room = capacity * min(problem.width, MAX_COLUMNS)
        storage = Scratch(lambda: _WindowBuffer(layout.allocate(room), out))

    units = other_units * ceil_div(segments, capacity)
    row_counts = Scratch(lambda: temporary_empty(0 if spills is None else capacity, U8))
    fixed = {"width": problem.fixed_width(), "windowed": capacity < segments}
    if _reduce_chunks(
        units, units // threads, problem, chunks, capacity, storage, spills, row_counts, **fixed
    ):
        raise BadValueFound
    finished = chunks == 1 and (first is out or (in_output and isinstance(first, states.Sum)))
    if affordable and not finished:
        grain = 2 * CHUNK_ELEMENTS // (chunks * MAX_COLUMNS)
        _merge_tables(ceil_div(size, MAX_COLUMNS), grain, out, tables, chunks, size, problem.empty)
