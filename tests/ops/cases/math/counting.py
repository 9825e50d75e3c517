from fractions import Fraction

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case

VALUES = np.array([[1, 4, 1], [0, 2, 2]])


def bincount_samples(make):
    yield from (Call(VALUES), Call(VALUES[:0]), Call(VALUES.astype("uint8"), make(2, 3)))
    yield Call(VALUES, make(0), np.array(3))
    yield Call(VALUES, make(2, 3), np.array(4), per_row=True)
    yield Call(VALUES, make(0), np.array(6), per_row=True, binary=True)
    yield Call(VALUES, make(2, 3), np.array(0))


def bincount(values, weights=None, size=None, per_row=False, binary=False):
    size = values.astype(int).max(initial=-1) + 1 if size is None else size
    result = np.zeros((*(values.shape[:-1] if per_row else ()), size))
    for at in np.ndindex(values.shape):
        if values[at] < size:
            weighed = weights is not None and weights.size
            result[(*at[: result.ndim - 1], values[at])] += float(weights[at]) if weighed else 1
    return (result > 0 if binary else result).astype("int64" if weights is None else weights.dtype)


def counted(x, low, high, bins):
    """In exact arithmetic."""
    counts = np.zeros(bins, np.int64)
    for value in x.ravel().tolist():
        place = Fraction(min(max(value, low), high)) - Fraction(low)
        counts[min(place * bins // ((Fraction(high) - Fraction(low)) or 1), bins - 1)] += 1
    return counts


def histogram_samples(make):
    yield from (Call(make.array([1, 2, 1]), bins=4), Call(make.array(range(6)), bins=3))
    yield from (Call(make(5, 9), bins=7), Call(make(), bins=2), Call(make(0), bins=2))
    limits = dtypes.finfo(make.dtype) if make.is_float else np.iinfo(make.dtype)
    yield Call(np.array([limits.min, 1, limits.max], make.dtype), bins=3)
    if make.is_float:
        yield Call(np.array([0, limits.smallest_subnormal], make.dtype), bins=3)


def histogram(x, bins):
    values = x.ravel().tolist() or [0]
    return counted(x, min(values), max(values), bins)


def fixed_width_samples(make):
    yield Call(make(5, 9, high=12), make.array([1, 9]), np.array(4))
    yield Call(make(0), make.array([1, 9]), np.array(1), dtype="int32")
    if make.is_float:
        yield Call(make.array([-np.inf, np.inf, 0]), make.array([-1, 1]), np.array(3))


def confusion_samples(make):
    yield Call(VALUES, VALUES[::-1].astype(np.uint8))
    yield Call(np.array([1, 0, 1]), np.array([2, 0, 2]), make(3), classes=4)
    yield Call(VALUES[:0], VALUES[:0])


def confusion_matrix(labels, predictions, weights=None, classes=None):
    size = classes or max([-1, *labels.flat, *predictions.flat]) + 1
    cells = np.zeros((size, size), np.int64 if weights is None else weights.dtype)
    np.add.at(cells, (labels, predictions), 1 if weights is None else weights)
    return cells


CASES = [
    Case(
        "bincount",
        reference=bincount,
        samples=bincount_samples,
        dtypes=dtypes.REALS,
        numbered=[
            (Call(VALUES, i_args=[6]), np.array([1, 2, 2, 0, 1, 0])),
            (Call(VALUES, i_args=[0, 2, 5]), np.float32([1, 2])),
            (Call(VALUES, 1, 9, i_args=[]), np.array([1, 2, 2, 0, 1])),
            (Call(VALUES, VALUES / 2, 3, 3, i_args=[]), np.array([0.0, 1, 2])),
            (Call(VALUES[:0], i_args=[1]), np.array([0])),
        ],
        errors=[
            (Call([1, -1]), r"must be 0 or more, got -1 at values\[1\]"),
            (Call([1, 1], [0.5]), "weights must be empty or have the shape of values"),
            (Call([1], size=-1), "size must not be negative"),
        ],
        tolerance=1,
    ),
    Case(
        "histogram",
        reference=histogram,
        samples=histogram_samples,
        numbered=[(Call(VALUES, i_args=[2]), Call(VALUES, bins=2))],
        errors=[
            (Call([1, np.nan], bins=2), r"x must be finite, got nan at x\[1\]"),
            (Call([np.inf], bins=2), "x must be finite"),
            (Call([1], bins=0), "bins must be 1 or more"),
        ],
    ),
    Case(
        "histogram_fixed_width",
        reference=lambda x, limits, bins, dtype="int64": counted(
            x, *limits.tolist(), int(bins)
        ).astype(dtype),
        samples=fixed_width_samples,
        numbered=[
            (Call([1], [[0, 3]], i_args=[]), Call([1], [0, 3], 100)),
            (Call([1], [0, 3], i_args=[2], d_args=[9]), Call([1], [0, 3], 2, dtype="int32")),
        ],
        errors=[
            (Call([np.nan], [0, 1], 2), "x must be a number"),
            (Call([1], [1, 1], 2), r"limits must be finite and rise, got \[1, 1\]"),
            (Call([1], [0, 1, 2], 2), "shape of limits"),
            (Call([1], [0, 1], 0), "bins must be 1 or more"),
        ],
    ),
    Case(
        "confusion_matrix",
        reference=confusion_matrix,
        samples=confusion_samples,
        numbered=[
            (Call([[1.0]], [[0.0]], [[3.0]], i_args=[2]), np.array([[0, 0], [3, 0]])),
            (Call([0, 0], [0, 0], d_args=[5]), np.float32([[2]])),
        ],
        errors=[
            (Call([0], [0, 1]), "labels and predictions must match"),
            (Call([0], [0], [1, 2]), "labels and weights must match"),
            (Call([-1], [0]), "labels must be 0 or more"),
            (Call([0], [2], classes=2), r"predictions must be in \[0, 2\)"),
            (Call([0], [0], classes=-1), "classes must not be negative"),
        ],
        dtypes=("float32", "float64", "int32"),
        tolerance=1,
    ),
]
