"""The CPU helper for `random_negative_binomial`: Poisson draws whose rates are gamma draws."""

import math
import sys

import numpy as np

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_poisson_rate
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.gamma import finish_gamma
from sdops.helpers.cpu.random.gamma_tiles import BUFFER_SIZE, TILE, GammaSampler, tile_count
from sdops.helpers.cpu.random.poisson import draw_with_own_rates
from sdops.helpers.cpu.simd.control import loop, report_fault
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    LANES,
    Vector,
    constant,
    first_lanes,
    maximum,
    minimum,
    sqrt,
)
from sdops.registry.catalog import helper


def _screen(
    parameters: tuple[Broadcast, Broadcast], start: Vector, count: Vector, limit: Vector
) -> None:
    """Reports a fault if, in a tile, a probability is above 1 or a rate might pass `limit`."""
    tiles = [Memory.local(BUFFER_SIZE, F64) for _ in parameters]
    for given, tile in zip(parameters, tiles, strict=True):
        given.read(tile, constant(0, I64), start, count)
    for slot in loop(0, count, LANES):
        n, p = maximum(tiles[0].load(slot), 1), tiles[1].load(slot)
        valid = (p <= 1) & ((n + 10 * sqrt(n) + 50) * (1 - p) <= limit * p)
        report_fault(first_lanes(count - slot) & ~valid)


@Kernel
def _draw_rates(
    work: Work,
    rates: Memory,
    stream: Stream,
    parameters: tuple[Broadcast, Broadcast],
    period: Vector,
    limit: Vector,
) -> Vector:
    """Fills `rates`, and returns True if a parameter is invalid.

    The parameters, successes and probability, repeat after `period` elements.
    """

    def finish(gamma: Vector, slack: Vector, n: Vector, p: Vector) -> list[Vector]:
        (draw,) = finish_gamma(constant(sys.float_info.min, F64), gamma, slack, n, constant(1, F64))
        return [minimum(draw * ((1 - p) / p), limit)]

    sampler = GammaSampler(parameters, F64, rates.size)
    for tile in work:
        _screen(parameters, tile * TILE, maximum(minimum(period - tile * TILE, TILE), 0), limit)
        sampler.draw(stream, tile, finish, [rates])
    return sampler.invalid.value


@helper("random_negative_binomial", screens=True)
def _negative_binomial(
    shape: Array,
    successes: Array,
    probability: Array,
    *,
    dtype: DType,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    rates = out.view(F64) if out.itemsize == F64.itemsize else np.empty(out.shape, F64)
    stream = Stream.of(StreamId.NEGATIVE_BINOMIAL_RATE, seed, offset)
    parameters = Broadcast.of(successes, out.shape), Broadcast.of(probability, out.shape)
    period, limit = math.prod(out.shape[shape.size :]), highest_poisson_rate(dtype)
    if _draw_rates(tile_count(out.size, offset), 16, rates, stream, parameters, period, limit):
        raise BadValueFound
    draw_with_own_rates(out, Stream.of(StreamId.NEGATIVE_BINOMIAL, seed, offset), rates)
