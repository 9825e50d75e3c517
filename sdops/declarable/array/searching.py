"""Ops that find elements by their value or by their position in sorted order."""

from typing import Any, Literal

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._cupy_workarounds import with_positive_nans
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._indices import (
    as_rows,
    coordinates_of,
    positions,
    require_in_range,
    require_index_dtype,
)
from sdops.declarable._numbered import first_element
from sdops.declarable._operands import single_value, with_size
from sdops.declarable.math.comparison import select_by_number
from sdops.registry.annotations import Float, Indices, Integer, IntValue, Real
from sdops.registry.catalog import declare, numbered_form

# Partitioning a row before sorting is faster only if the row is at least this long, and most of it
# is discarded.
_MIN_PARTITION_LENGTH = 32


@declare("Where", synonyms=["argwhere"], data_dependent=True)
def where(condition: Spec) -> Spec:
    """The coordinates of the elements that are not zero, a row for each, in row-major order."""
    return Spec((None, condition.rank), dtypes.INT64)


@numbered_form(where)
def _where_by_number(op: Emit, condition: Tensor, x: Tensor = None, y: Tensor = None) -> Any:
    """With `x` and `y`, it is the numbered form of `select`."""
    if x is None and y is None:
        return op("Where", condition)
    if x is None or y is None:
        raise InvalidTypeError("x and y are given together or not at all")
    return select_by_number(op, condition, x, y)


@where.body
def _where(condition: Array, *, xp: Any) -> Any:
    found = xp.flatnonzero(condition if condition.dtype.kind == "b" else widen(condition) != 0)
    return coordinates_of(found, condition.shape, xp).T.copy()


@declare
def unravel_index(indices: Integer, shape: IntValue) -> Spec:
    """The coordinates of row-major `indices` into an array of `shape`, along a new first axis."""
    sizes = shapes.shape_value("shape", shape)
    rank = None if sizes is None else len(sizes)
    return Spec(shapes.join((rank,), indices.shape), indices.dtype)


@unravel_index.check
def _check_unravel_index(indices: Array, shape: Array, *, xp: Any) -> None:
    require_in_range(xp, "indices", indices, shapes.element_count(tuple(shape.tolist())) or 0)


@unravel_index.body
def _unravel_index(indices: Array, shape: Array, *, xp: Any) -> Any:
    return coordinates_of(indices.astype(dtypes.INT64), shape.tolist(), xp).astype(indices.dtype)


@declare(outputs=("values", "indices"), i_args=["k"])
def top_k(
    x: Real,
    k: IntValue | None = None,
    *,
    axis: int = -1,
    largest: bool = True,
    index_dtype: DType = dtypes.INT64,
) -> tuple[Spec, Spec]:
    """The `k` largest elements along `axis`, in descending order, and their indices.

    `k` is 1 by default. If `largest` is false, they are the smallest, in ascending order. The lower
    index wins a tie, and NaN is larger than every number.
    """
    count = 1 if k is None else single_value("k", k)
    shape, size = None, None
    if count is not None and count < 0:
        raise InvalidValueError(f"k must not be negative, got {count}")
    if x.shape is not None:
        axis = shapes.normalize_axis(axis, len(x.shape))
        shape, size = with_size(x.shape, axis, count), x.shape[axis]
    if size is not None and (count or 0) > size:
        raise InvalidValueError(f"k is {count}, but axis {axis} has only {size} elements")
    require_index_dtype("index_dtype", index_dtype, size and size - 1)
    return Spec(shape, x.dtype), Spec(shape, index_dtype)


def _ranking(rows: Array, largest: bool, xp: Any) -> Any:
    """Returns the indices that sort each row, descending if `largest`. Ties keep their order."""
    if not largest:
        return xp.argsort(rows, 1, kind="stable")
    return rows.shape[1] - 1 - xp.argsort(rows[:, ::-1], 1, kind="stable")[:, ::-1]


def _can_partition(x: Array, xp: Any) -> bool:
    """True if `x` is on the CPU and has no NaN, which a comparison cannot order.

    On a GPU, looking for NaN would wait for the device, and CuPy's `partition` mostly sorts anyway.
    """
    return xp is np and not (x.dtype.kind == "f" and np.isnan(x.max()))


def _top_k_columns(rows: Array, count: int, largest: bool, xp: Any) -> Any:
    """Returns the columns of the `count` largest or smallest elements of each row, best first."""
    size = rows.shape[1]
    if count == 1 and largest:
        best = rows.argmax(1)
        if xp is not np and rows.dtype.kind == "f":  # CuPy finds any NaN, and not the first.
            is_nan = xp.isnan(rows)
            best = xp.where(is_nan.any(1), is_nan.argmax(1), best)
        return best[:, None]
    if size < max(_MIN_PARTITION_LENGTH, 2 * count) or not _can_partition(rows, xp):
        return _ranking(rows, largest, xp)[:, :count]
    rank = size - count if largest else count - 1
    threshold = xp.partition(rows, rank, 1)[:, rank, None]
    found = xp.flatnonzero(rows >= threshold if largest else rows <= threshold)
    if len(found) > len(rows) * count:
        # There are surplus ties. Keep every element that beats its row's threshold, and fill the
        # row with the earliest elements that equal the threshold.
        row_ids, numbers = found // size, xp.arange(len(rows) + 1)
        ties = rows.reshape(-1)[found] == threshold[row_ids, 0]
        wanted = count - xp.diff(xp.searchsorted(row_ids[~ties], numbers))
        last = xp.searchsorted(row_ids[ties], numbers[:-1]) + wanted
        found = found[~ties | (xp.cumsum(ties) <= last[row_ids])]
    chosen = found.reshape(-1, count)
    return xp.take_along_axis(chosen, _ranking(rows.reshape(-1)[chosen], largest, xp), 1) % size


@top_k.body
def _top_k(
    x: Array,
    k: Array | None,
    *,
    axis: int,
    largest: bool,
    index_dtype: DType,
    xp: Any,
    out: tuple[Array, Array],
) -> None:
    values, indices = (xp.moveaxis(each, axis, -1) for each in out)
    rows = xp.ascontiguousarray(as_rows(xp.moveaxis(widen(x), axis, -1), x.ndim - 1))
    best = _top_k_columns(rows, values.shape[-1], largest, xp)
    values[...] = xp.take_along_axis(rows, best, 1).reshape(values.shape)
    indices[...] = best.reshape(values.shape)


@declare(i_args=["k"])
def in_top_k(predictions: Float, targets: Indices, k: IntValue) -> Spec:
    """For each row of `predictions`, whether fewer than `k` classes score above its target class.

    The result is false for a target that is out of range, and for a row that holds NaN or an
    infinity.
    """
    shapes.with_rank("k", k, 0)
    rows = shapes.with_rank("predictions", predictions, 2)[:1]
    batch = shapes.merge("the batches", rows, shapes.with_rank("targets", targets, 1))
    return Spec(batch, "bool")


@in_top_k.body
def _in_top_k(predictions: Array, targets: Array, k: Array, *, xp: Any) -> Any:
    scores, classes = widen(predictions), predictions.shape[1]
    if classes == 0:
        return xp.zeros(len(targets), bool)
    chosen = positions(xp, [targets], [classes], targets.shape, ignore_bad_indices=True)
    better = (scores > scores[xp.arange(len(scores)), chosen][:, None]).sum(1)
    return (chosen >= 0) & (better < int(k)) & xp.isfinite(scores).all(1)


@declare(i_args=["reverse"])
def nth_element(x: Real, n: IntValue, *, reverse: bool = False) -> Spec:
    """The element at index `n` once the last axis is sorted, in descending order with `reverse`.

    NaN is larger than every number.
    """
    shapes.require_min_rank("x", x, 1)
    rank = shapes.size_value("n", n)
    if x.shape and x.shape[-1] is not None and (rank or 0) >= x.shape[-1]:
        raise InvalidValueError(f"n is {rank}, but the last axis has only {x.shape[-1]} elements")
    return Spec(x.shape and x.shape[:-1], x.dtype)


@nth_element.body
def _nth_element(x: Array, n: Array, *, reverse: bool, xp: Any, out: Array) -> None:
    rank = x.shape[-1] - 1 - int(n) if reverse else int(n)
    x = widen(x)
    if _can_partition(x, xp):
        out[...] = xp.partition(x, rank, -1)[..., rank]
    else:
        out[...] = xp.sort(with_positive_nans(xp, x), -1)[..., rank]


@declare(d_args=["dtype"])
def searchsorted(
    ordered: Real,
    values: Real,
    *,
    side: Literal["left", "right"] = "left",
    dtype: DType = dtypes.INT64,
) -> Spec:
    """The index at which each of `values` would be inserted into `ordered` to keep it sorted.

    The last axis of `ordered` must never decrease. With the side "left", the index is the number of
    elements that are less than the value; with "right", the number that are not greater. The other
    axes of `ordered` are a batch, with which the shape of `values` begins.
    """
    shapes.require_min_rank("ordered", ordered, 1)
    if ordered.shape is not None:
        batch = ordered.shape[:-1]
        start = values.shape and values.shape[: len(batch)]
        shapes.merge("the batches of ordered and values", batch, start)
    return Spec(values.shape, require_index_dtype("dtype", dtype, (ordered.shape or (None,))[-1]))


@searchsorted.body
def _searchsorted(
    ordered: Array, values: Array, *, side: str, dtype: DType, xp: Any, out: Array
) -> None:
    rows, sought = (as_rows(widen(each), ordered.ndim - 1) for each in (ordered, values))
    size = rows.shape[1]
    if len(rows) == 1 and size:
        found = xp.searchsorted(xp.ascontiguousarray(rows[0]), sought, side)
        found = xp.where(sought != sought, 0, found) if side == "left" else found
    else:
        # Run all the binary searches in lockstep, so that each step is one array operation.
        flat, starts = rows.reshape(-1), xp.arange(len(rows))[:, None] * size
        found = starts + xp.zeros(sought.shape, dtypes.INT64)
        while size:
            half = max(size // 2, 1)
            middle = flat[found + (half - 1)]
            found += (middle < sought if side == "left" else ~(middle > sought)) * half
            size -= half
        found -= starts
    out[...] = found.reshape(out.shape)


@top_k.gradient
def _top_k_rule(
    op: Emit, grads: Any, x: Tensor, k: Any, *, axis: int, result: Any, **_: Any
) -> Any:
    return op("scatter_elements", op("zeros_as", x), result[1], grads[0], axis=axis)


@nth_element.gradient
def _nth_element_rule(
    op: Emit, grad: Tensor, x: Tensor, n: Any, *, result: Tensor, **_: Any
) -> Any:
    """Shares the gradient equally among the elements that tie with the result."""
    ties = op("cast", op("equals", x, op("expand_dims", result, -1)), dtype=x.dtype)
    return ties * op("expand_dims", op("divide_no_nan", grad, op("reduce_sum", ties, -1)), -1)


@numbered_form(top_k, i_args=["k"], b_args=["by_value"])
def _top_k_by_number(
    op: Emit, x: Tensor, k: Tensor = None, *, axis: int = -1, by_value: bool = True
) -> Any:
    """If `by_value` is false, the elements keep the order that they have in `x`."""
    found = op("top_k", x, first_element(op, k), axis=axis)
    if by_value:
        return found
    order = op("argsort", found[1], axis=axis)
    return [op("gather_elements", each, order, axis=axis) for each in found]


@numbered_form(nth_element, i_args=["reverse"])
def _nth_element_by_number(op: Emit, x: Tensor, n: Tensor) -> Any:
    """Only the first element of `n` is read."""
    return op("nth_element", x, first_element(op, n))
