"""ONNX's rules for converting to floats of 8 bits or fewer."""

import math

from sdops.core import dtypes, narrow
from sdops.core.dtypes import DType
from sdops.importers.onnx.formulas import cast, look_up_option, widen
from sdops.importers.onnx.values import Value

_MANTISSA_BITS = 52
# What to add to a float64's bits, so that dropping the mantissa rounds it to a power of two.
_ROUNDING_TERMS = {"up": 2**_MANTISSA_BITS - 1, "nearest": 2 ** (_MANTISSA_BITS - 1), "down": 0}


def narrow_cast(x: Value, dtype: DType, saturate: int = 1, round_mode: str = "up") -> Value:
    """Returns `x` in a narrow dtype. With `saturate`, a float beyond its range gives its limit."""
    emit, name = x.emit, dtypes.name_of(dtype)
    if x.dtype == dtype or name in dtypes.NARROW_INTEGERS:
        return cast(x, dtype)
    # A 16-bit float that a plan holds wider is rounded first, as for any other Cast.
    x = (
        emit("cast", x, dtype=dtypes.working_dtype(x.dtype))
        if dtypes.is_float(x.dtype)
        else widen(x)
    )
    limits = narrow.limits(dtype)
    low, high = float(limits.min), float(limits.max)
    if name == "float8_e8m0fnu":
        x = cast(x, dtypes.FLOAT64)
        x = x if saturate else emit("select", (x >= low) & (x <= high), x, math.nan)
        return cast(_power_of_two(emit("clipbyvalue", x, low, high), round_mode), dtype)
    return cast(emit("clipbyvalue", x, low, high) if saturate else x, dtype)


def _power_of_two(x: Value, round_mode: str) -> Value:
    """Returns positive float64s rounded to powers of two."""
    emit, term = x.emit, look_up_option("round_mode", round_mode, _ROUNDING_TERMS)
    bits = emit("bitcast", x, dtype=dtypes.INT64) + term
    rounded = emit("bitcast", emit("bitwise_and", bits, -(2**_MANTISSA_BITS)), dtype=x.dtype)
    return emit("select", emit("is_nan", x), x, rounded)
