import numpy as np
from scipy import special

from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double, unary_case

DENSE = "softmax_cross_entropy_loss_with_logits"


def dense_samples(make):
    yield Call(make(3, 4), make(3, 4, low=0, high=1))
    yield Call(make(2, 3, 4), make(2, 3, 4, low=0, high=1), axis=1)
    yield Call(make.array([2, -np.inf]), make.array([1, 0]))
    yield Call(make.array([[896, -896]]), make.array([[0.5, 0.5]]))
    yield Call(make(0, 3), make(0, 3))


def dense(logits, labels, axis=-1):
    logs = special.log_softmax(logits, axis)
    return -np.sum(labels * logs, axis, where=labels != 0)


def dense_gradients(logits, labels, axis=-1):
    def by_logits(z, y):
        return special.softmax(z, axis) * y.sum(axis, keepdims=True) - y

    return in_double(by_logits)(logits, labels), -in_double(special.log_softmax)(logits, axis=axis)


def sparse_samples(make):
    yield Call(np.array([[0, 3, 1], [2, 2, 0]]), make(2, 3, 4))
    yield Call(np.array(1, np.uint8), make(300))
    yield Call(np.int32([1, 0]), make.array([[896, -896], [2, -np.inf]]))
    yield Call(np.int32([]), make(0, 3))


def with_one_hot(function):
    def reference(labels, logits):
        return function(logits, np.eye(logits.shape[-1], dtype=logits.dtype)[labels])

    return reference


DENSE_FIELDS = {
    "samples": dense_samples,
    "tolerance": 1,
    "numbered": [(Call(X, X + 1, i_args=[0]), Call(X, X + 1, axis=0))],
    "errors": [(Call(X, X.T), "logits and labels must match"), (Call(X, X, axis=2), "axis 2")],
}
SPARSE_FIELDS = {
    "samples": sparse_samples,
    "tolerance": 1,
    "dtypes": ["float16", "bfloat16", "float32", "float64"],
    "errors": [
        (Call([0, 3], X), r"labels must be in \[0, 3\), got 3 at labels\[1\]"),
        (Call([-1, 0], X), "got -1"),
        (Call([0], X), r"must match, got \[1\] and \[2\]"),
        (Call(0, 1.0), "logits must have rank 1 or more"),
    ],
}

CASES = [
    unary_case("l2_loss", in_double(lambda x: np.vdot(x, x) / 2), tolerance=1),
    Case(
        "weighted_cross_entropy_with_logits",
        in_double(lambda y, z, w: -w * y * special.log_expit(z) - (1 - y) * special.log_expit(-z)),
        lambda make: [
            Call(make(2, 3, low=0, high=1), make(2, 3), make(3, low=0)),
            Call(make.array([1, 0]), make.array([-900, 900]), make.array(2)),
            Call(make(0), make(0), make()),
        ],
        errors=[(Call(X, X.T, 1), "labels and logits must match"), (Call(X, X, X.T), "broadcast")],
        numbered=[(Call(X + 1, X, [[1], [2], [3]], i_args=[]), Call(X + 1, X, [1, 2, 3]))],
        tolerance=2,
    ),
    Case(DENSE, in_double(dense), **DENSE_FIELDS),
    Case(f"{DENSE}_grad", dense_gradients, gradient_of=DENSE, **DENSE_FIELDS),
    Case(f"sparse_{DENSE}", with_one_hot(in_double(dense)), **SPARSE_FIELDS),
    Case(
        f"sparse_{DENSE}_grad",
        with_one_hot(lambda *x: dense_gradients(*x)[0]),
        gradient_of=f"sparse_{DENSE}",
        **SPARSE_FIELDS,
    ),
]
