"""The random inputs of the gamma sampler's attempts, for one tile at a time.

A Philox block serves two slots. Its first two uniforms make a pair of normals, and its last two
are for the acceptance tests of the even and the odd slot.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from sdops.core.dtypes import DType
from sdops.helpers.cpu.philox import BLOCKS_AT_ONCE, COARSE, Stream, Uniform, normal_pair
from sdops.helpers.cpu.random.gamma_attempt import Noise
from sdops.helpers.cpu.simd.control import Cell, branch, loop
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    I64,
    LANES,
    U32,
    Vector,
    ceil_div,
    full,
    interleave,
    lane_numbers,
    maximum,
    minimum,
    split,
    where,
)

# The slots that one pass of the Philox loop serves. A tile's length must be a multiple of it.
SLOTS_AT_ONCE = 2 * BLOCKS_AT_ONCE


def retry_noise(
    stream: Stream, first_block: Vector, slots: Vector, attempt: Vector, dtype: DType
) -> Noise:
    """Returns the noise of an attempt for any slots of the tile that begins at `first_block`."""
    blocks = first_block + (slots >> 1).astype(I64)
    radial, angular, *tests = stream.uniforms(blocks, attempt, dtype)
    pairs = [normal_pair(radial, angular), *zip(*tests, strict=True)]
    return Noise(*(where((slots & 1) != 0, odd, even) for even, odd in pairs))


class FirstNoise:
    """One thread's buffers for the noise of first attempts, in tiles of up to `size` slots.

    `by_slot` holds the noise. Its user may overwrite the normals, but nothing else.
    """

    def __init__(self, size: int, dtype: DType) -> None:
        # The radial and the angular uniforms by block, and the tests' uniforms by slot.
        self._words, self._fractions = (
            [Memory.local(length, each) for length in (size // 2, size // 2, size)]
            for each in (U32, dtype)
        )
        self.by_slot = Noise(Memory.local(size, dtype), self._words[2], self._fractions[2])
        self._dtype = dtype
        # The fractions of this many blocks are known to be one half.
        self._plain_blocks = Cell(0)

    def draw(
        self, stream: Stream, first_block: Vector, stop: Vector, prefetch: Callable[[Vector], None]
    ) -> None:
        """Fills the slots up to `stop`. Memory is idle meanwhile, and so `prefetch` is called.

        Each stage has a loop of its own, since the processor overlaps short loops better.
        """
        blocks = ceil_div(stop, SLOTS_AT_ONCE) * BLOCKS_AT_ONCE
        lowest = Cell(full(COARSE, U32))
        for block in loop(0, blocks, BLOCKS_AT_ONCE):
            words = stream.words(first_block + block + lane_numbers(I64, BLOCKS_AT_ONCE))
            _store(self._words, block, words)
            parts = [part for word in words for part in split(word)]
            lowest.value = reduce(minimum, parts, lowest.value)
            prefetch(2 * block)

        # Most float32 tiles have no word so small that it needs a fraction.
        cases = branch((lowest.value < COARSE).any()) if self._dtype == F32 else [True]
        for has_fractions in cases:
            if has_fractions:
                for block in loop(0, blocks, LANES):
                    uniforms = stream.uniforms(first_block + block + lane_numbers(), 0, self._dtype)
                    _store(self._fractions, block, [each.fraction for each in uniforms])
                self._plain_blocks.value = 0
            else:
                for block in loop(self._plain_blocks.value, blocks, LANES):
                    _store(self._fractions, block, [full(0.5, self._dtype)] * 4)
                self._plain_blocks.value = maximum(self._plain_blocks.value, blocks)

        for block in loop(0, blocks, BLOCKS_AT_ONCE):
            radial, angular = (
                Uniform(words.load(block, BLOCKS_AT_ONCE), fractions.load(block, BLOCKS_AT_ONCE))
                for words, fractions in zip(self._words[:2], self._fractions[:2], strict=True)
            )
            self.by_slot.normal[2 * block] = interleave(*normal_pair(radial, angular))


def _store(buffers: Sequence[Memory], block: Vector, parts: Sequence[Vector]) -> None:
    """Stores the words or the fractions of the four uniforms of each block from `block` on."""
    buffers[0][block], buffers[1][block] = parts[:2]
    buffers[2][2 * block] = interleave(*parts[2:])
