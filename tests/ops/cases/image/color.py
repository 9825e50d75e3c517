import colorsys
import itertools

import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import in_double

X = np.linspace(0, 1, 27, dtype=np.float32).reshape(3, 3, 3)
BOXES = np.zeros((1, 1, 4), np.float32)


def by_pixel(function):
    @in_double
    def reference(image, *amount, axis=-1):
        if not image.size:
            return image
        return np.apply_along_axis(lambda pixel: function(*pixel, *amount), axis, image)

    return reference


def turn(r, g, b, delta):
    h, s, v = colorsys.rgb_to_hsv(r, g, b)
    return colorsys.hsv_to_rgb((h + delta) % 1, s, v)


def saturate(r, g, b, factor):
    h, s, v = colorsys.rgb_to_hsv(r, g, b)
    return colorsys.hsv_to_rgb(h, min(max(s * factor, 0), 1), v)


def color_case(op, function, amounts=((),), errors=()):
    def samples(make):
        for amount in amounts:
            extra = [make.array(each) for each in amount]
            yield Call(make(4, 5, 3, low=0, high=1), *extra)
            yield Call(make(2, 3, 4, low=0, high=1), *extra, axis=1)
            yield Call(make.array([list(itertools.product([0, 0.25, 1], repeat=3))]), *extra)
            yield Call(make(0, 2, 3), *extra)
        if not amounts[0]:
            yield Call(make(3, low=0, high=1))

    amount = amounts[0]
    by_number = Call(X, i_args=[0], t_args=amount)
    errors = [
        (Call(X[..., :2], *amount), r"3 channels along axis 2, got shape \[3, 3, 2\]"),
        (Call(X, *amount, axis=3), "axis 3 is out of range"),
        *errors,
    ]
    numbered = [(by_number, Call(X, *amount, axis=0))]
    return Case(op, by_pixel(function), samples, errors, numbered, tolerance=1)


@in_double
def adjust_contrast(image, factor):
    mean = image.mean((-3, -2), keepdims=True) if image.size else 0
    return mean + (image - mean) * factor


def drawing_samples(make):
    boxes = np.array(
        [[[0.1, 0.2, 0.8, 0.9], [-0.5, 0.4, 0.5, 1.5], [0.9, 0, 0.1, 1], [2, 0, 3, 1]]]
    )
    yield Call(make(1, 7, 9, 3), boxes, make(3, 4))
    yield Call(make(2, 7, 9, 1), boxes.reshape(2, 2, 4))
    yield Call(make(1, 7, 9, 4), boxes[:, :2])
    yield Call(make(1, 0, 9, 3), boxes)


def draw_bounding_boxes(images, boxes, colors=None):
    _, height, width, channels = images.shape
    if colors is None:
        colors = np.array([[1]] if channels == 1 else [[1, 1, 0, 1], [0, 0, 1, 1]])
    drawn = images.copy()
    for member, y, x, number in np.ndindex(*images.shape[:3], boxes.shape[1]):
        top, left, bottom, right = np.trunc(boxes[member, number] * ([height - 1, width - 1] * 2))
        if top <= y <= bottom and left <= x <= right and (y in (top, bottom) or x in (left, right)):
            drawn[member, y, x] = colors[number % len(colors), :channels]
    return drawn


# The published matrices, from RGB.
YUV = np.array(
    [
        [0.299, 0.587, 0.114],
        [-0.14714119, -0.28886916, 0.43601035],
        [0.61497538, -0.51496512, -0.10001026],
    ]
)
YIQ = np.array([YUV[0], [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]])
# And back. They are inverses only to the digits that are given.
FROM_YUV = np.array([[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]])
FROM_YIQ = np.array(
    [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]]
)


def matrix_case(op, matrix, dtypes=("float32", "float64")):
    def reference(image, axis=-1):
        mixed = np.moveaxis(image, axis, -1) @ np.transpose(matrix)
        return np.moveaxis(mixed, -1, axis).astype(image.dtype)

    return Case(
        op,
        reference,
        lambda make: [Call(make(2, 3, 2, high=99), axis=1), Call(make(3)), Call(make(0, 3))],
        errors=[(Call(X[..., :2]), "3 channels along axis 2")],
        numbered=[(Call(X, i_args=[0]), Call(X, axis=0))],
        dtypes=dtypes,
        tolerance=4,
    )


CASES = [
    matrix_case("rgb_to_yuv", YUV),
    matrix_case("yuv_to_rgb", FROM_YUV),
    matrix_case("rgb_to_yiq", YIQ),
    matrix_case("yiq_to_rgb", FROM_YIQ),
    matrix_case("rgb_to_grs", [[0.2989, 0.587, 0.114]], ("float32", "float64", "uint8")),
    color_case("rgb_to_hsv", colorsys.rgb_to_hsv),
    color_case("hsv_to_rgb", colorsys.hsv_to_rgb),
    color_case(
        "adjust_hue",
        turn,
        [(0.3,), (-1,)],
        [
            (Call(X, 1.5), r"delta must be in \[-1, 1\], got 1.5"),
            (Call(X, np.nan), "got nan"),
            (Call(X[0], 0.5), "image must have rank 3 or more"),
        ],
    ),
    color_case(
        "adjust_saturation",
        saturate,
        [(0.5,), (3,), (-1,)],
        [(Call(X, [1, 2]), "factor must be a scalar")],
    ),
    Case(
        "adjust_contrast",
        reference=adjust_contrast,
        samples=lambda make: [
            Call(make(2, 3, 4, 2), make.array(1.5)),
            Call(make(3, 4, 1), make.array(0)),
            Call(make(0, 4, 1), make.array(2)),
        ],
        tolerance=1,
        numbered=[(Call(X, t_args=[2]), Call(X, 2))],
        errors=[(Call(X[0], 2), "image must have rank 3 or more")],
    ),
    Case(
        "draw_bounding_boxes",
        reference=draw_bounding_boxes,
        samples=drawing_samples,
        errors=[
            (Call(X[None, ..., :2], BOXES), "images must have 1, 3 or 4 channels, got 2"),
            (Call(X[:, None], BOXES), "the batches of images and boxes must match"),
            (Call(X[None], BOXES + np.nan), "boxes must be finite, got nan"),
            (Call(X[None], BOXES, [[1.0, 0]]), "colors must have 3 columns, got 2"),
        ],
    ),
]
