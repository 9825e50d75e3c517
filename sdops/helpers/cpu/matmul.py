"""The CPU helper for batches of small matrix products. NumPy's BLAS computes all others."""

from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.memory import aligned_empty
from sdops.helpers.cpu.workload import MAX_SMALL_PRODUCT
from sdops.registry.catalog import helper


@helper("matmul")
def _matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool, result: Any) -> Any:
    # The size of the batch has no say, so that a member's bits do not depend on it.
    if (
        (a.ndim < 3 and b.ndim < 3)
        or max(a.shape[-2:] + b.shape[-2:]) > MAX_SMALL_PRODUCT
        or not (a.size and b.size and dtypes.is_float(a.dtype))
    ):
        return NotImplemented
    out = aligned_empty(result.shape, result.dtype)
    kernels = lazy_import("sdops.helpers.cpu.linalg.small_products")
    kernels.matmul(out, a, b, transpose_a, transpose_b)
    return out


def _has_no_batch(a: Any, b: Any) -> bool:
    return all(x.shape is not None and len(x.shape) < 3 for x in (a, b))


_matmul.__dict__["declines"] = _has_no_batch  # Lets a plan call the portable body directly.
