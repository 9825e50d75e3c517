"""Ops that join arrays and split them."""

import itertools
import reprlib
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.limits import MAX_OUTPUTS, require_array_limit
from sdops.core.spec import Shape, Size, Spec
from sdops.declarable._checks import require_all
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    copy_op_gradients,
    flat,
    grads_or_zeros,
    require_grad_shape,
    size_along,
)
from sdops.declarable._indices import as_int64, as_rows, require_in_range, tally
from sdops.declarable._numbered import as_scalar, first_element, flattened, split_off_grad
from sdops.declarable._operands import common_spec, single_value, with_size
from sdops.declarable.segment._scattering import scatter_rows
from sdops.registry.annotations import Float, Indices, Input, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait

# An input whose dtype need not match those of the other inputs.
_AnyDType: TypeAlias = Annotated[Spec, Input(group=None)]


@traits(Trait.MOVES)
@declare(i_args=["axis"])
def concat(*arrays: Spec, axis: IntValue | None = None) -> Spec:
    """The arrays end to end along `axis`, by default 0. Their other sizes must match."""
    dtype = arrays[0].dtype
    along = 0 if axis is None else single_value("axis", axis)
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
    return Spec(
        with_size(rest, along, sum(lengths) if len(lengths) == len(arrays) else None), dtype
    )


@concat.body
def _concat(*arrays: Array, axis: Array | None, xp: Any) -> Any:
    return xp.concatenate(arrays, 0 if axis is None else axis.item())


@concat.gradient
def _concat_rule(op: Emit, grad: Tensor, *arrays: Tensor, axis: Tensor | None) -> Any:
    along = [0] if axis is None else flat(op, axis)
    sizes = op("concat", *(size_along(op, each, along) for each in arrays))
    return op("split_v", grad, sizes, axis, count=len(arrays))


@traits(Trait.MOVES)
@declare(synonyms=["parallel_stack"], i_args=["axis"])
def stack(*arrays: Spec, axis: int = 0) -> Spec:
    """Arrays of one shape, side by side along a new axis."""
    each = common_spec(arrays)
    if each.shape is None:
        return each
    axis = shapes.normalize_axis(axis, len(each.shape) + 1)
    return Spec((*each.shape[:axis], len(arrays), *each.shape[axis:]), each.dtype)


@stack.body
def _stack(*arrays: Array, axis: int, xp: Any) -> Any:
    return xp.stack(arrays, axis)


stack.gradient(lambda op, grad, *arrays, axis: op("unstack", grad, axis=axis, count=len(arrays)))


def part_count(count: int | None, found: Size, source: str, least: int) -> int:
    """Checks and returns the number of outputs, which must be known even if their sizes are not.

    `count` is the op's argument, and `found` is the number that the inputs imply; either may be
    None. `source` says, for error messages, where `found` comes from.
    """
    if count is None:
        count = found
    if count is None:
        raise InvalidValueError(f"count is needed, since {source} is not known")
    if found not in (None, count):
        raise InvalidValueError(f"count is {count}, but {source} is {found}")
    # An empty array splits into any number of parts, so the count needs its own upper limit.
    if not least <= count <= MAX_OUTPUTS:
        raise InvalidValueError(f"count must be from {least} to {MAX_OUTPUTS}, got {count}")
    return count


@traits(Trait.VIEW)
@declare(outputs=("slices",), i_args=["axis"])
def unstack(x: Spec, *, axis: int = 0, count: int | None = None) -> list[Spec]:
    """Each slice of `x` along `axis`, without that axis.

    `count` is the number of slices. A graph needs it if the size of the axis is not known.
    """
    shape, size = None, None
    if x.shape is not None:
        axis = shapes.normalize_axis(axis, len(x.shape))
        shape, size = with_size(x.shape, axis), x.shape[axis]
    return [Spec(shape, x.dtype)] * part_count(count, size, f"the size of axis {axis}", least=0)


@unstack.body
def _unstack(x: Array, *, axis: int, count: int | None, xp: Any) -> list[Any]:
    return list(xp.moveaxis(x, axis, 0))


@unstack.gradient
def _unstack_rule(op: Emit, grads: Any, x: Tensor, *, axis: int, count: Any, result: Any) -> Tensor:
    return op("stack", *grads_or_zeros(op, grads, result), axis=axis)


def _split_axis(x: Spec, axis: Spec | None) -> tuple[int | None, Size]:
    """Returns the non-negative axis to split along and its size, each None if it is unknown."""
    along = 0 if axis is None else single_value("axis", axis)
    if x.shape is None or along is None:
        return None, None
    along = shapes.normalize_axis(along, len(x.shape))
    return along, x.shape[along]


def _part_specs(x: Spec, axis: int | None, sizes: Sequence[Size]) -> list[Spec]:
    """Returns the Specs of the parts of `x` that have these `sizes` along `axis`."""
    if x.shape is None or axis is None:
        return [Spec(x.shape and (None,) * len(x.shape), x.dtype)] * len(sizes)
    return [Spec(with_size(x.shape, axis, size), x.dtype) for size in sizes]


@traits(Trait.VIEW)
@declare(outputs=("parts",), i_args=["count", "axis"])
def split(x: Spec, axis: IntValue | None = None, *, count: int) -> list[Spec]:
    """`x` cut into `count` equal parts along `axis`, by default 0."""
    part_count(count, None, "it", least=1)
    along, size = _split_axis(x, axis)
    if size is not None and size % count:
        raise InvalidValueError(f"an axis of size {size} does not split into {count} equal parts")
    return _part_specs(x, along, [None if size is None else size // count] * count)


@split.body
def _split(x: Array, axis: Array | None, *, count: int, xp: Any) -> Any:
    return xp.split(x, count, 0 if axis is None else axis.item())


def _part_sizes(sizes: list[int], total: Size) -> list[Any]:
    """Checks that `sizes` add up to `total`, and returns them with a -1 replaced by the rest."""
    given = [size for size in sizes if size >= 0]
    if len(sizes) - len(given) > (-1 in sizes):
        raise InvalidValueError(
            f"sizes may have one -1 and no other negative, got {reprlib.repr(sizes)}"
        )
    rest = None if total is None else total - sum(given)
    if rest is not None and (rest < 0 or (rest > 0 and -1 not in sizes)):
        raise InvalidValueError(f"sizes {reprlib.repr(sizes)} do not add up to {total}")
    return [rest if size == -1 else size for size in sizes]


@traits(Trait.VIEW)
@declare(outputs=("parts",), i_args=["axis"])
def split_v(
    x: Spec, sizes: IntValue, axis: IntValue | None = None, *, count: int | None = None
) -> list[Spec]:
    """`x` cut into parts of these `sizes` along `axis`, by default 0. One may be -1, for the rest.

    `count` is the number of parts. A graph needs it if the length of `sizes` is not known.
    """
    (length,) = shapes.with_rank("sizes", sizes, 1)
    count = part_count(count, length, "the length of sizes", least=1)
    along, total = _split_axis(x, axis)
    if sizes.value is None:
        return _part_specs(x, along, [None] * count)
    return _part_specs(x, along, _part_sizes(sizes.value.tolist(), total))


@split_v.body
def _split_v(x: Array, sizes: Array, axis: Array | None, *, count: int | None, xp: Any) -> Any:
    along = 0 if axis is None else axis.item()
    ends = itertools.accumulate(_part_sizes(sizes.tolist(), x.shape[along]))
    return xp.split(x, list(ends)[:-1], along)


@split.gradient
@split_v.gradient
def _split_rule(op: Emit, grads: Any, *inputs: Tensor, count: Any, result: Any) -> Tensor:
    return op("concat", *grads_or_zeros(op, grads, result), axis=inputs[-1])


def _row_shape(data: Spec, name: str, ids: Spec) -> Shape:
    """Returns the shape of one row of `data`: the axes after those that it shares with `ids`."""
    if data.shape is None or ids.shape is None:
        return None
    shapes.merge(f"the shape of {name} and the start of data's", ids.shape, data.shape[: ids.rank])
    return data.shape[ids.rank :]


@traits(Trait.STORAGE_DTYPES)
@declare(outputs=("parts",), i_args=["count"], data_dependent=True)
def dynamic_partition(data: Spec, partitions: Indices, *, count: int) -> list[Spec]:
    """The rows of `data` divided, in order, into `count` parts: row i goes to `partitions[i]`.

    `partitions` has the shape of the leading axes of `data`.
    """
    part = Spec(shapes.join((None,), _row_shape(data, "partitions", partitions)), data.dtype)
    return [part] * part_count(count, None, "it", least=1)


@dynamic_partition.check
def _check_partitions(data: Array, partitions: Array, *, count: int, xp: Any) -> None:
    require_in_range(xp, "partitions", partitions, count)


@dynamic_partition.body
def _dynamic_partition(data: Array, partitions: Array, *, count: int, xp: Any) -> Any:
    parts = as_int64(partitions, xp).ravel()
    # NumPy uses a radix sort for 16-bit keys, which is faster.
    order = xp.argsort(parts.astype("uint16") if count <= 2**16 else parts, kind="stable")
    rows = data.reshape(len(parts), *data.shape[partitions.ndim :])
    bounds = itertools.accumulate(tally(parts, count, xp).tolist(), initial=0)
    return [rows.take(order[start:stop], 0) for start, stop in itertools.pairwise(bounds)]


@dynamic_partition.gradient
def _partition_rule(
    op: Emit, grads: Any, data: Tensor, partitions: Tensor, *, count: int, result: Any
) -> Any:
    def joined(parts: Any) -> Tensor:
        return op("concat", *parts) if count > 1 else parts

    grad = op("concat", *grads_or_zeros(op, grads, result))
    return copy_op_gradients(
        op, grad, [data], lambda ids: joined(op("dynamic_partition", ids, partitions, count=count))
    )


@traits(Trait.STORAGE_DTYPES)
@declare(data_dependent=True)
def dynamic_stitch(*arrays: _AnyDType) -> Spec:
    """The rows of several data arrays merged into one array: `output[indices[k][i]] = data[k][i]`.

    The inputs are n arrays of indices, then n arrays of data. Each array of indices has the shape
    of the leading axes of its data. If an index is repeated, the last row wins. The output's length
    is the largest index plus 1, and a row that no index names is 0.
    """
    if len(arrays) % 2:
        raise InvalidValueError(f"indices and data must pair up, got {len(arrays)} inputs")
    indices, data = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    row: Shape = None
    for ids, rows in zip(indices, data, strict=True):
        dtypes.require("indices", ids.dtype, dtypes.INTEGERS)
        if rows.dtype != data[0].dtype:
            raise InvalidTypeError(
                f"data must have one dtype, got {data[0].dtype} and {rows.dtype}"
            )
        row = shapes.merge("the shapes of the rows", row, _row_shape(rows, "indices", ids))
    known = [ids.value for ids in indices if ids.value is not None]
    length = None
    if len(known) == len(indices):
        length = max([0, *(int(ids.max()) + 1 for ids in known if ids.size)])
    return Spec(shapes.join((length,), row), data[0].dtype)


@dynamic_stitch.check
def _check_stitched(*arrays: Array, xp: Any) -> None:
    for indices in arrays[: len(arrays) // 2]:
        require_all(xp, "indices", indices, indices >= 0, "0 or more")


@dynamic_stitch.body
def _dynamic_stitch(*arrays: Array, xp: Any, result: Any) -> Any:
    ends = (int(ids.max()) + 1 for ids in arrays[: len(arrays) // 2] if ids.size)
    shape = max(ends, default=0), *result.shape[1:]
    require_array_limit(shape, result.dtype)
    out = dtypes.zeros(xp, shape, result.dtype)
    for ids, rows in zip(arrays, arrays[len(arrays) // 2 :], strict=False):
        scatter_rows(out, out, as_int64(ids, xp).ravel(), as_rows(rows, ids.ndim), "update", xp)
    return out


@dynamic_stitch.gradient
def _stitch_rule(op: Emit, grad: Tensor, *arrays: Tensor) -> Any:
    indices, data = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    by_data = copy_op_gradients(op, grad, data, lambda *ids: op("dynamic_stitch", *indices, *ids))
    return [None] * len(indices) + by_data


@declare(outputs=("data_grad", "partitions"), i_args=["count"])
def dynamic_partition_bp(
    data: Float, partitions: Indices, *grads: Float, count: int
) -> tuple[Spec, Spec]:
    """The gradient of `dynamic_partition` with respect to `data`, and a copy of `partitions`.

    `grads` holds the gradient of each part.
    """
    part_count(count, len(grads), "the number of grads", least=1)
    part = shapes.join((None,), _row_shape(data, "partitions", partitions))
    for grad in grads:
        require_grad_shape(grad, part)
    return Spec(data.shape, data.dtype), Spec(partitions.shape, partitions.dtype)


@dynamic_partition_bp.check
def _check_part_grads(data: Array, partitions: Array, *grads: Array, count: int, xp: Any) -> None:
    require_in_range(xp, "partitions", partitions, count)
    sizes = tally(as_int64(partitions, xp).ravel(), count, xp).tolist()
    if sizes != (given := [len(grad) for grad in grads]):
        raise InvalidValueError(
            f"grads must have {reprlib.repr(sizes)} rows, got {reprlib.repr(given)}"
        )


@dynamic_partition_bp.body
def _dynamic_partition_bp(
    data: Array, partitions: Array, *grads: Array, count: int, xp: Any
) -> Any:
    joined = xp.concatenate(grads)
    rows = xp.empty(joined.shape, joined.dtype)
    rows[xp.argsort(as_int64(partitions, xp).ravel(), kind="stable")] = joined
    return rows.reshape(data.shape), partitions


def _arrays_and_axis(
    op: Emit, inputs: Sequence[Tensor], axis: Tensor, axis_is_last: bool
) -> tuple[Sequence[Tensor], Tensor]:
    """Returns the other inputs of a numbered `concat` or `concat_bp`, and its axis."""
    if axis_is_last and inputs:
        return inputs[:-1], first_element(op, inputs[-1])
    return inputs, axis


@numbered_form(concat, i_args=["axis"], b_args=["axis_is_last"])
def _concat_by_number(
    op: Emit, *arrays: Tensor, axis: Tensor = None, axis_is_last: bool = False
) -> Any:
    """A scalar counts as a vector. With `axis_is_last`, the last input is the axis."""
    parts, axis = _arrays_and_axis(op, arrays, axis, axis_is_last)
    return op(
        "concat", *(flattened(op, x) if x is None or x.shape == () else x for x in parts), axis=axis
    )


@numbered_form(derive_bp(concat), i_args=["axis"], b_args=["axis_is_last"])
def _concat_bp_by_number(
    op: Emit, *arrays: Tensor, grad: Tensor = None, axis: Tensor = None, axis_is_last: bool = False
) -> Any:
    """`grad` follows the arrays. With `axis_is_last`, the axis follows `grad`."""
    inputs, axis = _arrays_and_axis(op, arrays, axis, axis_is_last)
    parts, grad = split_off_grad(inputs, grad)
    return op("concat_bp", *parts, grad=grad, axis=axis)


@numbered_form(stack, "parallel_stack")
def _parallel_stack_by_number(op: Emit, *arrays: Tensor) -> Any:
    """No number is read, so the new axis is the first."""
    return op("stack", *arrays)


@numbered_form(split, i_args=["count", "along"])
def _split_by_number(op: Emit, x: Tensor, axis: Tensor = None, *, along: int | None = None) -> Any:
    """The axis may also come before `x`. The number `along` overrides it."""
    if axis is not None:
        is_single = [shapes.element_count(each.shape) == 1 for each in (x, axis)]
        if x.shape == () or (is_single == [True, False] and axis.shape is not None):
            x, axis = axis, x
    return op("split", x, as_scalar(op, axis) if along is None else along)


@numbered_form(split_v, i_args=["along"])
def _split_v_by_number(
    op: Emit, x: Tensor, sizes: Tensor, axis: Tensor = None, *, along: int | None = None
) -> Any:
    """The sizes may be a row or a column. The number `along` overrides `axis`."""
    return op("split_v", x, flattened(op, sizes), as_scalar(op, axis) if along is None else along)
