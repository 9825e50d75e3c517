"""Inverse, LU and determinant of large matrices, one at a time, through SciPy's LAPACK."""

from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from sdops.core.arrays import Array
from sdops.core.dtypes import working_dtype
from sdops.helpers.common.pivoting import Status
from sdops.helpers.cpu.linalg import medium_matrices, scaling
from sdops.helpers.cpu.linalg.arithmetic import Determinant
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector


@Kernel
def _scale(work: Work, scaled: Memory, norm: Memory, x: Memory, n: Vector, scales: Memory) -> None:
    """Writes the equilibrated matrix to `scaled`, along with its 1-norm and its scales."""
    norm[0] = scaling.Scaling(scales, n).scale(x, lambda i: scaled.part(i * n, n))


@Kernel
def _copy_lower_triangle(work: Work, out: Memory, x: Memory, n: Vector) -> None:
    """Writes `x` to `out`, with zeros above the diagonal."""
    for i in loop(0, n):
        for j in loop(0, n, LANES):
            out.part(i * n, n).store_clipped(j, x.part(i * n, i + 1).load_clipped(j))


@Kernel
def _unscale(
    work: Work,
    out: Memory,
    status: Memory,
    inverse: Memory,
    rows: Memory,
    n: Vector,
    scales: Memory,
    norm: Vector,
    zero_pivot: Vector,
    limit: Vector,
) -> None:
    """Writes the original matrix's inverse and its status.

    Row i of the scaled matrix's inverse is row `rows[i]` of `inverse`.
    """
    status[0] = scaling.Scaling(scales, n).unscale(
        out, lambda i, j: inverse.part(rows[i] * n, n).load_clipped(j), norm, zero_pivot, limit
    )


@Kernel
def _multiply_pivots(work: Work, out: Memory, pivots: Memory, swaps: Memory) -> None:
    """Writes the determinant to `out`, given the pivots and row swaps from getrf."""
    determinant = Determinant(lanes=1)
    for k in loop(0, pivots.size):
        determinant.include(pivots[k], negated=swaps[k].astype(k.dtype) != k)
    out[0] = determinant.value()


def _row_order(swaps: Array) -> list[int]:
    """Returns the row of the input that each row holds after getrf's swaps."""
    order = list(range(len(swaps)))
    for k, row in enumerate(swaps.tolist()):
        order[k], order[row] = order[row], order[k]
    return order


def invert(out: Array, statuses: Array, x: Array, limit: Any) -> None:
    """Writes each matrix's inverse and status. `limit` is the highest condition number allowed."""
    n, dtype = x.shape[-1], working_dtype(x.dtype)
    getrf, trtri = get_lapack_funcs(("getrf", "trtri"), dtype=dtype)
    trsm, spare = get_blas_funcs("trsm", dtype=dtype), np.empty((n, n), dtype)
    scales, norm = np.empty(scaling.SCRATCH_ROWS * (n + LANES), dtype), np.empty(1, dtype)
    for index, matrix in enumerate(x):
        scaled = out[index] if out.dtype == dtype else np.empty((n, n), dtype)
        _scale(1, 1, target(scaled), norm, source(matrix), n, scales)
        # LAPACK is column-major. The inverse of the transpose is the transpose of the inverse.
        factors, swaps, info = getrf(scaled.T, overwrite_a=True)
        # These are getri's steps. It does the last in narrow blocks, which OpenBLAS threads badly.
        _copy_lower_triangle(1, 1, spare, factors.T, n)
        inverse, _ = trtri(spare.T, overwrite_c=True)
        inverse = trsm(1, factors, inverse, side=1, lower=True, diag=True, overwrite_b=True)
        rows = np.argsort(_row_order(swaps))
        results = target(out[index]), statuses[index : index + 1]
        _unscale(1, 1, *results, inverse.T, rows, n, scales, norm[0], info > 0, limit)


def _lu_factors(matrix: Array) -> tuple[Array, Array] | None:
    """Returns getrf's LU factors and row swaps, or None if a pivot is subnormal.

    OpenBLAS mishandles subnormal pivots.
    """
    copy = matrix.astype(working_dtype(matrix.dtype), order="F")
    factors, swaps, _ = get_lapack_funcs("getrf", dtype=copy.dtype)(copy, overwrite_a=True)
    pivots = abs(factors.diagonal())
    return None if ((pivots > 0) & (pivots < np.finfo(copy.dtype).tiny)).any() else (factors, swaps)


def _run_fallback(kernel: Kernel, outputs: list[Array], matrix: Array) -> None:
    """Runs a `medium_matrices` kernel on one large matrix that LAPACK cannot be trusted with."""
    n = len(matrix)
    buffer = scratch(medium_matrices.scratch_size(n), working_dtype(matrix.dtype))
    kernel(1, 1, *map(target, outputs), source(matrix), n, buffer, max_size=1 << n.bit_length())


def _factorise_one(out: Array, permutation: Array, status: Array, matrix: Array) -> None:
    found = _lu_factors(matrix)
    if found is None:
        _run_fallback(medium_matrices.factorise, [out, permutation, status], matrix)
        return
    factors, swaps = found
    out[...], permutation[...] = factors, _row_order(swaps)
    status[...] = Status.FINE if factors.diagonal().all() else Status.ZERO_PIVOT


def _determinant_of_one(out: Array, matrix: Array) -> None:
    found = _lu_factors(matrix)
    if found is None:
        _run_fallback(medium_matrices.compute_determinant, [out], matrix)
        return
    factors, swaps = found
    _multiply_pivots(1, 1, target(out), source(factors.diagonal()), swaps)


def factorise(out: Array, permutations: Array, statuses: Array, x: Array) -> None:
    """Writes each matrix's LU factors, row permutation and status."""
    for arguments in zip(out, permutations, statuses[:, None], x, strict=True):
        _factorise_one(*arguments)


def compute_determinant(out: Array, x: Array) -> None:
    """Writes each matrix's determinant."""
    for arguments in zip(out[:, None], x, strict=True):
        _determinant_of_one(*arguments)
