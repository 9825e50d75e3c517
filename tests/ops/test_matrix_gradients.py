"""The gradients of determinants and decompositions, where finite differences cannot check them."""

import numpy as np
import pytest

import sdops
from sdops.registry.dispatch import unpack


def gradient(op, x, loss, **arguments):
    builder = sdops.GraphBuilder()
    outputs = unpack(builder.op(op, builder.input("x", x.shape, x.dtype), **arguments))
    return sdops.grad(builder.build(loss(*outputs))).run({"x": x})["grad/x"]


def test_the_gradient_of_a_singular_determinant_is_the_cofactor_matrix():
    found = gradient("matrix_determinant", np.array([[1.0, 3], [2, 6]]), lambda y: y)
    np.testing.assert_allclose(found, [[6, -2], [-3, 1]], rtol=1e-14)


def test_the_determinant_has_a_second_derivative():
    builder = sdops.GraphBuilder()
    first = sdops.grad(builder.build(builder.op("matrix_determinant", builder.input("x", (2, 2)))))
    second = sdops.grad(first, "grad/x", "x", upstream="along", prefix="again/")
    found = second.run({"x": [[1, 2], [3, 4]], "along": [[1, 2], [3, 4]]})["again/x"]
    np.testing.assert_allclose(found, [[4, -3], [-2, 1]], rtol=1e-5)


@pytest.mark.parametrize(("op", "factor"), [("qr", 0), ("svd", 1)])
def test_a_full_factor_has_a_gradient_only_without_extra_columns(op, factor):
    wide = np.random.default_rng(0).normal(size=(2, 3))
    full, reduced = (
        gradient(op, wide, lambda *y: y[factor], full_matrices=x) for x in (True, False)
    )
    np.testing.assert_allclose(full, reduced, atol=1e-14)
    with pytest.raises(sdops.SdopsError, match=f"no gradient rule for input 0 of {op}"):
        gradient(op, wide.T, lambda *y: y[factor], full_matrices=True)


@pytest.mark.parametrize("shape", [(2, 4, 3), (3, 5), (3, 3)])
def test_decompositions_agree_with_pytorch(torch, shape):
    """The losses are even in each vector, whose sign the two libraries choose differently."""
    x = np.random.default_rng(0).normal(size=shape)
    losses = {
        "qr": (torch.linalg.qr, lambda q, r: q[..., 0, :] ** 2 * r[..., -1] ** 2),
        "svd": (torch.svd, lambda u, s, v: u[..., 0, :] * s**2 * v[..., 1, :]),
    }
    for op, (decompose, loss) in losses.items():
        leaf = torch.tensor(x, requires_grad=True)
        loss(*decompose(leaf)).sum().backward()
        own = loss if op == "qr" else lambda s, u, v, loss=loss: loss(u, s, v)
        np.testing.assert_allclose(gradient(op, x, own), leaf.grad, atol=1e-11)
