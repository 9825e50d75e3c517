"""Op names, empty-segment values and id handling that the segment helpers share.

Here and in the segment kernels, `ordered` is true for the ops whose ids must be sorted.
"""

from functools import cache
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
# The basic reductions, as pairs of (name, whether the ids are sorted).
VARIANTS = (
    *(
        (name, ordered)
        for name in ("sum", "mean", "prod", "max", "min")
        for ordered in (True, False)
    ),
    ("sqrt_n", False),
)


def op_name(reduction: str, ordered: bool) -> str:
    """Returns the name of a reduction's op, such as "segment_sum" or "unsorted_segment_sum"."""
    return f"{'' if ordered else 'unsorted_'}segment_{reduction}"


@cache
def empty_result(reduction: str, dtype: DType, ordered: bool) -> Any:
    """Returns the result for a segment with no rows, in the working dtype (int64 for an index)."""
    if reduction in ("argmax", "argmin"):
        return np.int64(-1)
    value = {"prod": 1, "logsumexp": -np.inf}.get(reduction, 0)
    if reduction in ("max", "min") and not ordered:
        limits = np.iinfo(dtype) if dtypes.is_integer(dtype) else dtypes.finfo(dtype)
        value = limits.min if reduction == "max" else limits.max
    return dtypes.working_dtype(dtype).type(value)


def signed_ids(ids: Array, segments: int) -> Array:
    """Returns the ids as int64, or unchanged if they are int32 and `segments` fits in int32."""
    dtype = ids.dtype
    if (dtype == _INT32 and segments < 2**31) or dtype == _INT64:
        return ids
    if dtype == np.uint64:
        ids = np.minimum(ids, np.iinfo(np.int64).max)  # Still out of range, and not negative.
    return ids.astype(_INT64)


def sorted_count(ids: Array) -> int:
    """Returns the number of segments that sorted ids imply: the last id plus 1.

    The op's shape inference cannot supply this number when the ids are on a device.
    """
    return int(ids[-1].item()) + 1 if ids.size else 0


def compacted(
    ids: Array, num_segments: Array | None = None, *, ordered: bool, xp: Any
) -> tuple[Array, int]:
    """Returns ids that group the rows in the same way, and their number of segments.

    If there are more segments than rows, the ids are checked and renumbered without gaps, so that
    per-segment buffers are never larger than the data.
    """
    if ordered or ids.size == 0:
        count = sorted_count(ids)
    else:
        count = max(int(ids.max()) + 1, 0) if num_segments is None else int(num_segments)
    if 0 < count <= ids.size:
        return ids, count
    if ((ids < 0).any() or (ids[1:] < ids[:-1]).any()) if ordered else (ids >= count).any():
        raise BadValueFound
    distinct, slots = xp.unique(ids.ravel(), return_inverse=True)
    return xp.where(ids.ravel() < 0, -1, slots), len(distinct)
