"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the uniforms made from its words.

docs/randomness.md is the specification. Nothing here may change a bit of any result.
"""

from typing import Any, NamedTuple

from sdops.core.dtypes import DType
from sdops.helpers.common.random import SCATTERED_BITS, scattered_groups
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, when
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    I64,
    U32,
    U64,
    Operand,
    Vector,
    any_of,
    constant,
    full,
    interleave,
    minimum,
    sqrt,
    where,
)

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 0xFFFFFFFF
# Added to a draw's number, it gives the block that holds the low halves of that draw's uniforms.
LOW_HALVES = 2**31
# float32 needs the low half only when the high half is below this.
_COARSE = 2**16


class Uniform(NamedTuple):
    """The number `(word + fraction) / 2**32`, in (0, 1)."""

    word: Vector
    fraction: Vector

    def value(self) -> Vector:
        """It may round to 1."""
        return (self.word.astype(self.fraction.dtype) + self.fraction) * 2.0**-32

    def exponential(self) -> Vector:
        """Minus its logarithm, which is never 0 or inf."""
        return _minus_log(self.value(), self._complement())

    def exponential_of_complement(self) -> Vector:
        """An exponential whose finely drawn tail is the one near 0."""
        return _minus_log(self._complement(), self.value())

    def _complement(self) -> Vector:
        return Uniform(~self.word, 1 - self.fraction).value()


def _minus_log(x: Vector, below_one: Vector) -> Vector:
    """Near 1, the distance from 1 has bits that x has lost."""
    m, e = elementary.split_near_one(x)
    return -elementary.log_from_parts(where(e == 0, -below_one, m - 1), e)


def normal_pair(radial: Uniform, angular: Uniform) -> tuple[Vector, Vector]:
    """Box and Muller's two independent normals."""
    radius = sqrt(2 * radial.exponential())
    # The low 30 bits give a point on the right quarter of the circle; the top two reflect it.
    signed = (angular.word.view(I32) << 2) >> 2
    turns = (signed.astype(radius.dtype) + angular.fraction) * 2.0**-32
    cos, sin = elementary.cos_sin(turns)
    swapped = (angular.word & 2**30) != 0
    radius = where(angular.word >= 2**31, -radius, radius)
    return radius * where(swapped, sin, cos), radius * where(swapped, cos, sin)


class Stream(NamedTuple):
    """A kernel's source of randomness. `offset` is the stream's index of the first output."""

    seed: Any
    id: Any
    offset: Any
    groups: Any = None

    @classmethod
    def of(cls, stream: int, seed: int, offset: int) -> "Stream":
        return cls(seed, int(stream), offset, scattered_groups.get())

    def _scattered(self, index: Vector) -> Vector:
        """The block that stands at `index` when the output is scattered groups of elements."""
        # A kernel divides the offset by its elements per block, which leaves the blocks per group.
        per_group, position = index >> SCATTERED_BITS, index & (2**SCATTERED_BITS - 1)
        shift = ((per_group >> 1) - (per_group >> 3)) & 3
        # Lanes may overhang the end of the output.
        at = minimum((position >> shift).view(I64), self.groups.size - 1)
        group: Vector = self.groups[at] if at.lanes == 1 else self.groups.gather(at)
        block: Vector = (group.view(U64) << shift) + (position & (per_group - 1))
        return block

    def _block(self, index: Vector, draw: Operand) -> list[Vector]:
        """Each word is the low half of a uint64, with rubbish above: one instruction multiplies."""
        seed, index = self.seed.view(U64), index.view(U64)
        if self.groups is not None:
            index = self._scattered(index)
        keys = [seed, seed >> 32]
        x = [index, index >> 32, constant(draw, I64).view(U64), self.id.view(U64)]
        for _ in range(10):
            first, second = (x[0] & _WORD) * _MULTIPLIERS[0], (x[2] & _WORD) * _MULTIPLIERS[1]
            x = [(second >> 32) ^ x[1] ^ keys[0], second, (first >> 32) ^ x[3] ^ keys[1], first]
            keys = [key + step for key, step in zip(keys, _KEY_STEPS, strict=True)]
        return x

    def words(self, index: Vector, draw: Operand = 0) -> list[Vector]:
        """The four words of each indexed block."""
        return [word.astype(U32) for word in self._block(index, draw)]

    def words_in_order(self, index: Vector) -> Vector:
        """The words of the indexed blocks, end to end."""
        a, b, c, d = self._block(index, 0)
        return interleave(a & _WORD | b << 32, c & _WORD | d << 32).view(U32)

    def wide_words(self, index: Vector, draw: Operand = 0) -> tuple[Vector, Vector]:
        """Each indexed block as two uint64, the earlier word of each pair on top."""
        a, b, c, d = self._block(index, draw)
        return a << 32 | b & _WORD, c << 32 | d & _WORD

    def uniforms(self, index: Vector, draw: Operand, dtype: DType) -> list[Uniform]:
        """The four uniforms of each indexed block, as precise as `dtype` can use."""
        words = self.words(index, draw)
        if dtype != F32:
            return list(map(Uniform, words, self._fractions(index, draw, dtype)))
        fractions = [Cell(full(0.5, F32, index.lanes)) for _ in words]
        coarse = [word < _COARSE for word in words]
        with when(any_of(coarse), rarely=True):
            for cell, needed, fine in zip(
                fractions, coarse, self._fractions(index, draw, F32), strict=True
            ):
                cell.value = where(needed, fine, 0.5)
        return [Uniform(word, cell.value) for word, cell in zip(words, fractions, strict=True)]

    def _fractions(self, index: Vector, draw: Operand, dtype: DType) -> list[Vector]:
        return [fraction(word, dtype) for word in self.words(index, draw + LOW_HALVES)]


def fraction(word: Vector, dtype: DType) -> Vector:
    return (word.astype(dtype) + 0.5) * 2.0**-32
