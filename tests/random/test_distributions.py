"""Goodness of fit to SciPy's distributions, tails included."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

import sdops
from sdops.core import dtypes
from tests.random.support import (
    FLOATS,
    SIGNIFICANCE,
    WORKING,
    assert_binomial,
    assert_counts_fit,
    assert_fits,
    assert_follows,
    assert_uniform,
)

pytestmark = pytest.mark.slow
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
each_working_dtype = pytest.mark.parametrize("dtype", WORKING, ids=str)
N = 2_000_000
ALPHAS = [0.001, 0.01, 0.1, 0.3, 0.5, 0.9999, 1, 1.0001, 1.5, 2.5, 10, 100, 1e4, 1e6, 1e9]
# Both sides of: a table that starts at 0, inversion, and any table at all.
RATES = [1e-4, 0.1, 1, 4, 10, 31.999, 32, 32.5, 47.3, 136, 138, 1000, 2000, 65_432.1]
RATES += [2**20, 2**20 + 0.5, 1e8, 2e10, 1e15]


@pytest.fixture
def draw(request):
    """`sdops.execute` under a seed that no other test shares."""
    seed = int.from_bytes(request.node.name.encode(), "little") % (2**61 - 1)
    return lambda op, *inputs, **arguments: sdops.execute(op, *inputs, **arguments, seed=seed)


def test_the_fit_notices_small_faults():
    right = np.random.default_rng(0).normal(size=N)
    assert_fits(right, stats.norm())
    for wrong in (right * 1.01, right + 0.01, right.clip(-4, 4)):
        with pytest.raises(AssertionError):
            assert_fits(wrong, stats.norm())


def assert_gamma(draws, alpha, beta):
    # Away from the subnormals, where SciPy's own scaling loses digits.
    lowest = max(float(dtypes.finfo(draws.dtype).smallest_normal), 1e-300)
    assert_fits(draws, stats.gamma(float(alpha), scale=1 / float(beta)), lowest)


@each_working_dtype
@pytest.mark.parametrize("alpha", ALPHAS)
def test_gamma(draw, dtype, alpha):
    # Any other rate rounds a second time, which shows where a bin is a few floats wide.
    alpha, beta = np.array([alpha, 2], dtype)
    assert_gamma(draw("random_gamma", [N], alpha, beta), alpha, beta)


@each_float
def test_gamma_with_mixed_parameters(draw, dtype):
    alpha, beta = np.array([[0.05], [0.7], [3], [200]], dtype), np.array([0.25, 9], dtype)
    draws = draw("random_gamma", [N // 8], alpha, beta)
    for row, column in np.ndindex(4, 2):
        assert_gamma(draws[:, row, column], alpha[row, 0], beta[column])


@each_working_dtype
def test_gamma_under_a_tiny_rate_overflows_only_when_the_draw_does(draw, dtype):
    info = np.finfo(dtype)
    beta = info.smallest_normal / 64
    draws = draw("random_gamma", [N], dtype.type(0.1), beta)
    edges = np.geomspace(1e-20, 1, 100) * float(info.max)
    assert_follows(draws, edges, stats.gamma.cdf(edges * float(beta), 0.1))


def assert_poisson(draws, rate):
    edges = np.unique(np.floor(rate + np.sqrt(rate + 1) * np.linspace(-5, 6, 150)))
    assert_follows(draws, edges.astype(np.int64), stats.poisson.cdf(edges, rate))


@pytest.mark.parametrize("rank", [0, 1], ids=["scalar", "array"])
@pytest.mark.parametrize("rate", RATES)
def test_poisson(draw, rate, rank):
    draws = draw("random_poisson", [N], np.full((1,) * rank, float(rate)), dtype="int64")
    assert_poisson(draws, rate)


def test_poisson_with_mixed_rates(draw):
    draws = draw("random_poisson", [N // 10], np.array(RATES[1:]), dtype="int64")
    for column, rate in zip(draws.T, RATES[1:], strict=True):
        assert_poisson(column, rate)


@pytest.mark.parametrize("rate", [2e10, 1e15, 9e18])
def test_a_huge_poisson_draw_is_random_to_its_last_digit(draw, rate):
    draws = draw("random_poisson", [N], rate, dtype="int64")
    assert_uniform(draws % 256, 256)
    assert_fits((draws - int(rate)) / math.sqrt(rate), stats.norm())


@each_working_dtype
@pytest.mark.parametrize(("classes", "per_row"), [(2, 1), (7, N), (500, 5), (50_257, N)])
def test_multinomial(draw, dtype, classes, per_row):
    logits = np.random.default_rng(0).normal(-50, 2, classes).astype(dtype)
    rows = max(1, min(N // per_row, N * 4 // classes))
    draws = draw("random_multinomial", np.tile(logits, (rows, 1)), per_row)
    counts = np.bincount(draws.ravel(), minlength=classes)
    assert_counts_fit(counts, special.softmax(logits.astype(float)))


def test_multinomial_keeps_a_long_tail_of_weights_too_small_for_a_float32_sum(draw):
    logits = np.array([[0, *[-18] * 100_000]], np.float32)
    draws = draw("random_multinomial", logits, N)
    assert_binomial(np.count_nonzero(draws), N, special.expit(math.log(100_000) - 18))
    assert_uniform((draws[draws > 0] - 1) // 2000, 50)


@each_working_dtype
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3, 2.5), (1e-30, 3e-30), (-3e38, 3e38)])
def test_uniform_floats(draw, dtype, low, high):
    draws = draw("randomuniform", [N], low, high, dtype=dtype)
    assert low <= draws.min() < draws.max() < high
    assert_fits(draws, stats.uniform(low, high - low))


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 24), ("float64", 53)])
def test_every_bit_of_a_uniform_float_is_random(draw, dtype, bits):
    whole = (draw("randomuniform", [N], dtype=dtype) * 2.0**bits).astype(np.int64)
    for shift in range(0, bits - 7, 5):
        assert_uniform(whole >> shift & 255, 256)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_uniform_integers(draw, dtype):
    info = np.iinfo(dtype)
    # Three quarters of a power of two is where a remainder or a short product is most uneven.
    for span in (3, 3 << info.bits - 2):
        draws = draw("randomuniform", [N], info.min, info.min + span, dtype=dtype)
        above = (draws - draws.dtype.type(info.min)).view(f"u{draws.itemsize}")
        assert_uniform((above % 3).astype(int), 3)
        assert_uniform((above // (span // min(span, 96))).astype(int), min(span, 96))


@each_float
def test_normal(draw, dtype):
    assert_fits(draw("random_normal", [N], mean=1, stddev=3, dtype=dtype), stats.norm(1, 3))


@each_float
def test_exponential(draw, dtype):
    assert_fits(draw("random_exponential", [N], rate=0.25, dtype=dtype), stats.expon(scale=4))


@pytest.mark.parametrize(
    ("op", "inputs", "distribution"),
    [
        ("random_normal", [], stats.norm()),
        ("random_exponential", [], stats.expon()),
        ("random_gamma", [0.25], stats.gamma(0.25)),
        ("random_gamma", [2.5], stats.gamma(2.5)),
    ],
    ids=["normal", "exponential", "gamma 0.25", "gamma 2.5"],
)
def test_the_far_tails_of_float32(draw, op, inputs, distribution):
    """Beyond one in 2^16, where a uniform's low word takes over."""
    size, chunks, reach = 2**22, 16, 2e-5
    low, high, tails = distribution.ppf(reach), distribution.isf(reach), ([], [])
    for chunk in range(chunks):
        draws = draw(op, [size], *inputs, offset=chunk * size)
        tails[0].extend(distribution.cdf(draws[draws < np.float32(low)].astype(float)))
        tails[1].extend(distribution.sf(draws[draws > np.float32(high)].astype(float)))
    for chances in tails:
        assert_binomial(len(chances), size * chunks, reach)
        assert stats.kstest(chances, stats.uniform(0, reach).cdf).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("p", [5e-6, 2**-16, 2.3e-5, 0.001, 0.3, 0.5, 0.9, 1 - 5e-6])
def test_bernoulli(draw, p):
    draws = draw("random_bernoulli", [10 * N], p=p, dtype="bool")
    assert_binomial(np.count_nonzero(draws), draws.size, p)


def test_every_order_of_a_short_shuffle_is_as_likely():
    labels = {order: label for label, order in enumerate(itertools.permutations(range(4)))}
    x = np.arange(4, dtype=np.int32)
    orders = [sdops.execute("random_shuffle", x, seed=seed) for seed in range(4800)]
    assert_uniform(np.array([labels[tuple(order)] for order in orders]), 24)


def test_a_long_shuffle_keeps_no_trace_of_the_order(draw):
    x = np.arange(N, dtype=np.int32)
    shuffled = draw("random_shuffle", x)
    np.testing.assert_array_equal(np.sort(shuffled), x)
    assert_uniform(x * 32 // N * 32 + shuffled * 32 // N, 32 * 32)
    assert_uniform(x % 32 * 32 + shuffled % 32, 32 * 32)
    assert_binomial(np.count_nonzero(shuffled[::2] < shuffled[1::2]), N // 2, 0.5)
