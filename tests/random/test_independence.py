import itertools

import numpy as np
import pytest
from scipy import stats

import sdops
from tests.random.support import SIGNIFICANCE

pytestmark = pytest.mark.slow
N = 2**18
ONES = np.ones(N, np.float32)
SAMPLERS = {
    "uniform": ("randomuniform", [[N]], {}),
    "normal": ("random_normal", [[N]], {}),
    "exponential": ("random_exponential", [[N]], {}),
    "bernoulli": ("random_bernoulli", [[N]], {}),
    "gamma": ("random_gamma", [[N], 1.0], {}),
    "small gamma": ("random_gamma", [[N], 0.3], {}),
    "log gamma": ("random_log_gamma", [[N], 1.0], {}),
    "beta": ("random_beta", [[N], 1.0, 1.0], {}),
    "dirichlet": ("random_dirichlet", [[1], ONES], {}),
    **{x: (f"random_{x}", [[N]], {}) for x in ("lognormal", "laplace", "gumbel", "logistic")},
    **{x: (f"random_{x}", [[N], 0.25], {}) for x in ("weibull", "student_t", "geometric")},
    "integers": ("random_integers", [[N], 0, 2**40], {}),
    "tabulated poisson": ("random_poisson", [[N], 4.0], {}),
    "inverted poisson": ("random_poisson", [[N // 2], [4.0, 4.0]], {}),
    "rejected poisson": ("random_poisson", [[N // 2], [40.0, 40.0]], {}),
    "inverted binomial": ("random_binomial", [[N], 20, 0.3], {}),
    "rejected binomial": ("random_binomial", [[N], 200, 0.3], {}),
    "negative binomial": ("random_negative_binomial", [[N], 3.0, 0.2], {}),
    "multinomial counts": ("random_multinomial_counts", [[], 9 * N, np.full(N, 1 / N)], {}),
    "multinomial": ("random_multinomial", [np.zeros((N // 4, 8), np.float32), 4], {}),
    "shuffle": ("random_shuffle", [np.arange(N, dtype=np.int32)], {}),
    "dropout": ("dropout", [ONES], {"keep_prob": 0.5}),
    "alpha dropout": ("alpha_dropout", [ONES], {"keep_prob": 0.5, "a": 1, "b": 0, "s": 0}),
}
each_sampler = pytest.mark.parametrize("name", SAMPLERS)


def octiles(name, seed):
    """Which eighth of the distribution each draw is in; ties join some."""
    op, inputs, arguments = SAMPLERS[name]
    draws = sdops.execute(op, *inputs, **arguments, seed=seed).ravel()
    edges = np.sort(draws[:4096])[512::512]
    return sum((draws > edge).astype(np.uint8) for edge in edges)


def chance_if_independent(a, b):
    table = np.bincount(a * 8 + b, minlength=64).reshape(8, 8)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    assert min(table.shape) > 1
    return stats.chi2_contingency(table).pvalue


def assert_independent(pairs):
    chances = list(itertools.starmap(chance_if_independent, pairs))
    assert min(chances) > SIGNIFICANCE / len(chances)


def test_dependence_without_correlation_is_noticed():
    x = octiles("uniform", 0)
    with pytest.raises(AssertionError):
        assert_independent([(x, np.where(np.arange(N) % 20, x[::-1], np.maximum(x, 7 - x)))])


@each_sampler
def test_elements_are_independent(name):
    """Those that share a block, a vector or a tile above all."""
    x = octiles(name, 1)
    in_a_block = itertools.combinations(x.reshape(-1, 8).T, 2)
    apart = (x.reshape(-1, 2, lag).swapaxes(0, 1).reshape(2, -1) for lag in 2 ** np.arange(3, 13))
    assert_independent([*in_a_block, *apart])


@each_sampler
def test_neighbouring_seeds_are_independent(name):
    first, *others = (octiles(name, seed) for seed in (0, 1, 2, 2**31, 2**32, 2**63, -1))
    shifted = [(np.roll(first, shift), others[0]) for shift in (-8, -4, -2, -1, 1, 2, 4, 8)]
    assert_independent([(first, other) for other in others] + shifted)


def test_ops_under_one_seed_are_independent():
    draws = {name: octiles(name, 7) for name in SAMPLERS}
    # Ops take 1, 2, 4 or 8 elements from a block, so these steps line up the same blocks.
    assert_independent(
        (draws[a][::step], draws[b][: N // step])
        for a, b in itertools.permutations(SAMPLERS, 2)
        if SAMPLERS[a][0] != SAMPLERS[b][0]
        for step in (1, 2, 4, 8)
    )
