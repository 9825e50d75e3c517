"""Large matrices, one at a time, by LAPACK."""

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from sdops.core.arrays import Array
from sdops.core.dtypes import working_dtype
from sdops.helpers.cpu.linalg import scaling
from sdops.helpers.cpu.linalg.scalars import Determinant
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector
from sdops.helpers.pivoting import Status


@Kernel
def _scale(work: Work, scaled: Memory, norm: Memory, x: Memory, n: Vector, scales: Memory) -> None:
    norm[0] = scaling.Scaling(scales, n).scale(x, lambda i: scaled.part(i * n, n))


@Kernel
def _unscale(
    work: Work,
    out: Memory,
    status: Memory,
    inverse: Memory,
    n: Vector,
    scales: Memory,
    norm: Vector,
    zero_pivot: Vector,
    limit: Vector,
) -> None:
    status[0] = scaling.Scaling(scales, n).unscale(
        out, lambda i, j: inverse.part(i * n, n).load_clipped(j), norm, zero_pivot, limit
    )


@Kernel
def _multiply_pivots(work: Work, out: Memory, pivots: Memory, swaps: Memory) -> None:
    determinant = Determinant(lanes=1)
    for k in loop(0, pivots.size):
        determinant.include(pivots[k], negated=swaps[k].astype(k.dtype) != k)
    out[0] = determinant.value()


def invert(out: Array, statuses: Array, x: Array, limit: Any) -> None:
    n, dtype = x.shape[-1], working_dtype(x.dtype)
    getrf, getri, workspace = get_lapack_funcs(("getrf", "getri", "getri_lwork"), dtype=dtype)
    scales, norm = np.empty(scaling.VECTORS * (n + LANES), dtype), np.empty(1, dtype)
    for member, matrix in enumerate(x):
        scaled = out[member] if out.dtype == dtype else np.empty((n, n), dtype)
        _scale(1, 1, target(scaled), norm, source(matrix), n, scales)
        # To LAPACK, rows are columns; the inverse of the transpose is the same bytes.
        factors, swaps, info = getrf(scaled.T, overwrite_a=True)
        if info == 0:
            factors, _ = getri(factors, swaps, int(workspace(n)[0]), overwrite_lu=True)
        results = target(out[member]), statuses[member : member + 1]
        _unscale(1, 1, *results, source(factors.T), n, scales, norm[0], info > 0, limit)


def _factors(matrix: Array) -> tuple[Array, Array, bool]:
    copy = matrix.astype(working_dtype(matrix.dtype), order="F")
    factors, swaps, info = get_lapack_funcs("getrf", dtype=copy.dtype)(copy, overwrite_a=True)
    return factors, swaps, info > 0


def factorise(out: Array, permutations: Array, statuses: Array, x: Array) -> None:
    for member, matrix in enumerate(x):
        out[member], swaps, zero_pivot = _factors(matrix)
        order = list(range(len(matrix)))
        for k, row in enumerate(swaps.tolist()):
            order[k], order[row] = order[row], order[k]
        permutations[member] = order
        statuses[member] = Status.ZERO_PIVOT if zero_pivot else Status.FINE


def determine(out: Array, x: Array) -> None:
    for member, matrix in enumerate(x):
        factors, swaps, _ = _factors(matrix)
        _multiply_pivots(1, 1, target(out[member : member + 1]), source(factors.diagonal()), swaps)
