"""Ctrl-C, and a process that dies as it saves."""

import os
import signal
import subprocess
import sys

import pytest

import sdops
from tests.kernels.support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

ENDLESS = """
import os, signal, numpy as np, sdops
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.

@sdops.declare(stateful=True)
def announce(x: sdops.Spec) -> sdops.Spec:
    "Tells the parent that the run is under way."
    return x

@announce.body
def _(x):
    if x == 3:
        print("running", flush=True)
    return x

def of_count_and_end(make):
    inner = sdops.GraphBuilder()
    return inner.build(make(inner, *(inner.input(name, (), "int64") for name in "ab")))

def step(inner, at, end):
    draws = inner.op("random_gamma", [{size}], 2.5)
    return inner.op("announce", inner.op("add", at, 1), after=[draws])

builder = sdops.GraphBuilder()
runs = builder.variable(0, name="runs")
more = builder.op("assign_variable", runs, builder.op("add", builder.op("read_variable", runs), 1))
condition = of_count_and_end(lambda inner, at, end: inner.op("less", at, end))
end = builder.input("end", (), "int64")
body = of_count_and_end(step)
loop = builder.op("while_loop", 0, end, condition=condition, body=body, after=[more])
graph = builder.build(dict(count=loop, now=more))
try:
    graph.run(dict(end=2**62))
except KeyboardInterrupt:
    print(*graph.run(dict(end=2)).values())
"""


@pytest.mark.parametrize("size", [1, 10**6], ids=["in Python", "in a kernel"])
def test_ctrl_c_stops_a_run_and_leaves_the_graph_as_it_was(size):
    command = [sys.executable, "-c", ENDLESS.format(size=size)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=300)[0], process.returncode) == ("2 1\n", 0)
        finally:
            process.kill()


@pytest.mark.parametrize("handler", ["SIG_DFL", "SIG_IGN"], ids=["killed", "refused"])
def test_a_save_that_ends_half_way_leaves_the_old_file(handler, tmp_path):
    builder = sdops.GraphBuilder()
    builder.build(builder.constant(range(10_000), name="y")).save(tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    program = f"""
import resource, signal, sys, sdops
graph = sdops.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
graph.save(sys.argv[1])
"""
    command = [sys.executable, "-B", "-c", program, tmp_path / "model"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == -signal.SIGXFSZ or "FileError: cannot write" in done.stderr
    assert (tmp_path / "model").read_bytes() == before
