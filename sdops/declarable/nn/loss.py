"""Losses. A `_grad` op differentiates the summed loss, so it takes no upstream gradient."""

from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.spec import Shape, Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import as_scalar, flattened
from sdops.declarable._operands import with_size
from sdops.declarable.nn.activation import log_probabilities
from sdops.registry.annotations import Float, FloatTensor, Indices
from sdops.registry.catalog import declare, fixed_inputs, numbered_form
from sdops.registry.composite import composite


@composite
def l2_loss(op: Emit, x: FloatTensor) -> Tensor:
    """Half the sum of the squares of all elements."""
    return op("reduce_sum", op("square", x)) / 2


@fixed_inputs("labels", "positive_weight")
@composite
def weighted_cross_entropy_with_logits(
    op: Emit, labels: FloatTensor, logits: FloatTensor, positive_weight: FloatTensor
) -> Tensor:
    """The binary cross entropy of `sigmoid(logits)`, with more or less weight on the label 1.

    It is `positive_weight * labels * softplus(-logits) + (1 - labels) * softplus(logits)`.
    `positive_weight` is broadcast to the shape of the other two.
    """
    shapes.merge("the shapes of labels and logits", labels.shape, logits.shape)
    weight = op("broadcast_to", positive_weight, op("shape_of", logits))
    return weight * labels * op("softplus", -logits) + (1 - labels) * op("softplus", logits)


@numbered_form(weighted_cross_entropy_with_logits)
def _weighted_cross_entropy_by_number(
    op: Emit, labels: Tensor, logits: Tensor, positive_weight: Tensor
) -> Any:
    """`positive_weight` holds, in any shape, one weight or one for each of the last axis."""
    is_single = shapes.element_count(positive_weight.shape) == 1
    weight = (as_scalar if is_single else flattened)(op, positive_weight)
    return op("weighted_cross_entropy_with_logits", labels, logits, weight)


def _dense_shapes(logits: Spec, labels: Spec, axis: int) -> tuple[Shape, Shape]:
    """Checks a call with dense labels, and returns the shapes of the logits and of the losses."""
    shape = shapes.merge("the shapes of logits and labels", logits.shape, labels.shape)
    if shape is None:
        return None, None
    return shape, with_size(shape, shapes.normalize_axis(axis, len(shape)))


@fixed_inputs("labels")
@declare(i_args=["axis"])
def softmax_cross_entropy_loss_with_logits(logits: Float, labels: Float, *, axis: int = -1) -> Spec:
    """`-sum(labels * log_softmax(logits))` along `axis`.

    A label of 0 adds nothing, even where its logit is -inf.
    """
    return Spec(_dense_shapes(logits, labels, axis)[1], logits.dtype)


@softmax_cross_entropy_loss_with_logits.body
@widened
def _dense_loss(logits: Array, labels: Array, *, axis: int, xp: Any) -> Any:
    negative_logs = -log_probabilities(logits, axis=axis, xp=xp)
    return xp.where(labels == 0, 0, labels * negative_logs).sum(axis)


@declare(i_args=["axis"], outputs=("logits_grad", "labels_grad"))
def softmax_cross_entropy_loss_with_logits_grad(
    logits: Float, labels: Float, *, axis: int = -1
) -> tuple[Spec, Spec]:
    """The gradients of the summed `softmax_cross_entropy_loss_with_logits`.

    They are `softmax(logits) * sum(labels) - labels` and `-log_softmax(logits)`.
    """
    gradient = Spec(_dense_shapes(logits, labels, axis)[0], logits.dtype)
    return gradient, gradient


@softmax_cross_entropy_loss_with_logits_grad.body
def _dense_gradients(logits: Array, labels: Array, *, axis: int, xp: Any) -> list[Any]:
    logs, labels = log_probabilities(widen(logits), axis=axis, xp=xp), widen(labels)
    gradients = xp.exp(logs) * labels.sum(axis, keepdims=True) - labels, -logs
    return [each.astype(logits.dtype, copy=False) for each in gradients]


@softmax_cross_entropy_loss_with_logits.gradient
def _dense_rule(op: Emit, grad: Tensor, logits: Tensor, labels: Tensor, *, axis: int) -> Any:
    both = op("softmax_cross_entropy_loss_with_logits_grad", logits, labels, axis=axis)
    weights = op("expand_dims", grad, axis)
    return [op("multiply_no_nan", each, weights) for each in both]


def _sparse_shapes(labels: Spec, logits: Spec) -> tuple[Shape, Shape]:
    """Checks a call with class indices, and returns the shapes of the logits and of the losses."""
    shapes.require_min_rank("logits", logits, 1)
    what = "the shapes of labels and of logits less its last axis"
    batch = shapes.merge(what, labels.shape, logits.shape and logits.shape[:-1])
    return shapes.join(batch, (logits.shape or (None,))[-1:]), batch


@declare
def sparse_softmax_cross_entropy_loss_with_logits(labels: Indices, logits: Float) -> Spec:
    """`-log_softmax(logits)` at each label, which is a position along the last axis."""
    return Spec(_sparse_shapes(labels, logits)[1], logits.dtype)


@sparse_softmax_cross_entropy_loss_with_logits.body
@widened
def _sparse_loss(labels: Array, logits: Array, xp: Any) -> Any:
    logs = log_probabilities(logits, axis=-1, xp=xp)
    return -xp.take_along_axis(logs, labels.astype("int64")[..., None], -1)[..., 0]


@declare
def sparse_softmax_cross_entropy_loss_with_logits_grad(labels: Indices, logits: Float) -> Spec:
    """The gradient of the summed sparse loss: `softmax(logits)`, less 1 at each label."""
    return Spec(_sparse_shapes(labels, logits)[0], logits.dtype)


@sparse_softmax_cross_entropy_loss_with_logits_grad.body
@widened
def _sparse_gradient(labels: Array, logits: Array, xp: Any) -> Any:
    gradient = xp.exp(log_probabilities(logits, axis=-1, xp=xp))
    gradient -= xp.arange(logits.shape[-1]) == labels.astype("int64")[..., None]
    return gradient


@sparse_softmax_cross_entropy_loss_with_logits.check
@sparse_softmax_cross_entropy_loss_with_logits_grad.check
def _check_labels(labels: Array, logits: Array, *, xp: Any) -> None:
    classes, wide = logits.shape[-1], labels.astype("int64")
    require_all(xp, "labels", labels, (wide >= 0) & (wide < classes), f"in [0, {classes})")


@sparse_softmax_cross_entropy_loss_with_logits.gradient
def _sparse_rule(op: Emit, grad: Tensor, labels: Tensor, logits: Tensor) -> Any:
    summed = op("sparse_softmax_cross_entropy_loss_with_logits_grad", labels, logits)
    return None, op("multiply_no_nan", summed, op("expand_dims", grad, -1))
