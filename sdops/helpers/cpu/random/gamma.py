"""Gamma draws by Marsaglia and Tsang's rejection method (2000).

A tile's first attempts are made in order. The few that fail are packed and tried again together.
"""

import math
from typing import NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream, normal_pair
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    I32,
    I64,
    LANES,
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
from sdops.helpers.sampling import StreamId, smallest_gamma_draw
from sdops.registry.catalog import helper
from sdops.registry.op import SuspectInput

_TILE = 1024
# A block serves two elements.
_GROUP = 2 * LANES
_ROOM = _TILE + 2 * _GROUP


def _noise(stream: Stream, blocks: Vector, attempt: Operand, dtype: DType) -> list[Vector]:
    """A normal for each block's even and odd element, then an exponential for each."""
    radial, angular, even, odd = stream.uniforms(blocks, attempt, dtype)
    return [*normal_pair(radial, angular), even.exponential(), odd.exponential()]


def _candidate(
    normal: Vector, exponential: Vector, alpha: Vector, beta: Vector, tiny: Vector
) -> tuple[Vector, Vector]:
    """A draw, and whether it is accepted."""
    boosted = alpha < 1
    d = where(boosted, alpha + 1, alpha) - 1 / 3
    t = normal / (3 * sqrt(d))
    # The test log(u) < x**2 / 2 + d * (1 - v + log(v)), with its cancelling terms taken out.
    slack = fma(elementary.log1p_remainder(t) * d, 3, exponential)
    accepted = (t > -1) & (slack > 0)

    root = 1 + t
    small_step = fma(d, t * fma(t, t + 3, 3), d)
    gamma = where(abs(t) < 0.25, small_step, d * (root * root * root))
    draw = Cell(gamma / beta)
    with when(boosted.any()):
        # Given acceptance, the slack is itself exponential, so it stands in for a fresh uniform
        # in gamma(alpha) = gamma(alpha + 1) * u**(1 / alpha).
        lowest = -200 if alpha.dtype == F32 else -1500
        p, n = elementary.exp_parts(maximum(-slack / alpha, lowest))
        scaled = draw.value * p
        representable = elementary.exponent_field(scaled) + n > 0
        shrunk = where(representable, elementary.add_exponent(scaled, n), 0)
        draw.value = where(boosted, shrunk, draw.value)
        with when((scaled == math.inf).any(), rarely=True):
            # A tiny beta overflowed the quotient, which 2**n may bring back into range.
            m, e = elementary.frexp(beta)
            rescued = elementary.ldexp(gamma / m * p, n - e)
            draw.value = where(boosted & (scaled == math.inf), rescued, draw.value)
    return maximum(draw.value, tiny), accepted


class _Parameter(NamedTuple):
    """One parameter's values over a tile."""

    given: Broadcast
    tile: Memory

    @classmethod
    def of(cls, given: Broadcast, dtype: DType, size: Vector) -> "_Parameter":
        tile = Memory.local(_ROOM, dtype)
        for slot in loop(0, minimum(size + 2 * _GROUP, _ROOM), LANES):
            tile[slot] = given.values[0].splat(LANES)
        return cls(given, tile)

    def read(self, start: Vector, first: Vector, stop: Vector) -> Vector:
        """Fill the slots from `first` to `stop`, and say whether any value is out of range."""
        varies = self.given.values.size > 1
        with when(varies):
            self.given.read(self.tile, first, start + first, stop - first)
        valid = Cell(full(1, BOOL))
        for slot in loop(0, where(varies, stop, 1), LANES):
            valid.value &= (self.tile.load(slot) > 0) & (self.tile.load(slot) < math.inf)
        return (~valid.value).any()


@Kernel
def _draw(
    work: Work, out: Memory, stream: Stream, alphas: Broadcast, betas: Broadcast, tiny: Vector
) -> Vector:
    dtype = out.dtype
    alpha, beta = (_Parameter.of(given, dtype, out.size) for given in (alphas, betas))
    normals, exponentials = Memory.local(_ROOM, dtype), Memory.local(_ROOM, dtype)
    pending, retried = Memory.local(_ROOM, I32), Memory.local(_ROOM, dtype)
    invalid = Cell(constant(0, BOOL))

    for unit in work:
        # A tile begins on a block, so with an odd offset its first slot precedes the output.
        start = unit * _TILE - stream.offset % 2
        first, stop = maximum(-start, 0), minimum(out.size - start, _TILE)
        first_block = stream.offset // 2 + unit * (_TILE // 2)
        invalid.value |= alpha.read(start, first, stop) | beta.read(start, first, stop)
        stop = where(invalid.value, 0, stop)

        for slot in loop(0, stop, _GROUP):
            noise = _noise(stream, first_block + (slot >> 1) + lane_numbers(), 0, dtype)
            normals[slot], exponentials[slot] = interleave(*noise[:2]), interleave(*noise[2:])

        rejected = Cell(0)
        for slot in loop(0, stop, _GROUP):
            tiles = (normals, exponentials, alpha.tile, beta.tile)
            normal, exponential, shape, rate = (tile.load(slot, _GROUP) for tile in tiles)
            draws, accepted = _candidate(normal, exponential, shape, rate, tiny)
            out.store_clipped(start + slot, draws)
            slots = slot.astype(I32) + lane_numbers(I32, _GROUP)
            again = ~accepted & (slots >= first.astype(I32)) & (slots < stop.astype(I32))
            pending.store_selected(rejected.value, slots, again)
            rejected.value += again.count()

        attempt = Cell(1)
        with repeat_while(lambda: rejected.value > 0):
            count, rejected.value = rejected.value, 0
            for at in loop(0, count, LANES):
                live = lane_numbers() < count - at
                slots = where(live, pending.load(at), 0)
                noise = _noise(stream, first_block + (slots >> 1).astype(I64), attempt.value, dtype)
                odd = (slots & 1) != 0
                normal, exponential = (where(odd, noise[i + 1], noise[i]) for i in (0, 2))
                retried[0], accepted = _candidate(
                    normal, exponential, alpha.tile.gather(slots), beta.tile.gather(slots), tiny
                )
                for lane in loop(0, minimum(count - at, LANES)):
                    out[start + pending[at + lane].astype(I64)] = retried[lane]
                pending.store_selected(rejected.value, slots, live & ~accepted)
                rejected.value += (live & ~accepted).count()
            attempt.value += 1
    return invalid.value


@helper("random_gamma", screens=True)
def _gamma(
    shape: Array,
    alpha: Array,
    beta: Array | None,
    *,
    dtype: DType | None,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    given = (alpha, np.ones((), alpha.dtype) if beta is None else beta)
    parameters = [Broadcast.of(each, out.shape) for each in given]
    tiny = smallest_gamma_draw(out.dtype)
    stream = Stream.of(StreamId.GAMMA, seed, offset)
    tiles = -(-(out.size + offset % 2) // _TILE)
    if _draw(tiles, 32, target(out), stream, *parameters, tiny):
        raise SuspectInput
