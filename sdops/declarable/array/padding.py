"""Ops that pad or crop an array at its edges."""

from typing import Any, Literal, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.sizes import smaller
from sdops.core.spec import Shape, Size, Spec, format_shape
from sdops.declarable._gradients import Emit, Tensor, copy_op_rule
from sdops.declarable._numbered import converted, first_element, flattened
from sdops.declarable._operands import distinct_axes
from sdops.registry.annotations import IntValue
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait

Mode: TypeAlias = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
# For each axis, the numbers of elements added before and after it. A negative number crops.
Widths: TypeAlias = list[tuple[int, int]]


def pair_count(name: str, pairs: Spec) -> Size:
    """Checks that the input `pairs` is a matrix of two columns, and returns its number of rows."""
    count, width = shapes.with_rank(name, pairs, 2)
    if width not in (2, None):
        raise InvalidValueError(f"{name} must have 2 columns, got {format_shape(pairs.shape)}")
    shapes.require_few_axes(name, count)
    return count


def require_not_negative(name: str, pairs: Spec) -> None:
    """Raises unless `pairs` is a matrix of two columns whose values, if known, are not negative."""
    pair_count(name, pairs)
    if pairs.value is not None and (pairs.value < 0).any():
        raise InvalidValueError(f"{name} must not be negative, got {pairs.value.tolist()}")


def _widths(rank: int, paddings: Array, axes: Array | None) -> Widths:
    """Returns the (before, after) padding of every axis, with (0, 0) for those not in `axes`."""
    chosen = range(rank) if axes is None else distinct_axes("axes", axes.tolist(), rank)
    given = dict(zip(chosen, map(tuple, paddings.tolist()), strict=True))
    return [given.get(axis, (0, 0)) for axis in range(rank)]


def _padded_shape(x: Spec, paddings: Spec, axes: Spec | None, mode: Mode) -> Shape:
    """Checks the paddings against `x`, and returns the output shape as far as it is known."""
    count = pair_count("paddings", paddings)
    wanted = x.rank if axes is None else shapes.with_rank("axes", axes, 1)[0]
    if None not in (count, wanted) and count != wanted:
        raise InvalidValueError(f"paddings must have a row for each of {wanted} axes, got {count}")
    shape = x.shape
    if shape is None and axes is None and count is not None:
        shape = (None,) * count
    if shape is None or paddings.value is None or (axes is not None and axes.value is None):
        return shape and (None,) * len(shape)
    widths = _widths(len(shape), paddings.value, None if axes is None else axes.value)
    return tuple(
        None if size is None else _padded_size(axis, size, widths[axis], mode)
        for axis, size in enumerate(shape)
    )


def _padded_size(axis: int, size: int, widths: tuple[int, int], mode: Mode) -> int:
    """Returns an axis's size after cropping and padding, and raises if either is impossible."""
    kept = size + sum(smaller(width, 0) for width in widths)
    if kept < 0:
        raise InvalidValueError(f"paddings {list(widths)} crop more than axis {axis} has, {size}")
    if mode != "constant" and kept == 0 and max(widths) > 0:
        raise InvalidValueError(f"axis {axis} has nothing to repeat in mode {mode!r}")
    return size + sum(widths)


@traits(Trait.MOVES)
@declare(t_args=["value"])
def pad(
    x: Spec,
    paddings: IntValue,
    value: Spec | None = None,
    axes: IntValue | None = None,
    *,
    mode: Mode = "constant",
    allow_cropping: bool = False,
) -> Spec:
    """`x` with `paddings[i, 0]` elements added before axis i, and `paddings[i, 1]` after it.

    With `axes`, row i of `paddings` is for `axes[i]`. A negative padding is an error, unless
    `allow_cropping` lets it remove elements, before any are added.

    The modes are NumPy's. "constant" pads with the scalar `value`, by default 0. Padding two
    elements before `a b c` adds `c b` for "reflect", `b a` for "symmetric", `a a` for "edge" and
    `b c` for "wrap". The pattern repeats as far as is needed.
    """
    if value is not None:
        shapes.with_rank("value", value, 0)
    if not allow_cropping:
        require_not_negative("paddings", paddings)
    return Spec(_padded_shape(x, paddings, axes, mode), x.dtype)


@pad.body
def _pad(
    x: Array,
    paddings: Array,
    value: Array | None,
    axes: Array | None,
    *,
    mode: Mode,
    allow_cropping: bool,
    xp: Any,
    out: Array,
) -> None:
    filler = dtypes.zero(x.dtype) if value is None else value
    fill_padded(out, x, _widths(x.ndim, paddings, axes), xp, mode, filler)


@pad.gradient
def _pad_rule(
    op: Emit, grad: Tensor, x: Tensor, paddings: Tensor, value: Any, axes: Any, **options: Any
) -> Any:
    if options["mode"] != "constant":
        return copy_op_rule("pad")(op, grad, x, paddings, None, axes, **options)
    by_x = op("pad", grad, -op("to_int64", paddings), None, axes, allow_cropping=True)
    if value is None:
        return by_x
    inside = op("pad", op("fill", op("shape_of", x), True), paddings, None, axes, **options)
    return by_x, None, op("reduce_sum", op("select", inside, 0, grad))


@traits(Trait.MOVES)
@declare(i_args=["symmetric"])
def mirror_pad(x: Spec, paddings: IntValue, *, symmetric: bool = False) -> Spec:
    """`x` padded as by `pad` in the mode "reflect" or, with `symmetric`, the mode "symmetric".

    Padding that is wider than one mirror image of the axis is an error.
    """
    require_not_negative("paddings", paddings)
    shape = _padded_shape(x, paddings, None, "constant")
    if x.shape is not None and paddings.value is not None:
        for axis, (size, widths) in enumerate(zip(x.shape, paddings.value.tolist(), strict=True)):
            if size is not None and max(widths) > max(size - (not symmetric), 0):
                raise InvalidValueError(
                    f"paddings {widths} go beyond the mirror image of axis {axis}, of size {size}"
                )
    return Spec(shape, x.dtype)


@mirror_pad.body
def _mirror_pad(x: Array, paddings: Array, *, symmetric: bool, xp: Any, out: Array) -> None:
    mode: Mode = "symmetric" if symmetric else "reflect"
    fill_padded(out, x, _widths(x.ndim, paddings, None), xp, mode)


mirror_pad.gradient(copy_op_rule("mirror_pad"))


def fill_padded(
    out: Array, x: Array, widths: Widths, xp: Any, mode: Mode = "constant", value: Any = 0
) -> None:
    """Writes `x`, padded or cropped by `widths`, into `out`.

    Each element is written once: first the middle, then the borders, from the last axis to the
    first.
    """
    kept, middle = [], []
    for size, (before, after) in zip(x.shape, widths, strict=True):
        kept.append(slice(max(-before, 0), size + min(after, 0)))
        middle.append(slice(max(before, 0), before + size + min(after, 0)))
    out[tuple(middle)] = x[tuple(kept)]
    for axis in reversed(range(x.ndim)):
        lead, (start, stop, _) = tuple(middle[:axis]), middle[axis].indices(out.shape[axis])
        for first, last in ((0, start), (stop, out.shape[axis])):
            if first < last and mode == "constant":
                out[(*lead, slice(first, last))] = value
            elif first < last:
                sources = _sources(xp.arange(first - start, last - start), stop - start, mode, xp)
                out[(*lead, slice(first, last))] = out[(*lead, start + sources)]


def _sources(offsets: Array, size: int, mode: Mode, xp: Any) -> Any:
    """Maps offsets outside [0, size) to the indices of the elements that `mode` copies there."""
    if mode == "edge" or size == 1:
        return xp.clip(offsets, 0, size - 1)
    if mode == "wrap":
        return offsets % size
    period, mirror = (2 * size, 2 * size - 1) if mode == "symmetric" else (2 * size - 2,) * 2
    return xp.minimum(offsets % period, mirror - offsets % period)


_MODE_CODES: dict[int, Mode] = {0: "constant", 1: "reflect", 2: "symmetric"}


@numbered_form(pad, i_args=["mode_code"], t_args=["value"])
def _pad_by_number(
    op: Emit,
    x: Tensor,
    paddings: Tensor,
    value: Tensor = None,
    axes: Tensor = None,
    *,
    mode_code: int | None = None,
) -> Any:
    """The modes are 0 for "constant", 1 for "reflect" and 2 for "symmetric"."""
    if mode_code is not None and mode_code not in _MODE_CODES:
        raise InvalidValueError(f"mode_code must be 0, 1 or 2, got {mode_code}")
    mode = None if mode_code is None else _MODE_CODES[mode_code]
    return op("pad", x, paddings, converted(op, first_element(op, value), x.dtype), axes, mode=mode)


@numbered_form(mirror_pad, i_args=["symmetric"])
def _mirror_pad_by_number(op: Emit, x: Tensor, paddings: Tensor) -> Any:
    """A scalar counts as a vector, whose two paddings may have any shape."""
    if x.spec.rank in (0, 1) and paddings.shape not in ((1, 2), (0, 2)):
        paddings = op("reshape", paddings, [1, 2])
    is_padded_scalar = x.shape == () and paddings.shape != (0, 2)
    return op("mirror_pad", flattened(op, x) if is_padded_scalar else x, paddings)
