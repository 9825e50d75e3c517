"""The CPU helper for `random_negative_binomial`.

A low mean with a short tail uses inversion, term by term. Any other draw is a Poisson draw whose
rate is a gamma draw.
"""

import math
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_poisson_rate
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.counts.inversion import Subtract, invert
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.gamma import finish_gamma
from sdops.helpers.cpu.random.gamma_tiles import GammaSampler, tile_count
from sdops.helpers.cpu.random.poisson import draw_with_own_rates, uniform_pair
from sdops.helpers.cpu.random.slot_queue import BUFFER_SIZE, TILE
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, report_fault, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    LANES,
    Vector,
    constant,
    first_lanes,
    fma,
    lane_numbers,
    maximum,
    minimum,
    sqrt,
    where,
)
from sdops.registry.catalog import helper

_MAX_TERMS = 1024
# The number of successes, and the probability.
_Parameters = tuple[Broadcast, Broadcast]


def _is_inverted(n: Vector, p: Vector) -> Vector:
    """True where the mean is below 32, and the tail falls fast enough for few terms to cover it."""
    return (n * (1 - p) < 32 * p) & (p >= 1 / 16)


def _vectors(
    work: Work, parameters: _Parameters, size: Vector
) -> Iterator[tuple[Vector, Vector, Vector, Vector]]:
    """Yields (index, mask of live lanes, successes, probabilities) for this thread's tiles."""
    tiles = [Memory.local(BUFFER_SIZE, F64) for _ in parameters]
    for unit in work:
        start, stop = unit * TILE, minimum(size - unit * TILE, TILE)
        for given, tile in zip(parameters, tiles, strict=True):
            given.read(tile, constant(0, I64), start, stop)
        for slot in loop(0, stop, LANES):
            yield start + slot, first_lanes(stop - slot), tiles[0].load(slot), tiles[1].load(slot)


@Kernel
def _screen(
    work: Work, methods: Memory, parameters: _Parameters, pairs: Vector, limit: Vector
) -> None:
    """Reports a fault if a pair of parameters is invalid, or its rate might pass `limit`.

    It sets `methods[0]` if any pair needs a gamma draw, and `methods[1]` if any is inverted.
    """
    for _, live, n, p in _vectors(work, parameters, pairs):
        raised, is_inverted = maximum(n, 1), _is_inverted(n, p)
        fits = (raised + 10 * sqrt(raised) + 50) * (1 - p) <= limit * p
        report_fault(live & ~((n > 0) & (n < math.inf) & (p > 0) & (p <= 1) & fits))
        for at, needs in enumerate((~is_inverted, is_inverted)):
            with when((live & needs).any() & (methods[at] == 0)):
                methods[at] = 1


@Kernel
def _draw_rates(
    work: Work, rates: Memory, stream: Stream, parameters: _Parameters, limit: Vector
) -> None:
    """Fills `rates` with gamma draws times `(1 - p) / p`, capped at `limit`."""

    def finish(gamma: Vector, slack: Vector, n: Vector, p: Vector) -> list[Vector]:
        (draw,) = finish_gamma(constant(sys.float_info.min, F64), gamma, slack, n, constant(1, F64))
        return [minimum(draw * ((1 - p) / p), limit)]

    sampler = GammaSampler(parameters, F64, rates.size)
    for tile in work:
        sampler.draw(stream, tile, finish, [rates])


def _subtract_terms(n: Vector, p: Vector, first_term: Vector) -> Subtract:
    """Returns a function that takes the probability of each count in turn from a uniform."""
    term, rise = Cell(first_term), n * (1 - p)

    def subtract(left: Vector, k: Vector) -> Vector:
        left -= term.value
        term.value *= fma(k.astype(F64), 1 - p, rise) * (1 / (k + 1).astype(F64))
        return left

    return subtract


@Kernel
def _draw_by_inversion(
    work: Work, out: Memory, stream: Stream, parameters: _Parameters, *, is_one_pair: bool
) -> None:
    """Overwrites the elements of `out` that are drawn by inversion."""
    one_pair = [each.values[0].astype(F64) for each in parameters]
    for at, live, *given in _vectors(work, parameters, out.size):
        # With scalars, LLVM hoists the first term out of the loop.
        n, p = one_pair if is_one_pair else given
        is_inverted = _is_inverted(n, p) if is_one_pair else live & _is_inverted(n, p)
        with when(is_inverted.any()):
            # The other lanes get a distribution that is all at 0.
            n, p = where(is_inverted, n, 1), where(is_inverted, p, 1)
            first_term = elementary.add_exponent(*elementary.exp_parts(n * elementary.log(p)))
            uniforms = partial(uniform_pair, stream, stream.offset + at + lane_numbers())
            draws = invert(uniforms, partial(_subtract_terms, n, p, first_term), _MAX_TERMS)
            kept = 0 if is_one_pair else out.load_clipped(at)
            out.store_clipped(at, where(is_inverted, draws.astype(out.dtype), kept))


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
    parameters = Broadcast.of(successes, out.shape), Broadcast.of(probability, out.shape)
    pairs, limit = math.prod(out.shape[shape.size :]), highest_poisson_rate(dtype)
    methods = np.zeros(2, np.uint8)
    if _screen(-(-pairs // TILE), 64, methods, parameters, pairs, limit):
        raise BadValueFound
    needs_gamma, needs_inversion = methods.tolist()
    stream = Stream.of(StreamId.NEGATIVE_BINOMIAL, seed, offset)
    if needs_gamma:
        rates = out.view(F64) if out.itemsize == F64.itemsize else np.empty(out.shape, F64)
        rate_stream = Stream.of(StreamId.NEGATIVE_BINOMIAL_RATE, seed, offset)
        _draw_rates(tile_count(out.size, offset), 16, rates, rate_stream, parameters, limit)
        draw_with_own_rates(out, stream, rates)
    if needs_inversion:
        tiles = -(-out.size // TILE)
        _draw_by_inversion(tiles, 8, out, stream, parameters, is_one_pair=pairs == 1)
