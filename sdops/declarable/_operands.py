"""Reading the axes, shapes and counts that ops take as by-value inputs."""

from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, format_shape

INDEX_DTYPES = ("int32", "int64")


def require_single(name: str, spec: Spec) -> None:
    """The input must be a scalar or, as older graphs have it, a vector of one."""
    if spec.shape not in (None, (), (1,), (None,)):
        raise InvalidValueError(f"{name} must be a scalar, got shape {format_shape(spec.shape)}")


def single_value(name: str, spec: Spec) -> Any:
    """The one number that an input holds, if known."""
    require_single(name, spec)
    return None if spec.value is None else spec.value.item()


def as_vector(spec: Spec) -> Spec:
    """A scalar as a vector of one; anything else unchanged."""
    if spec.shape != ():
        return spec
    return Spec((1,), spec.dtype, None if spec.value is None else spec.value.reshape(1))


def distinct_axes(name: str, axes: list[int], rank: int) -> tuple[int, ...]:
    """The axes counted from the front. None may come twice."""
    normalized = tuple(shapes.normalize_axis(axis, rank) for axis in axes)
    if len(set(normalized)) < len(normalized):
        raise InvalidValueError(f"{name} names an axis twice: {axes[: rank + 1]}")
    return normalized


def with_size(shape: tuple[Size, ...], axis: int, *sizes: Size) -> tuple[Size, ...]:
    """The shape with one axis replaced by any number of them."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def common_spec(arrays: tuple[Spec, ...]) -> Spec:
    """All that is known of arrays that must have one shape."""
    shape = arrays[0].shape
    for array in arrays[1:]:
        shape = shapes.merge("the shapes of the arrays", shape, array.shape)
    return Spec(shape, arrays[0].dtype)
