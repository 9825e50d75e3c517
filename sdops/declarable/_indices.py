"""Functions that check indices and convert them to positions in a flattened array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.sizes import pinned
from sdops.core.spec import Shape, Size, Spec, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._operands import with_size

# Help text for the ops that take `wrap_negative` and `ignore_bad_indices`.
BAD_INDEX_DOC = (
    "An index outside its axis is an error, unless `ignore_bad_indices` {ignored}. Negative ones "
    "are outside, unless `wrap_negative` counts them from the end."
)


def as_int64(indices: Array, xp: Any) -> Array:
    """Converts indices to int64.

    A uint64 that does not fit is clamped, so it stays out of range instead of turning negative.
    """
    if indices.dtype == np.uint64:
        indices = xp.minimum(indices, np.uint64(2**63 - 1))
    return indices.astype(dtypes.INT64, copy=False)


def _all_within(indices: Array, low: int, high: int) -> bool:
    return indices.size == 0 or (int(indices.min()) >= low and int(indices.max()) < high)


def require_in_range(
    xp: Any, name: str, indices: Array, size: int, wrap_negative: bool = False
) -> None:
    """Raises unless every index is in [0, size), or in [-size, size) with `wrap_negative`."""
    low = -size if wrap_negative else 0
    if not _all_within(indices, low, size):
        wide = as_int64(indices, xp)
        require_all(xp, name, indices, (wide >= low) & (wide < size), f"in [{low}, {size})")


def require_coordinates(
    xp: Any, name: str, indices: Array, sizes: Sequence[int], wrap_negative: bool = False
) -> None:
    """Raises unless each vector along the last axis of `indices` is in bounds for shape `sizes`."""
    for axis, size in enumerate(sizes):
        low = -size if wrap_negative else 0
        if not _all_within(indices[..., axis], low, size):
            wide = as_int64(indices, xp)
            valid = (wide >= low) & (wide < size) | (xp.arange(len(sizes)) != axis)
            require_all(xp, name, indices, valid, f"in [{low}, {size})")


def positions(
    xp: Any,
    coordinates: Sequence[Array],
    sizes: Sequence[int],
    shape: tuple[int, ...],
    wrap_negative: bool = False,
    ignore_bad_indices: bool = False,
) -> Array:
    """Converts coordinates to a vector of flat, row-major positions in an array of shape `sizes`.

    `coordinates` has one array for each axis, and those arrays broadcast to `shape`. With
    `ignore_bad_indices`, coordinates that are out of range give -1. Without it, the caller must
    already have checked them.
    """
    flat, valid = None, None
    for index, size in zip(coordinates, sizes, strict=True):
        index = as_int64(index, xp)
        if wrap_negative:
            index = xp.where(index < 0, index + size, index)
        if ignore_bad_indices:
            inside = (index >= 0) & (index < size)
            valid = inside if valid is None else valid & inside
        flat = index if flat is None else flat * size + index
    if flat is None:
        flat = xp.zeros((), dtypes.INT64)
    if valid is not None:
        flat = xp.where(valid, flat, -1)
    vector: Array = xp.broadcast_to(flat, shape).reshape(-1)
    return vector


def columns(indices: Array) -> list[Array]:
    """Splits vectors of coordinates, along the last axis of `indices`, into one array per axis."""
    return [indices[..., axis] for axis in range(indices.shape[-1])]


def open_grid(xp: Any, shape: tuple[int, ...]) -> list[Array]:
    """Returns the indices along each axis, shaped to broadcast to `shape`, like `np.ogrid`."""
    ones = (1,) * len(shape)
    return [xp.arange(size).reshape(with_size(ones, at, size)) for at, size in enumerate(shape)]


def as_rows(x: Array, leading: int) -> Array:
    """Reshapes `x` to a matrix: the first `leading` axes give the rows, the rest the columns."""
    return x.reshape(math.prod(x.shape[:leading]), math.prod(x.shape[leading:]))


def gather_nd_shape(name: str, shape: Shape, indices: Spec, batch_dims: int = 0) -> Shape:
    """Returns the shape that `gather_nd` gives for an array of `shape` and these `indices`.

    That is also the shape of the updates of the matching scatter. `name` is the array's name in
    error messages.
    """
    shapes.require_min_rank("indices", indices, batch_dims + 1)
    if shape is None or indices.shape is None or indices.shape[-1] is None:
        return None
    depth = batch_dims + pinned(indices.shape[-1])
    if depth > len(shape):
        raise InvalidValueError(
            f"indices of shape {format_shape(indices.shape)} index {depth} axes, "
            f"but {name} has rank {len(shape)}"
        )
    batch = shapes.merge(
        f"the batches of {name} and indices", shape[:batch_dims], indices.shape[:batch_dims]
    )
    return shapes.join(batch, indices.shape[batch_dims:-1], shape[depth:])


def require_element_indices(name: str, x: Spec, indices: Spec, axis: int) -> None:
    """Raises unless `indices` has the rank of `x` and is no larger on any axis but `axis`."""
    if x.shape is None or indices.shape is None:
        return
    shapes.with_rank("indices", indices, len(x.shape))
    axis = shapes.normalize_axis(axis, len(x.shape))
    for at, (size, used) in enumerate(zip(x.shape, indices.shape, strict=True)):
        if at != axis and size is not None and (used or 0) > size:
            raise InvalidValueError(
                f"indices of shape {format_shape(indices.shape)} are larger than {name}, "
                f"{format_shape(x.shape)}, on axis {at}"
            )


def element_positions(xp: Any, x: Array, indices: Array, axis: int, **policy: bool) -> Array:
    """Returns the flat position in `x` that each element of `indices` refers to.

    As in `gather_elements`, the element's value is the coordinate along `axis`, and its own
    position gives the other coordinates. `policy` holds the `wrap_negative` and
    `ignore_bad_indices` flags of `positions`.
    """
    coordinates = open_grid(xp, indices.shape)
    coordinates[axis] = indices
    return positions(xp, coordinates, x.shape, indices.shape, **policy)


def require_index_dtype(name: str, dtype: DType, highest: Size) -> DType:
    """Returns `dtype`, after checking that it is an integer dtype that can hold `highest`.

    `dtype` is that of an output of indices or counts. `highest` is None if it is not known.
    """
    dtypes.require(name, dtype, dtypes.INTEGERS)
    if highest is not None and highest > np.iinfo(dtype).max:
        raise InvalidValueError(f"{name} is {dtype}, which cannot hold {highest}")
    return dtype


def coordinates_of(flat: Array, shape: Sequence[int], xp: Any) -> Any:
    """Converts flat positions to coordinates along a new first axis, undoing `positions`."""
    coordinates = xp.empty((len(shape), *flat.shape), dtypes.INT64)
    for axis in range(len(shape) - 1, 0, -1):
        rest = flat // max(shape[axis], 1)
        coordinates[axis] = flat - rest * shape[axis]
        flat = rest
    if shape:
        coordinates[0] = flat
    return coordinates


def tally(bins: Array, count: int, xp: Any) -> Any:
    """Counts how often each of `count` bin numbers appears in `bins`.

    Unlike CuPy's `bincount`, this function accepts an empty array.
    """
    return xp.bincount(bins, minlength=count) if bins.size else xp.zeros(count, dtypes.INT64)


def require_increasing(xp: Any, name: str, shown: Array, keys: Array, *, strictly: bool) -> None:
    """Raises if the vector `keys` ever decreases or, with `strictly`, repeats a value.

    `shown` has a row for each key. The error message quotes the two rows that are out of order.
    """
    falls = keys[1:] <= keys[:-1] if strictly else keys[1:] < keys[:-1]
    if falls.any():
        at = int(xp.argmax(falls)) + 1
        raise InvalidValueError(
            f"{name} must {'rise' if strictly else 'not decrease'}, got {shown[at].tolist()} "
            f"after {shown[at - 1].tolist()} at {name}[{at}]"
        )
