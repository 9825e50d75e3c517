"""Elementwise arithmetic. Integers wrap, floats follow IEEE, and two inputs broadcast."""

from functools import reduce
from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, NUMBERS, REALS
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import INEXACT, binary, real_dtype, unary, widened
from sdops.declarable._operands import common_spec, with_size
from sdops.registry.annotations import Number, Real
from sdops.registry.catalog import declare


@binary("add", NUMBERS)
def add(x: Array, y: Array, xp: Any) -> Any:
    """`x + y`."""
    return x + y


@binary("subtract", NUMBERS)
def subtract(x: Array, y: Array, xp: Any) -> Any:
    """`x - y`."""
    return x - y


@binary("multiply", NUMBERS)
def multiply(x: Array, y: Array, xp: Any) -> Any:
    """`x * y`."""
    return x * y


@binary("multiply_no_nan", INEXACT)
def multiply_no_nan(x: Array, y: Array, xp: Any) -> Any:
    """`x * y`, but 0 where y is 0, even if x is infinite or NaN."""
    return xp.where(y == 0, 0, x * y)


@binary("squaredsubtract", NUMBERS)
def squaredsubtract(x: Array, y: Array, xp: Any) -> Any:
    """The square of the magnitude of `x - y`."""
    difference = x - y
    return difference * (xp.conj(difference) if x.dtype.kind == "c" else difference)


def truncated_quotient(x: Array, y: Any, xp: Any) -> Any:
    """`x / y` for integers, rounded toward zero."""
    return (x - xp.fmod(x, y)) // y


@binary("divide", NUMBERS)
def divide(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`. For integers it is rounded toward zero, and dividing by zero is an error."""
    return truncated_quotient(x, y, xp) if dtypes.is_integer(x.dtype) else x / y


@binary("realdiv", FLOATS, synonyms=["RealDiv"])
def realdiv(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`, for floats."""
    return x / y


@binary("divide_no_nan", INEXACT)
def divide_no_nan(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`, but 0 where y is 0."""
    return xp.where(y == 0, 0, x / y)


@binary("xdivy", INEXACT)
def xdivy(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`, but 0 where x is 0."""
    return xp.where(x == 0, 0, x / y)


# These two round the very quotient that `divide` gives, so 16-bit floats are not widened.
@binary("floordiv", REALS, widens=False)
def floordiv(x: Array, y: Array, xp: Any) -> Any:
    """`floor(x / y)`. It is exact for integers, where dividing by zero is an error."""
    return x // y if dtypes.is_integer(x.dtype) else xp.floor(x / y)


@binary("truncatediv", REALS, widens=False)
def truncatediv(x: Array, y: Array, xp: Any) -> Any:
    """`x / y` rounded toward zero. Dividing an integer by zero is an error."""
    return truncated_quotient(x, y, xp) if dtypes.is_integer(x.dtype) else xp.trunc(x / y)


@binary("mod", REALS, synonyms=["floormod"])
def mod(x: Array, y: Array, xp: Any) -> Any:
    """The remainder of `x / y` that has y's sign. Dividing an integer by zero is an error."""
    return xp.remainder(x, y)


@binary("truncatemod", REALS)
def truncatemod(x: Array, y: Array, xp: Any) -> Any:
    """The remainder of `x / y` that has x's sign. Dividing an integer by zero is an error."""
    return xp.fmod(x, y)


@divide.check
@floordiv.check
@truncatediv.check
@mod.check
@truncatemod.check
def _check_divisor(x: Array, y: Array, *, xp: Any) -> None:
    if dtypes.is_integer(y.dtype) and x.size:
        require_all(xp, "y", y, y != 0, "nonzero in an integer division")


@binary("Pow", NUMBERS, synonyms=["pow"])
def power(x: Array, y: Array, xp: Any) -> Any:
    """`x ** y`. An integer to a negative power is an error."""
    return xp.power(x, y)


@power.check
def _check_exponent(x: Array, y: Array, *, xp: Any) -> None:
    if dtypes.is_integer(y.dtype) and x.size:
        require_all(xp, "y", y, y >= 0, "0 or more in an integer power")


@binary("maximum", REALS)
def maximum(x: Array, y: Array, xp: Any) -> Any:
    """The larger of x and y. NaN propagates."""
    return xp.maximum(x, y)


@binary("minimum", REALS)
def minimum(x: Array, y: Array, xp: Any) -> Any:
    """The smaller of x and y. NaN propagates."""
    return xp.minimum(x, y)


@unary("negative", dtypes.SIGNED + INEXACT)
def negative(x: Array, xp: Any) -> Any:
    """`-x`."""
    return -x


@unary("abs", NUMBERS, gives=real_dtype)
def absolute(x: Array, xp: Any) -> Any:
    """The magnitude of x, which is real."""
    return xp.abs(x)


@unary("sign", NUMBERS)
def sign(x: Array, xp: Any) -> Any:
    """`x / abs(x)`, and 0 at 0. NaN stays NaN."""
    return xp.sign(x)


@unary("square", NUMBERS)
def square(x: Array, xp: Any) -> Any:
    """`x * x`."""
    return x * x


@unary("reciprocal", INEXACT)
def reciprocal(x: Array, xp: Any) -> Any:
    """`1 / x`."""
    return 1 / x


@declare(synonyms=["clip"], t_args=["low", "high"])
def clipbyvalue(x: Real, low: Real, high: Real) -> Spec:
    """`maximum(minimum(x, high), low)`. NaN stays NaN."""
    return Spec(shapes.broadcast(x.shape, shapes.broadcast(low.shape, high.shape)), x.dtype)


@clipbyvalue.body
@widened
def _clipbyvalue(x: Array, low: Array, high: Array, xp: Any) -> Any:
    return xp.maximum(xp.minimum(x, high), low)


@declare
def mergeadd(*arrays: Number) -> Spec:
    """The sum of arrays of one shape."""
    return common_spec(arrays)


@mergeadd.body
@widened
def _mergeadd(*arrays: Array, xp: Any) -> Any:
    return reduce(xp.add, arrays)


@declare(b_args=["channels_first"])
def biasadd(x: Number, bias: Number, *, channels_first: bool = False) -> Spec:
    """`x` plus the vector `bias` along the last axis or, with `channels_first`, along axis 1."""
    shapes.require_min_rank("x", x, 2)
    length = shapes.with_rank("bias", bias, 1)
    if x.shape is None:
        return x
    axis = 1 if channels_first else len(x.shape) - 1
    channels = shapes.merge(f"the sizes of x's axis {axis} and of bias", (x.shape[axis],), length)
    return Spec(with_size(x.shape, axis, *channels or ()), x.dtype)


@biasadd.body
@widened
def _biasadd(x: Array, bias: Array, *, channels_first: bool, xp: Any) -> Any:
    return x + (bias.reshape(bias.shape + (1,) * (x.ndim - 2)) if channels_first else bias)
