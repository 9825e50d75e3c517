import numpy as np

from tests.ops.backward import by_unit_steps, by_unit_steps_in_each
from tests.ops.case import Call, Case, Maker
from tests.ops.cases.nn.convolution import conv, depthwise_conv, in_format

DTYPES = ("float32", "float64")
MAKE = Maker("float32")
X, DEPTHWISE, POINTWISE = MAKE(1, 3, 3, 1), MAKE(2, 2, 1, 2), MAKE(1, 1, 2, 2)
BIAS, GRAD = MAKE(2), MAKE(1, 2, 2, 2)
NUMBERS = [2, 2, 1, 1, 0, 0, 1, 1, 0, 1]


def separable_samples(make):
    yield Call(make(1, 3, 3, 2), make(2, 2, 2, 2), make(1, 1, 4, 3), make(3), strides=2, pads=1)
    yield Call(make(2, 2, 3), make(2, 2, 1), padding="same", channels_first=True)
    yield Call(make(0, 3, 1), make(2, 1, 2), make(1, 2, 1))


def separable_conv(x, depthwise, pointwise=None, *bias, channels_first=False, **window):
    y = depthwise_conv(x.astype(float), depthwise, channels_first=channels_first, **window)
    y = y if pointwise is None else conv(y, pointwise, *bias, channels_first=channels_first)
    return y.astype(x.dtype)


def backward_samples(make):
    for call in separable_samples(make):
        grad = make(*separable_conv(*call.inputs, **call.arguments).shape)
        yield Call(*call.inputs[:2], grad, *call.inputs[2:], **call.arguments)


def separable_conv_bp(x, depthwise, grad, *others, **arguments):
    return by_unit_steps_in_each(separable_conv, [x, depthwise, *others], grad, **arguments)


def conv_input_grad(shape, weights, grad, **arguments):
    return by_unit_steps(conv)(np.zeros(shape, grad.dtype), grad, weights, **arguments)


def both_in_format(arrays, weights_format):
    return [in_format(each, weights_format) for each in arrays]


BY_X, *BY_WEIGHTS, BY_BIAS = separable_conv_bp(X, DEPTHWISE, GRAD, POINTWISE, BIAS)

CASES = [
    Case(
        "separable_conv",
        reference=separable_conv,
        samples=separable_samples,
        dtypes=DTYPES,
        tolerance=4,
        numbered=[
            (Call(X, DEPTHWISE, BIAS, i_args=NUMBERS), Call(X, DEPTHWISE, None, BIAS)),
            (
                Call(X, *both_in_format([DEPTHWISE, POINTWISE], 2), i_args=[*NUMBERS, 2]),
                Call(X, DEPTHWISE, POINTWISE),
                "sconv2d",
            ),
        ],
        errors=[
            (Call(X, DEPTHWISE, DEPTHWISE), r"pointwise must have a kernel of 1, got \[2, 2\]")
        ],
    ),
    Case(
        "separable_conv_bp",
        reference=separable_conv_bp,
        samples=backward_samples,
        dtypes=DTYPES,
        tolerance=4,
        gradient_of="separable_conv",
        numbered=[
            (Call(X, GRAD, DEPTHWISE, BIAS, i_args=NUMBERS), Call(X, DEPTHWISE, GRAD, None, BIAS)),
            (
                Call(
                    X, GRAD, *both_in_format([DEPTHWISE, POINTWISE], 1), BIAS, i_args=[*NUMBERS, 1]
                ),
                (BY_X, *both_in_format(BY_WEIGHTS, 1), BY_BIAS),
                "sconv2d_bp",
            ),
        ],
        errors=[(Call(X, DEPTHWISE, X), "the forward result and of grad must match")],
    ),
    Case(
        "conv_input_grad",
        reference=conv_input_grad,
        samples=lambda make: [
            Call(np.array([1, 2, 5]), make(2, 2, 3), make(1, 3, 2), strides=2, channels_first=True),
            Call(np.array([0, 2, 2]), make(2, 2, 3), make(0, 1, 3)),
        ],
        dtypes=DTYPES,
        tolerance=2,
        numbered=[
            (
                Call(np.float32(X.shape), in_format(DEPTHWISE, 1), GRAD, i_args=[*NUMBERS, 1]),
                Call(X.shape, DEPTHWISE, GRAD),
                "deconv2d_tf",
            )
        ],
        errors=[(Call([1, 4, 4, 1], DEPTHWISE, GRAD), r"have \[3, 3\] windows")],
    ),
]
