"""The `_bp` ops of the slices."""

from typing import Any

from sdops.core import shapes
from sdops.declarable._gradients import Emit, Tensor, require_grad_shape
from sdops.declarable._numbered import as_scalar, flattened, split_off_grad
from sdops.declarable.array.indexing import MASKS, equal_parts, slice_
from sdops.registry.annotations import FloatTensor, IntValueTensor
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import numbered_form
from sdops.registry.composite import composite


@numbered_form(derive_bp(slice_), i_args=["*bounds"])
def _slice_bp_by_number(
    op: Emit, x: Tensor, *inputs: Tensor, grad: Tensor = None, bounds: tuple[int, ...] = ()
) -> Any:
    """The inputs are `x, begin, size, grad`, or `x, grad` if `bounds` holds begin and then size."""
    given, grad = split_off_grad(inputs, grad)
    vectors = [flattened(op, each) for each in given]
    if bounds and not given:
        vectors = equal_parts(bounds[: x.spec.rank and 2 * x.spec.rank], 2)
    return op("slice_bp", x, *vectors, grad=grad)


@composite
def strided_slice_bp(
    op: Emit,
    x: FloatTensor,
    grad: FloatTensor,
    begin: IntValueTensor,
    end: IntValueTensor,
    strides: IntValueTensor | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    """The gradient of `strided_slice`: zeros like `x`, with `grad` in the part that was sliced."""
    values = begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask
    masks = dict(zip(MASKS, values, strict=True))
    require_grad_shape(grad.spec, op("strided_slice", x, begin, end, strides, **masks).shape)
    return op("strided_slice_update", op("zeros_as", x), grad, begin, end, strides, **masks)


@numbered_form(strided_slice_bp, i_args=[*MASKS, "*bounds"])
def _strided_slice_bp_by_number(
    op: Emit,
    x: Tensor,
    grad: Tensor,
    begin: Tensor = None,
    end: Tensor = None,
    strides: Tensor = None,
    *,
    bounds: tuple[int, ...] = (),
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    """`bounds` is as for `strided_slice`. `grad` is reshaped to fit, or repeated if a scalar."""
    values = begin_mask, ellipsis_mask, end_mask, new_axis_mask, shrink_axis_mask
    masks = dict(zip(MASKS, values, strict=True))
    vectors = [flattened(op, each) for each in (begin, end, strides)]
    if bounds and begin is None:
        vectors = equal_parts(bounds, 3)
    part = op("strided_slice", x, *vectors, **masks)
    if shapes.element_count(grad.shape) == 1:
        grad = op("broadcast_to", as_scalar(op, grad), op("shape_of", part))
    elif grad.shape != part.shape:
        grad = op("reshapeas", grad, part)
    return op("strided_slice_bp", x, grad, *vectors, **masks)
