"""Arrays that do not exist yet: a place in a buffer, a shape and strides."""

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
    """Memory that is an input, a constant, or the program's own."""

    nbytes: int
    is_input: bool = False
    # A constant's contents. They are made contiguous only if a stage reads them as they are.
    array: Array | None = None


@dataclass(frozen=True)
class View:
    """Its offset and strides count elements. A stage receives it as the Memory from there on."""

    buffer: Buffer
    dtype: DType
    shape: Ints
    strides: Ints
    offset: int = 0

    @classmethod
    def new(cls, shape: Ints, dtype: DType, order: Sequence[int] | None = None) -> "View":
        """With a buffer of its own, in which the axes lie in `order`, outermost first."""
        strides, size = [0] * len(shape), 1
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], size = size, size * shape[axis]
        return cls(Buffer(size * dtype.itemsize), dtype, shape, tuple(strides))

    @classmethod
    def input(cls, shape: Ints, dtype: DType) -> "View":
        view = cls.new(shape, dtype)
        view.buffer.is_input = True
        return view

    @classmethod
    def constant(cls, array: Array) -> "View":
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
        """The constant, if this is the whole of one."""
        array = self.buffer.array
        whole = array is not None and array.shape == self.shape and self.is_contiguous
        return array if whole else None

    def ints(self) -> Ints:
        """The contents of an input that its op reads by value."""
        assert self.value is not None
        return tuple(self.value.ravel().tolist())

    def flat_stride(self, stop: int | None = None) -> int | None:
        """The one stride that steps through the axes before `stop` in order, if there is one."""
        pairs = zip(self.shape[:stop], self.strides, strict=False)
        axes = [each for each in pairs if each[0] != 1]
        nested = all(outer[1] == math.prod(inner) for outer, inner in itertools.pairwise(axes))
        return (axes[-1][1] if axes else 0) if nested else None

    def order(self) -> list[int]:
        """The axes as they lie in memory, outermost first. Those of size 1 keep their places."""
        long = [axis for axis, size in enumerate(self.shape) if size != 1]
        by_stride = iter(sorted(long, key=lambda axis: -self.strides[axis]))
        return [axis if size == 1 else next(by_stride) for axis, size in enumerate(self.shape)]

    def offsets(self, stop: int) -> Array:
        """Where each position of the axes before `stop` begins, in row-major order."""
        table = np.zeros(1, np.int64)
        for size, stride in zip(self.shape[:stop], self.strides, strict=False):
            table = np.add.outer(table, stride * np.arange(size)).ravel()
        return table

    def restrided(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> "View":
        return replace(self, shape=tuple(shape), strides=tuple(strides), offset=self.offset + skip)

    def transposed(self, axes: Sequence[int]) -> "View":
        return self.restrided([self.shape[i] for i in axes], [self.strides[i] for i in axes])

    def broadcast(self, shape: Ints) -> "View":
        own = [stride * (size != 1) for size, stride in zip(self.shape, self.strides, strict=True)]
        return self.restrided(shape, [0] * (len(shape) - len(own)) + own)

    def part(self, axis: int, start: int, size: int) -> "View":
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return self.restrided(shape, self.strides, start * self.strides[axis])
