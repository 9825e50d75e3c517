"""Linear systems and Cholesky factors of small matrices, with one matrix in each SIMD lane.

All dtypes are computed in float64, as NumPy's `linalg` computes larger matrices.
"""

import math

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.random import broadcast_axes
from sdops.helpers.cpu.linalg.batches import Batch
from sdops.helpers.cpu.linalg.matrix_group import MatrixGroup, groups, share_out
from sdops.helpers.cpu.linalg.small_matrices import store_statuses
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, F64, Vector, full, minimum, sqrt, where
from sdops.helpers.cpu.strides import as_stored
from sdops.helpers.cpu.workload import MAX_RIGHT_SIDE_ELEMENTS, MAX_SMALL_MATRIX


def _eliminate(a: MatrixGroup, b: MatrixGroup, k: Vector) -> None:
    """Does step k of Gaussian elimination with partial pivoting, on both sides of a system."""
    chosen = a.choose_pivots(k)
    a.swap_rows(k, chosen, start=k)
    b.swap_rows(k, chosen)
    a.eliminate_below(k)
    b.subtract_multiples(k, lambda: loop(k + 1, a.rows), lambda i: a[i, k])


@Kernel
def _solve(
    work: Work,
    out: Memory,
    faults: Memory,
    matrices: Batch,
    right_sides: Batch,
    n: Vector,
    columns: Vector,
    is_transposed: Vector,
    is_upper: Vector,
    *,
    is_triangular: bool,
) -> None:
    """Writes each system's solution, and whether it has a zero pivot.

    `is_upper` names the triangle that is used, after any transposition and elimination.
    """
    stored, count = MatrixGroup(n, n, MAX_SMALL_MATRIX**2, F64), faults.size
    a, b = stored.transposed(is_transposed), MatrixGroup(n, columns, MAX_RIGHT_SIDE_ELEMENTS, F64)
    # With the equations and unknowns in reverse order, an upper triangle is a lower one.
    lower = a.upside_down(is_upper).transposed().upside_down(is_upper).transposed()
    x = b.upside_down(is_upper)

    def prefetch(starts: tuple[Vector, ...], k: Vector) -> None:
        stored.prefetch_row(matrices.values, starts[0], k)
        b.prefetch_row(right_sides.values, starts[1], k)
        b.prefetch_row(out, starts[2], k)

    for first in groups(work, count, a.lanes):
        stored.read(matrices.values, first, count, matrices.start)
        b.read(right_sides.values, first, count, right_sides.start)
        following = minimum(first + a.lanes, count - 1)
        coming = matrices.start(following), right_sides.start(following), first * n * columns
        for k in () if is_triangular else loop(0, n):
            prefetch(coming, k)
            _eliminate(a, b, k)
        zero_pivot = Cell(full(0, BOOL, a.lanes))
        for i in loop(0, n):
            if is_triangular:
                prefetch(coming, i)
            pivot = lower[i, i]
            zero_pivot.value |= pivot == 0
            for j, element in x.reduced_row(i, lower, 0, columns):
                x[i, j] = element / pivot
        b.write(out, first, count)
        store_statuses(faults, first, zero_pivot.value)


@Kernel
def _factorise(work: Work, out: Memory, faults: Memory, x: Memory, n: Vector) -> None:
    """Writes each matrix's Cholesky factor, and whether it has none and so is a triangle of NaN."""
    # Moving the matrices takes longer than factorising them, and is quicker in a small group.
    a, count = MatrixGroup(n, n, MAX_SMALL_MATRIX**2, F64, lanes=4), faults.size
    upper = a.transposed()
    for first in groups(work, count, a.lanes):
        a.read(x, first, count)
        failed = Cell(full(0, BOOL, a.lanes))
        for i in loop(0, n):
            a.prefetch_row(x, (first + a.lanes) * n * n, i)
            a.prefetch_row(out, first * n * n, i)
            ((_, square),) = upper.reduced_row(i, a, i, 1)
            failed.value |= ~(square > 0)
            pivot = a[i, i] = sqrt(square)
            for j, element in upper.reduced_row(i, a, i + 1, n - i - 1):
                a[j, i], a[i, j] = element / pivot, 0
        with when(failed.value.any(), rarely=True):
            for i in loop(0, n):
                for j in loop(0, i + 1):
                    a[i, j] = where(failed.value, math.nan, a[i, j])
        a.write(out, first, count)
        store_statuses(faults, first, failed.value)


def solve(out: Array, a: Array, b: Array, adjoint: bool, lower: bool | None) -> Array | None:
    """Writes the solutions. Returns whether each system is singular, or None if none is.

    `lower` says which triangle of `a` to read, and is None for the whole of it.
    """
    n, columns = a.shape[-1], b.shape[-1] if b.ndim > 1 else 1
    batch = out.shape[: -min(b.ndim, 2)]
    a, is_transposed = as_stored(a)
    faults = np.empty(batch, bool)
    has_faults = _solve(
        *share_out(faults.size, 2 * (n + 4) ** 2 * (n + columns)),
        out,
        faults,
        Batch(a, broadcast_axes(a.shape[:-2], batch), n * n),
        Batch(b, broadcast_axes(b.shape[:-2], batch), n * columns),
        n,
        columns,
        is_transposed != adjoint,
        lower is None or lower == adjoint,
        is_triangular=lower is not None,
    )
    return faults if has_faults else None


def factorise(out: Array, x: Array) -> Array | None:
    """Writes the Cholesky factors. Returns whether each matrix has none, or None if all have."""
    n, faults = x.shape[-1], np.empty(x.shape[:-2], bool)
    has_faults = _factorise(*share_out(faults.size, (n + 4) ** 3), out, faults, x, n)
    return faults if has_faults else None
