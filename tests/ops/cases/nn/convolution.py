import numpy as np
from scipy.linalg import block_diag

from sdops.core import dtypes
from tests.ops.backward import by_unit_steps_in_each
from tests.ops.case import Call, Case, Maker
from tests.ops.windows import GEOMETRIES, image, on_channels_last, place

X = np.zeros((1, 4, 4, 2), np.float32)
W = np.zeros((3, 3, 2, 2), np.float32)
DTYPES = (*dtypes.FLOATS, "int32", "uint8")
# Channels, groups and filters: dense, grouped, depthwise, and depthwise with a multiplier.
CHANNELS = [(3, 1, 2), (4, 2, 6), (3, 3, 3), (2, 2, 4)]


def layers(make):
    """x, weights, the gradient of the output, the groups and the window's arguments."""
    for at, (spatial, kernel, arguments) in enumerate(GEOMETRIES):
        window = {name: each for name, each in arguments.items() if name != "channels_first"}
        counts, _ = place(spatial, kernel, **window)
        for channels, groups, filters in CHANNELS[at % 2 :: 2]:
            x = image(make, spatial, channels, arguments)
            weights = make(*kernel, channels // groups, filters, low=-1, high=1)
            yield x, weights, image(make, counts, filters, arguments), groups, arguments


def dense(weights, tap, groups):
    return block_diag(*np.split(weights[tap], groups, axis=1))


def conv_samples(make):
    for x, weights, _, _, arguments in layers(make):
        yield Call(x, weights, **arguments)
    yield Call(make(1, 4, 4), make(2, 2, 2), make(2), groups=2)
    yield Call(make(0, 4, 2), make(2, 2, 3))
    yield Call(make(1, 4, 0), make(2, 0, 3), make(3))
    yield Call(make(1, 0, 2), make(2, 2, 3), pads=2)


@on_channels_last(0)
def conv(x, weights, bias=0, groups=None, **window):
    groups = groups or x.shape[-1] // max(weights.shape[-2], 1) or 1
    counts, taps = place(x.shape[1:-1], weights.shape[:-2], **window)
    y = np.zeros((len(x), *counts, weights.shape[-1]), x.dtype)
    for output, tap, at, inside in taps:
        if inside:
            y[:, *output] += x[:, *at] @ dense(weights, tap, groups)
    return y + bias


def depthwise_samples(make):
    for at, (spatial, kernel, arguments) in enumerate(GEOMETRIES):
        weights = make(*kernel, 3, 1 + at % 2, low=-1, high=1)
        yield Call(image(make, spatial, 3, arguments), weights, **arguments)
    yield Call(make(1, 4, 2), make(2, 2, 2), make(4))


def depthwise_conv(x, weights, *bias, **arguments):
    return conv(x, weights.reshape(*weights.shape[:-2], 1, -1), *bias, **arguments)


def transpose_samples(make):
    for x, weights, grad, _, arguments in layers(make):
        yield Call(grad, weights, shape=np.array(x.shape), **arguments)
    yield Call(make(2, 3, 4), make(3, 2, 4), make(4), strides=2, groups=2)
    yield Call(make(1, 3, 2, 2), make(3, 2, 1, 2), strides=2, padding="same")
    yield Call(make(1, 3, 2), make(3, 1, 2), strides=3, pads=(1, 2), output_padding=2)
    yield Call(make(1, 3, 2), make(2, 1, 2), dilations=3, output_padding=2)
    yield Call(make(1, 3, 2), make(3, 1, 2), shape=np.array([8]), strides=2)


def total_pads(pads, rank):
    return np.reshape(pads, (rank, 2)).sum(1) if np.size(pads) == 2 * rank else 2 * np.array(pads)


def conv_transpose(x, weights, *bias, shape=None, groups=1, output_padding=0, **arguments):
    first = arguments.get("channels_first", False)
    counts = np.array(x.shape[2:] if first else x.shape[1:-1])
    strides, dilations = (np.array(arguments.get(name, 1)) for name in ("strides", "dilations"))
    if shape is None and "padding" in arguments:
        shape = counts * strides
    elif shape is None:
        shape = (counts - 1) * strides + (np.array(weights.shape[:-2]) - 1) * dilations + 1
        shape += output_padding - total_pads(arguments.get("pads", 0), len(counts))
    elif len(shape) == x.ndim:
        groups = shape[1 if first else -1] // weights.shape[-2]
        shape = shape[2:] if first else shape[1:-1]
    return spread(x, weights, *bias, sizes=shape, groups=groups, **arguments)


@on_channels_last(0)
def spread(x, weights, bias=0, *, sizes, groups, **window):
    y = np.zeros((len(x), *sizes, weights.shape[-2] * groups), x.dtype)
    for source, tap, at, inside in place(sizes, weights.shape[:-2], **window)[1]:
        if inside and np.less(source, x.shape[1:-1]).all():
            y[:, *at] += x[:, *source] @ dense(weights, tap, groups).T
    return y + bias


def weights_grad_samples(make):
    for x, weights, grad, _, arguments in layers(make):
        yield Call(x, grad, np.array(weights.shape), **arguments)


@on_channels_last(0, 1, gives_image=False)
def conv_weights_grad(x, grad, shape, **window):
    total = np.zeros(shape, x.dtype)
    groups = x.shape[-1] // shape[-2]
    for output, tap, at, inside in place(x.shape[1:-1], shape[:-2], **window)[1]:
        if inside:
            parts = (np.split(each, groups, axis=1) for each in (x[:, *at], grad[:, *output]))
            total[tap] += np.hstack([a.T @ b for a, b in zip(*parts, strict=True)])
    return total


def in_format(weights, weights_format):
    """Weights [kernel..., a, b] as [b, a, kernel...] for 1, or as [b, kernel..., a] for 2."""
    moved = np.moveaxis(weights, -1, 0) if weights_format else weights
    return np.moveaxis(moved, -1, 1) if weights_format == 1 else moved


def numbered_layers(name):
    """A synonym, its numbers, the weights' format, x, the weights and the named arguments."""
    make, first = Maker("float32"), {"channels_first": True}
    x, weights = make(1, 2, 4, 2), make(3, 2, 2, 2)
    window = {"strides": (2, 1), "dilations": (1, 2)}
    yield (
        name,
        [3, 2, 2, 1, 1, 0, 1, 1, 0],
        0,
        x,
        weights,
        first | {"strides": (2, 1), "pads": (1, 0)},
    )
    yield name, [0, 0, 2, 1, 9, 9, 1, 2, 1, 1, 1], 1, x, weights, window | {"padding": "same"}
    if name != "deconv2d":
        yield (
            name,
            [3, 2, 2, 1, 0, 0, 1, 2, 2, 1, 2],
            2,
            x,
            weights,
            window | {"pads": (2, 0, 2, 0)},
        )
    if name == "conv2d":
        yield (
            "conv1d",
            [0, 1, 0, 2, 2, 0, 1],
            1,
            x[0, None, :, :, 0],
            weights[0],
            first | {"dilations": 2, "pads": (2, 0)},
        )
    if volumes := {"conv2d": "conv3dnew", "deconv2d": "deconv3d"}.get(name):
        numbers = [1, 3, 2, 1, 1, 1, 0, 1, 0, 1, 1, 1, 0, 1, 2]
        yield volumes, numbers, 2, x[None], weights[None], {"pads": (0, 1, 0)}


def numbered_forward(name):
    for synonym, numbers, weights_format, x, weights, named in numbered_layers(name):
        bias = np.arange(4 if name.startswith("depthwise") else 2, dtype=np.float32)
        numbered = Call(x, in_format(weights, weights_format), bias[None], i_args=numbers)
        yield numbered, Call(x, weights, bias, **named), synonym


def backward_of(op, name, reference, samples):
    """The record of a convolution's `_bp` op, whose forward op has the synonym `name`."""

    def gradients(x, weights, grad, *bias, **arguments):
        return by_unit_steps_in_each(reference, [x, weights, *bias], grad, **arguments)

    def with_grads(make):
        for call in samples(make):
            grad = make(*reference(*call.inputs, **call.arguments).shape)
            yield Call(*call.inputs[:2], grad, *call.inputs[2:], **call.arguments)

    def numbered():
        for synonym, numbers, weights_format, x, weights, named in numbered_layers(name):
            y = reference(x, weights, **named)
            grad, channels = (
                Maker("float32")(*y.shape),
                y.shape[1 if "channels_first" in named else -1],
            )
            bias = [np.ones(channels, np.float32)] * (weights_format > 0)
            by_x, by_weights, *by_bias = gradients(x, weights, grad, *bias, **named)
            given = x, in_format(weights, weights_format), *(each[:, None] for each in bias), grad
            expected = by_x, in_format(by_weights, weights_format), *(b[:, None] for b in by_bias)
            yield Call(*given, i_args=numbers), expected, f"{synonym}_bp"

    return Case(
        f"{op}_bp",
        reference=gradients,
        samples=with_grads,
        dtypes=("float32", "float64"),
        tolerance=2,
        gradient_of=op,
        numbered=list(numbered()),
        errors=[(Call(X, W, X), "the forward result and of grad must match")],
    )


def small_samples(make):
    yield Call(make(1, 3, 3, 2), make(2, 2, 2, 2), strides=2, padding="same")
    yield Call(make(0, 3, 2), make(2, 2, 2))


def biased_samples(make):
    yield Call(make(2, 2, 3), make(2, 2, 2), make(2), pads=1, channels_first=True)
    yield from small_samples(make)


WINDOW_NUMBERS = [3, 3, 1, 1, 0, 0, 1, 1]
POINTS = Maker("float32")(1, 1, 4, 3)

CASES = [
    Case(
        "conv",
        reference=conv,
        samples=conv_samples,
        numbered=[
            *numbered_forward("conv2d"),
            (
                Call(X + 1, POINTS, i_args=[]),
                Call(X + 1, POINTS, channels_first=True),
                "pointwise_conv2d",
            ),
            (
                Call(X + 1, W + 1, i_args=[*WINDOW_NUMBERS, 0], channels_first=False),
                Call(X + 1, W + 1),
            ),
            (Call(X + 1, W + 1, i_args=[], strides=2), Call(X + 1, W + 1, strides=2)),
        ],
        dtypes=DTYPES,
        tolerance=1,
        errors=[
            (
                Call(X, W[0]),
                r"one rank, of 3 or more, got x \[1, 4, 4, 2\] and weights \[3, 2, 2\]",
            ),
            (Call(X[..., :1], W), "take 2 channels a group, which does not fit 1 channels"),
            (Call(X, W, groups=2), "does not fit 2 channels in 2 groups"),
            (Call(X, W, groups=0), "groups must be at least 1, got 0"),
            (Call(X, W[:, :, :1, :1]), "the 1 filters .* do not divide into 2 groups"),
            (Call(X, W, [1, 2, 3]), "bias must have 2 entries, got 3"),
            (Call(X, W[:0]), r"kernel's sizes must be at least 1, got \[0, 3\]"),
            (Call(X, W, strides=0), r"strides must be at least 1, got \[0\]"),
            (Call(X, W, dilations=[1, 1, 1]), "dilations must have one entry or one for each of 2"),
            (Call(X, W, dilations=3), "a window that spans 7 does not fit an axis of size 4"),
            (Call(X, W, pads=[1, 1, 1]), "pads must be 1, 2 or 4 numbers"),
            (Call(X, W, pads=-1), r"none negative, got \[-1\]"),
            (Call(X, W, pads=1, padding="same"), "padding 'same' takes no pads"),
            (Call(X, W, i_args=[3, 3]), "lacks stride_height"),
            (Call(X, W, i_args=[*WINDOW_NUMBERS, 3, 1]), "padding_mode must be 0, 1 or 2, got 3"),
            (Call(X, W, i_args=[*WINDOW_NUMBERS, 0, 1, 3]), "weights_format must be 0, 1 or 2"),
            (Call(X, W, i_args=[*WINDOW_NUMBERS, 0, 1, 1]), r"the kernel is \[3, 3\], but weights"),
            (Call(X, W, i_args=[*WINDOW_NUMBERS, 0, 1], strides=2), "both by name and by number"),
        ],
    ),
    Case(
        "depthwise_conv",
        reference=depthwise_conv,
        samples=depthwise_samples,
        numbered=list(numbered_forward("depthwise_conv2d")),
        dtypes=DTYPES,
        tolerance=1,
        errors=[(Call(X, W[:, :, :1]), r"channels of x and weights must match, got \[2\] and \[1")],
    ),
    Case(
        "conv_transpose",
        reference=conv_transpose,
        samples=transpose_samples,
        numbered=list(numbered_forward("deconv2d")),
        dtypes=DTYPES,
        tolerance=1,
        errors=[
            (Call(X, W[..., :1]), "channels of x and the last size of weights must match"),
            (Call(X, W, shape=[7, 6]), r"sizes \[7, 6\] have \[5, 4\] windows, but x has \[4, 4\]"),
            (Call(X, W, shape=[2, 6, 6, 2]), "the batches of x and shape must match"),
            (Call(X, W, shape=[1, 6, 6, 3]), "does not fit 3 channels"),
            (Call(X, W, shape=[6, 6, 2]), "shape must have 2 or 4 entries"),
            (Call(X, W, pads=4), r"pads \[4, 4\] leave a size of -2"),
            (Call(X, W, padding="same", output_padding=1), "output_padding needs padding 'valid'"),
        ],
    ),
    Case(
        "conv_weights_grad",
        reference=conv_weights_grad,
        samples=weights_grad_samples,
        dtypes=DTYPES,
        tolerance=4,
        errors=[
            (Call(X, X, [3, 3, 2, 2]), r"have \[2, 2\] windows, but grad has \[4, 4\]"),
            (Call(X, X, [1, 1, 2, 3]), "the channels of grad and the last of shape must match"),
            (Call(X, X[:0], [1, 1, 2, 2]), "the batches of x and grad must match"),
        ],
    ),
]
CASES += [
    backward_of("conv", "conv2d", conv, biased_samples),
    backward_of("depthwise_conv", "depthwise_conv2d", depthwise_conv, small_samples),
    backward_of("conv_transpose", "deconv2d", conv_transpose, biased_samples),
]
