import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import in_double

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)


def nearest(levels, x):
    """The higher one on a tie."""
    return max(levels, key=lambda level: (-abs(level - x), level))


@in_double
def fake_quant(x, low, high, num_bits=8, narrow_range=False, by_reciprocal=False):
    def one(x, low, high):
        levels = np.linspace(low, high, 2**num_bits - narrow_range)
        return nearest(levels - nearest(levels, 0), x)

    return np.vectorize(one, otypes=[float])(x, low, high)


def fake_quant_samples(make):
    yield Call(make(3, 4), make.array(-1), make.array(2.25))
    yield Call(make.array([-2.5, -0.5, 0.5, 1.5, 9]), make.array(-3), make.array(4), num_bits=3)
    bounds = make.array([-2, 0.5, 0, -3]), make.array([1.25, 2, 0, -1])
    yield Call(make(5, 4), *bounds, num_bits=4, narrow_range=True, by_reciprocal=True)
    yield Call(make(0), make.array(-1), make.array(1))


@in_double
def quantize(x, *bounds, num_bits=8, signed=True, narrow_range=False, rounding=None, axis=None):
    if axis is not None:
        options = {"num_bits": num_bits, "signed": signed, "narrow_range": narrow_range}
        slices = zip(np.moveaxis(x, axis, 0), *bounds, strict=True)
        return np.stack([quantize(*each, **options) for each in slices], axis)
    first = narrow_range - 2**num_bits // 2 if signed else 0
    last = (2**num_bits // 2 if signed else 2**num_bits) - 1
    low, high = bounds or (x.min(initial=0), x.max(initial=0))
    step = max(high / last, low / first if first else 0)
    levels = np.floor(x / step + 0.5) if rounding == "half_up" else np.rint(x / step)
    return (levels.clip(first, last) if bounds else levels) * step if step else x * 0


def quantize_samples(make):
    yield Call(make(3, 4))
    yield Call(make(3, 4), signed=False, num_bits=4, axis=0)
    yield Call(make(3, 4), make.array(-2), make.array(1), num_bits=3, narrow_range=True)
    yield Call(make(3, 4), make.array([-2, 0, 0]), make.array([1, 2, 0]), num_bits=5, axis=-2)
    for rounding in ("half_even", "half_up"):
        halves = make.array(np.arange(-9, 9) / 2), make.array(-4), make.array(3)
        yield Call(*halves, num_bits=3, rounding=rounding)
    yield Call(make(0, 2))


CASES = [
    Case(
        "fake_quant_with_min_max_vars",
        reference=fake_quant,
        samples=fake_quant_samples,
        tolerance=1,
        numbered=[
            (Call(X, -1, 1, i_args=[3], b_args=[1]), Call(X, -1, 1, num_bits=3, narrow_range=True)),
            (Call(X, t_args=[-1, 2]), Call(X, -1, 2), "fake_quant_with_min_max_args"),
            (Call(X, [-1], [2], i_args=[]), Call(X, -1, 2)),
        ],
        errors=[
            (Call(X, -1, 1, num_bits=17), "num_bits must be from 2 to 16, got 17"),
            (Call(X, 1, 1), "low must be less than high, got 1"),
            (Call(X, [0, 0], [1, 1]), "the lengths of low and of the channel axis must match"),
            (Call(X, X, X), "low must be a scalar or a vector"),
        ],
    ),
    Case(
        "quantize_and_dequantize",
        reference=quantize,
        samples=quantize_samples,
        tolerance=1,
        errors=[
            (Call(X, num_bits=0), "num_bits must be from 1 to 62, got 0"),
            (Call(X, 0), "give both low and high, or neither"),
            (Call(X, 1, 0), "low must be at most high, got 1"),
            (Call(X, 0, 1, axis=0), "low must have rank 1"),
            (Call(X, axis=2), "axis 2 is out of range"),
        ],
    ),
]
