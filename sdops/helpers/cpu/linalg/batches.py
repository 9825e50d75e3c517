"""`Batch`, which lets a kernel find each matrix of an operand whose batch axes broadcast."""

from typing import Any, NamedTuple

from sdops.helpers.cpu.simd.control import Cell, repeat_while
from sdops.helpers.cpu.simd.vector import Vector


class Batch(NamedTuple):
    """Matrices in `values`, and the sizes and strides that broadcast them to a result's batch."""

    values: Any
    # The size and stride of each axis, innermost first.
    axes: Any
    # The number of elements that a stride of 1 stands for.
    pitch: Any

    def start(self, member: Vector) -> Vector:
        """Returns the index in `values` of the matrix for one member of the result's batch."""
        rest, at, total = Cell(member), Cell(0), Cell(0)
        # Most batches have one axis, and need no division.
        with repeat_while(lambda: rest.value >= self.axes[at.value]):
            size = self.axes[at.value]
            total.value += rest.value % size * self.axes[at.value + 1]
            rest.value //= size
            at.value += 2
        start: Vector = (total.value + rest.value * self.axes[at.value + 1]) * self.pitch
        return start
