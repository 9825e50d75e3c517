"""The list of stages that lowerings append to, and the stages that every platform must have."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from sdops.compiler.views import Ints, View
from sdops.core.dtypes import INT64, DType
from sdops.core.sizes import all_same, same
from sdops.helpers.common.staged.formulas import Formula


class Index(NamedTuple):
    """The positions to pick along one axis of an array, with that axis's size and stride."""

    # A View that broadcasts to the shape of the copy. A kernel may get its own form of it.
    positions: Any
    size: Any
    stride: Any


class Policy(NamedTuple):
    """What an index outside its axis means.

    `outside` is "fault", "ignore", which gathers zeros or scatters nothing, or a mode of `pad`.
    """

    outside: str = "fault"
    wraps_negative: bool = False

    @classmethod
    def of(cls, *, wrap_negative: bool, ignore_bad_indices: bool = False) -> "Policy":
        """Returns the policy that an op's arguments ask for."""
        return cls("ignore" if ignore_bad_indices else "fault", wrap_negative)


class Stages(list[Any], ABC):
    """One platform's stages, in running order. Each method adds a stage."""

    @abstractmethod
    def evaluate_into(self, out: View, formula: Formula) -> View:
        """Writes the formula's value to `out`, and returns `out`."""

    @abstractmethod
    def gather(
        self,
        source: View,
        target: View,
        indices: Sequence[Index],
        policy: Policy,
        epilogue: Formula | None = None,
    ) -> View:
        """Copies to `target` the elements of `source`, each offset by the indices. Returns it."""

    @abstractmethod
    def arange(self, length: int, start: Any = 0, step: Any = 1, dtype: DType = INT64) -> View:
        """Returns the vector of `position * step + start`, rounded after each operation."""

    def copy_part(self, source: View, target: View) -> None:
        """Copies `source` to a part of an array, whose rows may be short."""
        copy(self, source, target)


def evaluate(stages: Stages, formula: Formula, shape: Ints, dtype: DType) -> View:
    """Adds a stage that evaluates the formula, and returns the new array.

    The array is laid out like the first operand that is not broadcast, so that channels stay last
    in memory.
    """
    orders = (
        each.order()
        for each in formula.operands
        if all_same(each.shape, shape) and not _is_broadcast(each)
    )
    return stages.evaluate_into(View.new(shape, dtype, next(orders, None)), formula)


def _is_broadcast(view: View) -> bool:
    pairs = zip(view.shape, view.strides, strict=True)
    return any(same(stride, 0) and not same(size, 1) for size, stride in pairs)


def copy(stages: Stages, source: View, target: View | None = None) -> View:
    """Adds a stage that copies `source` to `target`, or to a new contiguous array."""
    target = target or View.new(source.shape, source.dtype)
    return stages.evaluate_into(target, Formula.of("positive", source))


def contiguous(stages: Stages, view: View) -> View:
    """Returns the view if it is contiguous, and otherwise a contiguous copy."""
    if view.is_contiguous:
        return view
    value = None if _is_broadcast(view) else view.value
    return copy(stages, view) if value is None else View.constant(value.copy())
