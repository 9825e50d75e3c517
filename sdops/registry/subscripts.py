"""Translation of NumPy's basic indexing of a tensor to a call of `strided_slice`."""

import reprlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import InvalidTypeError, InvalidValueError

# Each mask of `strided_slice` is a signed 64-bit integer.
_MAX_ENTRIES = 63
_LARGEST = 2**63 - 1


def subscripted(op: Callable[..., Any], x: Any, subscript: Any, tensor_type: type) -> Any:
    """Returns `x[subscript]`. An index or the bound of a slice may be a scalar integer tensor.

    `op(name, *inputs, **arguments)` adds a node, and `tensor_type` is the class of the tensors.
    """
    entries = subscript if isinstance(subscript, tuple) else (subscript,)
    if len(entries) > _MAX_ENTRIES:
        raise InvalidValueError(f"a subscript has at most {_MAX_ENTRIES} entries")
    if sum(each is ... for each in entries) > 1:
        raise InvalidValueError("a subscript has at most one ellipsis")

    def index(value: Any, default: int | None = None) -> Any:
        """Returns an index or slice bound as a clamped int or an int64 scalar tensor."""
        if value is None and default is not None:
            return default
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            return min(max(int(value), -_LARGEST), _LARGEST)
        spec = getattr(value, "spec", None) if isinstance(value, tensor_type) else None
        if spec is not None and spec.kind == "unknown":
            return value
        if spec is not None and spec.rank in (0, None) and dtypes.is_integer(spec.dtype):
            return value if spec.dtype == np.int64 else op("cast", value, dtype=dtypes.INT64)
        raise InvalidTypeError(
            f"a tensor is indexed by integers, slices, None and ..., got {reprlib.repr(value)}; "
            "the op gather takes an array of indices"
        )

    masks: Counter[str] = Counter()
    bounds = []
    for position, entry in enumerate(entries):
        if isinstance(entry, slice):
            bounds.append((index(entry.start, 0), index(entry.stop, 0), index(entry.step, 1)))
            masks["begin_mask"] |= (entry.start is None) << position
            masks["end_mask"] |= (entry.stop is None) << position
        elif entry is None or entry is ...:
            bounds.append((0, 0, 1))
            masks["new_axis_mask" if entry is None else "ellipsis_mask"] |= 1 << position
        else:
            bounds.append((index(entry), 0, 1))
            masks["shrink_axis_mask"] |= 1 << position

    def vector(values: list[Any]) -> Any:
        """Returns the values as an int64 constant, or as a `stack` node if any is a tensor."""
        is_constant = all(isinstance(each, int) for each in values)
        return np.array(values, np.int64) if is_constant else op("stack", *values)

    begin, end, strides = (vector([each[at] for each in bounds]) for at in range(3))
    return op("strided_slice", x, begin, end, strides, **masks)
