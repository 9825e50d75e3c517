"""Patch extraction, its adjoint and morphological dilation, which use the windows of `conv`."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.core.windows import Padding, Slide, Window
from sdops.declarable._cupy_workarounds import scalar
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor, copy_op_rule
from sdops.declarable.nn._windows import (
    from_channels_last,
    join_shape,
    split_shape,
    to_channels_last,
    window_view,
    with_window_doc,
    zero_padded,
)
from sdops.declarable.nn.convolution import merge_sizes, require_window_counts
from sdops.registry.annotations import IntValue, Real
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait


@declare(synonyms=["extract_patches"])
@with_window_doc
def extract_image_patches(
    x: Spec,
    *,
    kernel: tuple[int, ...],
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    channels_first: bool = False,
) -> Spec:
    """Each window of `x`, as [kernel..., channels] flattened into the channel axis.

    `kernel` has an entry for each spatial axis, of which there may be any number. Padding is 0.
    """
    if not kernel:
        raise InvalidValueError("kernel must have an entry for each spatial axis, got []")
    batch, spatial, channels = split_shape(
        shapes.with_rank("x", x, len(kernel) + 2), channels_first
    )
    counts = Window(kernel, strides, dilations, padding, pads).counts(spatial)
    depth = shapes.element_count((*kernel, channels))
    return Spec(join_shape(batch, counts, depth, channels_first), x.dtype)


@extract_image_patches.body
def _extract_image_patches(x: Array, *, channels_first: bool, xp: Any, **geometry: Any) -> Any:
    x = to_channels_last(xp, x, channels_first)
    slides = Window(**geometry).slides(x.shape[1:-1])
    windows = window_view(xp, zero_padded(xp, x, slides), slides)
    outer = x.ndim - 1
    patches = windows.copy().reshape(*windows.shape[:outer], math.prod(windows.shape[outer:]))
    return from_channels_last(xp, patches, channels_first)


extract_image_patches.gradient(copy_op_rule("extract_image_patches"))


def _taps(slides: Sequence[Slide]) -> Iterator[tuple[Any, ...]]:
    """Yields `(tap, windows, elements)` as `Slide.taps` does, but as indices into all the axes."""
    for along_axes in itertools.product(*(each.taps() for each in slides)):
        yield tuple(zip(*along_axes, strict=True))


@declare
@with_window_doc
def im2col(
    x: Real,
    kernel: IntValue,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    fill_value: float = 0.0,
) -> Spec:
    """The windows of `x` [batch, channels, spatial...] as [batch, channels, kernel..., windows...].

    `kernel` has an entry for each spatial axis. Padding is `fill_value`.
    """
    shapes.require_min_rank("x", x, 3)
    if dtypes.is_integer(x.dtype):
        limits = np.iinfo(x.dtype)
        if not (limits.min <= fill_value <= limits.max and fill_value == int(fill_value)):
            raise InvalidValueError(f"fill_value {fill_value} does not fit {x.dtype}")
    sizes = shapes.vector_value("kernel", kernel)
    if sizes is None:
        return Spec(None, x.dtype)
    shape = shapes.with_rank("x", x, len(sizes) + 2)
    counts = Window(sizes, strides, dilations, padding, pads).counts(shape[2:])
    return Spec((*shape[:2], *sizes, *counts), x.dtype)


@im2col.body
def _im2col(
    x: Array, kernel: Array, *, fill_value: float, xp: Any, out: Array, **geometry: Any
) -> None:
    out[...] = scalar(xp, fill_value, x.dtype)
    if out.size:
        slides = Window(tuple(kernel.tolist()), **geometry).slides(x.shape[2:])
        for tap, windows, elements in _taps(slides):
            out[:, :, *tap, *windows] = x[:, :, *elements]


@im2col.gradient
def _im2col_rule(
    op: Emit, grad: Tensor, x: Tensor, kernel: Tensor, *, fill_value: float, **geometry: Any
) -> Tensor:
    return op("col2im", grad, op("shape_of", x)[2:], **geometry)


im2col_bp = derive_bp(im2col)


@declare
def col2im(
    columns: Real,
    size: IntValue,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
) -> Spec:
    """The adjoint of `im2col`: each window is added into its place in [batch, channels, size...].

    `columns` is [batch, channels, kernel..., windows...]. What falls in the padding is dropped.
    """
    shapes.require_min_rank("columns", columns, 4)
    sizes = shapes.shape_value("size", size)
    if sizes is None:
        return Spec(None, columns.dtype)
    rank = len(sizes)
    shape = shapes.with_rank("columns", columns, 2 * rank + 2)
    window = Window(shape[2 : 2 + rank], strides, dilations, padding, pads)
    require_window_counts("columns", shape[2 + rank :], window, sizes)
    return Spec((*shape[:2], *sizes), columns.dtype)


@col2im.body
@widened
def _col2im(columns: Array, size: Array, *, xp: Any, **geometry: Any) -> Any:
    sizes = size.tolist()
    y = xp.zeros((*columns.shape[:2], *sizes), columns.dtype)
    if columns.size:
        slides = Window(columns.shape[2 : y.ndim], **geometry).slides(sizes)
        for tap, windows, elements in _taps(slides):
            y[:, :, *elements] += columns[:, :, *tap, *windows]
    return y


@col2im.gradient
def _col2im_rule(op: Emit, grad: Tensor, columns: Tensor, size: Tensor, **geometry: Any) -> Tensor:
    return op("im2col", grad, op("shape_of", columns)[2 : op("rank", grad)], **geometry)


@traits(Trait.DTYPE_SENSITIVE)
@declare
@with_window_doc
def dilation2d(
    x: Real,
    weights: Real,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    channels_first: bool = False,
) -> Spec:
    """Greyscale dilation: each window's largest x + weight, with `weights` [kernel..., channels].

    There may be any number of spatial axes. Padding never wins, and no result is below the dtype's
    lowest finite value.
    """
    shapes.require_min_rank("x", x, 3)
    shapes.require_min_rank("weights", weights, 2)
    rank = x.rank if weights.rank is None else weights.rank + 1
    if rank is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(shapes.with_rank("x", x, rank), channels_first)
    weights_shape = shapes.with_rank("weights", weights, rank - 1)
    channels = merge_sizes("the channels of x and weights", channels, weights_shape[-1])
    counts = Window(weights_shape[:-1], strides, dilations, padding, pads).counts(spatial)
    return Spec(join_shape(batch, counts, channels, channels_first), x.dtype)


@dilation2d.body
def _dilation2d(x: Array, weights: Array, *, channels_first: bool, xp: Any, **geometry: Any) -> Any:
    dtype = x.dtype
    x, weights = widen(to_channels_last(xp, x, channels_first)), widen(weights)
    slides = Window(weights.shape[:-1], **geometry).slides(x.shape[1:-1])
    lowest = float(dtypes.finfo(dtype).min) if dtypes.is_float(dtype) else xp.iinfo(dtype).min
    y = xp.full((len(x), *(each.windows for each in slides), x.shape[-1]), lowest, x.dtype)
    for tap, windows, elements in _taps(slides):
        best = y[:, *windows]
        xp.maximum(best, x[:, *elements] + weights[tap], out=best)
    return from_channels_last(xp, y.astype(dtype, copy=False), channels_first)
