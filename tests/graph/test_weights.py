"""Which arrays are a graph's weights, and replacing them."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import sdops


def ones(*shape):
    return np.ones(shape, np.float32)


class Named:
    """A builder whose `array(name, ...)` adds a constant of ones."""

    def __init__(self):
        self.builder = sdops.GraphBuilder()
        self.x = self.builder.input("x", (None, 4))
        self.op = self.builder.op

    def array(self, name, *shape):
        return self.builder.constant(ones(*shape), name=name)

    def value(self, name, values):
        return self.builder.constant(np.array(values, np.float32), name=name)


def spelled_out_batch_norm(b):
    factor = b.op("rsqrt", b.array("variance", 4) + b.array("epsilon", 1)) * b.array("W1", 4)
    return b.x * factor + (b.array("W2", 4) - b.array("mean", 4) * factor)


def attention(b):
    scores = b.x @ b.array("W1", 4, 4) @ b.op("transpose", b.x) * b.array("scale", 1)
    hidden = scores + b.value("mask", [0, -1e4, -np.inf, 0]) + b.array("W2", 4)
    return b.op("softmax", hidden) * b.value("kept", [1, 0, 1, 1])


def weight_norm(b):
    direction = b.array("W1", 4, 2)
    norm = b.op("sqrt", b.op("reduce_sum", direction**2, 0))
    return b.x @ (direction * b.array("W2", 2) / norm * b.array("gain"))


def rotation(b):
    positions = b.op("cast", b.builder.input("positions", (None, 1), "int64"), dtype="float32")
    return b.op("sin", b.x @ b.array("W", 4, 4)) * b.op("cos", positions @ b.array("rates", 1, 4))


def embedding(b):
    rows = b.op("gather", b.array("W1", 9, 4), b.builder.input("ids", (None,), "int64"))
    return b.op("argmax", b.x - rows @ b.array("W2", 4, 4), 1)


@pytest.mark.parametrize(
    "make",
    [
        spelled_out_batch_norm,
        attention,
        weight_norm,
        rotation,
        embedding,
        lambda b: b.op("batchnorm", b.x, *(b.array(name, 4) for name in ("m", "v", "W1", "W2"))),
        lambda b: b.x @ b.array("W1", 4, 1) + b.array("W2", 1) + b.array("epsilon", 1),
        lambda b: b.x @ b.array("W1", 4, 1) + b.array("W2"),
        lambda b: (b.x @ b.array("W", 4, 1) + b.builder.constant(1.0)) * 2.0 + np.float32(3),
        lambda b: b.op("clipbyvalue", b.x ** b.array("power", 4), b.array("a", 4), b.array("b", 4)),
        lambda b: (b.x - b.array("mean", 4)) / b.array("deviation", 4) > b.array("threshold", 4),
        lambda b: b.x * b.op("stop_gradient", b.array("frozen", 4)) + b.array("W", 4)[::-1],
        lambda b: b.op("reshape", b.x, b.op("shape_of", b.array("template", 2, 2))),
        lambda b: b.x * b.op("read_variable", b.builder.variable(2.0, name="W")),
    ],
)
def test_weights_are_told_by_their_use(make):
    """Here, and only for the test's sake, the weights' names start with W."""
    b = Named()
    graph = b.builder.build(make(b))
    stored = [*graph._session.dataflow.constants, *graph._session.dataflow.variables]
    assert sorted(graph.weights) == sorted(name for name in stored if name.startswith("W"))


def test_a_variable_that_the_graph_keeps_up_to_date_is_no_weight():
    b = Named()
    average = b.builder.variable(ones(4), name="average")
    old = b.op("read_variable", average)
    update = b.op("assign_variable", average, 0.9 * old + b.op("reduce_mean", b.x, 0))
    assert b.builder.build([b.x * old, update]).weights == {}


def layer():
    b = Named()
    bias = b.op("read_variable", b.builder.variable(ones(2), name="layer/b"))
    y = (b.x @ b.array("layer/w", 4, 2) + bias) ** b.value("layer/power", 2)
    return b.builder.build({"y": y})


def test_new_weights_make_a_new_graph(tmp_path):
    old, feeds = layer(), {"x": ones(1, 4)}
    given = {"layer/w": 2 * ones(4, 2), "layer/b": [0, 1]}
    new = old.with_weights(given)
    given["layer/w"][:] = old.weights["layer/w"][:] = np.nan  # Both are copies.
    new.save(tmp_path / "new.sdg")
    for graph in (new, sdops.load(tmp_path / "new.sdg"), pickle.loads(pickle.dumps(new))):
        assert graph.run(feeds)["y"].tolist() == [[64, 81]]
        assert sorted(graph.weights) == ["layer/b", "layer/w"]
    assert old.run(feeds)["y"].tolist() == [[25, 25]]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"layer/v": ones(4, 2)}, "unknown weight 'layer/v'"),
        ({"layer/power": np.float32(3)}, "not one of its weights"),
        ({"layer/w": ones(2, 4)}, r"weight 'layer/w': expected shape \[4, 2\], got \[2, 4\]"),
        ({"layer/b": np.ones(2)}, "weight 'layer/b': expected float32, got float64"),
        ({"layer/b": None}, "weight 'layer/b'"),
        ({0: ones(2)}, "by its name"),
        ([ones(2)], "a dict from name to array"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(sdops.SdopsError, match=message):
        layer().with_weights(weights)


def test_the_set_does_not_change_with_the_values(tmp_path):
    b = Named()
    graph = b.builder.build(b.x * b.array("gain", 4) + b.value("mask", [0, 0, 0, -1e9]))
    graph.with_weights({"gain": [0, 1, 1, 0]}).save(tmp_path / "graph.sdg")
    assert list(sdops.load(tmp_path / "graph.sdg").weights) == ["gain"]


def test_a_version_1_file_gets_its_weights_by_their_use():
    assert list(sdops.load(Path(__file__).with_name("version_1.sdg")).weights) == [
        "joined/constant"
    ]


@pytest.mark.parametrize(
    ("wrt", "names"),
    [
        ("*", ["layer/b", "layer/w", "x"]),
        ("layer/*", ["layer/b", "layer/w"]),
        ("layer/power", ["layer/power"]),
        ("*/power", ["layer/power"]),
    ],
)
def test_a_pattern_stands_for_weights(wrt, names):
    step = sdops.grad(layer(), wrt=wrt, prefix="d/")
    assert sorted(step.outputs) == [*(f"d/{name}" for name in names), "y"]
    assert sorted(step.weights) == ["layer/b", "layer/w"]


def test_the_weights_of_nested_graphs_can_be_trained():
    def of_count_and_state(make):
        inner = sdops.GraphBuilder()
        return inner.build(make(inner, inner.input("i", (), "int64"), inner.input("h", (1, 2))))

    cell = Named()
    cell = cell.builder.build({"y": cell.builder.input("h", (1, 2)) * cell.value("w", [2, 3])})
    stepping = of_count_and_state(lambda b, i, h: [i + 1, b.call(cell, {"h": h})["y"]])
    body = of_count_and_state(
        lambda b, i, h: b.op("if_else", i > 0, i, h, then_branch=stepping, else_branch=stepping)
    )
    condition = of_count_and_state(lambda b, i, h: i < 3)
    builder = sdops.GraphBuilder()
    _, last = builder.op("while_loop", 0, ones(1, 2), condition=condition, body=body)
    graph = builder.build({"y": last})
    assert list(graph.weights) == ["w"]
    assert graph.with_weights({"w": [1, 2]}).run()["y"].tolist() == [[1, 8]]
    assert sdops.grad(graph, wrt=graph.weights).run()["grad/w"].tolist() == [12, 27]
