"""The reference is Python's `sorted`, which is stable in both directions."""

import numpy as np

from tests.ops.case import Call, Case


def argsort(x, axis=-1, descending=False):
    def order(line):
        keys = [(each != each, each if each == each else 0) for each in line.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    if x.size == 0:
        return np.empty(x.shape, np.int64)
    return np.apply_along_axis(order, axis, x)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def samples(make):
    for descending in (False, True):
        yield Call(make(7), descending=descending)
        yield Call(make(3, 20, 5), axis=1, descending=descending)
        yield Call(make.array(make.rng.integers(0, 2, (5, 4))), axis=-2, descending=descending)
        if make.is_float:
            values = [0.0, np.nan, -np.inf, -0.0, 1, -np.nan, np.inf, 0.0, -1]
            yield Call(make.array(values), descending=descending)
    yield from (Call(make(*shape)) for shape in [(0,), (0, 3), (3, 1)])


ERRORS = [
    (Call([1, 2], axis=1), "axis 1 is out of range"),
    (Call(1.0), "axis -1 is out of range"),
    (Call(np.ones(2, np.complex64)), "x must be an integer or a float or bool"),
    (Call([1, 2], dim=0), "use 'axis'"),
]

CASES = [Case("sort", sort, samples, ERRORS), Case("argsort", argsort, samples, ERRORS)]
