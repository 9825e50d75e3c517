"""Large segment problems, and references that are quick enough for them."""

from typing import NamedTuple

import numpy as np

import sdops
from sdops.core import dtypes


class Shape(NamedTuple):
    rows: int
    width: int
    segments: int
    pattern: str = "even"

    def __str__(self):
        return f"{self.rows}x{self.width}-into-{self.segments}-{self.pattern}"


FEW_SCALARS = Shape(300_007, 1, 5)
MANY_SCALARS = Shape(300_007, 1, 200_003, "skewed")
FEW_ROWS = Shape(20_011, 19, 37, "skewed")
MANY_ROWS = Shape(20_011, 19, 15_013, "skewed")
WIDE = Shape(301, 1031, 11)
MANY_WIDE = Shape(301, 2053, 290, "skewed")
MAIN_SHAPES = [FEW_SCALARS, MANY_SCALARS, FEW_ROWS, MANY_ROWS, WIDE, MANY_WIDE]


def make_ids(rng, shape, ordered):
    """Unsorted ids drop a few rows. Sorted ones end in the last segment."""
    ids = rng.integers(shape.segments, size=shape.rows, dtype=np.int32)
    if shape.pattern == "skewed":
        ids[rng.random(shape.rows) < 0.5] = shape.segments // 3
        ids[rng.random(shape.rows) < 0.05] = shape.segments - 1
    elif shape.pattern == "gaps":
        ids = rng.choice(ids[:9], shape.rows)
    elif shape.pattern == "equal":
        ids = (np.arange(shape.rows) * shape.segments // shape.rows).astype(np.int32)
    if ordered:
        ids.sort()
        ids[-1] = shape.segments - 1
    else:
        ids[rng.random(shape.rows) < 0.01] = -1
    return ids


def make_data(rng, shape, reduction, dtype):
    """Values with many ties, whose sums and products are exact in any order."""
    size, dtype = (shape.rows, shape.width), dtypes.as_dtype(dtype)
    if reduction != "prod":
        return rng.integers(-50, 50, size, np.int8).astype(dtype)
    if dtypes.is_integer(dtype):
        return (2 * rng.integers(-3, 3, size, np.int8) + 1).astype(dtype)
    data = (2 * rng.integers(2, size=size, dtype=np.int8) - 1).astype(dtype)
    for factor in (2, 0.5, 2, 0.5, 0):
        data.flat[rng.integers(data.size, size=shape.width)] = factor
    return data


def op_name(reduction, ordered):
    return f"{'' if ordered else 'unsorted_'}segment_{reduction}"


def reduce(reduction, ordered, data, ids, segments, execute=sdops.execute):
    return execute(op_name(reduction, ordered), data, ids, *([] if ordered else [segments]))


def widened(data):
    if not dtypes.is_integer(data.dtype):
        return data.astype(np.float64)
    return data.astype(np.uint64 if data.dtype.kind == "u" else np.int64)


def fold(ufunc, values, ids, segments, empty=0):
    order = np.flatnonzero(ids >= 0)
    order = order[np.argsort(ids[order], kind="stable")]
    present, starts = np.unique(ids[order], return_index=True)
    result = np.full((segments, values.shape[1]), empty, values.dtype)
    result[present] = ufunc.reduceat(values[order], starts)
    return result


def divisors(reduction, ids, segments):
    counts = np.maximum(np.bincount(ids[ids >= 0], minlength=segments), 1)[:, None]
    return {"sum": 1, "mean": counts, "sqrt_n": np.sqrt(counts)}[reduction]


def expected(reduction, ordered, data, ids, segments):
    values = widened(data)
    if reduction == "prod":
        return fold(np.multiply, values, ids, segments, 1).astype(data.dtype)
    if reduction in ("max", "min"):
        limits = (np.iinfo if dtypes.is_integer(data.dtype) else dtypes.finfo)(data.dtype)
        ufunc, empty = (np.maximum, limits.min) if reduction == "max" else (np.minimum, limits.max)
        return fold(ufunc, values, ids, segments, 0 if ordered else empty).astype(data.dtype)
    totals = fold(np.add, values, ids, segments)
    result = totals if reduction == "sum" else totals / divisors(reduction, ids, segments)
    return result.astype(data.dtype)


def expected_gradient(reduction, data, ids, grad):
    values, segments = widened(data), len(grad)

    def of_own_segment(ufunc, values):
        return fold(ufunc, values, ids, segments)[ids]

    if reduction == "prod":
        zero = (values == 0).astype(int)
        factors = values + zero
        others = of_own_segment(np.multiply, factors) / factors
        result = widened(grad)[ids] * others * (of_own_segment(np.add, zero) == zero)
    elif reduction in ("max", "min"):
        ties = values == of_own_segment(np.maximum if reduction == "max" else np.minimum, values)
        result = widened(grad)[ids] * ties / np.maximum(of_own_segment(np.add, 1 * ties), 1)
    else:
        result = (widened(grad) / divisors(reduction, ids, segments))[ids]
    return np.where(ids[:, None] < 0, 0, result).astype(data.dtype)
