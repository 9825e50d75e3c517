"""The numbered forms of pooling, and of the other ops that slide a window without weighting it."""

from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import constant_values
from sdops.declarable.nn import patches, pooling
from sdops.declarable.nn._numbered_windows import NumberedWindow, numbered_window_form
from sdops.registry.catalog import numbered_form
from sdops.registry.numbered import UNUSED
from sdops.registry.op import Op


def _pooled(op: Emit, declared: Op, window: NumberedWindow, x: Tensor, *grad: Tensor) -> Any:
    """Calls a pooling op, or its `_bp` op if there is a `grad`."""
    shapes.with_rank("x", x.spec, len(window.kernel) + 2)
    inputs = x, *grad, list(window.kernel), list(window.strides)
    return op(declared.name, *inputs, channels_first=window.channels_first, **window.placement())


def _declare_forms(
    forward: Op, backward: Op, rank: int, option: str, name: str | None = None
) -> None:
    """Declares the numbered forms of the synonyms `name` and `name_bp`, or else of all others.

    `option` is the argument that follows the padding mode.
    """
    then = option, "channels_last"

    @numbered_window_form(forward, rank, *([name] if name else []), then=then)
    def translation(op: Emit, x: Tensor, *, window: NumberedWindow) -> Tensor:
        """The channels are first by default. `padding_mode` is 0 for "valid" with the pads, and 1
        for "same".
        """
        return _pooled(op, forward, window, x)

    @numbered_window_form(backward, rank, *([f"{name}_bp"] if name else []), then=then)
    def backward_translation(op: Emit, x: Tensor, grad: Tensor, *, window: NumberedWindow) -> Any:
        """The numbers are those of the forward op."""
        return _pooled(op, backward, window, x, grad)


_declare_forms(pooling.max_pool, pooling.max_pool_bp, 2, UNUSED)
_declare_forms(pooling.max_pool, pooling.max_pool_bp, 3, UNUSED, "maxpool3dnew")
_declare_forms(pooling.avg_pool, pooling.avg_pool_bp, 2, "count_padding")
_declare_forms(pooling.avg_pool, pooling.avg_pool_bp, 3, "count_padding", "avgpool3dnew")
_declare_forms(pooling.pnorm_pool, pooling.pnorm_pool_bp, 2, "p")


@numbered_window_form(pooling.max_pool_with_argmax, 2, d_args=["index_dtype"])
def _max_pool_with_argmax(op: Emit, x: Tensor, *, window: NumberedWindow) -> Any:
    """The numbers are those of `maxpool2d`, and the channels are first."""
    return _pooled(op, pooling.max_pool_with_argmax, window, x)


@numbered_form(pooling.ismax, i_args=["*axes"])
def _ismax(op: Emit, x: Tensor, *, axes: tuple[int, ...] | None = None) -> Tensor:
    """A scalar gives 1, whatever the axes."""
    return op("ismax", x, axes=None if x.spec.rank == 0 else axes)


def _column_arguments(window: NumberedWindow) -> dict[str, Any]:
    """Returns the arguments of `im2col`, which starts at the given pads in either padding mode."""
    is_same = window.padding_mode > 0
    placement = window.padded_to_keep_size(window.pads) if is_same else window.placement()
    return {"strides": window.strides, **placement}


@numbered_window_form(patches.im2col, 2, t_args=["fill_value"])
def _im2col(op: Emit, x: Tensor, *, window: NumberedWindow) -> Tensor:
    """With `padding_mode` 1 there are ceil(size / stride) windows, which start at the pads."""
    return op("im2col", x, list(window.kernel), **_column_arguments(window))


@numbered_window_form(patches.im2col_bp, 2)
def _im2col_bp(op: Emit, x: Tensor, grad: Tensor, *, window: NumberedWindow) -> Tensor:
    """The numbers are those of `im2col`."""
    return op("im2col_bp", x, list(window.kernel), grad, **_column_arguments(window))


def _height_and_width(*names: str) -> list[str]:
    return [f"{name}_{axis}" for name in names for axis in ("height", "width")]


@numbered_form(patches.col2im, i_args=_height_and_width("stride", "pad", "image", "dilation"))
def _col2im(
    op: Emit,
    columns: Tensor,
    *,
    stride_height: int,
    stride_width: int,
    pad_height: int,
    pad_width: int,
    image_height: int,
    image_width: int,
    dilation_height: int,
    dilation_width: int,
) -> Tensor:
    """The pads are those at the top and left. The windows may reach any distance past the image."""
    size, strides = [image_height, image_width], (stride_height, stride_width)
    dilations, pads = (dilation_height, dilation_width), []
    shape = shapes.with_rank("columns", columns.spec, 6)
    for axis, before in enumerate((pad_height, pad_width)):
        kernel, count = shape[2 + axis], shape[4 + axis]
        if kernel is None or count is None:
            pads += [before, before]
        else:
            reach = (count - 1) * strides[axis] + (kernel - 1) * dilations[axis] + 1
            pads += [before, max(reach - before - size[axis], 0)]
    return op("col2im", columns, size, strides=strides, dilations=dilations, pads=pads)


@numbered_form(
    patches.extract_image_patches,
    i_args=[*_height_and_width("kernel", "stride", "dilation"), "same"],
)
def _extract_image_patches(
    op: Emit,
    x: Tensor,
    *,
    kernel_height: int,
    kernel_width: int,
    stride_height: int,
    stride_width: int,
    dilation_height: int,
    dilation_width: int,
    same: int,
) -> Tensor:
    """The padding is "same" or "valid"."""
    return op(
        "extract_image_patches",
        x,
        kernel=(kernel_height, kernel_width),
        strides=(stride_height, stride_width),
        dilations=(dilation_height, dilation_width),
        padding="same" if same else "valid",
    )


@numbered_form(patches.dilation2d, i_args=["same", "*rates_and_steps"])
def _dilation2d(
    op: Emit,
    x: Tensor,
    weights: Tensor,
    rates: Tensor = None,
    steps: Tensor = None,
    *,
    same: int,
    rates_and_steps: tuple[int, ...] = (),
) -> Tensor:
    """The dilations (`rates`) and the strides (`steps`) each have an entry for all four axes of
    `x`. They are two constant inputs, or else eight numbers.
    """
    if (rates is None) != (steps is None):
        raise InvalidTypeError("give both rates and steps, or neither")
    numbers = list(rates_and_steps[:8])
    if rates is not None:
        numbers = list(map(int, constant_values("rates", rates) + constant_values("steps", steps)))
    if len(numbers) != 8:
        raise InvalidValueError(f"there must be four rates and four steps, got {numbers}")
    padding = "same" if same == 1 else "valid"
    return op(
        "dilation2d", x, weights, dilations=numbers[1:3], strides=numbers[5:7], padding=padding
    )
