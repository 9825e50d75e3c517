"""Samplers on words that no search could find, such as a uniform's very smallest and largest."""

import itertools

import numpy as np
import pytest
from scipy import stats

from sdops.helpers.cpu import philox
from sdops.helpers.cpu.simd.vector import I64, U32, U64, constant, where
from tests.random import specification
from tests.random.support import WORKING, as_specified

pytestmark = pytest.mark.slow
each_working_dtype = pytest.mark.parametrize("dtype", WORKING, ids=str)
EDGES = [0, 2**16 - 1, 2**16, 2**29, 2**31 - 1, 2**31, 2**32 - 1]
SEEDS = [high << 32 | low for high, low in itertools.product(EDGES, repeat=2)]
ZEROS, ONES = SEEDS[0], SEEDS[-1]


class RiggedStream(philox.Stream):
    """A first attempt's words are the seed's halves: high, low, low, high. Retries are honest.

    Kernels on disk know this class by its name alone, so rename it if you change it.
    """

    def _block(self, index, draw):
        first = (constant(draw, I64) & (philox.LOW_HALVES - 1)) == 0
        low = self.seed.view(U64)
        pairs = zip([low >> 32, low, low, low >> 32], super()._block(index, draw), strict=True)
        return [where(first, rigged, honest).splat(index.lanes) for rigged, honest in pairs]

    def words(self, index, draw=0):
        return [word.astype(U32) for word in self._block(index, draw)]


class RiggedSpecification(specification.Stream):
    def block(self, j, d):
        low, high = self.key
        return super().block(j, d) if d % 2**31 else (high, low, low, high)


@pytest.fixture(autouse=True)
def rigged(monkeypatch):
    monkeypatch.setattr(philox.Stream, "of", lambda op, seed, at: RiggedStream(seed, int(op), at))
    monkeypatch.setattr(specification, "Stream", RiggedSpecification)


def on_all_words(op, *inputs, **arguments):
    draws = np.array([as_specified(op, *inputs, **arguments, seed=seed) for seed in SEEDS])
    assert np.isfinite(draws).all()
    return draws


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64"])
def test_uniform_reaches_min_and_never_max(dtype):
    low, high = np.array([-3, 1000], dtype)
    draws = on_all_words("randomuniform", [4], low, high)
    assert draws.min() == low
    assert high - 1 <= draws.max() < high


@each_working_dtype
def test_the_normal_tail_reaches_nine_and_a_half_deviations(dtype):
    draws = on_all_words("random_normal", [4], dtype=dtype)
    assert draws.max() == pytest.approx(stats.rayleigh.isf(2.0**-65))
    assert draws.min() < -9


@each_working_dtype
def test_the_exponential_is_never_zero_or_infinite(dtype):
    draws = on_all_words("random_exponential", [4], dtype=dtype)
    assert draws.max() == pytest.approx(stats.expon.isf(2.0**-65))
    assert 0 < draws.min() < 2.0**-32


@each_working_dtype
@pytest.mark.parametrize(
    ("op", "parameters", "distribution"),
    [
        ("random_laplace", [], stats.expon),
        ("random_logistic", [], stats.halflogistic),
        ("random_gumbel", [], None),
        ("random_weibull", [2.0], stats.weibull_min(2)),
        ("random_student_t", [3.0], None),
    ],
)
def test_transforms_stay_finite_to_the_ends_of_their_tails(op, parameters, distribution, dtype):
    draws = on_all_words(op, [4], *parameters, dtype=dtype)
    assert distribution is None or abs(draws).max() == pytest.approx(distribution.isf(2.0**-65))


@each_working_dtype
@pytest.mark.parametrize("small", [[1e-30, 0.001, 0.5], []], ids=["tested", "squeezed"])
def test_gamma_is_positive_and_finite(dtype, small):
    alpha = np.repeat(np.array([*small, 1, 2.5, 1e6, 1e30], dtype), 2)
    assert on_all_words("random_gamma", [], alpha).min() > 0


@pytest.mark.parametrize("rate", [0, 1e-12, 4, 150, 1000.5, 2**20])
def test_the_poisson_table_is_read_to_both_ends(rate):
    draws = on_all_words("random_poisson", [4], rate, dtype="int64")
    assert stats.poisson.cdf(draws.min() - 1, rate) < 1e-15
    assert stats.poisson.sf(draws.max(), rate) < 2e-14


def test_poisson_ends_where_the_uniform_outlasts_every_term_or_the_hat_is_infinite():
    small = np.linspace(0, 31.99, 20)
    first = (RiggedSpecification("random_poisson", ONES), 0, 0)
    assert None in [specification.poisson_attempt(*first, rate) for rate in small]
    rates = np.array([*small, 32, 40, 1e3, 2e10, 1e18])
    draws = on_all_words("random_poisson", [], rates, dtype="int64")
    assert (np.abs(draws - rates) <= 10 * np.sqrt(rates) + 20).all()


@pytest.mark.parametrize("padding", [0, 200], ids=["table", "blocks"])
def test_multinomial_never_draws_an_impossible_class(padding):
    logits = np.array([[-np.inf, 0, -np.inf, 1, -np.inf]], np.float32)
    logits = np.pad(logits, [(0, 0), (padding, padding)], constant_values=-np.inf)
    draws = on_all_words("random_multinomial", logits, 1).ravel() - padding
    assert (draws[0], draws[-1], set(draws)) == (1, 3, {1, 3})


def test_bernoulli_is_certain_at_zero_and_one():
    assert not as_specified("random_bernoulli", [9], p=0, seed=ZEROS).any()
    assert as_specified("random_bernoulli", [9], p=1, seed=ONES).all()


def test_rows_with_equal_keys_keep_their_order():
    x = np.arange(9000, dtype=np.int32)
    for seed in (ZEROS, ONES):
        np.testing.assert_array_equal(as_specified("random_shuffle", x, seed=seed), x)
