"""Activation functions. NaN stays NaN in all of them."""

import math
from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, REALS
from sdops.core.spec import Spec
from sdops.declarable._elementwise import INEXACT, special, unary, widened
from sdops.registry.annotations import Float
from sdops.registry.catalog import declare

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805
GELU_SLOPE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


@unary("relu", REALS)
def relu(x: Array, xp: Any) -> Any:
    """`max(x, 0)`."""
    return xp.maximum(x, 0)


@unary("relu6", REALS)
def relu6(x: Array, xp: Any) -> Any:
    """`min(max(x, 0), 6)`."""
    return xp.minimum(xp.maximum(x, 0), 6)


@declare(synonyms=["leaky_relu"], t_args=["alpha"])
def lrelu(x: Float, *, alpha: float = 0.01) -> Spec:
    """`x` where it is positive, and `alpha * x` elsewhere."""
    return x


@lrelu.body
@widened
def _lrelu(x: Array, *, alpha: float, xp: Any) -> Any:
    return xp.where(x > 0, x, alpha * x)


@declare(t_args=["alpha"])
def elu(x: Float, *, alpha: float = 1.0) -> Spec:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return x


def _elu(x: Array, *, alpha: float, xp: Any) -> Any:
    return xp.where(x > 0, x, alpha * xp.expm1(x))


elu.body(widened(_elu))


@unary("selu", FLOATS)
def selu(x: Array, xp: Any) -> Any:
    """The self-normalising unit: `1.0507... * elu(x, alpha=1.6732...)`."""
    return SELU_SCALE * _elu(x, alpha=SELU_ALPHA, xp=xp)


@declare
def gelu(x: Float, *, approximate: bool = False) -> Spec:
    """`x * (1 + erf(x / sqrt(2))) / 2`.

    If `approximate`, `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))` stands in for the erf.
    """
    return x


@gelu.body
@widened
def _gelu(x: Array, *, approximate: bool, xp: Any) -> Any:
    if approximate:
        return x * logistic(2 * GELU_SLOPE * (x + GELU_CUBIC * x * x * x), xp)
    return x * (special().erfc(x * -math.sqrt(0.5)) / 2)


def logistic(x: Array, xp: Any) -> Any:
    return 1 / (1 + xp.exp(-x))


@unary("sigmoid", INEXACT)
def sigmoid(x: Array, xp: Any) -> Any:
    """`1 / (1 + exp(-x))`."""
    return logistic(x, xp)


@unary("tanh", INEXACT)
def tanh(x: Array, xp: Any) -> Any:
    """The hyperbolic tangent of x."""
    return xp.tanh(x)


@unary("softplus", FLOATS)
def softplus(x: Array, xp: Any) -> Any:
    """`log(1 + exp(x))`, without overflow."""
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@unary("softsign", FLOATS)
def softsign(x: Array, xp: Any) -> Any:
    """`x / (1 + abs(x))`."""
    return x / (1 + xp.abs(x))


def _normalized(x: Spec, axis: int) -> Spec:
    if x.rank is not None:
        shapes.normalize_axis(axis, x.rank)
    return x


def _shifted(x: Array, axis: int) -> Any:
    """`x` with its maximum along `axis` at 0, so that its exponential cannot overflow."""
    return x - x.max(axis, keepdims=True) if x.size else x


@declare(i_args=["axis"])
def softmax(x: Float, *, axis: int = -1) -> Spec:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow."""
    return _normalized(x, axis)


@softmax.body
@widened
def _softmax(x: Array, *, axis: int, xp: Any) -> Any:
    weights = xp.exp(_shifted(x, axis))
    weights /= weights.sum(axis, keepdims=True)
    return weights


@declare(i_args=["axis"])
def log_softmax(x: Float, *, axis: int = -1) -> Spec:
    """The logarithm of `softmax`, which stays finite where that underflows."""
    return _normalized(x, axis)


def log_probabilities(x: Array, *, axis: int, xp: Any) -> Any:
    shifted = _shifted(x, axis)
    return shifted - xp.log(xp.exp(shifted).sum(axis, keepdims=True))


log_softmax.body(widened(log_probabilities))
