"""Reductions over whole axes, and the positions of extremes."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import DType
from sdops.core.sizes import is_symbolic, same
from sdops.helpers.common.staged.lowering import is_known
from sdops.helpers.common.staged.reductions import (
    COMBINATIONS,
    reduced_axes,
    summed_axes,
    without_axes,
)
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    LANES,
    U64,
    Vector,
    first_lanes,
    full,
    lane_numbers,
    minimum,
    sqrt,
    where,
)
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.lines import Lines
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.stages import Stage

# This many vectors are summed in their own dtype before the sum is added to a float64 total.
_PARTIAL_SUM_VECTORS = 32
# A contiguous line of up to this many elements is quicker to reduce one element at a time.
_SHORT = 8
# Strided lines are reduced this many at a time if there are enough, to read whole runs of memory.
_WIDE = 4 * LANES
# The prefetch distances: in elements along a contiguous line, and in steps along a strided one.
_PREFETCH_ELEMENTS, _PREFETCH_STEPS = 2**11, 8

_EXTREMES = {"argmax": "maximum", "argmin": "minimum"}


class _Fold(NamedTuple):
    """Combines `term(elements, positions)` over a line, with the primitive named `combine`."""

    combine: str
    dtype: DType
    term: Callable[[Vector, Vector], Vector] = lambda value, _: value

    @property
    def identity(self) -> Any:
        if self.combine in ("add", "multiply"):
            return int(self.combine == "multiply")
        if self.dtype.kind == "f":
            return -math.inf if self.combine == "maximum" else math.inf
        return np.iinfo(self.dtype).min if self.combine == "maximum" else np.iinfo(self.dtype).max

    @property
    def is_float_sum(self) -> bool:
        return self.combine == "add" and self.dtype.kind == "f"

    def start(self, lanes: int, *, is_total: bool = False) -> Cell:
        dtype = F64 if is_total and self.is_float_sum else self.dtype
        return Cell(full(self.identity, dtype, lanes))

    def join(self, total: Vector, value: Vector) -> Vector:
        return primitives.apply(self.combine, total, value.astype(total.dtype))


_Folder: TypeAlias = Callable[[_Fold], Vector]


def _fold_contiguous(line: Memory, fold: _Fold) -> Vector:
    """Folds one contiguous line, a vector at a time."""
    total, run = fold.start(1, is_total=True), _PARTIAL_SUM_VECTORS * LANES
    ahead = minimum(line.size, _PREFETCH_ELEMENTS)
    for start in loop(0, line.size, run):
        part = fold.start(LANES)
        for at, count in vectors(start, minimum(start + run, line.size)):
            line.prefetch(at + ahead)
            value = fold.term(line.load_first(at, count), at + lane_numbers())
            value = value if count is None else where(first_lanes(count), value, fold.identity)
            part.value = fold.join(part.value, value)
        total.value = fold.join(total.value, part.value.reduce(fold.join))
    return total.value


def _fold_strided(
    x: Memory, origin: Vector, lines: Lines, count: Vector | None, lanes: int, fold: _Fold
) -> Vector:
    """Folds neighbouring lines in order, each in a lane of its own."""
    total = fold.start(lanes, is_total=True)
    for start in loop(0, lines.length, _PARTIAL_SUM_VECTORS):
        part = fold.start(lanes) if fold.is_float_sum else total
        for position in loop(start, minimum(start + _PARTIAL_SUM_VECTORS, lines.length)):
            at = origin + position * lines.inner
            for lane in range(0, lanes, x.per_cache_line) if lanes > 1 else ():
                x.prefetch(at + _PREFETCH_STEPS * lines.inner + lane)
            value = fold.term(x.load_first(at, count, lanes), position)
            part.value = fold.join(part.value, value)
        if fold.is_float_sum:
            total.value = fold.join(total.value, part.value)
    return total.value


def _position_of_extreme(combine: str, fold: _Folder, dtype: DType, line: Memory | None) -> Vector:
    """Returns the first position of the maximum or minimum. NaN counts as the opposite infinity.

    `line` is what `fold` goes through, if that is contiguous.
    """
    extreme = _Fold(combine, dtype)

    def cleaned(value: Vector, _: Vector) -> Vector:
        return where(value == value, value, extreme.identity)

    best = fold(extreme._replace(term=cleaned))
    search = _Fold("minimum", I64, lambda x, at: where(cleaned(x, at) == best, at, 2**63 - 1))
    if line is None:
        return fold(search)
    # Positions are slow to compare, so first skip the vectors that lack the extreme.
    start, last = Cell(0), (line.size - 1) // LANES * LANES

    def is_absent() -> Vector:
        value = line.load_clipped(start.value)
        return (start.value < last) & ~(cleaned(value, start.value) == best).any()

    with repeat_while(is_absent):
        start.value += LANES
    found = line.part(start.value, minimum(line.size - start.value, LANES))
    return start.value + _fold_contiguous(found, search)


def _result(action: str, fold: _Folder, dtype: DType, length: Vector) -> Vector:
    """Returns what the op named `action` gives for the lines that `fold` goes through."""
    if action == "reduce_mean":
        wide = {"i": I64, "u": U64}.get(dtype.kind, dtype)
        total = fold(_Fold("add", wide))
        return total / length.astype(F64) if dtype.kind == "f" else total // length.astype(wide)
    if action == "reduce_norm2":
        real = dtype if dtype.kind == "f" else F64
        total = fold(_Fold("add", real, lambda x, _: x.astype(real) * x.astype(real)))
        return primitives.apply(f"to_{dtype.name}", sqrt(total.astype(real)))
    return fold(_Fold(COMBINATIONS[action], dtype))


def _reduce(
    first: Vector,
    stop: Vector,
    out: Memory,
    x: Memory,
    lines: Lines,
    *,
    action: str,
    lanes: int,
    in_order: bool,
) -> None:
    """Reduces `lanes` lines at a time. Unless `in_order`, that is one, which is contiguous."""
    for outer, inner, count in lines.blocks(first, stop, lanes):
        origin = outer * lines.length * lines.inner + inner
        if in_order:
            line, fold = None, partial(_fold_strided, x, origin, lines, count, lanes)
        else:
            fold = partial(_fold_contiguous, line := x.part(origin, lines.length))
        if action in _EXTREMES:
            result = _position_of_extreme(_EXTREMES[action], fold, x.dtype, line)
        else:
            result = _result(action, fold, x.dtype, lines.length)
        out.store_first(outer * lines.inner + inner, count, result)


def _reduced(
    action: str,
    stages: Stages,
    x: View,
    axes: Collection[int],
    order: Sequence[int],
    dtype: DType,
) -> View:
    """Adds the stages of a reduction, and returns its result with the reduced axes kept.

    x is first copied, unless it is laid out in `order` and `axes` are neighbours there.
    """
    long = [axis for axis in order if axis in axes and not same(x.shape[axis], 1)]
    if not long and (action in COMBINATIONS or action == "reduce_mean"):
        return x
    end = order.index(long[-1]) + 1 if long else len(order)
    before, after = [axis for axis in order[:end] if axis not in long], order[end:]
    outer, length, inner = (math.prod(x.shape[at] for at in each) for each in (before, long, after))
    order = [*before, *long, *after]
    out = View.new([1 if at in axes else size for at, size in enumerate(x.shape)], dtype, order)
    is_wide = not is_symbolic(inner) and inner >= _WIDE and dtype.itemsize == 4
    lanes = 1 if same(inner, 1) else _WIDE if is_wide else LANES
    # In another order, a product of floats might overflow before it meets a zero.
    in_order = (
        action == "reduce_prod" or lanes > 1 or (not is_symbolic(length) and length <= _SHORT)
    )
    lines, units = Lines.split(outer, length, inner, lanes)
    arguments = out, contiguous(stages, x.transposed(order)), lines
    fixed = {"action": action, "lanes": lanes, "in_order": in_order}
    stages.append(Stage(_reduce, units, arguments, fixed))
    return out


def _lower_reduction(
    action: str,
    stages: Stages,
    x: View,
    axes: View | None,
    *,
    result: Any,
    keep_dims: bool = False,
    dtype: DType | None = None,
) -> View | None:
    if not is_known(axes):
        return None
    reduced = reduced_axes(x, axes)
    # A position in the flattened array counts in row-major order.
    order = range(len(x.shape)) if axes is None and action in _EXTREMES else x.order()
    out = _reduced(action, stages, x, reduced, order, result.dtype)
    return out if keep_dims else without_axes(out, reduced)


def summed(stages: Stages, x: View, axes: Collection[int]) -> View:
    """Adds the stages that sum x along `axes`, and returns the sums with those axes kept."""
    return _reduced("reduce_sum", stages, x, axes, x.order(), x.dtype)


@lowers("sum_as")
def _sum_as(stages: Stages, x: View, like: View, *, result: Any) -> View:
    out = summed(stages, x, summed_axes(x, like))
    return without_axes(out, range(len(x.shape) - len(like.shape)))


for _action in (*COMBINATIONS, *_EXTREMES, "reduce_mean", "reduce_norm2"):
    lowers(_action)(partial(_lower_reduction, _action))
