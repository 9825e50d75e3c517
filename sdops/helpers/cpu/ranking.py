"""Picking the highest of many floats, in order, without sorting the rest."""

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

# Keys are read this many at a time, and so must be padded to a multiple of it.
STRIDE = 4 * LANES
# Up to this many, it is quickest to compare every key with every other.
_MOST_COMPARED = 128
_DIGITS = 256


def as_key(x: Vector) -> Vector:
    """An integer of the same order as a float that is not NaN."""
    bits = (x + 0).view(elementary.layout(x.dtype).integer)
    return bits ^ (bits >> 8 * bits.dtype.itemsize - 1) & np.iinfo(bits.dtype).max


def no_key(dtype: DType) -> int:
    """Lower than any float's, and never picked."""
    return int(np.iinfo(dtype).min)


class Ranking(NamedTuple):
    """Room for a key for each item, and for sorting the items' numbers."""

    keys: Any
    # Settles a tie between keys, if there is one. After that, the lower number comes first.
    tie_keys: Any
    order: Any
    spare: Any

    @classmethod
    def scratch(cls, size: int, dtype: DType, *, tie_keys: bool) -> Scratch:
        def make() -> Ranking:
            key, room = elementary.layout(dtype).integer, (size + STRIDE,)
            keys, ties = (aligned_empty(room, key) if on else None for on in (True, tie_keys))
            number = I32 if size < 2**31 - STRIDE else I64
            return cls(keys, ties, aligned_empty(room, number), aligned_empty(room, number))

        return Scratch(make)

    def pick(self, size: Vector, wanted: Vector) -> Vector:
        """Put the numbers of the highest keys in `order`, and say how many.

        That is `wanted` or somewhat more, unless the keys run out.
        """
        cutoff, count = self._cutoff(size, wanted), Cell(0)
        for at in loop(0, size, LANES):
            picked = self.keys.load(at) > cutoff
            numbers = at.astype(self.order.dtype) + lane_numbers(self.order.dtype)
            self.order.store_selected(count.value, numbers, picked)
            count.value += picked.count()
        levels = [each for each in (self.tie_keys, self.keys) if each is not None]
        for few in branch(count.value <= _MOST_COMPARED):
            (self._sort_by_comparing if few else self._sort_by_digits)(levels, count.value)
        return count.value

    def _cutoff(self, size: Vector, wanted: Vector) -> Vector:
        """Bisect for a key that enough of the others are above, and not too many."""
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

    def _sort_by_comparing(self, levels: Sequence[Memory], count: Vector) -> None:
        packed = [Memory.local(_MOST_COMPARED + LANES, each.dtype) for each in levels]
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

    def _sort_by_digits(self, levels: Sequence[Memory], count: Vector) -> None:
        """A stable pass for each byte, of which there is an even number, from the lowest."""
        places, bits = Memory.local(_DIGITS, self.order.dtype), 8 * self.keys.dtype.itemsize
        for level in levels:
            for shift in loop(0, bits, 8):
                odd = (shift & 8) != 0
                given, moved = (
                    self.order.unless(odd, self.spare),
                    self.spare.unless(odd, self.order),
                )

                def digit(number: Vector) -> Vector:
                    falling = level[number] ^ np.iinfo(level.dtype).max
                    return falling >> shift.astype(level.dtype) & _DIGITS - 1

                for at in loop(0, _DIGITS, LANES):
                    places[at] = full(0, places.dtype)
                for at in loop(0, count):
                    places[digit(given[at])] += 1
                running = Cell(full(0, places.dtype, 1))
                for at in loop(0, _DIGITS):
                    places[at], running.value = running.value, running.value + places[at]
                for at in loop(0, count):
                    number = given[at]
                    place = places[own := digit(number)]
                    moved[place], places[own] = number, place + 1
