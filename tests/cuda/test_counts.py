"""The samplers of counts give the cpu's bits at extreme parameters and in every shape of tree."""

import numpy as np
import pytest

from tests.cuda.support import assert_platforms_agree

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cupy")]
COUNTS = np.array([[0], [1], [63], [64], [1000], [2**53 + 1], [2**63 - 513], [2**63 - 1]])
PLACE = {"seed": -3, "offset": 2**63 - 20}


def test_binomial():
    p = np.array([-0.0, 5e-324, 1e-300, 3e-18, 4e-18, 0.032, 0.3, 0.5, 1 - 1e-16, 1])
    assert_platforms_agree("random_binomial", [300], COUNTS, p, **PLACE)


def test_negative_binomial():
    successes = np.array([[5e-324], [1e-3], [1], [1000]])
    p = np.array([1e-15, 1 / 16, 0.5, 1 - 1e-16, 1])
    assert_platforms_agree("random_negative_binomial", [301], successes, p, **PLACE)


@pytest.mark.parametrize("width", [1, 2, 3, 16, 17, 1500])
def test_multinomial_counts(width):
    p = np.random.default_rng(0).dirichlet(np.full(width, 0.05), (2, 1, 3))
    assert_platforms_agree("random_multinomial_counts", [2], COUNTS, p, **PLACE)
