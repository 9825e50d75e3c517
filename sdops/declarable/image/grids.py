"""Sampling an array at the points of a grid, in any number of axes."""

import functools
import itertools
import math
from typing import Annotated, Any, Literal, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, compatible, format_shape
from sdops.declarable._blocks import blocks
from sdops.declarable._cupy_workarounds import wrapped
from sdops.declarable._elementwise import widen
from sdops.declarable.nn._windows import (
    from_channels_last,
    join_shape,
    split_shape,
    to_channels_last,
)
from sdops.registry.annotations import Float, Input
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


def _axis_taps(
    xp: Any, coords: Array, size: int, method: _Method, border: _Border, align_corners: bool
) -> list[tuple[Array, Array, Array]]:
    """Returns the interpolation taps along one axis, for grid coordinates scaled to [-1, 1].

    Each tap is three arrays with an entry per point: the index to read, its weight, and whether the
    element is inside the input.
    """
    at = (coords + 1) / 2 * (size - 1) if align_corners else ((coords + 1) * size - 1) / 2
    at = xp.where(xp.isfinite(at), at, 0)
    if method == "nearest":
        weighted = [(xp.rint(_apply_border(xp, at, size, border, align_corners)), xp.ones_like(at))]
    else:
        first = xp.floor(at)
        past = at - first
        weighted = [(first, 1 - past), (first + 1, past)]
        if method == "cubic":
            weighted = [
                (first + step, _cubic_weight(xp, xp.abs(past - step))) for step in (-1, 0, 1, 2)
            ]
    taps = []
    for position, weight in weighted:
        folded = _apply_border(xp, position, size, border, align_corners)
        clipped = xp.clip(folded, 0, size - 1)
        taps.append((clipped.astype("int64"), weight, clipped == folded))
    return taps


@grid_sample.body
def _grid_sample(
    x: Array, grid: Array, *, channels_first: bool, xp: Any, result: Any, **sampling: Any
) -> Any:
    if 0 in result.shape:
        return xp.empty(result.shape, result.dtype)
    images = xp.ascontiguousarray(widen(to_channels_last(xp, x, channels_first)))
    batch, *spatial, channels = images.shape
    pixels = images.reshape(-1, channels)
    points = grid.reshape(batch, -1, len(spatial))
    points = points.astype(xp.result_type(widen(points[:0]).dtype, images.dtype), copy=False)
    strides = [math.prod(spatial[axis + 1 :]) for axis in range(len(spatial))]
    starts = xp.arange(batch)[:, None] * math.prod(spatial)
    sampled = xp.zeros((*points.shape[:2], channels), images.dtype)
    for block in blocks(xp, points.shape[:2], channels, _BLOCK):
        part, target = points[block], sampled[block]
        axes = [
            _axis_taps(xp, part[..., -1 - axis], size, **sampling)
            for axis, size in enumerate(spatial)
        ]
        for corner in itertools.product(*axes):
            indices, weights, insides = zip(*corner, strict=True)
            at = starts[block[0]] + sum(a * b for a, b in zip(indices, strides, strict=True))
            found = xp.take(pixels, at, axis=0)
            found *= functools.reduce(xp.multiply, weights).astype(found.dtype)[..., None]
            target += xp.where(functools.reduce(xp.logical_and, insides)[..., None], found, 0)
        target += xp.where(xp.isfinite(part).all(-1), 0, math.nan).astype(target.dtype)[..., None]
    shaped = sampled.reshape(*grid.shape[:-1], channels).astype(result.dtype, copy=False)
    return from_channels_last(xp, shaped, channels_first)
