"""Pooling regions of interest in images [batch, height, width, channels] to one size."""

import itertools
import math
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._elementwise import widen
from sdops.declarable.image._images import check_boxes, height_and_width, require_rank_and_last_size
from sdops.declarable.nn._windows import (
    from_channels_last,
    join_shape,
    split_shape,
    to_channels_last,
)
from sdops.registry.annotations import Float, Indices, Input, IntValue
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

_Boxes: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, group=None)]
# The most points that `roi_align` samples along one axis of a bin.
_MAX_SAMPLES = 2**16


def _pooled_spec(
    images: Spec, boxes: Spec, box_indices: Spec, size: Spec, channels_first: bool
) -> Spec:
    """Check the inputs of a region pooling op, and return the output's Spec."""
    _, plane, channels = split_shape(shapes.with_rank("images", images, 4), channels_first)
    if 0 in plane:
        raise InvalidValueError(f"images must have pixels, got shape {format_shape(images.shape)}")
    counts = (
        require_rank_and_last_size("boxes", boxes, 2, 4)[:1],
        shapes.with_rank("box_indices", box_indices, 1),
    )
    (count,) = shapes.merge("the numbers of boxes and box_indices", *counts) or ()
    return Spec(join_shape(count, height_and_width(size), channels, channels_first), images.dtype)


@declare
def roi_align(
    images: Float,
    boxes: _Boxes,
    box_indices: Indices,
    size: IntValue,
    *,
    samples: int | None = None,
    reduction: Literal["mean", "max_term"] = "mean",
    min_extent: float = 0.0,
    channels_first: bool = False,
) -> Spec:
    """Each box of the image that `box_indices` names, cut into `size` bins and pooled.

    A box is (y1, x1, y2, x2), with the centres of pixels at whole numbers. A positive `min_extent`
    is the least height and width of a box. Each bin is interpolated linearly at `samples` evenly
    spaced points along each axis; the default is the bin's size in pixels, rounded up. Points up to
    a pixel beyond the image read its edge, and those further out read 0. With the `reduction`
    "mean", a bin gives the mean over its points. With "max_term", it gives the largest product of a
    pixel and its interpolation weight at any point.
    """
    if samples is not None and not 0 < samples <= _MAX_SAMPLES:
        raise InvalidValueError(f"samples must be from 1 to {_MAX_SAMPLES}, got {samples}")
    return _pooled_spec(images, boxes, box_indices, size, channels_first)


@traits(Trait.REDUCTION)
@declare
def roi_max_pool(
    images: Float,
    boxes: Indices,
    box_indices: Indices,
    size: IntValue,
    *,
    channels_first: bool = False,
) -> Spec:
    """The largest pixel in each of `size` bins of each box, in the image that `box_indices` names.

    A box is (y1, x1, y2, x2) in whole pixels. It includes both corners, and at least one pixel. A
    bin takes every pixel that it touches, and gives 0 if it is outside the image.
    """
    return _pooled_spec(images, boxes, box_indices, size, channels_first)


roi_align.check(check_boxes)
roi_max_pool.check(check_boxes)


def _bin_taps(
    start: Any, extent: Any, bins: int, samples: int | None, size: int
) -> tuple[Array, Array]:
    """Returns the pixel indices and linear weights that each bin of a box reads along one axis.

    Both arrays have shape [bins, 2 * samples], since each sample point lies between two pixels.
    """
    step = extent / bins
    count = samples or max(math.ceil(step), 0)
    if count > _MAX_SAMPLES:
        raise InvalidValueError(f"a box that spans {extent} pixels has too many points to sample")
    offsets = (np.arange(count, dtype=step.dtype) + 0.5) * step / max(count, 1)
    at = start + np.arange(bins, dtype=step.dtype)[:, None] * step + offsets
    is_near = np.tile((at >= -1) & (at <= size), 2)
    at = np.clip(at, 0, size - 1)
    low = np.floor(at)
    pixels = np.hstack([low, np.minimum(low + 1, size - 1)]).astype(np.intp)
    return pixels, np.hstack([low + 1 - at, at - low]) * is_near


@roi_align.host_body
def _roi_align(
    images: Array,
    boxes: Array,
    box_indices: Array,
    size: Array,
    *,
    samples: int | None,
    reduction: str,
    min_extent: float,
    channels_first: bool,
) -> Any:
    planes, bins = widen(to_channels_last(np, images, channels_first)), size.tolist()
    pooled = np.zeros((len(boxes), *bins, planes.shape[-1]), planes.dtype)
    starts, extents = widen(boxes)[:, :2], widen(boxes)[:, 2:] - widen(boxes)[:, :2]
    extents = np.maximum(extents, min_extent) if min_extent > 0 else extents
    for at in range(len(boxes) if pooled.size else 0):
        (rows, down), (columns, across) = (
            _bin_taps(
                starts[at, axis], extents[at, axis], bins[axis], samples, planes.shape[axis + 1]
            )
            for axis in (0, 1)
        )
        if not rows.size or not columns.size:
            continue
        # Weights are not negative, so both reductions can take one axis at a time.
        reduce: Any = np.sum if reduction == "mean" else np.max
        first = columns.min()
        strip = planes[box_indices[at], :, first : columns.max() + 1]
        lines = reduce(strip[rows] * down[:, :, None, None], 1)
        pooled[at] = reduce(lines[:, columns - first] * across[:, :, None], 2)
        if reduction == "mean":
            pooled[at] /= rows.shape[1] * columns.shape[1] / 4
    return from_channels_last(np, pooled.astype(images.dtype, copy=False), channels_first)


def _bin_slices(first: int, last: int, bins: int) -> list[slice]:
    """Split the pixels from `first` to `last` inclusive into `bins` slices, which may overlap."""
    extent = max(last - first + 1, 1)
    return [
        slice(max(first + at * extent // bins, 0), max(first - (-(at + 1) * extent // bins), 0))
        for at in range(bins)
    ]


@roi_max_pool.host_body
def _roi_max_pool(
    images: Array, boxes: Array, box_indices: Array, size: Array, *, channels_first: bool
) -> Any:
    planes, (height, width) = widen(to_channels_last(np, images, channels_first)), size.tolist()
    pooled = np.zeros((len(boxes), height, width, planes.shape[-1]), planes.dtype)
    for at, (top, left, bottom, right) in enumerate(boxes.tolist()):
        spans = (
            enumerate(_bin_slices(top, bottom, height)),
            enumerate(_bin_slices(left, right, width)),
        )
        for (row, rows), (column, columns) in itertools.product(*spans):
            if (part := planes[box_indices[at], rows, columns]).size:
                pooled[at, row, column] = part.max((0, 1))
    return from_channels_last(np, pooled.astype(images.dtype, copy=False), channels_first)
