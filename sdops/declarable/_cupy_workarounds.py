"""Functions for op bodies that give NumPy's result where CuPy's own function would not."""

from typing import Any

import numpy as np

from sdops.core import dtypes, gpu
from sdops.core.arrays import Array
from sdops.core.dtypes import DType


def choose(xp: Any, condition: Array, x: Array, y: Array) -> Any:
    """Returns `xp.where(condition, x, y)` in the dtype that `x` and `y` share.

    CuPy's `where` gives float32 for bfloat16, so it is handed the bits of those.
    """
    if xp is np or dtypes.name_of(x.dtype) != "bfloat16":
        return xp.where(condition, x, y)
    return xp.where(condition, x.view("uint16"), y.view("uint16")).view(x.dtype)


def scalar(xp: Any, value: float, dtype: DType) -> Any:
    """Returns a 0-d array of `value`, which is cast to `dtype` on the host.

    CuPy's `asarray` would drop the sign of -0.0, and a GPU casts out-of-range values differently.
    """
    array = np.asarray(value).astype(dtype)
    return array if xp is np else gpu.to_gpu(array)


def with_positive_nans(xp: Any, x: Array) -> Any:
    """Returns `x` in a form that `xp.sort` orders as NumPy does, with every NaN at the end.

    CuPy sorts a vector of floats by their bits, which puts a NaN whose sign is set at the start.
    """
    return xp.where(xp.isnan(x), np.nan, x) if xp is not np and x.dtype.kind == "f" else x


def wrapped(xp: Any, x: Array, period: int) -> Any:
    """Returns the floats `x` modulo a positive `period`.

    CuPy's `mod` subtracts a rounded product, which leaves nothing of a large `x`.
    """
    if xp is np:
        return np.mod(x, period)
    remainder = xp.fmod(x, period)
    return xp.where(remainder < 0, remainder + period, remainder)


def slogdet(xp: Any, x: Array) -> Any:
    """Returns `xp.linalg.slogdet(x)`, from the LU factorisation of `x` itself.

    CuPy factorises the transpose, in which rounding may hide a zero pivot that the CPU finds.
    """
    return xp.linalg.slogdet(x if xp is np else x.swapaxes(-1, -2))
