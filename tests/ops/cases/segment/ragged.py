import itertools

import numpy as np

from tests.importers.samples.text import NESTED, longs
from tests.ops.case import Call, Case


def coordinates(splits):
    """Returns the coordinates of each value."""
    rows = [(at,) for at in range(len(splits[0]) - 1)]
    for each in splits:
        rows = [(*row, at) for row, n in zip(rows, np.diff(each), strict=True) for at in range(n)]
    return rows


def to_sparse(*splits):
    shape = [len(splits[0]) - 1, *(np.diff(each).max(initial=0) for each in splits)]
    return longs(*coordinates(splits)).reshape(-1, len(shape)), longs(*shape)


def to_dense(values, *splits, default=0, shape=None):
    sizes = [*to_sparse(*splits)[1], *values.shape[1:]]
    if shape is not None and shape.ndim:
        sizes = np.where(shape < 0, sizes, shape)
    dense = np.full(sizes, default, values.dtype)
    for at, value in zip(coordinates(splits), values, strict=True):
        if all(map(np.less, at, sizes)):
            dense[at] = value
    return dense


def to_dense_samples(make):
    yield Call(make(5), NESTED[1])
    yield Call(make(5, 2), *NESTED, default=make(2), shape=np.array(-1))
    yield Call(make(5), *NESTED, default=make(), shape=longs(4, -1, 2))
    yield Call(make(0), longs(0, 0))


def product(*splits):
    bounds = zip(*map(itertools.pairwise, splits), strict=True)
    rows = [list(itertools.product(*itertools.starmap(range, each))) for each in bounds]
    positions = longs(*itertools.chain(*rows)).reshape(-1, len(splits))
    return positions.T, np.cumsum([0, *map(len, rows)])


CASES = [
    Case(
        "ragged_splits",
        lambda rows, count: np.cumsum([0, *np.bincount(rows.astype(int), minlength=count)]),
        lambda make: [Call(np.sort(make(n, low=0)), np.array(5)) for n in (6, 0)],
        [(Call([1, 0], 2), "must not decrease"), (Call([2], 2), "rows")],
    ),
    Case(
        "ragged_to_sparse",
        to_sparse,
        lambda make: [Call(*map(make.array, x)) for x in (NESTED, NESTED[1:], [[0]])],
        [(Call([0, 2], [0, 1]), "splits must run from 0 to 1"), (Call([0, 2, 1]), "decrease")],
    ),
    Case(
        "ragged_to_dense",
        to_dense,
        to_dense_samples,
        [(Call([1.0], [0, 2]), "splits must run"), (Call([1.0], [0, 1], shape=[1]), "2 sizes")],
    ),
    Case(
        "ragged_product",
        product,
        lambda make: [Call(*map(make.array, x)) for x in ([*NESTED, [0, 2, 4, 6]], [[0]])],
        [(Call([0, 1], [0]), "lengths of splits"), (Call(*[[0, 2**40]] * 2), "would take")],
    ),
]
