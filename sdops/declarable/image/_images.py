"""What the shape functions of the image ops share."""

from sdops.core import dtypes, shapes
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, format_shape


def plane_size(size: Spec) -> tuple[Size, ...]:
    """The height and width that an input holds, as far as they are known."""
    sizes = shapes.shape_value("size", size)
    if sizes is not None and len(sizes) != 2:
        raise InvalidValueError(f"size must be [height, width], got {format_shape(sizes)}")
    return sizes or (None, None)


def require_columns(name: str, spec: Spec, rank: int, columns: int) -> tuple[Size, ...]:
    """The shape of an input that must have this rank and this last size."""
    shape = shapes.with_rank(name, spec, rank)
    if shape[-1] not in (None, columns):
        raise InvalidValueError(
            f"{name} must have a last size of {columns}, got shape {format_shape(shape)}"
        )
    return shape


def blended_dtype(x: Spec, dtype: DType | None, allowed: tuple[str, ...] = dtypes.FLOATS) -> DType:
    """The dtype of a weighted mean of `x`, unless the caller names one."""
    if dtype is not None:
        return dtypes.require("dtype", dtype, allowed)
    return x.dtype if dtypes.is_float(x.dtype) else dtypes.FLOAT32
