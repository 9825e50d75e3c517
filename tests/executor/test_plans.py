"""What is planned once, and what that must never change."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdops
from sdops.executor.planner import PLANS_KEPT
from sdops.registry.catalog import find_op
from sdops.registry.op import Revision
from tests.executor.support import Sketch, assert_all_compiled, assert_close, compiled_ops, plans_of


def test_one_plan_serves_every_size_but_0_and_1():
    builder = sdops.GraphBuilder()
    graph = builder.build({"n": builder.op("size", builder.input("x", (None,)))})
    for size in [1, 2, 1, 2, 0, *range(3, 300)]:
        assert graph.run({"x": np.zeros(size, np.float32)})["n"] == size
    assert len(plans_of(graph)) == 3


def test_only_so_many_plans_are_kept():
    builder = sdops.GraphBuilder()
    graph = builder.build({"n": builder.op("rank", builder.input("x", None))})
    for rank in range(PLANS_KEPT + 5):
        assert graph.run({"x": np.zeros((1,) * rank, np.float32)})["n"] == rank
    assert len(plans_of(graph)) == PLANS_KEPT


def test_a_folded_result_can_be_changed_without_changing_the_next():
    s = Sketch()
    graph = s.builder.build({"y": s.exp(np.zeros(500, np.float32))})
    graph.run()["y"][...] = 7
    assert (graph.run()["y"] == 1).all()


def test_shapes_that_only_a_run_shows_may_repeat_or_change():
    builder = sdops.GraphBuilder()
    values, _ = builder.op("unique", builder.input("x", (4,)))
    rows = builder.op("reshape", builder.op("negative", values), builder.input("shape", (2,), int))
    graph = builder.build({"y": rows})
    for x, shape in [([1, 1, 2, 2], [2, 1])] * 4 + [([1, 1, 2, 2], [1, 2]), ([1, 2, 3, 4], [2, 2])]:
        y = graph.run({"x": x, "shape": shape})["y"]
        np.testing.assert_array_equal(y, -np.unique(x).reshape(shape))
    with pytest.raises(sdops.SdopsError, match="reshape"):
        graph.run({"x": [1, 2, 3, 3], "shape": [2, 2]})


@pytest.mark.parametrize("compiles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_helper_registered_later_is_used(compiles, request, monkeypatch):
    if compiles:
        request.getfixturevalue("compiling")
    s, x = Sketch(), np.ones(3, np.float32)
    graph = s.builder.build({"y": s.negative(s.square(s.feed(x)))})
    for _ in range(2):
        assert graph.run(s.feeds)["y"][0] == -sdops.execute("square", x)[0] == -1
    assert compiled_ops(graph.profile(s.feeds).records) == ["square", "negative"] * compiles
    monkeypatch.setattr(find_op("square"), "helpers", {})
    sdops.helper("square")(lambda x: x + 4)
    assert graph.run(s.feeds)["y"][0] == -sdops.execute("square", x)[0] == -5
    assert compiled_ops(graph.profile(s.feeds).records) == ["negative"] * compiles
    Revision.number += 1  # For the helper's removal.


def test_a_repeated_call_by_name_overflows_quietly_and_keeps_the_callers_setting():
    x = np.full(3, 3e38, np.float32)
    with np.errstate(all="raise"):
        for _ in range(3):
            assert (sdops.execute("add", x, x) == np.inf).all()
        assert np.geterr()["over"] == "raise"


def test_a_repeated_call_by_name_is_checked_like_the_first():
    x, zero = np.arange(3), np.zeros(3, int)
    for _ in range(3):
        assert sdops.execute("floordiv", x, x + 1).tolist() == [0, 0, 0]
        with pytest.raises(sdops.SdopsError, match=r"^floordiv: y"):
            sdops.execute("floordiv", x, zero)
        assert not np.shares_memory(sdops.execute("rint", x), x)
        assert type(sdops.execute("log", np.zeros(()))) is np.ndarray


@pytest.mark.slow
def test_a_small_graph_is_compiled_without_numba():
    program = """
import sys, numpy as np, sdops
b = sdops.GraphBuilder()
x = b.op("conv", b.input("x", (8, 28, 28, 1)), np.ones((3, 3, 1, 8), "f"))
b.build(b.op("softmax", b.op("max_pool", b.op("relu", x), 2))).run({"x": np.ones((8, 28, 28, 1))})
assert "llvmlite" in sys.modules and "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def network(s, x):
    for _ in range(3):
        y = s.relu(s.conv(x, s.random(3, 3, 32, 32) / 17, padding="same"))
        x = s.add(x, s.depthwise_conv(y, s.random(3, 3, 32, 1) / 3, padding="same"))
    return x


@pytest.mark.slow
def test_threads_share_a_compiled_graph_and_results_are_their_own():
    s = Sketch()
    graph = s.builder.build({"y": network(s, s.input(2, 40, 40, 32))})
    feeds = [{"x0": s.random(2, 40, 40, 32)} for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(graph.run, feeds * 6))
    for at, feed in enumerate(feeds):
        assert_close(results[at]["y"], graph.run(feed, optimize=False)["y"])
        assert len({each["y"].tobytes() for each in results[at::8]}) == 1
    assert not np.shares_memory(results[0]["y"], results[8]["y"])
    assert_all_compiled(graph.profile(feeds[0]).records)


@pytest.mark.slow
def test_the_bits_do_not_depend_on_the_threads():
    s, threads, found = Sketch(), sdops.get_num_threads(), set()
    y = s.softmax(s.reduce_mean(network(s, s.input(2, 40, 40, 32)), [1, 2]))
    try:
        for count in (1, 2, 7):
            sdops.set_num_threads(count)
            found.add(s.run(y).tobytes())
            found.add(s.run_compiled(y).tobytes())
    finally:
        sdops.set_num_threads(threads)
    assert len(found) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "is_compiled"), [("softmax", True), ("tanh", True), ("atan", False)]
)
def test_a_run_holds_at_most_twice_its_largest_live_set(op, is_compiled):
    s = Sketch()
    y = s.input(1000, 1000)
    for _ in range(30):
        y = getattr(s, op)(y)
    graph = s.builder.build(y)
    assert compiled_ops(graph.profile(s.feeds).records) == [op] * 30 * is_compiled
    graph.run(s.feeds)
    tracemalloc.start()
    try:
        graph.run(s.feeds)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= 2 * (2 * s.feeds["x0"].nbytes)


@pytest.mark.slow
def test_plans_for_other_shapes_share_the_prepared_weights(compiling):
    builder = sdops.GraphBuilder()
    weights = builder.op("cast", np.ones((1024, 1024), np.float16), dtype="float32")
    graph = builder.build({"y": builder.op("matmul", builder.input("x", (None, 1024)), weights)})
    graph.run({"x": np.ones((6, 1024), np.float32)})
    tracemalloc.start()
    try:
        for rows in (12, 18, 24):
            assert (graph.run({"x": np.ones((rows, 1024), np.float32)})["y"] == 1024).all()
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 2**20
    for rows in (6, 12, 18, 24):
        assert_all_compiled(graph.profile({"x": np.ones((rows, 1024), np.float32)}).records)


def test_a_size_that_rests_on_contents_is_found_in_every_run():
    builder = sdops.GraphBuilder()
    x, ids = builder.input("x", (3,)), builder.input("ids", (3,), "int32")
    graph = builder.build([builder.op("segment_sum", x, ids), builder.op("sequence_mask", ids)])
    for last in (1, 1, 1, 1, 4, 2):
        sums, mask = graph.run({"x": [1, 2, 3], "ids": [0, 0, last]}).values()
        assert (sums.tolist(), mask.shape) == ([3, *[0] * (last - 1), 3], (3, last))
