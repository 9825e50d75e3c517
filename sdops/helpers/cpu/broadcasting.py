"""`Broadcast`, which lets a kernel read an array as if it were broadcast to a larger shape."""

from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.random import broadcast_axes
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector, minimum

# The axes of a single value, and of an array of the output's shape. One row covers any output.
_REPEATED, _CONSECUTIVE = (np.array([2**62, step, 1, 0], np.int64) for step in (0, 1))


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

    def read(self, tile: Memory, slot: Vector, position: Vector, count: Vector) -> None:
        """Copies `count` elements, from flat `position` of the broadcast array, to `tile[slot:]`.

        Up to a vector's length of `tile` beyond those elements may be overwritten.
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
                    for at in loop(0, run, LANES):
                        tile[slot + done.value + at] = (
                            self.values[start].splat(LANES)
                            if repeated
                            else self.values.load_clipped(start + at, fill=1)
                        )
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
