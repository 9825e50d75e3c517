"""sdops inside other people's processes. tests/kernels has more on threads and the kernel cache."""

import gc
import multiprocessing
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdops

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def graph():
    """With a compiled program, threaded kernels and a random node."""
    builder = sdops.GraphBuilder()
    x = builder.op(
        "tanh", builder.op("matmul", builder.input("x", (None, 64)), np.eye(64, dtype="f"))
    )
    sums = builder.op("unsorted_segment_sum", x, builder.input("ids", (None,), "int32"), 50)
    return builder.build({"y": builder.op("dropout", sums, keep_prob=0.5)})


def result(graph, seed, rows=20_000):
    rng = np.random.default_rng(seed)
    feeds = {"x": rng.random((rows, 64), "f"), "ids": rng.integers(50, size=rows, dtype="int32")}
    return graph.run(feeds, seed=seed)["y"].tobytes()


def test_eight_threads_plan_and_run_one_graph(graph):
    def task(seed):
        return result(graph, seed % 8, rows=[100, 20_000, 20_001][seed % 3])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(task, range(96))) == list(map(task, range(24))) * 4


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_use_gives_the_same(graph):
    context, want = multiprocessing.get_context("fork"), result(graph, 1)
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(result(graph, 1)), daemon=True)
    child.start()
    assert ours.poll(120)
    assert ours.recv() == want
    child.join()


def test_memory_is_flat_over_100_000_runs():
    builder = sdops.GraphBuilder()
    x = builder.op("dropout", builder.op("exp", builder.input("x", (4,))), keep_prob=0.5)
    small, feeds = builder.build(x), {"x": np.ones(4, np.float32)}
    small.run(feeds)
    gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(100_000):
        small.run(feeds)
    gc.collect()
    assert sys.getallocatedblocks() - before < 1000


def test_memory_is_flat_over_compiled_runs_of_ever_new_shapes(graph):
    tracemalloc.start()
    try:
        held = []
        for start in (20_000, 20_040):
            for rows in range(start, start + 40):
                result(graph, 0, rows)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 2**18


def test_a_compiled_graph_reaches_past_two_billion_elements():
    """The pages of the zeros are never touched, so this needs almost no memory."""
    x = np.zeros((2**31 // 64 + 3, 64), np.float32)
    x[-1] = np.arange(64)
    builder = sdops.GraphBuilder()
    rows = builder.op("gather", builder.input("x", x.shape), np.full(40_000, len(x) - 1, np.int32))
    graph = builder.build({"y": builder.op("negative", rows)})
    profile = graph.profile({"x": x})
    assert "staged" in profile.records[0].helper
    assert (profile.results["y"] == -x[-1]).all()


@pytest.mark.peer
@pytest.mark.parametrize(
    "order", ["sdops, tensorflow, torch, onnx", "onnx, torch, tensorflow, sdops"]
)
def test_it_imports_before_or_after_the_frameworks(order, tmp_path):
    (tmp_path / "graph.pbtxt").write_text('node { name: "y" op: "NoOp" }')
    use = "sdops.load('graph.pbtxt'); sdops.execute('matrix_inverse', [[2.0]])"
    lines = [f"import {name}" + f"; {use}" * (name == "sdops") for name in order.split(", ")]
    check = "assert sdops.execute('negative', torch.ones(1)) == tensorflow.negative(1.0).numpy()"
    subprocess.run([sys.executable, "-c", "\n".join([*lines, check])], cwd=tmp_path, check=True)
