"""Ops that put arrays together and take them apart."""

import itertools
import reprlib
from collections.abc import Sequence
from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable._operands import common_spec, single_value, with_size
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare

# An empty array splits into any number of parts, so a count needs a bound of its own.
_MAX_PARTS = 2**20


@declare(i_args=["axis"])
def concat(*arrays: Spec, axis: IntValue | None = None) -> Spec:
    """The arrays end to end along `axis`, by default 0. Their other sizes must match."""
    dtype = arrays[0].dtype
    along = 0 if axis is None else single_value("axis", axis)
    known = [array.shape for array in arrays if array.shape is not None]
    if not known:
        return Spec(None, dtype)
    if along is None:
        return Spec((None,) * len(known[0]), dtype)
    along = shapes.normalize_axis(along, len(known[0]))
    rest: Any = (None,) * len(known[0])
    for shape in known:
        others = tuple(None if at == along else size for at, size in enumerate(shape))
        rest = shapes.merge(f"the sizes apart from axis {along}", rest, others)
    lengths = [length for shape in known if (length := shape[along]) is not None]
    return Spec(
        with_size(rest, along, sum(lengths) if len(lengths) == len(arrays) else None), dtype
    )


@concat.body
def _concat(*arrays: Array, axis: Array | None, xp: Any) -> Any:
    return xp.concatenate(arrays, 0 if axis is None else axis.item())


@declare(i_args=["axis"])
def stack(*arrays: Spec, axis: int = 0) -> Spec:
    """Arrays of one shape, side by side along a new axis."""
    each = common_spec(arrays)
    if each.shape is None:
        return each
    axis = shapes.normalize_axis(axis, len(each.shape) + 1)
    return Spec((*each.shape[:axis], len(arrays), *each.shape[axis:]), each.dtype)


@stack.body
def _stack(*arrays: Array, axis: int, xp: Any) -> Any:
    return xp.stack(arrays, axis)


def _part_count(count: int | None, found: Size, source: str, least: int) -> int:
    """How many outputs there are, which must be known even where sizes are not."""
    if count is None:
        count = found
    if count is None:
        raise InvalidValueError(f"count is needed, since {source} is not known")
    if found not in (None, count):
        raise InvalidValueError(f"count is {count}, but {source} is {found}")
    if not least <= count <= _MAX_PARTS:
        raise InvalidValueError(f"count must be from {least} to {_MAX_PARTS}, got {count}")
    return count


@declare(outputs=("slices",), i_args=["axis"])
def unstack(x: Spec, *, axis: int = 0, count: int | None = None) -> list[Spec]:
    """Each slice of `x` along `axis`, without that axis.

    `count` is the number of slices. A graph needs it if the size of the axis is not known.
    """
    shape, size = None, None
    if x.shape is not None:
        axis = shapes.normalize_axis(axis, len(x.shape))
        shape, size = with_size(x.shape, axis), x.shape[axis]
    return [Spec(shape, x.dtype)] * _part_count(count, size, f"the size of axis {axis}", least=0)


@unstack.body
def _unstack(x: Array, *, axis: int, count: int | None, xp: Any) -> list[Any]:
    return list(xp.moveaxis(x, axis, 0))


def _split_axis(x: Spec, axis: Spec | None) -> tuple[int | None, Size]:
    """The axis, counted from the front, and its size, as far as they are known."""
    along = 0 if axis is None else single_value("axis", axis)
    if x.shape is None or along is None:
        return None, None
    along = shapes.normalize_axis(along, len(x.shape))
    return along, x.shape[along]


def _parts(x: Spec, axis: int | None, sizes: Sequence[Size]) -> list[Spec]:
    if x.shape is None or axis is None:
        return [Spec(x.shape and (None,) * len(x.shape), x.dtype)] * len(sizes)
    return [Spec(with_size(x.shape, axis, size), x.dtype) for size in sizes]


@declare(outputs=("parts",), i_args=["count", "axis"])
def split(x: Spec, axis: IntValue | None = None, *, count: int) -> list[Spec]:
    """`x` cut into `count` equal parts along `axis`, by default 0."""
    _part_count(count, None, "it", least=1)
    along, size = _split_axis(x, axis)
    if size is not None and size % count:
        raise InvalidValueError(f"an axis of size {size} does not split into {count} equal parts")
    return _parts(x, along, [None if size is None else size // count] * count)


@split.body
def _split(x: Array, axis: Array | None, *, count: int, xp: Any) -> Any:
    return xp.split(x, count, 0 if axis is None else axis.item())


def _part_sizes(sizes: list[int], total: Size) -> list[Any]:
    given = [size for size in sizes if size >= 0]
    if len(sizes) - len(given) > (-1 in sizes):
        raise InvalidValueError(
            f"sizes may have one -1 and no other negative, got {reprlib.repr(sizes)}"
        )
    rest = None if total is None else total - sum(given)
    if rest is not None and (rest < 0 or (rest > 0 and -1 not in sizes)):
        raise InvalidValueError(f"sizes {reprlib.repr(sizes)} do not add up to {total}")
    return [rest if size == -1 else size for size in sizes]


@declare(outputs=("parts",), i_args=["axis"])
def split_v(
    x: Spec, sizes: IntValue, axis: IntValue | None = None, *, count: int | None = None
) -> list[Spec]:
    """`x` cut into parts of these `sizes` along `axis`, by default 0. One may be -1, for the rest.

    `count` is the number of parts. A graph needs it if the length of `sizes` is not known.
    """
    (length,) = shapes.with_rank("sizes", sizes, 1)
    count = _part_count(count, length, "the length of sizes", least=1)
    along, total = _split_axis(x, axis)
    if sizes.value is None:
        return _parts(x, along, [None] * count)
    return _parts(x, along, _part_sizes(sizes.value.tolist(), total))


@split_v.body
def _split_v(x: Array, sizes: Array, axis: Array | None, *, count: int | None, xp: Any) -> Any:
    along = 0 if axis is None else axis.item()
    ends = itertools.accumulate(_part_sizes(sizes.tolist(), x.shape[along]))
    return xp.split(x, list(ends)[:-1], along)
