"""CPU helpers for histograms. Each thread counts one chunk of the data into its own table."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.common.histogram import Bins
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd.control import Cell, loop, spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F64,
    I64,
    LANES,
    Vector,
    constant,
    lane_numbers,
    maximum,
    minimum,
)
from sdops.registry.catalog import helper

_ELEMENTS_PER_THREAD = 2**16
# The number of values whose bins are computed before any of them is counted.
_BATCH = 512
# Neighbouring values go to different copies of a small table, so that an increment need not wait
# for the previous one.
_COPIES = 4
_MAX_BINS_FOR_COPIES = 1024
# Padding between the tables of two threads, so that they share no cache line.
_PADDING = 16


def _chunk(x: Memory, number: Vector, chunks: Vector) -> Memory:
    """Returns chunk `number` of `x`, when `x` is cut into `chunks` nearly equal parts."""
    start = number * x.size // chunks
    return x.part(start, (number + 1) * x.size // chunks - start)


@Kernel
def _find_extremes(work: Work, extremes: Memory, x: Memory) -> None:
    """Writes each chunk's minimum and maximum to `extremes`. `_count_into_bins` detects NaN."""
    for number in work:
        chunk = _chunk(x, number, extremes.size // 2)
        low, high = (Cell(chunk[0].splat(4 * LANES)) for _ in range(2))
        for at, lanes in spans(chunk.size, (4 * LANES, 1)):
            vector = chunk.load(at, lanes)
            low.value, high.value = minimum(vector, low.value), maximum(vector, high.value)
        extremes[2 * number] = low.value.reduce(minimum)
        extremes[2 * number + 1] = high.value.reduce(maximum)


@Kernel
def _count_into_bins(
    work: Work, tables: Memory, x: Memory, bins: Bins, bin_count: Vector, copies: Vector
) -> Vector:
    """Counts each chunk of `x` into its table, and returns True if any value is NaN.

    A table is `copies` histograms of `bin_count` bins each, which the caller adds up.
    """
    table_stride, bin_indices = bin_count * copies + _PADDING, Memory.local(_BATCH, I64)
    copy_offsets, last = (lane_numbers() & copies - 1) * bin_count, (bin_count - 1).astype(F64)
    found_nan = Cell(constant(0, BOOL))
    for number in work:
        chunk, table = (
            _chunk(x, number, tables.size // table_stride),
            tables.part(number * table_stride, table_stride),
        )
        for start in loop(0, chunk.size, _BATCH):
            size = minimum(chunk.size - start, _BATCH)
            for at in loop(0, size, LANES):
                values = chunk.load_clipped(start + at).astype(F64)
                found_nan.value |= (values != values).any()
                offsets = maximum(values * bins.scale - bins.low, 0)
                bin_indices[at] = minimum(offsets / bins.width, last).astype(I64) + copy_offsets
            for at, lanes in spans(size, (8, 1)):
                for lane in range(lanes):
                    table[bin_indices[at + lane]] += 1
    return found_nan.value


def _chunk_count(x: Array, table_size: int = 0) -> int:
    """Returns how many chunks to cut `x` into: one for each thread that is worth using."""
    return max(1, min(pool.get_num_threads(), x.size // max(_ELEMENTS_PER_THREAD, table_size)))


def _fill_histogram(out: Array, x: Array, bins: Bins) -> None:
    """Writes the histogram of `x` to `out`. Raises BadValueFound if `x` holds a NaN."""
    copies, chunks = _COPIES if out.size <= _MAX_BINS_FOR_COPIES else 1, _chunk_count(x, out.size)
    tables = np.zeros((chunks, copies * out.size + _PADDING), I64)
    if _count_into_bins(chunks, 1, target(tables), x, bins, out.size, copies):
        raise BadValueFound
    out[...] = tables[:, :-_PADDING].reshape(-1, out.size).sum(axis=0)


@helper("histogram", screens=True)
def _histogram(x: Array, *, bins: int, out: Array) -> None:
    if x.size == 0:
        out[...] = 0
        return
    values, extremes = source(x.ravel("K")), np.empty(2 * _chunk_count(x), F64)
    _find_extremes(len(extremes) // 2, 1, extremes, values)
    _fill_histogram(out, values, Bins.spanning(float(extremes.min()), float(extremes.max()), bins))


@helper("histogram_fixed_width", screens=True)
def _histogram_fixed_width(x: Array, limits: Array, bins: Array, *, out: Array, **_: Any) -> None:
    _fill_histogram(out, source(x.ravel("K")), Bins.between(limits, out.size))
