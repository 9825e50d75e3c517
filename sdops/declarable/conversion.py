"""Changing an array's dtype."""

from typing import Any

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.spec import Spec
from sdops.declarable._elementwise import INEXACT, widen
from sdops.registry.catalog import declare


@declare(i_args=["dtype"], d_args=["dtype"])
def cast(x: Spec, *, dtype: DType, truncate: bool = False) -> Spec:
    """`x` in another dtype.

    Float to integer rounds toward zero, and is unspecified for NaN or out of range. Integer to
    integer wraps. Complex to anything else takes the real part. To a float, it rounds to the
    nearest and overflows to inf; with `truncate`, a wider float first loses the mantissa bits that
    `dtype` lacks.
    """
    return Spec(x.shape, dtype)


@cast.body
def _cast(x: Array, *, dtype: DType, truncate: bool, xp: Any) -> Any:
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = x.real
    if truncate and dtypes.name_of(x.dtype) in INEXACT and dtypes.name_of(dtype) in INEXACT:
        source, target = dtypes.finfo(x.dtype), dtypes.finfo(dtype)
        if source.bits > target.bits:
            x = _without_low_bits(x, source.nmant - target.nmant, xp)
    return widen(x).astype(dtype, copy=False)


def _without_low_bits(x: Array, count: int, xp: Any) -> Any:
    parts = xp.ascontiguousarray(x).view(x.real.dtype)
    kept = (parts.view(f"u{parts.itemsize}") >> count << count).view(parts.dtype)
    # A NaN whose payload is all in those bits would turn into inf.
    return xp.where(xp.isnan(parts), parts, kept).view(x.dtype).reshape(x.shape)
