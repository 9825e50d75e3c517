"""Ops that treat a vector as a set."""

from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, format_shape
from sdops.declarable._cupy_workarounds import with_positive_nans
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._indices import as_rows
from sdops.declarable._numbered import flattened
from sdops.declarable._operands import INDEX_DTYPES, with_size
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.op import Op
from sdops.registry.traits import Trait


def _unique_specs(x: Spec, axis: Spec | None, index_dtype: DType) -> tuple[Spec, Spec, Spec]:
    """Checks a call of `unique`, and returns the Specs of the values, indices and counts."""
    dtypes.require("index_dtype", index_dtype, INDEX_DTYPES)
    if axis is not None and (shapes.element_count(axis.shape) or 0) > 1:
        raise InvalidValueError(f"axis must be one number, got shape {format_shape(axis.shape)}")
    length: Size = None
    distinct: Size = None
    shape = x.shape and (None,) * len(x.shape)
    if axis is None or shapes.element_count(axis.shape) == 0:
        (length,) = shapes.with_rank("x", x, 1)
        distinct = length if length in (0, 1) else None
        shape = (distinct,)
    elif x.shape is not None and axis.value is not None:
        along = shapes.normalize_axis(axis.value.item(), len(x.shape))
        length, shape = x.shape[along], with_size(x.shape, along, None)
    return Spec(shape, x.dtype), Spec((length,), index_dtype), Spec((distinct,), index_dtype)


@traits(Trait.DTYPE_SENSITIVE, Trait.STORAGE_DTYPES)
@declare(outputs=("values", "indices"), data_dependent=True, d_args=["index_dtype"])
def unique(
    x: Spec, axis: IntValue | None = None, *, index_dtype: DType = dtypes.INT64
) -> tuple[Spec, Spec]:
    """The distinct values of a vector, and the index of each element among those values.

    The values are in order of first appearance, and `values[indices]` is x. Every NaN is distinct.
    With an `axis` that is not empty, x has any rank, and its slices along that axis are compared.
    """
    return _unique_specs(x, axis, index_dtype)[:2]


@traits(Trait.DTYPE_SENSITIVE, Trait.STORAGE_DTYPES)
@declare(outputs=("values", "indices", "counts"), data_dependent=True, d_args=["index_dtype"])
def unique_with_counts(
    x: Spec, axis: IntValue | None = None, *, index_dtype: DType = dtypes.INT64
) -> tuple[Spec, Spec, Spec]:
    """The outputs of `unique`, and how often each value appears."""
    return _unique_specs(x, axis, index_dtype)


def _sorted_order(rows: Array, xp: Any) -> Any:
    """Returns the indices of a stable sort that puts equal rows next to each other."""
    if rows.dtype == dtypes.STRING:  # NumPy has no lexical sort of objects.
        rows = xp.unique(rows.ravel(), return_inverse=True)[1].reshape(rows.shape)
    if rows.dtype.kind == "c":
        rows = xp.concatenate([rows.real, rows.imag], 1)
    if rows.shape[1] == 1:
        return xp.argsort(rows[:, 0], kind="stable")
    return xp.lexsort(xp.ascontiguousarray(rows.T)) if rows.size else xp.arange(len(rows))


@unique_with_counts.body
def _unique_with_counts(x: Array, axis: Array | None, *, index_dtype: DType, xp: Any) -> Any:
    along = 0 if axis is None or axis.size == 0 else axis.item()
    # Widen first, because sorting bfloat16 does not put NaN at the end.
    rows = as_rows(xp.moveaxis(widen(x), along, 0), 1)
    order = _sorted_order(rows, xp)
    rows = rows.take(order, 0)
    is_new = xp.ones(len(rows) + 1, bool)
    is_new[1:-1] = (rows[1:] != rows[:-1]).any(1)
    bounds = xp.flatnonzero(is_new)
    first = order[bounds[:-1]]
    by_appearance = xp.argsort(first)
    value_ids, indices = xp.empty(len(first), index_dtype), xp.empty(len(rows), index_dtype)
    value_ids[by_appearance] = xp.arange(len(first), dtype=index_dtype)
    indices[order] = value_ids[xp.cumsum(is_new[:-1]) - 1]
    counts = (bounds[1:] - bounds[:-1])[by_appearance].astype(index_dtype)
    # Indexing is used because `take` loops over the leading axes even if the array is empty.
    return x[(*[slice(None)] * (along % x.ndim), first[by_appearance])], indices, counts


@unique.body
def _unique(x: Array, axis: Array | None, *, index_dtype: DType, xp: Any) -> Any:
    return _unique_with_counts(x, axis, index_dtype=index_dtype, xp=xp)[:2]


@traits(Trait.DTYPE_SENSITIVE, Trait.STORAGE_DTYPES)
@declare(outputs=("values", "indices"), data_dependent=True, d_args=["index_dtype"])
def listdiff(x: Spec, y: Spec, *, index_dtype: DType = dtypes.INT64) -> tuple[Spec, Spec]:
    """The elements of the vector `x` that equal none of `y`, in order, and where they are in x."""
    dtypes.require("index_dtype", index_dtype, INDEX_DTYPES)
    shapes.with_rank("x", x, 1)
    shapes.with_rank("y", y, 1)
    length = None
    # Small constant calls often compute a list of axes, whose length sets later tensors' ranks.
    if x.value is not None and y.value is not None and max(x.value.size, y.value.size) <= 64:
        length = int((x.value[:, None] != y.value).all(1).sum())
    return Spec((length,), x.dtype), Spec((length,), index_dtype)


@listdiff.body
def _listdiff(x: Array, y: Array, *, index_dtype: DType, xp: Any) -> Any:
    if x.dtype == dtypes.STRING:  # NumPy would compare every pair.
        codes = xp.unique(xp.concatenate([x, y]), return_inverse=True)[1]
        kept = xp.flatnonzero(~xp.isin(codes[: len(x)], codes[len(x) :]))
        return x[kept], kept.astype(index_dtype)
    unwanted = with_positive_nans(xp, widen(y))  # CuPy's `isin` sorts these.
    kept = xp.flatnonzero(~xp.isin(widen(x), unwanted)) if y.size else xp.arange(len(x))
    return x[kept], kept.astype(index_dtype)


def _flatten_by_number(distinct: Op) -> None:
    @numbered_form(distinct, d_args=["index_dtype"])
    def by_number(op: Emit, x: Tensor, axis: Tensor = None) -> Any:
        """Without `axis`, `x` may have any shape, and is read in row-major order."""
        return op(distinct.name, flattened(op, x) if axis is None else x, axis)


_flatten_by_number(unique)
_flatten_by_number(unique_with_counts)
