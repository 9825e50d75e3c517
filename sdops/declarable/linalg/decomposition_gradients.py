"""The gradient rules of the decompositions, for real matrices."""

from typing import Any

from sdops.declarable._gradients import Emit, Tensor, grads_or_zeros, size_along
from sdops.declarable.linalg import decomposition


def _transposed(op: Emit, x: Tensor) -> Tensor:
    return op("matrix_transpose", x)


def _fold_into_lower_triangle(op: Emit, grad: Tensor) -> Tensor:
    """Converts the gradient of a symmetric matrix to that of the lower triangle that defines it."""
    folded = op("matrix_band_part", grad + _transposed(op, grad), -1, 0)
    return folded - op("matrix_band_part", grad, 0, 0)


@decomposition.cholesky.gradient
def _cholesky_rule(op: Emit, grad: Tensor, x: Tensor, *, result: Tensor, **_: bool) -> Tensor:
    product = op("matmul", result, op("matrix_band_part", grad, -1, 0), transpose_a=True)
    middle = op("matrix_band_part", product, -1, 0) - 0.5 * op("matrix_band_part", product, 0, 0)
    half = _transposed(op, op("triangular_solve", result, middle, adjoint=True))
    return _fold_into_lower_triangle(op, op("triangular_solve", result, half, adjoint=True))


@decomposition.signed_log_determinant.gradient
def _log_determinant_rule(op: Emit, grads: Any, x: Tensor) -> Tensor | None:
    if grads[1] is None:
        return None
    inverse = op("matrix_inverse", x, check_condition=False)
    return op("einsum", grads[1], inverse, equation="...,...ji->...ij")


def _may_exceed(x: Tensor, axis: int) -> bool:
    """True unless the matrices are known to be no longer along `axis`, -2 or -1, than the other.

    A full factor for a longer axis has columns that the matrix does not determine.
    """
    longer, other = (None, None) if x.shape is None else (x.shape[axis], x.shape[-3 - axis])
    return longer is None or other is None or longer > other


def _rank_bound(op: Emit, x: Tensor) -> Tensor:
    return op("minimum", size_along(op, x, -2), size_along(op, x, -1))


@decomposition.qr.gradient
def _qr_rule(op: Emit, grads: Any, x: Tensor, *, full_matrices: bool, result: Any) -> Any:
    """It needs the first min(M, N) columns of `x` to be independent."""
    if full_matrices and grads[0] is not None and _may_exceed(x, -2):
        return NotImplemented
    k, (q_grad, r_grad) = _rank_bound(op, x), grads_or_zeros(op, grads, result)
    q, q_grad = result[0][..., :k], q_grad[..., :k]
    # The columns after the kth, of a wide matrix, are `q @ rest`.
    r, rest_grad, r_grad = result[1][..., :k, :k], r_grad[..., :k, k:], r_grad[..., :k, :k]
    q_grad += op("matmul", x[..., k:], rest_grad, transpose_b=True)
    mixed = op("matmul", r, r_grad, transpose_b=True) - op("matmul", q_grad, q, transpose_a=True)
    lower = op("matrix_band_part", mixed, -1, 0)
    symmetric = lower + _transposed(op, lower) - op("matrix_band_part", mixed, 0, 0)
    solved = op("triangular_solve", r, _transposed(op, q_grad + q @ symmetric), lower=False)
    return op("concat", _transposed(op, solved), q @ rest_grad, axis=-1)


def _over_gaps(op: Emit, x: Tensor, values: Tensor) -> Tensor:
    """Returns `x[i, j] / (values[j] - values[i])`, and 0 where the two values are equal."""
    return op("divide_no_nan", x, values[..., None, :] - values[..., None])


def _rotation_share(op: Emit, vectors: Tensor, grad: Tensor, s: Tensor) -> Tensor:
    """Returns the gradient, in the basis of the other side's vectors, from these vectors'."""
    inner = op("matmul", vectors, grad, transpose_a=True)
    within = _over_gaps(op, inner - _transposed(op, inner), s * s) * s[..., None, :]
    return vectors @ within + op("divide_no_nan", grad - vectors @ inner, s[..., None, :])


@decomposition.svd.gradient
def _svd_rule(
    op: Emit, grads: Any, x: Tensor, *, full_matrices: bool, compute_uv: bool, result: Any
) -> Any:
    s_grad, u_grad, v_grad = grads if compute_uv else (grads[0], None, None)
    for grad, axis in ((u_grad, -2), (v_grad, -1)):
        if full_matrices and grad is not None and _may_exceed(x, axis):
            return NotImplemented
    s, u, v = result if compute_uv else op("svd", x)
    if full_matrices:
        k = _rank_bound(op, x)
        u, v = u[..., :k], v[..., :k]
    left = op("zeros_as", u) if s_grad is None else u * s_grad[..., None, :]
    if u_grad is not None:
        left += _rotation_share(op, u, u_grad, s)
    x_grad = op("matmul", left, v, transpose_b=True)
    if v_grad is not None:
        x_grad += op("matmul", u, _rotation_share(op, v, v_grad, s), transpose_b=True)
    return x_grad


@decomposition.self_adjoint_eig.gradient
def _eig_rule(op: Emit, grads: Any, x: Tensor, *, compute_vectors: bool, result: Any) -> Tensor:
    values, vectors = result if compute_vectors else op("self_adjoint_eig", x)
    left = op("zeros_as", vectors) if grads[0] is None else vectors * grads[0][..., None, :]
    if compute_vectors and grads[1] is not None:
        left += vectors @ _over_gaps(op, op("matmul", vectors, grads[1], transpose_a=True), values)
    return _fold_into_lower_triangle(op, op("matmul", left, vectors, transpose_b=True))
