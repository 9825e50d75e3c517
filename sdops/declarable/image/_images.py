"""Checks and dtype rules that the shape functions of the image ops share."""

from sdops.core import dtypes, shapes
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, format_shape


def height_and_width(size: Spec) -> tuple[Size, ...]:
    """Return the (height, width) that the `size` input holds, with None where it is unknown."""
    sizes = shapes.shape_value("size", size)
    if sizes is not None and len(sizes) != 2:
        raise InvalidValueError(f"size must be [height, width], got {format_shape(sizes)}")
    return sizes or (None, None)


def require_rank_and_last_size(name: str, spec: Spec, rank: int, columns: int) -> tuple[Size, ...]:
    """Check that an input has this rank and a last axis of size `columns`, and return its shape."""
    shape = shapes.with_rank(name, spec, rank)
    if shape[-1] not in (None, columns):
        raise InvalidValueError(
            f"{name} must have a last size of {columns}, got shape {format_shape(shape)}"
        )
    return shape


def interpolated_dtype(
    x: Spec, dtype: DType | None, allowed: tuple[str, ...] = dtypes.FLOATS
) -> DType:
    """Return the output dtype of an op that interpolates `x`.

    A `dtype` that the caller gives must be in `allowed`. The default is the dtype of `x` if that is
    a float, and otherwise float32.
    """
    if dtype is not None:
        return dtypes.require("dtype", dtype, allowed)
    return x.dtype if dtypes.is_float(x.dtype) else dtypes.FLOAT32
