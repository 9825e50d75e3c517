import numpy as np

from tests.ops.case import Call, Case


def samples(make):
    yield Call(make(2, 3), np.array([5, 1, 2]))
    yield Call(make(0, 2), np.array([b"no", b"yes"], object))


CASES = [
    Case("zip_map", lambda x, keys: x, samples, errors=[(Call([[1.0]], [0.5]), "keys")]),
]
