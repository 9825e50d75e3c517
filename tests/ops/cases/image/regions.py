import itertools
import math
from fractions import Fraction

import numpy as np

from tests.ops.case import Call, Case

X = np.zeros((1, 3, 4, 2), np.float32)
BOX = np.array([[0, 0, 2, 1]])
MEMBERS = np.array([1, 0, 1, 0])


def align_samples(make):
    images, size = make(2, 6, 7, 2), np.array([2, 3])
    boxes = np.array([[0, 0, 5, 6], [-2.3, 1.2, 3.4, 9.1], [2, 2.5, 2.25, 2.5], [4, 1, 1, 3.5]])
    yield Call(images, boxes, MEMBERS, size)
    yield Call(images, boxes, MEMBERS, size, samples=2, min_extent=1.0)
    yield Call(images, boxes, MEMBERS, size, reduction="max_term", channels_first=True)
    yield Call(images, boxes[:0], MEMBERS[:0], size)


def terms(plane, y, x):
    """The four weighted pixels of one point."""
    if not (-1 <= y <= plane.shape[0] and -1 <= x <= plane.shape[1]):
        return [0.0]
    y, x = np.clip([y, x], 0, np.subtract(plane.shape, 1))
    padded = np.pad(plane, (0, 1), "edge")
    corners = itertools.product((int(y), int(y) + 1), (int(x), int(x) + 1))
    return [padded[i, j] * (1 - abs(y - i)) * (1 - abs(x - j)) for i, j in corners]


def by_bins(images, boxes, box_indices, size, channels_first, pool):
    planes = (images if channels_first else np.moveaxis(images, -1, 1)).astype(float)
    y = np.zeros((len(boxes), planes.shape[1], *size))
    for box, channel, *place in np.ndindex(y.shape):
        y[box, channel, *place] = pool(planes[box_indices[box], channel], boxes[box], place)
    return (y if channels_first else np.moveaxis(y, 1, -1)).astype(images.dtype)


def roi_align(*inputs, samples=None, reduction="mean", min_extent=0, channels_first=False):
    def pool(plane, box, place):
        steps = np.maximum(box[2:] - box[:2], min_extent or -np.inf) / inputs[3]
        counts = [samples or math.ceil(step) for step in steps]
        lines = [
            [start + step * (at + (each + 0.5) / count) for each in range(count)]
            for start, step, at, count in zip(box, steps, place, counts, strict=False)
        ]
        points = [terms(plane, *point) for point in itertools.product(*lines)] or [[0.0]]
        return np.mean(list(map(sum, points))) if reduction == "mean" else max(map(max, points))

    return by_bins(*inputs, channels_first, pool)


def max_samples(make):
    images, size = make(2, 6, 7, 2), np.array([2, 3])
    boxes = np.array([[0, 0, 5, 6], [-4, 1, 3, 12], [2, 2, 2, 2], [4, 1, 1, 4]])
    yield Call(images, boxes, MEMBERS, size)
    yield Call(images, boxes, MEMBERS, size, channels_first=True)
    yield Call(images, boxes[:0], MEMBERS[:0], size)


def roi_max_pool(*inputs, channels_first=False):
    def pool(plane, box, place):
        def touches(axis, pixel):
            step = Fraction(max(int(box[axis + 2] - box[axis]) + 1, 1), int(inputs[3][axis]))
            low = int(box[axis]) + step * place[axis]
            return low < pixel + 1 and pixel < low + step

        within = [
            plane[i, j] for i, j in np.ndindex(plane.shape) if touches(0, i) and touches(1, j)
        ]
        return max(within, default=0)

    return by_bins(*inputs, channels_first, pool)


def errors(box):
    return [
        (Call(X, box, [1], [2, 2]), r"box_indices must be in \[0, 1\), got 1"),
        (Call(X, box[:, :3], [0], [2, 2]), "boxes must have a last size of 4"),
        (Call(X, box, [0, 0], [2, 2]), "numbers of boxes and box_indices must match"),
        (Call(X[:, :0], box, [0], [2, 2]), "images must have pixels"),
    ]


CASES = [
    Case(
        "roi_align",
        reference=roi_align,
        samples=align_samples,
        tolerance=2,
        errors=[
            *errors(BOX * 1.0),
            (Call(X, BOX + np.inf, [0], [2, 2]), "boxes must be finite"),
            (Call(X, BOX * 1e12, [0], [2, 2]), "too many points"),
            (Call(X, BOX * 1.0, [0], [2, 2], samples=0), "samples must be from 1"),
        ],
    ),
    Case("roi_max_pool", reference=roi_max_pool, samples=max_samples, errors=errors(BOX)),
]
