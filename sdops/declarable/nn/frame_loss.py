"""Softmax cross entropy over a batch of frames (rows), some of which may be padding."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, compatible, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, cast_like, grads_or_zeros
from sdops.declarable.array.rows import Mask, require_one_per_row
from sdops.declarable.nn.activation import log_probabilities
from sdops.registry.annotations import Float, Input
from sdops.registry.catalog import declare, fixed_inputs

_Labels: TypeAlias = Annotated[Spec, Input(dtypes.BOOL + dtypes.REALS, group=None)]


def _rows_and_classes(
    logits: Spec, labels: Spec, mask: Spec | None, compressed: bool | None
) -> tuple[Size, Size]:
    """Checks the inputs' shapes, and returns the numbers of rows and of classes."""
    rows, classes = shapes.with_rank("logits", logits, 2)
    dense = [] if compressed else [(rows, classes)]
    allowed = [*dense, *([] if compressed is False else [(rows, 1), (rows,)])]
    if not any(compatible(labels.shape, shape) for shape in allowed):
        raise InvalidValueError(
            f"labels must have shape {' or '.join(map(format_shape, allowed))}, "
            f"got {format_shape(labels.shape)}"
        )
    return require_one_per_row("mask", mask, rows), classes


@fixed_inputs("labels", "mask")
@declare(outputs=("losses", "total", "frames", "correct"), b_args=["compressed"])
def softmax_ce(
    logits: Float, labels: _Labels, mask: Mask | None = None, *, compressed: bool | None = None
) -> tuple[Spec, Spec, Spec, Spec]:
    """The cross entropy `-sum(labels * log_softmax(logits))` of each row of `logits` [N, C].

    `labels` are one-hot or soft [N, C] or, if `compressed`, class ids [N] or [N, 1]. If
    `compressed` is not given, the shape of `labels` decides; when C is 1, integer labels are taken
    as ids. A row whose `mask`, [N] or [N, 1], is 0 is padding: its loss is 0, it counts in no
    total, and nothing in it is read.

    The outputs are the losses [N, 1], their total, the number of rows that are not padding, and
    how many of those have their largest logit at their class id. That count is 0 for dense labels.
    """
    rows, _ = _rows_and_classes(logits, labels, mask, compressed)
    count = Spec((), dtypes.INT64)
    return Spec((rows, 1), logits.dtype), Spec((), logits.dtype), count, count


@declare(b_args=["compressed"])
def softmax_ce_grad(
    logits: Float,
    labels: _Labels,
    mask: Mask | None = None,
    *,
    grad: Float | None = None,
    compressed: bool | None = None,
) -> Spec:
    """`softmax(logits) - labels`: the gradient of `softmax_ce`'s total, if labels sum to 1.

    The rows are scaled by `grad`, [N] or [N, 1], if that is given. Padding rows are 0.
    """
    rows, classes = _rows_and_classes(logits, labels, mask, compressed)
    return Spec((require_one_per_row("grad", grad, rows), classes), logits.dtype)


@declare(outputs=("logits_grad", "labels_grad"), b_args=["compressed"])
def softmax_ce_bp(
    logits: Float,
    labels: _Labels,
    grad: Float,
    mask: Mask | None = None,
    *,
    compressed: bool | None = None,
) -> tuple[Spec, Spec]:
    """The gradients of `softmax_ce`'s losses, whatever the labels sum to, in the logits' dtype.

    They are `grad * (softmax(logits) * sum(labels) - labels)` and `-grad * log_softmax(logits)`.
    The gradient of class ids is 0.
    """
    rows, classes = _rows_and_classes(logits, labels, mask, compressed)
    by_logits = Spec((require_one_per_row("grad", grad, rows), classes), logits.dtype)
    return by_logits, Spec(labels.shape, logits.dtype)


def _labels_are_ids(logits: Array, labels: Array, compressed: bool | None) -> bool:
    """True if `labels` holds class ids, and false if it holds a weight for each class."""
    if compressed is not None:
        return compressed
    return labels.shape != logits.shape or (logits.shape[1] == 1 and labels.dtype.kind in "iu")


def _unmasked_rows(logits: Array, mask: Array | None, xp: Any) -> Any:
    """Returns a boolean column [N, 1] that is true for the rows that are not padding."""
    column = len(logits), 1
    return xp.ones(column, bool) if mask is None else widen(mask).reshape(column) != 0


def _check_ids(
    logits: Array, labels: Array, mask: Array | None, *, compressed: bool | None, xp: Any, **_: Any
) -> None:
    """Raises if the labels are class ids, and a row that is not padding has an invalid id."""
    if _labels_are_ids(logits, labels, compressed):
        classes, ids = logits.shape[1], labels.astype(dtypes.FLOAT64)
        valid = (ids >= 0) & (ids < classes) & (ids == xp.floor(ids))
        padding = ~_unmasked_rows(logits, mask, xp).reshape(labels.shape)
        require_all(xp, "labels", labels, valid | padding, f"class ids in [0, {classes})")


softmax_ce.check(_check_ids)
softmax_ce_grad.check(_check_ids)


@softmax_ce_bp.check
def _check_bp_ids(
    logits: Array, labels: Array, grad: Array, mask: Array | None, *, xp: Any, **options: Any
) -> None:
    _check_ids(logits, labels, mask, xp=xp, **options)


def _logs_and_weights(
    logits: Array, labels: Array, compressed: bool | None, xp: Any
) -> tuple[Any, Any]:
    """Returns the log-softmax of the logits, and the labels as weights, both [N, C]."""
    logs = log_probabilities(widen(logits), axis=1, xp=xp)
    if _labels_are_ids(logits, labels, compressed):
        labels = labels.reshape(len(logs), 1).astype(dtypes.FLOAT64) == xp.arange(logs.shape[1])
    return logs, labels.astype(logs.dtype, copy=False)


@softmax_ce.body
def _softmax_ce(
    logits: Array, labels: Array, mask: Array | None, *, compressed: bool | None, xp: Any
) -> Any:
    unmasked = _unmasked_rows(logits, mask, xp)
    logs, weights = _logs_and_weights(logits, labels, compressed, xp)
    losses = xp.where(unmasked & (weights != 0), weights * -logs, 0).sum(1, keepdims=True)
    correct = xp.zeros((), dtypes.INT64)
    if logits.size and _labels_are_ids(logits, labels, compressed):
        chosen = xp.take_along_axis(weights, xp.argmax(widen(logits), 1)[:, None], 1)
        correct = (unmasked & (chosen != 0) & ~xp.isnan(losses)).sum(dtype=dtypes.INT64)
    both = (each.astype(logits.dtype) for each in (losses, losses.sum(dtype=dtypes.FLOAT64)))
    return *both, unmasked.sum(dtype=dtypes.INT64), correct


def _scale_and_mask(
    rows: Array, logits: Array, grad: Array | None, mask: Array | None, xp: Any
) -> Any:
    """Returns `rows` times the column `grad`, if given, in the dtype of the logits.

    A row that is padding, or whose `grad` is 0, becomes 0 even if it holds NaN or inf.
    """
    kept = _unmasked_rows(logits, mask, xp)
    if grad is not None:
        column = widen(grad).reshape(len(rows), 1)
        rows, kept = rows * column, kept & (column != 0)
    return xp.where(kept, rows, 0).astype(logits.dtype, copy=False)


@softmax_ce_grad.body
def _softmax_ce_grad(
    logits: Array, labels: Array, mask: Any, *, grad: Any, compressed: bool | None, xp: Any
) -> Any:
    logs, weights = _logs_and_weights(logits, labels, compressed, xp)
    return _scale_and_mask(xp.exp(logs) - weights, logits, grad, mask, xp)


@softmax_ce_bp.body
def _softmax_ce_bp(
    logits: Array, labels: Array, grad: Array, mask: Any, *, compressed: bool | None, xp: Any
) -> Any:
    logs, weights = _logs_and_weights(logits, labels, compressed, xp)
    by_logits = xp.exp(logs) * weights.sum(1, keepdims=True) - weights
    if _labels_are_ids(logits, labels, compressed):
        by_labels = xp.zeros(labels.shape, logits.dtype)
    else:
        by_labels = _scale_and_mask(-logs, logits, grad, mask, xp)
    return _scale_and_mask(by_logits, logits, grad, mask, xp), by_labels


@softmax_ce.gradient
def _softmax_ce_rule(
    op: Emit, grads: Any, logits: Tensor, labels: Tensor, mask: Any, *, result: Any, **options: Any
) -> Any:
    grad_losses, grad_total = grads_or_zeros(op, grads[:2], result[:2])
    by_logits, by_labels = op(
        "softmax_ce_bp", logits, labels, grad_losses + grad_total, mask, **options
    )
    return by_logits, cast_like(op, by_labels, labels)
