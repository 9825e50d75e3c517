"""Random boolean masks, for dropout and Bernoulli draws.

An element compares 16 random bits with a threshold, and draws 64 more bits only on a tie.
"""

from collections.abc import Iterator

from sdops.core.arrays import Array
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F64, LANES, U8, U16, U64, Vector, lane_numbers

# The elements that one Philox block serves, and those in one unit of work.
_PER_BLOCK = 8
_UNIT_SIZE = _PER_BLOCK * LANES
# The fewest work units that are worth a thread.
GRAIN = 2**17 // _UNIT_SIZE


def unit_count(size: int, offset: int) -> int:
    """Returns the number of work units that cover `size` elements from stream index `offset` on."""
    return -(-(size + offset % _PER_BLOCK) // _UNIT_SIZE)


class Mask:
    """A random mask that a kernel generates as it goes.

    An element is True with the given probability, which must be below 1. That is held as `(whole +
    fraction / 2**64) / 2**16`, exactly as `mask_threshold` gives it.
    """

    def __init__(self, stream: Stream, probability: Vector) -> None:
        scaled = probability.astype(F64) * 2.0**16
        self.stream, self.whole = stream, scaled.astype(U16)
        self.fraction = ((scaled - self.whole.astype(F64)) * 2.0**64).astype(U64)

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
def _draw_mask(work: Work, out: Memory, stream: Stream, probability: Vector) -> None:
    mask = Mask(stream, probability)
    for unit in work:
        for position, kept in mask.generate(unit):
            out.store_clipped(position, kept)


def draw_mask(out: Array, stream: Stream, probability: float) -> None:
    """Sets each element of `out` to 1 with the given probability, and otherwise to 0."""
    if probability == 1:
        out[...] = 1
    else:
        _draw_mask(unit_count(out.size, stream.offset), GRAIN, out, stream, probability)
