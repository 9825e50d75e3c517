"""The ways to visit sliding windows, in any number of axes."""

import inspect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.limits import require_room
from sdops.core.spec import Size
from sdops.core.windows import Sizes, Slide
from sdops.declarable._operands import with_size
from sdops.registry.op import Function

_WINDOW_DOC = """
    `strides` and `dilations` have an entry for each axis that the window slides along, or one for
    all. With `padding` "valid", windows stay within the array and its `pads`: a (before, after)
    pair for each axis, in one flat list, or one number for each axis, or one for all. "same" pads
    so that there are ceil(size / stride) windows, with any odd element after; "same_lower" puts it
    before.
"""


def with_window_doc(function: Function) -> Function:
    """Decorator: end a shape function's docstring with what all windowed ops share."""
    function.__doc__ = "\n\n".join(map(inspect.cleandoc, (function.__doc__ or "", _WINDOW_DOC)))
    return function


def split_shape(shape: Sizes, channels_first: bool) -> tuple[Size, Sizes, Size]:
    """The batch size, the spatial sizes and the number of channels."""
    return (shape[0], shape[2:], shape[1]) if channels_first else (shape[0], shape[1:-1], shape[-1])


def join_shape(batch: Size, spatial: Sizes, channels: Size, channels_first: bool) -> Sizes:
    return (batch, channels, *spatial) if channels_first else (batch, *spatial, channels)


def to_channels_last(xp: Any, x: Array, channels_first: bool) -> Any:
    return xp.moveaxis(x, 1, -1) if channels_first else x


def from_channels_last(xp: Any, x: Array, channels_first: bool) -> Any:
    """A view, so that a chain of channels-first ops transposes its data only once."""
    return xp.moveaxis(x, -1, 1) if channels_first else x


def along(axis: int, index: slice | int) -> tuple[slice | int, ...]:
    return (*[slice(None)] * axis, index)


def interior(slides: Sequence[Slide]) -> tuple[slice, ...]:
    """Where the elements of a channels-last array lie once it is padded."""
    return (slice(None), *(slice(each.before, each.before + each.size) for each in slides))


def padded_zeros(xp: Any, batch: int, slides: Sequence[Slide], channels: int, dtype: Any) -> Any:
    shape = batch, *(each.padded_size for each in slides), channels
    require_room(shape, dtype)
    return xp.zeros(shape, dtype)


def zero_padded(xp: Any, x: Array, slides: Sequence[Slide]) -> Any:
    """Channels-last `x`, C-contiguous and with all the zeros that its windows reach."""
    if all(each.padded_size == each.size for each in slides):
        return xp.ascontiguousarray(x)
    padded = padded_zeros(xp, len(x), slides, x.shape[-1], x.dtype)
    padded[interior(slides)] = x
    return padded


def window_view(xp: Any, padded: Array, slides: Sequence[Slide]) -> Any:
    """A view [batch, windows..., taps..., channels] of a padded, channels-last array."""
    batch_step, *steps, channel_step = padded.strides
    # An axis of one element takes no step, which spares a huge stride from overflowing.
    axes = [
        *((s.windows, s.stride * step) for s, step in zip(slides, steps, strict=True)),
        *((s.kernel, s.dilation * step) for s, step in zip(slides, steps, strict=True)),
    ]
    shape = (len(padded), *(size for size, _ in axes), padded.shape[-1])
    strides = (batch_step, *(step * (size > 1) for size, step in axes), channel_step)
    # As plain bits, since the array interface cannot describe bfloat16.
    bits = padded.view("uint16") if dtypes.name_of(padded.dtype) == "bfloat16" else padded
    return xp.lib.stride_tricks.as_strided(bits, shape, strides).view(padded.dtype)


def blocks(shape: Sequence[int], limit: int) -> Iterator[tuple[slice, ...]]:
    """Cut a shape into row-major runs of nearly equal size, each of at most `limit` elements."""
    axis, inner = len(shape) - 1, 1
    while axis > 0 and inner * shape[axis] <= limit:
        inner *= shape[axis]
        axis -= 1
    if inner * shape[axis] == 0:
        return
    pieces = -(-shape[axis] // max(limit // inner, 1))
    step = -(-shape[axis] // pieces)
    for outer in itertools.product(*map(range, shape[:axis])):
        for start in range(0, shape[axis], step):
            yield (*(slice(at, at + 1) for at in outer), slice(start, start + step))


def resized(xp: Any, x: Array, axis: int, size: int, value: float) -> Any:
    """An array of `value`, shaped like `x` but for one axis, and in the same memory order."""
    return xp.full_like(x, value, shape=with_size(x.shape, axis, size))


def reduce_windows(
    xp: Any, x: Array, axis: int, slide: Slide, how: Literal["max", "sum"], start: float
) -> Any:
    """Each window along one axis, reduced. It loops over taps or windows, whichever are fewer."""
    y = resized(xp, x, axis, slide.windows, start)
    if slide.windows < slide.kernel:
        for window, _, met in slide.spans():
            y[along(axis, window)] = getattr(x[along(axis, met)], how)(axis=axis)
        return y
    combine = xp.maximum if how == "max" else xp.add
    for _, windows, met in slide.taps():
        part = y[along(axis, windows)]
        combine(part, x[along(axis, met)], out=part)
    return y
