"""CUDA helpers for small linear systems. Larger and complex ones go to the portable bodies."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.core.gpu import to_host
from sdops.helpers.common.pivoting import singular_system_error
from sdops.helpers.cuda.launch import WARP, Program, contiguous
from sdops.registry.catalog import helper

_SOLVERS = Program("small_solvers.cu", VALUE=dtypes.FLOATS, SIZE=range(1, WARP + 1))
# A matrix's lanes take its right-hand sides in turn, which would be slow for very many.
_MAX_COLUMNS = 64


def has_kernel(x: Array) -> bool:
    """True if the kernels of small_solvers.cu take these square matrices."""
    return x.size > 0 and x.shape[-1] <= WARP and dtypes.is_float(x.dtype)


def launch(kernel: str, out: Array, x: Array, *options: Any, xp: Any) -> Any:
    """Launches a kernel of small_solvers.cu, and returns its fault flag for each matrix of `x`."""
    n, faults = x.shape[-1], xp.empty(x.shape[:-2], np.int8)
    threads = faults.size << (n - 1).bit_length()
    module = _SOLVERS(VALUE=x.dtype, SIZE=n)
    module.launch(kernel, threads, out, faults, contiguous(x), faults.size, *options)
    return faults


def _solution(a: Array, b: Array, result: Any, xp: Any, adjoint: bool, lower: bool | None) -> Any:
    """Returns the solutions, or NotImplemented. `lower` is None unless `a` is triangular."""
    columns = b.shape[-1] if b.ndim > 1 else 1
    if not (has_kernel(a) and b.size and columns <= _MAX_COLUMNS):
        return NotImplemented
    out, batch = xp.empty(result.shape, result.dtype), result.shape[: -min(b.ndim, 2)]
    a = xp.broadcast_to(a, batch + a.shape[-2:])
    options = contiguous(xp.broadcast_to(b, result.shape)), columns, adjoint
    if lower is None:
        if (faults := launch("solve", out, a, *options, xp=xp)).any():
            raise singular_system_error(to_host(faults))
    elif launch("solve_triangular", out, a, *options, lower != adjoint, xp=xp).any():
        raise BadValueFound
    return out


@helper("solve", "cuda")
def _solve(a: Array, b: Array, *, adjoint: bool, result: Any, xp: Any) -> Any:
    return _solution(a, b, result, xp, adjoint, None)


@helper("triangular_solve", "cuda", screens=True)
def _triangular(a: Array, b: Array, *, lower: bool, adjoint: bool, result: Any, xp: Any) -> Any:
    return _solution(a, b, result, xp, adjoint, lower)
