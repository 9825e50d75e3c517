"""CPU helpers for uniform, normal, exponential and Bernoulli draws.

These samplers turn random words directly into values, with no search or rejection. A float
sampler's `draw` returns four vectors, one for each word of the given Philox blocks.
"""

from functools import cache
from typing import Any, NamedTuple

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.random import StreamId, uniform_constants
from sdops.helpers.cpu.masks import draw_mask
from sdops.helpers.cpu.philox import LOW_HALVES, Stream, normal_pair
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    LANES,
    U64,
    Vector,
    fma,
    interleave,
    lane_numbers,
    minimum,
    multiply_wide,
)
from sdops.registry.catalog import helper

_PER_BLOCK = 4
_UNIT_SIZE = _PER_BLOCK * LANES
_GRAIN = 2**16


class _Uniform(NamedTuple):
    """A sampler of `(low + u * span) * scale` for u in [0, 1), capped at `highest`."""

    low: Any
    span: Any
    scale: Any
    highest: Any

    def draw(self, stream: Stream, blocks: Vector, dtype: DType) -> list[Vector]:
        words = stream.words(blocks)
        if dtype == F32:
            units = [(word >> 8).view(I32).astype(dtype) * 2.0**-24 for word in words]
        else:
            units = [
                (high.astype(dtype) + (low >> 11).astype(dtype) * 2.0**-21) * 2.0**-32
                for high, low in zip(words, stream.words(blocks, LOW_HALVES), strict=True)
            ]
        return [minimum(fma(u, self.span, self.low) * self.scale, self.highest) for u in units]


class _Normal(NamedTuple):
    """A sampler of normal draws, by the Box-Muller transform."""

    mean: Any
    stddev: Any

    def draw(self, stream: Stream, blocks: Vector, dtype: DType) -> list[Vector]:
        a, b, c, d = stream.uniforms(blocks, 0, dtype)
        return [fma(z, self.stddev, self.mean) for z in (*normal_pair(a, b), *normal_pair(c, d))]


class _Exponential(NamedTuple):
    """A sampler of `-log(u) / rate`, capped at `highest`."""

    rate: Any
    highest: Any

    def draw(self, stream: Stream, blocks: Vector, dtype: DType) -> list[Vector]:
        uniforms = stream.uniforms(blocks, 0, dtype)
        return [minimum(u.exponential() / self.rate, self.highest) for u in uniforms]


@Kernel
def _draw_floats(
    work: Work, out: Memory, stream: Stream, sampler: _Uniform | _Normal | _Exponential
) -> None:
    """Fills `out` with the sampler's draws, four from each Philox block."""
    sampler = type(sampler)(*(each.astype(out.dtype) for each in sampler))
    for unit in work:
        blocks = stream.offset // _PER_BLOCK + unit * LANES + lane_numbers()
        a, b, c, d = sampler.draw(stream, blocks, out.dtype)
        start = unit * _UNIT_SIZE - stream.offset % _PER_BLOCK
        out.store_clipped(start, interleave(interleave(a, c), interleave(b, d)))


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


def _fill_floats(out: Array, stream: Stream, sampler: _Uniform | _Normal | _Exponential) -> None:
    units = -(-(out.size + stream.offset % _PER_BLOCK) // _UNIT_SIZE)
    _draw_floats(units, _GRAIN // _UNIT_SIZE, out, stream, sampler)


@helper("randomuniform")
def _uniform(
    shape: Array,
    low: Array | None,
    high: Array | None,
    *,
    dtype: DType | None,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    stream = Stream.of(StreamId.UNIFORM, seed, offset)
    constants = uniform_constants(low, high, out.dtype)
    if dtypes.is_integer(out.dtype):
        _draw_integers(-(-out.size // LANES), _GRAIN // LANES, out, stream, *constants)
    else:
        _fill_floats(out, stream, _Uniform(*constants))


@helper("random_normal")
def _normal(
    shape: Array, *, mean: float, stddev: float, dtype: DType, seed: int, offset: int, out: Array
) -> None:
    _fill_floats(out, Stream.of(StreamId.NORMAL, seed, offset), _Normal(mean, stddev))


@cache
def _highest(dtype: DType) -> float:
    return float(dtypes.finfo(dtype).max)


@helper("random_exponential")
def _exponential(
    shape: Array, *, rate: float, dtype: DType, seed: int, offset: int, out: Array
) -> None:
    sampler = _Exponential(rate, _highest(dtype))
    _fill_floats(out, Stream.of(StreamId.EXPONENTIAL, seed, offset), sampler)


@helper("random_bernoulli")
def _bernoulli(shape: Array, *, p: float, dtype: DType, seed: int, offset: int, out: Array) -> None:
    draw_mask(out, Stream.of(StreamId.BERNOULLI, seed, offset), p)
