"""Inverse, LU and determinant. The size of a matrix alone picks the method, never the batch."""

import math
from functools import partial
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.helpers.common.pivoting import Status, condition_limit, require_regular
from sdops.helpers.cpu.linalg import medium_matrices, small_matrices
from sdops.helpers.cpu.linalg.arithmetic import NEEDS_SCALING
from sdops.helpers.cpu.simd.kernel import scratch, source, target
from sdops.registry.catalog import helper

# The multiply-adds that are worth a thread.
_GRAIN = 2**20
# How many elements are scaled by their exponents at a time.
_RESCALED_ELEMENTS = 2**14


def _lapack() -> Any:
    return lazy_import("sdops.helpers.cpu.linalg.lapack")  # SciPy is slow to import.


def _run(action: str, outputs: list[Array], x: Array, *options: Any) -> None:
    n, batch = x.shape[-1], x.shape[:-2]
    members = math.prod(batch)
    if n > medium_matrices.MAX_SIZE:
        stacks = [each.reshape(members, *each.shape[len(batch) :]) for each in (*outputs, x)]
        getattr(_lapack(), action)(*stacks, *options)
        return
    method = small_matrices if n <= small_matrices.MAX_SIZE else medium_matrices
    units = method.units(members)
    grain = _GRAIN * units // (members * (n + 4) ** 3)
    room = scratch(method.scratch_size(n), dtypes.working_dtype(x.dtype))
    getattr(method, action)(units, grain, *map(target, outputs), source(x), n, *options, room)


def _scaling_exponents(x: Array) -> Array:
    """The shift that scales each element by row and column at once, so that none underflows."""
    exponents, present = np.frexp(x)[1], x != 0
    highest = partial(np.max, keepdims=True, where=present, initial=-(2**15))
    rows = highest(exponents, axis=-1)
    shifts: Array = -rows - highest(exponents - rows, axis=-2)
    return shifts


def _invert_rescaled(out: Array, statuses: Array, x: Array, limit: Any) -> None:
    """Redo the rare members whose rows span too many powers of two for a kernel to scale."""
    waiting = np.flatnonzero(statuses == NEEDS_SCALING)
    step = max(_RESCALED_ELEMENTS // x.shape[-1] ** 2, 1)
    for start in range(0, len(waiting), step):
        some = np.unravel_index(waiting[start : start + step], statuses.shape)
        members = x[some].astype(limit.dtype, copy=False)
        shifts = _scaling_exponents(members)
        inverses, verdicts = np.empty(members.shape, limit.dtype), np.empty(len(members), np.int8)
        _run("invert", [inverses, verdicts], np.ldexp(members, shifts), limit)
        out[some] = np.ldexp(inverses, shifts.mT)
        # Only a column of zeros is still out of range.
        statuses[some] = np.where(verdicts == NEEDS_SCALING, Status.ZERO_PIVOT, verdicts)


def _invert(out: Array, x: Array, check_condition: bool) -> Array:
    """Fill `out`, and give the statuses."""
    limit = condition_limit(x.dtype, check_condition)
    statuses = np.empty(x.shape[:-2], np.int8)
    _run("invert", [out, statuses], x, limit)
    if statuses.any():
        _invert_rescaled(out[None], statuses[None], x[None], limit)
    return statuses


@helper("matrix_inverse")
def _inverse(x: Array, *, check_condition: bool, out: Array) -> None:
    require_regular(_invert(out, x, check_condition))


@helper("matrix_inverse_with_status")
def _inverse_with_status(x: Array, *, check_condition: bool, out: tuple[Array, Array]) -> None:
    inverse, statuses = out
    if x.size == 0:
        statuses[...] = Status.FINE
        return
    statuses[...] = _invert(inverse, x, check_condition)
    suspect = (statuses != 0) | np.isnan(inverse[..., 0, 0])
    if suspect.any():
        finite = np.isfinite(x[suspect]).all(axis=(-2, -1))
        statuses[suspect] = np.where(finite, statuses[suspect], Status.NOT_FINITE)
        inverse[statuses != 0] = np.nan


@helper("lu")
def _lu(x: Array, *, index_dtype: DType, out: tuple[Array, Array]) -> None:
    statuses = np.empty(x.shape[:-2], np.int8)
    _run("factorise", [*out, statuses], x)
    require_regular(statuses)


@helper("matrix_determinant")
def _determinant(x: Array, *, out: Array) -> None:
    if x.size == 0:
        out[...] = 1
    else:
        _run("determine", [out], x)
