"""The threads that run kernels."""

import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdops
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd.kernel import Kernel
from sdops.helpers.cpu.simd.vector import I64, constant
from tests.kernels.support import digest, needs_fork, run_python

# Only a broken pool waits this long.
PATIENCE = 60


@Kernel
def count_visits(work, visits):
    for unit in work:
        visits.fetch_add(unit, constant(1, I64))


def in_worker():
    return threading.current_thread().name == "sdops"


def on_both_threads(function, *arguments):
    """Run a function on the caller and on one worker, which have both begun before either does."""
    barrier = threading.Barrier(2, timeout=PATIENCE)

    def share(cursor, *arguments):
        barrier.wait()
        return function(cursor, *arguments)

    return pool.run_parallel(share, 100, 1, *arguments)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_each_unit_is_worked_once(threads):
    sdops.set_num_threads(threads)
    for units in (0, 1, 2, 7, 113, 100_003):
        for grain in (0, 1, 50, 10**9):
            visits = np.zeros(units + 50, np.int64)
            count_visits(units, grain, visits)
            np.testing.assert_array_equal(visits, np.arange(units + 50) < units)


def test_a_claim_still_holds_once_the_caller_has_run_out_of_work(monkeypatch):
    waiting, finish = threading.Event(), pool._Task.finish
    monkeypatch.setattr(pool._Task, "finish", lambda task: (waiting.set(), finish(task)))

    def end_as_a_late_worker_reads_it(cursor):
        return int(cursor[2]) if in_worker() and waiting.wait(PATIENCE) else None

    assert on_both_threads(end_as_a_late_worker_reads_it) == [100]


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_call_has_as_many_threads_as_are_set(threads):
    sdops.set_num_threads(threads)
    barrier = threading.Barrier(threads, timeout=PATIENCE)
    arrivals = pool.run_parallel(lambda cursor: barrier.wait(), 100, 1)
    assert sorted(arrivals) == list(range(threads))
    assert sdops.get_num_threads() == threads


def test_small_work_stays_on_the_caller():
    assert pool.run_parallel(lambda cursor: in_worker(), 100, 51) == [False]


@pytest.mark.parametrize("count", [0, -1, 4097, 2.0, "2", None, True])
def test_a_bad_thread_count_is_refused(count):
    with pytest.raises(sdops.SdopsError, match=f"thread count .* got {count!r}"):
        sdops.set_num_threads(count)
    assert sdops.get_num_threads() == 2


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize("worker_fails", [True, False], ids=["worker", "caller"])
def test_an_exception_reaches_the_caller_and_the_pool_lives_on(error, worker_fails):
    def fail(cursor):
        if in_worker() == worker_fails:
            raise error("from a share")

    with pytest.raises(error, match="from a share"):
        on_both_threads(fail)
    assert on_both_threads(lambda cursor: in_worker()) == [False, True]


def test_an_interrupted_call_stops_its_workers_and_waits_for_them():
    stopped = []

    def work_until_called_off(cursor):
        if not in_worker():
            raise KeyboardInterrupt
        for _ in range(PATIENCE * 1000):
            if cursor[0] >= cursor[2]:
                stopped.append(True)
                return
            time.sleep(0.001)

    with pytest.raises(KeyboardInterrupt):
        on_both_threads(work_until_called_off)
    assert stopped


def test_the_pool_keeps_no_argument_alive():
    array = np.zeros(3)
    step_hook = weakref.ref(array)
    on_both_threads(lambda cursor, array: None, array)
    del array
    assert step_hook() is None


def test_the_caller_does_it_all_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(pool, "_workers", pool._Workers())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    visits = np.zeros(1000, np.int64)
    count_visits(len(visits), 1, visits)
    assert (visits == 1).all()


@pytest.mark.slow
def test_many_python_threads_at_once_while_the_thread_count_changes():
    rng = np.random.default_rng(0)
    data, ids = rng.random(300_007, np.float32), rng.integers(5, size=300_007, dtype=np.int32)
    matrices = rng.random((9_001, 3, 3), np.float32) + 3 * np.eye(3, dtype=np.float32)
    calls = [
        lambda: sdops.execute("unsorted_segment_sum", data, ids, 5),
        lambda: sdops.execute("matrix_inverse", matrices),
        lambda: sdops.execute("dropout", data, keep_prob=0.5, seed=1),
    ]

    def run(turn):
        sdops.set_num_threads(1 + turn % 7)
        return digest(calls[turn % 3]())

    with ThreadPoolExecutor(12) as threads:
        got = list(threads.map(run, range(240)))
    assert got == [digest(call()) for call in calls] * 80


FORKING = """
import os, signal, threading
import numpy as np
import sdops
from sdops.helpers.cpu import pool

def works():
    barrier = threading.Barrier(3, timeout=60)
    pool.run_parallel(lambda cursor: barrier.wait(), 100, 1)
    ids = np.zeros(300_007, np.int32)
    return sdops.execute("segment_sum", np.ones(len(ids), np.float32), ids) == len(ids)

def keep_busy():
    while not done.is_set():
        pool.run_parallel(lambda cursor: None, 100, 1)

sdops.set_num_threads(3)
assert works()
done = threading.Event()
threading.Thread(target=keep_busy, daemon=True).start()
for _ in range(5):
    if os.fork() == 0:
        signal.alarm(120)
        os._exit(0 if works() else 1)
    print(os.wait()[1])
done.set()
assert works()
"""


@pytest.mark.slow
@needs_fork
def test_a_child_forked_from_a_busy_pool_has_threads_of_its_own():
    assert run_python("-c", FORKING).split() == ["0"] * 5
