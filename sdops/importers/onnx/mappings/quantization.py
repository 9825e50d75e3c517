"""Mappings for ONNX's linear quantisation, and its quantised matrix products and convolutions."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    align_to_axis,
    cast,
    int_vector,
    product,
    rank_of,
    ravel,
    reshape,
    rounding_cast,
    scalar,
    shape_of,
    slice_axis,
    widen,
)
from sdops.importers.onnx.mappings.windows import WINDOW_ATTRIBUTES, kernel_first, window_arguments
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value


def _align_parameter(parameter: Value, x: Value, axis: int) -> Value:
    """Returns a scale or zero point, shaped to broadcast against `x`.

    The parameter has one value for all of `x`, or one for each index along `axis`.
    """
    if parameter.spec.shape in ((), (1,)) or x.rank == 0:
        return scalar(parameter)
    column = align_to_axis(parameter, axis, x)
    if x.rank is not None:
        return column
    # If `x` turns out to be a scalar, the parameter must not give it an axis.
    return reshape(column, slice_axis(shape_of(column), 0, 0, rank_of(x)))


def _linear(op: str, x: Value, scale: Value, zero: Value, axis: int, block_size: int) -> Value:
    """Calls `quantize` or `dequantize` with the scale and zero point of an ONNX node."""
    if block_size:
        return x.emit(op, x, scale, zero, block_size=block_size, axis=axis)
    return x.emit(op, x, *(_align_parameter(each, x, axis) for each in (scale, zero)))


@maps("QuantizeLinear")
def quantize_linear(
    node: SourceNode,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Value:
    dtype = zero.dtype if zero else read_dtype(output_dtype) if output_dtype else np.dtype("uint8")
    if not (dtypes.is_integer(dtype) or dtypes.is_narrow(dtype)):
        source = "the dtype of y_zero_point" if zero else "output_dtype"
        raise GraphError(f"{source} must be an integer dtype or a narrow float, got {dtype}")
    scale = cast(scale, dtypes.FLOAT32) if dtypes.is_narrow(scale.dtype) else scale
    working = read_dtype(precision) if precision else scale.dtype
    working = working if dtypes.is_float(working) else dtypes.FLOAT64
    x, scale = (rounding_cast(each, working) for each in (x, scale))
    zero = zero or node.emit.constant(0, dtype)
    if saturate or not dtypes.name_of(dtype).startswith("float8"):
        return _linear("quantize", x, scale, zero, axis, block_size)
    # Dequantising ones gives each element's scale and zero point.
    ones, none = node.emit("ones_as", cast(x, "uint8")), node.emit.constant(0, "uint8")
    scale, zero = (
        _linear("dequantize", ones, cast(each, working), none, axis, block_size)
        for each in (scale, zero)
    )
    return cast(rounding_cast(x / scale, working) - (0 - zero), dtype)


@maps("DynamicQuantizeLinear")
def _dynamic_quantize(node: SourceNode, x: Value) -> list[Value]:
    return node.emit.with_outputs(3, "dynamic_quantize", x)


@maps("DequantizeLinear")
def dequantize_linear(
    node: SourceNode,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    dtype = read_dtype(output_dtype) if output_dtype else scale.dtype
    if not dtypes.is_float(dtype):
        raise GraphError(f"the result cannot have dtype {dtype}; set output_dtype to a float")
    zero, scale = zero or node.emit.constant(0, x.dtype), cast(scale, dtypes.FLOAT32)
    return cast(_linear("dequantize", x, scale, zero, axis, block_size), dtype)


def align_for_matmul(parameter: Value, *, by_row: bool) -> Value:
    """Returns a scale or zero point, shaped to broadcast in a matrix product.

    A vector of one element is treated as a scalar. A longer vector has an entry for each row if
    `by_row`, and otherwise for each column.
    """
    emit, rank = parameter.emit, rank_of(parameter)
    if parameter.rank not in (None, 1):
        return parameter
    is_single = emit("equals", product(shape_of(parameter)), 1)
    for_vector = emit("select", is_single, emit.constant(0), 2 if by_row else 1)
    new_rank = emit("select", emit("equals", rank, 1), for_vector, rank)
    if new_rank.known == 1:
        return parameter
    return reshape(parameter, slice_axis(int_vector(emit, shape_of(parameter), 1), 0, 0, new_rank))


@maps("MatMulInteger")
def integer_matmul(
    node: SourceNode, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    """Returns the matrix product of `a` and `b`, each minus its zero point, in int32."""
    a_zero = a_zero and align_for_matmul(a_zero, by_row=True)
    return node.emit(
        "integer_matmul", a, b, a_zero, b_zero and align_for_matmul(b_zero, by_row=False)
    )


def requantize(total: Value, a_scale: Value, b_scale: Value, scale: Value, zero: Value) -> Value:
    """Returns the sums of products in `total`, quantised with the output's `scale` and `zero`.

    `a_scale` and `b_scale` are the scales of the two operands that were multiplied.
    """
    factor = widen(a_scale) * widen(b_scale) / widen(scale)
    return total.emit("quantize", cast(total, factor.dtype) * factor, 1.0, zero)


@maps("QLinearMatMul")
def _qlinear_matmul(node: SourceNode, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    total = integer_matmul(node, a, b, a_zero, b_zero)
    a_scale, scale, zero = (align_for_matmul(each, by_row=True) for each in (a_scale, scale, zero))
    y = requantize(total, a_scale, align_for_matmul(b_scale, by_row=False), scale, zero)
    return y.with_rank(total.rank)


@maps("ConvInteger", shared=WINDOW_ATTRIBUTES)
def _integer_conv(
    node: SourceNode,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    group: int,
    **window: Any,
) -> Value:
    """Returns the convolution of `x` with `w`, each minus its zero point, in int32."""
    zeros = x_zero and scalar(x_zero), w_zero and ravel(w_zero)
    arguments = window_arguments(**window)
    return node.emit("integer_conv", x, kernel_first(w), *zeros, groups=group, **arguments)


@maps("QLinearConv", shared=(*WINDOW_ATTRIBUTES, "group"))
def qlinear_conv(node: SourceNode, *inputs: Any, **window: Any) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    total = _integer_conv(node, x, w, x_zero, w_zero, **window)
    if any(bias):
        total = total + align_to_axis(bias[0], 1, total)
    scales = scalar(x_scale), _align_parameter(w_scale, total, 1), scalar(scale)
    return requantize(total, *scales, scalar(zero))
