"""Inverse, LU and determinant of medium matrices, one at a time, with SIMD along the rows.

Elimination is blocked. A panel of columns is eliminated on its own, stored transposed so that it
too is processed in full vectors. All the panel's steps are then applied to the rest of the matrix
in one pass.
"""

from collections.abc import Iterator
from typing import Any

from sdops.helpers.cpu.linalg import scaling
from sdops.helpers.cpu.linalg.alignment import SLACK, aligned_part
from sdops.helpers.cpu.linalg.arithmetic import Determinant, magnitude
from sdops.helpers.cpu.simd.control import Cell, loop, report_fault, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I32,
    I64,
    LANES,
    Operand,
    Vector,
    constant,
    fma,
    full,
    lane_numbers,
    maximum,
    minimum,
    transpose,
    where,
)

MAX_SIZE = 512
# The number of columns in a panel.
_PANEL = 8


def _padded(n: Any) -> Any:
    """Returns n rounded up to a multiple of LANES."""
    return (n + LANES - 1) & -LANES


def _stride(n: Any) -> Any:
    """Returns the distance between rows in scratch memory.

    It is an odd number of vectors, so that a column does not map to only a few cache sets.
    """
    return _padded(n) | LANES


def scratch_size(n: int) -> int:
    """Returns the scratch elements needed for a padded matrix, a panel and the scales."""
    return int((_padded(n) + _PANEL + scaling.SCRATCH_ROWS) * _stride(n)) + SLACK


def _swap(a: Memory, i: Operand, b: Memory, j: Operand, lanes: int = 1) -> None:
    """Swaps `lanes` elements at `a[i]` with those at `b[j]`."""
    a[i], b[j] = b.load(j, lanes), a.load(i, lanes)


def _indices(first: Vector, lanes: int = LANES) -> Vector:
    """Returns the int32 vector of `lanes` consecutive indices from `first` on."""
    return first.astype(I32) + lane_numbers(I32, lanes)


class _Matrix:
    """A matrix, padded with zeros to whole vectors, and the panel that is being eliminated."""

    def __init__(self, scratch: Memory, n: Vector, max_size: int = MAX_SIZE) -> None:
        scratch = aligned_part(scratch)
        self.n, self.dtype, self._scratch = n, scratch.dtype, scratch
        # The scratch memory after the matrix and the panel, which `invert` uses for the scales.
        self.spare = scratch.part(
            (_padded(n) + _PANEL) * _stride(n), scaling.SCRATCH_ROWS * _stride(n)
        )
        self.pivots = Memory.local(max_size, self.dtype)
        # The row of the input that each row now holds.
        self.order = Memory.local(max_size, I32)
        self.odd_swaps, self.zero_pivot = Cell(constant(0, BOOL)), Cell(constant(0, BOOL))

    def row(self, i: Vector) -> Memory:
        return self._scratch.part(i * _stride(self.n), _stride(self.n))

    def _column(self, c: Operand) -> Memory:
        """Returns column c of the panel, which is stored as a row after the matrix."""
        return self.row(_padded(self.n) + c)

    def vectors(self, start: Operand = 0) -> Iterator[Vector]:
        """Yields the first index of each vector in a row, from the one that holds `start` on."""
        return loop(start & -LANES, self.n, LANES)  # type: ignore[operator]

    def matrix_at(self, batch: Memory, number: Vector) -> Memory:
        """Returns matrix `number` of a batch."""
        return batch.part(number * self.n * self.n, self.n * self.n)

    def read(self, x: Memory) -> None:
        """Copies the row-major matrix `x` into the padded rows."""
        for i in loop(0, self.n):
            for j in self.vectors():
                self.row(i)[j] = x.part(i * self.n, self.n).load_clipped(j)

    def eliminate(self, *, inverting: bool) -> None:
        """Replaces the matrix with its LU factors, by elimination with partial pivoting.

        If `inverting`, Gauss-Jordan elimination instead leaves the inverse of the row-permuted
        matrix, with each row still multiplied by its pivot.
        """
        for i in loop(self.n, _padded(self.n)):
            for j in self.vectors():
                self.row(i)[j] = full(0, self.dtype)
        for i in self.vectors():
            self.order[i] = _indices(i)
        self.odd_swaps.value = self.zero_pivot.value = 0

        for first in loop(0, self.n, _PANEL):
            top, width = 0 if inverting else first, minimum(self.n - first, _PANEL)
            self._load_panel(first, top, clear=inverting)
            for c in loop(0, width):
                self._eliminate_in_panel(first + c, c, top, inverting)
            if inverting:
                # The panel's columns are no longer needed, and become those of the identity.
                for k in loop(first, first + width):
                    self.row(k)[k] = 1
            for j in self.vectors(top):
                self._apply_panel(first, j, top, inverting)
            if not inverting:
                self._store_multipliers(first)

    def _load_panel(self, first: Vector, top: Operand, clear: bool) -> None:
        """Copies the columns from `first` on into the panel, from row `top` down.

        If `clear`, those columns are then zeroed in the matrix.
        """
        for i in loop(top, _padded(self.n), _PANEL):
            rows = [self.row(i + step) for step in range(_PANEL)]
            for c, run in enumerate(transpose([row.load(first, _PANEL) for row in rows])):
                self._column(c)[i] = run
            for row in rows if clear else ():
                row[first] = full(0, self.dtype, _PANEL)

    def _pivot(self, k: Vector, c: Vector) -> Vector:
        """Swaps the row with the largest magnitude in panel column c into row k.

        Only the rows from k down are considered. Returns the pivot.
        """
        largest, chosen = Cell(full(-1, self.dtype)), Cell(full(0, I32))
        for i in self.vectors(k):
            size = where(_indices(i) >= k.astype(I32), magnitude(self._column(c).load(i)), -1)
            chosen.value = where(size > largest.value, _indices(i), chosen.value)
            largest.value = maximum(size, largest.value)
        best = largest.value == largest.value.reduce(maximum)
        row = where(best, chosen.value, 2**31 - 1).reduce(minimum).astype(I64)
        pivot = self.pivots[k] = self._column(c)[row]
        self.zero_pivot.value |= pivot == 0
        with when(row != k):
            for j in self.vectors():
                _swap(self.row(k), j, self.row(row), j, LANES)
            for column in map(self._column, range(_PANEL)):
                _swap(column, k, column, row)
            _swap(self.order, k, self.order, row)
            self.odd_swaps.value ^= 1
        return pivot

    def _eliminate_in_panel(self, k: Vector, c: Vector, top: Operand, inverting: bool) -> None:
        """Pivots, turns panel column c into multipliers, and updates the panel's later columns."""
        pivot, multipliers = self._pivot(k, c), self._column(c)
        # Below a zero pivot, the column is already zero.
        divisor = where(pivot == 0, 1, pivot)
        for i in self.vectors(top):
            changes = _indices(i) != k.astype(I32) if inverting else _indices(i) > k.astype(I32)
            # A true division, so that a repeated row cancels exactly.
            multipliers[i] = where(changes, multipliers.load(i) / divisor, 0)
        for later in loop(c + 1, _PANEL):
            column = self._column(later)
            factor = -column[k]
            for i in self.vectors(top):
                column[i] = fma(multipliers.load(i), factor, column.load(i))

    def _apply_panel(self, first: Vector, j: Vector, top: Operand, inverting: bool) -> None:
        """Applies the panel's elimination steps to the LANES columns of the matrix from j on."""

        def reduced(i: Vector) -> Vector:
            """Returns row i's vector at column j, after subtracting multiples of the pivot rows."""
            total = self.row(i).load(j)
            for c, negated in enumerate(pivot_rows):
                total = fma(self._column(c)[i], negated, total)
            return total

        pivot_rows: list[Vector] = []
        for k in (first + c for c in range(_PANEL)):
            row = -reduced(k)
            pivot_rows.append(row if inverting else where(_indices(j) > k.astype(I32), row, 0))
        for i in loop(top, self.n):
            self.row(i)[j] = reduced(i)

    def _store_multipliers(self, first: Vector) -> None:
        """Copies the panel's multipliers into the matrix below the diagonal, as columns of L."""
        for i in loop(first, self.n, _PANEL):
            block = [self._column(c).load(i, _PANEL) for c in range(_PANEL)]
            for step, run in enumerate(transpose(block)):
                row, below = self.row(i + step), _indices(first, _PANEL) < (i + step).astype(I32)
                row[first] = where(below, run, row.load(first, _PANEL))


@Kernel
def invert(
    work: Work, out: Memory, statuses: Memory, x: Memory, n: Vector, limit: Vector, scratch: Memory
) -> None:
    """Writes each matrix's inverse and status, by Gauss-Jordan elimination after equilibration.

    `limit` is the highest condition number allowed.
    """
    a, inverse_order = _Matrix(scratch, n), Memory.local(MAX_SIZE, I32)
    scales = scaling.Scaling(a.spare, n)
    for index in work:
        norm = scales.scale(a.matrix_at(x, index), a.row)
        a.eliminate(inverting=True)
        for j in loop(0, _padded(n)):
            inverse_order[a.order[j]] = j
        for i in a.vectors():
            a.pivots[i] = 1 / a.pivots.load(i)
        statuses[index] = scales.unscale(
            a.matrix_at(out, index),
            lambda i, j: a.row(i).gather(inverse_order.load(j)) * a.pivots[i],
            norm,
            a.zero_pivot.value,
            limit,
        )
        report_fault(statuses[index] != 0)


@Kernel
def factorise(
    work: Work,
    out: Memory,
    permutations: Memory,
    statuses: Memory,
    x: Memory,
    n: Vector,
    scratch: Memory,
    *,
    max_size: int = MAX_SIZE,
) -> None:
    """Writes each matrix's LU factors, row permutation and status. n may be up to `max_size`."""
    a = _Matrix(scratch, n, max_size)
    for index in work:
        a.read(a.matrix_at(x, index))
        a.eliminate(inverting=False)
        statuses[index] = a.zero_pivot.value
        report_fault(a.zero_pivot.value)
        for i in loop(0, n):
            permutations[index * n + i] = a.order[i]
            for j in a.vectors():
                a.matrix_at(out, index).part(i * n, n).store_clipped(j, a.row(i).load(j))


@Kernel
def compute_determinant(
    work: Work, out: Memory, x: Memory, n: Vector, scratch: Memory, *, max_size: int = MAX_SIZE
) -> None:
    """Writes each matrix's determinant. n may be up to `max_size`."""
    a = _Matrix(scratch, n, max_size)
    for index in work:
        a.read(a.matrix_at(x, index))
        a.eliminate(inverting=False)
        determinant = Determinant(lanes=1)
        for k in loop(0, n):
            determinant.include(a.pivots[k], negated=a.odd_swaps.value & (k == 0))
        out[index] = determinant.value()
