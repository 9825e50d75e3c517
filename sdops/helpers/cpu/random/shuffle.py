"""The CPU helper for `random_shuffle`, which sorts the rows by random keys.

Rows are distributed into buckets by the top bits of their keys, and each bucket is sorted in cache.
Keys are regenerated whenever they are needed, and never stored for all the rows at once.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while, spans, when
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
    I64,
    LANES,
    U64,
    Vector,
    bit_length,
    constant,
    full,
    lane_numbers,
    maximum,
    minimum,
    shuffle,
)
from sdops.registry.catalog import helper

_BUCKET_BYTES = 2**14
_LONG_BUCKET_ROWS = 1024
_ROWS_PER_THREAD = 2**15
# The unused counters after each chunk's. A core prefetches anywhere in the page that it works in,
# and would keep taking cache lines from the core next to it.
_TALLY_GAP = 512
_PREFETCH_ROWS = 16
# An output of this size bypasses the caches.
_MIN_BYTES_TO_STREAM = 2**24


def _key_bits(key: Vector, skipped: Vector, count: Vector) -> Vector:
    """Returns the `count` bits of a key that follow its top `skipped` bits. `count` may be 0."""
    return (key << skipped.view(U64) >> 1 >> (63 - count).view(U64)).view(I64)


class _Partition(NamedTuple):
    """The assignment of rows to buckets.

    Each thread takes one chunk of the rows, and `tallies` has a counter for each pair of chunk and
    bucket. Each chunk's counters are followed by a gap.
    """

    stream: Stream
    rows: Any
    chunk_rows: Any
    bucket_bits: Any
    tallies: Any

    def rows_of(self, chunk: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yields each row of a chunk, with the index in `tallies` of its bucket's counter."""
        buckets = Memory.local(LANES, I64)
        own_tallies = chunk * ((1 << self.bucket_bits) + _TALLY_GAP)
        stop = minimum((chunk + 1) * self.chunk_rows, self.rows)
        for first in loop(chunk * self.chunk_rows, stop, LANES):
            keys = self.stream.wide_words(self.stream.offset + first + lane_numbers())[0]
            buckets[0] = _key_bits(keys, first * 0, self.bucket_bits) + own_tallies
            for lane in loop(0, minimum(stop - first, LANES)):
                yield first + lane, buckets[lane]


@Kernel
def _count_buckets(work: Work, partition: _Partition) -> None:
    """Counts the rows that each chunk has for each bucket, in `tallies`."""
    for chunk in work:
        for _, tally in partition.rows_of(chunk):
            partition.tallies[tally] += 1


@Kernel
def _fill_buckets(work: Work, partition: _Partition, order: Memory) -> None:
    """Writes the row numbers to `order`, grouped by bucket.

    On entry, `tallies` holds the position in `order` where each chunk's part of each bucket starts.
    """
    for chunk in work:
        for row, tally in partition.rows_of(chunk):
            place = partition.tallies[tally]
            order[place], partition.tallies[tally] = row, place + 1


class _SortBuffers(NamedTuple):
    """One thread's scratch arrays for sorting a bucket."""

    keys: Any
    sorted_keys: Any
    sorted_rows: Any
    # The counters of the counting sort.
    cells: Any

    @classmethod
    def allocate(cls, rows: int, row_dtype: DType) -> "_SortBuffers":
        keys, sorted_keys = np.empty(rows + LANES, U64), np.empty(rows, U64)
        return cls(keys, sorted_keys, np.empty(rows, row_dtype), np.empty(4 * rows + LANES, I32))

    def sort(self, rows: Memory, known_bits: Vector) -> Memory:
        """Returns `rows` stably sorted by `keys`, which are uniform below their top `known_bits`.

        A counting sort on the next few bits nearly orders the keys, and an insertion sort finishes.
        """
        keys, sorted_keys, sorted_rows, cells = self
        bits = bit_length(rows.size) + 1
        for cell in loop(0, 1 << bits, LANES):
            cells[cell] = full(0, I32)
        for at in loop(0, rows.size):
            cells[_key_bits(keys[at], known_bits, bits)] += 1
        before = Cell(constant(0, I32))
        for cell in loop(0, 1 << bits, LANES):
            counts = cells.load(cell)
            ends = _running_sums(counts)
            cells[cell] = ends - counts + before.value
            before.value += ends[LANES - 1]
        for at in loop(0, rows.size):
            key, row = keys[at], rows[at]
            cell = _key_bits(key, known_bits, bits)
            place = cells[cell]
            sorted_keys[place], sorted_rows[place], cells[cell] = key, row, place + 1

        highest = Cell(constant(0, U64))
        for at in loop(0, rows.size):
            key = sorted_keys[at]
            with when(key < highest.value, rarely=True):
                row, to = sorted_rows[at], Cell(at)
                with repeat_while(
                    lambda: (to.value > 0) & (sorted_keys[maximum(to.value - 1, 0)] > key)
                ):
                    for array in (sorted_keys, sorted_rows):
                        array[to.value] = array[to.value - 1]
                    to.value -= 1
                sorted_keys[to.value], sorted_rows[to.value] = key, row
            highest.value = maximum(highest.value, key)
        result: Memory = sorted_rows.part(0, rows.size)
        return result


def _running_sums(x: Vector) -> Vector:
    """Returns, in each lane, the sum of that lane of `x` and those before it."""
    zeros = full(0, x.dtype)
    for shift in (2**power for power in range(LANES.bit_length() - 1)):
        x += shuffle(zeros, x, range(LANES - shift, 2 * LANES - shift))
    return x


@Kernel
def _sort_and_copy(
    work: Work,
    out: Memory,
    x: Memory,
    partition: _Partition,
    order: Memory,
    starts: Memory,
    buffers: _SortBuffers,
) -> None:
    """Sorts each bucket's rows by key, and copies them from `x` to `out` in that order.

    `starts` holds the buckets' bounds in `order`.
    """
    width = x.size // partition.rows
    for bucket in work:
        start = starts[bucket]
        rows = order.part(start, starts[bucket + 1] - start)
        for at in loop(0, rows.size, LANES):
            indices = partition.stream.offset + rows.load_clipped(at).astype(I64)
            buffers.keys[at] = partition.stream.wide_words(indices)[0]
        _copy_rows(out, x, width, start, buffers.sort(rows, partition.bucket_bits))


def _copy_rows(out: Memory, x: Memory, width: Vector, start: Vector, rows: Memory) -> None:
    """Copies the listed rows of `x` to consecutive rows of `out`, from row `start` on."""
    for is_scalar in branch(width == 1):
        for at in loop(0, rows.size):
            ahead = minimum(at + _PREFETCH_ROWS * (2 if is_scalar else 1), rows.size - 1)
            row, later = (rows[each].astype(I64) * width for each in (at, ahead))
            x.prefetch(later + width - 1)
            if is_scalar:
                out[start + at] = x[row]
                continue
            is_large = out.size >= _MIN_BYTES_TO_STREAM // out.dtype.itemsize
            for column, lanes in spans(width):
                for line in range(0, lanes, x.per_cache_line):
                    x.prefetch(later + column + line)
                values = x.load(row + column, lanes)
                out.stream((start + at) * width + column, values, is_large & out.can_stream(width))


def _group_by_bucket(partition: _Partition, tallies: Array) -> tuple[Array, Array, int]:
    """Returns the row numbers grouped by bucket, the buckets' bounds and the largest one's size."""
    rows, chunks = partition.rows, len(tallies)
    dtype = I32 if rows < 2**31 else I64
    if partition.bucket_bits == 0:  # Counting would take most of a small call's time.
        return np.arange(rows, dtype=dtype), np.array([0, rows]), rows
    _count_buckets(chunks, 1, partition)
    sizes = tallies.sum(axis=0)
    starts = np.concatenate([[0], sizes.cumsum()])
    tallies[:] = starts[:-1] + tallies.cumsum(axis=0) - tallies
    order = np.empty(rows, dtype)
    _fill_buckets(chunks, 1, partition, order)
    return order, starts, int(sizes.max())


@helper("random_shuffle")
def _shuffle(x: Array, *, seed: int, offset: int, out: Array) -> None:
    if x.ndim == 0:
        out[...] = x
        return
    rows = len(x)
    # Prefetching starts afresh in each bucket, so wide rows too get long buckets if they can.
    fewest_rows = min(rows // 64 + 64, _LONG_BUCKET_ROWS)
    bucket_rows = max(_BUCKET_BYTES * rows // max(x.nbytes, 4 * rows), fewest_rows)
    bucket_bits = min((rows // bucket_rows).bit_length(), max(10, rows.bit_length() - 14))
    chunks = max(1, min(pool.get_num_threads(), rows // _ROWS_PER_THREAD))
    padded = np.zeros((chunks, (1 << bucket_bits) + _TALLY_GAP), I64)
    tallies = padded[:, :-_TALLY_GAP]
    stream = Stream.of(StreamId.SHUFFLE, seed, offset)
    partition = _Partition(stream, rows, -(-rows // chunks), bucket_bits, padded)

    order, starts, largest = _group_by_bucket(partition, tallies)
    buffers = Scratch(partial(_SortBuffers.allocate, largest, order.dtype))
    # Only bytes are moved, so one kernel serves all dtypes of a size.
    word = f"u{min(x.itemsize, 8)}"
    arrays = target(out).view(word), source(x).view(word)
    buckets = len(starts) - 1
    grain = buckets * 2**15 // (rows + x.nbytes // 64)
    _sort_and_copy(buckets, grain, *arrays, partition, order, starts, buffers)
