"""Stable sorting along an axis."""

from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.spec import Spec
from sdops.declarable._gradients import Emit, Tensor
from sdops.registry.annotations import Input
from sdops.registry.catalog import argument_hints, batched, declare

_Ordered: TypeAlias = Annotated[Spec, Input(dtypes.BOOL + dtypes.REALS)]


@argument_hints(dim="use 'axis'")
@batched("axis")
@declare
def sort(x: _Ordered, *, axis: int = -1, descending: bool = False) -> Spec:
    """`x` in ascending or descending order along `axis`.

    In either direction, equal elements keep their order, and -0 equals 0. NaN is larger than every
    number, so it comes last, or first if `descending`.
    """
    if x.shape is not None:
        shapes.normalize_axis(axis, len(x.shape))
    return Spec(x.shape, x.dtype)


@argument_hints(dim="use 'axis'")
@batched("axis")
@declare
def argsort(x: _Ordered, *, axis: int = -1, descending: bool = False) -> Spec:
    """The indices along `axis` of the elements of `x`, in the order that `sort` gives them."""
    return Spec(sort.shape_function(x, axis=axis).shape, dtypes.INT64)


@sort.gradient
def _sort_rule(op: Emit, grad: Tensor, x: Tensor, *, axis: int, descending: bool) -> Any:
    order = op("argsort", x, axis=axis, descending=descending)
    return op("scatter_elements", op("zeros_as", x), order, grad, axis=axis)
