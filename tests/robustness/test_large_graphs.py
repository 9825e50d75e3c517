"""The work of loading and running a graph is linear in its size."""

import gc

import numpy as np
import pytest

import sdops
from tests.robustness import large
from tests.robustness.counting import lines_run


def load_and_run(made, want):
    graph = made if isinstance(made, sdops.Graph) else sdops.load(made)
    assert "y" in graph.outputs
    np.testing.assert_array_equal(graph.run({"x": large.X}, "y")["y"], want)


@pytest.mark.parametrize("form", [large.built, large.sdg, large.graph_def, large.onnx])
@pytest.mark.parametrize("shape", [large.chain, large.fan, large.diamonds])
def test_four_times_the_nodes_take_four_times_the_work(shape, form, tmp_path):
    def work(count):
        nodes, want = shape(count)
        load_and_run(form(nodes, tmp_path / form.__name__), want)  # Imports, caches and kernels.
        return lines_run(lambda: load_and_run(form(nodes, tmp_path / form.__name__), want))

    assert work(600) < 4.1 * work(150)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "form"),
    [(large.chain, large.graph_def), (large.fan, large.onnx)],
)
def test_a_hundred_thousand_nodes(shape, form, tmp_path):
    nodes, want = shape(100_000)
    load_and_run(form(nodes, tmp_path / form.__name__), want)


@pytest.mark.parametrize("enabled", [False, True])
def test_the_cycle_collector_is_left_as_it_was(load, enabled, tmp_path):
    nodes, want = large.chain(3)
    (gc.enable if enabled else gc.disable)()
    try:
        load_and_run(large.sdg(nodes, tmp_path / "model"), want)
        with pytest.raises(sdops.SdopsError):
            load(b"\n\xff")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
