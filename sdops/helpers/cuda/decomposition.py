"""The CUDA helper for the Cholesky factors of small, real matrices."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.gpu import to_host
from sdops.helpers.common.pivoting import indefinite_error
from sdops.helpers.cuda.solvers import has_kernel, launch
from sdops.registry.catalog import helper


@helper("cholesky", "cuda")
def _cholesky(x: Array, *, check_definite: bool, xp: Any) -> Any:
    """Returns the factors. Without `check_definite`, it does not wait for the device."""
    if not has_kernel(x):
        return NotImplemented
    out = xp.empty(x.shape, x.dtype)
    faults = launch("cholesky", out, x, xp=xp)
    if check_definite and faults.any():
        raise indefinite_error(to_host(faults))
    return out
