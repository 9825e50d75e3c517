import mpmath
import numpy as np

from tests.ops.case import Call, Case


def slope(a, b, x, y=None):
    """Minus the distribution function's derivative by a, over the density, to 50 digits."""
    if not (0 < a < np.inf and 0 < b < np.inf and 0 <= x <= 1):
        return np.nan
    with mpmath.workdps(50):
        a, b, x = (mpmath.mpf(float(each)) for each in (a, b, x))
        y = 1 - x if y is None else mpmath.mpf(float(y))
        if x == 0 or y == 0:
            return 0.0
        x, y = (x, 1 - x) if x < y else (1 - y, y)

        is_low = x * b < y * a

        def tail(a):
            if is_low:
                return mpmath.betainc(a, b, 0, x, regularized=True)
            return -mpmath.betainc(b, a, 0, y, regularized=True)

        density = x ** (a - 1) * y ** (b - 1) / mpmath.beta(a, b)
        return float(-mpmath.diff(tail, a, h=a * 1e-15) / density)


def beta_grad(*inputs):
    return np.vectorize(slope, otypes=[float])(*inputs).astype(inputs[0].dtype)


def samples(make):
    yield Call(make.array([[0.3], [250]]), make.array([4, 90]), make.array(0.7))
    yield Call(*map(make.array, ([2, 2, 0, 2, 2], [3, 3, 3, np.inf, 3], [0, 1, 0.5, 0.5, 1.5])))
    yield Call(*map(make.array, (0.5, 0.25, 1, 2.0**-70)))
    yield Call(make(0), make(1), make(1))


CASES = [
    Case(
        "random_beta_grad",
        beta_grad,
        samples,
        dtypes=("float32", "float64"),
        tolerance=2,
        errors=[(Call([1.0, 2], 1.0, [0.1] * 3), "broadcast"), (Call(np.int32(1), 1, 1), "int32")],
    )
]
