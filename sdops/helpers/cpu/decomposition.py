"""The CPU helper for the Cholesky factors of small, real matrices."""

from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.memory import aligned_empty
from sdops.helpers.common.pivoting import indefinite_error
from sdops.helpers.cpu.workload import MAX_SMALL_MATRIX
from sdops.registry.catalog import helper


@helper("cholesky")
def _cholesky(x: Array, *, check_definite: bool, result: Any) -> Any:
    if not (x.size and x.shape[-1] <= MAX_SMALL_MATRIX and dtypes.is_float(x.dtype)):
        return NotImplemented
    out = aligned_empty(result.shape, result.dtype)
    faults = lazy_import("sdops.helpers.cpu.linalg.small_solvers").factorise(out, x)
    if faults is not None and check_definite:
        raise indefinite_error(faults)
    return out
