"""CPU helpers for beta and Dirichlet draws, which are gamma draws divided by their sum.

A gamma draw is kept in two parts, as `body * exp(-depth)`. Only differences of depths are ever
exponentiated, so the proportions are right even for concentrations so tiny that all their gamma
draws would underflow.
"""

import math
from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import CONCENTRATION_LIMIT, StreamId, proportion_bounds
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.gamma_tiles import (
    BUFFER_SIZE,
    GROUP,
    TILE,
    GammaSampler,
    underflow_exponent,
)
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch_allocator
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    LANES,
    Vector,
    ceil_div,
    full,
    lane_numbers,
    maximum,
    minimum,
    where,
)
from sdops.registry.catalog import helper

# Depths are stored in multiples of this unit, so that even the smallest alpha's is finite.
_DEPTH_UNIT = 2.0**64
# Weights are scaled by 2 to this power, so that none underflows before its proportion would.
_HEADROOM = 24
# A run of this many elements fits one tile, from any offset.
_RUN = TILE - GROUP


def _body_and_depth(gamma: Vector, slack: Vector, alpha: Vector) -> list[Vector]:
    """Returns the body and the depth of a gamma draw. The depth is 0 unless alpha is below 1."""
    return [gamma, where(alpha < 1, slack / (alpha * _DEPTH_UNIT), 0)]


def _weight(body: Vector, rise: Vector) -> Vector:
    """Returns a draw's weight: the gamma draw times a factor that its whole group shares.

    A group is a beta draw's pair or a Dirichlet draw's row. `rise` is the least depth in the group
    minus this draw's depth.
    """
    p, n = elementary.exp_parts(maximum(rise * _DEPTH_UNIT, underflow_exponent(body.dtype)))
    return elementary.scale_down(body * p, n + _HEADROOM)


def _proportion(weight: Vector, total: Vector, tiny: Vector) -> Vector:
    """Returns `weight / total`, raised to at least `tiny`."""
    # The inner bound changes no result, but a subnormal quotient would be slow.
    return maximum(maximum(weight, total * tiny * 0.5) / total, tiny)


@Kernel
def _draw_beta(
    work: Work,
    out: Memory,
    streams: tuple[Stream, Stream],
    parameters: tuple[Broadcast, Broadcast],
    bounds: tuple[Vector, Vector],
) -> Vector:
    """Fills `out` with beta draws, clamped to `bounds`. Returns True if a parameter is invalid."""
    samplers = [
        GammaSampler([each], out.dtype, out.size, CONCENTRATION_LIMIT) for each in parameters
    ]
    parts = [[Memory.local(BUFFER_SIZE, out.dtype) for _ in range(2)] for _ in samplers]
    for run in work:
        start, size = run * _RUN, minimum(out.size - run * _RUN, _RUN)
        for sampler, stream, own in zip(samplers, streams, parts, strict=True):
            sampler.draw(
                stream, run * 0, _body_and_depth, [each.part(0, size) for each in own], start
            )
        for at in loop(0, size, LANES):
            (a, a_depth), (b, b_depth) = ([each.load(at) for each in own] for own in parts)
            deeper = a_depth > b_depth
            lowered = _weight(where(deeper, a, b), -abs(a_depth - b_depth))
            other = where(deeper, b, a) * 2.0**_HEADROOM
            draws = _proportion(where(deeper, lowered, other), lowered + other, bounds[0])
            out.store_clipped(start + at, minimum(draws, bounds[1]))
    return samplers[0].invalid.value | samplers[1].invalid.value


def _broadcast_row_reduction(
    out: Memory, values: Memory, size: Vector, width: Vector, *, least: bool
) -> None:
    """Fills each row of `out` with that row's minimum in `values` if `least`, or else its sum."""
    identity = math.inf if least else 0
    for row in loop(0, size, width):
        found = Cell(full(identity, values.dtype if least else F64))
        for at in loop(0, width, LANES):
            inside = lane_numbers() < width - at
            vector = where(inside, values.load(row + at), identity).astype(found.value.dtype)
            found.value = minimum(found.value, vector) if least else found.value + vector
        result = found.value.reduce(minimum if least else Vector.__add__)
        for at in loop(0, width, LANES):
            out[row + at] = result.splat(LANES)


@Kernel
def _draw_dirichlet(
    work: Work,
    out: Memory,
    stream: Stream,
    alphas: Broadcast,
    width: Vector,
    unit_size: Vector,
    tiny: Vector,
    bodies: Memory,
    depths: Memory,
    per_row: Memory,
) -> Vector:
    """Fills `out` with rows of Dirichlet draws, and returns True if an alpha is invalid.

    A unit of work is `unit_size` elements, in whole rows. The last three arrays are scratch.
    """
    sampler = GammaSampler([alphas], out.dtype, out.size, CONCENTRATION_LIMIT)
    for unit in work:
        start = unit * unit_size
        size = minimum(out.size - start, unit_size)
        for tile in loop(0, ceil_div(size + (stream.offset + start & 1), TILE)):
            sampler.draw(
                stream, tile, _body_and_depth, [bodies.part(0, size), depths.part(0, size)], start
            )
        _broadcast_row_reduction(per_row, depths, size, width, least=True)
        for at in loop(0, size, LANES):
            bodies[at] = _weight(bodies.load(at), per_row.load(at) - depths.load(at))
        _broadcast_row_reduction(per_row, bodies, size, width, least=False)
        own = out.part(start, size)
        for at in loop(0, size, LANES):
            own.store_clipped(at, _proportion(bodies.load(at), per_row.load(at), tiny))
    return sampler.invalid.value


@helper("random_beta", screens=True)
def _beta(
    shape: Array, alpha: Array, beta: Array, *, seed: int, offset: int, out: Array, **_: Any
) -> None:
    streams = Stream.of(StreamId.BETA, seed, offset), Stream.of(StreamId.BETA_REST, seed, offset)
    parameters = Broadcast.of(alpha, out.shape), Broadcast.of(beta, out.shape)
    runs, bounds = ceil_div(out.size, _RUN), proportion_bounds(out.dtype)
    if _draw_beta(runs, 16, out, streams, parameters, bounds):
        raise BadValueFound


@helper("random_dirichlet", screens=True)
def _dirichlet(shape: Array, alpha: Array, *, seed: int, offset: int, out: Array, **_: Any) -> None:
    width = out.shape[-1]
    unit_size = max(_RUN // width, 1) * width
    stream, alphas = Stream.of(StreamId.DIRICHLET, seed, offset), Broadcast.of(alpha, out.shape)
    tiny = proportion_bounds(out.dtype)[0]
    units, grain = ceil_div(out.size, unit_size), 32 * TILE // unit_size
    size, real = min(unit_size, out.size) + LANES, dtypes.working_dtype(out.dtype)
    allocate = scratch_allocator(units, grain, size)
    room = allocate(size, real), allocate(size, real), allocate(size, real)
    if _draw_dirichlet(units, grain, out, stream, alphas, width, unit_size, tiny, *room):
        raise BadValueFound
