"""Code that the matrix products, solvers and decompositions share. Leading axes are a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError, SingularMatrixError
from sdops.core.spec import Shape, Size, Spec, compatible, format_shape
from sdops.declarable._gradients import Emit, Tensor, shaped_like


def matrix_sizes(name: str, spec: Spec) -> tuple[Shape, Size, Size]:
    """Returns the batch shape and the numbers of rows and columns of an input of matrices."""
    shapes.require_min_rank(name, spec, 2)
    if spec.shape is None:
        return None, None, None
    return spec.shape[:-2], spec.shape[-2], spec.shape[-1]


def square_sizes(name: str, spec: Spec) -> tuple[Shape, Size]:
    """Checks that an input holds square matrices, and returns the batch shape and their size."""
    batch, rows, columns = matrix_sizes(name, spec)
    if not compatible((rows,), (columns,)):
        raise InvalidValueError(
            f"{name} must hold square matrices, got shape {format_shape(spec.shape)}"
        )
    return batch, columns if rows is None else rows


def adjoint(x: Any) -> Any:
    """Returns the conjugate transpose of each matrix."""
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


def require_nonsingular(xp: Any, name: str, usable: Any, fault: str) -> None:
    """Raises SingularMatrixError for the first matrix in the batch for which `usable` is false.

    The message gives the matrix's name and position, followed by `fault`.
    """
    if not usable.all():
        position = np.unravel_index(int(xp.argmin(usable)), usable.shape)
        raise SingularMatrixError(f"{name}{list(map(int, position)) or ''} {fault}")


def decompose_finite(xp: Any, x: Array, decompose: Callable[[Any], Any]) -> list[Any]:
    """Returns the results of `decompose(x)`, with all NaN for each matrix that holds NaN or inf.

    Such a matrix is replaced by zeros first, because an iterative method could fail or never
    converge on it.
    """
    finite = xp.isfinite(x).all((-2, -1))
    if finite.all():
        return list(decompose(x))
    results = list(decompose(xp.where(finite[..., None, None], x, 0)))
    for result in results:
        result[~finite] = np.nan
    return results


class VectorOperand:
    """Lets a gradient rule that is written for matrices handle an operand that may be a vector.

    If the operand is a vector, the rule adds an axis of size 1 to the operand and to the result's
    gradient. If the operand's rank is unknown, that choice is made at run time.
    """

    def __init__(self, op: Emit, operand: Tensor) -> None:
        self._op, self._operand = op, operand

    def expanded(self, x: Tensor, axis: int) -> Tensor:
        """Returns `x` with a new axis at `axis` if the operand is a vector, and otherwise `x`."""
        op, rank = self._op, self._operand.spec.rank
        if rank is not None:
            return op("expand_dims", x, axis) if rank == 1 else x
        # Add the axis, and squeeze it out again unless the operand is a vector. Only the resulting
        # shape is used, so once the rank is known the optimiser leaves one reshape, or none.
        is_matrix = op("to_int64", op("rank", self._operand) > 1)
        removed = op("range", axis, is_matrix + axis)
        return shaped_like(op, x, op("squeeze", op("expand_dims", x, axis), removed))

    def restored(self, gradient: Tensor) -> Tensor:
        """Returns the gradient of the expanded operand in the operand's own shape."""
        if self._operand.spec.rank in (None, 1):
            return shaped_like(self._op, gradient, self._operand)
        return gradient
