"""Norms, moments and other statistics, most of them compositions of the plain reductions."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias, get_args

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, cast_like, shaped_like
from sdops.declarable._numbered import as_scalar
from sdops.declarable.math._reductions import (
    AXES_DOC,
    declare_numbered_arg_reduction,
    declare_numbered_reduction,
    fitted,
    numbered_axes,
    reduced_shape,
)
from sdops.registry.annotations import FloatTensor, Input, IntValue, Real, RealTensor
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, numbered_form
from sdops.registry.composite import composite
from sdops.registry.op import Op

# In the order of libnd4j's codes.
_Interpolation: TypeAlias = Literal["lower", "higher", "nearest"]


def _reduction(*flags: str, has_bp: bool = True) -> Callable[[Callable[..., Any]], Op]:
    """Decorator: declares a composite reduction, its `_bp` op and their numbered forms."""

    def register(function: Callable[..., Any]) -> Op:
        forward = composite(doc=f"{function.__doc__}\n\n{AXES_DOC}")(function)
        declare_numbered_reduction(forward, derive_bp(forward) if has_bp else None, *flags)
        return forward

    return register


@_reduction()
def reduce_norm1(
    op: Emit, x: RealTensor, axes: IntValue | None = None, *, keep_dims: bool = False
) -> Tensor:
    """The sum of the magnitudes along `axes`."""
    return op("reduce_sum", abs(x), axes, keep_dims=keep_dims)


@_reduction()
def reduce_sqnorm(
    op: Emit, x: RealTensor, axes: IntValue | None = None, *, keep_dims: bool = False
) -> Tensor:
    """The sum of the squares along `axes`."""
    return op("reduce_sum", x * x, axes, keep_dims=keep_dims)


@_reduction()
def reduce_norm_max(
    op: Emit, x: RealTensor, axes: IntValue | None = None, *, keep_dims: bool = False
) -> Tensor:
    """The largest magnitude along `axes`, or 0 if there are no elements."""
    return op("maximum", op("reduce_max", abs(x), axes, keep_dims=keep_dims), 0)


@_reduction(has_bp=False)
def reduce_logsumexp(
    op: Emit, x: FloatTensor, axes: IntValue | None = None, *, keep_dims: bool = False
) -> Tensor:
    """`log(sum(exp(x)))` along `axes`, without overflow."""
    peak = op("stop_gradient", op("reduce_max", x, axes, keep_dims=True))
    peak = op("select", op("is_finite", peak), peak, 0)
    total = op("reduce_sum", op("exp", x - peak), axes, keep_dims=keep_dims)
    return op("log", total) + shaped_like(op, peak, total)


def _count(op: Emit, x: Tensor, reduced: Tensor) -> Tensor:
    """Returns how many elements of `x` go into each of `reduced`, in x's dtype."""
    return cast_like(op, op("size", x) // op("maximum", op("size", reduced), 1), x)


def _deviations(op: Emit, x: Tensor, axes: Any, unbiased: bool) -> tuple[Tensor, Tensor]:
    """Returns `x` less its mean, and the number by which the sum of their squares is divided."""
    mean = op("reduce_mean", x, axes, keep_dims=True)
    count = _count(op, x, mean)
    return x - mean, op("maximum", count - 1, 0) if unbiased else count


@_reduction("unbiased")
def reduce_variance(
    op: Emit,
    x: FloatTensor,
    axes: IntValue | None = None,
    *,
    keep_dims: bool = False,
    unbiased: bool = False,
) -> Tensor:
    """The variance along `axes`. Its divisor is the count, or one less if `unbiased`."""
    deviations, divisor = _deviations(op, x, axes, unbiased)
    return op("reduce_sqnorm", deviations, axes, keep_dims=keep_dims) / divisor


@_reduction("unbiased")
def reduce_stdev(
    op: Emit,
    x: FloatTensor,
    axes: IntValue | None = None,
    *,
    keep_dims: bool = False,
    unbiased: bool = False,
) -> Tensor:
    """The root of `reduce_variance`. Its gradient is 0 where the elements are all equal."""
    deviations, divisor = _deviations(op, x, axes, unbiased)
    return op("reduce_norm2", deviations, axes, keep_dims=keep_dims) / op("sqrt", divisor)


@composite(doc=f"The sum of `x * y` along `axes`. The two have one shape.\n\n{AXES_DOC}")
def reduce_dot(
    op: Emit,
    x: RealTensor,
    y: RealTensor,
    axes: IntValue | None = None,
    *,
    keep_dims: bool = False,
) -> Tensor:
    shapes.merge("the shapes of x and y", x.shape, y.shape)
    return op("reduce_sum", x * y, axes, keep_dims=keep_dims)


@numbered_form(derive_bp(reduce_dot), i_args=["*axes"], t_args=["keep_dims"], b_args=["keep_dims"])
def _dot_bp_by_number(
    op: Emit, x: Tensor, y: Tensor, grad: Tensor, axes: Tensor = None, *, keep_dims: bool = False
) -> Any:
    """No axes stand for all. `grad` has the forward result's size, in any shape."""
    return op("reduce_dot_bp", x, y, *fitted(op, x, grad, axes, keep_dims), keep_dims=keep_dims)


@composite(doc=f"The vector norm of this positive `order` along `axes`.\n\n{AXES_DOC}")
def norm(
    op: Emit,
    x: FloatTensor,
    axes: IntValue | None = None,
    *,
    order: float = 2.0,
    keep_dims: bool = False,
) -> Tensor:
    if not order > 0:
        raise InvalidValueError(f"order must be positive, got {order}")
    if name := {1: "reduce_norm1", 2: "reduce_norm2", math.inf: "reduce_norm_max"}.get(order):
        return op(name, x, axes, keep_dims=keep_dims)
    return op("reduce_sum", abs(x) ** order, axes, keep_dims=keep_dims) ** (1 / order)


@numbered_form(norm, i_args=["*axes"], t_args=["mode", "order"])
def _norm_by_number(
    op: Emit, x: Tensor, axes: Tensor = None, *, mode: float, order: float | None = None
) -> Any:
    """Modes 0, 1 and 3 are order 2, mode 2 is order 1, and mode 4 infinity. Others take `order`."""
    order = dict[float, float](enumerate([2, 2, 1, 2, math.inf])).get(mode, order)
    if order is None:
        raise InvalidValueError(f"mode {mode:g} needs an order")
    return op("norm", x, numbered_axes(op, x, axes), order=order)


@composite(outputs=("mean", "variance"), doc=f"The mean and the variance.\n\n{AXES_DOC}")
def moments(
    op: Emit, x: FloatTensor, axes: IntValue | None = None, *, keep_dims: bool = False
) -> tuple[Tensor, Tensor]:
    mean, variance = (
        op(y, x, axes, keep_dims=keep_dims) for y in ("reduce_mean", "reduce_variance")
    )
    return mean, variance


declare_numbered_reduction(moments)


@composite(outputs=("count", "sum", "sum_of_squares"))
def sufficient_statistics(
    op: Emit, x: RealTensor, axes: IntValue | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The count, the sum and the sum of squares of the elements along `axes`, by default all."""
    total = op("reduce_sum", x, axes)
    return _count(op, x, total), total, op("reduce_sqnorm", x, axes)


@numbered_form(sufficient_statistics, t_args=["shift"])
def _statistics_by_number(
    op: Emit, x: Tensor, axes: Tensor = None, *, shift: float | None = None
) -> Any:
    """A `shift` changes nothing, and is given back as a fourth output."""
    outputs = op("sufficient_statistics", x, numbered_axes(op, x, axes))
    if shift is None:
        return outputs
    return *outputs, op("cast", op("identity", dtypes.FLOAT64.type(shift)), dtype=x.dtype)


@composite(outputs=("mean", "variance"))
def normalize_moments(
    op: Emit, count: FloatTensor, sum: FloatTensor, sum_of_squares: FloatTensor, *, shift: float = 0
) -> tuple[Tensor, Tensor]:
    """The mean and the variance of data, from the `sufficient_statistics` of it less `shift`."""
    shapes.merge("the shapes of sum and sum_of_squares", sum.shape, sum_of_squares.shape)
    mean = sum / count
    return mean + shift, sum_of_squares / count - mean * mean


@numbered_form(normalize_moments, t_args=["shift"])
def _moments_by_number(op: Emit, count: Tensor, sum: Tensor, sum_of_squares: Tensor) -> Any:
    """`count` is one number, in any shape. The results have the dtype of `sum`."""
    count = op("cast", as_scalar(op, count), dtype=sum.dtype)
    return op("normalize_moments", count, sum, sum_of_squares)


@composite
def zero_fraction(op: Emit, x: Annotated[Any, Input(dtypes.BOOL + dtypes.REALS)]) -> Tensor:
    """The share of the elements that are 0, as a float64. It is NaN if there are none."""
    return op("reduce_mean", op("cast", x == op("zeros_as", x), dtype=dtypes.FLOAT64))


def _declare_magnitude_search(name: str, plain: str, extreme: str) -> None:
    @composite(name, doc=f"Where the {extreme} magnitude is: `{plain}(abs(x))`.")
    def search(
        op: Emit, x: RealTensor, axis: IntValue | None = None, *, dtype: DType = dtypes.INT64
    ) -> Tensor:
        # As unsigned, the magnitude of the lowest integer is right too.
        is_signed = x.dtype.kind == "i"
        magnitudes = op("cast", abs(x), dtype=f"u{x.dtype.itemsize}") if is_signed else abs(x)
        return op(plain, magnitudes, axis, dtype=dtype)

    declare_numbered_arg_reduction(search)


_declare_magnitude_search("argamax", "argmax", "largest")
_declare_magnitude_search("argamin", "argmin", "smallest")


@declare
def percentile(
    x: Real,
    axes: IntValue | None = None,
    *,
    q: float,
    interpolation: _Interpolation = "nearest",
    keep_dims: bool = False,
) -> Spec:
    """The element that `q` percent of those along `axes`, by default all, lie below.

    Where that falls between two elements, `interpolation` chooses one, and "nearest" takes the
    lower on a tie. NaN sorts last. With `keep_dims` the axes stay, with size 1.
    """
    if not 0 <= q <= 100:
        raise InvalidValueError(f"q must be from 0 to 100, got {q}")
    shape = reduced_shape(x.shape, axes, keep_dims)
    if x.shape is not None and 0 in x.shape and shapes.element_count(shape):
        raise InvalidValueError(f"there is nothing to choose from in {x}")
    return Spec(shape, x.dtype)


@percentile.body
def _percentile(
    x: Array, axes: Array | None, *, q: float, interpolation: str, xp: Any, result: Spec, **_: Any
) -> Any:
    if not x.size:
        return xp.empty(result.shape, x.dtype)
    along = list(range(x.ndim)) if axes is None else axes.ravel().tolist()
    count = math.prod(x.shape[axis] for axis in along)
    rows = xp.moveaxis(widen(x), along, range(-len(along), 0)).reshape(-1, count)
    place = (count - 1) * q / 100
    rounded = {"lower": math.floor(place), "higher": math.ceil(place)}
    at = rounded.get(interpolation, math.ceil(place - 0.5))
    return xp.sort(rows, -1)[:, at].astype(x.dtype).reshape(result.shape)


@percentile.gradient
def _percentile_rule(
    op: Emit, grad: Tensor, x: Tensor, axes: Tensor, *, result: Tensor, **_: Any
) -> Any:
    """The elements that equal the result share `grad` evenly."""
    kept = op("reduce_sum", x, axes, keep_dims=True)
    ties = cast_like(op, x == shaped_like(op, result, kept), x)
    return ties * shaped_like(op, grad, kept) / op("reduce_sum", ties, axes, keep_dims=True)


@numbered_form(percentile, i_args=["*axes"], t_args=["q", "method", "keep_dims"])
def _percentile_by_number(op: Emit, x: Tensor, axes: Tensor = None, *, method: Any = None) -> Any:
    """`method` is the position of `interpolation` among its choices. No axes stand for all."""
    choices = dict(enumerate(get_args(_Interpolation)))
    if method is not None and method not in choices:
        raise InvalidValueError(f"method must be 0, 1 or 2, got {method:g}")
    return op("percentile", x, numbered_axes(op, x, axes), interpolation=choices.get(method))
