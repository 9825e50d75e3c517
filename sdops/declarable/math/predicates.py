"""Tests of whole arrays and of scalars, and the selection of the elements that pass a test."""

from typing import Any, Literal, TypeAlias, get_args

from sdops.core import dtypes, shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import compatible, format_shape
from sdops.declarable._gradients import Emit, Tensor, flat, shaped_like
from sdops.declarable._numbered import as_scalar
from sdops.declarable.math.comparison import select_by_number
from sdops.registry.annotations import AnyTensor, MaskTensor, RealTensor
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite

_CLOSE = 1e-5
# In the order of libnd4j's codes.
_Test: TypeAlias = Literal[
    "close", "not_close", "less", "greater", "less_equal", "greater_equal", "abs_less",
    "abs_greater", "is_inf", "is_nan", "equals", "not_equals", "abs_greater_equal",
    "abs_less_equal", "is_finite", "not_is_finite",
]  # fmt: skip


def _declare_scalar_comparison(name: str, plain: str) -> None:
    @composite(name, doc=f"`{plain}(x, y)` as a scalar, for inputs that hold one element each.")
    def compare(op: Emit, x: RealTensor, y: RealTensor) -> Tensor:
        for label, each in (("x", x), ("y", y)):
            if shapes.element_count(each.shape) not in (None, 1):
                shown = format_shape(each.shape)
                raise InvalidValueError(f"{label} must hold one element, got shape {shown}")
        return op(plain, as_scalar(op, x), as_scalar(op, y))


_declare_scalar_comparison("eq_scalar", "equals")
_declare_scalar_comparison("neq_scalar", "not_equals")
_declare_scalar_comparison("lt_scalar", "less")
_declare_scalar_comparison("lte_scalar", "less_equal")
_declare_scalar_comparison("gt_scalar", "greater")
_declare_scalar_comparison("gte_scalar", "greater_equal")


@composite
def is_non_decreasing(op: Emit, x: RealTensor) -> Tensor:
    """Whether each element, in row-major order, is at least the one before."""
    x = flat(op, x)
    return op("reduce_all", x[:-1] <= x[1:])


@composite
def is_strictly_increasing(op: Emit, x: RealTensor) -> Tensor:
    """Whether each element, in row-major order, is greater than the one before."""
    x = flat(op, x)
    return op("reduce_all", x[:-1] < x[1:])


@composite
def is_numeric_tensor(op: Emit, x: AnyTensor) -> Tensor:
    """Whether `x` holds numbers, and not booleans or strings."""
    return op("identity", dtypes.name_of(x.dtype) in dtypes.NUMBERS)


def _passes(op: Emit, test: str, x: Tensor, y: Tensor) -> Tensor:
    if test.startswith("not_"):
        return ~_passes(op, test.removeprefix("not_"), x, y)
    if test.startswith("abs_"):
        return op(test.removeprefix("abs_"), abs(x), y)
    if test.startswith("is_"):
        return op(test, op("cast", x, dtype=dtypes.FLOAT64))
    if test == "close" and dtypes.is_float(x.dtype):
        return abs(x - y) <= _CLOSE
    return op("equals" if test == "close" else test, x, y)


@composite(outputs=("chosen", "count"), data_dependent=True)
def choose(op: Emit, x: RealTensor, y: RealTensor, *, test: _Test) -> tuple[Tensor, Tensor]:
    """The elements of `x` that pass `test` against `y`, in row-major order, and their number.

    `y` is broadcast to x's shape. "close" means within 1e-5, and "abs_" tests the magnitude of `x`.
    The tests for infinity and NaN ignore `y`.
    """
    passed = _passes(op, test, x, op("broadcast_to", y, op("shape_of", x)))
    chosen = op("gather_nd", flat(op, x), op("Where", flat(op, passed)))
    return chosen, op("size", chosen)


@numbered_form(choose, i_args=["mode"], t_args=["y"])
def _choose_by_number(op: Emit, x: Tensor, y: Tensor, *, mode: int) -> Any:
    """`mode` is the position of `test` among its choices. If `x` is one number, the two swap."""
    tests = get_args(_Test)
    if not 0 <= mode < len(tests):
        raise InvalidValueError(f"mode must be from 0 to {len(tests) - 1}, got {mode}")
    if shapes.element_count(x.shape) == 1 and shapes.element_count(y.shape) != 1:
        x, y = y, x
    return op("choose", flat(op, x), y if y.shape == () else flat(op, y), test=tests[mode])


@composite(outputs=("results",), data_dependent=True)
def where_np(
    op: Emit, condition: MaskTensor, x: AnyTensor | None = None, y: AnyTensor | None = None
) -> list[Tensor]:
    """For each axis, the positions at which `condition` holds, as NumPy's `nonzero` gives them.

    With `x` and `y` it is NumPy's `place` instead: a copy of `x` in which the elements where
    `condition` holds are replaced by those of `y` in turn, which repeat if they are too few.
    """
    if (x is None) != (y is None):
        raise InvalidTypeError("x and y are given together or not at all")
    if x is None:
        if condition.spec.rank is None:
            raise InvalidValueError("the rank of condition must be known")
        found = op("Where", condition)
        return [found[:, axis] for axis in range(condition.spec.rank)]
    shapes.merge("the shapes of condition and x", condition.shape, x.shape)
    positions = op("Where", flat(op, condition))
    turns = op("range", 0, op("size", positions)) % op("maximum", op("size", y), 1)
    placed = op("scatter_nd_update", flat(op, x), positions, op("gather", flat(op, y), turns))
    return [shaped_like(op, placed, x)]


@numbered_form(where_np)
def _where_np_by_number(op: Emit, condition: Tensor, x: Tensor = None, y: Tensor = None) -> Any:
    """A mask of rows chooses between `x` and `y`. One that is never true gives one empty output."""
    if x is not None and y is not None and not compatible(condition.shape, x.shape):
        return select_by_number(op, condition, x, y)
    results = op("where_np", condition, x, y)
    is_never_true = (
        x is None and condition.spec.value is not None and not condition.spec.value.any()
    )
    return results[0] if is_never_true and isinstance(results, tuple) else results
