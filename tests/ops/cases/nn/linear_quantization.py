import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)
Q = np.arange(6, dtype=np.int8).reshape(2, 3)
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32")


def integers(make, dtype, *shape):
    """They stay small enough for float32 to hold."""
    limits = np.iinfo(dtype)
    return np.asarray(
        make.rng.integers(max(limits.min, -(2**15)), min(limits.max, 2**15), shape), dtype
    )


def spread(parameter, x, block_size=0, axis=-1):
    if not block_size:
        return parameter
    whole = parameter.reshape((1,) * (x.ndim - parameter.ndim) + parameter.shape)
    return np.repeat(whole, block_size, axis).take(
        np.arange(x.shape[axis]) * (whole.shape[axis] > 1), axis
    )


def quantize(x, scale, zero_point, **blocks):
    limits = np.iinfo(zero_point.dtype)

    def one(steps, zero):
        if np.isnan(steps):
            return limits.min
        return min(max(round(min(max(steps, -1e30), 1e30)) + zero, limits.min), limits.max)

    steps = np.asarray(x / spread(scale, x, **blocks)).astype(float)
    zeros = spread(zero_point, x, **blocks).astype(object)
    with np.errstate(invalid="ignore"):
        return np.vectorize(one, otypes=[object])(steps.astype(object), zeros).astype(limits.dtype)


def parameters(make, dtype):
    """Shapes of x, with a scale, a zero point and the arguments."""
    for shape, scales, zeros, blocks in (
        ((3, 19), (), (), {}),
        ((2, 3, 4), (3, 1), (3, 1), {}),
        ((3, 5), (3, 3), (3, 3), {"block_size": 2}),
        ((7, 2), (3, 2), (), {"block_size": 3, "axis": 0}),
        ((), (), (), {}),
        ((0, 3), (3,), (), {}),
    ):
        yield shape, make(*scales, low=0.01, high=0.1), integers(make, dtype, *zeros), blocks


def quantize_samples(make):
    for dtype in ("uint8", "int16"):
        for shape, scale, zero_point, blocks in parameters(make, dtype):
            yield Call(make(*shape, low=-9, high=9), scale, zero_point, **blocks)
    edges = make.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 6e4, -6e4, np.inf, -np.inf, np.nan])
    for dtype in INTEGERS:
        yield Call(edges, make.array(1), np.array(3, dtype))


def dequantize(x, scale, zero_point, **blocks):
    steps = x.astype(np.int64) - spread(zero_point, x, **blocks)
    return np.asarray(steps * spread(scale, x, **blocks).astype(float)).astype(scale.dtype)


def dequantize_samples(make):
    for dtype in ("int8", "uint8"):
        for shape, scale, zero_point, blocks in parameters(make, dtype):
            yield Call(integers(make, dtype, *shape), scale, zero_point, **blocks)
    for dtype in INTEGERS[2:]:
        yield Call(integers(make, dtype, 5), make.array(0.25), integers(make, dtype))


def dynamic_quantize(x):
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.asarray((high - low) / 255 if high != low else 1, x.dtype)
    zero_point = quantize(-low, scale, np.zeros((), np.uint8))
    return quantize(x, scale, zero_point), scale, zero_point


def dynamic_samples(make):
    yield Call(make(3, 19))
    yield Call(make(9000, low=1))
    yield Call(make(2, 5, high=-1))
    yield Call(make())
    yield Call(make.array([0, -0.0]))
    yield Call(make(0, 2))


CASES = [
    Case(
        "quantize",
        reference=quantize,
        samples=quantize_samples,
        errors=[
            (Call(X, 1, 0, block_size=-1), "block_size must not be negative, got -1"),
            (Call(X, X, 0, block_size=2), "do not broadcast"),
            (Call(X, X, 0, block_size=3), r"must broadcast to the shape \[2, 1\] of the blocks"),
            (Call(X, 1, 0, block_size=2, axis=2), "axis 2 is out of range"),
        ],
    ),
    Case(
        "dequantize",
        reference=dequantize,
        samples=dequantize_samples,
        dtypes=dtypes.FLOATS,
        tolerance=1,
        errors=[(Call(Q, X[:, :2], 0), "do not broadcast"), (Call(Q, 1, np.uint8(0)), "dtype")],
    ),
    Case(
        "dynamic_quantize",
        reference=dynamic_quantize,
        samples=dynamic_samples,
        errors=[(Call(Q), "float32")],
    ),
]
