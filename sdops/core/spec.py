"""What is known about an array before it exists."""

import operator
import reprlib
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, TypeAlias, cast

import numpy as np

from sdops.core.arrays import Array, convert
from sdops.core.dtypes import DType, as_dtype
from sdops.core.errors import InvalidTypeError, InvalidValueError, SdopsError, as_user_error

Size: TypeAlias = int | None
Shape: TypeAlias = tuple[Size, ...] | None
Kind: TypeAlias = Literal["array", "list", "variable", "unknown"]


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


class Container:
    """A value that is not an array, and says what it is by its `spec`."""


class Spec:
    """A dtype, a shape that may be partly known, and the value if that is known.

    A size of None is unknown; a shape of None has unknown rank. Specs are equal when their shapes
    and dtypes are. `kind` is "array", or "list" or "variable" for what holds such arrays.
    """

    __slots__ = ("dtype", "shape", "value")

    kind: ClassVar[Kind] = "array"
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
    def of(cls, array: Any) -> "Spec":
        """Everything about an array, its value included unless that is on a GPU."""
        if isinstance(array, Container):
            held: Spec = cast(Any, array).spec
            return held
        spec = cls.__new__(cls)
        spec.shape, spec.dtype = array.shape, array.dtype
        spec.value = array if isinstance(array, np.ndarray) else None
        return spec

    @staticmethod
    def list_of(shape: Iterable[Size] | None, dtype: Any, length: Size = None) -> "Spec":
        """A list of arrays that all fit this shape."""
        return ListSpec(shape, dtype, length)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def without_value(self) -> "Spec":
        return self if self.value is None else type(self)(self.shape, self.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._facts() == other._facts()

    def __hash__(self) -> int:
        return hash(self._facts())

    def _facts(self) -> tuple[Any, ...]:
        return self.kind, self.shape, self.dtype

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.dtype.name!r})"

    def __str__(self) -> str:
        return f"{self.dtype}{format_shape(self.shape)}"


class ListSpec(Spec):
    """A list. The shape and dtype are those that its entries must fit."""

    __slots__ = ("expandable", "length")

    kind = "list"

    def __init__(
        self, shape: Iterable[Size] | None, dtype: Any, length: Size = None, expandable: bool = True
    ) -> None:
        super().__init__(shape, dtype)
        (self.length,) = _as_shape([length])
        # False only if a write past the end is known to be an error.
        self.expandable = expandable

    def _facts(self) -> tuple[Any, ...]:
        return *super()._facts(), self.length

    def __repr__(self) -> str:
        return f"Spec.list_of({self.shape}, {self.dtype.name!r}, {self.length})"

    def __str__(self) -> str:
        return f"list of {'' if self.length is None else f'{self.length} '}{super().__str__()}"


class VariableSpec(Spec):
    """A variable. The shape and dtype are those that its value must fit."""

    __slots__ = ()

    kind = "variable"

    def __str__(self) -> str:
        return f"variable of {super().__str__()}"


class _UnknownSpec(Spec):
    """Any value at all. It lets a nested graph be inferred as far as it can be."""

    __slots__ = ()

    kind = "unknown"

    def __str__(self) -> str:
        return "unknown"


def _as_shape(sizes: Iterable[Size]) -> tuple[Size, ...]:
    try:
        shape = tuple([None if size is None else operator.index(size) for size in sizes])
    except TypeError:
        raise InvalidTypeError(
            f"a shape is a sequence of integers and None, got {reprlib.repr(sizes)}"
        ) from None
    except SdopsError:
        raise
    except Exception as error:  # From the caller's iterable, or from a size's `__index__`.
        raise as_user_error(error) from error
    for size in shape:
        if size is not None and size < 0:
            raise InvalidValueError(f"shape {format_shape(shape)} has a negative size")
    return shape


UNKNOWN: Spec = _UnknownSpec(None, "bool")
