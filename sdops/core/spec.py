"""What is known about an array before it exists."""

import operator
import reprlib
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from sdops.core.arrays import Array, convert
from sdops.core.dtypes import DType, as_dtype
from sdops.core.errors import InvalidTypeError, InvalidValueError

Size: TypeAlias = int | None
Shape: TypeAlias = tuple[Size, ...] | None


def format_shape(shape: Shape) -> str:
    if shape is None:
        return "[...]"
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def compatible(first: Shape, second: Shape) -> bool:
    """Whether one array could have both shapes."""
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


class Spec:
    """A dtype, a shape that may be partly known, and the value if that is known.

    A size of None is unknown; a shape of None has unknown rank. Specs are equal when their shapes
    and dtypes are.
    """

    __slots__ = ("dtype", "shape", "value")

    shape: Shape
    dtype: DType
    value: Array | None

    def __init__(self, shape: Iterable[Size] | None, dtype: Any, value: Any = None) -> None:
        self.shape = None if shape is None else _as_shape(shape)
        self.dtype = as_dtype(dtype)
        self.value = None
        if value is not None:
            self.value = convert(value, self.dtype)
            if not compatible(self.shape, self.value.shape):
                raise InvalidValueError(f"a value of shape {self.value.shape} is not a {self}")
            self.shape = self.value.shape

    @classmethod
    def of(cls, array: Array) -> "Spec":
        """Everything about an array, its value included unless that is on a GPU."""
        spec = cls.__new__(cls)
        spec.shape, spec.dtype = array.shape, array.dtype
        spec.value = array if isinstance(array, np.ndarray) else None
        return spec

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def without_value(self) -> "Spec":
        return self if self.value is None else Spec(self.shape, self.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and (self.shape, self.dtype) == (other.shape, other.dtype)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.dtype.name!r})"

    def __str__(self) -> str:
        return f"{self.dtype}{format_shape(self.shape)}"


def _as_shape(sizes: Iterable[Size]) -> tuple[Size, ...]:
    try:
        shape = tuple([None if size is None else operator.index(size) for size in sizes])
    except TypeError:
        raise InvalidTypeError(
            f"a shape is a sequence of integers and None, got {reprlib.repr(sizes)}"
        ) from None
    for size in shape:
        if size is not None and size < 0:
            raise InvalidValueError(f"shape {format_shape(shape)} has a negative size")
    return shape
