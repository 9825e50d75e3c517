"""Choosing chunks, and cutting inputs to match. As in Dask, an unknown size is NaN."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.utils import format_bytes, parse_bytes

from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, UnsupportedError, raise_within
from sdops.core.spec import Spec

# The sizes of the chunks along each axis.
Grid: TypeAlias = tuple[tuple[Any, ...], ...]
# For each axis of an array, the axis of a grid that it follows, or None if it is in one piece.
Axes: TypeAlias = tuple[int | None, ...]


class Operand(NamedTuple):
    name: str
    array: Any
    axes: Axes


def spec_of(array: Any) -> Spec:
    if not isinstance(array, da.Array):
        return Spec.of(array)
    return Spec([None if math.isnan(size) else size for size in array.shape], array.dtype)


def sizes_of(spec: Spec) -> tuple[Any, ...]:
    assert spec.shape is not None
    return tuple(math.nan if size is None else size for size in spec.shape)


def trailing(array: Any, rank: int, whole: Collection[int] = ()) -> Axes:
    """The axes of an array that broadcasts against a grid."""
    return tuple(None if axis in whole else axis for axis in range(rank - array.ndim, rank))


def unknown_sizes(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"the chunk sizes of {name} must be known; call its compute_chunk_sizes() first"
    )


def largest_block(grid: Sequence[tuple[Any, ...]]) -> Any:
    return math.prod(map(max, grid))


def _byte_limit() -> int:
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def slabs(shape: Sequence[Any], elements: int, fixed: Mapping[int, tuple[Any, ...]]) -> Grid:
    """Chunks of up to so many elements that, but for the `fixed` axes, are row-major ranges."""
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
    """The caller's `chunks`, or else on each axis the finest of the operands'."""
    fixed: dict[int, tuple[Any, ...]] = {}
    for _, array, axes in operands:
        for axis, own in zip(axes, getattr(array, "chunks", ()), strict=False):
            if axis is None or (sum(own) == 1 and shape[axis] != 1):
                continue
            if len(own) > len(fixed.get(axis, ())):
                fixed[axis] = own
    if chunks is not None:
        try:
            fixed = dict(enumerate(normalize_chunks(chunks, shape, dtype=dtype)))
            if any(size < 0 for sizes in fixed.values() for size in sizes):
                raise InvalidValueError("a size is negative")
        except Exception as error:
            raise_within(f"chunks {chunks!r} do not fit the shape {shape}", error)
    limit = _byte_limit() // dtype.itemsize
    joined = {axis: (shape[axis],) for axis in whole}
    grid = slabs(shape, limit, fixed | joined)
    # Joining chunks along some axes may call for finer ones along the others.
    before = max((largest_block(getattr(x, "chunks", ())) for _, x, _ in operands), default=1)
    is_swollen = whole and largest_block(grid) > max(
        limit, before, largest_block([*fixed.values()])
    )
    return slabs(shape, limit, joined) if is_swollen else grid


def fit(operand: Operand, grid: Grid) -> Operand:
    """The operand as a Dask array in the grid's chunks. An axis that broadcasts follows none."""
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
            raise unknown_sizes(name if unknown[0] else "every other input")
        if not any(unknown) and have != want:
            changes[at] = want
    if not isinstance(array, da.Array):
        # Naming a device array by its contents would copy it to the host.
        label = None if isinstance(array, np.ndarray) else False
        return Operand(name, da.from_array(array, chunks, name=label, asarray=False), axes)
    _require_room(name, array, followed)
    return Operand(name, rechunk(array, changes), axes)


def rechunk(array: Any, changes: Mapping[int, tuple[int, ...]]) -> Any:
    if not changes:
        return array
    if array.size == 0:  # Dask leaves such an array as it is.
        chunks = tuple(changes.get(axis, own) for axis, own in enumerate(array.chunks))
        return da.empty_like(array, chunks=chunks)
    return array.rechunk(dict(changes))


def _require_room(name: str, array: Any, axes: Axes) -> None:
    whole = [at for at, axis in enumerate(axes) if axis is None]
    split = [at for at in whole if array.numblocks[at] > 1]
    needed = math.prod(array.shape[at] for at in whole) * array.dtype.itemsize
    if split and needed > _byte_limit():
        raise UnsupportedError(
            f"cannot be split along axis {split[0]} of {name}, and joining its chunks there takes "
            f"{format_bytes(needed)}, more than Dask's array.chunk-size; if a worker has the room, "
            f"pass {name}.rechunk({dict.fromkeys(split, -1)})"
        )
