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
    # CuPy has no public batched LU, and nothing public that reports which matrix is singular.
    factorise = xp.linalg._decomposition._lu_factor
    factors, swaps, faults = factorise(x.swapaxes(-1, -2), dtypes.working_dtype(x.dtype))
    return factors, swaps, faults > 0


def _equilibration_scales(x: Array, axis: int, xp: Any) -> Any:
    """Returns the powers of two that bring each row's or column's largest magnitude near 1."""
    exponents = xp.frexp(xp.abs(x).max(axis=axis, keepdims=True))[1]
    limits = np.finfo(x.dtype)
    return xp.ldexp(x.dtype.type(1), xp.clip(1 - exponents, limits.minexp, limits.maxexp - 1))


def _invert_large(x: Array, limit: Any, xp: Any) -> tuple[Any, Any]:
    """Returns the inverses and statuses of a batch, from CuPy's `inv` of the equilibrated matrices.

    `limit` is the highest condition number allowed. A matrix with inf or NaN gets an all-NaN
    inverse.
    """

    def one_norm(matrices: Array) -> Any:
        return xp.abs(matrices).sum(axis=-2).max(axis=-1)

    finite = xp.isfinite(x).all(axis=(-2, -1), keepdims=True)
    scaled = xp.where(
        finite, x.astype(limit.dtype, copy=False), xp.eye(x.shape[-1], dtype=limit.dtype)
    )
    scaled *= (row_scales := _equilibration_scales(scaled, -1, xp))
    scaled *= (column_scales := _equilibration_scales(scaled, -2, xp))
    # `inv` factorises the transpose of a row-major matrix, so the transpose is what must be checked
    # for zero pivots.
    zero_pivot = _lu_factors(scaled.swapaxes(-1, -2), xp)[2]
    inverse = xp.linalg.inv(scaled)
    usable = (one_norm(scaled) * one_norm(inverse) <= limit) | (limit == math.inf)
    faults = xp.where(usable, int(Status.FINE), int(Status.ILL_CONDITIONED))
    inverse *= xp.where(finite, column_scales, math.nan).swapaxes(-1, -2)
    inverse *= row_scales.swapaxes(-1, -2)
    return inverse, xp.where(zero_pivot, int(Status.ZERO_PIVOT), faults)


def _invert(out: Array, x: Array, check_condition: bool, xp: Any) -> Any:
    """Writes each matrix's inverse to `out`, and returns each matrix's Status."""
    limit = condition_limit(x.dtype, check_condition)
    if x.shape[-1] <= WARP:
        statuses = xp.empty(x.shape[:-2], np.int8)
        _launch_small("invert", [out, statuses], x, limit)
    else:
        out[...], statuses = _invert_large(x, limit, xp)
    return statuses


@helper("matrix_inverse", "cuda")
def _inverse(x: Array, *, check_condition: bool, out: Array, xp: Any) -> None:
    _require_regular(_invert(out, x, check_condition, xp))


@helper("matrix_inverse_with_status", "cuda")
def _inverse_with_status(
    x: Array, *, check_condition: bool, out: tuple[Array, Array], xp: Any
) -> None:
    """Writes the inverses and their statuses, with NaN for each matrix that has no inverse.

    Unlike `matrix_inverse`, this helper never waits for the device if the matrices are small.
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
