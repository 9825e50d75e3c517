"""Transformed rejection is exact only if its hat is above the distribution, and its squeeze below.

No sample is large enough to show a miss of half a percent in a few places, so this works it out.
"""

import mpmath
import numpy as np
import pytest
from scipy import stats

from tests.random import specification

RATES = np.concatenate([np.arange(32, 120, 0.037), np.geomspace(120, 1e10, 1200)])


def shares(rate, k, a, b, height):
    """Where each count's stretch of c begins and ends, and what share to accept at those points."""
    y = np.array([k, k + 1]) - rate - 0.43
    middle = 2 * a + b / 2 + np.abs(y)
    c = y / (middle + np.sqrt(middle**2 - 2 * b * np.abs(y)))
    # The slope grows with |c|, so a stretch has its extremes at its ends, or at 0.
    c = np.array([*c, *(np.clip(point, *c) for point in (-0.43, 0, 0.43))])
    return c, stats.poisson.pmf(k, rate) * (a / (0.5 - np.abs(c)) ** 2 + b) / height


def counts(rate):
    """Every count within 12 deviations, or at a high rate a fine grid of them."""
    return np.unique(np.floor(rate + np.sqrt(rate) * np.linspace(-12, 12, 1500)).clip(0))


@pytest.mark.slow
def test_the_hat_and_the_squeeze_bound_the_distribution():
    for rate in RATES:
        a, b, height = specification.ptrs_hat(rate)
        c, share = shares(rate, counts(rate), a, b, height)
        assert 0.98 < share.max() < 1, rate
        assert not specification.ptrs_squeeze(c, share, b).any(), rate


def test_the_papers_constants_do_not():
    above, below = [], []
    for rate in RATES[:400]:
        a, b, _ = specification.ptrs_hat(rate)
        c, share = shares(rate, counts(rate), a, b, 1.1239 + 1.1328 / (b - 3.4))
        above.append(share.max() - 1)
        below.append(0.9277 - 3.6224 / (b - 2) - share[np.abs(c) <= 0.43].min())
    assert 0.001 < max(above) < 0.006
    assert 0.001 < max(below) < 0.006


@pytest.mark.parametrize("rate", [32, 47.3, 1000.5, 2e10, 1e18])
def test_a_candidate_is_accepted_in_proportion_to_its_probability(rate):
    rate = np.float64(rate)
    a, b, height = specification.ptrs_hat(rate)
    for u in np.linspace(0.009, 0.991, 60):
        k = specification.ptrs(u, np.float64(1e-300), rate)
        if k is None:
            continue
        with mpmath.workprec(200):
            chance = float(mpmath.exp(k * mpmath.log(rate) - rate - mpmath.loggamma(k + 1)))
        share = chance * (a / (0.5 - abs(u - 0.5)) ** 2 + b) / height
        # Stirling's series is rougher at the lowest counts, whose chance is below 1e-9.
        margin = max(1e-10, 1e-15 / chance if 0 < k < 6 else 0)
        assert specification.ptrs(u, share * (1 - margin), rate) == k
        assert specification.ptrs(u, share * (1 + margin), rate) is None


@pytest.mark.parametrize("rate", [32, 40, 1000.5, 2e10, 1e18])
def test_the_far_ends_of_the_hat_are_rejected(rate):
    smallest, gaps = np.float64(2**-65), np.geomspace(2**-53, 1e-4, 200)
    for u in [*gaps, *1 - gaps]:
        assert specification.ptrs(u, smallest, np.float64(rate)) is None
