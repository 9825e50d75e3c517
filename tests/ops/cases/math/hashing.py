import functools

import numpy as np

from tests.ops.case import Call, Case


def hashcode(x):
    if x.dtype.kind not in "iu":
        x = x.view(np.int64) if x.itemsize == 8 else x.astype(np.float32).view(np.int32)
    values = x.ravel().tolist()
    while True:
        blocks = [values[at : at + 32] for at in range(0, len(values) or 1, 32)]
        values = [functools.reduce(lambda r, v: 31 * r + v, block, 1) for block in blocks]
        if len(values) == 1:
            return np.int64((values[0] + 2**63) % 2**64 - 2**63)


def samples(make):
    for shape in [(), (0,), (2, 0), (31,), (4, 8), (33,), (1024,), (25, 41)]:
        yield Call(make(*shape, low=-100, high=100))
    if make.is_float:
        yield Call(make.array([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-7]))
    else:
        yield Call(np.array([np.iinfo(make.dtype).min, np.iinfo(make.dtype).max] * 17, make.dtype))


CASES = [Case("hashcode", hashcode, samples, errors=[(Call([1j]), "x .*complex64")])]
