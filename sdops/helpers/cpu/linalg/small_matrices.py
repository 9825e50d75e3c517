"""Inverse, LU and determinant of small matrices, with one matrix in each SIMD lane."""

import math
from collections.abc import Iterator

from sdops.helpers.cpu.linalg.arithmetic import Determinant, inverse_status, magnitude, scale_for
from sdops.helpers.cpu.linalg.matrix_group import MatrixGroup, VectorArray, groups
from sdops.helpers.cpu.simd.control import Cell, loop, report_fault
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, Vector, full, maximum, where
from sdops.helpers.cpu.workload import MAX_SMALL_MATRIX

MAX_SIZE = MAX_SMALL_MATRIX


def _one_norm(a: MatrixGroup) -> Vector:
    """Returns each matrix's 1-norm, with NaN as inf."""
    norm = Cell(full(0, a.dtype, a.lanes))
    for j in loop(0, a.columns):
        total = Cell(full(0, a.dtype, a.lanes))
        for i in loop(0, a.rows):
            total.value += abs(a[i, j])
        norm.value = maximum(magnitude(total.value), norm.value)
    return norm.value


def _equilibrate_rows(a: MatrixGroup, scales: VectorArray) -> Vector:
    """Scales each row by a power of two, kept in `scales`. Returns each matrix's highest scale."""
    highest = Cell(full(0, a.dtype, a.lanes))
    for i in loop(0, a.rows):
        largest = Cell(full(0, a.dtype, a.lanes))
        for j in loop(0, a.columns):
            largest.value = maximum(abs(a[i, j]), largest.value)
        scale = scales[i] = scale_for(largest.value)
        for j in loop(0, a.columns):
            a[i, j] *= scale
        highest.value = maximum(scale, highest.value)
    return highest.value


def store_statuses(statuses: Memory, first: Vector, status: Vector) -> None:
    """Stores a group's statuses, and reports a fault if any is not FINE."""
    statuses.store_clipped(first, status)
    report_fault(status != 0)


def _eliminate_others(a: MatrixGroup, k: Vector, factors: VectorArray) -> Vector:
    """Does step k of Gauss-Jordan inversion, whose rows are already swapped. Returns the pivot."""

    def other_rows() -> Iterator[Vector]:
        for other in loop(0, a.rows - 1):
            yield other + (other >= k).astype(other.dtype)

    pivot, a[k, k] = a[k, k], 1
    for i in other_rows():
        # A true division, so that a repeated row cancels exactly.
        factors[i], a[i, k] = a[i, k] / pivot, 0
    a.subtract_multiples(k, other_rows, factors.__getitem__)
    reciprocal = 1 / pivot
    for j in loop(0, a.columns):
        a[k, j] *= reciprocal
    return pivot


@Kernel
def invert(work: Work, out: Memory, statuses: Memory, x: Memory, n: Vector, limit: Vector) -> None:
    """Writes each matrix's inverse and status, by Gauss-Jordan elimination after equilibration.

    `limit` is the highest condition number allowed.
    """
    a, count = MatrixGroup(n, n, MAX_SIZE**2, x.dtype), statuses.size
    row_scales, column_scales, factors = (VectorArray(MAX_SIZE, a.dtype, a.lanes) for _ in range(3))
    pivot_rows = VectorArray(MAX_SIZE, a.index_dtype, a.lanes)
    for first in groups(work, count, a.lanes):
        a.read(x, first, count)
        _equilibrate_rows(a, row_scales)
        column_scale = _equilibrate_rows(a.transposed(), column_scales)
        norm, zero_pivot = _one_norm(a), Cell(full(0, BOOL, a.lanes))

        for k in loop(0, n):
            a.prefetch_row(x, (first + a.lanes) * n * n, k)
            a.prefetch_row(out, first * n * n, k)
            chosen = pivot_rows[k] = a.choose_pivots(k)
            a.swap_rows(k, chosen)
            zero_pivot.value |= _eliminate_others(a, k, factors) == 0
        for k in loop(n - 2, -1, -1):
            a.transposed().swap_rows(k, pivot_rows[k])

        finite = norm < math.inf
        status = inverse_status(finite, zero_pivot.value, norm * _one_norm(a), limit, column_scale)
        store_statuses(statuses, first, status)
        for i in loop(0, n):
            scale = where(finite, column_scales[i], math.nan)
            for j in loop(0, n):
                a[i, j] = a[i, j] * scale * row_scales[j]
        a.write(out, first, count)


@Kernel
def factorise(
    work: Work, out: Memory, permutations: Memory, statuses: Memory, x: Memory, n: Vector
) -> None:
    """Writes each matrix's LU factors, row permutation and status."""
    a, count = MatrixGroup(n, n, MAX_SIZE**2, x.dtype), statuses.size
    order = MatrixGroup(n, 1, MAX_SIZE, x.dtype)
    for first in groups(work, count, a.lanes):
        a.read(x, first, count)
        for i in loop(0, n):
            order[i, 0] = i
        zero_pivot = Cell(full(0, BOOL, a.lanes))
        for k in loop(0, n):
            a.prefetch_row(x, (first + a.lanes) * n * n, k)
            a.prefetch_row(out, first * n * n, k)
            chosen = a.choose_pivots(k)
            a.swap_rows(k, chosen)
            order.swap_rows(k, chosen)
            zero_pivot.value |= a.eliminate_below(k) == 0
        a.write(out, first, count)
        order.write(permutations, first, count)
        store_statuses(statuses, first, zero_pivot.value)


@Kernel
def compute_determinant(work: Work, out: Memory, x: Memory, n: Vector) -> None:
    """Writes each matrix's determinant."""
    a = MatrixGroup(n, n, MAX_SIZE**2, x.dtype)
    for first in groups(work, out.size, a.lanes):
        a.read(x, first, out.size)
        determinant = Determinant(a.lanes)
        for k in loop(0, n):
            a.prefetch_row(x, (first + a.lanes) * n * n, k)
            chosen = a.choose_pivots(k)
            a.swap_rows(k, chosen, start=k)
            determinant.include(a.eliminate_below(k), negated=chosen != k.astype(chosen.dtype))
        out.store_clipped(first, determinant.value())
