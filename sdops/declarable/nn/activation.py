"""Activation functions. NaN stays NaN in all of them."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, NUMBERS, REALS
from sdops.core.spec import Spec
from sdops.declarable import _ufuncs
from sdops.declarable._backward import declare_backward
from sdops.declarable._elementwise import INEXACT, Body, special, unary, widened
from sdops.declarable._gradients import Emit, Tensor, require_grad_shape
from sdops.registry.annotations import Float, FloatTensor, Input
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import batched, declare, numbered_form, traits
from sdops.registry.composite import composite
from sdops.registry.op import Op
from sdops.registry.traits import Trait

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805
GELU_SLOPE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715
_RATIONAL_SCALE, _RATIONAL_QUARTIC = 1.7159, 1.41645
# Inputs are clamped to these magnitudes so that their powers fit float32. Beyond them, the slopes
# of rationaltanh and gelu no longer change.
_RATIONAL_CLAMP = 1e9
_GELU_CLAMP = 50


def _declare_activation_bp(forward: Op, *, synonyms: Sequence[str] = ()) -> Callable[[Body], Op]:
    """Decorator: declares `function(x, grad, xp)` as the `_bp` op of an activation.

    The function's docstring states the slope, and ends the new op's help.
    """

    def register(function: Body) -> Op:
        doc = f"`grad` times the slope of `{forward.name}` at its input `x`. {function.__doc__}"
        backward = declare_backward(forward, doc, synonyms=synonyms)
        backward.body(widened(function))
        return backward

    return register


@unary("relu", REALS)
def relu(x: Array, xp: Any) -> Any:
    """`max(x, 0)`."""
    return xp.maximum(x, 0)


@numbered_form(relu, t_args=["cutoff"])
def _relu_by_number(op: Emit, x: Tensor, *, cutoff: float = 0) -> Any:
    """`cutoff` takes the place of 0."""
    return _at_least(op, x, cutoff) if cutoff else op("relu", x)


def _at_least(op: Emit, x: Tensor, cutoff: float) -> Any:
    return op("maximum", x, cutoff if dtypes.is_float(x.dtype) else int(cutoff))


@_declare_activation_bp(relu, synonyms=["ReluGrad"])
def relu_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is 1 where x is positive, and 0 elsewhere."""
    return xp.where(x > 0, grad, 0)


@unary("relu6", REALS)
def relu6(x: Array, xp: Any) -> Any:
    """`min(max(x, 0), 6)`."""
    return xp.minimum(xp.maximum(x, 0), 6)


@numbered_form(relu6, t_args=["cutoff"])
def _relu6_by_number(op: Emit, x: Tensor, *, cutoff: float = 0) -> Any:
    """`cutoff` takes the place of 0."""
    return op("minimum", _at_least(op, x, cutoff), 6) if cutoff else op("relu6", x)


@_declare_activation_bp(relu6)
def relu6_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is 1 strictly between 0 and 6, and 0 elsewhere."""
    return xp.where((x > 0) & (x < 6), grad, 0)


@batched()
@composite(t_args=["threshold"])
def thresholdedrelu(op: Emit, x: FloatTensor, *, threshold: float = 0.0) -> Tensor:
    """0 where `x` is at most `threshold`, and `x` elsewhere."""
    return op("select", x <= threshold, 0, x)


derive_bp(thresholdedrelu)


@batched()
@composite
def cube(op: Emit, x: Annotated[Any, Input(NUMBERS)]) -> Tensor:
    """`x * x * x`."""
    return x * x * x


derive_bp(cube)


@batched()
@composite(synonyms=["LinearGrad"])
def identity_bp(op: Emit, x: FloatTensor, grad: FloatTensor) -> Tensor:
    """The gradient of `identity`, which is `grad` itself."""
    require_grad_shape(grad.spec, x.shape)
    return op("identity", grad)


@traits(Trait.ELEMENTWISE)
@batched()
@declare(synonyms=["leaky_relu"], t_args=["alpha"])
def lrelu(x: Float, *, alpha: float = 0.01) -> Spec:
    """`x` where it is positive, and `alpha * x` elsewhere."""
    return x


@lrelu.body
@widened
def _lrelu(x: Array, *, alpha: float, xp: Any) -> Any:
    # `maximum` is several times quicker than `where`, and gives the same for these alphas.
    return xp.maximum(x, alpha * x) if 1e-30 < alpha <= 1 else xp.where(x > 0, x, alpha * x)


@_declare_activation_bp(lrelu)
def lrelu_bp(x: Array, grad: Array, *, alpha: float, xp: Any) -> Any:
    """The slope is 1 where x is positive, and `alpha` elsewhere."""
    return xp.where(x > 0, grad, alpha * grad)


@numbered_form(lrelu_bp, t_args=["alpha"])
def _lrelu_bp_by_number(op: Emit, x: Tensor, grad: Tensor) -> Any:
    """The slope at 0 is 1."""
    return op("lrelu_bp", op("select", x == 0, 1, x), grad)


@traits(Trait.ELEMENTWISE)
@batched()
@declare(t_args=["alpha"])
def elu(x: Float, *, alpha: float = 1.0) -> Spec:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return x


def _elu(x: Array, *, alpha: float, xp: Any) -> Any:
    return xp.where(x > 0, x, alpha * xp.expm1(x))


elu.body(widened(_elu))


@_declare_activation_bp(elu)
def elu_bp(x: Array, grad: Array, *, alpha: float, xp: Any) -> Any:
    """The slope is 1 where x is 0 or more, and `alpha * exp(x)` elsewhere."""
    return grad * xp.where(x >= 0, 1, alpha * xp.exp(x))


@unary("selu", FLOATS)
def selu(x: Array, xp: Any) -> Any:
    """The self-normalising unit: `1.0507... * elu(x, alpha=1.6732...)`."""
    return SELU_SCALE * _elu(x, alpha=SELU_ALPHA, xp=xp)


@traits(Trait.ELEMENTWISE)
@batched()
@declare
def gelu(x: Float, *, approximate: bool = False) -> Spec:
    """`x * (1 + erf(x / sqrt(2))) / 2`.

    If `approximate`, `tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))` stands in for the erf.
    """
    return x


def _normal_cdf(x: Array) -> Any:
    return special().erfc(x * -math.sqrt(0.5)) / 2


def _gelu_logit(x: Array) -> Any:
    """Returns the value whose logistic approximates `_normal_cdf(x)`."""
    return 2 * GELU_SLOPE * (x + GELU_CUBIC * x * x * x)


@gelu.body
@widened
def _gelu(x: Array, *, approximate: bool, xp: Any) -> Any:
    if approximate:
        return x * logistic(_gelu_logit(x), xp)
    return x * _normal_cdf(x)


@_declare_activation_bp(selu)
def selu_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is 1.0507... times the slope of `elu`."""
    return grad * SELU_SCALE * xp.where(x >= 0, 1, SELU_ALPHA * xp.exp(x))


@_declare_activation_bp(gelu)
def gelu_bp(x: Array, grad: Array, *, approximate: bool, xp: Any) -> Any:
    """The slope is `cdf(x) + x * pdf(x)` of the normal distribution, or its approximation."""
    x = xp.minimum(xp.maximum(x, -_GELU_CLAMP), _GELU_CLAMP)
    if approximate:
        logit = _gelu_logit(x)
        logit_slope = 2 * GELU_SLOPE * (1 + 3 * GELU_CUBIC * x * x)
        return grad * (logistic(logit, xp) + x * logit_slope * _logistic_slope(logit, xp))
    density = GELU_SLOPE / 2 * xp.exp(-x * x / 2)
    return grad * (_normal_cdf(x) + x * density)


def logistic(x: Array, xp: Any) -> Any:
    return 1 / (1 + xp.exp(-x))


def _logistic_slope(x: Array, xp: Any) -> Any:
    """Returns the derivative of `logistic` at x.

    It avoids the usual `y * (1 - y)`, which is 0 once y rounds to 1.
    """
    tail = xp.exp(-xp.abs(x))
    return tail / xp.square(1 + tail)


@unary("sigmoid", INEXACT)
def sigmoid(x: Array, xp: Any) -> Any:
    """`1 / (1 + exp(-x))`."""
    return _ufuncs.divide(xp, 1, 1 + xp.exp(-x))


@_declare_activation_bp(sigmoid)
def sigmoid_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is `sigmoid(x) * (1 - sigmoid(x))`."""
    return grad * _logistic_slope(x, xp)


@batched()
@composite
def sigmoid_grad(op: Emit, grad: FloatTensor, y: FloatTensor) -> Tensor:
    """`grad * y * (1 - y)`: the gradient of `sigmoid`, from its output `y`."""
    require_grad_shape(grad.spec, y.shape)
    return grad * y * (1 - y)


@unary("tanh", INEXACT)
def tanh(x: Array, xp: Any) -> Any:
    """The hyperbolic tangent of x."""
    return xp.tanh(x)


@_declare_activation_bp(tanh, synonyms=["TanhGrad"])
def tanh_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is `1 - tanh(x)**2`."""
    return grad * (4 * _logistic_slope(2 * x, xp))


@unary("softplus", FLOATS)
def softplus(x: Array, xp: Any) -> Any:
    """`log(1 + exp(x))`, without overflow."""
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@_declare_activation_bp(softplus, synonyms=["SoftplusGrad"])
def softplus_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is `sigmoid(x)`."""
    return grad * logistic(x, xp)


@unary("softsign", FLOATS)
def softsign(x: Array, xp: Any) -> Any:
    """`x / (1 + abs(x))`."""
    return x / (1 + xp.abs(x))


@_declare_activation_bp(softsign, synonyms=["SoftsignGrad"])
def softsign_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is `1 / (1 + abs(x))**2`."""
    return grad / xp.square(1 + xp.abs(x))


@unary("hardsigmoid", FLOATS)
def hardsigmoid(x: Array, xp: Any) -> Any:
    """`clip(0.2 * x + 0.5, 0, 1)`. PyTorch and Keras 3 have a slope of 1/6 instead."""
    return xp.minimum(xp.maximum(0.2 * x + 0.5, 0), 1)


@_declare_activation_bp(hardsigmoid)
def hardsigmoid_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is 0.2 from -2.5 to 2.5, ends included, and 0 elsewhere."""
    return xp.where(xp.abs(x) <= 2.5, 0.2 * grad, 0)


@unary("hardtanh", FLOATS)
def hardtanh(x: Array, xp: Any) -> Any:
    """`clip(x, -1, 1)`."""
    return xp.minimum(xp.maximum(x, -1), 1)


@_declare_activation_bp(hardtanh)
def hardtanh_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is 1 from -1 to 1, ends included, and 0 elsewhere."""
    return xp.where(xp.abs(x) <= 1, grad, 0)


def _rational_terms(x: Array, xp: Any) -> tuple[Any, Any]:
    """Returns `a` and `A - 1`, as `rationaltanh` defines them.

    Returning `A` itself would lose precision near 0.
    """
    a = xp.minimum(xp.abs(x) * (2 / 3), _RATIONAL_CLAMP)
    return a, a * (1 + a * (1 + _RATIONAL_QUARTIC * a * a))


@unary("rationaltanh", FLOATS)
def rationaltanh(x: Array, xp: Any) -> Any:
    """A rational approximation of `1.7159 * tanh(2 * x / 3)`.

    It is `1.7159 * sign(x) * (1 - 1 / A)`, with `a = abs(2 * x / 3)` and
    `A = 1 + a + a**2 + 1.41645 * a**4`.
    """
    _, excess = _rational_terms(x, xp)
    return xp.copysign(_RATIONAL_SCALE * (excess / (1 + excess)), x)


@_declare_activation_bp(rationaltanh)
def rationaltanh_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is `1.7159 * (2 / 3) * (1 + 2 * a + 5.6658 * a**3) / A**2`."""
    a, excess = _rational_terms(x, xp)
    excess_slope = 1 + a * (2 + 4 * _RATIONAL_QUARTIC * a * a)
    return grad * (_RATIONAL_SCALE * 2 / 3) * (excess_slope / (1 + excess) / (1 + excess))


@unary("rectifiedtanh", FLOATS)
def rectifiedtanh(x: Array, xp: Any) -> Any:
    """`max(tanh(x), 0)`."""
    return xp.maximum(xp.tanh(x), 0)


@_declare_activation_bp(rectifiedtanh)
def rectifiedtanh_bp(x: Array, grad: Array, xp: Any) -> Any:
    """The slope is `1 - tanh(x)**2` where x is positive, and 0 elsewhere."""
    return xp.where(x > 0, grad * (4 * _logistic_slope(2 * x, xp)), 0)


def _softmax_spec(x: Spec, axis: int) -> Spec:
    """Checks `axis`, and returns the output Spec of `softmax` or `log_softmax`."""
    if x.shape is not None:
        shapes.normalize_axis(axis, len(x.shape))
    return x


def _subtract_max(x: Array, axis: int) -> Any:
    """Returns `x` minus its maximum along `axis`, so that its exponential cannot overflow."""
    return x - x.max(axis, keepdims=True) if x.size else x


@batched("axis")
@declare(i_args=["axis"])
def softmax(x: Float, *, axis: int = -1) -> Spec:
    """`exp(x) / sum(exp(x))` along `axis`, without overflow."""
    return _softmax_spec(x, axis)


def probabilities(x: Array, *, axis: int, xp: Any) -> Any:
    """Returns the softmax of the array `x` along `axis`."""
    weights = xp.exp(_subtract_max(x, axis))
    weights /= weights.sum(axis, keepdims=True)
    return weights


softmax.body(widened(probabilities))


softmax_bp = declare_backward(
    softmax, "The gradient of `y = softmax(x)`: `y * (grad - sum(grad * y))` along `axis`."
)


@softmax_bp.body
@widened
def _softmax_bp(x: Array, grad: Array, *, axis: int, xp: Any) -> Any:
    y = probabilities(x, axis=axis, xp=xp)
    return y * (grad - (grad * y).sum(axis, keepdims=True))


@batched("axis")
@declare(i_args=["axis"])
def log_softmax(x: Float, *, axis: int = -1) -> Spec:
    """The logarithm of `softmax`, which stays finite where that underflows."""
    return _softmax_spec(x, axis)


def log_probabilities(x: Array, *, axis: int, xp: Any) -> Any:
    """Returns the log-softmax of the array `x` along `axis`."""
    shifted = _subtract_max(x, axis)
    # The maximum's term, exp(0) = 1, is kept out of the sum, where it would round small terms away.
    # log1p adds it back.
    is_max, terms = shifted == 0, xp.exp(shifted)
    terms -= is_max
    ties = is_max.sum(axis, dtype=x.dtype, keepdims=True) - 1
    return shifted - xp.log1p(terms.sum(axis, keepdims=True) + ties)


log_softmax.body(widened(log_probabilities))


@log_softmax.gradient
def _log_softmax_rule(op: Emit, grad: Tensor, x: Tensor, *, axis: int, result: Tensor) -> Tensor:
    return grad - op("exp", result) * op("reduce_sum", grad, axis, keep_dims=True)


derive_bp(log_softmax)
