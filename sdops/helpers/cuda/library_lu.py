"""LU factorisation and inversion by cuBLAS and cuSOLVER, neither of which waits for the device.

CuPy's own functions do not say which matrix of a batch is singular, so these call its bindings.
Each array is a C-contiguous batch of float32 or float64 matrices, which the libraries read as
column-major, and so as their transposes.
"""

from typing import Any

import numpy as np

from sdops.core.arrays import Array

# cuSOLVER spreads one matrix over the whole GPU, and batched cuBLAS gives each matrix a small part
# of it. So cuSOLVER takes a batch that has at most one matrix for each this many rows.
_ROWS_PER_UNBATCHED_MATRIX = 64
_NOT_TRANSPOSED = 0


def _is_batched(matrices: Any) -> bool:
    """True if the batch goes to cuBLAS in one call, and not to cuSOLVER a matrix at a time."""
    batch_size, n, _ = matrices.shape
    return bool(batch_size > max(1, n // _ROWS_PER_UNBATCHED_MATRIX))


def _routine(library: Any, name: str, matrices: Array) -> Any:
    """Returns the library's function of this name for the matrices' dtype."""
    return getattr(library, ("s" if matrices.dtype == np.float32 else "d") + name)


def _addresses(batch: Any) -> range:
    """Returns the address on the device of each member of a batch."""
    return range(batch.data.ptr, batch.data.ptr + batch.nbytes, batch.nbytes // len(batch))


def _address_array(batch: Array, xp: Any) -> Any:
    """Returns `_addresses` as an array on the device, made there so that nothing is uploaded."""
    addresses = _addresses(batch)
    return xp.arange(addresses.start, addresses.stop, addresses.step, dtype=np.uintp)


def factorise(matrices: Array, xp: Any) -> tuple[Any, Any]:
    """Overwrites each matrix with its LU factors.

    Returns the 1-based row swaps, and for each matrix a number that is positive if a pivot is zero.
    """
    batch_size, n, _ = matrices.shape
    swaps, faults = xp.empty((batch_size, n), np.int32), xp.empty(batch_size, np.int32)
    if _is_batched(matrices):
        getrf = _routine(xp.cuda.cublas, "getrfBatched", matrices)
        handle, members = xp.cuda.device.get_cublas_handle(), _address_array(matrices, xp)
        getrf(handle, n, members.data.ptr, n, swaps.data.ptr, faults.data.ptr, batch_size)
        return swaps, faults
    getrf = _routine(xp.cuda.cusolver, "getrf", matrices)
    workspace_size = _routine(xp.cuda.cusolver, "getrf_bufferSize", matrices)
    handle = xp.cuda.device.get_cusolver_handle()
    workspace = xp.empty(workspace_size(handle, n, n, _addresses(matrices)[0], n), matrices.dtype)
    for matrix, its_swaps, fault in zip(*map(_addresses, (matrices, swaps, faults)), strict=True):
        getrf(handle, n, n, matrix, n, workspace.data.ptr, its_swaps, fault)
    return swaps, faults


def invert_factored(identities: Array, factors: Array, swaps: Any, xp: Any) -> None:
    """Overwrites a batch of identity matrices with the inverses, from the results of `factorise`.

    The inverse of a matrix that has a zero pivot is unspecified.
    """
    batch_size, n, _ = factors.shape
    unread = xp.empty(batch_size, np.int32)
    if _is_batched(factors):
        getri = _routine(xp.cuda.cublas, "getriBatched", factors)
        handle = xp.cuda.device.get_cublas_handle()
        lu, out = _address_array(factors, xp), _address_array(identities, xp)
        getri(
            handle, n, lu.data.ptr, n, swaps.data.ptr, out.data.ptr, n, unread.data.ptr, batch_size
        )
        return
    getrs = _routine(xp.cuda.cusolver, "getrs", factors)
    handle = xp.cuda.device.get_cusolver_handle()
    for lu, its_swaps, out in zip(*map(_addresses, (factors, swaps, identities)), strict=True):
        getrs(handle, _NOT_TRANSPOSED, n, n, lu, n, its_swaps, out, n, unread.data.ptr)
