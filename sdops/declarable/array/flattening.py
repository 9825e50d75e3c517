"""Ops that flatten arrays, repeat their elements or tear them apart, and two that give sizes."""

import reprlib
from typing import Annotated, Any, Literal

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    copy_op_gradients,
    copy_op_rule,
    flat,
    grads_or_zeros,
    shaped_like,
)
from sdops.declarable._numbered import flattened
from sdops.declarable._operands import as_vector, distinct_axes, with_size
from sdops.declarable.array.joining import part_count
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.composite import composite
from sdops.registry.outputs import unpack
from sdops.registry.traits import Trait


@composite
def flatten(
    op: Emit,
    *arrays: Annotated[Any, Input()],
    order: Literal["row_major", "column_major"] = "row_major",
) -> Any:
    """The elements of all the arrays in one vector, each array's in this `order`."""
    ordered = arrays if order == "row_major" else [op("transpose", each) for each in arrays]
    return op("concat", *(flat(op, each) for each in ordered))


@numbered_form(flatten, i_args=["letter"])
def _flatten_by_number(op: Emit, *arrays: Tensor, letter: int) -> Any:
    """The order is 99, the code of "c", for row-major, and 102, that of "f", for column-major."""
    if letter not in (ord("c"), ord("f")):
        raise InvalidValueError(f"the order must be 99 or 102, got {letter}")
    return op("flatten", *arrays, order="row_major" if letter == ord("c") else "column_major")


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["axis"])
def flatten_2d(x: Spec, *, axis: int = 1) -> Spec:
    """`x` as a matrix: the axes before `axis` give the rows, and the others the columns."""
    if x.shape is None:
        return Spec((None, None), x.dtype)
    if abs(axis) > len(x.shape):
        raise InvalidValueError(f"axis {axis} is out of range for rank {x.rank}")
    return Spec(map(shapes.element_count, (x.shape[:axis], x.shape[axis:])), x.dtype)


@traits(Trait.STORAGE_DTYPES)
@declare
def reshapeas(x: Spec, like: Annotated[Spec, Input(group=None)]) -> Spec:
    """The elements of `x`, in row-major order, in the shape of `like`."""
    before, after = shapes.element_count(x.shape), shapes.element_count(like.shape)
    if None not in (before, after) and before != after:
        raise InvalidValueError(
            f"cannot reshape {format_shape(x.shape)} to {format_shape(like.shape)}"
        )
    return Spec(like.shape, x.dtype)


@flatten_2d.body
@reshapeas.body
def _reshaped(x: Array, *like: Array, result: Any, **_: int) -> Any:
    return x.reshape(result.shape)


@flatten_2d.gradient
@reshapeas.gradient
def _reshaped_rule(op: Emit, grad: Tensor, x: Tensor, *like: Tensor, **_: int) -> Tensor:
    return shaped_like(op, grad, x)


@traits(Trait.STORAGE_DTYPES)
@declare
def repeat(x: Spec, repeats: IntValue, *, axis: int = 0) -> Spec:
    """`x` with slice i along `axis` repeated `repeats[i]` times. A single count serves them all."""
    (length,) = shapes.with_rank("repeats", as_vector(repeats), 1)
    counts = None if repeats.value is None else repeats.value.ravel().tolist()
    if counts and min(counts) < 0:
        raise InvalidValueError(f"repeats must not be negative, got {reprlib.repr(counts)}")
    if x.shape is None:
        return Spec(None, x.dtype)
    axis = shapes.normalize_axis(axis, len(x.shape))
    size = x.shape[axis]
    if length not in (None, 1) and size not in (None, length):
        raise InvalidValueError(f"repeats must have 1 or {size} entries, got {length}")
    if counts is None:
        total = None
    else:
        total = shapes.element_count((size, counts[0])) if length == 1 else sum(counts)
    return Spec(with_size(x.shape, axis, total), x.dtype)


@repeat.body
def _repeat(x: Array, repeats: Array, *, axis: int, xp: Any) -> Any:
    sources = np.repeat(np.arange(x.shape[axis]), repeats.astype(dtypes.INT64))
    return xp.take(x, xp.asarray(sources), axis)


repeat.gradient(copy_op_rule("repeat"))


@numbered_form(repeat, i_args=["*numbers"])
def _repeat_by_number(op: Emit, x: Tensor, *, numbers: tuple[int, ...]) -> Any:
    """The numbers are the repeats, and then the axis."""
    return op("repeat", x, list(numbers[:-1]), axis=numbers[-1])


def _spanned_last(rank: int, axes: tuple[int, ...]) -> list[int]:
    """Returns the permutation that moves `axes` to the end, in rising order."""
    spanned = sorted(distinct_axes("axes", list(axes), rank))
    return [axis for axis in range(rank) if axis not in spanned] + spanned


@traits(Trait.STORAGE_DTYPES)
@declare(outputs=("slices",), i_args=["*axes"])
def tear(x: Spec, *, axes: tuple[int, ...], count: int | None = None) -> list[Spec]:
    """Each slice of `x` that spans `axes`, in the row-major order of the other axes.

    `count` is the number of slices. A graph needs it if the other axes' sizes are not known.
    """
    shape, found = (None,) * len(axes), None
    if x.shape is not None:
        sizes: Any = [x.shape[axis] for axis in _spanned_last(len(x.shape), axes)]
        others = len(sizes) - len(axes)
        shape, found = tuple(sizes[others:]), shapes.element_count(tuple(sizes[:others]))
    return [Spec(shape, x.dtype)] * part_count(count, found, "the number of slices", least=0)


@tear.body
def _tear(x: Array, *, axes: tuple[int, ...], count: int | None) -> list[Any]:
    moved = x.transpose(_spanned_last(x.ndim, axes))
    return [moved[(*index, ...)] for index in np.ndindex(moved.shape[: x.ndim - len(axes)])]


@tear.gradient
def _tear_rule(op: Emit, grads: Any, x: Tensor, *, result: Any, **options: Any) -> Any:
    grad = op("stack", *grads_or_zeros(op, grads, result))
    options["count"] = len(result)
    return copy_op_gradients(
        op, grad, [x], lambda ids: op("stack", *unpack(op("tear", ids, **options)))
    )


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["axis"])
def size_at(x: Spec, *, axis: int) -> Spec:
    """The size of `x` along `axis`, as an int64."""
    size = None if x.shape is None else x.shape[shapes.normalize_axis(axis, len(x.shape))]
    return Spec((), dtypes.INT64, size)


@declare
def evaluate_reduction_shape(
    shape: IntValue,
    axes: IntValue | None = None,
    *,
    keep_dims: bool = False,
    as_matrix: bool = False,
) -> Spec:
    """The shape, as int64, that reducing an array of `shape` along `axes` gives.

    The default is all axes. With `keep_dims` they stay, with size 1. `as_matrix` pads a shorter
    result to two sizes with ones: a vector is a row if axis 0 was reduced, and otherwise a column.
    """
    sizes = shapes.shape_value("shape", shape)
    if axes is not None:
        shapes.vector_value("axes", as_vector(axes))
    if sizes is None or (axes is not None and axes.value is None):
        return Spec((None,), dtypes.INT64)
    named = range(len(sizes)) if axes is None or axes.value is None else axes.value.ravel().tolist()
    reduced = distinct_axes("axes", list(named), len(sizes))
    kept = [
        1 if axis in reduced else size
        for axis, size in enumerate(sizes)
        if keep_dims or axis not in reduced
    ]
    ones = [1] * (2 - len(kept)) if as_matrix else []
    kept = [*ones, *kept] if 0 in reduced else [*kept, *ones]
    return Spec((len(kept),), dtypes.INT64, None if None in kept else tuple(kept))


@size_at.body
@evaluate_reduction_shape.body
def _inferred_value(*inputs: Array | None, result: Spec, **_: int) -> Any:
    return result.value


@numbered_form(evaluate_reduction_shape, b_args=["keep_dims", "as_matrix"])
def _reduction_shape_by_number(op: Emit, shape: Tensor, axes: Tensor = None) -> Any:
    """Empty `axes` stand for all."""
    is_all = axes is None or shapes.element_count(axes.shape) == 0
    return op(
        "evaluate_reduction_shape", flattened(op, shape), None if is_all else flattened(op, axes)
    )
