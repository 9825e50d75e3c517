"""Undoing XLA's flushing of subnormal numbers to zero, for as long as an op runs on its thread.

Otherwise a compiled call would give other results than `sdops.execute`, and any thread that the
pool started during it would inherit the setting.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_C_LIBRARY = ctypes.PyDLL("ucrtbase" if sys.platform == "win32" else None)
# More than any platform's `fenv_t` takes.
_Environment = ctypes.c_uint64 * 32


def _current_environment() -> Any:
    """Returns this thread's floating-point settings."""
    environment = _Environment()
    _C_LIBRARY.fegetenv(environment)
    return environment


# The settings of the Python thread that first uses the bridge.
_ORDINARY = _current_environment()


@contextmanager
def keeping_subnormals() -> Iterator[None]:
    """Gives the block the floating-point settings of an ordinary Python thread."""
    theirs = _current_environment()
    _C_LIBRARY.fesetenv(_ORDINARY)
    try:
        yield
    finally:
        _C_LIBRARY.fesetenv(theirs)
