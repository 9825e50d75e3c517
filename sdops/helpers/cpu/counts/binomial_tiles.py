"""The binomial sampler behind the binomial and multinomial ops, which works a tile at a time.

A low mean uses inversion, term by term, and a high mean uses Hörmann's transformed rejection
method, BTRS (1993). A slot is an index within a tile.
"""

import math
from collections.abc import Callable
from functools import partial

from sdops.helpers.common.random import INVERSE_FACTORIALS
from sdops.helpers.cpu.counts.inversion import Subtract, invert
from sdops.helpers.cpu.random.poisson import stirling_correction, surprise
from sdops.helpers.cpu.random.slot_queue import BUFFER_SIZE, SlotQueue
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, repeat_while
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    U32,
    Operand,
    Vector,
    floor,
    fma,
    lane_numbers,
    sqrt,
    where,
)

# Means from this one up use rejection, and lower means use inversion.
MIN_REJECTION_MEAN = 32.0

# Returns the two uniforms of an attempt, given a vector of slots and the attempt's number.
Uniforms = Callable[[Vector, Operand], tuple[Vector, Vector]]


def _rounded_and_rest(count: Vector) -> tuple[Vector, Vector]:
    """Returns an int64 count as the nearest float64, and what the rounding lost."""
    high, low = (count >> 32).astype(I32).astype(F64) * 2.0**32, count.astype(U32).astype(F64)
    rounded = high + low
    return rounded, (high - rounded) + low


def chance_of_none(n: Vector, p: Vector) -> Vector:
    """Returns `(1 - p)**n`, accurately even if p is too small to change 1."""
    m, e = elementary.split_near_one(1 - p)
    log = elementary.log_from_parts(where(e == 0, -p, m - 1), e)
    return elementary.add_exponent(*elementary.exp_parts(n * log))


def draw_by_inversion(
    n: Vector,
    p: Vector,
    first_term: Vector,
    uniforms: Callable[[Operand], tuple[Vector, Vector]],
    inverse_factorials: Memory,
) -> Vector:
    """Returns a vector of int64 draws for low means. The parameters may be scalars.

    `first_term` is `chance_of_none(n, p)`, and `uniforms` gives those of a numbered attempt.
    """

    def start() -> Subtract:
        power, trials = Cell(first_term), Cell(n)

        def subtract(left: Vector, k: Vector) -> Vector:
            left = fma(-power.value, inverse_factorials[k], left)
            power.value *= trials.value * odds
            trials.value -= 1
            return left

        return subtract

    odds = p / (1 - p)
    return invert(uniforms, start, len(INVERSE_FACTORIALS))


class _Candidate:
    """A BTRS candidate, drawn from the hat function by the uniform u, and its acceptance tests.

    `part` is the exact mean less `floor(n * p)`. The paper compares a candidate's probability with
    the mode's. Here it is computed outright, so the hat's height and the squeeze are our own.
    """

    def __init__(self, n: Vector, p: Vector, part: Vector, u: Vector) -> None:
        self._n, self._mean, self._part, self._centred = n, n * p, part, u - 0.5
        self._deviation = sqrt(self._mean * (1 - p))
        self._b = fma(self._deviation, 2.53, 1.15)
        self._a = fma(self._b, 0.0248, fma(p, 0.01, -0.0873))
        self._steepness = 1 / (0.5 - abs(self._centred))
        # `step` is the candidate minus floor(n * p), which stays exact at any n.
        slope = fma(2 * self._a, self._steepness, self._b)
        self.step = floor(fma(slope, self._centred, part + 0.5))

    def surely_accepts(self, v: Vector) -> Vector:
        """True where the squeeze, a cheap test, shows that `accepts` would be true."""
        return (abs(self._centred) <= 0.43) & ((0.92 - v) * self._b >= 3.9)

    def accepts(self, v: Vector) -> Vector:
        """True where the full test accepts the candidate, given the second uniform v."""
        n, mean, excess = self._n, self._mean, self.step - self._part
        wins, losses = floor(mean) + self.step, (n - floor(mean)) - self.step
        # A binomial probability is the product of Poisson probabilities of the wins and the losses,
        # over that of n. Unlike logarithms of factorials, these stay small at any n.
        minus_log_p = (
            surprise(wins, mean, excess / mean) + surprise(losses, n - mean, -excess / (n - mean))
        ) - stirling_correction(n)
        scale = where(wins * losses == 0, 1, sqrt(wins * losses * (2 * math.pi) / n))
        hat = self._b * fma(self._a, self._steepness * self._steepness, self._b)
        level = v * fma(self._b, 1.125, 1.55) * scale / hat
        # No v is small enough to accept a count 16 standard deviations from the mean.
        possible = (wins >= 0) & (losses >= 0) & (abs(excess) < 16 * self._deviation)
        return possible & (elementary.log(level) <= -minus_log_p)


class BinomialSampler:
    """One thread's binomial sampler, for probabilities up to 1/2.

    For each tile, call `add` for each vector of slots, then `draw`, and then `drawn`.
    """

    def __init__(self, inverse_factorials: Memory) -> None:
        self._inverse_factorials = inverse_factorials
        # A draw is held in two parts: floor(n * p), and its step from there.
        self._wholes, self._steps = (Memory.local(BUFFER_SIZE, F64) for _ in range(2))
        self._answers = Memory.local(BUFFER_SIZE, F64)
        self._small, self._large = SlotQueue(values=2), SlotQueue(values=3)
        self._needs_full_test = SlotQueue(values=5)

    def add(self, slot: Vector, live: Vector, count: Vector, p: Vector) -> None:
        """Asks for draws in the `live` lanes of the vector at `slot`. `count` is int64."""
        n, rest = _rounded_and_rest(count)
        slots, mean = slot.astype(I32) + lane_numbers(I32), n * p
        is_small = mean < MIN_REJECTION_MEAN
        self._wholes[slot] = where(is_small, 0, floor(mean))
        self._small.push(live & is_small, slots, n, p)
        part = (mean - floor(mean)) + fma(rest, p, fma(n, p, -mean))
        self._large.push(live & ~is_small, slots, n, p, part)

    def draw(self, uniforms: Uniforms) -> None:
        """Makes all the draws that were asked for."""
        self._draw_small(uniforms)
        self._draw_large(uniforms)

    def drawn(self, slot: Vector) -> Vector:
        """Returns the int64 draws of the vector at `slot`."""
        return self._wholes.load(slot).astype(I64) + self._steps.load(slot).astype(I64)

    def _draw_small(self, uniforms: Uniforms) -> None:
        for at, _, slots, n, p in self._small.drain_and_scatter(self._steps, self._answers):
            inputs = n, p, chance_of_none(n, p), partial(uniforms, slots), self._inverse_factorials
            self._answers[at] = draw_by_inversion(*inputs).astype(I32)

    def _draw_large(self, uniforms: Uniforms) -> None:
        large, unsure, attempt = self._large, self._needs_full_test, Cell(0)
        with repeat_while(lambda: large.length.value > 0):
            for at, live, slots, n, p, part in large.drain_and_scatter(self._steps, self._answers):
                u, v = uniforms(slots, attempt.value)
                candidate = _Candidate(n, p, part, u)
                self._answers[at] = candidate.step
                unsure.push(live & ~candidate.surely_accepts(v), slots, n, p, part, u, v)
            for _, live, slots, n, p, part, u, v in unsure.drain():
                large.push(live & ~_Candidate(n, p, part, u).accepts(v), slots, n, p, part)
            attempt.value += 1
