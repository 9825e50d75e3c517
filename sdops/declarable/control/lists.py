"""Ops on lists of arrays. Callers pass and get Python lists, in which None is an unset entry.

No op changes a list in place: an op that writes returns a new list. An unset entry reads as zeros,
if the list, the call's `element_shape` or the other entries determine its shape.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.containers import ArrayList, require_length
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import ListSpec, Shape, Size, Spec, format_shape
from sdops.declarable._gradients import Emit, Tensor, flat
from sdops.declarable._operands import INDEX_DTYPES, single_value, with_size
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait

List: TypeAlias = Annotated[ListSpec, Input(kind="list")]
_ListOrNew: TypeAlias = Annotated[ListSpec | None, Input(kind="list", optional=True)]


def _partial_shape(given: Spec | None) -> Shape:
    """Decodes an `element_shape` input: -1 is an unknown size, and a scalar -1 an unknown rank."""
    if given is None or given.shape is None:
        return None
    if given.shape == ():
        if given.value is not None and given.value != -1:
            raise InvalidValueError(f"a scalar element_shape must be -1, got {given.value}")
        return None
    sizes = shapes.vector_value("element_shape", given)
    return None if sizes is None else tuple(None if size == -1 else size for size in sizes)


def _entry_shape(entries: ListSpec, given: Spec | None) -> Shape:
    """Returns the shape of the list's entries, merged with the `element_shape` input `given`."""
    what = "element_shape and the shape of the list's entries"
    return Spec(shapes.merge(what, _partial_shape(given), entries.shape), entries.dtype).shape


def _require_index(index: int, length: Size) -> None:
    """Raises if `index` is negative, or is past the end of a list whose `length` is known."""
    if index < 0 or (length is not None and index >= length):
        known = "" if length is None else f" for a list of {length}"
        raise InvalidValueError(f"index {index} is out of range{known}")


def _spec_after_write(
    entries: ListSpec | None, entry: Spec, indices: Sequence[int] | None, expand: bool = False
) -> ListSpec:
    """Checks a write of arrays like `entry` at `indices`, and returns the resulting list's Spec.

    `entries` is None for a new list, and `indices` is None if they are not known.
    """
    if entries is None:
        entries = ListSpec(None, entry.dtype, 0)
    shapes.merge("the shapes of the list's entries and of the new", entries.shape, entry.shape)
    grows = expand or entries.expandable
    for index in (min(indices), max(indices)) if indices else ():
        _require_index(index, None if grows else entries.length)
    if not grows:
        return entries
    length = None
    if indices is not None and entries.length is not None:
        length = max(entries.length, max(indices, default=-1) + 1)
    return ListSpec(entries.shape, entries.dtype, length, entries.expandable)


def _with_entries(
    entries: ArrayList | None, dtype: DType, new: Iterable[tuple[int, Array]]
) -> ArrayList:
    """Returns a copy of the list, or a new list if it is None, with each (index, array) set."""
    return (ArrayList(dtype) if entries is None else entries).with_entries(new)


def slices(x: Array) -> Iterable[Array]:
    """Returns the slices of `x` along its first axis, after checking that a list can hold them."""
    require_length(len(x))
    # With the ellipsis, a slice of a vector is a 0-d array and not a scalar.
    return (x[index, ...] for index in range(len(x)))


def split_rows(x: Array, lengths: Array) -> list[Array]:
    """Returns consecutive parts of `x`, with these numbers of rows."""
    bounds = itertools.pairwise(itertools.accumulate(lengths.tolist(), initial=0))
    return [x[start:end] for start, end in bounds]


def _zeros_for_unset(
    entries: ArrayList, shape: Shape, what: str, xp: Any, leading: Size = None
) -> Any:
    """Returns the zeros that an unset entry reads as. `leading`, if given, is their first size.

    Sizes that `shape` leaves unknown come from the entries that are set. If a size is still
    unknown, it raises an error whose message starts with `what`.
    """
    start = 0 if leading is None else 1
    if shape is not None:
        shape = shape[start:]
    if shape is None or None in shape:
        for _, each in entries.entries():
            shape = shapes.merge("the shapes of the list's entries", shape, each.shape[start:])
    if shape is None or None in shape:
        raise InvalidValueError(f"{what}, and its shape is only known as {format_shape(shape)}")
    return dtypes.zeros(xp, (leading,) * start + shape, entries.dtype)


def _stack_entries(entries: ArrayList, indices: Sequence[int] | None, shape: Shape, xp: Any) -> Any:
    """Stacks the entries at `indices` along a new first axis, with zeros for unset entries.

    If `indices` is None, the whole list is stacked, and only the entries that are set are visited.
    """
    if indices is None:
        count, arrays = entries.length, dict(entries.entries())
    else:
        found = enumerate(map(entries.get, indices))
        count, arrays = len(indices), {at: each for at, each in found if each is not None}
    for each in {each.shape for each in arrays.values()}:
        shape = shapes.merge("the shapes of the entries", shape, each)
    if arrays and len(arrays) == count:
        return xp.stack([arrays[at] for at in range(count)])
    zeros = _zeros_for_unset(entries, shape, "no entry to stack is set", xp)
    stacked = dtypes.zeros(xp, (count, *zeros.shape), entries.dtype)
    for at, each in arrays.items():
        stacked[at] = each
    return stacked


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["size", "expandable"], d_args=["dtype"])
def create_list(
    size: IntValue | None = None,
    element_shape: IntValue | None = None,
    *,
    dtype: DType = dtypes.FLOAT32,
    expandable: bool = True,
) -> Spec:
    """A list of `size` unset entries. By default the list is empty.

    Its entries must fit `element_shape`, in which -1 is any size; a scalar -1 is any shape. Unless
    the list is `expandable`, a write past its end is an error.
    """
    length = 0 if size is None else shapes.size_value("size", size)
    return ListSpec(_partial_shape(element_shape), dtype, length, expandable)


@create_list.body
def _create_list(*_: Any, result: ListSpec, **__: Any) -> ArrayList:
    return ArrayList(result.dtype, result.shape, result.length or 0, result.expandable)


@traits(Trait.STORAGE_DTYPES)
@declare
def clone_list(entries: List) -> Spec:
    """A list with the same entries."""
    return entries


@clone_list.body
def _clone_list(entries: ArrayList) -> ArrayList:
    return entries


@traits(Trait.STORAGE_DTYPES)
@declare(d_args=["dtype"])
def size_list(entries: List, *, dtype: DType = dtypes.INT32) -> Spec:
    """The length of a list."""
    return Spec((), dtypes.require("dtype", dtype, INDEX_DTYPES), entries.length)


@traits(Trait.STORAGE_DTYPES)
@declare(d_args=["dtype"])
def shape_list(entries: List, *, dtype: DType = dtypes.INT64) -> Spec:
    """The `element_shape` that a list was made with, as `create_list` takes it."""
    dtypes.require("dtype", dtype, INDEX_DTYPES)
    return Spec(None if entries.shape is None else (len(entries.shape),), dtype)


@size_list.body
def _size_list(entries: ArrayList, *, dtype: DType, xp: Any) -> Any:
    return xp.asarray(entries.length, dtype)


@shape_list.body
def _shape_list(entries: ArrayList, *, dtype: DType, xp: Any) -> Any:
    shape = entries.element_shape
    return xp.asarray(-1 if shape is None else [-1 if n is None else n for n in shape], dtype)


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["size"])
def resize_list(entries: List, size: IntValue) -> Spec:
    """The list truncated to `size` entries, or extended to that length with unset entries."""
    length = shapes.size_value("size", size)
    return ListSpec(entries.shape, entries.dtype, length, entries.expandable)


@resize_list.body
def _resize_list(entries: ArrayList, size: Array) -> ArrayList:
    return entries.resized(int(size))


@traits(Trait.STORAGE_DTYPES)
@declare
def join_lists(first: List, second: List) -> Spec:
    """The entries of one list, and then those of another."""
    shape = shapes.covering_spec("the lists", first, second).shape
    length = None if first.length is None or second.length is None else first.length + second.length
    return ListSpec(shape, first.dtype, length, first.expandable)


@join_lists.body
def _join_lists(first: ArrayList, second: ArrayList, *, result: ListSpec) -> ArrayList:
    longer = replace(first, element_shape=result.shape, length=first.length + second.length)
    return longer.with_entries((first.length + index, each) for index, each in second.entries())


@traits(Trait.STORAGE_DTYPES)
@declare
def zeros_as_list(entries: List) -> Spec:
    """The list with zeros in place of each entry that is set."""
    return entries


@zeros_as_list.body
def _zeros_as_list(entries: ArrayList, *, xp: Any) -> ArrayList:
    return entries.map(lambda each: dtypes.zeros(xp, each.shape, each.dtype))


@declare
def add_lists(first: List, second: List) -> Spec:
    """The sums of two lists, entry by entry. An entry that is unset adds nothing."""
    shapes.covering_spec("the lists", first, second)
    dtypes.require("first", first.dtype, dtypes.NUMBERS)
    shape = shapes.merge("the shapes of the lists' entries", first.shape, second.shape)
    (length,) = shapes.merge("the lengths of the lists", (first.length,), (second.length,)) or ()
    return ListSpec(shape, first.dtype, length, first.expandable)


@add_lists.body
def _add_lists(first: ArrayList, second: ArrayList, *, result: ListSpec, xp: Any) -> ArrayList:
    def total(index: int, each: Array) -> Any:
        other = first.get(index)
        if other is None:
            return each
        shapes.merge(f"the shapes of entry {index}", other.shape, each.shape)
        return xp.asarray(other + each)

    sums = ((index, total(index, each)) for index, each in second.entries())
    return replace(first, element_shape=result.shape).with_entries(sums)


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["index"])
def write_list(entries: List, x: Spec, index: IntValue, *, expand: bool = False) -> Spec:
    """The list with entry `index` set to `x`.

    With `expand`, the list grows to hold the entry even if it is not expandable.
    """
    at = single_value("index", index)
    return _spec_after_write(entries, x, None if at is None else [at], expand)


@write_list.body
def _write_list(entries: ArrayList, x: Array, index: Array, **_: bool) -> ArrayList:
    return entries.with_entries([(index.item(), x)])


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["index"])
def read_list(entries: List, index: IntValue, *, element_shape: IntValue | None = None) -> Spec:
    """Entry `index` of a list. An unset entry reads as zeros, if its shape can be determined."""
    if (at := single_value("index", index)) is not None:
        _require_index(at, entries.length)
    return Spec(_entry_shape(entries, element_shape), entries.dtype)


@read_list.body
def _read_list(entries: ArrayList, index: Array, *, result: Spec, xp: Any, **_: Any) -> Any:
    entry = entries.get(index.item())
    if entry is None:
        return _zeros_for_unset(entries, result.shape, f"entry {index.item()} is unset", xp)
    shapes.merge("element_shape and the shape of the entry", result.shape, entry.shape)
    return entry


@traits(Trait.STORAGE_DTYPES)
@declare
def stack_list(entries: List, *, element_shape: IntValue | None = None) -> Spec:
    """The entries of a list, which must have one shape, along a new first axis."""
    shape = _entry_shape(entries, element_shape)
    return Spec(shapes.join((entries.length,), shape), entries.dtype)


@stack_list.body
def _stack_list(entries: ArrayList, *, result: Spec, xp: Any, **_: Any) -> Any:
    return _stack_entries(entries, None, result.shape and result.shape[1:], xp)


@traits(Trait.STORAGE_DTYPES)
@declare(synonyms=["pick_list"], i_args=["*indices"])
def gather_list(entries: List, indices: IntValue, *, element_shape: IntValue | None = None) -> Spec:
    """The entries at a vector of `indices`, which must have one shape, along a new first axis."""
    count = shapes.with_rank("indices", indices, 1)
    if indices.value is not None and indices.value.size:
        for index in (indices.value.min(), indices.value.max()):
            _require_index(int(index), entries.length)
    return Spec(shapes.join(count, _entry_shape(entries, element_shape)), entries.dtype)


@gather_list.body
def _gather_list(entries: ArrayList, indices: Array, *, result: Spec, xp: Any, **_: Any) -> Any:
    return _stack_entries(entries, indices.tolist(), result.shape and result.shape[1:], xp)


@traits(Trait.STORAGE_DTYPES)
@declare(outputs=("output", "lengths"))
def concat_list(
    entries: List, *, element_shape: IntValue | None = None, unset_lengths: IntValue | None = None
) -> tuple[Spec, Spec]:
    """The entries of a list end to end along their first axis, and the length of each.

    The first size in `element_shape` applies only to unset entries. If that size is not known,
    `unset_lengths[i]` is the length of entry i when that entry is unset.
    """
    if unset_lengths is not None:
        shapes.with_rank("unset_lengths", unset_lengths, 1)
    shape = _entry_shape(entries, element_shape)
    shapes.require_min_rank("an entry", Spec(shape, entries.dtype), 1)
    joined = None if shape is None else with_size(shape, 0, None)
    return Spec(joined, entries.dtype), Spec((entries.length,), dtypes.INT64)


@concat_list.body
def _concat_list(
    entries: ArrayList, *, element_shape: Array | None, unset_lengths: Array | None, xp: Any
) -> Any:
    shape = _entry_shape(entries.spec, None if element_shape is None else Spec.of(element_shape))
    rest = None if shape is None else shape[1:]
    parts = []
    for index in range(entries.length):
        part = entries.get(index)
        if part is None:
            leading = None if shape is None else shape[0]
            if leading is None and unset_lengths is not None and index < len(unset_lengths):
                leading = int(unset_lengths[index])
            part = _zeros_for_unset(entries, shape, f"entry {index} is unset", xp, leading)
        shapes.require_min_rank(f"entry {index}", Spec.of(part), 1)
        rest = shapes.merge("the later sizes of the entries", rest, part.shape[1:])
        parts.append(part)
    lengths = xp.asarray([len(part) for part in parts], dtypes.INT64)
    if not parts:
        return _zeros_for_unset(entries, shape, "the list is empty", xp, leading=0), lengths
    return xp.concatenate(parts), lengths


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["axis"])
def unstack_list(entries: _ListOrNew, x: Spec, *, axis: int) -> Spec:
    """The list, or a new one if there is none, with entry i set to slice i of `x` along `axis`."""
    if x.shape is None:
        return _spec_after_write(entries, x, None)
    axis = shapes.normalize_axis(axis, len(x.shape))
    count = x.shape[axis]
    last = None if count is None else [count - 1] if count else []
    return _spec_after_write(entries, Spec(with_size(x.shape, axis), x.dtype), last)


@unstack_list.body
def _unstack_list(entries: ArrayList | None, x: Array, *, axis: int, xp: Any) -> ArrayList:
    return _with_entries(entries, x.dtype, enumerate(slices(xp.moveaxis(x, axis, 0))))


@traits(Trait.STORAGE_DTYPES)
@declare
def scatter_list(entries: _ListOrNew, x: Spec, indices: IntValue, *, expand: bool = False) -> Spec:
    """The list, or a new one, with entry `indices[i]` set to `x[i]`. The last duplicate wins.

    With `expand`, the list grows to hold the entries even if it is not expandable.
    """
    shapes.require_min_rank("x", x, 1)
    count = shapes.with_rank("indices", indices, 1)
    shapes.merge("the lengths of x and indices", x.shape and x.shape[:1], count)
    known = None if indices.value is None else indices.value.tolist()
    return _spec_after_write(entries, Spec(x.shape and x.shape[1:], x.dtype), known, expand)


@scatter_list.body
def _scatter_list(entries: ArrayList | None, x: Array, indices: Array, **_: bool) -> ArrayList:
    return _with_entries(entries, x.dtype, zip(indices.tolist(), slices(x), strict=True))


@traits(Trait.STORAGE_DTYPES)
@declare
def split_list(entries: _ListOrNew, x: Spec, lengths: IntValue) -> Spec:
    """The list, or a new one, with entry i set to the next `lengths[i]` rows of `x`."""
    shapes.require_min_rank("x", x, 1)
    (count,) = shapes.with_rank("lengths", lengths, 1)
    if lengths.value is not None:
        sizes = lengths.value.tolist()
        if min(sizes, default=0) < 0:
            raise InvalidValueError(f"lengths must not be negative, got {min(sizes)}")
        shapes.merge("the rows of x and the sum of lengths", x.shape and x.shape[:1], (sum(sizes),))
    last = None if count is None else [count - 1] if count else []
    return _spec_after_write(entries, Spec(x.shape and with_size(x.shape, 0, None), x.dtype), last)


@split_list.body
def _split_list(entries: ArrayList | None, x: Array, lengths: Array) -> ArrayList:
    parts = split_rows(x, lengths)
    if entries is not None:
        for shape in {part.shape for part in parts}:
            _spec_after_write(entries.spec, Spec(shape, x.dtype), None)
    return _with_entries(entries, x.dtype, enumerate(parts))


@numbered_form(create_list, i_args=["length", "expandable"], d_args=["dtype"])
def _create_by_number(
    op: Emit, size: Tensor = None, element_shape: Tensor = None, *, length: int | None = None
) -> Any:
    """If `i_args` give the length, the input `size` is not read."""
    return op("create_list", size if length is None else length, element_shape)


@numbered_form(write_list, i_args=["index"])
def _write_by_number(
    op: Emit, entries: Tensor, x: Tensor, index: Tensor = None, *later: Tensor
) -> Any:
    """Of more than three inputs, the last two are `x` and `index`."""
    return op("write_list", entries, *(x, index, *later)[-2:])


@numbered_form(gather_list, i_args=["*indices"])
def _gather_by_number(op: Emit, entries: Tensor, indices: Tensor) -> Any:
    """The indices may be a row or a column."""
    return op("gather_list", entries, flat(op, indices) if indices.spec.rank == 2 else indices)


@numbered_form(scatter_list)
def _scatter_by_number(
    op: Emit, entries: Tensor = None, indices: Tensor = None, x: Tensor = None
) -> Any:
    """The indices come before `x`, and may be a row or a column."""
    is_matrix = indices is not None and indices.spec.rank == 2
    return op("scatter_list", entries, x, flat(op, indices) if is_matrix else indices)


@numbered_form(split_list)
def _split_by_number(
    op: Emit, entries: Tensor = None, x: Tensor = None, lengths: Tensor = None
) -> Any:
    """The lengths need not cover all of `x`."""
    if lengths is None:
        entries, x, lengths = None, entries, x
    if x is not None and lengths is not None:
        x = x[: op("reduce_sum", op("cast", lengths, dtype=dtypes.INT64))]
    return op("split_list", entries, x, lengths)
