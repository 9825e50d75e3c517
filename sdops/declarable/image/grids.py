"""Sampling an array at the points of a grid, in any number of axes, and its gradients."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, compatible, format_shape
from sdops.declarable._blocks import blocks
from sdops.declarable._cupy_workarounds import wrapped
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, require_grad_shape
from sdops.declarable.nn._windows import (
    from_channels_last,
    join_shape,
    split_shape,
    to_channels_last,
)
from sdops.registry.annotations import Float, Input
from sdops.registry.calls import execute
from sdops.registry.catalog import declare

_Points: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, group=None)]
_Method: TypeAlias = Literal["linear", "nearest", "cubic"]
_Border: TypeAlias = Literal["zeros", "edge", "reflect"]

# The most output elements that the CPU samples at a time, which bounds the temporary arrays.
_BLOCK = 2**18
_CUBIC_COEFF = -0.75


@declare
def grid_sample(
    x: Float,
    grid: _Points,
    *,
    method: _Method = "linear",
    border: _Border = "zeros",
    align_corners: bool = False,
    channels_first: bool = False,
) -> Spec:
    """`x` [batch, spatial..., channels] at the points of `grid` [batch, points..., coordinates].

    The result is [batch, points..., channels]; with `channels_first`, both it and `x` have their
    channels after the batch. A point has a coordinate for each spatial axis, the last axis first,
    as in (x, y). -1 and 1 are the outer edges of the first and last elements or, with
    `align_corners`, their centres. `border` says what lies beyond, and "reflect" mirrors at -1
    and 1. "nearest" takes the even element on a tie, and "cubic" has the coefficient -0.75.
    A point that is not finite gives NaN.
    """
    shapes.require_min_rank("x", x, 3)
    shapes.require_min_rank("grid", grid, 2)
    if grid.shape is None:
        return Spec(None, x.dtype)
    batch, channels = grid.shape[0], None
    if x.shape is not None:
        members, spatial, channels = split_shape(x.shape, channels_first)
        (batch,) = shapes.merge("the batches of x and grid", (members,), (batch,)) or ()
        if not compatible(grid.shape[-1:], (len(spatial),)):
            raise InvalidValueError(
                f"grid must have a last size of {len(spatial)}, got {format_shape(grid.shape)}"
            )
        if 0 in spatial:
            raise InvalidValueError(f"x has nothing to sample, in shape {format_shape(x.shape)}")
    return Spec(join_shape(batch, grid.shape[1:-1], channels, channels_first), x.dtype)


def _apply_border(xp: Any, at: Array, size: int, border: _Border, align_corners: bool) -> Any:
    """Map positions into an axis of `size` by the `border` rule. "zeros" leaves them unchanged."""
    if border == "reflect":
        low, span = (0, max(size - 1, 1)) if align_corners else (-0.5, size)
        at = low + span - xp.abs(wrapped(xp, at - low, 2 * span) - span)
    return at if border == "zeros" else xp.clip(at, 0, size - 1)


def _cubic_weight(xp: Any, distance: Array) -> Any:
    """Returns the weight of Keys's cubic filter at distances from 0 to 2."""
    near = ((_CUBIC_COEFF + 2) * distance - (_CUBIC_COEFF + 3)) * distance * distance + 1
    return xp.where(
        distance <= 1, near, (((distance - 5) * distance + 8) * distance - 4) * _CUBIC_COEFF
    )


def _cubic_slope(xp: Any, offset: Array) -> Any:
    """Returns the derivative of `_cubic_weight(abs(offset))`."""
    distance = xp.abs(offset)
    near = (3 * (_CUBIC_COEFF + 2) * distance - 2 * (_CUBIC_COEFF + 3)) * distance
    far = ((3 * distance - 10) * distance + 8) * _CUBIC_COEFF
    return xp.sign(offset) * xp.where(distance <= 1, near, far)


class _Tap(NamedTuple):
    """One element that each point reads along an axis. Every field has an entry for each point."""

    element: Array
    weight: Array
    is_inside: Array
    # The derivative of the weight by the point's coordinate, if it was asked for.
    slope: Any


def _axis_taps(
    xp: Any,
    coords: Array,
    size: int,
    method: _Method,
    border: _Border,
    align_corners: bool,
    with_slopes: bool = False,
) -> list[_Tap]:
    """Returns the interpolation taps along one axis, for grid coordinates scaled to [-1, 1]."""
    at = (coords + 1) / 2 * (size - 1) if align_corners else ((coords + 1) * size - 1) / 2
    at = xp.where(xp.isfinite(at), at, 0)
    weighted: list[tuple[Array, Array, Any]]
    if method == "nearest":
        nearest = xp.rint(_apply_border(xp, at, size, border, align_corners))
        weighted = [(nearest, xp.ones_like(at), 0)]
    else:
        first = xp.floor(at)
        past = at - first
        weighted = [(first, 1 - past, -1), (first + 1, past, 1)]
        if method == "cubic":
            weighted = [
                (
                    first + step,
                    _cubic_weight(xp, xp.abs(past - step)),
                    _cubic_slope(xp, past - step) if with_slopes else 0,
                )
                for step in (-1, 0, 1, 2)
            ]
    taps, elements_per_unit = [], (size - align_corners) / 2
    for position, weight, slope in weighted:
        folded = _apply_border(xp, position, size, border, align_corners)
        clipped = xp.clip(folded, 0, size - 1)
        index = clipped.astype("int64")
        taps.append(_Tap(index, weight, clipped == folded, slope * elements_per_unit))
    return taps


def _corners(
    xp: Any, points: Array, starts: Array, spatial: Sequence[int], **sampling: Any
) -> Iterator[tuple[Array, Array, tuple[_Tap, ...]]]:
    """Yields each choice of one tap per axis: the pixels it reads, which are inside, and the taps.

    `starts` holds the index of the first pixel of each point's image.
    """
    strides = [math.prod(spatial[axis + 1 :]) for axis in range(len(spatial))]
    axes = [
        _axis_taps(xp, points[..., -1 - axis], size, **sampling)
        for axis, size in enumerate(spatial)
    ]
    for taps in itertools.product(*axes):
        at = starts + sum(tap.element * stride for tap, stride in zip(taps, strides, strict=True))
        yield at, functools.reduce(xp.logical_and, (tap.is_inside for tap in taps)), taps


def _images_and_points(
    xp: Any, x: Array, grid: Array, channels_first: bool
) -> tuple[Array, Array, Array]:
    """Returns `x` channels-last, `grid` as [batch, points, coordinates], and the images' starts."""
    images = xp.ascontiguousarray(widen(to_channels_last(xp, x, channels_first)))
    points = grid.reshape(len(grid), -1, grid.shape[-1])
    points = points.astype(xp.result_type(widen(points[:0]).dtype, images.dtype), copy=False)
    return images, points, xp.arange(len(images))[:, None] * math.prod(images.shape[1:-1])


@grid_sample.body
def _grid_sample(
    x: Array, grid: Array, *, channels_first: bool, xp: Any, result: Any, **sampling: Any
) -> Any:
    if 0 in result.shape:
        return xp.empty(result.shape, result.dtype)
    images, points, starts = _images_and_points(xp, x, grid, channels_first)
    _, *spatial, channels = images.shape
    pixels = images.reshape(-1, channels)
    sampled = xp.zeros((*points.shape[:2], channels), images.dtype)
    for block in blocks(xp, points.shape[:2], channels, _BLOCK):
        part, target = points[block], sampled[block]
        for at, is_inside, taps in _corners(xp, part, starts[block[0]], spatial, **sampling):
            found = xp.take(pixels, at, axis=0)
            weights = functools.reduce(xp.multiply, (tap.weight for tap in taps))
            found *= weights.astype(found.dtype)[..., None]
            target += xp.where(is_inside[..., None], found, 0)
        target += xp.where(xp.isfinite(part).all(-1), 0, math.nan).astype(target.dtype)[..., None]
    shaped = sampled.reshape(*grid.shape[:-1], channels).astype(result.dtype, copy=False)
    return from_channels_last(xp, shaped, channels_first)


@grid_sample.gradient
def _grid_sample_rule(op: Emit, grad: Tensor, x: Tensor, grid: Tensor, **arguments: Any) -> Any:
    return op("grid_sample_bp", x, grid, grad, **arguments)


@declare(outputs=("x_grad", "grid_grad"))
def grid_sample_bp(
    x: Float,
    grid: _Points,
    grad: Float,
    *,
    method: _Method = "linear",
    border: _Border = "zeros",
    align_corners: bool = False,
    channels_first: bool = False,
) -> tuple[Spec, Spec]:
    """The gradient of `grid_sample` with respect to `x` and `grid`.

    A point that is not finite passes none back.
    """
    require_grad_shape(
        grad, grid_sample.shape_function(x, grid, channels_first=channels_first).shape
    )
    return Spec(x.shape, x.dtype), Spec(grid.shape, grid.dtype)


@grid_sample_bp.body
def _grid_sample_bp(
    x: Array, grid: Array, grad: Array, *, channels_first: bool, xp: Any, **sampling: Any
) -> Any:
    if not grad.size:
        return xp.zeros(x.shape, x.dtype), xp.zeros(grid.shape, grid.dtype)
    images, points, starts = _images_and_points(xp, x, grid, channels_first)
    _, *spatial, channels = images.shape
    pixels = images.reshape(-1, channels)
    upstream = widen(to_channels_last(xp, grad, channels_first)).reshape(len(grad), -1, channels)
    by_pixels, by_points = xp.zeros_like(pixels), xp.zeros(points.shape, points.dtype)
    is_finite = xp.isfinite(points).all(-1)
    for at, is_inside, taps in _corners(xp, points, starts, spatial, with_slopes=True, **sampling):
        is_read, weights = is_inside & is_finite, [tap.weight for tap in taps]
        shares = upstream * functools.reduce(xp.multiply, weights).astype(pixels.dtype)[..., None]
        rows = xp.where(is_read, at, -1)  # A negative id drops its row.
        by_pixels += execute("unsorted_segment_sum", shares, rows, len(pixels))
        if sampling["method"] == "nearest":
            continue
        by_weight = xp.where(is_read, (xp.take(pixels, at, axis=0) * upstream).sum(-1), 0)
        for axis, tap in enumerate(taps):
            others = weights[:axis] + weights[axis + 1 :]
            by_points[..., -1 - axis] += (
                functools.reduce(xp.multiply, others, by_weight) * tap.slope
            )
    by_x = by_pixels.reshape(images.shape).astype(x.dtype, copy=False)
    by_grid = by_points.reshape(grid.shape).astype(grid.dtype, copy=False)
    return from_channels_last(xp, by_x, channels_first), by_grid
