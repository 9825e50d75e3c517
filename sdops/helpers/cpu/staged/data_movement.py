"""Lowerings of the ops that only move elements. Most return another View of the same buffer."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sdops.core.arrays import address
from sdops.core.limits import require_array_limit
from sdops.helpers.cpu.simd.control import Cell, branch, loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, I32, I64, Vector, ceil_div, constant, minimum, where
from sdops.helpers.cpu.staged.formulas import Formula, Sink
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import UNIT, add_with_epilogue, contiguous, copy
from sdops.helpers.cpu.staged.primitives import FLOATS
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.views import View
from sdops.registry.catalog import shipped_ops_with
from sdops.registry.dispatch import unpack
from sdops.registry.op import Op
from sdops.registry.traits import Trait

# A gather prefetches the row that it will copy this many rows later.
_PREFETCH_ROWS = 8
# A gather whose rows have fewer elements than this is left to NumPy.
_MIN_GATHER_WIDTH = 8


def _output_views(
    op: Op, x: View, others: Sequence[View | None], **arguments: Any
) -> list[View] | None:
    """Returns an op's outputs as Views of x, or None if the op would copy or reverse x.

    It finds their strides by running the op's portable body on memory that is never read.
    """
    body, width = op.portable, x.dtype.itemsize
    assert body is not None
    memory = np.empty(x.buffer.nbytes, np.uint8)
    strides = [each * width for each in x.strides]
    blank: Any = np.ndarray(x.shape, x.dtype, memory, x.offset * width, strides)
    offered = {"xp": np, "result": arguments.pop("result")}
    arguments |= {name: offered[name] for name in body.wants}
    results = unpack(body.function(blank, *(each and each.value for each in others), **arguments))
    if not all(np.may_share_memory(y, memory) and min(y.strides, default=0) >= 0 for y in results):
        return None
    return [
        x.restrided(
            y.shape, [s // width for s in y.strides], (address(y) - address(blank)) // width
        )
        for y in results
    ]


def _lower_view_op(op: Op, stages: list[Stage], x: View, *others: Any, **arguments: Any) -> Any:
    """Lowers an op with the VIEW trait. Only a reshape of a strided input adds a copy."""
    if x.dtype not in FLOATS:
        return None
    views = _output_views(op, x, others, **arguments)
    if views is None and op.name == "reshape":
        return _output_views(op, contiguous(stages, x), others, **arguments)
    return views


for _op in shipped_ops_with(Trait.VIEW):
    lowers(_op.name)(partial(_lower_view_op, _op))


@lowers("concat")
def _concat(stages: list[Stage], *arrays: View, axis: View | None, result: Any) -> View | None:
    """Adds a stage for each array, which copies it into its part of the output."""
    if result.dtype not in FLOATS:
        return None
    along, start = (0 if axis is None else axis.ints()[0]) % len(result.shape), 0
    out = View.new(result.shape, result.dtype, max(arrays, key=lambda each: each.size).order())
    for array in arrays:
        copy(stages, array, out.part(along, start, array.shape[along]))
        start += array.shape[along]
    return out


def padded(
    stages: list[Stage],
    x: View,
    widths: Sequence[Sequence[int]],
    value: View | None,
    order: Sequence[int],
) -> View:
    """Adds stages that pad x with `value`, or 0, and returns the result laid out in `order`."""
    shape = tuple(size + sum(each) for size, each in zip(x.shape, widths, strict=True))
    require_array_limit(shape, x.dtype)
    out = inside = View.new(shape, x.dtype, order)
    value = value or View.constant(np.zeros((), x.dtype))
    for axis in order:
        (before, after), size = widths[axis], x.shape[axis]
        for start, length in ((0, before), (before + size, after)):
            if length:
                copy(stages, value, inside.part(axis, start, length))
        inside = inside.part(axis, before, size)
    copy(stages, x, inside)
    return out


@lowers("pad")
def _pad(
    stages: list[Stage], x: View, paddings: View, value: View | None, axes: Any, **rest: Any
) -> View | None:
    """Lowers a pad with a constant value and no negative width."""
    flat = paddings.ints()
    if x.dtype not in FLOATS or axes or rest["mode"] != "constant" or min(flat) < 0:
        return None
    return padded(stages, x, list(zip(flat[::2], flat[1::2], strict=True)), value, x.order())


def _copy_rows(
    first: Vector, stop: Vector, sink: Sink, x: Memory, indices: Memory, sizes: Any, *, wraps: bool
) -> Vector:
    """Copies the rows of x that `indices` picks. Returns true if an index is out of range."""
    count, length, width, unit_rows = sizes
    fault, end = Cell(constant(0, BOOL)), minimum(stop * unit_rows, count)
    for number in loop(first * unit_rows, end):
        coming = indices[minimum(number + _PREFETCH_ROWS, end - 1)].astype(I64) * width
        index = indices[number].astype(I64)
        index = where(index < 0, index + length, index) if wraps else index
        for inside in branch((index >= 0) & (index < length)):
            if inside:
                row = sink.row(number)
                for at, lanes in vectors(0, width):
                    x.prefetch(coming + at)
                    row.put(at, lanes, x.load_first(index * width + at, lanes))
            else:
                fault.value = constant(1, BOOL)
    return fault.value


@lowers("gather", takes_epilogue=True)
def _gather(
    stages: list[Stage],
    x: View,
    indices: View,
    axis: View | None,
    *,
    batch_dims: int,
    wrap_negative: bool,
    result: Any,
    epilogue: Formula,
) -> View | None:
    """Lowers a gather of whole rows along axis 0."""
    width = math.prod(x.shape[1:])
    is_by_rows = not batch_dims and (axis is None or axis.ints()[0] % len(x.shape) == 0)
    has_dtypes = x.dtype in FLOATS and indices.dtype in (I32, I64)
    if not (is_by_rows and has_dtypes and width >= _MIN_GATHER_WIDTH):
        return None
    x, unit_rows = contiguous(stages, x), ceil_div(UNIT, width)
    arguments = x, indices, (indices.size, x.shape[0], width, unit_rows)

    def make(sink: Sink) -> Stage:
        units = ceil_div(indices.size, unit_rows)
        return Stage(_copy_rows, units, (sink, *arguments), {"wraps": wrap_negative})

    return add_with_epilogue(
        stages, make, epilogue, View.new(result.shape, x.dtype), split=len(indices.shape)
    )
