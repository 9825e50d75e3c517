import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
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


CASES = [
    Case(
        "extract_image_patches",
        reference=extract_image_patches,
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
        samples=lambda make: [
            Call(image(make, spatial, 2, arguments), make(*kernel, 2), **arguments)
            for spatial, kernel, arguments in GEOMETRIES
        ],
        tolerance=1,
        errors=[
            (Call(X, W), "x must have rank 5"),
            (Call(X, W[:, :, 0, :1]), "the channels of x and weights must match"),
        ],
    ),
]
