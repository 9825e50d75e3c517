"""Ops declared as compositions of others, and `_bp` ops derived from gradient rules."""

from typing import Annotated

import numpy as np
import pytest
from scipy import special

import sdops
from sdops import Input, Spec
from sdops.core.errors import UnsupportedError
from sdops.helpers.cpu import workload
from tests.executor.support import Sketch

Float = Annotated[Spec, Input(("float16", "float32", "float64"))]
Axis = Annotated[Spec, Input(("int64",), group=None, by_value=True)]
X = np.array([[-1.5, 0.25, 2], [3, -0.5, 1]])


@sdops.composite(t_args=["beta"])
def toy_swish(op, x: Float, *, beta: float = 1.0):
    """`x * sigmoid(beta * x)`."""
    return x * op("sigmoid", beta * x)


@sdops.composite(outputs=("y", "energy"))
def toy_layer(op, x: Float, axis: Axis, bias: Float | None = None):
    """A composite of a composite, with an optional input and two outputs."""
    y = op("toy_swish", x if bias is None else x + bias, beta=2)
    return y, op("sqrt", op("reduce_sum", y * y, axis))


sdops.derive_bp(toy_swish)
sdops.derive_bp(toy_layer)


def swish(x, beta):
    return x * special.expit(beta * x)


def layer(x, bias):
    return swish(x + bias, 2), np.linalg.norm(swish(x + bias, 2), axis=1)


def differences(function, x):
    steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-6
    return np.reshape([(function(x + h) - function(x - h)) / 2e-6 for h in steps], x.shape)


def test_values_and_shapes():
    np.testing.assert_allclose(sdops.execute("toy_swish", X, t_args=[3]), swish(X, 3))
    for got, want in zip(sdops.ops.toy_layer(X, 1, X[0]), layer(X, X[0]), strict=True):
        np.testing.assert_allclose(got, want)
    specs = sdops.infer("toy_layer", Spec((None, 3), "float32"), 1)
    assert specs == (Spec((None, 3), "float32"), Spec((None,), "float32"))
    assert [each.name for each in sdops.describe("toy_layer").inputs] == ["x", "axis", "bias"]


def test_16_bit_floats_are_rounded_once():
    y, energy = sdops.execute("toy_layer", np.float16([[300, 400]]), 1)
    assert (y.dtype, energy.dtype, energy.tolist()) == ("float16", "float16", [500])


def test_a_cached_trace_serves_only_an_equal_call():
    axis = np.array(0)
    for axis[()] in (0, 1, 0):
        want = np.linalg.norm(swish(X, 2), axis=int(axis))
        np.testing.assert_allclose(sdops.execute("toy_layer", X, axis)[1], want)
    for beta in (1, 2):
        np.testing.assert_allclose(sdops.execute("toy_swish", X, beta=beta), swish(X, beta))


def test_a_mistake_names_both_ops():
    with pytest.raises(ValueError, match=r"^toy_layer: add: shapes .* do not broadcast"):
        sdops.execute("toy_layer", X, 1, X[:, 0])


@pytest.mark.parametrize("shape", [(2, 3), (None, None), None])
def test_the_gradient_in_a_graph(shape, tmp_path):
    builder = sdops.GraphBuilder()
    x, bias = builder.input("x", shape, "float64"), builder.input("bias", [None], "float64")
    sdops.grad(builder.build(builder.op("toy_layer", x, 1, bias)[1])).save(tmp_path / "saved.sdg")
    got = sdops.load(tmp_path / "saved.sdg").run({"x": X, "bias": X[0]})
    by_x = differences(lambda x: layer(x, X[0])[1].sum(), X)
    np.testing.assert_allclose(got["grad/x"], by_x, atol=1e-7)
    np.testing.assert_allclose(got["grad/bias"], by_x.sum(0), atol=1e-7)


def test_derived_bp_ops():
    want = differences(lambda x: (swish(x, 3) * X).sum(), X)
    np.testing.assert_allclose(sdops.execute("toy_swish_bp", X, X, t_args=[3]), want, atol=1e-7)

    def weighted(x):
        y, energy = layer(x, X[0])
        return (y * X).sum() + energy @ X[:, 0]

    by_x, by_bias = sdops.execute("toy_layer_bp", X, 1, X, X[:, 0], X[0])
    np.testing.assert_allclose(by_x, differences(weighted, X), atol=1e-7)
    np.testing.assert_allclose(by_bias, by_x.sum(0))
    assert sdops.execute("toy_layer_bp", X, 1, X, X[:, 0]).shape == X.shape
    with pytest.raises(ValueError, match="the forward result and of grad must match"):
        sdops.execute("toy_swish_bp", X, X[0])


def test_a_bp_op_from_a_rule_of_ones_own():
    @sdops.declare
    def toy_total(*arrays: Float) -> Spec:
        """The sum of the arrays, of which the last has no gradient."""
        return arrays[0]

    toy_total.gradient(lambda op, grad, *arrays: [grad] * (len(arrays) - 1))
    sdops.derive_bp(toy_total)
    first, last = sdops.execute("toy_total_bp", X, X, grad=2 * X)
    assert (first.tolist(), last.any()) == ((2 * X).tolist(), False)


def test_an_inner_op_without_a_rule_fails_only_the_gradients_that_need_it():
    @sdops.composite
    def toy_mixed(op, a: Float, x: Float):
        """`igamma` has no rule for its first input."""
        return op("igamma", a * 2, x)

    s = Sketch()
    graph = s.builder.build(s.toy_mixed(s.feed(np.array(0.5)), s.feed(np.array(2.0))))
    assert sdops.grad(graph, wrt="x1").run(s.feeds)["grad/x1"] == pytest.approx(np.exp(-2))
    with pytest.raises(UnsupportedError, match="input 0 of toy_mixed"):
        sdops.grad(graph, wrt="x0")


def test_a_random_composite_shares_its_seed_with_its_gradient():
    def noisy(op, x: Float, *, seed: int | None = None):
        """Dropout, doubled."""
        return 2 * op("dropout", x, keep_prob=0.5, seed=seed)

    sdops.composite("toy_noisy")(noisy)
    with pytest.raises(TypeError, match="declare toy_noisy random too"):
        sdops.execute("toy_noisy", X)
    sdops.composite("toy_noisy", random=True)(noisy)
    s = Sketch()
    graph = s.builder.build({"y": s.toy_noisy(s.feed(np.ones(99)))})
    results = sdops.grad(graph).run(s.feeds)
    assert set(results["y"]) == {0, 4}
    np.testing.assert_array_equal(results["grad/x0"], results["y"])


def test_a_plan_fuses_the_inner_ops_unless_the_op_has_a_helper(monkeypatch):
    monkeypatch.setattr(workload, "WORTH_COMPILING", 0)
    monkeypatch.setattr(workload, "WORTH_STARTING", 0)

    @sdops.composite
    def toy_nested(op, x: Float):
        """One more than `toy_swish`."""
        return op("toy_swish", x) + 1

    s = Sketch()
    y = s.toy_nested(s.input(4, 8))
    assert s.ops(y) == ["multiply+sigmoid+multiply+add"]
    sdops.helper(toy_nested)(lambda x: x)
    assert s.ops(y) == ["toy_nested"]
