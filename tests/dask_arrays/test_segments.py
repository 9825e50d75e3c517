import dask.array as da
import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.dask import partials
from tests.dask_arrays.support import assert_same, computed, cut, of_unknown_sizes

pytestmark = pytest.mark.slow

OPS = [op for op in sdops.list_ops() if op.partition("segment_")[2] in partials.NAMES]


def lazily(op, data, ids, *rest, rows=2):
    arrays = (da.from_array(np.asarray(each), rows) for each in (data, ids))
    return sdops.dask.execute(op, *arrays, *rest)


def assert_close(lazy, whole):
    (got,) = computed(lazy)
    assert (got.shape, got.dtype) == (whole.shape, whole.dtype)
    np.testing.assert_allclose(got, whole, rtol=1e-13)


@pytest.mark.parametrize("op", OPS)
def test_any_chunks_give_the_whole_result(op):
    """With ties, NaN, infinities, dropped rows, empty segments and sparse ids."""
    rng = np.random.default_rng(0)
    data = rng.integers(1, 9, (60, 3)) / 4
    data[[5, 20, 21, 40], [0, 1, 1, 2]] = np.nan, -np.inf, np.inf, -np.inf
    for choices in ([1, 2, 4, 5], [0, 3, 500]):
        ids, count = np.sort(rng.choice(choices, 60)), ()
        if op.startswith("unsorted"):
            ids, count = rng.choice([-3, *choices], 60), (max(choices) + 2,)
        whole = sdops.execute(op, data, ids, *count)
        assert_close(sdops.dask.execute(op, cut(data, rng), cut(ids, rng), *count), whole)
        assert_close(sdops.dask.execute(op, data, ids, *count, chunks=(3, 3)), whole)
    unknown = of_unknown_sizes(data, 25), of_unknown_sizes(ids, 25)
    assert_close(sdops.dask.execute(op, *unknown, *count), whole)
    empty = data[:0], ids[:0], *count
    assert_close(sdops.dask.execute(op, *empty), sdops.execute(op, *empty))


@pytest.mark.parametrize("reduction", ["sum", "argmax", "softmax"])
@pytest.mark.parametrize("shape", [(), (6, 5)])
def test_ids_of_other_ranks(reduction, shape):
    rng, op = np.random.default_rng(0), f"unsorted_segment_{reduction}"
    data, ids = rng.integers(0, 3, (*shape, 4)) / 1, np.asarray(rng.integers(-1, 3, shape))
    assert_close(lazily(op, data, ids, 4), sdops.execute(op, data, ids, 4))


def test_the_length_of_a_sorted_result_is_known_only_from_ids_at_hand():
    data, ids = da.ones((4, 3), chunks=2), np.array([0, 0, 2, 6])
    assert sdops.dask.execute("segment_sum", data, ids).shape == (7, 3)
    assert np.isnan(sdops.dask.execute("segment_sum", data, da.from_array(ids)).shape[0])
    count = da.from_array(ids).max() + 1
    assert sdops.dask.execute("unsorted_segment_sum", data, ids, count).shape == (7, 3)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
def test_no_chunks_result_is_rounded_or_overflows(name):
    dtype = dtypes.as_dtype(name)
    big = float(dtypes.finfo(dtype).max)
    top = 2 / float(dtypes.finfo(dtype).eps)  # Adding 1 to this changes nothing.
    data = np.array([big, big, -big, -big, top, 1, -top, 1], dtype)
    ids = [0, 0, 0, 0, 1, 1, 1, 1]
    assert_same(lazily("segment_sum", data, ids), np.array([0, 2], dtype))
    assert_same(lazily("segment_mean", data, ids), np.array([0, 0.5], dtype))


@pytest.mark.parametrize("dtype", dtypes.INTEGERS)
def test_integer_means_are_exact_and_truncated(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    segments = [[high] * 4 + [high - 1], [low] * 4 + [low + 1], [low, high, 0], [1, 2]]
    data = np.array([each for rows in segments for each in rows], dtype)
    ids = np.repeat(range(4), list(map(len, segments)))
    means = [abs(sum(x)) // len(x) * (-1 if sum(x) < 0 else 1) for x in segments]
    assert_same(lazily("segment_mean", data, ids), np.array(means, dtype))


@pytest.mark.parametrize("op", ["segment_sum", "segment_prod", "segment_min"])
def test_integers_wrap_as_on_one_machine(op):
    data, ids = np.arange(99, 120, 2, dtype="int8"), np.repeat([0, 2], [5, 6]).astype("uint8")
    assert_same(lazily(op, data, ids), sdops.execute(op, data, ids))


def test_a_product_survives_parts_that_overflow():
    data = [1e200, -1e200, 1e-200, 3e-200, 1e200, 1e200, 0, 1, np.inf, 1, 0, 1]
    assert_close(lazily("segment_prod", data, np.repeat([0, 1, 2], 4)), np.array([-3, 0, np.nan]))


def test_a_softmax_of_huge_or_masked_values():
    data, ids = [0, 1e300, 1e300, -np.inf, -np.inf], [0, 0, 0, 1, 1]
    assert_same(lazily("segment_softmax", data, ids), np.array([0, 0.5, 0.5, 0, 0]))


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([0, 0, 1, 2, 3, 2], r"must not decrease, got 2 after 3 at ids\[5\]"),
        ([0, 0, 1, 3, 2, 2], r"must not decrease, got 2 after 3 at ids\[4\]"),
        ([0] * 15 + [2, 1, 1], r"must not decrease, got 1 after 2 at ids\[16\]"),
        ([0, 0, 0, -1], r"must be 0 or more, got -1 at ids\[3\]"),
    ],
)
def test_ids_out_of_order(ids, message):
    with pytest.raises(sdops.SdopsError, match=f"^segment_sum: ids {message}$"):
        lazily("segment_sum", np.ones(len(ids)), ids).compute()


def test_a_fall_is_seen_across_an_empty_chunk():
    ids = da.from_array(np.array([0, 3, 2, 2]), ((2, 0, 2),))
    with pytest.raises(sdops.SdopsError, match=r"got 2 after 3 at ids\[2\]"):
        sdops.dask.execute("segment_max", np.ones(4), ids).compute()


def test_an_id_too_high():
    data, ids = np.ones(6), np.array([0, 1, 0, 1, 0, 7])
    with pytest.raises(sdops.SdopsError, match=r"got 7 at ids\[5\]$"):
        lazily("unsorted_segment_sum", data, ids, 2).compute()
    unknown = of_unknown_sizes(data, 2), of_unknown_sizes(ids, 2)
    with pytest.raises(sdops.SdopsError, match=r"ids\[1\] \(counting from .* chunk \[2\]\)"):
        sdops.dask.execute("unsorted_segment_sum", *unknown, 2).compute()
