"""Strided views of the buffers that a program works on. Their sizes may be symbolic."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sdops.core.arrays import Array
from sdops.core.constant import Constant, hold
from sdops.core.dtypes import DType
from sdops.core.sizes import all_same, is_symbolic, resolved, same

# Each entry is an int or a symbolic size.
Ints: TypeAlias = tuple[int, ...]


@dataclass(eq=False)
class Buffer:
    """A block of memory that holds an input, a constant or an intermediate result."""

    nbytes: int
    is_input: bool = False
    # A constant's contents. An input has contents too if they are symbolic sizes.
    contents: Array | Constant | None = None
    # For one row of an array in a loop, the array. Each iteration moves the buffer along it.
    parent: "View | None" = None

    @property
    def array(self) -> Array | None:
        return self.contents.array if isinstance(self.contents, Constant) else self.contents


@dataclass(eq=False)
class View:
    """A strided array in a Buffer. Its offset and strides count elements, not bytes.

    No method adds a guard to save a copy: sizes count as equal only if they always are.
    """

    buffer: Buffer
    dtype: DType
    shape: Ints
    strides: Ints
    offset: int = 0

    @classmethod
    def new(cls, shape: Sequence[int], dtype: DType, order: Sequence[int] | None = None) -> "View":
        """Returns a view of a new buffer, with the axes laid out in `order`, outermost first."""
        shape, strides, size = tuple(map(resolved, shape)), [0] * len(shape), 1
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], size = size, size * shape[axis]
        return cls(Buffer(size * dtype.itemsize), dtype, shape, tuple(strides))

    @classmethod
    def input(cls, shape: Ints, dtype: DType, contents: Array | None = None) -> "View":
        """Returns a contiguous view of an array that each run of the program supplies."""
        view = cls.new(shape, dtype)
        view.buffer.is_input, view.buffer.contents = True, contents
        return view

    @classmethod
    def constant(cls, array: Array | Constant) -> "View":
        """Returns a view of an array that is known when the program is planned."""
        held = hold(array)
        view = cls.new(held.shape, held.dtype)
        if isinstance(held, Constant):
            view.strides = tuple(each // held.dtype.itemsize for each in held.strides)
        elif not (held.flags.c_contiguous and held.flags.aligned):
            held = held.copy()
        view.buffer.contents = held
        return view

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, View)
            and self.buffer is other.buffer
            and all_same((self.offset, *self.shape), (other.offset, *other.shape))
            and all_same(self.strides, other.strides)
        )

    def __hash__(self) -> int:
        return id(self.buffer)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        return same(self.size, 1) or same(self.flat_stride(), 1)

    @property
    def is_whole_and_new(self) -> bool:
        """True if the view is all of an intermediate's buffer, in row-major order."""
        buffer = self.buffer
        is_new = not buffer.is_input and buffer.contents is None
        return (
            is_new and self.is_contiguous and same(self.size * self.dtype.itemsize, buffer.nbytes)
        )

    @property
    def is_constant(self) -> bool:
        """True if the elements are the same in every run."""
        if self.buffer.contents is None or self.buffer.is_input:
            return False
        return not any(map(is_symbolic, (self.offset, *self.shape, *self.strides)))

    @property
    def value(self) -> Array | None:
        """The NumPy array if the view is constant, and otherwise None."""
        array = self.buffer.array if self.is_constant else None
        return None if array is None else self.within(array)

    def within(self, array: Array) -> Array:
        """Returns this view's part of an array that is laid out like its buffer."""
        width = self.dtype.itemsize
        if array.itemsize != width:  # The view reads contiguous bytes as wider words.
            array = array.reshape(-1).view(self.dtype)
        shape, strides = tuple(map(int, self.shape)), tuple(int(x) * width for x in self.strides)
        if (array.shape, array.strides, 0) == (shape, strides, self.offset):
            return array
        bits = array.view(np.uint8) if width == 1 else array  # as_strided fails on float8_e5m2.
        start = as_strided(bits, (2,), (int(self.offset) * width,))[1:]
        return as_strided(start, shape, strides).view(array.dtype)

    def ints(self) -> Ints:
        """Returns the elements of an input that its op reads by value, such as a list of axes."""
        array = self.buffer.array if self.buffer.is_input else self.value
        assert array is not None
        return tuple(map(resolved, array.ravel().tolist()))

    def flat_stride(self, stop: int | None = None) -> int | None:
        """Returns the stride of the axes before `stop` merged into one axis, or None."""
        _, strides = merged_axes(self.shape[:stop], self.strides[:stop])
        return strides[0] if len(strides) == 1 else None

    def order(self) -> list[int]:
        """Returns the axes in memory order, outermost first. Axes of size 1 stay in place."""
        long = [axis for axis, size in enumerate(self.shape) if not same(size, 1)]
        by_stride = iter(sorted(long, key=lambda axis: -abs(self.strides[axis])))
        return [next(by_stride) if axis in long else axis for axis in range(len(self.shape))]

    def restrided(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> "View":
        """Returns another view of the same buffer, which starts `skip` elements later."""
        shape, strides = tuple(map(resolved, shape)), tuple(map(resolved, strides))
        return View(self.buffer, self.dtype, shape, strides, self.offset + skip)

    def transposed(self, axes: Sequence[int]) -> "View":
        return self.restrided([self.shape[i] for i in axes], [self.strides[i] for i in axes])

    def as_bits(self) -> "View":
        """Returns the view as unsigned integers, so a copy is exact and dtypes share kernels."""
        return replace(self, dtype=np.dtype(f"u{self.dtype.itemsize}"))

    def swapped(self) -> "View":
        """Returns the view with its last two axes swapped."""
        return self.transposed([*range(len(self.shape) - 2), -1, -2])

    def with_axis(self, axis: int) -> "View":
        """Returns the view with a new axis of size 1 at this position, which is not negative."""
        shape, strides = self.shape, self.strides
        return self.restrided(
            (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:])
        )

    def moving_row(self) -> "View":
        """Returns a view of one row, in a buffer that a loop moves along the first axis."""
        first = self.at(0, 0)
        buffer = Buffer(first.size * first.dtype.itemsize, parent=self)
        return View(buffer, first.dtype, first.shape, first.strides)

    def broadcast(self, shape: Sequence[int]) -> "View":
        extra = len(shape) - len(self.shape)
        own = [
            0 if _is_one(size) or (not same(size, wanted) and size == 1) else stride
            for size, stride, wanted in zip(self.shape, self.strides, shape[extra:], strict=True)
        ]
        return self.restrided(shape, [0] * extra + own)

    def part(self, axis: int, start: int, size: int) -> "View":
        """Returns the slice of `size` elements from `start` along one axis."""
        shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])
        return self.restrided(shape, self.strides, start * self.strides[axis])

    def at(self, axis: int, index: int) -> "View":
        """Returns the slice at one index of an axis, without that axis."""
        others = [each for each in range(len(self.shape)) if each != axis]
        return self.part(axis, index, 1).transposed(others)

    def reshaped(self, shape: Sequence[int]) -> "View | None":
        """Returns the same elements in another shape, or None if that takes a copy."""
        blocks = list(zip(*merged_axes(self.shape, self.strides), strict=True))
        (length, stride), covered, strides = blocks.pop(), 1, []
        for size in reversed(shape):
            if blocks and same(covered, length) and not same(size, 1):
                (length, stride), covered = blocks.pop(), 1
            strides.append(stride * covered)
            covered *= size
        return None if blocks else self.restrided(shape, strides[::-1])


def _is_one(size: int) -> bool:
    """True for the number 1. An expression that a guard holds at 1 is still a factor of strides."""
    return not is_symbolic(size) and size == 1


def merged_axes(shape: Sequence[int], *strides: Sequence[int]) -> tuple[Any, ...]:
    """Returns a shape and each array's strides, with neighbouring axes merged where all allow it.

    Axes of size 1 are dropped, but one axis always remains.
    """
    axes: list[Ints] = []
    for size, *own in zip(shape, *strides, strict=True):
        if _is_one(size):
            continue
        if axes and all_same(axes[-1][1:], [size * each for each in own]):
            size *= axes.pop()[0]
        axes.append(tuple(map(resolved, (size, *own))))
    return tuple(zip(*axes or [(1, *itertools.repeat(0, len(strides)))], strict=True))
