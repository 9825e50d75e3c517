"""Ctrl-C, forks, and a process that dies as it saves."""

import os
import signal
import subprocess
import sys
import threading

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


FIRST_RUN = """
import os, signal, sys, threading, time
import numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)

def work():
    import sdops
    builder = sdops.GraphBuilder()
    x = builder.input("x", (None, 4))
    graph = builder.build({"y": builder.op("softmax", builder.op("relu", x))})
    assert (graph.run({"x": np.ones((2**20, 4), "f")})["y"] == 0.25).all()
    assert sdops.execute("random_gamma", [9], 2.5, seed=1).min() > 0
    assert sdops.execute("erf", np.zeros(1, "f")) == 0
"""
# Each interrupt comes a little later than the last, until the work has time to finish.
INTERRUPTS = """
delay, interrupts = 0.002, 0
while True:
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    finished = False
    try:
        timer.start()
        work()
        finished = True
        timer.join()
        time.sleep(5)
        sys.exit("an interrupt was swallowed")
    except KeyboardInterrupt:
        if finished:
            break
        delay, interrupts = delay * 1.15, interrupts + 1
work()
assert interrupts > 3 and signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""
FORKS = """
import sdops
thread, children = threading.Thread(target=work), []
thread.start()
while thread.is_alive() and len(children) < 4:
    # Just as the other thread is importing the compiler or compiling.
    frame = sys._current_frames().get(thread.ident)
    wanted = "_find_and_load" if len(children) < 2 else "_specialise"
    while frame is not None and frame.f_code.co_name != wanted:
        frame = frame.f_back
    if frame is not None:
        children.append(os.fork())
        if not children[-1]:
            signal.alarm(240)
            work()
            os._exit(0)
    time.sleep(0.01)
thread.join()
assert len(children) > 2 and not any(os.waitpid(child, 0)[1] for child in children)
"""


@pytest.mark.parametrize("program", [INTERRUPTS, FORKS], ids=["Ctrl-C", "fork"])
def test_imports_and_compiles_survive(program, tmp_path):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FIRST_RUN + program]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("stage", ["inference", "run"])
def test_a_fork_while_another_thread_uses_a_graph_with_variables(stage):
    parent, entered, forked = os.getpid(), threading.Event(), threading.Event()

    def pause(when):
        is_other = threading.current_thread() is not threading.main_thread()
        if when == stage and is_other and os.getpid() == parent:
            entered.set()
            forked.wait()

    @sdops.declare(stateful=True)
    def paused(x: sdops.Spec) -> sdops.Spec:
        """`x`, once the process has forked."""
        pause("inference")
        return x

    paused.body(lambda x: pause("run") or x)
    builder = sdops.GraphBuilder()
    count = builder.variable(0)
    more = builder.op("paused", builder.op("add", builder.op("read_variable", count), 1))
    graph = builder.build({"now": builder.op("assign_variable", count, more)})

    def use():
        return graph.outputs and graph.run()["now"]

    (thread := threading.Thread(target=use)).start()
    assert entered.wait(60)
    if not (child := os.fork()):
        signal.alarm(60)
        try:
            os._exit(int(use()))
        finally:
            os._exit(99)
    forked.set()
    thread.join()
    assert (os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), use()) == (1, 2)
