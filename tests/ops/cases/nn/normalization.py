import numpy as np

from tests.ops.backward import backward_case, by_complex_steps
from tests.ops.case import Call, Case, Maker
from tests.ops.elementwise import in_double

X = np.arange(6, dtype=np.float32).reshape(2, 3)
V = np.ones(3, np.float32)


def batchnorm_samples(make):
    yield Call(make(2, 4, 3), make(3), make(3, low=1), make(3), make(3))
    yield Call(make(2, 3, 4), make(3), make(3, low=1), axis=1, epsilon=0.5)
    yield Call(make(3), V, V * 2, V / 2, axis=0)
    yield Call(make(0, 3), make(3), make(3, low=1))


def analytic_batchnorm(x, mean, variance, scale=1, offset=0, epsilon=1e-5, axis=-1):
    y = (np.moveaxis(x, axis, -1) - mean) / np.sqrt(variance + epsilon) * scale + offset
    return np.moveaxis(y, -1, axis)


batchnorm = in_double(analytic_batchnorm)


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


@in_double
def standardize(x, axes):
    if x.size == 0:
        return x
    over = {"axis": tuple(np.ravel(axes).astype(int)), "keepdims": True}
    centred = x - x.mean(**over)
    is_constant = np.ptp(x.real, **over) == 0
    return centred * ~is_constant / np.sqrt((centred**2).mean(**over) + is_constant)


def standardize_samples(make):
    yield Call(make(2, 3, 4), np.array([0, -1]))
    yield Call(make(0, 3), np.array([1]))


def gradients_of(function):
    """The gradients for every input of an analytic reference."""

    def gradients(inputs, grad, **arguments):
        return by_complex_steps(lambda *moved: [function(*moved, **arguments)], inputs, [grad])

    return gradients


def analytic_layer_norm(x, scale=1, offset=0, axes=(-1,), epsilon=1e-5):
    """`layer_norm` without `np.var`, which takes the magnitudes of complex numbers."""
    centred = x - x.mean(tuple(axes), keepdims=True)
    return (
        centred / np.sqrt((centred**2).mean(tuple(axes), keepdims=True) + epsilon) * scale + offset
    )


def in_training(x, scale, offset):
    """`batchnorm` by the batch's own statistics, with axes 0 and 2 as the channels."""
    return analytic_layer_norm(x, scale, offset, axes=[1], epsilon=0.5)


def per_channel(x, scale, offset):
    """libnd4j's `layer_norm` over the last two axes."""
    return analytic_layer_norm(x, scale[:, None], offset[:, None], axes=[1, 2], epsilon=0)


MAKE = Maker("float32")
CUBE, GRAD, GAINS, SHIFTS = MAKE(2, 3, 3), MAKE(2, 3, 3), MAKE(2, 1, 3), MAKE(2, 1, 3)
MEAN, VARIANCE = CUBE.mean(1, keepdims=True), CUBE.var(1, keepdims=True)
GAIN, SHIFT = MAKE(3), MAKE(3)
BY_X, *BY_PARAMETERS = gradients_of(in_training)([CUBE, GAINS, SHIFTS], GRAD)
# A constant row whose mean is rounded.
LEVEL = np.full((1, 3), 0.1)
BACKWARD = {"dtypes": ("float32", "float64"), "tolerance": 4}
MISFIT = "the forward result and of grad must match"

CASES = [
    Case(
        "standardize",
        reference=standardize,
        samples=standardize_samples,
        dtypes=("float32", "float64", "float16"),
        tolerance=2,
        numbered=[(Call(X, i_args=[1]), Call(X, [1])), (Call(LEVEL, i_args=[1]), LEVEL * 0)],
        errors=[(Call(X, [2]), "axis 2 is out of range")],
    ),
    Case(
        "standardize_bp",
        reference=lambda x, axes, grad: gradients_of(standardize)([x], grad, axes=axes),
        samples=lambda make: [
            Call(*call.inputs, make(*call.inputs[0].shape)) for call in standardize_samples(make)
        ],
        gradient_of="standardize",
        numbered=[
            (Call(CUBE, GRAD, i_args=[0, 2]), Call(CUBE, [0, 2], GRAD)),
            (Call(LEVEL, [1], LEVEL.cumsum(1), i_args=[]), LEVEL * 0),
        ],
        errors=[(Call(X, [1], V), MISFIT)],
        **BACKWARD,
    ),
    Case(
        "layer_norm_bp",
        reference=lambda x, grad, *rest, **named: gradients_of(analytic_layer_norm)(
            [x, *rest], grad, **named
        ),
        samples=lambda make: [
            Call(make(2, 3, 4), make(2, 3, 4), make(3, 1), make(4), axes=[1, 2], epsilon=0.5),
            Call(make(0, 3), make(0, 3)),
        ],
        gradient_of="layer_norm",
        numbered=[
            (
                Call(CUBE, GAIN, SHIFT, GRAD, i_args=[1, 2]),
                gradients_of(per_channel)([CUBE, GAIN, SHIFT], GRAD),
            ),
            (
                Call(CUBE, GAIN, GRAD, i_args=[2], t_args=[0.5], b_args=[False]),
                Call(CUBE, GRAD, GAIN, epsilon=0.5),
            ),
        ],
        errors=[(Call(X, V), MISFIT)],
        **BACKWARD,
    ),
    Case(
        "batchnorm_bp",
        reference=lambda x, mean, variance, grad, *rest, **named: gradients_of(analytic_batchnorm)(
            [x, mean, variance, *rest], grad, **named
        ),
        samples=lambda make: [
            Call(make(2, 3, 2), make(3), make(3, low=1), make(2, 3, 2), make(3), make(3), axis=1),
            Call(make(0, 3), make(3), make(3, low=1), make(0, 3)),
        ],
        gradient_of="batchnorm",
        numbered=[
            (
                Call(CUBE, MEAN, VARIANCE, GAINS, SHIFTS, GRAD, i_args=[1, 1, 0, 2], t_args=[0.5]),
                (BY_X, MEAN * 0, MEAN * 0, *BY_PARAMETERS),
            )
        ],
        errors=[
            (Call(X, V, V, V), MISFIT),
            (Call(X, V, V, X, i_args=[1, 0]), "an input is missing"),
        ],
        **BACKWARD,
    ),
    Case(
        "layer_norm",
        reference=layer_norm,
        samples=layer_samples,
        tolerance=2,
        numbered=[
            (Call(X, i_args=[0, 1], t_args=[2]), Call(X, axes=[0, 1], epsilon=2)),
            (Call(CUBE, GAIN, SHIFT, i_args=[1, 2]), per_channel(CUBE, GAIN, SHIFT)),
            (
                Call(CUBE, GAIN, i_args=[1], t_args=[2], b_args=[False]),
                Call(CUBE, GAIN, axes=[1], epsilon=2),
            ),
            (Call(X[None], GAIN, i_args=[2]), Call(X[None], GAIN)),
        ],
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
        numbered=[
            (Call(X, V, V, t_args=[0.5]), Call(X, V, V, epsilon=0.5)),
            (Call(CUBE, V, V, SHIFT, i_args=[0, 1, 1]), Call(CUBE, V, V, None, SHIFT, axis=1)),
            (
                Call(CUBE, MEAN, VARIANCE, GAINS, SHIFTS, i_args=[1, 1, 2, 0], t_args=[0.5]),
                in_training(CUBE, GAINS, SHIFTS),
            ),
        ],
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
        numbered=[
            (Call(X, V, V, t_args=[0.5]), Call(X, V, V, epsilon=0.5)),
            (
                Call(CUBE, GAIN, SHIFT, i_args=[1, 1]),
                fused_batch_norm(CUBE, GAIN, SHIFT, axis=1, epsilon=0.001)[:3],
            ),
            (
                Call(CUBE, GAIN, SHIFT, V, V, i_args=[0, 0], t_args=[0]),
                (batchnorm(CUBE, V, V, GAIN, SHIFT, epsilon=1.001e-5), V * 0, V * 0),
            ),
        ],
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
