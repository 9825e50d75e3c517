"""Convolution, pooling and resizing beside TensorFlow, with shapes and attributes drawn by seed.

TensorFlow's CPU kernels lack some layouts, dilations and groups, so the expected values come from
the plainest form of each op and from TensorFlow's own gradients of that. Its convolution kernels
differ from one processor to another, so a convolution is written out as slices and products.
"""

from functools import partial

import numpy as np
import pytest

import sdops
from sdops.core.errors import GraphError, UnsupportedError
from sdops.declarable.image import warping
from sdops.declarable.nn import convolution
from tests.importers.text import node

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

DRAWS = 40


@pytest.fixture
def ours(load):
    """Runs one node on fed inputs. Written as text, it may be one that TensorFlow cannot run."""

    def attribute(value):
        if isinstance(value, list):
            return f"list {{ i: {[int(each) for each in value]} }}"
        if isinstance(value, str):
            return f"type: {value}" if value.startswith("DT_") else f's: "{value}"'
        return f"{type(value).__name__[0]}: {value}"

    def ours(op, *inputs, outputs=1, **attributes):
        kinds = {"i": "DT_INT32", "f": "DT_FLOAT"}
        feeds = {f"x{at}": np.asarray(each) for at, each in enumerate(inputs)}
        sources = [
            node(name, "Placeholder", dtype=attribute(kinds[each.dtype.kind]))
            for name, each in feeds.items()
        ]
        written = {name: attribute(value) for name, value in attributes.items()}
        graph = load(*sources, node("y", op, *feeds, **written))
        results = list(graph.run(feeds, [f"y:{at}" for at in range(outputs)]).values())
        return results[0] if outputs == 1 else results

    return ours


@pytest.fixture
def draws(monkeypatch):
    """A generator for each seed. Every other one works in tiny blocks, as large arrays would."""

    def draws():
        for seed in range(DRAWS):
            print(f"seed {seed}")
            with monkeypatch.context() as patch:
                if seed % 2:
                    patch.setattr(convolution, "_IM2COL_ELEMENTS", 5 * seed)
                    patch.setattr(convolution, "_DEPTHWISE_BLOCK", seed)
                    patch.setattr(warping, "_BLOCK", 5 * seed)
                yield np.random.default_rng(seed)

    return draws()


def close(got, want):
    np.testing.assert_allclose(got, np.asarray(want), rtol=1e-4, atol=1e-4, strict=True)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def shape_of(x):
    return np.int32(x.shape)


class Geometry:
    """A window, the spatial sizes it slides over, and a layout."""

    def __init__(self, rng, rank, *, dilated=True, explicit=True, either_layout=True):
        self.rank = rank
        self.kernel, self.strides = rng.integers(1, [[5], [4]], (2, rank)).tolist()
        self.dilations = rng.integers(1, 4 if dilated else 2, rank).tolist()
        self.padding = str(rng.choice(["SAME", "VALID", "EXPLICIT"][: 2 + explicit]))
        extents = self.extents()
        self.sizes = rng.integers(1 if self.padding == "SAME" else extents, extents + 6).tolist()
        self.pads = rng.integers(0, extents[:, None], (rank, 2)).tolist()
        self.first = bool(either_layout and rng.integers(2))

    def whole(self, spatial, neutral=1, first=None):
        first = self.first if first is None else first
        return [neutral, neutral, *spatial] if first else [neutral, *spatial, neutral]

    def attributes(self, first=None):
        first = self.first if first is None else first
        names = "DHW"[-self.rank :]
        attributes = {
            "strides": self.whole(self.strides, first=first),
            "padding": self.padding,
            "data_format": f"NC{names}" if first else f"N{names}C",
        }
        if self.padding == "EXPLICIT":
            pads = self.whole(self.pads, [0, 0], first)
            attributes["explicit_paddings"] = np.ravel(pads).tolist()
        return attributes

    def extents(self):
        """The span of the dilated window along each spatial axis."""
        return (np.array(self.kernel) - 1) * self.dilations + 1

    def applied_pads(self):
        """The zeros before and after each spatial axis, by TensorFlow's documented rules."""
        if self.padding != "SAME":
            return self.pads if self.padding == "EXPLICIT" else [[0, 0]] * self.rank
        last_starts = (np.array(self.sizes) - 1) // self.strides * self.strides
        totals = np.maximum(last_starts + self.extents() - self.sizes, 0).tolist()
        return [[total // 2, total - total // 2] for total in totals]

    def laid_out(self, x):
        return np.moveaxis(np.asarray(x), -1, 1) if self.first else np.asarray(x)


def with_gradients(tf, rng, function, *inputs):
    """The result, a gradient drawn for it, and the inputs' gradients."""
    tensors = [tf.constant(each) for each in inputs]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        y = function(*tensors)
    grad = normal(rng, *y.shape)
    return y, grad, *tape.gradient(y, tensors, tf.constant(grad))


def plain_conv(tf, geometry, groups, x, weights):
    """The sum, in float64, of a strided slice of the padded input times each tap's weights."""
    x = tf.pad(tf.cast(x, "float64"), geometry.whole(geometry.applied_pads(), [0, 0], first=False))
    weights = tf.cast(weights, "float64")
    window_starts = np.array(x.shape[1:-1]) - geometry.extents() + 1
    y = 0
    for tap in np.ndindex(*geometry.kernel):
        first = np.multiply(tap, geometry.dilations)
        bounds = first.tolist(), (first + window_starts).tolist(), geometry.strides
        pixels = x[:, *map(slice, *bounds)]
        by_group = tf.reshape(pixels, [-1, groups, weights.shape[-2]])
        filters = tf.reshape(weights[tap], [weights.shape[-2], groups, -1])
        y += tf.einsum("pgc,cgf->pgf", by_group, filters)
    return tf.cast(tf.reshape(y, [*pixels.shape[:-1], -1]), "float32")


@pytest.mark.parametrize("kind", ["2D", "3D", "depthwise"])
def test_convolution_and_its_gradients(tf, ours, draws, kind):
    for rng in draws:
        geometry = Geometry(rng, 2 + (kind == "3D"), explicit=kind != "3D")
        batch, groups, each, multiplier = rng.integers(1, [3, 4, 3, 3]).tolist()
        each = 1 if kind == "depthwise" else each
        x = normal(rng, batch, *geometry.sizes, groups * each)
        weights = normal(rng, *geometry.kernel, each, groups * multiplier)
        theirs = partial(plain_conv, tf, geometry, groups)
        y, grad, dx, dw = with_gradients(tf, rng, theirs, x, weights)
        x, y, grad, dx = map(geometry.laid_out, (x, y, grad, dx))
        run = partial(ours, dilations=geometry.whole(geometry.dilations), **geometry.attributes())
        op, by_shape = f"Conv{kind}", "V2" * (kind == "3D")
        if kind == "depthwise":
            op = "DepthwiseConv2dNative"
            weights, dw = (np.reshape(w, (*geometry.kernel, groups, -1)) for w in (weights, dw))
        else:
            layout = "CHANNELS_FIRST" if geometry.first else "CHANNELS_LAST"
            close(run("Conv", x, weights, groups=groups, data_format=layout), y)
        close(run(op, x, weights), y)
        close(run(f"{op}BackpropInput{by_shape}", shape_of(x), weights, grad), dx)
        close(run(f"{op}BackpropFilter{by_shape}", x, shape_of(weights), grad), dw)
        if kind == "2D" and groups == 1:
            close(run("Conv2DBackpropInput", np.int32(geometry.sizes), weights, grad), dx)


@pytest.mark.parametrize("op", ["MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"])
def test_pooling_and_its_gradient(tf, ours, draws, op):
    for rng in draws:
        geometry = Geometry(rng, 2 + op.endswith("3D"), dilated=False, explicit=op == "MaxPool")
        shape = (rng.integers(1, 3), *geometry.sizes, rng.integers(1, 4))
        # No ties, which TensorFlow's kernels settle in different ways.
        x = np.float32(rng.permutation(np.prod(shape)).reshape(shape) / 8 - 20)
        theirs = partial(
            getattr(tf.raw_ops, op),
            ksize=geometry.whole(geometry.kernel, first=False),
            **geometry.attributes(False),
        )
        name = "value" if op == "AvgPool" else "input"
        y, grad, dx = with_gradients(tf, rng, lambda x, f=theirs, n=name: f(**{n: x}), x)
        x, y, grad, dx = map(geometry.laid_out, (x, y, grad, dx))
        run = partial(ours, ksize=geometry.whole(geometry.kernel), T="DT_FLOAT")
        close(run(op, x, **geometry.attributes()), y)
        forward = (x, y) if op.startswith("Max") else (shape_of(x),)
        close(run(f"{op}Grad", *forward, grad, **geometry.attributes()), dx)


def test_other_windows(tf, ours, draws):
    for rng in draws:
        geometry = Geometry(rng, 2, explicit=False, either_layout=False)
        x = np.rint(normal(rng, 2, *geometry.sizes, 3))
        window = {"strides": geometry.whole(geometry.strides), "padding": geometry.padding}
        kernel, rates = geometry.whole(geometry.kernel), geometry.whole(geometry.dilations)
        theirs = tf.raw_ops.ExtractImagePatches(images=x, ksizes=kernel, rates=rates, **window)
        close(ours("ExtractImagePatches", x, ksizes=kernel, rates=rates, **window), theirs)
        element = normal(rng, *geometry.kernel, 3)
        theirs = tf.raw_ops.Dilation2D(input=x, filter=element, rates=rates, **window)
        close(ours("Dilation2D", x, element, rates=rates, **window), theirs)
        window |= {"ksize": kernel, "include_batch_in_index": bool(rng.integers(2))}
        theirs = tf.raw_ops.MaxPoolWithArgmax(input=x, **window)
        for pair in zip(ours("MaxPoolWithArgmax", x, outputs=2, **window), theirs, strict=True):
            close(*pair)


def drawn_images(rng, largest=40):
    """Images and a new size."""
    height, width, *size = rng.integers(1, rng.choice([5, largest]), 4)
    return normal(rng, 2, height, width, rng.choice([1, 3, 17])), np.int32(size)


@pytest.mark.parametrize(
    "op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]
)
def test_resizing(tf, ours, draws, op):
    for rng in draws:
        x, size = drawn_images(rng)
        for flags in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            # TensorFlow's area of a lone, corner-aligned pixel is 0 / 0.
            if op == "ResizeArea" and flags and ("align_corners" not in flags or 1 in x.shape[1:3]):
                continue
            theirs = getattr(tf.raw_ops, op)(images=x, size=size, **flags)
            close(ours(op, x, size, **flags), theirs)


@pytest.mark.parametrize(
    "kernel",
    [
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ],
)
def test_scaling_and_translating(tf, ours, draws, kernel):
    for rng in draws:
        x, size = drawn_images(rng)
        # As `tf.image.resize` calls it, or anyhow.
        fitted = np.float32(size) / np.float32(x.shape[1:3]), np.zeros(2, "f")
        free = np.float32(rng.uniform(0.2, 3, 2)), normal(rng, 2)
        scale, shift = fitted if rng.integers(3) else free
        flags = {"kernel_type": kernel, "antialias": bool(rng.integers(2))}
        theirs = tf.raw_ops.ScaleAndTranslate(
            images=x, size=size, scale=scale, translation=shift, **flags
        )
        close(ours("ScaleAndTranslate", x, size, scale, shift, **flags), theirs)


def test_cropping(tf, ours, draws):
    for rng in draws:
        x, size = drawn_images(rng, 20)
        # Tenths often put a point on an edge or halfway between pixels.
        boxes, members = np.float32(rng.integers(-2, 13, (9, 4)) / 10), rng.integers(0, 2, 9, "i")
        for method in ("bilinear", "nearest"):
            flags = {"method": method, "extrapolation_value": 7.0}
            theirs = tf.raw_ops.CropAndResize(
                image=x, boxes=boxes, box_ind=members, crop_size=size, **flags
            )
            close(ours("CropAndResize", x, boxes, members, size, **flags), theirs)


@pytest.mark.parametrize("fill_mode", ["CONSTANT", "NEAREST", "REFLECT", "WRAP"])
def test_warping(tf, ours, draws, fill_mode):
    for rng in draws:
        x, size = drawn_images(rng, 20)
        transforms = normal(rng, rng.integers(1, 3), 8) * np.float32([1, 1, 4, 1, 1, 4, 0.01, 0.01])
        transforms = np.rint(2 * transforms) / 2 if rng.integers(2) else transforms
        for interpolation in ("BILINEAR", "NEAREST"):
            flags = {"interpolation": interpolation, "fill_mode": fill_mode}
            theirs = tf.raw_ops.ImageProjectiveTransformV3(
                images=x, transforms=transforms, output_shape=size, fill_value=3.0, **flags
            )
            inputs = x, transforms, size, np.float32(3)
            close(ours("ImageProjectiveTransformV3", *inputs, dtype="DT_FLOAT", **flags), theirs)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW", "NDHWC", "NCDHW"])
@pytest.mark.parametrize("training", [False, True])
def test_batch_normalization(tf, ours, layout, training):
    rng = np.random.default_rng(0)
    x = normal(rng, *(3 if letter == "C" else 4 for letter in layout)) + 5
    vectors = np.float32(rng.uniform(0.5, 2, (4, 3)))
    flags = {"data_format": layout, "is_training": training, "exponential_avg_factor": 0.25}
    named = dict(zip(("scale", "offset", "mean", "variance"), vectors, strict=True))
    theirs = tf.raw_ops.FusedBatchNormV3(x=x, **named, **flags)
    results = ours("FusedBatchNormV3", x, *vectors, outputs=3, U="DT_FLOAT", **flags)
    for pair in zip(results, theirs[:3], strict=True):
        close(*pair)


@pytest.mark.parametrize(
    ("attributes", "error", "pattern"),
    [
        ({"strides": [2, 1, 1, 1]}, UnsupportedError, r"strides \[2, 1, 1, 1\] along the batch"),
        ({"data_format": "NCHW_VECT_C"}, UnsupportedError, "data_format 'NCHW_VECT_C'"),
        ({"padding": "FULL"}, UnsupportedError, "padding 'FULL'"),
        ({"strides": [1, 1]}, GraphError, "'strides' must cover every axis"),
        ({"strides": [1, 0, 1, 1]}, sdops.SdopsError, "strides must be at least 1"),
    ],
)
def test_bad_attributes_are_named(ours, attributes, error, pattern):
    x = np.ones((1, 1, 1, 1), "f")
    with pytest.raises(error, match=pattern):
        ours("Conv2D", x, x, **{"strides": [1] * 4, "padding": "SAME"} | attributes)
