"""Lowerings of the ops that gather elements at indices."""

from typing import Any

from sdops.compiler.views import View
from sdops.core.dtypes import INT64
from sdops.helpers.common.staged.creation import along_axis
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.lowering import is_known, lowers
from sdops.helpers.common.staged.stages import Index, Policy, Stages, evaluate


def picked_along(x: View, axis: int, positions: View, shape: Any) -> tuple[View, list[Index]]:
    """Returns the view and indices that pick `positions` along an axis of x, in `shape`."""
    strides = (*x.strides[:axis], 0, *x.strides[axis + 1 :])
    return x.restrided(shape, strides), [Index(positions, x.shape[axis], x.strides[axis])]


def picked_slices(x: View, indices: View, batch: int = 0) -> tuple[View, list[Index]]:
    """Returns the view and indices that pick the slices of x at vectors of coordinates."""
    picks, stop = len(indices.shape) - 1, batch + int(indices.shape[-1])
    shape = (*indices.shape[:-1], *x.shape[stop:])
    strides = (*x.strides[:batch], *[0] * (picks - batch), *x.strides[stop:])
    spread = (*indices.strides[:-1], *[0] * (len(shape) - picks))
    columns = (indices.at(picks, at).restrided(shape, spread) for at in range(stop - batch))
    found = map(Index, columns, x.shape[batch:stop], x.strides[batch:stop])
    return x.restrided(shape, strides), list(found)


def _constant_offset(index: Index, indices: View, wraps: bool) -> int | None:
    """Returns the offset that `indices` picks, if it is one valid constant, and otherwise None."""
    if not indices.is_constant or indices.size != 1:
        return None
    (at,) = indices.ints()
    at += index.size if wraps and at < 0 else 0
    return at * index.stride if 0 <= at < index.size else None


@lowers("gather", takes_epilogue=True)
def _gather(
    stages: Stages,
    x: View,
    indices: View,
    axis: View | None,
    *,
    batch_dims: int,
    wrap_negative: bool,
    result: Any,
    epilogue: Formula,
) -> View | None:
    if not is_known(axis):
        return None
    batch = batch_dims + len(indices.shape) if batch_dims < 0 else batch_dims
    along = batch if axis is None else int(axis.ints()[0]) % len(x.shape)
    shape, picks, after = result.shape, len(indices.shape) - batch, x.strides[along + 1 :]
    own = indices.strides
    spread = (*own[:batch], *[0] * (along - batch), *own[batch:], *[0] * len(after))
    index = Index(indices.restrided(shape, spread), x.shape[along], x.strides[along])
    source = x.restrided(shape, (*x.strides[:along], *[0] * picks, *after))
    if (offset := _constant_offset(index, indices, wrap_negative)) is not None:
        view = source.restrided(shape, source.strides, offset)
        if len(epilogue.terms) == 1:
            return view
        return evaluate(stages, epilogue.with_head(Formula.of("positive", view)), shape, x.dtype)
    # Rows of a table stay rows. Any other result is laid out like x, to keep channels last.
    order: list[int] = []
    for each in x.order() if along else range(len(x.shape)):
        moved = each if each < along else each + picks - 1
        order += range(along, along + picks) if each == along else [moved]
    out, policy = View.new(shape, x.dtype, order), Policy.of(wrap_negative=wrap_negative)
    return stages.gather(source, out, [index], policy, epilogue)


@lowers("gather_nd")
def _gather_nd(
    stages: Stages, x: View, indices: View, *, batch_dims: int, result: Any, **policy: bool
) -> View:
    source, picks = picked_slices(x, indices, batch_dims)
    return stages.gather(source, View.new(result.shape, x.dtype), picks, Policy.of(**policy))


@lowers("gather_elements")
def _gather_elements(
    stages: Stages, x: View, indices: View, *, axis: int, result: Any, **policy: bool
) -> View:
    source, picks = picked_along(x, axis % len(x.shape), indices, result.shape)
    return stages.gather(source, View.new(result.shape, x.dtype), picks, Policy.of(**policy))


@lowers("reverse_sequence")
def _reverse_sequence(
    stages: Stages, x: View, lengths: View, *, axis: int, batch_axis: int, result: Any
) -> View:
    """Lowers to a gather, in which a length that is out of range gives such an index too."""
    rank, formula = len(x.shape), Formula()
    steps = along_axis(stages.arange(x.shape[axis]), axis, rank)
    ends = along_axis(lengths, batch_axis, rank)
    end = formula.apply("to_int64", ends)
    mirrored = formula.apply("add", end, formula.apply("invert", steps))
    sources = formula.apply("where", formula.apply("less", steps, end), mirrored, steps)
    formula.apply("where", formula.apply("less", end, "0"), end, sources)
    shape = tuple(a * b for a, b in zip(steps.shape, ends.shape, strict=True))
    source, picks = picked_along(x, axis % rank, evaluate(stages, formula, shape, INT64), x.shape)
    return stages.gather(source, View.new(x.shape, x.dtype, x.order()), picks, Policy())
