"""Ops that solve linear systems. Leading axes are a batch, and those of `a` and `b` broadcast.

As in NumPy 2, `b` is one vector if its rank is 1, and otherwise holds matrices.
"""

import math
from functools import wraps
from typing import Annotated, Any

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable import _ufuncs
from sdops.declarable._cupy_workarounds import slogdet
from sdops.declarable._elementwise import Body, widen, widened
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._operands import single_value
from sdops.declarable.linalg import _matrices
from sdops.declarable.linalg._matrices import (
    VectorOperand,
    decompose_finite,
    matrix_sizes,
    require_nonsingular,
    square_sizes,
)
from sdops.registry.annotations import Inexact, Input
from sdops.registry.catalog import batched, declare, traits
from sdops.registry.traits import Trait

_Penalty = Annotated[Spec, Input(dtypes.FLOATS, group=None, by_value=True)]


def _solution_spec(a: Spec, b: Spec, rows: Size, unknowns: Size) -> Spec:
    """Returns the Spec of the x in `a @ x == b`, where the matrices of `a` are [rows, unknowns]."""
    shapes.require_min_rank("b", b, 1)
    if b.shape is None:
        return Spec(None, a.dtype)
    b_rows, *columns = b.shape[-2:]
    shapes.merge("the numbers of rows of a and b", (rows,), (b_rows,))
    batch = shapes.broadcast(a.shape and a.shape[:-2], b.shape[:-2])
    return Spec(shapes.join(batch, (unknowns, *columns)), a.dtype)


def _square_solution_spec(a: Spec, b: Spec) -> Spec:
    """Checks that `a` holds square matrices, and returns the Spec of the x in `a @ x == b`."""
    _, size = square_sizes("a", a)
    return _solution_spec(a, b, size, b.shape[-2:][0] if size is None and b.shape else size)


def _vector_as_column(function: Body) -> Body:
    """Decorator for a body that needs `b` to hold matrices: a vector is passed as one column."""

    @wraps(function)
    def body(a: Array, b: Array, *others: Any, **arguments: Any) -> Any:
        if b.ndim > 1:
            return function(a, b, *others, **arguments)
        return function(a, b[:, None], *others, **arguments)[..., 0]

    return body


def _broadcast_batch(x: Array, a: Array, b: Array, xp: Any) -> Any:
    """Broadcasts the matrices `x` to the common batch shape of `a` and `b`."""
    return xp.broadcast_to(x, np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + x.shape[-2:])


@batched(-2, -1)
@declare(b_args=["adjoint"])
def solve(a: Inexact, b: Inexact, *, adjoint: bool = False) -> Spec:
    """The x with `a @ x == b`, by partial pivoting. A zero pivot is an error.

    With `adjoint`, the conjugate transpose of `a` is used instead. A `b` of rank 1 is one vector,
    and gives a vector for each matrix in `a`.
    """
    return _square_solution_spec(a, b)


@solve.body
@widened
@_vector_as_column
def _solve(a: Array, b: Array, *, adjoint: bool, xp: Any) -> Any:
    a, b = _matrices.adjoint(a) if adjoint else a, _broadcast_batch(b, a, b, xp)
    if not b.size:
        return b
    try:
        x = xp.linalg.solve(_broadcast_batch(a, a, b, xp), b)
    except np.linalg.LinAlgError:
        x = xp.full_like(b, math.nan)
    # NumPy does not say which matrix is singular, and CuPy divides by the zero pivot without
    # raising.
    if not xp.isfinite(x).all():
        nonsingular = slogdet(xp, a)[1] != -math.inf
        require_nonsingular(xp, "a", nonsingular, "is singular: it has a zero pivot")
    return x


def _solution_gradients(
    op: Emit, name: str, grad: Tensor, a: Tensor, b: Tensor, x: Tensor, **options: bool
) -> tuple[Tensor, Tensor]:
    """Returns the gradients of `a` and `b`, given the solution `x` that the op `name` found."""
    operand = VectorOperand(op, b)
    grad, b, x = (operand.expanded(each, -1) for each in (grad, b, x))
    by_b = op(name, a, grad, **options | {"adjoint": not options["adjoint"]})
    by_a = -op("matmul", *((x, by_b) if options["adjoint"] else (by_b, x)), transpose_b=True)
    return op("sum_as", by_a, a), operand.restored(op("sum_as", by_b, b))


@solve.gradient
def _solve_rule(op: Emit, grad: Tensor, a: Tensor, b: Tensor, *, result: Any, **rest: bool) -> Any:
    return _solution_gradients(op, "solve", grad, a, b, result, **rest)


@batched(-2, -1)
@declare(b_args=["lower", "adjoint"])
def triangular_solve(a: Inexact, b: Inexact, *, lower: bool = True, adjoint: bool = False) -> Spec:
    """The x with `a @ x == b`, where only the `lower` triangle of `a` is read, or else the upper.

    With `adjoint`, the conjugate transpose of that triangle is used instead. A zero on the
    diagonal is an error. A `b` of rank 1 is one vector, as for `solve`.
    """
    return _square_solution_spec(a, b)


@triangular_solve.check
def _check_diagonal(a: Array, b: Array, *, xp: Any, **_: bool) -> None:
    nonsingular = (widen(a.diagonal(0, -2, -1)) != 0).all(-1)
    require_nonsingular(xp, "a", nonsingular, "is singular: it has a zero on its diagonal")


def _substitute(a: Array, x: Array, lower: bool, xp: Any) -> None:
    """Solves the triangular system in place, overwriting the right-hand sides in `x`.

    It recurses on halves of the matrix, so that nearly all the work is in matrix products.
    """
    size = a.shape[-1]
    if size == 1:
        if xp is np:
            x /= a
        else:
            x[...] = _ufuncs.divide(xp, x, a)
        return
    halves = slice(size // 2), slice(size // 2, None)
    first, second = halves if lower else halves[::-1]
    _substitute(a[..., first, first], x[..., first, :], lower, xp)
    x[..., second, :] -= a[..., second, first] @ x[..., first, :]
    _substitute(a[..., second, second], x[..., second, :], lower, xp)


@triangular_solve.body
@widened
@_vector_as_column
def _triangular_solve(a: Array, b: Array, *, lower: bool, adjoint: bool, xp: Any) -> Any:
    x = _broadcast_batch(b, a, b, xp).copy()
    if x.size:
        _substitute(_matrices.adjoint(a) if adjoint else a, x, lower != adjoint, xp)
    return x


@triangular_solve.gradient
def _triangular_rule(
    op: Emit, grad: Tensor, a: Tensor, b: Tensor, *, result: Tensor, **options: bool
) -> Any:
    by_a, by_b = _solution_gradients(op, "triangular_solve", grad, a, b, result, **options)
    return op("matrix_band_part", by_a, *((-1, 0) if options["lower"] else (0, -1))), by_b


@traits(Trait.DTYPE_SENSITIVE)
@batched(-2, -1)
@declare(synonyms=["solve_ls"], t_args=["penalty"], b_args=["full_rank"])
def lstsq(
    a: Inexact, b: Inexact, penalty: _Penalty | None = None, *, full_rank: bool = False
) -> Spec:
    """The minimum-norm x that minimises `|a @ x - b|**2 + penalty * |x|**2`.

    `penalty` is 0 by default. Without a penalty, a singular value counts as 0 if it is at most
    epsilon times the largest singular value times the number of singular values. With `full_rank`,
    the epsilon is float64's, and such a value is an error. A `b` of rank 1 is one vector, as for
    `solve`.
    """
    weight = None if penalty is None else single_value("penalty", penalty)
    if weight is not None and not weight >= 0:
        raise InvalidValueError(f"penalty must be 0 or more, got {weight}")
    return _solution_spec(a, b, *matrix_sizes("a", a)[1:])


@lstsq.body
@_vector_as_column
def _lstsq(
    a: Array, b: Array, penalty: Array | None, *, full_rank: bool, xp: Any, result: Spec
) -> Any:
    if not (a.size and b.size):
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return xp.zeros((*batch, a.shape[-1], b.shape[-1]), result.dtype)
    weight = 0 if penalty is None else penalty.item()
    a, b = widen(a), widen(b)
    wide = np.promote_types(a.dtype, dtypes.FLOAT64)
    u, s, vh = decompose_finite(xp, a.astype(wide), lambda x: xp.linalg.svd(x, False))
    epsilon = 0 if weight else float(np.finfo(wide if full_rank else a.dtype).eps)
    negligible = s <= s[..., :1] * (epsilon * s.shape[-1])
    if full_rank and not weight:
        require_nonsingular(xp, "a", ~negligible.any(-1), "does not have full rank")
    gains = xp.where(negligible, 0, 1 / (s + weight / s))
    x = _matrices.adjoint(vh) @ (gains[..., None] * (_matrices.adjoint(u) @ b.astype(wide)))
    return x.astype(result.dtype)
