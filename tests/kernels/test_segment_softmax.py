"""Segment softmax, logsumexp, argmax and argmin on data large enough for every path."""

import numpy as np
import pytest

import sdops
from sdops.helpers.common.segment import op_name
from tests.kernels.support import on_any_threads

pytestmark = pytest.mark.slow
each_order = pytest.mark.parametrize("ordered", [True, False], ids=["sorted", "unsorted"])
# Rows, width and segments.
SHAPES = [(300_000, 1, 50), (100_000, 3, 30_000), (20_000, 19, 700), (300, 1030, 7)]


def problem(shape, ordered, spread, dtype=np.float32):
    """Whole eighths, so that extremes tie. Some rows are masked, and some dropped."""
    (rows, width, count), rng = shape, np.random.default_rng(0)
    data = np.round(rng.uniform(-spread, spread, (rows, width)) * 8) / 8
    data[rng.random(data.shape) < 0.1] = -np.inf
    ids = np.append(rng.integers(0 if ordered else -1, count, rows - 1), count - 1).astype(np.int32)
    return data.astype(dtype), np.sort(ids) if ordered else ids, count


def per_segment(combine, start, values, ids, count):
    """With one more segment at the end, for the dropped rows."""
    result = np.full((count + 1, values.shape[1]), start)
    combine.at(result, ids, values)
    return result


def reference(data, ids, count):
    """The softmax, and the logsumexp."""
    peaks = per_segment(np.maximum, -1e300, data.astype(float), ids, count)
    weights = np.exp(data - peaks[ids]) * (ids >= 0)[:, None]
    totals = per_segment(np.add, 0.0, weights, ids, count)
    with np.errstate(divide="ignore"):
        return weights / totals.clip(1)[ids], (peaks + np.log(totals))[:-1]


@each_order
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("spread", [60, 300], ids=["one anchor", "many anchors"])
def test_values_and_gradients(ordered, shape, spread):
    data, ids, count = problem(shape, ordered, spread)
    (softmax, logsumexp), rest = reference(data, ids, count), [] if ordered else [count]
    grad = np.random.default_rng(1).uniform(-1, 1, data.shape).astype(np.float32)
    means = per_segment(np.add, 0.0, softmax * grad, ids, count)

    def run(name, *inputs):
        return on_any_threads(op_name(name, ordered), data, ids, *inputs, *rest)

    np.testing.assert_allclose(run("softmax"), softmax, rtol=5e-7, atol=1e-44)
    np.testing.assert_allclose(run("logsumexp"), logsumexp, rtol=2e-7, atol=2e-7)
    want = softmax * (grad - means[ids])
    np.testing.assert_allclose(run("softmax_bp", grad)[0], want, rtol=5e-7, atol=2e-7)
    want = softmax * grad[:count][ids]
    np.testing.assert_allclose(run("logsumexp_bp", grad[:count])[0], want, rtol=6e-7, atol=1e-44)


@each_order
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_first_extreme_wins(ordered, shape):
    data, ids, count = problem(shape, ordered, 2)
    numbers = np.arange(len(data))[:, None]
    for name, values in (("argmax", data), ("argmin", -data)):
        ties = values == per_segment(np.maximum, -np.inf, values, ids, count)[ids]
        first = per_segment(np.minimum, len(data), np.where(ties, numbers, len(data)), ids, count)
        got = on_any_threads(op_name(name, ordered), data, ids, *[count] * (not ordered))
        np.testing.assert_array_equal(got, np.where(first == len(data), -1, first)[:-1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("top", [10, 1000])
def test_a_long_rising_segment_stays_accurate(dtype, top):
    data = np.linspace(0, top, 10**6).astype(dtype)
    want = top + np.log(np.exp(data.astype(np.longdouble) - top).sum())
    ids, eps = np.zeros(len(data), np.int32), np.finfo(dtype).eps
    np.testing.assert_allclose(sdops.execute("segment_logsumexp", data, ids), [want], rtol=eps)
    assert abs(sdops.execute("segment_softmax", data, ids).sum(dtype=np.longdouble) - 1) < 2 * eps


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "scale"), [(100, 1), (100, 1e30), (70_000, 1)])
def test_a_lone_row_is_exact(dtype, rows, scale):
    data = (np.random.default_rng(0).normal(size=rows) * scale).astype(dtype)
    ids = np.arange(rows, dtype=np.int32)
    assert (sdops.execute("segment_softmax", data, ids) == 1).all()
    assert (sdops.execute("segment_logsumexp", data, ids) == data).all()
    assert not sdops.execute("segment_softmax_bp", data, ids, data[::-1])[0].any()


@each_order
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("peak", "repeats"), [(0, 1), (1000, 1), (56, 2000)])
def test_subnormal_shares_are_kept(ordered, dtype, peak, repeats):
    """Many short float32 rows within 64 of 0 take a path of their own."""
    limits = np.finfo(dtype)
    ends = np.log([limits.smallest_normal, limits.smallest_subnormal])
    gaps = np.tile(np.arange(int(ends[0]) + 2, ends[1] - 2, -0.5), repeats)
    data = (peak + np.stack([0 * gaps, gaps], axis=1)).astype(dtype).ravel()
    ids, rest = np.arange(len(gaps), dtype=np.int32).repeat(2), [] if ordered else [len(gaps)]
    want = np.exp(gaps.astype(np.longdouble)).astype(dtype)
    shares = on_any_threads(op_name("softmax", ordered), data, ids, *rest)
    gradient, _ = on_any_threads(op_name("logsumexp_bp", ordered), data, ids, np.ones_like(want))
    for got in (shares, gradient):
        np.testing.assert_allclose(got[1::2], want, 4 * limits.eps, limits.smallest_subnormal)


def test_a_bad_id_among_many_short_rows_is_named():
    data, ids, count = problem(SHAPES[0], False, 1)
    ids[200_000] = count
    with pytest.raises(sdops.SdopsError, match=r"got 50 at ids\[200000\]"):
        sdops.execute("unsorted_segment_softmax", data, ids, count)
