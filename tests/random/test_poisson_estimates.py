"""Poisson's float32 estimates only save time: one that is sure agrees with float64.

The two can differ only near a word at which the float64 result changes, so the tests find such
words by bisection and try those on either side.
"""

import numpy as np
import pytest

from sdops.helpers.common.random import INVERSE_FACTORIALS
from sdops.helpers.cpu.random import poisson, poisson_inversion
from sdops.helpers.cpu.simd.kernel import Kernel
from sdops.helpers.cpu.simd.vector import I32, LANES, where

pytestmark = pytest.mark.slow
SIZE = 2**14
REJECTED = -(2**30)
DISTANCES = [sign * int(1.7**power) for sign in (-1, 1) for power in range(28)]


@Kernel
def _invert(work, exact, estimated, sure, rates, words, uniforms, tables):
    for unit in work:
        at = unit * LANES
        rate = rates.load(at)
        exact[at] = poisson_inversion.draw_by_inversion(rate, uniforms.load(at), tables[0])
        estimate = poisson_inversion.estimate_inversion(rate, words.load(at), tables[1])
        estimated[at], sure[at] = estimate


@Kernel
def _attempt(work, exact, estimated, sure, steps, rates, words, uniforms):
    for unit in work:
        at = unit * LANES
        rate, (u, v) = rates.load(at), (each.load(at) for each in uniforms)
        candidate = poisson._Candidate.of(rate, u)
        accepted = candidate.surely_accepts(v) | candidate.accepts(v)
        exact[at], steps[at] = where(accepted, candidate.step, REJECTED).astype(I32), candidate.step
        step, accepted, sure[at] = poisson.estimate_attempt(rate, *(x.load(at) for x in words))
        estimated[at] = where(accepted, step, REJECTED).astype(I32)


def uniforms(words):
    """Words with the lowest fraction and the highest, by turns."""
    return (words + np.resize([2.0**-33, 1 - 2.0**-33], SIZE)) / 2**32


def outputs():
    return np.empty(SIZE, np.int32), np.empty(SIZE, np.int32), np.empty(SIZE, bool)


def invert(rates, words):
    results, tables = outputs(), (INVERSE_FACTORIALS, poisson_inversion.SCALED_INVERSE_FACTORIALS)
    _invert(SIZE // LANES, SIZE, *results, rates, words, uniforms(words), tables)
    return results


def attempt(rates, *words):
    results = *outputs(), np.empty(SIZE)
    _attempt(SIZE // LANES, SIZE, *results, rates, words, tuple(map(uniforms, words)))
    return results


def random_words(rng):
    """Half are uniform, and the rest crowd towards both ends."""
    words = rng.integers(2**32, size=SIZE, dtype=np.uint32)
    words[::2] >>= rng.integers(32, size=SIZE // 2, dtype=np.uint32)
    return np.where(rng.random(SIZE) < 0.5, words, ~words)


def last_word(holds):
    words = np.zeros(SIZE, np.uint32)
    for bit in reversed(range(32)):
        higher = words | np.uint32(1 << bit)
        words = np.where(holds(higher), higher, words)
    return words


def check_around(edges, draw):
    for distance in [0, *DISTANCES]:
        words = (edges.astype(np.int64) + distance).clip(0, 2**32 - 1).astype(np.uint32)
        exact, estimated, sure = draw(words)[:3]
        np.testing.assert_array_equal(estimated[sure], exact[sure])


def test_inversion():
    rng = np.random.default_rng(0)
    rates = np.where(rng.random(SIZE) < 0.7, 32 * rng.random(SIZE), 10 ** rng.uniform(-12, 1, SIZE))
    rates[:3] = 0, 5e-324, np.nextafter(32, 0)
    counts = invert(rates, random_words(rng))[0]
    edges = last_word(lambda words: invert(rates, words)[0] <= counts)
    check_around(edges, lambda words: invert(rates, words))
    assert invert(rates, rng.integers(2**32, size=SIZE, dtype=np.uint32))[2].mean() > 0.998


@pytest.mark.parametrize("highest", [100, poisson._MAX_ESTIMATED_RATE])
def test_rejection(highest):
    rng = np.random.default_rng(0)
    rates = 32 * (highest / 32) ** rng.random(SIZE)
    u, v = random_words(rng), random_words(rng)
    steps = attempt(rates, u, v)[3]
    edges = last_word(lambda words: attempt(rates, words, v)[3] <= steps)
    check_around(edges, lambda words: attempt(rates, words, v))
    edges = last_word(lambda words: attempt(rates, u, words)[0] != REJECTED)
    check_around(edges, lambda words: attempt(rates, u, words))
    assert attempt(rates, *rng.integers(2**32, size=(2, SIZE), dtype=np.uint32))[2].mean() > 0.99
