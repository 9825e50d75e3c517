"""Colour spaces, adjusting colours, and drawing on images."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor, cast_like, shaped_like
from sdops.declarable._operands import require_single, with_size
from sdops.declarable.image._images import require_rank_and_last_size
from sdops.registry.annotations import Float, FloatTensor, Input
from sdops.registry.catalog import declare
from sdops.registry.composite import composite

_AnyFloat: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, group=None)]

# The weights of red, green and blue in the luma of YUV and YIQ.
_LUMA = (0.299, 0.587, 0.114)
# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, all opaque.
_PALETTE = [
    (1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1),
]  # fmt: skip


def _three_channel_spec(image: Spec, axis: int, min_rank: int) -> Spec:
    """Check that `image` has 3 channels along `axis`, and return the output's Spec."""
    shapes.require_min_rank("image", image, min_rank)
    if image.shape is None:
        return Spec(None, image.dtype)
    axis = shapes.normalize_axis(axis, len(image.shape))
    if image.shape[axis] not in (None, 3):
        raise InvalidValueError(
            f"image must have 3 channels along axis {axis}, got shape {format_shape(image.shape)}"
        )
    return Spec(with_size(image.shape, axis, 3), image.dtype)


def _to_hsv(xp: Any, image: Array, axis: int) -> tuple[Any, Any, Any]:
    """Returns the hue, saturation and value of an RGB image as three arrays."""
    r, g, b = xp.moveaxis(image, axis, 0)
    v = xp.maximum(xp.maximum(r, g), b)
    chroma = v - xp.minimum(xp.minimum(r, g), b)
    others = xp.where(g == v, (b - r) / chroma + 2, (r - g) / chroma + 4)
    h = xp.where(chroma == 0, 0, xp.where(r == v, (g - b) / chroma, others) / 6)
    return h + (h < 0), xp.where(v > 0, chroma / v, 0), v


def _to_rgb(xp: Any, h: Array, s: Array, v: Array, axis: int) -> Any:
    """Returns the RGB image, with channels along `axis`, of this hue, saturation and value."""
    sixths = 6 * h
    ramps = abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)
    return xp.stack([v * (1 - s + s * xp.clip(ramp, 0, 1)) for ramp in ramps], axis=axis)


@declare(i_args=["axis"])
def rgb_to_hsv(image: Float, *, axis: int = -1) -> Spec:
    """Hue in [0, 1], saturation and value, from red, green and blue along `axis`."""
    return _three_channel_spec(image, axis, 1)


@rgb_to_hsv.body
@widened
def _rgb_to_hsv(image: Array, *, axis: int, xp: Any) -> Any:
    return xp.stack(_to_hsv(xp, image, axis), axis=axis)


@declare(i_args=["axis"])
def hsv_to_rgb(image: Float, *, axis: int = -1) -> Spec:
    """The inverse of `rgb_to_hsv`. A hue outside [0, 1] does not wrap."""
    return _three_channel_spec(image, axis, 1)


@hsv_to_rgb.body
@widened
def _hsv_to_rgb(image: Array, *, axis: int, xp: Any) -> Any:
    h, s, v = xp.moveaxis(image, axis, 0)
    return _to_rgb(xp, h, s, v, axis)


def _mixed_channels(
    op: Emit, image: Tensor, axis: int, *rows: tuple[float, float, float]
) -> Tensor:
    """Returns an image with a channel for each row, which weights the three channels of `image`."""
    _three_channel_spec(image.spec, axis, 1)
    x, y, z = op("unstack", image, axis=axis, count=3)
    return op("stack", *(a * x + b * y + c * z for a, b, c in rows), axis=axis)


@composite(i_args=["axis"])
def rgb_to_yuv(op: Emit, image: FloatTensor, *, axis: int = -1) -> Tensor:
    """The luma Y and the chroma U and V of BT.601, from red, green and blue along `axis`."""
    u, v = (-0.14714119, -0.28886916, 0.43601035), (0.61497538, -0.51496512, -0.10001026)
    return _mixed_channels(op, image, axis, _LUMA, u, v)


@composite(i_args=["axis"])
def yuv_to_rgb(op: Emit, image: FloatTensor, *, axis: int = -1) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    rows = (1, 0, 1.13988303), (1, -0.394642334, -0.58062185), (1, 2.03206185, 0)
    return _mixed_channels(op, image, axis, *rows)


@composite(i_args=["axis"])
def rgb_to_yiq(op: Emit, image: FloatTensor, *, axis: int = -1) -> Tensor:
    """The luma Y and the chroma I and Q of NTSC, from red, green and blue along `axis`."""
    i, q = (0.59590059, -0.27455667, -0.32134392), (0.2115, -0.52273617, 0.31119955)
    return _mixed_channels(op, image, axis, _LUMA, i, q)


@composite(i_args=["axis"])
def yiq_to_rgb(op: Emit, image: FloatTensor, *, axis: int = -1) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    rows = (1, 0.95598634, 0.6208248), (1, -0.27201283, -0.64720424), (1, -1.10674021, 1.70423049)
    return _mixed_channels(op, image, axis, *rows)


@composite(synonyms=["rgb_to_grayscale"], i_args=["axis"])
def rgb_to_grs(op: Emit, image: Annotated[Any, Input(dtypes.REALS)], *, axis: int = -1) -> Tensor:
    """One grey channel, 0.2989 * red + 0.587 * green + 0.114 * blue, from the three along `axis`.

    Integers are mixed in float32, and rounded toward zero.
    """
    floats = image if dtypes.is_float(image.dtype) else op("cast", image, dtype=dtypes.FLOAT32)
    return cast_like(op, _mixed_channels(op, floats, axis, (0.2989, 0.587, 0.114)), image)


@declare(i_args=["axis"], t_args=["delta"])
def adjust_hue(image: Float, delta: Float, *, axis: int = -1) -> Spec:
    """An RGB image with its hue rotated by `delta`, a fraction in [-1, 1] of a full circle."""
    require_single("delta", delta)
    return _three_channel_spec(image, axis, 3)


@adjust_hue.check
def _check_hue_delta(image: Array, delta: Array, *, axis: int, xp: Any) -> None:
    require_all(xp, "delta", delta, abs(widen(delta)) <= 1, "in [-1, 1]")


@adjust_hue.body
@widened
def _adjust_hue(image: Array, delta: Array, *, axis: int, xp: Any) -> Any:
    h, s, v = _to_hsv(xp, image, axis)
    h = h + delta.reshape(())
    return _to_rgb(xp, h - xp.floor(h), s, v, axis)


@declare(i_args=["axis"], t_args=["factor"])
def adjust_saturation(image: Float, factor: Float, *, axis: int = -1) -> Spec:
    """An RGB image with its saturation multiplied by `factor`, and kept within [0, 1]."""
    require_single("factor", factor)
    return _three_channel_spec(image, axis, 3)


@adjust_saturation.body
@widened
def _adjust_saturation(image: Array, factor: Array, *, axis: int, xp: Any) -> Any:
    h, s, v = _to_hsv(xp, image, axis)
    return _to_rgb(xp, h, xp.clip(s * factor.reshape(()), 0, 1), v, axis)


@declare(synonyms=["adjust_contrast_v2"], t_args=["factor"])
def adjust_contrast(image: Float, factor: Float) -> Spec:
    """Images [..., height, width, channels] with their contrast scaled by `factor`.

    Each value becomes `(value - mean) * factor + mean`, with the mean of its image and channel.
    """
    shapes.require_min_rank("image", image, 3)
    require_single("factor", factor)
    return Spec(image.shape, image.dtype)


@adjust_contrast.body
@widened
def _adjust_contrast(image: Array, factor: Array, *, xp: Any) -> Any:
    # Summing over the height first is faster, because it adds long contiguous rows.
    total = image.sum(axis=-3, dtype="float64", keepdims=True).sum(axis=-2, keepdims=True)
    mean = (total / (image.shape[-3] * image.shape[-2])).astype(image.dtype)
    return (image - mean) * factor.reshape(()) + mean


@adjust_contrast.gradient
def _contrast_rule(op: Emit, grad: Tensor, image: Tensor, factor: Tensor) -> Any:
    centred = image - op("reduce_mean", image, [-3, -2], keep_dims=True)
    by_factor = shaped_like(op, op("reduce_sum", grad * centred), factor)
    return op("adjust_contrast", grad, factor), by_factor


@declare
def draw_bounding_boxes(images: Float, boxes: _AnyFloat, colors: _AnyFloat | None = None) -> Spec:
    """Images [batch, height, width, 1, 3 or 4] with the outlines of `boxes` [batch, boxes, 4].

    A box is (y1, x1, y2, x2), with 0 and 1 at the first and last pixels; one whose corners are in
    reverse order is not drawn. Boxes cycle through the rows of `colors`, by default a palette of
    ten.
    """
    batch, *plane, channels = shapes.with_rank("images", images, 4)
    if channels not in (None, 1, 3, 4):
        raise InvalidValueError(f"images must have 1, 3 or 4 channels, got {channels}")
    members = require_rank_and_last_size("boxes", boxes, 3, 4)[:1]
    if colors is not None:
        _, columns = shapes.with_rank("colors", colors, 2)
        if columns is not None and columns < (channels or 1):
            raise InvalidValueError(f"colors must have {channels or 1} columns, got {columns}")
    merged = shapes.merge("the batches of images and boxes", (batch,), members)
    return Spec(shapes.join(merged, (*plane, channels)), images.dtype)


@draw_bounding_boxes.check
def _require_finite_boxes(images: Array, boxes: Array, colors: Array | None, *, xp: Any) -> None:
    require_all(xp, "boxes", boxes, xp.isfinite(widen(boxes)), "finite")


@draw_bounding_boxes.body
@widened
def _draw_bounding_boxes(images: Array, boxes: Array, colors: Array | None, *, xp: Any) -> Any:
    _, height, width, channels = images.shape
    if colors is None or not colors.size:
        colors = xp.asarray([(1,)] if channels == 1 else _PALETTE, "float32")
    last = xp.asarray([height - 1, width - 1] * 2, boxes.dtype)
    corners = xp.clip(boxes * last, -(2**62), 2**62).astype("int64").tolist()
    drawn = images.copy()
    for canvas, outlines in zip(drawn, corners, strict=True):
        for number, (top, left, bottom, right) in enumerate(outlines):
            if max(top, 0) <= bottom and max(left, 0) <= right:
                color = colors[number % len(colors), :channels]
                rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
                for row in (top, bottom):
                    canvas[max(row, 0) : max(row + 1, 0), columns] = color
                for column in (left, right):
                    canvas[rows, max(column, 0) : max(column + 1, 0)] = color
    return drawn
