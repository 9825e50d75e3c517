"""Matrix products and convolutions of 8-bit integers, with exact int32 sums."""

import math
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec, compatible, format_shape
from sdops.core.windows import Padding, Window
from sdops.declarable._blocks import blocks
from sdops.declarable.linalg.matmul import matmul
from sdops.declarable.nn._windows import (
    from_channels_last,
    to_channels_last,
    window_view,
    with_window_doc,
    zero_padded,
)
from sdops.declarable.nn.convolution import conv
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare

_Left: TypeAlias = Annotated[Spec, Input(("int8", "uint8"), group="A")]
_Right: TypeAlias = Annotated[Spec, Input(("int8", "uint8"), group="B")]

# float32 holds any sum of this many products of numbers up to 255, so BLAS computes it exactly.
_EXACT_DEPTH = 2**8
# The most window elements that the CPU copies into a matrix at a time.
_WINDOW_ELEMENTS = 2**20


def _require_fit(name: str, zero_point: Spec | None, shape: Shape) -> None:
    """Raises unless the zero point broadcasts to this shape."""
    if zero_point is not None and not compatible(shapes.broadcast(zero_point.shape, shape), shape):
        raise InvalidValueError(
            f"{name} must broadcast to shape {format_shape(shape)}, "
            f"got shape {format_shape(zero_point.shape)}"
        )


def _centered(x: Array, zero_point: Array | None) -> Any:
    """Returns `x - zero_point` in float32."""
    wide = x.astype(dtypes.FLOAT32)
    return wide if zero_point is None else wide - zero_point.astype(dtypes.FLOAT32)


def _exact_product(xp: Any, a: Array, b: Array) -> Any:
    """Returns `a @ b` as int32, for float32 arrays that hold whole numbers up to 255 in size."""
    total = None
    for start in range(0, max(a.shape[-1], 1), _EXACT_DEPTH):
        terms = slice(start, start + _EXACT_DEPTH)
        part = xp.matmul(a[..., terms], b[terms] if b.ndim == 1 else b[..., terms, :])
        part = xp.asarray(part).astype("int32")
        total = part if total is None else xp.add(total, part, out=total)
    return total


@declare
def integer_matmul(
    a: _Left, b: _Right, a_zero_point: _Left | None = None, b_zero_point: _Right | None = None
) -> Spec:
    """The `matmul` of `a - a_zero_point` and `b - b_zero_point`, summed exactly in int32.

    Each zero point broadcasts to its operand's shape. A sum that int32 cannot hold wraps.
    """
    _require_fit("a_zero_point", a_zero_point, a.shape)
    _require_fit("b_zero_point", b_zero_point, b.shape)
    return Spec(matmul.shape_function(a, b).shape, "int32")


@integer_matmul.body
def _integer_matmul(
    a: Array, b: Array, a_zero_point: Array | None, b_zero_point: Array | None, *, xp: Any
) -> Any:
    return _exact_product(xp, _centered(a, a_zero_point), _centered(b, b_zero_point))


@declare
@with_window_doc
def integer_conv(
    x: _Left,
    weights: _Right,
    x_zero_point: _Left | None = None,
    weights_zero_point: _Right | None = None,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    groups: int | None = None,
    channels_first: bool = False,
) -> Spec:
    """The `conv` of `x - x_zero_point` with `weights - weights_zero_point`, summed in int32.

    The zero point of `x` is a scalar, which the padding holds too. That of the weights broadcasts
    to their shape, so a vector has an entry for each filter. Sums are exact, or else wrap.
    """
    if x_zero_point is not None:
        shapes.with_rank("x_zero_point", x_zero_point, 0)
    _require_fit("weights_zero_point", weights_zero_point, weights.shape)
    window = {"strides": strides, "dilations": dilations, "padding": padding, "pads": pads}
    y = conv.shape_function(x, weights, groups=groups, channels_first=channels_first, **window)
    return Spec(y.shape, "int32")


@integer_conv.body
def _integer_conv(
    x: Array,
    weights: Array,
    x_zero_point: Array | None,
    weights_zero_point: Array | None,
    *,
    groups: int | None,
    channels_first: bool,
    xp: Any,
    **geometry: Any,
) -> Any:
    x = to_channels_last(xp, x, channels_first)
    slides = Window(weights.shape[:-2], **geometry).slides(x.shape[1:-1])
    y = xp.zeros((len(x), *(each.windows for each in slides), weights.shape[-1]), "int32")
    if y.size and weights.size:
        windows = window_view(xp, zero_padded(xp, _centered(x, x_zero_point), slides), slides)
        groups, depth = x.shape[-1] // weights.shape[-2], math.prod(weights.shape[:-1])
        matrices = _centered(weights, weights_zero_point).reshape(depth, groups, -1).swapaxes(0, 1)
        for block in blocks(xp, y.shape[:-1], depth * groups, _WINDOW_ELEMENTS):
            split = windows[block].reshape(-1, groups, weights.shape[-2])
            rows = split.swapaxes(0, 1).reshape(groups, -1, depth)
            y[block] = _exact_product(xp, rows, matrices).swapaxes(0, 1).reshape(y[block].shape)
    return from_channels_last(xp, y, channels_first)
