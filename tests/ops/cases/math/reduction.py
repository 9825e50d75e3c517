import numpy as np

from sdops.core import dtypes
from tests.ops.backward import backward_case
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double

CUBE = np.random.default_rng(0).permutation(12).reshape(2, 3, 2)
ROWS = CUBE.swapaxes(0, 1).reshape(3, 4)


def reduction_samples(make):
    yield Call(make(2, 3))
    yield Call(make(2, 3), keep_dims=True)
    yield Call(make(2, 3, 4), np.array([-1, 0]))
    yield Call(make(2, 3, 1), np.array(1, np.int32), keep_dims=True)
    yield Call(make(2, 3), np.array([], np.int64))
    yield Call(make())
    yield Call(make(0, 3), np.array([0]))
    yield Call(make(0, 3), np.array([1]))
    if make.dtype.kind != "b":  # Too many for a 16-bit float or an 8-bit integer to add up.
        yield Call(make.array(np.ones((4096, 2))), np.array(0))
    if make.is_float:
        yield Call(make.array([[1, np.nan, 2], [np.inf, 1, 2]]), np.array(1))


def reduction_case(op, function, dtype="float32", tolerance=0):
    def reference(x, axes=None, keep_dims=False):
        axis = None if axes is None else tuple(np.ravel(axes))
        return in_double(function)(x, axis=axis, keepdims=keep_dims)

    x = np.arange(6).reshape(2, 3).astype(dtype)
    return Case(
        op,
        reference,
        reduction_samples,
        tolerance=tolerance,
        numbered=[
            (Call(x, i_args=[1], b_args=[True]), Call(x, [1], keep_dims=True)),
            (Call(x, i_args=[]), Call(x)),
            *([(Call(x, [], t_args=[1]), Call(x, keep_dims=True))] if dtype != "bool" else []),
        ],
        errors=[(Call(x, 2), "axis 2 is out of range"), (Call(x, [1, -1]), "an axis twice")],
    )


def mean(x, **where):
    count = np.sum(np.ones(x.shape), **where)
    total = np.sum(x, **where)
    return np.trunc(total / np.maximum(count, 1)) if x.dtype.kind in "iu" else total / count


def maximum(x, **where):
    return np.max(x, initial=-np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min, **where)


def minimum(x, **where):
    return np.min(x, initial=np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max, **where)


def position_samples(make):
    yield Call(make(3, 9))
    yield Call(make(3, 9), np.array(-1))
    yield Call(make(2, 5, 3), np.array(1), dtype="int32")
    yield Call(make(0, 3), np.array(1))
    if make.is_float:
        yield Call(make.array([[np.nan, 1, 2], [2, np.nan, 1], [1, 1, np.nan]]), np.array(1))


def position_case(op, function):
    def reference(x, axis=None, dtype="int64"):
        wide = x.astype("float64") if dtypes.is_float(x.dtype) else x
        return function(wide, None if axis is None else int(axis)).astype(dtype)

    return Case(
        op,
        reference,
        position_samples,
        numbered=[
            (Call(X, i_args=[1], d_args=[9]), Call(X, 1, dtype="int32")),
            (Call(CUBE, [0.0, 2.0], b_args=[True]), function(ROWS, 1).reshape(1, 3, 1)),
        ],
        errors=[
            (Call(X[:0], 0), r"nothing to choose from in shape \[0, 3\]"),
            (Call(X, [0, 1]), "axis must have rank 0"),
            (Call(X, dtype="float32"), "dtype must be an integer"),
            (Call(np.zeros(200), dtype="int8"), "200 positions do not fit int8"),
        ],
    )


def norm(x, **where):
    return np.sqrt(np.sum(np.abs(x.astype(complex)) ** 2, **where))


def gradient_axes(first, second):
    rank = max(len(first), len(second))
    padded = [np.pad(x, (rank - len(x), 0), constant_values=1) for x in (first, second)]
    differ = not np.array_equal(first, second)
    return [np.flatnonzero((x == 1) & differ).astype(first.dtype) for x in padded]


def reduction_bp_case(op, slopes):
    """`slopes` takes the vector of elements that one output reduces."""

    def reference(x, grad, axes=None, keep_dims=False):
        along = np.arange(x.ndim) if axes is None else np.ravel(axes) % x.ndim
        order = [axis for axis in range(x.ndim) if axis not in along] + list(along)
        groups = np.arange(x.size).reshape(x.shape).transpose(order)
        values, result = x.astype("float64").ravel(), np.zeros(x.size)
        for group, weight in zip(
            groups.reshape(grad.size, -1) if x.size else (), grad.flat, strict=False
        ):
            result[group] = float(weight) * slopes(values[group])
        return result.astype(x.dtype).reshape(x.shape)

    def samples(make):
        yield from (call for call in reduction_samples(make) if call.inputs[0].size < 100)
        yield Call(make.array([[3, 0, 3], [0, 7, 0], [0, 0, 0]]), np.array(1))

    return backward_case(reduction_case(op, None), reference, samples=samples)


def ties(values, extreme):
    chosen = np.isnan(values) | (values == extreme(values))
    return chosen / chosen.sum()


CASES = [
    reduction_bp_case("reduce_sum", np.ones_like),
    reduction_bp_case("reduce_mean", lambda x: 1 / len(x)),
    reduction_bp_case("reduce_prod", lambda x: np.where(np.eye(len(x)), 1, x).prod(1)),
    reduction_bp_case("reduce_norm2", lambda x: x / (np.linalg.norm(x) or 1)),
    reduction_bp_case("reduce_max", lambda x: ties(x, np.max)),
    reduction_bp_case("reduce_min", lambda x: ties(x, np.min)),
    Case(
        "broadcastgradientargs",
        gradient_axes,
        lambda make: [
            Call(make.array(first), make.array(second))
            for first, second in [([2, 1, 3], [4, 1]), ([], [2, 0]), ([1, 2], [1, 2])]
        ],
        errors=[(Call([2], [3]), "do not broadcast")],
    ),
    reduction_case("reduce_norm2", norm, tolerance=1),
    reduction_case("reduce_sum", np.sum, tolerance=1),
    reduction_case("reduce_prod", np.prod, tolerance=1),
    reduction_case("reduce_mean", mean, tolerance=1),
    reduction_case("reduce_max", maximum),
    reduction_case("reduce_min", minimum),
    reduction_case("reduce_all", np.all, "bool"),
    reduction_case("reduce_any", np.any, "bool"),
    position_case("argmax", np.nanargmax),
    position_case("argmin", np.nanargmin),
]
