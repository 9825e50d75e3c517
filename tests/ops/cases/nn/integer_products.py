import numpy as np

from tests.ops.case import Call, Case
from tests.ops.cases.nn.convolution import conv, layers

A = np.ones((2, 3), np.uint8)
X, W = np.ones((1, 4, 2), np.uint8), np.ones((3, 2, 5), np.int8)


def any_bytes(make, *shape, dtype=None):
    return np.asarray(make.rng.integers(256, size=shape)).astype(dtype or make.dtype)


def centered(x, zero_point):
    return x.astype(np.int64) - (0 if zero_point is None else zero_point)


def integer_matmul(a, b, a_zero_point=None, b_zero_point=None):
    return np.asarray(centered(a, a_zero_point) @ centered(b, b_zero_point)).astype(np.int32)


def matmul_samples(make):
    for dtype, shapes in (
        ("int8", [(3, 7), (7, 5)]),
        ("uint8", [(2, 3, 300), (300, 4), (3, 1), (4,)]),
        ("int8", [(2, 1, 3, 4), (3, 4, 2), (), (3, 1, 2)]),
        ("uint8", [(5,), (5, 2), (5,), ()]),
        ("int8", [(5,), (5,), (), ()]),
        ("int8", [(2, 0), (0, 3)]),
    ):
        dtypes = [None, dtype] * 2
        yield Call(*(any_bytes(make, *x, dtype=y) for x, y in zip(shapes, dtypes, strict=False)))


def integer_conv(x, weights, x_zero_point=None, weights_zero_point=None, **arguments):
    y = conv(centered(x, x_zero_point), centered(weights, weights_zero_point), **arguments)
    return y.astype(np.int32)


def conv_samples(make):
    for at, (x, weights, _, _, arguments) in enumerate(layers(make)):
        if at % 3:  # Each sample has kernels of its own to compile.
            continue
        dtype = ("int8", "uint8")[at % 2]
        zeros = any_bytes(make), any_bytes(make, weights.shape[-1], dtype=dtype)
        operands = any_bytes(make, *x.shape), any_bytes(make, *weights.shape, dtype=dtype)
        yield Call(*operands, *zeros, **arguments)
    yield Call(any_bytes(make, 1, 4, 150), any_bytes(make, 2, 150, 3))
    yield Call(make(0, 4, 2), make(2, 2, 3))
    yield Call(make(1, 4, 0), make(2, 0, 3))


CASES = [
    Case(
        "integer_matmul",
        reference=integer_matmul,
        samples=matmul_samples,
        errors=[
            (Call(A, A), "cannot multiply shapes"),
            (Call(A, A.T, A[None]), r"a_zero_point must broadcast to shape \[2, 3\]"),
            (Call(A, A.T, np.int8(1)), "dtype"),
        ],
    ),
    Case(
        "integer_conv",
        reference=integer_conv,
        samples=conv_samples,
        errors=[
            (Call(X, W, A), "x_zero_point must have rank 0"),
            (Call(X, W, 0, W[None]), "weights_zero_point must broadcast to shape"),
            (Call(X, W, groups=2), "does not fit 2 channels in 2 groups"),
        ],
    ),
]
