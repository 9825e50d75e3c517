"""Random boolean masks, for dropout and Bernoulli draws.

An element compares 16 random bits with a threshold, and draws 64 more bits only on a tie.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.random import mask_threshold
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, U8, U16, Vector, lane_numbers

# The elements that one Philox block serves, and those in one unit of work.
_PER_BLOCK = 8
_UNIT_SIZE = _PER_BLOCK * LANES
# The fewest work units that are worth a thread.
GRAIN = 2**17 // _UNIT_SIZE


class Mask(NamedTuple):
    """A random mask that a kernel generates as it goes.

    An element is True with probability `(whole + fraction / 2**64) / 2**16`, which is below 1.
    """

    stream: Stream
    whole: Any
    fraction: Any

    @classmethod
    def of(cls, stream: Stream, probability: float) -> "Mask":
        """Returns the mask whose elements are True with `probability`, which must be below 1."""
        whole, fraction = mask_threshold(probability)
        return cls(stream, np.uint16(whole), fraction)

    def units(self, size: int) -> int:
        """Returns the number of work units that cover a mask of `size` elements."""
        return -(-(size + int(self.stream.offset) % _PER_BLOCK) // _UNIT_SIZE)

    def generate(self, unit: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yields (position, mask) for each half of one work unit's elements.

        The first and last units may reach past the ends of the output.
        """
        offset = self.stream.offset
        start = unit * _UNIT_SIZE - offset % _PER_BLOCK
        blocks = offset // _PER_BLOCK + unit * LANES + lane_numbers()
        fields = self.stream.words_in_order(blocks).view(U16)
        kept = Cell((fields < self.whole).astype(U8))
        with when((fields == self.whole).any(), rarely=True):
            tied, resolved = Memory.local(_UNIT_SIZE, U16), Memory.local(_UNIT_SIZE, U8)
            tied[0], resolved[0] = fields, kept.value
            for at in loop(0, _UNIT_SIZE):
                with when(tied[at] == self.whole):
                    resolved[at] = self.stream.wide_words(offset + start + at, 1)[0] < self.fraction
            kept.value = resolved.load(0, _UNIT_SIZE)
        for half in (0, _UNIT_SIZE // 2):
            yield start + half, kept.value[half : half + _UNIT_SIZE // 2] != 0


@Kernel
def _draw_mask(work: Work, out: Memory, mask: Mask) -> None:
    for unit in work:
        for position, kept in mask.generate(unit):
            out.store_clipped(position, kept)


def draw_mask(out: Array, stream: Stream, probability: float) -> None:
    """Sets each element of `out` to 1 with the given probability, and otherwise to 0."""
    if probability == 1:
        out[...] = 1
    else:
        mask = Mask.of(stream, probability)
        _draw_mask(mask.units(out.size), GRAIN, target(out), mask)
