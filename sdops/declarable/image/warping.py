"""Ops that sample images [batch, height, width, channels] at points computed from their inputs."""

from typing import Annotated, Any, Literal, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, compatible, format_shape
from sdops.declarable._blocks import blocks
from sdops.declarable._cupy_workarounds import choose, scalar, wrapped
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, size_along
from sdops.declarable._numbered import flattened
from sdops.declarable.image._images import (
    check_boxes,
    height_and_width,
    interpolated_dtype,
    require_rank_and_last_size,
)
from sdops.registry.annotations import Indices, Input, IntValue, Real
from sdops.registry.catalog import declare, numbered_form

_Points: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, group=None)]
_Method: TypeAlias = Literal["linear", "nearest"]
_Border: TypeAlias = Literal["constant", "nearest", "reflect", "wrap"]

# The most output elements that the CPU samples at a time, which bounds the temporary arrays.
_BLOCK = 2**18


def _sample(
    xp: Any,
    images: Array,
    image_index: Array,
    y: Array,
    x: Array,
    method: _Method,
    fill: Array | None,
) -> Any:
    """Interpolate `images` at the points (image_index, y, x), three arrays that broadcast together.

    Pixels outside an image read as `fill`. If `fill` is None, every point must be inside.
    """
    _, height, width, channels = images.shape
    pixels = images.reshape(-1, channels)

    def read(row: Array, column: Array) -> Any:
        rows, columns = xp.clip(row, 0, height - 1), xp.clip(column, 0, width - 1)
        at = (image_index * height + rows.astype("int64")) * width + columns.astype("int64")
        found = xp.take(pixels, at, axis=0)
        if fill is None:
            return found
        return choose(xp, ((rows == row) & (columns == column))[..., None], found, fill)

    def blend(low: Array, high: Array, position: Array) -> Any:
        """Interpolate linearly between the values at the floor and the ceiling of `position`."""
        whole = xp.floor(position)[..., None]
        mixed = high.astype(position.dtype, copy=False) * (position[..., None] - whole)
        mixed += low.astype(position.dtype, copy=False) * (whole + 1 - position[..., None])
        return mixed

    if method == "nearest":  # Halves round away from 0.
        return read(*(xp.trunc(each) + xp.trunc(2 * (each - xp.trunc(each))) for each in (y, x)))
    if images.dtype == dtypes.FLOAT64:
        y, x = y.astype(images.dtype), x.astype(images.dtype)
    top, bottom = (
        blend(read(row, xp.floor(x)), read(row, xp.ceil(x)), x) for row in (xp.floor(y), xp.ceil(y))
    )
    return blend(top, bottom, y)


def _batch_and_channels(images: Spec) -> tuple[Size, Size]:
    """Check that `images` has rank 4 and has pixels, and return its batch and channel sizes."""
    batch, height, width, channels = shapes.with_rank("images", images, 4)
    if 0 in (height, width):
        raise InvalidValueError(f"images must have pixels, got shape {format_shape(images.shape)}")
    return batch, channels


@declare(t_args=["fill_value"])
def crop_and_resize(
    images: Real,
    boxes: _Points,
    box_indices: Indices,
    size: IntValue,
    *,
    method: _Method = "linear",
    fill_value: float = 0.0,
    dtype: DType | None = None,
) -> Spec:
    """Each box, cut from the image that `box_indices` names and resampled to `size`.

    A box is (y1, x1, y2, x2), with 0 and 1 at the centres of the first and last pixels; corners in
    reverse order flip the crop. Points beyond the image are `fill_value`. `dtype` is by default
    that of float images, and otherwise float32.
    """
    _, channels = _batch_and_channels(images)
    count = require_rank_and_last_size("boxes", boxes, 2, 4)[:1]
    indices = shapes.with_rank("box_indices", box_indices, 1)
    crops = shapes.merge("the numbers of boxes and box_indices", count, indices)
    return Spec(
        shapes.join(crops, height_and_width(size), (channels,)), interpolated_dtype(images, dtype)
    )


crop_and_resize.check(check_boxes)


@numbered_form(crop_and_resize, i_args=["nearest"], t_args=["fill_value"])
def _crop_and_resize_by_number(
    op: Emit, images: Tensor, boxes: Tensor, box_indices: Tensor, size: Tensor, *, nearest: int = 0
) -> Tensor:
    """Surplus `box_indices` are ignored, and a box whose index is beyond the batch gives zeros."""
    indices = flattened(op, op("cast", box_indices, dtype=dtypes.INT64))[: size_along(op, boxes, 0)]
    is_beyond = indices >= size_along(op, images, 0)
    inputs = images, boxes, op("select", is_beyond, 0, indices), flattened(op, size)
    crops = op("crop_and_resize", *inputs, **({"method": "nearest"} if nearest else {}))
    return op("select", is_beyond[:, None, None, None], 0, crops)


@crop_and_resize.body
def _crop_and_resize(
    images: Array,
    boxes: Array,
    box_indices: Array,
    size: Array,
    *,
    method: _Method,
    fill_value: float,
    dtype: DType | None,
    xp: Any,
    result: Spec,
) -> Any:
    crops = xp.empty(result.shape, result.dtype)
    if not crops.size:
        return crops
    images, boxes = xp.ascontiguousarray(images), widen(boxes)
    lines, inside = [], []
    for axis, count in enumerate(size.tolist()):
        start, end, last = (
            boxes[:, axis, None],
            boxes[:, axis + 2, None],
            images.shape[axis + 1] - 1,
        )
        if count > 1:
            steps = xp.arange(count, dtype=boxes.dtype) * ((end - start) * last / (count - 1))
            line = start * last + steps
        else:
            line = (start + end) / 2 * last
        inside.append((line >= 0) & (line <= last))
        lines.append(xp.where(inside[-1], line, 0))
    image_indices = box_indices.astype("int64")[:, None, None]
    for (some,) in blocks(xp, crops.shape[:1], crops[0].size, _BLOCK):
        y, x = lines[0][some, :, None], lines[1][some, None, :]
        crops[some] = _sample(xp, images, image_indices[some], y, x, method, None)
    within = inside[0][:, :, None, None] & inside[1][:, None, :, None]
    xp.copyto(crops, scalar(xp, fill_value, crops.dtype), where=~within)
    return crops


@declare
def projective_transform(
    images: Real,
    transforms: _Points,
    size: IntValue,
    fill_value: Real | None = None,
    *,
    method: _Method = "linear",
    border: _Border = "constant",
) -> Spec:
    """Images of `size`, each warped by its row of `transforms`, or all by the only one.

    With a row (a, b, c, d, e, f, g, h), the output at (x, y) comes from ((ax + by + c) / k, (dx +
    ey + f) / k), where k = gx + hy + 1. `border` says what lies beyond an image: "constant" is
    `fill_value`, by default 0, and "wrap" repeats the image. Along an axis of n pixels, that repeat
    is exact only up to n - 2 pixels beyond the edge. Interpolated integers are rounded toward zero.
    """
    batch, channels = _batch_and_channels(images)
    rows, _ = require_rank_and_last_size("transforms", transforms, 2, 8)
    if rows != 1 and not compatible((rows,), (batch,)):
        raise InvalidValueError(f"transforms must have one row or one each, got {rows} for {batch}")
    if fill_value is not None:
        shapes.with_rank("fill_value", fill_value, 0)
    return Spec((batch, *height_and_width(size), channels), images.dtype)


def _apply_border(xp: Any, at: Array, size: int, border: _Border) -> Any:
    """Map coordinates into an axis of `size` by the `border` rule.

    For "constant", outside coordinates stay outside, but are clipped so that they fit an integer.
    """
    if border == "constant":
        return xp.clip(at, -2, size + 1)
    if border == "reflect":
        turned = wrapped(xp, at, 2 * size)
        at = xp.where(turned < size, turned, 2 * size - 1 - turned)
    elif border == "wrap" and size > 1:
        periods = xp.trunc(at / (size - 1)) - (at < 0)
        at = xp.where((at < 0) | (at > size - 1), at - size * periods, at)
    return xp.clip(at, 0, size - 1)


@projective_transform.body
def _projective_transform(
    images: Array,
    transforms: Array,
    size: Array,
    fill_value: Array | None,
    *,
    method: _Method,
    border: _Border,
    xp: Any,
    result: Spec,
) -> Any:
    warped = xp.empty(result.shape, result.dtype)
    if not warped.size:
        return warped
    images = xp.ascontiguousarray(images)
    fill = xp.zeros((), images.dtype) if fill_value is None else fill_value
    transforms = xp.broadcast_to(widen(transforms), (len(images), 8))
    image_indices = xp.arange(len(images))[:, None, None]
    rows, x = (xp.arange(count, dtype=transforms.dtype) for count in size.tolist())
    for block in blocks(xp, warped.shape[:2], warped[0, 0].size, _BLOCK):
        a, b, c, d, e, f, g, h = transforms[block[0]].T[..., None, None]
        y = rows[block[1:]][:, None]
        k = g * x + h * y + 1
        down, across = (d * x + e * y + f) / k, (a * x + b * y + c) / k
        finite = xp.isfinite(down) & xp.isfinite(across)
        down, across = (
            _apply_border(xp, xp.where(finite, each, 0), count, border)
            for each, count in zip((down, across), images.shape[1:3], strict=True)
        )
        beyond = fill if border == "constant" else None
        warped[block] = _sample(xp, images, image_indices[block[0]], down, across, method, beyond)
        xp.copyto(warped[block], fill, where=~finite[..., None])
    return warped
