"""The Philox4x32-10 generator (Salmon, Moraes, Dror and Shaw, 2011), and uniforms made from it.

Philox maps a counter to a block of four 32-bit words. The counter holds the block's index, a draw
number (such as the attempt of a rejection sampler) and the op's stream id.

docs/randomness.md is the specification. No edit here may change a bit of any result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from sdops.core.dtypes import DType
from sdops.helpers.common.random import SCATTERED_BITS, scattered_groups
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, when
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    I64,
    LANES,
    U32,
    U64,
    Operand,
    Vector,
    any_of,
    constant,
    full,
    interleave,
    minimum,
    opaque,
    shuffle,
    sqrt,
    where,
)

_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD_MASK = 0xFFFFFFFF
# Adding this to a draw number selects the block that holds the low 32 bits of that draw's uniforms.
LOW_HALVES = 2**31
# A float32 uniform needs its low 32 bits only when its high 32 bits are below this.
COARSE = 2**16
# The rounds of a block wait on each other, so a loop needs this many blocks to keep a core busy.
BLOCKS_AT_ONCE = 2 * LANES


class Uniform(NamedTuple):
    """The uniform random number `(word + fraction) / 2**32`, which is in (0, 1)."""

    word: Vector
    fraction: Vector

    def value(self) -> Vector:
        """Returns the uniform as a float, which may round up to 1."""
        return (self.word.astype(self.fraction.dtype) + self.fraction) * 2.0**-32

    def exponential(self) -> Vector:
        """Returns the exponential draw `-log(u)`, which is never 0 or inf."""
        return _minus_log(self, self._mirrored())

    def exponential_of_complement(self) -> Vector:
        """Returns the exponential draw `-log(1 - u)`, whose finest resolution is near 0."""
        return _minus_log(self._mirrored(), self)

    def complement(self) -> Vector:
        """Returns `1 - u`, computed from the parts so that nothing cancels."""
        return self._mirrored().value()

    def _mirrored(self) -> "Uniform":
        return Uniform(~self.word, 1 - self.fraction)


def _minus_log(x: Uniform, one_minus_x: Uniform) -> Vector:
    """Returns `-log(x)`. `one_minus_x` supplies the bits that x has lost when it is near 1."""
    m, e = elementary.split_near_one(x.value())
    # Wherever this is used its top bit is clear, and AVX2 converts only signed words.
    gap = Uniform(one_minus_x.word.view(I32), one_minus_x.fraction).value()
    return -elementary.log_from_parts(where(e == 0, -gap, m - 1), e)


def normal_pair(radial: Uniform, angular: Uniform) -> tuple[Vector, Vector]:
    """Returns two independent standard normals, by the Box-Muller transform."""
    return on_circle(sqrt(2 * radial.exponential()), angular)


def on_circle(radius: Vector, angular: Uniform) -> tuple[Vector, Vector]:
    """Returns the coordinates of a uniformly random point on a circle about the origin."""
    # The low 30 bits give an angle within 45 degrees of the positive x axis. The top two bits
    # reflect that point into one of the four quarters of the circle.
    signed = (angular.word.view(I32) << 2) >> 2
    turns = (signed.astype(radius.dtype) + angular.fraction) * 2.0**-32
    cos, sin = elementary.cos_sin(turns)
    swapped = (angular.word & 2**30) != 0
    radius = where(angular.word >= 2**31, -radius, radius)
    return radius * where(swapped, sin, cos), radius * where(swapped, cos, sin)


def _multiply_wide(words: Vector, multiplier: int) -> list[Vector]:
    """Returns the low and the high words of the products, all in the low halves of uint64."""
    product = (words & _WORD_MASK) * multiplier
    return [product, product >> 32]


def _swap_lanes(words: Vector) -> Vector:
    """Returns a vector with the middle two of every four lanes exchanged."""
    if words.lanes < 4:
        return words
    return shuffle(words, words, [at + k for at in range(0, words.lanes, 4) for k in (0, 2, 1, 3)])


def _multiply_packed(words: Vector, multiplier: int) -> list[Vector]:
    """Returns the low and the high words of the products, as uint32 after `_swap_lanes`.

    x86 multiplies only every other word of a register. In this order of lanes, one shuffle merges
    the products of the even and the odd words.
    """
    if (lanes := words.lanes) < 4:
        return [half.astype(U32) for half in _multiply_wide(words.astype(U64), multiplier)]
    pairs = words.view(U64)
    even, odd = ((each * multiplier).view(U32) for each in (pairs & _WORD_MASK, pairs >> 32))
    lows = [at + k for at in range(0, lanes, 4) for k in (0, 2, lanes, lanes + 2)]
    return [shuffle(even, odd, [lane + half for lane in lows]) for half in (0, 1)]


def _rounds(
    x: list[Vector], seed: Vector, multiply: Callable[[Vector, int], list[Vector]]
) -> list[Vector]:
    """Returns the block for the counter `x`, whose words are in the form that `multiply` takes."""
    keys = [key.astype(x[0].dtype) for key in (seed, seed >> 32)]
    for _ in range(10):
        first, second = multiply(x[0], _MULTIPLIERS[0]), multiply(x[2], _MULTIPLIERS[1])
        x = [second[1] ^ x[1] ^ keys[0], second[0], first[1] ^ x[3] ^ keys[1], first[0]]
        keys = [key + step for key, step in zip(keys, _KEY_STEPS, strict=True)]
    return x


class Stream(NamedTuple):
    """A kernel's source of random bits.

    `id` is the op's StreamId, and `offset` is the index in the stream of the call's first output.
    `groups` is None if the output is consecutive elements of the stream. Otherwise it is the table
    in `scattered_groups`, which says where in the stream each short run of the output lies.
    """

    seed: Any
    id: Any
    offset: Any
    groups: Any = None

    @classmethod
    def of(cls, stream: int, seed: int, offset: int) -> "Stream":
        """Returns the Stream of a call. `stream` is the op's StreamId."""
        # The generated constructor takes twice as long.
        return tuple.__new__(cls, (seed, stream, offset, scattered_groups.get()))

    def _scattered_block_index(self, index: Vector) -> Vector:
        """Returns the stream's block index for `index`, when the output is scattered groups."""
        # The offset is the group size << SCATTERED_BITS, and a kernel divides it by the elements
        # per block. So the top bits of `index` hold the blocks per group: 1, 2, 4 or 8.
        per_group, position = index >> SCATTERED_BITS, index & (2**SCATTERED_BITS - 1)
        shift = ((per_group >> 1) - (per_group >> 3)) & 3  # This is log2(per_group).
        # Lanes may overhang the end of the output.
        at = minimum((position >> shift).view(I64), self.groups.size - 1)
        group: Vector = self.groups[at] if at.lanes == 1 else self.groups.gather(at)
        block: Vector = (group.view(U64) << shift) + (position & (per_group - 1))
        return block

    def _counter(self, index: Vector, draw: Operand) -> list[Vector]:
        """Returns the four words of each block's counter, each in the low half of a uint64."""
        index = index.view(U64)
        if self.groups is not None:
            index = self._scattered_block_index(index)
        return [index, index >> 32, constant(draw, I64).view(U64), self.id.view(U64)]

    def _block(self, index: Vector, draw: Operand) -> list[Vector]:
        """Returns the four words of each indexed block, each in the low half of a uint64.

        The high halves hold garbage. This is the quicker form for words that are then paired.
        """
        return _rounds(self._counter(index, draw), self.seed.view(U64), _multiply_wide)

    def words(self, index: Vector, draw: Operand = 0) -> list[Vector]:
        """Returns four uint32 vectors: the first to the fourth word of each indexed block."""
        # The last two words are held with their lanes swapped. A round multiplies a word of each
        # pair into the other pair, so the swap that `_multiply_packed` makes is the one needed.
        a, b, c, d = (word.astype(U32) for word in self._counter(index, draw))
        a, b, c, d = _rounds([a, b, _swap_lanes(c), d], self.seed.view(U64), _multiply_packed)
        return [opaque(word) for word in (a, b, _swap_lanes(c), _swap_lanes(d))]

    def words_in_order(self, index: Vector, draw: Operand = 0) -> Vector:
        """Returns the words of the indexed blocks as one vector, block after block."""
        a, b, c, d = self._block(index, draw)
        return interleave(a & _WORD_MASK | b << 32, c & _WORD_MASK | d << 32).view(U32)

    def wide_words(self, index: Vector, draw: Operand = 0) -> tuple[Vector, Vector]:
        """Returns each indexed block as two uint64, with the earlier word of a pair on top."""
        a, b, c, d = self._block(index, draw)
        return a << 32 | b & _WORD_MASK, c << 32 | d & _WORD_MASK

    def uniforms(self, index: Vector, draw: Operand, dtype: DType) -> list[Uniform]:
        """Returns the four uniforms of each indexed block, as precise as `dtype` can use."""
        words = self.words(index, draw)
        if dtype != F32:
            return list(map(Uniform, words, self._fractions(index, draw, dtype)))
        fractions = [Cell(full(0.5, F32, index.lanes)) for _ in words]
        coarse = [word < COARSE for word in words]
        with when(any_of(coarse), rarely=True):
            for cell, needed, fine in zip(
                fractions, coarse, self._fractions(index, draw, F32), strict=True
            ):
                cell.value = where(needed, fine, 0.5)
        return [Uniform(word, cell.value) for word, cell in zip(words, fractions, strict=True)]

    def _fractions(self, index: Vector, draw: Operand, dtype: DType) -> list[Vector]:
        """Returns the low 32 bits of each indexed block's four uniforms, as fractions."""
        return [fraction(word, dtype) for word in self.words(index, draw + LOW_HALVES)]


def fraction(word: Vector, dtype: DType) -> Vector:
    """Returns `(word + 0.5) / 2**32`, the `fraction` of a Uniform whose low 32 bits are `word`."""
    return (word.astype(dtype) + 0.5) * 2.0**-32
