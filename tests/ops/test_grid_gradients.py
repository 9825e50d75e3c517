"""The gradients of grid sampling, against PyTorch's."""

import itertools

import numpy as np
import pytest

import sdops

METHODS = {"linear": "bilinear", "nearest": "nearest", "cubic": "bicubic"}
BORDERS = {"zeros": "zeros", "edge": "border", "reflect": "reflection"}


@pytest.mark.parametrize("spatial", [(4, 5), (1, 3), (3, 2, 4)])
def test_the_gradients_match_pytorch(torch, spatial):
    rng, rank = np.random.default_rng(0), len(spatial)
    x, grid = rng.normal(size=(2, 3, *spatial)), rng.uniform(-2.5, 2.5, (2, *[4] * rank, rank))
    grad = rng.normal(size=(2, 3, *[4] * rank))
    for method, border, align_corners in itertools.product(METHODS, BORDERS, (False, True)):
        if method == "cubic" and rank == 3:  # PyTorch has it only for images.
            continue
        inputs = [torch.tensor(each, requires_grad=True) for each in (x, grid)]
        options = METHODS[method], BORDERS[border], align_corners
        torch.nn.functional.grid_sample(*inputs, *options).backward(torch.tensor(grad))
        named = {"method": method, "border": border, "align_corners": align_corners}
        found = sdops.execute("grid_sample_bp", x, grid, grad, channels_first=True, **named)
        for got, want in zip(found, inputs, strict=True):
            np.testing.assert_allclose(got, want.grad.numpy(), atol=1e-12, err_msg=str(named))


def test_a_point_that_is_not_finite_passes_no_gradient_back():
    x, grid = np.array([[[1.0], [3.0]]]), np.array([[[np.nan], [0.0], [np.inf]]])
    by_x, by_grid = sdops.execute("grid_sample_bp", x, grid, np.ones((1, 3, 1)))
    assert (by_x.ravel().tolist(), by_grid.ravel().tolist()) == ([0.5, 0.5], [0, 2, 0])
