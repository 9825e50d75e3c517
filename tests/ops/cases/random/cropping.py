import numpy as np

from tests.ops.case import Call, Case
from tests.ops.cases.random.random import PLACES, place_errors
from tests.random import specification_of_transforms

X = np.arange(20, dtype=np.float32).reshape(4, 5)


def random_crop(x, shape, *, seed, offset=0):
    room = np.array(x.shape, np.int64) - np.array(shape, np.int64)
    begin = specification_of_transforms.random_integers([], 0, room, seed=seed, offset=offset)
    return np.array(x[tuple(map(slice, begin, begin + np.array(shape, np.int64)))])


def samples(make):
    yield Call(make(5, 9, 3), np.array([2, 4, 3], np.int32), **PLACES[1])
    yield Call(make(40), [3], **PLACES[2])
    yield Call(make(3, 4), [0, 2], **PLACES[0])
    yield Call(make(), np.empty(0, np.int64), **PLACES[0])


CASES = [
    Case(
        "random_crop",
        random_crop,
        samples,
        dtypes=("float32", "float64", "uint8"),
        numbered=[(Call(X, np.array([[2.0, 3]]), i_args=[7]), Call(X, [2, 3], seed=7))],
        errors=[
            (Call(X, [2]), r"a size for each axis of x, got \[2\] for x of shape \[4, 5\]"),
            (Call(X, [2, 6]), r"shape must fit in x, got \[2, 6\]"),
            (Call(X, [2, -1]), "negative size"),
            *place_errors(X, [2, 2]),
        ],
    )
]
