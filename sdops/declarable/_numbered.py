"""Functions that translations of numbered calls share, to read libnd4j's looser inputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, InvalidValueError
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


def first_element(op: Emit, x: Tensor) -> Any:
    """Returns the first element of `x`, which is all that libnd4j reads of some inputs."""
    return x if x is None or x.spec.rank == 0 else op("gather", flattened(op, x), 0)


def converted(op: Emit, x: Tensor, dtype: DType | None) -> Any:
    """Returns `x` cast to `dtype`, unless either is None. A Python number is rounded only once."""
    if x is None or dtype is None or (x.dtype == dtype and not x.is_number):
        return x
    return op("cast", np.asarray(x.source) if x.is_number else x, dtype=dtype)


def split_off_grad(inputs: Sequence[Tensor], grad: Tensor) -> tuple[Sequence[Tensor], Tensor]:
    """Returns the other inputs and the gradient, which is the last input unless it was named."""
    if grad is not None:
        return inputs, grad
    if not inputs:
        raise InvalidTypeError("missing input 'grad'")
    return inputs[:-1], inputs[-1]


def constant_text(name: str, x: Tensor) -> str | None:
    """Returns the string in an input that stands for a message, or None if it is left out."""
    if x is None:
        return None
    dtypes.require(name, x.dtype, ("string",))
    return " ".join(each.decode(errors="replace") for each in constant_values(name, x))
