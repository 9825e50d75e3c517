"""CPU helpers for the inverse, LU factorisation and determinant of a batch of matrices.

The size of a matrix alone chooses among `small_matrices`, `medium_matrices` and `lapack`, so a
result never depends on the rest of the batch.
"""

from functools import partial
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.helpers.common.pivoting import Status, condition_limit, require_nonsingular_status
from sdops.helpers.cpu.linalg import medium_matrices, small_matrices
from sdops.helpers.cpu.linalg.arithmetic import NEEDS_SCALING
from sdops.helpers.cpu.linalg.matrix_group import GRAIN, share_out
from sdops.helpers.cpu.simd.kernel import Kernel, scratch_allocator
from sdops.registry.catalog import helper

# The number of elements that `_invert_rescaled` handles at a time.
_RESCALED_ELEMENTS = 2**14


def _lapack() -> Any:
    return lazy_import("sdops.helpers.cpu.linalg.lapack")  # SciPy is slow to import.


def _run_by_size(action: str, outputs: list[Array], x: Array, *options: Any) -> bool:
    """Runs the function named `action` from the module that suits the size of the matrices.

    `action` is "invert", "factorise" or "compute_determinant". Returns False if it is known that
    every status is FINE, which saves the caller a pass over them.
    """
    n = x.shape[-1]
    matrix_count = x.size // (n * n)
    if n > medium_matrices.MAX_SIZE:
        stacks = [each.reshape(matrix_count, *each.shape[x.ndim - 2 :]) for each in (*outputs, x)]
        getattr(_lapack(), action)(*stacks, *options)
        return True
    if n <= small_matrices.MAX_SIZE:
        small: Kernel = getattr(small_matrices, action)
        units, grain = share_out(matrix_count, (n + 4) ** 3)
        return small(units, grain, *outputs, x, n, *options)
    grain, size = GRAIN // (n + 4) ** 3, medium_matrices.scratch_size(n)
    buffer = scratch_allocator(matrix_count, grain, size)(size, dtypes.working_dtype(x.dtype))
    medium: Kernel = getattr(medium_matrices, action)
    return medium(matrix_count, grain, *outputs, x, n, *options, buffer)


def _scaling_exponents(x: Array) -> Array:
    """Returns, for each element, the power of two that equilibrates its row and its column.

    Applying both scales in one step keeps an element from underflowing in between.
    """
    exponents, present = np.frexp(x)[1], x != 0
    highest = partial(np.max, keepdims=True, where=present, initial=-(2**15))
    rows = highest(exponents, axis=-1)
    shifts: Array = -rows - highest(exponents - rows, axis=-2)
    return shifts


def _invert_rescaled(out: Array, statuses: Array, x: Array, limit: Any) -> None:
    """Inverts again the rare matrices with the status NEEDS_SCALING, scaling them in NumPy first.

    Their rows span too many powers of two for a kernel's own scaling.
    """
    waiting = np.flatnonzero(statuses == NEEDS_SCALING)
    step = max(_RESCALED_ELEMENTS // x.shape[-1] ** 2, 1)
    for start in range(0, len(waiting), step):
        indices = np.unravel_index(waiting[start : start + step], statuses.shape)
        matrices = x[indices].astype(limit.dtype, copy=False)
        shifts = _scaling_exponents(matrices)
        inverses, new_statuses = (
            np.empty(matrices.shape, limit.dtype),
            np.empty(len(matrices), np.int8),
        )
        _run_by_size("invert", [inverses, new_statuses], np.ldexp(matrices, shifts), limit)
        out[indices] = np.ldexp(inverses, shifts.mT)
        # After this scaling, only a column of zeros can still need scaling.
        statuses[indices] = np.where(new_statuses == NEEDS_SCALING, Status.ZERO_PIVOT, new_statuses)


def _invert(out: Array, x: Array, check_condition: bool) -> Array | None:
    """Writes the inverses to `out`. Returns the status of each matrix, or None if all are FINE."""
    limit = condition_limit(x.dtype, check_condition)
    statuses = np.empty(x.shape[:-2], np.int8)
    if not _run_by_size("invert", [out, statuses], x, limit):
        return None
    # The extra axis lets a single matrix be indexed like a batch.
    _invert_rescaled(out[None], statuses[None], x[None], limit)
    return statuses


@helper("matrix_inverse")
def _inverse(x: Array, *, check_condition: bool, out: Array) -> None:
    if (statuses := _invert(out, x, check_condition)) is not None:
        require_nonsingular_status(statuses)


@helper("matrix_inverse_with_status")
def _inverse_with_status(x: Array, *, check_condition: bool, out: tuple[Array, Array]) -> None:
    inverse, statuses = out
    if x.size == 0:
        statuses[...] = Status.FINE
        return
    found = _invert(inverse, x, check_condition)
    statuses[...] = Status.FINE if found is None else found
    suspect = (statuses != 0) | np.isnan(inverse[..., 0, 0])
    if suspect.any():
        finite = np.isfinite(x[suspect]).all(axis=(-2, -1))
        statuses[suspect] = np.where(finite, statuses[suspect], Status.NOT_FINITE)
        inverse[statuses != 0] = np.nan


@helper("lu")
def _lu(x: Array, *, index_dtype: DType, out: tuple[Array, Array]) -> None:
    statuses = np.empty(x.shape[:-2], np.int8)
    if _run_by_size("factorise", [*out, statuses], x):
        require_nonsingular_status(statuses)


@helper("matrix_determinant")
def _determinant(x: Array, *, out: Array) -> None:
    if x.size == 0:
        out[...] = 1
    else:
        _run_by_size("compute_determinant", [out], x)
