"""The kernel that copies rows between strided arrays, where indices may pick the rows of one side.

All gathers and scatters use it. Where each element has its own index, a row is one element.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from sdops.compiler.views import View, merged_axes
from sdops.core.sizes import is_symbolic, same
from sdops.helpers.common.staged.formulas import HEAD, Formula
from sdops.helpers.common.staged.stages import Index, Policy, Stages, copy
from sdops.helpers.cpu.simd.control import loop, report_fault, spans, vectors, when
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I64,
    LANES,
    U64,
    Vector,
    ceil_div,
    constant,
    maximum,
    minimum,
    where,
)
from sdops.helpers.cpu.staged.pointwise import UNIT, evaluate_into, unravel
from sdops.helpers.cpu.staged.sinks import Operand, Sink
from sdops.helpers.cpu.staged.stages import Stage

# A row of up to this many elements is copied by unrolled code, which beats a masked vector.
_NARROW = 8
# A gather prefetches the row that it will copy this many rows later.
_PREFETCH_ROWS = 8


def _resolved(index: Vector, size: Vector, policy: Policy) -> Vector:
    """Returns the position that an index stands for, as an int64, which may be out of range."""
    at = index.astype(I64)
    if policy.outside in ("fault", "ignore"):
        wraps = policy.wraps_negative and index.dtype.kind == "i"
        return where(at < 0, at + size, at) if wraps else at
    if policy.outside == "edge":
        return maximum(minimum(at, size - 1), 0)
    if policy.outside == "wrap":
        return (at % size + size) % size
    if policy.outside == "symmetric":
        at = where(at < 0, ~at, at) % (2 * size)
        return minimum(at, 2 * size - 1 - at)
    at = where(at < 0, -at, at) % maximum(2 * size - 2, 1)
    return minimum(at, 2 * size - 2 - at)


def _offset(
    indices: Sequence[Index], position: Sequence[Vector], policy: Policy
) -> tuple[Vector, Vector]:
    """Returns the offset that the indices pick for a row, or 0, and whether they are in range."""
    offset, is_valid = constant(0, I64), constant(1, BOOL)
    for positions, size, stride in indices:
        at = _resolved(positions.memory[positions.start(position)], size, policy)
        offset, is_valid = offset + at * stride, is_valid & (at.view(U64) < size.view(U64))
    return where(is_valid, offset, 0), is_valid


def _positions(first: Vector, stop: Vector, shape: Sequence[Vector]) -> Iterator[list[Vector]]:
    """Loops over a range of row-major numbers, and yields the coordinates of each."""
    *outer, rows = shape
    for group in loop(first // rows, ceil_div(stop, rows)):
        position, before = unravel(group, outer[1:]), group * rows
        for row in loop(maximum(first - before, 0), minimum(stop - before, rows)):
            yield [*position, row]


def _pieces(
    source: Operand, start: Vector, left: Vector, right: Vector, width: int | None
) -> Iterator[tuple[Any, Vector | None, Vector]]:
    """Yields the (column, count, elements) of a whole narrow row, or of a range of a wide one."""
    if width is None:
        for at, count in vectors(left, right):
            yield at, count, source.load(start, at, count, LANES)
    elif isinstance(source.step, Vector):
        for column in range(width):
            yield column, None, source.memory[start + column * source.step]
    else:
        for at, lanes in spans(width):
            yield at, None, source.load(start, at, None, lanes)


def _copy_rows(
    first: Vector,
    stop: Vector,
    sink: Sink,
    source: Operand,
    indices: Sequence[Index],
    shape: Sequence[Vector],
    unit: Vector,
    *,
    width: int | None,
    policy: Policy,
    scatters: bool,
) -> None:
    """Copies rows in order. A unit of work is `unit` elements. Only narrow rows have a `width`."""
    *outer, columns = shape
    low, high = first * unit, minimum(stop * unit, reduce(operator.mul, shape))
    top = ceil_div(low, columns) if width else low // columns
    for position in _positions(top, ceil_div(high, columns), outer):
        offset, is_valid = _offset(indices, position, policy)
        if policy.outside == "fault":
            report_fault(~is_valid)
        row, start, number = sink.row(*position), source.start(position), position[0]
        for size, coordinate in zip(outer[1:], position[1:], strict=True):
            number = number * size + coordinate
        left, right = maximum(low - number * columns, 0), minimum(high - number * columns, columns)
        if scatters:
            row.starts[0] += offset
            with when(is_valid):
                for piece in _pieces(source, start, left, right, width):
                    row.put(*piece)
            continue
        coming = [*position[:-1], minimum(position[-1] + _PREFETCH_ROWS, outer[-1] - 1)]
        ahead = source.start(coming) + _offset(indices, coming, policy)[0]
        for at, count, value in _pieces(source, start + offset, left, right, width):
            if not width and isinstance(source.step, str):
                source.memory.prefetch(ahead + at)
            row.put(at, count, where(is_valid, value, 0) if policy.outside == "ignore" else value)


def _rows(
    target: View, others: Sequence[View], index_count: int, order: Sequence[int]
) -> tuple[Any, list[Any]]:
    """Returns the shape to loop over, of three axes or more, and the strides of each view.

    Along the last axis the target is contiguous, and the first `index_count` others are constant.
    """
    views = [each.broadcast(target.shape).transposed(order) for each in (target, *others)]
    shape, *strides = merged_axes(views[0].shape, *(each.strides for each in views))
    steps = [each[-1] for each in strides]
    if not same(steps[0], 1) or not all(same(x, 0) for x in steps[1 : 1 + index_count]):
        shape, strides = (*shape, 1), [(*each, 1) for each in strides]
    missing = max(3 - len(shape), 0)
    return (1,) * missing + shape, [(0,) * missing + each for each in strides]


def _narrow_width(columns: int) -> int | None:
    return None if is_symbolic(columns) or columns > _NARROW else int(columns)


def copy_indexed(
    stages: Stages,
    source: View,
    target: View,
    indices: Sequence[Index],
    policy: Policy,
    *,
    scatters: bool = False,
    epilogue: Formula | None = None,
) -> View:
    """Adds a stage that copies `source` to `target`, and returns `target`.

    The indices offset each element of the source or, with `scatters`, of the target. A scatter runs
    in row-major order on one thread, so the last of several updates to one place wins.
    """
    formula = epilogue or Formula.of(HEAD)
    has_epilogue = len(formula.terms) > 1
    order = range(len(target.shape)) if scatters else target.order()
    others = [*(each.positions for each in indices), source, *formula.operands]
    shape, strides = _rows(target, others, len(indices), order)
    width = _narrow_width(shape[-1])
    if width and has_epilogue:  # A stage of its own computes on whole vectors.
        copy_indexed(stages, source, target, indices, policy)
        return evaluate_into(stages, target, formula.with_head(Formula.of("positive", target)))
    views = [target, *others]
    if not has_epilogue:
        views[0], views[-1] = target.as_bits(), source.as_bits()
    out, *operands = (
        Operand.of(view, own[:-1], own[-1]) for view, own in zip(views, strides, strict=True)
    )
    picks = tuple(x._replace(positions=y) for x, y in zip(indices, operands, strict=False))
    read, *operands = operands[len(picks) :]
    sink, size = Sink(out, tuple(operands), tuple(formula.terms)), target.size
    units, unit = (1, size) if scatters else (ceil_div(size, UNIT), UNIT)
    fixed = {"width": width, "policy": policy, "scatters": scatters}
    stages.append(Stage(_copy_rows, units, (sink, read, picks, shape, unit), fixed))
    return target


def copy_part(stages: Stages, source: View, target: View) -> None:
    """Adds a stage that copies `source` to a part of an array, whose rows may be short."""
    shape, _ = _rows(target, [source], 0, target.order())
    is_tiny = not is_symbolic(target.size) and target.size <= LANES * _NARROW
    if _narrow_width(shape[-1]) and not is_tiny:
        copy_indexed(stages, source, target, (), Policy())
    else:
        copy(stages, source, target)
