"""What the products, solvers and decompositions share. Leading axes are a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError, SingularMatrixError
from sdops.core.spec import Shape, Size, Spec, compatible, format_shape
from sdops.declarable._gradients import Emit, Tensor, shaped_like


def matrix_sizes(name: str, spec: Spec) -> tuple[Shape, Size, Size]:
    """The shape of the batch, and the numbers of rows and of columns."""
    shapes.require_min_rank(name, spec, 2)
    if spec.shape is None:
        return None, None, None
    return spec.shape[:-2], spec.shape[-2], spec.shape[-1]


def square_sizes(name: str, spec: Spec) -> tuple[Shape, Size]:
    batch, rows, columns = matrix_sizes(name, spec)
    if not compatible((rows,), (columns,)):
        raise InvalidValueError(
            f"{name} must hold square matrices, got shape {format_shape(spec.shape)}"
        )
    return batch, columns if rows is None else rows


def adjoint(x: Any) -> Any:
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


def require_usable(xp: Any, name: str, usable: Any, fault: str) -> None:
    """Raise for the first member of the batch that is not `usable`."""
    if not usable.all():
        position = np.unravel_index(int(xp.argmin(usable)), usable.shape)
        raise SingularMatrixError(f"{name}{list(map(int, position)) or ''} {fault}")


def on_finite_members(xp: Any, x: Array, decompose: Callable[[Any], Any]) -> list[Any]:
    """The results of `decompose`, which are all NaN for a matrix that holds NaN or inf.

    An iterative method never sees such a matrix, on which it would fail or spin.
    """
    finite = xp.isfinite(x).all((-2, -1))
    if finite.all():
        return list(decompose(x))
    results = list(decompose(xp.where(finite[..., None, None], x, 0)))
    for result in results:
        result[~finite] = np.nan
    return results


class VectorOperand:
    """In a gradient rule, an operand that the op takes as a matrix or as a vector.

    The rule is written for matrices. If the operand is a vector, the rule adds an axis of size 1
    to it and to the result's gradient. With an unknown rank, each run decides whether it is one.
    """

    def __init__(self, op: Emit, operand: Tensor) -> None:
        self._op, self._operand = op, operand

    def expanded(self, x: Tensor, axis: int) -> Tensor:
        """Returns `x` with a new axis at `axis` if the operand is a vector, and otherwise `x`."""
        op, rank = self._op, self._operand.spec.rank
        if rank is not None:
            return op("expand_dims", x, axis) if rank == 1 else x
        # The new axis is removed again from all but a vector. Only the shape of that is used, so a
        # plan that knows the rank is left with one reshape, or none.
        is_matrix = op("to_int64", op("rank", self._operand) > 1)
        removed = op("range", axis, is_matrix + axis)
        return shaped_like(op, x, op("squeeze", op("expand_dims", x, axis), removed))

    def restored(self, gradient: Tensor) -> Tensor:
        """Returns the gradient of the expanded operand in the operand's own shape."""
        if self._operand.spec.rank in (None, 1):
            return shaped_like(self._op, gradient, self._operand)
        return gradient
