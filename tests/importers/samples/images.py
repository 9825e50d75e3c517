"""Resizing, colours, boxes and simulated quantisation."""

import itertools

import numpy as np

from tests.importers.samples import ints, samples
from tests.ops.case import Call, Maker


def floats(*values):
    return np.array(values, np.float32)


@samples("ResizeArea")
def resize(make):
    for align_corners in (False, True):
        yield Call(make(2, 5, 4, 2), ints(3, 7), align_corners=align_corners)
    yield Call(make(0, 5, 4, 2), ints(3, 7))
    yield Call(make(1, 0, 4, 2), ints(3, 7))


@samples("ResizeBilinear ResizeBicubic ResizeNearestNeighbor")
def resize_with_centres(make):
    yield from resize(make)
    yield Call(make(2, 5, 4, 2), ints(3, 7), half_pixel_centers=True)
    yield Call(make(2, 5, 4, 2), ints(3, 7), half_pixel_centers=True, align_corners=True)


@samples("ScaleAndTranslate")
def scale_and_translate(make):
    yield Call(make(2, 5, 4, 2), ints(3, 7), floats(0.5, 1.5), floats(0.25, -1))
    yield Call(make(2, 5, 4, 2), ints(3, 7), floats(0, 1.5), floats(0.25, -1))


@samples("CropAndResize")
def crop_and_resize(make):
    images, boxes = make(2, 5, 4, 2), floats([0, 0, 1, 1], [0.9, -0.2, 0.1, 0.7])
    yield Call(images, boxes, ints(1, 0), ints(3, 4))
    yield Call(images, boxes, ints(1, 1), ints(1, 5), method="nearest", extrapolation_value=9.0)
    yield Call(images, boxes[:0], ints(), ints(3, 4))


@samples("ImageProjectiveTransformV2")
def projective_transform(make, *fill):
    transforms = floats([1, 0.25, -1, -0.5, 1, 0.5, 0, 0], [1, 0, 0, 0, 1, 0, -1, 0])
    # TensorFlow blends even float64 in float32, which is exact for these.
    images = make.array(make.rng.integers(0, 100, (2, 5, 4, 2)))
    yield Call(images, transforms, ints(4, 4), *fill, interpolation="BILINEAR")
    yield Call(images, transforms[:1], ints(4, 5), *fill, interpolation="NEAREST", fill_mode="WRAP")


samples("ImageProjectiveTransformV3")(lambda make: projective_transform(make, np.float32(2)))


@samples("RGBToHSV")
def rgb_to_hsv(make):
    yield Call(make.array(list(itertools.product([-1, 0, 0.25, 1], repeat=3))))
    yield Call(make(0, 3))


@samples("HSVToRGB")
def hsv_to_rgb(make):
    yield Call(make(20, 3, low=-0.25, high=1.25))


@samples("AdjustHue AdjustSaturation AdjustContrastv2")
def adjust(make):
    for amount in (-0.7, 0, 0.3, 2.2):
        yield Call(make(2, 4, 5, 3, low=-1, high=1), np.float32(amount))
    yield Call(make(0, 5, 3), np.float32(0.5))


def outlines(make):
    starts = make.rng.uniform(-0.4, 1.1, (2, 12, 2))
    return np.float32(np.dstack([starts, starts + make.rng.uniform(-0.1, 0.7, starts.shape)]))


@samples("DrawBoundingBoxes")
def draw(make, *colors):
    if make.dtype.name == "float32":  # For float16, TensorFlow reads the boxes as that, and aborts.
        for channels in (1, 2, 3, 4):
            yield Call(make(2, 12, 15, channels), outlines(make), *colors)


@samples("DrawBoundingBoxesV2")
def draw_in_colors(make):
    yield from draw(make, floats([1, 2, 3, 4], [5, 6, 7, 8]))
    yield from draw(make, np.zeros((0, 4), np.float32))


def detections(make, *shape):
    """Boxes on a grid, whose overlaps are exact in any dtype, and scores with ties."""
    boxes = make.rng.integers(0, 8, (*shape, 4)) / 4
    return make.array(boxes), make.array(make.rng.integers(0, 32, shape) / 32)


@samples("NonMaxSuppression")
def suppression(make):
    yield Call(*detections(make, 30), 20)
    yield Call(*detections(make, 300), 200, iou_threshold=0.25)
    yield Call(*detections(make, 0), 3)


@samples("NonMaxSuppressionV2")
def suppression_v2(make, *rest, **attributes):
    for count, most, threshold in ((30, 5, 0.5), (30, 40, 0), (0, 2, 0.5), (3, 0, 1), (3, 2, 1.5)):
        yield Call(*detections(make, count), most, make.array(threshold), *rest, **attributes)


samples("NonMaxSuppressionV3")(lambda make: suppression_v2(make, make.array(0.25)))


@samples("NonMaxSuppressionV4")
def suppression_v4(make):
    for pad in (False, True):
        yield from suppression_v2(make, make.array(0.25), pad_to_max_output_size=pad)


@samples("NonMaxSuppressionV5")
def suppression_v5(make):
    yield from suppression_v2(make, make.array(0.25), make.array(0), pad_to_max_output_size=True)
    if make.dtype.name == "float32":  # In float16, decayed scores tie by rounding.
        yield from suppression_v2(make, make.array(0.25), make.array(0.1))
        yield from suppression_v2(make, make.array(-np.inf), make.array(0.5))


@samples("NonMaxSuppressionWithOverlaps")
def suppression_with_overlaps(make):
    yield Call(make(20, 20, low=0, high=1), make(20), 9, np.float32(0.8), np.float32(-2))


@samples("CombinedNonMaxSuppression")
def combined_suppression(make):
    limits = np.float32(0.25), np.float32(-1)
    for sets, pad in itertools.product((1, 3), (False, True)):
        inputs = detections(make, 2, 20, sets)[0], make(2, 20, 3)
        yield Call(*inputs, 4, 15, *limits, pad_per_class=pad, clip_boxes=pad)
        yield Call(*inputs, 30, 7, *limits, pad_per_class=pad)
    yield Call(make(2, 0, 1, 4), make(2, 0, 3), 4, 5, *limits)


def near_ties(make, steps, low, high):
    return make.array(np.arange(-2 * steps, 2 * steps) * (high - low) / steps / 2)


@samples("FakeQuantWithMinMaxArgs")
def fake_quant_args(_):
    make = Maker("float32")  # TensorFlow's wrapper fails on any other dtype in a way of its own.
    yield Call(near_ties(make, 255, -6, 6))
    yield Call(make(50), min=0.5, max=2.0, num_bits=3, narrow_range=True)
    yield Call(make(50), min=1.0, max=1.0)


@samples("FakeQuantWithMinMaxVars")
def fake_quant_vars(make):
    for low, high in floats([-6, 6], [-0.3, 1.1], [-2, -1], [0, 0]):
        yield Call(near_ties(make, 255, low, high), low, high)
    yield Call(make(50), np.float32(-1), np.float32(2), num_bits=3, narrow_range=True)


@samples("FakeQuantWithMinMaxVarsPerChannel")
def fake_quant_per_channel(make):
    yield Call(
        near_ties(make, 255, -6, 6).repeat(3).reshape(2, -1, 3), *floats([-6, 0, 1], [6, 0, 2])
    )
    yield Call(make(2, 3), floats(-1, -1), floats(1, 1))


def quantization_calls(make):
    if make.dtype.itemsize < 4:  # TensorFlow rounds the scale to 16 bits, and lands a level away.
        return
    for signed, given, narrow in itertools.product((False, True), repeat=3):
        flags = {"signed_input": signed, "range_given": given, "narrow_range": narrow}
        yield (make(40), make.array(-1), make.array(2)), flags
        bounds = make.array([-2, 0, 0]), make.array([0.5, 1, 3])
        yield (make(2, 3, 4), *bounds), flags | {"axis": 1}
    yield (make.array(np.zeros(3)), make.array(0), make.array(0)), {}
    yield (make(3), make.array(1), make.array(0)), {"range_given": True}


@samples("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4")
def quantize_and_dequantize(make):
    for inputs, flags in quantization_calls(make):
        # Whatever the axis, these two versions wrongly insist that given bounds are scalars.
        if not (flags.get("range_given") and "axis" in flags):
            yield Call(*inputs, num_bits=5, **flags)
    halves = make.array(np.arange(-9, 9) / 2), make.array(-8), make.array(7)
    for mode in ("HALF_UP", "HALF_TO_EVEN"):
        yield Call(*halves, num_bits=4, range_given=True, round_mode=mode)


@samples("QuantizeAndDequantizeV3")
def quantize_and_dequantize_v3(make):
    for inputs, flags in quantization_calls(make):
        yield Call(*inputs, 5, **flags)


def _each_alignment(*inputs):
    for flags in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        yield Call(*inputs, **flags)


@samples("ResizeBilinearGrad ResizeBicubicGrad")
def resize_gradient(make):
    """TensorFlow takes the gradient in float32, and works in that whatever the images are."""
    if make.dtype.name == "float32":
        grad = make(2, 3, 7, 2)
        yield from _each_alignment(grad, make(2, 5, 4, 2))
        yield from _each_alignment(grad[:, :1], make(2, 3, 1, 2))


@samples("ResizeNearestNeighborGrad")
def nearest_gradient(make):
    yield from _each_alignment(make(2, 3, 7, 2), ints(5, 4))
