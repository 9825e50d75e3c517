import numpy as np

from tests.ops.case import Call, Case

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def reverse_samples(make):
    yield from (Call(make(2, 3)), Call(make()), Call(make(0, 2), np.array([0, 1])))
    yield from (Call(make(2, 3, 4), np.array(axes, int)) for axes in (1, [-1, 0], []))


def sequence_samples(make):
    yield Call(make(3, 4, 2), np.array([4, 0, 3], np.uint8))
    yield Call(make(4, 2, 3), np.array([2, 4, 1]), axis=0, batch_axis=-1)
    yield from (Call(make(0, 4), np.zeros(0, int)), Call(make(2, 0), np.zeros(2, int)))


def reverse_sequence(x, lengths, axis=1, batch_axis=0):
    result = x.copy()
    for member, length in zip(
        np.moveaxis(result, (batch_axis, axis), (0, 1)), lengths, strict=True
    ):
        member[:length] = member[:length][::-1].copy()
    return result


def roll_samples(make):
    yield from (Call(make(2, 3), np.array(-8)), Call(make(), np.array(1)))
    yield Call(make(3, 4, 5), np.array([1, -7, 2**40]), np.array([2, 0, -1]))
    yield Call(make(3, 4), np.array(1), np.array([0, 1]))
    yield Call(make(3, 4), np.zeros(0, int), np.zeros(0, int))
    yield Call(make(0, 4), np.array(1), np.array(0))


def roll(x, shifts, axes=None):
    if axes is None:
        return np.roll(x, shifts)
    for shift, axis in np.broadcast(shifts, axes):
        x = x.take((np.arange(x.shape[axis]) - shift) % max(x.shape[axis], 1), axis)
    return x


CASES = [
    Case(
        "reverse",
        reference=lambda x, axes=None: np.flip(x, None if axes is None else axes.tolist()),
        samples=reverse_samples,
        numbered=[(Call(X, i_args=[]), X), (Call(X, i_args=[1]), Call(X, 1))],
        errors=[(Call(X, [1, -1]), "names an axis twice"), (Call(X, 2), "axis 2 is out of range")],
    ),
    Case(
        "reverse_sequence",
        reference=reverse_sequence,
        samples=sequence_samples,
        numbered=[(Call(X, [2, 1, 2], i_args=[0, 1]), Call(X, [2, 1, 2], axis=0, batch_axis=1))],
        errors=[
            (Call(X, [1, 4]), r"must be in \[0, 4\), got 4 at lengths\[1\]"),
            (Call(X, [1]), "sizes of lengths and of the batch must match"),
            (Call(X, [1, 1], axis=0), "names an axis twice"),
        ],
    ),
    Case(
        "roll",
        reference=roll,
        samples=roll_samples,
        numbered=[
            (Call(X, i_args=[1, 0, 1]), Call(X, 1, [0, 1])),
            (Call(X, i_args=[2]), Call(X, 2)),
        ],
        errors=[
            (Call(X, [1, 2], [0]), "lengths of shifts and axes must match"),
            (Call(X, [1, 2]), "lengths of shifts and axes must match"),
            (Call(X, 1, 2), "axis 2 is out of range"),
        ],
    ),
    Case(
        "invert_permutation",
        reference=lambda permutation: np.argsort(permutation).astype(permutation.dtype),
        samples=lambda make: (Call(make.array(make.rng.permutation(n))) for n in (0, 1, 9)),
        numbered=[(Call(np.array([[1.0, 2, 0]]), i_args=[]), np.array([[2.0, 0, 1]]))],
        errors=[
            (Call([0, 2]), r"must be in \[0, 2\), got 2"),
            (Call([0, 2, 2]), r"free of repeats, got 2 at permutation\[1\]"),
            (Call([[0]]), "must have rank 1"),
        ],
    ),
    Case(
        "reverse_bp",
        reference=lambda x, grad, axes=None: np.flip(grad, None if axes is None else axes.tolist()),
        samples=lambda make: [Call(make(2, 3), make(2, 3), np.array([-1])), Call(make(0), make(0))],
        numbered=[
            (Call(X, X, i_args=[]), X),
            (Call(X, X, i_args=[1]), X[:, ::-1]),
            (Call(X, [0.0], X, i_args=[]), X[::-1]),
        ],
        errors=[(Call(X, X.T), "the forward result and of grad must match")],
        dtypes=("float32", "float64"),
        gradient_of="reverse",
    ),
]
