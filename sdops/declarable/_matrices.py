"""What the solvers and decompositions share. Leading axes are a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError, SingularMatrixError
from sdops.core.spec import Shape, Size, Spec, compatible, format_shape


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
