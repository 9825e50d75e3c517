"""Roots, exponentials, logarithms, trigonometric and hyperbolic functions, and rounding."""

import math
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, NUMBERS, is_integer
from sdops.declarable import _ufuncs
from sdops.declarable._elementwise import INEXACT, binary, special, unary
from sdops.declarable._gradients import Emit, Tensor, no_gradient, pointwise
from sdops.registry.catalog import fixed_inputs

# The derivative of erf at 0.
_ERF_SLOPE = 2 / math.sqrt(math.pi)


@fixed_inputs("x")
@unary("sqrt", INEXACT, gradient=lambda op, grad, x, y: op("xdivy", grad, 2 * y))
def sqrt(x: Array, xp: Any) -> Any:
    """The square root of x."""
    return xp.sqrt(x)


@fixed_inputs("x")
@unary("rsqrt", INEXACT, gradient=lambda op, grad, x, y: grad * (-0.5 * y / x))
def rsqrt(x: Array, xp: Any) -> Any:
    """`1 / sqrt(x)`."""
    return _ufuncs.divide(xp, 1, xp.sqrt(x))


@unary("exp", INEXACT, gradient=lambda op, grad, x, y: grad * y)
def exp(x: Array, xp: Any) -> Any:
    """e to the power x."""
    return xp.exp(x)


@unary("expm1", INEXACT, gradient=lambda op, grad, x, y: grad * op("exp", x))
def expm1(x: Array, xp: Any) -> Any:
    """`exp(x) - 1`, accurate near 0."""
    return _ufuncs.expm1(xp, x)


@unary("log", INEXACT, gradient=lambda op, grad, x, y: grad / x)
def log(x: Array, xp: Any) -> Any:
    """The natural logarithm of x."""
    return xp.log(x)


@unary("Log1p", INEXACT, synonyms=["log1p"], gradient=lambda op, grad, x, y: grad / (1 + x))
def log1p(x: Array, xp: Any) -> Any:
    """`log(1 + x)`, accurate near 0."""
    return _ufuncs.log1p(xp, x)


@binary("xlogy", INEXACT)
def xlogy(x: Array, y: Array, xp: Any) -> Any:
    """`x * log(y)`, but 0 where x is 0."""
    return xp.where(x == 0, 0, x * xp.log(y))


@binary("xlog1py", INEXACT)
def xlog1py(x: Array, y: Array, xp: Any) -> Any:
    """`x * log(1 + y)`, but 0 where x is 0."""
    return xp.where(x == 0, 0, x * _ufuncs.log1p(xp, y))


@xlogy.gradient
@pointwise
def _xlogy_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    by_x = op("select", op("equals", x, 0) & (y <= 0), 0, op("log", y))
    return grad * by_x, grad * op("xdivy", x, y)


@xlog1py.gradient
@pointwise
def _xlog1py_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    by_x = op("select", op("equals", x, 0) & (y <= -1), 0, op("log1p", y))
    return grad * by_x, grad * op("xdivy", x, 1 + y)


@fixed_inputs("x")
@unary("sin", INEXACT, gradient=lambda op, grad, x, y: grad * op("cos", x))
def sin(x: Array, xp: Any) -> Any:
    """The sine of x, which is in radians."""
    return xp.sin(x)


@fixed_inputs("x")
@unary("cos", INEXACT, gradient=lambda op, grad, x, y: -grad * op("sin", x))
def cos(x: Array, xp: Any) -> Any:
    """The cosine of x, which is in radians."""
    return xp.cos(x)


@unary("tan", INEXACT, gradient=lambda op, grad, x, y: grad * (1 + y * y))
def tan(x: Array, xp: Any) -> Any:
    """The tangent of x, which is in radians."""
    return xp.tan(x)


@unary("asin", INEXACT, gradient=lambda op, grad, x, y: grad * op("rsqrt", (1 - x) * (1 + x)))
def asin(x: Array, xp: Any) -> Any:
    """The angle whose sine is x."""
    return xp.arcsin(x)


@unary("acos", INEXACT, gradient=lambda op, grad, x, y: -grad * op("rsqrt", (1 - x) * (1 + x)))
def acos(x: Array, xp: Any) -> Any:
    """The angle whose cosine is x."""
    return xp.arccos(x)


@unary("atan", INEXACT, gradient=lambda op, grad, x, y: grad / (1 + x * x))
def atan(x: Array, xp: Any) -> Any:
    """The angle whose tangent is x."""
    return xp.arctan(x)


@binary("tf_atan2", FLOATS, synonyms=["atan2"])
def atan2(y: Array, x: Array, xp: Any) -> Any:
    """The angle of the point (x, y), from -pi to pi."""
    return xp.arctan2(y, x)


@atan2.gradient
@pointwise
def _atan2_rule(op: Emit, grad: Tensor, y: Tensor, x: Tensor, angle: Tensor) -> Any:
    scaled = grad / (x * x + y * y)
    return scaled * x, -scaled * y


@unary("sinh", INEXACT, gradient=lambda op, grad, x, y: grad * op("cosh", x))
def sinh(x: Array, xp: Any) -> Any:
    """The hyperbolic sine of x."""
    return xp.sinh(x)


@unary("cosh", INEXACT, gradient=lambda op, grad, x, y: grad * op("sinh", x))
def cosh(x: Array, xp: Any) -> Any:
    """The hyperbolic cosine of x."""
    return xp.cosh(x)


@unary("asinh", INEXACT, gradient=lambda op, grad, x, y: grad / op("cosh", y))
def asinh(x: Array, xp: Any) -> Any:
    """The inverse of `sinh`."""
    return xp.arcsinh(x)


@unary("acosh", INEXACT, gradient=lambda op, grad, x, y: grad / op("sinh", y))
def acosh(x: Array, xp: Any) -> Any:
    """The inverse of `cosh`."""
    return xp.arccosh(x)


@unary("atanh", INEXACT, gradient=lambda op, grad, x, y: grad / ((1 - x) * (1 + x)))
def atanh(x: Array, xp: Any) -> Any:
    """The inverse of `tanh`."""
    return xp.arctanh(x)


@unary("erf", FLOATS, gradient=lambda op, grad, x, y: grad * _ERF_SLOPE * op("exp", -x * x))
def erf(x: Array, xp: Any) -> Any:
    """The error function."""
    return special().erf(x)


@unary("erfc", FLOATS, gradient=lambda op, grad, x, y: grad * -_ERF_SLOPE * op("exp", -x * x))
def erfc(x: Array, xp: Any) -> Any:
    """`1 - erf(x)`, accurate for large x."""
    return special().erfc(x)


@unary("Floor", FLOATS, synonyms=["floor"], gradient=no_gradient)
def floor(x: Array, xp: Any) -> Any:
    """The largest whole number that is not above x."""
    return xp.floor(x)


@unary("ceil", FLOATS, gradient=no_gradient)
def ceil(x: Array, xp: Any) -> Any:
    """The smallest whole number that is not below x."""
    return xp.ceil(x)


@unary("rint", NUMBERS, gradient=no_gradient)
def rint(x: Array, xp: Any) -> Any:
    """The whole number nearest to x; on a tie, the even one."""
    return x if is_integer(x.dtype) else xp.rint(x)


@binary("nextafter", ("float32", "float64"), gradient=lambda op, grad, x, y, z: (grad, None))
def nextafter(x: Array, y: Array, xp: Any) -> Any:
    """The next value after x that its dtype can represent, in the direction of y."""
    return xp.nextafter(x, y)
