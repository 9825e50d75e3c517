"""Ops that reshape, transpose, tile or broadcast an array, or that report shapes."""

import itertools
import math
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec, format_shape
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    no_gradient,
    passed_on,
    shaped_like,
    summed_to,
)
from sdops.declarable._numbered import constant_values, flattened, split_off_grad
from sdops.declarable._operands import (
    INDEX_DTYPES,
    as_vector,
    distinct_axes,
    single_value,
    with_size,
)
from sdops.declarable.array.joining import concat
from sdops.registry.annotations import Float, Input, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import batched, declare, numbered_form, traits
from sdops.registry.traits import Trait

# An input whose dtype need not match those of the other inputs.
_AnyDType: TypeAlias = Annotated[Spec, Input(group=None)]
# The same, but the input may also be a list or a variable.
_AnyValue: TypeAlias = Annotated[Spec, Input(group=None, kind="any")]
_Sizes: TypeAlias = Annotated[Spec, Input(dtypes.INTEGERS, by_value=True)]


@traits(Trait.IDENTITY, Trait.ELEMENTWISE)
@batched()
@declare(synonyms=["linear", "order"])
def identity(x: _AnyValue) -> Spec:
    """`x` itself."""
    return x if x.value is None else Spec.of(x.value)


@traits(Trait.IDENTITY, Trait.ELEMENTWISE)
@batched()
@declare
def stop_gradient(x: Spec) -> Spec:
    """`x` itself, marked as a constant for differentiation."""
    return Spec(x.shape, x.dtype, x.value)


@traits(Trait.IDENTITY)
@declare(outputs=("outputs",))
def identity_n(*arrays: _AnyValue) -> list[Spec]:
    """The arrays themselves, whose shapes and dtypes may differ."""
    return [x if x.value is None else Spec.of(x.value) for x in arrays]


@traits(Trait.IDENTITY)
@declare(outputs=())
def noop() -> None:
    """Does nothing. In a graph, running this node runs the nodes that it depends on."""


@identity.body
@stop_gradient.body
@identity_n.body
@noop.body
def _unchanged(*arrays: Array) -> tuple[Array, ...]:
    return arrays


identity.gradient(passed_on)
identity_n.gradient(passed_on)
stop_gradient.gradient(no_gradient)


@traits(Trait.VIEW, Trait.NO_OP_IF_SAME_SPEC, Trait.SHAPE_FROM_INPUT)
@declare(i_args=["*shape"])
def reshape(x: Spec, shape: IntValue, *, copy_zeros: bool = False) -> Spec:
    """The elements of `x`, in row-major order, in a new shape. One size may be -1, to be inferred.

    If another size is 0, the -1 is inferred while ignoring the zeros of both shapes, so that an
    empty batch [0, 2, 3] flattens by [0, -1] to [0, 6]. With `copy_zeros`, a 0 stands for the size
    that `x` has on that axis.
    """
    sizes = shapes.vector_value("shape", as_vector(shape))
    if sizes is None or shape.value is None:
        return Spec(sizes, x.dtype)
    if copy_zeros:
        sizes = _copy_zero_sizes(sizes, x.shape)
        if None in sizes:
            return Spec([None if size == -1 else size for size in sizes], x.dtype)
    given = [size for size in sizes if size is not None and size >= 0]
    if len(sizes) - len(given) > (-1 in sizes):
        raise InvalidValueError(f"shape may have one -1 and no other negative, got {list(sizes)}")
    counted = x.shape and tuple(size for size in x.shape if size != 0) if 0 in given else x.shape
    total = shapes.element_count(counted)
    rest = None if total is None else total // math.prod(filter(None, given))
    result = tuple(rest if size == -1 else size for size in sizes)
    before, after = shapes.element_count(x.shape), shapes.element_count(result)
    if None not in (before, after) and before != after:
        raise InvalidValueError(f"cannot reshape {format_shape(x.shape)} to {list(sizes)}")
    return Spec(result, x.dtype)


def _copy_zero_sizes(sizes: tuple[Size, ...], old: Shape) -> tuple[Size, ...]:
    """Returns `sizes` with each 0 replaced by the size of the same axis in the shape `old`."""
    if old is not None and 0 in sizes[len(old) :]:
        raise InvalidValueError(
            f"shape {list(sizes)} copies an axis that {format_shape(old)} lacks"
        )
    return tuple(
        size if size != 0 else None if old is None else old[axis] for axis, size in enumerate(sizes)
    )


@traits(Trait.VIEW)
@declare(i_args=["axis"])
def expand_dims(x: Spec, axis: IntValue) -> Spec:
    """`x` with a new axis of size 1, which is at `axis` in the result."""
    at = single_value("axis", axis)
    if x.shape is None:
        return x
    if at is None:
        return Spec((None,) * (len(x.shape) + 1), x.dtype)
    at = shapes.normalize_axis(at, len(x.shape) + 1)
    return Spec((*x.shape[:at], 1, *x.shape[at:]), x.dtype)


@traits(Trait.VIEW, Trait.NO_OP_IF_SAME_SPEC)
@declare(i_args=["*axes"])
def squeeze(x: Spec, axes: IntValue | None = None) -> Spec:
    """`x` without `axes`, which must have size 1. By default, every axis of size 1 is removed."""
    if axes is not None:
        shapes.with_rank("axes", as_vector(axes), 1)
    if x.shape is None or (None in x.shape if axes is None else axes.value is None):
        return Spec(None, x.dtype)
    if axes is None or axes.value is None:
        return Spec([size for size in x.shape if size != 1], x.dtype)
    dropped = {shapes.normalize_axis(axis, len(x.shape)) for axis in axes.value.ravel().tolist()}
    for axis in dropped:
        if x.shape[axis] not in (1, None):
            raise InvalidValueError(f"axis {axis} of {format_shape(x.shape)} does not have size 1")
    return Spec([size for axis, size in enumerate(x.shape) if axis not in dropped], x.dtype)


@reshape.body
@expand_dims.body
@squeeze.body
def _reshaped(x: Array, operand: Array | None, *, result: Any, **_: bool) -> Array:
    reshaped: Array = x.reshape(result.shape)
    return reshaped


@reshape.gradient
@expand_dims.gradient
@squeeze.gradient
def _reshape_rule(op: Emit, grad: Tensor, x: Tensor, operand: Tensor | None, **_: bool) -> Tensor:
    return shaped_like(op, grad, x)


def _one_for_each_axis(name: str, vector: Spec, x: Spec) -> tuple[Size, ...] | None:
    """Checks that `vector` has one entry per axis of `x`, and returns its entries.

    An unknown entry is None, and so is the whole result if the number of entries is unknown.
    """
    entries = shapes.vector_value(name, vector)
    if entries is None:
        return x.shape and (None,) * len(x.shape)
    if x.shape is not None and len(entries) != len(x.shape):
        raise InvalidValueError(f"{name} has {len(entries)} entries, but x has rank {x.rank}")
    return entries


@traits(Trait.VIEW)
@declare(synonyms=["permute"], i_args=["*permutation"])
def transpose(x: Spec, permutation: IntValue | None = None, *, conjugate: bool = False) -> Spec:
    """`x` with axis `permutation[i]` moved to i. By default, the axes are reversed.

    With `conjugate`, complex elements are conjugated.
    """
    if permutation is None:
        return Spec(x.shape and x.shape[::-1], x.dtype)
    entries = _one_for_each_axis("permutation", permutation, x)
    if entries is None or permutation.value is None:
        return Spec(entries, x.dtype)
    axes = distinct_axes("permutation", permutation.value.tolist(), len(entries))
    return Spec([None if x.shape is None else x.shape[axis] for axis in axes], x.dtype)


@transpose.body
def _transpose(x: Array, permutation: Array | None, *, conjugate: bool) -> Array:
    if conjugate and x.dtype.kind == "c":
        x = x.conj()
    return x.transpose(None if permutation is None else permutation.tolist())


@transpose.gradient
def _transpose_rule(op: Emit, grad: Tensor, x: Tensor, permutation: Tensor, **_: bool) -> Tensor:
    if permutation is None:
        return op("transpose", grad)
    axes = op("mod", op("to_int32", permutation), op("rank", x))
    return op("transpose", grad, op("invert_permutation", axes))


@traits(Trait.MOVES, Trait.NO_OP_IF_SAME_SPEC)
@declare(i_args=["*multiples"])
def tile(x: Spec, multiples: IntValue) -> Spec:
    """`x` repeated whole, `multiples[i]` times along axis i."""
    counts = _one_for_each_axis("multiples", multiples, x)
    shapes.shape_value("multiples", multiples)
    if counts is None:
        return x
    pairs = zip(x.shape or (None,) * len(counts), counts, strict=True)
    return Spec(map(shapes.element_count, pairs), x.dtype)


@tile.body
def _tile(x: Array, multiples: Array, *, xp: Any) -> Any:
    return xp.tile(x, multiples.tolist())


@tile.gradient
def _tile_rule(op: Emit, grad: Tensor, x: Tensor, multiples: Tensor) -> Tensor:
    # Split each axis into (copy, position in the copy), then sum over the copies.
    pairs = op("stack", op("to_int64", multiples), op("shape_of", x), axis=1)
    apart = op("reshape", grad, op("reshape", pairs, [-1]))
    copies = op("range", 0, 2 * op("rank", x), 2)
    return shaped_like(op, op("reduce_sum", apart, copies), x)


@traits(Trait.VIEW, Trait.NO_OP_IF_SAME_SPEC, Trait.SHAPE_FROM_INPUT)
@declare(synonyms=["tile_to_shape"])
def broadcast_to(x: Spec, shape: IntValue) -> Spec:
    """`x` broadcast to `shape`."""
    target = shapes.shape_value("shape", shape)
    require_broadcastable(x.shape, target)
    return Spec(target, x.dtype)


def require_broadcastable(shape: Shape, target: Shape) -> None:
    """Raises if `shape` is known not to broadcast to `target`."""
    if shape is None or target is None:
        return
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(
        wanted is not None and size not in (1, None, wanted) for size, wanted in pairs
    ):
        raise InvalidValueError(f"cannot broadcast {format_shape(shape)} to {format_shape(target)}")


@broadcast_to.body
def _broadcast_to(x: Array, shape: Array, *, xp: Any) -> Any:
    return xp.broadcast_to(x, shape.tolist())


@traits(Trait.NO_OP_IF_SAME_SPEC)
@declare
def sum_as(x: Float, like: Float) -> Spec:
    """`x` summed to the shape of `like`, which must broadcast to x's shape.

    This op is the gradient of broadcasting.
    """
    require_broadcastable(like.shape, x.shape)
    return like


@sum_as.body
def _sum_as(x: Array, like: Array) -> Any:
    if x.shape == like.shape:
        return x
    return summed_to(widen(x), like.shape).astype(x.dtype, copy=False)


broadcast_to.gradient(lambda op, grad, x, shape: op("sum_as", grad, x))
sum_as.gradient(lambda op, grad, x, like: op("broadcast_to", grad, op("shape_of", x)))


def _shape_vector_spec(sizes: tuple[Size, ...] | None, dtype: DType) -> Spec:
    """Returns the Spec of a vector that holds the shape `sizes`, with a value if all are known."""
    if sizes is None:
        return Spec((None,), dtype)
    return Spec((len(sizes),), dtype, None if None in sizes else sizes)


@declare
def broadcast_dynamic_shape(first: _Sizes, second: _Sizes) -> Spec:
    """The shape that arrays of these two shapes broadcast to."""
    both = shapes.shape_value("first", first), shapes.shape_value("second", second)
    known = first.value is not None and second.value is not None
    shape = shapes.broadcast(*both)
    return _shape_vector_spec(shape if known else shape and (None,) * len(shape), first.dtype)


@declare(outputs=("offsets",), i_args=["axis"])
def concat_offsets(*parts: _Sizes, axis: IntValue) -> list[Spec]:
    """The coordinates at which arrays of these shapes begin, once `concat` joins them."""
    dtype = parts[0].dtype
    sizes = [shapes.shape_value("parts", part) for part in parts]
    joined = concat.shape_function(*(Spec(each, dtype) for each in sizes), axis=axis).shape
    if axis.value is None or any(part.value is None for part in parts):
        return [_shape_vector_spec(joined, dtype).without_value()] * len(parts)
    along = axis.value.item() % len(joined)
    starts = itertools.accumulate(((each or ())[along] or 0 for each in sizes[:-1]), initial=0)
    return [
        _shape_vector_spec(with_size((0,) * len(joined), along, start), dtype) for start in starts
    ]


@traits(Trait.READS_ONLY_SHAPES, Trait.STORAGE_DTYPES)
@declare(i_args=["dtype"], d_args=["dtype"])
def shape_of(x: Spec, *, dtype: DType = dtypes.INT64) -> Spec:
    """The shape of `x`, as a vector."""
    return _shape_vector_spec(x.shape, dtypes.require("dtype", dtype, INDEX_DTYPES))


@traits(Trait.READS_ONLY_SHAPES, Trait.STORAGE_DTYPES)
@declare(synonyms=["shape_n"], outputs=("shapes",), d_args=["dtype"])
def shapes_of(*arrays: _AnyDType, dtype: DType = dtypes.INT64) -> list[Spec]:
    """The shape of each array, as a vector."""
    dtypes.require("dtype", dtype, INDEX_DTYPES)
    return [_shape_vector_spec(x.shape, dtype) for x in arrays]


@traits(Trait.READS_ONLY_SHAPES, Trait.STORAGE_DTYPES)
@declare(d_args=["dtype"])
def size(x: Spec, *, dtype: DType = dtypes.INT64) -> Spec:
    """The number of elements in `x`."""
    return Spec((), dtypes.require("dtype", dtype, INDEX_DTYPES), shapes.element_count(x.shape))


@traits(Trait.READS_ONLY_SHAPES, Trait.STORAGE_DTYPES)
@declare
def rank(x: Spec) -> Spec:
    """The number of axes of `x`, as an int32."""
    return Spec((), dtypes.INT32, x.rank)


@broadcast_dynamic_shape.body
@concat_offsets.body
@shape_of.body
@shapes_of.body
@size.body
@rank.body
def _inferred_values(*inputs: Array, result: Spec | tuple[Spec, ...], **_: Any) -> list[Any]:
    """Returns the output values that the op's shape function has already computed."""
    return [spec.value for spec in (result if isinstance(result, tuple) else (result,))]


# libnd4j's letters "c" and "f", negated, with which the sizes of a reshape may begin.
_ORDER_MARKS = (-ord("c"), -ord("f"))


@numbered_form(reshape, i_args=["*sizes"])
def _reshape_by_number(
    op: Emit,
    x: Tensor,
    shape: Tensor = None,
    *,
    sizes: tuple[int, ...] = (),
    copy_zeros: bool = False,
) -> Any:
    """A first size of -99 or -102 names a layout in memory, and has no effect."""
    if shape is None:
        sizes = sizes[1:] if sizes and sizes[0] in _ORDER_MARKS else sizes
        return op("reshape", x, list(sizes), copy_zeros=copy_zeros)
    return op("reshape", x, flattened(op, shape), copy_zeros=copy_zeros)


@numbered_form(squeeze, i_args=["*axes"])
def _squeeze_by_number(op: Emit, x: Tensor, axes: Tensor = None) -> Any:
    """An axis whose size is known not to be 1 is kept, and empty `axes` stand for all."""
    if axes is None or x.shape == () or shapes.element_count(axes.shape) == 0:
        return op("squeeze", x)
    if x.shape is None or axes.spec.value is None:
        return op("squeeze", x, flattened(op, axes))
    given = constant_values("axes", op("to_int64", axes))
    named = [shapes.normalize_axis(axis, len(x.shape)) for axis in given]
    return op("squeeze", x, [axis for axis in named if x.shape[axis] in (1, None)])


@numbered_form(transpose, i_args=["*permutation"])
def _transpose_by_number(op: Emit, x: Tensor, permutation: Tensor = None) -> Any:
    """The permutation may be a row or a column, and is not read for a scalar."""
    return op("transpose", x, None if x.shape == () else flattened(op, permutation))


@numbered_form(tile, i_args=["*multiples"])
def _tile_by_number(op: Emit, x: Tensor, multiples: Tensor = None) -> Any:
    """The multiples may be a row or a column, and a scalar `x` needs none."""
    return op("tile", x, [] if multiples is None else flattened(op, multiples))


@numbered_form(derive_bp(tile), i_args=["*multiples"])
def _tile_bp_by_number(
    op: Emit, x: Tensor, *inputs: Tensor, multiples: Tensor = None, grad: Tensor = None
) -> Any:
    """The inputs are `x, grad` if the multiples are numbers, and otherwise `x, multiples, grad`."""
    given, grad = split_off_grad(inputs, grad)
    return op("tile_bp", x, *[flattened(op, each) for each in given or [multiples]], grad=grad)


@numbered_form(broadcast_to, i_args=["*shape"])
def _broadcast_to_by_number(op: Emit, x: Tensor, shape: Tensor) -> Any:
    """A scalar `shape` is the length of a vector."""
    return op("broadcast_to", x, flattened(op, shape))


@numbered_form(
    derive_bp(broadcast_to, synonyms=["tile_to_shape_bp"]), "tile_to_shape_bp", i_args=["_"]
)
def _tile_to_shape_bp_by_number(op: Emit, x: Tensor, grad: Tensor) -> Any:
    """The shape is that of `grad`."""
    return op("broadcast_to_bp", x, op("shape_of", grad), grad)
