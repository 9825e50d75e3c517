"""Losses that are weighted and then reduced, each with a `_grad` op for the summed loss."""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, get_args

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.declarable._gradients import Emit, Tensor, cast_like, shaped_like, size_along
from sdops.declarable._numbered import as_scalar, flattened
from sdops.registry.annotations import FloatTensor
from sdops.registry.catalog import fixed_inputs, numbered_form
from sdops.registry.composite import composite
from sdops.registry.op import Op
from sdops.registry.rules import apply_rule
from sdops.registry.tracing import Tracer

# In the order of libnd4j's codes.
_Reduction: TypeAlias = Literal["none", "sum", "mean", "mean_of_nonzero"]
_Losses: TypeAlias = Callable[..., Tensor]
# Makes the named call for a numbered one. It takes `op` and then what `op` takes.
_Reading: TypeAlias = Callable[..., Any]

_REDUCTION_DOC = """\
The losses are multiplied by `weights`, which is broadcast to their shape: pass 1 for none. Then
`reduction` leaves them as they are ("none"), adds them ("sum"), or divides their sum by the sum of
the weights ("mean") or by the number of weights that are not 0 ("mean_of_nonzero"). A divisor of 0
gives 0."""


def _reduced(op: Emit, losses: Tensor, weights: Tensor, reduction: _Reduction) -> Tensor:
    weights = op("broadcast_to", weights, op("shape_of", losses))
    if reduction == "none":
        return losses * weights
    total = op("reduce_sum", losses * weights)
    if reduction == "sum":
        return total
    counted = weights if reduction == "mean" else cast_like(op, weights != 0, weights)
    return op("divide_no_nan", total, op("reduce_sum", counted))


def _weighted_loss(
    *, i_args: Sequence[str] = (), t_args: Sequence[str] = (), reading: _Reading = operator.call
) -> Callable[[_Losses], Op]:
    """Decorator: declares a loss and its `_grad` op, from `function(op, predictions, labels)`."""

    def register(function: _Losses) -> Op:
        name = function.__name__
        first, predicted, labels, *arguments = inspect.signature(function).parameters.values()
        inputs = [predicted.name, "weights", "labels"]

        def forward(op: Emit, x: Tensor, weights: Tensor, labels: Tensor, **named: Any) -> Tensor:
            shapes.merge(f"the shapes of {inputs[0]} and labels", x.shape, labels.shape)
            reduction = named.pop("reduction")
            return _reduced(op, function(op, x, labels, **named), weights, reduction)

        def backward(op: Tracer, *tensors: Tensor, **named: Any) -> Any:
            call = op.bind(loss, tensors, named)
            outputs = op.add(loss, call)
            grads = apply_rule(op, loss, call, [op("ones_as", outputs[0])], outputs)
            return tuple(
                op("zeros_as", x) if g is None else g for x, g in zip(tensors, grads, strict=True)
            )

        reduction = labels.replace(name="reduction", kind=labels.KEYWORD_ONLY, default="mean")
        parameters = [first, *(labels.replace(name=x) for x in inputs), reduction, *arguments]
        hints = function.__annotations__ | dict.fromkeys(inputs, FloatTensor)
        for each in (forward, backward):
            each.__dict__["__signature__"] = inspect.Signature(parameters)
            each.__annotations__ = hints | {"reduction": _Reduction}
        doc = f"{inspect.getdoc(function)}\n\n{_REDUCTION_DOC}"
        loss = fixed_inputs("weights", "labels")(composite(name, doc=doc)(forward))
        doc = f"The gradients of the sum of `{name}`, with respect to its three inputs."
        outputs = [f"{each}_grad" for each in inputs]
        gradient = composite(f"{name}_grad", doc=doc, outputs=outputs)(backward)
        for declared in (loss, gradient):
            _declare_numbered(declared, inputs[0], reading, i_args=["mode", *i_args], t_args=t_args)
        return loss

    return register


def _declare_numbered(loss: Op, first: str, reading: _Reading, **layout: Any) -> None:
    """Declares the numbered form of a loss or its `_grad` op, whose first input is `first`."""

    def translate(op: Emit, x: Tensor, weights: Tensor, labels: Tensor, *, mode: int) -> Any:
        """`mode` is the position of `reduction` among its choices."""
        if not 0 <= mode < len(get_args(_Reduction)):
            raise InvalidValueError(f"mode must be from 0 to 3, got {mode}")
        read = as_scalar(op, weights) if shapes.element_count(weights.shape) == 1 else weights
        results = reading(op, loss.name, x, read, labels, reduction=get_args(_Reduction)[mode])
        if loss.output_count == 1:
            return results
        return results[0], shaped_like(op, results[1], weights), results[2]

    tracer, x, *rest = inspect.signature(translate).parameters.values()
    translate.__dict__["__signature__"] = inspect.Signature([tracer, x.replace(name=first), *rest])
    numbered_form(loss, **layout)(translate)


@_weighted_loss()
def absolute_difference_loss(op: Emit, predictions: Tensor, labels: Tensor) -> Tensor:
    """The L1 loss: `abs(predictions - labels)`."""
    return abs(predictions - labels)


@_weighted_loss()
def mean_sqerr_loss(op: Emit, predictions: Tensor, labels: Tensor) -> Tensor:
    """The squared error: `(predictions - labels) ** 2`."""
    return op("squaredsubtract", predictions, labels)


@_weighted_loss(t_args=["delta"])
def huber_loss(op: Emit, predictions: Tensor, labels: Tensor, *, delta: float = 1.0) -> Tensor:
    """Half the squared error where the error is at most `delta`, and linear in it beyond."""
    error = abs(predictions - labels)
    near = op("minimum", error, delta)
    return near * (error - near / 2)


@_weighted_loss()
def hinge_loss(op: Emit, logits: Tensor, labels: Tensor) -> Tensor:
    """`max(0, 1 - (2 * labels - 1) * logits)`, for labels of 0 and 1."""
    return op("relu", 1 - (2 * labels - 1) * logits)


@_weighted_loss(t_args=["epsilon"])
def log_loss(op: Emit, predictions: Tensor, labels: Tensor, *, epsilon: float = 1e-7) -> Tensor:
    """The binary cross entropy of probabilities. `epsilon` is added inside both logarithms."""
    logs = op("log", predictions + epsilon), op("log", 1 - predictions + epsilon)
    return -labels * logs[0] - (1 - labels) * logs[1]


@_weighted_loss(i_args=["full"])
def log_poisson_loss(
    op: Emit, log_predictions: Tensor, labels: Tensor, *, full: bool = False
) -> Tensor:
    """The negative log likelihood of counts: `exp(log_predictions) - labels * log_predictions`.

    `full` adds Stirling's approximation of `log(labels!)` where a label is not 0.
    """
    losses = op("exp", log_predictions) - labels * log_predictions
    if not full:
        return losses
    counts = op("select", labels == 0, 1, labels)
    stirling = (counts + 0.5) * op("log", counts) - counts + math.log(2 * math.pi) / 2
    return losses + op("select", labels == 0, 0, stirling)


@_weighted_loss(t_args=["smoothing"])
def sigm_cross_entropy_loss(
    op: Emit, logits: Tensor, labels: Tensor, *, smoothing: float = 0.0
) -> Tensor:
    """The binary cross entropy of `sigmoid(logits)`. `smoothing` moves the labels toward 1/2."""
    labels = labels * (1 - smoothing) + smoothing / 2
    return labels * op("softplus", -logits) + (1 - labels) * op("softplus", logits)


def _read_softmax_loss(
    op: Emit, name: str, logits: Tensor, weights: Tensor, labels: Tensor, *, reduction: str
) -> Any:
    """libnd4j counts the classes along axis 1, and holds a matrix's losses in a column."""
    rank = logits.spec.rank or 0
    weights = flattened(op, weights) if rank == 2 and weights.spec.rank else weights
    classes = (logits.shape[1] or None) if rank > 2 else None
    results = op(name, logits, weights, labels, reduction=reduction, classes=classes)
    is_column = rank in (1, 2) and reduction == "none" and not name.endswith("_grad")
    return op("reshape", results, [-1, 1]) if is_column else results


@_weighted_loss(t_args=["smoothing"], reading=_read_softmax_loss)
def softmax_cross_entropy_loss(
    op: Emit, logits: Tensor, labels: Tensor, *, smoothing: float = 0.0, classes: int | None = None
) -> Tensor:
    """The cross entropy of `softmax(logits)` along the last axis, which the losses lack.

    The labels become `labels * (1 - smoothing) + smoothing / classes`, where by default `classes`
    is the size of that axis.
    """
    if classes is not None and classes < 1:
        raise InvalidValueError(f"classes must be positive, got {classes}")
    if smoothing:
        count = classes or cast_like(op, size_along(op, labels, -1), labels)
        labels = labels * (1 - smoothing) + smoothing / count
    return op("softmax_cross_entropy_loss_with_logits", logits, labels)


@_weighted_loss(i_args=["axis"])
def cosine_distance_loss(
    op: Emit, predictions: Tensor, labels: Tensor, *, axis: int = -1
) -> Tensor:
    """`1 - sum(predictions * labels)` along `axis`, which stays with size 1, for unit vectors."""
    return 1 - op("reduce_sum", predictions * labels, axis, keep_dims=True)


@_weighted_loss()
def mean_pairwssqerr_loss(op: Emit, predictions: Tensor, labels: Tensor) -> Tensor:
    """For each row, twice the mean squared error of the differences between pairs of elements.

    A row is a slice along the first axis. The other axes stay, with size 1.
    """
    errors, axes = predictions - labels, op("range", 1, op("rank", labels))
    centred = errors - op("reduce_mean", errors, axes, keep_dims=True)
    others = cast_like(op, op("reduce_prod", op("shape_of", labels)[1:]) - 1, labels)
    return op(
        "divide_no_nan", 4 * op("reduce_sum", centred * centred, axes, keep_dims=True), others
    )
