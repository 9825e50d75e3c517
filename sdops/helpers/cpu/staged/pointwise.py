"""Stages that evaluate a formula on strided, broadcast arrays, alone or as an epilogue."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from sdops.compiler.views import View, merged_axes
from sdops.core.dtypes import DType
from sdops.core.sizes import larger, same, smaller
from sdops.helpers.common.staged.formulas import HEAD, Formula, Term
from sdops.helpers.common.staged.stages import Stages
from sdops.helpers.cpu.simd.control import loop, vectors
from sdops.helpers.cpu.simd.vector import LANES, Vector, ceil_div, minimum
from sdops.helpers.cpu.staged.sinks import Operand, Sink
from sdops.helpers.cpu.staged.stages import Stage

# The number of elements in one unit of work.
UNIT = 2**12
# The time for one term on one element, in multiply-adds.
_TERM_COST = 16


def unravel(index: Vector, sizes: Sequence[Vector]) -> list[Vector]:
    """Returns the row-major coordinates of a flat index. `sizes` omits the first axis."""
    position = []
    for size in reversed(sizes):
        position.append(index % size)
        index //= size
    return [index, *reversed(position)]


def offset_of(index: Vector, sizes: Sequence[Vector], strides: Sequence[Vector]) -> Vector:
    """Returns the offset of the element of a strided array that has this row-major index."""
    terms = (x * y for x, y in zip(unravel(index, sizes[1:]), strides, strict=True))
    return reduce(Vector.__add__, terms)


def _evaluate_tiles(first: Vector, stop: Vector, sink: Sink, shape: Any, tile: Any) -> None:
    """Evaluates the sink's formula. A unit of work is a tile of the last two axes."""
    *outer, rows, columns = shape
    counts = [*outer, ceil_div(rows, tile[0]), ceil_div(columns, tile[1])]
    for unit in loop(first, stop):
        *position, top, left = unravel(unit, counts[1:])
        top, left = top * tile[0], left * tile[1]
        for number in loop(top, minimum(top + tile[0], rows)):
            row = sink.row(*position, number)
            for column, count in vectors(left, minimum(left + tile[1], columns)):
                row.put(column, count, LANES)


def evaluate_into(stages: Stages, out: View, formula: Formula) -> View:
    """Adds a stage that writes the formula's value to `out`, and returns `out`."""
    order = out.order()
    views = [each.broadcast(out.shape).transposed(order) for each in (out, *formula.operands)]
    shape, *strides = merged_axes(views[0].shape, *(each.strides for each in views))
    # The loop has at least two axes, and the output is contiguous along the last.
    if not same(strides[0][-1], 1):
        shape, strides = (*shape, 1), [(*each, 1) for each in strides]
    if len(shape) == 1:
        shape, strides = (1, *shape), [(0, *each) for each in strides]
    target, *operands = (
        Operand.of(view, own[:-1], own[-1]) for view, own in zip(views, strides, strict=True)
    )
    # If an operand is strided along a row, as a transposed one is, the tile is narrow, so that the
    # cache lines that one row loads are still cached for the next row.
    transposes = any(not isinstance(each.step, str) for each in operands)
    width = larger(smaller(shape[-1], 64 if transposes else UNIT), 1)
    tile = larger(UNIT // width, 1), width
    units = math.prod(shape[:-2]) * ceil_div(shape[-2], tile[0]) * ceil_div(shape[-1], width)
    sink = Sink(target, tuple(operands), tuple(formula.terms))
    cost = out.size * _TERM_COST * (1 + 3 * transposes + len(formula.terms))
    stages.append(Stage(_evaluate_tiles, units, (sink, shape, tile), cost=cost))
    return out


def add_with_epilogue(
    stages: Stages,
    make: Callable[[Sink], Stage],
    epilogue: Formula,
    out: View,
    order: Sequence[int] | None = None,
    split: int = -1,
    head_dtype: DType | None = None,
) -> View:
    """Adds the stage that `make` builds, applies the epilogue, and returns `out`.

    The stage sees `out` as a matrix: its axes are taken in `order`, and those from `split` on form
    the columns. If some operand of the epilogue cannot be seen that way, a second stage applies the
    epilogue. `head_dtype` is that of the stage's own results, if it may differ from that of `out`.
    """
    order = range(len(out.shape)) if order is None else order
    found = [
        _as_matrix(x.broadcast(out.shape).transposed(order), split)
        for x in (out, *epilogue.operands)
    ]
    target, *operands = [each for each in found if each is not None]
    if len(operands) == len(epilogue.operands):
        stages.append(make(Sink(target, tuple(operands), tuple(epilogue.terms))))
        return out
    head = out if head_dtype is None else View.new(out.shape, head_dtype, order)
    stages.append(make(Sink(target._replace(memory=head), (), (Term(HEAD),))))
    return evaluate_into(stages, out, epilogue.with_head(Formula.of("positive", head)))


def _as_matrix(view: View, split: int) -> Operand | None:
    """Returns the view as a matrix whose columns are the axes from `split` on, or None."""
    row_stride = view.flat_stride(split)
    step = view.restrided(view.shape[split:], view.strides[split:]).flat_stride()
    return None if row_stride is None or step is None else Operand.of(view, [row_stride], step)
