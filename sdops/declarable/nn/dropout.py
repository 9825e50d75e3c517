"""Dropout. No mask is stored: a `_bp` op draws it again from the forward call's seed."""

from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Spec, format_shape
from sdops.declarable._checks import require_offset
from sdops.declarable._gradients import Emit, Tensor
from sdops.registry.annotations import Float, IntValue, Seed
from sdops.registry.catalog import argument_hints, declare, traits
from sdops.registry.traits import Trait

_ALPHA_T_ARGS = ["keep_prob", "a", "b", "s"]


def _dropout_spec(x: Spec, noise_shape: Spec | None, keep_prob: float, offset: int) -> Spec:
    """Checks the arguments that all dropout ops share, and returns the output Spec."""
    if not 0 < keep_prob <= 1:
        raise InvalidValueError(
            f"keep_prob, the probability of keeping, must be in (0, 1], got {keep_prob}"
        )
    require_offset(offset)
    noise = None if noise_shape is None else shapes.shape_value("noise_shape", noise_shape)
    if noise is not None and x.shape is not None:
        pairs = zip(reversed(noise), reversed(x.shape), strict=False)
        if len(noise) > len(x.shape) or any(
            size is not None and mask not in (1, None, size) for mask, size in pairs
        ):
            raise InvalidValueError(
                f"noise_shape {format_shape(noise)} does not broadcast to x's shape "
                f"{format_shape(x.shape)}"
            )
    return x


def _gradient_spec(x: Spec, grad: Spec) -> Spec:
    """Checks that `x` and `grad` have the same shape, and returns the Spec of x's gradient."""
    if x.shape == grad.shape:
        return x
    return Spec(shapes.merge("the shapes of x and grad", x.shape, grad.shape), x.dtype)


@traits(Trait.RANDOM_MASK, Trait.NO_OP_IN_INFERENCE)
@declare(random=True, t_args=["keep_prob"], i_args=["seed"])
def dropout(
    x: Float,
    noise_shape: IntValue | None = None,
    *,
    keep_prob: float,
    training: bool = True,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """`x / keep_prob` with probability `keep_prob`, and otherwise exactly 0.

    The mask has shape `noise_shape`, by default x's, and is broadcast to x. It depends on nothing
    but that shape, `keep_prob`, `seed` and `offset`. With `training=False` the result is x.
    """
    return _dropout_spec(x, noise_shape, keep_prob, offset)


@traits(Trait.RANDOM_MASK)
@declare(t_args=["keep_prob"], i_args=["seed"])
def dropout_bp(
    x: Float,
    grad: Float,
    noise_shape: IntValue | None = None,
    *,
    keep_prob: float,
    training: bool = True,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """The gradient of `dropout`: `grad / keep_prob` where it kept x.

    It needs the forward call's seed.
    """
    return _dropout_spec(_gradient_spec(x, grad), noise_shape, keep_prob, offset)


@traits(Trait.RANDOM_MASK, Trait.NO_OP_IN_INFERENCE)
@declare(random=True, t_args=_ALPHA_T_ARGS, i_args=["seed"])
def alpha_dropout(
    x: Float,
    noise_shape: IntValue | None = None,
    *,
    keep_prob: float,
    a: float,
    b: float,
    s: float,
    training: bool = True,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """`a * x + b` with probability `keep_prob`, and otherwise `a * s + b`.

    For SELU, with p = keep_prob: s = -1.7580993408, a = (p + s**2 * p * (1 - p)) ** -0.5 and
    b = -a * s * (1 - p). The other arguments are as for `dropout`.
    """
    return _dropout_spec(x, noise_shape, keep_prob, offset)


@traits(Trait.RANDOM_MASK)
@declare(t_args=_ALPHA_T_ARGS, i_args=["seed"])
def alpha_dropout_bp(
    x: Float,
    grad: Float,
    noise_shape: IntValue | None = None,
    *,
    keep_prob: float,
    a: float,
    b: float,
    s: float,
    training: bool = True,
    seed: Seed | None = None,
    offset: int = 0,
) -> Spec:
    """The gradient of `alpha_dropout`: `a * grad` where it kept x.

    It needs the forward call's seed.
    """
    return _dropout_spec(_gradient_spec(x, grad), noise_shape, keep_prob, offset)


@dropout_bp.check
@alpha_dropout_bp.check
def _require_forward_seed(*inputs: Any, training: bool, seed: int | None, **_: Any) -> None:
    if training and seed is None:
        raise InvalidTypeError(
            "the forward call's seed is needed to draw its mask again; in a graph, "
            "giving both nodes the same stream does as well"
        )


@dropout.gradient
def _dropout_rule(op: Emit, grad: Tensor, x: Tensor, noise_shape: Any, **arguments: Any) -> Tensor:
    return op("dropout_bp", x, grad, noise_shape, **arguments)


@alpha_dropout.gradient
def _alpha_rule(op: Emit, grad: Tensor, x: Tensor, noise_shape: Any, **arguments: Any) -> Tensor:
    return op("alpha_dropout_bp", x, grad, noise_shape, **arguments)


_dropout_hints = argument_hints(
    p="use 'keep_prob', the probability of keeping: 1 - p",
    rate="use 'keep_prob', the probability of keeping: 1 - rate",
    ratio="use 'keep_prob', the probability of keeping: 1 - ratio",
    train="use 'training'",
)
for _op in (dropout, dropout_bp, alpha_dropout, alpha_dropout_bp):
    _dropout_hints(_op)
