import numpy as np

from tests.ops.case import Call, Case

X = np.zeros((2, 3), np.float32)


def reshape_samples(make):
    yield Call(make(2, 3, 4), np.array([4, -1]))
    yield Call(make(1, 1), [])
    yield Call(make(), np.array([1, 1], np.int32))
    yield Call(make(0, 3), [-1, 6])
    yield Call(make(0, 3), [5, 0])


def concat_samples(make):
    yield Call(make(2, 3))
    yield Call(make(2, 3), make(0, 3), make(1, 3))
    yield Call(make(2, 3), make(2, 1), axis=np.array(-1))


CASES = [
    Case(
        "identity",
        reference=np.copy,
        samples=lambda make: [Call(make(2, 3)), Call(make()), Call(make(0))],
        errors=[(Call(), "missing input 'x'"), (Call("text"), "array of numbers")],
    ),
    Case(
        "reshape",
        reference=np.reshape,
        samples=reshape_samples,
        numbered=[(Call(X, i_args=[3, -1]), Call(X, [3, 2]))],
        errors=[
            (Call(X, [4, -1]), r"cannot reshape \[2, 3\] to \[4, -1\]"),
            (Call(X, [-1, -1]), "one -1"),
            (Call(X, [-2, 3]), "no other negative"),
            (Call(X[:0], [0, -1]), "could be any size"),
            (Call(X, [[2, 3]]), "shape must have rank 1"),
            (Call(X, [2.0, 3.0]), "shape must be an integer"),
        ],
    ),
    Case(
        "concat",
        reference=lambda *arrays, axis=0: np.concatenate(arrays, int(axis)),
        samples=concat_samples,
        numbered=[(Call(X, X, i_args=[1]), Call(X, X, axis=1))],
        errors=[
            (Call(), "one or more arrays"),
            (Call(X, X.T), "sizes apart from axis 0"),
            (Call(X, X[0]), "sizes apart from axis 0"),
            (Call(X, X, axis=2), "axis 2 is out of range"),
            (Call(X, X.astype("float64")), "one dtype, got float32 and float64"),
        ],
    ),
]
