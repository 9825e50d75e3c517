"""Fake quantisation: ops that round floats to the levels that an integer of a few bits can hold."""

from typing import Any, Literal

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import as_scalar
from sdops.registry.annotations import Float, IntValue
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.traits import Trait


def _require_bound_shapes(x: Spec, low: Spec, high: Spec, axis: int) -> None:
    """Raises unless `low` and `high` are both scalars, or both vectors along `axis` of `x`."""
    shape = shapes.merge("the shapes of low and high", low.shape, high.shape)
    if shape and len(shape) > 1:
        raise InvalidValueError(
            f"low must be a scalar or a vector, got shape {format_shape(shape)}"
        )
    if shape and x.shape is not None:
        channels = x.shape[shapes.normalize_axis(axis, len(x.shape))]
        shapes.merge("the lengths of low and of the channel axis", shape, (channels,))


def _round_half_up(xp: Any, x: Array) -> Any:
    whole = xp.floor(x)
    return whole + (x - whole >= 0.5)


@declare(
    synonyms=[
        "fake_quant_with_min_max_vars_per_channel",
        "fake_quant_with_min_max_args",
        "fake_quant_with_min_max_args_per_channel",
    ],
    i_args=["num_bits"],
    b_args=["narrow_range"],
)
def fake_quant_with_min_max_vars(
    x: Float,
    low: Float,
    high: Float,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
    by_reciprocal: bool = False,
) -> Spec:
    """`x` rounded, halves up, to 2 ** `num_bits` evenly spaced levels from `low` to `high`.

    The levels are shifted so that one is exactly 0, and `narrow_range` makes them one fewer. The
    bounds are scalars, or vectors along the last axis; where both are 0, so is the result.
    `by_reciprocal` multiplies by the step's reciprocal in place of dividing by the step, which can
    round a near tie the other way.
    """
    if not 2 <= num_bits <= 16:
        raise InvalidValueError(f"num_bits must be from 2 to 16, got {num_bits}")
    _require_bound_shapes(x, low, high, -1)
    return Spec(x.shape, x.dtype)


@numbered_form(
    fake_quant_with_min_max_vars,
    i_args=["num_bits"],
    t_args=["low", "high"],
    b_args=["narrow_range"],
)
def _fake_quant_by_number(op: Emit, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """A bound of one element serves every channel."""
    bounds = (as_scalar(op, y) if shapes.element_count(y.shape) == 1 else y for y in (low, high))
    return op("fake_quant_with_min_max_vars", x, *bounds)


@fake_quant_with_min_max_vars.check
def _require_low_below_high(x: Array, low: Array, high: Array, *, xp: Any, **_: Any) -> None:
    low, high = widen(low), widen(high)
    require_all(xp, "low", low, (low < high) | ((low == 0) & (high == 0)), "less than high")


@fake_quant_with_min_max_vars.body
@widened
def _fake_quant(
    x: Array,
    low: Array,
    high: Array,
    *,
    num_bits: int,
    narrow_range: bool,
    by_reciprocal: bool,
    xp: Any,
) -> Any:
    first, last = int(narrow_range), 2**num_bits - 1
    step, reciprocal = (high - low) / (last - first), (last - first) / (high - low)
    zero_point = _round_half_up(xp, xp.clip(first - low / step, first, last))
    lowest = (first - zero_point) * step
    above = xp.clip(x, lowest, (last - zero_point) * step) - lowest
    levels = above * reciprocal if by_reciprocal else above / step
    return xp.where(low == high, 0, xp.floor(levels - (zero_point - first) + 0.5) * step)


@traits(Trait.DTYPE_SENSITIVE)
@declare
def quantize_and_dequantize(
    x: Float,
    low: Float | None = None,
    high: Float | None = None,
    *,
    num_bits: IntValue | None = None,
    signed: bool = True,
    narrow_range: bool = False,
    rounding: Literal["half_even", "half_up"] = "half_even",
    axis: int | None = None,
) -> Spec:
    """`x` rounded to whole multiples of the least step that lets an integer span `low` to `high`.

    The integer has `num_bits`, by default 8, and `narrow_range` leaves out a signed integer's
    lowest value. `x` is clipped to the range that the integer can represent. If no bounds are
    given, they are the extremes of `x`, and nothing is clipped. With an `axis`, each slice along it
    has bounds of its own.
    """
    bits = None if num_bits is None else shapes.scalar_value("num_bits", num_bits)
    if bits is not None and not 1 <= bits <= 62:
        raise InvalidValueError(f"num_bits must be from 1 to 62, got {bits}")
    if (low is None) != (high is None):
        raise InvalidValueError("give both low and high, or neither")
    if axis is not None and x.shape is not None:
        shapes.normalize_axis(axis, len(x.shape))
    if low is not None and high is not None:
        shapes.with_rank("low", low, int(axis is not None))
        _require_bound_shapes(x, low, high, axis or 0)
    return Spec(x.shape, x.dtype)


@quantize_and_dequantize.check
def _require_low_at_most_high(
    x: Array, low: Array | None, high: Array, *, xp: Any, **_: Any
) -> None:
    if low is not None:
        require_all(xp, "low", low, widen(low) <= widen(high), "at most high")


@quantize_and_dequantize.body
@widened
def _quantize_and_dequantize(
    x: Array,
    low: Any,
    high: Any,
    *,
    num_bits: Array | None,
    signed: bool,
    narrow_range: bool,
    rounding: str,
    axis: int | None,
    xp: Any,
) -> Any:
    if not x.size:
        return x
    bits = 8 if num_bits is None else int(num_bits)
    first = float(narrow_range - 2 ** (bits - 1) if signed else 0)
    last = float(2 ** (bits - signed) - 1)
    clips = low is not None
    if not clips:
        others = tuple(each for each in range(x.ndim) if axis is None or each != axis % x.ndim)
        low, high = x.min(axis=others, keepdims=True), x.max(axis=others, keepdims=True)
    elif axis is not None:
        low, high = (each.reshape(-1, *[1] * (~axis % x.ndim)) for each in (low, high))
    largest = xp.finfo(x.dtype).max
    scale_from_low = xp.where(first * low > 0, first / low, largest)
    scale_from_high = xp.where(last * high > 0, last / high, largest)
    low_decides = scale_from_low < scale_from_high
    step = xp.where(low_decides, low / first, high / last)
    if clips:
        low, high = (
            xp.where(low_decides, low, first * step),
            xp.where(low_decides, last * step, high),
        )
        x = xp.maximum(xp.minimum(x, high), low)
    levels = x * xp.minimum(scale_from_low, scale_from_high)
    return (xp.rint(levels) if rounding == "half_even" else _round_half_up(xp, levels)) * step
