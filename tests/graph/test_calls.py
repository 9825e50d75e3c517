"""One graph inside another."""

import numpy as np
import pytest

import sdops


def scaling(factors, name="w"):
    builder = sdops.GraphBuilder()
    x, w = builder.input("x", (None, 2)), builder.constant(factors, "float32", name=name)
    return builder.build({"y": builder.op("add", builder.op("multiply", x, w, name="scaled"), 1)})


@pytest.fixture
def builder():
    return sdops.GraphBuilder()


@pytest.fixture
def x(builder):
    return builder.input("x", (None, 2))


def test_calls_of_one_graph_share_its_weights_and_others_get_new_names(builder, x):
    first, second = scaling([2, 3]), scaling([5, 7])
    for graph in (first, first, second):
        x = builder.call(graph, {"x": x})["y"]
    assert x.shape == (None, 2)
    whole = builder.build({"y": x})
    assert {name: w.tolist() for name, w in whole.weights.items()} == {"w": [2, 3], "w_1": [5, 7]}
    results = sdops.grad(whole, wrt=whole.weights).run({"x": [[1, 1]]})
    assert results["y"].tolist() == [[36, 92]]
    assert results["grad/w"].tolist() == [25, 49]  # It is w_1 * (2 * x * w + 1).


def test_a_called_graph_brings_exactly_its_own_weights(builder, x):
    inner = sdops.GraphBuilder()
    # The mean is no weight in its own graph, though the caller then multiplies by it.
    mean = inner.constant([1.0, 2.0], name="mean")
    centred = inner.input("x", (None, 2)) - mean
    graph = inner.build({"y": centred, "negated": -mean})
    y = builder.call(graph, {"x": x}, ["y", "mean"])
    y = builder.call(scaling([2, 3], "onnx::w"), {"x": y["y"] * y["mean"]})["y"]
    assert list(builder.build(y).weights) == ["onnx::w"]


def test_any_tensor_can_be_fed_or_fetched(builder, x):
    graph = scaling([2, 3])
    fed = builder.call(graph, {"x": [[1, 2]], "w": x}, "scaled")["scaled"]
    whole = builder.build({"a": fed, "b": builder.call(graph, {"scaled": x}, ["y"])["y"]})
    results = whole.run({"x": [[4, 5]]})
    assert (results["a"].tolist(), results["b"].tolist()) == ([[4, 10]], [[5, 6]])
    assert whole.weights == {}


def test_each_call_draws_its_own_mask_which_its_gradient_keeps(builder):
    inner = sdops.GraphBuilder()
    step = sdops.grad(
        inner.build({"y": inner.op("dropout", inner.input("x", (99,)), keep_prob=0.5)})
    )
    calls = [builder.call(step, {"x": np.ones(99)}) for _ in range(2)]
    graph = builder.build([tensor for call in calls for tensor in call.values()])
    y, gradient, other, other_gradient = (each.tolist() for each in graph.run().values())
    assert y == gradient != other == other_gradient


def test_calls_assign_a_shared_variable_in_turn(builder):
    inner = sdops.GraphBuilder()
    count = inner.variable(0, name="count")
    more = inner.op("read_variable", count) + 1
    counter = inner.build(
        {"now": inner.op("read_variable", inner.op("assign_variable", count, more))}
    )
    counter.run()
    first, second = (builder.call(counter)["now"] for _ in range(2))
    assert builder.build({"b": second, "a": first}).run() == {"a": 2, "b": 3}
    assert counter.run()["now"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda b, x: ({},), r"needs a feed for \['x'\]"),
        (lambda b, x: ({"z": x},), "unknown tensor 'z'"),
        (lambda b, x: ({"x": x}, ["z"]), "unknown tensor 'z'"),
        (lambda b, x: ({"x": b.input("z", (2, 3))},), r"feed 'x': expected shape \[\?, 2\]"),
        (lambda b, x: ({"x": b.input("z", (2, 2), "float64")},), "feed 'x': expected float32"),
        (lambda b, x: ({"x": x, "w": b.input("z", (3,))},), "node 'scaled'"),
        (lambda b, x: ({"x": sdops.GraphBuilder().input("z", (2, 2))},), "not a tensor of this"),
        (lambda b, x: ([x],), "a dict from name to tensor"),
    ],
)
def test_a_bad_call_adds_nothing(builder, x, arguments, message):
    with pytest.raises(sdops.SdopsError, match=message):
        builder.call(scaling([2, 3]), *arguments(builder, x))
    dataflow = builder.build(x)._session.dataflow
    assert not dataflow.nodes
    assert not dataflow.constants


def test_only_a_graph_can_be_called(builder):
    with pytest.raises(sdops.SdopsError, match="call takes a Graph, got str"):
        builder.call("model.onnx")
