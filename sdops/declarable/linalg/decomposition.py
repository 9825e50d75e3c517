"""Decompositions of matrices. Leading axes are a batch."""

import bisect
from typing import Any

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.spec import Size, Spec
from sdops.declarable._cupy_workarounds import slogdet
from sdops.declarable._elementwise import real_dtype, widen, widened
from sdops.declarable.linalg._matrices import (
    adjoint,
    decompose_finite,
    matrix_sizes,
    require_nonsingular,
    square_sizes,
)
from sdops.registry.annotations import Inexact
from sdops.registry.catalog import batched, declare


def _cast_to_outputs(arrays: Any, result: Spec | tuple[Spec, ...], xp: Any) -> list[Any]:
    """Casts each array to the dtype of the matching output Spec in `result`."""
    specs = result if isinstance(result, tuple) else (result,)
    pairs = zip(arrays, specs, strict=True)
    return [xp.asarray(array).astype(spec.dtype, copy=False) for array, spec in pairs]


def _factors_of_empty(result: Any, xp: Any) -> list[Any]:
    """Returns the factors of an empty input. A factor that is not empty is an identity."""
    factors = []
    for spec in result if isinstance(result, tuple) else (result,):
        factors.append(xp.zeros(spec.shape, spec.dtype))
        if factors[-1].size:
            factors[-1][...] = xp.eye(spec.shape[-1])
    return factors


def _from_lower_triangle(x: Array, xp: Any) -> Any:
    """Returns the Hermitian matrices that have the lower triangle of `x`.

    Both triangles are filled in, so it does not matter which one NumPy or CuPy reads.
    """
    below = xp.tril(x, -1)
    diagonal = xp.where(xp.eye(x.shape[-1], dtype=bool), x.real, 0)
    return below + adjoint(below) + diagonal


@batched(-2, -1)
@declare
def cholesky(x: Inexact, *, check_definite: bool = True) -> Spec:
    """The lower triangular L with `L @ adjoint(L) == x`. Only the lower triangle of x is read.

    A matrix that is not positive definite is an error or, without `check_definite`, gives a
    triangle of NaN.
    """
    batch, size = square_sizes("x", x)
    return Spec(shapes.join(batch, (size, size)), x.dtype)


def _cholesky_or_none(x: Array, xp: Any) -> Any:
    """Returns the Cholesky factors, or None if the library raises for any matrix in the batch."""
    try:
        return xp.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        return None


def _cholesky_or_nan(matrices: Array, xp: Any) -> Any:
    """Returns the Cholesky factors, with a triangle of NaN for a matrix that has none.

    NumPy raises for the whole batch, so a failing batch is halved until the bad matrices are found.
    """
    factors = _cholesky_or_none(matrices, xp)
    if factors is None and len(matrices) > 1:
        halves = matrices[: len(matrices) // 2], matrices[len(matrices) // 2 :]
        return xp.concatenate([_cholesky_or_nan(half, xp) for half in halves])
    failed = xp.tril(xp.full(matrices.shape, np.nan, matrices.dtype))
    if factors is None:
        return failed
    usable = (factors.diagonal(0, -2, -1).real > 0).all(-1)
    return xp.where(usable[:, None, None], factors, failed)


@cholesky.body
@widened
def _cholesky(x: Array, *, check_definite: bool, xp: Any) -> Any:
    if not x.size:
        return x
    matrices = _from_lower_triangle(x, xp).reshape(-1, *x.shape[-2:])
    if not check_definite:
        return _cholesky_or_nan(matrices, xp).reshape(x.shape)
    factors = _cholesky_or_none(matrices, xp)
    if factors is None:
        # NumPy does not say which matrix failed, so find the first by bisection.
        first = bisect.bisect_left(
            range(len(matrices)),
            True,
            key=lambda last: _cholesky_or_none(matrices[: last + 1], xp) is None,
        )
        usable = xp.arange(len(matrices)) < first
    else:
        # CuPy does not raise. It leaves the failing pivot on the diagonal.
        usable = (factors.diagonal(0, -2, -1).real > 0).all(-1)
    require_nonsingular(xp, "x", usable.reshape(x.shape[:-2]), "is not positive definite")
    return factors.reshape(x.shape)


@batched(-2, -1)
@declare(synonyms=["slogdet"], outputs=("sign", "log_magnitude"))
def signed_log_determinant(x: Inexact) -> tuple[Spec, Spec]:
    """Each determinant as `sign * exp(log_magnitude)`, which cannot overflow.

    A matrix with a zero pivot gives 0 and -inf. `log_magnitude` is real.
    """
    batch, _ = square_sizes("x", x)
    return Spec(batch, x.dtype), Spec(batch, real_dtype(x.dtype))


@signed_log_determinant.body
def _signed_log_determinant(x: Array, *, xp: Any, result: tuple[Spec, Spec]) -> list[Any]:
    if not x.size:
        return _cast_to_outputs((xp.ones(x.shape[:-2]), xp.zeros(x.shape[:-2])), result, xp)
    return _cast_to_outputs(slogdet(xp, widen(x)), result, xp)


def _min_size(rows: Size, columns: Size) -> Size:
    return None if rows is None or columns is None else min(rows, columns)


@batched(-2, -1)
@declare(outputs=("q", "r"), b_args=["full_matrices"])
def qr(x: Inexact, *, full_matrices: bool = False) -> tuple[Spec, Spec]:
    """Orthonormal columns q and an upper triangle r with `q @ r == x`, by Householder's method.

    For x [M, N], q is [M, K] and r is [K, N], where K is min(M, N) or, with `full_matrices`, M.
    """
    batch, rows, columns = matrix_sizes("x", x)
    inner = rows if full_matrices else _min_size(rows, columns)
    q, r = shapes.join(batch, (rows, inner)), shapes.join(batch, (inner, columns))
    return Spec(q, x.dtype), Spec(r, x.dtype)


@qr.body
def _qr(x: Array, *, full_matrices: bool, xp: Any, result: tuple[Spec, Spec]) -> list[Any]:
    if not x.size:
        return _factors_of_empty(result, xp)
    factors = xp.linalg.qr(widen(x), "complete" if full_matrices else "reduced")
    return _cast_to_outputs(factors, result, xp)


def _phases(vectors: Any, xp: Any) -> Any:
    """Returns the unit factor that makes each column's largest element real and positive."""
    rows = xp.abs(vectors).argmax(-2)[..., None, :]
    largest = xp.take_along_axis(vectors, rows, -2)
    return xp.abs(largest) / largest


@batched(-2, -1)
@declare(outputs=("factors",), i_args=["full_matrices", "compute_uv"])
def svd(x: Inexact, *, full_matrices: bool = False, compute_uv: bool = True) -> list[Spec]:
    """The singular values s, real and descending, then u and v: `u * s @ adjoint(v) == x`.

    For x [M, N] and K = min(M, N), u is [M, K] and v is [N, K]; with `full_matrices` both are
    square. Without `compute_uv`, s is the only output. The largest element of each column of u is
    real and positive. A matrix that holds NaN or inf gives all NaN.
    """
    batch, *sizes = matrix_sizes("x", x)
    count = _min_size(*sizes)
    vectors = [shapes.join(batch, (size, size if full_matrices else count)) for size in sizes]
    values = Spec(shapes.join(batch, (count,)), real_dtype(x.dtype))
    return [values, *(Spec(shape, x.dtype) for shape in vectors if compute_uv)]


@svd.body
def _svd(x: Array, *, full_matrices: bool, compute_uv: bool, xp: Any, result: Any) -> list[Any]:
    def decompose(x: Array) -> list[Any]:
        if not compute_uv:
            return [xp.linalg.svd(x, compute_uv=False)]
        u, s, vh = xp.linalg.svd(x, full_matrices)
        phases, v, count = _phases(u, xp), adjoint(vh), s.shape[-1]
        v[..., :count] *= phases[..., :count]
        return [s, u * phases, v]

    if not x.size:
        return _factors_of_empty(result, xp)
    return _cast_to_outputs(decompose_finite(xp, widen(x), decompose), result, xp)


@batched(-2, -1)
@declare(synonyms=["eigh"], outputs=("factors",))
def self_adjoint_eig(x: Inexact, *, compute_vectors: bool = True) -> list[Spec]:
    """The real eigenvalues of each Hermitian matrix, ascending, then its eigenvectors as columns.

    Only the lower triangle is read. Without `compute_vectors`, the values are the only output. The
    largest element of each vector is real and positive. A matrix with NaN or inf gives all NaN.
    """
    batch, size = square_sizes("x", x)
    values = Spec(shapes.join(batch, (size,)), real_dtype(x.dtype))
    return (
        [values, Spec(shapes.join(batch, (size, size)), x.dtype)] if compute_vectors else [values]
    )


@self_adjoint_eig.body
def _self_adjoint_eig(x: Array, *, compute_vectors: bool, xp: Any, result: Any) -> list[Any]:
    def decompose(x: Array) -> list[Any]:
        if not compute_vectors:
            return [xp.linalg.eigvalsh(x)]
        values, vectors = xp.linalg.eigh(x)
        return [values, vectors * _phases(vectors, xp)]

    if not x.size:
        return _factors_of_empty(result, xp)
    factors = decompose_finite(xp, _from_lower_triangle(widen(x), xp), decompose)
    return _cast_to_outputs(factors, result, xp)
