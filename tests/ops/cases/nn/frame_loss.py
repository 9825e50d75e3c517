import numpy as np
from scipy import special

from tests.ops.case import Call, Case
from tests.ops.elementwise import X

IDS = np.array([3, 0, 1])


def frame_samples(make):
    # These sum to 1 exactly, in any dtype.
    soft = make.array([[0.5, 0.25, 0.25, 0], [0, 1, 0, 0], [0.125, 0.125, 0.25, 0.5]])
    yield Call(make(3, 4), soft)
    yield Call(make(3, 4), soft, np.array([[1], [0], [1]]))
    yield Call(make(3, 4), np.eye(4, dtype=np.int32)[IDS])
    yield Call(make(3, 4), IDS)
    yield Call(make.array(np.eye(4)[[3, 2, 1]]), IDS[:, None], compressed=True)
    yield Call(make(3, 4), np.float32(IDS)[:, None])
    yield Call(make(3, 4), np.array([3, -1, 99]), np.array([True, False, False]))
    yield Call(make(2, 1), np.array([[0], [0]]))
    yield Call(make.array([[2, -np.inf], [np.nan, 0]]), np.eye(2, dtype=int), np.float32([1, 0]))
    yield Call(make(3, 4), IDS, np.zeros(3, bool))
    yield Call(make(0, 4), IDS[:0])


def real_rows(logits, labels, mask=None, compressed=None):
    """For each row that is not padding: its place, logits, dense labels, and its id or None."""
    ids = labels.shape != logits.shape or logits.shape[1] == 1
    for at, row in enumerate(logits.astype("float64")):
        if mask is None or mask.ravel()[at]:
            label = int(labels.ravel()[at]) if ids else None
            yield at, row, np.eye(len(row))[label] if ids else labels[at].astype("float64"), label


def softmax_ce(logits, *inputs, **arguments):
    losses, frames, correct = np.zeros((len(logits), 1)), 0, 0
    for at, row, weights, label in real_rows(logits, *inputs, **arguments):
        losses[at] = -np.sum(weights * special.log_softmax(row), where=weights != 0)
        frames, correct = frames + 1, correct + (np.argmax(row) == label)
    return losses.astype(logits.dtype), losses.sum().astype(logits.dtype), frames, correct


def softmax_ce_bp(logits, labels, grad, *mask, **arguments):
    by_logits, by_labels = np.zeros(logits.shape), np.zeros(labels.shape)
    for at, row, weights, label in real_rows(logits, labels, *mask, **arguments):
        scale = float(grad.ravel()[at])
        by_logits[at] = scale * (special.softmax(row) * weights.sum() - weights)
        by_labels[at] = -scale * special.log_softmax(row) if label is None else 0
    return by_logits.astype(logits.dtype), by_labels.astype(logits.dtype)


def softmax_ce_grad(logits, *inputs, grad=None, **arguments):
    gradient = np.zeros(logits.shape)
    for at, row, weights, _ in real_rows(logits, *inputs, **arguments):
        gradient[at] = (special.softmax(row) - weights) * (1 if grad is None else grad.ravel()[at])
    return gradient.astype(logits.dtype)


def grad_samples(make):
    for call in frame_samples(make):
        yield call
        yield Call(*call.inputs, grad=make(len(call.inputs[0]), 1), **call.arguments)


def bp_samples(make):
    for call in (*frame_samples(make), Call(make(3, 4), make(3, 4, low=0))):
        logits, labels, *mask = call.inputs
        yield Call(logits, labels, make(len(logits)), *mask, **call.arguments)


def shared(*grad):
    return {
        "tolerance": 2,
        "numbered": [(Call(X, [0, 1], *grad, b_args=[1]), Call(X, [0, 1], *grad, compressed=True))],
        "errors": [
            (Call(X, [0, 3], *grad), r"class ids in \[0, 3\), got 3 at labels\[1\]"),
            (Call(X, [[-1], [0]], *grad), r"got -1 at labels\[0, 0\]"),
            (Call(X, [0.5, 1], *grad), "got 0.5"),
            (Call(X, X.T, *grad), r"labels must have shape \[2, 3\] or \[2, 1\] or \[2\]"),
            (Call(X, X, *grad, compressed=True), r"labels must have shape \[2, 1\] or \[2\]"),
            (Call(X, [0, 1], *grad, compressed=False), r"labels must have shape \[2, 3\], got"),
            (Call(X, X, *grad, [1, 1, 1]), "mask must have shape"),
            (Call(X[0], 0, *grad), "logits must have rank 2"),
        ],
    }


CASES = [
    Case("softmax_ce", softmax_ce, frame_samples, **shared()),
    Case("softmax_ce_grad", softmax_ce_grad, grad_samples, gradient_of="softmax_ce", **shared()),
    Case("softmax_ce_bp", softmax_ce_bp, bp_samples, gradient_of="softmax_ce", **shared([1, 1])),
]
