"""Ops that are compositions of the basic convolutions."""

from sdops.core.errors import InvalidValueError
from sdops.core.spec import compatible, format_shape
from sdops.core.windows import Padding
from sdops.declarable._gradients import Emit, Tensor
from sdops.registry.annotations import IntValue, RealTensor
from sdops.registry.backward import derive_bp
from sdops.registry.composite import composite


@composite(synonyms=["sconv2d"])
def separable_conv(
    op: Emit,
    x: RealTensor,
    depthwise: RealTensor,
    pointwise: RealTensor | None = None,
    bias: RealTensor | None = None,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    channels_first: bool = False,
) -> Tensor:
    """`depthwise_conv` by the weights `depthwise`, then `conv` by `pointwise`, and then `bias`.

    `depthwise` is [kernel..., channels, multiplier], and `pointwise` is [1..., channels *
    multiplier, filters]. The strides, dilations and padding are those of the first step.
    """
    window = {"strides": strides, "dilations": dilations, "padding": padding, "pads": pads}
    if pointwise is None:
        return op("depthwise_conv", x, depthwise, bias, channels_first=channels_first, **window)
    kernel = (pointwise.shape or ())[:-2]
    if not compatible(kernel, (1,) * len(kernel)):
        raise InvalidValueError(f"pointwise must have a kernel of 1, got {format_shape(kernel)}")
    y = op("depthwise_conv", x, depthwise, channels_first=channels_first, **window)
    return op("conv", y, pointwise, bias, groups=1, channels_first=channels_first)


separable_conv_bp = derive_bp(separable_conv, synonyms=["sconv2d_bp"])


@composite(synonyms=["conv2d_input_bp", "deconv2d_tf"])
def conv_input_grad(
    op: Emit,
    shape: IntValue,
    weights: RealTensor,
    grad: RealTensor,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    channels_first: bool = False,
) -> Tensor:
    """The gradient of a `conv`'s input, which has this `shape`, from its output's gradient `grad`.

    It is `conv_transpose` with its inputs in another order.
    """
    window = {"strides": strides, "dilations": dilations, "padding": padding, "pads": pads}
    return op("conv_transpose", grad, weights, shape=shape, channels_first=channels_first, **window)
