"""The stage that makes evenly spaced numbers."""

from typing import Any

from sdops.compiler.views import View
from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.sizes import is_symbolic
from sdops.helpers.common.staged.stages import Stages
from sdops.helpers.cpu.simd.control import vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, ceil_div, lane_numbers, minimum
from sdops.helpers.cpu.staged.pointwise import UNIT
from sdops.helpers.cpu.staged.stages import Stage


def _count(
    first: Vector, stop: Vector, out: Memory, length: Vector, start: Vector, step: Vector
) -> None:
    """Stores `position * step + start`, rounded after each operation as in the portable body."""
    for at, count in vectors(first * UNIT, minimum(stop * UNIT, length)):
        positions = (at + lane_numbers()).astype(out.dtype)
        out.store_first(at, count, positions * step.astype(out.dtype) + start.astype(out.dtype))


def arange(stages: Stages, length: int, start: Any, step: Any, dtype: DType) -> View:
    """Adds a stage that makes a vector of evenly spaced numbers, and returns the vector."""

    def word(number: Any) -> Any:
        if not dtypes.is_integer(dtype):
            return float(number)
        return number if is_symbolic(number) else (int(number) + 2**63) % 2**64 - 2**63

    out = View.new((length,), dtype)
    stages.append(Stage(_count, ceil_div(length, UNIT), (out, length, word(start), word(step))))
    return out
