"""Ops that slice an array or gather elements from it."""

import math
from typing import Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.sizes import as_size
from sdops.core.spec import Shape, Size, Spec
from sdops.declarable._gradients import Emit, Tensor, copy_op_rule, size_along
from sdops.declarable._indices import (
    BAD_INDEX_DOC,
    as_rows,
    columns,
    element_positions,
    gather_nd_shape,
    open_grid,
    positions,
    require_coordinates,
    require_element_indices,
    require_in_range,
)
from sdops.declarable._numbered import as_scalar, flattened
from sdops.declarable._operands import with_size
from sdops.declarable.array.shape import require_broadcastable
from sdops.registry.annotations import Indices, IntValue
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait

MASKS = ["begin_mask", "ellipsis_mask", "end_mask", "new_axis_mask", "shrink_axis_mask"]
_BAD_INDEX_DOC = BAD_INDEX_DOC.format(ignored="makes it give zeros")
# A NumPy subscript, whose entries are ints, slices, None or the ellipsis.
_Subscript: TypeAlias = tuple[Any, ...]


@traits(Trait.VIEW)
@declare(i_args=MASKS)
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

    Bit i of a mask changes entry i. Three masks replace the entry, and the first that is set wins:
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
    known: dict[str, Any] = {
        name: vector.value for name, vector in vectors.items() if vector.value is not None
    }
    placeholders: dict[str, Any] = dict.fromkeys(("begin", "end", "strides"), [1] * lengths[0])
    subscript = subscript_of(
        **(placeholders | known),
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    return Spec(_sliced_shape(x.shape, subscript, exact=len(known) == len(vectors)), x.dtype)


def subscript_of(begin: Any, end: Any, strides: Any, **masks: int) -> _Subscript:
    """Returns the NumPy subscript that the inputs and masks of `strided_slice` describe.

    The subscript always has an ellipsis, so indexing with it gives an array and never a scalar.
    """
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
            entries.append(as_size(start))
        else:
            start = None if "begin_mask" in flagged else as_size(start)
            stop = None if "end_mask" in flagged else as_size(stop)
            entries.append(slice(start, stop, as_size(step)))
    if entries.count(...) > 1:
        raise InvalidValueError(f"ellipsis_mask may have one bit, got {masks['ellipsis_mask']:#b}")
    return tuple(entries) if ... in entries else (*entries, ...)


def _sliced_shape(shape: tuple[Size, ...], subscript: _Subscript, *, exact: bool) -> list[Size]:
    """Returns the shape of `x[subscript]`, for an `x` of this `shape`.

    Without `exact`, the numbers in the subscript are placeholders, so sliced sizes are unknown.
    """
    indexed = sum(entry is not None and entry is not ... for entry in subscript)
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
                sliced.append(None if size is None else shapes.slice_span(size, entry)[1])
            elif size is not None and not -size <= entry < size:
                raise InvalidValueError(f"index {entry} is out of range for an axis of size {size}")
    return sliced


@strided_slice.body
def _strided_slice(x: Array, begin: Array, end: Array, strides: Array | None, **masks: int) -> Any:
    return x[subscript_of(begin, end, [1] * len(begin) if strides is None else strides, **masks)]


@strided_slice.gradient
def _strided_slice_rule(op: Emit, grad: Tensor, x: Tensor, *bounds: Tensor, **masks: int) -> Tensor:
    return op("strided_slice_update", op("zeros_as", x), grad, *bounds, **masks)


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=MASKS)
def strided_slice_update(
    x: Spec,
    updates: Spec,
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
    """A copy of `x` with `updates` broadcast into the part that `strided_slice` would give."""
    part = strided_slice.shape_function(
        x,
        begin,
        end,
        strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    require_broadcastable(updates.shape, part.shape)
    return Spec(x.shape, x.dtype)


@strided_slice_update.body
def _strided_slice_update(x: Array, updates: Array, *bounds: Any, out: Array, **masks: Any) -> None:
    out[...] = x
    _strided_slice(out, *bounds, **masks)[...] = updates


@strided_slice_update.gradient
def _strided_update_rule(
    op: Emit, grad: Tensor, x: Tensor, updates: Tensor, *bounds: Tensor, **masks: int
) -> Any:
    by_updates = op("sum_as", op("strided_slice", grad, *bounds, **masks), updates)
    return op("strided_slice_update", grad, 0, *bounds, **masks), by_updates


@traits(Trait.VIEW)
@declare("slice")
def slice_(x: Spec, begin: IntValue, size: IntValue) -> Spec:
    """The block of `x` that starts at `begin` and has shape `size`.

    A size of -1 takes the rest of that axis.
    """
    vectors = shapes.vector_value("begin", begin), shapes.vector_value("size", size)
    lengths = {len(each) for each in (x.shape, *vectors) if each is not None}
    if len(lengths) > 1:
        raise InvalidValueError(
            f"begin and size need an entry for each axis of x, got {begin}, {size} and {x}"
        )
    if not lengths:
        return x
    unknown = (None,) * lengths.pop()
    axes = zip(*(each or unknown for each in (x.shape, *vectors)), strict=True)
    return Spec([_block_size(axis, *entries) for axis, entries in enumerate(axes)], x.dtype)


def _block_size(axis: int, length: Size, start: Size, size: Size) -> Size:
    """Checks one axis of a `slice` call, and returns its output size, or None if unknown."""
    end = (start or 0) + max(size or 0, 0)
    if (start or 0) < 0 or (size or 0) < -1 or (length is not None and end > length):
        raise InvalidValueError(
            f"begin {start} and size {size} do not fit axis {axis}, of size {length}"
        )
    if size != -1:
        return size
    return None if length is None or start is None else length - start


@slice_.body
def _slice(x: Array, begin: Array, size: Array, *, result: Any) -> Any:
    pairs = zip(begin.tolist(), result.shape, strict=True)
    return x[tuple(slice(start, start + length) for start, length in pairs)]


@slice_.gradient
def _slice_rule(op: Emit, grad: Tensor, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    before = op("to_int64", begin)
    after = op("shape_of", x) - op("shape_of", grad) - before
    return op("pad", grad, op("stack", before, after, axis=1))


@traits(Trait.MOVES)
@declare(i_args=["axis"])
def gather(
    x: Spec,
    indices: Indices,
    axis: IntValue | None = None,
    *,
    batch_dims: int = 0,
    wrap_negative: bool = False,
) -> Spec:
    """The slices of `x` at `indices` along `axis`.

    In the output's shape, the shape of `indices` replaces that axis. The first `batch_dims` axes of
    x and of `indices` are a shared batch, whose members each have their own indices; a negative
    `batch_dims` counts from the rank of `indices`. `axis` is by default the first after the batch.
    An index that is out of range is an error. Negative indices are out of range, unless
    `wrap_negative` counts them from the end.
    """
    along = None if axis is None else shapes.scalar_value("axis", axis)
    if x.shape is None or indices.shape is None:
        return Spec(None, x.dtype)
    shapes.require_min_rank("x", x, 1)
    batch, along = _gather_axes(len(x.shape), len(indices.shape), along, batch_dims)
    members = shapes.merge("the batches of x and indices", x.shape[:batch], indices.shape[:batch])
    shape = with_size(x.shape, along, *indices.shape[batch:])
    if axis is not None and axis.value is None:
        return Spec((None,) * len(shape), x.dtype)
    return Spec(shapes.join(members, shape[batch:]), x.dtype)


def _gather_axes(rank: int, index_rank: int, axis: Any, batch_dims: int) -> tuple[int, int]:
    """Returns the number of batch axes and the axis to gather along, both non-negative."""
    if abs(batch_dims) > index_rank:
        raise InvalidValueError(
            f"batch_dims {batch_dims} is too many for rank {index_rank} indices"
        )
    batch = batch_dims + index_rank if batch_dims < 0 else batch_dims
    along = shapes.normalize_axis(batch if axis is None else as_size(axis), rank)
    if along < batch:
        raise InvalidValueError(f"axis {along} is one of the {batch} batch axes")
    return batch, along


@gather.check
def _check_gather(
    x: Array, indices: Array, axis: Array | None, *, batch_dims: int, wrap_negative: bool, xp: Any
) -> None:
    length = x.shape[_gather_axes(x.ndim, indices.ndim, axis, batch_dims)[1]]
    require_in_range(xp, "indices", indices, length, wrap_negative)


@gather.body
def _gather(
    x: Array,
    indices: Array,
    axis: Array | None,
    *,
    batch_dims: int,
    wrap_negative: bool,
    xp: Any,
    result: Spec,
) -> Any:
    batch, along = _gather_axes(x.ndim, indices.ndim, axis, batch_dims)
    indices = indices.astype(dtypes.INT64, copy=False)
    if batch == 0:
        return xp.take(x, indices, along)
    count = math.prod(x.shape[:batch])
    members = x.reshape(count, math.prod(x.shape[batch:along]), *x.shape[along:])
    rows = indices.reshape(count, math.prod(indices.shape[batch:]))
    return members[xp.arange(count)[:, None], :, rows].swapaxes(1, 2).reshape(result.shape)


@gather.gradient
def _gather_rule(
    op: Emit, grad: Tensor, x: Tensor, indices: Tensor, axis: Tensor | None, **options: Any
) -> Any:
    if options["batch_dims"] or not (axis is None or axis.spec.value == 0):
        return copy_op_rule("gather")(op, grad, x, indices, axis, **options)
    # The op gathered whole rows, as from an embedding table, so sum the gradient by row.
    count = size_along(op, x, 0)
    rows = op("mod", op("to_int64", indices), count) if options["wrap_negative"] else indices
    return op("unsorted_segment_sum", grad, rows, count)


def _take_rows(rows: Array, ids: Array, ignore_bad_indices: bool, xp: Any) -> Any:
    """Returns `rows[ids]`. With `ignore_bad_indices`, an id of -1 gives a row of zeros."""
    if not ignore_bad_indices:
        return rows.take(ids, 0)
    if len(rows) == 0:
        return dtypes.zeros(xp, (len(ids), rows.shape[1]), rows.dtype)
    taken = rows.take(ids, 0)
    taken[ids < 0] = dtypes.zero(rows.dtype)
    return taken


@traits(Trait.MOVES)
@declare(
    doc=f"""The slices of `x` whose coordinates are the vectors along the last axis of `indices`.

    The first `batch_dims` axes of x and of `indices` are one batch, and the coordinates are those
    of the axes after it.

    {_BAD_INDEX_DOC}""",
    b_args=["_"],
)
def gather_nd(
    x: Spec,
    indices: Indices,
    *,
    batch_dims: int = 0,
    wrap_negative: bool = False,
    ignore_bad_indices: bool = False,
) -> Spec:
    if batch_dims < 0:
        raise InvalidValueError(f"batch_dims must not be negative, got {batch_dims}")
    return Spec(gather_nd_shape("x", x.shape, indices, batch_dims), x.dtype)


@gather_nd.check
def _check_gather_nd(x: Array, indices: Array, *, batch_dims: int, xp: Any, **policy: bool) -> None:
    if not policy["ignore_bad_indices"]:
        sizes = x.shape[batch_dims : batch_dims + indices.shape[-1]]
        require_coordinates(xp, "indices", indices, sizes, policy["wrap_negative"])


@gather_nd.body
def _gather_nd(
    x: Array, indices: Array, *, batch_dims: int, xp: Any, result: Spec, **policy: bool
) -> Any:
    picks = indices.shape[:-1]
    members = open_grid(xp, picks[:batch_dims] + (1,) * (len(picks) - batch_dims))[:batch_dims]
    depth = batch_dims + indices.shape[-1]
    ids = positions(xp, members + columns(indices), x.shape[:depth], picks, **policy)
    taken = _take_rows(as_rows(x, depth), ids, policy["ignore_bad_indices"], xp)
    return taken.reshape(result.shape)


@traits(Trait.MOVES)
@declare(
    doc=f"""The elements of `x` that `indices` picks along `axis`, as in `np.take_along_axis`.

    So along axis 0, `output[i, j] = x[indices[i, j], j]`. `indices` has x's rank, and is no larger
    on the other axes.

    {_BAD_INDEX_DOC}"""
)
def gather_elements(
    x: Spec,
    indices: Indices,
    *,
    axis: int = 0,
    wrap_negative: bool = False,
    ignore_bad_indices: bool = False,
) -> Spec:
    require_element_indices("x", x, indices, axis)
    if indices.shape is None:
        return Spec(x.shape and (None,) * len(x.shape), x.dtype)
    return Spec(indices.shape, x.dtype)


@gather_elements.check
def _check_gather_elements(x: Array, indices: Array, *, axis: int, xp: Any, **policy: bool) -> None:
    if not policy["ignore_bad_indices"]:
        require_in_range(xp, "indices", indices, x.shape[axis], policy["wrap_negative"])


@gather_elements.body
def _gather_elements(x: Array, indices: Array, *, axis: int, xp: Any, **policy: bool) -> Any:
    ids = element_positions(xp, x, indices, axis, **policy)
    taken = _take_rows(as_rows(x, x.ndim), ids, policy["ignore_bad_indices"], xp)
    return taken.reshape(indices.shape)


gather_nd.gradient(copy_op_rule("gather_nd"))
gather_elements.gradient(copy_op_rule("gather_elements"))


def equal_parts(numbers: tuple[int, ...], count: int) -> list[list[int]]:
    """Splits the numbered bounds of a slice into `count` vectors of one length."""
    length, rest = divmod(len(numbers), count)
    if rest:
        raise InvalidValueError(f"the bounds must make {count} equal lists, got {list(numbers)}")
    return [list(numbers[at * length : (at + 1) * length]) for at in range(count)]


@numbered_form(strided_slice, i_args=[*MASKS, "*bounds"])
def _strided_slice_by_number(
    op: Emit,
    x: Tensor,
    begin: Tensor = None,
    end: Tensor = None,
    strides: Tensor = None,
    *,
    bounds: tuple[int, ...] = (),
    new_axis_mask: int = 0,
    ellipsis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    """`bounds` holds all of begin, then of end, then of strides. Slicing a scalar gives nothing."""
    vectors = equal_parts(bounds, 3)
    if begin is not None or not bounds:
        vectors = [flattened(op, each) for each in (begin, end, strides)]
    is_indexed = bool(bounds) or (begin is not None and begin.shape != (0,))
    if x.shape == () and is_indexed and not (new_axis_mask or ellipsis_mask):
        return op("strided_slice", op("create", [0], dtype=x.dtype), [0], [0])
    return op(
        "strided_slice",
        x,
        *vectors,
        new_axis_mask=new_axis_mask,
        ellipsis_mask=ellipsis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


@numbered_form(slice_, i_args=["*bounds"])
def _slice_by_number(
    op: Emit, x: Tensor, begin: Tensor = None, size: Tensor = None, *, bounds: tuple[int, ...] = ()
) -> Any:
    """Without those inputs, `bounds` holds all of begin and then all of size."""
    if begin is None and size is None:
        return op("slice", x, *equal_parts(bounds[: x.spec.rank and 2 * x.spec.rank], 2))
    return op("slice", x, flattened(op, begin), flattened(op, size))


@numbered_form(gather, i_args=["axis", "*chosen"], b_args=["_"])
def _gather_by_number(
    op: Emit,
    x: Tensor,
    indices: Tensor = None,
    axis: Tensor = None,
    *,
    chosen: tuple[int, ...] = (),
) -> Any:
    """Without `indices`, they are the numbers after the axis. A single one removes the axis."""
    if indices is None and chosen:
        indices = list(chosen) if chosen[1:] else chosen[0]
    return op("gather", x, indices, as_scalar(op, axis))
