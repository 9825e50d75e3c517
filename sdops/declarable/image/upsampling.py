"""Enlarging images and volumes by repeating each element."""

from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.core.windows import per_axis
from sdops.declarable._backward import declare_backward
from sdops.declarable._elementwise import widened
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable.nn._windows import join_shape, split_shape
from sdops.registry.catalog import declare, numbered_form


@declare(synonyms=["upsampling", "upsampling2d", "upsampling3d"])
def upsample(x: Spec, *, factors: tuple[int, ...], channels_first: bool = False) -> Spec:
    """`x` with each element repeated `factors` times along the spatial axes.

    `x` is [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
    `factors` has an entry for each spatial axis, or one for all.
    """
    shapes.require_min_rank("x", x, 3)
    if x.shape is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(x.shape, channels_first)
    pairs = zip(spatial, per_axis("factors", factors, len(spatial)), strict=True)
    sizes = tuple(map(shapes.element_count, pairs))
    return Spec(join_shape(batch, sizes, channels, channels_first), x.dtype)


def _split_into_copies(x: Array, enlarged: Array) -> tuple[list[int], tuple[int, ...]]:
    """Returns a shape for `enlarged` that has the copies on axes of their own, and those axes."""
    shape, axes = list[int](), []
    for old, new in zip(x.shape, enlarged.shape, strict=True):
        shape.append(old)
        if new > old:
            axes.append(len(shape))
            shape.append(new // old)
    return shape, tuple(axes)


@upsample.body
def _upsample(x: Array, *, xp: Any, out: Array, **_: Any) -> None:
    shape, axes = _split_into_copies(x, out)
    out.reshape(shape)[...] = xp.expand_dims(x, axes)


upsample_bp = declare_backward(
    upsample,
    "The gradient of `upsample`. Only the shape of `x` matters.",
    synonyms=["upsampling_bp", "upsampling2d_bp", "upsampling3d_bp"],
)


@upsample_bp.body
@widened
def _upsample_bp(x: Array, grad: Array, *, xp: Any, **_: Any) -> Any:
    shape, axes = _split_into_copies(x, grad)
    return grad.reshape(shape).sum(axes)


@numbered_form(upsample, i_args=["factor_height", "factor_width", "channels_first"])
def _upsample_images(op: Emit, x: Tensor, *, factor_height: int, factor_width: int) -> Tensor:
    """There are two spatial axes."""
    return op("upsample", x, factors=(factor_height, factor_width))


@numbered_form(
    upsample,
    "upsampling3d",
    i_args=["factor_depth", "factor_height", "factor_width", "channels_first"],
)
def _upsample_volumes(
    op: Emit, x: Tensor, *, factor_depth: int, factor_height: int, factor_width: int
) -> Tensor:
    """There are three spatial axes."""
    return op("upsample", x, factors=(factor_depth, factor_height, factor_width))


@numbered_form(upsample_bp, i_args=["channels_first"])
def _upsample_bp_by_number(
    op: Emit,
    x: Tensor,
    grad: Tensor,
    *,
    channels_first: bool = False,
    factors: tuple[int, ...] | None = None,
) -> Tensor:
    """The factors are by default the ratios of the spatial sizes of `grad` and `x`."""
    if factors is None:
        old, new = (_spatial_sizes(each, channels_first) for each in (x, grad))
        factors = tuple(max(b // max(a, 1), 1) for a, b in zip(old, new, strict=False))
    return op("upsample_bp", x, grad, factors=factors, channels_first=channels_first)


def _spatial_sizes(x: Tensor, channels_first: bool) -> Any:
    """Returns the spatial sizes of an input of a numbered call, and raises if any is unknown."""
    shapes.require_min_rank("each input", x.spec, 3)
    sizes = split_shape(x.shape or (None,) * 3, channels_first)[1]
    if None in sizes:
        raise InvalidValueError("give factors, since the spatial sizes are not known")
    return sizes
