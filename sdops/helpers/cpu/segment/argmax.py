"""CPU helpers for segment argmax and argmin, which find the row of each segment's extreme."""

from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.segment import op_name
from sdops.helpers.cpu.segment import layouts
from sdops.helpers.cpu.segment.accumulators import Problem
from sdops.helpers.cpu.segment.layouts import Layout
from sdops.helpers.cpu.segment.sorted_ids import reduce_sorted
from sdops.helpers.cpu.segment.states import Max
from sdops.helpers.cpu.segment.unsorted_ids import reduce_unsorted
from sdops.helpers.cpu.simd.vector import F64, I32, I64, LANES, Vector, lane_numbers, where
from sdops.registry.catalog import helper


class _WithPositions(NamedTuple):
    """A data array whose loads return the flat position along with the values."""

    values: Any

    @property
    def size(self) -> Any:
        return self.values.size

    def load(self, at: Vector, lanes: int = LANES) -> tuple[Vector, Vector]:
        return self.values.load(at, lanes), at


class _ArgMax(NamedTuple):
    """The state of argmax: the maximum, as a sortable integer key, and its first flat position."""

    key: Any
    position: Any

    def _orient(self, x: Vector) -> Vector:
        """Returns x transformed so that the wanted extreme is a maximum."""
        return x

    def identity(self) -> Self:
        return type(self)(np.iinfo(self.key.dtype).min, np.iinfo(self.position.dtype).max)

    def lift(self, item: tuple[Vector, Vector]) -> Self:
        x, at, keys = self._orient(item[0]), item[1].astype(self.position.dtype), self.key.dtype
        if x.dtype.kind == "f":
            key = Max(self.key).lift(x + 0).key  # Adding 0 makes -0 tie with 0.
        else:
            key = x.astype(keys) ^ (np.iinfo(keys).min if x.dtype.kind == "u" else 0)
        return type(self)(key, at + lane_numbers(at.dtype, x.lanes) if x.lanes > 1 else at)

    def merge(self, later: Self) -> Self:
        wins = (later.key > self.key) | (later.key == self.key) & (later.position < self.position)
        return type(self)(*(where(wins, *pair) for pair in zip(later, self, strict=True)))

    def finish(self, width: Vector) -> Vector:
        """Returns the row of the extreme, or -1 for an empty segment.

        Other states are passed `Problem.empty` as the result for an empty segment. The argmax
        helper stores the row width in that field instead.
        """
        row = (self.position.astype(F64) / width).astype(self.position.dtype)
        return where(self.position == self.identity().position, -1, row)


class _ArgMin(_ArgMax):
    """The state of argmin, which is argmax with the order of the values reversed."""

    def _orient(self, x: Vector) -> Vector:
        return -x if x.dtype.kind == "f" else ~x


def _register(reduction: str, state: type[_ArgMax], *, ordered: bool) -> None:
    """Registers the helper for argmax or argmin. `ordered` means sorted ids."""

    @cache
    def layout_of(dtype: DType, position: DType) -> Layout:
        return Layout(state(I64 if dtype.itemsize == 8 else I32, position))

    @helper(op_name(reduction, ordered), screens=True)
    def find(data: Array, ids: Array, *count: Array, out: Array) -> None:
        if data.size == 0:
            out[...] = -1
            return
        width = np.float64(data.size // ids.size)
        problem = Problem.of(data, ids, len(out), width, out.nbytes)
        layout = layout_of(data.dtype, layouts.count_dtype(data.size))
        reduce = reduce_sorted if ordered else reduce_unsorted
        reduce(out, problem._replace(data=_WithPositions(problem.data)), layout)


for _ordered in (True, False):
    _register("argmax", _ArgMax, ordered=_ordered)
    _register("argmin", _ArgMin, ordered=_ordered)
