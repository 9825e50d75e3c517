"""Critical sections: work that neither a signal nor a fork may cut in two.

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
# A fork holds this, so that no section begins meanwhile.
_entry = threading.RLock()
# By thread id, a lock that the thread holds until it leaves its section.
_sections: "dict[int, threading.Lock]" = {}
_library_locks: list[AbstractContextManager[Any]] = []
_held_for_fork = ExitStack()


@contextmanager
def critical_section() -> Iterator[None]:
    """Delay Python's signal handlers, and forks from other threads, until the block ends.

    Sections may nest, and those of different threads run at the same time.
    """
    thread = threading.get_ident()
    if thread in _sections:
        yield
        return
    running = threading.Lock()
    with _signals_delayed(), running:
        with _entry:
            _sections[thread] = running
        try:
            yield
        finally:
            del _sections[thread]


@cache
def lazy_import(name: str) -> Any:
    """Import a module in a critical section. Later calls are cheap enough for a hot path."""
    with critical_section():
        return importlib.import_module(name)


@contextmanager
def _signals_delayed() -> Iterator[None]:
    """Record the signals that arrive during the block, and call their handlers after it."""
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
        else:  # Another signal's handler raised before this one was put back.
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
        with ExitStack() as stack:  # It calls them all, even if one raises.
            for number, frame in arrived.items():
                stack.callback(handlers[number], number, frame)


def hold_during_fork(*locks: AbstractContextManager[Any]) -> None:
    """Make every fork wait for these locks, which a library also takes outside our sections."""
    _library_locks.extend(locks)


def _before_fork() -> None:
    with _signals_delayed():
        _entry.acquire()
        _held_for_fork.callback(_entry.release)
        for thread, running in _sections.copy().items():
            if thread != threading.get_ident():
                _held_for_fork.enter_context(running)
        for lock in _library_locks:
            _held_for_fork.enter_context(lock)


def _after_fork() -> None:
    _held_for_fork.pop_all().close()


# Later hooks run first. This one must run before that of `logging` takes its lock, since the
# sections that it waits for need that lock.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
