"""Special functions of real numbers. Outside its domain, a function gives NaN."""

import math
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOAT64, FLOATS
from sdops.declarable._elementwise import elementwise, special
from sdops.declarable._gradients import Emit, Rule, Tensor, pointwise
from sdops.declarable._ufuncs import special_function
from sdops.registry.catalog import numbered_form


def _scipy_op(
    name: str, function: str, doc: str, *, on_host: bool = False, gradient: Rule | None = None
) -> None:
    """Declares the unary op `name`, which calls the named `function` of `scipy.special`."""

    def body(x: Array, xp: Any) -> Any:
        return special_function(xp, function, x)

    body.__doc__ = doc
    elementwise(name, FLOATS, on_host=on_host, gradient=gradient)(body)


_scipy_op(
    "erfinv",
    "erfinv",
    "The inverse of `erf`.",
    gradient=lambda op, grad, x, y: grad * (math.sqrt(math.pi) / 2) * op("exp", y * y),
)
_scipy_op(
    "ndtri",
    "ndtri",
    "The quantile of the standard normal distribution at x.",
    gradient=lambda op, grad, x, y: grad * math.sqrt(2 * math.pi) * op("exp", y * y / 2),
)
_scipy_op("expint", "expi", "The exponential integral, Ei.")
_scipy_op("dawsn", "dawsn", "Dawson's integral.", on_host=True)
_scipy_op("spence", "spence", "The integral of `log(t) / (1 - t)` from 1 to x.", on_host=True)

for _order in (0, 1):
    for _letter, _kind, _scale in (("j", "first", ""), ("y", "second", ""),
                                   ("i", "first", "-abs(x)"), ("k", "second", "x")):  # fmt: skip
        _name = f"{_letter}{_order}"
        _title = f"{'modified ' if _scale else ''}Bessel function of the {_kind} kind"
        _scipy_op(f"bessel_{_name}", _name, f"The {_title}, of order {_order}.")
        if _scale:
            _scipy_op(f"bessel_{_name}e", f"{_name}e", f"`exp({_scale}) * bessel_{_name}(x)`.")


@elementwise("fresnel_sin", FLOATS, on_host=True)
def fresnel_sin(x: Array, xp: Any) -> Any:
    """The integral of `sin(pi * t**2 / 2)` from 0 to x."""
    return special().fresnel(x)[0]


@elementwise("fresnel_cos", FLOATS, on_host=True)
def fresnel_cos(x: Array, xp: Any) -> Any:
    """The integral of `cos(pi * t**2 / 2)` from 0 to x."""
    return special().fresnel(x)[1]


@elementwise("lgamma", FLOATS, gradient=lambda op, grad, x, y: grad * op("digamma", x))
def lgamma(x: Array, xp: Any) -> Any:
    """The logarithm of the magnitude of the gamma function. It is inf at the poles."""
    return xp.where(xp.isinf(x), math.inf, special().gammaln(x))


@elementwise("digamma", FLOATS, gradient=lambda op, grad, x, y: grad * op("polygamma", 1, x))
def digamma(x: Array, xp: Any) -> Any:
    """The derivative of `lgamma`. It is -inf at 0, and NaN at the other poles."""
    return xp.where(x == 0, -math.inf, special().psi(x))


@numbered_form(digamma)
def _digamma_by_number(op: Emit, x: Tensor) -> Any:
    """It is inf at every pole."""
    y = op("digamma", x)
    return op("select", (x <= 0) & (x == op("floor", x)), math.inf, y)


def _zeta(x: Array, q: Array, xp: Any) -> Any:
    """Computes the `zeta` op: SciPy's zeta, with special cases at the poles and at x = inf."""
    at_pole = (x != 1) & (q <= 0) & (q == xp.floor(q))
    values = xp.where(xp.isposinf(x) & (q > 1), 0, special().zeta(x, q))
    return xp.where(at_pole & (xp.rint(x / 2) != x / 2), math.nan, values)


@elementwise("zeta", FLOATS, on_host=True)
def zeta(x: Array, q: Array, xp: Any) -> Any:
    """Hurwitz's zeta function: the sum of `(q + k) ** -x` over k = 0, 1, 2 and so on.

    Where q is 0 or a negative integer, it is inf for an even x and NaN for others above 1.
    """
    return _zeta(x, q, xp)


@elementwise("polygamma", FLOATS, on_host=True)
def polygamma(n: Array, x: Array, xp: Any) -> Any:
    """The n-th derivative of `digamma`, for a whole n >= 0. At a pole it is inf for an odd n."""
    # The factorial overflows float32 long before the result does.
    order, x = n.astype(FLOAT64) + 1, x.astype(FLOAT64)
    derivative = (-1) ** order * special().gamma(order) * _zeta(order, x, xp)
    values = xp.where(n == 0, xp.where(x == 0, math.nan, special().psi(x)), derivative)
    return xp.where((n >= 0) & (n == xp.floor(n)), values, math.nan)


@elementwise("igamma", FLOATS)
def igamma(a: Array, x: Array, xp: Any) -> Any:
    """The regularised lower incomplete gamma function, for a > 0 and x >= 0. It is 0 at x = 0."""
    return xp.where(x == 0, 0, xp.where((a > 0) & (x > 0), special().gammainc(a, x), math.nan))


@elementwise("igammac", FLOATS)
def igammac(a: Array, x: Array, xp: Any) -> Any:
    """`1 - igamma(a, x)`, accurate where it is small."""
    return xp.where((a > 0) & (x >= 0), special().gammaincc(a, x), math.nan)


def _gamma_density(op: Emit, a: Tensor, x: Tensor) -> Tensor:
    """Returns the density of the gamma distribution, which is the derivative of `igamma` by x."""
    return op("exp", op("xlogy", a - 1, x) - x - op("lgamma", a))


igamma.gradient(
    pointwise(lambda op, grad, a, x, y: (NotImplemented, grad * _gamma_density(op, a, x)))
)
igammac.gradient(
    pointwise(lambda op, grad, a, x, y: (NotImplemented, -grad * _gamma_density(op, a, x)))
)


# CuPy's betainc loses digits as a and b grow. Near 1e7 it is out by 1%.
@elementwise("betainc", FLOATS, on_host=True)
def betainc(a: Array, b: Array, x: Array, xp: Any) -> Any:
    """The regularised incomplete beta function, for x in [0, 1].

    `a` and `b` are positive, except that `a = 0` alone gives 1 and `b = 0` alone gives 0.
    """
    values = xp.where(a == 0, 1, xp.where(b == 0, 0, special().betainc(a, b, x)))
    return xp.where((a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1), values, math.nan)
