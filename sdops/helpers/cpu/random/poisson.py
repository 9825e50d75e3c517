"""Poisson draws, worked in float64 whatever the dtype.

One rate for all elements is looked up in a table of its distribution. Otherwise a small rate is
inverted term by term, and a large one goes to Hörmann's transformed rejection, PTRS (1993).
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import LOW_HALVES, Stream, StreamId, Uniform, fraction
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    LANES,
    U32,
    U64,
    Operand,
    Vector,
    bit_length,
    constant,
    floor,
    fma,
    full,
    lane_numbers,
    minimum,
    sqrt,
    where,
)
from sdops.registry.catalog import helper

_HIGHEST_TABULATED = 2.0**20
_LOWEST_REJECTED = 32.0
_TILE = 512
_ROOM = _TILE + LANES
_PER_BLOCK = 4
# Of log(k!) - log(sqrt(2 pi k) (k / e)**k), in 1 / k, 1 / k**3 and so on.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)


class _Table(NamedTuple):
    lowest: Any
    # The distribution function from `lowest` on, out of 2**63.
    thresholds: Any
    # For each value of a word's top bits, how many thresholds it is sure to have reached.
    guide: Any


@lru_cache(maxsize=32)
def _tabulate(rate: float) -> _Table:
    mode, reach = int(rate), int(10 * math.sqrt(rate) + 20)
    lowest = max(mode - reach, 0)
    below = np.cumprod(np.arange(mode, lowest, -1) / rate)
    above = np.cumprod(rate / np.arange(mode + 1, mode + reach + 1))
    totals = np.cumsum(np.concatenate([below[::-1], [1], above]))
    thresholds = (totals / totals[-1] * 2.0**63).astype(U64)

    guide_bits = min(len(thresholds).bit_length() + 4, 16)
    shift = 63 - guide_bits
    first_cells = ((thresholds + (2**shift - 1)) >> shift).astype(I64)
    guide = np.repeat(np.arange(len(thresholds), dtype=np.uint16), np.diff(first_cells, prepend=0))
    return _Table(lowest, source(thresholds), source(guide))


@Kernel
def _look_up(work: Work, out: Memory, stream: Stream, table: _Table) -> None:
    words, counts = Memory.local(_TILE, U32), Memory.local(_TILE, I32)
    shift = (33 - bit_length(table.guide.size)).view(U64)
    for unit in work:
        start = unit * _TILE - stream.offset % _PER_BLOCK
        stop = (minimum(out.size - start, _TILE) + LANES - 1) & -LANES
        first_block = stream.offset // _PER_BLOCK + unit * (_TILE // _PER_BLOCK)
        for slot in loop(0, stop, _PER_BLOCK * LANES):
            words[slot] = stream.words_in_order(first_block + slot // _PER_BLOCK + lane_numbers())

        for four in loop(0, stop, 4):
            for slot in (four + each for each in range(4)):
                word = words[slot].astype(U64)
                reached = Cell(table.guide[word >> shift].astype(I64))
                with when(table.thresholds[reached.value] >> 31 <= word, rarely=True):
                    _search(table, reached, word, stream, first_block, slot)
                counts[slot] = reached.value

        for slot in loop(0, stop, LANES):
            out.store_clipped(start + slot, counts.load(slot) + table.lowest.astype(I32))


def _search(
    table: _Table, reached: Cell, word: Vector, stream: Stream, first_block: Vector, slot: Vector
) -> None:
    """Count on to the last threshold reached. The uniform's low half matters only on a tie."""
    with repeat_while(lambda: table.thresholds[reached.value] >> 31 < word):
        reached.value += 1
    with when(table.thresholds[reached.value] >> 31 == word, rarely=True):
        lows = Memory.local(_PER_BLOCK, U32)
        for at, low in enumerate(stream.words(first_block + slot // _PER_BLOCK, LOW_HALVES)):
            lows[at] = low
        uniform = word << 31 | lows[slot % _PER_BLOCK].astype(U64) >> 1
        with repeat_while(lambda: table.thresholds[reached.value] <= uniform):
            reached.value += 1


def _uniform_pair(stream: Stream, index: Vector, attempt: Operand) -> tuple[Vector, Vector]:
    a, b, c, d = stream.words(index, attempt)
    return Uniform(a, fraction(b, F64)).value(), Uniform(c, fraction(d, F64)).value()


def _invert(rate: Vector, uniform: Vector) -> Vector:
    term = Cell(elementary.add_exponent(*elementary.exp_parts(-rate)))
    left, count, k = Cell(uniform), Cell(full(0, F64)), Cell(constant(0, F64))

    def undecided() -> Vector:
        # The floor ends a search that rounding has left with more than the tail holds.
        return (left.value > term.value) & (term.value > 2.0**-64)

    with repeat_while(lambda: undecided().any()):
        going = undecided()
        k.value += 1
        count.value = where(going, k.value, count.value)
        left.value = where(going, left.value - term.value, 0)
        term.value *= rate * (1 / k.value)
    return count.value


def _transformed_rejection(rate: Vector, u: Vector, v: Vector) -> tuple[Vector, Vector]:
    """A draw less floor(rate), which keeps every digit at any rate, and whether it is accepted."""
    b = fma(sqrt(rate), 2.53, 0.931)
    a = fma(b, 0.02483, -0.059)
    centred = u - 0.5
    steepness = 1 / (0.5 - abs(centred))
    whole = floor(rate)
    part = rate - whole
    step = floor(fma(fma(2 * a, steepness, b), centred, part + 0.43))
    k = whole + step

    # log(pmf * sqrt(2 pi k)) = -rate * ((1 + t) log(1 + t) - t) - Stirling's correction.
    t = (step - part) / rate
    square = t * t
    bend = fma(square, fma(t, 1 / 3, -1 / 2), elementary.log1p_remainder(t))
    inverse = 1 / k
    correction = inverse * elementary.polynomial(inverse * inverse, _STIRLING)
    surprise = where(k == 0, rate, fma(rate, fma(1 + t, bend, square), correction))

    scale = where(k == 0, 1, sqrt(k) * math.sqrt(2 * math.pi))
    height = fma(b, 1.1239, 1.1328 - 1.1239 * 3.4) / (b - 3.4)
    hat = v * height * scale / fma(a, steepness * steepness, b)
    return step, (k >= 0) & (k < math.inf) & (hat > 0) & (elementary.log(hat) <= -surprise)


class _Queue:
    """Slots of a tile that wait for a draw, packed, with their rates."""

    def __init__(self) -> None:
        self._slots, self._rates = Memory.local(_ROOM, I32), Memory.local(_ROOM, F64)
        self.length = Cell(0)

    def push(self, slots: Vector, rates: Vector, mask: Vector) -> None:
        self._slots.store_selected(self.length.value, slots, mask)
        self._rates.store_selected(self.length.value, rates, mask)
        self.length.value += mask.count()

    def drain(self) -> Any:
        """Its vectors of slots, rates and live lanes. What is pushed meanwhile stays queued."""
        length, self.length.value = self.length.value, 0
        for at in loop(0, length, LANES):
            live = lane_numbers() < length - at
            # Idle lanes aim at a slot past the tile's end.
            slots = where(live, self._slots.load(at), _TILE)
            yield slots, where(live, self._rates.load(at), self._rates[at]), live


@Kernel
def _draw_each(work: Work, out: Memory, stream: Stream, given: Broadcast) -> None:
    rates, draws = Memory.local(_ROOM, F64), Memory.local(_ROOM, F64)
    small, large = _Queue(), _Queue()
    for unit in work:
        start = unit * _TILE
        stop = minimum(out.size - start, _TILE)
        given.read(rates, constant(0, I64), start, stop)
        for slot in loop(0, stop, LANES):
            slots, rate = slot.astype(I32) + lane_numbers(I32), rates.load(slot)
            live = slots < stop.astype(I32)
            small.push(slots, rate, live & (rate < _LOWEST_REJECTED))
            large.push(slots, rate, live & (rate >= _LOWEST_REJECTED))

        for slots, rate, _ in small.drain():
            uniform, _ = _uniform_pair(stream, stream.offset + start + slots.astype(I64), 0)
            draws.scatter(slots, _invert(rate, uniform) - floor(rate))

        attempt = Cell(0)
        with repeat_while(lambda: large.length.value > 0):
            for slots, rate, live in large.drain():
                index = stream.offset + start + slots.astype(I64)
                pair = _uniform_pair(stream, index, attempt.value)
                step, accepted = _transformed_rejection(rate, *pair)
                draws.scatter(slots, step)
                large.push(slots, rate, live & ~accepted)
            attempt.value += 1

        for slot in loop(0, stop, LANES):
            whole, step = floor(rates.load(slot)), draws.load(slot)
            if out.dtype.kind != "f":
                whole, step = whole.astype(U64), step.astype(I64).view(U64)
            out.store_clipped(start + slot, whole + step)


@helper("random_poisson")
def _poisson(
    shape: Array, rate: Array, *, dtype: DType | None, seed: int, offset: int, out: Array
) -> None:
    stream = Stream.of(StreamId.POISSON, seed, offset)
    if rate.ndim == 0 and float(rate) <= _HIGHEST_TABULATED:
        tiles = -(-(out.size + offset % _PER_BLOCK) // _TILE)
        _look_up(tiles, 128, target(out), stream, _tabulate(float(rate)))
    else:
        _draw_each(-(-out.size // _TILE), 16, target(out), stream, Broadcast.of(rate, out.shape))
