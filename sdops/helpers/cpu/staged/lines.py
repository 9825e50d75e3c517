"""Splitting the work along one axis of an array among threads, for reductions and scans.

The array is contiguous, and is seen as [outer, length, inner]. A *line* is the `length` elements at
one outer and one inner position. One thread does a whole line, so no result depends on the split.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sdops.core.sizes import larger
from sdops.helpers.cpu.simd.control import branch, loop
from sdops.helpers.cpu.simd.vector import LANES, Vector, ceil_div, minimum
from sdops.helpers.cpu.staged.pointwise import UNIT


class Lines(NamedTuple):
    """The sizes of the array, and the number of blocks of neighbouring lines in a unit of work."""

    outer: Any
    length: Any
    inner: Any
    unit_blocks: Any

    @classmethod
    def split(cls, outer: int, length: int, inner: int, lanes: int) -> tuple["Lines", int]:
        """Returns the Lines for blocks of `lanes` lines, and the number of units."""
        unit_blocks = larger(ceil_div(UNIT // lanes, larger(length, 1)), 1)
        units = ceil_div(outer * ceil_div(inner, lanes), unit_blocks)
        return cls(outer, length, inner, unit_blocks), units

    def blocks(
        self, first: Vector, stop: Vector, lanes: int
    ) -> Iterator[tuple[Vector, Any, Vector | None]]:
        """Loops over the blocks of some units, and yields each one's (outer, inner, count).

        `count` is None for a whole block. One lane needs `inner` to be 1. More than LANES need it
        to be at least as large, since the last block then overlaps the one before it.
        """
        across = 1 if lanes == 1 else ceil_div(self.inner, lanes)
        end = minimum(stop * self.unit_blocks, self.outer * across)
        for block in loop(first * self.unit_blocks, end):
            outer, left = block // across, block % across * lanes
            if lanes == 1:
                yield outer, 0, None
            elif lanes > LANES:
                yield outer, minimum(left, self.inner - lanes), None
            else:
                for is_whole in branch(left + lanes <= self.inner):
                    yield outer, left, None if is_whole else self.inner - left
