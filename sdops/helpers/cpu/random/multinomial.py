"""The CPU helper for `random_multinomial`, which inverts each row's cumulative weights.

The weights are integers, so their sums are exact in any order. A call with few draws can therefore
search the totals of blocks of classes, while a call with many draws uses a full table, and both
give the same classes.

A row's peak is its highest logit. A draw picks a point, a uniform integer below the row's total
weight, and returns the first class whose cumulative weight is above that point.
"""

import math

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random import without_replacement
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, first_where, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch_allocator
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I32,
    I64,
    LANES,
    U64,
    Vector,
    bit_length,
    ceil_div,
    constant,
    full,
    lane_numbers,
    maximum,
    minimum,
    multiply_wide,
    where,
)
from sdops.registry.catalog import helper

# The number of classes in a block of `_BlockSearch`.
_BLOCK = 8 * LANES
# The number of cumulative weights that `_TableSearch` compares with a point at once.
_RUN = 8
# The number of draws whose random words are generated together.
_BATCH = 256
_DRAWS_PER_UNIT = 4096
# A draw from block totals costs about as much as tabulating this many classes.
_CLASSES_PER_SEARCH = 32


def _max_logit(row: Memory) -> Vector:
    """Returns the row's highest logit.

    NaN counts as +inf, which is equally invalid and, unlike NaN, is never lost by a running
    maximum.
    """
    peaks = Cell(full(-math.inf, row.dtype, 4 * LANES))
    for at in loop(0, row.size, 4 * LANES):
        logits = row.load_clipped(at, -math.inf, 4 * LANES)
        peaks.value = maximum(minimum(logits, math.inf), peaks.value)
    return peaks.value.reduce(maximum)


def _weights(row: Memory, peak: Vector, at: Vector, lanes: int = LANES) -> Vector:
    """Returns `exp(logit - peak)` for the classes from `at` on, in int64 fixed point.

    The scale is as fine as it can be while the row's total still fits.
    """
    p, n = elementary.exp_parts(maximum(row.load_clipped(at, -math.inf, lanes) - peak, -64))
    unit_bits = (62 - bit_length(row.size - 1)).astype(n.dtype)
    return elementary.add_exponent(p, n + unit_bits).astype(I64)


class _BlockSearch:
    """The search for few draws, which stores one cumulative weight per block of classes.

    Each draw recomputes the weights of one block.
    """

    def __init__(self, totals: Memory) -> None:
        self._totals = totals

    def prepare(self, row: Memory, peak: Vector) -> Vector:
        """Computes the cumulative weights of a row's blocks, and returns the row's total weight."""
        running = Cell(0)
        self._totals[0] = 0
        for block in loop(0, ceil_div(row.size, _BLOCK)):
            for line in range(0, _BLOCK, row.per_cache_line):
                row.prefetch(row.size + block * _BLOCK + line)
            running.value += _weights(row, peak, block * _BLOCK, _BLOCK).reduce(Vector.__add__)
            self._totals[block + 1] = running.value
        return running.value

    def find(self, row: Memory, peak: Vector, total: Vector, point: Vector) -> Vector:
        """Returns the first class whose cumulative weight is above `point`."""
        blocks = ceil_div(row.size, _BLOCK)
        block = first_where(0, blocks, lambda block: self._totals[block + 1] > point)
        weights = Memory.local(_BLOCK, I64)
        for at in loop(0, _BLOCK, LANES):
            weights[at] = _weights(row, peak, block * _BLOCK + at)
        found, running = Cell(0), Cell(self._totals[block] + weights[0])
        with repeat_while(lambda: running.value <= point):
            found.value += 1
            running.value += weights[found.value]
        return block * _BLOCK + found.value


class _TableSearch:
    """The search for many draws, which stores the cumulative weight of every class.

    A guide table, indexed by a point's top bits, holds the first class to try.
    """

    def __init__(self, totals: Memory, guide: Memory) -> None:
        self._totals, self._guide = totals, guide

    def _shift(self, total: Vector) -> Vector:
        """Returns the right shift that turns a point into an index of the guide table."""
        return bit_length(total) - bit_length(self._guide.size - LANES - 1)

    def prepare(self, row: Memory, peak: Vector) -> Vector:
        """Computes a row's cumulative weights and guide table, and returns its total weight."""
        totals, guide = self._totals, self._guide
        for at in loop(0, row.size, LANES):
            totals[at] = _weights(row, peak, at)
        running = Cell(0)
        for at in loop(0, row.size):
            running.value += totals[at]
            totals[at] = running.value
        totals[row.size] = running.value.splat(_RUN)

        shift = self._shift(running.value)
        for at in loop(0, guide.size, LANES):
            guide[at] = full(0, guide.dtype)
        for at in loop(0, row.size):
            guide[(totals[at] >> shift) + 1] = at + 1
        latest = Cell(guide[0])
        for at in loop(0, (running.value >> shift) + 1):
            latest.value = maximum(guide[at], latest.value)
            guide[at] = latest.value
        return running.value

    def find(self, row: Memory, peak: Vector, total: Vector, point: Vector) -> Vector:
        """Returns the first class whose cumulative weight is above `point`."""
        at = Cell(self._guide[point >> self._shift(total)].astype(I64))
        # One branch-free comparison with _RUN totals settles nearly every draw.
        at.value += (self._totals.load(at.value, _RUN) <= point).count()
        with repeat_while(lambda: self._totals[at.value] <= point):
            at.value += 1
        return at.value


@Kernel
def _draw(
    work: Work,
    out: Memory,
    logits: Memory,
    stream: Stream,
    rows: Vector,
    strides: tuple[Vector, Vector],
    totals: Memory,
    guide: Memory | None,
) -> Vector:
    """Writes draws with replacement to `out`.

    Returns True if a row's maximum is not finite. `strides` holds the steps in `out` between rows
    and between draws. Without a `guide`, the kernel uses `_BlockSearch`.
    """
    search = _BlockSearch(totals) if guide is None else _TableSearch(totals, guide)
    classes, draws = logits.size // rows, out.size // rows
    units_per_row = ceil_div(draws, _DRAWS_PER_UNIT)
    row_stride, draw_stride = strides
    prepared, peak, total = Cell(-1), Cell(constant(0, logits.dtype)), Cell(0)
    invalid, uniforms = Cell(constant(0, BOOL)), Memory.local(_BATCH, U64)

    for unit in work:
        number, first = unit // units_per_row, unit % units_per_row * _DRAWS_PER_UNIT
        row = logits.part(number * classes, classes)
        with when(number != prepared.value):
            prepared.value, peak.value = number, _max_logit(row)
            invalid.value |= ~(abs(peak.value) < math.inf)
            with when(~invalid.value):
                total.value = search.prepare(row, peak.value)

        stop = where(invalid.value, 0, minimum(first + _DRAWS_PER_UNIT, draws))
        for draw in loop(first, stop, _BATCH):
            position, count = number * row_stride + draw * draw_stride, minimum(stop - draw, _BATCH)
            for at in loop(0, count, LANES):
                indices = stream.offset + position + at * draw_stride + lane_numbers() * draw_stride
                uniforms[at] = stream.wide_words(indices)[0]
            for lane in loop(0, count):
                point = multiply_wide(uniforms[lane], total.value.view(U64))[0].view(I64)
                out[position + lane * draw_stride] = search.find(
                    row, peak.value, total.value, point
                )
    return invalid.value


@helper("random_multinomial", screens=True)
def _multinomial(
    logits: Array,
    num_samples: Array,
    *,
    batch_axis: int,
    replacement: bool,
    dtype: DType,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    by_row = logits.T if batch_axis % 2 else logits
    (rows, classes), draws = by_row.shape, int(num_samples)
    strides = (1, rows) if batch_axis % 2 else (draws, 1)
    if not replacement:
        without_replacement.draw(out, by_row, strides, seed, offset)
        return
    units = rows * -(-draws // _DRAWS_PER_UNIT)
    grain = 2**17 // (classes + 16 * (draws if draws < _DRAWS_PER_UNIT else _DRAWS_PER_UNIT))
    allocate = scratch_allocator(units, grain, classes)
    if draws * _CLASSES_PER_SEARCH < classes or classes >= 2**31:
        totals, guide = allocate(classes // _BLOCK + 2, I64), None
    else:
        cells = 1 << ((classes - 1) | LANES).bit_length()
        totals, guide = allocate(classes + LANES, I64), allocate(cells + LANES, I32)
    stream = Stream.of(StreamId.MULTINOMIAL, seed, offset)
    if _draw(units, grain, out, by_row, stream, rows, strides, totals, guide):
        raise BadValueFound
