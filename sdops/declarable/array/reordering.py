"""Ops that reorder elements along their axes and keep the shape."""

from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable._gradients import Emit, Tensor, shaped_like
from sdops.declarable._indices import as_int64, require_in_range
from sdops.declarable._numbered import converted, flattened, split_off_grad
from sdops.declarable._operands import as_vector, distinct_axes
from sdops.registry.annotations import Indices, Integer, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait


@traits(Trait.MOVES)
@declare(i_args=["*axes"])
def reverse(x: Spec, axes: IntValue | None = None) -> Spec:
    """`x` reversed along `axes`. The default is all axes, and an empty `axes` reverses none."""
    if axes is not None:
        shapes.with_rank("axes", as_vector(axes), 1)
        if x.shape is not None and axes.value is not None:
            distinct_axes("axes", axes.value.ravel().tolist(), len(x.shape))
    return Spec(x.shape, x.dtype)


@reverse.body
def _reverse(x: Array, axes: Array | None) -> Any:
    chosen = range(x.ndim) if axes is None else [axis % x.ndim for axis in axes.ravel().tolist()]
    return x[tuple(slice(None, None, -1 if axis in chosen else 1) for axis in range(x.ndim))]


reverse.gradient(lambda op, grad, x, axes: op("reverse", grad, axes))


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["axis", "batch_axis"])
def reverse_sequence(x: Spec, lengths: Indices, *, axis: int = 1, batch_axis: int = 0) -> Spec:
    """`x` with the first `lengths[i]` elements along `axis` reversed, in member i of the batch."""
    members = shapes.with_rank("lengths", lengths, 1)
    if x.shape is not None:
        distinct_axes("(axis, batch_axis)", [axis, batch_axis], len(x.shape))
        shapes.merge("the sizes of lengths and of the batch", members, (x.shape[batch_axis],))
    return Spec(x.shape, x.dtype)


@reverse_sequence.check
def _check_lengths(x: Array, lengths: Array, *, axis: int, batch_axis: int, xp: Any) -> None:
    require_in_range(xp, "lengths", lengths, x.shape[axis] + 1)


@reverse_sequence.body
def _reverse_sequence(x: Array, lengths: Array, *, axis: int, batch_axis: int, xp: Any) -> Any:
    steps, ends = xp.arange(x.shape[axis]), as_int64(lengths, xp)[:, None]
    sources = xp.where(steps < ends, ends - 1 - steps, steps)
    taken = xp.moveaxis(x, (batch_axis, axis), (0, 1))[xp.arange(len(ends))[:, None], sources]
    return xp.moveaxis(taken, (0, 1), (batch_axis, axis))


@reverse_sequence.gradient
def _reverse_sequence_rule(op: Emit, grad: Tensor, x: Tensor, lengths: Tensor, **axes: int) -> Any:
    return op("reverse_sequence", grad, lengths, **axes)


@traits(Trait.STORAGE_DTYPES)
@declare(i_args=["shifts", "*axes"])
def roll(x: Spec, shifts: IntValue, axes: IntValue | None = None) -> Spec:
    """`x` moved `shifts[i]` places along `axes[i]`. What leaves one end comes back at the other.

    A scalar shift applies to all of `axes`, and the shifts of an axis that is named twice add up.
    Without `axes`, x is rolled as if it were flat.
    """
    count = shapes.with_rank("shifts", as_vector(shifts), 1)
    if shifts.shape not in (None, ()):
        wanted = (1,) if axes is None else shapes.with_rank("axes", as_vector(axes), 1)
        shapes.merge("the lengths of shifts and axes", count, wanted)
    if axes is not None:
        shapes.with_rank("axes", as_vector(axes), 1)
        if x.shape is not None and axes.value is not None:
            for axis in axes.value.ravel().tolist():
                shapes.normalize_axis(axis, len(x.shape))
    return Spec(x.shape, x.dtype)


@roll.body
def _roll(x: Array, shifts: Array, axes: Array | None, *, xp: Any) -> Any:
    if x.size == 0 or (axes is not None and axes.size == 0):
        return x
    if axes is None:
        return xp.roll(x.reshape(-1), shifts.item() % x.size).reshape(x.shape)
    along = axes.ravel().tolist()
    steps = shifts.tolist() if shifts.ndim else [shifts.item()] * len(along)
    steps = [step % x.shape[axis] for step, axis in zip(steps, along, strict=True)]
    return xp.roll(x, tuple(steps), tuple(along))


roll.gradient(lambda op, grad, x, shifts, axes: op("roll", grad, -op("to_int64", shifts), axes))


@declare
def invert_permutation(permutation: Integer) -> Spec:
    """The permutation that undoes this one: `output[permutation[i]] = i`."""
    return Spec(shapes.with_rank("permutation", permutation, 1), permutation.dtype)


@invert_permutation.check
def _check_permutation(permutation: Array, *, xp: Any) -> None:
    require_in_range(xp, "permutation", permutation, len(permutation))
    if permutation.size:
        places = as_int64(permutation, xp)
        once = xp.bincount(places)[places] == 1
        require_all(xp, "permutation", permutation, once, "free of repeats")


@invert_permutation.body
def _invert_permutation(permutation: Array, *, xp: Any, out: Array) -> None:
    out[permutation.astype(dtypes.INT64)] = xp.arange(len(out), dtype=out.dtype)


@numbered_form(reverse, i_args=["*axes"])
def _reverse_by_number(op: Emit, x: Tensor, axes: Tensor = None) -> Any:
    """Without axes, nothing is reversed."""
    return op("reverse", x, [] if axes is None else flattened(op, axes))


@numbered_form(derive_bp(reverse), i_args=["*axes"])
def _reverse_bp_by_number(
    op: Emit, x: Tensor, *inputs: Tensor, axes: Tensor = None, grad: Tensor = None
) -> Any:
    """The inputs are `x, grad` or `x, axes, grad`. Without axes, nothing is reversed."""
    given, grad = split_off_grad(inputs, grad)
    vectors: list[Any] = [[] if each is None else flattened(op, each) for each in given or [axes]]
    return op("reverse_bp", x, grad, *vectors)


@numbered_form(invert_permutation)
def _invert_permutation_by_number(op: Emit, permutation: Tensor) -> Any:
    """The permutation may be a row or a column, and of floats. The result is like it."""
    inverse = op("invert_permutation", flattened(op, permutation))
    if permutation.spec.rank != 1:
        inverse = shaped_like(op, inverse, permutation)
    return converted(op, inverse, permutation.dtype)
