"""Array helpers for the ops that slide a window along any number of axes.

A `Slide` says where the windows fall along one axis. A tap is one position within a window.
"""

import inspect
from collections.abc import Sequence
from typing import Any, Literal

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.limits import require_array_limit
from sdops.core.spec import Size
from sdops.core.windows import Sizes, Slide
from sdops.declarable._operands import with_size
from sdops.registry.op import Function

_WINDOW_DOC = """
    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows. If the amount of padding is odd, "same" puts the
    extra element at the end of the axis, and "same_lower" puts it at the start.
"""


def with_window_doc(function: Function) -> Function:
    """Decorator: appends the help on strides, dilations and padding to an op's docstring."""
    function.__doc__ = "\n\n".join(map(inspect.cleandoc, (function.__doc__ or "", _WINDOW_DOC)))
    return function


def split_shape(shape: Sizes, channels_first: bool) -> tuple[Size, Sizes, Size]:
    """Returns a shape's batch size, spatial sizes and number of channels."""
    return (shape[0], shape[2:], shape[1]) if channels_first else (shape[0], shape[1:-1], shape[-1])


def join_shape(batch: Size, spatial: Sizes, channels: Size, channels_first: bool) -> Sizes:
    """Builds a shape from the three parts that `split_shape` returns."""
    return (batch, channels, *spatial) if channels_first else (batch, *spatial, channels)


def to_channels_last(xp: Any, x: Array, channels_first: bool) -> Any:
    """Returns `x` with its channel axis last, without copying."""
    return xp.moveaxis(x, 1, -1) if channels_first else x


def from_channels_last(xp: Any, x: Array, channels_first: bool) -> Any:
    """Returns channels-last `x` with its channels moved to axis 1 if `channels_first`.

    The result is a view, so that a chain of channels-first ops transposes its data only once.
    """
    return xp.moveaxis(x, -1, 1) if channels_first else x


def axis_index(axis: int, index: slice | int) -> tuple[slice | int, ...]:
    """Returns an index tuple that applies `index` to `axis` and keeps the other axes whole."""
    return (*[slice(None)] * axis, index)


def interior_index(slides: Sequence[Slide]) -> tuple[slice, ...]:
    """Returns the index of the original elements within a padded, channels-last array."""
    return (slice(None), *(slice(each.before, each.before + each.size) for each in slides))


def padded_zeros(xp: Any, batch: int, slides: Sequence[Slide], channels: int, dtype: Any) -> Any:
    """Returns a channels-last array of zeros that has the padded size of each slide."""
    shape = batch, *(each.padded_size for each in slides), channels
    require_array_limit(shape, dtype)
    return xp.zeros(shape, dtype)


def zero_padded(xp: Any, x: Array, slides: Sequence[Slide]) -> Any:
    """Returns channels-last `x`, C-contiguous and padded with zeros as far as its windows reach."""
    if all(each.padded_size == each.size for each in slides):
        return xp.ascontiguousarray(x)
    padded = padded_zeros(xp, len(x), slides, x.shape[-1], x.dtype)
    padded[interior_index(slides)] = x
    return padded


def window_view(xp: Any, padded: Array, slides: Sequence[Slide]) -> Any:
    """Returns a view [batch, windows..., taps..., channels] of a padded, channels-last array."""
    batch_step, *steps, channel_step = padded.strides
    axes = [
        *((s.windows, s.stride * step) for s, step in zip(slides, steps, strict=True)),
        *((s.kernel, s.dilation * step) for s, step in zip(slides, steps, strict=True)),
    ]
    shape = (len(padded), *(size for size, _ in axes), padded.shape[-1])
    # An axis of one element gets stride 0, since its real stride could be big enough to overflow.
    strides = (batch_step, *(step * (size > 1) for size, step in axes), channel_step)
    # bfloat16 is viewed as uint16, since the array interface cannot describe it.
    bits = padded.view("uint16") if dtypes.name_of(padded.dtype) == "bfloat16" else padded
    return xp.lib.stride_tricks.as_strided(bits, shape, strides).view(padded.dtype)


def full_with_size(xp: Any, x: Array, axis: int, size: int, value: float) -> Any:
    """Returns an array full of `value`, like `x` but with `size` elements along `axis`.

    The array has the dtype and memory order of `x`.
    """
    return xp.full_like(x, value, shape=with_size(x.shape, axis, size))


def reduce_windows(
    xp: Any, x: Array, axis: int, slide: Slide, how: Literal["max", "sum"], start: float
) -> Any:
    """Returns the maximum or sum of each window along one axis of `x`.

    A window that holds only padding gives `start`. The loop is over the taps or over the windows,
    whichever are fewer.
    """
    y = full_with_size(xp, x, axis, slide.windows, start)
    if slide.windows < slide.kernel:
        for window, _, elements in slide.spans():
            y[axis_index(axis, window)] = getattr(x[axis_index(axis, elements)], how)(axis=axis)
        return y
    combine = xp.maximum if how == "max" else xp.add
    for _, windows, elements in slide.taps():
        part = y[axis_index(axis, windows)]
        combine(part, x[axis_index(axis, elements)], out=part)
    return y
