"""Functions of square matrices: traces, log determinants, cofactors and roots."""

import warnings
from typing import Annotated, Any

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.spec import Spec
from sdops.declarable._gradients import Emit, Tensor, flat, shaped_like, size_along
from sdops.declarable.linalg._matrices import require_nonsingular, square_sizes
from sdops.registry.annotations import Float, FloatTensor, Input
from sdops.registry.catalog import batched, declare
from sdops.registry.composite import composite


@composite
def trace(op: Emit, x: Annotated[Any, Input(dtypes.NUMBERS)]) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return op("reduce_sum", op("matrix_diag_part", x), -1)


@composite
def log_matrix_determinant(op: Emit, x: FloatTensor) -> Tensor:
    """The logarithm of the magnitude of each determinant. A zero pivot gives -inf."""
    return op("signed_log_determinant", x)[1]


@composite
def logdet(op: Emit, x: FloatTensor) -> Tensor:
    """The logarithm of the determinant of each positive definite matrix. Any other is an error.

    Only the lower triangle is read.
    """
    return 2 * op("reduce_sum", op("log", op("matrix_diag_part", op("cholesky", x))), -1)


@composite
def matrix_cofactor(op: Emit, x: FloatTensor) -> Tensor:
    """The cofactors of each matrix, singular or not. They are the gradient of its determinant."""
    square_sizes("x", x.spec)
    determinants = flat(op, op("matrix_determinant", x))
    size = size_along(op, x, -1)
    matrices = op("reshape", x, op("stack", op("size", determinants), size, size))
    inverses, status = op("matrix_inverse_with_status", matrices, check_condition=False)
    regular = op("matrix_transpose", inverses) * determinants[:, None, None]
    # Only these need the decomposition, which is many times slower.
    singular = op("Where", (status == 1) | (determinants == 0))
    s, u, v = op("svd", op("gather_nd", matrices, singular))
    signs = op("sign", op("matrix_determinant", u) * op("matrix_determinant", v))
    products_of_others = op("reduce_prod_bp", s, signs, -1)
    cofactors = op("matmul", u * products_of_others[:, None], v, transpose_b=True)
    return shaped_like(op, op("scatter_nd_update", regular, singular, cofactors), x)


@matrix_cofactor.gradient
def _cofactor_rule(op: Emit, grad: Tensor, x: Tensor, *, result: Tensor) -> Tensor:
    """It needs the inverse, so a singular matrix is an error."""
    inverse = op("matrix_inverse", x, check_condition=False)
    along = op("trace", grad @ inverse)[..., None, None]
    return along * result - op("matmul", result, inverse @ grad, transpose_b=True)


@batched(-2, -1)
@declare
def sqrtm(x: Float) -> Spec:
    """The principal square root of each matrix, by Schur's method.

    A matrix that has no real one, as with a negative eigenvalue, is an error. A matrix that holds
    NaN or inf gives all NaN.
    """
    batch, size = square_sizes("x", x)
    return Spec(shapes.join(batch, (size, size)), x.dtype)


@sqrtm.host_body
def _sqrtm(x: Array) -> Any:
    linalg = lazy_import("scipy.linalg")
    roots, is_real = np.full(x.shape, np.nan), np.ones(x.shape[:-2], bool)
    # Rounding in x can make a zero eigenvalue negative, and its root imaginary.
    slack = np.sqrt(np.finfo(dtypes.working_dtype(x.dtype)).eps * x.shape[-1])
    for at in np.ndindex(is_real.shape if x.size else (0,)):
        if np.isfinite(matrix := x[at].astype(np.float64)).all():
            with warnings.catch_warnings(action="ignore"):  # SciPy warns of singular matrices.
                root = linalg.sqrtm(matrix)
            roots[at] = root.real
            is_real[at] = abs(root.imag).max() <= slack * abs(root).max() < np.inf
    require_nonsingular(np, "x", is_real, "has no real principal square root")
    return roots.astype(x.dtype)


@sqrtm.gradient
def _sqrtm_rule(op: Emit, grad: Tensor, x: Tensor) -> Tensor:
    """The derivative along `grad` is the upper right block of the root of [[x, grad], [0, x]]."""
    x, size = op("matrix_transpose", x), size_along(op, x, -1)
    rows = (op("concat", *pair, axis=-1) for pair in ((x, grad), (op("zeros_as", x), x)))
    return op("sqrtm", op("concat", *rows, axis=-2))[..., :size, size:]
