"""Functions that read the axes, shapes and counts that ops take as by-value inputs.

A by-value input is one whose contents, and not just its shape, the op's shape function reads.
"""

from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, format_shape

INDEX_DTYPES = ("int32", "int64")


def require_single(name: str, spec: Spec) -> None:
    """Raises unless the input is a scalar or, as in older graphs, a vector of length 1."""
    if spec.shape not in (None, (), (1,), (None,)):
        raise InvalidValueError(f"{name} must be a scalar, got shape {format_shape(spec.shape)}")


def single_value(name: str, spec: Spec) -> Any:
    """Returns the one number that the input must hold, or None if its value is not known."""
    require_single(name, spec)
    return None if spec.value is None else spec.value.item()


def as_vector(spec: Spec) -> Spec:
    """Returns a scalar's Spec as that of a vector of length 1, and any other Spec unchanged."""
    if spec.shape != ():
        return spec
    if spec.value is not None and not spec.holds_sizes:
        return Spec.of(spec.value.reshape(1))
    return Spec((1,), spec.dtype, None if spec.value is None else spec.value.reshape(1))


def distinct_axes(name: str, axes: list[int], rank: int) -> tuple[int, ...]:
    """Returns the axes as non-negative numbers, and raises if an axis is named twice."""
    normalized = tuple([shapes.normalize_axis(axis, rank) for axis in axes])
    if len(set(normalized)) < len(normalized):
        raise InvalidValueError(f"{name} names an axis twice: {axes[: rank + 1]}")
    return normalized


def with_size(shape: tuple[Size, ...], axis: int, *sizes: Size) -> tuple[Size, ...]:
    """Returns `shape` with the size at `axis` replaced by zero or more `sizes`."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def common_spec(arrays: tuple[Spec, ...]) -> Spec:
    """Merges the Specs of arrays that must have the same shape, and raises if the shapes differ."""
    shape = arrays[0].shape
    for array in arrays[1:]:
        shape = shapes.merge("the shapes of the arrays", shape, array.shape)
    return Spec(shape, arrays[0].dtype)
