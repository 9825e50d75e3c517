"""Cumulative sums, products and log-sum-exps along an axis."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._elementwise import Body, widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import as_scalar, constant_values, split_off_grad
from sdops.declarable._operands import single_value
from sdops.registry.annotations import Input, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, numbered_form
from sdops.registry.op import Op


def _declare_scan(name: str, allowed: tuple[str, ...], start: float) -> Callable[[Body], Op]:
    """Decorator: declares `function(x, axis, xp)`, an inclusive forward scan, as an op.

    The op adds the `exclusive` and `reverse` options. `start` is the scan's identity value, with
    which an exclusive scan begins.
    """
    rules = Input(allowed)

    def register(function: Body) -> Op:
        doc = (
            f"{function.__doc__}\n\nBy default it runs through the whole array, in row-major "
            f"order. With `exclusive` each element leaves itself out, so that the first is "
            f"{start}. With `reverse` it runs from the end."
        )

        @declare(name, doc=doc, i_args=["exclusive", "reverse", "axis"])
        def op(
            x: Annotated[Spec, rules],
            axis: IntValue | None = None,
            *,
            exclusive: bool = False,
            reverse: bool = False,
        ) -> Spec:
            along = None if axis is None else single_value("axis", axis)
            if along is not None and x.rank is not None:
                shapes.normalize_axis(along, x.rank)
            return x

        @op.body
        def body(x: Array, axis: Array | None, *, exclusive: bool, reverse: bool, xp: Any) -> Any:
            if not x.size:
                return x
            totals = widen(x.reshape(-1) if axis is None else x)
            along = 0 if axis is None else axis.item() % x.ndim
            totals = function(xp.flip(totals, along) if reverse else totals, along, xp)
            if exclusive:
                totals = xp.roll(totals, 1, along)
                totals.swapaxes(0, along)[0] = start
            totals = xp.flip(totals, along) if reverse else totals
            return totals.astype(x.dtype, copy=False).reshape(x.shape)

        return op

    return register


@_declare_scan("cumsum", dtypes.NUMBERS, start=0)
def cumsum(x: Array, axis: int, xp: Any) -> Any:
    """The running sum along `axis`. Integers wrap."""
    return xp.cumsum(x, axis, dtype=x.dtype)


@cumsum.gradient
def _cumsum_rule(
    op: Emit, grad: Tensor, x: Tensor, axis: Tensor | None, *, exclusive: bool, reverse: bool
) -> Tensor:
    return op("cumsum", grad, axis, exclusive=exclusive, reverse=not reverse)


@_declare_scan("cumprod", dtypes.NUMBERS, start=1)
def cumprod(x: Array, axis: int, xp: Any) -> Any:
    """The running product along `axis`. Integers wrap."""
    return xp.cumprod(x, axis, dtype=x.dtype)


@cumprod.gradient
def _cumprod_rule(
    op: Emit, grad: Tensor, x: Tensor, axis: Tensor | None, *, result: Tensor, **order: bool
) -> Tensor:
    """Returns the reversed running sum of `grad * result`, divided by x.

    That division fails where x is 0. Only the first zero of a scan can have a nonzero gradient,
    which is computed from a second product in which that zero is replaced by 1.
    """
    is_zero = op("equals", x, 0)
    count = op("cumsum", op("to_int64", is_zero), axis, reverse=order["reverse"])
    is_first_zero = is_zero & op("equals", count, 1)
    skipping = op("cumprod", op("select", is_first_zero, 1, x), axis, **order)
    sums, at_first_zero = (_cumsum_rule(op, grad * y, x, axis, **order) for y in (result, skipping))
    return op("select", is_first_zero, at_first_zero, op("divide_no_nan", sums, x))


@_declare_scan("cumlogsumexp", dtypes.FLOATS, start=-math.inf)
def cumlogsumexp(x: Array, axis: int, xp: Any) -> Any:
    """`log(cumsum(exp(x)))` along `axis`, without overflow or underflow."""
    totals = x.swapaxes(0, axis).copy()
    # A Brent-Kung scan, up a tree and then down: O(n) work in O(log n) array calls.
    spans = [2**level for level in range(len(totals).bit_length())]
    up, down = ([(span, first * span - 1) for span in spans] for first in (2, 3))
    for span, first in up + down[::-1]:
        later = totals[first :: 2 * span]
        later[...] = xp.logaddexp(later, totals[first - span :: 2 * span][: len(later)])
    return totals.swapaxes(0, axis)


@cumlogsumexp.gradient
def _cumlogsumexp_rule(
    op: Emit, grad: Tensor, x: Tensor, axis: Tensor | None, *, result: Tensor, **order: bool
) -> Tensor:
    """Returns `exp(x)` times the reversed running sum of `grad * exp(-result)`.

    The sum is taken in log space, so the positive and negative parts of `grad` go separately.
    """
    backwards = order | {"reverse": not order["reverse"]}

    def from_positive_part(part: Tensor) -> Tensor:
        logs = op("select", (part > 0) & (result > -math.inf), op("log", part) - result, -math.inf)
        return op("exp", op("cumlogsumexp", logs, axis, **backwards) + x)

    return from_positive_part(grad) - from_positive_part(-grad)


def _scan_over(
    op: Emit, name: str, arrays: list[Tensor], axis: Tensor, axes: tuple[int, ...]
) -> Any:
    """Calls a scan or its `_bp` op along the input `axis`, or else along the numbers `axes`.

    Several axes are scanned as one, in row-major order, and none stands for the whole array.
    """
    if axis is not None:
        if shapes.element_count(axis.shape) in (1, None):
            return op(name, *arrays, as_scalar(op, axis))
        axes = tuple(constant_values("axis", op("to_int64", axis)))
    if len(axes) < 2:
        return op(name, *arrays, *axes)
    if (rank := arrays[0].spec.rank) is None:
        raise InvalidValueError("the rank of x must be known to scan along several axes")
    scanned = sorted({shapes.normalize_axis(each, rank) for each in axes})
    order = [each for each in range(rank) if each not in scanned] + scanned
    moved = [op("transpose", each, order) for each in arrays]
    rows = [op("flatten_2d", each, axis=rank - len(scanned)) for each in moved]
    totals = op("reshapeas", op(name, *rows, 1), moved[0])
    return op("transpose", totals, [order.index(each) for each in range(rank)])


def _add_bp_and_numbered_forms(scan: Op) -> None:
    layout = ["exclusive", "reverse", "*axes"]

    @numbered_form(scan, i_args=layout)
    def forward(op: Emit, x: Tensor, axis: Tensor = None, *, axes: tuple[int, ...] = ()) -> Any:
        """Several axes are scanned as one, in row-major order."""
        return _scan_over(op, scan.name, [x], axis, axes)

    @numbered_form(derive_bp(scan), i_args=layout)
    def backward(
        op: Emit,
        x: Tensor,
        *inputs: Tensor,
        grad: Tensor = None,
        axis: Tensor = None,
        axes: tuple[int, ...] = (),
    ) -> Any:
        """The inputs are `x, grad` or `x, axis, grad`. The latter also gives ones like `axis`."""
        given, grad = split_off_grad(inputs, grad)
        if len(given) > 1:
            raise InvalidTypeError(f"takes at most 3 inputs, got {len(given) + 2}")
        x_grad = _scan_over(op, f"{scan.name}_bp", [x, grad], given[0] if given else axis, axes)
        return [x_grad, *(op("ones_as", each) for each in given)]


_add_bp_and_numbered_forms(cumsum)
_add_bp_and_numbered_forms(cumprod)
