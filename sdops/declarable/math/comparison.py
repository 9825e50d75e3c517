"""Comparisons, boolean logic, checks of values, and elementwise selection by a condition."""

from typing import Annotated, Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import BOOL, FLOATS, REALS
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec
from sdops.declarable._checks import require_all
from sdops.declarable._cupy_workarounds import choose
from sdops.declarable._elementwise import binary, unary, widen
from sdops.declarable._gradients import Emit, Tensor, cast_like, passed_on
from sdops.declarable._numbered import constant_text, flattened
from sdops.registry.annotations import Float, Input, IntValue
from sdops.registry.catalog import batched, declare, numbered_form, traits
from sdops.registry.op import Op
from sdops.registry.traits import Trait


def _equality_spec(x: Shape, y: Shape, require_broadcast: bool) -> Spec:
    """Returns the output Spec of `equals` or `not_equals` for inputs of these shapes.

    Without `require_broadcast`, shapes that do not broadcast give a scalar. So the output's rank is
    unknown if an unknown size could make broadcasting fail.
    """
    if require_broadcast:
        return Spec(shapes.broadcast(x, y), "bool")
    try:
        shape = shapes.broadcast(x, y)
    except InvalidValueError:
        return Spec((), "bool")
    pairs = zip(reversed(x or ()), reversed(y or ()), strict=False)
    may_fail = any(None in pair and 1 not in pair for pair in pairs)
    return Spec(None if may_fail else shape, "bool")


@traits(Trait.ELEMENTWISE, Trait.STORAGE_DTYPES)
@batched()
@declare
def equals(x: Spec, y: Spec, *, require_broadcast: bool = True) -> Spec:
    """`x == y`. Without `require_broadcast`, shapes that do not broadcast give a single False."""
    return _equality_spec(x.shape, y.shape, require_broadcast)


@equals.body
def _equals(x: Array, y: Array, *, result: Spec, **_: bool) -> Any:
    return False if result.shape == () and (x.ndim or y.ndim) else x == y


@traits(Trait.ELEMENTWISE, Trait.STORAGE_DTYPES)
@batched()
@declare
def not_equals(x: Spec, y: Spec, *, require_broadcast: bool = True) -> Spec:
    """`x != y`. Without `require_broadcast`, shapes that do not broadcast give a single True."""
    return _equality_spec(x.shape, y.shape, require_broadcast)


@not_equals.body
def _not_equals(x: Array, y: Array, *, result: Spec, **_: bool) -> Any:
    return True if result.shape == () and (x.ndim or y.ndim) else x != y


@binary("less", REALS, gives="bool")
def less(x: Array, y: Array, xp: Any) -> Any:
    """`x < y`."""
    return x < y


@binary("less_equal", REALS, gives="bool")
def less_equal(x: Array, y: Array, xp: Any) -> Any:
    """`x <= y`."""
    return x <= y


@binary("greater", REALS, gives="bool")
def greater(x: Array, y: Array, xp: Any) -> Any:
    """`x > y`."""
    return x > y


@binary("greater_equal", REALS, gives="bool")
def greater_equal(x: Array, y: Array, xp: Any) -> Any:
    """`x >= y`."""
    return x >= y


@binary("boolean_and", BOOL)
def boolean_and(x: Array, y: Array, xp: Any) -> Any:
    """Whether both x and y are true."""
    return x & y


@binary("boolean_or", BOOL)
def boolean_or(x: Array, y: Array, xp: Any) -> Any:
    """Whether x or y is true."""
    return x | y


@binary("boolean_xor", BOOL)
def boolean_xor(x: Array, y: Array, xp: Any) -> Any:
    """Whether exactly one of x and y holds."""
    return x != y


def _declare_numbered_logic(logic: Op) -> None:
    @numbered_form(logic)
    def _(op: Emit, x: Tensor, y: Tensor) -> Any:
        """Any number but 0 is true, and the result has the dtype of `x`."""
        truth = op(logic.name, *(op("cast", each, dtype=bool) for each in (x, y)))
        return cast_like(op, truth, x)


for _logic in (boolean_and, boolean_or, boolean_xor):
    _declare_numbered_logic(_logic)


@unary("boolean_not", BOOL)
def boolean_not(x: Array, xp: Any) -> Any:
    """Whether x is false."""
    return ~x


@numbered_form(boolean_not)
def _not_by_number(op: Emit, x: Tensor, *unused: Tensor) -> Any:
    """Further inputs are ignored."""
    return op("boolean_not", x)


@unary("is_nan", FLOATS, gives="bool")
def is_nan(x: Array, xp: Any) -> Any:
    """Whether x is NaN."""
    return xp.isnan(x)


@traits(Trait.DTYPE_SENSITIVE)
@unary("is_inf", FLOATS, gives="bool")
def is_inf(x: Array, xp: Any) -> Any:
    """Whether x is infinite, of either sign."""
    return xp.isinf(x)


@traits(Trait.DTYPE_SENSITIVE)
@unary("is_finite", FLOATS, gives="bool")
def is_finite(x: Array, xp: Any) -> Any:
    """Whether x is neither infinite nor NaN."""
    return xp.isfinite(x)


@traits(Trait.DTYPE_SENSITIVE)
@declare
def check_numerics(x: Float, *, message: str = "") -> Spec:
    """`x` unchanged. If x has NaN or inf, it raises an error that begins with `message`."""
    return x


@numbered_form(check_numerics)
def _check_numerics_by_number(op: Emit, x: Tensor, text: Tensor = None) -> Any:
    """The message may be a second input."""
    return op("check_numerics", x, message=constant_text("text", text))


@check_numerics.check
def _require_finite(x: Array, *, message: str, xp: Any) -> None:
    try:
        require_all(xp, "x", x, xp.isfinite(widen(x)), "finite")
    except InvalidValueError as error:
        raise (error.within(message) if message else error) from None


@declare
def check_among(x: IntValue, *, allowed: tuple[int, ...], message: str = "") -> Spec:
    """The scalar `x` unchanged, after checking that it is in `allowed`.

    Any other value raises an error that begins with `message`.
    """
    value = shapes.scalar_value("x", x)
    if value is not None and value not in allowed:
        error = InvalidValueError(f"x must be among {list(allowed)}, got {value}")
        raise error.within(message) if message else error
    return Spec((), x.dtype, x.value)


@check_among.body
@check_numerics.body
def _return_input(x: Array, **_: Any) -> Array:
    return x


check_numerics.gradient(passed_on)


@traits(Trait.ELEMENTWISE, Trait.STORAGE_DTYPES)
@batched(unless="by_rows")
@declare
def select(
    condition: Annotated[Spec, Input(BOOL, group=None)], x: Spec, y: Spec, *, by_rows: bool = False
) -> Spec:
    """`x` where `condition` holds, and `y` elsewhere. All three broadcast.

    With `by_rows` nothing broadcasts: x and y have one shape, and `condition` has the shape of
    their leading axes, so that a vector chooses whole rows.
    """
    if not by_rows:
        return Spec(shapes.broadcast(condition.shape, shapes.broadcast(x.shape, y.shape)), x.dtype)
    shape = shapes.merge("the shapes of x and y", x.shape, y.shape)
    if shape is not None and condition.shape is not None:
        leading = shape[: len(condition.shape)]
        shapes.merge("the shapes of condition and of x's leading axes", condition.shape, leading)
    return Spec(shape, x.dtype)


@numbered_form(select)
def select_by_number(
    op: Emit, condition: Tensor, x: Tensor, y: Tensor, *, by_rows: bool | None = None
) -> Any:
    """A mask with an element for each row of `x` and `y`, in any shape, chooses whole rows."""
    if by_rows is None and x.shape and x.shape == y.shape != condition.shape:
        count = shapes.element_count(condition.shape)
        is_unsure = None in (count, x.shape[0])
        if condition.spec.rank == 1 if is_unsure else count == x.shape[0]:
            condition, by_rows = flattened(op, condition), True
    return op("select", condition, x, y, by_rows=by_rows)


@select.body
def _select(condition: Array, x: Array, y: Array, *, by_rows: bool, xp: Any) -> Any:
    if by_rows:
        condition = condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim))
    return choose(xp, condition, x, y)


@select.gradient
def _select_rule(
    op: Emit, grad: Tensor, condition: Tensor, *branches: Tensor, by_rows: bool
) -> Any:
    zeros = op("zeros_as", grad) if by_rows else 0
    orders = (grad, zeros), (zeros, grad)
    branch_grads = (op("select", condition, *pair, by_rows=by_rows) for pair in orders)
    return None, *(op("sum_as", *pair) for pair in zip(branch_grads, branches, strict=True))
