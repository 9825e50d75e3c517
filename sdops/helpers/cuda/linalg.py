"""CUDA helpers for matrix inverse, LU factorisation and determinant.

Matrices up to 32 x 32 use the kernels in small_matrices.cu, and larger ones cuBLAS or cuSOLVER.
"""

import math
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, DType
from sdops.core.gpu import to_host
from sdops.helpers.common.pivoting import Status, condition_limit, require_nonsingular_status
from sdops.helpers.cuda import library_lu
from sdops.helpers.cuda.launch import WARP, Program, contiguous
from sdops.registry.catalog import helper

_SMALL = Program("small_matrices.cu", VALUE=FLOATS, SIZE=range(1, WARP + 1))
_LARGE = Program("large_matrices.cu", VALUE=FLOATS)


def _launch_small(kernel: str, outputs: list[Any], x: Array, *options: Any) -> None:
    """Launches a kernel of small_matrices.cu on the batch of matrices `x`."""
    n, batch_size = x.shape[-1], math.prod(x.shape[:-2])
    lanes = 1 << (n - 1).bit_length()
    module = _SMALL(VALUE=x.dtype, SIZE=n)
    module.launch(kernel, batch_size * lanes, *outputs, contiguous(x), batch_size, *options)


def _require_regular(statuses: Array) -> None:
    """Raises if any matrix is singular. The statuses are copied to the host only in that case."""
    if statuses.any():
        require_nonsingular_status(to_host(statuses))


def _lu_factors(x: Array, xp: Any) -> tuple[Array, Array, Array]:
    """Returns each matrix's transposed LU factors, 1-based row swaps and zero-pivot flag."""
    batch_shape, n = x.shape[:-2], x.shape[-1]
    factors = x.swapaxes(-1, -2).astype(dtypes.working_dtype(x.dtype), order="C")
    swaps, faults = library_lu.factorise(factors.reshape(-1, n, n), xp)
    return factors, swaps.reshape(*batch_shape, n), faults.reshape(batch_shape) > 0


def _invert_large(out: Array, statuses: Array, x: Array, limit: Any, xp: Any) -> None:
    """Writes each matrix's inverse and Status, from one factorisation of the equilibrated matrix.

    `limit` is the highest condition number allowed. A matrix with inf or NaN gets an all-NaN
    inverse.
    """
    x, batch_size, n = contiguous(x), statuses.size, x.shape[-1]
    module, lines = _LARGE(VALUE=x.dtype), batch_size * n
    scaled, inverses = (xp.empty((batch_size, n, n), limit.dtype) for _ in range(2))
    row_scales, column_scales, sums, inverse_sums = xp.empty((4, lines), limit.dtype)
    scales = row_scales, column_scales
    module.launch("find_row_scales", lines * WARP, row_scales, x, lines, n)
    module.launch("equilibrate", lines, scaled, inverses, sums, *scales, x, lines, n)
    # The libraries see the transposes, whose inverses are the transposes of the inverses.
    swaps, faults = library_lu.factorise(scaled, xp)
    library_lu.invert_factored(inverses, scaled, swaps, xp)
    module.launch("unscale", lines, out, inverse_sums, inverses, *scales, lines, n)
    found = faults, sums, inverse_sums
    module.launch("find_statuses", batch_size * WARP, statuses, *found, batch_size, n, limit)


def _invert(out: Array, x: Array, check_condition: bool, xp: Any) -> Any:
    """Writes each matrix's inverse to `out`, and returns each matrix's Status."""
    limit = condition_limit(x.dtype, check_condition)
    statuses = xp.empty(x.shape[:-2], np.int8)
    if x.shape[-1] <= WARP:
        _launch_small("invert", [out, statuses], x, limit)
    else:
        _invert_large(out, statuses, x, limit, xp)
    return statuses


@helper("matrix_inverse", "cuda")
def _inverse(x: Array, *, check_condition: bool, out: Array, xp: Any) -> None:
    _require_regular(_invert(out, x, check_condition, xp))


@helper("matrix_inverse_with_status", "cuda")
def _inverse_with_status(
    x: Array, *, check_condition: bool, out: tuple[Array, Array], xp: Any
) -> None:
    """Writes the inverses and their statuses, with NaN for each matrix that has no inverse.

    Unlike `matrix_inverse`, this helper never waits for the device.
    """
    inverse, statuses = out
    if x.size == 0:
        statuses.fill(int(Status.FINE))
        return
    found = _invert(inverse, x, check_condition, xp)
    statuses[...] = xp.where(xp.isfinite(x).all(axis=(-2, -1)), found, int(Status.NOT_FINITE))
    inverse[...] = xp.where((statuses != 0)[..., None, None], x.dtype.type(math.nan), inverse)


@helper("lu", "cuda")
def _lu(x: Array, *, index_dtype: DType, out: tuple[Array, Array], xp: Any) -> None:
    (packed, permutations), n = out, x.shape[-1]
    order = permutations if index_dtype == np.int32 else xp.empty(permutations.shape, np.int32)
    if n <= WARP:
        statuses = xp.empty(x.shape[:-2], np.int8)
        _launch_small("factorise", [packed, order, statuses], x)
    else:
        factors, swaps, zero_pivot = _lu_factors(x, xp)
        packed[...], statuses = factors.swapaxes(-1, -2), zero_pivot * int(Status.ZERO_PIVOT)
        _LARGE(VALUE=x.dtype).launch("apply_swaps", statuses.size, order, swaps, statuses.size, n)
    if order is not permutations:
        permutations[...] = order
    _require_regular(statuses)


@helper("matrix_determinant", "cuda")
def _determinant(x: Array, *, out: Array, xp: Any) -> None:
    n = x.shape[-1]
    if n == 0:
        out.fill(1)
    elif n <= WARP:
        _launch_small("compute_determinants", [out], x)
    else:
        factors, swaps, _ = _lu_factors(x, xp)
        _LARGE(VALUE=x.dtype).launch("multiply_pivots", out.size, out, factors, swaps, out.size, n)
