import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def unique_samples(make):
    yield Call(make.array([3, 1, 3, 0, 1, 2]))
    yield Call(make(40), index_dtype="int32")
    yield from (Call(make(1)), Call(make(0)), Call(make(9), np.zeros(0, int)))
    yield Call(make.array(make.rng.integers(0, 2, (2, 12, 1))), np.array([-2]))
    yield Call(make(3, 0), np.array(0))
    if make.is_float:
        yield Call(make.array([np.nan, 1, -0.0, np.nan, 0, 1]))
        yield Call(make.array([[0, 1], [np.nan, 1], [-0.0, 1], [np.nan, 1]]), np.array(0))


def unique_with_counts(x, axis=(), index_dtype="int64"):
    axis = int(np.sum(axis))
    # Each NaN is an object of its own, and so a key of its own.
    keys = [tuple(np.ravel(each).tolist()) for each in np.moveaxis(x, axis, 0)]
    distinct = list(dict.fromkeys(keys))
    return (
        x.take(np.array([keys.index(key) for key in distinct], int), axis),
        np.array([distinct.index(key) for key in keys], index_dtype),
        np.array([keys.count(key) for key in distinct], index_dtype),
    )


def listdiff_samples(make):
    yield from (Call(make(9), make(3)), Call(make(3), make(0)), Call(make(0), make(2)))
    many = make(90, high=100)
    yield Call(many, many[::3].copy(), index_dtype="int32")
    if make.is_float:
        yield Call(make.array([np.nan, 0, 1]), make.array([-0.0, *[np.nan] * 70]))


def listdiff(x, y, index_dtype="int64"):
    kept = np.array(
        [at for at, value in enumerate(x.tolist()) if value not in y.tolist()], index_dtype
    )
    return x[kept], kept


UNIQUE = {
    "samples": unique_samples,
    "numbered": [
        (Call(X, i_args=[]), Call(X.ravel())),
        (Call(X[0], d_args=[9]), Call(X[0], index_dtype="int32")),
    ],
    "errors": [
        (Call(X), "x must have rank 1"),
        (Call(X, [0, 1]), "axis must be one number"),
        (Call(X[0], index_dtype="int8"), "int32 or"),
    ],
}

CASES = [
    Case("unique", lambda *inputs, **named: unique_with_counts(*inputs, **named)[:2], **UNIQUE),
    Case("unique_with_counts", unique_with_counts, **UNIQUE),
    Case(
        "listdiff",
        reference=listdiff,
        samples=listdiff_samples,
        numbered=[(Call(*X, d_args=[9]), Call(*X, index_dtype="int32"))],
        errors=[(Call(X, X[0]), "x must have rank 1"), (Call(X[0], X), "y must have rank 1")],
    ),
]
