import math

import numpy as np

from tests.ops.elementwise import binary_case, in_double, unary_case

REFERENCES = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "Log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": np.vectorize(math.erf, otypes="d"),
    "erfc": np.vectorize(math.erfc, otypes="d"),
}

CASES = [
    *(
        unary_case(op, in_double(reference), rejects="int32", tolerance=1)
        for op, reference in REFERENCES.items()
    ),
    binary_case("tf_atan2", in_double(np.vectorize(math.atan2, otypes="d")), tolerance=1),
    binary_case("xlogy", in_double(lambda x, y: x * np.log(np.where(x, y, 1))), tolerance=1),
    binary_case("xlog1py", in_double(lambda x, y: x * np.log1p(np.where(x, y, 0))), tolerance=1),
    binary_case("nextafter", np.nextafter),
    unary_case("Floor", in_double(np.floor), rejects="int32"),
    unary_case("ceil", in_double(np.ceil), rejects="int32"),
    unary_case("rint", in_double(np.round)),
]
