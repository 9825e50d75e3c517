"""The inverse, LU factorisation and determinant of square matrices. Leading axes are a batch."""

from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.dtypes import DType
from sdops.core.spec import Shape, Spec
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.declarable.linalg._matrices import square_sizes
from sdops.registry.annotations import Float
from sdops.registry.catalog import batched, declare


def _square_shape(x: Spec) -> Shape:
    """Checks that `x` holds square matrices, and returns its shape as far as it is known."""
    shape = x.shape
    if shape is not None and len(shape) > 1 and shape[-2] == shape[-1]:
        return shape
    batch, size = square_sizes("x", x)
    return shapes.join(batch, (size, size))


@batched(-2, -1)
@declare
def matrix_inverse(x: Float, *, check_condition: bool = True) -> Spec:
    """The inverse of each matrix, with partial pivoting. A singular one is an error.

    A matrix is singular if it has a zero pivot or, with `check_condition`, if its reciprocal 1-norm
    condition number is below the working precision's epsilon once its rows and columns are scaled.
    16-bit floats are computed in float32. A matrix that holds NaN or inf gives all NaN.
    """
    return Spec(_square_shape(x), x.dtype)


@matrix_inverse.gradient
def _inverse_rule(op: Emit, grad: Tensor, x: Tensor, *, result: Tensor, **_: bool) -> Tensor:
    return -op("matmul", result, op("matmul", grad, result, transpose_b=True), transpose_a=True)


@batched(-2, -1)
@declare(outputs=("inverse", "status"))
def matrix_inverse_with_status(x: Float, *, check_condition: bool = True) -> tuple[Spec, Spec]:
    """`matrix_inverse`, with an int32 status for each matrix in place of an error.

    The status is 0 for a matrix that was inverted, 1 for a zero pivot, 2 for a condition number
    beyond the working precision, and 3 for a matrix with NaN or inf. If the status is not 0, the
    inverse is NaN.
    """
    shape = _square_shape(x)
    return Spec(shape, x.dtype), Spec(shape and shape[:-2], dtypes.INT32)


@matrix_inverse_with_status.gradient
def _status_rule(op: Emit, grads: Any, x: Tensor, *, result: Any, **_: bool) -> Tensor:
    """Returns the gradient of `x`, with zeros for each matrix that was not inverted.

    The zeros let a loss mask out such a matrix's inverse, which is NaN.
    """
    inverse, status = result
    whole = _inverse_rule(op, grads[0], x, result=inverse)
    return op("select", status == 0, whole, op("zeros_as", x), by_rows=True)


@batched(-2, -1)
@declare(outputs=("packed", "permutation"), i_args=["index_dtype"])
def lu(x: Float, *, index_dtype: DType = dtypes.INT32) -> tuple[Spec, Spec]:
    """The LU factors of each matrix, such that `x[permutation] == L @ U`.

    U is packed on and above the diagonal, and L below it, its unit diagonal left out. The pivot is
    the largest magnitude in its column, the first on a tie. A zero pivot is an error.
    """
    dtypes.require("index_dtype", index_dtype, ("int32", "int64"))
    shape = _square_shape(x)
    return Spec(shape, x.dtype), Spec(shape and shape[:-1], index_dtype)


@lu.gradient
def _lu_rule(op: Emit, grads: Any, x: Tensor, *, result: Any, **_: DType) -> Tensor:
    def triangle(matrices: Tensor, lower: int, upper: int) -> Tensor:
        return op("matrix_band_part", matrices, lower, upper)

    (grad, _permutation), (packed, permutation) = grads, result
    upper = triangle(packed, 0, -1)
    lower = op("matrix_set_diag", packed - upper, op("ones_as", op("matrix_diag_part", packed)))
    below = op("matmul", lower, grad - triangle(grad, 0, -1), transpose_a=True)
    above = op("matmul", triangle(grad, 0, -1), upper, transpose_b=True)
    # The gradient of `x[permutation]` is inverse(L).T @ middle @ inverse(U).T.
    middle = below - triangle(below, 0, -1) + triangle(above, 0, -1)
    left = op("triangular_solve", lower, middle, adjoint=True)
    transposed = op("triangular_solve", upper, op("matrix_transpose", left), lower=False)
    rows = op("onehot", permutation, size_along(op, x, -1), dtype=x.dtype)
    return op("matmul", rows, transposed, transpose_a=True, transpose_b=True)


@batched(-2, -1)
@declare
def matrix_determinant(x: Float) -> Spec:
    """The determinant of each matrix.

    It is 0 up to rounding for a singular matrix, and 1 for an empty matrix.
    """
    shape = _square_shape(x)
    return Spec(shape and shape[:-2], x.dtype)


@matrix_determinant.gradient
def _determinant_rule(op: Emit, grad: Tensor, x: Tensor) -> Tensor:
    return grad[..., None, None] * op("matrix_cofactor", x)
