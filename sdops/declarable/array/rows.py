"""Ops that work row by row on matrices, such as those with one frame of a sequence per row."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, compatible, format_shape
from sdops.declarable._cupy_workarounds import choose
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor, flat, shaped_like, size_along
from sdops.declarable._indices import as_int64, require_in_range
from sdops.declarable._operands import require_single
from sdops.declarable.segment._scattering import scatter_rows
from sdops.registry.annotations import Indices, Input, Number
from sdops.registry.catalog import declare

Mask: TypeAlias = Annotated[Spec, Input(dtypes.BOOL + dtypes.REALS, group=None)]


def require_one_per_row(name: str, spec: Spec | None, rows: Size, *, axis: int = 0) -> Size:
    """Checks that the input `spec` has one entry per row, and returns the number of rows if known.

    The input is a vector [rows] or a matrix: [rows, 1] if `axis` is 0, and [1, rows] if it is 1.
    """
    if spec is None or spec.shape is None:
        return rows
    matrix = (1, rows) if axis else (rows, 1)
    if not (compatible(spec.shape, (rows,)) or compatible(spec.shape, matrix)):
        raise InvalidValueError(
            f"{name} must have shape {format_shape(matrix)} or {format_shape((rows,))}, "
            f"got {format_shape(spec.shape)}"
        )
    return spec.shape[-axis] if rows is None else rows


def _row_op_spec(a: Spec, name: str, column: Spec) -> Spec:
    """Returns the output Spec of an op on a matrix `a` and a `column` with one entry per row."""
    rows, columns = shapes.with_rank("a", a, 2)
    return Spec((require_one_per_row(name, column, rows), columns), a.dtype)


@declare(t_args=["value"])
def set_values_by_mask(a: Spec, mask: Mask, value: Spec) -> Spec:
    """`a` [N, C] with the scalar `value` in each row whose `mask`, [N, 1] or [N], is 0.

    Such a row is replaced, not multiplied by the mask, so any NaN in it is replaced too.
    """
    require_single("value", value)
    return _row_op_spec(a, "mask", mask)


@set_values_by_mask.body
def _set_values_by_mask(a: Array, mask: Array, value: Array, *, xp: Any) -> Any:
    return choose(xp, widen(mask).reshape(len(a), 1) == 0, value.reshape(()), a)


@set_values_by_mask.gradient
def _mask_rule(op: Emit, grad: Tensor, a: Tensor, mask: Tensor, value: Tensor) -> Any:
    by_a = op("set_values_by_mask", grad, mask, 0)
    return by_a, None, shaped_like(op, op("reduce_sum", grad - by_a), value)


@declare
def scale_rows_by_col(a: Number, s: Number) -> Spec:
    """Row i of `a` [N, C] times `s[i]`, where `s` is [N, 1] or [N]."""
    return _row_op_spec(a, "s", s)


@scale_rows_by_col.body
@widened
def _scale_rows_by_col(a: Array, s: Array, xp: Any) -> Any:
    return a * s.reshape(len(a), 1)


@scale_rows_by_col.gradient
def _scale_rule(op: Emit, grad: Tensor, a: Tensor, s: Tensor) -> Any:
    return op("scale_rows_by_col", grad, s), shaped_like(op, op("reduce_sum", grad * a, 1), s)


@declare
def prefixsum_row(a: Number) -> Spec:
    """The running sum along each row of the matrix `a`."""
    return Spec(shapes.with_rank("a", a, 2), a.dtype)


@prefixsum_row.body
@widened
def _prefixsum_row(a: Array, xp: Any) -> Any:
    return xp.cumsum(a, 1, dtype=a.dtype) if a.size else a


prefixsum_row.gradient(lambda op, grad, a: op("cumsum", grad, 1, reverse=True))


@declare
def diagonalize(a: Spec) -> Spec:
    """The square matrix `a` with zeros off its diagonal."""
    rows, columns = shapes.with_rank("a", a, 2)
    if not compatible((rows,), (columns,)):
        raise InvalidValueError(f"a must be square, got shape {format_shape(a.shape)}")
    return Spec((columns if rows is None else rows,) * 2, a.dtype)


@diagonalize.body
def _diagonalize(a: Array, *, out: Array) -> None:
    out[...] = 0
    out.reshape(-1)[:: len(a) + 1] = a.diagonal()


diagonalize.gradient(lambda op, grad, a: op("diagonalize", grad))


def _declare_update(name: str, axis: int) -> None:
    """Declares the op `name`, which updates the rows of `c` that `idx` selects.

    If `idx` is a matrix, its indices lie along `axis`.
    """
    doc = (
        "A copy of `c` with `alpha * (a[i] - beta * c[idx[i]])` added to row `idx[i]`, for each "
        f"row i of `a`.\n\n`idx` is {'[1, N]' if axis else '[N, 1]'} or [N], and `alpha` and "
        "`beta` are scalars. Every term reads the original `c`. Duplicates accumulate, and an "
        "index outside `c` is an error."
    )

    @declare(name, doc=doc, t_args=["alpha", "beta"])
    def update(c: Number, a: Number, idx: Indices, alpha: Number, beta: Number) -> Spec:
        require_single("alpha", alpha)
        require_single("beta", beta)
        table, terms = shapes.with_rank("c", c, 2), shapes.with_rank("a", a, 2)
        require_one_per_row("idx", idx, terms[0], axis=axis)
        columns = shapes.merge("the widths of c and a", table[1:], terms[1:])
        return Spec(shapes.join(table[:1], columns), c.dtype)

    update.check(_check_rows)
    update.body(widened(_update_rows))
    update.gradient(_update_rule)


def _check_rows(c: Array, a: Array, idx: Array, *factors: Array, xp: Any) -> None:
    require_in_range(xp, "idx", idx, len(c))


def _update_rows(c: Array, a: Array, idx: Array, alpha: Array, beta: Array, xp: Any) -> Any:
    rows, updated = as_int64(idx, xp).reshape(-1), xp.empty(c.shape, c.dtype)
    scatter_rows(updated, c, rows, alpha * (a - beta * c[rows]), "add", xp)
    return updated


def _update_rule(
    op: Emit, grad: Tensor, c: Tensor, a: Tensor, idx: Tensor, alpha: Tensor, beta: Tensor
) -> Any:
    rows = flat(op, idx)
    grad_rows, old_rows = op("gather", grad, rows), op("gather", c, rows)
    by_a = alpha * grad_rows
    by_c = grad - op("unsorted_segment_sum", beta * by_a, rows, size_along(op, c, 0))
    by_alpha, by_beta = (
        op("reduce_sum", grad_rows * (a - beta * old_rows)),
        -op("reduce_sum", by_a * old_rows),
    )
    return by_c, by_a, None, shaped_like(op, by_alpha, alpha), shaped_like(op, by_beta, beta)


_declare_update("update_select_rows_by_rowidx", axis=1)
_declare_update("update_select_rows_by_colidx", axis=0)
