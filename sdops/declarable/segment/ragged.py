"""Ops on ragged arrays, whose rows have different lengths.

A ragged array is its `values` and a vector of `splits`: row i is `values[splits[i]:splits[i + 1]]`.
With several vectors of splits, outermost first, each one groups the rows of the next.
"""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.limits import require_array_limit
from sdops.core.spec import Size, Spec
from sdops.declarable._indices import as_int64, require_in_range, require_increasing
from sdops.declarable._operands import INDEX_DTYPES
from sdops.declarable.array.shape import require_broadcastable
from sdops.registry.annotations import Indices, Input, IntValue
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

Splits: TypeAlias = Annotated[Spec, Input(INDEX_DTYPES, group=None)]


def require_splits(splits: Array, count: int | None, xp: Any) -> None:
    """Raises unless `splits` start at 0, never decrease, and end at `count` if that is given."""
    ends = splits[:: max(len(splits) - 1, 1)].tolist()
    if not ends or ends[0] or count not in (None, ends[-1]):
        raise InvalidValueError(
            f"splits must run from 0 to {'their end' if count is None else count}, got {ends}"
        )
    require_increasing(xp, "splits", splits, splits, strictly=False)


def _row_count(splits: Sequence[Spec]) -> Size:
    """Checks that the splits are vectors, and returns the number of rows of the first."""
    count, *_ = [shapes.with_rank("splits", each, 1)[0] for each in splits]
    return count and count - 1


def _rows_and_places(splits: Array, xp: Any) -> tuple[Array, Array]:
    """Returns the row of each value, and the value's position in that row."""
    require_array_limit(splits[-1:].tolist(), dtypes.INT64)
    splits = as_int64(splits, xp)
    values = xp.arange(int(splits[-1]))
    rows = xp.searchsorted(splits, values, "right") - 1
    return rows, values - splits[rows]


def _coordinates(
    nested: Sequence[Array], count: int | None, xp: Any
) -> tuple[list[Array], list[int]]:
    """Returns the values' coordinates on each axis, and the smallest shape that holds them."""
    columns: list[Array] = []
    sizes: list[int] = []
    rows = None
    for splits in reversed(nested):
        require_splits(splits, count, xp)
        count = len(splits) - 1
        owners, places = _rows_and_places(splits, xp)
        columns.append(places if rows is None else places[rows])
        sizes.append(int(places.max()) + 1 if places.size else 0)
        rows = owners if rows is None else owners[rows]
    assert rows is not None and count is not None
    return [rows, *columns[::-1]], [count, *sizes[::-1]]


@declare
def ragged_splits(rows: Indices, count: IntValue) -> Spec:
    """The int64 splits of a ragged array of `count` rows, given the row that each value is in."""
    shapes.with_rank("rows", rows, 1)
    size = shapes.size_value("count", count)
    return Spec((None if size is None else size + 1,), dtypes.INT64)


@ragged_splits.body
def _ragged_splits(rows: Array, count: Array, *, xp: Any) -> Any:
    require_in_range(xp, "rows", rows, count.item())
    require_increasing(xp, "rows", rows, rows, strictly=False)
    return xp.searchsorted(as_int64(rows, xp), xp.arange(count.item() + 1))


@declare(outputs=("indices", "shape"), data_dependent=True)
def ragged_to_sparse(*splits: Splits) -> tuple[Spec, Spec]:
    """The coordinates of each value of a ragged array, and the smallest shape that holds them."""
    _row_count(splits)
    return Spec((None, len(splits) + 1), dtypes.INT64), Spec((len(splits) + 1,), dtypes.INT64)


@ragged_to_sparse.body
def _ragged_to_sparse(*splits: Array, xp: Any) -> Any:
    columns, sizes = _coordinates(splits, None, xp)
    return xp.stack(columns, 1), xp.asarray(sizes, dtypes.INT64)


@traits(Trait.STORAGE_DTYPES)
@declare(data_dependent=True)
def ragged_to_dense(
    values: Spec, *splits: Splits, default: Spec | None = None, shape: IntValue | None = None
) -> Spec:
    """A ragged array with its rows padded to one length by `default`, or else by zeros.

    `values` may have further axes, to which `default` broadcasts. The output is cut or padded to
    the sizes in `shape`. A size of -1, or a scalar `shape`, asks for just enough.
    """
    count = _row_count(splits)
    shapes.require_min_rank("values", values, 1)
    if values.shape is None:
        return Spec(None, values.dtype)
    if default is not None:
        require_broadcastable(default.shape, values.shape[1:])
    sizes = [count, *[None] * len(splits), *values.shape[1:]]
    if shape is None or shape.shape == ():
        return Spec(sizes, values.dtype)
    if shape.value is None:
        return Spec([None] * len(sizes), values.dtype)
    wanted: Any = shapes.vector_value("shape", shape)
    if len(wanted) != len(sizes) or min(wanted) < -1:
        raise InvalidValueError(f"shape must be {len(sizes)} sizes or -1, got {list(wanted)}")
    sizes = [own if size == -1 else size for own, size in zip(sizes, wanted, strict=True)]
    inner = tuple(sizes[len(splits) + 1 :])
    shapes.merge("the last sizes of shape and of values", inner, values.shape[1:])
    return Spec(sizes, values.dtype)


@ragged_to_dense.body
def _ragged_to_dense(
    values: Array, *splits: Array, default: Array | None, shape: Array | None, xp: Any, result: Any
) -> Any:
    columns, needed = _coordinates(splits, len(values), xp)
    sizes = [needed[axis] if size is None else size for axis, size in enumerate(result.shape)]
    require_array_limit(sizes, values.dtype)
    dense = xp.empty(sizes, values.dtype)
    dense[...] = dtypes.zero(values.dtype) if default is None else default
    for axis, size in enumerate(needed):
        if size > sizes[axis]:
            kept = xp.flatnonzero(columns[axis] < sizes[axis])
            values, columns = values[kept], [each[kept] for each in columns]
    dense[tuple(columns)] = values
    return dense


@declare(outputs=("positions", "splits"), data_dependent=True)
def ragged_product(*splits: Splits) -> tuple[Spec, Spec]:
    """Each way to choose one value from the same row of several ragged arrays, as a ragged array.

    Its values are the columns of `positions`, whose row i has positions among the values of array
    i. The choice from the last array varies fastest.
    """
    length: Any = None
    for each in splits:
        length = shapes.merge("the lengths of splits", length, shapes.with_rank("splits", each, 1))
    return Spec((len(splits), None), dtypes.INT64), Spec(length, dtypes.INT64)


@ragged_product.body
def _ragged_product(*splits: Array, xp: Any) -> Any:
    for each in splits:
        require_splits(each, None, xp)
    bounds = xp.stack([as_int64(each, xp) for each in splits])
    lengths = bounds[:, 1:] - bounds[:, :-1]
    # In floats, since the count may not fit 64 bits.
    counts = xp.nan_to_num(lengths.prod(0, dtype=dtypes.FLOAT64))
    require_array_limit((len(splits), int(min(float(counts.sum()), 2.0**64))), dtypes.INT64)
    product_splits = xp.zeros(bounds.shape[1], dtypes.INT64)
    product_splits[1:] = xp.cumsum(lengths.prod(0))
    rows, rest = _rows_and_places(product_splits, xp)
    positions = xp.empty((len(splits), len(rows)), dtypes.INT64)
    for at in reversed(range(len(splits))):
        positions[at], rest = bounds[at][rows] + rest % lengths[at][rows], rest // lengths[at][rows]
    return positions, product_splits
