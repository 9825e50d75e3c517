import numpy as np
import pytest

import sdops
from sdops.graph.dataflow import Dataflow, Node
from tests.registry import toy_ops  # noqa: F401


def make_graph():
    nodes = {
        "a": Node("toy_seed"),
        "b": Node("toy_seed"),
        "with_a": Node("toy_seed", stream="a"),
        "fixed": Node("toy_seed", arguments={"seed": 5}),
        "counted": Node("toy_seed", stream_seed=3),
    }
    return sdops.Graph(Dataflow({}, {}, nodes))


def seeds(graph, *outputs, **options):
    return {name: int(seed) for name, seed in graph.run({}, outputs or None, **options).items()}


def changed(first, second):
    return {name for name in first if first[name] != second[name]}


@pytest.mark.parametrize("seed", [None, 0])
def test_nodes_share_a_seed_only_within_a_stream(seed):
    got = seeds(make_graph(), seed=seed)
    assert (got["with_a"], got["fixed"]) == (got["a"], 5)
    assert len(set(got.values())) == 4


def test_a_runs_seed_fixes_each_node_whatever_else_runs():
    graph = make_graph()
    first = seeds(graph, seed=7)
    assert changed(first, seeds(graph, seed=7 + 2**63)) == {"a", "b", "with_a", "counted"}
    assert seeds(graph, seed=7) == first
    assert seeds(make_graph(), "b", seed=7) == {"b": first["b"]}


def test_unseeded_runs_follow_the_default_generator():
    graph = make_graph()
    sdops.execute("set_seed", 1)
    first = seeds(graph)
    assert changed(first, seeds(graph)) == {"a", "b", "with_a", "counted"}
    sdops.execute("set_seed", 1)
    assert changed(first, seeds(graph)) == {"counted"}


def test_a_stream_seed_gives_the_same_series_of_runs_after_each_load():
    first, second = (
        [seeds(graph)["counted"] for _ in range(3)] for graph in (make_graph(), make_graph())
    )
    assert first == second
    assert len(set(first)) == 3


@pytest.mark.parametrize("seed", [1.5, "7", 2**64])
def test_a_wrong_seed_is_refused(seed):
    with pytest.raises(sdops.SdopsError, match=r"^seed: "):
        make_graph().run(seed=seed)


@pytest.mark.slow
def test_dropout_bp_draws_the_mask_of_its_stream():
    builder = sdops.GraphBuilder()
    ones = np.ones(200, np.float32)
    builder.op("dropout", ones, keep_prob=0.5, stream="mask")
    builder.op("dropout_bp", ones, ones, keep_prob=0.5, stream="mask")
    forward, backward = builder.build().run().values()
    assert set(forward) == {0, 2}
    np.testing.assert_array_equal(forward, backward)
