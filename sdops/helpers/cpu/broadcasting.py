"""`Broadcast`, which lets a kernel read an array as if it were broadcast to a larger shape."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.random import broadcast_axes
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector, minimum

# The axes of a single value, and of an array of the output's shape. One row covers any output.
_REPEATED, _CONSECUTIVE = (np.array([2**62, step, 1, 0], np.int64) for step in (0, 1))
# A run gains nothing from being longer than this.
_LONG_RUN = 256


class Broadcast(NamedTuple):
    """An array, and the sizes and strides that broadcast it to an output's shape."""

    values: Any
    # The size and stride of each axis, innermost first. There are at least two axes.
    axes: Any

    @classmethod
    def of(cls, array: Array, shape: tuple[int, ...]) -> "Broadcast":
        """Returns `array` as it is broadcast to `shape`."""
        if array.size == 1:
            axes = _REPEATED
        else:
            axes = _CONSECUTIVE if array.shape == shape else broadcast_axes(array.shape, shape)
        return tuple.__new__(cls, (array, axes))

    def with_longer_runs(self) -> "Broadcast":
        """Returns the same broadcast array, with a short row that repeats stored several times.

        A kernel is slow over runs of a few elements, such as one value for each colour of a pixel.
        """
        length, step, repeats = self.axes[:3].tolist()
        # The copies must cost much less to make than to use.
        most = min(_LONG_RUN // length, repeats // 8) if step else 0
        copies = next((count for count in range(most, 1, -1) if repeats % count == 0), None)
        if copies is None:
            return self
        axes = self.axes.copy()
        axes[0], axes[2] = length * copies, repeats // copies
        axes[5::2] *= copies
        return Broadcast(np.tile(self.values.reshape(-1, length), copies), axes)

    def read(self, tile: Memory, slot: Vector, position: Vector, count: Vector) -> None:
        """Copies `count` elements, from flat `position` of the broadcast array, to `tile[slot:]`.

        Up to a vector's length of `tile` beyond those elements may be overwritten.
        """
        for done, start, length, repeated in self.runs(position, count):
            for at in loop(0, length, LANES):
                tile[slot + done + at] = (
                    self.values[start].splat(LANES)
                    if repeated
                    else self.values.load_clipped(start + at, fill=1)
                )

    def runs(
        self, position: Vector, count: Vector
    ) -> Iterator[tuple[Vector, Vector, Vector, bool]]:
        """Cuts `count` elements, from flat `position` on, into runs along the innermost axis.

        Yields the number of elements before a run, its first index in `values`, its length, and
        whether it repeats that one value instead of taking consecutive values.
        """
        length, step, rows, row_stride = (self.axes[at] for at in range(4))
        done = Cell(0)
        with repeat_while(lambda: done.value < count):
            line = (position + done.value) // length
            column, row = Cell(position + done.value - line * length), Cell(line % rows)
            plane = self._plane_start(line // rows)
            with repeat_while(lambda: (done.value < count) & (row.value < rows)):
                start = plane + row.value * row_stride + column.value * step
                run = minimum(length - column.value, count - done.value)
                for repeated in branch(step == 0):
                    yield done.value, start, run, repeated
                done.value += run
                column.value = 0
                row.value += 1

    def _plane_start(self, plane: Vector) -> Vector:
        """Returns the index in `values` where a plane, a slice of the two inner axes, begins."""
        start, rest = Cell(0), Cell(plane)
        for at in loop(4, self.axes.size, 2):
            start.value += rest.value % self.axes[at] * self.axes[at + 1]
            rest.value //= self.axes[at]
        return start.value
