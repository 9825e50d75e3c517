"""Histogram, hashcode and suppression, on inputs that take several threads, levels or rounds."""

import numpy as np
import pytest

import sdops
from tests.kernels.support import on_any_threads
from tests.ops.cases.math.hashing import hashcode

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("bins", [1, 100, 5000])
def test_histogram(bins):
    x = np.random.default_rng(0).standard_normal(500_003, np.float32)
    low, high = float(x.min()), float(x.max())
    places = np.minimum(np.floor((x.astype(float) - low) / ((high - low) / bins)), bins - 1)
    want = np.bincount(places.astype(int), minlength=bins)
    np.testing.assert_array_equal(on_any_threads("histogram", x, bins=bins), want)


@pytest.mark.parametrize("at", [0, 250_001, 500_002])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_histogram_names_a_bad_value_anywhere(at, bad):
    x = np.arange(500_003, dtype=np.float32)
    x[at] = bad
    with pytest.raises(sdops.SdopsError, match=rf"got {bad} at x\[{at}\]"):
        sdops.execute("histogram", x, bins=9)


def test_hashcode():
    x = np.random.default_rng(0).integers(-(2**63), 2**63, 300_001)
    assert on_any_threads("hashcode", x) == hashcode(x)


def crowded_boxes(count, levels):
    """Most are suppressed, and scores tie."""
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 24, (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(8, 12, (count, 2))]).astype(np.float32)
    return boxes, (rng.integers(levels, size=count) - levels // 2).astype(np.float32)


@pytest.mark.parametrize("levels", [1, 30, 10**6])
@pytest.mark.parametrize("most", [1, 40, 100, 5000])
def test_suppression(levels, most):
    boxes, scores = crowded_boxes(5000, levels)
    left, areas, want = (
        np.argsort(-scores, kind="stable"),
        (boxes[:, 2:] - boxes[:, :2]).prod(1),
        [],
    )
    while len(left) and len(want) < most:
        want.append(best := left[0])
        ends = np.minimum(boxes[left, 2:], boxes[best, 2:])
        shared = (ends - np.maximum(boxes[left, :2], boxes[best, :2])).clip(0).prod(1)
        left = left[3 * shared <= areas[left] + areas[best]]
    assert sdops.execute("non_max_suppression", boxes, scores, most).tolist() == want


def test_a_box_with_a_nan_corner_overlaps_nothing():
    boxes = np.where(np.eye(6, 4, -1), np.nan, np.float32([0, 0, 1, 1]))
    kept = sdops.execute("non_max_suppression", boxes, -np.arange(6, dtype=np.float32), 6, 0.0)
    assert kept.tolist() == [0, 1, 2, 3, 4]
