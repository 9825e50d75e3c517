"""Integer sort keys, through which both platforms sort every dtype in either direction."""

from functools import cache
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType


def as_bits(x: Array) -> Array:
    """Returns a view of the elements as signed integers of the same size."""
    return x.view(f"i{x.itemsize}")


@cache
def _bits_of_infinity(dtype: DType) -> int:
    return int(as_bits(np.array(np.inf).astype(dtype)))


def sort_keys(x: Array, descending: bool, xp: Any) -> Array:
    """Returns integers whose ascending order is the wanted order of `x`. They may be `x` itself.

    Both zeros have one key, as have all NaNs. No float is compared, since CuPy would flush a
    subnormal number to 0.
    """
    if not dtypes.is_float(x.dtype):
        keys = as_bits(x) if x.dtype.kind == "b" else x
        return ~keys if descending else keys
    bits = as_bits(x)
    highest, infinity = np.iinfo(bits.dtype).max, _bits_of_infinity(x.dtype)
    keys, signs = bits & highest, bits >> 8 * x.itemsize - 1
    is_nan = keys > infinity
    keys ^= signs
    keys -= signs
    xp.copyto(keys, highest, where=is_nan)
    if descending:
        xp.negative(keys, out=keys)
    return keys
