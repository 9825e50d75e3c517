"""What the reductions share: their output shapes, and how libnd4j reads their numbered calls."""

import math
from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import constant_values
from sdops.declarable._operands import distinct_axes
from sdops.registry.catalog import numbered_form
from sdops.registry.op import Op

AXES_DOC = (
    "`axes` is one axis or several: by default all, and none if it is empty. With `keep_dims` they "
    "stay, with size 1."
)
# libnd4j's name for all axes.
_ALL_AXES = [2**31 - 1]


def reduced_shape(shape: Shape, axes: Spec | None, keep_dims: bool) -> Shape:
    """Returns a reduction's output shape, as far as `shape` and `axes` are known."""
    if shape is None:
        return () if axes is None and not keep_dims else None
    if axes is None:
        reduced = tuple(range(len(shape)))
    elif axes.value is not None and axes.shape == ():
        reduced = (shapes.normalize_axis(axes.value.item(), len(shape)),)
    elif axes.value is not None:
        reduced = distinct_axes("axes", axes.value.ravel().tolist(), len(shape))
    elif keep_dims:
        return tuple(1 if size == 1 else None for size in shape)
    else:
        count = shapes.element_count(axes.shape)
        shapes.require_few_axes("axes", count)
        return None if count is None else (None,) * (len(shape) - count)
    for axis in sorted(reduced, reverse=True) if len(reduced) > 1 else reduced:
        shape = shape[:axis] + (1,) * keep_dims + shape[axis + 1 :]
    return shape


def numbered_axes(op: Emit, x: Tensor, axes: Tensor | None) -> Any:
    """Returns a numbered call's axes without repeats, or None for all, which no axes stand for."""
    if axes is None or shapes.element_count(axes.shape) == 0:
        return None
    if axes.spec.value is None:
        return op("cast", axes, dtype="int64")
    listed = op("cast", axes, dtype="int64").spec.value.ravel().tolist()
    if listed == _ALL_AXES:
        return None
    rank = x.spec.rank
    return listed if rank is None else sorted({shapes.normalize_axis(y, rank) for y in listed})


def declare_numbered_reduction(forward: Op, backward: Op | None = None, *flags: str) -> None:
    """Declares the numbered form of a reduction and of its `_bp` op.

    `flags` are the boolean arguments after `keep_dims`. libnd4j takes them all as floats too.
    """
    listed = ["keep_dims", *flags]
    layout = {"i_args": ["*axes"], "t_args": listed, "b_args": listed}

    @numbered_form(forward, **layout)
    def _(op: Emit, x: Tensor, axes: Tensor = None) -> Any:
        """No axes stand for all."""
        return op(forward.name, x, numbered_axes(op, x, axes))

    if backward is not None:

        @numbered_form(backward, **layout)
        def _(op: Emit, x: Tensor, grad: Tensor, axes: Tensor = None, *, keep_dims: Any = 0) -> Any:
            """No axes stand for all. `grad` has the forward result's size, in any shape."""
            return op(backward.name, x, *fitted(op, x, grad, axes, keep_dims), keep_dims=keep_dims)


def fitted(op: Emit, x: Tensor, grad: Tensor, axes: Tensor | None, keep_dims: bool) -> Any:
    """Returns the `grad` and `axes` of a named `_bp` call, given those of a numbered one."""
    # libnd4j takes a single gradient for that of the whole array, whatever the axes.
    axes = None if shapes.element_count(grad.shape) == 1 else numbered_axes(op, x, axes)
    known = None if axes is None else op("identity", axes).spec
    shape = reduced_shape(x.shape, known, keep_dims)
    count = shapes.element_count(shape)
    can_reshape = count is not None and count == shapes.element_count(grad.shape)
    return op("reshape", grad, shape) if can_reshape and shape != grad.shape else grad, axes


def declare_numbered_arg_reduction(reduction: Op) -> None:
    """Declares the numbered form of `argmax` or its like."""

    @numbered_form(reduction, i_args=["*axis"], b_args=["keep_dims"], d_args=["dtype"])
    def _(op: Emit, x: Tensor, axis: Tensor = None, *, keep_dims: bool = False) -> Any:
        """Positions along several axes are counted in row-major order. No axes stand for all."""
        axes = numbered_axes(op, x, axis)
        if axes is None:
            return op(reduction.name, x)
        if shapes.element_count(axis.shape) == 1:
            along = op("reshape", axes, [])
            found = op(reduction.name, x, along)
            return op("expand_dims", found, along) if keep_dims else found
        axes = constant_values("axis", op("identity", axes))
        if x.shape is None or None in (sizes := [x.shape[each] for each in axes]):
            raise InvalidValueError(f"the sizes along axes {axes} must be known, got {x.spec}")
        others = [each for each in range(len(x.shape)) if each not in axes]
        moved = op("transpose", x, others + axes)
        rows = op("concat", op("shape_of", moved)[: len(others)], [math.prod(sizes)])
        found = op(reduction.name, op("reshape", moved, rows), -1)
        for each in axes if keep_dims else ():
            found = op("expand_dims", found, each)
        return found
