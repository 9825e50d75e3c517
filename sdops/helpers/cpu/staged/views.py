"""Symbolic arrays for planning a program. Each is a buffer, an offset, a shape and strides."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType

Ints: TypeAlias = tuple[int, ...]


@dataclass(eq=False)
class Buffer:
    """A block of memory that holds an input, a constant or an intermediate result."""

    nbytes: int
    is_input: bool = False
    # A constant's contents. They are made contiguous only if a stage reads them as they are.
    array: Array | None = None


@dataclass(frozen=True)
class View:
    """A strided array in a Buffer. Its offset and strides count elements, not bytes.

    A stage receives it as a Memory that starts at the offset.
    """

    buffer: Buffer
    dtype: DType
    shape: Ints
    strides: Ints
    offset: int = 0

    @classmethod
    def new(cls, shape: Ints, dtype: DType, order: Sequence[int] | None = None) -> "View":
        """Returns a view of a new buffer, with the axes laid out in `order`, outermost first."""
        strides, size = [0] * len(shape), 1
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], size = size, size * shape[axis]
        return cls(Buffer(size * dtype.itemsize), dtype, shape, tuple(strides))

    @classmethod
    def input(cls, shape: Ints, dtype: DType) -> "View":
        """Returns a contiguous view of an array that each run of the program supplies."""
        view = cls.new(shape, dtype)
        view.buffer.is_input = True
        return view

    @classmethod
    def constant(cls, array: Array) -> "View":
        """Returns a contiguous view of an array that is known when the program is planned."""
        view = cls.new(array.shape, array.dtype)
        view.buffer.array = array
        return view

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        return self.size == 1 or self.flat_stride() == 1

    @property
    def value(self) -> Array | None:
        """The NumPy array, if this view is the whole of a constant, and otherwise None."""
        array = self.buffer.array
        whole = array is not None and array.shape == self.shape and self.is_contiguous
        return array if whole else None

    def ints(self) -> Ints:
        """Returns the elements of a constant, such as a list of axes, as a flat tuple."""
        assert self.value is not None
        return tuple(self.value.ravel().tolist())

    def flat_stride(self, stop: int | None = None) -> int | None:
        """Returns the stride of the axes before `stop` merged into one axis.

        The result is None if their strides do not allow them to be merged.
        """
        pairs = zip(self.shape[:stop], self.strides, strict=False)
        axes = [each for each in pairs if each[0] != 1]
        nested = all(outer[1] == math.prod(inner) for outer, inner in itertools.pairwise(axes))
        return (axes[-1][1] if axes else 0) if nested else None

    def order(self) -> list[int]:
        """Returns the axes in memory order, outermost first. Axes of size 1 stay in place."""
        long = [axis for axis, size in enumerate(self.shape) if size != 1]
        by_stride = iter(sorted(long, key=lambda axis: -self.strides[axis]))
        return [axis if size == 1 else next(by_stride) for axis, size in enumerate(self.shape)]

    def offsets(self, stop: int) -> Array:
        """Returns the offset of each position of the axes before `stop`, in row-major order."""
        table = np.zeros(1, np.int64)
        for size, stride in zip(self.shape[:stop], self.strides, strict=False):
            table = np.add.outer(table, stride * np.arange(size)).ravel()
        return table

    def restrided(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> "View":
        """Returns another view of the same buffer, which starts `skip` elements later."""
        return replace(self, shape=tuple(shape), strides=tuple(strides), offset=self.offset + skip)

    def transposed(self, axes: Sequence[int]) -> "View":
        return self.restrided([self.shape[i] for i in axes], [self.strides[i] for i in axes])

    def broadcast(self, shape: Ints) -> "View":
        own = [stride * (size != 1) for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.restrided(shape, [0] * (len(shape) - len(own)) + own)

    def part(self, axis: int, start: int, size: int) -> "View":
        """Returns the slice of `size` elements from `start` along one axis."""
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return self.restrided(shape, self.strides, start * self.strides[axis])
