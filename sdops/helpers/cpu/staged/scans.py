"""Cumulative sums and products. They run in order, and so round as the portable bodies do."""

import math
from functools import partial
from typing import Any

from sdops.compiler.views import View
from sdops.core.sizes import same
from sdops.helpers.common.staged.lowering import is_known
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector, full, where
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.lines import Lines
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.stages import Stage


def _scan(
    first: Vector,
    stop: Vector,
    out: Memory,
    x: Memory,
    lines: Lines,
    start: Vector,
    step: Vector,
    *,
    combine: str,
    exclusive: bool,
    lanes: int,
) -> None:
    """Scans each line, from `start` elements into it, in strides of `step`."""
    # Unlike 0, -0 leaves the sign of a zero that is added to it.
    empty, identity = (0, -0.0) if combine == "add" else (1, 1)
    for outer, inner, count in lines.blocks(first, stop, lanes):
        origin = outer * lines.length * lines.inner + inner + start
        total = Cell(full(identity, x.dtype, lanes))
        for position in loop(0, lines.length):
            at, before = origin + position * step, where(position == 0, empty, total.value)
            total.value = primitives.apply(combine, total.value, x.load_first(at, count, lanes))
            out.store_first(at, count, before if exclusive else total.value)


def _lower_scan(
    combine: str,
    stages: Stages,
    x: View,
    axis: View | None,
    *,
    exclusive: bool,
    reverse: bool,
    result: Any,
) -> View | None:
    if not is_known(axis):
        return None
    order = list(range(len(x.shape))) if axis is None else x.order()
    out, x = View.new(x.shape, x.dtype, order), contiguous(stages, x.transposed(order))
    outer, length, inner = 1, x.size, 1
    if axis is not None:
        at = order.index(int(axis.ints()[0]) % len(order))
        outer, length, inner = math.prod(x.shape[:at]), x.shape[at], math.prod(x.shape[at + 1 :])
    lanes = 1 if same(inner, 1) else LANES
    lines, units = Lines.split(outer, length, inner, lanes)
    walk = ((length - 1) * inner, -inner) if reverse else (0, inner)
    fixed = {"combine": combine, "exclusive": exclusive, "lanes": lanes}
    stages.append(Stage(_scan, units, (out, x, lines, *walk), fixed))
    return out


lowers("cumsum")(partial(_lower_scan, "add"))
lowers("cumprod")(partial(_lower_scan, "multiply"))
