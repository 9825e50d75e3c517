"""Resizing, colours, boxes and simulated quantisation."""

from collections.abc import Mapping

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.tensorflow.source import REQUIRED, Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value

_ALIGN = Attribute("align_corners", "bool", False)
_HALF = Attribute("half_pixel_centers", "bool", False)
_FLOAT = dtypes.FLOAT32
_METHODS = {"bilinear": "linear", "nearest": "nearest"}
_BORDERS = {name: name for name in ("constant", "nearest", "reflect", "wrap")}
_FILTERS = {"triangle": "linear", "keyscubic": "cubic", "mitchellcubic": "mitchell"} | {
    name: name for name in ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box")
}
_ROUNDINGS = {"half_to_even": "half_even", "half_up": "half_up"}

_CORNERS = {"align_corners": _ALIGN, "half_pixel_centers": _HALF}
rename("ResizeBilinear", "resize_bilinear", inputs=2, dtype=_FLOAT, **_CORNERS)
rename("ResizeBicubic", "resize_bicubic", inputs=2, dtype=_FLOAT, **_CORNERS)
rename("ResizeNearestNeighbor", "resize_nearest_neighbor", inputs=2, **_CORNERS)
rename("ResizeArea", "resize_area", align_corners=_ALIGN, dtype=_FLOAT)
rename("RGBToHSV", "rgb_to_hsv")
rename("HSVToRGB", "hsv_to_rgb")
rename("DrawBoundingBoxes", "draw_bounding_boxes", inputs=2)
rename("DrawBoundingBoxesV2", "draw_bounding_boxes")
rename("NonMaxSuppressionWithOverlaps", "non_max_suppression_overlaps")


def _translated_choice(
    node: SourceNode, name: str, ours: Mapping[str, str], default: str = REQUIRED
) -> str:
    """Returns the entry of `ours` for the string attribute `name`, ignoring letter case.

    The node is refused if `ours` has no entry for the attribute's value.
    """
    theirs = node.read(name, "string", default)
    if theirs.lower() not in ours:
        raise UnsupportedError(f"{name} {theirs!r}")
    return ours[theirs.lower()]


def _cast(node: SourceNode, x: Value, source: DType, target: DType) -> Value:
    return x if source == target else node.emit("cast", x, dtype=target)


@maps("ScaleAndTranslate")
def _scale_and_translate(node: SourceNode) -> Value:
    method = _translated_choice(node, "kernel_type", _FILTERS, "lanczos3")
    antialias = node.read("antialias", "bool", True)
    return node.emit(
        "scale_and_translate", *node.inputs(4), method=method, antialias=antialias, dtype=_FLOAT
    )


@maps("CropAndResize")
def _crop_and_resize(node: SourceNode) -> Value:
    return same_inputs(
        node,
        "crop_and_resize",
        method=_translated_choice(node, "method", _METHODS, "bilinear"),
        fill_value=Attribute("extrapolation_value", "float", 0.0),
        dtype=_FLOAT,
    )


def _apply_transform(node: SourceNode, *inputs: Value) -> Value:
    """Returns a projective transform of `inputs`, with the node's interpolation and fill mode."""
    method = _translated_choice(node, "interpolation", _METHODS)
    border = _translated_choice(node, "fill_mode", _BORDERS, "CONSTANT")
    return node.emit("projective_transform", *inputs, method=method, border=border)


@maps("ImageProjectiveTransformV2")
def _projective_transform(node: SourceNode) -> Value:
    node.read("dtype", "dtype")
    return _apply_transform(node, *node.inputs(3))


@maps("ImageProjectiveTransformV3")
def _projective_transform_v3(node: SourceNode) -> Value:
    *inputs, fill = node.inputs(4)
    return _apply_transform(node, *inputs, _cast(node, fill, _FLOAT, node.read("dtype", "dtype")))


def _image_and_amount(node: SourceNode) -> tuple[Value, Value]:
    """Returns the image, cast to float32, and the amount to adjust by, which is always float32."""
    image, amount = node.inputs(2)
    return _cast(node, image, node.read("T", "dtype", _FLOAT), _FLOAT), amount


def _cast_back(node: SourceNode, adjusted: Value) -> Value:
    """Casts a float32 result back to the node's dtype T."""
    dtype = node.read("T", "dtype", _FLOAT)
    return adjusted if dtype == _FLOAT else node.emit("cast", adjusted, dtype=dtype)


@maps("AdjustSaturation")
def _adjust_saturation(node: SourceNode) -> Value:
    return _cast_back(node, node.emit("adjust_saturation", *_image_and_amount(node)))


@maps("AdjustContrastv2")
def _adjust_contrast(node: SourceNode) -> Value:
    return _cast_back(node, node.emit("adjust_contrast", *_image_and_amount(node)))


@maps("AdjustHue")
def _adjust_hue(node: SourceNode) -> Value:
    """Rotates hues as TensorFlow does, which accepts any delta and negative channel values.

    Our op needs a delta in [-1, 1], so the delta is taken modulo 1. Each pixel's minimum is
    subtracted first and added back afterwards, so that its extremes are kept even if negative.
    """
    image, delta = _image_and_amount(node)
    floor = node.emit("reduce_min", image, np.int64(-1), keep_dims=True)
    return _cast_back(node, node.emit("adjust_hue", image - floor, delta % np.float32(1)) + floor)


def _suppression_inputs(node: SourceNode, count: int) -> list[Value]:
    """Returns the inputs of a non-max suppression, with the thresholds in the boxes' dtype."""
    boxes, scores, max_output, *thresholds = node.inputs(count)
    source, target = (node.read(name, "dtype", _FLOAT) for name in ("T_threshold", "T"))
    return [boxes, scores, max_output, *(_cast(node, x, source, target) for x in thresholds)]


@maps("NonMaxSuppression")
def _non_max_suppression(node: SourceNode) -> Value:
    threshold = np.array(node.read("iou_threshold", "float", 0.5), _FLOAT)
    return node.emit("non_max_suppression", *node.inputs(3), threshold)


maps("NonMaxSuppressionV2")(
    lambda node: node.emit("non_max_suppression", *_suppression_inputs(node, 4))
)
maps("NonMaxSuppressionV3")(
    lambda node: node.emit("non_max_suppression", *_suppression_inputs(node, 5))
)
_PAD = Attribute("pad_to_max_output_size", "bool", False)
rename("NonMaxSuppressionV5", "soft_non_max_suppression", pad=_PAD)


@maps("NonMaxSuppressionV4")
def _non_max_suppression_v4(node: SourceNode) -> Value:
    inputs = _suppression_inputs(node, 5)
    indices = node.emit("soft_non_max_suppression", *inputs, pad=node.read(*_PAD))
    return node.emit("identity_n", indices, indices.output(2))


@maps("CombinedNonMaxSuppression")
def _combined_non_max_suppression(node: SourceNode) -> Value:
    combined = same_inputs(
        node,
        "combined_non_max_suppression",
        pad_per_class=Attribute("pad_per_class", "bool", False),
        clip_boxes=Attribute("clip_boxes", "bool", True),
    )
    boxes, scores, classes, counts = map(combined.output, range(4))
    return node.emit(
        "identity_n", boxes, scores, _cast(node, classes, dtypes.INT32, _FLOAT), counts
    )


def _fake_quant(node: SourceNode, *inputs: Value, by_reciprocal: bool) -> Value:
    """Maps a FakeQuantWithMinMax op, whose `inputs` are the tensor, the minimum and the maximum.

    `by_reciprocal` is true for the ops in which TensorFlow multiplies by the reciprocal of the step
    instead of dividing by it. The two can round a near tie differently.
    """
    return node.emit(
        "fake_quant_with_min_max_vars",
        *inputs,
        num_bits=node.read("num_bits", "int", 8),
        narrow_range=node.read("narrow_range", "bool", False),
        by_reciprocal=by_reciprocal,
    )


@maps("FakeQuantWithMinMaxArgs")
def _fake_quant_args(node: SourceNode) -> Value:
    bounds = node.read("min", "float", -6.0), node.read("max", "float", 6.0)
    low, high = (node.emit.constant(np.array(each, _FLOAT)) for each in bounds)
    return _fake_quant(node, *node.inputs(1), low, high, by_reciprocal=True)


@maps("FakeQuantWithMinMaxVars")
def _fake_quant_vars(node: SourceNode) -> Value:
    return _fake_quant(node, *node.inputs(3), by_reciprocal=False)


@maps("FakeQuantWithMinMaxVarsPerChannel")
def _fake_quant_per_channel(node: SourceNode) -> Value:
    return _fake_quant(node, *node.inputs(3), by_reciprocal=True)


def _quantize(node: SourceNode, inputs: list[Value], num_bits: Value, range_given: bool) -> Value:
    """Maps a QuantizeAndDequantize op, whose `inputs` are the tensor, minimum and maximum.

    `range_given` is the TensorFlow op's default for the attribute of that name.
    """
    axis = node.read("axis", "int", -1)
    return node.emit(
        "quantize_and_dequantize",
        *(inputs if node.read("range_given", "bool", range_given) else inputs[:1]),
        num_bits=num_bits,
        signed=node.read("signed_input", "bool", True),
        narrow_range=node.read("narrow_range", "bool", False),
        rounding=_translated_choice(node, "round_mode", _ROUNDINGS, "HALF_TO_EVEN"),
        axis=None if axis == -1 else axis,
    )


@maps("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4")
def _quantize_and_dequantize(node: SourceNode) -> Value:
    num_bits = node.emit.constant(np.array(node.read("num_bits", "int", 8)))
    return _quantize(node, node.inputs(3), num_bits, range_given=False)


@maps("QuantizeAndDequantizeV3")
def _quantize_and_dequantize_v3(node: SourceNode) -> Value:
    *inputs, num_bits = node.inputs(4)
    return _quantize(node, inputs, num_bits, range_given=True)


@maps("Dequantize")
def _dequantize(node: SourceNode) -> Value:
    x, low, high = node.inputs(3)
    storage, narrow = node.read("T", "storage"), node.read("narrow_range", "bool", False)
    mode = node.choice("mode", ("MIN_COMBINED", "MIN_FIRST", "SCALED"), "MIN_COMBINED")
    if (axis := node.read("axis", "int", -1)) != -1:
        raise UnsupportedError(f"axis {axis}")
    if not dtypes.is_integer(storage):
        raise GraphError(f"its input must be quantised, got {storage}")
    least, most = int(np.iinfo(storage).min), int(np.iinfo(storage).max)
    # A Python number would become a constant of the quantised dtype T, so the numbers below are
    # written as `np.float32`.
    op = node.emit
    levels = op("cast", x, dtype=_FLOAT)
    if mode == "SCALED":
        step = high / np.float32(most)
        step = op("maximum", step, low / np.float32(least + narrow)) if least else step
        result = levels * step
    else:
        step = (high - low) / np.float32(most - least)
        if mode == "MIN_FIRST":  # This mode shifts the range so that 0 is exactly representable.
            moved = op("rint", low / step) * step
            low = op("select", op("equals", step, np.float32(0)), low, moved)
        result = (levels - np.float32(least)) * step + low
    return op("cast", result, dtype=node.read("dtype", "dtype", _FLOAT))
