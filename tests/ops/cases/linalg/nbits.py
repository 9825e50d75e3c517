import numpy as np

from tests.ops.case import Call, Case


def decode(codes, scales, zeros, levels, groups, bits, block_size, bit_order):
    """The weights in float64, from the bits one by one."""
    count = codes.shape[-1] * 8 // bits
    digits = np.unpackbits(codes, -1, bitorder=bit_order).reshape(*codes.shape[:-1], count, bits)
    numbers = digits @ 2 ** np.arange(bits)[:: 1 if bit_order == "little" else -1]
    groups = np.arange(count) // block_size if groups is None else groups
    numbers = numbers[..., : len(groups)]
    if levels is not None:
        steps = levels[numbers]
    else:
        steps = numbers - (2 ** (bits - 1) if zeros is None else zeros.astype(float)[..., groups])
    return steps * scales.astype(float)[..., groups]


def dequantize_nbits(
    codes,
    scales,
    zero_points=None,
    levels=None,
    groups=None,
    bits=4,
    block_size=32,
    bit_order="little",
):
    weights = decode(codes, scales, zero_points, levels, groups, bits, block_size, bit_order)
    return weights.astype(scales.dtype)


def matmul_nbits(x, codes, scales, *parts, depth=None, quantize_input=False, **encoding):
    weights = dequantize_nbits(codes, scales.astype(float), *parts, **encoding)[:, :depth]
    left, size = x.astype(np.promote_types(np.float32, x.dtype)), encoding.get("block_size", 32)
    for start in range(0, x.shape[-1] if quantize_input else 0, size):
        block = left[..., start : start + size]
        peak = abs(block).max(-1, keepdims=True)
        block[...] = np.rint(block * (127 / np.where(peak, peak, 1))) * (peak / 127)
    return (left.astype(float) @ weights.T).astype(x.dtype)


def random_bytes(make, *shape, high=256):
    return make.rng.integers(high, size=shape, dtype=np.uint8)


def weights(make):
    """Yields the number of codes in a row, and a call of `dequantize_nbits` with 5 rows."""

    def scales(count, bits=4):
        return make(5, count, low=-(2.0**-bits), high=2.0**-bits)

    codes, levels = random_bytes(make, 5, 32), make.rng.uniform(-8, 8, 16).astype(np.float32)
    yield 64, Call(codes, scales(2))
    yield 128, Call(codes, scales(8), random_bytes(make, 5, 8, high=4), bits=2, block_size=16)
    yield 32, Call(codes, scales(2, 8), make(5, 2, low=0, high=255), bits=8, block_size=16)
    yield 14, Call(codes[:, :7], scales(3), None, levels, block_size=5, bit_order="big")
    yield 9, Call(codes, scales(3), None, None, make.rng.integers(3, size=9))


def dequantize_samples(make):
    yield from (call for _, call in weights(make))
    yield Call(random_bytes(make, 2, 3, 4), make(2, 3, 2), block_size=4)
    yield Call(random_bytes(make, 0, 16), make(0, 1))


def matmul_samples(make):
    for length, call in weights(make):
        yield Call(make(2, 3, length, low=-1, high=1), *call.inputs, **call.arguments)
    codes, scales = random_bytes(make, 5, 32), make(5, 2, low=-0.1, high=0.1)
    yield Call(make(41), codes, scales, depth=41)
    yield Call(make(3, 41), codes, scales, depth=41, quantize_input=True)
    yield Call(make(0, 64), codes, scales, quantize_input=True)
    yield Call(make(2, 64), codes[:0], scales[:0])


def without_rounding(call):
    """The gradient is that of the product with the input as it is given."""
    return [matmul_nbits(*call.inputs, **call.arguments | {"quantize_input": False})]


CODES, SCALES, X = np.zeros((2, 16), np.uint8), np.ones((2, 1), np.float32), np.ones(32, np.float32)
ERRORS = [
    (Call(CODES, SCALES, bits=3), "bits must be 2, 4 or 8, got 3"),
    (Call(CODES, SCALES, block_size=0), "block_size must be positive"),
    (Call(CODES, SCALES, block_size=16), "scales and of the codes' blocks of 16"),
    (Call(CODES, SCALES, CODES), "scales and zero_points"),
    (Call(CODES, SCALES, SCALES, X[:16]), "zero_points or levels, but not both"),
    (Call(CODES, SCALES, None, X), "shapes of levels"),
    (Call(CODES, SCALES, None, None, np.zeros(33, int)), "groups has 33 entries"),
    (Call(CODES, SCALES, None, None, np.ones(32, int)), r"groups must be in \[0, 1\)"),
]

CASES = [
    Case(
        "dequantize_nbits",
        dequantize_nbits,
        dequantize_samples,
        errors=ERRORS,
        dtypes=("float32", "float16", "bfloat16", "float64"),
        tolerance=1,
    ),
    Case(
        "matmul_nbits",
        matmul_nbits,
        matmul_samples,
        errors=[
            *((Call(X, *call.inputs, **call.arguments), pattern) for call, pattern in ERRORS),
            (Call(X[:31], CODES, SCALES), "a row of x must have 32 elements, got 31"),
            (Call(X, CODES, SCALES, depth=33), "depth must be from 0 to a row's 32 codes"),
            (Call(X, CODES[0], SCALES[0]), "codes must have rank 2"),
        ],
        tolerance=4,
        differenced=lambda _: without_rounding,
    ),
]
