"""Vector versions of NumPy's `astype`, between bools, integers and floats.

A formula holds a 16-bit float as the float32 of the same value.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd import half_floats
from sdops.helpers.cpu.simd.vector import BOOL, F32, F64, I32, I64, U32, U64, Vector, where


def to_bool(x: Vector) -> Vector:
    """Returns `x != 0`. This also turns the byte that stores a bool into a mask."""
    return x if x.dtype == BOOL else x != 0


def _truncated(x: Vector, dtype: DType) -> Vector:
    """Returns a float as a signed integer, or the lowest integer if it is NaN or out of range."""
    limit = 2.0 ** (8 * dtype.itemsize - 1)
    return where(abs(x) < limit, x, -limit).astype(dtype)


def _to_integer(x: Vector, dtype: DType) -> Vector:
    """Converts to an integer dtype.

    `cast` leaves the result for NaN or a float out of range unspecified. This gives what NumPy
    gives on x86, where a float goes through an int32 or int64 and then wraps.
    """
    if x.dtype.kind != "f":
        return x.astype(dtype)
    if dtype == U64:
        is_high = x >= 2.0**63
        low = _truncated(where(is_high, x - 2.0**63, x), I64).astype(U64)
        return low ^ (is_high.astype(U64) << 63)
    return _truncated(x, I64 if dtype in (I64, U32) else I32).astype(dtype)


def _rounded_to_odd(x: Vector) -> Vector:
    """Returns x as a float32 whose last bit is set if it is inexact.

    Rounding that to a 16-bit float gives the same as rounding x once.
    """
    if x.dtype == F32 or x.dtype.itemsize < 4:
        return x.astype(F32)
    if x.dtype in (I64, U64):
        # The same is done to the 11 bits that float64 may have no room for.
        shortened = (x | ((x & 0x7FF) + 0x7FF)) >> 11 << 11
        x = where(abs(x.astype(F64)) < 2.0**53, x, shortened)
    exact = x.astype(F64)
    nearest = exact.astype(F32)
    error = abs(nearest.astype(F64)) - abs(exact)
    toward_zero = nearest.view(U32) - (error > 0).astype(U32)
    return (toward_zero | (abs(error) > 0).astype(U32)).view(F32)


def _to_half(x: Vector, name: str) -> Vector:
    return half_floats.widen(half_floats.narrow(_rounded_to_odd(x), name), name)


BY_NAME: dict[str, Callable[..., Vector]] = {
    "to_bool": to_bool,
    **{f"to_{name}": partial(_to_integer, dtype=np.dtype(name)) for name in dtypes.INTEGERS},
    **{f"to_{name}": partial(_to_half, name=name) for name in half_floats.NAMES},
    "to_float32": lambda x: x.astype(F32),
    "to_float64": lambda x: x.astype(F64),
}
