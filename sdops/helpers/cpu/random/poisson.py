"""The CPU helper for `random_poisson`, whose draws do not depend on the output's dtype.

A scalar rate, unless it is very high, uses a table of its cumulative distribution. Otherwise a
small rate uses inversion, term by term, and a large rate uses Hörmann's transformed rejection
method, PTRS (1993). Both are tried in float32 first, and the few draws that its rounding could have
changed are made again in float64.
"""

import math

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_poisson_rate
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import (
    HIGHEST_TABULATED_RATE,
    INVERSE_FACTORIALS,
    StreamId,
)
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import BLOCKS_AT_ONCE, Stream
from sdops.helpers.cpu.random.poisson_inversion import (
    MAX_TERMS,
    SCALED_INVERSE_FACTORIALS,
    draw_by_inversion,
    estimate_inversion,
)
from sdops.helpers.cpu.random.poisson_table import draw_with_one_rate
from sdops.helpers.cpu.random.slot_queue import BUFFER_SIZE, TILE, SlotQueue
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    F64,
    I32,
    I64,
    LANES,
    U32,
    U64,
    Operand,
    Vector,
    constant,
    floor,
    fma,
    full,
    lane_numbers,
    minimum,
    rint,
    sqrt,
    where,
)
from sdops.registry.catalog import helper

# Rates from this one up use rejection, and lower rates use inversion.
_MIN_REJECTION_RATE = 32.0
# From this rate up, float32 is too coarse to be worth trying.
_MAX_ESTIMATED_RATE = 2.0**20
# The draws that are estimated at once in float32.
_WIDTH = 2 * LANES
_INVERSION_TABLES = (INVERSE_FACTORIALS, SCALED_INVERSE_FACTORIALS)
# Stirling's series for log(k!) - log(sqrt(2 pi k) (k / e)**k): the coefficients of 1 / k, 1 / k**3
# and so on.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)


def uniform_pair(stream: Stream, index: Vector, attempt: Operand) -> tuple[Vector, Vector]:
    """Returns the two float64 uniforms of an attempt, for each element of `index`."""
    a, b, c, d = (word.astype(F64) for word in stream.words(index, attempt))
    # Only the outer sums are rounded, so these equal `Uniform.value`.
    u, v = (fma(high, 2.0**-32, fma(low, 2.0**-64, 2.0**-65)) for high, low in ((a, b), (c, d)))
    return u, v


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

    def __init__(self, rate: Vector, centred: Vector, gap: Vector) -> None:
        """`centred` is u - 1/2, and `gap` is 1/2 - |centred|. The arithmetic is in their dtype."""
        self._rate, self._whole_rate, self._fractional_rate = (
            each.astype(gap.dtype) for each in (rate, floor(rate), rate - floor(rate))
        )
        self._centred, self._steepness = centred, 1 / gap
        self.width = fma(sqrt(self._rate), 2.53, 0.931)
        self._a = fma(self.width, 0.02483, -0.059)
        slope = fma(2 * self._a, self._steepness, self.width)
        self.position = fma(slope, centred, self._fractional_rate + 0.43)
        # `step` is the candidate minus floor(rate), which stays exact at any rate.
        self.step = floor(self.position)

    @classmethod
    def of(cls, rate: Vector, u: Vector) -> "_Candidate":
        """Returns the candidate as it is specified, in float64."""
        return cls(rate, u - 0.5, 0.5 - abs(u - 0.5))

    def surely_accepts(self, v: Vector) -> Vector:
        """True where the squeeze, a cheap test, shows that `accepts` would be true."""
        return (abs(self._centred) <= 0.43) & ((0.92 - v) * (self.width - 2) >= 3.7)

    def test(self, v: Vector) -> tuple[Vector, Vector, Vector]:
        """Returns whether the candidate is possible, and two logarithms for the second uniform v.

        A possible candidate is accepted if the first logarithm is not above the second.
        """
        rate, k = self._rate, self._whole_rate + self.step
        t = (self.step - self._fractional_rate) / rate
        minus_log_p = surprise(k, rate, t)

        scale = where(k == 0, 1, sqrt(k) * math.sqrt(2 * math.pi))
        height = 1.13 + 1.16 / (self.width - 3.4)
        level = v * height * scale / fma(self._a, self._steepness * self._steepness, self.width)
        # No v is small enough to accept a count of 9 times the rate, and far beyond that count
        # `surprise` loses its digits to cancellation.
        return (k >= 0) & (t < 8) & (level > 0), elementary.log(level), -minus_log_p

    def accepts(self, v: Vector) -> Vector:
        """True where the full test accepts the candidate, given the second uniform v."""
        possible, log_level, log_p = self.test(v)
        return possible & (log_level <= log_p)


def estimate_attempt(rate: Vector, u_word: Vector, v_word: Vector) -> tuple[Vector, Vector, Vector]:
    """Returns a step, whether it is accepted, and whether float64 would surely say the same.

    This makes a PTRS attempt in float32, from the high words of its two uniforms.
    """
    centred = (u_word ^ 2**31).view(I32).astype(F32) * 2.0**-32
    gap = fma(minimum(u_word, ~u_word).view(I32).astype(F32), 2.0**-32, 2.0**-33)
    candidate = _Candidate(rate, centred, gap)
    v = fma((v_word >> 1).view(I32).astype(F32), 2.0**-31, 2.0**-32)
    possible, log_level, log_p = candidate.test(v)
    # Each margin is twice the most that rounding can do, or more. The second needs a v so large
    # that its low word hardly matters.
    reach, excess = abs(candidate.position), log_level - log_p
    from_edge = abs(candidate.position - rint(candidate.position))
    rounds_alike = from_edge > (reach + candidate.width) * 2.0**-19
    tests_alike = ~possible | ((abs(excess) > fma(log_p, -(2.0**-14), 2.0**-14)) & (v > 2.0**-13))
    # No v accepts a candidate 50 deviations away, whatever it rounds to.
    is_far = reach > 20 * candidate.width
    return candidate.step, possible & (excess < 0) & ~is_far, (rounds_alike & tests_alike) | is_far


class _Tile:
    """One thread's buffers for drawing a tile of elements that each have their own rate.

    A draw is held in `steps` as its difference from floor(rate).
    """

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.steps, self._answers = (Memory.local(BUFFER_SIZE, F64) for _ in range(2))
        self._words = [Memory.local(BUFFER_SIZE, U32) for _ in range(2)]

    def _draw_words(self, queue: SlotQueue, index: Vector, attempt: Operand, count: int) -> None:
        """Stores the high words of an attempt's first `count` uniforms, by place in the queue."""
        for at, _, slots, _ in queue.peek(queue.length.value, BLOCKS_AT_ONCE):
            words = self._stream.words(index + slots.astype(I64), attempt)
            for number in range(count):
                self._words[number][at] = words[2 * number]

    def invert(self, small: SlotQueue, index: Vector, tables: tuple[Memory, Memory]) -> None:
        """Draws the queued slots by inversion. `index` is the stream's index of slot 0."""
        inverse_factorials, scaled = tables
        unsure = SlotQueue(values=1)
        self._draw_words(small, index, 0, 1)
        for at, live, slots, rate in small.drain_and_scatter(self.steps, self._answers, _WIDTH):
            counts, is_sure = estimate_inversion(rate, self._words[0].load(at, _WIDTH), scaled)
            self._answers[at] = counts.astype(F64) - floor(rate)
            _push_rarely(unsure, live & ~is_sure, slots, rate)

        for at, _, slots, rate in unsure.drain_and_scatter(self.steps, self._answers):
            count, attempt = Cell(full(MAX_TERMS, I32)), Cell(0)
            # Rounding can leave a uniform above the sum of all the terms, about once in 2**50.
            with repeat_while(lambda: (count.value == MAX_TERMS).any()):
                uniform, _ = uniform_pair(self._stream, index + slots.astype(I64), attempt.value)
                inverted = draw_by_inversion(rate, uniform, inverse_factorials)
                count.value = where(count.value == MAX_TERMS, inverted, count.value)
                attempt.value += 1
            self._answers[at] = count.value.astype(F64) - floor(rate)

    def estimate_rejection(self, large: SlotQueue, unsure: SlotQueue, index: Vector) -> None:
        """Draws the slots of `large` by rejection in float32, or moves them to `unsure`."""
        attempt, rejected = Cell(0), Memory.local(BUFFER_SIZE, I32)
        with repeat_while(lambda: large.length.value > 0):
            length = large.length.value
            self._draw_words(large, index, attempt.value, 2)
            for at, live, slots, rate in large.drain_and_scatter(self.steps, self._answers, _WIDTH):
                words = (each.load(at, _WIDTH) for each in self._words)
                self._answers[at], accepted, is_sure = estimate_attempt(rate, *words)
                rejected[at] = -(live & is_sure & ~accepted).astype(I32)
                _push_rarely(unsure, live & ~is_sure, slots, rate)
            for at, _, slots, rate in large.peek(length, LANES):
                large.push(rejected.load(at) < 0, slots, rate)
            attempt.value += 1

    def reject(self, large: SlotQueue, index: Vector) -> None:
        """Draws the queued slots by rejection in float64, from their first attempts on."""
        needs_full_test, attempt = SlotQueue(values=3), Cell(0)
        with repeat_while(lambda: large.length.value > 0):
            for at, live, slots, rate in large.drain_and_scatter(self.steps, self._answers):
                u, v = uniform_pair(self._stream, index + slots.astype(I64), attempt.value)
                candidate = _Candidate.of(rate, u)
                self._answers[at] = candidate.step
                needs_full_test.push(live & ~candidate.surely_accepts(v), slots, rate, u, v)
            for _, live, slots, rate, u, v in needs_full_test.drain():
                large.push(live & ~_Candidate.of(rate, u).accepts(v), slots, rate)
            attempt.value += 1


def _push_rarely(queue: SlotQueue, mask: Vector, slots: Vector, rate: Vector) -> None:
    """Appends the slots that `mask` selects, which are seldom any."""
    with when(mask.any(), rarely=True):
        queue.push(mask, slots, rate)


@Kernel
def _draw_with_own_rates(
    work: Work, out: Memory, stream: Stream, given: Broadcast, tables: tuple[Memory, Memory]
) -> None:
    """Fills `out` with draws that each have their own rate. `tables` are those of inversion."""
    rates, tile = Memory.local(BUFFER_SIZE, F64), _Tile(stream)
    small, large, unsure = (SlotQueue(values=1) for _ in range(3))
    for unit in work:
        start = unit * TILE
        stop = minimum(out.size - start, TILE)
        given.read(rates, constant(0, I64), start, stop)
        # Unused slots get NaN, which no queue takes.
        rates[stop] = full(math.nan, F64)
        for slot in loop(0, stop, LANES):
            slots, rate = slot.astype(I32) + lane_numbers(I32), rates.load(slot)
            small.push(rate < _MIN_REJECTION_RATE, slots, rate)
            is_huge = rate >= _MAX_ESTIMATED_RATE
            large.push((rate >= _MIN_REJECTION_RATE) & ~is_huge, slots, rate)
            _push_rarely(unsure, is_huge, slots, rate)
            for line in range(0, LANES, out.per_cache_line):
                out.prefetch(start + slot + line)
            for line in range(0, LANES, given.values.per_cache_line):
                given.values.prefetch(minimum(start + TILE + slot, given.values.size) + line)
        tile.invert(small, stream.offset + start, tables)
        tile.estimate_rejection(large, unsure, stream.offset + start)
        tile.reject(unsure, stream.offset + start)

        for slot in loop(0, stop, LANES):
            whole, step = floor(rates.load(slot)), tile.steps.load(slot)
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
    _draw_with_own_rates(-(-out.size // TILE), 8, out, stream, rates, _INVERSION_TABLES)


@helper("random_poisson", screens=True)
def _poisson(
    shape: Array, rate: Array, *, dtype: DType | None, seed: int, offset: int, out: Array
) -> None:
    stream, limit = Stream.of(StreamId.POISSON, seed, offset), highest_poisson_rate(out.dtype)
    if rate.ndim == 0 and (value := float(rate)) <= HIGHEST_TABULATED_RATE:
        if not 0 <= value <= limit:
            raise BadValueFound
        draw_with_one_rate(out, stream, value)
    else:
        if _find_bad_rate(-(-rate.size // LANES), 2**18 // LANES, rate, limit):
            raise BadValueFound
        draw_with_own_rates(out, stream, rate)
