import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def concat_samples(make):
    yield Call(make(2, 3))
    yield Call(make(2, 3), make(0, 3), make(1, 3))
    yield Call(make(2, 3), make(2, 1), axis=np.array(-1))
    yield Call(make(2, 3), make(2, 1), axis=np.array([1]))


def stack_samples(make):
    yield Call(make(), make(), make())
    yield Call(make(2, 3), make(2, 3), axis=-1)
    yield Call(make(0, 3), axis=1)


def unstack_samples(make):
    yield Call(make(3), count=3)
    yield Call(make(2, 3, 4), axis=-2, count=3)
    yield Call(make(1, 0), count=1)
    yield Call(make(0, 2), count=0)


def split_samples(make):
    yield Call(make(6, 2), count=3)
    yield Call(make(2, 4), np.array(-1), count=2)
    yield Call(make(2), count=1)
    yield Call(make(0, 2), count=2)


def split_v_samples(make):
    yield Call(make(6, 2), [1, 0, 5])
    yield Call(make(2, 7), np.array([2, -1, 1]), np.array(-1), count=3)
    yield Call(make(2), [2, -1])
    yield Call(make(70), [1] * 70)


def split_v(x, sizes, axis=0, count=None):
    sizes = np.where(np.equal(sizes, -1), x.shape[axis] - 1 - np.sum(sizes), sizes)
    return np.split(x, np.cumsum(sizes)[:-1], int(axis))


def partition_samples(make):
    yield Call(make(5, 2), np.array([2, 0, 2, 2, 0], np.uint8), count=3)
    yield Call(make(2, 2), np.array([[1, 0], [0, 1]]), count=2)
    yield from (Call(make(3), np.array(1), count=2), Call(make(0, 2), np.zeros(0, int), count=1))


def stitch_samples(make):
    indices = np.array([[4, 0], [4, 1]]), np.array(1, np.int8), np.zeros(0, int)
    yield Call(*indices, make(2, 2, 3), make(3), make(0, 3))
    yield from (Call(indices[2], make(0)), Call(np.array([1, 0]), make(2)))


def dynamic_stitch(*arrays):
    indices, data = arrays[: len(arrays) // 2], arrays[len(arrays) // 2 :]
    rows = {
        int(ids[i]): each[i]
        for ids, each in zip(indices, data, strict=True)
        for i in np.ndindex(ids.shape)
    }
    result = np.zeros((max(rows, default=-1) + 1, *data[0].shape[indices[0].ndim :]), data[0].dtype)
    for at, row in rows.items():
        result[at] = row
    return result


def concat_bp(*arrays, grad, axis=0):
    return np.split(grad, np.cumsum([x.shape[axis] for x in arrays[:-1]]), int(axis))


def partition_bp(data, partitions, *grads, count):
    data_grad = np.empty_like(data)
    for part, grad in enumerate(grads):
        data_grad[partitions == part] = grad
    return data_grad, partitions


def partition_bp_samples(make):
    yield Call(
        make(2, 2, 3), np.array([[2, 0], [2, 2]]), make(1, 3), make(0, 3), make(3, 3), count=3
    )
    yield Call(make(0), np.zeros(0, int), make(0), count=1)


CASES = [
    Case(
        "concat",
        reference=lambda *arrays, axis=0: np.concatenate(arrays, np.ravel(axis)[0]),
        samples=concat_samples,
        numbered=[
            (Call(X[0, 1], X[1], i_args=[0]), np.float32([1, 3, 4, 5])),
            (Call(X, X, [-1.0], b_args=[True]), np.hstack([X, X])),
            (Call(X, X, i_args=[1]), Call(X, X, axis=1)),
        ],
        errors=[
            (Call(), "one or more arrays"),
            (Call(X, X.T), "sizes apart from axis 0"),
            (Call(X, X[0]), "sizes apart from axis 0"),
            (Call(X, X, axis=2), "axis 2 is out of range"),
            (Call(X, X, axis=[0, 1]), "axis must be a scalar"),
            (Call(X, X.astype("float64")), "one dtype, got float32 and float64"),
        ],
    ),
    Case(
        "stack",
        reference=lambda *arrays, axis=0: np.stack(arrays, axis),
        samples=stack_samples,
        numbered=[
            (Call(X, X, i_args=[1]), np.stack([X, X]), "parallel_stack"),
            (Call(X, X, i_args=[2]), Call(X, X, axis=-1)),
        ],
        errors=[(Call(X, X.T), "must match"), (Call(X, axis=3), "axis 3 is out of range")],
    ),
    Case(
        "unstack",
        reference=lambda x, count, axis=0: [x.take(at, axis) for at in range(count)],
        samples=unstack_samples,
        numbered=[(Call(X, i_args=[1]), Call(X, axis=1, count=3))],
        errors=[
            (Call(X, count=3), "count is 3, but the size of axis 0 is 2"),
            (Call(1.0), "out of range for rank 0"),
        ],
    ),
    Case(
        "split",
        reference=lambda x, axis=0, *, count: np.array_split(x, count, int(axis)),
        samples=split_samples,
        numbered=[
            (Call(1, X, i_args=[3]), Call(X, 1, count=3)),
            (Call(X, [[1.0]], i_args=[3]), Call(X, 1, count=3)),
            (Call(X, i_args=[3, 1]), Call(X, 1, count=3)),
        ],
        errors=[
            (Call(X, 1, count=2), "size 3 does not split into 2 equal parts"),
            (Call(X, count=0), "count must be from 1"),
            (Call(X[:0], count=10**12), "got 1000000000000"),
        ],
    ),
    Case(
        "split_v",
        reference=split_v,
        samples=split_v_samples,
        numbered=[
            (Call(X, [[1.0, 2]], 1, i_args=[]), (X[:, :1], X[:, 1:])),
            (Call(X, [1, 2], i_args=[1]), Call(X, [1, 2], 1)),
        ],
        errors=[
            (Call(X, [1]), r"sizes \[1\] do not add up to 2"),
            (Call(X, [3, -1]), "do not add up to 2"),
            (Call(X, [-1, -1]), "one -1"),
            (Call(X, [1, 1], count=3), "count is 3, but the length of sizes is 2"),
        ],
    ),
    Case(
        "dynamic_partition",
        reference=lambda data, partitions, count: [data[partitions == at] for at in range(count)],
        samples=partition_samples,
        numbered=[(Call([5], [1], i_args=[2]), Call([5], [1], count=2))],
        errors=[
            (Call([5, 6], [0, 2], count=2), r"must be in \[0, 2\), got 2 at partitions\[1\]"),
            (Call([5, 6], [0], count=2), "shape of partitions and the start of data's must match"),
            (Call([5], [0], count=0), "count must be from 1"),
        ],
    ),
    Case(
        "dynamic_stitch",
        reference=dynamic_stitch,
        samples=stitch_samples,
        errors=[
            (Call([0, -1], [5, 6]), "indices must be 0 or more, got -1"),
            (Call([0], [1], [5]), "must pair up"),
            (Call([0.5], [5]), "indices must be an integer"),
            (Call([0], [1], [5], [0.5]), "data must have one dtype"),
            (Call([0], [1], [5], [[6]]), "shapes of the rows must match"),
        ],
    ),
    Case(
        "concat_bp",
        reference=concat_bp,
        samples=lambda make: [
            Call(make(2, 1), make(2, 3), grad=make(2, 4), axis=np.array(-1)),
            Call(make(0), make(2), grad=make(2)),
        ],
        numbered=[
            (Call(X[:1], X[:1], X, i_args=[0]), (X[:1], X[1:])),
            (Call(X[:, :1], X[:, 1:], X, 1, b_args=[True]), (X[:, :1], X[:, 1:])),
        ],
        errors=[(Call(X, X, grad=X), "the forward result and of grad must match")],
        dtypes=("float32", "float64"),
        gradient_of="concat",
    ),
    Case(
        "dynamic_partition_bp",
        reference=partition_bp,
        samples=partition_bp_samples,
        numbered=[(Call(X, [1, 0], X[:1], X[1:], i_args=[2]), (X[::-1], np.array([1, 0])))],
        errors=[
            (Call(X, [1, 0], X, count=2), "count is 2, but the number of grads is 1"),
            (Call(X, [1, 0], X, X[:0], count=2), r"must have \[1, 1\] rows, got \[2, 0\]"),
            (Call(X, [0, 0], X.T, count=1), "the forward result and of grad must match"),
            (Call(X, [0, 1], X, count=1), r"must be in \[0, 1\), got 1"),
        ],
        dtypes=("float32", "float64"),
        gradient_of="dynamic_partition",
    ),
]
