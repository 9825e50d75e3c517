"""Linear quantisation: an integer q stands for the float `(q - zero_point) * scale`."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, narrow, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec, compatible, format_shape
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, cast_like
from sdops.registry.annotations import Float, Input
from sdops.registry.catalog import batched, declare, traits
from sdops.registry.traits import Trait

QUANTIZED_DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", *dtypes.NARROW)
_Quantized: TypeAlias = Annotated[Spec, Input(QUANTIZED_DTYPES, group="Q")]
_WideFloat: TypeAlias = Annotated[Spec, Input(("float32", "float64"))]


def _result_shape(x: Spec, scale: Spec, zero_point: Spec, block_size: int, axis: int) -> Any:
    """Checks the shapes of a scale and a zero point against `x`, and returns the result's."""
    if block_size < 0:
        raise InvalidValueError(f"block_size must not be negative, got {block_size}")
    shape = shapes.broadcast(scale.shape, zero_point.shape)
    if not block_size:
        return shapes.broadcast(x.shape, shape)
    if x.shape is not None:
        axis = shapes.normalize_axis(axis, len(x.shape))
        size = x.shape[axis]
        count = None if size is None else (size + block_size - 1) // block_size
        blocks = (*x.shape[:axis], count, *x.shape[axis + 1 :])
        if not compatible(shapes.broadcast(shape, blocks), blocks):
            raise InvalidValueError(
                f"scale and zero_point must broadcast to the shape {format_shape(blocks)} of the "
                f"blocks, got {format_shape(shape)}"
            )
    return x.shape


def _for_each_element(xp: Any, parameter: Array, x: Array, block_size: int, axis: int) -> Any:
    """Returns a scale or zero point with each block's entry repeated for its elements."""
    if not block_size:
        return parameter
    axis = axis % x.ndim - x.ndim
    if parameter.ndim < -axis or parameter.shape[axis] == 1:
        return parameter
    return xp.take(parameter, xp.arange(x.shape[axis]) // block_size, axis)


@traits(Trait.DTYPE_SENSITIVE, Trait.ELEMENTWISE)
@batched(unless="block_size")
@declare
def quantize(
    x: Float, scale: Float, zero_point: _Quantized, *, block_size: int = 0, axis: int = -1
) -> Spec:
    """`x / scale`, rounded half to even, plus `zero_point`, and clipped to that one's dtype.

    A Python int counts as int8, and NaN gives the dtype's lowest value. The inputs broadcast, so a
    scale and a zero point may serve the whole of `x`, or each index along an axis. With a
    `block_size`, each of their entries along `axis` serves that many elements of `x`, and the last
    block may be short. For a narrow float, the sum is clipped and then rounded, and NaN stays NaN.
    """
    return Spec(_result_shape(x, scale, zero_point, block_size, axis), zero_point.dtype)


@quantize.body
def _quantize(
    x: Array, scale: Array, zero_point: Array, *, xp: Any, block_size: int = 0, axis: int = -1
) -> Any:
    scale, zero_point = (
        _for_each_element(xp, each, x, block_size, axis) for each in (scale, zero_point)
    )
    limits = narrow.limits(zero_point.dtype)
    # The quotient is rounded to the dtype of `x`, even if that has 16 bits.
    steps = widen((widen(x) / widen(scale)).astype(x.dtype, copy=False))
    if dtypes.name_of(zero_point.dtype) in dtypes.NARROW_FLOATS:
        # Subtracting the negation, unlike adding 0, keeps the sign of a zero.
        level = steps - (0 - zero_point.astype(steps.dtype))
        return narrow.narrowed(
            xp.clip(level, float(limits.min), float(limits.max)), zero_point.dtype
        )
    whole = xp.rint(steps)
    if zero_point.dtype.itemsize > 2:  # float32 cannot hold the limits.
        whole = whole.astype(dtypes.FLOAT64)
    level = whole + zero_point.astype(whole.dtype)
    level = xp.where(level > int(limits.min), level, int(limits.min))
    return xp.minimum(level, int(limits.max)).astype(zero_point.dtype)


@traits(Trait.ELEMENTWISE)
@batched(unless="block_size")
@declare
def dequantize(
    x: _Quantized, scale: Float, zero_point: _Quantized, *, block_size: int = 0, axis: int = -1
) -> Spec:
    """`(x - zero_point) * scale`, in the dtype of `scale`. The subtraction does not wrap.

    The inputs broadcast or, with a `block_size`, are in blocks along `axis` as for `quantize`.
    """
    return Spec(_result_shape(x, scale, zero_point, block_size, axis), scale.dtype)


@dequantize.body
def _dequantize(
    x: Array, scale: Array, zero_point: Array, *, block_size: int, axis: int, xp: Any
) -> Any:
    wide = dtypes.working_dtype(scale.dtype)
    factor, zero = (
        _for_each_element(xp, each.astype(wide), x, block_size, axis)
        for each in (scale, zero_point)
    )
    return ((x.astype(wide) - zero) * factor).astype(scale.dtype, copy=False)


@dequantize.gradient
def _dequantize_rule(
    op: Emit, grad: Tensor, x: Tensor, scale: Tensor, zero_point: Tensor, **blocks: Any
) -> Any:
    terms = grad * op("dequantize", x, op("ones_as", scale), zero_point, **blocks)
    if size := blocks["block_size"]:
        axis = blocks["axis"]
        length = op("shape_of", x)[axis]
        places = op("range", 0, length) // size
        # The blocks' axis is swapped to the front, where segments are summed.
        axes = op("range", 0, cast_like(op, op("rank", x), length))
        order = op("select", axes == 0, axes[axis], op("select", axes == axes[axis], 0, axes))
        count = (length + (size - 1)) // size
        sums = op("unsorted_segment_sum", op("transpose", terms, order), places, count)
        terms = op("transpose", sums, order)
    return None, op("sum_as", terms, scale)


@declare(outputs=("y", "scale", "zero_point"))
def dynamic_quantize(x: _WideFloat) -> tuple[Spec, Spec, Spec]:
    """`x` quantised to uint8, with the scalar scale and zero point that span its elements and 0.

    The scale is that range divided by 255, or 1 if all of `x` is 0. It is NaN if any element is.
    """
    return Spec(x.shape, "uint8"), Spec((), x.dtype), Spec((), "uint8")


@dynamic_quantize.body
def _dynamic_quantize(x: Array, *, xp: Any) -> Any:
    zero, levels = xp.zeros((), x.dtype), xp.full((), 255, x.dtype)
    low, high = (xp.minimum(x.min(), zero), xp.maximum(x.max(), zero)) if x.size else (zero, zero)
    scale = xp.where(high == low, levels, high - low) / levels
    zero_point = _quantize(-low, scale, xp.zeros((), "uint8"), xp=xp)
    return _quantize(x, scale, zero_point, xp=xp), scale, zero_point


@dynamic_quantize.gradient
def _dynamic_quantize_rule(op: Emit, grad: Any, x: Tensor) -> Any:
    def share(y: Tensor) -> Tensor:
        """Returns the gradient of `max(y.max(), 0)`, which ties share equally."""
        is_top = cast_like(op, (y == op("reduce_max", y)) & (y > 0), y)
        return is_top / op("maximum", op("reduce_sum", is_top), 1)

    return (share(x) - share(-x)) * (grad[1] / 255)
