"""Mappings for ONNX's image ops: resizing, grid sampling, RoI pooling and box suppression."""

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.onnx.control_flow import branch, loop
from sdops.importers.onnx.formulas import (
    as_index,
    cast,
    int_vector,
    look_up_option,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    take,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

_METHODS = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
}
_COORDINATES = {
    "half_pixel": "half_pixel",
    "half_pixel_symmetric": "half_pixel_symmetric",
    "pytorch_half_pixel": "half_pixel_or_first",
    "align_corners": "align_corners",
    "asymmetric": "asymmetric",
    "tf_crop_and_resize": "align_corners",
}
_ROUNDINGS = {
    "round_prefer_floor": "half_down",
    "round_prefer_ceil": "half_up",
    "floor": "floor",
    "ceil": "ceil",
}
# `tf_half_pixel_for_nn` positions are half a pixel more than `half_pixel` ones. Each key is ONNX's
# rounding of such a position, and its value is our rounding that picks the same pixel from the
# `half_pixel` position.
_TF_HALF_PIXEL_ROUNDINGS = {"round_prefer_floor": "ceil", "floor": "half_up"}


def _sizes_of_axes(x: Value, axes: tuple[int, ...] | None) -> Value:
    """Returns the sizes of `axes` of `x` as a vector, or the whole shape if `axes` is None."""
    return shape_of(x) if axes is None else int_vector(x.emit, *(size_of(x, axis) for axis in axes))


def _are_sixty_fourths(scales: Value) -> bool:
    """True if every scale is known to be a multiple of 1/64."""
    return scales.known is not None and all(each * 64 % 1 == 0 for each in scales.known)


def _scaled_sizes(x: Value, scales: Value, axes: tuple[int, ...] | None) -> Value:
    """Returns the sizes of `axes` multiplied by `scales` and rounded down.

    The product is taken in float32, so that 10 times 0.7 is 7, as exporters intend.
    """
    known = scales.known or ()
    if known and _are_sixty_fourths(scales) and all(0 < each <= 64 for each in known):
        # A plan can follow integer arithmetic on sizes without knowing them.
        numerators = x.emit.constant([int(each * 64) for each in known], dtypes.INT64)
        return _sizes_of_axes(x, axes) * numerators // 64
    return cast(cast(_sizes_of_axes(x, axes), scales.dtype) * scales.settled(), dtypes.INT64)


def _scale_arguments(
    x: Value, scales: Value, axes: tuple[int, ...] | None = None
) -> dict[str, Value]:
    """Returns the arguments that make `resize` scale `x` by `scales`.

    The output size is given too, unless every scale is known to be a multiple of 1/64, for which
    the precision of the product does not matter.
    """
    if _are_sixty_fourths(scales):
        return {"scales": scales}
    return {"size": _scaled_sizes(x, scales, axes), "scales": scales}


def _resize_dtype(x: Value) -> DType | None:
    """Returns the `dtype` argument that makes `resize` keep the dtype of `x`.

    Only integers need one: `resize` keeps other dtypes by default.
    """
    return x.dtype if dtypes.is_integer(x.spec.dtype) else None


@maps("Upsample")
def _upsample(node: SourceNode, x: Value, scales: Value, *, mode: str) -> Value:
    emit, method = node.emit, look_up_option("mode", mode, _METHODS)
    arguments = {"method": method, "coordinates": "asymmetric", "dtype": _resize_dtype(x)}
    if method == "nearest" and (scales.known is None or min(scales.known, default=1) < 1):
        # Positions round up on axes that shrink, and down on axes that grow.
        shrinking = _scale_arguments(x, emit("minimum", scales.settled(), 1))
        x = emit("resize", x, **shrinking, rounding="ceil", **arguments)
        scales = emit("maximum", scales.settled(), 1)
    return emit("resize", x, **_scale_arguments(x, scales), rounding="floor", **arguments)


def _aspect_ratio_arguments(
    x: Value, sizes: Value, axes: tuple[int, ...] | None, op: str
) -> dict[str, Value]:
    """Returns the arguments that make `resize` fit `x` to `sizes` and keep its aspect ratio.

    All axes share one scale, which the reduction `op` picks from the scales of the single axes.
    """
    emit, old = x.emit, cast(_sizes_of_axes(x, axes), dtypes.FLOAT64)
    scale = emit(op, cast(sizes.settled(), dtypes.FLOAT64) / old)
    return {"size": cast(old * scale + 0.5, dtypes.INT64), "scales": emit("ones_as", old) * scale}


@maps("Resize")
def _resize(
    node: SourceNode,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    mode: str,
    antialias: int = 0,
    axes: tuple[int, ...] | None = None,
    coordinate_transformation_mode: str = "",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "",
) -> Value:
    if node.version < 11:  # Opset 10 has no roi, so the second input is the scales.
        assert roi is not None
        return _upsample(node, x, roi, mode=mode)
    transformation, method = coordinate_transformation_mode, look_up_option("mode", mode, _METHODS)
    roundings = _ROUNDINGS
    if transformation == "tf_half_pixel_for_nn" and method == "nearest":
        transformation, roundings = "half_pixel", _TF_HALF_PIXEL_ROUNDINGS
    policies = {"stretch": None, "not_larger": "reduce_min", "not_smaller": "reduce_max"}
    if sizes is not None and sizes.known_size(0) != 0:
        policy = look_up_option("keep_aspect_ratio_policy", keep_aspect_ratio_policy, policies)
        target = (
            {"size": sizes} if policy is None else _aspect_ratio_arguments(x, sizes, axes, policy)
        )
    elif scales is not None:
        target = _scale_arguments(x, scales, axes)
    else:
        raise GraphError("it has neither scales nor sizes")
    coordinates = look_up_option("coordinate_transformation_mode", transformation, _COORDINATES)
    if coordinates == "align_corners":
        # Corners are aligned to the integer output size, so the scales must not be passed on.
        target = {"size": target.get("size") or _scaled_sizes(x, target["scales"], axes)}
    return node.emit(
        "resize",
        x,
        **target,
        region=roi if transformation == "tf_crop_and_resize" else None,
        axes=axes,
        method=method,
        coordinates=coordinates,
        rounding=look_up_option("nearest_mode", nearest_mode, roundings),
        antialias=bool(antialias),
        exclude_outside=bool(exclude_outside),
        cubic_coefficient=cubic_coeff_a,
        fill_value=extrapolation_value,
        dtype=_resize_dtype(x),
    )


@maps("GridSample")
def _grid_sample(
    node: SourceNode, x: Value, grid: Value, *, align_corners: int, mode: str, padding_mode: str
) -> Value:
    borders = {"zeros": "zeros", "border": "edge", "reflection": "reflect"}
    sampled = node.emit(
        "grid_sample",
        x if dtypes.is_float(x.dtype) else cast(x, dtypes.FLOAT64),
        grid,
        method=look_up_option("mode", mode, _METHODS),
        border=look_up_option("padding_mode", padding_mode, borders),
        align_corners=bool(align_corners),
        channels_first=True,
    )
    return cast(sampled, x.dtype)


def _swap_xy(boxes: Value) -> Value:
    """Returns boxes given as (x1, y1, x2, y2) in the order (y1, x1, y2, x2)."""
    return boxes.emit("gather", boxes, [1, 0, 3, 2], 1)


@maps("RoiAlign")
def _roi_align(
    node: SourceNode,
    x: Value,
    boxes: Value,
    batch_indices: Value,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Value:
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0.0}
    shift = look_up_option("coordinate_transformation_mode", coordinate_transformation_mode, shifts)
    return node.emit(
        "roi_align",
        x,
        _swap_xy(cast(boxes, dtypes.working_dtype(boxes.dtype))) * spatial_scale - shift,
        batch_indices,
        [output_height, output_width],
        samples=sampling_ratio or None,
        reduction=look_up_option("mode", mode, {"avg": "mean", "max": "max_term"}),
        min_extent=0.0 if shift else 1.0,
        channels_first=True,
    )


@maps("MaxRoiPool")
def _max_roi_pool(
    node: SourceNode, x: Value, rois: Value, *, pooled_shape: tuple[int, ...], spatial_scale: float
) -> Value:
    emit = node.emit
    corners = (
        _swap_xy(cast(slice_axis(rois, 1, 1), dtypes.working_dtype(rois.dtype))) * spatial_scale
    )
    # Halves are rounded away from zero.
    pixels = cast(corners + emit("sign", corners) * 0.5, dtypes.INT64)
    batch_indices = cast(take(rois, 1, 0), dtypes.INT64)
    return emit("roi_max_pool", x, pixels, batch_indices, pooled_shape, channels_first=True)


@maps("NonMaxSuppression")
def _non_max_suppression(
    node: SourceNode,
    boxes: Value,
    scores: Value,
    max_boxes: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: int,
) -> Value:
    emit, classes = node.emit, size_of(scores, 1)
    if center_point_box not in (0, 1):
        raise UnsupportedError(f"center_point_box {center_point_box}")
    if center_point_box:
        centres, half_sizes = slice_axis(boxes, 2, 0, 2), slice_axis(boxes, 2, 2) / 2
        boxes = emit("concat", centres - half_sizes, centres + half_sizes, axis=2)
    limits = (
        0 if max_boxes is None else emit("maximum", scalar(as_index(max_boxes)), 0),
        0.0 if iou_threshold is None else scalar(iou_threshold),
        score_threshold and scalar(score_threshold),
    )

    def step(iteration: Value, _: list[Value]) -> list[Value]:
        """Returns a row (batch item, class, box) for each box kept for one item and class."""
        item, label = iteration // classes, iteration % classes
        candidates = take(boxes, 0, item), take(take(scores, 0, item), 0, label)
        kept = cast(emit("non_max_suppression", *candidates, *limits), dtypes.INT64)
        return [emit("stack", kept * 0 + item, kept * 0 + label, kept, axis=1)]

    count = size_of(scores, 0) * classes
    (selected,) = branch(
        count > 0,
        lambda: [emit("concat_list", *loop(emit, count, [], step)[1])],
        lambda: [emit("fill", [0, 3], emit.constant(0, dtypes.INT64))],
    )
    return selected.with_shape((None, 3))
