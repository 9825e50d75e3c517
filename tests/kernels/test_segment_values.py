"""Accuracy, the limits of each dtype, and the edge cases of the segment ops."""

import itertools
import math
import os

import mpmath
import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from tests.kernels.segments import op_name, reduce
from tests.kernels.support import digest

INF, NAN = math.inf, math.nan
slow = pytest.mark.slow
each_order = pytest.mark.parametrize("ordered", [True, False], ids=["sorted", "unsorted"])
# Sorted; unsorted into a small table; unsorted into a table too large for wide accumulators.
each_path = pytest.mark.parametrize(
    ("ordered", "count"), [(True, 1), (False, 1), (False, 2**17)], ids=["sorted", "few", "many"]
)


def one_segment(reduction, data, ordered, count=1):
    return reduce(reduction, ordered, data, np.zeros(len(data), np.int32), count)[0]


def one_gradient(reduction, data, ordered, grad=1):
    grad = np.full((1, *data.shape[1:]), grad, data.dtype)
    ids = np.zeros(len(data), np.int32)
    return sdops.execute(op_name(reduction, ordered) + "_bp", data, ids, grad)[0]


@slow
@each_path
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("rows", "width"), [(2_000_003, 1), (200_003, 5)])
def test_long_sums_stay_accurate(ordered, count, dtype, rows, width):
    rng = np.random.default_rng(0)
    # A constant rounds the same way at every step, which is the worst case.
    for data in (rng.random((rows, width), dtype), np.full((rows, width), 0.1, dtype)):
        want = np.array([math.fsum(column.tolist()) for column in data.T])
        # Many segments are summed in runs of 256 rows, each step rounding by at most eps / 2.
        bound = np.finfo(dtype).eps * (1 if count == 1 else 64)
        for reduction, divisor in (("sum", 1), ("mean", rows)):
            got = one_segment(reduction, data, ordered, count)
            np.testing.assert_allclose(got, want / divisor, rtol=bound, atol=0)


@each_path
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=slow)])
@pytest.mark.parametrize(
    ("specials", "want"), [([INF], INF), ([-INF, -INF], -INF), ([INF, -INF], NAN), ([NAN], NAN)]
)
def test_inf_and_nan_survive_a_long_sum(ordered, count, dtype, specials, want):
    data = np.ones(140_000, dtype)
    data[[5, -5][: len(specials)]] = specials
    np.testing.assert_equal(one_segment("sum", data, ordered, count), want)


@each_path
def test_a_float32_mean_does_not_overflow_on_the_way(ordered, count):
    data = np.float32([3e38, 3e38])
    assert one_segment("mean", data, ordered, count) == data[0]


@each_order
def test_a_float64_product_of_balanced_factors_does_not_overflow_on_the_way(ordered):
    assert one_segment("prod", np.tile([2.0**200, 2.0**-200], 16), ordered) == 1


@slow
@each_order
def test_a_leading_zero_makes_a_long_product_zero(ordered):
    data = np.full(140_000, 2, np.float32)
    data[0] = 0
    assert one_segment("prod", data, ordered) == 0


@slow
@each_order
def test_a_product_that_overflows_leaves_the_other_segments_right(ordered):
    factors = [[1e300, 1e300, -1e-300], [1e300, 1e300, -1], [0, INF, 1], [3, -5, 0.5], [2, NAN, 0]]
    ids = np.int32([0, 1, 2, 4, 5]).repeat(3)
    got = reduce("prod", ordered, np.ravel(factors), ids, 6)
    np.testing.assert_allclose(got, [-1e300, -INF, NAN, 1, -7.5, NAN], rtol=1e-15)


@slow
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_integer_means_are_exact_at_the_limits(dtype):
    rng, low, high = np.random.default_rng(0), np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = np.array([low, low + 1, 0, 1, high - 1, high, -1 if low else 2], dtype)
    groups = [list(each) for n in (1, 2, 3) for each in itertools.product(edges.tolist(), repeat=n)]
    groups += [rng.integers(low, high, n, dtype, endpoint=True).tolist() for n in range(1, 60)]
    groups += [[low] * 70_000 + [low + 1], [high] * 70_000 + [high - 1]]
    data = np.array([value for group in groups for value in group], dtype)
    ids = np.arange(len(groups), dtype=np.int32).repeat([len(group) for group in groups])
    want = [abs(sum(group)) // len(group) * (-1 if sum(group) < 0 else 1) for group in groups]
    assert sdops.execute("segment_mean", data, ids).tolist() == want


@each_order
@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=slow)])
def test_product_gradients_take_any_mix_of_extreme_factors(ordered, dtype):
    limits = np.finfo(dtype)
    values = [0, INF, -INF, NAN, -3, limits.max, limits.tiny, limits.smallest_subnormal * 5]
    data = np.array(list(itertools.product(values, repeat=3)), dtype).T
    for grad in np.array([1, 0, -limits.max, limits.smallest_subnormal, INF, NAN], dtype):
        # mpmath's exponent has no limit.
        exact = [
            [float(mpmath.fprod([float(grad), *column[:at], *column[at + 1 :]])) for at in range(3)]
            for column in data.T.tolist()
        ]
        with np.errstate(over="ignore"):
            want = np.array(exact).T.astype(dtype)
        got = one_gradient("prod", data, ordered, grad)
        np.testing.assert_allclose(got, want, 4 * limits.eps, limits.smallest_subnormal)


@slow
@each_order
@pytest.mark.parametrize("special", [0, INF, NAN])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 256, 65_536])
def test_product_gradients_count_special_factors_however_many(ordered, special, count):
    data = np.ones(140_000, np.float32)
    data[np.random.default_rng(0).choice(len(data), count, replace=False)] = special
    want = np.where((data != 1) & (count == 1), 1, special)
    np.testing.assert_array_equal(one_gradient("prod", data, ordered), want)


@slow
@each_order
def test_product_gradients_outlast_partial_products_that_overflow(ordered):
    data = np.float32([2.0**100, 2.0**-100]).repeat(70_000)
    np.testing.assert_array_equal(one_gradient("prod", data, ordered), 1 / data)


@each_order
@pytest.mark.parametrize(("reduction", "sign"), [("max", 1), ("min", -1)])
def test_only_exact_ties_share_a_gradient(ordered, reduction, sign):
    data = sign * np.float32([1, np.nextafter(np.float32(1), 0), 1, -5])
    assert one_gradient(reduction, data, ordered).tolist() == [0.5, 0, 0.5, 0]
    assert one_gradient(reduction, np.float32([0.0, -0.0]), ordered).tolist() == [0.5, 0.5]


@each_order
@pytest.mark.parametrize("reduction", ["max", "min"])
def test_nan_wins_in_any_place_and_with_either_sign(ordered, reduction):
    for nan in (NAN, -NAN):
        for values in itertools.permutations([2, nan, 5]):
            assert np.isnan(one_segment(reduction, np.float32(values), ordered))
        for at in range(35):
            data = np.arange(35, dtype=np.float32)
            data[at] = nan
            assert np.isnan(one_segment(reduction, data, ordered))
            assert not one_gradient(reduction, data, ordered).any()


@each_order
@pytest.mark.parametrize(("reduction", "sign"), [("max", 1), ("min", -1)])
def test_an_infinite_extreme_is_not_an_empty_segment(ordered, reduction, sign):
    got = reduce(reduction, ordered, sign * np.float32([-4, -2, -INF]), np.int32([0, 0, 2]), 3)
    assert (sign * got).tolist() == [-2, 0 if ordered else np.finfo(np.float32).min, -INF]


@slow
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_passes_through(dtype):
    data = np.arange(2**16, dtype=np.uint16).view(dtypes.as_dtype(dtype))
    got = sdops.execute("segment_max", data, np.arange(2**16, dtype=np.int32))
    np.testing.assert_array_equal(got.astype(np.float32), data.astype(np.float32))


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_a_negative_id_drops_its_row(reduction):
    op, data, ids = op_name(reduction, False), np.float32([4, 5, 6]), np.int32([0, -1, 1])
    assert sdops.execute(op, data, ids, 2).tolist() == [4, 6]
    gradient, _ = sdops.execute(op + "_bp", data, ids, np.float32([INF, 3]))
    assert gradient.tolist() == [INF, 0, 3]


def test_a_large_sum_repeats():
    rng = np.random.default_rng(0)
    data, ids = rng.random(10**6, np.float32), rng.integers(3, size=10**6, dtype=np.int32)
    assert len({digest(sdops.execute("unsorted_segment_sum", data, ids, 3)) for _ in range(9)}) == 1


@each_order
def test_float16_ones_add_up_past_2048(ordered):
    assert one_segment("sum", np.ones(4096, np.float16), ordered) == 4096
    assert one_segment("mean", np.ones(4096, np.float16), ordered) == 1


@each_order
def test_product_gradients_at_zeros(ordered):
    assert one_gradient("prod", np.float32([3, 0, 5]), ordered).tolist() == [0, 15, 0]
    assert one_gradient("prod", np.float32([0, 7, 0]), ordered).tolist() == [0, 0, 0]


@slow
@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 2**33, reason="needs 8 GiB of memory"
)
@each_order
def test_rows_past_2_to_the_31_elements(ordered):
    rows, width = 2**21 + 5, 1024
    data, ids = np.zeros((rows, width), np.float16), np.ones(rows, np.int32)
    ends = np.arange(6 * width).reshape(6, width) % 251
    data[[0, -5, -4, -3, -2, -1]], ids[0], ids[-2:] = ends, 0, 2
    want = [ends[0], ends[1:4].sum(axis=0), ends[4:].sum(axis=0)]
    np.testing.assert_array_equal(reduce("sum", ordered, data, ids, 3), want)
