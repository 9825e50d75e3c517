"""The kernel of the samplers that turn random words directly into draws, with no rejection.

A sampler is a NamedTuple of its parameters. In the kernel each is a scalar, or a vector with a
value for each draw. The sampler's `draw` makes four draws from each of the given Philox blocks, and
`is_valid` tests its parameters. Without that, the last one is a scale, which must not be negative.

docs/randomness.md is the specification. No edit here may change a bit of any result.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.core.seeds import as_signed
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import LOW_HALVES, Stream, normal_pair, on_circle
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    F64,
    I32,
    I64,
    LANES,
    U64,
    Vector,
    constant,
    floor,
    fma,
    full,
    interleave,
    lane_numbers,
    maximum,
    minimum,
    sqrt,
    where,
)

_PER_BLOCK = 4
# The draws that one vector of Philox blocks makes.
_GROUP = _PER_BLOCK * LANES
# The draws whose parameters are read at a time.
_TILE = 1024
_TILES_PER_THREAD = 32
_WORD_MASK = 2**32 - 1
# From this high word up, an exponential draw is below 8.4, and its low word moves it by less than
# 2^-21. The margin covers that and float32's roundings, which together stay below 4e-6.
_MIN_ESTIMATED_WORD, _MARGIN = 2**20, 2.0**-17


def _in_order(members: Sequence[Vector]) -> Vector:
    """Returns the blocks' first to fourth members as one vector, block after block."""
    a, b, c, d = members
    return interleave(interleave(a, c), interleave(b, d))


def _units(stream: Stream, blocks: Vector, dtype: DType) -> Vector:
    """Returns evenly spaced uniform draws on [0, 1)."""
    high = stream.words_in_order(blocks)
    if dtype == F32:
        return (high >> 8).view(I32).astype(dtype) * 2.0**-24
    low = stream.words_in_order(blocks, LOW_HALVES)
    return (high.astype(dtype) + (low >> 11).astype(dtype) * 2.0**-21) * 2.0**-32


def _normals(stream: Stream, blocks: Vector, dtype: DType) -> Vector:
    a, b, c, d = stream.uniforms(blocks, 0, dtype)
    return _in_order([*normal_pair(a, b), *normal_pair(c, d)])


def _exponentials(stream: Stream, blocks: Vector, dtype: DType) -> Vector:
    return _in_order([u.exponential() for u in stream.uniforms(blocks, 0, dtype)])


def _with_random_signs(magnitudes: Vector, stream: Stream, blocks: Vector) -> Vector:
    return where(stream.words_in_order(blocks, 1) >= 2**31, -magnitudes, magnitudes)


class FixedUniform(NamedTuple):
    """`(low + u * span) * scale`, capped at `highest`. See `uniform_constants`."""

    low: Any
    span: Any
    scale: Any
    highest: Any

    def is_valid(self) -> Vector:
        return constant(1, BOOL)  # The op's shape function has checked its parameters.

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        draws = fma(_units(stream, blocks, out), self.span, self.low)
        return minimum(draws * self.scale, self.highest)


class FixedExponential(NamedTuple):
    """`-log(u) / rate`, capped at `highest`."""

    rate: Any
    highest: Any

    def is_valid(self) -> Vector:
        return constant(1, BOOL)  # The op's shape function has checked its parameters.

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        return minimum(_exponentials(stream, blocks, out) / self.rate, self.highest)


class _Uniform(NamedTuple):
    low: Vector
    high: Vector

    def is_valid(self) -> Vector:
        span = self.high - self.low
        return (span >= 0) & (span < math.inf)

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        draws = fma(_units(stream, blocks, out), self.high - self.low, self.low)
        return minimum(draws, maximum(elementary.next_below(self.high), self.low))


class _Normal(NamedTuple):
    loc: Vector
    scale: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        return fma(_normals(stream, blocks, out), self.scale, self.loc)


class _Exponential(NamedTuple):
    scale: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        return _exponentials(stream, blocks, out) * self.scale


class _Lognormal(NamedTuple):
    mean: Vector
    sigma: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        return elementary.exp(fma(_normals(stream, blocks, out), self.sigma, self.mean))


class _Laplace(NamedTuple):
    loc: Vector
    scale: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        standard = _with_random_signs(_exponentials(stream, blocks, out), stream, blocks)
        return fma(standard, self.scale, self.loc)


class _Gumbel(NamedTuple):
    loc: Vector
    scale: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        waits = _in_order([u.exponential_of_complement() for u in stream.uniforms(blocks, 0, out)])
        return fma(-elementary.log(waits), self.scale, self.loc)


class _Logistic(NamedTuple):
    loc: Vector
    scale: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        # The magnitude exceeds x with probability 2 / (1 + exp(x)).
        odds = _in_order([u.complement() / u.value() for u in stream.uniforms(blocks, 0, out)])
        standard = _with_random_signs(elementary.log1p(2 * odds), stream, blocks)
        return fma(standard, self.scale, self.loc)


class _Weibull(NamedTuple):
    a: Vector

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        logs = elementary.log(_exponentials(stream, blocks, out))
        return where(self.a == 0, 0, elementary.exp(logs / self.a))


class _StudentT(NamedTuple):
    """Bailey's polar method (1994), with an angle in place of its rejection from a square."""

    df: Vector

    def is_valid(self) -> Vector:
        return ~(self.df <= 0)

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        # The radius is sqrt(df * h * (h + 2)). A huge h stays outside the root, or it overflows.
        h = elementary.expm1(_exponentials(stream, blocks, out) / self.df)
        is_huge = h > 2.0**60
        radius = sqrt(where(is_huge, self.df, self.df * h * (h + 2))) * where(is_huge, h, 1)
        unit = constant(1, out)
        return radius * _in_order([on_circle(unit, u)[0] for u in stream.uniforms(blocks, 1, out)])


class _Geometric(NamedTuple):
    p: Vector

    def is_valid(self) -> Vector:
        return (self.p > 0) & (self.p <= 1)

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        rate = where(self.p == 1, math.inf, -elementary.log1p(-self.p))
        # A float32 estimate from the high words settles most draws, unless p is small.
        words, mean = stream.words_in_order(blocks), (1 / rate).astype(F32)
        estimate = -elementary.log((words.astype(F32) + 0.5) * 2.0**-32)
        least, most = (floor((estimate + each) * mean) for each in (-_MARGIN, _MARGIN))
        is_settled = (least == most) & (most < 2.0**24) & (words >= _MIN_ESTIMATED_WORD)
        trials = Cell(where(is_settled, most, 0).astype(I32).astype(out) + 1)
        with when((~is_settled).any()):
            failures, highest = floor(_exponentials(stream, blocks, F64) / rate), np.iinfo(out).max
            trials.value = where(failures < float(highest), failures.astype(out) + 1, highest)
        return trials.value


class _Integers(NamedTuple):
    """`low` plus the whole part of a 128-bit random fraction times the number of values."""

    low: Vector
    high: Vector

    def is_valid(self) -> Vector:
        return self.low <= self.high

    def draw(self, stream: Stream, blocks: Vector, out: DType) -> Vector:
        low = self.low.view(U64)
        span = self.high.view(U64) - low

        def scaled(word: Vector, carry: Vector) -> Vector:
            """Returns `(word * (span + 1) + carry) >> 32`, which may need 96 bits on the way."""
            word = word.astype(U64)
            lower = word * (span & _WORD_MASK) + word + (carry & _WORD_MASK)
            return word * (span >> 32) + (carry >> 32) + (lower >> 32)

        top = stream.words_in_order(blocks)
        steps = Cell(scaled(top, constant(0, U64)))
        # The lower words carry at most `span`, which seldom changes a draw from a narrow range.
        with when((steps.value != scaled(top, span)).any()):
            steps.value = 0
            for draw in loop(3, -1, -1):
                steps.value = scaled(stream.words_in_order(blocks, draw), steps.value)
        return low + steps.value


_SAMPLERS: dict[StreamId, Any] = {
    StreamId.UNIFORM: _Uniform,
    StreamId.NORMAL: _Normal,
    StreamId.EXPONENTIAL: _Exponential,
    StreamId.LOGNORMAL: _Lognormal,
    StreamId.LAPLACE: _Laplace,
    StreamId.GUMBEL: _Gumbel,
    StreamId.LOGISTIC: _Logistic,
    StreamId.WEIBULL: _Weibull,
    StreamId.STUDENT_T: _StudentT,
    StreamId.GEOMETRIC: _Geometric,
    StreamId.INTEGERS: _Integers,
}


def _parameter_dtype(sampler: Any, out: DType) -> DType:
    """Returns the dtype to which a sampler's parameters are converted."""
    if isinstance(sampler, _Integers):
        return I64 if out.kind == "i" else U64
    return out if out.kind == "f" else F64


@Kernel
def _draw(work: Work, out: Memory, stream: Stream, sampler: Any) -> Vector:
    """Fills `out` with the sampler's draws, and returns True if a parameter is invalid."""
    dtype, invalid = _parameter_dtype(sampler, out.dtype), Cell(constant(0, BOOL))
    tiles = {
        at: Memory.local(_TILE + LANES, dtype)
        for at, each in enumerate(sampler)
        if isinstance(each, Broadcast)
    }
    for unit in work:
        # A tile starts on a Philox block, so its first slots may precede the output.
        start = unit * _TILE - stream.offset % _PER_BLOCK
        first, stop = maximum(-start, 0), minimum(out.size - start, _TILE)
        for at, tile in tiles.items():
            tile[0] = tile[(stop - 1) & -_GROUP] = full(1, dtype, _GROUP)
            sampler[at].read(tile, first, start + first, stop - first)
        for slot in loop(0, stop, _GROUP):
            group = type(sampler)._make(
                tiles[at].load(slot, _GROUP) if at in tiles else each.astype(dtype)
                for at, each in enumerate(sampler)
            )
            is_bad = ~group.is_valid() if hasattr(group, "is_valid") else group[-1] < 0
            with when(is_bad.any(), rarely=True):
                slots = slot + lane_numbers(I64, _GROUP)
                invalid.value |= (is_bad & (slots >= first) & (slots < stop)).any()
            blocks = stream.offset // _PER_BLOCK + (unit * _TILE + slot) // _PER_BLOCK
            out.store_clipped(start + slot, group.draw(stream, blocks + lane_numbers(), out.dtype))
    return invalid.value


def fill(out: Array, stream: Stream, sampler: Any) -> None:
    """Fills `out` with a sampler's draws. Raises BadValueFound if a parameter is invalid."""
    tiles = -(-(out.size + stream.offset % _PER_BLOCK) // _TILE)
    if _draw(tiles, _TILES_PER_THREAD, out, stream, sampler):
        raise BadValueFound


def draw(out: Array, stream_id: StreamId, seed: int, offset: int, *parameters: Any) -> None:
    """Fills `out` from the distribution that has this stream, given arrays or Python floats."""
    members = []
    for each in parameters:
        if type(each) is not float:
            each = each.item() if each.size == 1 else Broadcast.of(each, out.shape)
        members.append(as_signed(each) if type(each) is int else each)
    fill(out, Stream.of(stream_id, seed, offset), tuple.__new__(_SAMPLERS[stream_id], members))
