"""Mappings for ONNX's linear quantisation, and its quantised matrix products and convolutions.

Products of integers are summed in float64, which is exact for them and can use BLAS.
"""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    align_to_axis,
    arange,
    cast,
    int_vector,
    product,
    rank_of,
    reshape,
    rounding_cast,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    widen,
)
from sdops.importers.onnx.mappings.linalg import matmul
from sdops.importers.onnx.mappings.windows import WINDOW_ATTRIBUTES, conv
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value


def _align_parameter(parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """Returns a scale or zero point, shaped to broadcast against `x`.

    The parameter has one value for all of `x`, one for each index along `axis`, or one for each
    block of `block_size` indices along `axis`.
    """
    if block_size and parameter.rank != 0:
        return x.emit("gather", parameter, arange(size_of(x, axis)) // block_size, axis)
    if parameter.spec.shape in ((), (1,)) or x.rank == 0:
        return scalar(parameter)
    column = align_to_axis(parameter, axis, x)
    if x.rank is not None:
        return column
    # If `x` turns out to be a scalar, the parameter must not give it an axis.
    return reshape(column, slice_axis(shape_of(column), 0, 0, rank_of(x)))


def _round_and_saturate(x: Value, zero: Value | None, dtype: DType) -> Value:
    """Returns `x` rounded half to even, plus the zero point, clipped to the integer `dtype`."""
    limits, whole = np.iinfo(dtype), x.emit("rint", x)
    whole = cast(whole, dtypes.FLOAT64) if dtype.itemsize > 2 else widen(whole)
    whole = whole if zero is None else whole + cast(zero, whole.dtype)
    return cast(x.emit("clipbyvalue", whole, int(limits.min), int(limits.max)), dtype)


@maps("QuantizeLinear")
def _quantize(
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
    if not dtypes.is_integer(dtype):
        source = "the dtype of y_zero_point" if zero else "output_dtype"
        raise GraphError(f"{source} must be an integer dtype, got {dtype}")
    working = read_dtype(precision) if precision else scale.dtype
    working = working if dtypes.is_float(working) else dtypes.FLOAT64
    divisor = rounding_cast(_align_parameter(scale, x, axis, block_size), working)
    steps = rounding_cast(rounding_cast(x, working) / divisor, working)
    return _round_and_saturate(steps, zero and _align_parameter(zero, x, axis, block_size), dtype)


@maps("DequantizeLinear")
def _dequantize(
    node: SourceNode,
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    steps = cast(x, dtypes.FLOAT32)
    if zero is not None:
        steps = steps - cast(_align_parameter(zero, x, axis, block_size), dtypes.FLOAT32)
    y = steps * cast(_align_parameter(scale, x, axis, block_size), dtypes.FLOAT32)
    return cast(y, read_dtype(output_dtype) if output_dtype else scale.dtype)


def _subtract_zero_point(x: Value, zero: Value | None) -> Value:
    """Returns `x` in float64, minus the zero point if there is one."""
    wide = cast(x, dtypes.FLOAT64)
    return wide if zero is None else (wide - cast(zero, dtypes.FLOAT64)).with_rank(x.rank)


def _align_for_matmul(parameter: Value, *, by_row: bool) -> Value:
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


def _to_int32(total: Value) -> Value:
    """Returns float64 sums as int32. Going through int64 makes an overflow wrap around."""
    return cast(cast(total, dtypes.INT64), dtypes.INT32)


def _integer_matmul(
    node: SourceNode, a: Value, b: Value, a_zero: Value | None, b_zero: Value | None
) -> Value:
    """Returns the matrix product of `a` and `b`, each minus its zero point, in float64."""
    left = _subtract_zero_point(a, a_zero and _align_for_matmul(a_zero, by_row=True))
    return matmul(
        node, left, _subtract_zero_point(b, b_zero and _align_for_matmul(b_zero, by_row=False))
    )


@maps("MatMulInteger")
def _matmul_integer(
    node: SourceNode, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    return _to_int32(_integer_matmul(node, a, b, a_zero, b_zero))


def _requantize(total: Value, a_scale: Value, b_scale: Value, scale: Value, zero: Value) -> Value:
    """Returns the sums of products in `total`, quantised with the output's `scale` and `zero`.

    `a_scale` and `b_scale` are the scales of the two operands that were multiplied.
    """
    factor = widen(a_scale) * widen(b_scale) / widen(scale)
    return _round_and_saturate(cast(total, factor.dtype) * factor, zero, zero.dtype)


@maps("QLinearMatMul")
def _qlinear_matmul(node: SourceNode, *inputs: Value) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = inputs
    total = _integer_matmul(node, a, b, a_zero, b_zero)
    a_scale, scale, zero = (_align_for_matmul(each, by_row=True) for each in (a_scale, scale, zero))
    y = _requantize(total, a_scale, _align_for_matmul(b_scale, by_row=False), scale, zero)
    return y.with_rank(total.rank)


def _integer_conv(
    node: SourceNode, x: Value, w: Value, x_zero: Value | None, w_zero: Value | None, **window: Any
) -> Value:
    """Returns the convolution of `x` with `w`, each minus its zero point, in float64."""
    weights = _subtract_zero_point(w, w_zero and _align_parameter(w_zero, w, 0))
    return conv(node, _subtract_zero_point(x, x_zero and scalar(x_zero)), weights, **window)


@maps("ConvInteger", shared=(*WINDOW_ATTRIBUTES, "group"))
def _conv_integer(
    node: SourceNode,
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    **window: Any,
) -> Value:
    return _to_int32(_integer_conv(node, x, w, x_zero, w_zero, **window))


@maps("QLinearConv", shared=(*WINDOW_ATTRIBUTES, "group"))
def _qlinear_conv(node: SourceNode, *inputs: Value, **window: Any) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, *bias = inputs
    total = _integer_conv(node, x, w, x_zero, w_zero, **window)
    if any(bias):
        total = total + align_to_axis(cast(bias[0], dtypes.FLOAT64), 1, total)
    scales = scalar(x_scale), _align_parameter(w_scale, total, 1), scalar(scale)
    return _requantize(total, *scales, scalar(zero))
