"""Ops that pick elements out of an array."""

from typing import Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare

_MASKS = ["begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask"]
# What stands in a NumPy subscript: an int, a slice, None or the ellipsis.
_Subscript: TypeAlias = tuple[Any, ...]


@declare(i_args=_MASKS)
def strided_slice(
    x: Spec,
    begin: IntValue,
    end: IntValue,
    strides: IntValue | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Spec:
    """NumPy's basic indexing: entry i of the subscript is `begin[i]:end[i]:strides[i]`.

    Bit i of a mask changes entry i. The first three take precedence in this order:
    `ellipsis_mask` makes it `...`, `new_axis_mask` makes it `None`, and `shrink_axis_mask` makes
    it the single index `begin[i]`. `begin_mask` and `end_mask` leave that end open.
    """
    vectors = {"begin": begin, "end": end} | ({} if strides is None else {"strides": strides})
    lengths: Shape = None
    for name, vector in vectors.items():
        shapes.vector_value(name, vector)
        lengths = shapes.merge("the lengths of begin, end and strides", lengths, vector.shape)
    if x.shape is None or lengths is None or lengths[0] is None:
        return Spec(None, x.dtype)
    known = {name: vector.value for name, vector in vectors.items() if vector.value is not None}
    placeholders: dict[str, Any] = dict.fromkeys(("begin", "end", "strides"), [1] * lengths[0])
    subscript = _subscript(
        **(placeholders | known),
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    return Spec(_sliced_shape(x.shape, subscript, exact=len(known) == len(vectors)), x.dtype)


def _subscript(begin: Any, end: Any, strides: Any, **masks: int) -> _Subscript:
    entries: list[Any] = []
    for at, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        flagged = {name for name, mask in masks.items() if mask >> at & 1}
        if "ellipsis_mask" in flagged:
            entries.append(...)
        elif "new_axis_mask" in flagged:
            entries.append(None)
        elif step == 0:
            raise InvalidValueError(f"strides must not be 0, got 0 at strides[{at}]")
        elif "shrink_axis_mask" in flagged:
            entries.append(int(start))
        else:
            start = None if "begin_mask" in flagged else int(start)
            entries.append(slice(start, None if "end_mask" in flagged else int(stop), int(step)))
    if entries.count(...) > 1:
        raise InvalidValueError(f"ellipsis_mask may have one bit, got {masks['ellipsis_mask']:#b}")
    return tuple(entries) if ... in entries else (*entries, ...)


def _sliced_shape(shape: tuple[Size, ...], subscript: _Subscript, *, exact: bool) -> list[Size]:
    """The shape of `x[subscript]`. Unless `exact`, only the kinds of its entries are trusted."""
    indexed = sum(isinstance(entry, int | slice) for entry in subscript)
    if indexed > len(shape):
        raise InvalidValueError(f"the slice indexes {indexed} axes, but x has rank {len(shape)}")
    sizes = iter(shape)
    sliced: list[Size] = []
    for entry in subscript:
        if entry is None:
            sliced.append(1)
        elif entry is ...:
            sliced += [next(sizes) for _ in range(len(shape) - indexed)]
        else:
            size = next(sizes)
            size = size if exact else None
            if isinstance(entry, slice):
                sliced.append(None if size is None else len(range(size)[entry]))
            elif size is not None and not -size <= entry < size:
                raise InvalidValueError(f"index {entry} is out of range for an axis of size {size}")
    return sliced


@strided_slice.body
def _strided_slice(x: Array, begin: Array, end: Array, strides: Array | None, **masks: int) -> Any:
    return x[_subscript(begin, end, [1] * len(begin) if strides is None else strides, **masks)]


@declare(outputs=("values", "indices"), data_dependent=True, d_args=["index_dtype"])
def unique(x: Spec, *, index_dtype: DType = dtypes.INT64) -> tuple[Spec, Spec]:
    """The distinct values of a vector in order of first appearance, and where each element is.

    `values[indices]` is x. Every NaN is distinct.
    """
    dtypes.require("index_dtype", index_dtype, ("int32", "int64"))
    (length,) = shapes.with_rank("x", x, 1)
    return Spec((length if length in (0, 1) else None,), x.dtype), Spec((length,), index_dtype)


@unique.body
def _unique(x: Array, *, index_dtype: DType, xp: Any) -> tuple[Any, Any]:
    # bfloat16 does not sort NaN to the end.
    sortable = x.astype(dtypes.working_dtype(x.dtype), copy=False)
    _, first, inverse = xp.unique(sortable, return_index=True, return_inverse=True, equal_nan=False)
    by_appearance = xp.argsort(first)
    return x[first[by_appearance]], xp.argsort(by_appearance).astype(index_dtype)[inverse]
