"""Patch extraction and morphological dilation, which use the layouts and windows of `conv`."""

import itertools
import math
from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.core.windows import Padding, Window
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import copy_op_rule
from sdops.declarable.nn._windows import (
    from_channels_last,
    join_shape,
    split_shape,
    to_channels_last,
    window_view,
    with_window_doc,
    zero_padded,
)
from sdops.declarable.nn.convolution import merge_sizes
from sdops.registry.annotations import Real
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
    for per_axis_taps in itertools.product(*(each.taps() for each in slides)):
        tap, windows, elements = zip(*per_axis_taps, strict=True)
        best = y[:, *windows]
        xp.maximum(best, x[:, *elements] + weights[tap], out=best)
    return from_channels_last(xp, y.astype(dtype, copy=False), channels_first)
