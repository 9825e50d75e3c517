import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.ops.cases.segment.scatter import in_turn

INDICES = np.array([[3, 1], [0, 2], [3, 0], [0, 2]])
SHAPE = np.array([5, 3])
OUTSIDE = r"must be in \[0, 2\), got 2 at indices\[0, 0\]"


def entries(make):
    return [(INDICES, make(4), SHAPE), (INDICES[:0], make(0), SHAPE)]


def to_dense_samples(make):
    yield from (Call(indices, shape, values) for indices, values, shape in entries(make))
    yield Call(np.array([0, 2]), np.array([4]), make(), make(), require_sorted=True)
    yield Call(np.array(1), np.array([2]), make(1))


def to_dense(indices, shape, values, default=0, require_sorted=False):
    places = indices.reshape(-1, len(shape))
    placed = zip(places, np.broadcast_to(values, len(places)), strict=True)
    return in_turn("update", np.full(shape, default, values.dtype), placed)


def add(indices, values, shape, dense):
    return in_turn("add", dense, zip(indices, values, strict=True))


def matmul_samples(make):
    yield from (Call(*each, make(3, 2)) for each in entries(make))
    yield Call(*entries(make)[0], make(2, 5), adjoint_sparse=True, adjoint_dense=True)


def matmul(indices, values, shape, dense, adjoint_sparse=False, adjoint_dense=False):
    wide = {"i": np.int64, "u": np.int64, "c": np.complex128}.get(dense.dtype.kind, np.float64)
    a, b = add(indices, values.astype(wide), shape, np.zeros(shape, wide)), dense.astype(wide)
    product = (a.conj().T if adjoint_sparse else a) @ (b.conj().T if adjoint_dense else b)
    return product.astype(dense.dtype)


def reshape(indices, shape, new_shape):
    sizes = np.empty(shape).reshape(new_shape).shape
    flat = np.ravel_multi_index(indices.T, shape)
    return np.transpose(np.unravel_index(flat, sizes)), np.array(sizes)


def reorder(indices, values, shape):
    order = sorted(range(len(indices)), key=lambda at: indices[at].tolist())
    return indices[order], values[order]


def fill_empty_rows(indices, values, shape, default):
    rows = [[at for at, index in enumerate(indices) if index[0] == row] for row in range(shape[0])]
    kept = [(row, at) for row, members in enumerate(rows) for at in members or [None]]
    return (
        np.array([[row, 0] if at is None else indices[at] for row, at in kept]),
        np.array([default if at is None else values[at] for _, at in kept], values.dtype),
        np.array([not members for members in rows]),
        np.array([kept.index((index[0], at)) for at, index in enumerate(indices)], np.int64),
    )


def segment_samples(make):
    indices, ids = np.array([2, 0, 2, 1]), np.array([1, 1, 1, 3], np.int32)
    for reduction in ("sum", "mean", "sqrt_n") if make.is_float else ("sum",):
        yield Call(make(3, 2), indices, ids, reduction=reduction)
    yield from (Call(make(3), indices, ids, np.array(6)), Call(make(3, 2), indices[:0], ids[:0]))


def segment_reduce(data, indices, ids, num_segments=None, reduction="sum"):
    count = ids.max(initial=-1) + 1 if num_segments is None else num_segments
    result = np.zeros((count, *data.shape[1:]))
    for segment in set(ids):
        rows = data[indices[ids == segment]].astype(float)
        result[segment] = rows.sum(0) / len(rows) ** {"sum": 0, "mean": 1, "sqrt_n": 0.5}[reduction]
    return result.astype(data.dtype)


CASES = [
    Case(
        "compat_sparse_to_dense",
        reference=to_dense,
        samples=to_dense_samples,
        dtypes=dtypes.ALL,
        numbered=[(Call([0, 1, 1, 0], [2, 2], [5, 6], 9, i_args=[]), np.array([[9, 5], [6, 9]]))],
        errors=[
            (Call([[2]], [2], [1]), OUTSIDE),
            (Call([1, 1], [2], 5, require_sorted=True), r"must rise, got \[1\] after \[1\]"),
            (Call([[0, 1]], [2], [1]), "ranks of indices and shape must match"),
            (Call([[0]], [2], [1, 2]), "lengths of indices and values must match"),
        ],
    ),
    Case(
        "sparse_dense_add",
        reference=add,
        samples=lambda make: (Call(*each, make(5, 3)) for each in entries(make)),
        dtypes=dtypes.NUMBERS,
        errors=[(Call([[2]], [1], [2], [0, 0]), OUTSIDE), (Call([[0]], [1], [2], [0]), "of dense")],
        tolerance=2,
    ),
    Case(
        "sparse_dense_matmul",
        reference=matmul,
        samples=matmul_samples,
        dtypes=dtypes.NUMBERS,
        errors=[
            (Call([[2, 0]], [1], [2, 1], [[1]]), OUTSIDE),
            (Call([[0, 0]], [1], [2, 2], [[1]]), "inner sizes must match"),
            (Call([[0]], [1], [2], [[1]]), "sparse matrix must have rank 2"),
        ],
        tolerance=2,
    ),
    Case(
        "sparse_reshape",
        reference=reshape,
        samples=lambda make: (
            Call(make.array(indices), shape, np.array([3, 1, -1]))
            for indices, _, shape in entries(make)
        ),
        errors=[
            (Call([[2]], [2], [1, 2]), OUTSIDE),
            (Call([[0]], [2], [3]), "cannot reshape"),
            (Call([[0, 0]], [2**40] * 2, [-1]), "too many elements"),
        ],
    ),
    Case(
        "sparse_reorder",
        reference=reorder,
        samples=lambda make: (Call(*each) for each in entries(make)),
        dtypes=dtypes.ALL,
        errors=[(Call([[2]], [1], [2]), OUTSIDE)],
    ),
    Case(
        "sparse_fill_empty_rows",
        reference=fill_empty_rows,
        samples=lambda make: (Call(*each, make()) for each in entries(make)),
        dtypes=dtypes.ALL,
        errors=[(Call([[2]], [1], [2], 0), OUTSIDE), (Call([[]], [1], [], 0), "an axis of rows")],
    ),
    Case(
        "sparse_segment_reduce",
        reference=segment_reduce,
        samples=segment_samples,
        errors=[
            (Call([1], [0], [0], reduction="mean"), "data for a mean must be a float"),
            (Call([1.0], [1], [0]), r"indices must be in \[0, 1\), got 1"),
            (Call([1.0], [0], [-1]), "ids must be .* got -1"),
            (Call([1.0], [0], [2], 2), r"ids must be in \[0, 2\), got 2"),
            (Call([1.0], [0, 0], [1, 0]), r"ids must not decrease, got 0 after 1 at ids\[1\]"),
            (Call([1.0], [0, 0], [1]), "lengths of indices and ids must match"),
        ],
        tolerance=2,
    ),
]
