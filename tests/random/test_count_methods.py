"""The binomial's hat, squeeze and test, and inversion of counts, worked out instead of sampled."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import stats

from tests.random import specification_of_counts as specification

Real = np.float64
HUGE = [(2**53 + 1, 0.5), (2**63 - 1, 0.3), (2**63 - 513, 0.5), (2**63 - 1, 4e-18)]
PARAMETERS = [(64, 0.5), (107, 0.3), (10**5, 0.00033), (10**9 + 7, 0.123), *HUGE]


def chance(k, count, p):
    with mpmath.workprec(300):
        p = mpmath.mpf(float(p))
        return float(mpmath.binomial(count, k) * p**k * (1 - p) ** (count - k))


def shares(count, p):
    """Points c at which a candidate's share to accept is extreme, those shares, and `b`."""
    deviation, a, b, height = specification.btrs_hat(Real(count), Real(p))
    k = np.unique(np.floor(count * p + deviation * np.linspace(-8, 8, 400)).clip(0, count))
    y = np.array([k, k + 1]) - count * p - 0.5
    middle = 2 * a + b / 2 + np.abs(y)
    c = y / (middle + np.sqrt(middle**2 - 2 * b * np.abs(y)))
    # The slope grows with |c|, so a candidate's stretch has its extremes at its ends, or at 0.
    c = np.array([*c, *(np.clip(point, *c) for point in (-0.43, 0, 0.43))])
    return c, stats.binom.pmf(k, count, p) * (a / (0.5 - np.abs(c)) ** 2 + b) * b / height, b


@pytest.mark.slow
def test_the_hat_and_the_squeeze_bound_the_distribution():
    """The margins are thinnest at low means, where every fraction of the mean is tried."""
    means = np.concatenate([np.arange(32, 64, 0.13), np.geomspace(64, 1e9, 150)])
    pairs = [(round(mean / p) + 1, mean) for p in np.linspace(1e-5, 0.5, 11) for mean in means]
    for count, mean in [*pairs, *((count, count / 2) for count in range(64, 300))]:
        c, share, b = shares(count, mean / count)
        assert 0.95 < share.max() < 0.9995, (count, mean)
        assert not specification.btrs_squeeze(c, share * 0.999, b).any(), (count, mean)


@pytest.mark.parametrize(("count", "p"), PARAMETERS)
def test_a_candidate_is_accepted_in_proportion_to_its_probability(count, p):
    p = Real(p)
    _, a, b, height = specification.btrs_hat(Real(count), p)
    for u in np.linspace(0.012, 0.988, 30):
        k = specification.btrs(u, Real(1e-200), count, p)
        probability = chance(k, count, p)
        share = probability * (a / (0.5 - abs(u - 0.5)) ** 2 + b) * b / height
        # Stirling's series is rougher at the lowest counts, but within the page's absolute bound.
        margin = 1e-12 + (3e-16 / probability if 0 < k < 8 else 0)
        assert specification.btrs(u, share * (1 - margin), count, p) == k
        assert specification.btrs(u, share * (1 + margin), count, p) is None


@pytest.mark.parametrize(("count", "p"), PARAMETERS)
def test_the_hat_is_centred_on_the_exact_mean(count, p):
    centre = specification.btrs(Real(0.5), Real(0.1), count, Real(p))
    assert centre == int(count * Fraction(p) + Fraction(1, 2))


@pytest.mark.parametrize(("count", "p"), PARAMETERS)
def test_the_cut_at_the_far_ends_of_the_hat_loses_nothing(count, p):
    """Candidates from 14 deviations out fail even with the smallest v, before the cut at 16."""
    deviation, gaps = np.sqrt(count * p * (1 - p)), np.geomspace(2**-53, 0.02, 300)
    for u in [*gaps, *1 - gaps]:
        k = specification.btrs(u, Real(2**-65), count, Real(p))
        assert k is None or abs(k - count * p) < 14 * deviation


@pytest.mark.parametrize(
    ("count", "p"), [(1, 0.5), (63, 0.5), (100, 0.2929), (10**6, 3e-5), (2**63 - 1, 3e-18)]
)
def test_inversion_steps_at_the_cumulative_probabilities(count, p):
    total = 0
    for k in range(min(count, 60)):
        total += chance(k, count, p)
        if total < 1 - 1e-6:
            for scale, drawn in ((1 - 1e-13, k), (1 + 1e-13, k + 1)):
                assert specification.inverted(Real(total * scale), Real(count), Real(p)) == drawn


@pytest.mark.parametrize(("n", "p"), [(1e-3, 1 / 16), (2.13, 1 / 16), (31.9, 0.5), (1e6, 1 - 3e-5)])
def test_negative_binomial_inversion_steps_at_the_cumulative_probabilities(n, p):
    assert stats.nbinom.sf(1023, n, p) < 1e-25
    for k in np.unique(stats.nbinom.ppf(np.linspace(1e-9, 1 - 1e-6, 12), n, p)):
        for scale, drawn in ((1 - 1e-12, k), (1 + 1e-12, k + 1)):
            u = stats.nbinom.cdf(k, n, p) * scale
            assert specification.inverted_failures(u, Real(n), Real(p)) == drawn
