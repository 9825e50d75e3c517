"""Random masks, for dropout and Bernoulli draws. An element takes 16 bits, and more on a tie."""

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

_PER_BLOCK = 8
_GROUP = _PER_BLOCK * LANES
GRAIN = 2**17 // _GROUP


class Mask(NamedTuple):
    """True with a probability of `(whole + fraction / 2**64) / 2**16`, which is below 1."""

    stream: Stream
    whole: Any
    fraction: Any

    @classmethod
    def of(cls, stream: Stream, probability: float) -> "Mask":
        whole, fraction = mask_threshold(probability)
        return cls(stream, np.uint16(whole), fraction)

    def units(self, size: int) -> int:
        return -(-(size + int(self.stream.offset) % _PER_BLOCK) // _GROUP)

    def halves(self, unit: Vector) -> Iterator[tuple[Vector, Vector]]:
        """A unit's part of the mask, with the position of each half. It may overhang the ends."""
        offset = self.stream.offset
        start = unit * _GROUP - offset % _PER_BLOCK
        blocks = offset // _PER_BLOCK + unit * LANES + lane_numbers()
        fields = self.stream.words_in_order(blocks).view(U16)
        kept = Cell((fields < self.whole).astype(U8))
        with when((fields == self.whole).any(), rarely=True):
            tied, settled = Memory.local(_GROUP, U16), Memory.local(_GROUP, U8)
            tied[0], settled[0] = fields, kept.value
            for at in loop(0, _GROUP):
                with when(tied[at] == self.whole):
                    settled[at] = self.stream.wide_words(offset + start + at, 1)[0] < self.fraction
            kept.value = settled.load(0, _GROUP)
        for half in (0, _GROUP // 2):
            yield start + half, kept.value[half : half + _GROUP // 2] != 0


@Kernel
def _draw_mask(work: Work, out: Memory, mask: Mask) -> None:
    for unit in work:
        for position, kept in mask.halves(unit):
            out.store_clipped(position, kept)


def draw_mask(out: Array, stream: Stream, probability: float) -> None:
    """Fill `out` with 1 at this probability, and otherwise 0."""
    if probability == 1:
        out[...] = 1
    else:
        mask = Mask.of(stream, probability)
        _draw_mask(mask.units(out.size), GRAIN, target(out), mask)
