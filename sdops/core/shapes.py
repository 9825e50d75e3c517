"""Arithmetic on partly known shapes, for shape functions."""

import math

from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import UNKNOWN, ListSpec, Shape, Size, Spec, compatible, format_shape

MAX_RANK = 64


def join(*parts: Shape) -> Shape:
    """The shapes end to end."""
    joined: tuple[Size, ...] = ()
    for part in parts:
        if part is None:
            return None
        joined += part
    return joined


def element_count(shape: Shape) -> Size:
    if shape is None:
        return None
    if None in shape:
        return 0 if 0 in shape else None
    return math.prod(size for size in shape if size is not None)


def merge(what: str, first: Shape, second: Shape) -> Shape:
    """All that is known of two shapes that must be the same."""
    if not compatible(first, second):
        raise InvalidValueError(
            f"{what} must match, got {format_shape(first)} and {format_shape(second)}"
        )
    if first is None or second is None:
        return second if first is None else first
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def either(what: str, first: Spec, second: Spec) -> Spec:
    """What holds of a value that may be the one or the other. Only their sizes may differ."""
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
    if first is None or second is None:
        return None
    if first == second:
        return first
    rank = max(len(first), len(second))
    padded = [(1,) * (rank - len(shape)) + shape for shape in (first, second)]
    sizes = []
    for a, b in zip(*padded, strict=True):
        if a not in (1, None) and b not in (1, None, a):
            raise InvalidValueError(
                f"shapes {format_shape(first)} and {format_shape(second)} do not broadcast"
            )
        sizes.append(b if a == 1 or (a is None and b != 1) else a)
    return tuple(sizes)


def normalize_axis(axis: int, rank: int, what: str = "axis") -> int:
    if not -rank <= axis < rank:
        raise InvalidValueError(f"{what} {axis} is out of range for rank {rank}")
    return axis % rank


def with_rank(name: str, spec: Spec, rank: int) -> tuple[Size, ...]:
    """The shape of an input that must have this rank."""
    if spec.shape is None:
        return (None,) * rank
    if len(spec.shape) != rank:
        raise InvalidValueError(
            f"{name} must have rank {rank}, got shape {format_shape(spec.shape)}"
        )
    return spec.shape


def require_min_rank(name: str, spec: Spec, rank: int) -> None:
    if spec.shape is not None and len(spec.shape) < rank:
        raise InvalidValueError(
            f"{name} must have rank {rank} or more, got shape {format_shape(spec.shape)}"
        )


def scalar_value(name: str, spec: Spec) -> int | None:
    """The integer that a scalar input holds, if known."""
    with_rank(name, spec, 0)
    return None if spec.value is None else int(spec.value)


def size_value(name: str, spec: Spec) -> Size:
    """The count that a scalar input holds, if known."""
    size = scalar_value(name, spec)
    if size is not None and size < 0:
        raise InvalidValueError(f"{name} must not be negative, got {size}")
    return size


def require_few_axes(name: str, length: Size) -> None:
    """Call it before reading an input with an entry per axis: a file may declare billions."""
    if length is not None and length > MAX_RANK:
        raise InvalidValueError(f"{name} has {length} entries; at most {MAX_RANK} are allowed")


def vector_value(name: str, spec: Spec) -> tuple[int | None, ...] | None:
    """The integers of a vector with one entry per axis, as far as they are known."""
    (length,) = with_rank(name, spec, 1)
    require_few_axes(name, length)
    if spec.value is not None:
        return tuple(spec.value.tolist())
    return None if length is None else (None,) * length


def shape_value(name: str, spec: Spec) -> Shape:
    """The shape that an integer vector holds, as far as it is known."""
    shape = vector_value(name, spec)
    if any(size is not None and size < 0 for size in shape or ()):
        raise InvalidValueError(f"{name} has a negative size: {format_shape(shape)}")
    return shape
