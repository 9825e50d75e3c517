"""The CPU helper for `random_multinomial_counts`, which splits each row's count down a binary tree.

The split at column m, whose lowest set bit is h, divides the count of columns m - h to m + h - 1
between those before m and the rest, by one binomial draw. The splits of one level are independent,
so they fill vectors even if there is only one row.
"""

from collections.abc import Iterator

import numpy as np

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_count, highest_probability_sum
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import INVERSE_FACTORIALS, StreamId
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.counts.binomial_tiles import BinomialSampler
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.poisson import uniform_pair
from sdops.helpers.cpu.random.slot_queue import BUFFER_SIZE, TILE
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, report_fault
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F64,
    I64,
    LANES,
    Vector,
    bit_length,
    constant,
    first_lanes,
    maximum,
    minimum,
    where,
)
from sdops.registry.catalog import helper

# A unit of work is as many whole rows as have about this many elements, and at most a tile of rows.
_UNIT = 8 * TILE
_ONLY_ROW = Broadcast.of(np.zeros((), I64), ())


def _splits_from_leaves(width: Vector) -> Iterator[tuple[Vector, Vector]]:
    """Yields the columns where the two halves of each split begin, the narrowest splits first."""
    half = Cell(1)
    with repeat_while(lambda: half.value < width):
        for column in loop(half.value, width, 2 * half.value):
            yield column - half.value, column
        half.value *= 2


@Kernel
def _find_shares(
    work: Work, shares: Memory, probabilities: Memory, width: Vector, highest_sum: Vector
) -> Vector:
    """Writes the share that each split gives its lighter half, negated if that is the later half.

    Returns True if a row of probabilities is invalid.
    """
    valid = Cell(constant(1, BOOL))
    for row in work:
        given, weights = (each.part(row * width, width) for each in (probabilities, shares))
        for column in loop(0, width):
            valid.value &= (given[column] >= 0) & (given[column] <= 1)
            weights[column] = where(column < width - 1, given[column], 0)
        for first, second in _splits_from_leaves(width):
            weights[first] += weights[second]
        valid.value &= weights[0] <= highest_sum

        last = maximum(1 - weights[0], 0)
        for column in loop(0, width):
            weights[column] = where(column < width - 1, given[column].astype(F64), last)
        for first, second in _splits_from_leaves(width):
            before, after = weights[first], weights[second]
            share = abs(minimum(before, after) / (before + after))
            weights[first], weights[second] = before + after, where(after < before, -share, share)
    return ~valid.value


class _Splitter:
    """Makes the splits of a unit's rows, a tile at a time.

    The count of a run of columns that is still to be split is held in its first column of `out`.
    """

    def __init__(
        self, out: Memory, stream: Stream, shares: Memory, width: Vector, inverse_factorials: Memory
    ) -> None:
        self._out, self._stream, self._all_shares, self._width = out, stream, shares, width
        self._sampler = BinomialSampler(inverse_factorials)
        # For each row of the unit, the number of its row of shares.
        self.share_rows = Memory.local(BUFFER_SIZE, I64)
        # For each split of the tile: its index in `out`, the count to divide, and its share.
        self._places, self._counts = (Memory.local(BUFFER_SIZE, I64) for _ in range(2))
        self._shares = Memory.local(BUFFER_SIZE, F64)

    def split_level(self, first_row: Vector, rows: Vector, half: Vector) -> None:
        """Makes every split whose earlier half is `half` columns wide."""
        out, width, row, column = self._out, self._width, Cell(0), Cell(half)
        with repeat_while(lambda: row.value < rows):
            length = Cell(0)
            with repeat_while(lambda: (row.value < rows) & (length.value < TILE)):
                place = (first_row + row.value) * width + column.value
                count, share_row = out[place - half].astype(I64), self.share_rows[row.value]
                self._places[length.value], self._counts[length.value] = place, count
                self._shares[length.value] = self._all_shares[share_row * width + column.value]
                out[place] = 0
                length.value += (count > 0).astype(I64)
                is_last = column.value + 2 * half >= width
                column.value = where(is_last, half, column.value + 2 * half)
                row.value += is_last.astype(I64)
            self._split_tile(length.value, half)

    def _split_tile(self, length: Vector, half: Vector) -> None:
        sampler, stream, places = self._sampler, self._stream, self._places
        for slot in loop(0, length, LANES):
            shares = abs(self._shares.load(slot))
            sampler.add(slot, first_lanes(length - slot), self._counts.load(slot), shares)
        sampler.draw(lambda slots, d: uniform_pair(stream, stream.offset + places.gather(slots), d))
        for slot in loop(0, length, LANES):
            lighter, is_later = sampler.drawn(slot), self._shares.load(slot).view(I64) < 0
            self._counts[slot] = where(is_later, lighter, self._counts.load(slot) - lighter)
        for slot in loop(0, length):
            place, later = places[slot], self._counts[slot].astype(self._out.dtype)
            self._out[place] = later
            self._out[place - half] -= later


@Kernel
def _draw_counts(
    work: Work,
    out: Memory,
    stream: Stream,
    count: Broadcast,
    share_rows: Broadcast,
    shares: Memory,
    width: Vector,
    rows_per_unit: Vector,
    inverse_factorials: Memory,
) -> None:
    """Fills `out` with draws, and reports a fault if a count is invalid."""
    counts = Memory.local(BUFFER_SIZE, I64)
    splitter = _Splitter(out, stream, shares, width, inverse_factorials)
    for unit in work:
        first_row = unit * rows_per_unit
        rows = minimum(out.size // width - first_row, rows_per_unit)
        count.read(counts, constant(0, I64), first_row, rows)
        share_rows.read(splitter.share_rows, constant(0, I64), first_row, rows)
        for row in loop(0, rows):
            report_fault((counts[row] < 0) | (counts[row] > highest_count(out.dtype)))
            out[(first_row + row) * width] = counts[row]
        for level in loop(bit_length(width - 1) - 1, -1, -1):
            splitter.split_level(first_row, rows, 1 << level)


@helper("random_multinomial_counts", screens=True)
def _multinomial_counts(
    shape: Array,
    count: Array,
    probabilities: Array,
    *,
    dtype: DType,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    batch, width = out.shape[:-1], out.shape[-1]
    shares, given_rows = np.empty(probabilities.size, F64), probabilities.size // width
    highest_sum = highest_probability_sum(probabilities.dtype)
    if _find_shares(given_rows, 2 * _UNIT // width + 1, shares, probabilities, width, highest_sum):
        raise BadValueFound
    share_rows = _ONLY_ROW
    if given_rows > 1:
        share_rows = Broadcast.of(np.arange(given_rows).reshape(probabilities.shape[:-1]), batch)

    stream = Stream.of(StreamId.MULTINOMIAL_COUNTS, seed, offset)
    rows_per_unit = min(_UNIT // width + 1, TILE)
    units = -(-out.size // (width * rows_per_unit))
    inputs = Broadcast.of(count, batch), share_rows, shares, width, rows_per_unit
    if _draw_counts(units, 2, out, stream, *inputs, INVERSE_FACTORIALS):
        raise BadValueFound
