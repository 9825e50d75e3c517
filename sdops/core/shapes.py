"""Arithmetic on partly known shapes, for shape functions."""

import math

from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.sizes import pinned
from sdops.core.spec import UNKNOWN, ListSpec, Shape, Size, Spec, compatible, format_shape

MAX_RANK = 64


def join(*parts: Shape) -> Shape:
    """Returns the shapes concatenated, or None if any has unknown rank."""
    joined: tuple[Size, ...] = ()
    for part in parts:
        if part is None:
            return None
        joined += part
    return joined


def element_count(shape: Shape) -> Size:
    """Returns the number of elements in an array of this shape, or None if that is unknown."""
    if shape is None:
        return None
    if None in shape:
        return 0 if 0 in shape else None
    return math.prod(size for size in shape if size is not None)


def merge(what: str, first: Shape, second: Shape) -> Shape:
    """Returns the most specific shape that agrees with both shapes. Raises if they conflict."""
    if first == second:
        return first
    if not compatible(first, second):
        raise InvalidValueError(
            f"{what} must match, got {format_shape(first)} and {format_shape(second)}"
        )
    if first is None or second is None:
        return second if first is None else first
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def covering_spec(what: str, first: Spec, second: Spec) -> Spec:
    """Returns the most specific Spec that covers both, for a value that may come from either.

    Shapes and list lengths may differ. Raises if the kinds or dtypes do.
    """
    if UNKNOWN in (first, second):
        return UNKNOWN
    if (first.kind, first.dtype) != (second.kind, second.dtype):
        raise InvalidTypeError(f"{what} must have one type, got {first} and {second}")
    shape: Shape = None
    if first.shape is not None and second.shape is not None and first.rank == second.rank:
        shape = tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True))
    if isinstance(first, ListSpec) and isinstance(second, ListSpec):
        length = first.length if first.length == second.length else None
        return ListSpec(shape, first.dtype, length, first.expandable or second.expandable)
    return type(first)(shape, first.dtype)


def broadcast(first: Shape, second: Shape) -> Shape:
    """Returns the shape that two shapes broadcast to, as far as it is known."""
    if first is None or second is None:
        return None
    if not second or (len(first) == len(second) and first == second):
        return first
    if not first:
        return second
    rank = max(len(first), len(second))
    padded = [(1,) * (rank - len(shape)) + shape for shape in (first, second)]
    sizes = []
    for a, b in zip(*padded, strict=True):
        if type(b) is int and b == 1:  # Comparing a symbolic `a` would add a needless guard.
            sizes.append(a)
            continue
        if a not in (1, None) and b not in (1, None, a):
            raise InvalidValueError(
                f"shapes {format_shape(first)} and {format_shape(second)} do not broadcast"
            )
        sizes.append(b if a == 1 or (a is None and b != 1) else a)
    return tuple(sizes)


def normalize_axis(axis: int, rank: int, what: str = "axis") -> int:
    """Returns the axis as a non-negative index. Raises if it is out of range."""
    if not -rank <= axis < rank:
        raise InvalidValueError(f"{what} {axis} is out of range for rank {rank}")
    return (axis if type(axis) is int else pinned(axis)) % rank


def slice_span(size: int, entry: slice) -> tuple[int, int]:
    """Returns the first index and the length of a slice of an axis. Sizes may be symbolic."""
    step = entry.step or 1
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def clamped(index: int | None, default: int) -> int:
        if index is None:
            return default
        return max(index + size, low) if index < 0 else min(index, high)

    start = clamped(entry.start, low if step > 0 else high)
    stop = clamped(entry.stop, high if step > 0 else low)
    return start, max(-((start - stop) // step), 0)


def with_rank(name: str, spec: Spec, rank: int) -> tuple[Size, ...]:
    """Returns the shape of an input that must have this rank. Raises if it has another rank."""
    if spec.shape is None:
        return (None,) * rank
    if len(spec.shape) != rank:
        raise InvalidValueError(
            f"{name} must have rank {rank}, got shape {format_shape(spec.shape)}"
        )
    return spec.shape


def require_min_rank(name: str, spec: Spec, rank: int) -> None:
    """Raises if the input is known to have fewer than `rank` axes."""
    if spec.shape is not None and len(spec.shape) < rank:
        raise InvalidValueError(
            f"{name} must have rank {rank} or more, got shape {format_shape(spec.shape)}"
        )


def scalar_value(name: str, spec: Spec) -> int | None:
    """Returns the integer in a scalar input, or None if the value is unknown."""
    if spec.shape:
        with_rank(name, spec, 0)
    return None if spec.value is None else spec.value.item()


def size_value(name: str, spec: Spec) -> Size:
    """Returns the non-negative integer in a scalar input, or None if the value is unknown."""
    size = scalar_value(name, spec)
    if size is not None and size < 0:
        raise InvalidValueError(f"{name} must not be negative, got {size}")
    return size


def require_few_axes(name: str, length: Size) -> None:
    """Raises if an input with one entry per axis has more than `MAX_RANK` entries.

    Call it before reading such an input, because a file may declare billions of entries.
    """
    if length is not None and length > MAX_RANK:
        raise InvalidValueError(f"{name} has {length} entries; at most {MAX_RANK} are allowed")


def vector_value(name: str, spec: Spec) -> tuple[int | None, ...] | None:
    """Returns the integers in an input with one entry per axis, with None for unknown entries.

    The result is None if even the length is unknown.
    """
    if (value := spec.value) is not None and value.ndim == 1 and len(value) <= MAX_RANK:
        return tuple(value.tolist())
    (length,) = with_rank(name, spec, 1)
    require_few_axes(name, length)
    return None if length is None else (None,) * length


def shape_value(name: str, spec: Spec) -> Shape:
    """Returns the shape in an integer vector input, as far as known. Raises on a negative size."""
    shape = vector_value(name, spec)
    for size in shape or ():
        if size is not None and size < 0:
            raise InvalidValueError(f"{name} has a negative size: {format_shape(shape)}")
    return shape
