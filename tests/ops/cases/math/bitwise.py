"""The references work on Python's integers."""

import operator

import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import X, binary_case, unary_case


def patterns(make, *shape):
    limits = np.iinfo(make.dtype)
    return np.asarray(make.rng.integers(limits.min, limits.max, shape, make.dtype, endpoint=True))


def on_integers(function):
    def reference(*arrays):
        wrapped = np.frompyfunc(lambda *x: function(*map(int, x)) % 2**64, len(arrays), 1)
        return np.array(wrapped(*arrays), np.uint64).astype(arrays[0].dtype)

    return reference


def singles(make):
    yield from (Call(patterns(make, *shape)) for shape in [(5, 9), (), (0,)])
    yield Call(make.array([0, -1]))


def pairs(make):
    return [Call(*call.inputs, patterns(make, 1)) for call in singles(make)]


def shifts(make):
    yield Call(patterns(make, 5, 1), make.array([0, 1, 7, 8, 15, 16, 31, 32, 63, 64, 127]))
    yield from (Call(patterns(make), make.array(3)), Call(make(0), make.array(3)))


def population_count(x):
    ones = np.vectorize(lambda value: (int(value) % 256**x.itemsize).bit_count(), otypes="B")
    return ones(x)


NEGATIVE = [(Call([1, 1], [0, -1]), r"y must be 0 or more in a shift, got -1 at y\[1\]")]


def rotation_case(op, sign):
    def rotated(x, y):
        width = 8 * x.itemsize

        def one(value, places):
            bits, at = f"{int(value) % 2**width:0{width}b}", sign * int(places) % width
            return int(bits[at:] + bits[:at], 2)

        return np.vectorize(one, [f"u{x.itemsize}"])(x, y).astype(x.dtype)

    return binary_case(op, rotated, dtype="int32", samples=pairs, dtypes=FEW)


def hamming_distance(x, y):
    return np.int64(np.unpackbits((x.ravel() ^ y.ravel()).view(np.uint8)).sum())


FEW = ("int8", "int32", "uint64")
CASES = [
    rotation_case("cyclic_shift_bits", 1),
    rotation_case("cyclic_rshift_bits", -1),
    Case(
        "bits_hamming_distance",
        hamming_distance,
        lambda make: [Call(make(2, 3), make(6)), Call(make(0), make(0))],
        [(Call([1], [1, 2]), "the sizes of x and y must match")],
        dtypes=FEW,
    ),
    binary_case("bitwise_and", on_integers(operator.and_), dtype="int32", samples=pairs),
    binary_case("bitwise_or", on_integers(operator.or_), dtype="int32", samples=pairs),
    binary_case("bitwise_xor", on_integers(operator.xor), dtype="int32", samples=pairs),
    *(
        binary_case(op, on_integers(function), dtype="int32", samples=shifts, errors=NEGATIVE)
        for op, function in [("shift_bits", operator.lshift), ("rshift_bits", operator.rshift)]
    ),
    unary_case("population_count", population_count, samples=singles),
    Case(
        "toggle_bits",
        lambda *arrays: [on_integers(lambda x: -1 - x)(x) for x in arrays],
        lambda make: [*singles(make), Call(make(2), np.uint8([0, 7, 255]))],
        errors=[(Call(X), "must be an integer, got float32")],
    ),
]
