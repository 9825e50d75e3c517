"""The references are mpmath's, inside each domain. The edges are compared with TensorFlow."""

from dataclasses import replace

import mpmath
import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import in_double

POSITIVE, ANY, UNIT = (0.1, 9), (-4, 4), (0.01, 0.99)


def special_case(op, function, *domains, tolerance=2, samples=None):
    def inside(make):
        for shapes in ([(2, 3), (3,), ()], [()] * 3, [(0,)] * 3):
            pairs = zip(shapes, domains, strict=False)
            yield Call(*(make(*shape, low=low, high=high) for shape, (low, high) in pairs))

    def precise(*values):
        with mpmath.workdps(30):
            return float(mpmath.re(function(*map(mpmath.mpf, values))))

    integers = [np.ones(2, np.int32)] * len(domains)
    return Case(
        op,
        in_double(np.vectorize(precise, otypes="d")),
        samples or inside,
        errors=[(Call(*integers), "must be a float, got int32")],
        tolerance=tolerance,
    )


def bessel_cases(n):
    yield special_case(f"bessel_j{n}", lambda x: mpmath.besselj(n, x), ANY)
    yield special_case(f"bessel_y{n}", lambda x: mpmath.bessely(n, x), POSITIVE)
    yield special_case(f"bessel_i{n}", lambda x: mpmath.besseli(n, x), ANY)
    yield special_case(f"bessel_k{n}", lambda x: mpmath.besselk(n, x), POSITIVE)
    yield special_case(f"bessel_i{n}e", lambda x: mpmath.besseli(n, x) / mpmath.exp(abs(x)), ANY)
    yield special_case(f"bessel_k{n}e", lambda x: mpmath.besselk(n, x) * mpmath.exp(x), POSITIVE)


def polygamma_samples(make):
    yield Call(make.array([[0], [1], [2], [5]]), make.array([-1.25, 0.5, 7]))
    yield from (Call(make.array(40), make.array(16)), Call(make.array(1), make(0)))


CASES = [
    *bessel_cases(0),
    *bessel_cases(1),
    special_case("erfinv", mpmath.erfinv, (-0.99, 0.99)),
    special_case("ndtri", lambda p: mpmath.sqrt(2) * mpmath.erfinv(2 * p - 1), UNIT),
    special_case("expint", mpmath.ei, ANY),
    special_case("dawsn", lambda x: x * mpmath.hyp1f1(1, 1.5, -x * x), ANY),
    special_case("spence", lambda x: mpmath.polylog(2, 1 - x), (0.5, 1.5)),
    special_case("fresnel_sin", mpmath.fresnels, ANY),
    special_case("fresnel_cos", mpmath.fresnelc, ANY),
    special_case("lgamma", mpmath.loggamma, ANY),
    replace(
        special_case("digamma", mpmath.digamma, ANY),
        numbered=[
            (Call([0.0, -2.0, 1.0], i_args=[]), np.float32([np.inf, np.inf, -np.euler_gamma]))
        ],
    ),
    special_case("zeta", mpmath.zeta, (1.5, 4), (0.5, 9)),
    special_case(
        "polygamma", lambda n, x: mpmath.psi(int(n), x), ANY, ANY, samples=polygamma_samples
    ),
    special_case("igamma", lambda a, x: mpmath.gammainc(a, 0, x, True), POSITIVE, POSITIVE),
    special_case("igammac", lambda a, x: mpmath.gammainc(a, x, regularized=True), *[POSITIVE] * 2),
    special_case(
        "betainc", lambda a, b, x: mpmath.betainc(a, b, 0, x, True), *[POSITIVE] * 2, UNIT
    ),
]
