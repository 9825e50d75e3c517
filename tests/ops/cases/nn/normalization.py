import numpy as np

from tests.ops.backward import backward_case, by_complex_steps
from tests.ops.case import Call, Case
from tests.ops.elementwise import in_double

X = np.arange(6, dtype=np.float32).reshape(2, 3)
V = np.ones(3, np.float32)


def batchnorm_samples(make):
    yield Call(make(2, 4, 3), make(3), make(3, low=1), make(3), make(3))
    yield Call(make(2, 3, 4), make(3), make(3, low=1), axis=1, epsilon=0.5)
    yield Call(make(3), V, V * 2, V / 2, axis=0)
    yield Call(make(0, 3), make(3), make(3, low=1))


@in_double
def batchnorm(x, mean, variance, scale=1, offset=0, epsilon=1e-5, axis=-1):
    y = (np.moveaxis(x, axis, -1) - mean) / np.sqrt(variance + epsilon) * scale + offset
    return np.moveaxis(y, -1, axis)


def training_samples(make):
    yield Call(make(2, 4, 3), make(3), make(3))
    yield Call(make(2, 3, 4), V, V, V / 2, V * 2, axis=1, momentum=0.75, epsilon=0.5)
    yield Call(make(5, 3), make(3), make(3), make(3), make(3), momentum=0.5, unbiased=False)
    yield Call(make(1, 3), make(3), make(3))
    yield Call(make(0, 3), make(3), make(3))


def fused_batch_norm(x, scale, offset, *running, momentum=0, unbiased=True, axis=-1, **arguments):
    rows = np.moveaxis(x, axis, -1).reshape(-1, len(scale)).astype(float)
    rows = rows if len(rows) else np.full((1, len(scale)), np.nan)
    mean, variance = rows.mean(0), rows.var(0)
    batch = [mean, rows.var(0, ddof=int(unbiased and len(rows) > 1))]
    for at, old in enumerate(running):
        batch[at] += momentum * (old.astype(float) - batch[at])
    mean = rows.mean(0)
    y = batchnorm(x, mean, variance, scale, offset, axis=axis, **arguments)
    return y, *(each.astype(scale.dtype) for each in (*batch, mean, variance))


def layer_samples(make):
    yield Call(make(2, 4, 5), make(5), make(5))
    yield Call(make(2, 3, 4), make(3, 1), axes=[1, 2], epsilon=0.5)
    yield Call(make(6, 3), axes=[0])
    yield Call(make(300, 133), make(133), make(133))
    yield from (Call(make(0, 3)), Call(make(3, 0)))


@in_double
def layer_norm(x, scale=1, offset=0, axes=(-1,), epsilon=1e-5):
    if x.size == 0:
        return x
    over = {"axis": tuple(axes), "keepdims": True}
    return (x - x.mean(**over)) / np.sqrt(x.var(**over) + epsilon) * scale + offset


@in_double
def lrn(x, radius=5, size=None, bias=1, alpha=1, beta=0.5, axis=-1):
    back, ahead = (radius, radius) if size is None else ((size - 1) // 2, size // 2)
    x = np.moveaxis(x, axis, 0)
    y = np.empty_like(x)
    for at in range(len(x)):
        y[at] = x[at] / (bias + alpha * (x[max(at - back, 0) : at + ahead + 1] ** 2).sum(0)) ** beta
    return np.moveaxis(y, 0, axis)


def lrn_bp(x, grad, **arguments):
    return by_complex_steps(lambda moved: [lrn(moved, **arguments)], [x], [grad])


CASES = [
    Case(
        "layer_norm",
        reference=layer_norm,
        samples=layer_samples,
        tolerance=2,
        numbered=[(Call(X, i_args=[0, 1], t_args=[2]), Call(X, axes=[0, 1], epsilon=2))],
        errors=[
            (Call(X, axes=[2]), "axis 2 is out of range"),
            (Call(V, X), "scale, .* does not broadcast to x"),
        ],
    ),
    Case(
        "batchnorm",
        reference=batchnorm,
        samples=batchnorm_samples,
        tolerance=1,
        numbered=[(Call(X, V, V, t_args=[0.5]), Call(X, V, V, epsilon=0.5))],
        errors=[
            (Call(X, V, V[:2]), "variance must have an entry for each of 3 channels, got 2"),
            (Call(X, X, V), "mean must have rank 1"),
            (Call(X, V, V, axis=2), "axis 2 is out of range for rank 2"),
        ],
    ),
    Case(
        "fused_batch_norm",
        reference=fused_batch_norm,
        samples=training_samples,
        tolerance=1,
        numbered=[(Call(X, V, V, t_args=[0.5]), Call(X, V, V, epsilon=0.5))],
        errors=[
            (Call(X, V, V, momentum=0.9), "momentum 0.9 needs running_mean and running_variance"),
            (Call(X, V, V, axis=0), "scale must have an entry for each of 2 channels, got 3"),
        ],
    ),
    Case(
        "lrn",
        reference=lrn,
        samples=lambda make: [
            Call(make(2, 3, 4)),
            Call(make(2, 9), radius=2, bias=2, alpha=0.1, beta=0.75),
            Call(make(2, 7, 2), size=4, axis=1),
            Call(make(3), radius=2**40),
            Call(make(2, 0)),
        ],
        tolerance=1,
        numbered=[
            (Call(X, t_args=[2, 3, 1], i_args=[1]), Call(X, bias=2, alpha=3, beta=1, radius=1))
        ],
        errors=[
            (Call(X, radius=-1), "radius must not be negative, got -1"),
            (Call(X, size=0), "size must be at least 1, got 0"),
            (Call(X[0, 0]), "axis -1 is out of range for rank 0"),
        ],
    ),
]


CASES += [backward_case(case, lrn_bp) for case in CASES if case.op == "lrn"]
