import math

import numpy as np

from tests.ops.elementwise import in_double, unary_case

REFERENCES = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: np.reciprocal(np.sqrt(x)),
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "Log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "erf": np.vectorize(math.erf, otypes="d"),
    "erfc": np.vectorize(math.erfc, otypes="d"),
}

CASES = [
    *(
        unary_case(op, in_double(reference), rejects="int32", tolerance=1)
        for op, reference in REFERENCES.items()
    ),
    unary_case("Floor", in_double(np.floor), rejects="int32"),
    unary_case("ceil", in_double(np.ceil), rejects="int32"),
    unary_case("rint", in_double(np.round)),
]
