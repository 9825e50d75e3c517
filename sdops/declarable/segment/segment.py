"""Segment reductions: row k of the result reduces the rows of `data` whose id is k."""

from typing import Annotated, Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec, compatible, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._gradients import Emit, Rule, Tensor
from sdops.declarable._numbered import first_element, flattened
from sdops.registry.annotations import Float, Indices, Input, IntValue, Real
from sdops.registry.catalog import declare, numbered_form, traits
from sdops.registry.op import Op
from sdops.registry.traits import Trait

_GRADIENT_OUTPUTS = ("data_grad", "ids")
_LIBND4J_REDUCTIONS = ("sum", "mean", "sqrt_n", "prod", "max", "min")


def _result_spec(count: Size, data: Spec, ids: Shape) -> Spec:
    """Check that the shape of `data` starts with the shape `ids`, and replace that by `count`."""
    if data.shape is None or ids is None:
        return Spec(None, data.dtype)
    if not compatible(data.shape[: len(ids)], ids):
        raise InvalidValueError(
            f"the shape of ids, {format_shape(ids)}, must be the start of the shape of data, "
            f"{format_shape(data.shape)}"
        )
    return Spec((count, *data.shape[len(ids) :]), data.dtype)


def _sorted_result(data: Spec, ids: Spec) -> Spec:
    """Returns the Spec of a reduction by sorted ids, whose last id sets the number of segments."""
    (length,) = shapes.with_rank("ids", ids, 1)
    count: Size = 0 if length == 0 else None
    if length and ids.value is not None:
        # A negative last id is an error, but the value check is what reports it.
        last = int(ids.value.item(-1))
        count = last + 1 if last >= 0 else 0
    return _result_spec(count, data, (length,))


def _unsorted_result(data: Spec, ids: Spec, num_segments: Spec | None) -> Spec:
    """Returns the Spec of a reduction by unsorted ids, which has `num_segments` rows."""
    count = None if num_segments is None else shapes.size_value("num_segments", num_segments)
    return _result_spec(count, data, ids.shape)


def _backward_specs(data: Spec, ids: Spec, grad: Spec, forward: Spec) -> tuple[Spec, Spec]:
    """Check `grad` against the forward result's Spec, and return a `_bp` op's output Specs."""
    shapes.require_min_rank("grad", grad, 1)
    # Compare the shape of a row first, since on a GPU the number of sorted segments is unknown.
    for known in (forward.shape and (None, *forward.shape[1:]), forward.shape):
        shapes.merge("the shapes of grad and of the forward result", grad.shape, known)
    return data, ids


def _check_sorted(data: Array, ids: Array, *rest: Array, xp: Any) -> None:
    """Raise if `ids` has a negative entry or ever decreases."""
    require_all(xp, "ids", ids, ids >= 0, "0 or more")
    falls = ids[1:] < ids[:-1]
    if falls.any():
        at = int(xp.argmax(falls)) + 1
        raise InvalidValueError(
            f"ids must not decrease, got {ids[at]} after {ids[at - 1]} at ids[{at}]"
        )


def _check_unsorted(data: Array, ids: Array, num_segments: Array | int, *, xp: Any) -> None:
    """Raise if an id is `num_segments` or more. Negative ids are allowed, and drop their rows."""
    count = int(num_segments)
    require_all(xp, "ids", ids, ids < count, f"less than num_segments, {count}")


def _check_unsorted_gradient(data: Array, ids: Array, grad: Array, *rest: Any, xp: Any) -> None:
    _check_unsorted(data, ids, len(grad), xp=xp)


def _make_gradient_rule(name: str) -> Rule:
    """Returns the gradient rule of the op `name`, which calls the op `{name}_bp`."""

    def rule(op: Emit, grad: Tensor, data: Tensor, ids: Tensor, *num_segments: Tensor) -> Tensor:
        return op(f"{name}_bp", data, ids, grad, *num_segments)[0]

    return rule


def _ids_by_number(op: Emit, data: Tensor, ids: Tensor) -> Tensor:
    """Returns `ids` as a vector if it is a row or a column with an id for each row of `data`."""
    if data.shape and ids.shape in ((1, data.shape[0]), (data.shape[0], 1)):
        return flattened(op, ids)
    return ids


def _add_sorted_numbered_forms(forward: Op, backward: Op) -> None:
    @numbered_form(forward)
    def forward_by_number(op: Emit, data: Tensor, ids: Tensor) -> Any:
        """The ids may be a row or a column."""
        return op(forward.name, data, _ids_by_number(op, data, ids))

    @numbered_form(backward)
    def backward_by_number(op: Emit, data: Tensor, ids: Tensor, grad: Tensor) -> Any:
        """The ids may be a row or a column, and in any order, as for the unsorted op."""
        return _backward_by_number(op, f"unsorted_{backward.name}", data, ids, grad)


def _add_unsorted_numbered_forms(forward: Op, backward: Op) -> None:
    @numbered_form(forward, i_args=["num_segments"])
    def forward_by_number(op: Emit, data: Tensor, ids: Tensor, num_segments: Tensor) -> Any:
        """The ids may be a row or a column."""
        count = first_element(op, num_segments)
        return op(forward.name, data, _ids_by_number(op, data, ids), count)

    @numbered_form(backward, i_args=["num_segments"])
    def backward_by_number(
        op: Emit, data: Tensor, ids: Tensor, grad: Tensor, num_segments: Tensor = None
    ) -> Any:
        """The ids may be a row or a column."""
        count = first_element(op, num_segments)
        return _backward_by_number(op, backward.name, data, ids, grad, count)


def _backward_by_number(op: Emit, name: str, data: Tensor, ids: Tensor, *rest: Tensor) -> Any:
    """Calls the `_bp` op `name`, and returns the gradient and the ids as they were given."""
    return op(name, data, _ids_by_number(op, data, ids), *rest)[0], ids


def _declare_sorted(
    reduction: str, value: str, empty: str, gradient: str, allowed: tuple[str, ...] = dtypes.REALS
) -> None:
    """Declare `segment_{reduction}` and its `_bp` op.

    `value`, `empty` and `gradient` are phrases for their docs: what the op computes, what an empty
    segment gives, and the gradient that each row gets.
    """
    name = f"segment_{reduction}"
    data_rules = Input(allowed)
    doc = (
        f"The {value} of the rows of `data` that share an id.\n\n"
        "`ids` are 0 or more and never decrease; the last one sets the number of segments. "
        f"An empty segment gives {empty}."
    )

    @traits(Trait.SEGMENTED)
    @declare(name, doc=doc, data_dependent=True)
    def forward(data: Annotated[Spec, data_rules], ids: Indices) -> Spec:
        return _sorted_result(data, ids)

    @declare(f"{name}_bp", doc=_gradient_doc(name, gradient), outputs=_GRADIENT_OUTPUTS)
    def backward(data: Float, ids: Indices, grad: Float) -> tuple[Spec, Spec]:
        return _backward_specs(data, ids, grad, _sorted_result(data, ids))

    forward.gradient(_make_gradient_rule(name))
    forward.check(_check_sorted)
    backward.check(_check_sorted)
    if reduction in _LIBND4J_REDUCTIONS:
        _add_sorted_numbered_forms(forward, backward)


def _declare_unsorted(
    reduction: str, value: str, empty: str, gradient: str, allowed: tuple[str, ...] = dtypes.REALS
) -> None:
    """Declare `unsorted_segment_{reduction}` and its `_bp` op.

    The parameters are as for `_declare_sorted`.
    """
    name = f"unsorted_segment_{reduction}"
    data_rules = Input(allowed)
    doc = (
        f"The {value} of the rows of `data` that share an id, in any order.\n\n"
        "`ids` has the shape of the leading axes of `data`. A negative id drops its row; an id of "
        f"`num_segments` or more is an error. An empty segment gives {empty}."
    )

    @traits(Trait.SEGMENTED)
    @declare(name, doc=doc, i_args=["num_segments"])
    def forward(data: Annotated[Spec, data_rules], ids: Indices, num_segments: IntValue) -> Spec:
        return _unsorted_result(data, ids, num_segments)

    @declare(
        f"{name}_bp",
        doc=_gradient_doc(name, gradient) + " `num_segments` defaults to the length of `grad`.",
        outputs=_GRADIENT_OUTPUTS,
        i_args=["num_segments"],
    )
    def backward(
        data: Float,
        ids: Indices,
        grad: Float,
        num_segments: IntValue | None = None,
    ) -> tuple[Spec, Spec]:
        return _backward_specs(data, ids, grad, _unsorted_result(data, ids, num_segments))

    forward.gradient(_make_gradient_rule(name))
    forward.check(_check_unsorted)
    backward.check(_check_unsorted_gradient)
    if reduction in _LIBND4J_REDUCTIONS:
        _add_unsorted_numbered_forms(forward, backward)
    if reduction in ("max", "min"):  # An empty segment gives the end of the dtype's range.
        forward.traits |= Trait.DTYPE_SENSITIVE


def _gradient_doc(name: str, gradient: str) -> str:
    """Returns the docs of the op `{name}_bp`."""
    return (
        f"The gradient of `{name}` with respect to `data`, and a copy of `ids`.\n\n"
        f"Each of the n rows in segment k gets {gradient}."
    )


_EXTREME_GRAD_DOC = "an even share of `grad[k]` where it ties for the extreme, and 0 elsewhere"
_PRODUCT_GRAD_DOC = "`grad[k]` times the product of the other rows"

_declare_sorted("sum", "sum", "0", "`grad[k]`")
_declare_sorted("mean", "mean", "0, and an integer mean is truncated", "`grad[k] / n`")
_declare_sorted("prod", "product", "1", _PRODUCT_GRAD_DOC)
_declare_sorted("max", "maximum", "0, and NaN propagates", _EXTREME_GRAD_DOC)
_declare_sorted("min", "minimum", "0, and NaN propagates", _EXTREME_GRAD_DOC)

_declare_unsorted("sum", "sum", "0", "`grad[k]`")
_declare_unsorted("mean", "mean", "0", "`grad[k] / n`", dtypes.FLOATS)
_declare_unsorted(
    "sqrt_n",
    "sum, divided by the square root of the row count,",
    "0",
    "`grad[k] / sqrt(n)`",
    dtypes.FLOATS,
)
_declare_unsorted("prod", "product", "1", _PRODUCT_GRAD_DOC)
_declare_unsorted(
    "max", "maximum", "the lowest finite value, and NaN propagates", _EXTREME_GRAD_DOC
)
_declare_unsorted(
    "min", "minimum", "the highest finite value, and NaN propagates", _EXTREME_GRAD_DOC
)

_SORTED_IDS_DOC = "`ids` are 0 or more and never decrease."
_UNSORTED_IDS_DOC = (
    "`ids` has the shape of the leading axes of `data`, and is in any order. A negative id drops "
    "its row; an id of `num_segments` or more is an error."
)

_LOGSUMEXP_DOC = "log of the summed exponentials"
_LOGSUMEXP_GRAD_DOC = "`grad[k]` times its softmax within the segment"
_declare_sorted("logsumexp", _LOGSUMEXP_DOC, "-inf", _LOGSUMEXP_GRAD_DOC, dtypes.FLOATS)
_declare_unsorted("logsumexp", _LOGSUMEXP_DOC, "-inf", _LOGSUMEXP_GRAD_DOC, dtypes.FLOATS)


def _declare_arg_reduction(reduction: str, extreme: str) -> None:
    """Declare the sorted and unsorted segment ops for `reduction`, "argmax" or "argmin"."""
    doc = (
        f"For each element of a segment, which row of `data` holds the {extreme}, as int64.\n\n"
        "The first wins a tie, NaN beats every number, and an empty segment gives -1. "
    )

    @traits(Trait.SEGMENTED)
    @declare(f"segment_{reduction}", doc=doc + _SORTED_IDS_DOC, data_dependent=True)
    def by_sorted_ids(data: Real, ids: Indices) -> Spec:
        return Spec(_sorted_result(data, ids).shape, dtypes.INT64)

    doc += f"{_UNSORTED_IDS_DOC} Rows are numbered in the row-major order of `ids`."

    @traits(Trait.SEGMENTED)
    @declare(f"unsorted_segment_{reduction}", doc=doc, i_args=["num_segments"])
    def by_any_ids(data: Real, ids: Indices, num_segments: IntValue) -> Spec:
        return Spec(_unsorted_result(data, ids, num_segments).shape, dtypes.INT64)

    by_sorted_ids.check(_check_sorted)
    by_any_ids.check(_check_unsorted)


_declare_arg_reduction("argmax", "maximum")
_declare_arg_reduction("argmin", "minimum")

_SOFTMAX_DOC = (
    "The softmax of `data` among the rows that share an id, in the shape of `data`.\n\n"
    "-inf gives 0, even in a segment of nothing else. NaN or +inf makes its whole segment NaN. "
)
_SOFTMAX_GRADIENT_DOC = (
    "The gradient of `{}` with respect to `data`, and a copy of `ids`.\n\n"
    "With y as the softmax, it is `y * (grad - s)`, where s sums `y * grad` over the row's segment."
)


def _softmax_backward_specs(forward: Spec, ids: Spec, grad: Spec) -> tuple[Spec, Spec]:
    """Check that `grad` has the softmax's shape, and return its `_bp` op's output Specs."""
    shape = shapes.merge("the shapes of grad and of data", grad.shape, forward.shape)
    return Spec(shape, forward.dtype), ids


@traits(Trait.SEGMENTED)
@declare(doc=_SOFTMAX_DOC + _SORTED_IDS_DOC)
def segment_softmax(data: Float, ids: Indices) -> Spec:
    _sorted_result(data, ids)
    return data


@declare(doc=_SOFTMAX_GRADIENT_DOC.format("segment_softmax"), outputs=_GRADIENT_OUTPUTS)
def segment_softmax_bp(data: Float, ids: Indices, grad: Float) -> tuple[Spec, Spec]:
    _sorted_result(data, ids)
    return _softmax_backward_specs(data, ids, grad)


@traits(Trait.SEGMENTED)
@declare(doc=f"{_SOFTMAX_DOC}{_UNSORTED_IDS_DOC} A dropped row gives 0.", i_args=["num_segments"])
def unsorted_segment_softmax(data: Float, ids: Indices, num_segments: IntValue) -> Spec:
    _unsorted_result(data, ids, num_segments)
    return data


@declare(
    doc=_SOFTMAX_GRADIENT_DOC.format("unsorted_segment_softmax")
    + " Without `num_segments`, no id is too high.",
    outputs=_GRADIENT_OUTPUTS,
    i_args=["num_segments"],
)
def unsorted_segment_softmax_bp(
    data: Float, ids: Indices, grad: Float, num_segments: IntValue | None = None
) -> tuple[Spec, Spec]:
    _unsorted_result(data, ids, num_segments)
    return _softmax_backward_specs(data, ids, grad)


segment_softmax.gradient(_make_gradient_rule("segment_softmax"))
unsorted_segment_softmax.gradient(_make_gradient_rule("unsorted_segment_softmax"))
segment_softmax.check(_check_sorted)
segment_softmax_bp.check(_check_sorted)
unsorted_segment_softmax.check(_check_unsorted)


@unsorted_segment_softmax_bp.check
def _check_softmax_gradient(
    data: Array, ids: Array, grad: Array, num_segments: Array | None, *, xp: Any
) -> None:
    if num_segments is not None:
        _check_unsorted(data, ids, num_segments, xp=xp)
