"""Gamma's squeeze only saves time: it changes no draw."""

import numpy as np
import pytest

from sdops.helpers.cpu.random.gamma_attempt import Candidate, Noise
from sdops.helpers.cpu.simd.kernel import Kernel, source, target
from sdops.helpers.cpu.simd.vector import LANES, full
from tests.random.support import WORKING, as_specified

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("dtype", WORKING, ids=str)]


@Kernel
def _judge(work, squeezed, accepted, normals, words, alphas):
    for unit in work:
        at = unit * LANES
        # The highest fraction gives the least exponential.
        noise = Noise(normals.load(at), words.load(at), full(1 - 2.0**-24, normals.dtype))
        candidate = Candidate(noise.normal, alphas.load(at))
        squeezed[at] = candidate.is_surely_accepted(noise.word)
        accepted[at] = candidate.test(noise.exponential())[1]


def judge(normals, words, alphas):
    verdicts = np.empty((2, len(words)), bool)
    _judge(len(words) // LANES, 1, *map(target, verdicts), *map(source, (normals, words, alphas)))
    return verdicts


def test_the_last_uniform_that_it_accepts_passes_the_full_test(dtype):
    rng, size = np.random.default_rng(0), 2**16
    normals = (rng.choice([-1, 1], size) * 10 ** rng.uniform(-4, 1, size)).astype(dtype)
    alphas = (1 + 10 ** rng.choice([-7, -1, 0, 1, 2, 4, 9, 37], size).astype(float)).astype(dtype)
    words = np.zeros(size, np.uint32)
    for bit in reversed(range(32)):
        higher = words | np.uint32(1 << bit)
        words = np.where(judge(normals, higher, alphas)[0], higher, words)
    squeezed, accepted = judge(normals, words, alphas)
    assert 0.9 < squeezed.mean() < 1
    assert accepted[squeezed].all()


@pytest.mark.parametrize("op", ["random_gamma", "random_log_gamma", "random_beta"])
def test_a_few_small_alphas_among_large_ones(dtype, op):
    alpha = np.array([1, 1.01, 2.5, 1, 0.3, 40, 1, 1e6, 1, 1.2, 1], dtype)
    as_specified(op, [110], alpha, alpha[::-1], seed=3, offset=2**33 - 1001)
