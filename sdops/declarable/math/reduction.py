"""Reductions over whole axes."""

import math
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec, format_shape
from sdops.declarable._backward import declare_backward
from sdops.declarable._elementwise import Body, widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._operands import INDEX_DTYPES, with_size
from sdops.declarable.math._reductions import (
    AXES_DOC,
    declare_numbered_arg_reduction,
    declare_numbered_reduction,
    reduced_shape,
)
from sdops.declarable.math.arithmetic import truncated_quotient
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare, traits
from sdops.registry.op import Op
from sdops.registry.traits import Trait

_Sizes: TypeAlias = Annotated[Spec, Input(INDEX_DTYPES, by_value=True)]


def _declare_reduction(name: str, allowed: tuple[str, ...]) -> Callable[[Body], Op]:
    """Decorator: declares `function(x, axes, xp)` as a reduction op.

    The function is given a tuple of axes to reduce. The op handles `keep_dims` and the dtype.
    """
    rules = Input(allowed)

    def register(function: Body) -> Op:
        doc = f"{function.__doc__}\n\n{AXES_DOC}"

        @traits(Trait.REDUCTION)
        @declare(name, doc=doc, i_args=["*axes"], b_args=["keep_dims"])
        def op(
            x: Annotated[Spec, rules], axes: IntValue | None = None, *, keep_dims: bool = False
        ) -> Spec:
            return Spec(reduced_shape(x.shape, axes, keep_dims), x.dtype)

        @op.body
        def body(x: Array, axes: Array | None, *, keep_dims: bool, xp: Any, result: Spec) -> Any:
            along = tuple(range(x.ndim) if axes is None else axes.ravel().tolist())
            reduced = xp.asarray(function(widen(x), along, xp))
            if reduced.dtype is not x.dtype:
                reduced = reduced.astype(x.dtype, copy=False)
            return reduced.reshape(result.shape) if keep_dims else reduced

        return op

    return register


def _declare_reduction_bp(forward: Op) -> Callable[[Body], Op]:
    """Decorator: declares `function(x, grad, axes, xp)` as the `_bp` op of a reduction.

    The function is given `grad` with the reduced axes kept at size 1, and its result is broadcast
    to x's shape. The function's docstring ends the new op's help.
    """

    def register(function: Body) -> Op:
        doc = f"The gradient of `{forward.name}`. {function.__doc__}"
        backward = declare_backward(forward, doc)
        declare_numbered_reduction(forward, backward)

        @backward.body
        def body(x: Array, grad: Array, axes: Array | None, *, keep_dims: bool, xp: Any) -> Any:
            if not x.size:
                return x
            chosen = range(x.ndim) if axes is None else axes.ravel().tolist()
            along = tuple(axis % x.ndim for axis in chosen)
            kept = grad.reshape([1 if at in along else size for at, size in enumerate(x.shape)])
            x_grad = xp.asarray(function(widen(x), widen(kept), along, xp))
            return xp.broadcast_to(x_grad.astype(x.dtype, copy=False), x.shape)

        return backward

    return register


@_declare_reduction("reduce_sum", dtypes.NUMBERS)
def reduce_sum(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The sum along `axes`. Integers wrap."""
    return x.sum(axes)


@_declare_reduction_bp(reduce_sum)
def reduce_sum_bp(x: Array, grad: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """Only the shape of `x` matters."""
    return grad


@_declare_reduction("reduce_prod", dtypes.NUMBERS)
def reduce_prod(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The product along `axes`. Integers wrap."""
    return x.prod(axes)


@_declare_reduction_bp(reduce_prod)
def reduce_prod_bp(x: Array, grad: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """Each element gets `grad` times the product of the others, zeros included."""
    front = tuple(range(len(axes)))
    moved = xp.moveaxis(x, axes, front)
    factors = moved.reshape(-1, grad.size)
    others = xp.ones_like(factors)
    others[1:] = xp.cumprod(factors[:-1], 0)
    others[:-1] *= xp.cumprod(factors[:0:-1], 0)[::-1]
    return grad * xp.moveaxis(others.reshape(moved.shape), front, axes)


@_declare_reduction("reduce_mean", dtypes.NUMBERS)
def reduce_mean(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The mean along `axes`, truncated for integers.

    The mean of no elements is NaN, or 0 for integers.
    """
    total, count = x.sum(axes), math.prod(x.shape[axis] for axis in axes)
    if dtypes.is_integer(x.dtype):
        return truncated_quotient(total, max(count, 1), xp)
    return total / count


@_declare_reduction_bp(reduce_mean)
def reduce_mean_bp(x: Array, grad: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """Only the shape of `x` matters."""
    return grad / (x.size // grad.size)


@reduce_sum_bp.gradient
def _sum_bp_rule(op: Emit, outer: Tensor, x: Tensor, grad: Tensor, axes: Any, **rest: bool) -> Any:
    """Differentiates `reduce_sum_bp`. `outer` is the gradient of that op's output."""
    return None, op("reduce_sum", outer, axes, **rest)


@reduce_mean_bp.gradient
def _mean_bp_rule(op: Emit, outer: Tensor, x: Tensor, grad: Tensor, axes: Any, **rest: bool) -> Any:
    """Differentiates `reduce_mean_bp`. `outer` is the gradient of that op's output."""
    weights = op("reduce_mean_bp", x, op("ones_as", grad), axes, **rest)
    return None, op("reduce_sum", outer * weights, axes, **rest)


@_declare_reduction("reduce_norm2", dtypes.NUMBERS)
def reduce_norm2(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The root of the sum of squared magnitudes along `axes`, truncated for integers."""
    magnitudes = x.astype(dtypes.FLOAT64) if dtypes.is_integer(x.dtype) else xp.abs(x)
    return xp.sqrt(xp.square(magnitudes).sum(axes))


@_declare_reduction_bp(reduce_norm2)
def reduce_norm2_bp(x: Array, grad: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """It is `grad * x / norm`, and 0 where the norm is 0."""
    norm = xp.sqrt(xp.square(x).sum(axes, keepdims=True))
    return x * xp.where(norm == 0, 0, grad / norm)


def _extreme_values(dtype: DType) -> tuple[float, float]:
    """Returns the lowest and highest values of a dtype, which are infinite for floats."""
    if dtypes.is_integer(dtype):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return -math.inf, math.inf


@_declare_reduction("reduce_max", dtypes.REALS)
def reduce_max(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The maximum along `axes`. NaN propagates.

    The maximum of no elements is -inf, or an integer dtype's lowest value.
    """
    return x.max(axes) if x.size else xp.full_like(x.sum(axes), _extreme_values(x.dtype)[0])


@_declare_reduction("reduce_min", dtypes.REALS)
def reduce_min(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The minimum along `axes`. NaN propagates.

    The minimum of no elements is inf, or an integer dtype's highest value.
    """
    return x.min(axes) if x.size else xp.full_like(x.sum(axes), _extreme_values(x.dtype)[1])


def _split_among_ties(grad: Array, ties: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """Divides `grad` evenly, along `axes`, among the elements where `ties` is true."""
    return xp.where(ties, grad / ties.sum(axes, keepdims=True).astype(grad.dtype), 0)


@_declare_reduction_bp(reduce_max)
def reduce_max_bp(x: Array, grad: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The elements that tie for the maximum share `grad` evenly. NaN counts as the maximum."""
    return _split_among_ties(grad, (x == x.max(axes, keepdims=True)) | (x != x), axes, xp)


@_declare_reduction_bp(reduce_min)
def reduce_min_bp(x: Array, grad: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """The elements that tie for the minimum share `grad` evenly. NaN counts as the minimum."""
    return _split_among_ties(grad, (x == x.min(axes, keepdims=True)) | (x != x), axes, xp)


@_declare_reduction("reduce_all", dtypes.BOOL)
def reduce_all(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """Whether every element along `axes` is true."""
    return x.all(axes)


@_declare_reduction("reduce_any", dtypes.BOOL)
def reduce_any(x: Array, axes: tuple[int, ...], xp: Any) -> Any:
    """Whether any element along `axes` is true."""
    return x.any(axes)


def _arg_reduction_spec(x: Spec, axis: Spec | None, dtype: DType) -> Spec:
    """Checks a call of `argmax` or `argmin`, and returns its output Spec."""
    dtypes.require("dtype", dtype, dtypes.INTEGERS)
    shape: Shape = ()
    length = shapes.element_count(x.shape)
    if axis is not None:
        along = shapes.scalar_value("axis", axis)
        if x.shape is None or along is None:
            return Spec(x.shape and (None,) * (len(x.shape) - 1), dtype)
        along = shapes.normalize_axis(along, len(x.shape))
        shape, length = with_size(x.shape, along), x.shape[along]
    if length == 0:
        raise InvalidValueError(f"there is nothing to choose from in shape {format_shape(x.shape)}")
    if length is not None and length - 1 > np.iinfo(dtype).max:
        raise InvalidValueError(f"{length} positions do not fit {dtype}")
    return Spec(shape, dtype)


def _declare_arg_reduction(name: str, extreme: str, nan_value: float) -> None:
    """Declares `argmax` or `argmin`. NaN is compared as if it were `nan_value`."""
    rules = Input(dtypes.BOOL + dtypes.REALS)
    doc = (
        f"Where the {extreme} element is along `axis`, or by default in the flattened array.\n\n"
        f"The first wins a tie. NaN counts as {nan_value}."
    )

    @declare(name, doc=doc, i_args=["axis"], d_args=["dtype"])
    def op(
        x: Annotated[Spec, rules], axis: IntValue | None = None, *, dtype: DType = dtypes.INT64
    ) -> Spec:
        return _arg_reduction_spec(x, axis, dtype)

    @op.body
    def body(x: Array, axis: Array | None, *, dtype: DType, xp: Any) -> Any:
        if dtypes.is_float(x.dtype):
            x = xp.where(xp.isnan(x), nan_value, widen(x))
        return getattr(xp, name)(x, None if axis is None else int(axis)).astype(dtype)

    declare_numbered_arg_reduction(op)


_declare_arg_reduction("argmax", "largest", -math.inf)
_declare_arg_reduction("argmin", "smallest", math.inf)


@declare(outputs=("first_axes", "second_axes"))
def broadcastgradientargs(first: _Sizes, second: _Sizes) -> tuple[Spec, Spec]:
    """For each of two shapes, the axes to sum a broadcast result over to get back to that shape.

    These are the axes that the shape lacks or where it has size 1. Equal shapes give no axes.
    """
    a, b = shapes.shape_value("first", first), shapes.shape_value("second", second)
    rank = len(shapes.broadcast(a, b) or ())
    if a is None or b is None or None in a + b:
        return Spec((None,), first.dtype), Spec((None,), first.dtype)

    def axes_for(shape: tuple[Any, ...]) -> Spec:
        padded = (1,) * (rank - len(shape)) + shape
        axes = [axis for axis, size in enumerate(padded) if size == 1 and a != b]
        return Spec.of(np.array(axes, first.dtype))

    return axes_for(a), axes_for(b)


@broadcastgradientargs.body
def _broadcastgradientargs(first: Array, second: Array, *, result: tuple[Spec, Spec]) -> Any:
    # The shape function has already computed both outputs.
    return [spec.value for spec in result]
