"""The scatter kernel on calls large enough for threads, spills and a first reduction."""

import numpy as np
import pytest

import sdops
from tests.kernels.support import on_any_threads

pytestmark = pytest.mark.slow
UFUNCS = {"add": np.add, "sub": np.subtract, "max": np.maximum, "min": np.minimum}
# The rows of ref, their width and the number of updates.
SHAPES = {
    "sparse": (100_000, 1, 200_000),
    "several each": (50_021, 1, 200_003),
    "crowded": (301, 1, 200_000),
    "rows": (5000, 19, 12_000),
    "wide": (40, 1030, 900),
}
each_shape = pytest.mark.parametrize("shape", SHAPES)


def problem(shape, dtype=np.float32):
    """Small whole numbers, whose sums are exact. Row 3 gets half the updates, and row 0 none."""
    (rows, width, count), rng = SHAPES[shape], np.random.default_rng(0)
    indices = np.where(rng.random(count) < 0.5, 3, rng.integers(1, rows, count))
    ref, updates = (rng.integers(-9, 9, (size, width)).astype(dtype) for size in (rows, count))
    return ref, indices, updates


@each_shape
@pytest.mark.parametrize("how", UFUNCS)
def test_values(shape, how):
    ref, indices, updates = problem(shape)
    ref[0], ref[1], updates[5] = {"max": -np.inf, "min": np.inf}.get(how, -0.0), np.nan, np.inf
    want = ref.copy()
    with np.errstate(invalid="ignore"):
        UFUNCS[how].at(want, indices, updates)
    got = on_any_threads(f"scatter_{how}", ref, indices, updates)
    np.testing.assert_array_equal(got, want)
    assert got[0].tobytes() == ref[0].tobytes()
    sdops.execute(f"scatter_{how}", ref, indices, updates, out=ref)
    np.testing.assert_array_equal(ref, want)


@pytest.mark.parametrize("how", ["sub", "min"])
def test_crowded_integers(how):
    ref, indices, updates = problem("crowded", np.int8)
    want = ref.copy()
    UFUNCS[how].at(want, indices, updates)
    np.testing.assert_array_equal(sdops.execute(f"scatter_{how}", ref, indices, updates), want)


@each_shape
@pytest.mark.parametrize("bad", [-1, 2**40])
def test_a_late_bad_index_is_named_and_spoils_nothing(shape, bad):
    ref, indices, updates = problem(shape)
    before, indices[-2] = ref.copy(), bad
    for out in (None, ref):
        with pytest.raises(sdops.SdopsError, match=rf"got {bad} at indices\[{len(indices) - 2}\]"):
            sdops.execute("scatter_add", ref, indices, updates, out=out)
    np.testing.assert_array_equal(ref, before)


@pytest.mark.parametrize("rows", [10**6, 10**5])
def test_one_crowded_row_of_a_large_table_stays_accurate(rows):
    updates = np.full((10**6, 1), 0.1, np.float32)
    got = sdops.execute("scatter_add", np.ones((rows, 1), np.float32), np.full(10**6, 7), updates)
    # Plain addition is off by 1%.
    np.testing.assert_allclose(got[7], 1 + updates.sum(dtype=float), rtol=3e-6)


def test_the_lowest_integer_over_minus_one_wraps():
    assert sdops.execute("scatter_div", [-(2**63)], [0], [-1]).tolist() == [-(2**63)]
