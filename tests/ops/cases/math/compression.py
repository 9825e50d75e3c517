import struct

import numpy as np

from tests.ops.case import Call, Case

X = np.float32([1.5, 0.25, -3.5, -0.25])
DTYPES = ("float32", "float64")
HALF_BITS = 0x3F000000


def header(count, x, threshold, kind):
    return [count, x.size, *struct.unpack("i", struct.pack("f", threshold)), kind]


def encode_threshold(x, threshold, limit=None):
    large = [at for at, value in enumerate(x.flat) if abs(value) >= threshold][:limit]
    residual, entries = x.copy(), []
    for at in large if len(large) > 1 else []:
        entries.append(at + 1 if x.flat[at] > 0 else -at - 1)
        residual.flat[at] -= np.copysign(threshold, x.flat[at])
    return residual, np.int32(header(len(entries), x, threshold, 0) + entries)


def encode_bitmap(x, threshold):
    residual, words = x.copy(), np.zeros(x.size // 16 + 1, np.uint32)
    for at, value in enumerate(x.flat):
        if abs(value) >= threshold:
            words[at // 16] |= (0x10001 if value < 0 else 1) << at % 16
            residual.flat[at] -= np.copysign(threshold, value)
        elif value <= -threshold / 2:
            words[at // 16] |= 0x10000 << at % 16
            residual.flat[at] += threshold / 2
    encoded = np.int32([*header(x.size, x, threshold, 1), *words.view(np.int32)])
    return residual, encoded, np.int32(np.count_nonzero(residual != x))


def bitmap_samples(make):
    yield Call(make(5, 7), threshold=1.5)
    yield Call(make.array([-2] * 16), threshold=0.5)
    yield from (Call(make.array([0.1, 2]), threshold=1), Call(make(0, 2), threshold=1))


def threshold_samples(make):
    yield from bitmap_samples(make)
    yield Call(make(9), threshold=0.5, limit=3)


def decoding_case(name, encode, errors):
    """What is decoded is what the reference's encoder took away."""
    taken = {}

    def samples(make):
        for call in bitmap_samples(make):
            (x,) = call.inputs
            residual, encoded = encode(x, **call.arguments)[:2]
            taken[encoded.tobytes()] = x - residual
            yield Call(make(*x.shape), encoded)

    def reference(x, encoded):
        return x + taken[encoded.tobytes()].astype(x.dtype)

    shared = [
        (Call(X, np.int32([0, 4])), "a header of 4"),
        (Call(X, np.int32([0, 4, HALF_BITS, 2])), "must be of kind ., got 2"),
        (Call(X[:3], encode(X, 0.5)[1]), "for 4 elements, but x has 3"),
    ]
    return Case(name, reference, samples, [*shared, *errors], dtypes=DTYPES, tolerance=1)


BAD_THRESHOLDS = [(Call(X, threshold=each), "positive, finite") for each in (0, 1e39, np.nan)]
CASES = [
    Case(
        "encode_threshold",
        reference=encode_threshold,
        samples=threshold_samples,
        numbered=[
            (
                Call(X, t_args=[0.25], i_args=[3]),
                (np.float32([1.25, 0, -3.25, -0.25]), np.int32([3, 4, 0x3E800000, 0, 1, 2, -3])),
            )
        ],
        errors=[*BAD_THRESHOLDS, (Call(X, threshold=1, limit=-1), "limit must not be negative")],
        dtypes=DTYPES,
    ),
    Case(
        "encode_bitmap",
        reference=encode_bitmap,
        samples=bitmap_samples,
        numbered=[
            (
                Call(X, t_args=[0.5]),
                (
                    np.float32([1, 0.25, -3, 0]),
                    np.int32([4, 4, HALF_BITS, 1, 0xC0005]),
                    np.int32(3),
                ),
            )
        ],
        errors=BAD_THRESHOLDS,
        dtypes=DTYPES,
    ),
    decoding_case(
        "decode_threshold",
        encode_threshold,
        [
            (Call(X, np.int32([2, 4, HALF_BITS, 0, 1])), "no room for the 2 entries"),
            (Call(X, np.int32([1, 4, HALF_BITS, 0, -5])), "from 1 to 4 in magnitude, got -5"),
        ],
    ),
    decoding_case(
        "decode_bitmap",
        encode_bitmap,
        [(Call(X, np.int32([4, 4, HALF_BITS, 1])), "must have length 5, got 4")],
    ),
]
