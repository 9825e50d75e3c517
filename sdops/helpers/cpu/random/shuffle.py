"""The CPU helper for `random_shuffle`, which sorts the rows by random keys.

Rows are distributed into buckets by the top bits of their keys, and each bucket is sorted in cache.
Keys are regenerated whenever they are needed, and never stored for all the rows at once.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch_allocator, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
    I64,
    LANES,
    U64,
    Vector,
    bit_length,
    lane_numbers,
    maximum,
    minimum,
)
from sdops.registry.catalog import helper

_BUCKET_BYTES = 2**14
_MIN_BUCKET_ROWS = 64
_ROWS_PER_THREAD = 2**15
_PREFETCH_ROWS = 24


def _key_bits(key: Vector, skipped: Vector, count: Vector) -> Vector:
    """Returns the `count` bits of a key that follow its top `skipped` bits. `count` may be 0."""
    return (key << skipped.view(U64) >> 1 >> (63 - count).view(U64)).view(I64)


class _Partition(NamedTuple):
    """The assignment of rows to buckets.

    Each thread takes one chunk of the rows, and `tallies` has a counter for each pair of chunk and
    bucket.
    """

    stream: Stream
    rows: Any
    chunk_rows: Any
    bucket_bits: Any
    tallies: Any

    def rows_of(self, chunk: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yields each row of a chunk, with the index in `tallies` of its bucket's counter."""
        buckets = Memory.local(LANES, I64)
        stop = minimum((chunk + 1) * self.chunk_rows, self.rows)
        for first in loop(chunk * self.chunk_rows, stop, LANES):
            keys = self.stream.wide_words(self.stream.offset + first + lane_numbers())[0]
            buckets[0] = _key_bits(keys, first * 0, self.bucket_bits) + (chunk << self.bucket_bits)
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


@Kernel
def _sort_and_copy(
    work: Work,
    out: Memory,
    x: Memory,
    partition: _Partition,
    order: Memory,
    starts: Memory,
    keys: Memory,
    ranked: Memory,
    cells: Memory,
) -> None:
    """Sorts each bucket's rows by key, and copies them from `x` to `out` in that order.

    `starts` holds the buckets' bounds in `order`. `keys`, `ranked` and `cells` are scratch arrays.
    """
    width = x.size // partition.rows
    for bucket in work:
        start = starts[bucket]
        rows = order.part(start, starts[bucket + 1] - start)
        for at in loop(0, rows.size, LANES):
            indices = partition.stream.offset + rows.load_clipped(at).astype(I64)
            keys[at] = partition.stream.wide_words(indices)[0]
        _argsort(keys.part(0, rows.size), partition.bucket_bits, ranked, cells)

        for at in loop(0, rows.size):
            ranked[at] = rows[ranked[at]]
        for at in loop(0, rows.size):
            x.prefetch(ranked[minimum(at + _PREFETCH_ROWS, rows.size - 1)].astype(I64) * width)
            for column, lanes in spans(width):
                row = x.load(ranked[at].astype(I64) * width + column, lanes)
                out[(start + at) * width + column] = row


def _argsort(keys: Memory, known_bits: Vector, ranked: Memory, cells: Memory) -> None:
    """Writes a stable argsort of uniform keys, which share their top `known_bits`, to `ranked`.

    A counting sort on the next few bits nearly orders the keys, and an insertion sort finishes.

    `cells` is scratch memory for the counting sort's counters.
    """
    bits = bit_length(keys.size) + 1
    for cell in loop(0, (1 << bits) + 1):
        cells[cell] = 0
    for at in loop(0, keys.size):
        cells[_key_bits(keys[at], known_bits, bits) + 1] += 1
    running = Cell(cells[0])
    for cell in loop(0, 1 << bits):
        running.value += cells[cell]
        cells[cell] = running.value
    for at in loop(0, keys.size):
        cell = _key_bits(keys[at], known_bits, bits)
        place = cells[cell]
        ranked[place], cells[cell] = at, place + 1

    for at in loop(1, keys.size):
        moving, to = ranked[at], Cell(at)
        with repeat_while(
            lambda: (to.value > 0) & (keys[ranked[maximum(to.value - 1, 0)]] > keys[moving])
        ):
            ranked[to.value], ranked[to.value - 1] = ranked[to.value - 1], moving
            to.value -= 1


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
    bucket_rows = max(_BUCKET_BYTES * rows // max(x.nbytes, 4 * rows), _MIN_BUCKET_ROWS)
    bucket_bits = min((rows // bucket_rows).bit_length(), max(10, rows.bit_length() - 14))
    chunks = max(1, min(pool.get_num_threads(), rows // _ROWS_PER_THREAD))
    tallies = np.zeros((chunks, 1 << bucket_bits), I64)
    stream = Stream.of(StreamId.SHUFFLE, seed, offset)
    partition = _Partition(stream, rows, -(-rows // chunks), bucket_bits, target(tallies))

    order, starts, largest = _group_by_bucket(partition, tallies)
    buckets = len(starts) - 1
    grain = buckets * 2**15 // (rows + x.nbytes // 64)
    allocate = scratch_allocator(buckets, grain, largest)
    buffers = [
        allocate(largest + LANES, U64),
        allocate(largest, order.dtype),
        allocate(4 * largest + 3, I32),
    ]
    # Only bytes are moved, so one kernel serves all dtypes of a size.
    word = f"u{min(x.itemsize, 8)}"
    arrays = target(out).view(word), source(x).view(word)
    _sort_and_copy(buckets, grain, *arrays, partition, order, starts, *buffers)
