"""How much a file or a call may ask for."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sdops.core.caching import cached_property
from sdops.core.errors import InvalidValueError, OutOfMemoryError
from sdops.core.spec import Spec

# Of one node.
MAX_OUTPUTS = 2**20
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_CONTAINER_MEMORY = ("memory.max", "memory/memory.limit_in_bytes")


def _memory() -> float:
    """The machine's, or the container's if that is less."""
    sizes = [math.inf]
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in _CONTAINER_MEMORY:
        with suppress(ValueError, OSError):
            sizes.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(size for size in sizes if size > 0)


def _variable(name: str) -> str:
    return f"SDOPS_MAX_{name.upper()}"


def _initial(name: str, default: float) -> float:
    text = os.environ.get(_variable(name), "").strip()
    if text.lower() in ("", "none"):
        return math.inf if text else default
    if not (found := re.fullmatch(r"([0-9]{1,30})([KMGT]?)", text.upper())):
        raise InvalidValueError(
            f"{_variable(name)} must be a count such as 1000 or 4G, or none, got {text!r}"
        )
    return int(found[1]) * _UNITS[found[2]]


class Limits:
    """Each is an integer or infinity. The environment is read late, so no import can fail on it."""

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
        return _initial("array_bytes", _memory())

    @cached_property
    def file_bytes(self) -> float:
        return _initial("file_bytes", 2**31)  # No protobuf message is longer.

    @cached_property
    def inlined_nodes(self) -> float:
        return _initial("inlined_nodes", 1_000_000)

    @cached_property
    def list_length(self) -> float:
        return _initial("list_length", 2**24)

    @cached_property
    def loop_iterations(self) -> float:
        return _initial("loop_iterations", math.inf)

    @cached_property
    def nesting(self) -> float:
        # Nested graphs are walked by recursion, and this keeps it inside Python's limit.
        return _initial("nesting", 64)


LIMITS = Limits()


def past(name: str) -> str:
    """The end of a message: which limit was passed, and how to change it."""
    return (
        f"the limit {name} is {getattr(LIMITS, name):,} "
        f"(see sdops.set_limits, or {_variable(name)})"
    )


def has_room(spec: Spec) -> bool:
    """False for an array that is known to be too large."""
    shape: Any = spec.shape
    if shape is None or None in shape or spec.kind != "array":
        return True
    return bool(math.prod(shape) * spec.dtype.itemsize <= LIMITS.array_bytes)


def require_room(shape: Any, dtype: Any) -> None:
    """Call it before making an array whose size is only the word of a file or an argument."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if size > LIMITS.array_bytes:
        raise OutOfMemoryError(
            f"an array of {dtype}{list(map(int, shape))} would take {size:,} bytes; "
            f"{past('array_bytes')}"
        )
