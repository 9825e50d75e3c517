"""The CPU helper for `random_multinomial`, which inverts each row's cumulative weights.

The weights are integers, so their sums are exact in any order. A call with few draws can therefore
search the totals of blocks of classes, while a call with many draws uses a full table, and both
give the same classes.

A row's peak is its highest logit. A draw picks a point, a uniform integer below the row's total
weight, and returns the first class whose cumulative weight is above that point.
"""

import math
from collections.abc import Iterator

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.philox import BLOCKS_AT_ONCE, Stream
from sdops.helpers.cpu.random import without_replacement
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, first_where, loop, repeat_while, vectors, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch_allocator
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    I32,
    I64,
    LANES,
    U32,
    U64,
    Operand,
    Vector,
    bit_length,
    ceil_div,
    constant,
    fma,
    full,
    interleave,
    lane_numbers,
    maximum,
    minimum,
    multiply_wide,
    split,
    traces,
    where,
)
from sdops.registry.catalog import helper

# The number of classes in a block of `_BlockSearch`. Long blocks are summed a little faster, and
# are used if a row has more of them than draws.
_SHORT_BLOCK, _LONG_BLOCK = 128, 512
# A block's float32 weights are summed in two parts, the lower of which has this many bits.
_LOW_BITS = 27
# The number of cumulative weights that `_TableSearch` compares with a point at once.
_RUN = 8
# The number of draws whose random words are generated together.
_BATCH = 256
_DRAWS_PER_UNIT = 4096
# A draw from block totals costs about as much as tabulating this many classes.
_CLASSES_PER_SEARCH = 32


def _step() -> int:
    """Returns the classes that a pass over a row reads at once: four registers of float32."""
    return int(traces[-1].processor.registers[1])


def _logits(row: Memory, start: Operand, stop: Vector) -> Iterator[tuple[Vector, Vector]]:
    """Yields (index, logits) by vectors. A run that ends the row is padded with -inf."""
    lanes = _step()
    for at, count in vectors(start, stop, lanes):
        yield at, row.load(at, lanes) if count is None else row.load_clipped(at, -math.inf, lanes)


def _max_logit(row: Memory) -> Vector:
    """Returns the row's highest logit.

    NaN counts as +inf, which is equally invalid and, unlike NaN, is never lost by a running
    maximum.
    """
    peaks = Cell(full(-math.inf, row.dtype, _step()))
    for _, logits in _logits(row, 0, row.size):
        peaks.value = maximum(minimum(logits, math.inf), peaks.value)
    return peaks.value.reduce(maximum)


def _unrounded_weights(row: Memory, peak: Vector, logits: Vector) -> Vector:
    """Returns `exp(logit - peak)` for some of the row's logits, times a power of two.

    The scale is as fine as it can be while the row's total still fits in an int64.
    """
    p, n = elementary.exp_parts(maximum(logits - peak, -64))
    unit_bits = (62 - bit_length(row.size - 1)).astype(n.dtype)
    return elementary.add_exponent(p, n + unit_bits)


def _weights(row: Memory, peak: Vector, at: Vector) -> Vector:
    """Returns the weights of a vector of classes from `at` on, as int64."""
    return _unrounded_weights(row, peak, row.load_clipped(at, -math.inf)).astype(I64)


def _prefetch_next_row(row: Memory, at: Vector, count: int) -> None:
    for line in range(0, count, row.per_cache_line):
        row.prefetch(row.size + at + line)


def _block_total(row: Memory, peak: Vector, start: Vector, stop: Vector) -> Vector:
    """Returns the sum of the weights of one block of classes."""
    if row.dtype != F32:
        totals = Cell(full(0, I64))
        for at in loop(start, stop, LANES):
            _prefetch_next_row(row, at, LANES)
            totals.value += _weights(row, peak, at)
        return totals.value.reduce(Vector.__add__)
    # The processor overlaps two short loops better than one long one.
    stored = Memory.local(_LONG_BLOCK, F32)
    for at, logits in _logits(row, start, stop):
        _prefetch_next_row(row, at, logits.lanes)
        stored[at - start] = _unrounded_weights(row, peak, logits)
    # Two 32-bit parts take fewer instructions than an int64. No lane overflows: it adds at most 32
    # low parts, and weights of at most 2**58 in all, since the row has more classes than lanes.
    highs, lows = Cell(full(0, U32)), Cell(full(0, U32))
    for at in loop(0, stop - start, _step()):
        weights = stored.load(at, _step())
        high = (weights * 2.0**-_LOW_BITS).astype(I32)
        low = fma(high.astype(F32), -(2.0**_LOW_BITS), weights).astype(I32)
        for sums, part in ((highs, high), (lows, low)):
            for piece in split(part.view(U32)):
                sums.value += piece
    return ((highs.value.astype(I64) << _LOW_BITS) + lows.value.astype(I64)).reduce(Vector.__add__)


class _BlockSearch:
    """The search for few draws, which stores one cumulative weight per block of classes.

    Each draw recomputes the weights of one block.
    """

    def __init__(self, totals: Memory, classes: Vector, draws: Vector) -> None:
        self._totals = totals
        is_long = draws * _LONG_BLOCK < classes
        self._length = where(is_long, constant(_LONG_BLOCK, I64), _SHORT_BLOCK)
        self._blocks = ceil_div(classes, self._length)

    def prepare(self, row: Memory, peak: Vector) -> Vector:
        """Computes the cumulative weights of a row's blocks, and returns the row's total weight."""
        running = Cell(0)
        self._totals[0] = 0
        for block in loop(0, self._blocks):
            start = block * self._length
            running.value += _block_total(row, peak, start, minimum(start + self._length, row.size))
            self._totals[block + 1] = running.value
        return running.value

    def find(self, row: Memory, peak: Vector, total: Vector, point: Vector) -> Vector:
        """Returns the first class whose cumulative weight is above `point`."""
        block = first_where(0, self._blocks, lambda block: self._totals[block + 1] > point)
        weights = Memory.local(LANES, I64)
        # Whole vectors are added until they pass the point. The last is then taken off by lanes.
        stop, running = Cell(block * self._length), Cell(self._totals[block])
        with repeat_while(lambda: running.value <= point):
            weights[0] = vector = _weights(row, peak, stop.value)
            running.value += vector.reduce(Vector.__add__)
            stop.value += LANES
        with repeat_while(lambda: running.value > point):
            stop.value -= 1
            running.value -= weights[stop.value & LANES - 1]
        return stop.value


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
        passed = (self._totals.load(at.value, _RUN) <= point).count()
        at.value += passed
        with (
            when(passed == _RUN, rarely=True),
            repeat_while(lambda: self._totals[at.value] <= point),
        ):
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
    classes, draws = logits.size // rows, out.size // rows
    search = _BlockSearch(totals, classes, draws) if guide is None else _TableSearch(totals, guide)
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
            for at in loop(0, count, BLOCKS_AT_ONCE):
                steps = lane_numbers(I64, BLOCKS_AT_ONCE) * draw_stride
                indices = stream.offset + position + at * draw_stride + steps
                high, low, _, _ = stream.words(indices)
                uniforms[at] = interleave(low, high).view(U64)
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
        totals, guide = allocate(classes // _SHORT_BLOCK + 2, I64), None
    else:
        cells = 1 << ((classes - 1) | LANES).bit_length()
        totals, guide = allocate(classes + LANES, I64), allocate(cells + LANES, I32)
    stream = Stream.of(StreamId.MULTINOMIAL, seed, offset)
    if _draw(units, grain, out, by_row, stream, rows, strides, totals, guide):
        raise BadValueFound
