"""Unsorted sums of scalars into many segments, with one cache miss for each row.

As in `same_dtype_sums`, a byte counts each segment's rows, so that its accumulator can be spilled.
Here that byte directly follows the accumulator, and the two nearly always share a cache line.
"""

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.core.memory import temporary_empty
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, Problem
from sdops.helpers.cpu.segment.unsorted_ids import RowScanner, Spills
from sdops.helpers.cpu.simd.control import Cell, loop, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I64,
    LANES,
    U8,
    Vector,
    ceil_div,
    constant,
    full,
    minimum,
    shuffle,
)

# Larger tables no longer fit in cache together, and threads do better to share one.
_MAX_TABLE_BYTES = 2**23


@Kernel
def _fill_tables(
    work: Work,
    tables: Memory,
    problem: Problem,
    chunks: Vector,
    capacity: Vector,
    spills: Spills,
    *,
    windowed: bool,
) -> Vector:
    """Sums each chunk of rows into its own table of bytes. Returns True if an id is invalid.

    A unit of work is one chunk and one window of `capacity` segments.
    """
    problem, dtype = problem.with_width(1), problem.data.dtype
    scanner, windows = RowScanner(problem), ceil_div(problem.segments, capacity)
    stride = dtype.itemsize + 1
    for unit in work:
        chunk, lowest = unit // windows, unit % windows * capacity
        slots = minimum(problem.segments - lowest, capacity)
        table = tables.part((chunk * problem.segments + lowest) * stride, slots * stride)
        table.clear()
        bounds = problem.first_row(chunk, chunks), problem.first_row(chunk + 1, chunks)
        for slot, row, _, next_slot in (
            scanner.rows_in_window(*bounds, lowest, slots)
            if windowed
            else scanner.every_row(*bounds, None)
        ):
            table.prefetch(next_slot * stride)
            at, count_at = slot * stride, slot * stride + dtype.itemsize
            total = table.load(at, dtype.itemsize).view(dtype) + problem.data[row]
            table[at] = total.view(U8)
            count = table[count_at] = table[count_at] + 1
            with when(count == 0, rarely=True):
                piece = spills.count.fetch_add(0, constant(1, I64))
                spills.rows[piece], spills.totals[piece] = row, total
                table[at] = full(0, U8, dtype.itemsize)
    return scanner.bad_id.value


@Kernel
def _add_tables(work: Work, out: Memory, tables: Memory) -> None:
    """Writes the sum of the tables' accumulators, in chunk order, to `out`."""
    stride = out.dtype.itemsize + 1
    for start, stop in work.runs():
        for at, lanes in spans(stop - start, (LANES, 1)):
            total = Cell(full(0, out.dtype, lanes))
            without_counts = [byte for byte in range(lanes * stride) if (byte + 1) % stride]
            for table in loop(0, tables.size, out.size * stride):
                entries = tables.load(table + (start + at) * stride, lanes * stride)
                total.value += shuffle(entries, entries, without_counts).view(out.dtype)
            out[start + at] = total.value


def _table_bytes(problem: Problem) -> int:
    return int(problem.segments * (problem.data.itemsize + 1))


def _chunk_count(problem: Problem) -> int:
    """Returns the number of tables. Each must cost much less to clear and add than to fill."""
    rows_per_segment = problem.ids.size // problem.segments
    worthwhile = max(rows_per_segment // 8, min(rows_per_segment, 2))
    return problem.chunk_count(min(problem.budget // _table_bytes(problem), worthwhile))


def is_applicable(problem: Problem) -> bool:
    """True if the rows are scalars, and there are enough of them to pay for two tables."""
    fits = problem.width == 1 and _table_bytes(problem) <= _MAX_TABLE_BYTES
    return fits and _chunk_count(problem) > 1


def sum_scalars(out: Array, problem: Problem, spills: Spills) -> None:
    """Writes each segment's sum to `out`, except for the parts that it sets aside in `spills`.

    Raises BadValueFound, before it writes to `out`, if an id is invalid.
    """
    chunks, segments = _chunk_count(problem), problem.segments
    tables = temporary_empty(chunks * _table_bytes(problem), U8)
    threads = min(pool.get_num_threads(), problem.ids.size // CHUNK_ELEMENTS)
    # Any number of windows gives the same result.
    capacity = ceil_div(segments, ceil_div(threads, chunks))
    units, windowed = chunks * ceil_div(segments, capacity), capacity < segments
    if _fill_tables(units, 1, tables, problem, chunks, capacity, spills, windowed=windowed):
        raise BadValueFound
    _add_tables(segments, 2 * CHUNK_ELEMENTS // chunks, out, tables)
