"""The references draw one number at a time, from Philox in plain Python."""

import itertools
import math

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.random.specification import philox

KEY, COUNTER = np.uint64([2**63 + 5]), np.uint64([2**64 - 2, 2**64 - 1])
INTEGERS = ("int32", "int64", "uint32", "uint64")


def words(key, counter, skip=0):
    for block in itertools.count(int(counter[0]) + (int(counter[1]) << 64) + skip):
        parts = [block >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]
        yield from philox(parts, divmod(int(key[0]), 2**32)[::-1])


def integers(stream, dtype):
    return (word | next(stream) << 32 if dtype.itemsize == 8 else word for word in stream)


def uniforms(stream, dtype):
    scale = 2 ** int(dtypes.finfo(dtype).nmant)
    for word in stream:
        yield (word << 32 | next(stream) if dtype.itemsize == 8 else word) % scale / scale


def normals(stream, dtype):
    units = uniforms(stream, dtypes.working_dtype(dtype))
    for u in units:
        radius, angle = math.sqrt(-2 * math.log(max(u, 1e-7))), math.tau * next(units)
        yield from (radius * math.sin(angle), radius * math.cos(angle))


def truncated_normals(key, counter, dtype):
    run = 2 if dtype.itemsize == 8 else 4
    for start in itertools.count(0, run):
        draws = normals(words(key, counter, 64 * start), dtype)
        yield from itertools.islice((z for z in draws if abs(z) < 2), run)


def take(values, shape, dtype):
    wide = "float64" if dtypes.is_float(dtype) else "uint64"
    return np.fromiter(values, wide, math.prod(shape)).astype(dtype).reshape(tuple(shape))


def bits(shape, key, counter, dtype):
    return take(integers(words(key, counter), dtype), shape, dtype)


def bounded(shape, key, counter, low, high):
    draws = integers(words(key, counter), low.dtype)
    return take(((int(low) + x % (int(high) - int(low))) % 2**64 for x in draws), shape, low.dtype)


def uniform(shape, key, counter, dtype):
    return take(uniforms(words(key, counter), dtype), shape, dtype)


def normal(shape, key, counter, dtype, truncated=False):
    if truncated:
        return take(truncated_normals(key, counter, dtype), shape, dtype)
    return take(normals(words(key, counter), dtype), shape, dtype)


def each_shape(*inputs, **arguments):
    for shape in ([], [2, 0], [3, 1, 3], [201]):
        yield Call(np.array(shape, np.int32), KEY, COUNTER, *inputs, **arguments)


def plain_samples(make):
    return each_shape(dtype=make.dtype)


def bounded_samples(make):
    limits = np.iinfo(make.dtype)
    for bounds in [(max(limits.min, -3), 4), (limits.min, limits.max)]:
        yield from each_shape(*map(make.array, bounds))


def normal_samples(make):
    return [*plain_samples(make), *each_shape(dtype=make.dtype, truncated=True)]


ERRORS = [
    (Call([-1], KEY, COUNTER), "negative size"),
    (Call([1], COUNTER, COUNTER), r"key must have shape \[1\], got \[2\]"),
    (Call([1], KEY, KEY), r"counter needs 2 elements, got shape \[1\]"),
    (Call([1], KEY, COUNTER, dtype="int8"), "dtype must be .*, got int8"),
]

CASES = [
    Case("philox_bits", bits, plain_samples, ERRORS, dtypes=INTEGERS),
    Case("philox_uniform", uniform, plain_samples, ERRORS, dtypes=dtypes.FLOATS),
    Case("philox_normal", normal, normal_samples, ERRORS, dtypes=dtypes.FLOATS, tolerance=1),
    Case(
        "philox_integers",
        bounded,
        bounded_samples,
        errors=[(Call([1], KEY, COUNTER, 4, 4), "min must be less than max, got 4 and 4")],
        dtypes=INTEGERS,
    ),
]
