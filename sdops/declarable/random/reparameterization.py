"""The gradients of beta and Dirichlet draws, which hold each draw's quantile fixed."""

from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.dtypes import DType
from sdops.core.spec import Spec
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable.random._parameters import parameter_gradients
from sdops.declarable.random.random import random_beta, random_dirichlet
from sdops.registry.annotations import Float
from sdops.registry.catalog import batched, declare


@batched()
@declare
def random_beta_grad(
    alpha: Float, beta: Float, sample: Float, complement: Float | None = None
) -> Spec:
    """The derivative by `alpha` of a beta draw, with the draw's quantile held fixed.

    This is the implicit reparameterisation gradient. `complement` is `1 - sample`, for a caller who
    knows it more precisely than that subtraction gives it. The derivative by `beta` is
    `-random_beta_grad(beta, alpha, 1 - sample, sample)`.

    The inputs broadcast. The result is 0 where `sample` or `complement` is 0. It is NaN unless both
    are in [0, 1], and `alpha` and `beta` are positive and finite.
    """
    shape = alpha.shape
    for each in (beta, sample, sample if complement is None else complement):
        shape = shapes.broadcast(shape, each.shape)
    return Spec(shape, alpha.dtype)


def _bounds(dtype: DType) -> tuple[float, float]:
    """Returns the values to which the samplers raise a tiny proportion and lower one near 1."""
    limits = dtypes.finfo(dtype)
    return min(float(limits.smallest_normal), 2.0**-24), 1 - float(limits.epsneg)


@random_beta.gradient
def _beta_rule(
    op: Emit, grad: Tensor, shape: Tensor, alpha: Tensor, beta: Tensor, *, result: Tensor, **_: Any
) -> Any:
    grad, a, b, x = (op("to_double", each) for each in (grad, alpha, beta, result))
    # A draw that was clamped does not move with the parameters.
    lowest, highest = _bounds(result.dtype)
    x = op("select", op("boolean_and", x > lowest, x < highest), x, 0)
    by_alpha, by_beta = op("random_beta_grad", a, b, x), -op("random_beta_grad", b, a, 1 - x, x)
    return parameter_gradients(op, [grad * by_alpha, grad * by_beta], [alpha, beta])


def _sum_of_others(op: Emit, x: Tensor) -> Any:
    """Sums the rest of each element's row. Taking the element from the row's total would cancel."""
    before, after = (op("cumsum", x, axis=-1, exclusive=True, reverse=r) for r in (False, True))
    return before + after


@random_dirichlet.gradient
def _dirichlet_rule(
    op: Emit, grad: Tensor, shape: Tensor, alpha: Tensor, *, result: Tensor, **_: Any
) -> Any:
    """Each proportion is a beta draw. As it grows, the others shrink and keep their ratios."""
    grad, a, x = (op("to_double", each) for each in (grad, alpha, result))
    x = op("select", x > _bounds(result.dtype)[0], x, 0)
    rest = _sum_of_others(op, x)
    total = x + rest  # It is 1 only up to the draws' rounding.
    slopes = op("random_beta_grad", a, _sum_of_others(op, a), x / total, rest / total)
    by_alpha = slopes * (grad - _sum_of_others(op, grad * x) / rest)
    return parameter_gradients(op, [op("select", rest > 0, by_alpha, 0)], [alpha])
