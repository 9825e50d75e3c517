"""Arithmetic, comparisons and activations."""

import math
from functools import partial

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import UnsupportedError
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value

rename("Sub", "subtract")
rename("Mul", "multiply")
rename("MulNoNan", "multiply_no_nan")
rename("SquaredDifference", "squaredsubtract")
rename("Div", "divide")
rename("DivNoNan", "divide_no_nan")
rename("FloorDiv", "floordiv")
rename("TruncateDiv", "truncatediv")
rename("FloorMod", "mod")
rename("Mod TruncateMod", "truncatemod")
rename("Pow", "Pow")
rename("Maximum", "maximum")
rename("Minimum", "minimum")
rename("Neg", "negative")
rename("Abs", "abs")
rename("Xdivy", "xdivy")
rename("Sign", "sign")
rename("Square", "square")
rename("Reciprocal Inv", "reciprocal")

rename("Sqrt", "sqrt")
rename("Rsqrt", "rsqrt")
rename("Exp", "exp")
rename("Expm1", "expm1")
rename("Log", "log")
rename("Log1p", "Log1p")
rename("Sin", "sin")
rename("Cos", "cos")
rename("Tan", "tan")
rename("Asin", "asin")
rename("Acos", "acos")
rename("Atan", "atan")
rename("Atan2", "tf_atan2")
rename("Sinh", "sinh")
rename("Cosh", "cosh")
rename("Asinh", "asinh")
rename("Acosh", "acosh")
rename("Atanh", "atanh")
rename("Xlogy", "xlogy")
rename("Xlog1py", "xlog1py")
rename("NextAfter", "nextafter")
rename("Erf", "erf")
rename("Erfc", "erfc")
rename("Floor", "Floor")
rename("Ceil", "ceil")
rename("Rint Round", "rint")

rename("Lgamma", "lgamma")
rename("Digamma", "digamma")
rename("Polygamma", "polygamma")
rename("Zeta", "zeta")
rename("Igamma", "igamma")
rename("Igammac", "igammac")
rename("Betainc", "betainc")
rename("Erfinv", "erfinv")
rename("Ndtri", "ndtri")
rename("Dawsn", "dawsn")
rename("Spence", "spence")
rename("FresnelSin", "fresnel_sin")
rename("FresnelCos", "fresnel_cos")
for _kind in ("I0", "I0e", "I1", "I1e", "J0", "J1"):
    rename(f"Bessel{_kind}", f"bessel_{_kind.lower()}")

rename("BitwiseAnd", "bitwise_and")
rename("BitwiseOr", "bitwise_or")
rename("BitwiseXor", "bitwise_xor")
rename("Invert", "toggle_bits", inputs=1)
rename("PopulationCount", "population_count")

rename("Conj", "conj")
rename("CheckNumerics CheckNumericsV2", "check_numerics", message=Attribute("message", "string"))

_STRICT = Attribute("incompatible_shape_error", "bool", True)
rename("Equal", "equals", require_broadcast=_STRICT)
rename("NotEqual", "not_equals", require_broadcast=_STRICT)
rename("Less", "less")
rename("LessEqual", "less_equal")
rename("Greater", "greater")
rename("GreaterEqual", "greater_equal")
rename("LogicalAnd", "boolean_and")
rename("LogicalOr", "boolean_or")
rename("LogicalNot", "boolean_not")
rename("IsNan", "is_nan")
rename("IsInf", "is_inf")
rename("IsFinite", "is_finite")
rename("Select", "select", by_rows=True)
rename("SelectV2", "select")

rename("Relu", "relu")
rename("Relu6", "relu6")
rename("LeakyRelu", "lrelu", alpha=Attribute("alpha", "float", float(np.float32(0.2))))
rename("Elu", "elu")
rename("Selu", "selu")
rename("Sigmoid", "sigmoid")
rename("Tanh", "tanh")
rename("Softplus", "softplus")
rename("Softsign", "softsign")
rename("Softmax", "softmax")
rename("LogSoftmax", "log_softmax")

rename("BiasAddV1", "biasadd")


@maps("Add AddV2")
def _add(node: SourceNode) -> Value:
    joins = node.read("T", "dtype", dtypes.FLOAT32) == dtypes.STRING
    return same_inputs(node, "string_join" if joins else "add", inputs=2)


@maps("Cast")
def _cast(node: SourceNode) -> Value:
    target = node.read("DstT", "dtype")
    truncate = node.read("Truncate", "bool", False)
    if truncate:
        source = node.read("SrcT", "dtype")
        if (source.name, target.name) == ("float64", "complex64"):
            raise UnsupportedError("Truncate from float64 to complex64")
        # In a cast to bfloat16, TensorFlow applies Truncate only if the source is float32.
        truncate = target.name != "bfloat16" or source.name == "float32"
    return same_inputs(node, "cast", dtype=target, truncate=truncate)


@maps("RealDiv")
def _real_div(node: SourceNode) -> Value:
    return same_inputs(node, "divide" if node.is_complex() else "realdiv")


@maps("AddN")
def _add_n(node: SourceNode) -> Value:
    if not node.takes_lists():
        return same_inputs(node, "mergeadd")
    total, *others = node.listed_inputs()
    for each in others:
        total = node.emit("add_lists", total, each)
    return node.emit("identity", total)


@maps("AccumulateNV2")
def _accumulate_n(node: SourceNode) -> Value:
    node.ignore("shape")
    return same_inputs(node, "mergeadd")


@maps("BiasAdd")
def _bias_add(node: SourceNode) -> Value:
    return same_inputs(node, "biasadd", channels_first=_channels_first(node))


@maps("BiasAddGrad")
def _bias_add_grad(node: SourceNode) -> Value:
    equation = "nc...->c" if _channels_first(node) else "...nc->c"
    return same_inputs(node, "einsum", inputs=1, equation=equation)


def _channels_first(node: SourceNode) -> bool:
    return node.choice("data_format", ("NHWC", "NCHW"), "NHWC") == "NCHW"


@maps("ClipByValue")
def _clip_by_value(node: SourceNode) -> Value:
    if not node.is_complex():
        return same_inputs(node, "clipbyvalue")
    op = node.emit
    parts = (op("clipbyvalue", *(op(part, x) for x in node.inputs(3))) for part in ("real", "imag"))
    return op("complex", *parts)


@maps("ApproximateEqual")
def _approximate_equal(node: SourceNode) -> Value:
    x, y = node.inputs(2)
    tolerance: float = node.read("tolerance", "float", float(np.float32(1e-5)))
    return abs(x - y) <= tolerance


@maps("Expint")
def _expint(node: SourceNode) -> Value:
    return _with_value_below_zero(node, "expint", math.nan)


def _with_value_below_zero(node: SourceNode, function: str, below_zero: float) -> Value:
    """Returns our op `function` of the node's input, with `below_zero` where it is negative.

    `below_zero` is what TensorFlow's op returns for a negative input.
    """
    op, (x,) = node.emit, node.inputs(1)
    return op("select", x < 0, below_zero, op(function, x))


for _kind in ("K0", "K0e", "K1", "K1e", "Y0", "Y1"):
    _below_zero = math.inf if _kind[0] == "K" else -math.inf
    maps(f"Bessel{_kind}")(
        partial(_with_value_below_zero, function=f"bessel_{_kind.lower()}", below_zero=_below_zero)
    )


def _shift(node: SourceNode, function: str) -> Value:
    """Shifts bits by a count that is clipped to the width of the dtype, as in TensorFlow."""
    op, (x, count) = node.emit, node.inputs(2)
    return op(function, x, op("clipbyvalue", count, 0, 8 * op.dtype.itemsize - 1))


maps("LeftShift")(partial(_shift, function="shift_bits"))
maps("RightShift")(partial(_shift, function="rshift_bits"))


def _between_real_and_complex(node: SourceNode, function: str) -> Value:
    """Maps an op from real numbers to complex ones, or from complex to real."""
    node.ignore("Tout")  # It follows from T.
    return same_inputs(node, function)


maps("Complex")(partial(_between_real_and_complex, function="complex"))
maps("Real")(partial(_between_real_and_complex, function="real"))
maps("Imag")(partial(_between_real_and_complex, function="imag"))
maps("Angle")(partial(_between_real_and_complex, function="angle"))
maps("ComplexAbs")(partial(_between_real_and_complex, function="abs"))
