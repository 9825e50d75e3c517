"""Ops that scale arrays down so that their Euclidean norm stays within a limit."""

from typing import Any

from sdops.core.errors import InvalidValueError
from sdops.declarable._gradients import Emit, Tensor, cast_like
from sdops.registry.annotations import FloatTensor, IntValueTensor
from sdops.registry.backward import derive_bp
from sdops.registry.composite import composite


def _scale(op: Emit, norm: Tensor, max_norm: float) -> Tensor:
    """Returns `max_norm / norm` where the norm is above that limit, and 1 elsewhere."""
    if not max_norm >= 0:
        raise InvalidValueError(f"max_norm must not be negative, got {max_norm}")
    is_above = norm > max_norm
    # The inner select keeps a norm of 0 from making the gradient NaN.
    return op("select", is_above, max_norm / op("select", is_above, norm, 1), 1)


@composite(i_args=["*axes"], t_args=["max_norm"])
def clipbynorm(
    op: Emit, x: FloatTensor, axes: IntValueTensor | None = None, *, max_norm: float
) -> Any:
    """`x`, scaled down to `max_norm` wherever its Euclidean norm along `axes` is larger.

    By default the norm is that of the whole array.
    """
    return x * _scale(op, op("reduce_norm2", x, axes, keep_dims=True), max_norm)


@composite(i_args=["*axes"], t_args=["max_norm"])
def clipbyavgnorm(
    op: Emit, x: FloatTensor, axes: IntValueTensor | None = None, *, max_norm: float
) -> Any:
    """As `clipbynorm`, but the limit is on each norm divided by the number of its elements."""
    norm = op("reduce_norm2", x, axes, keep_dims=True)
    count = op("maximum", op("size", x) // op("maximum", op("size", norm), 1), 1)
    return x * _scale(op, norm / cast_like(op, count, x), max_norm)


derive_bp(clipbynorm)
derive_bp(clipbyavgnorm)


@composite(outputs=("outputs",), t_args=["max_norm"])
def clip_by_global_norm(op: Emit, *arrays: FloatTensor, max_norm: float) -> list[Any]:
    """The arrays, scaled alike so that their joint Euclidean norm is at most `max_norm`.

    The last output is that norm before the scaling.
    """
    norm = op("reduce_norm2", op("stack", *(op("reduce_norm2", each) for each in arrays)))
    scale = _scale(op, norm, max_norm)
    return [*(each * scale for each in arrays), norm]
