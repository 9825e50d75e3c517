"""Critical sections: blocks of code that neither a signal handler nor a fork may interrupt.

Importing an extension module or compiling a kernel cannot be undone half way. An exception from a
signal handler, such as KeyboardInterrupt, would leave the module broken or be swallowed by a C
callback. A fork from another thread would give the child locks that no thread will ever release.
"""

import importlib
import logging  # noqa: F401 (see `register_at_fork` below)
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from types import FrameType
from typing import Any

_SIGNALS = tuple(signal.valid_signals())
# Held during a fork, so that no critical section can begin.
_entry_lock = threading.RLock()
# Maps the id of each thread in a critical section to a lock that it holds until it leaves.
_sections: "dict[int, threading.Lock]" = {}
_library_locks: list[AbstractContextManager[Any]] = []
_held_for_fork = ExitStack()


@contextmanager
def critical_section() -> Iterator[None]:
    """Delays Python's signal handlers, and forks from other threads, until the block ends.

    Critical sections may nest, and different threads may be in them at the same time.
    """
    thread = threading.get_ident()
    if thread in _sections:
        yield
        return
    running = threading.Lock()
    with _signals_delayed(), running:
        with _entry_lock:
            _sections[thread] = running
        try:
            yield
        finally:
            del _sections[thread]


@cache
def lazy_import(name: str) -> Any:
    """Imports a module in a critical section. Later calls are cheap enough for a hot path."""
    with critical_section():
        return importlib.import_module(name)


@contextmanager
def _signals_delayed() -> Iterator[None]:
    """Records the signals that arrive during the block, and calls their handlers afterwards."""
    # Python calls handlers only in the main thread.
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers: dict[int, Any] = {
        number: handler for number in numbers if callable(handler := signal.getsignal(number))
    }
    arrived: dict[int, FrameType | None] = {}
    is_delaying = True

    def record(number: int, frame: FrameType | None) -> None:
        if is_delaying:
            arrived[number] = frame
        else:  # Another signal's handler raised before this signal's handler was restored.
            handlers[number](number, frame)

    try:
        for number in handlers:
            signal.signal(number, record)
        yield
    finally:
        is_delaying = False
        for number, handler in handlers.items():
            if signal.getsignal(number) is record:
                signal.signal(number, handler)
        with ExitStack() as stack:  # ExitStack calls every handler, even if one raises.
            for number, frame in arrived.items():
                stack.callback(handlers[number], number, frame)


def hold_during_fork(*locks: AbstractContextManager[Any]) -> None:
    """Makes every fork acquire these locks first, so that a child never inherits one held.

    This is for the locks of a library, such as llvmlite, which may take them outside any critical
    section.
    """
    _library_locks.extend(locks)


def _before_fork() -> None:
    """Waits for other threads to leave their critical sections, and takes the library locks."""
    with _signals_delayed():
        _entry_lock.acquire()
        _held_for_fork.callback(_entry_lock.release)
        for thread, running in _sections.copy().items():
            if thread != threading.get_ident():
                _held_for_fork.enter_context(running)
        for lock in _library_locks:
            _held_for_fork.enter_context(lock)


def _after_fork() -> None:
    """Releases the locks that `_before_fork` took."""
    _held_for_fork.pop_all().close()


# `before` hooks run in reverse order of registration. Ours must run before the hook of `logging`
# takes its lock, because the critical sections that ours waits for need that lock.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
