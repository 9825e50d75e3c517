"""ONNX's rules for converting to floats of 8 bits or fewer."""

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
        x = _power_of_two(emit("abs", cast(x, dtypes.FLOAT64)), round_mode)
        # As in ONNX's own cases, a number that is too small gives the lowest value either way.
        x = emit("maximum", x, low)
    return cast(emit("clipbyvalue", x, low, high) if saturate else x, dtype)


def _power_of_two(x: Value, round_mode: str) -> Value:
    """Returns float64s that are not negative, rounded to powers of two."""
    emit, term = x.emit, look_up_option("round_mode", round_mode, _ROUNDING_TERMS)
    bits = emit("bitcast", x, dtype=dtypes.INT64) + term
    rounded = emit("bitcast", emit("bitwise_and", bits, -(2**_MANTISSA_BITS)), dtype=x.dtype)
    return emit("select", emit("is_nan", x), x, rounded)
