"""Normalisation by statistics that belong to columns, as those of channels that are last do."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from sdops.compiler.views import View
from sdops.core.sizes import same
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.normalization import standardized
from sdops.helpers.common.staged.stages import Stages, contiguous, copy
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.simd.control import Cell, loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F64, Vector, ceil_div, fma, full, minimum, sqrt
from sdops.helpers.cpu.staged.pointwise import evaluate_into, unravel
from sdops.helpers.cpu.staged.stages import Stage

# The size of a block whose moments are found in one pass. It is fixed, so that the order of the
# sums does not depend on the threads.
_BLOCK_ROWS, _BLOCK_COLUMNS = 128, 128
_UNIT_GROUPS = 16


def _block_moments(
    first: Vector, stop: Vector, means: Memory, squares: Memory, x: Memory, sizes: Any
) -> None:
    """Finds each column's mean and sum of squared deviations. A unit of work is one block."""
    rows, columns = sizes
    blocks = ceil_div(rows, _BLOCK_ROWS)
    for unit in loop(first, stop):
        image, block, part = unravel(unit, [blocks, ceil_div(columns, _BLOCK_COLUMNS)])
        top, left = block * _BLOCK_ROWS, part * _BLOCK_COLUMNS
        height, start = minimum(rows - top, _BLOCK_ROWS), (image * rows + top) * columns
        for column, count in vectors(left, minimum(left + _BLOCK_COLUMNS, columns)):
            # Measured from one of the elements, the squares lose little to cancellation.
            origin = x.load_first(start + column, count).astype(F64)
            total, squared = Cell(full(0, F64)), Cell(full(0, F64))
            for row in loop(0, height):
                value = x.load_first(start + row * columns + column, count).astype(F64) - origin
                total.value += value
                squared.value = fma(value, value, squared.value)
            shift, at = total.value / height.astype(F64), (image * blocks + block) * columns
            means.store_first(at + column, count, origin + shift)
            squares.store_first(at + column, count, squared.value - shift * total.value)


def _group_statistics(
    first: Vector, stop: Vector, out: Any, means: Memory, squares: Memory, sizes: Any, epsilon: Any
) -> None:
    """Merges the blocks' moments. Each column gets its group's mean and inverse deviation."""
    (images, rows, groups, width), dtype = sizes, out[0].dtype
    blocks, size = ceil_div(rows, _BLOCK_ROWS), (rows * width).astype(F64)

    def average(image: Vector, group: Vector, term: Any) -> Any:
        total = Cell(full(0, F64, 1))
        for block in loop(0, blocks):
            height = minimum(rows - block * _BLOCK_ROWS, _BLOCK_ROWS).astype(F64)
            start = ((image * blocks + block) * groups + group) * width
            for at in loop(start, start + width):
                total.value += term(at, height)
        return total.value / size

    def merge(number: Vector) -> None:
        image, group = unravel(number, [groups])
        mean = average(image, group, lambda at, height: height * means[at])

        def spread(at: Vector, height: Vector) -> Vector:
            return fma(height * (means[at] - mean), means[at] - mean, squares[at])

        variance = average(image, group, spread).astype(dtype)
        inverse = 1 / sqrt(variance + epsilon.astype(dtype))
        for at in loop(number * width, (number + 1) * width):
            out[0][at], out[1][at] = mean, inverse

    for number in loop(first * _UNIT_GROUPS, minimum(stop * _UNIT_GROUPS, images * groups)):
        merge(number)


def _with_flat_columns(stages: Stages, operand: View, x: View, columns: list[int]) -> View:
    """Returns the operand, copied if need be so that one stride steps through x's columns.

    An operand with an entry for each group would otherwise cut the innermost loop short.
    """
    whole = operand.broadcast(x.shape)
    if whole.transposed(columns).flat_stride() is not None:
        return operand
    pairs = enumerate(zip(whole.shape, whole.strides, strict=True))
    shape = [1 if axis not in columns and same(step, 0) else n for axis, (n, step) in pairs]
    return copy(
        stages, whole.restrided(shape, whole.strides), View.new(shape, whole.dtype, x.order())
    )


def normalize_columns(
    stages: Stages, x: View, axes: Sequence[int], epsilon: float, epilogue: Formula
) -> View | None:
    """Lowers a layer norm in x's own memory order, if that is [images, rows, groups, width].

    Each of those may be several axes, and the rows and the width are the normalised ones. There
    must be more than one row and more than one group.
    """
    order, normalized = x.order(), {axis % len(x.shape) for axis in axes}
    long = [axis for axis in order if not same(x.shape[axis], 1)]
    runs = [list(run) for _, run in itertools.groupby(long, normalized.__contains__)]
    if runs and runs[0][0] in normalized:
        runs.insert(0, [])
    if x.dtype not in FLOATS or len(runs) not in (3, 4):
        return None
    sizes = tuple(math.prod(x.shape[axis] for axis in run) for run in [*runs, []][:4])
    images, rows, groups, width = sizes
    blocks, columns = images * ceil_div(rows, _BLOCK_ROWS), groups * width
    moments = [View.new((blocks, columns), F64) for _ in range(2)]
    dense = contiguous(stages, x.transposed(order))
    units = blocks * ceil_div(columns, _BLOCK_COLUMNS)
    stages.append(Stage(_block_moments, units, (*moments, dense, (rows, columns))))

    shape = [1 if axis in runs[1] else size for axis, size in enumerate(x.shape)]
    mean, inverse = (View.new(shape, x.dtype, order) for _ in range(2))
    arguments = (mean, inverse), *moments, sizes, epsilon
    stages.append(Stage(_group_statistics, ceil_div(images * groups, _UNIT_GROUPS), arguments))

    formula = epilogue.with_head(standardized(x, mean, inverse))
    across = [axis for run in runs[2:] for axis in run]
    formula.operands = [_with_flat_columns(stages, each, x, across) for each in formula.operands]
    return evaluate_into(stages, View.new(x.shape, x.dtype, order), formula)
