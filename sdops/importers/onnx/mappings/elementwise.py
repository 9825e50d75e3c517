"""Mappings for ONNX's elementwise arithmetic, comparisons, bitwise ops and casts."""

from functools import partial, reduce

from sdops.core import dtypes, narrow
from sdops.core.dtypes import DType
from sdops.core.errors import UnsupportedError
from sdops.importers.onnx.formulas import cast, look_up_option, rounding_cast, scalar, widen
from sdops.importers.onnx.mappings.text import cast_with_strings
from sdops.importers.onnx.narrow_casts import narrow_cast
from sdops.importers.onnx.table import SourceNode, maps, rename
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value

for _name in (
    "Abs", "Acos", "Acosh", "Add", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Exp",
    "Expm1", "Greater", "Less", "Log", "Reciprocal", "Sign", "Sin", "Sinh", "Sqrt", "Tan",
):  # fmt: skip
    rename(_name, _name.lower())

rename("And", "boolean_and")
rename("BitwiseAnd", "bitwise_and")
rename("BitwiseNot", "toggle_bits")
rename("BitwiseOr", "bitwise_or")
rename("BitwiseXor", "bitwise_xor")
rename("Div", "divide")
rename("Equal", "equals")
rename("Floor", "Floor")
rename("GreaterOrEqual", "greater_equal")
rename("LessOrEqual", "less_equal")
rename("Log1p", "Log1p")
rename("Mul", "multiply")
rename("Neg", "negative")
rename("Not", "boolean_not")
rename("Or", "boolean_or")
rename("Round", "rint")
rename("Sub", "subtract")
rename("Where", "select")
rename("Xor", "not_equals")


def _variadic(op: str, node: SourceNode, *inputs: Value) -> Value:
    """Maps Max, Min or Sum by applying the binary `op` to all the inputs, from left to right."""
    return reduce(partial(node.emit, op), inputs)


maps("Max")(partial(_variadic, "maximum"))
maps("Min")(partial(_variadic, "minimum"))
maps("Sum")(partial(_variadic, "add"))


@maps("Mean")
def _mean(node: SourceNode, *inputs: Value) -> Value:
    return cast(_variadic("add", node, *map(widen, inputs)) / len(inputs), inputs[0].dtype)


@maps("Erf")
def _erf(node: SourceNode, x: Value) -> Value:
    if dtypes.is_integer(x.spec.dtype):
        return cast(node.emit("erf", widen(x)), x.dtype)
    return node.emit("erf", x)


@maps("Mod")
def _mod(node: SourceNode, x: Value, y: Value, *, fmod: int) -> Value:
    return node.emit(look_up_option("fmod", fmod, {0: "mod", 1: "truncatemod"}), x, y)


@maps("Pow")
def _pow(node: SourceNode, x: Value, y: Value) -> Value:
    if node.version < 12 or (x.dtype == y.dtype and dtypes.is_float(x.dtype)):
        return x**y
    if dtypes.is_float(x.dtype):
        base = widen(x)
        return cast(base ** cast(y, base.dtype), x.dtype)
    if dtypes.is_float(y.dtype):
        return cast(widen(x) ** cast(y, dtypes.FLOAT64), x.dtype)
    # A negative power of an integer is truncated, so it is 0 for any base beyond 1 or -1.
    power = cast(y, dtypes.INT64)
    truncates_to_zero = (power < 0) & (node.emit("abs", x) > 1)
    return node.emit("select", truncates_to_zero, 0, x ** cast(node.emit("abs", power), x.dtype))


@maps("Clip")
def _clip(node: SourceNode, x: Value, min: Value | None = None, max: Value | None = None) -> Value:
    low, high = (
        None if each is None else scalar(cast(each, x.dtype) if node.version < 11 else each)
        for each in (min, max)
    )
    if low and high and None not in (low.known, high.known) and low.known <= high.known:
        if (low.known, high.known) == (0, 6):
            return node.emit("relu6", x)
        return node.emit("clipbyvalue", x, low, high)
    # If min is greater than max, the result is max.
    x = x if low is None else node.emit("maximum", x, low)
    return x if high is None else node.emit("minimum", x, high)


def _computable(x: Value) -> Value:
    """Returns a tensor of a narrow dtype as int8 or float32, and any other unchanged."""
    return cast(x, narrow.wide_dtype(x.dtype)) if dtypes.is_narrow(x.spec.dtype) else x


@maps("IsNaN")
def _is_nan(node: SourceNode, x: Value) -> Value:
    return node.emit("is_nan", _computable(x))


@maps("IsInf")
def _is_inf(node: SourceNode, x: Value, *, detect_negative: int, detect_positive: int) -> Value:
    x = _computable(x)
    found = node.emit("is_inf", x)
    found = found if detect_negative else found & (x > 0)
    return found if detect_positive else found & (x < 0)


@maps("BitShift")
def _shift(node: SourceNode, x: Value, y: Value, *, direction: str) -> Value:
    op = look_up_option("direction", direction, {"LEFT": "shift_bits", "RIGHT": "rshift_bits"})
    if y.dtype.kind == "i":  # A negative count shifts every bit out.
        y = node.emit("select", y < 0, 8 * y.dtype.itemsize, y)
    return node.emit(op, x, y)


def _cast_storage(x: Value, dtype: DType, saturate: int, round_mode: str) -> Value:
    """Returns `x` in `dtype`, where one of the two dtypes is narrow or that of strings."""
    if dtypes.is_narrow(dtype):
        x = cast_with_strings(x, dtypes.FLOAT64) if x.dtype == dtypes.STRING else x
        return narrow_cast(x, dtype, saturate, round_mode)
    if dtypes.STRING in (x.dtype, dtype):
        return cast_with_strings(_computable(x), dtype)
    return x.emit("cast", x, dtype=dtype)


@maps("Cast")
def _cast(
    node: SourceNode, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up"
) -> Value:
    if any(map(dtypes.is_storage, (x.spec.dtype, read_dtype(to)))):
        return _cast_storage(x, read_dtype(to), saturate, round_mode)
    return node.emit("cast", x, dtype=read_dtype(to))


@maps("CastLike")
def _cast_like(
    node: SourceNode, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up"
) -> Value:
    if any(map(dtypes.is_storage, (x.spec.dtype, like.dtype))):
        return _cast_storage(x, like.dtype, saturate, round_mode)
    return rounding_cast(x, like.dtype)


@maps("BitCast")
def _bit_cast(node: SourceNode, x: Value, *, to: int) -> Value:
    dtype = read_dtype(to)
    if dtype.itemsize != x.dtype.itemsize:
        raise UnsupportedError(f"{x.dtype} and {dtype} differ in width")
    if dtype.kind == "b":
        return cast(x, dtype)
    return node.emit("bitcast", cast(x, "uint8") if x.dtype.kind == "b" else x, dtype=dtype)
