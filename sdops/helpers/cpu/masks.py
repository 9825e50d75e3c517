"""Random boolean masks, for dropout and Bernoulli draws.

An element compares 16 random bits with a threshold, and draws 64 more bits only on a tie.
"""

from collections.abc import Iterator

from sdops.core.arrays import Array
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import branch, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    LANES,
    U16,
    U64,
    Vector,
    constant,
    lane_numbers,
    minimum,
    split,
    traces,
    where,
)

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

    def generate(self, unit: Vector, size: Vector) -> Iterator[tuple[Vector, Vector, bool]]:
        """Yields (position, mask, clipped) for each vector of one work unit's elements.

        `clipped` is True if the vector may reach past an end of the output of `size` elements.
        """
        offset = self.stream.offset
        # More blocks than these would not fit in the registers.
        lanes = LANES if traces[-1].processor.registers == (32, 64) else LANES // 2
        count = lanes * _PER_BLOCK
        for block in loop(unit * LANES, (unit + 1) * LANES, lanes):
            start = block * _PER_BLOCK - offset % _PER_BLOCK
            blocks = offset // _PER_BLOCK + block + lane_numbers(I64, lanes)
            fields = self.stream.words_in_order(blocks).view(U16)
            has_tie = (fields == self.whole).any()
            for is_rare in branch(has_tie | (start < 0) | (start + count > size)):
                if is_rare:
                    kept = self._resolve(fields, start, has_tie)
                    for at in loop(0, minimum(size - start, count), LANES):
                        yield start + at, kept.load(at) != 0, True
                else:
                    for index, part in enumerate(split(fields, 2 * LANES)):
                        yield start + index * part.lanes, part < self.whole, False

    def _resolve(self, fields: Vector, start: Vector, has_tie: Vector) -> Memory:
        """Returns the mask of the elements from `start` on, with more bits drawn for each tie."""
        tied, kept = Memory.local(fields.lanes, U16), Memory.local(fields.lanes, U16)
        tied[0], kept[0] = fields, fields < self.whole
        for at in loop(0, where(has_tie, fields.lanes, constant(0, I64))):
            with when(tied[at] == self.whole):
                more_bits = self.stream.wide_words(self.stream.offset + start + at, 1)[0]
                kept[at] = more_bits < self.fraction
        return kept


@Kernel
def _draw_mask(work: Work, out: Memory, stream: Stream, probability: Vector) -> None:
    mask = Mask(stream, probability)
    for unit in work:
        for position, kept, clipped in mask.generate(unit, out.size):
            if clipped:
                out.store_clipped(position, kept)
            else:
                out[position] = kept


def draw_mask(out: Array, stream: Stream, probability: float) -> None:
    """Sets each element of `out` to 1 with the given probability, and otherwise to 0."""
    if probability == 1:
        out[...] = 1
    else:
        _draw_mask(unit_count(out.size, stream.offset), GRAIN, out, stream, probability)
