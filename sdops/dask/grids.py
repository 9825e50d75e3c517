"""Chooses the grid of chunks on which an op runs, and rechunks its inputs to match.

As in Dask, an unknown size is NaN.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.utils import format_bytes, parse_bytes

from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, UnsupportedError, raise_within, user_errors
from sdops.core.spec import Spec

# The sizes of the chunks along each axis.
Grid: TypeAlias = tuple[tuple[Any, ...], ...]
# For each axis of an array, the grid axis whose chunks it has, or None if the axis is not split.
Axes: TypeAlias = tuple[int | None, ...]


class Operand(NamedTuple):
    """An input array, its name for error messages, and the grid axis that each axis follows."""

    name: str
    array: Any
    axes: Axes


def spec_of(array: Any) -> Spec:
    """Returns the Spec of a Dask or in-memory array, with None for each unknown size."""
    if not isinstance(array, da.Array):
        return Spec.of(array)
    return Spec([None if math.isnan(size) else size for size in array.shape], array.dtype)


def sizes_of(spec: Spec) -> tuple[Any, ...]:
    """Returns a Spec's shape in Dask's form, with NaN for each unknown size."""
    assert spec.shape is not None
    return tuple(math.nan if size is None else size for size in spec.shape)


def trailing_axes(array: Any, rank: int, whole: Collection[int] = ()) -> Axes:
    """Returns the Axes of an array that broadcasts against a grid of `rank` axes.

    The array lines up with the grid's last axes, and is not split along the grid axes in `whole`.
    """
    return tuple(None if axis in whole else axis for axis in range(rank - array.ndim, rank))


def unknown_sizes_error(name: str) -> UnsupportedError:
    """Returns the error for an input whose chunk sizes are needed but unknown."""
    return UnsupportedError(
        f"the chunk sizes of {name} must be known; call its compute_chunk_sizes() first"
    )


def largest_block(grid: Sequence[tuple[Any, ...]]) -> Any:
    """Returns the number of elements in the grid's largest block."""
    return math.prod(map(max, grid))


def _byte_limit() -> int:
    """Returns Dask's configured chunk size, in bytes."""
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def contiguous_grid(
    shape: Sequence[Any], elements: int, fixed: Mapping[int, tuple[Any, ...]]
) -> Grid:
    """Returns a grid with blocks of up to `elements` elements, keeping the chunks in `fixed`.

    The other axes are filled from the last one back, so that along them each block is contiguous in
    row-major order.
    """
    taken = largest_block(list(fixed.values()))
    room = math.inf if math.isnan(taken) else max(elements // max(taken, 1), 1)
    grid = dict(fixed)
    for axis, size in reversed(list(enumerate(shape))):
        if axis in fixed:
            continue
        step = min(size, room)
        grid[axis] = normalize_chunks(step, (size,))[0] if step < size else (size,)
        room = room if room == math.inf else max(room // max(size, 1), 1)
    return tuple(grid[axis] for axis in range(len(shape)))


def choose_grid(
    shape: tuple[Any, ...],
    dtype: DType,
    operands: Sequence[Operand],
    chunks: Any,
    whole: Collection[int] = (),
) -> Grid:
    """Returns the grid for an array of `shape`, with the axes in `whole` left unsplit.

    The grid follows the caller's `chunks` if there are any, and otherwise the finest chunks that an
    operand has on each axis. The remaining axes are split to fit Dask's chunk size.
    """
    fixed: dict[int, tuple[Any, ...]] = {}
    for _, array, axes in operands:
        for axis, own in zip(axes, getattr(array, "chunks", ()), strict=False):
            if axis is None or (sum(own) == 1 and shape[axis] != 1):
                continue
            if len(own) > len(fixed.get(axis, ())):
                fixed[axis] = own
    if chunks is not None:
        try:
            with user_errors():
                fixed = dict(enumerate(normalize_chunks(chunks, shape, dtype=dtype)))
            if any(size < 0 for sizes in fixed.values() for size in sizes):
                raise InvalidValueError("a size is negative")
        except Exception as error:
            raise_within(f"chunks {chunks!r} do not fit the shape {shape}", error)
    limit = _byte_limit() // dtype.itemsize
    joined = {axis: (shape[axis],) for axis in whole}
    grid = contiguous_grid(shape, limit, fixed | joined)
    # Joining chunks along some axes may call for finer ones along the others.
    before = max((largest_block(getattr(x, "chunks", ())) for _, x, _ in operands), default=1)
    is_too_large = whole and largest_block(grid) > max(
        limit, before, largest_block([*fixed.values()])
    )
    return contiguous_grid(shape, limit, joined) if is_too_large else grid


def fit_to_grid(operand: Operand, grid: Grid) -> Operand:
    """Returns the operand as a Dask array in the grid's chunks. Broadcast axes are not split."""
    name, array, followed = operand
    axes = tuple(
        None if axis is None or (size == 1 and sum(grid[axis]) != 1) else axis
        for axis, size in zip(followed, array.shape, strict=True)
    )
    pairs = zip(axes, array.shape, strict=True)
    chunks = tuple((size,) if axis is None else grid[axis] for axis, size in pairs)
    own = getattr(array, "chunks", tuple((size,) for size in array.shape))
    changes = {}
    for at, (have, want) in enumerate(zip(own, chunks, strict=True)):
        unknown = [math.isnan(sum(each)) for each in (have, want)]
        if any(unknown) and not (all(unknown) and len(have) == len(want)):
            raise unknown_sizes_error(name if unknown[0] else "every other input")
        if not any(unknown) and have != want:
            changes[at] = want
    if not isinstance(array, da.Array):
        # Naming a device array by its contents would copy it to the host.
        label = None if isinstance(array, np.ndarray) else False
        return Operand(name, da.from_array(array, chunks, name=label, asarray=False), axes)
    _require_room(name, array, followed)
    return Operand(name, rechunk(array, changes), axes)


def rechunk(array: Any, changes: Mapping[int, tuple[int, ...]]) -> Any:
    """Returns the array with new chunks on the axes in `changes`, even if the array is empty."""
    if not changes:
        return array
    if array.size == 0:  # Dask's rechunk leaves an empty array unchanged.
        chunks = tuple(changes.get(axis, own) for axis, own in enumerate(array.chunks))
        return da.empty_like(array, chunks=chunks)
    return array.rechunk(dict(changes))


def _require_room(name: str, array: Any, axes: Axes) -> None:
    """Raises if joining the chunks along the unsplit axes would exceed Dask's chunk size."""
    whole = [at for at, axis in enumerate(axes) if axis is None]
    split = [at for at in whole if array.numblocks[at] > 1]
    needed = math.prod(array.shape[at] for at in whole) * array.dtype.itemsize
    if split and needed > _byte_limit():
        raise UnsupportedError(
            f"cannot be split along axis {split[0]} of {name}, and joining its chunks there takes "
            f"{format_bytes(needed)}, more than Dask's array.chunk-size; if a worker has the room, "
            f"pass {name}.rechunk({dict.fromkeys(split, -1)})"
        )
