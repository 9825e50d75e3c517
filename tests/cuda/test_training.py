"""A training step on the GPU gives the CPU's gradients."""

import numpy as np
import pytest

from tests.executor.test_backward_kernels import batch, classifier


@pytest.mark.slow
def test_a_step_with_fed_weights(cupy):
    step = classifier(dropout=True)
    feeds = batch(2, 4, 4) | step.weights
    results = step.run(feeds, device="cuda", seed=1)
    for name, want in step.run(feeds, seed=1, optimize=False).items():
        np.testing.assert_allclose(cupy.asnumpy(results[name]), want, rtol=1e-4, atol=1e-5)
