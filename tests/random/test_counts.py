"""Goodness of fit of the binomial, the negative binomial and multinomial counts."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import sdops
from tests.random.support import (
    assert_counts_fit,
    assert_fits,
    assert_follows,
    assert_uniform,
)

pytestmark = pytest.mark.slow
N, LARGEST = 1_000_000, 2**63 - 1
# Both sides of: a mean of 32, a probability of 1/2, and the change of exponent in log(1 - p).
BINOMIALS = [(1, 0.3), (2, 0.5), (10, 0.9), (63, 0.5), (64, 0.5), (65, 0.5 + 1e-16), (80, 0.29)]
BINOMIALS += [(106, 0.3), (107, 0.7), (1000, 0.0319), (1000, 0.032), (1000, 0.4), (10**6, 1e-9)]
BINOMIALS += [(10**6, 0.999), (2**31, 0.5), (10**12, 0.2)]


def assert_fits_counts(draws, distribution):
    mean, deviation = distribution.mean(), distribution.std()
    edges = np.floor(mean + deviation * np.linspace(-5, 8, 150))
    edges = np.unique([*edges, 0, *np.floor(np.geomspace(1, mean + 1, 50))])
    assert_follows(draws, edges.astype(np.int64), distribution.cdf(edges))


@pytest.mark.parametrize(("count", "p"), BINOMIALS)
def test_binomial(count, p):
    draws = sdops.execute("random_binomial", [N], count, p, seed=count)
    assert_fits_counts(draws, stats.binom(count, p))


def test_binomial_with_mixed_parameters():
    draws = sdops.execute("random_binomial", [N // 5], *zip(*BINOMIALS, strict=True), seed=1)
    for column, (count, p) in zip(draws.T, BINOMIALS, strict=True):
        assert_fits_counts(column, stats.binom(count, p))


@pytest.mark.parametrize(("count", "p"), [(20, 0.3), (20, 0.8), (0, 0.5), (1000, 0.4)])
def test_a_scalar_gives_the_draws_of_an_array(count, p):
    whole = sdops.execute("random_binomial", [], np.full(70_001, count), p, seed=2, offset=5)
    same = sdops.execute("random_binomial", [70_001], count, p, seed=2, offset=5)
    np.testing.assert_array_equal(same, whole)


@pytest.mark.parametrize("p", [1e-18, 3e-18, 4e-18, 1e-15, 1 - 1e-16])
def test_the_rarer_outcome_of_the_most_trials_is_poisson(p):
    draws = sdops.execute("random_binomial", [N], LARGEST, p, seed=3)
    rarer = LARGEST - draws if p > 0.5 else draws
    assert_fits_counts(rarer, stats.poisson(LARGEST * min(p, 1 - p)))


def test_certain_outcomes():
    counts = np.array([[0], [1], [1000], [LARGEST]])
    draws = sdops.execute("random_binomial", [N // 100], counts, [0, 1e-300, 1], seed=4)
    assert np.all(draws == counts * [0, 0, 1])


def assert_huge_binomial(draws, count, p):
    assert_uniform(draws % 2048, 2048)
    deviation = math.sqrt(count * p * (1 - p))
    assert_fits((draws - round(count * Fraction(p))) / deviation, stats.norm())


@pytest.mark.parametrize(("count", "p"), [(2**53 + 1, 0.5), (LARGEST, 0.5), (LARGEST, 0.9)])
def test_a_huge_binomial_draw_is_random_to_its_last_digit(count, p):
    assert_huge_binomial(sdops.execute("random_binomial", [N], count, p, seed=5), count, p)


@pytest.mark.parametrize(
    ("successes", "p"),
    [
        *itertools.product([0.001, 0.5, 1, 7.5, 300], [1e-12, 0.02, 0.6]),
        *[(2.1, 1 / 16), (2.1, 0.0624), (31.9, 0.5), (32, 0.5)],
        *[(1e6, 0.5), (1e12, 1 - 1e-11), (1e17, 1 - 1e-16), (2, 1e-16)],
    ],
)
def test_negative_binomial(successes, p):
    draws = sdops.execute("random_negative_binomial", [N // 2], successes, p, seed=6)
    assert_fits_counts(draws, stats.nbinom(successes, p))


def test_negative_binomial_with_mixed_parameters():
    successes, p = np.array([[0.2], [3], [90]]), np.array([0.05, 0.7])
    draws = sdops.execute("random_negative_binomial", [N // 5], successes, p, seed=7)
    for row, column in np.ndindex(3, 2):
        assert_fits_counts(draws[:, row, column], stats.nbinom(successes[row, 0], p[column]))


@pytest.mark.parametrize(
    ("count", "p"),
    [(1, [0.1, 0.2, 0.3, 0.4]), (5, [0.3, 0.1, 0.25, 0.15, 0.2]), (140, [0.3, 0.3, 0.4])],
)
def test_the_joint_distribution_of_multinomial_counts(count, p):
    draws = sdops.execute("random_multinomial_counts", [N], count, p, seed=8)
    sizes = (count + 1,) * (len(p) - 1)
    outcomes = np.array([(*each, count - sum(each)) for each in np.ndindex(sizes)])
    seen = np.bincount(np.ravel_multi_index(draws[:, :-1].T, sizes), minlength=len(outcomes))
    assert np.all(draws.sum(axis=1) == count)
    assert_counts_fit(seen, stats.multinomial.pmf(outcomes, count, p))


def test_each_row_of_counts_has_its_own_parameters():
    counts, p = np.array([[3], [10**4]]), np.random.default_rng(0).dirichlet(np.full(7, 3), 3)
    draws = sdops.execute("random_multinomial_counts", [N // 20], counts, p, seed=9)
    for row, own, column in np.ndindex(2, 3, 7):
        assert_fits_counts(draws[:, row, own, column], stats.binom(counts[row, 0], p[own, column]))


@pytest.mark.parametrize(("rows", "width", "count"), [(1, 10_003, 10**6), (2000, 1025, 300)])
def test_many_categories(rows, width, count):
    p = np.random.default_rng(0).dirichlet(np.ones(width))
    draws = sdops.execute("random_multinomial_counts", [rows], count, p, seed=10)
    assert np.all(draws.sum(axis=1) == count)
    assert_counts_fit(draws.sum(axis=0), p)


def test_a_rare_category_keeps_its_chance_among_the_most_trials():
    p = [1e-18, 0.25, 0, 0.5, 2e-17, 0]
    draws = sdops.execute("random_multinomial_counts", [N // 2], LARGEST, p, seed=11)
    assert np.all(draws.sum(axis=1) == LARGEST)
    assert not draws[:, 2].any()
    for column in (0, 4):
        assert_fits_counts(draws[:, column], stats.poisson(LARGEST * p[column]))
    assert_huge_binomial(draws[:, 5], LARGEST, 0.25)
