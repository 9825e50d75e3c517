"""The CPU helper for `random_poisson`, which computes in float64 whatever the output's dtype.

A scalar rate, unless it is very high, uses a table of its cumulative distribution. Otherwise a
small rate uses inversion, term by term, and a large rate uses Hörmann's transformed rejection
method, PTRS (1993).
"""

import math

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_poisson_rate
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import (
    HIGHEST_TABULATED_RATE,
    INVERSE_FACTORIALS,
    PoissonTable,
    StreamId,
    poisson_table,
)
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import LOW_HALVES, Stream, Uniform, fraction
from sdops.helpers.cpu.random.poisson_table import HIGHEST_RATE_ON_STACK, build_table
from sdops.helpers.cpu.random.slot_queue import BUFFER_SIZE, TILE, SlotQueue
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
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

# Rates from this one up use rejection, and lower rates use inversion.
_MIN_REJECTION_RATE = 32.0
_PER_BLOCK = 4
_MAX_TERMS = len(INVERSE_FACTORIALS)
# Stirling's series for log(k!) - log(sqrt(2 pi k) (k / e)**k): the coefficients of 1 / k, 1 / k**3
# and so on.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)


@Kernel
def _draw_from_table(work: Work, out: Memory, stream: Stream, given: PoissonTable | Vector) -> None:
    """Fills `out` with draws for a single rate, by looking uniforms up in its table.

    `given` is the table, or else the rate, for which each thread then builds the table itself.
    """
    table = build_table(given, out.size) if isinstance(given, Vector) else given
    words, counts = Memory.local(TILE, U32), Memory.local(TILE, I32)
    shift = (33 - bit_length(table.guide.size)).view(U64)
    for unit in work:
        start = unit * TILE - stream.offset % _PER_BLOCK
        stop = (minimum(out.size - start, TILE) + LANES - 1) & -LANES
        first_block = stream.offset // _PER_BLOCK + unit * (TILE // _PER_BLOCK)
        for slot in loop(0, stop, _PER_BLOCK * LANES):
            words[slot] = stream.words_in_order(first_block + slot // _PER_BLOCK + lane_numbers())

        for four in loop(0, stop, 4):
            for slot in (four + each for each in range(4)):
                word = words[slot].astype(U64)
                reached = Cell(table.guide[word >> shift].astype(I64))
                with when(table.thresholds[reached.value] >> 31 <= word, rarely=True):
                    _search_table(table, reached, word, stream, first_block, slot)
                counts[slot] = reached.value

        for slot in loop(0, stop, LANES):
            out.store_clipped(start + slot, counts.load(slot) + table.lowest.astype(I32))


def _search_table(
    table: PoissonTable,
    reached: Cell,
    word: Vector,
    stream: Stream,
    first_block: Vector,
    slot: Vector,
) -> None:
    """Advances `reached` past every threshold that the uniform with high word `word` reaches.

    The uniform's low word is drawn only if the high word ties with a threshold.
    """
    with repeat_while(lambda: table.thresholds[reached.value] >> 31 < word):
        reached.value += 1
    with when(table.thresholds[reached.value] >> 31 == word, rarely=True):
        lows = Memory.local(_PER_BLOCK, U32)
        for at, low in enumerate(stream.words(first_block + slot // _PER_BLOCK, LOW_HALVES)):
            lows[at] = low
        uniform = word << 31 | lows[slot % _PER_BLOCK].astype(U64) >> 1
        with repeat_while(lambda: table.thresholds[reached.value] <= uniform):
            reached.value += 1


def uniform_pair(stream: Stream, index: Vector, attempt: Operand) -> tuple[Vector, Vector]:
    """Returns the two float64 uniforms of an attempt, for each element of `index`."""
    a, b, c, d = stream.words(index, attempt)
    return Uniform(a, fraction(b, F64)).value(), Uniform(c, fraction(d, F64)).value()


def _draw_by_inversion(rate: Vector, uniform: Vector, inverse_factorials: Memory) -> Vector:
    """Returns a draw by inversion: the number of cumulative probabilities below the uniform.

    The result is _MAX_TERMS if the terms run out first.
    """
    power, left = Cell(elementary.add_exponent(*elementary.exp_parts(-rate))), Cell(uniform)
    count, k = Cell(full(0, I32)), Cell(0)
    with repeat_while(lambda: (left.value > 0).any() & (k.value < _MAX_TERMS)):
        for step in range(4):
            left.value = fma(-power.value, inverse_factorials[k.value + step], left.value)
            count.value = where(left.value > 0, count.value + 1, count.value)
            power.value *= rate
        k.value += 4
    return count.value


def stirling_correction(k: Vector) -> Vector:
    """Returns `log(k!) - log(sqrt(2 pi k) (k / e)**k)`, for k > 0."""
    inverse = 1 / k
    return inverse * elementary.polynomial(inverse * inverse, _STIRLING)


def surprise(k: Vector, rate: Vector, t: Vector) -> Vector:
    """Returns `-log(P(k) sqrt(2 pi k))` for the Poisson probability P, or `-log(P(0))` at 0.

    `t` is `(k - rate) / rate`. The result is `rate ((1 + t) log(1 + t) - t)` plus Stirling's
    correction, in which no large terms cancel.
    """
    square = t * t
    log1p_minus_t = fma(square, fma(t, 1 / 3, -1 / 2), elementary.log1p_remainder(t))
    return where(k == 0, rate, fma(rate, fma(1 + t, log1p_minus_t, square), stirling_correction(k)))


class _Candidate:
    """A PTRS candidate, drawn from the hat function by the uniform u, and its acceptance tests.

    With the paper's constants, the distribution exceeds the hat, and the squeeze exceeds the
    distribution, by up to half a percent in places. The constants here leave room for both.
    """

    def __init__(self, rate: Vector, u: Vector) -> None:
        self._rate, self._fractional_rate, self._centred = rate, rate - floor(rate), u - 0.5
        self._b = fma(sqrt(rate), 2.53, 0.931)
        self._a = fma(self._b, 0.02483, -0.059)
        self._steepness = 1 / (0.5 - abs(self._centred))
        # `step` is the candidate minus floor(rate), which stays exact at any rate.
        slope = fma(2 * self._a, self._steepness, self._b)
        self.step = floor(fma(slope, self._centred, self._fractional_rate + 0.43))

    def surely_accepts(self, v: Vector) -> Vector:
        """True where the squeeze, a cheap test, shows that `accepts` would be true."""
        return (abs(self._centred) <= 0.43) & ((0.92 - v) * (self._b - 2) >= 3.7)

    def accepts(self, v: Vector) -> Vector:
        """True where the full test accepts the candidate, given the second uniform v."""
        rate, k = self._rate, floor(self._rate) + self.step
        t = (self.step - self._fractional_rate) / rate
        minus_log_p = surprise(k, rate, t)

        scale = where(k == 0, 1, sqrt(k) * math.sqrt(2 * math.pi))
        height = 1.13 + 1.16 / (self._b - 3.4)
        level = v * height * scale / fma(self._a, self._steepness * self._steepness, self._b)
        # No v is small enough to accept a count of 9 times the rate, and far beyond that count
        # `surprise` loses its digits to cancellation.
        possible = (k >= 0) & (t < 8) & (level > 0)
        return possible & (elementary.log(level) <= -minus_log_p)


@Kernel
def _draw_with_own_rates(
    work: Work, out: Memory, stream: Stream, given: Broadcast, inverse_factorials: Memory
) -> None:
    """Fills `out` with draws that each have their own rate.

    Until it is stored, a draw is held in `steps` as its difference from floor(rate).
    """
    rates, steps, answers = (Memory.local(BUFFER_SIZE, F64) for _ in range(3))
    small, large, needs_full_test = SlotQueue(values=1), SlotQueue(values=1), SlotQueue(values=3)
    for unit in work:
        start = unit * TILE
        stop, first_index = minimum(out.size - start, TILE), stream.offset + start
        given.read(rates, constant(0, I64), start, stop)
        for slot in loop(0, stop, LANES):
            slots, rate = slot.astype(I32) + lane_numbers(I32), rates.load(slot)
            live = slots < stop.astype(I32)
            small.push(live & (rate < _MIN_REJECTION_RATE), slots, rate)
            large.push(live & (rate >= _MIN_REJECTION_RATE), slots, rate)

        for at, _, slots, rate in small.drain_and_scatter(steps, answers):
            count, attempt = Cell(full(_MAX_TERMS, I32)), Cell(0)
            # Rounding can leave a uniform above the sum of all the terms, about once in 2**50.
            with repeat_while(lambda: (count.value == _MAX_TERMS).any()):
                uniform, _ = uniform_pair(stream, first_index + slots.astype(I64), attempt.value)
                inverted = _draw_by_inversion(rate, uniform, inverse_factorials)
                count.value = where(count.value == _MAX_TERMS, inverted, count.value)
                attempt.value += 1
            answers[at] = count.value.astype(F64) - floor(rate)

        attempt = Cell(0)
        with repeat_while(lambda: large.length.value > 0):
            for at, live, slots, rate in large.drain_and_scatter(steps, answers):
                u, v = uniform_pair(stream, first_index + slots.astype(I64), attempt.value)
                candidate = _Candidate(rate, u)
                answers[at] = candidate.step
                needs_full_test.push(live & ~candidate.surely_accepts(v), slots, rate, u, v)
            for _, live, slots, rate, u, v in needs_full_test.drain():
                large.push(live & ~_Candidate(rate, u).accepts(v), slots, rate)
            attempt.value += 1

        for slot in loop(0, stop, LANES):
            whole, step = floor(rates.load(slot)), steps.load(slot)
            if out.dtype.kind != "f":
                whole, step = whole.astype(U64), step.astype(I64).view(U64)
            out.store_clipped(start + slot, whole + step)


@Kernel
def _find_bad_rate(work: Work, rates: Memory, limit: Vector) -> Vector:
    """Returns True if a rate is not from 0 to `limit`."""
    valid = Cell(full(1, BOOL))
    for unit in work:
        rate = rates.load_clipped(unit * LANES).astype(F64)
        valid.value &= (rate >= 0) & (rate <= limit)
    return (~valid.value).any()


def draw_with_own_rates(out: Array, stream: Stream, rate: Array) -> None:
    """Fills `out` with a draw for each element of `rate`, which is valid and broadcasts to it.

    Each tile's rates are read before its draws are written, so the two arrays may share memory.
    """
    rates = Broadcast.of(rate, out.shape)
    _draw_with_own_rates(-(-out.size // TILE), 8, out, stream, rates, INVERSE_FACTORIALS)


@helper("random_poisson", screens=True)
def _poisson(
    shape: Array, rate: Array, *, dtype: DType | None, seed: int, offset: int, out: Array
) -> None:
    stream, limit = Stream.of(StreamId.POISSON, seed, offset), highest_poisson_rate(out.dtype)
    if rate.ndim == 0 and (value := float(rate)) <= HIGHEST_TABULATED_RATE:
        if not 0 <= value <= limit:
            raise BadValueFound
        tiles = -(-(out.size + offset % _PER_BLOCK) // TILE)
        given = value if value <= HIGHEST_RATE_ON_STACK else poisson_table(value)
        _draw_from_table(tiles, 64, out, stream, given)
    else:
        if _find_bad_rate(-(-rate.size // LANES), 2**18 // LANES, rate, limit):
            raise BadValueFound
        draw_with_own_rates(out, stream, rate)
