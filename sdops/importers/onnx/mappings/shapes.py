"""Mappings for ONNX's ops that make constants, read shapes, or rearrange and pad elements."""

from functools import partial
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    arange,
    as_index,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    product,
    rank_of,
    ravel,
    reshape,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps, rename
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value

rename("Size", "size")
rename("Tile", "tile")


@maps("Identity")
def _identity(node: SourceNode, x: Value | None) -> list[Value | None]:
    return [x]


@maps("Constant")
def _constant(
    node: SourceNode,
    value: Value | None = None,
    sparse_value: Value | None = None,
    value_float: Value | None = None,
    value_floats: Value | None = None,
    value_int: Value | None = None,
    value_ints: Value | None = None,
    *,
    value_string: Any = None,
    value_strings: Any = None,
) -> Value:
    given = [*filter(None, (value, sparse_value, value_float, value_floats, value_int, value_ints))]
    given += [node.emit.strings(x) for x in (value_string, value_strings) if x is not None]
    if len(given) != 1:
        raise GraphError(f"it must have one value, got {len(given)}")
    return given[0]


@maps("ConstantOfShape")
def _constant_of_shape(node: SourceNode, shape: Value, *, value: Value | None = None) -> Value:
    return node.emit("fill", shape, 0.0 if value is None else scalar(value))


@maps("Range")
def _range(
    node: SourceNode, start: Value, limit: Value, delta: Value, *, stash_type: int = 1
) -> Value:
    emit, dtype = node.emit, start.dtype
    start, limit, delta = (
        scalar(widen(each) if dtypes.is_float(dtype) else each) for each in (start, limit, delta)
    )
    # If `delta` leads away from the limit, the result is empty.
    if delta.known is None:
        limit = emit("select", emit("equals", delta > 0, limit > start), limit, start)
    else:
        limit = emit("maximum" if delta.known > 0 else "minimum", limit, start)
    return cast(emit("range", start, limit, delta), dtype)


def _diagonal_offsets(x: Value) -> Value:
    """Returns the matrix of column index minus row index, for the last two axes of `x`."""
    return arange(size_of(x, -1)) - expand_dims(arange(size_of(x, -2)), 1)


@maps("EyeLike")
def _eye_like(node: SourceNode, x: Value, *, k: int, dtype: int | None = None) -> Value:
    ones = node.emit("equals", _diagonal_offsets(x), k)
    return cast(ones, x.dtype if dtype is None else read_dtype(dtype))


@maps("Trilu")
def _trilu(node: SourceNode, x: Value, k: Value | None = None, *, upper: int) -> Value:
    offsets, edge = _diagonal_offsets(x), 0 if k is None else scalar(k)
    kept = offsets >= edge if upper else offsets <= edge
    return node.emit("select", kept, x, node.emit.constant(0, x.dtype))


@maps("Shape")
def _shape(node: SourceNode, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return shape_of(x, start, end)


@maps("Reshape")
def _reshape(node: SourceNode, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    return node.emit("reshape", x, shape, copy_zeros=not allowzero)


@maps("Flatten")
def _flatten(node: SourceNode, x: Value, *, axis: int) -> Value:
    if x.rank is not None and abs(axis) > x.rank:
        raise GraphError(f"axis {axis} is out of range for rank {x.rank}")
    columns = product(shape_of(x, axis))
    return reshape(x, -1 if columns.known else product(shape_of(x, 0, axis)), columns)


@maps("Squeeze")
def _squeeze(node: SourceNode, x: Value, axes: Value | None = None) -> Value:
    count = None if axes is None else ravel(axes).known_size(0)
    if axes is None or count == 0:
        return node.emit("squeeze", x)
    if count is None:  # If `axes` is empty at run time, every axis of size 1 is removed.
        emit, is_empty = node.emit, node.emit("equals", size_of(ravel(axes), 0), 0)
        axes = int_vector(emit, axes, emit("Where", emit("equals", shape_of(x), 1) & is_empty))
    rank = None if x.rank is None or count is None else max(x.rank - count, 0)
    return node.emit("squeeze", x, axes).with_rank(rank)


@maps("Unsqueeze")
def _unsqueeze(node: SourceNode, x: Value, axes: Value) -> Value:
    emit, axes = node.emit, ravel(as_index(axes))
    if (known := axes.known) is not None:
        if x.rank is not None:
            rank = x.rank + len(known)
            known = [axis + rank if -rank <= axis < 0 else axis for axis in known]
        if len(set(known)) < len(known):
            raise GraphError(f"axes {axes.known} name an axis twice")
        if len({axis < 0 for axis in known}) < 2:
            return expand_dims(x, *sorted(known, key=abs))
    # Each output axis takes its size from [1, *x.shape]: a new axis from entry 0, and the old axes
    # from the later entries in order.
    ones = emit("fill", ravel(rank_of(x) + size_of(axes, 0)), emit.constant(1, dtypes.INT64))
    is_old = emit("scatter_elements", ones, axes, axes * 0, wrap_negative=True)
    sources = emit("cumsum", is_old) * is_old
    return reshape(x, emit("gather", int_vector(emit, 1, shape_of(x)), sources))


@maps("Transpose")
def _transpose(node: SourceNode, x: Value, perm: Value | None = None) -> Value:
    return node.emit("transpose", x, perm)


@maps("Expand")
def _expand(node: SourceNode, x: Value, shape: Value) -> Value:
    both = node.emit("broadcast_dynamic_shape", shape_of(x), ravel(shape))
    return node.emit("broadcast_to", x, both)


@maps("Concat")
def _concat(node: SourceNode, *inputs: Value, axis: int) -> Value:
    return node.emit("concat", *inputs, axis=axis)


@maps("Split")
def _split(
    node: SourceNode, x: Value, split: Value | None = None, *, axis: int, num_outputs: int = 0
) -> list[Value]:
    emit, count = node.emit, len(node.outputs)
    if num_outputs and (num_outputs != count or split is not None):
        raise GraphError(f"num_outputs must be its {count} outputs, and only without split")
    if split is None and not num_outputs:
        return emit.with_outputs(count, "split", x, axis, count=count)
    if split is None:  # The last part may be smaller.
        size = size_of(x, axis)
        ends = emit(
            "minimum", arange(emit.constant(count + 1)) * ((size + count - 1) // count), size
        )
        split = slice_axis(ends, 0, 1) - slice_axis(ends, 0, 0, -1)
    return emit.with_outputs(count, "split_v", x, split, axis, count=count)


@maps("Pad")
def _pad(
    node: SourceNode,
    x: Value,
    pads: Value,
    value: Value | None = None,
    axes: Value | None = None,
    *,
    mode: str,
) -> Value:
    look_up_option("mode", mode, dict.fromkeys(["constant", "reflect", "edge", "wrap"]))
    if value is not None:
        is_unused = mode != "constant" or value.known_size(0) == 0
        value = None if is_unused else cast(scalar(value), x.dtype)
    rows = node.emit("transpose", reshape(as_index(pads), 2, -1))
    if mode == "constant" and (pads.known is None or min(pads.known, default=0) < 0):
        # Pad before cropping: a crop at one end may reach into the other end's padding.
        x = node.emit("pad", x, node.emit("maximum", rows, 0), value, axes)
        rows = node.emit("minimum", rows, 0)
    return node.emit("pad", x, rows, value, axes, mode=mode, allow_cropping=True)


@maps("CenterCropPad")
def _center_crop_pad(node: SourceNode, x: Value, shape: Value, axes: Value | None = None) -> Value:
    emit, sizes = node.emit, shape_of(x)
    sizes = sizes if axes is None else emit("gather", sizes, axes, wrap_negative=True)
    growth = as_index(shape) - sizes
    before = growth / 2  # Division truncates, so the end gains or loses the odd element.
    rows = emit("stack", before, growth - before, axis=1)
    return emit("pad", x, rows, None, axes, allow_cropping=True)


def _rearrange_blocks(
    op: str, node: SourceNode, x: Value, *, blocksize: int, mode: str = "DCR"
) -> Value:
    """Maps DepthToSpace or SpaceToDepth to our op `op`."""
    order = look_up_option("mode", mode, {"DCR": "block_major", "CRD": "channel_major"})
    return node.emit(op, x, block_size=blocksize, channels_first=True, order=order)


maps("DepthToSpace")(partial(_rearrange_blocks, "depth_to_space"))
maps("SpaceToDepth")(partial(_rearrange_blocks, "space_to_depth"))


@maps("ReverseSequence")
def _reverse_sequence(
    node: SourceNode, x: Value, lengths: Value, *, batch_axis: int, time_axis: int
) -> Value:
    return node.emit("reverse_sequence", x, lengths, axis=time_axis, batch_axis=batch_axis)
