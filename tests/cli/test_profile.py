import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import sdops

NAME = "sum\x1b[2J\n[bold]"


@pytest.fixture
def graph(shell):
    builder = sdops.GraphBuilder()
    x = builder.op("exp", builder.op("identity", builder.input("x", (1000, 2))), name="grown")
    graph = builder.build({"y": builder.op("segment_sum", x, np.zeros(1000, int), name=NAME)})
    graph.save("model.sdg")
    np.save("x.npy", np.zeros((1000, 2)))
    return graph


def test_a_profile_has_each_nodes_helper_and_memory(graph):
    profile = graph.profile({"x": np.load("x.npy")})
    assert profile.results["y"].tolist() == [[1000, 1000]]
    assert [(x.node, x.ops, x.helper, x.output_bytes, x.live_bytes) for x in profile.records] == [
        ("grown", ("exp",), "portable body on cpu", 8000, 16000),
        (NAME, ("segment_sum",), "cpu.segment", 8, 8008),
    ]
    first, second = profile.records
    assert 0 < first.start + first.seconds <= second.start
    assert profile.peak_bytes == 16000


def test_a_view_of_a_tensor_or_a_constant_takes_no_memory():
    builder = sdops.GraphBuilder()
    x = builder.op("transpose", builder.input("x", (10, 100)))
    weights = builder.op("identity", np.ones((10, 1), np.float32))
    graph = builder.build({"y": builder.op("matmul", x, weights)})
    profile = graph.profile({"x": np.ones((10, 100), np.float32)}, optimize=False)
    assert [each.live_bytes for each in profile.records] == [4000, 4000, 4400]


def test_the_table_and_the_trace_keep_names_as_text(shell, graph, tmp_path):
    output = shell.output("run", "model.sdg", "-i", "x.npy", "--profile", "--trace", "trace.json")
    assert "\x1b" not in output
    assert r"sum\x1b[2J\n[bold]  segment_sum  cpu.segment" in output
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [each["name"] for each in events if each["ph"] == "X"] == ["grown", NAME]
    assert "identity" in shell.output(
        "run", "model.sdg", "-i", "x.npy", "--profile", "--no-optimize"
    )
    assert "another format" in shell.error("run", "model.sdg", "--trace", "model.sdg")


@pytest.mark.slow
def test_long_work_shows_progress_on_a_terminal():
    program = """
from sdops.cli.progress import Progress
with Progress("Loading") as progress:
    input()
"""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs, env=environment) as child:
        os.close(theirs)
        shown = b""
        while b"Loading" not in shown:
            shown += os.read(ours, 1000)
        child.communicate(b"\n")
    os.close(ours)
    assert child.returncode == 0
