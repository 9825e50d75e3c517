"""Ops on sparse arrays in coordinate (COO) form.

A sparse array is three inputs: a vector of `values`, a matrix of `indices` with a row of
coordinates for each value, and the dense `shape`.
"""

from typing import Annotated, Any, Literal, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec, format_shape
from sdops.declarable._blocks import items_per_block
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.declarable._indices import (
    as_int64,
    columns,
    coordinates_of,
    positions,
    require_coordinates,
    require_in_range,
    require_increasing,
    tally,
)
from sdops.declarable._numbered import as_scalar, flattened
from sdops.declarable.segment._scattering import scatter_rows
from sdops.registry.annotations import Indices, Input, IntValue, Number, Real
from sdops.registry.calls import execute, infer
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait

_Coordinates: TypeAlias = Annotated[Spec, Input(("int32", "int64"), group=None)]
# The most elementwise products that `sparse_dense_matmul` holds at once on the CPU, unless a single
# output column needs more.
_BLOCK_ELEMENTS = 2**22


def _count_and_dense_shape(indices: Spec, values: Spec | None, shape: Spec) -> tuple[Size, Shape]:
    """Check that a sparse array's inputs agree, and return its entry count and dense shape."""
    count, rank = shapes.with_rank("indices", indices, 2)
    sizes = shapes.shape_value("shape", shape)
    shapes.merge("the ranks of indices and shape", (rank,), shape.shape)
    shapes.require_few_axes("each row of indices", rank)
    if (shapes.element_count(sizes) or 0) >= 2**63:
        raise InvalidValueError(f"shape {format_shape(sizes)} has too many elements to number")
    if values is not None:
        shapes.with_rank("values", values, 1)
        shapes.merge("the lengths of indices and values", (count,), values.shape)
    return count, (None,) * rank if sizes is None and rank is not None else sizes


def _check_entries(
    indices: Array, values: Any, shape: Array, *rest: Any, xp: Any, **_: Any
) -> None:
    """Raise if a row of `indices` is outside the dense `shape`."""
    require_coordinates(xp, "indices", indices, shape.tolist())


def _flat_positions(indices: Array, shape: Array, xp: Any) -> Array:
    """Returns each entry's row-major position in the flattened dense array."""
    return positions(xp, columns(indices), shape.tolist(), indices.shape[:1])


def _indices_as_matrix(indices: Spec, shape: Spec) -> Spec:
    """Returns the Spec of `indices` as a matrix with a column for each axis of the dense array."""
    if indices.shape is None or len(indices.shape) > 1:
        return indices
    (rank,) = shapes.with_rank("shape", shape, 1)
    length = (*indices.shape, 1)[0]
    if rank is None or (rank > 1 and (length is None or length % rank == 0)):
        return Spec(
            (None if rank is None or length is None else length // rank, rank), indices.dtype
        )
    return Spec((*(indices.shape or (1,)), 1), indices.dtype)


@traits(Trait.STORAGE_DTYPES)
@declare("compat_sparse_to_dense", synonyms=["sparse_to_dense"])
def sparse_to_dense(
    indices: Indices,
    shape: IntValue,
    values: Spec,
    default: Spec | None = None,
    *,
    require_sorted: bool = False,
) -> Spec:
    """An array of `shape` with `values` at `indices`, and `default`, or else 0, elsewhere.

    A scalar `values` is used for every index, and the rows of `indices` may lie end to end in a
    vector. Of duplicates the last wins, but `require_sorted` makes it an error for indices not to
    increase strictly in row-major order.
    """
    if default is not None:
        shapes.with_rank("default", default, 0)
    listed = None if values.shape in ((), None) else values
    return Spec(
        _count_and_dense_shape(_indices_as_matrix(indices, shape), listed, shape)[1], values.dtype
    )


@sparse_to_dense.check
def _check_sparse_to_dense(
    indices: Array, shape: Array, *rest: Any, require_sorted: bool, xp: Any
) -> None:
    rows = indices if indices.ndim == 2 else indices.reshape(-1, len(shape))
    require_coordinates(xp, "indices", rows, shape.tolist())
    if require_sorted:
        require_increasing(xp, "indices", rows, _flat_positions(rows, shape, xp), strictly=True)


@sparse_to_dense.body
def _sparse_to_dense(
    indices: Array,
    shape: Array,
    values: Array,
    default: Array | None,
    *,
    require_sorted: bool,
    xp: Any,
    out: Array,
) -> None:
    flat = _flat_positions(
        indices if indices.ndim == 2 else indices.reshape(-1, len(shape)), shape, xp
    )
    out[...] = dtypes.zero(out.dtype) if default is None else default
    scatter_rows(out, out, flat, xp.broadcast_to(values, flat.shape)[:, None], "update", xp)


@declare
def sparse_dense_add(indices: Indices, values: Number, shape: IntValue, dense: Number) -> Spec:
    """The sum of a sparse array and a `dense` one of the same `shape`. Duplicates accumulate."""
    sizes = _count_and_dense_shape(indices, values, shape)[1]
    return Spec(shapes.merge("shape and that of dense", sizes, dense.shape), dense.dtype)


@sparse_dense_add.body
def _sparse_dense_add(
    indices: Array, values: Array, shape: Array, dense: Array, *, xp: Any, out: Array
) -> None:
    scatter_rows(out, dense, _flat_positions(indices, shape, xp), values[:, None], "add", xp)


@sparse_dense_add.gradient
def _sparse_add_rule(op: Emit, grad: Tensor, indices: Tensor, *others: Tensor) -> Any:
    return None, op("gather_nd", grad, indices), None, grad


@declare
def sparse_dense_matmul(
    indices: Indices,
    values: Number,
    shape: IntValue,
    dense: Number,
    *,
    adjoint_sparse: bool = False,
    adjoint_dense: bool = False,
) -> Spec:
    """The product of a sparse matrix and a `dense` one. An adjoint is a conjugate transpose."""
    sizes = Spec(_count_and_dense_shape(indices, values, shape)[1], values.dtype)
    left = shapes.with_rank("the sparse matrix", sizes, 2)[:: -1 if adjoint_sparse else 1]
    right = shapes.with_rank("dense", dense, 2)[:: -1 if adjoint_dense else 1]
    shapes.merge("the inner sizes", left[1:], right[:1])
    return Spec((left[0], right[1]), values.dtype)


@sparse_dense_matmul.gradient
def _sparse_matmul_rule(
    op: Emit, grad: Tensor, *inputs: Tensor, adjoint_sparse: bool, adjoint_dense: bool
) -> Any:
    indices, values, shape, dense = inputs
    rows, columns = op("unstack", indices, axis=1, count=2)[:: -1 if adjoint_sparse else 1]
    right = op("transpose", dense) if adjoint_dense else dense
    by_values = op("reduce_sum", op("gather", grad, rows) * op("gather", right, columns), 1)
    by_right = op(
        "sparse_dense_matmul", indices, values, shape, grad, adjoint_sparse=not adjoint_sparse
    )
    return None, by_values, None, op("transpose", by_right) if adjoint_dense else by_right


@sparse_dense_matmul.body
def _sparse_dense_matmul(
    indices: Array,
    values: Array,
    shape: Array,
    dense: Array,
    *,
    adjoint_sparse: bool,
    adjoint_dense: bool,
    xp: Any,
    out: Array,
) -> None:
    rows, inner = columns(as_int64(indices, xp))[:: -1 if adjoint_sparse else 1]
    factors = (widen(values).conj() if adjoint_sparse else widen(values))[:, None]
    right = widen(dense).conj().T if adjoint_dense else widen(dense)
    step = items_per_block(xp, len(values), _BLOCK_ELEMENTS)
    for start in range(0, out.shape[1], step):
        products = right[:, start : start + step][inner]
        products *= factors
        block = xp.zeros((len(out), products.shape[1]), products.dtype)
        scatter_rows(block, block, rows, products, "add", xp)
        out[:, start : start + step] = block


@declare(outputs=("indices", "shape"))
def sparse_reshape(
    indices: _Coordinates, shape: IntValue, new_shape: IntValue
) -> tuple[Spec, Spec]:
    """The indices and shape of a sparse array after `reshape`. One new size may be -1."""
    count, sizes = _count_and_dense_shape(indices, None, shape)
    (rank,) = shapes.with_rank("new_shape", new_shape, 1)
    reshaped = infer("reshape", Spec(sizes, indices.dtype), new_shape).shape
    known = None if reshaped is None or None in reshaped else reshaped
    return Spec((count, rank), dtypes.INT64), Spec((rank,), dtypes.INT64, known)


@sparse_reshape.check
def _check_sparse_reshape(indices: Array, shape: Array, new_shape: Array, *, xp: Any) -> None:
    require_coordinates(xp, "indices", indices, shape.tolist())


@sparse_reshape.body
def _sparse_reshape(indices: Array, shape: Array, new_shape: Array, *, xp: Any, result: Any) -> Any:
    sizes = result[1].value
    return coordinates_of(_flat_positions(indices, shape, xp), sizes.tolist(), xp).T, sizes


@traits(Trait.STORAGE_DTYPES)
@declare(outputs=("indices", "values"))
def sparse_reorder(indices: Indices, values: Spec, shape: IntValue) -> tuple[Spec, Spec]:
    """The entries of a sparse array in row-major order. Duplicates keep their relative order."""
    _count_and_dense_shape(indices, values, shape)
    return Spec(indices.shape, indices.dtype), Spec(values.shape, values.dtype)


@sparse_reorder.body
def _sparse_reorder(indices: Array, values: Array, shape: Array, *, xp: Any) -> Any:
    order = xp.argsort(_flat_positions(indices, shape, xp), kind="stable")
    return indices.take(order, 0), values[order]


for _op in (sparse_dense_add, sparse_dense_matmul, sparse_reorder):
    _op.check(_check_entries)


@traits(Trait.STORAGE_DTYPES)
@declare(outputs=("indices", "values", "was_empty", "positions"), data_dependent=True)
def sparse_fill_empty_rows(
    indices: _Coordinates, values: Spec, shape: IntValue, default: Spec
) -> tuple[Spec, Spec, Spec, Spec]:
    """A sparse array with the scalar `default` put at the start of each row that has no entry.

    The entries come out by row, and within a row in their old order. `was_empty` marks the rows
    that were filled, and `positions` says where each old entry went.
    """
    count, sizes = _count_and_dense_shape(indices, values, shape)
    shapes.with_rank("default", default, 0)
    if sizes == ():
        raise InvalidValueError("shape must have an axis of rows, got []")
    return (
        Spec((None, len(sizes) if sizes else None), indices.dtype),
        Spec((None,), values.dtype),
        Spec((sizes[0] if sizes else None,), "bool"),
        Spec((count,), dtypes.INT64),
    )


@sparse_fill_empty_rows.check
def _check_rows(indices: Array, values: Array, shape: Array, default: Array, *, xp: Any) -> None:
    require_in_range(xp, "indices", indices[:, :1], int(shape[0]))


@sparse_fill_empty_rows.body
def _sparse_fill_empty_rows(
    indices: Array, values: Array, shape: Array, default: Array, *, xp: Any
) -> Any:
    was_empty = tally(as_int64(indices[:, 0], xp), int(shape[0]), xp) == 0
    rows = xp.flatnonzero(was_empty)
    added = xp.zeros((len(rows), len(shape)), indices.dtype)
    added[:, 0] = rows
    entries = xp.concatenate([indices, added])
    order = xp.argsort(entries[:, 0], kind="stable")
    moved_to = xp.empty_like(order)
    moved_to[order] = xp.arange(len(order))
    filled = xp.concatenate([values, xp.broadcast_to(default, rows.shape)])
    return entries.take(order, 0), filled[order], was_empty, moved_to[: len(indices)]


@declare(data_dependent=True)
def sparse_segment_reduce(
    data: Real,
    indices: Indices,
    ids: Indices,
    num_segments: IntValue | None = None,
    *,
    reduction: Literal["sum", "mean", "sqrt_n"] = "sum",
) -> Spec:
    """Row k reduces the rows `data[indices[i]]` for which `ids[i]` is k, as in an embedding bag.

    `ids` are 0 or more, never decrease, and are less than `num_segments`, which is by default one
    more than the last. "sqrt_n" is the sum of a segment's n rows, divided by sqrt(n). An empty
    segment gives 0. Only "sum" takes integers.
    """
    if reduction != "sum":
        dtypes.require(f"data for a {reduction}", data.dtype, dtypes.FLOATS)
    shapes.require_min_rank("data", data, 1)
    lengths = shapes.with_rank("indices", indices, 1), shapes.with_rank("ids", ids, 1)
    shapes.merge("the lengths of indices and ids", *lengths)
    count = None if num_segments is None else shapes.size_value("num_segments", num_segments)
    return Spec(shapes.join((count,), data.shape and data.shape[1:]), data.dtype)


@sparse_segment_reduce.check
def _check_segments(
    data: Array, indices: Array, ids: Array, num_segments: Array | None, *, reduction: str, xp: Any
) -> None:
    require_in_range(xp, "indices", indices, len(data))
    require_in_range(xp, "ids", ids, 2**63 - 1 if num_segments is None else int(num_segments))
    require_increasing(xp, "ids", ids, ids, strictly=False)


@sparse_segment_reduce.body
def _sparse_segment_reduce(
    data: Array, indices: Array, ids: Array, num_segments: Array | None, *, reduction: str, xp: Any
) -> Any:
    rows = data.take(as_int64(indices, xp), 0)
    count = int(num_segments) if num_segments is not None else int(ids[-1]) + 1 if ids.size else 0
    return execute(f"unsorted_segment_{reduction}", rows, ids, count)


@sparse_segment_reduce.gradient
def _sparse_segment_reduce_rule(
    op: Emit,
    grad: Tensor,
    data: Tensor,
    indices: Tensor,
    ids: Tensor,
    count: Any,
    *,
    reduction: str,
) -> Tensor:
    by_rows, _ = op(f"unsorted_segment_{reduction}_bp", op("gather", data, indices), ids, grad)
    return op("unsorted_segment_sum", by_rows, indices, size_along(op, data, 0))


@numbered_form(sparse_to_dense)
def _sparse_to_dense_by_number(
    op: Emit, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor = None
) -> Any:
    """The indices may also lie end to end in one vector."""
    sizes = flattened(op, shape)
    if indices.spec.rank == 1 and (rank := sizes.shape[0]):
        indices = op("reshape", indices, [-1, rank])
    return op("compat_sparse_to_dense", indices, sizes, values, as_scalar(op, default))
