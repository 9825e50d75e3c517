"""Keeping Python's cycle collector out of the way while a large graph is assembled."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_is_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """It would walk every node again and again, for a third of the time, and free nothing."""
    global _is_paused
    if not gc.isenabled():  # Whoever turned it off turns it on.
        yield
        return
    try:
        _is_paused = True
        gc.disable()
        yield
    finally:
        _is_paused = False
        gc.enable()


def _resume_in_child() -> None:
    """The thread that paused it is not there."""
    global _is_paused
    if _is_paused:
        _is_paused = False
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
