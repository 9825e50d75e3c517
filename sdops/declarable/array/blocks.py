"""Ops that move blocks of an image's pixels into its batch or its channels, and back."""

import math
from typing import Any, Literal, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable.array.padding import fill_padded, pair_count, require_not_negative
from sdops.declarable.nn._windows import join_shape, split_shape
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare, numbered_form
from sdops.registry.composite import composite
from sdops.registry.op import Op

_Order: TypeAlias = Literal["block_major", "channel_major"]


def _divided(what: str, size: Size, parts: Size) -> Size:
    """Returns `size // parts`, or None if either is unknown. A remainder is an error."""
    if size is None or parts is None:
        return None
    if size % parts:
        raise InvalidValueError(f"{what}, {size}, must be a multiple of {parts}")
    return size // parts


def _times(size: Size, factor: Size) -> Size:
    """Returns the product of two sizes, either of which may be unknown."""
    return shapes.element_count((size, factor))


def _plus(size: Size, extra: Size) -> Size:
    return None if size is None or extra is None else size + extra


def _blocks_and_margins(
    x: Spec, block_shape: Spec, name: str, pairs: Spec
) -> list[tuple[Size, Size]] | None:
    """Checks `block_shape` and `pairs`, and returns (block size, margin) for each spatial axis.

    `pairs` holds the paddings or the crops, and an axis's margin is the sum of its pair. An unknown
    number is None, and so is the whole result if the number of spatial axes is unknown.
    """
    blocks = shapes.vector_value("block_shape", block_shape)
    rows = (pair_count(name, pairs),)
    (count,) = (
        shapes.merge(f"the lengths of block_shape and {name}", rows, block_shape.shape) or rows
    )
    require_not_negative(name, pairs)
    if count is None:
        return None
    shapes.require_min_rank("x", x, count + 1)
    blocks = blocks or (None,) * count
    if any(block is not None and block < 1 for block in blocks):
        raise InvalidValueError(f"block_shape must be positive, got {list(blocks)}")
    margins = [None] * count if pairs.value is None else [a + b for a, b in pairs.value.tolist()]
    return list(zip(blocks, margins, strict=True))


@declare
def space_to_batch_nd(x: Spec, block_shape: IntValue, paddings: IntValue) -> Spec:
    """`x` padded with zeros and cut into blocks, with the position in a block moved to the batch.

    x is [batch, spatial axes..., other axes...]. `block_shape` has an entry, and `paddings` a row,
    for each spatial axis. The output is [product of block_shape * batch, number of blocks along
    each spatial axis..., other axes...].
    """
    axes = _blocks_and_margins(x, block_shape, "paddings", paddings)
    if x.shape is None or axes is None:
        return Spec(x.shape and (None,) * len(x.shape), x.dtype)
    batch = shapes.element_count((x.shape[0], *(block for block, _ in axes)))
    spatial = [
        _divided(f"the padded size of axis {axis}", _plus(x.shape[axis], margin), block)
        for axis, (block, margin) in enumerate(axes, 1)
    ]
    return Spec((batch, *spatial, *x.shape[len(axes) + 1 :]), x.dtype)


def _interleaved(outer: Any, inner: Any) -> list[int]:
    """Returns `[outer[0], inner[0], outer[1], inner[1], ...]`."""
    return [each for pair in zip(outer, inner, strict=True) for each in pair]


@space_to_batch_nd.body
def _space_to_batch(x: Array, block_shape: Array, paddings: Array, *, xp: Any, out: Array) -> None:
    blocks, count = block_shape.tolist(), len(block_shape)
    grid, rest = out.shape[1 : count + 1], out.shape[count + 1 :]
    if paddings.any():
        sizes = [size * block for size, block in zip(grid, blocks, strict=True)]
        padded = xp.empty((len(x), *sizes, *rest), x.dtype)
        fill_padded(padded, x, [(0, 0), *paddings.tolist(), *[(0, 0)] * len(rest)], xp)
        x = padded
    cut = x.reshape(len(x), *_interleaved(grid, blocks), *rest)
    out.reshape(*blocks, len(x), *grid, *rest)[...] = xp.moveaxis(
        cut, tuple(range(2, 2 * count + 1, 2)), tuple(range(count))
    )


@declare
def batch_to_space_nd(x: Spec, block_shape: IntValue, crops: IntValue) -> Spec:
    """The inverse of `space_to_batch_nd`. `crops` are cut from the ends of each spatial axis."""
    axes = _blocks_and_margins(x, block_shape, "crops", crops)
    if x.shape is None or axes is None:
        return Spec(x.shape and (None,) * len(x.shape), x.dtype)
    batch = _divided("the batch", x.shape[0], shapes.element_count(tuple(b for b, _ in axes)))
    spatial = []
    for axis, (block, margin) in enumerate(axes, 1):
        size = _times(x.shape[axis], block)
        if size is not None and (margin or 0) > size:
            raise InvalidValueError(f"crops take {margin} from axis {axis}, which has only {size}")
        spatial.append(_plus(size, margin and -margin))
    return Spec((batch, *spatial, *x.shape[len(axes) + 1 :]), x.dtype)


@batch_to_space_nd.body
def _batch_to_space(x: Array, block_shape: Array, crops: Array, *, xp: Any) -> Any:
    blocks, count = block_shape.tolist(), len(block_shape)
    batch = len(x) // math.prod(blocks)
    cut = x.reshape(*blocks, batch, *x.shape[1:])
    interleaved = xp.moveaxis(cut, tuple(range(count)), tuple(range(2, 2 * count + 1, 2)))
    sizes = [size * block for size, block in zip(x.shape[1:], blocks, strict=False)]
    kept = [slice(a, size - b) for size, (a, b) in zip(sizes, crops.tolist(), strict=True)]
    return interleaved.reshape(batch, *sizes, *x.shape[count + 1 :])[(slice(None), *kept)]


@composite(i_args=["block_size"])
def space_to_batch(op: Emit, x: Spec, paddings: IntValue, *, block_size: int) -> Tensor:
    """`space_to_batch_nd` with square blocks, for `x` [batch, height, width, other axes...]."""
    return op("space_to_batch_nd", x, [block_size] * 2, paddings)


@composite(i_args=["block_size"])
def batch_to_space(op: Emit, x: Spec, crops: IntValue, *, block_size: int) -> Tensor:
    """`batch_to_space_nd` with square blocks, for `x` [batch, height, width, other axes...]."""
    return op("batch_to_space_nd", x, [block_size] * 2, crops)


def _require_image(x: Spec, block_size: int) -> None:
    """Raises unless `block_size` is positive and `x` has batch, spatial and channel axes."""
    if block_size < 1:
        raise InvalidValueError(f"block_size must be positive, got {block_size}")
    shapes.require_min_rank("x", x, 3)


@declare(i_args=["block_size"])
def space_to_depth(
    x: Spec, *, block_size: int, channels_first: bool = False, order: _Order = "block_major"
) -> Spec:
    """`x` with each block of pixels, `block_size` along every spatial axis, made into one pixel.

    x is [batch, spatial axes..., channels] or, with `channels_first`, [batch, channels, spatial
    axes...]. If `order` is "block_major", the new channels are ordered by position in the block and
    then by old channel. If it is "channel_major", they are ordered by old channel and then by
    position.
    """
    _require_image(x, block_size)
    if x.shape is None:
        return Spec(None, x.dtype)
    batch, spatial, depth = split_shape(x.shape, channels_first)
    spatial = tuple(_divided("each spatial size", size, block_size) for size in spatial)
    depth = _times(depth, block_size ** len(spatial))
    return Spec(join_shape(batch, spatial, depth, channels_first), x.dtype)


@declare(i_args=["block_size"])
def depth_to_space(
    x: Spec, *, block_size: int, channels_first: bool = False, order: _Order = "block_major"
) -> Spec:
    """The inverse of `space_to_depth` with the same arguments. It is also called pixel shuffle."""
    _require_image(x, block_size)
    if x.shape is None:
        return Spec(None, x.dtype)
    batch, spatial, depth = split_shape(x.shape, channels_first)
    depth = _divided("the number of channels", depth, block_size ** len(spatial))
    spatial = tuple(_times(size, block_size) for size in spatial)
    return Spec(join_shape(batch, spatial, depth, channels_first), x.dtype)


def _declare_numbered_layout(declared: Op) -> None:
    @numbered_form(declared, i_args=["block_size", "channels_last"])
    def translation(op: Emit, x: Tensor, *, channels_last: int | None = None) -> Tensor:
        """The channels are first if `channels_last` is given and is not 1."""
        channels_first = None if channels_last is None else channels_last != 1
        return op(declared.name, x, channels_first=channels_first)


_declare_numbered_layout(space_to_depth)
_declare_numbered_layout(depth_to_space)


def _split_shape_and_permutation(
    shape: tuple[int, ...], block_size: int, channels_first: bool, order: _Order
) -> tuple[list[int], list[int]]:
    """Returns the reshape and the transposition that `space_to_depth` applies to `shape`.

    The reshape splits each spatial axis into (block, position in the block). The transposition then
    moves the positions next to the channels.
    """
    count, start = len(shape) - 2, 1 + channels_first
    grid = [size // block_size for size in shape[start : start + count]]
    pieces = [*shape[:start], *_interleaved(grid, [block_size] * count), *shape[start + count :]]
    pixels = list(range(start, start + 2 * count, 2))
    places, channel = [axis + 1 for axis in pixels], [1 if channels_first else len(pieces) - 1]
    depth = places + channel if order == "block_major" else channel + places
    return pieces, [0, *depth, *pixels] if channels_first else [0, *pixels, *depth]


@space_to_depth.body
def _space_to_depth(x: Array, *, out: Array, **arguments: Any) -> None:
    pieces, order = _split_shape_and_permutation(x.shape, **arguments)
    out.reshape([pieces[axis] for axis in order])[...] = x.reshape(pieces).transpose(order)


@depth_to_space.body
def _depth_to_space(x: Array, *, out: Array, **arguments: Any) -> None:
    pieces, order = _split_shape_and_permutation(out.shape, **arguments)
    out.reshape(pieces).transpose(order)[...] = x.reshape([pieces[axis] for axis in order])


@space_to_batch_nd.gradient
def _to_batch_rule(op: Emit, grad: Tensor, x: Tensor, *blocks: Tensor) -> Tensor:
    return op("batch_to_space_nd", grad, *blocks)


@batch_to_space_nd.gradient
def _to_space_rule(op: Emit, grad: Tensor, x: Tensor, *blocks: Tensor) -> Tensor:
    return op("space_to_batch_nd", grad, *blocks)


space_to_depth.gradient(lambda op, grad, x, **blocks: op("depth_to_space", grad, **blocks))
depth_to_space.gradient(lambda op, grad, x, **blocks: op("space_to_depth", grad, **blocks))
