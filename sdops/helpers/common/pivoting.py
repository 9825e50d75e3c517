"""Status codes and errors for singular matrices, shared by both platforms' kernels."""

from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType, working_dtype
from sdops.core.errors import SingularMatrixError


class Status(IntEnum):
    """The outcome of factorising or inverting one matrix of a batch."""

    FINE = 0
    ZERO_PIVOT = 1
    ILL_CONDITIONED = 2
    # The matrix holds inf or NaN. This is not an error: its inverse is all NaN.
    NOT_FINITE = 3


_REASONS = {
    Status.ZERO_PIVOT: "it has a zero pivot",
    Status.ILL_CONDITIONED: "its condition number is beyond the working precision",
}


@cache
def condition_limit(dtype: DType, check_condition: bool) -> Any:
    """Returns the highest condition number at which a matrix counts as invertible.

    The limit is 1 / eps of the working dtype, or inf if `check_condition` is false.
    """
    precision = np.finfo(working_dtype(dtype))
    return precision.dtype.type(1 / precision.eps if check_condition else np.inf)


def require_nonsingular_status(statuses: Array) -> None:
    """Raises SingularMatrixError for the first matrix of the batch whose status is not FINE."""
    if not statuses.any():
        return
    faulty = np.flatnonzero(statuses)
    position = [int(index) for index in np.unravel_index(faulty[0], statuses.shape)]
    others = f"; so are {len(faulty) - 1} more members" if len(faulty) > 1 else ""
    reason = _REASONS[statuses.flat[faulty[0]]]
    raise SingularMatrixError(f"x{position or ''} is singular: {reason}{others}")


def _first_member(faults: Array) -> str:
    """Returns the index of the first true flag, such as "[2, 0]", or "" if there is no batch."""
    return str(list(map(int, np.unravel_index(faults.argmax(), faults.shape))) or "")


def singular_system_error(faults: Array) -> SingularMatrixError:
    """Returns the error of `solve`, given a flag for each system that has a zero pivot."""
    return SingularMatrixError(f"a{_first_member(faults)} is singular: it has a zero pivot")


def indefinite_error(faults: Array) -> SingularMatrixError:
    """Returns the error of `cholesky`, given a flag for each matrix that has no factor."""
    return SingularMatrixError(f"x{_first_member(faults)} is not positive definite")
