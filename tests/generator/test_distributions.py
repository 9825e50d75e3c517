"""What the Generator adds to the ops keeps each distribution."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import sdops
from tests.generator.calls import run
from tests.random.support import assert_counts_fit, assert_fits, assert_follows, assert_uniform

pytestmark = pytest.mark.slow
N = 200_000
FITS = {
    "random({})": stats.uniform(),
    "uniform(-3, 5, {})": stats.uniform(-3, 8),
    "normal(-3, 5, {})": stats.norm(-3, 5),
    "lognormal(1, 0.5, {})": stats.lognorm(0.5, scale=math.e),
    "exponential(3, {})": stats.expon(scale=3),
    "gamma(0.4, 3, {})": stats.gamma(0.4, scale=3),
    "gamma([0, 2.5], 3, ({}, 2))[:, 1]": stats.gamma(2.5, scale=3),
    "gamma(2.5, 1e-310, {}) / 1e-310": stats.gamma(2.5),
    "standard_gamma(2.5, {}, 'float32')": stats.gamma(2.5),
    "beta(2, 5, {})": stats.beta(2, 5),
    "beta([2, nan], 5, ({}, 2))[:, 0]": stats.beta(2, 5),
    "beta(2, 1e20, {}) * 1e20": stats.gamma(2),
    "beta(1e20, 1e20, {}) - 0.5": stats.norm(0, (8e20) ** -0.5),
    "dirichlet([2, 0, 1, 4], {})[:, 0]": stats.beta(2, 5),
    "dirichlet([2, 1e20], {})[:, 0] * 1e20": stats.gamma(2),
    "chisquare(3, {})": stats.chi2(3),
    "standard_t(3, {})": stats.t(3),
    "laplace(-3, 5, {})": stats.laplace(-3, 5),
    "gumbel(-3, 5, {})": stats.gumbel_r(-3, 5),
    "logistic(-3, 5, {})": stats.logistic(-3, 5),
    "weibull(1.5, {})": stats.weibull_min(1.5),
}
COUNTS = {
    "poisson(4, {})": stats.poisson(4),
    "poisson(1e6, {})": stats.poisson(1e6),
    "binomial(50, 0.3, {})": stats.binom(50, 0.3),
    "negative_binomial(2.5, 0.3, {})": stats.nbinom(2.5, 0.3),
    "multinomial(50, [0.2, 0.5, 0], {})[:, 2]": stats.binom(50, 0.3),
    "geometric(0.1, {})": stats.geom(0.1),
    "integers(-5, 20, {})": stats.randint(-5, 20),
    "integers(20, size={}, dtype='uint8', endpoint=True)": stats.randint(0, 21),
}


@pytest.mark.parametrize("call", FITS)
def test_continuous_draws_fit(call):
    assert_fits(run(call.format(N), sdops.default_rng(1)), FITS[call])


@pytest.mark.parametrize("call", COUNTS)
def test_counts_fit(call):
    edges = np.unique(COUNTS[call].ppf(np.linspace(0.001, 0.95, 40)))
    assert_follows(run(call.format(N), sdops.default_rng(1)), edges, COUNTS[call].cdf(edges))


def test_successive_calls_and_children_are_independent():
    parent = sdops.default_rng(1)
    numbers = np.array([parent.random() for _ in range(20_000)])
    assert_uniform((numbers[::2] * 8).astype(int) * 8 + (numbers[1::2] * 8).astype(int), 64)
    children = parent.spawn(2)
    arrays = [
        each.integers(8, size=N) for each in (parent, parent, *children, *children[0].spawn(1))
    ]
    for a, b in itertools.combinations(arrays, 2):
        assert_uniform(a * 8 + b, 64)


@pytest.mark.parametrize("method", ["svd", "eigh", "cholesky"])
def test_multivariate_normal_has_its_covariance_in_every_direction(method):
    mean, cov = np.array([1, -2, 3]), np.array([[4, -1.5, 0.5], [-1.5, 2, 0], [0.5, 0, 1]])
    draws = sdops.default_rng(1).multivariate_normal(mean, cov, N, method=method)
    for v in [*np.eye(3), *(1 - np.eye(3))]:
        assert_fits(draws @ v, stats.norm(mean @ v, math.sqrt(v @ cov @ v)))


def test_a_singular_covariance_keeps_draws_in_its_subspace():
    draws = sdops.default_rng(1).multivariate_normal([0, 0], [[1, 2], [2, 4]], N)
    np.testing.assert_allclose(draws[:, 1], 2 * draws[:, 0], atol=1e-6)
    assert_fits(draws[:, 0], stats.norm())


@pytest.mark.parametrize("size", [1000, 5000, N])
def test_choice_with_p_inverts_the_running_sums(size):
    p = np.random.default_rng(0).dirichlet(np.full(300, 0.2)) * (np.arange(300) % 7 != 5)
    p /= p.sum()
    draws, points = sdops.default_rng(1).choice(300, size, p=p), sdops.default_rng(1).random(size)
    np.testing.assert_array_equal(
        draws, (p.cumsum() / p.cumsum()[-1]).searchsorted(points, "right")
    )
    assert p[draws].all()


@pytest.mark.parametrize(
    "p", [np.full(4, 1 / 4), np.full(8, 1 / 8), np.array([0.1, 0.5, 0, 0.15, 0.25])], ids=len
)
def test_each_ordered_pair_has_its_chance_without_replacement(p):
    generator, n, given = sdops.default_rng(1), len(p), p if np.ptp(p) else None
    first, second = np.array([generator.choice(n, 2, False, given) for _ in range(4000)]).T
    chances = (np.outer(p / (1 - p), p) * (1 - np.eye(n))).ravel()
    counts = np.bincount(first * n + second, minlength=n * n)
    assert not counts[chances == 0].any()
    assert_counts_fit(counts[chances > 0], chances[chances > 0])


@pytest.mark.parametrize("population", [4000, 2**63])
def test_a_sparse_sample_is_the_first_different_draws(population):
    stream = sdops.default_rng(1).integers(population, size=3000).tolist()
    sample = sdops.default_rng(1).choice(population, 1000, replace=False)
    assert sample.tolist() == list(dict.fromkeys(stream))[:1000]
