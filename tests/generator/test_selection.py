"""Permutations and choices are those that docs/randomness.md specifies, on every path."""

import numpy as np
import pytest

import sdops
from sdops.generator.selection import _swap_in_parallel
from tests.generator.test_state import key_of, place
from tests.random.specification_of_transforms import random_integers


def specified_targets(population, count):
    return random_integers([], np.arange(count), population - 1, **place(key_of(1), 0))


def fisher_yates(targets):
    members = {}
    for i, j in enumerate(targets.tolist()):
        members[i], members[j] = members.get(j, j), members.get(i, i)
    return [members[i] for i in range(len(targets))]


@pytest.mark.parametrize("count", [1, 2, 17, 2048, 2100])
def test_permutation_and_shuffle(count):
    expected, vector = fisher_yates(specified_targets(count, count)), np.arange(count)
    sdops.default_rng(1).shuffle(vector)
    assert vector.tolist() == sdops.default_rng(1).permutation(count).tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2, 85, 2700])
@pytest.mark.parametrize("population", [2700, 43_200, 43_201, 2**31 - 1, 2**31, 2**32 + 9, 2**63])
def test_a_sample_is_the_start_of_a_permutation(population, count):
    sample = sdops.default_rng(1).choice(population, count, replace=False)
    assert sample.tolist() == fisher_yates(specified_targets(population, count))


def test_a_gpus_way_to_swap_gives_the_same_order():
    random, steps = np.random.default_rng(0), np.arange(300)
    samples = [random.integers(steps, population) for population in (300, 301, 600, 2**63)]
    for targets in [*samples, steps, steps + 1, np.full(300, 299), np.array([0])]:
        assert _swap_in_parallel(np, targets).tolist() == fisher_yates(targets)


def probabilities(kind, population):
    random = np.random.default_rng(0)
    weights = {
        "equal": np.ones(population),
        "sparse": random.gamma(0.2, size=population) * (np.arange(population) % 7 == 3),
        "steep": 0.5 ** np.arange(population, dtype=float),
    }[kind]
    return weights / weights.sum()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["equal", "sparse", "steep"])
@pytest.mark.parametrize("population", [4, 300, 4096])
class TestWithProbabilities:
    @pytest.mark.parametrize("size", [1, 17, 1000, 100_000])
    def test_choice_inverts_the_running_sums(self, kind, population, size):
        p, points = probabilities(kind, population), sdops.default_rng(1).random(size)
        expected = (p.cumsum() / p.cumsum()[-1]).searchsorted(points, "right")
        np.testing.assert_array_equal(sdops.default_rng(1).choice(population, size, p=p), expected)

    @pytest.mark.parametrize("share", [0.1, 1])
    def test_a_sample_is_the_first_to_arrive(self, kind, population, share):
        p, waits = probabilities(kind, population), sdops.default_rng(1).exponential(1, population)
        possible = np.flatnonzero(p)
        order = possible[np.argsort(waits[possible] / (p[possible] * 2.0**128), kind="stable")]
        count = int(len(possible) * share)
        sample = sdops.default_rng(1).choice(population, count, False, p)
        np.testing.assert_array_equal(sample, order[:count])
