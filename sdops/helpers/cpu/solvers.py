"""CPU helpers for small linear systems. Larger and complex ones go to the portable bodies.

The size of the batch has no say in that choice, so that a member's bits do not depend on it.
"""

import math
from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.errors import BadValueFound
from sdops.core.memory import aligned_empty
from sdops.helpers.common.pivoting import singular_system_error
from sdops.helpers.cpu.workload import MAX_RIGHT_SIDE_ELEMENTS, MAX_SMALL_MATRIX
from sdops.registry.catalog import helper


def _solution(a: Array, b: Array, result: Any, adjoint: bool, lower: bool | None) -> Any:
    """Returns the solutions, or NotImplemented. `lower` is None unless `a` is triangular."""
    is_small = (
        a.shape[-1] <= MAX_SMALL_MATRIX and math.prod(b.shape[-2:]) <= MAX_RIGHT_SIDE_ELEMENTS
    )
    if not (is_small and a.size and b.size and dtypes.is_float(a.dtype)):
        return NotImplemented
    out = aligned_empty(result.shape, result.dtype)
    faults = lazy_import("sdops.helpers.cpu.linalg.small_solvers").solve(out, a, b, adjoint, lower)
    if faults is not None:
        raise singular_system_error(faults) if lower is None else BadValueFound
    return out


@helper("solve")
def _solve(a: Array, b: Array, *, adjoint: bool, result: Any) -> Any:
    return _solution(a, b, result, adjoint, None)


@helper("triangular_solve", screens=True)
def _triangular_solve(a: Array, b: Array, *, lower: bool, adjoint: bool, result: Any) -> Any:
    return _solution(a, b, result, adjoint, lower)
