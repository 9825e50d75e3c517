"""Multinomial draws without replacement follow Plackett and Luce's law."""

import itertools
import math

import numpy as np
import pytest

import sdops
from tests.random.support import WORKING, as_specified, assert_counts_fit, assert_uniform

pytestmark = pytest.mark.slow
each_working_dtype = pytest.mark.parametrize("dtype", WORKING, ids=str)
N = 200_000


def draw(logits, count, rows=N):
    batch = np.broadcast_to(logits, (rows, len(logits)))
    return sdops.execute("random_multinomial", batch, count, replacement=False, seed=1)


@each_working_dtype
@pytest.mark.parametrize("shift", [0, -900, 2**22])
def test_every_order_has_its_chance(dtype, shift):
    logits = np.array([0, -np.inf, 1, -2, 0.5], dtype)
    weights, orders = np.exp(logits.astype(float)), list(itertools.permutations([0, 2, 3, 4], 3))
    chances = [
        math.prod(
            weights[c] / (weights.sum() - weights[[*order[:at]]].sum())
            for at, c in enumerate(order)
        )
        for order in orders
    ]
    codes = draw(logits + shift, 3) @ [25, 5, 1]
    counts = np.bincount(codes, minlength=125)[np.array(orders) @ [25, 5, 1]]
    assert counts.sum() == N
    assert_counts_fit(counts, chances)


@each_working_dtype
def test_classes_masked_by_a_huge_logit_come_last_and_evenly(dtype):
    draws = draw(np.array([np.finfo(dtype).min] * 4 + [0], dtype), 2)
    assert (draws[:, 0] == 4).all()
    assert_uniform(draws[:, 1], 4)


@pytest.mark.parametrize("count", [1, 20, 200, 1000])
def test_among_many_classes(count):
    logits = np.linspace(-3, 3, 1000, dtype=np.float32)
    draws = draw(logits, count, 5000)
    assert (np.diff(np.sort(draws), axis=1) > 0).all()
    chances = np.exp(logits.astype(float))
    assert_counts_fit(np.bincount(draws[:, 0], minlength=1000), chances / chances.sum())
    assert_uniform(draw(0 * logits, count, 5000)[:, -1], 1000)


@each_working_dtype
@pytest.mark.parametrize("count", [3, 100, 103, 129, 500])
def test_each_way_of_picking_and_sorting_is_as_specified(dtype, count):
    logits = np.random.default_rng(0).choice([-np.inf, -1e30, 2**20, 2**20 + 1, 5], (1, 1000))
    as_specified("random_multinomial", logits.astype(dtype), count, replacement=False, seed=2)
