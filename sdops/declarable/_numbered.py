"""Functions that translations of numbered calls share, to read libnd4j's looser inputs."""

from typing import Any

from sdops.core.errors import InvalidValueError
from sdops.declarable._gradients import Emit, Tensor


def flattened(op: Emit, x: Tensor) -> Any:
    """Returns `x` as a vector, since libnd4j takes a scalar or a single row or column for one."""
    return x if x is None or x.spec.rank == 1 else op("reshape", x, [-1])


def as_scalar(op: Emit, x: Tensor) -> Any:
    """Returns `x` as a scalar, since libnd4j takes any array of one element for one."""
    return x if x is None or x.spec.rank == 0 else op("reshape", x, [])


def constant_values(name: str, x: Tensor) -> list[Any]:
    """Returns the elements of an input that stands for an argument, and so must be known."""
    if x.spec.value is None:
        raise InvalidValueError(f"{name} must be a constant in a numbered call")
    values: list[Any] = x.spec.value.ravel().tolist()
    return values
