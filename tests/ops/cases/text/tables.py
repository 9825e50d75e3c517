import numpy as np

from tests.ops.case import Call, Case


def lookup(x, keys, values=None, default=None):
    if values is None:
        values, default = np.arange(len(keys)), -1 if default is None else default
    found = np.empty(x.shape + values.shape[1:], values.dtype)
    found[...] = values.dtype.type() or (b"" if values.dtype == object else 0)
    if default is not None:
        found[...] = default
    for at, each in np.ndenumerate(x):
        for key, value in zip(keys, values, strict=True):
            if key == each or (key != key and each != each):
                found[at] = value
    return found


def samples(make):
    x, keys = make(3, 4), make(7)
    x.flat[:3] = keys[2:5]
    keys[0] = keys[3]
    names = np.array([b"%d\0" % n for n in range(7)], object)
    yield Call(x, keys)
    yield Call(x, keys, default=np.array(9))
    yield Call(x, keys, names)
    yield Call(x, keys, names, np.array(b"?", object))
    yield Call(x[0, 0, ...], keys, np.arange(14.0).reshape(7, 2), np.array([0.5, 1.5]))
    yield Call(x, keys[:0], np.zeros(0, np.int32))
    yield Call(x[:0], keys)
    if make.is_float:
        yield Call(make.array([np.nan, -0.0, np.inf, 1]), make.array([0, np.nan, np.inf, np.nan]))
        yield Call(make.array([np.nan, 1]), make.array([np.nan]))


CASES = [
    Case(
        "lookup",
        lookup,
        samples,
        errors=[
            (Call(["a"], [1]), "cannot be held as string"),
            (Call([1], [[1]]), "keys must have rank 1"),
            (Call([1], [1, 2], [1.0]), "lengths of keys and values"),
            (Call([1], [1], [1.0], [1.0, 2.0]), "broadcast"),
            (Call([1], [1], default=0.5), "default must be int64"),
        ],
    )
]
