"""CPU helpers for uniform, normal, exponential and Bernoulli draws.

These samplers turn random words directly into values, with no search or rejection.
"""

from functools import cache
from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.distributions import or_default
from sdops.helpers.common.random import StreamId, uniform_constants
from sdops.helpers.cpu import transforms
from sdops.helpers.cpu.masks import draw_mask
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, U64, Vector, lane_numbers, multiply_wide
from sdops.registry.catalog import helper

_GRAIN = 2**16


@Kernel
def _draw_integers(work: Work, out: Memory, stream: Stream, low: Vector, span: Vector) -> None:
    """Fills `out` with uniform integers in [low, low + span), one from each Philox block."""
    highs, lows, values = (Memory.local(LANES, U64) for _ in range(3))
    for unit in work:
        highs[0], lows[0] = stream.wide_words(stream.offset + unit * LANES + lane_numbers())
        for lane in loop(0, LANES):
            # The integer part of `span` times a 128-bit random fraction.
            whole, part = multiply_wide(highs[lane], span)
            carry = part + multiply_wide(lows[lane], span)[0] < part
            values[lane] = low + whole + carry.astype(U64)
        out.store_clipped(unit * LANES, values.load(0))


@helper("randomuniform", screens=True)
def _uniform(
    shape: Array, *bounds: Any, low: Any, high: Any, seed: int, offset: int, out: Array, **_: Any
) -> None:
    if low is not None or high is not None:
        bounds = or_default(low, 0.0), or_default(high, 1.0)
        transforms.draw(out, StreamId.UNIFORM, seed, offset, *bounds)
        return
    stream = Stream.of(StreamId.UNIFORM, seed, offset)
    constants = uniform_constants(bounds[0], bounds[1], out.dtype)
    if dtypes.is_integer(out.dtype):
        _draw_integers(-(-out.size // LANES), _GRAIN // LANES, out, stream, *constants)
    else:
        transforms.fill(out, stream, transforms.FixedUniform(*constants))


@helper("random_normal", screens=True)
def _normal(
    shape: Array,
    *,
    loc: Array | None,
    scale: Array | None,
    mean: float,
    stddev: float,
    dtype: DType,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    parameters = or_default(loc, mean), or_default(scale, stddev)
    transforms.draw(out, StreamId.NORMAL, seed, offset, *parameters)


@cache
def _highest(dtype: DType) -> float:
    return float(dtypes.finfo(dtype).max)


@helper("random_exponential", screens=True)
def _exponential(
    shape: Array, *, scale: Any, rate: float, dtype: DType, seed: int, offset: int, out: Array
) -> None:
    if scale is None:
        sampler = transforms.FixedExponential(rate, _highest(dtype))
        transforms.fill(out, Stream.of(StreamId.EXPONENTIAL, seed, offset), sampler)
    else:
        transforms.draw(out, StreamId.EXPONENTIAL, seed, offset, scale)


@helper("random_bernoulli")
def _bernoulli(shape: Array, *, p: float, dtype: DType, seed: int, offset: int, out: Array) -> None:
    draw_mask(out, Stream.of(StreamId.BERNOULLI, seed, offset), p)
