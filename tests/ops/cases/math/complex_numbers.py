import cmath

import numpy as np

from tests.ops.elementwise import binary_case, in_double, real_valued, unary_case


def from_parts(real, imag):
    return np.vectorize(complex, otypes=[np.result_type(real, "complex64")])(real, imag)


CASES = [
    binary_case("complex", from_parts),
    unary_case("real", real_valued(np.real)),
    unary_case("imag", real_valued(np.imag)),
    unary_case("conj", in_double(np.conj)),
    unary_case("angle", real_valued(np.vectorize(cmath.phase, otypes="d")), tolerance=1),
]
