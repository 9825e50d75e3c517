"""The kinds of a call's values: all that decides how the call is bound, and to which dtypes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from sdops.core import dtypes
from sdops.registry.binding import Binder
from sdops.registry.numbered import is_numbered

# Code for more inputs than this would take longer to compile than it is likely to save.
MAX_INPUTS = 16
# The kind of a value that must be read to learn its dtype or device, such as a nested list or
# another library's array.
OPAQUE = object()
# The kinds of a list of ints, of an empty list, and of an int that on its own would be a uint64.
_INTEGERS, _NO_ITEMS, _LARGE_INTEGER = object(), object(), object()
# The kind of a list that holds such an int.
_LARGE_INTEGERS = object()

_PYTHON_NUMBERS = frozenset({bool, int, float, complex})
_NUMPY_NUMBERS = frozenset(each.type for each in dtypes.BUILTIN_CLASSES)
_SCALARS = frozenset({type(None), *_PYTHON_NUMBERS, *_NUMPY_NUMBERS}) - {int}


def kinds_of(
    binder: Binder, inputs: Sequence[Any], named: Mapping[str, Any], out: Any, device: Any
) -> tuple[Any, ...]:
    """Returns the key of a call of `execute`. It holds no size, and no number's value."""
    if len(inputs) > MAX_INPUTS:
        return OPAQUE, is_numbered(named)
    kinds: list[Any] = []
    for value in inputs:
        if (kind := type(value)) is ndarray:
            kinds.append(value.dtype)
        else:
            kinds.append(kind if kind in _SCALARS else _input_kind(value))
    for name in named:
        kinds.append(name)
        if name in binder.input_names:
            kinds.append(_input_kind(named[name]))
        elif name in binder.dtype_names:
            kinds.append(_dtype_kind(named[name]))
        else:
            kinds.append(named[name] is None)
    if out is not None and type(out) is not ndarray:
        kinds.append(OPAQUE)
    if device is not None and (type(device) is not str or device != "cpu"):
        kinds.append(OPAQUE)
    return tuple(kinds)


def _input_kind(value: Any) -> Any:
    """Returns a key that is equal for inputs that are converted alike, and to the same dtype."""
    kind = type(value)
    if kind is list or kind is tuple:
        for each in value:
            if type(each) is not int or each >= 2**63:
                return _kind_of_items(value)
        return _INTEGERS if value else _NO_ITEMS
    if kind is int:
        return int if value < 2**63 else _LARGE_INTEGER
    if kind is ndarray:
        return value.dtype
    return kind if kind in _SCALARS else OPAQUE


def _kind_of_items(items: Sequence[Any]) -> Any:
    """Returns the types in a list of Python's numbers, or of one type of NumPy's."""
    kinds = frozenset(map(type, items))
    if kinds <= {bool, int} and max(items) >= 2**63:
        return _LARGE_INTEGERS
    is_plain = kinds <= _PYTHON_NUMBERS or (len(kinds) == 1 and kinds <= _NUMPY_NUMBERS)
    return kinds if is_plain else OPAQUE


def _dtype_kind(value: Any) -> Any:
    """Returns a key for a dtype argument. It holds the value, which Python numbers may follow."""
    is_plain = value is None or type(value) in (str, type, int) or isinstance(value, np.dtype)
    return (type(value), value) if is_plain else OPAQUE
