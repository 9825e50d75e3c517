"""Equilibration: scaling a matrix's rows and columns before inversion, and unscaling after.

The scales are powers of two, so they add no rounding error. They keep pivoting sound for rows of
very different sizes, and make the condition number a fair test of singularity.
"""

import math
from collections.abc import Callable, Iterator

from sdops.helpers.cpu.linalg.arithmetic import inverse_status, magnitude, scale_for
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector, constant, full, maximum, where

# The scratch memory holds this many arrays, each as long as a padded row.
SCRATCH_ROWS = 3


class Scaling:
    """The row and column scales of one n by n matrix, kept in `scratch` with its column sums."""

    def __init__(self, scratch: Memory, n: Vector) -> None:
        length = scratch.size // SCRATCH_ROWS
        self._rows, self._columns, self._sums = (
            scratch.part(at * length, length) for at in range(SCRATCH_ROWS)
        )
        self._n = n

    def _vectors(self) -> Iterator[Vector]:
        """Yields the first column of each vector in a row."""
        return loop(0, self._n, LANES)

    def _row(self, matrix: Memory, i: Vector) -> Memory:
        return matrix.part(i * self._n, self._n)

    def _take_norm(self) -> Vector:
        """Returns the 1-norm, which is the highest of the column sums, and clears the sums."""
        norms = Cell(full(0, self._sums.dtype))
        for j in self._vectors():
            norms.value = maximum(magnitude(self._sums.load(j)), norms.value)
            self._sums[j] = full(0, self._sums.dtype)
        return norms.value.reduce(maximum)

    def scale(self, x: Memory, scaled_row: Callable[[Vector], Memory]) -> Vector:
        """Writes row i of the scaled `x` to `scaled_row(i)`, and returns the scaled 1-norm."""
        zeros = full(0, self._sums.dtype)
        for j in self._vectors():
            self._columns[j] = self._sums[j] = zeros
        for i in loop(0, self._n):
            row, largest = self._row(x, i), Cell(zeros)
            for j in self._vectors():
                largest.value = maximum(abs(row.load_clipped(j)), largest.value)
            self._rows[i] = scale = scale_for(largest.value.reduce(maximum))
            for j in self._vectors():
                sizes = abs(row.load_clipped(j)) * scale
                self._columns[j] = maximum(sizes, self._columns.load(j))
                self._sums[j] = self._sums.load(j) + sizes
        for j in self._vectors():
            self._columns[j] = scales = scale_for(self._columns.load(j))
            self._sums[j] = self._sums.load(j) * scales
        for i in loop(0, self._n):
            for j in self._vectors():
                scaled = self._row(x, i).load_clipped(j) * self._rows[i] * self._columns.load(j)
                scaled_row(i).store_clipped(j, scaled)
        return self._take_norm()

    def unscale(
        self,
        out: Memory,
        scaled_inverse: Callable[[Vector, Vector], Vector],
        norm: Vector,
        zero_pivot: Vector,
        limit: Vector,
    ) -> Vector:
        """Writes the inverse of the original matrix to `out`, and returns its status.

        `scaled_inverse(i, j)` must return the vector at row i and column j of the scaled matrix's
        inverse, with 0 in lanes past the last column. `norm` is what `scale` returned.
        """
        finite, highest = norm < math.inf, Cell(constant(0, norm.dtype))
        for i in loop(0, self._n):
            scale = where(finite, self._columns[i], math.nan)
            highest.value = maximum(scale, highest.value)
            for j in self._vectors():
                values = scaled_inverse(i, j)
                self._sums[j] = self._sums.load(j) + abs(values)
                self._row(out, i).store_clipped(j, values * scale * self._rows.load_clipped(j))
        return inverse_status(finite, zero_pivot, norm * self._take_norm(), limit, highest.value)
