"""Weighted radix selection in a kernel: finds where a ranking would be cut, without sorting."""

from typing import Any, NamedTuple

import numpy as np

from sdops.helpers.cpu.ranking import as_key, no_key
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
    I64,
    LANES,
    Vector,
    bit_length,
    first_lanes,
    full,
    lane_numbers,
    maximum,
    minimum,
    where,
)

_MAX_DIGIT_BITS = 11


def indices_from(at: Vector) -> Vector:
    """Returns the int32 vector of the indices from `at` on."""
    return at.astype(I32) + lane_numbers(I32)


def append_selected(count: Cell, mask: Vector, *columns: tuple[Memory, Vector]) -> None:
    """Appends the lanes that `mask` selects to arrays of `count` elements, and updates `count`.

    Each column is an array and its new vector. Full and empty masks skip the packing, which is slow
    without AVX-512.
    """
    with when(mask.any()):
        with when(mask.count() == LANES):
            for array, vector in columns:
                array[count.value] = vector
        with when(mask.count() != LANES):
            for array, vector in columns:
                array.store_selected(count.value, vector, mask)
        count.value += mask.count()


def first_above(weights: Memory, limit: Cell) -> Vector:
    """Returns the first index at which the running sum of `weights` exceeds `limit`.

    There must be one, and the weights must be padded with zeros to a whole vector. The weights
    before that index are subtracted from `limit`.
    """
    at = Cell(0)
    for lanes in (LANES, 1):

        def next_sum() -> Vector:
            return weights.load(at.value, lanes).reduce(Vector.__add__)

        with repeat_while(lambda: next_sum() <= limit.value):
            limit.value -= next_sum()
            at.value += lanes
    return at.value


class Selection(NamedTuple):
    """The scratch arrays of a selection: the key and the index of each item that is still in play.

    They need room for a vector more than there are items.
    """

    keys: Any
    indices: Any

    def cut(self, values: Memory, count: Vector, weights: Memory | None, limit: Vector) -> Vector:
        """Returns the index of the item that takes the running sum of the weights above `limit`.

        The items are the first `count` values, from the highest down and with the lower index first
        on a tie. Without `weights`, each weighs 1. Their total must be above `limit`. Items that
        tie must weigh the same, except that the last of them may weigh nothing.

        Each round sums the weights by the leading digit of the keys, and keeps one digit's items.
        """
        keys, indices = self
        for at in loop(0, count, LANES):
            keys[at], indices[at] = as_key(values.load(at)), indices_from(at)

        def weight(at: Vector) -> Vector | int:
            return 1 if weights is None else weights[indices[at]]

        left, rest = Cell(count), Cell(limit)
        low, high = map(Cell, self._extremes(count))
        sums = Memory.local(2**_MAX_DIGIT_BITS, I64)
        with repeat_while(lambda: low.value != high.value):
            top, unsigned = high.value, np.dtype(f"u{keys.dtype.itemsize}")
            bits = minimum(bit_length(left.value), _MAX_DIGIT_BITS)
            span = bit_length(top - low.value).astype(I64)
            shift = maximum(span - bits, 0).astype(keys.dtype).view(unsigned)

            def digit(key: Vector) -> Vector:
                return (top - key).view(unsigned) >> shift

            for at in loop(0, 1 << bits, LANES):
                sums[at] = full(0, I64)
            for at in loop(0, left.value):
                sums[digit(keys[at])] += weight(at)
            chosen, kept = first_above(sums, rest).view(np.dtype("u8")).astype(unsigned), Cell(0)
            for at in loop(0, left.value, LANES):
                own = keys.load(at)
                mask = (digit(own) == chosen) & first_lanes(minimum(left.value - at, LANES))
                append_selected(kept, mask, (keys, own), (indices, indices.load(at)))
            left.value = kept.value
            low.value, high.value = self._extremes(kept.value)
        # The items that are left all tie.
        found: Vector = indices[rest.value // weight(count * 0)]
        return found.astype(I64)

    def _extremes(self, count: Vector) -> tuple[Vector, Vector]:
        """Returns the lowest and the highest of the first `count` keys."""
        dtype = self.keys.dtype
        lows, highs = (Cell(full(each, dtype)) for each in (np.iinfo(dtype).max, no_key(dtype)))
        for at in loop(0, count, LANES):
            keys = where(first_lanes(minimum(count - at, LANES)), self.keys.load(at), self.keys[0])
            lows.value, highs.value = minimum(lows.value, keys), maximum(highs.value, keys)
        return lows.value.reduce(minimum), highs.value.reduce(maximum)
