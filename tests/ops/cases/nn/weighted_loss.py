import itertools

import numpy as np
from scipy import special

from tests.ops.case import Call, Case
from tests.ops.elementwise import X

P = (abs(X) + 1) / 10
STEP = 1e-6


def pairwise(p, y):
    means = [
        np.mean([(a - b) ** 2 for a, b in itertools.combinations(row.ravel(), 2)] or 0)
        for row in p - y
    ]
    return 2 * np.reshape(means, (-1, *[1] * (p.ndim - 1)))


def poisson(z, y, full=False):
    return np.exp(z) - y * z + full * (y * np.log(y) - y + np.log(2 * np.pi * y) / 2)


def binary(p, y, epsilon):
    return -special.xlogy(y, p + epsilon) - special.xlogy(1 - y, 1 - p + epsilon)


def softmax(z, y, smoothing=0):
    return -((y + smoothing * (1 / y.shape[-1] - y)) * special.log_softmax(z, -1)).sum(-1)


# For each op: its losses, and the arguments of one sample with the lists that give them by number.
LOSSES = {
    "absolute_difference_loss": (lambda p, y: abs(p - y), {}, None),
    "mean_sqerr_loss": (lambda p, y: (p - y) ** 2, {}, None),
    "huber_loss": (lambda p, y, delta=1: special.huber(delta, p - y), {"delta": 0.2}, "t_args"),
    "hinge_loss": (lambda z, y: np.maximum(0, 1 - (2 * y - 1) * z), {}, None),
    "log_loss": (lambda p, y, epsilon=1e-7: binary(p, y, epsilon), {"epsilon": 0.1}, "t_args"),
    "log_poisson_loss": (poisson, {"full": True}, "i_args"),
    "sigm_cross_entropy_loss": (
        lambda z, y, smoothing=0: binary(special.expit(z), y + smoothing * (0.5 - y), 0),
        {"smoothing": 0.2},
        "t_args",
    ),
    "softmax_cross_entropy_loss": (softmax, {"smoothing": 0.2}, "t_args"),
    "cosine_distance_loss": (
        lambda p, y, axis=-1: 1 - (p * y).sum(axis, keepdims=True),
        {"axis": 0},
        "i_args",
    ),
    "mean_pairwssqerr_loss": (pairwise, {}, None),
}


def reduced(losses, weights, reduction):
    weights = np.broadcast_to(weights, losses.shape)
    if reduction == "none":
        return losses * weights
    divisor = {"sum": 1, "mean": weights.sum(), "mean_of_nonzero": np.count_nonzero(weights)}
    return (losses * weights).sum() / divisor[reduction] if divisor[reduction] else 0.0


def central_differences(function, inputs):
    """The gradient of the sum of `function(*inputs)` with respect to each input."""
    for x in inputs:
        gradient = np.zeros_like(x)
        for at in np.ndindex(x.shape):
            kept, sums = x[at], []
            for sign in (1, -1):
                x[at] = kept + sign * STEP
                sums.append(np.sum(function(*inputs)))
            x[at], gradient[at] = kept, (sums[0] - sums[1]) / (2 * STEP)
        yield gradient


def cases(name, losses, arguments, form):
    def forward(p, w, y, reduction="mean", **named):
        return reduced(losses(p, y, **named), w, reduction)

    def reference(*inputs, **named):
        return np.asarray(forward(*(x.astype(float) for x in inputs), **named), inputs[0].dtype)

    def gradients(*inputs, **named):
        wide = [x.astype(float) for x in inputs]
        found = central_differences(lambda *x: forward(*x, **named), wide)
        return [x.astype(inputs[0].dtype) for x in found]

    def samples(make):
        def call(shape, weights, **named):
            p, y = (make(*shape, low=0.1, high=0.9) for _ in range(2))
            return Call(p, make(*weights, low=0.5), y, **named)

        by_row = (2,) if name.startswith("softmax") else (2, 1)
        yield call((2, 3), by_row)
        yield call((2, 3), (), reduction="none", **arguments)
        yield call((2, 1, 3), (1,), reduction="mean_of_nonzero")
        yield call((0, 3), (), reduction="sum")

    lists = {"i_args": [1]}
    lists[form or "t_args"] = [*lists.get(form, []), *arguments.values()]
    fields = {
        "samples": samples,
        "errors": [
            (Call(X, 1, X.T), "and labels must match"),
            (Call(X, [1] * 4, X), "cannot broadcast"),
            (Call(X, 1, X, i_args=[4]), "mode must be from 0 to 3"),
        ],
        "numbered": [(Call(P, 2, P / 2, **lists), Call(P, 2, P / 2, reduction="sum", **arguments))],
    }
    yield Case(name, reference, dtypes=("float16", "float32", "float64"), tolerance=4, **fields)
    # The differences of the reference are not precise enough for float64.
    yield Case(
        f"{name}_grad", gradients, dtypes=("float32",), tolerance=4, gradient_of=name, **fields
    )


CASES = [case for name, fields in LOSSES.items() for case in cases(name, *fields)]
