"""Faults that samplers and dropout are known for. The cases in tests/ops hold the errors."""

import math
import os
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import sdops
from sdops.core import dtypes
from tests.random.support import (
    FLOATS,
    assert_binomial,
    assert_same_bits,
    assert_uniform,
    specified,
)

pytestmark = pytest.mark.slow
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
MILLION = 10**6


def test_gamma_takes_beta_as_a_rate():
    draws = sdops.execute("random_gamma", [MILLION], 3.0, 2.0, seed=1).astype(float)
    assert (draws.mean(), draws.var()) == pytest.approx((1.5, 0.75), abs=0.006)


@each_float
def test_a_gamma_draw_too_small_to_represent_is_the_smallest_normal(dtype):
    draws = sdops.execute("random_gamma", [MILLION], 0.001, dtype=dtype, seed=1)
    smallest = dtypes.finfo(dtype).smallest_normal
    assert draws.min() == smallest
    assert_binomial(np.sum(draws == smallest), MILLION, stats.gamma.cdf(float(smallest), 0.001))


@pytest.mark.parametrize("rate", [0.0, -0.0, [0.0, -0.0]], ids=str)
def test_poisson_at_rate_zero_is_zero(rate):
    draws = sdops.execute("random_poisson", [MILLION], rate, seed=1)
    assert_same_bits(draws, np.zeros_like(draws))


@pytest.mark.parametrize("dtype", ["int64", "float64"])
@pytest.mark.parametrize("rate", [2000.0, 2e10])
def test_poisson_has_its_rate_as_mean_and_variance(rate, dtype):
    draws = sdops.execute("random_poisson", [MILLION], rate, dtype=dtype, seed=1)
    assert draws.mean() == pytest.approx(rate, abs=4.5 * math.sqrt(rate / MILLION))
    assert draws.var() == pytest.approx(rate, rel=4.5 * math.sqrt(2 / MILLION))


@each_float
@pytest.mark.parametrize("logit", [900, -900])
def test_multinomial_of_large_equal_logits_is_uniform(dtype, logit):
    draws = sdops.execute("multinomial", np.full((2, 4), logit, dtype), 50_000, seed=1)
    assert draws.max() == 3
    assert_uniform(draws, 4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("classes", [3, 5000])
@pytest.mark.parametrize("draws", [1, 2000])
def test_multinomial_of_halves_is_that_of_float32(dtype, classes, draws):
    logits = np.random.default_rng(0).normal(0, 3, (40, classes)).astype(dtypes.as_dtype(dtype))
    narrow, wide = (
        sdops.execute("multinomial", each, draws, seed=1)
        for each in (logits, logits.astype(np.float32))
    )
    assert_same_bits(narrow, wide)


@pytest.mark.parametrize(("rows", "classes", "draws"), [(64, 50_000, 1), (4, 50_000, 20_000)])
def test_multinomial_needs_scratch_for_a_row_per_thread_at_most(rows, classes, draws):
    logits = np.zeros((rows, classes), np.float32)
    out = sdops.execute("multinomial", logits, draws, seed=1)
    tracemalloc.start()
    try:
        sdops.execute("multinomial", logits, draws, seed=1, out=out)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < out.nbytes + min(sdops.get_num_threads(), 20) * 16 * classes


@each_float
@pytest.mark.parametrize("noise", [None, [1000]], ids=["own mask", "shared mask"])
def test_dropped_infinities_and_nans_are_exactly_zero(dtype, noise):
    x = np.repeat(np.array([[np.inf], [-np.inf], [np.nan]], dtype), 1000, axis=1)
    options = {"keep_prob": 0.5, "seed": 1}
    dropped = sdops.execute("dropout", np.ones_like(x), noise, **options) == 0
    assert 0.4 < dropped.mean() < 0.6
    for op, inputs in [("dropout", [x]), ("dropout_bp", [x, x])]:
        result = sdops.execute(op, *inputs, noise, **options).astype(float)
        np.testing.assert_array_equal(result, np.where(dropped, 0, x.astype(float)))
        assert not np.signbit(result[dropped]).any()


def test_the_mask_does_not_follow_the_dtype():
    first, *others = (
        sdops.execute("dropout", np.ones(MILLION, dtype), keep_prob=0.999, seed=1) == 0
        for dtype in FLOATS
    )
    assert_binomial(first.sum(), MILLION, 0.001)
    assert all(np.array_equal(first, other) for other in others)


@each_float
@pytest.mark.parametrize(("keep_prob", "values"), [(1, {1}), (0.25, {0, 4})])
def test_the_backward_pass_has_the_forward_mask_and_scale(dtype, keep_prob, values):
    ones = np.ones(10_000, dtype)
    forward = sdops.execute("dropout", ones, keep_prob=keep_prob, seed=1)
    assert set(forward.astype(float)) == values
    assert_binomial(np.sum(forward != 0), ones.size, keep_prob)
    zeros = np.zeros_like(ones)
    assert_same_bits(sdops.execute("dropout_bp", zeros, ones, keep_prob=keep_prob, seed=1), forward)


def test_alpha_dropout_keeps_the_mean_and_variance_of_selu():
    p, s = 0.8, -1.7580993408
    a = (p + s**2 * p * (1 - p)) ** -0.5
    x = np.random.default_rng(0).normal(size=MILLION)
    y = sdops.execute("alpha_dropout", x, keep_prob=p, a=a, b=-a * s * (1 - p), s=s, seed=1)
    assert (y.mean(), y.var()) == pytest.approx((0, 1), abs=0.006)


def free_bytes():
    names = ("SC_AVPHYS_PAGES", "SC_PAGE_SIZE")
    known = set(names) <= set(getattr(os, "sysconf_names", ()))
    return math.prod(map(os.sysconf, names)) if known else 0


def test_the_last_rows_of_over_two_billion_elements():
    if free_bytes() < 6 * 2**30:
        pytest.skip("needs 6 GiB of free memory")
    width = 67
    x = np.ones((2**31 // width + 3, width), np.float16)
    assert x[:-3].size < 2**31 < x[:-2].size

    def assert_both_ends(op, *inputs, per_row=width, **arguments):
        for first in (0, len(x) - 4):
            want = specified(op, *inputs, **arguments, seed=1, offset=first * per_row)
            assert_same_bits(x[first : first + 4], want)

    ones = x[:4].copy()
    sdops.execute("dropout", x, keep_prob=0.5, seed=1, out=x)
    assert_both_ends("dropout", ones, keep_prob=0.5)

    x[:4] = x[-4:] = ones
    sdops.execute("dropout_bp", x, x, [len(x), 1], keep_prob=0.9, seed=1, out=x)
    assert_both_ends("dropout_bp", ones, ones, [4, 1], keep_prob=0.9, per_row=1)

    alphas = np.linspace(1, 9, width, dtype=np.float16)
    sdops.execute("random_gamma", [len(x)], alphas, seed=1, out=x)
    assert_both_ends("random_gamma", [4], alphas)
