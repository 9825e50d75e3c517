import numpy as np

from sdops.core import dtypes
from tests.ops.backward import by_unit_steps
from tests.ops.case import Call, Case, Maker
from tests.ops.cases.nn.convolution import W, X
from tests.ops.windows import GEOMETRIES, image, on_channels_last, place


@on_channels_last(0)
def extract_image_patches(x, kernel, **window):
    counts, taps = place(x.shape[1:-1], kernel, **window)
    patches = np.zeros((len(x), *counts, *kernel, x.shape[-1]), x.dtype)
    for output, tap, at, inside in taps:
        if inside:
            patches[:, *output, *tap] = x[:, *at]
    return patches.reshape(len(x), *counts, np.prod(kernel) * x.shape[-1])


def dilation2d(x, weights, **arguments):
    lowest = float(dtypes.finfo(x.dtype).min) if dtypes.is_float(x.dtype) else np.iinfo(x.dtype).min
    return dilate(x, weights, lowest=lowest, **arguments)


@on_channels_last(0)
def dilate(x, weights, lowest, **window):
    counts, taps = place(x.shape[1:-1], weights.shape[:-1], **window)
    y = np.full((len(x), *counts, x.shape[-1]), lowest, x.dtype)
    for output, tap, at, inside in taps:
        if inside:
            y[:, *output] = np.maximum(y[:, *output], x[:, *at] + weights[tap])
    return y


def im2col(x, kernel, fill_value=0, **window):
    counts, taps = place(x.shape[2:], kernel, **window)
    columns = np.full((*x.shape[:2], *kernel, *counts), fill_value, x.dtype)
    for output, tap, at, inside in taps:
        if inside:
            columns[:, :, *tap, *output] = x[:, :, *at]
    return columns


def im2col_samples(make):
    yield Call(make(2, 1, 4, 3), np.array([3, 2]), strides=(2, 1), padding="same", fill_value=2)
    yield Call(make(1, 2, 5), np.array([2]), dilations=2, pads=(3, 1))
    yield Call(make(0, 2, 3), np.array([2]))


def im2col_bp_samples(make):
    for call in im2col_samples(make):
        grad = make(*im2col(*call.inputs, **call.arguments).shape)
        yield Call(*call.inputs, grad, **call.arguments)


def col2im_samples(make):
    for call in im2col_bp_samples(make):
        x, _, columns = call.inputs
        call.arguments.pop("fill_value", None)
        yield Call(columns, np.array(x.shape[2:]), **call.arguments)


def col2im(columns, size, **window):
    x = np.zeros((*columns.shape[:2], *size), columns.dtype)
    return by_unit_steps(im2col)(x, columns, columns.shape[2 : x.ndim], **window)


MAKE = Maker("float32")
IMAGE, COLUMNS, WEIGHTS = MAKE(1, 4, 4, 3), MAKE(1, 4, 3, 2, 2, 3), MAKE(2, 2, 3)
# "same" padding that starts at the pads, as numbers and by name.
NUMBERS, WINDOW = [3, 2, 2, 1, 1, 0, 1, 1, 1], {"strides": (2, 1), "pads": (1, 1, 0, 1)}
DILATED = Call(IMAGE, WEIGHTS, dilations=(2, 1), strides=(1, 2), padding="same")

CASES = [
    Case(
        "im2col",
        reference=im2col,
        samples=im2col_samples,
        dtypes=("float32", "float64", "bfloat16", "int32"),
        numbered=[
            (Call(IMAGE, i_args=NUMBERS, t_args=[7]), Call(IMAGE, [3, 2], fill_value=7, **WINDOW))
        ],
        errors=[
            (Call(X, [2]), "x must have rank 3"),
            (Call(X.astype("uint8"), [2, 2], fill_value=-1), "fill_value -1.0 does not fit uint8"),
        ],
    ),
    Case(
        "im2col_bp",
        reference=lambda x, kernel, grad, **named: by_unit_steps(im2col)(x, grad, kernel, **named),
        samples=im2col_bp_samples,
        dtypes=("float32", "float64"),
        tolerance=1,
        gradient_of="im2col",
        numbered=[(Call(IMAGE, COLUMNS, i_args=NUMBERS), Call(IMAGE, [3, 2], COLUMNS, **WINDOW))],
        errors=[(Call(X, [2, 2], X), "the forward result and of grad must match")],
    ),
    Case(
        "col2im",
        reference=col2im,
        samples=col2im_samples,
        dtypes=("float32", "float64", "float16", "int32"),
        tolerance=1,
        numbered=[
            (Call(COLUMNS, i_args=[2, 1, 1, 0, 4, 3, 1, 1, 1]), Call(COLUMNS, [4, 3], **WINDOW))
        ],
        errors=[
            (Call(COLUMNS, [4]), "columns must have rank 4"),
            (Call(COLUMNS, [4, 3]), r"have \[2, 2\] windows, but columns has \[2, 3\]"),
        ],
    ),
    Case(
        "extract_image_patches",
        reference=extract_image_patches,
        numbered=[
            (
                Call(IMAGE, i_args=[3, 2, 2, 1, 1, 2, 1]),
                Call(IMAGE, kernel=(3, 2), strides=(2, 1), dilations=(1, 2), padding="same"),
            )
        ],
        samples=lambda make: [
            Call(image(make, spatial, 2, arguments), kernel=kernel, **arguments)
            for spatial, kernel, arguments in GEOMETRIES
        ],
        errors=[
            (Call(X, kernel=2), "x must have rank 3"),
            (Call(X[0, 0], kernel=()), "kernel must have an entry"),
        ],
    ),
    Case(
        "dilation2d",
        reference=dilation2d,
        numbered=[
            (Call(IMAGE, WEIGHTS, i_args=[1, 1, 2, 1, 1, 1, 1, 2, 1]), DILATED),
            (Call(IMAGE, WEIGHTS, [1, 2, 1, 1], [1, 1, 2, 1], i_args=[1]), DILATED),
        ],
        samples=lambda make: [
            Call(image(make, spatial, 2, arguments), make(*kernel, 2), **arguments)
            for spatial, kernel, arguments in GEOMETRIES
        ],
        tolerance=1,
        errors=[
            (Call(X, W), "x must have rank 5"),
            (Call(X, W[0], i_args=[1, 2]), "four rates and four steps"),
            (Call(X, W[:, :, 0, :1]), "the channels of x and weights must match"),
        ],
    ),
]
