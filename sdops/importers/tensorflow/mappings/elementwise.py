"""Arithmetic, comparisons and activations."""

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import UnsupportedError
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs

rename("Add AddV2", "add")
rename("AddN", "mergeadd")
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
rename("ClipByValue", "clipbyvalue")
rename("Neg", "negative")
rename("Abs", "abs")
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
rename("Erf", "erf")
rename("Erfc", "erfc")
rename("Floor", "Floor")
rename("Ceil", "ceil")
rename("Rint Round", "rint")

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


@maps("Cast")
def _cast(node: SourceNode) -> Node:
    target = node.read("DstT", "dtype")
    truncate = node.read("Truncate", "bool", False)
    if truncate:
        source = node.read("SrcT", "dtype")
        if (source.name, target.name) == ("float64", "complex64"):
            raise UnsupportedError("Truncate from float64 to complex64")
        # To bfloat16, TensorFlow heeds it only from float32.
        truncate = target.name != "bfloat16" or source.name == "float32"
    return same_inputs(node, "cast", dtype=target, truncate=truncate)


@maps("RealDiv")
def _real_div(node: SourceNode) -> Node:
    is_complex = node.read("T", "dtype", dtypes.FLOAT32).kind == "c"
    return same_inputs(node, "divide" if is_complex else "realdiv")


@maps("AccumulateNV2")
def _accumulate_n(node: SourceNode) -> Node:
    node.ignore("shape")
    return same_inputs(node, "mergeadd")


@maps("BiasAdd")
def _bias_add(node: SourceNode) -> Node:
    layout = node.read("data_format", "string", "NHWC")
    if layout not in ("NHWC", "NCHW"):
        raise UnsupportedError(f"data_format {layout!r}")
    return same_inputs(node, "biasadd", channels_first=layout == "NCHW")
