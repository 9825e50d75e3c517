"""A weight that a kernel has rearranged is held once, and can still be saved and read."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import sdops
from tests.executor.support import assert_all_compiled, assert_close

RNG = np.random.default_rng(0)


def dense(b, w):
    return b.input("x", (None, 300)) @ b.constant(w, name="w")


def transposed(b, w):
    return b.input("x", (None, 300)) @ b.op("transpose", b.constant(w, name="w"))


def grouped_conv(b, w):
    weights = b.op("transpose", b.constant(w, name="w"), [2, 1, 0])
    x = b.op("reshape", b.input("x", (None, 300)), [-1, 3, 100])
    return b.op("conv", x, weights, groups=2)


LAYERS = [(dense, (300, 6001)), (transposed, (6001, 300)), (grouped_conv, (12002, 50, 3))]


@pytest.mark.parametrize(("layer", "shape"), LAYERS)
def test_a_packed_weight_replaces_its_array(layer, shape, compiling, tmp_path):
    w, feeds = RNG.normal(size=shape).astype("f"), {"x": RNG.random((4, 300), "f")}

    def build():
        b = sdops.GraphBuilder()
        return b.build({"y": layer(b, w)})

    want = build().run(feeds, optimize=False)["y"]
    assert_all_compiled(build().profile(feeds).records)
    tracemalloc.start()
    try:
        graph = build()
        for rows in (4, 1, 3):
            assert_close(graph.run({"x": feeds["x"][:rows]})["y"], want[:rows])
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert w.nbytes < held < 1.3 * w.nbytes

    graph.save(tmp_path / "graph.sdg")
    for each in (graph, sdops.load(tmp_path / "graph.sdg"), pickle.loads(pickle.dumps(graph))):
        np.testing.assert_array_equal(each.run(outputs="w")["w"], w)
        np.testing.assert_array_equal(each.run(feeds, optimize=False)["y"], want)


def test_the_gradient_of_a_graph_that_has_run(compiling):
    b, w = sdops.GraphBuilder(), RNG.normal(size=(300, 200)).astype("f")
    graph, feeds = b.build({"y": dense(b, w)}), {"x": np.ones((2, 300), "f")}
    graph.run(feeds)
    gc.collect()
    assert_close(sdops.grad(graph, wrt="x").run(feeds)["grad/x"], np.tile(w.sum(1), (2, 1)))
