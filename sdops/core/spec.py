"""`Spec`, the static description of a value that shape inference works with."""

import reprlib
from collections.abc import Iterable
from typing import Any, ClassVar, Literal, TypeAlias, cast

import numpy as np

from sdops.core.arrays import Array, convert
from sdops.core.dtypes import BUILTIN_CLASSES, STRING, DType, as_dtype, name_of
from sdops.core.errors import InvalidTypeError, InvalidValueError, SdopsError, as_user_error
from sdops.core.sizes import SymbolicSize, as_size, size_array

Size: TypeAlias = int | None
Shape: TypeAlias = tuple[Size, ...] | None
Kind: TypeAlias = Literal["array", "list", "variable", "unknown"]


def format_shape(shape: Shape) -> str:
    """Formats a shape for a message: "[2, ?]" has an unknown size, "[...]" an unknown rank."""
    if shape is None:
        return "[...]"
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def compatible(first: Shape, second: Shape) -> bool:
    """True if one array could have both of these partly known shapes."""
    if first is None or second is None or first == second:
        return True
    return len(first) == len(second) and all(
        a is None or b is None or a == b for a, b in zip(first, second, strict=True)
    )


class Container:
    """The base of the run-time values that are not arrays. Each has a `spec` attribute."""


class Spec:
    """A dtype, a shape that may be partly known, and the value if that is known.

    A size of None is unknown; a shape of None has unknown rank. Specs are equal when their shapes
    and dtypes are. `kind` is "array", or "list" or "variable" for a container of such arrays.
    """

    __slots__ = ("dtype", "shape", "value")

    kind: ClassVar[Kind] = "array"
    shape: Shape
    dtype: DType
    value: Array | None

    def __init__(self, shape: Iterable[Size] | None, dtype: Any, value: Any = None) -> None:
        # Every call of an op makes a Spec, usually from parts that need no conversion.
        if type(shape) is tuple:
            self.shape = shape
            for size in shape:
                if type(size) is not int or size < 0:
                    self.shape = _as_shape(shape)
                    break
        else:
            self.shape = None if shape is None else _as_shape(shape)
        self.dtype = dtype if type(dtype) in BUILTIN_CLASSES and dtype.isnative else as_dtype(dtype)
        self.value = None
        if value is not None:
            self.value = _as_value(value, self.dtype)
            if not compatible(self.shape, self.value.shape):
                raise InvalidValueError(f"a value of shape {self.value.shape} is not a {self}")
            self.shape = self.value.shape

    @classmethod
    def of(cls, array: Any) -> "Spec":
        """Returns the Spec of an array, list or variable. Only a NumPy array gives it a value."""
        if isinstance(array, Container):
            held: Spec = cast(Any, array).spec
            return held
        spec = cls.__new__(cls)
        spec.shape, spec.dtype = array.shape, array.dtype
        spec.value = array if isinstance(array, np.ndarray) else None
        return spec

    @staticmethod
    def list_of(shape: Iterable[Size] | None, dtype: Any, length: Size = None) -> "Spec":
        """Returns the Spec of a list of arrays whose shapes are all compatible with `shape`."""
        return ListSpec(shape, dtype, length)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def holds_sizes(self) -> bool:
        """True if the value has symbolic sizes, and so is an array of objects."""
        return self.value is not None and self.value.dtype.hasobject and self.dtype != STRING

    def without_value(self) -> "Spec":
        return self if self.value is None else type(self)(self.shape, self.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._comparison_key() == other._comparison_key()

    def __hash__(self) -> int:
        return hash(self._comparison_key())

    def _comparison_key(self) -> tuple[Any, ...]:
        """Returns the fields that equality and hashing use."""
        return self.kind, self.shape, self.dtype

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {name_of(self.dtype)!r})"

    def __str__(self) -> str:
        return f"{name_of(self.dtype)}{format_shape(self.shape)}"


class ListSpec(Spec):
    """The Spec of a list of arrays. `shape` and `dtype` describe each entry."""

    __slots__ = ("expandable", "length")

    kind = "list"

    def __init__(
        self, shape: Iterable[Size] | None, dtype: Any, length: Size = None, expandable: bool = True
    ) -> None:
        super().__init__(shape, dtype)
        (self.length,) = _as_shape([length])
        # False only if a write past the end is known to be an error.
        self.expandable = expandable

    def _comparison_key(self) -> tuple[Any, ...]:
        return *super()._comparison_key(), self.length

    def __repr__(self) -> str:
        return f"Spec.list_of({self.shape}, {name_of(self.dtype)!r}, {self.length})"

    def __str__(self) -> str:
        return f"list of {'' if self.length is None else f'{self.length} '}{super().__str__()}"


class VariableSpec(Spec):
    """The Spec of a variable. `shape` and `dtype` describe the array that it holds."""

    __slots__ = ()

    kind = "variable"

    def __str__(self) -> str:
        return f"variable of {super().__str__()}"


class _UnknownSpec(Spec):
    """The Spec of a value of which nothing is known, not even its kind or dtype.

    It lets shape inference go as far as it can in a nested graph.
    """

    __slots__ = ()

    kind = "unknown"

    def __str__(self) -> str:
        return "unknown"


def has_static_shape(spec: Spec) -> bool:
    """True for an array whose whole shape is known."""
    return spec.kind == "array" and spec.shape is not None and None not in spec.shape


def _as_value(value: Any, dtype: DType) -> Array:
    """Returns a Spec's value as an array of `dtype`, or of objects if it holds symbolic sizes."""
    if type(value) is np.ndarray and value.dtype.hasobject:
        entries, shape = value.ravel().tolist(), value.shape
    else:
        entries, shape = (list(value), (len(value),)) if type(value) is tuple else ([value], ())
    if SymbolicSize not in map(type, entries):
        return convert(value, dtype)
    array: Array = size_array(entries, shape, dtype)
    return array


def _as_shape(sizes: Iterable[Size]) -> tuple[Size, ...]:
    """Returns the sizes as a tuple. Raises unless each is None or a non-negative integer."""
    try:
        shape = tuple([x if x is None or type(x) is int else as_size(x) for x in sizes])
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
