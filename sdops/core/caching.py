"""A `cached_property` that takes no lock."""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def cached_property(function: Callable[[Any], _Value]) -> "functools.cached_property[_Value]":
    """`functools.cached_property` without Python 3.11's lock, which a fork could inherit held."""
    descriptor = functools.cached_property(function)
    if sys.version_info < (3, 12):
        vars(descriptor)["lock"] = nullcontext()
    return descriptor
