"""Inverse, LU and determinant of small matrices, with one matrix in each SIMD lane.

Rows are swapped under a mask, so that each lane can choose its own pivots.
"""

import math
from collections.abc import Iterator

from sdops.core.dtypes import DType
from sdops.helpers.cpu.linalg.alignment import SLACK, aligned_part
from sdops.helpers.cpu.linalg.arithmetic import Determinant, inverse_status, magnitude, scale_for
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
    fma,
    full,
    lane_numbers,
    maximum,
    minimum,
    transpose,
    where,
)

MAX_SIZE = 24


def unit_count(matrix_count: int) -> int:
    """Returns the number of work units for a batch. A unit is a group of LANES matrices."""
    return -(-matrix_count // LANES)


def scratch_size(n: int) -> int:
    """Returns the scratch elements for a group of matrices, both row-major and one per lane."""
    return 2 * (n * n + LANES) * LANES + SLACK


class _VectorArray:
    """An array that holds a whole vector at each index."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    @classmethod
    def local(cls, dtype: DType) -> "_VectorArray":
        """Returns an uninitialised array of MAX_SIZE vectors on the stack."""
        return cls(Memory.local(MAX_SIZE * LANES, dtype))

    def __getitem__(self, at: Operand) -> Vector:
        return self._memory.load(at * LANES)

    def __setitem__(self, at: Operand, value: Vector) -> None:
        self._memory[at * LANES] = value.splat(LANES)

    def swap(self, first: Vector, second: Vector, mask: Vector) -> None:
        """Swaps the vectors at two indices, in the lanes that `mask` selects."""
        a, b = self[first], self[second]
        self[first], self[second] = where(mask, b, a), where(mask, a, b)


class _MatrixGroup(_VectorArray):
    """A group of LANES matrices, whose (i, j) elements form the vector at index `i * n + j`."""

    def __init__(self, scratch: Memory, n: Vector) -> None:
        scratch = aligned_part(scratch)
        half = scratch.size // 2
        super().__init__(scratch.part(0, half))
        self._row_major, self.n, self.dtype = scratch.part(half, half), n, scratch.dtype
        self.pivot_rows = _VectorArray.local(I32)

    def _matrices_of(self, array: Memory, unit: Vector) -> Memory:
        """Returns the part of a batch that holds the matrices of work unit `unit`."""
        size = LANES * self.n * self.n
        return array.part(unit * size, minimum(array.size - unit * size, size))

    def read(self, x: Memory, unit: Vector) -> None:
        """Loads a work unit's matrices from `x`, transposing them into one matrix per lane."""
        matrices, area = self._matrices_of(x, unit), self.n * self.n
        for at in loop(0, (area + 1) * LANES, LANES):
            self._row_major[at] = matrices.load_clipped(at)
        for at in loop(0, area, LANES):
            block = [self._row_major.load(lane * area + at) for lane in range(LANES)]
            for step, elements in enumerate(transpose(block)):
                self[at + step] = elements

    def write(self, out: Memory, unit: Vector) -> None:
        """Stores the matrices to a work unit's part of `out`, in row-major layout."""
        matrices, area = self._matrices_of(out, unit), self.n * self.n
        # The last block goes first: it overruns into the next matrix, whose own blocks then
        # overwrite the overrun.
        for at in loop((area - 1) & -LANES, -1, -LANES):
            for lane, run in enumerate(transpose([self[at + step] for step in range(LANES)])):
                self._row_major[lane * area + at] = run
        for at in loop(0, matrices.size, LANES):
            matrices.store_clipped(at, self._row_major.load(at))

    def indices(self, start: Operand = 0) -> Iterator[Vector]:
        """Yields the row or column indices from `start` up to n."""
        return loop(start, self.n)

    def pivot(self, k: Vector) -> Vector:
        """Swaps the row with the largest magnitude in column k into row k.

        Returns the pivot. Only the rows from k down are considered.
        """
        n = self.n
        largest, chosen = Cell(magnitude(self[k * n + k])), Cell(k.astype(I32).splat(LANES))
        for i in self.indices(k + 1):
            size = magnitude(self[i * n + k])
            chosen.value = where(size > largest.value, i.astype(I32), chosen.value)
            largest.value = maximum(size, largest.value)
        self.pivot_rows[k] = chosen.value
        for i, lanes in self.swaps(k):
            for j in self.indices():
                self.swap(k * n + j, i * n + j, lanes)
        return self[k * n + k]

    def swaps(self, k: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yields each row that step k swapped with row k in any lane, and those lanes' mask."""
        for i in self.indices(k + 1):
            lanes = self.pivot_rows[k] == i.astype(I32)
            with when(lanes.any()):
                yield i, lanes

    def subtract_row(self, i: Vector, k: Vector, factor: Vector, start: Operand = 0) -> None:
        """Subtracts `factor` times row k from row i, in the columns from `start` on."""
        for j in self.indices(start):
            self[i * self.n + j] = fma(-factor, self[k * self.n + j], self[i * self.n + j])

    def one_norm(self) -> Vector:
        """Returns each matrix's 1-norm, with NaN as inf."""
        norm = Cell(full(0, self.dtype))
        for j in self.indices():
            total = Cell(full(0, self.dtype))
            for i in self.indices():
                total.value += abs(self[i * self.n + j])
            norm.value = maximum(magnitude(total.value), norm.value)
        return norm.value

    def equilibrate(
        self, scales: _VectorArray, line_step: Operand, element_step: Operand
    ) -> Vector:
        """Scales each row or column by a power of two, and returns each matrix's highest scale.

        The scales are written to `scales`. `line_step` and `element_step` are (n, 1) to scale rows,
        and (1, n) to scale columns.
        """
        highest = Cell(full(0, self.dtype))
        for line in self.indices():
            largest = Cell(full(0, self.dtype))
            for at in self.indices():
                largest.value = maximum(
                    abs(self[line * line_step + at * element_step]), largest.value
                )
            scale = scales[line] = scale_for(largest.value)
            for at in self.indices():
                self[line * line_step + at * element_step] *= scale
            highest.value = maximum(scale, highest.value)
        return highest.value


def _store_statuses(statuses: Memory, unit: Vector, status: Vector) -> None:
    """Stores a work unit's statuses, and reports a fault if any is not FINE."""
    statuses.store_clipped(unit * LANES, status)
    # The lanes past the end of the batch hold zeros, which are singular.
    report_fault((status != 0) & (unit * LANES + lane_numbers(I64) < statuses.size))


@Kernel
def invert(
    work: Work, out: Memory, statuses: Memory, x: Memory, n: Vector, limit: Vector, scratch: Memory
) -> None:
    """Writes each matrix's inverse and status, by Gauss-Jordan elimination after equilibration.

    `limit` is the highest condition number allowed.
    """
    a = _MatrixGroup(scratch, n)
    row_scales, column_scales = _VectorArray.local(a.dtype), _VectorArray.local(a.dtype)
    for unit in work:
        a.read(x, unit)
        a.equilibrate(row_scales, n, 1)
        column_scale = a.equilibrate(column_scales, 1, n)
        norm, zero_pivot = a.one_norm(), Cell(full(0, BOOL))

        for k in a.indices():
            pivot = a.pivot(k)
            zero_pivot.value |= pivot == 0
            a[k * n + k] = full(1, a.dtype)
            for other in loop(0, n - 1):
                i = other + (other >= k).astype(other.dtype)
                # A true division, so that a repeated row cancels exactly.
                factor, a[i * n + k] = a[i * n + k] / pivot, full(0, a.dtype)
                a.subtract_row(i, k, factor)
            reciprocal = 1 / pivot
            for j in a.indices():
                a[k * n + j] *= reciprocal
        for k in loop(n - 1, -1, -1):
            for j, lanes in a.swaps(k):
                for i in a.indices():
                    a.swap(i * n + k, i * n + j, lanes)

        finite = norm < math.inf
        status = inverse_status(finite, zero_pivot.value, norm * a.one_norm(), limit, column_scale)
        _store_statuses(statuses, unit, status)
        for i in a.indices():
            scale = where(finite, column_scales[i], math.nan)
            for j in a.indices():
                a[i * n + j] = a[i * n + j] * scale * row_scales[j]
        a.write(out, unit)


def _factorise(a: _MatrixGroup) -> Iterator[tuple[Vector, Vector]]:
    """Replaces the matrices with their LU factors, yielding each step's index and pivot."""
    for k in a.indices():
        pivot = a.pivot(k)
        yield k, pivot
        # Below a zero pivot, the column is already zero.
        divisor = where(pivot == 0, 1, pivot)
        for i in a.indices(k + 1):
            factor = a[i * a.n + k] = a[i * a.n + k] / divisor
            a.subtract_row(i, k, factor, start=k + 1)


@Kernel
def factorise(
    work: Work,
    out: Memory,
    permutations: Memory,
    statuses: Memory,
    x: Memory,
    n: Vector,
    scratch: Memory,
) -> None:
    """Writes each matrix's LU factors, row permutation and status."""
    a, rows = _MatrixGroup(scratch, n), Memory.local(MAX_SIZE * LANES, I32)
    order = _VectorArray(rows)
    for unit in work:
        a.read(x, unit)
        for i in a.indices():
            order[i] = i.astype(I32)
        zero_pivot = Cell(full(0, BOOL))
        for k, pivot in _factorise(a):
            zero_pivot.value |= pivot == 0
            for i in a.indices(k + 1):
                order.swap(k, i, a.pivot_rows[k] == i.astype(I32))
        a.write(out, unit)
        _store_statuses(statuses, unit, zero_pivot.value.astype(I32))
        for lane in loop(0, minimum(statuses.size - unit * LANES, LANES)):
            for i in a.indices():
                permutations[(unit * LANES + lane) * n + i] = rows[i * LANES + lane]


@Kernel
def compute_determinant(work: Work, out: Memory, x: Memory, n: Vector, scratch: Memory) -> None:
    """Writes each matrix's determinant."""
    a = _MatrixGroup(scratch, n)
    for unit in work:
        a.read(x, unit)
        determinant = Determinant(LANES)
        for k, pivot in _factorise(a):
            determinant.include(pivot, negated=a.pivot_rows[k] != k.astype(I32))
        out.store_clipped(unit * LANES, determinant.value())
