"""Arrays of strings. Each is a NumPy array of objects, all of them `bytes`, on the host."""

import itertools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from sdops.core.dtypes import STRING
from sdops.core.errors import GraphError, InvalidTypeError, InvalidValueError, shown

_Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

# With this handler, bytes that are not UTF-8 survive a trip through `str`.
_KEEP_BYTES = "surrogateescape"
_MAX_RANK = 64


def encode(text: str) -> bytes:
    """Returns text as UTF-8. It is the inverse of `decode`."""
    try:
        return text.encode(errors=_KEEP_BYTES)
    except UnicodeEncodeError:
        raise InvalidValueError(f"{shown(text)} has a lone surrogate, which is not text") from None


def decode(data: bytes) -> str:
    """Returns UTF-8 as text, in which each invalid byte is a lone surrogate."""
    return data.decode(errors=_KEEP_BYTES)


def from_items(items: Iterable[Any], shape: tuple[int, ...] = (-1,)) -> _Array:
    """Returns an array of objects that holds `items` in row-major order."""
    return np.fromiter(items, STRING).reshape(shape)


def items_of(array: _Array) -> list[bytes]:
    """Returns an array's strings in row-major order."""
    items: list[bytes] = array.ravel().tolist()
    return items


def starts_with_string(value: Any) -> bool:
    """True for a string, and for nested lists whose first item is one."""
    for _ in range(_MAX_RANK):
        if type(value) not in (list, tuple) or not value:
            break
        value = value[0]
    return isinstance(value, str | bytes)


def as_strings(value: Any) -> _Array:
    """Returns a new array of strings, from `str` or `bytes`, nested lists or an array of them."""
    try:
        array = np.asarray(value, STRING)
    except ValueError:
        raise InvalidValueError(f"{shown(value)} is ragged") from None
    items = items_of(array)
    if set(map(type, items)) <= {bytes}:
        return array.copy()
    return from_items(map(_as_bytes, items), array.shape)


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, str):
        return encode(item)
    if isinstance(item, bytes):
        return bytes(memoryview(item))  # NumPy's subclass drops trailing NULs when it is converted.
    if isinstance(item, list | tuple | np.ndarray):
        raise InvalidValueError(f"the lists are ragged at {shown(item)}")
    raise InvalidTypeError(f"expected an array of numbers or of strings, got {shown(item)} in it")


def decoded(array: _Array) -> _Array:
    """Returns an array of strings as an array of `str` objects."""
    return from_items(map(decode, items_of(array)), array.shape)


def lengths_of(array: _Array) -> _Array:
    """Returns the number of bytes in each string, as int64."""
    return np.fromiter(map(len, items_of(array)), np.int64, array.size).reshape(array.shape)


def from_lengths(lengths: _Array, data: bytes) -> _Array:
    """Returns the strings of these lengths that lie end to end in a file's `data`."""
    bounds = [0, *itertools.accumulate(lengths.ravel().tolist())]
    if bounds[-1] != len(data) or (lengths < 0).any():
        raise GraphError(f"the lengths of the strings do not add up to their {len(data)} bytes")
    return from_items((data[a:b] for a, b in itertools.pairwise(bounds)), lengths.shape)
