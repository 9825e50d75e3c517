import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdops
from sdops import SdopsError, Spec
from sdops.graph.dataflow import Dataflow, Node, Ref
from tests.registry import toy_ops  # noqa: F401

SCALAR = Spec((), "int64")


@pytest.fixture(scope="module")
def graph():
    """total = 2 * (x + step) - (x + step), beside a node that fails if it runs."""
    builder = sdops.GraphBuilder()
    x = builder.input("x", (None,))
    shifted = builder.op("toy_add", x, builder.constant(1.0, name="step"), name="shifted")
    total = builder.op("toy_add", *builder.op("toy_pair", shifted, name="pair"), name="total")
    builder.op("toy_fail", builder.input("unused", ()), name="fails")
    return builder.build({"result": total})


def run(graph, *arguments):
    return {name: value.tolist() for name, value in graph.run(*arguments).items()}


def test_only_what_the_outputs_need_is_run_or_fed(graph):
    assert run(graph, {"x": [1, 2]}) == {"result": [2, 3]}
    with pytest.raises(ValueError, match=r"^node 'fails' \(toy_fail\): it ran"):
        graph.run({"unused": 0}, "fails")


def test_any_tensor_is_fetched_under_the_name_asked_for(graph):
    assert list(run(graph, {"x:0": [1]}, ["pair:1", "pair:0", "pair", "x", "step"]).items()) == [
        ("pair:1", [-2]), ("pair:0", [4]), ("pair", [4]), ("x", [1]), ("step", 1),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("feeds", "expected"),
    [
        ({"shifted": [5]}, [5]),
        ({"x": [1], "step": 10}, [11]),
        ({"x": [1], "pair:1": [100]}, [104]),
        ({"pair": [1], "pair:1": [[2]]}, [[3]]),
        ({"result": np.array([7.0])}, [7]),
    ],
)
def test_any_tensor_is_fed_in_its_own_dtype(graph, feeds, expected):
    result = graph.run(feeds)["result"]
    assert (result.dtype, result.tolist()) == (np.float32, expected)


@pytest.mark.parametrize(
    ("feeds", "outputs", "kind", "message"),
    [
        ({}, ["total", "fails"], ValueError, r"input 'x' \(float32\[\?\]\), 'unused'"),
        ({"x": 1}, None, ValueError, r"feed 'x': expected shape \[\?\], got \[\]"),
        ({"x": np.array([1j])}, None, TypeError, "feed 'x': expected float32, got complex128"),
        ({"x": [1e40]}, None, ValueError, "does not fit float32"),
        ({"x": [1], "x:0": [1]}, None, ValueError, "also fed by another name"),
        ({"shiftd": [1]}, None, KeyError, "did you mean 'shifted'"),
        ({"pair:2": [1]}, None, ValueError, "has 2 outputs"),
        ({"x": [1]}, ["pair:2"], ValueError, "has 2 outputs, so there is no 'pair:2'"),
        ({"x": [1]}, ["x:1"], KeyError, "unknown tensor 'x:1'"),
        ({"x": [1]}, [0], TypeError, "by its name"),
        ([1], None, TypeError, r"feeds are a dict .* \['x', 'unused'\]"),
        ({"pair": [1, 2], "pair:1": [1, 2, 3]}, None, ValueError, "node 'total' .* broadcast"),
    ],
)
def test_a_wrong_run_says_why(graph, feeds, outputs, kind, message):
    with pytest.raises(kind, match=message) as caught:
        graph.run(feeds, outputs)
    assert isinstance(caught.value, SdopsError)


def test_without_outputs_every_output_of_the_sinks_is_fetched():
    builder = sdops.GraphBuilder()
    x = builder.op("identity", builder.input("x", (1,)))
    builder.op("toy_pair", x, name="pair")
    builder.op("toy_parts", x, count=3, name="parts")
    names = ["pair", "pair:1", "parts", "parts:1", "parts:2"]
    assert list(builder.build().run({"x": [1]})) == names


def test_results_share_no_memory_with_feeds_constants_or_each_other():
    nodes = {
        "view": Node("identity", (Ref("x"),)),
        "held": Node("identity", (Ref("c"),)),
        "parts": Node("toy_parts", (Ref("x"),), arguments={"count": 2}),
    }
    graph = sdops.Graph(Dataflow({"x": Spec((1,), "float64")}, {"c": np.ones(1)}, nodes))
    x = np.ones(1)
    results = graph.run({"x": x}, ["x", "view", "c", "held", "parts", "parts:0", "parts:1"])
    for result in results.values():
        result += 10
    assert [result[0] for result in results.values()] == [11] * 4 + [12] * 3
    assert (x[0], graph.run({}, "c")["c"][0]) == (1, 1)


def test_intermediates_are_freed_once_nothing_reads_them():
    made, alive = [], []

    @sdops.declare(outputs=("read", "unread"))
    def watched(x: Spec):
        return x, x

    @watched.body
    def watch(x):
        alive.append(sum(reference() is not None for reference in made))
        results = x + 1, x + 2
        made.extend(map(weakref.ref, results))
        return results

    builder = sdops.GraphBuilder()
    x = builder.input("x", (3,))
    for _ in range(5):
        x, _ = builder.op("watched", x)
    builder.build(x).run({"x": [1, 2, 3]})
    assert alive == [0, 1, 1, 1, 1]
    assert all(reference() is None for reference in made)


def test_after_orders_nodes_that_share_no_data():
    builder = sdops.GraphBuilder()
    graph = builder.build(builder.op("get_seed", after=builder.op("set_seed", seed=1234)))
    sdops.execute("set_seed", 0)
    assert run(graph) == {"get_seed": 1234}


@pytest.mark.slow
def test_a_long_chain_is_built_saved_and_fetched_whole(tmp_path):
    builder = sdops.GraphBuilder()
    chain = [builder.input("x", (), "int64")]
    one = builder.constant(1)
    for _ in range(50_000):
        chain.append(builder.op("toy_add", chain[-1], one))
    builder.build(chain[-1]).save(tmp_path / "chain.sdg")
    graph = sdops.load(tmp_path / "chain.sdg")
    assert list(graph.outputs.values()) == [SCALAR]
    results = run(graph, {"x": 0}, [tensor.name for tensor in reversed(chain)])
    assert list(results.values()) == list(range(50_000, -1, -1))


def test_a_cycle_is_an_error_unless_a_feed_cuts_it():
    nodes = {"a": Node("identity", (Ref("b"),)), "b": Node("identity", (Ref("a"),))}
    graph = sdops.Graph(Dataflow({}, {}, nodes))
    for outputs in (None, ["a"]):
        with pytest.raises(SdopsError, match="cycle through node 'a'"):
            graph.run({}, outputs)
    assert run(graph, {"b": 1}, "a") == {"a": 1}


def test_one_error_lists_every_missing_op():
    nodes = {
        "a": Node("First", (Ref("x"), Ref("b"))),
        "b": Node("First", (Ref("a"),)),
        "c": Node("identity", (Ref("b"),), refusal="takes strings"),
        "d": Node("identity", (Ref("c"),)),
        "aside": Node("Third"),
    }
    graph = sdops.Graph(Dataflow({"x": SCALAR}, {}, nodes))
    assert graph.outputs == {"d": None, "aside": None}
    with pytest.raises(NotImplementedError) as caught:
        graph.run({}, "d")
    assert str(caught.value).splitlines() == [
        "the graph needs 2 unsupported ops:",
        "  First, at node 'a' and 1 more",
        "  identity (takes strings), at node 'c'",
        "Also unsupported, but not needed for these outputs: Third",
    ]
    assert run(graph, {"c": 3}, "d") == {"d": 3}


def test_threads_run_one_graph_at_once(graph):
    def task(value):
        return run(graph, {"x": [value]}, ["result", "shifted"][: 1 + value % 2])["result"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(task, range(400))) == [[value + 1] for value in range(400)]
