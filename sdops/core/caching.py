"""A `cached_property` that takes no lock."""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def cached_property(function: Callable[[Any], _Value]) -> "functools.cached_property[_Value]":
    """Returns a `functools.cached_property` without the lock that it has in Python 3.11.

    A forked child could inherit that lock while it is held, and would then deadlock.
    """
    descriptor = functools.cached_property(function)
    if sys.version_info < (3, 12):
        vars(descriptor)["lock"] = nullcontext()
    return descriptor
