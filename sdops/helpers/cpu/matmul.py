"""The CPU helper for batches of small matrix products. NumPy's BLAS computes all others."""

from functools import lru_cache
from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.helpers.cpu.strides import as_stored
from sdops.helpers.cpu.workload import MAX_SMALL_PRODUCT
from sdops.registry.catalog import helper


@lru_cache(maxsize=256)
def _prepared(a: Any, b: Any, transpose_a: bool, transpose_b: bool, shape: Any, dtype: Any) -> Any:
    """Returns the function that multiplies arrays of shapes `a` and `b`, or None if there is none.

    The size of the batch has no say, so that a member's bits do not depend on it.
    """
    if max(a[-2:] + b[-2:]) > MAX_SMALL_PRODUCT or 0 in a + b or not dtypes.is_float(dtype):
        return None
    kernels = lazy_import("sdops.helpers.cpu.linalg.small_products")
    return kernels.prepare(a, b, transpose_a, transpose_b, shape, dtype)


@helper("matmul")
def _matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool, result: Any) -> Any:
    if a.ndim < 3 and b.ndim < 3:
        return NotImplemented
    if not (a.flags.c_contiguous and b.flags.c_contiguous):
        (a, flips_a), (b, flips_b) = as_stored(a), as_stored(b)
        transpose_a, transpose_b = transpose_a != flips_a, transpose_b != flips_b
    multiply = _prepared(a.shape, b.shape, transpose_a, transpose_b, result.shape, a.dtype)
    return NotImplemented if multiply is None else multiply(a, b)


def _has_no_batch(a: Any, b: Any) -> bool:
    return all(x.shape is not None and len(x.shape) < 3 for x in (a, b))


_matmul.__dict__["declines"] = _has_no_batch  # Lets a plan call the portable body directly.
