"""How the factorisation kernels of any platform report a matrix that they cannot use."""

from enum import IntEnum
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType, working_dtype
from sdops.core.errors import SingularMatrixError


class Status(IntEnum):
    FINE = 0
    ZERO_PIVOT = 1
    ILL_CONDITIONED = 2
    # No error: the inverse of such a matrix is all NaN.
    NOT_FINITE = 3


_REASONS = {
    Status.ZERO_PIVOT: "it has a zero pivot",
    Status.ILL_CONDITIONED: "its condition number is beyond the working precision",
}


def condition_limit(dtype: DType, check_condition: bool) -> Any:
    """The highest condition number that an inverse may have, in the working dtype."""
    precision = np.finfo(working_dtype(dtype))
    return precision.dtype.type(1 / precision.eps if check_condition else np.inf)


def require_regular(statuses: Array) -> None:
    """Raise for the first member of the batch whose status is not FINE."""
    if not statuses.any():
        return
    faulty = np.flatnonzero(statuses)
    position = [int(index) for index in np.unravel_index(faulty[0], statuses.shape)]
    others = f"; so are {len(faulty) - 1} more members" if len(faulty) > 1 else ""
    reason = _REASONS[statuses.flat[faulty[0]]]
    raise SingularMatrixError(f"x{position or ''} is singular: {reason}{others}")
