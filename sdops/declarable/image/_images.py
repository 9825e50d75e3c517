"""Checks and dtype rules that the image ops share."""

from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen


def height_and_width(size: Spec) -> tuple[Size, ...]:
    """Returns the (height, width) that the `size` input holds, with None where it is unknown."""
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
    """Returns the output dtype of an op that interpolates `x`.

    A `dtype` that the caller gives must be in `allowed`. The default is the dtype of `x` if that is
    a float, and otherwise float32.
    """
    if dtype is not None:
        return dtypes.require("dtype", dtype, allowed)
    return x.dtype if dtypes.is_float(x.dtype) else dtypes.FLOAT32


def check_boxes(
    images: Array, boxes: Array, box_indices: Array, *_: Array, xp: Any, **__: Any
) -> None:
    """Raises unless every box is finite and belongs to one of the images."""
    require_all(xp, "boxes", boxes, xp.isfinite(widen(boxes)), "finite")
    valid = (box_indices >= 0) & (box_indices.astype("uint64") < len(images))
    require_all(xp, "box_indices", box_indices, valid, f"in [0, {len(images)})")
