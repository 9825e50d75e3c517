"""Lowerings of the ops that join, repeat, pad or rearrange arrays."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from sdops.compiler.view_ops import sliced
from sdops.compiler.views import View
from sdops.core.limits import require_array_limit, within_array_limit
from sdops.core.sizes import hint_of, is_symbolic, larger, same
from sdops.core.spec import Spec
from sdops.helpers.common.staged.creation import along_axis, scalar
from sdops.helpers.common.staged.indexing import picked_along
from sdops.helpers.common.staged.lowering import lowers
from sdops.helpers.common.staged.stages import Policy, Stages, copy

# For each axis, the numbers of elements to add before and after it.
_Widths = Sequence[Sequence[int]]


def _main_order(arrays: Sequence[View], axis: int) -> list[int]:
    """Returns the memory order of the longest array, counting a symbolic length as long."""
    return max(
        arrays, key=lambda x: math.inf if is_symbolic(x.shape[axis]) else int(x.shape[axis])
    ).order()


@lowers("concat")
def _concat(stages: Stages, *arrays: View, axis: View | None, result: Any) -> View | None:
    """Adds a stage for each array, which copies it into its part of the output."""
    along, start = (0 if axis is None else axis.ints()[0]) % len(result.shape), 0
    out = View.new(result.shape, result.dtype, _main_order(arrays, along))
    for array in arrays:
        stages.copy_part(array, out.part(along, start, array.shape[along]))
        start += array.shape[along]
    return out


@lowers("stack")
def _stack(stages: Stages, *arrays: View, axis: int, result: Any) -> View:
    out = View.new(result.shape, result.dtype)
    for index, array in enumerate(arrays):
        stages.copy_part(array, out.at(axis % len(out.shape), index))
    return out


@lowers("strided_slice_update")
def _update_slice(
    stages: Stages, x: View, updates: View, *bounds: Any, result: Any, **masks: Any
) -> View:
    """Copies x, and then overwrites the slice. This op is the gradient of slicing."""
    out = copy(stages, x)
    part = sliced(out, *bounds, **masks)
    if 0 not in part.shape:
        stages.copy_part(updates, part)
    return out


def _split(x: View, factors: Sequence[Sequence[int]]) -> View:
    """Returns x with each axis split into axes of these sizes."""
    strides = [
        stride * math.prod(sizes[at + 1 :])
        for stride, sizes in zip(x.strides, factors, strict=True)
        for at in range(len(sizes))
    ]
    return x.restrided([size for sizes in factors for size in sizes], strides)


@lowers("tile")
def _tile(stages: Stages, x: View, multiples: View, *, result: Any) -> View:
    out = View.new(result.shape, x.dtype, x.order())
    target = _split(out, list(zip(multiples.ints(), x.shape, strict=True)))
    stages.copy_part(_split(x, [(1, size) for size in x.shape]), target)
    return out


def _move_blocks(
    to_depth: bool,
    stages: Stages,
    x: View,
    *,
    block_size: int,
    channels_first: bool,
    order: str,
    result: Any,
) -> View:
    """Lowers `space_to_depth` or its inverse, as a copy between two views of one shape."""
    out, rank = View.new(result.shape, x.dtype, x.order()), len(x.shape)
    axes = [0, *range(2, rank), 1] if channels_first else range(rank)
    space, depth = (each.transposed(axes) for each in ((x, out) if to_depth else (out, x)))
    (batch, *pixels, _), channels, count = depth.shape, space.shape[-1], rank - 2
    space = _split(space, [[batch], *([size, block_size] for size in pixels), [channels]])
    places, channel = list(range(2, 2 * count + 1, 2)), [2 * count + 1]
    inner = places + channel if order == "block_major" else channel + places
    space = space.transposed([0, *(axis - 1 for axis in places), *inner])
    depth = _split(depth, [*([size] for size in depth.shape[:-1]), space.shape[rank - 1 :]])
    stages.copy_part(*((space, depth) if to_depth else (depth, space)))
    return out


lowers("space_to_depth")(partial(_move_blocks, True))
lowers("depth_to_space")(partial(_move_blocks, False))


def _pad_into(
    stages: Stages, out: View, x: View, widths: _Widths, mode: str, value: View | None
) -> View:
    """Adds stages that write x to the middle of `out`, and then its borders, axis by axis."""
    done = out
    for axis, size in enumerate(x.shape):
        done = done.part(axis, widths[axis][0], size)
    stages.copy_part(x, done)
    for axis in reversed(out.order()):
        (before, after), size = widths[axis], x.shape[axis]
        for start, length in ((-before, before), (size, after)):
            if same(length, 0):
                continue
            border = done.part(axis, start, length)
            if mode == "constant":
                stages.copy_part(value or scalar(0, x.dtype), border)
            else:
                positions = along_axis(stages.arange(length, start), axis, len(x.shape))
                source, indices = picked_along(done, axis, positions, border.shape)
                stages.gather(source, border, indices, Policy(mode))
        done = done.part(axis, -before, out.shape[axis])
    return out


def padded(
    stages: Stages, x: View, widths: _Widths, value: View | None, order: Sequence[int]
) -> View:
    """Adds stages that pad x with `value`, or 0, and returns the result laid out in `order`."""
    shape = tuple(size + sum(each) for size, each in zip(x.shape, widths, strict=True))
    if not within_array_limit(Spec(shape, x.dtype)):
        require_array_limit(list(map(hint_of, shape)), x.dtype)
    return _pad_into(stages, View.new(shape, x.dtype, order), x, widths, "constant", value)


@lowers("pad")
def _pad(
    stages: Stages,
    x: View,
    paddings: View,
    value: View | None = None,
    axes: View | None = None,
    *,
    mode: str,
    allow_cropping: bool = False,
    result: Any,
) -> View:
    flat, rank = paddings.ints(), len(x.shape)
    out, widths = View.new(result.shape, x.dtype, x.order()), [(0, 0)] * rank
    chosen = range(rank) if axes is None else [int(axis) % rank for axis in axes.ints()]
    for axis, before, after in zip(chosen, flat[::2], flat[1::2], strict=True):
        head, tail = (larger(-width, 0) if allow_cropping else 0 for width in (before, after))
        x = x.part(axis, head, x.shape[axis] - head - tail)
        widths[axis] = before + head, after + tail
    return _pad_into(stages, out, x, widths, mode, value)


@lowers("mirror_pad")
def _mirror_pad(stages: Stages, x: View, paddings: View, *, symmetric: bool, result: Any) -> View:
    return _pad(stages, x, paddings, mode="symmetric" if symmetric else "reflect", result=result)
