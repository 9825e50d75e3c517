"""The threads that run `nogil` kernels.

Numba's own threading layers spin while idle, and die on fork or under two Python threads. These
threads sleep. The caller works too, and all claim units from a shared cursor, so a core that is
busy elsewhere delays nobody.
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


class _Share:
    """One thread's part in a call. Whoever holds `taken` runs it or calls it off."""

    def __init__(self, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.taken = threading.Lock()
        self.result: Any = None
        self.error: BaseException | None = None
        self.work: tuple[Callable[..., Any], tuple[Any, ...]] | None = (kernel, arguments)

    def run(self) -> None:
        with self.taken:
            try:
                if self.work is not None:
                    self.result = self.work[0](*self.work[1])
            except BaseException as error:
                self.error = error

    def finish(self) -> None:
        """Wait if it is running. If it has not begun, it never will."""
        with self.taken:
            self.work = None


class _Workers:
    def __init__(self) -> None:
        self._shares: queue.SimpleQueue[_Share] = queue.SimpleQueue()
        self._count = 0
        self._growing = threading.Lock()

    def offer(self, shares: list[_Share]) -> None:
        with self._growing:
            while self._count < len(shares):
                try:
                    threading.Thread(target=self._serve, name="sdops", daemon=True).start()
                except RuntimeError:  # No more threads are to be had; the caller does the rest.
                    break
                self._count += 1
        for share in shares[: self._count]:
            self._shares.put(share)

    def _serve(self) -> None:
        while True:
            self._shares.get().run()


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_threads = _available_cores()
_own_threads: ContextVar[int] = ContextVar("own_threads", default=0)
_workers = _Workers()


def _forget_workers() -> None:
    global _workers
    _workers = _Workers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def set_num_threads(count: int) -> None:
    """Set how many threads a kernel may use. The default is one for each available core."""
    global _threads
    is_integer = isinstance(count, int | np.integer) and not isinstance(count, bool)
    if not (is_integer and 1 <= count <= _MAX_THREADS):
        raise InvalidValueError(f"the thread count must be from 1 to {_MAX_THREADS}, got {count!r}")
    _threads = int(count)


def get_num_threads() -> int:
    """How many threads a kernel may use."""
    return _own_threads.get() or _threads


@contextmanager
def single_threaded() -> Iterator[None]:
    """Kernels that this thread starts use no other. Other threads keep the process's setting."""
    token = _own_threads.set(1)
    try:
        yield
    finally:
        _own_threads.reset(token)


def _finish_all(shares: list[_Share]) -> None:
    """Wait for the workers, even through Ctrl-C: the caller is about to free what they write to."""
    try:
        for share in shares:
            share.finish()
    except BaseException:
        _finish_all(shares)
        raise


def run_parallel(kernel: Callable[..., Any], units: int, grain: int, *arguments: Any) -> list[Any]:
    """Call `kernel(cursor, *arguments)` on several threads, which claim `units` between them.

    `grain` is the least number of units that is worth waking a thread for. The result holds what
    each call returned, unless that was None.
    """
    threads = max(1, min(get_num_threads(), units // max(grain, 1)))
    step = max(1, units // (threads * _CLAIMS_PER_THREAD)) if threads > 1 else max(units, 1)
    cursor = np.array([0, step, units], np.int64)
    if threads == 1:
        result = kernel(cursor, *arguments)
        return [] if result is None else [result]

    shares = [_Share(kernel, (cursor, *arguments)) for _ in range(threads - 1)]
    try:
        _workers.offer(shares)
        results = [kernel(cursor, *arguments)]
    except BaseException:
        # Only now may the end move: a thread compares its claim with it after making the claim.
        cursor[2] = 0
        raise
    finally:
        _finish_all(shares)
    for share in shares:
        if share.error is not None:
            raise share.error
        results.append(share.result)
    return [result for result in results if result is not None]
