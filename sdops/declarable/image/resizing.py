"""Resizing along any axes, and the fixed-method image resizes such as `resize_bilinear`."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec, format_shape
from sdops.declarable._backward import declare_backward
from sdops.declarable._elementwise import widen
from sdops.declarable._operands import distinct_axes
from sdops.declarable.image._images import height_and_width, interpolated_dtype
from sdops.declarable.image._resampling import (
    Filter,
    Rounding,
    Taps,
    area_taps,
    filter_taps,
    nearest_taps,
    resample,
    resample_gradient,
)
from sdops.registry.annotations import Input, IntValue, Real
from sdops.registry.catalog import declare
from sdops.registry.op import Op

_FloatValue: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, group=None, by_value=True)]
_Coordinates: TypeAlias = Literal[
    "half_pixel", "half_pixel_symmetric", "half_pixel_or_first", "align_corners", "asymmetric"
]


def _resized_axes(rank: int, count: int, axes: tuple[int, ...] | None) -> tuple[int, ...]:
    """Returns the `count` axes to resize.

    Without `axes`, these are all axes if `count` is the rank, and otherwise those just before the
    last (channel) axis.
    """
    if axes is not None and len(axes) != count:
        raise InvalidValueError(
            f"axes must have {count} entries, as the size has, got {list(axes)}"
        )
    if axes is not None:
        return distinct_axes("axes", list(axes), rank)
    if count > rank:
        raise InvalidValueError(f"cannot resize {count} axes of x, which has rank {rank}")
    return tuple(range(rank)) if count == rank else tuple(range(rank - 1 - count, rank - 1))


def _resized_shape(x: Spec, sizes: Shape, axes: tuple[int, ...] | None) -> Shape:
    """Returns the shape of `x` with the resized axes set to `sizes`."""
    if x.shape is None or sizes is None:
        return x.shape and (None,) * len(x.shape)
    shape = list(x.shape)
    for axis, size in zip(_resized_axes(len(shape), len(sizes), axes), sizes, strict=True):
        if shape[axis] == 0 and size:
            raise InvalidValueError(
                f"cannot resize axis {axis} of shape {format_shape(x.shape)} to {size}"
            )
        shape[axis] = size
    return tuple(shape)


def _finite_values(
    name: str, spec: Spec, length: Size, *, positive: bool = False
) -> list[float] | None:
    """Check that an input is a vector of finite numbers, and return them, or None if unknown.

    The vector must have `length` entries, unless `length` is None.
    """
    (found,) = shapes.with_rank(name, spec, 1)
    if None not in (found, length) and found != length:
        raise InvalidValueError(f"{name} must have {length} entries, got {found}")
    if spec.value is None:
        return None
    values: list[float] = spec.value.astype(np.float64).tolist()
    if not all((0 if positive else -math.inf) < each < math.inf for each in values):
        raise InvalidValueError(f"{name} must be finite{' and positive' * positive}, got {values}")
    return values


class _ResizePlan(NamedTuple):
    """A description of one resize: its axes, how to compute their taps, and the fill value."""

    axes: tuple[int, ...]
    # Called with an index into `axes`, and that axis's old and new sizes.
    taps_for: Callable[[int, int, int], Taps]
    fill: float = 0

    def taps(self, old: tuple[int, ...], new: tuple[int, ...]) -> dict[int, Taps]:
        """Returns the taps of each resized axis, given the input's and the output's shapes."""
        return {axis: self.taps_for(at, old[axis], new[axis]) for at, axis in enumerate(self.axes)}


def _bodies_from_plan(forward: Op) -> Callable[[Callable[..., _ResizePlan]], None]:
    """Decorator: give `forward` its body, and declare its `_bp` op, from one function.

    The decorated function takes the op's inputs and arguments, and returns a `_ResizePlan`.
    """

    def register(plan: Callable[..., _ResizePlan]) -> None:
        doc = f"The gradient of `{forward.name}` for `x`, of which only the shape matters."

        @forward.body
        def body(x: Array, *inputs: Array, xp: Any, result: Spec, **arguments: Any) -> Any:
            return _apply_plan(xp, x, result, plan(x, *inputs, **arguments))

        @declare_backward(forward, doc, any_float=True).body
        def back(x: Array, grad: Array, *inputs: Array, xp: Any, **arguments: Any) -> Any:
            if not grad.size:
                return xp.zeros(x.shape, x.dtype)
            taps = plan(x, *inputs, **arguments).taps(x.shape, grad.shape)
            return resample_gradient(xp, widen(grad), taps, x.shape).astype(x.dtype, copy=False)

    return register


def _apply_plan(xp: Any, x: Array, result: Any, plan: _ResizePlan) -> Any:
    """Resize `x` to the shape and dtype of `result`. Integer results are rounded and saturated."""
    if 0 in result.shape:
        return xp.empty(result.shape, result.dtype)
    taps, fill = plan.taps(x.shape, result.shape), plan.fill
    if result.dtype == x.dtype and all(each.weights is None for each in taps.values()):
        return resample(xp, x, taps, x.dtype, fill)
    if dtypes.is_float(result.dtype):
        y = resample(xp, x, taps, dtypes.working_dtype(result.dtype), fill)
    else:
        limits = np.iinfo(result.dtype)
        # The largest float64 that can be cast to the integer dtype without overflow.
        highest = np.nextafter(limits.max + 1.0, 0)
        y = xp.clip(xp.rint(resample(xp, x, taps, dtypes.FLOAT64, fill)), limits.min, highest)
    return y.astype(result.dtype, copy=False)


@declare(synonyms=["image_resize", "resize_images"])
def resize(
    x: Spec,
    size: IntValue | None = None,
    *,
    scales: _FloatValue | None = None,
    region: _FloatValue | None = None,
    axes: tuple[int, ...] | None = None,
    method: Literal["nearest", "area", Filter] = "linear",
    coordinates: _Coordinates = "half_pixel",
    rounding: Rounding = "half_up",
    antialias: bool = False,
    exclude_outside: bool = False,
    cubic_coefficient: float = -0.5,
    fill_value: float = 0.0,
    dtype: DType | None = None,
) -> Spec:
    """`x` resampled to `size`, or to its size times `scales`, rounded down, along `axes`.

    By default every axis is resized if `size` or `scales` has an entry for each. Otherwise the axes
    are those just before the last, as in [batch, height, width, channels]. If both are given,
    `size` sets the number of samples and `scales` sets their positions. Along an axis of n elements
    with a scale of s, `coordinates` chooses the position that output i samples:

    - "half_pixel": (i + 0.5) / s - 0.5. "half_pixel_symmetric" also shifts the positions, so that
      the part lost by rounding the size down is split between both ends. "half_pixel_or_first"
      samples the first element if there is only one output.
    - "align_corners": i * (n - 1) / (n * s - 1). A `region`, which holds the starts and then the
      ends as fractions of n - 1, limits the sampled span; outputs beyond `x` are `fill_value`.
    - "asymmetric": i / s.

    The `method` "nearest" rounds the position by `rounding`, and "area" averages from i / s to (i +
    1) / s. The other methods are filters, which `antialias` widens when shrinking. Where a filter
    reaches beyond `x`, it reads the edge or, with `exclude_outside`, leaves that part out. `dtype`
    is by default that of `x`, but float32 if integers are interpolated. With an integer `dtype`,
    results are rounded and saturated.
    """
    if size is not None:
        sizes = shapes.shape_value("size", size)
        if scales is not None:
            _finite_values("scales", scales, None if sizes is None else len(sizes), positive=True)
    elif scales is not None:
        sizes = _scaled_sizes(x, scales, axes)
    else:
        raise InvalidValueError("give size or scales")
    if region is not None and (coordinates != "align_corners" or method == "area"):
        raise InvalidValueError(
            "region needs coordinates 'align_corners' and a method other than 'area'"
        )
    if not math.isfinite(cubic_coefficient):
        raise InvalidValueError(f"cubic_coefficient must be finite, got {cubic_coefficient}")
    if region is not None:
        _finite_values("region", region, None if sizes is None else 2 * len(sizes))
    if method != "nearest" or dtype is not None:
        dtypes.require("x", x.dtype, dtypes.REALS)
        dtype = interpolated_dtype(x, dtype, dtypes.REALS)
    return Spec(_resized_shape(x, sizes, axes), x.dtype if dtype is None else dtype)


def _scaled_sizes(x: Spec, scales: Spec, axes: tuple[int, ...] | None) -> Shape:
    """Returns the new sizes of the resized axes: the old sizes times `scales`, rounded down."""
    factors = _finite_values("scales", scales, None, positive=True)
    if factors is None or x.shape is None:
        return shapes.vector_value("scales", scales.without_value())
    old = [x.shape[axis] for axis in _resized_axes(len(x.shape), len(factors), axes)]
    return tuple(n and _scaled_size(n, factor) for n, factor in zip(old, factors, strict=True))


def _scaled_size(size: int, factor: float) -> int:
    """Returns the float64 product of a size and a factor, rounded down."""
    numerator, denominator = factor.as_integer_ratio()
    # Where that product is exact, integers give the same result, and they may be symbolic.
    if size * numerator < 2**53:
        return size * numerator // denominator
    return math.floor(size * factor)


def _sample_positions(old: int, new: int, exact: float, coordinates: _Coordinates) -> Array:
    """Returns the input position that each output element samples along one axis.

    `old` and `new` are the axis's sizes, and `exact` is the new size before it was rounded down.
    """
    outputs = np.arange(new, dtype=np.float64)
    # Dividing last keeps whole and half positions exact, so that they round correctly.
    if coordinates == "align_corners":
        return outputs * (old - 1) / (exact - 1 if exact > 1 else 1)
    if coordinates == "asymmetric" or (coordinates == "half_pixel_or_first" and new == 1):
        return outputs * old / exact
    if coordinates == "half_pixel_symmetric":
        outputs += (exact - new) / 2
    return (outputs + 0.5) * old / exact - 0.5


@_bodies_from_plan(resize)
def _resize(
    x: Array,
    size: Array | None,
    *,
    scales: Any,
    region: Array | None,
    axes: tuple[int, ...] | None,
    method: Literal["nearest", "area", Filter],
    coordinates: _Coordinates,
    rounding: Rounding,
    antialias: bool,
    fill_value: float,
    dtype: DType | None,
    **filtering: Any,
) -> _ResizePlan:
    def taps_for(at: int, old: int, new: int) -> Taps:
        exact = new if scales is None else old * float(scales[at])
        if method == "area":
            return area_taps(np.arange(new + 1) * old / exact, old)
        positions, outside = _sample_positions(old, new, exact, coordinates), None
        if region is not None:
            start, end = region.astype(np.float64).reshape(2, -1)[:, at]
            across = positions if exact > 1 else positions + (old - 1) / 2
            positions = start * (old - 1) + across * (end - start)
            outside = (positions < 0) | (positions > old - 1)
            positions = np.clip(positions, 0, old - 1)
        if method == "nearest":
            if scales is not None and scales.dtype == dtypes.FLOAT32 and region is None:
                # Round positions to float32, the precision of the scale, so that 11 / 1.1 is 10.
                shift = 0.5 * coordinates.startswith("half_pixel")
                positions = (positions + shift).astype(np.float32).astype(np.float64) - shift
            return nearest_taps(positions, old, rounding)._replace(outside=outside)
        stretch = max(old / exact, 1) if antialias else 1
        taps = filter_taps(positions, old, method, stretch=stretch, **filtering)
        return taps._replace(outside=outside)

    chosen = _resized_axes(x.ndim, len(scales if size is None else size), axes)
    return _ResizePlan(chosen, taps_for, fill_value)


@declare
def scale_and_translate(
    x: Real,
    size: IntValue,
    scales: _FloatValue,
    translation: _FloatValue,
    *,
    axes: tuple[int, ...] | None = None,
    method: Filter = "lanczos3",
    antialias: bool = True,
    dtype: DType | None = None,
) -> Spec:
    """An array of `size` in which the point p of `x` lands on p * `scales` + `translation`.

    Element i covers i to i + 1, and outputs whose centres come from beyond `x` are 0. The other
    arguments are as for `resize`, with `exclude_outside`.
    """
    sizes = shapes.shape_value("size", size)
    count = None if sizes is None else len(sizes)
    _finite_values("scales", scales, count, positive=True)
    _finite_values("translation", translation, count)
    return Spec(_resized_shape(x, sizes, axes), interpolated_dtype(x, dtype))


@_bodies_from_plan(scale_and_translate)
def _scale_and_translate(
    x: Array,
    size: Array,
    scales: Array,
    translation: Array,
    *,
    axes: tuple[int, ...] | None,
    method: Filter,
    antialias: bool,
    dtype: DType | None,
) -> _ResizePlan:
    precision = dtypes.working_dtype(scales.dtype).type

    def taps_for(at: int, old: int, new: int) -> Taps:
        step = 1 / precision(scales[at])
        centres = (np.arange(new, dtype=precision) + 0.5) * step - step * precision(translation[at])
        inside = (centres >= 0) & (centres <= old)
        stretch = min(max(float(step), 1), 2.0**62) if antialias else 1
        positions = np.where(inside, centres - 0.5, 0)
        taps = filter_taps(positions, old, method, stretch=stretch, exclude_outside=True)
        return taps._replace(outside=~inside)

    return _ResizePlan(_resized_axes(x.ndim, len(size), axes), taps_for)


def _image_shape(x: Spec, size: Spec, align_corners: bool, half_pixel_centers: bool) -> Shape:
    """Check the arguments of a resize of [..., height, width, channels], and return its shape."""
    if align_corners and half_pixel_centers:
        raise InvalidValueError("align_corners and half_pixel_centers exclude each other")
    shapes.require_min_rank("x", x, 3)
    return _resized_shape(x, height_and_width(size), None)


def _image_plan(x: Array, align_corners: bool, taps_for: Callable[..., Taps]) -> _ResizePlan:
    """Returns a plan that resizes the height and width axes of [..., height, width, channels].

    `taps_for` takes the old size, the output indices and the input distance between two outputs.
    The last two are float32, because float32 rounding decides which pixel is nearest in the models
    that use these ops.
    """

    def for_axis(_: int, old: int, new: int) -> Taps:
        shift = align_corners and new > 1
        step = np.float32(old - shift) / np.float32(new - shift)
        return taps_for(old, np.arange(new, dtype=np.float32), step)

    return _ResizePlan((x.ndim - 3, x.ndim - 2), for_axis)


def _pixel_positions(outputs: Array, step: Any, half_pixel_centers: bool) -> Any:
    """Returns the input position that each of the output indices `outputs` samples."""
    return (outputs + 0.5) * step - 0.5 if half_pixel_centers else outputs * step


_CORNER_FLAGS = ["align_corners", "half_pixel_centers"]


@declare(b_args=_CORNER_FLAGS)
def resize_bilinear(
    x: Real,
    size: IntValue,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    dtype: DType | None = None,
) -> Spec:
    """A linear `resize` of images [..., height, width, channels], with positions in float32.

    With neither flag, the coordinates are "asymmetric".
    """
    return Spec(
        _image_shape(x, size, align_corners, half_pixel_centers), interpolated_dtype(x, dtype)
    )


@_bodies_from_plan(resize_bilinear)
def _resize_bilinear(x: Array, *_: Array, align_corners: bool, **arguments: Any) -> _ResizePlan:
    def taps_for(old: int, outputs: Array, step: Any) -> Taps:
        return filter_taps(
            _pixel_positions(outputs, step, arguments["half_pixel_centers"]), old, "linear"
        )

    return _image_plan(x, align_corners, taps_for)


@declare(b_args=_CORNER_FLAGS)
def resize_bicubic(
    x: Real,
    size: IntValue,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    dtype: DType | None = None,
) -> Spec:
    """As `resize_bilinear`, but cubic, and with positions rounded to 1/1024 of a pixel.

    With `half_pixel_centers` the coefficient is -0.5 and taps beyond the image are left out;
    without, it is -0.75 and they read the edge.
    """
    return Spec(
        _image_shape(x, size, align_corners, half_pixel_centers), interpolated_dtype(x, dtype)
    )


@_bodies_from_plan(resize_bicubic)
def _resize_bicubic(x: Array, *_: Array, align_corners: bool, **arguments: Any) -> _ResizePlan:
    half = arguments["half_pixel_centers"]

    def taps_for(old: int, outputs: Array, step: Any) -> Taps:
        positions = np.rint(_pixel_positions(outputs, step, half).astype(np.float64) * 1024) / 1024
        coefficient = -0.5 if half else -0.75
        return filter_taps(
            positions, old, "cubic", cubic_coefficient=coefficient, exclude_outside=half
        )

    return _image_plan(x, align_corners, taps_for)


@declare(b_args=_CORNER_FLAGS)
def resize_nearest_neighbor(
    x: Spec, size: IntValue, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Spec:
    """As `resize_bilinear`, but each output copies the pixel nearest to its position.

    With neither flag, it copies the pixel at or before that position.
    """
    return Spec(_image_shape(x, size, align_corners, half_pixel_centers), x.dtype)


@_bodies_from_plan(resize_nearest_neighbor)
def _resize_nearest_neighbor(
    x: Array, _: Array, *, align_corners: bool, half_pixel_centers: bool
) -> _ResizePlan:
    def taps_for(old: int, outputs: Array, step: Any) -> Taps:
        positions = (outputs + 0.5 * half_pixel_centers) * step
        return nearest_taps(positions, old, "half_up" if align_corners else "floor")

    return _image_plan(x, align_corners, taps_for)


@declare(b_args=["align_corners"])
def resize_area(
    x: Real, size: IntValue, *, align_corners: bool = False, dtype: DType | None = None
) -> Spec:
    """As `resize_bilinear`, but each output is the mean of the area that it covers.

    That area runs from the output's position to the next output's.
    """
    return Spec(_image_shape(x, size, align_corners, False), interpolated_dtype(x, dtype))


@_bodies_from_plan(resize_area)
def _resize_area(x: Array, _: Array, *, align_corners: bool, dtype: DType | None) -> _ResizePlan:
    def taps_for(old: int, outputs: Array, step: Any) -> Taps:
        return area_taps(np.append(outputs, outputs[-1] + 1) * step, old)

    return _image_plan(x, align_corners, taps_for)
