"""The platforms that ops run on."""

import importlib.util
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sdops.core import gpu
from sdops.core.critical import critical_section
from sdops.core.errors import InvalidTypeError, unknown_name
from sdops.core.memory import aligned_empty

PLATFORM_NAMES = ("cpu", "cuda")


@dataclass(frozen=True, eq=False)
class Platform:
    """A kind of device, with its array module `xp` (NumPy or CuPy) and its memory functions."""

    name: str
    xp: Any
    # Allocates an output, from its shape and dtype.
    empty: Callable[..., Any]
    # Returns an array on this platform, copying it if it is on another.
    take: Callable[[Any], Any]


CPU = Platform("cpu", np, aligned_empty, gpu.to_host)


@cache
def _cuda(cupy: Any) -> Platform:
    return Platform("cuda", cupy, cupy.empty, gpu.to_gpu)


def find_platform(device: str | None, arrays: Iterable[Any] = ()) -> Platform:
    """Returns the platform named `device`. For None, it is cuda if any array is on a GPU."""
    if device is None:
        device = "cuda" if any(map(gpu.is_on_gpu, arrays)) else "cpu"
    if not isinstance(device, str):
        raise InvalidTypeError(f"device is a name, such as 'cpu', got {type(device).__name__}")
    if device not in PLATFORM_NAMES:
        raise unknown_name("device", device, PLATFORM_NAMES)
    return CPU if device == "cpu" else _cuda(gpu.load_cupy())


@cache
def load_helpers(platform_name: str, family: str) -> None:
    """Imports the module of shipped helpers for a family of ops, which registers them.

    The module is found by name, and imported only when an op of the family first runs, because it
    loads a compiler. So is the platform's module `any_family`, if it has one.
    """
    for name in (family, "any_family"):
        module = f"sdops.helpers.{platform_name}.{name}"
        with critical_section():
            if name.isidentifier() and importlib.util.find_spec(module) is not None:
                importlib.import_module(module)
