"""Marsaglia and Tsang's rejection method (2000), under every sampler that is built on gamma draws.

A tile's first attempts are made in order. The few that fail are packed and tried again together.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sdops.core.dtypes import DType
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream, normal_pair
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    I32,
    I64,
    LANES,
    U64,
    Operand,
    Vector,
    constant,
    fma,
    full,
    interleave,
    lane_numbers,
    maximum,
    minimum,
    sqrt,
    where,
)

TILE = 1024
# A block serves two elements.
GROUP = 2 * LANES
ROOM = TILE + 2 * GROUP


def lowest_power(dtype: DType) -> int:
    """No draw survives being multiplied by the exponential of this."""
    return -200 if dtype == F32 else -1500


def tile_count(size: int, offset: int) -> int:
    return -(-(size + offset % 2) // TILE)


def _noise(stream: Stream, blocks: Vector, attempt: Operand, dtype: DType) -> list[Vector]:
    """A normal for each block's even and odd element, then an exponential for each."""
    radial, angular, even, odd = stream.uniforms(blocks, attempt, dtype)
    return [*normal_pair(radial, angular), even.exponential(), odd.exponential()]


def _candidate(normal: Vector, exponential: Vector, alpha: Vector) -> tuple[Vector, Vector, Vector]:
    """A draw, its slack, and whether it is accepted.

    Below 1, the draw is for alpha + 1. Given acceptance, the slack is itself exponential, so it
    stands in for a fresh uniform in gamma(alpha) = gamma(alpha + 1) * u**(1 / alpha).
    """
    d = where(alpha < 1, alpha + 1, alpha) - 1 / 3
    t = normal / (3 * sqrt(d))
    # The test log(u) < x**2 / 2 + d * (1 - v + log(v)), with its cancelling terms taken out.
    slack = fma(elementary.log1p_remainder(t) * d, 3, exponential)
    root = 1 + t
    small_step = fma(d, t * fma(t, t + 3, 3), d)
    gamma = where(abs(t) < 0.25, small_step, d * (root * root * root))
    return gamma, slack, (t > -1) & (slack > 0)


class _Parameter(NamedTuple):
    """One parameter's values over a tile."""

    given: Broadcast
    tile: Memory

    @classmethod
    def of(cls, given: Broadcast, dtype: DType, size: Vector) -> "_Parameter":
        tile = Memory.local(ROOM, dtype)
        for slot in loop(0, minimum(size + 2 * GROUP, ROOM), LANES):
            tile[slot] = given.values[0].splat(LANES)
        return cls(given, tile)

    def read(self, start: Vector, first: Vector, stop: Vector, limit: float) -> Vector:
        """Fill the slots from `first` to `stop`, and say whether any value is out of range."""
        varies = self.given.values.size > 1
        with when(varies):
            self.given.read(self.tile, first, start + first, stop - first)
        valid = Cell(full(1, BOOL))
        for slot in loop(0, where(varies, stop, 1), LANES):
            valid.value &= (self.tile.load(slot) > 0) & (self.tile.load(slot) < limit)
        return (~valid.value).any()


class Tiles:
    """A thread's sampler. Alpha is the first parameter, and each must be below `limit`."""

    def __init__(
        self, given: Sequence[Broadcast], dtype: DType, size: Vector, limit: float = math.inf
    ) -> None:
        self._parameters = [_Parameter.of(each, dtype, size) for each in given]
        self._dtype, self._limit = dtype, limit
        self.invalid = Cell(constant(0, BOOL))

    def draw(
        self,
        stream: Stream,
        tile: Vector,
        finish: Callable[..., Sequence[Vector]],
        outputs: Sequence[Memory],
        origin: Operand = 0,
    ) -> None:
        """Fill one tile of `outputs`, which begin at element `origin` of the op's result.

        `finish` takes a draw, its slack and its parameters, and gives a value for each output.
        """
        dtype, index = self._dtype, stream.offset + origin
        normals, exponentials = Memory.local(ROOM, dtype), Memory.local(ROOM, dtype)
        pending, retried = Memory.local(ROOM, I32), Memory.local(LANES, dtype)
        # A tile begins on a block, so from an odd index its first slot precedes the outputs.
        start = tile * TILE - (index & 1)
        first, stop = maximum(-start, 0), minimum(outputs[0].size - start, TILE)
        first_block = (index.view(U64) >> 1).view(I64) + tile * (TILE // 2)
        for parameter in self._parameters:
            self.invalid.value |= parameter.read(start + origin, first, stop, self._limit)
        stop = where(self.invalid.value, 0, stop)

        for slot in loop(0, stop, GROUP):
            noise = _noise(stream, first_block + (slot >> 1) + lane_numbers(), 0, dtype)
            normals[slot], exponentials[slot] = interleave(*noise[:2]), interleave(*noise[2:])
            # Memory is idle here, so ask for this tile's output and the next one's parameters.
            for line in range(0, GROUP, outputs[0].per_cache_line):
                outputs[0].prefetch(start + slot + line)
                alphas = self._parameters[0].given.values
                alphas.prefetch(minimum(start + origin + slot + line + TILE, alphas.size))

        # Short loops let the processor overlap their rounds, so finishing has one of its own.
        rejected, gammas, slacks = Cell(0), normals, exponentials
        for slot in loop(0, stop, GROUP):
            normal, exponential = normals.load(slot, GROUP), exponentials.load(slot, GROUP)
            alpha = self._parameters[0].tile.load(slot, GROUP)
            gammas[slot], slacks[slot], accepted = _candidate(normal, exponential, alpha)
            slots = slot.astype(I32) + lane_numbers(I32, GROUP)
            again = ~accepted & (slots >= first.astype(I32)) & (slots < stop.astype(I32))
            pending.store_selected(rejected.value, slots, again)
            rejected.value += again.count()
        for slot in loop(0, stop, GROUP):
            given = (gammas, slacks, *(each.tile for each in self._parameters))
            finished = finish(*(each.load(slot, GROUP) for each in given))
            for out, draws in zip(outputs, finished, strict=True):
                out.store_clipped(start + slot, draws)

        attempt = Cell(1)
        with repeat_while(lambda: rejected.value > 0):
            count, rejected.value = rejected.value, 0
            for at in loop(0, count, LANES):
                live = lane_numbers() < count - at
                slots = where(live, pending.load(at), 0)
                noise = _noise(stream, first_block + (slots >> 1).astype(I64), attempt.value, dtype)
                odd = (slots & 1) != 0
                normal, exponential = (where(odd, noise[i + 1], noise[i]) for i in (0, 2))
                values = [each.tile.gather(slots) for each in self._parameters]
                gamma, slack, accepted = _candidate(normal, exponential, values[0])
                for out, draws in zip(outputs, finish(gamma, slack, *values), strict=True):
                    retried[0] = draws
                    for lane in loop(0, minimum(count - at, LANES)):
                        out[start + pending[at + lane].astype(I64)] = retried[lane]
                pending.store_selected(rejected.value, slots, live & ~accepted)
                rejected.value += (live & ~accepted).count()
            attempt.value += 1
