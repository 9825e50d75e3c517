"""Mappings for ONNX's retired experimental ops, and for ONNX Runtime's previews of standard ops."""

from collections.abc import Sequence

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    as_index,
    expand_dims,
    int_vector,
    refuse_any,
    require,
    reshape,
    scalar,
    shape_of,
    size_of,
    slice_axis,
)
from sdops.importers.onnx.mappings.windows import Ints
from sdops.importers.onnx.table import MAPPINGS, SourceNode, maps, rename
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value

_Outputs = Value | Sequence[Value | None]

# ONNX Runtime adds these where it moves a tensor between devices.
rename("MemcpyFromHost", "identity")
rename("MemcpyToHost", "identity")


@maps("Scale")
def _scale(node: SourceNode, x: Value, *, scale: float = 1.0) -> Value:
    return x * scale


@maps("ImageScaler")
def _image_scaler(
    node: SourceNode, x: Value, *, scale: float = 1.0, bias: tuple[float, ...] = (0.0,)
) -> Value:
    return x * scale + expand_dims(node.emit.constant(bias, x.dtype), 1, 2)


@maps("Crop")
def _crop(node: SourceNode, x: Value, *, border: Ints, scale: Ints = ()) -> Value:
    """`border` is (left, top, right, bottom). `scale`, if given, is the result's size."""
    if len(border) != 4 or len(scale) not in (0, 2) or min(border + scale) < 0:
        raise GraphError(f"border must be 4 sizes and scale 2, got {list(border)}, {list(scale)}")
    for axis, before, after in ((2, border[1], border[3]), (3, border[0], border[2])):
        size = size_of(x, axis)
        stop = node.emit.constant(before) + scale[axis - 2] if scale else size - after
        stop = require((stop >= before) & (stop <= size), stop, "the crop exceeds size {}", size)
        x = slice_axis(x, axis, before, stop)
    return x


def _filled_shape(
    node: SourceNode, x: Value | None, shape: Ints, extra_shape: Ints, input_as_shape: int
) -> Value:
    """Returns the shape of the result of ConstantFill or GivenTensorFill."""
    if x is None:
        return node.emit.constant(shape, dtypes.INT64)
    return int_vector(node.emit, x if input_as_shape else shape_of(x), extra_shape)


@maps("ConstantFill")
def _constant_fill(
    node: SourceNode,
    x: Value | None = None,
    *,
    dtype: int = 1,
    extra_shape: Ints = (),
    input_as_shape: int = 0,
    shape: Ints = (),
    value: float = 0.0,
) -> Value:
    emit, sizes = node.emit, _filled_shape(node, x, shape, extra_shape, input_as_shape)
    return emit("fill", sizes, emit("cast", emit.constant(value), dtype=read_dtype(dtype)))


@maps("GivenTensorFill")
def _given_tensor_fill(
    node: SourceNode,
    x: Value | None = None,
    *,
    values: tuple[float, ...],
    extra_shape: Ints = (),
    input_as_shape: int = 0,
    shape: Ints = (),
) -> Value:
    sizes = _filled_shape(node, x, shape, extra_shape, input_as_shape)
    return reshape(node.emit.constant(values, dtypes.FLOAT32), sizes)


@maps("DynamicSlice")
def _dynamic_slice(
    node: SourceNode, x: Value, starts: Value, ends: Value, axes: Value | None = None
) -> _Outputs:
    return MAPPINGS["Slice"].mapping(node, x, starts, ends, axes)


@maps("com.microsoft.ExpandDims")
def _expand_dims(node: SourceNode, x: Value, axis: Value) -> Value:
    return node.emit("expand_dims", x, scalar(as_index(axis)))


@maps("com.microsoft.GatherND")
def _gather_nd(node: SourceNode, x: Value, indices: Value) -> _Outputs:
    return MAPPINGS["GatherND"].mapping(node, x, indices)


@maps("com.microsoft.Range")
def _range(node: SourceNode, start: Value, limit: Value, delta: Value | None = None) -> _Outputs:
    return MAPPINGS["Range"].mapping(
        node, start, limit, delta or node.emit.constant(1, start.dtype)
    )


@maps("com.microsoft.Trilu")
def _trilu(node: SourceNode, x: Value, k: Value | None = None, *, upper: int = 1) -> _Outputs:
    return MAPPINGS["Trilu"].mapping(node, x, k, upper=upper)


@maps("com.microsoft.GridSample")
def _grid_sample(
    node: SourceNode,
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
) -> _Outputs:
    return MAPPINGS["GridSample"].mapping(
        node, x, grid, align_corners=align_corners, mode=mode, padding_mode=padding_mode
    )


@maps("com.microsoft.CausalConvWithState")
def _causal_conv(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    past: Value | None = None,
    *,
    activation: str = "none",
    dilation: int = 1,
    ndim: int = 1,
    state_window: int = 0,
) -> _Outputs:
    refuse_any(ndim=ndim != 1, state_window=state_window)
    return MAPPINGS["CausalConvWithState"].mapping(
        node, x, weights, bias, past, activation=activation, dilation=dilation
    )
