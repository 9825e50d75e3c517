"""What the scatter kernels of every platform share."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, may_overlap
from sdops.core.errors import SuspectInput
from sdops.registry.catalog import helper


class Step(IntEnum):
    """How a row a meets an update u. The first seven are the codes of `scatter_update`."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    # u - a, and u / a.
    RSUB = 4
    RDIV = 5
    UPD = 6
    MAX = 7
    MIN = 8


# Takes the matrix `out`; `ref`, or None if `out` holds it already; a vector of indices, not yet
# checked; the matrix of updates; the step; and the array module. It may decline, as a helper does.
Combine: TypeAlias = Callable[[Array, Array | None, Array, Array, Step, Any], Any]


def _as_plain_numbers(array: Array, step: Step) -> Array | None:
    """A contiguous matrix in the simplest dtype that the step means the same in, if any."""
    kind, size = array.dtype.kind, array.itemsize
    if step == Step.UPD or (kind == "i" and step in (Step.ADD, Step.SUB, Step.MUL, Step.RSUB)):
        return array.view(f"u{min(size, 8)}")
    if kind == "c" and step in (Step.ADD, Step.SUB, Step.RSUB):
        return array.view(f"f{size // 2}")
    # An integer u / a may come upon a zero divisor half-way, which no kernel could undo.
    return None if kind in "bc" or (kind in "iu" and step == Step.RDIV) else array


def register(platform: str, combine: Combine) -> None:
    """Give every scatter by rows a helper that calls `combine`."""

    def scatter(out: Array, ref: Array, indices: Array, updates: Array, step: Step, xp: Any) -> Any:
        if updates.size == 0:
            out[...] = ref
            return None
        if step == Step.DIV and dtypes.is_integer(out.dtype) and not updates.all():
            raise SuspectInput

        def matrix(array: Array, rows: int) -> Any:
            return _as_plain_numbers(xp.ascontiguousarray(array).reshape(rows, -1), step)

        table = matrix(out, len(out))
        if table is None:
            return NotImplemented
        indices, updates = (x.copy() if may_overlap(x, out) else x for x in (indices, updates))
        start = None if may_overlap(ref, out) else matrix(ref, len(ref))
        return combine(table, start, indices.ravel(), matrix(updates, indices.size), step, xp)

    def by_name(step: Step) -> None:
        @helper(f"scatter_{step.name.lower()}", platform, in_place=True, screens=True)
        def run(
            ref: Array, indices: Array, updates: Array, *, out: Array, xp: Any, **_: bool
        ) -> Any:
            return scatter(out, ref, indices, updates, step, xp)

    for step in set(Step) - {Step.RSUB, Step.RDIV}:
        by_name(step)

    @helper("scatter_update", platform)
    def reversed_steps(
        x: Array, updates: Array, *, program: tuple[int, ...], out: Array, xp: Any
    ) -> Any:
        """The op's body brings every call to this form, or to an op above."""
        step, indices = Step(program[0]), program[4:]
        if step not in (Step.RSUB, Step.RDIV) or (x.ndim, updates.ndim, *program[1:3]) != (
            2,
            2,
            1,
            1,
        ):
            return NotImplemented
        return scatter(out, x, xp.asarray(indices, np.int64), updates[: len(indices)], step, xp)
