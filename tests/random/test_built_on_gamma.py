"""Goodness of fit of log gamma, beta and Dirichlet, and the accuracy of gamma's gradient."""

import numpy as np
import pytest
from scipy import special, stats

import sdops
from tests.kernels.support import on_any_threads
from tests.ops.cases.random.random import gamma_grad
from tests.random.support import WORKING, as_specified, assert_binomial, assert_fits, assert_follows

pytestmark = pytest.mark.slow
each_working_dtype = pytest.mark.parametrize("dtype", WORKING, ids=str)
N = 500_000


@each_working_dtype
@pytest.mark.parametrize("alpha", [1e-6, 0.001, 0.3, 1, 2.5, 1e4])
def test_log_gamma(dtype, alpha):
    alpha, beta = np.array([alpha, 3], dtype)
    draws = sdops.execute("random_log_gamma", [N], alpha, beta, seed=1)
    assert_fits(draws, stats.loggamma(float(alpha), loc=-np.log(3)))


def assert_beta(draws, a, b, parts=1):
    """The bins are spaced by orders of magnitude from either end, as far as the dtype reaches."""
    info = np.finfo(draws.dtype)
    assert draws.min() > 0
    middle = stats.beta(a, b).ppf(np.arange(1, 50) / 50) if min(a, b) > 0.1 else []
    # A part that was raised to the least proportion would shift a sum that is nearly as small.
    lowest = info.tiny * (2 if parts == 1 else 1000)
    edges = [*np.geomspace(lowest, 0.5, 60), *middle, *1 - np.geomspace(256 * info.eps, 0.5)]
    edges = np.unique(np.array(edges, draws.dtype))
    assert_follows(draws, edges, special.betainc(a, b, edges.astype(float)))


@each_working_dtype
@pytest.mark.parametrize(
    ("a", "b"),
    [(0.001, 0.001), (0.001, 0.003), (0.001, 5), (0.5, 0.5), (1, 1), (2, 0.3), (900, 50)],
)
def test_beta(dtype, a, b):
    draws = sdops.execute("random_beta", [N], a, b, dtype=dtype, seed=2)
    assert draws.max() < 1
    assert_beta(draws, a, b)


@each_working_dtype
@pytest.mark.parametrize("alpha", [[0.001] * 3, [0.001, 0.02, 1, 7], [0.001] * 40, [2.0] * 1100])
def test_dirichlet_has_beta_margins_and_sums(dtype, alpha):
    draws = sdops.execute("random_dirichlet", [4 * N // len(alpha)], alpha, dtype=dtype, seed=3)
    np.testing.assert_allclose(draws.sum(axis=1, dtype=float), 1, rtol=4 * np.finfo(dtype).eps)
    for part in ([0], [len(alpha) - 1], [0, 1]):
        own = sum(alpha[at] for at in part)
        assert_beta(draws[:, part].sum(axis=1), own, sum(alpha) - own, len(part))


@each_working_dtype
def test_the_smallest_concentrations_pick_a_corner_in_proportion(dtype):
    alpha = np.finfo(dtype).smallest_subnormal * np.array([1, 3], dtype)
    assert_binomial((sdops.execute("random_beta", [N], *alpha, seed=4) > 0.5).sum(), N, 0.25)
    corners = sdops.execute("random_dirichlet", [N], alpha, seed=4)
    assert_binomial((corners[:, 0] == 1).sum(), N, 0.25)


@pytest.mark.parametrize("width", [992, 993, 1024, 2050])
def test_a_dirichlet_row_may_span_tiles(width):
    alpha = np.linspace(0.01, 2, width, dtype=np.float32)
    as_specified("random_dirichlet", [1], alpha, seed=5, offset=3)
    on_any_threads("random_dirichlet", [300], alpha, seed=5, offset=3)


@each_working_dtype
def test_the_gradient_is_accurate_over_the_draws_and_far_beyond(dtype):
    rng = np.random.default_rng(0)
    alpha = np.geomspace(1e-4, 3000, 150)
    sample = np.where(np.arange(150) % 2, rng.gamma(alpha), alpha * np.exp(rng.normal(0, 2, 150)))
    alpha, sample = alpha.astype(dtype), sample.clip(1e-30).astype(dtype)
    got = sdops.execute("random_gamma_grad", alpha, sample)
    np.testing.assert_allclose(got, gamma_grad(alpha, sample), 2e-7 if dtype == "f4" else 2e-14)


@pytest.mark.parametrize("alpha", [0.01, 1, 9, 1e6, 1e30])
def test_the_mean_gradient_is_that_of_the_mean(alpha):
    draws = sdops.execute("random_gamma", [N], alpha, seed=6)
    slopes = on_any_threads("random_gamma_grad", alpha, draws).astype(float)
    assert abs(slopes.mean() - 1) <= 5 * slopes.std() / N**0.5 + 1e-7
