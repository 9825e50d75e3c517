"""Ops that rearrange elements, or report shapes, and compute nothing."""

import math
from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare


@declare(synonyms=["linear"])
def identity(x: Spec) -> Spec:
    """`x` itself."""
    return Spec(x.shape, x.dtype, x.value)


@identity.body
def _identity(x: Array) -> Array:
    return x


@declare(i_args=["*shape"])
def reshape(x: Spec, shape: IntValue) -> Spec:
    """The elements of `x`, in row-major order, in a new shape. One size may be -1, for the rest."""
    sizes = shapes.vector_value("shape", shape)
    if sizes is None or shape.value is None:
        return Spec(sizes, x.dtype)
    given = [size for size in sizes if size is not None and size >= 0]
    if len(sizes) - len(given) > (-1 in sizes):
        raise InvalidValueError(f"shape may have one -1 and no other negative, got {list(sizes)}")
    total, known = shapes.element_count(x.shape), math.prod(given)
    rest = None if total is None or known == 0 else total // known
    if total is not None and total != known * ((rest or 0) if -1 in sizes else 1):
        raise InvalidValueError(f"cannot reshape {format_shape(x.shape)} to {list(sizes)}")
    if -1 in sizes and known == 0:
        raise InvalidValueError(f"the -1 in {list(sizes)} could be any size")
    return Spec([rest if size == -1 else size for size in sizes], x.dtype)


@reshape.body
def _reshape(x: Array, shape: Array) -> Array:
    return x.reshape(shape.tolist())


@declare(i_args=["axis"])
def concat(*arrays: Spec, axis: IntValue | None = None) -> Spec:
    """The arrays end to end along `axis`, by default 0. Their other sizes must match."""
    dtype = arrays[0].dtype
    along = 0 if axis is None else shapes.scalar_value("axis", axis)
    known = [array.shape for array in arrays if array.shape is not None]
    if not known:
        return Spec(None, dtype)
    if along is None:
        return Spec((None,) * len(known[0]), dtype)
    along = shapes.normalize_axis(along, len(known[0]))
    rest: Any = (None,) * len(known[0])
    for shape in known:
        others = tuple(None if at == along else size for at, size in enumerate(shape))
        rest = shapes.merge(f"the sizes apart from axis {along}", rest, others)
    lengths = [length for shape in known if (length := shape[along]) is not None]
    total = sum(lengths) if len(lengths) == len(arrays) else None
    return Spec((*rest[:along], total, *rest[along + 1 :]), dtype)


@concat.body
def _concat(*arrays: Array, axis: Array | None, xp: Any) -> Any:
    return xp.concatenate(arrays, 0 if axis is None else int(axis))
