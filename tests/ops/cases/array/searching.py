import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def rank_key(value):
    return (True, 0) if value != value else (False, value)


def ranking(row, largest):
    """Python's sort is stable, in reverse too."""
    return sorted(range(len(row)), key=lambda at: rank_key(row.tolist()[at]), reverse=largest)


def top_k_samples(make):
    yield from (Call(make(3, 5)), Call(make(0, 4), np.array(2)), Call(make(2, 3), np.array(0)))
    for largest in (True, False):
        yield Call(make(2, 4, 3), np.array(4), axis=1, largest=largest, index_dtype="int16")
        yield Call(make(3, 50, high=100), np.array(5), largest=largest)
        yield Call(make.array(make.rng.integers(0, 9, (4, 40))), np.array(9), largest=largest)
        if make.is_float:
            x = make.array(np.round(make(4, 40).astype(float)))
            x[0, 3], x[1, 5:], x[2, ::4], x[3, 1::9] = np.nan, np.nan, np.nan, np.inf
            yield from (Call(x, np.array(k), largest=largest) for k in (1, 7))


def top_k(x, k=1, axis=-1, largest=True, index_dtype="int64"):
    rows = np.moveaxis(x, axis, -1)
    order = np.array(
        [ranking(rows[at], largest) for at in np.ndindex(rows.shape[:-1])], index_dtype
    )
    indices = np.moveaxis(order.reshape(rows.shape)[..., :k], -1, axis)
    return np.take_along_axis(x, indices, axis), indices


def in_top_k_samples(make):
    scores = make.array(make.rng.integers(0, 3, (9, 4)))
    scores[7, 0], scores[8, 1] = np.nan, -np.inf
    yield from (
        Call(scores, np.array([0, 1, 2, 3, 4, -1, 0, 1, 2]), np.array(k)) for k in (0, 2, 5)
    )
    yield from (Call(make(0, 3), np.zeros(0, int), 1), Call(make(1, 0), np.array([0]), 1))


def in_top_k(predictions, targets, k):
    pairs = zip(predictions.astype(float), targets, strict=True)
    return np.array(
        [
            0 <= at < len(row) and np.isfinite(row).all() and sum(row > row[at]) < k
            for row, at in pairs
        ],
        bool,
    )


def nth_samples(make):
    yield from (Call(make(2, 3, 7), np.array(2)), Call(make(5), np.array(1), reverse=True))
    yield Call(make(0, 2), np.array(1))
    if make.is_float:
        yield from (Call(make.array([np.nan, 2, 1]), np.array(n)) for n in (1, 2))


def search_samples(make):
    for side in ("left", "right"):
        for batch, size in [((), 9), ((3,), 1), ((2, 2), 6), ((2,), 7), ((2,), 0), ((), 0)]:
            ordered = make.array(np.sort(make.rng.integers(1, 6, (*batch, size))))
            values = make.array(make.rng.integers(0, 7, (*batch, 2, 5)))
            if make.is_float:
                values[..., 0] = np.nan
            yield Call(ordered, values, side=side)
    yield Call(make.array([1, 2]), make(), dtype="int8")


def searchsorted(ordered, values, side="left", dtype="int64"):
    found = np.empty(values.shape, dtype)
    for at in np.ndindex(values.shape):
        row = ordered[at[: ordered.ndim - 1]]
        found[at] = np.sum(row < values[at] if side == "left" else ~(row > values[at]))
    return found


CASES = [
    Case(
        "Where",
        reference=lambda x: np.argwhere(x != 0),
        samples=lambda make: (
            Call(make.array(make.rng.integers(0, 2, shape)))
            for shape in [(3, 4, 2), (5,), (), (2, 0)]
        ),
        errors=[(Call(X, X), "takes at most 1 inputs")],
        numbered=[(Call([0, 1], [1, 2], [3, 4], i_args=[]), np.array([3, 2]))],
    ),
    Case(
        "unravel_index",
        reference=lambda indices, shape: np.array(
            np.unravel_index(indices.astype(int), shape), indices.dtype
        ),
        samples=lambda make: (
            Call(make(*shape, low=0, high=23), np.array([2, 3, 4])) for shape in [(7,), (), (2, 0)]
        ),
        errors=[(Call([6], [2, 3]), r"must be in \[0, 6\), got 6"), (Call(0, [-1]), "negative")],
    ),
    Case(
        "top_k",
        reference=top_k,
        samples=top_k_samples,
        numbered=[
            (
                Call(np.float32([7, 1, 9, 8]), [3.0], b_args=[False]),
                (np.float32([7, 9, 8]), np.array([0, 2, 3])),
            ),
            (Call(X, i_args=[2]), Call(X, 2)),
        ],
        errors=[
            (Call(X, 4), "k is 4, but axis 1 has only 3 elements"),
            (Call(X, -1), "k must not be negative"),
            (Call(1.0), "out of range for rank 0"),
            (Call(np.zeros(200), index_dtype="int8"), "int8, which cannot hold 199"),
        ],
    ),
    Case(
        "in_top_k",
        reference=in_top_k,
        samples=in_top_k_samples,
        numbered=[(Call(X, [1, 0], i_args=[2]), Call(X, [1, 0], 2))],
        errors=[(Call(X, [1], 1), "batches must match"), (Call(X[0], [1], 1), "rank 2")],
    ),
    Case(
        "nth_element",
        reference=lambda x, n, reverse=False: top_k(x, n + 1, largest=reverse)[0][..., n],
        samples=nth_samples,
        numbered=[
            (Call(X, [1.0], i_args=[]), X[:, 1]),
            (Call(X, 0, i_args=[1]), Call(X, 0, reverse=True)),
        ],
        errors=[(Call(X, 3), "n is 3, but the last axis has only 3"), (Call(X, -1), "negative")],
    ),
    Case(
        "searchsorted",
        reference=searchsorted,
        samples=search_samples,
        numbered=[(Call(X, X, d_args=[9]), Call(X, X, dtype="int32"))],
        errors=[(Call(X, X.T), "batches of ordered and values"), (Call(X, 1.0), "batches")],
    ),
]
