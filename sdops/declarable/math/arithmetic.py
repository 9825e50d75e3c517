"""Elementwise arithmetic. Integers wrap, floats follow IEEE, and two inputs broadcast."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS, NUMBERS, REALS, DType
from sdops.core.spec import Spec
from sdops.declarable import _ufuncs
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import INEXACT, Body, binary, real_dtype, unary, widen, widened
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    channel_sums,
    no_gradient,
    pointwise,
    require_grad_shape,
    summed_to,
)
from sdops.declarable._operands import INDEX_DTYPES, common_spec, with_size
from sdops.registry.annotations import Number, Real
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import (
    batched,
    declare,
    fixed_inputs,
    special_case_of,
    traits,
    weight_inputs,
)
from sdops.registry.op import Op
from sdops.registry.traits import Trait


@traits(Trait.COMMUTATIVE)
@binary("add", NUMBERS, gradient=lambda op, grad, x, y, z: (grad, grad))
def add(x: Array, y: Array, xp: Any) -> Any:
    """`x + y`."""
    return x + y


@fixed_inputs("y")
@binary("subtract", NUMBERS, gradient=lambda op, grad, x, y, z: (grad, -grad))
def subtract(x: Array, y: Array, xp: Any) -> Any:
    """`x - y`."""
    return x - y


@traits(Trait.COMMUTATIVE)
@binary("multiply", NUMBERS, gradient=lambda op, grad, x, y, z: (grad * y, grad * x))
def multiply(x: Array, y: Array, xp: Any) -> Any:
    """`x * y`."""
    return x * y


@binary("multiply_no_nan", INEXACT)
def multiply_no_nan(x: Array, y: Array, xp: Any) -> Any:
    """`x * y`, but 0 where y is 0, even if x is infinite or NaN."""
    return xp.where(y == 0, 0, x * y)


@multiply_no_nan.gradient
@pointwise
def _multiply_no_nan_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    return op("multiply_no_nan", grad, y), op("multiply_no_nan", x, grad)


@fixed_inputs("y")
@traits(Trait.COMMUTATIVE)
@binary("squaredsubtract", NUMBERS)
def squaredsubtract(x: Array, y: Array, xp: Any) -> Any:
    """The square of the magnitude of `x - y`."""
    difference = x - y
    return difference * (xp.conj(difference) if x.dtype.kind == "c" else difference)


@squaredsubtract.gradient
@pointwise
def _squaredsubtract_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    by_x = grad * 2 * (x - y)
    return by_x, -by_x


def truncated_quotient(x: Array, y: Any, xp: Any) -> Any:
    """Returns `x / y` for integers, rounded toward zero."""
    return (x - _ufuncs.fmod(xp, x, y)) // y


@fixed_inputs("y")
@binary("divide", NUMBERS, gradient=lambda op, grad, x, y, z: (grad / y, -(grad * z) / y))
def divide(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`. For integers it is rounded toward zero, and dividing by zero is an error."""
    return truncated_quotient(x, y, xp) if dtypes.is_integer(x.dtype) else _ufuncs.divide(xp, x, y)


@fixed_inputs("y")
@special_case_of(divide)
@binary("realdiv", FLOATS, synonyms=["RealDiv"])
def realdiv(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`, for floats."""
    return x / y


@realdiv.gradient
@pointwise
def _realdiv_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    by_x = grad / y
    return by_x, -by_x * z


derive_bp(realdiv)


@fixed_inputs("y")
@binary("divide_no_nan", INEXACT)
def divide_no_nan(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`, but 0 where y is 0."""
    return xp.where(y == 0, 0, _ufuncs.divide(xp, x, y))


@divide_no_nan.gradient
@pointwise
def _divide_no_nan_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    by_x = op("divide_no_nan", grad, y)
    return by_x, -(by_x * z)


@fixed_inputs("y")
@binary("xdivy", INEXACT)
def xdivy(x: Array, y: Array, xp: Any) -> Any:
    """`x / y`, but 0 where x is 0."""
    return xp.where(x == 0, 0, _ufuncs.divide(xp, x, y))


@xdivy.gradient
@pointwise
def _xdivy_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    return op("divide_no_nan", grad, y), -grad * op("xdivy", z, y)


# floordiv and truncatediv must round the same quotient that `divide` returns, so they do not widen
# 16-bit floats to float32.
@binary("floordiv", REALS, widens=False, gradient=no_gradient)
def floordiv(x: Array, y: Array, xp: Any) -> Any:
    """`floor(x / y)`. It is exact for integers, where dividing by zero is an error."""
    return x // y if dtypes.is_integer(x.dtype) else xp.floor(x / y)


@binary("truncatediv", REALS, widens=False, gradient=no_gradient)
def truncatediv(x: Array, y: Array, xp: Any) -> Any:
    """`x / y` rounded toward zero. Dividing an integer by zero is an error."""
    return truncated_quotient(x, y, xp) if dtypes.is_integer(x.dtype) else xp.trunc(x / y)


@fixed_inputs("y")
@binary("mod", REALS, synonyms=["floormod"])
def mod(x: Array, y: Array, xp: Any) -> Any:
    """The remainder of `x / y` that has y's sign. Dividing an integer by zero is an error."""
    return xp.remainder(x, y)


@fixed_inputs("y")
@binary(
    "truncatemod", REALS, gradient=lambda op, grad, x, y, z: (grad, -grad * op("rint", (x - z) / y))
)
def truncatemod(x: Array, y: Array, xp: Any) -> Any:
    """The remainder of `x / y` that has x's sign. Dividing an integer by zero is an error."""
    return xp.fmod(x, y)


def _declare_division_bp(forward: Op, synonyms: Sequence[str] = ()) -> Callable[[Body], Op]:
    """Decorator: declares `function(x, y, grad, xp)` as the `_bp` op of a division op.

    The function returns the gradients of x and y, which the op then sums to the inputs' shapes. The
    function's docstring ends the new op's help. The new op becomes the gradient rule of `forward`,
    unless `forward` already has one.
    """

    def register(function: Body) -> Op:
        doc = f"The gradients of `{forward.name}`, summed to the inputs' shapes. {function.__doc__}"

        @declare(f"{forward.name}_bp", doc=doc, synonyms=synonyms, outputs=("x_grad", "y_grad"))
        def backward(x: Real, y: Real, grad: Real) -> tuple[Spec, Spec]:
            require_grad_shape(grad, shapes.broadcast(x.shape, y.shape))
            return x, y

        @backward.body
        def body(x: Array, y: Array, grad: Array, *, xp: Any) -> list[Any]:
            pairs = zip(function(widen(x), widen(y), widen(grad), xp), (x, y), strict=True)
            return [
                summed_to(xp.asarray(g), each.shape).astype(x.dtype, copy=False)
                for g, each in pairs
            ]

        if forward.gradient_rule is None:
            forward.gradient(lambda op, grad, x, y: op(backward.name, x, y, grad))
        return backward

    return register


@_declare_division_bp(floordiv)
def floordiv_bp(x: Array, y: Array, grad: Array, xp: Any) -> Any:
    """Both are zeros."""
    return xp.zeros_like(x), xp.zeros_like(y)


@_declare_division_bp(mod, synonyms=["floormod_bp"])
def mod_bp(x: Array, y: Array, grad: Array, xp: Any) -> Any:
    """They are `grad` and `-grad * floor(x / y)`."""
    return grad, -grad * (x // y if dtypes.is_integer(x.dtype) else xp.floor(x / y))


@floordiv_bp.check
@mod_bp.check
@divide.check
@floordiv.check
@truncatediv.check
@mod.check
@truncatemod.check
def _check_divisor(x: Array, y: Array, *grad: Array, xp: Any) -> None:
    if dtypes.is_integer(y.dtype) and x.size:
        require_all(xp, "y", y, y != 0, "nonzero in an integer division")


@fixed_inputs("y")
@binary("Pow", NUMBERS, synonyms=["pow"])
def power(x: Array, y: Array, xp: Any) -> Any:
    """`x ** y`. An integer to a negative power is an error."""
    return _ufuncs.power(xp, x, y)


@power.check
def _check_exponent(x: Array, y: Array, *, xp: Any) -> None:
    if dtypes.is_integer(y.dtype) and x.size:
        require_all(xp, "y", y, y >= 0, "0 or more in an integer power")


@power.gradient
@pointwise
def _power_rule(op: Emit, grad: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Any:
    by_x = op("multiply_no_nan", x ** (y - 1), y)
    return grad * by_x, grad * op("select", x > 0, z * op("log", x), 0)


def _route_gradient(op: Emit, grad: Tensor, to_first: Tensor) -> tuple[Tensor, Tensor]:
    """Returns two gradients: `grad` goes to the first where `to_first`, else to the second."""
    return op("select", to_first, grad, 0), op("select", to_first, 0, grad)


@fixed_inputs("x", "y")
@traits(Trait.COMMUTATIVE)
@binary("maximum", REALS, gradient=lambda op, grad, x, y, z: _route_gradient(op, grad, x >= y))
def maximum(x: Array, y: Array, xp: Any) -> Any:
    """The larger of x and y. NaN propagates."""
    return xp.maximum(x, y)


@fixed_inputs("x", "y")
@traits(Trait.COMMUTATIVE)
@binary("minimum", REALS, gradient=lambda op, grad, x, y, z: _route_gradient(op, grad, x <= y))
def minimum(x: Array, y: Array, xp: Any) -> Any:
    """The smaller of x and y. NaN propagates."""
    return xp.minimum(x, y)


@fixed_inputs("x")
@unary("negative", dtypes.SIGNED + INEXACT, gradient=lambda op, grad, x, y: -grad)
def negative(x: Array, xp: Any) -> Any:
    """`-x`."""
    return -x


@unary("abs", NUMBERS, gives=real_dtype, gradient=lambda op, grad, x, y: grad * op("sign", x))
def absolute(x: Array, xp: Any) -> Any:
    """The magnitude of x, which is real."""
    return xp.abs(x)


@unary("sign", NUMBERS, gradient=no_gradient)
def sign(x: Array, xp: Any) -> Any:
    """`x / abs(x)`, and 0 at 0. NaN stays NaN."""
    return _ufuncs.sign(xp, x)


@unary("square", NUMBERS, gradient=lambda op, grad, x, y: grad * (2 * x))
def square(x: Array, xp: Any) -> Any:
    """`x * x`."""
    return x * x


@fixed_inputs("x")
@unary("reciprocal", INEXACT, gradient=lambda op, grad, x, y: -(grad * y) * y)
def reciprocal(x: Array, xp: Any) -> Any:
    """`1 / x`."""
    return _ufuncs.divide(xp, 1, x)


@fixed_inputs("low", "high")
@traits(Trait.ELEMENTWISE)
@batched()
@declare(synonyms=["clip"], t_args=["low", "high"])
def clipbyvalue(x: Real, low: Real, high: Real) -> Spec:
    """`maximum(minimum(x, high), low)`. NaN stays NaN."""
    return Spec(shapes.broadcast(x.shape, shapes.broadcast(low.shape, high.shape)), x.dtype)


@clipbyvalue.body
@widened
def _clipbyvalue(x: Array, low: Array, high: Array, xp: Any) -> Any:
    return xp.maximum(xp.minimum(x, high), low)


@clipbyvalue.gradient
@pointwise
def _clip_rule(op: Emit, grad: Tensor, x: Tensor, low: Tensor, high: Tensor, y: Tensor) -> Any:
    by_capped, by_low = _route_gradient(op, grad, op("minimum", x, high) >= low)
    by_x, by_high = _route_gradient(op, by_capped, x <= high)
    return by_x, by_low, by_high


@batched()
@declare
def mergeadd(*arrays: Number) -> Spec:
    """The sum of arrays of one shape."""
    return common_spec(arrays)


@mergeadd.body
@widened
def _mergeadd(*arrays: Array, xp: Any) -> Any:
    return reduce(xp.add, arrays)


mergeadd.gradient(lambda op, grad, *arrays: [grad] * len(arrays))


@weight_inputs("bias")
@batched(unless="channels_first")
@declare(synonyms=["bias_add"], b_args=["channels_first"])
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


@biasadd.gradient
def _biasadd_rule(op: Emit, grad: Tensor, x: Tensor, bias: Tensor, *, channels_first: bool) -> Any:
    return grad, channel_sums(op, grad, 1 if channels_first else -1)


biasadd_bp = derive_bp(biasadd, synonyms=["BiasAddGrad"])


@batched()
@declare(synonyms=["MergeMaxIndex"], i_args=["dtype"], d_args=["dtype"])
def mergemaxindex(*arrays: Real, dtype: DType = dtypes.INT32) -> Spec:
    """For each element, the index of the array with the largest value. The arrays share a shape.

    The first array wins a tie. NaN never wins, and the index is 0 where every array has NaN.
    """
    return Spec(common_spec(arrays).shape, dtypes.require("dtype", dtype, INDEX_DTYPES))


@mergemaxindex.body
def _mergemaxindex(*arrays: Array, dtype: DType, xp: Any) -> Any:
    best, indices = widen(arrays[0]), xp.zeros(arrays[0].shape, dtype)
    for position, candidate in enumerate(map(widen, arrays[1:]), 1):
        wins = ~(candidate <= best) & (candidate == candidate)
        best, indices = xp.where(wins, candidate, best), xp.where(wins, position, indices)
    return indices
