"""What the segment kernels of every platform share."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType

# Each reduction, and whether its ids are sorted.
VARIANTS = (
    *(
        (name, ordered)
        for name in ("sum", "mean", "prod", "max", "min")
        for ordered in (True, False)
    ),
    ("sqrt_n", False),
)


def op_name(reduction: str, ordered: bool) -> str:
    return f"{'' if ordered else 'unsorted_'}segment_{reduction}"


def empty_result(reduction: str, dtype: DType, ordered: bool) -> Any:
    """The result for a segment with no rows, in the working dtype."""
    value = int(reduction == "prod")
    if reduction in ("max", "min") and not ordered:
        limits = np.iinfo(dtype) if dtypes.is_integer(dtype) else dtypes.finfo(dtype)
        value = limits.min if reduction == "max" else limits.max
    return dtypes.working_dtype(dtype).type(value)


def signed_ids(ids: Array, segments: int) -> Array:
    """The ids as int32 or int64."""
    if ids.dtype == np.uint64:
        ids = np.minimum(ids, np.iinfo(np.int64).max)  # Still out of range, and not negative.
    return ids if ids.dtype == np.int32 and segments < 2**31 else ids.astype(np.int64, copy=False)
