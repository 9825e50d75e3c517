"""The numbered forms of the convolutions, with libnd4j's layouts of weights and padding modes."""

from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidValueError
from sdops.core.spec import compatible, format_shape
from sdops.declarable._gradients import Emit, Tensor, shaped_like
from sdops.declarable._numbered import flattened
from sdops.declarable.nn import convolution, convolution_variants
from sdops.declarable.nn._numbered_windows import (
    NumberedWindow,
    is_channels_first,
    numbered_window_form,
)
from sdops.registry.catalog import numbered_form
from sdops.registry.op import Op
from sdops.registry.outputs import unpack

_LAYOUTS = ("channels_last", "weights_format")


def _weights_axes(rank: int, weights_format: int) -> list[int]:
    """Returns the permutation that takes weights in this format to [kernel..., a, b].

    `rank` is the number of spatial axes. Format 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
    """
    if weights_format not in (0, 1, 2):
        raise InvalidValueError(f"weights_format must be 0, 1 or 2, got {weights_format}")
    axes = list(range(rank + 2))
    return [axes, [*axes[2:], 1, 0], [*axes[1:], 0]][weights_format]


def _named_weights(op: Emit, weights: Tensor, kernel: tuple[int, ...], weights_format: int) -> Any:
    """Returns the weights as the named ops take them, and checks the positive `kernel` sizes."""
    axes = _weights_axes(len(kernel), weights_format)
    shape = shapes.with_rank("weights", weights.spec, len(axes))
    found = tuple(shape[axis] for axis in axes[:-2])
    if not compatible(found, tuple(size if size > 0 else None for size in kernel)):
        raise InvalidValueError(
            f"the kernel is {list(kernel)}, but weights {format_shape(shape)} in format "
            f"{weights_format} have {format_shape(found)}"
        )
    return op("transpose", weights, axes) if weights_format else weights


def _in_format(op: Emit, weights: Tensor, rank: int, weights_format: int) -> Any:
    """The inverse of `_named_weights`."""
    axes = _weights_axes(rank, weights_format)
    inverse = list(map(axes.index, sorted(axes)))
    return op("transpose", weights, inverse) if weights_format else weights


def _arguments(window: NumberedWindow, weights: Tensor, *, is_transposed: bool = False) -> Any:
    """Returns the named arguments of a convolution by `weights` [kernel..., a, b]."""
    if window.padding_mode == 2 and min(window.kernel) < 1:
        kernel: Any = (weights.shape or (None,))[: len(window.kernel)]
        if None in kernel:
            raise InvalidValueError("causal padding needs the size of the kernel")
        window = window._replace(kernel=kernel)
    placement = window.placement(may_be_causal=not is_transposed)
    return {"strides": window.strides, "channels_first": window.channels_first, **placement}


def _declare_forms(forward: Op, backward: Op, rank: int, name: str | None = None) -> None:
    """Declares the numbered forms of the synonyms `name` and `name_bp`, or else of all others."""
    is_transposed = forward is convolution.conv_transpose

    @numbered_window_form(forward, rank, *([name] if name else []), then=_LAYOUTS)
    def translation(
        op: Emit,
        x: Tensor,
        weights: Tensor,
        bias: Tensor = None,
        *,
        window: NumberedWindow,
        weights_format: int = 0,
    ) -> Tensor:
        """The channels are first by default. `padding_mode` is 0 for "valid" with the pads, 1 for
        "same", and 2 for causal unless the convolution is transposed. For weights [kernel..., a,
        b], `weights_format` 1 is [b, a, kernel...], and 2 is [b, kernel..., a].
        """
        weights = _named_weights(op, weights, window.kernel, weights_format)
        arguments = _arguments(window, weights, is_transposed=is_transposed)
        return op(forward.name, x, weights, flattened(op, bias), **arguments)

    @numbered_window_form(backward, rank, *([f"{name}_bp"] if name else []), then=_LAYOUTS)
    def backward_translation(
        op: Emit,
        x: Tensor,
        weights: Tensor,
        bias: Tensor = None,
        grad: Tensor = None,
        *,
        window: NumberedWindow,
        weights_format: int = 0,
    ) -> list[Tensor]:
        """The numbers are those of the forward op. `grad` is the last input, with a bias or not."""
        if grad is None:
            bias, grad = None, bias
        weights = _named_weights(op, weights, window.kernel, weights_format)
        arguments = _arguments(window, weights, is_transposed=is_transposed)
        found = op(backward.name, x, weights, grad, flattened(op, bias), **arguments)
        return _gradients_as_given(op, found, bias, rank, weights_format)


def _gradients_as_given(
    op: Emit, found: Any, bias: Tensor, rank: int, weights_format: int
) -> list[Tensor]:
    """Returns the gradients of x, of each array of weights and of any bias, in libnd4j's shapes."""
    by_x, *by_weights = unpack(found)
    by_bias = [] if bias is None else [shaped_like(op, by_weights.pop(), bias)]
    return [by_x, *(_in_format(op, each, rank, weights_format) for each in by_weights), *by_bias]


_declare_forms(convolution.conv, convolution.conv_bp, 2)
_declare_forms(convolution.conv, convolution.conv_bp, 1, "conv1d")
_declare_forms(convolution.conv, convolution.conv_bp, 3, "conv3dnew")
_declare_forms(convolution.depthwise_conv, convolution.depthwise_conv_bp, 2)
_declare_forms(convolution.conv_transpose, convolution.conv_transpose_bp, 2)
_declare_forms(convolution.conv_transpose, convolution.conv_transpose_bp, 3, "deconv3d")


@numbered_form(convolution.conv, "pointwise_conv2d", i_args=_LAYOUTS)
def _pointwise_conv(
    op: Emit,
    x: Tensor,
    weights: Tensor,
    bias: Tensor = None,
    *,
    channels_last: int | None = None,
    weights_format: int = 0,
    channels_first: bool | None = None,
) -> Tensor:
    """The kernel is 1 by 1, and the channels are first by default."""
    inputs = x, _named_weights(op, weights, (1, 1), weights_format), flattened(op, bias)
    return op("conv", *inputs, channels_first=is_channels_first(channels_last, channels_first))


@numbered_window_form(convolution_variants.conv_input_grad, 2, then=_LAYOUTS)
def _conv_input_grad(
    op: Emit,
    shape: Tensor,
    weights: Tensor,
    grad: Tensor,
    *,
    window: NumberedWindow,
    weights_format: int = 0,
) -> Tensor:
    """The numbers are those of `conv2d`."""
    weights = _named_weights(op, weights, window.kernel, weights_format)
    return op("conv_input_grad", flattened(op, shape), weights, grad, **_arguments(window, weights))


def _separable_operands(
    op: Emit, depthwise: Tensor, pointwise: Tensor, bias: Tensor, kernel: Any, weights_format: int
) -> tuple[Any, Any, Any]:
    """Returns the weights as the named op takes them, and the bias, wherever it was given."""
    if bias is None and pointwise is not None and pointwise.spec.rank in (0, 1, 2):
        pointwise, bias = None, pointwise
    if pointwise is not None:
        pointwise = _named_weights(op, pointwise, (1, 1), weights_format)
    return _named_weights(op, depthwise, kernel, weights_format), pointwise, bias


@numbered_window_form(convolution_variants.separable_conv, 2, then=_LAYOUTS)
def _separable_conv(
    op: Emit,
    x: Tensor,
    depthwise: Tensor,
    pointwise: Tensor = None,
    bias: Tensor = None,
    *,
    window: NumberedWindow,
    weights_format: int = 0,
) -> Tensor:
    """The numbers are those of `conv2d`. A third and last input of rank 1 or 2 is the bias."""
    *weights, bias = _separable_operands(
        op, depthwise, pointwise, bias, window.kernel, weights_format
    )
    return op("separable_conv", x, *weights, flattened(op, bias), **_arguments(window, weights[0]))


@numbered_window_form(convolution_variants.separable_conv_bp, 2, then=_LAYOUTS)
def _separable_conv_bp(
    op: Emit,
    x: Tensor,
    grad: Tensor,
    depthwise: Tensor,
    pointwise: Tensor = None,
    bias: Tensor = None,
    *,
    window: NumberedWindow,
    weights_format: int = 0,
) -> list[Tensor]:
    """The numbers and the optional inputs are those of `sconv2d`, and `grad` comes second."""
    depthwise, pointwise, bias = _separable_operands(
        op, depthwise, pointwise, bias, window.kernel, weights_format
    )
    inputs = x, depthwise, grad, pointwise, flattened(op, bias)
    found = op("separable_conv_bp", *inputs, **_arguments(window, depthwise))
    return _gradients_as_given(op, found, bias, 2, weights_format)
