"""Partial sorting in a kernel: finds the highest of many floats, in order, and leaves the rest.

Non-maximum suppression and sampling without replacement both use it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.core.dtypes import DType
from sdops.core.memory import aligned_empty
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while
from sdops.helpers.cpu.simd.kernel import Scratch
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
    I64,
    LANES,
    Vector,
    full,
    lane_numbers,
    maximum,
    minimum,
    where,
)

# Keys are read this many at a time, so they must be padded with `no_key` to a multiple of it.
STRIDE = 4 * LANES
# For up to this many keys, the fastest sort compares every key with every other.
_MAX_COMPARISON_SORT = 128
_RADIX = 256


def as_key(x: Vector) -> Vector:
    """Returns an integer key that sorts as the float `x` does. `x` must not be NaN."""
    bits = (x + 0).view(elementary.layout(x.dtype).integer)
    return bits ^ (bits >> 8 * bits.dtype.itemsize - 1) & np.iinfo(bits.dtype).max


def no_key(dtype: DType) -> int:
    """Returns the key that marks an absent item. It is below every float's, and is never picked."""
    return int(np.iinfo(dtype).min)


class Ranking(NamedTuple):
    """The buffers of a partial sort: a key for each item, and two arrays of item indices."""

    keys: Any
    # Optional second keys, which break ties. If these tie too, the lower index comes first.
    tie_keys: Any
    # `order` receives the sorted indices, and `spare` is scratch memory for sorting them.
    order: Any
    spare: Any

    @classmethod
    def scratch(cls, size: int, dtype: DType, *, tie_keys: bool) -> Scratch:
        """Returns a kernel argument that gives each thread a Ranking for `size` items."""

        def make() -> Ranking:
            key, room = elementary.layout(dtype).integer, (size + STRIDE,)
            keys, ties = (aligned_empty(room, key) if on else None for on in (True, tie_keys))
            number = I32 if size < 2**31 - STRIDE else I64
            return cls(keys, ties, aligned_empty(room, number), aligned_empty(room, number))

        return Scratch(make)

    def pick(self, size: Vector, wanted: Vector) -> Vector:
        """Writes the indices of the highest keys to `order`, highest first.

        Returns their count. The count is `wanted` or somewhat more, unless there are too few keys.
        """
        cutoff, count = self._cutoff(size, wanted), Cell(0)
        for at in loop(0, size, LANES):
            picked = self.keys.load(at) > cutoff
            numbers = at.astype(self.order.dtype) + lane_numbers(self.order.dtype)
            self.order.store_selected(count.value, numbers, picked)
            count.value += picked.count()
        levels = [each for each in (self.tie_keys, self.keys) if each is not None]
        for few in branch(count.value <= _MAX_COMPARISON_SORT):
            (self._comparison_sort if few else self._radix_sort)(levels, count.value)
        return count.value

    def _cutoff(self, size: Vector, wanted: Vector) -> Vector:
        """Returns a key that at least `wanted` keys exceed, but not many more, by bisection.

        If there are few keys, the result lets them all through.
        """
        dtype, enough = self.keys.dtype, wanted + (wanted >> 2) + LANES
        lows, highs = (Cell(full(each, dtype)) for each in (np.iinfo(dtype).max, no_key(dtype)))
        for at in loop(0, where(size > enough, size, 0), LANES):
            keys = self.keys.load(at)
            lows.value = where(keys == no_key(dtype), lows.value, minimum(lows.value, keys))
            highs.value = maximum(highs.value, keys)
        low, high = Cell(lows.value.reduce(minimum) - 1), Cell(highs.value.reduce(maximum))
        low.value = where(low.value < high.value, low.value, no_key(dtype))
        above = Cell(size)
        with repeat_while(lambda: (above.value > enough) & (low.value + 1 < high.value)):
            middle, counts = (low.value & high.value) + ((low.value ^ high.value) >> 1), Cell(0)
            for at in loop(0, size, STRIDE):
                counts.value += (self.keys.load(at, STRIDE) > middle).count()
            suffices = counts.value >= wanted
            above.value = where(suffices, counts.value, above.value)
            low.value = where(suffices, middle, low.value)
            high.value = where(suffices, high.value, middle)
        return low.value

    def _comparison_sort(self, levels: Sequence[Memory], count: Vector) -> None:
        """Sorts `order[:count]` by counting, for each item, the items that come before it.

        `levels` holds the key arrays, least significant first.
        """
        packed = [Memory.local(_MAX_COMPARISON_SORT + LANES, each.dtype) for each in levels]
        for at in loop(0, count):
            self.spare[at] = number = self.order[at]
            for own, level in zip(packed, levels, strict=True):
                own[at] = level[number]
        packed[-1][count] = full(no_key(self.keys.dtype), self.keys.dtype)
        for at in loop(0, count):
            rank = Cell(0)
            for others in loop(0, count, LANES):
                ahead = lane_numbers(I32) < (at - others).astype(I32)
                for own in packed:
                    ahead = (own.load(others) > own[at]) | (own.load(others) == own[at]) & ahead
                rank.value += ahead.count()
            self.order[rank.value] = self.spare[at]

    def _radix_sort(self, levels: Sequence[Memory], count: Vector) -> None:
        """Sorts `order[:count]` by a radix sort, with a stable pass for each byte from the lowest.

        The passes alternate between `order` and `spare`. Their number is even, so the result ends
        in `order`.
        """
        places, bits = Memory.local(_RADIX, self.order.dtype), 8 * self.keys.dtype.itemsize
        for level in levels:
            for shift in loop(0, bits, 8):
                odd = (shift & 8) != 0
                given, moved = (
                    self.order.replaced_if(odd, self.spare),
                    self.spare.replaced_if(odd, self.order),
                )

                def digit(number: Vector) -> Vector:
                    descending = level[number] ^ np.iinfo(level.dtype).max
                    return descending >> shift.astype(level.dtype) & _RADIX - 1

                for at in loop(0, _RADIX, LANES):
                    places[at] = full(0, places.dtype)
                for at in loop(0, count):
                    places[digit(given[at])] += 1
                running = Cell(full(0, places.dtype, 1))
                for at in loop(0, _RADIX):
                    places[at], running.value = running.value, running.value + places[at]
                for at in loop(0, count):
                    number = given[at]
                    place = places[own := digit(number)]
                    moved[place], places[own] = number, place + 1
