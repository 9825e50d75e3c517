"""The gradients of beta and Dirichlet draws."""

import itertools

import numpy as np
import pytest
from scipy import special

import sdops
from tests.ops.cases.random.reparameterization import slope

pytestmark = pytest.mark.slow


def draws_and_gradients(name, weights, *parameters):
    """One draw for each element of the parameters, and the gradients of their weighted sum."""
    builder = sdops.GraphBuilder()
    feeds = {f"p{at}": each for at, each in enumerate(parameters)}
    inputs = [builder.input(key, each.shape, each.dtype) for key, each in feeds.items()]
    draws = builder.op(name, [], *inputs, seed=5)
    total = builder.op("reduce_sum", draws * builder.constant(np.asarray(weights, draws.dtype)))
    graph = sdops.grad(builder.build(), [total], list(feeds))
    found = graph.run(feeds, [draws.name, *(f"grad/{key}" for key in feeds)])
    return list(found.values())


def test_slopes_are_those_of_scipys_quantiles():
    rng = np.random.default_rng(0)
    (a, b), levels = 10 ** rng.uniform(-1, 5, (2, 2000)), rng.uniform(1e-4, 1 - 1e-4, 2000)
    x, y = special.betaincinv(a, b, levels), special.betainccinv(b, a, levels)
    high, low = (
        np.log(special.betaincinv(moved, b, levels) / special.betainccinv(b, moved, levels))
        for moved in (a * (1 + 1e-5), a * (1 - 1e-5))
    )
    expected = x * y * (high - low) / (2e-5 * a)
    np.testing.assert_allclose(sdops.ops.random_beta_grad(a, b, x, y), expected, rtol=1e-6)


def test_slopes_are_accurate_on_both_sides_of_each_change_of_method():
    for a, b in itertools.product([0.01, 3.0, 199.0, 200.0], [0.01, 1.0, 250.0]):
        mean, turn = a / (a + b), (a + 1) / (a + b + 2)
        x = np.array([1e-9, *(mean * np.array([0.74, 0.76, 1, 1.24, 1.26])), turn, 1 - 1e-9])
        x = x[x < 1]
        found = sdops.ops.random_beta_grad(np.array(a), np.array(b), x)
        np.testing.assert_allclose(found, [slope(a, b, each) for each in x], rtol=1e-11)


def test_a_tiny_beta_does_not_cancel():
    a, b, x = np.broadcast_arrays([[1e-4], [1.0], [300]], [1e-7, 1e-10, 1e-25], 0.9)
    found = sdops.ops.random_beta_grad(a, b, x)
    np.testing.assert_allclose(found, np.vectorize(slope)(a, b, x), rtol=1e-5)


def test_a_huge_beta_gives_the_gamma_distribution():
    a, draws = np.array([[0.1], [5], [190], [1e6]]), np.array([0.5, 0.999, 1, 1.01, 3])
    found = sdops.ops.random_beta_grad(a, np.array(1e19), a * draws / 1e19)
    np.testing.assert_allclose(found * 1e19, sdops.ops.random_gamma_grad(a, a * draws), rtol=1e-10)


def test_slopes_are_finite_and_not_negative_at_the_extremes():
    values = 10.0 ** np.array([-100, -30, -9, -2, 0, 1, 2.29, 2.31, 5, 9, 15, 19, 25])
    x = np.array([0, 1e-308, 1e-38, 1e-19, 1e-9, 0.1, 0.5, 0.9, 1 - 1e-9, 1 - 2**-53, 1])
    found = sdops.ops.random_beta_grad(values[:, None, None], values[:, None], x)
    assert ((found >= 0) & (found < np.inf)).all()


def assert_has_mean(samples, expected):
    errors = samples.std(0, dtype=float) / np.sqrt(len(samples))
    assert (abs(samples.mean(0, dtype=float) - expected) <= 5 * errors + 1e-6 * abs(expected)).all()
    assert (errors < 0.1 * abs(expected)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_mean_gradient_is_the_gradient_of_the_mean(dtype):
    a, b = np.array([[0.005, 0.5, 2, 300, 1e18, 2], [0.005, 3, 0.1, 500, 1e18, 1e15]])
    tiled = (np.tile(each, (40_000, 1)).astype(dtype) for each in (a, b))
    _, by_a, by_b = draws_and_gradients("random_beta", 1, *tiled)
    assert_has_mean(by_a, b / (a + b) ** 2)
    assert_has_mean(by_b, -a / (a + b) ** 2)

    alpha = np.array([[0.005, 0.01, 0.005], [0.5, 2, 7], [1e15, 1, 2], [1e18, 2e18, 3e18]])
    weights, total = np.array([-1.0, 4, -2]), alpha.sum(1, keepdims=True)
    tiled = np.tile(alpha, (40_000, 1, 1)).astype(dtype)
    _, found = draws_and_gradients("random_dirichlet", weights, tiled)
    assert_has_mean(found, alpha @ (weights - weights[:, None]) / total**2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_draws_at_the_edges_have_no_gradient(dtype):
    tiny = np.full((50, 3), 1e-30, dtype)
    assert not np.any(draws_and_gradients("random_beta", 1, tiny, tiny)[1:])
    assert not draws_and_gradients("random_dirichlet", [1, 2, 3], tiny)[1].any()
    assert not draws_and_gradients("random_dirichlet", [2], np.ones((4, 1), dtype))[1].any()


def test_gradients_are_pytorchs(torch):
    """PyTorch approximates the derivative, to a few parts in a thousand."""
    alpha, weights = np.random.default_rng(0).uniform(0.3, 20, (2, 200, 4))
    backward = torch.distributions.dirichlet._Dirichlet_backward

    def assert_agree(found, *arrays):
        expected = backward(*map(torch.tensor, arrays)).numpy()
        np.testing.assert_allclose(found, expected, rtol=1e-2)

    draws, found = draws_and_gradients("random_dirichlet", weights, alpha)
    assert_agree(found, draws, alpha, weights)
    x, *found = draws_and_gradients("random_beta", 1, alpha[:, 0], alpha[:, 1])
    assert_agree(np.stack(found, 1), np.stack([x, 1 - x], 1), alpha[:, :2], np.eye(2)[[0] * 200])
