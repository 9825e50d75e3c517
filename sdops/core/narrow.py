"""Conversions to and from the dtypes of 8 bits or fewer that ml_dtypes adds to NumPy.

An array of such a dtype takes a byte for each element. Files pack those of 2 and 4 bits.
"""

import math
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.core.packed_bits import pack_bits, unpack_bits


def limits(dtype: DType) -> Any:
    """Returns the `iinfo` of an integer dtype or the `finfo` of a float one, narrow or not."""
    library = lazy_import("ml_dtypes") if dtypes.is_narrow(dtype) else np
    return library.iinfo(dtype) if "int" in dtypes.name_of(dtype) else library.finfo(dtype)


def wide_dtype(dtype: DType) -> DType:
    """Returns the dtype of NumPy's own that holds all the values of a narrow one."""
    return np.dtype(np.int8) if dtypes.name_of(dtype) in dtypes.NARROW_INTEGERS else dtypes.FLOAT32


def widened(x: Any) -> Any:
    """Returns an array of a narrow dtype in its `wide_dtype`, and any other unchanged."""
    return x.astype(wide_dtype(x.dtype)) if dtypes.is_narrow(x.dtype) else x


def narrowed(x: Any, dtype: DType) -> Any:
    """Returns bools or real numbers in a narrow dtype. Integers wrap, and floats round once."""
    if dtypes.name_of(dtype) in dtypes.NARROW_INTEGERS:
        return (x if x.dtype.kind == "f" else x.astype(np.int8)).astype(dtype)
    nearest = x.astype(np.float32)
    if x.dtype == np.float32 or x.dtype.itemsize < 4:
        return nearest.astype(dtype)
    # ml_dtypes goes through float32. Rounding to odd there keeps a near tie from becoming one.
    error = abs(nearest.astype(np.float64)) - abs(x.astype(np.float64))
    bits = (nearest.view(np.uint32) - (error > 0)) | (abs(error) > 0)
    return np.asarray(bits).view(np.float32).astype(dtype)


def packed_width(dtype: DType) -> int | None:
    """Returns the bits in an element if several fit in a byte, and otherwise None."""
    return dtypes.PACKED_BITS.get(dtypes.name_of(dtype))


def stored_bytes(shape: Any, dtype: DType) -> int:
    """Returns the bytes that a file needs for an array."""
    return int(-(-math.prod(shape) * (packed_width(dtype) or 8 * dtype.itemsize) // 8))


def to_stored(array: Any) -> Any:
    """Returns any array's bytes as a file stores them: row-major, and lowest bits first."""
    flat, bits = np.ascontiguousarray(array).reshape(-1), packed_width(array.dtype)
    return pack_bits(flat, bits) if bits else flat.view(np.uint8)


def from_stored(data: Any, shape: Any, dtype: DType) -> Any:
    """Returns the array that `to_stored` gave these bytes for."""
    if bits := packed_width(dtype):
        data = unpack_bits(data, bits)[: math.prod(shape)]
    return data.view(dtype).reshape(shape)
