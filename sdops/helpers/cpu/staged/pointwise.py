"""Formulas over strided, broadcast arrays: alone, as a copy, or at the end of another stage."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd.control import loop, vectors
from sdops.helpers.cpu.simd.vector import LANES, Vector, ceil_div, minimum
from sdops.helpers.cpu.staged.formulas import HEAD, Formula, Operand, Sink, Term
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.views import Ints, View

# The elements of a unit.
UNIT = 2**12


def unravel(index: Vector, sizes: Sequence[Vector]) -> list[Vector]:
    """The row-major position of an index. The first size does not matter, and is left out."""
    position = []
    for size in reversed(sizes):
        position.append(index % size)
        index //= size
    return [index, *reversed(position)]


def _evaluate(first: Vector, stop: Vector, sink: Sink, shape: Any, tile: Any) -> None:
    """A unit is a tile of the last two axes."""
    *outer, rows, columns = shape
    counts = [*outer, ceil_div(rows, tile[0]), ceil_div(columns, tile[1])]
    for unit in loop(first, stop):
        *position, top, left = unravel(unit, counts[1:])
        top, left = top * tile[0], left * tile[1]
        for number in loop(top, minimum(top + tile[0], rows)):
            row = sink.row(*position, number)
            for column, count in vectors(left, minimum(left + tile[1], columns)):
                row.put(column, count, LANES)


def _merged_axes(views: Sequence[View]) -> list[tuple[int, Ints]]:
    """Two or more axes, as the first view has them in memory, each a size and every view's stride.

    Neighbours are merged where all the views allow it.
    """
    axes: list[tuple[int, Ints]] = []
    for axis in views[0].order():
        size, strides = views[0].shape[axis], tuple(view.strides[axis] for view in views)
        if axes and axes[-1][1] == tuple(size * each for each in strides):
            axes[-1] = axes[-1][0] * size, strides
        elif size != 1:
            axes.append((size, strides))
    single = 1, (1,) * len(views)
    if not axes or axes[-1][1][0] != 1:
        axes.append(single)
    return [single] * (2 - len(axes)) + axes


def evaluate_into(series: list[Stage], out: View, formula: Formula) -> View:
    views = [out, *(each.broadcast(out.shape) for each in formula.operands)]
    shape, strides = zip(*_merged_axes(views), strict=True)
    target, *operands = (
        Operand.of(view, own[:-1], own[-1])
        for view, own in zip(views, zip(*strides, strict=True), strict=True)
    )
    # A transposed operand's cache lines must last from one row to the next.
    transposes = any(isinstance(each.step, int) for each in operands)
    width = min(shape[-1], 64 if transposes else UNIT)
    tile = UNIT // width, width
    units = math.prod(shape[:-2]) * ceil_div(shape[-2], tile[0]) * ceil_div(shape[-1], width)
    sink = Sink(target, tuple(operands), tuple(formula.terms))
    series.append(Stage(_evaluate, units, (sink, shape, tile)))
    return out


def evaluate(series: list[Stage], formula: Formula, shape: Ints, dtype: DType) -> View:
    """Laid out like its first whole operand, so that channels stay last in memory."""
    orders = (
        each.order() for each in formula.operands if each.shape == shape and all(each.strides)
    )
    return evaluate_into(series, View.new(shape, dtype, next(orders, None)), formula)


def copy(series: list[Stage], source: View, target: View | None = None) -> View:
    target = target or View.new(source.shape, source.dtype)
    return evaluate_into(series, target, Formula.of("positive", source))


def contiguous(series: list[Stage], view: View) -> View:
    return view if view.is_contiguous else copy(series, view)


def plus(bias: View | None, then: Formula) -> Formula:
    """`then`, of the head plus `bias`."""
    first = Formula.of(HEAD)
    if bias is not None:
        first.apply("add", 0, bias)
    return then.with_head(first)


def produce(
    series: list[Stage],
    make: Callable[[Sink], Stage],
    then: Formula,
    out: View,
    order: Sequence[int] | None = None,
    split: int = -1,
) -> View:
    """Add a stage that fills `out`, whose axes lie in `order` and form columns from `split` on.

    The stage applies `then` itself if each operand has one stride for rows and one for columns.
    """
    order = range(len(out.shape)) if order is None else order
    found = [
        _in_rows(x.broadcast(out.shape).transposed(order), split) for x in (out, *then.operands)
    ]
    target, *operands = [each for each in found if each is not None]
    if len(operands) == len(then.operands):
        series.append(make(Sink(target, tuple(operands), tuple(then.terms))))
        return out
    series.append(make(Sink(target, (), (Term(HEAD),))))
    return evaluate_into(series, out, then.with_head(Formula.of("positive", out)))


def _in_rows(view: View, split: int) -> Operand | None:
    row_stride = view.flat_stride(split)
    step = view.restrided(view.shape[split:], view.strides[split:]).flat_stride()
    return None if row_stride is None or step is None else Operand.of(view, [row_stride], step)
