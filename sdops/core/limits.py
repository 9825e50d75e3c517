"""Limits on the memory and work that a model file or an op call may demand."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sdops.core.caching import cached_property
from sdops.core.dtypes import name_of
from sdops.core.errors import InvalidValueError, OutOfMemoryError
from sdops.core.spec import Spec

# The most outputs that one node may have.
MAX_OUTPUTS = 2**20
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_CGROUP_MEMORY_FILES = ("memory.max", "memory/memory.limit_in_bytes")


def _total_memory() -> float:
    """Returns the machine's memory in bytes, or the container's memory limit if that is less."""
    sizes = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in _CGROUP_MEMORY_FILES:
        with suppress(ValueError, OSError):
            sizes.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(size for size in sizes if size > 0)


def _environment_variable(name: str) -> str:
    """Returns the name of the environment variable that sets a limit."""
    return f"SDOPS_MAX_{name.upper()}"


def _initial_value(name: str, default: float) -> float:
    """Returns a limit's value from its environment variable, or `default` if that is not set."""
    text = os.environ.get(_environment_variable(name), "").strip()
    if text.lower() in ("", "none"):
        return math.inf if text else default
    if not (found := re.fullmatch(r"([0-9]{1,30})([KMGT]?)", text.upper())):
        raise InvalidValueError(
            f"{_environment_variable(name)} must be a count such as 1000 or 4G, or none, "
            f"got {text!r}"
        )
    return int(found[1]) * _UNITS[found[2]]


class Limits:
    """The current limits, each of which is an integer or infinity.

    A limit is read from the environment on first use, so that a bad value cannot break an import.

    docs/limits.md says what each limit counts.
    """

    NAMES = (
        "array_bytes",
        "file_bytes",
        "inlined_nodes",
        "list_length",
        "loop_iterations",
        "nesting",
    )

    @cached_property
    def array_bytes(self) -> float:
        return _initial_value("array_bytes", _total_memory())

    @cached_property
    def file_bytes(self) -> float:
        return _initial_value("file_bytes", 2**31)  # The largest protobuf message.

    @cached_property
    def inlined_nodes(self) -> float:
        return _initial_value("inlined_nodes", 1_000_000)

    @cached_property
    def list_length(self) -> float:
        return _initial_value("list_length", 2**24)

    @cached_property
    def loop_iterations(self) -> float:
        return _initial_value("loop_iterations", math.inf)

    @cached_property
    def nesting(self) -> float:
        # Nested graphs are walked by recursion, which must stay within Python's recursion limit.
        return _initial_value("nesting", 64)


LIMITS = Limits()


def describe_limit(name: str) -> str:
    """Returns the end of an error message, which gives a limit's value and how to change it."""
    return (
        f"the limit {name} is {getattr(LIMITS, name):,} "
        f"(see sdops.set_limits, or {_environment_variable(name)})"
    )


def within_array_limit(spec: Spec) -> bool:
    """True unless the Spec is of an array that is known to exceed the limit `array_bytes`."""
    shape: Any = spec.shape
    if shape is None or None in shape or spec.kind != "array":
        return True
    limit = LIMITS.array_bytes
    return limit == math.inf or bool(math.prod(shape) * spec.dtype.itemsize <= int(limit))


def require_array_limits(specs: list[Spec]) -> None:
    """Raises if a Spec is of an array that is known to exceed the limit `array_bytes`."""
    for spec in specs:
        shape: Any = spec.shape
        if shape is None or None in shape or spec.kind != "array":
            continue
        if math.prod(shape) * spec.dtype.itemsize > LIMITS.array_bytes:
            require_array_limit(shape, spec.dtype)


def require_array_limit(shape: Any, dtype: Any) -> None:
    """Raises if an array of this shape and dtype would exceed the limit `array_bytes`.

    Call it before allocating an array whose size comes from a file or an argument.
    """
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > LIMITS.array_bytes:
        raise OutOfMemoryError(
            f"an array of {name_of(np.dtype(dtype))}{list(map(int, shape))} would take "
            f"{size:,} bytes; {describe_limit('array_bytes')}"
        )


def require_text_limit(size: float) -> None:
    """Raises if strings of this many bytes in all would exceed the limit `array_bytes`.

    An array's shape counts only its references to strings. So call this before making strings that
    may be much longer than those they are made from.
    """
    if size > LIMITS.array_bytes:
        raise OutOfMemoryError(
            f"the strings would take {int(size):,} bytes; {describe_limit('array_bytes')}"
        )
