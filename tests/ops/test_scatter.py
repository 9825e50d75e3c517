"""What the scatter ops promise beyond their cases."""

import math
import tracemalloc

import numpy as np
import pytest

import sdops
from sdops.helpers.cpu import pool


@pytest.mark.slow
@pytest.mark.parametrize("op", ["scatter_add", "scatter_mul", "scatter_upd"])
@pytest.mark.parametrize("rows", [3, 50_000])
def test_the_bits_are_the_same_on_any_thread_count(op, rows):
    rng = np.random.default_rng(0)
    ref, indices = np.ones((rows, 4), np.float32), rng.integers(0, rows, 400_000)
    updates = np.float32(rng.normal(1, 1e-3, (len(indices), 4)))
    before, results = pool.get_num_threads(), set()
    try:
        for threads in (1, 2, 5, 2):
            sdops.set_num_threads(threads)
            results.add(sdops.execute(op, ref, indices, updates).tobytes())
    finally:
        sdops.set_num_threads(before)
    assert len(results) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "count"), [("float16", 2**14), ("float32", 10**6), ("float64", 10**6)]
)
def test_many_duplicates_are_summed_accurately(dtype, count):
    updates = np.full(count, 0.1, dtype)
    got = sdops.execute("scatter_add", np.ones(2, dtype), np.ones(count, int), updates)
    want = math.fsum([1, *updates.tolist()])
    np.testing.assert_allclose(got, np.array([1, want]), rtol=np.finfo(dtype).eps)


@pytest.mark.parametrize("rows", [100, 10**6])
def test_the_last_of_many_duplicates_wins(rows):
    indices = np.random.default_rng(0).integers(0, 50, 5000)
    got = sdops.execute("scatter_upd", np.full(rows, -1), indices, np.arange(5000))
    last = {index: at for at, index in enumerate(indices.tolist())}
    assert got[:100].tolist() == [last.get(row, -1) for row in range(100)]


def test_integers_are_truncated_at_each_division():
    got = sdops.execute(
        "scatter_div", [7, -7, 100], [0, 0, 1, 1, 2, 2], [2, -2, 2, 3, 2**40, 2**40]
    )
    assert got.tolist() == [-1, -1, 0]


def test_in_place_needs_memory_only_for_the_updates():
    ref = np.zeros((10**6, 2), np.float32)
    arguments = "scatter_add", ref, [5, 9, 5], np.ones((3, 2), np.float32)
    sdops.execute(*arguments, out=ref)
    tracemalloc.start()
    try:
        sdops.execute(*arguments, out=ref)
        assert tracemalloc.get_traced_memory()[1] < ref.nbytes / 50
    finally:
        tracemalloc.stop()
    assert (ref[5, 0], ref[9, 1], ref.sum()) == (4, 2, 12)


def test_updates_may_be_the_array_that_is_written():
    x = np.array([1, 2, 0])
    assert sdops.execute("scatter_add", x, x, x, out=x).tolist() == [1, 3, 2]


def test_an_error_leaves_ref_intact():
    ref = np.array([8, 8])
    for indices, updates in (([0, 2], [2, 2]), ([0, 1], [2, 0])):
        with pytest.raises(sdops.SdopsError):
            sdops.execute("scatter_div", ref, indices, updates, out=ref)
    assert ref.tolist() == [8, 8]


def test_scatter_update_takes_the_axes_that_a_slice_spans():
    x, updates = [[1, 2], [3, 4]], [[10, 20], [30, 40]]
    by_axis = [
        sdops.execute("scatterupdate", x, updates, i_args=[6, 1, axis, 2, 1, 0]) for axis in (1, 0)
    ]
    assert np.array_equal(by_axis, [[[30, 40], [10, 20]], [[20, 10], [40, 30]]])
