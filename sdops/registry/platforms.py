"""The platforms that ops run on."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sdops.core.errors import InvalidTypeError, UnsupportedError, unknown_name
from sdops.core.memory import aligned_empty

PLATFORM_NAMES = ("cpu", "cuda")


@dataclass(frozen=True, eq=False)
class Platform:
    name: str
    xp: Any
    # Allocates an output, from its shape and dtype.
    empty: Callable[..., Any]


CPU = Platform("cpu", np, aligned_empty)


def find_platform(device: str | None) -> Platform:
    if not isinstance(device, str | None):
        raise InvalidTypeError(f"device is a name, such as 'cpu', got {type(device).__name__}")
    if device is None or device == "cpu":
        return CPU
    if device in PLATFORM_NAMES:
        raise UnsupportedError(f"device {device!r} is not available: this version runs on the cpu")
    raise unknown_name("device", device, PLATFORM_NAMES)


@cache
def load_helpers(platform: Platform, family: str) -> None:
    """Import the helpers that ship for a family of ops, which register themselves.

    They are found by name, and only when an op of the family first runs, because they bring in
    a compiler.
    """
    module = f"sdops.helpers.{platform.name}.{family}"
    if family.isidentifier() and importlib.util.find_spec(module) is not None:
        importlib.import_module(module)
