"""A context that pauses Python's garbage collector while a large graph is built."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 10_000
_is_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Disables the cyclic garbage collector for the duration of the block.

    While a graph is built, the collector would scan every node repeatedly and free nothing, which
    takes a third of the time.
    """
    global _is_paused
    if not gc.isenabled():  # The code that disabled the collector will enable it again.
        yield
        return
    try:
        _is_paused = True
        gc.disable()
        yield
    finally:
        try:
            # Left alone, the new objects would be scanned now, and again during some later call.
            if gc.get_count()[0] > _MANY_OBJECTS:
                gc.collect(1)
        finally:
            _is_paused = False
            gc.enable()


def _resume_in_child() -> None:
    """Enables the collector in a forked child, which lacks the thread that paused it."""
    global _is_paused
    if _is_paused:
        _is_paused = False
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
