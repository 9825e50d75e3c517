"""Comparing draws with the specification, and with a distribution."""

import numpy as np
from scipy import stats

import sdops
from sdops.core import dtypes
from tests.random import specification, specification_of_counts, specification_of_transforms

FLOATS = [dtypes.as_dtype(name) for name in dtypes.FLOATS]
WORKING = [np.dtype(np.float32), np.dtype(np.float64)]
# Seeds are fixed, so no test flickers. A right sampler fails a new one this rarely.
SIGNIFICANCE = 1e-5
_FEWEST_EXPECTED = 20


def assert_same_bits(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), want.view(f"u{got.itemsize}"))


def specified(op, *inputs, **arguments):
    with np.errstate(all="ignore"):
        modules = specification_of_transforms, specification_of_counts, specification
        return next(getattr(x, op) for x in modules if hasattr(x, op))(*inputs, **arguments)


def as_specified(op, *inputs, **arguments):
    """The op's result, which must have the bits that the specification gives."""
    result = sdops.execute(op, *inputs, **arguments)
    assert_same_bits(result, specified(op, *inputs, **arguments))
    return result


def assert_counts_fit(counts, probabilities):
    """Pearson's test. Neighbouring bins are joined until each expects enough."""
    expected = np.ravel(probabilities) * np.sum(counts)
    starts, gathered = [0], 0
    for at, each in enumerate(expected):
        gathered += each
        if gathered >= _FEWEST_EXPECTED:
            starts, gathered = [*starts, at + 1], 0
    counts, expected = (np.add.reduceat(np.ravel(each), starts[:-1]) for each in (counts, expected))
    assert len(counts) > 1
    assert stats.chisquare(counts, expected).pvalue > SIGNIFICANCE


def assert_uniform(labels, count):
    assert_counts_fit(np.bincount(labels.ravel(), minlength=count), np.full(count, 1 / count))


def assert_binomial(hits, trials, p):
    assert stats.binomtest(int(hits), trials, p).pvalue > SIGNIFICANCE


def assert_follows(draws, edges, cdf):
    """`cdf` is the chance that a draw is at most each of the rising `edges`."""
    below = np.searchsorted(np.sort(draws, axis=None), edges, side="right")
    assert_counts_fit(np.diff([0, *below, draws.size]), np.diff([0, *cdf, 1]))


def assert_fits(draws, distribution, lowest=-np.inf):
    """Against a continuous distribution rounded to the draws' dtype, with fine tail bins."""
    tail = np.geomspace(1e-6, 0.005, 14)
    edges = [*distribution.ppf([*tail, *np.arange(1, 100) / 100]), *distribution.isf(tail)]
    edges = np.unique(np.maximum(edges, lowest)).astype(draws.dtype)
    following = np.nextafter(edges, np.array(np.inf, draws.dtype)).astype(float)
    edges, draws = edges.astype(float), draws.astype(float)
    assert np.isfinite(draws).all()
    assert_follows(draws, edges, distribution.cdf(edges + (following - edges) / 2))
