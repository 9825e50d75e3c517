"""`sort` and `argsort` on every path, bit for bit beside NumPy's stable sort."""

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from tests.kernels.support import on_any_threads
from tests.random.support import assert_same_bits

DTYPES = dtypes.BOOL + dtypes.REALS


def awkward_values(name, shape):
    """Yields arrays of any bits (so of every NaN), of a few extremes, and of close neighbours."""
    rng, dtype = np.random.default_rng(0), dtypes.as_dtype(name)
    if name == "bool":
        yield rng.random(shape) < 0.5
        return
    unsigned, top = np.dtype(f"u{dtype.itemsize}"), 2 ** (8 * dtype.itemsize - 1)
    bits = rng.integers(0, 2 * top, shape, unsigned)
    extremes = np.array([0, 1, top - 1, top, top + 1, 2 * top - 1], unsigned)
    yield bits.view(dtype)
    yield rng.choice(extremes, shape).view(dtype)
    yield (bits & (top | top // 4 | 31)).view(dtype)
    yield (bits & 63).view(dtype)


def expected(x, axis, descending):
    """Returns the sorted array and its indices."""
    with np.errstate(invalid="ignore"):
        wide = x.astype(dtypes.working_dtype(x.dtype))
    order = np.argsort(np.flip(wide, axis) if descending else wide, axis, kind="stable")
    order = x.shape[axis] - 1 - np.flip(order, axis) if descending else order
    return np.take_along_axis(x, order, axis), order


def assert_sorts(run, name, shape, axis):
    for x in awkward_values(name, shape):
        for descending in (False, True):
            for op, want in zip(("sort", "argsort"), expected(x, axis, descending), strict=True):
                assert_same_bits(run(op, x, axis=axis, descending=descending), want)


@pytest.mark.parametrize("name", DTYPES)
def test_ties_zeros_and_nans_keep_their_order_and_bits(name):
    for shape, axis in [((99,), 0), ((2, 600), 1), ((3, 40, 7), 1), ((300, 1), 1), ((5, 70), 0)]:
        assert_sorts(sdops.execute, name, shape, axis)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uint8", "bfloat16", "float32", "int64", "float64"])
def test_large_arrays_on_any_threads(name):
    for shape, axis in [((270_001,), 0), ((700, 101), 0)]:
        assert_sorts(on_any_threads, name, shape, axis)
