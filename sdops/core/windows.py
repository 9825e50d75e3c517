"""The geometry of sliding windows, for convolution and pooling in any number of axes."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, cast

from sdops.core.errors import InvalidValueError
from sdops.core.sizes import larger, same, smaller
from sdops.core.spec import Size

Padding: TypeAlias = Literal["valid", "same", "same_lower"]
Sizes: TypeAlias = tuple[Size, ...]
_Entry = TypeVar("_Entry", int, Size)


class Slide(NamedTuple):
    """The placement of sliding windows along one axis of `size` elements.

    There are `windows` windows, each with `kernel` taps (kernel positions). `before` and `after`
    are the amounts of padding at the two ends.
    """

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    windows: int

    @property
    def is_identity(self) -> bool:
        """True if each window is exactly the input element at the same position."""
        return self.kernel == self.stride == 1 and same(self.before, 0) and same(self.after, 0)

    @property
    def padded_size(self) -> int:
        """Returns the length of the axis when padded just enough to hold every window.

        That is from the start of the padding to the end of the last window or of the array,
        whichever is later.
        """
        reach = (self.windows - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        size: int = larger(reach, self.before + self.size)
        return size

    def taps(self) -> Iterator[tuple[int, slice, slice]]:
        """Yields `(tap, windows, elements)` for each tap that is not always in the padding.

        `windows` slices the windows in which the tap is inside the array, and `elements` slices the
        array elements that it reads in them.
        """
        offsets = (self.before, self.stride, self.windows, self.dilation, self.kernel)
        return _in_range_slices(self.size, *offsets)

    def spans(self) -> Iterator[tuple[int, slice, slice]]:
        """Yields `(window, taps, elements)` for each window that is not all padding.

        `taps` slices the window's taps that are inside the array, and `elements` slices the array
        elements that they read.
        """
        offsets = (self.before, self.dilation, self.kernel, self.stride, self.windows)
        return _in_range_slices(self.size, *offsets)


def _in_range_slices(
    size: int, before: int, inner_step: int, inners: int, outer_step: int, outers: int
) -> Iterator[tuple[int, slice, slice]]:
    """Yields each outer index with the slices of its in-range inner indices and their positions.

    A position is `outer * outer_step + inner * inner_step - before`, and is in range if it is in
    `range(size)`. An outer index with no position in range is skipped.
    """
    lowest = max(0, -(((inners - 1) * inner_step - before) // outer_step))
    for outer in range(lowest, min(outers, (size - 1 + before) // outer_step + 1)):
        offset = outer * outer_step - before
        first = max(0, -(offset // inner_step))
        last = min(inners - 1, (size - 1 - offset) // inner_step)
        if first <= last:
            met = slice(offset + first * inner_step, offset + last * inner_step + 1, inner_step)
            yield outer, slice(first, last + 1), met


def per_axis(name: str, values: Sequence[_Entry], rank: int, least: int = 1) -> tuple[_Entry, ...]:
    """Returns one value for each of `rank` axes, repeating a single value.

    Raises if the number of values is wrong, or if a known value is below `least`.
    """
    if len(values) not in (1, rank):
        raise InvalidValueError(
            f"{name} must have one entry or one for each of {rank} axes, got {list(values)}"
        )
    if any(each is not None and each < least for each in values):
        raise InvalidValueError(f"{name} must be at least {least}, got {list(values)}")
    return tuple(values) * rank if len(values) == 1 else tuple(values)


class Window:
    """The validated geometry of a sliding window. Kernel sizes and strides may be unknown.

    With "valid" padding, `pads` gives the amounts: one for all ends, one per axis, or a (before,
    after) pair per axis, flattened. "same" and "same_lower" pad so that there are `ceil(size /
    stride)` windows, and put an odd element of padding after or before the array respectively.
    `ceil_mode` adds a last window that overhangs the padding, if it starts before the array ends.
    """

    def __init__(
        self,
        kernel: Sizes,
        strides: Sizes,
        dilations: tuple[int, ...],
        padding: Padding,
        pads: tuple[int, ...],
        ceil_mode: bool = False,
    ) -> None:
        rank = len(kernel)
        self.kernel = per_axis("the kernel's sizes", kernel, rank)
        self.strides = per_axis("strides", strides, rank)
        self.dilations = per_axis("dilations", dilations, rank)
        self.padding = padding
        self.ceil_mode = ceil_mode
        if len(pads) not in (1, rank, 2 * rank) or min(pads) < 0:
            raise InvalidValueError(
                f"pads must be 1, {rank} or {2 * rank} numbers, none negative, got {list(pads)}"
            )
        if padding != "valid" and any(pads):
            raise InvalidValueError(f"padding {padding!r} takes no pads, got {list(pads)}")
        if len(pads) == 2 * rank:
            self.pads = tuple(zip(pads[::2], pads[1::2], strict=True))
        else:
            self.pads = tuple((each, each) for each in per_axis("pads", pads, rank, least=0))

    def counts(self, sizes: Sizes) -> Sizes:
        """Returns the number of windows along each axis, with None where it is unknown."""
        return tuple(self._count(axis, size) for axis, size in enumerate(sizes))

    def slides(self, sizes: Sequence[int]) -> tuple[Slide, ...]:
        """Returns the Slide for each axis of an input. The kernel and strides must be known."""
        return tuple(self._slide(axis, size) for axis, size in enumerate(sizes))

    def transposed_sizes(self, counts: Sizes, extra: tuple[int, ...]) -> Sizes:
        """Returns the input sizes that give these window counts, as for a transposed convolution.

        With "valid" padding, each axis has `extra` more elements after its last window.
        """
        sizes: list[Size] = []
        for axis, count in enumerate(counts):
            stride, extent = self.strides[axis], self._extent(axis)
            if count is None or stride is None or (extent is None and self.padding == "valid"):
                sizes.append(None)
            elif extent is None or self.padding != "valid":
                sizes.append(count * stride)
            else:
                size = (count - 1) * stride + extent + extra[axis] - sum(self.pads[axis])
                if size < 0 and count:
                    raise InvalidValueError(f"pads {list(self.pads[axis])} leave a size of {size}")
                sizes.append(max(size, 0))
        return tuple(sizes)

    def _extent(self, axis: int) -> Size:
        """Returns the number of elements that a dilated window spans, or None if unknown."""
        kernel = self.kernel[axis]
        return None if kernel is None else (kernel - 1) * self.dilations[axis] + 1

    def _count(self, axis: int, size: Size) -> Size:
        """Returns the number of windows along an axis of this size, or None if unknown."""
        stride, extent = self.strides[axis], self._extent(axis)
        if size is None or stride is None:
            return None
        if self.padding != "valid":
            return -(-size // stride)
        if extent is None:
            return None
        before, after = self.pads[axis]
        room = before + size + after - extent
        # A slightly short axis gives no windows and no error, since it may be a chunk of a stream.
        if room <= -2 * stride:
            raise InvalidValueError(
                f"a window that spans {extent} does not fit an axis of size {size}"
                + (f" with pads {[before, after]}" if before or after else "")
            )
        count = room // stride + 1
        if self.ceil_mode:
            starts = -(-(before + size) // stride)
            count = larger(count, smaller(-(-room // stride) + 1, starts))
        return max(count, 0)

    def _slide(self, axis: int, size: int) -> Slide:
        """Returns the Slide for one axis, with "same" padding resolved to amounts."""
        known = (self.kernel[axis], self.strides[axis], self._extent(axis), self._count(axis, size))
        kernel, stride, extent, count = cast(tuple[int, int, int, int], known)
        before, after = self.pads[axis]
        if self.padding != "valid":
            total = larger((count - 1) * stride + extent - size, 0)
            before = (total + (self.padding == "same_lower")) // 2
            after = total - before
        return Slide(size, kernel, stride, self.dilations[axis], before, after, count)


def channels_last(rank: int, channels_first: bool) -> list[int]:
    """Returns the permutation of an image's axes that puts its channels last."""
    return [0, *range(2, rank), 1] if channels_first else list(range(rank))


def pooling_window(
    rank: int, kernel: Sizes, strides: Sizes, channels_first: bool, **geometry: Any
) -> tuple[slice, Window]:
    """Returns the slice of axes that the window slides along, and the `Window`."""
    if len(kernel) == rank:
        return slice(0, rank), Window(kernel, strides, **geometry)
    first = 2 if channels_first else 1
    window = Window(per_axis("kernel", kernel, rank - 2), strides, **geometry)
    return slice(first, first + rank - 2), window


def pooling_slides(
    shape: Sequence[int], kernel: Sizes, strides: Sizes, **arguments: Any
) -> dict[int, Slide]:
    """Returns the `Slide` of each pooled axis, keyed by axis, leaving out those that do nothing."""
    axes, window = pooling_window(len(shape), kernel, strides, **arguments)
    slides = enumerate(window.slides(shape[axes]), axes.start)
    return {axis: slide for axis, slide in slides if not slide.is_identity}
