"""An integer as a sampler's shape, on cuda."""

import numpy as np
import pytest

import sdops
from tests.random.test_integer_shape import PARAMETERS, draw

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("op", PARAMETERS)
def test_it_draws_what_a_vector_of_one_does(cupy, op):
    want = draw(sdops.execute, op, [5], device="cuda").get()
    for size in (5, cupy.asarray(np.array(5))):
        got = draw(sdops.execute, op, size, device="cuda").get()
        np.testing.assert_array_equal(got, want, strict=True)
