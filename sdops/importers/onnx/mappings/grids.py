"""Mappings for Col2Im, DeformConv and AffineGrid, which compute with grid coordinates.

They work for any number of spatial axes. A tap is one position within a kernel.
"""

from typing import Any

from sdops.core import dtypes
from sdops.importers.onnx.formulas import (
    arange,
    as_index,
    cast,
    expand_dims,
    product,
    require,
    reshape,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


def _strides(sizes: Value) -> Value:
    """Returns the row-major strides, in elements, of an array with these sizes."""
    return sizes.emit("cumprod", sizes, exclusive=True, reverse=True)


def _coordinates(sizes: Value) -> Value:
    """Returns the coordinates of every point of a grid as [points, axes], in row-major order."""
    return expand_dims(arange(product(sizes)), 1) // _strides(sizes) % sizes


def _tap_coordinates(
    image: Value,
    kernel: Value,
    dilations: tuple[int, ...] = (),
    pads: tuple[int, ...] = (),
    strides: tuple[int, ...] = (),
) -> tuple[Value, Value]:
    """Returns the image coordinates of each window's taps, and the window count of each axis.

    `image` and `kernel` are vectors of spatial sizes. The coordinates are [taps, windows, axes].
    """
    emit, half = image.emit, len(pads) // 2
    before, after = (emit.constant(each or 0, dtypes.INT64) for each in (pads[:half], pads[half:]))
    dilation, stride = (emit.constant(each or 1, dtypes.INT64) for each in (dilations, strides))
    counts = (image + before + after - (kernel - 1) * dilation - 1) // stride + 1
    starts = _coordinates(counts) * stride - before
    return expand_dims(_coordinates(kernel) * dilation, 1) + starts, counts


def _segment_sums(x: Value, ids: Value, count: Value) -> Value:
    """Returns `unsorted_segment_sum` for any dtype. A sum of bools is true if any is true."""
    emit, kind = x.emit, x.spec.dtype.kind
    if kind == "c":
        return emit("complex", *(_segment_sums(emit(op, x), ids, count) for op in ("real", "imag")))
    if kind == "b":
        return _segment_sums(cast(x, dtypes.INT32), ids, count) > 0
    return emit("unsorted_segment_sum", x, ids, count)


@maps("Col2Im", shared=("dilations", "pads", "strides"))
def _col2im(node: SourceNode, x: Value, image: Value, block: Value, **window: Any) -> Value:
    emit, image, block = node.emit, as_index(image), as_index(block)
    coordinates, _ = _tap_coordinates(image, block, **window)
    is_inside = emit("reduce_all", (coordinates >= 0) & (coordinates < image), -1)
    ids = emit("select", is_inside, emit("reduce_sum", coordinates * _strides(image), -1), -1)
    batch, channels = size_of(x, 0), size_of(x, 1) // product(block)
    rows = emit(
        "transpose", reshape(x, batch, channels, product(block), size_of(x, 2)), [2, 3, 0, 1]
    )
    summed = _segment_sums(rows, ids, product(image))
    return reshape(emit("transpose", summed, [1, 2, 0]), batch, channels, image)


@maps("DeformConv", shared=("dilations", "pads", "strides"))
def _deform_conv(
    node: SourceNode,
    x: Value,
    weights: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: tuple[int, ...] = (),
    **window: Any,
) -> Value:
    emit, batch, sizes, kernel = node.emit, size_of(x, 0), shape_of(x, 2), shape_of(weights, 2)
    image_count, taps, windows = batch * offset_group, product(kernel), shape_of(offsets, 2)
    coordinates, counts = _tap_coordinates(sizes, kernel, **window)
    fits = emit("reduce_all", emit("equals", windows, counts))
    message = "offset must have the output's spatial sizes {}, got {}"
    count = require(fits, product(windows), message, counts, windows)
    shifts = reshape(cast(offsets, dtypes.FLOAT64), image_count, taps, size_of(sizes, 0), count)
    moved = emit("transpose", shifts, [0, 1, 3, 2]) + cast(coordinates, dtypes.FLOAT64)
    grid = emit("reverse", (moved * 2 + 1) / cast(sizes, dtypes.FLOAT64) - 1, [-1])
    # Each group of channels that shares offsets is sampled as a separate image of the batch.
    images = reshape(widen(x), image_count, size_of(x, 1) // offset_group, sizes)
    sampled = emit("grid_sample", images, grid, channels_first=True)
    if mask is not None:
        sampled = sampled * reshape(widen(mask), image_count, 1, taps, count)
    depth, filters = product(shape_of(weights, 1)), size_of(weights, 0)
    columns = reshape(sampled, batch, group, depth, count)
    y = emit("matmul", reshape(widen(weights), group, -1, depth), columns)
    y = reshape(y, batch, filters, windows)
    y = y if bias is None else emit("biasadd", y, widen(bias), channels_first=True)
    return cast(y, x.dtype)


@maps("AffineGrid")
def _affine_grid(node: SourceNode, theta: Value, size: Value, *, align_corners: int) -> Value:
    emit, wide, size = node.emit, widen(theta), as_index(size)
    sizes = slice_axis(size, 0, 2)
    coordinates, lengths = cast(_coordinates(sizes), wide.dtype), cast(sizes, wide.dtype)
    if align_corners:
        # ONNX does not say where the point of an axis of size 1 is. ONNX Runtime puts it at 1.
        points = 1 - (lengths - 1 - coordinates) * 2 / emit("maximum", lengths - 1, 1)
    else:
        points = (coordinates * 2 + 1) / lengths - 1
    # Theta takes the coordinate of the last axis first.
    linear_part = emit(
        "matmul", emit("reverse", points, [-1]), slice_axis(wide, 2, 0, -1), transpose_b=True
    )
    transformed = linear_part + expand_dims(take(wide, 2, -1), 1)
    return cast(reshape(transformed, take(size, 0, 0), sizes, size_of(sizes, 0)), theta.dtype)
