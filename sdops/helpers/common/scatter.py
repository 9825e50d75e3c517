"""Expresses the ops that scatter whole rows as calls of one kernel per platform."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, may_overlap
from sdops.core.errors import BadValueFound
from sdops.registry.catalog import helper


class Step(IntEnum):
    """The operation that combines a row a with an update u.

    The first seven values are the operation codes of `scatter_update`.
    """

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    # The reversed operations, u - a and u / a.
    RSUB = 4
    RDIV = 5
    UPD = 6
    MAX = 7
    MIN = 8


# A platform's scatter kernel. It takes the matrix `out`; `ref`, or None if `out` already holds
# ref's values; a vector of indices, not yet checked; the matrix of updates; the Step; and the array
# module. Like a helper, it may return NotImplemented to decline the call.
Combine: TypeAlias = Callable[[Array, Array | None, Array, Array, Step, Any], Any]


def _view_in_kernel_dtype(array: Array, step: Step) -> Array | None:
    """Returns a view of a contiguous matrix in the simplest dtype for which `step` is the same.

    For example, signed integers are added as unsigned ones, and complex numbers as pairs of floats.
    Returns None if the kernels cannot apply the step to this dtype.
    """
    kind, size = array.dtype.kind, array.itemsize
    if step == Step.UPD or (kind == "i" and step in (Step.ADD, Step.SUB, Step.MUL, Step.RSUB)):
        return array.view(f"u{min(size, 8)}")
    if kind == "c" and step in (Step.ADD, Step.SUB, Step.RSUB):
        return array.view(f"f{size // 2}")
    # An integer u / a is declined because the divisor a can become zero after some updates have
    # been applied, and a kernel could not undo those updates.
    return None if kind in "bc" or (kind in "iu" and step == Step.RDIV) else array


def register(platform: str, combine: Combine) -> None:
    """Registers a platform's helpers for the row-wise scatter ops, which all call `combine`."""

    def scatter(out: Array, ref: Array, indices: Array, updates: Array, step: Step, xp: Any) -> Any:
        """Flattens the operands to matrices, copies any that overlap `out`, and calls `combine`."""
        if updates.size == 0:
            out[...] = ref
            return None
        if step == Step.DIV and dtypes.is_integer(out.dtype) and not updates.all():
            raise BadValueFound

        def matrix(array: Array, rows: int) -> Any:
            return _view_in_kernel_dtype(xp.ascontiguousarray(array).reshape(rows, -1), step)

        table = matrix(out, len(out))
        if table is None:
            return NotImplemented
        indices, updates = (x.copy() if may_overlap(x, out) else x for x in (indices, updates))
        start = None if may_overlap(ref, out) else matrix(ref, len(ref))
        return combine(table, start, indices.ravel(), matrix(updates, indices.size), step, xp)

    def register_step(step: Step) -> None:
        @helper(f"scatter_{step.name.lower()}", platform, in_place=True, screens=True)
        def run(
            ref: Array, indices: Array, updates: Array, *, out: Array, xp: Any, **_: bool
        ) -> Any:
            return scatter(out, ref, indices, updates, step, xp)

    for step in set(Step) - {Step.RSUB, Step.RDIV}:
        register_step(step)

    @helper("scatter_update", platform)
    def scatter_reversed(
        x: Array, updates: Array, *, program: tuple[int, ...], out: Array, xp: Any
    ) -> Any:
        """Runs RSUB and RDIV on the rows of a matrix, and declines every other call.

        `program` holds the Step, the number of axes that a slice spans, those axes, the number of
        indices, and the indices. The op's portable body (its array-level implementation) rewrites a
        declined call to this form, or to one of the `scatter_<step>` ops.
        """
        step, indices = Step(program[0]), program[4:]
        if step not in (Step.RSUB, Step.RDIV) or (x.ndim, updates.ndim, *program[1:3]) != (
            2,
            2,
            1,
            1,
        ):
            return NotImplemented
        return scatter(out, x, xp.asarray(indices, np.int64), updates[: len(indices)], step, xp)
