import numpy as np

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double

DTYPES = ("float16", "float32", "float64")


def samples(make):
    yield Call(make(2, 1, 3, low=1), make(2, 1, low=1))
    yield Call(make(0, 2), make(2))


def case(op, function):
    errors = [(Call(X, X.T), "do not broadcast")]
    return Case(op, in_double(function), samples, errors, dtypes=DTYPES, tolerance=1)


# Each is analytic where it is smooth, for complex steps.
NEW = {
    "reversesubtract": lambda x, y: y - x,
    "reversedivide": lambda x, y: y / x,
    "reversemod": lambda x, y: y - x * np.floor(y.real / x.real),
    "assign": lambda x, y: y + 0 * x,
}
OLD = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "squaredsubtract": lambda x, y: (x - y) ** 2,
    "Pow": lambda x, y: np.exp(y * np.log(x)),
    "maximum": lambda x, y: np.where(x.real >= y.real, x, y),
    "minimum": lambda x, y: np.where(x.real <= y.real, x, y),
}
CASES = [
    *(case(*each) for each in NEW.items()),
    *(derived_case(case(op, function), function) for op, function in (NEW | OLD).items()),
]
