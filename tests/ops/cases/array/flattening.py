import math

import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)
DTYPES = ("float32", "float64", "int32")


def flatten(*arrays, order="row_major"):
    return np.concatenate([x.ravel("C" if order == "row_major" else "F") for x in arrays])


def flatten_samples(make):
    yield Call(make(2, 3), make(), make(0, 2))
    yield Call(make(2, 3, 2), make(2), order="column_major")


def flatten_2d(x, axis=1):
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def repeat_samples(make):
    yield Call(make(2, 3), np.array([2, 0, 1], np.uint64), axis=-1)
    yield from (Call(make(2, 3), np.array(2)), Call(make(2), np.array([0])))


def tear(x, axes, count):
    spanned = sorted(axis % x.ndim for axis in axes)
    moved = np.moveaxis(x, spanned, range(-len(axes), 0))
    return list(moved.reshape(count, *(x.shape[axis] for axis in spanned)))


def tear_samples(make):
    yield Call(make(2, 3, 2), axes=(1,), count=4)
    yield Call(make(2, 3, 4), axes=(-1, 0), count=3)
    yield from (Call(make(2), axes=(), count=2), Call(make(0, 1), axes=(0,), count=1))


def reduction_shape(shape, axes=None, keep_dims=False):
    along = None if axes is None else tuple(axes.tolist())
    return np.array(np.zeros(shape).sum(along, keepdims=keep_dims).shape, np.int64)


def reduction_shape_samples(make):
    shape = make.array([4, 0, 3])
    yield from (Call(shape), Call(shape, np.array([-1, 0])))
    yield Call(shape, np.array([1]), keep_dims=True)


CASES = [
    Case(
        "flatten",
        reference=flatten,
        samples=flatten_samples,
        numbered=[(Call(X, i_args=[99]), X.ravel()), (Call(X, i_args=[102]), X.ravel("F"))],
        errors=[(Call(X, order="F"), "order"), (Call(X, i_args=[0]), "must be 99 or 102, got 0")],
        dtypes=DTYPES,
    ),
    Case(
        "flatten_2d",
        reference=flatten_2d,
        samples=lambda make: [
            *(Call(make(2, 3, 4), axis=axis) for axis in (0, -1, 3)),
            Call(make(0, 2, 3)),
        ],
        numbered=[(Call(X, i_args=[2]), X.reshape(6, 1))],
        errors=[(Call(X, axis=3), "axis 3 is out of range")],
        dtypes=DTYPES,
    ),
    Case(
        "reshapeas",
        reference=lambda x, like: x.reshape(like.shape),
        samples=lambda make: [
            Call(make(2, 3), np.zeros((3, 1, 2), bool)),
            Call(make(4), make(2, 2)),
            Call(make(0), make(2, 0)),
        ],
        errors=[(Call(X, X[0]), r"cannot reshape \[2, 3\] to \[3\]")],
        dtypes=DTYPES,
    ),
    Case(
        "repeat",
        reference=lambda x, repeats, axis=0: np.repeat(x, repeats.astype(int), axis),
        samples=repeat_samples,
        numbered=[
            (Call(X, i_args=[2, 1]), X.repeat(2, 1)),
            (Call(X, i_args=[1, 2, 0]), X[[0, 1, 1]]),
        ],
        errors=[
            (Call(X, [1, 2, 3]), "must have 1 or 2 entries, got 3"),
            (Call(X, -1), "must not be negative"),
            (Call(X, 1, axis=2), "axis 2 is out of range"),
        ],
        dtypes=DTYPES,
    ),
    Case(
        "tear",
        reference=tear,
        samples=tear_samples,
        numbered=[(Call(X, i_args=[0]), tuple(X.T))],
        errors=[
            (Call(X, axes=(1, -1)), "names an axis twice"),
            (Call(X, axes=(0,), count=2), "is 3"),
        ],
        dtypes=DTYPES,
    ),
    Case(
        "size_at",
        reference=lambda x, axis: np.int64(x.shape[axis]),
        samples=lambda make: [Call(make(2, 3), axis=-1), Call(make(0, 2), axis=0)],
        numbered=[(Call(X, i_args=[1]), np.int64(3))],
        errors=[(Call(X, axis=2), "axis 2 is out of range")],
        dtypes=("float32",),
    ),
    Case(
        "evaluate_reduction_shape",
        reference=reduction_shape,
        samples=reduction_shape_samples,
        numbered=[
            (Call([4, 2], [0], b_args=[False, True]), np.array([1, 2])),
            (Call([4, 2], [1], b_args=[False, True]), np.array([4, 1])),
            (Call([4, 2], [], b_args=[True]), np.array([1, 1])),
        ],
        errors=[(Call([4], [1]), "axis 1 is out of range"), (Call([-4]), "negative size")],
        dtypes=("int32",),
    ),
]
