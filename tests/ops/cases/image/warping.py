import numpy as np
from scipy import ndimage

from sdops.core import dtypes
from tests.ops.case import Call, Case

X = np.arange(12, dtype=np.float32).reshape(1, 3, 4, 1)
BOX = np.float32([[0, 0, 2, 1]])
IDENTITY = np.float32([[1, 0, 0, 0, 1, 0, 0, 0]])
DTYPES = (*dtypes.FLOATS, "uint8", "int32")
MODES = {
    "constant": "grid-constant",
    "nearest": "nearest",
    "reflect": "reflect",
    "wrap": "grid-wrap",
}


def sample(image, points, method, mode, fill):
    order = int(method == "linear")
    planes = np.moveaxis(image.astype(float), -1, 0)
    return np.dstack(
        [
            ndimage.map_coordinates(each, points, order=order, mode=mode, cval=fill)
            for each in planes
        ]
    )


def crop_samples(make):
    images, boxes = make(2, 5, 6, 2), np.array([[0, 0, 1, 1], [0.9, -0.23, 0.13, 0.72]])
    yield Call(images, boxes, np.array([1, 0]), np.array([3, 5]))
    yield Call(images, boxes, np.uint8([1, 1]), np.array([1, 4]), method="nearest", fill_value=9)
    yield Call(images, boxes[:0], np.zeros(0, int), np.array([3, 4]))


def crop_and_resize(images, boxes, box_indices, size, method="linear", fill_value=0):
    crops = np.zeros((len(boxes), *size, images.shape[-1]))
    for crop, box, member in zip(crops, boxes, box_indices, strict=True):
        lines = [
            (np.linspace(*ends, count) if count > 1 else [ends.mean()]) * np.array(n - 1)
            for ends, count, n in zip(box.reshape(2, 2).T, size, images.shape[1:3], strict=True)
        ]
        points = np.meshgrid(*lines, indexing="ij")
        crop[...] = sample(images[member], points, method, "constant", fill_value)
    return crops.astype(images.dtype if dtypes.is_float(images.dtype) else "float32")


def transform_samples(make):
    images, size = make(2, 5, 6, 2), np.array([4, 7])
    # Eighths blend exactly, so that integers are rounded alike.
    affine = np.array([[1, 0.25, -2.125, -0.5, 1, 1.375, 0, 0], [0, -1, 7.25, 1, 0, -1.75, 0, 0]])
    for border in ("constant", "nearest", "reflect"):
        yield Call(images, affine, size, make.array(2), border=border)
    yield Call(images, np.array([[1.0, 0, 2, 0, 1, -2, 0, 0]]), size, border="wrap")
    yield Call(images, np.array([[1, 0.1, 0.2, 0, 1.1, 0.1, 0.03, 0.1]]), size, method="nearest")
    yield Call(images[:0], affine[:1], size)


def projective_transform(images, transforms, size, fill=0, method="linear", border="constant"):
    warped = np.zeros((len(images), *size, images.shape[-1]))
    y, x = np.indices(size)
    for at, image in enumerate(images):
        matrix = np.append(transforms[at % len(transforms)], 1).reshape(3, 3)
        across, down, k = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)
        warped[at] = sample(image, [down / k, across / k], method, MODES[border], float(fill))
    return warped.astype(images.dtype)


RAMP = np.arange(12, dtype=np.float32).reshape(1, 3, 4, 1)

CASES = [
    Case(
        "crop_and_resize",
        reference=crop_and_resize,
        samples=crop_samples,
        dtypes=DTYPES,
        tolerance=1,
        numbered=[
            (Call(X, BOX, [0], [2, 2], t_args=[7]), Call(X, BOX, [0], [2, 2], fill_value=7)),
            (
                Call(RAMP, BOX, [0, 5], [2, 2], i_args=[1]),
                Call(RAMP, BOX, [0], [2, 2], method="nearest"),
            ),
            (Call(RAMP, BOX, [1], [2, 2], i_args=[]), np.zeros((1, 2, 2, 1), np.float32)),
        ],
        errors=[
            (Call(X, BOX, [1], [2, 2]), r"box_indices must be in \[0, 1\), got 1"),
            (Call(X, BOX, [-1], [2, 2]), r"box_indices must be in \[0, 1\), got -1"),
            (Call(X, BOX + np.inf, [0], [2, 2]), "boxes must be finite, got inf"),
            (Call(X, BOX[:, :3], [0], [2, 2]), "boxes must have a last size of 4"),
            (Call(X, BOX, [0, 0], [2, 2]), "numbers of boxes and box_indices must match"),
            (Call(X[:, :0], BOX, [0], [2, 2]), "images must have pixels"),
        ],
    ),
    Case(
        "projective_transform",
        reference=projective_transform,
        samples=transform_samples,
        dtypes=DTYPES,
        tolerance=1,
        errors=[
            (
                Call(X, IDENTITY.repeat(2, 0), [2, 2]),
                "transforms must have one row or one each, got 2 for 1",
            ),
            (Call(X, BOX, [2, 2]), "transforms must have a last size of 8"),
            (Call(X, IDENTITY, [2, 2], [1, 2]), "fill_value must have rank 0"),
        ],
    ),
]
