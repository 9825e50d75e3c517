"""Large matrices, one at a time, by LAPACK."""

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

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


def _factors(matrix: Array) -> tuple[Array, Array] | None:
    """The factors and the swaps, or None after a subnormal pivot, which OpenBLAS mishandles."""
    copy = matrix.astype(working_dtype(matrix.dtype), order="F")
    factors, swaps, _ = get_lapack_funcs("getrf", dtype=copy.dtype)(copy, overwrite_a=True)
    pivots = abs(factors.diagonal())
    return None if ((pivots > 0) & (pivots < np.finfo(copy.dtype).tiny)).any() else (factors, swaps)


def _run_instead(kernel: Kernel, outputs: list[Array], matrix: Array) -> None:
    n = len(matrix)
    room = scratch(medium_matrices.scratch_size(n), working_dtype(matrix.dtype))
    kernel(1, 1, *map(target, outputs), source(matrix), n, room, max_size=1 << n.bit_length())


def _factorise_one(out: Array, permutation: Array, status: Array, matrix: Array) -> None:
    found = _factors(matrix)
    if found is None:
        _run_instead(medium_matrices.factorise, [out, permutation, status], matrix)
        return
    factors, swaps = found
    order = list(range(len(matrix)))
    for k, row in enumerate(swaps.tolist()):
        order[k], order[row] = order[row], order[k]
    out[...], permutation[...] = factors, order
    status[...] = Status.FINE if factors.diagonal().all() else Status.ZERO_PIVOT


def _determine_one(out: Array, matrix: Array) -> None:
    found = _factors(matrix)
    if found is None:
        _run_instead(medium_matrices.determine, [out], matrix)
        return
    factors, swaps = found
    _multiply_pivots(1, 1, target(out), source(factors.diagonal()), swaps)


def factorise(out: Array, permutations: Array, statuses: Array, x: Array) -> None:
    for member in zip(out, permutations, statuses[:, None], x, strict=True):
        _factorise_one(*member)


def determine(out: Array, x: Array) -> None:
    for member in zip(out[:, None], x, strict=True):
        _determine_one(*member)
