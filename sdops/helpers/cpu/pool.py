"""The thread pool that runs CPU kernels, which release the GIL.

Numba's own threading layers spin while idle, and crash after a fork or when two Python threads use
them. This pool's threads sleep while idle. The calling thread works too, and all threads claim
units of work from a shared cursor, so a core that is busy elsewhere does not delay the call.
"""

import os
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from sdops.core.errors import InvalidValueError

_MAX_THREADS = 4096
# Enough claims to even out the load, and few enough that each is a long contiguous run.
_CLAIMS_PER_THREAD = 16


class _Task:
    """One worker thread's part in a kernel call.

    The lock `taken` is held either by the worker that runs the task or by the caller that cancels
    it.
    """

    def __init__(self, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.taken = threading.Lock()
        self.result: Any = None
        self.error: BaseException | None = None
        self.work: tuple[Callable[..., Any], tuple[Any, ...]] | None = (kernel, arguments)

    def run(self) -> None:
        """Runs the kernel unless the task was cancelled, and keeps its result or exception."""
        with self.taken:
            try:
                if self.work is not None:
                    self.result = self.work[0](*self.work[1])
            except BaseException as error:
                self.error = error

    def finish(self) -> None:
        """Waits for the task if it is running, and cancels it if it has not started."""
        with self.taken:
            self.work = None


class _Workers:
    """The worker threads, which start on demand, and the queue of tasks that they serve."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self._count = 0
        self._start_lock = threading.Lock()

    def submit(self, tasks: list[_Task], workers: int) -> None:
        """Queues at most one task per worker, after starting workers until there are so many."""
        with self._start_lock:
            while self._count < workers:
                try:
                    threading.Thread(target=self._serve, name="sdops", daemon=True).start()
                except RuntimeError:  # The system has no more threads; the caller does the rest.
                    break
                self._count += 1
        for task in tasks[: self._count]:
            self._tasks.put(task)

    def _serve(self) -> None:
        while True:
            self._tasks.get().run()


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_threads = _available_cores()
_thread_count_override: ContextVar[int] = ContextVar("thread_count_override", default=0)
_workers = _Workers()


def _forget_workers() -> None:
    """Replaces the pool in a forked child, which inherits none of the worker threads."""
    global _workers
    _workers = _Workers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def set_num_threads(count: int) -> None:
    """Sets how many threads a kernel may use. The default is one for each available core."""
    global _threads
    is_integer = isinstance(count, int | np.integer) and not isinstance(count, bool)
    if not (is_integer and 1 <= count <= _MAX_THREADS):
        raise InvalidValueError(f"the thread count must be from 1 to {_MAX_THREADS}, got {count!r}")
    _threads = int(count)


def get_num_threads() -> int:
    """Returns how many threads a kernel may use."""
    return _thread_count_override.get() or _threads


@contextmanager
def single_threaded() -> Iterator[None]:
    """Makes kernels that are called from this thread run on this thread alone.

    Other threads keep the process-wide setting.
    """
    token = _thread_count_override.set(1)
    try:
        yield
    finally:
        _thread_count_override.reset(token)


def start_helper(function: Callable[[], Any], workers: int) -> None:
    """Has one of at least so many workers call the function, which nothing will wait for."""
    _workers.submit([_Task(function, ())], workers)


def _finish_all(tasks: list[_Task]) -> None:
    """Waits for or cancels every task, even if Ctrl-C interrupts the wait.

    The caller is about to free the arrays that the workers write to.
    """
    try:
        for task in tasks:
            task.finish()
    except BaseException:
        _finish_all(tasks)
        raise


def run_parallel(kernel: Callable[..., Any], units: int, grain: int, *arguments: Any) -> list[Any]:
    """Calls `kernel(cursor, *arguments)` on several threads, which divide `units` of work.

    The cursor is a shared array of the next unclaimed unit, the units per claim, and the end of the
    units. `grain` is the smallest number of units that is worth waking a thread for. Returns a list
    of the calls' results, leaving out any that are None.
    """
    threads = max(1, min(get_num_threads(), units // max(grain, 1)))
    step = max(1, units // (threads * _CLAIMS_PER_THREAD)) if threads > 1 else max(units, 1)
    cursor = np.array([0, step, units], np.int64)
    if threads == 1:
        result = kernel(cursor, *arguments)
        return [] if result is None else [result]

    tasks = [_Task(kernel, (cursor, *arguments)) for _ in range(threads - 1)]
    try:
        _workers.submit(tasks, len(tasks))
        results = [kernel(cursor, *arguments)]
    except BaseException:
        # Stop the workers. The end may be lowered only on failure: a thread compares its claim with
        # the end after making the claim, and so would drop units that it had claimed.
        cursor[2] = 0
        raise
    finally:
        _finish_all(tasks)
    for task in tasks:
        if task.error is not None:
            raise task.error
        results.append(task.result)
    return [result for result in results if result is not None]
