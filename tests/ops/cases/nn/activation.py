from dataclasses import replace

import numpy as np
from scipy import special

from tests.ops.backward import backward_case
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double, unary_case, unary_samples


def elu(x, alpha=1.0):
    return np.maximum(x, 0) + alpha * (np.exp(np.minimum(x, 0)) - 1)


def lrelu(x, alpha=0.01):
    return np.maximum(x, 0) + alpha * np.minimum(x, 0)


def selu(x):
    return 1.0507009873554804934193349852946 * elu(x, 1.6732632423543772848170429916717)


def gelu(x, approximate=False):
    if approximate:
        return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2
    return x * special.ndtr(x)


def gelu_samples(make):
    for call in (*unary_samples(make), Call(make(40_000, low=-9, high=9))):
        yield from (call, Call(*call.inputs, approximate=True))


def sloped_case(op, reference):
    return unary_case(
        op,
        in_double(reference),
        samples=lambda make: [*unary_samples(make), Call(make(9), alpha=2.5)],
        numbered=[(Call(X - 1, t_args=[0.3]), Call(X - 1, alpha=0.3))],
        tolerance=1,
    )


def softmax_samples(make):
    yield Call(make(3, 5))
    yield Call(make(2, 3, 4), axis=1)
    yield Call(make.array([[900, 896, -900], [-900, -900, -900], [0, -np.inf, 1]]))
    yield Call(make(2, 5000))
    yield from (Call(make(0, 3)), Call(make(3, 0)))


def softmax_case(op, function):
    return Case(
        op,
        reference=in_double(lambda x, axis=-1: function(x, axis) if x.size else x),
        samples=softmax_samples,
        tolerance=1,
        numbered=[(Call(X, i_args=[0]), Call(X, axis=0))],
        errors=[(Call(X, axis=2), "axis 2 is out of range"), (Call(1.0), "for rank 0")],
    )


def rational_terms(x):
    a = np.abs(2 * x / 3)
    return a, 1 + a + a**2 + 1.41645 * a**4


def rationaltanh(x):
    return 1.7159 * np.sign(x) * (1 - 1 / rational_terms(x)[1])


def rational_slope(x):
    a, big_a = rational_terms(x.clip(-1e30, 1e30))
    return 1.7159 * (2 / 3) * (1 + 2 * a + 5.6658 * a**3) / big_a**2


def elu_slope(x, alpha=1.0):
    return np.where(x >= 0, 1, alpha * np.exp(x))


def gelu_slope(x, approximate=False):
    step = x.clip(-20, 20) + 1e-40j
    if approximate:
        return gelu(step, approximate).imag / 1e-40
    return special.ndtr(x) + step.real * np.exp(-(step.real**2) / 2) / np.sqrt(2 * np.pi)


def softmax_bp(x, grad, axis=-1):
    y = special.softmax(x, axis) if x.size else x
    return y * grad - y * np.sum(y * grad, axis, keepdims=True)


def log_softmax_bp(x, grad, axis=-1):
    return grad - (special.softmax(x, axis) if x.size else x) * grad.sum(axis, keepdims=True)


def times(slope):
    return in_double(lambda x, grad, **arguments: grad * slope(x, **arguments))


SLOPES = {
    "relu": lambda x: x > 0,
    "relu6": lambda x: (x > 0) & (x < 6),
    "cube": lambda x: 3 * x**2,
    "thresholdedrelu": lambda x, threshold=0: ~(x <= threshold),
    "lrelu": lambda x, alpha=0.01: np.where(x > 0, 1, alpha),
    "elu": elu_slope,
    "selu": lambda x: 1.0507009873554805 * elu_slope(x, 1.6732632423543772),
    "gelu": gelu_slope,
    "sigmoid": lambda x: special.expit(x) * special.expit(-x),
    "tanh": lambda x: np.cosh(x) ** -2,
    "softplus": special.expit,
    "softsign": lambda x: (1 + np.abs(x)) ** -2,
    "hardsigmoid": lambda x: 0.2 * ((x >= -2.5) & (x <= 2.5)),
    "hardtanh": lambda x: (x >= -1) & (x <= 1),
    "rationaltanh": rational_slope,
    "rectifiedtanh": lambda x: np.where(x > 0, np.cosh(x) ** -2, 0),
}
GRADIENTS = {op: times(slope) for op, slope in SLOPES.items()}
GRADIENTS |= {"softmax": in_double(softmax_bp), "log_softmax": in_double(log_softmax_bp)}
FEW = ("float16", "float32", "float64")
AROUND_0 = np.float32([-2, 0, 7])
# Where the numbered form has a meaning of its own.
NUMBERED = {
    "relu": (Call(AROUND_0, t_args=[-1]), np.float32([-1, 0, 7])),
    "relu6": (Call(AROUND_0, t_args=[-1]), np.float32([-1, 0, 6])),
    "lrelu_bp": (Call(AROUND_0, [1, 1, 1], t_args=[0.5]), np.float32([0.5, 1, 1])),
}


FORWARD = [
    unary_case("relu", in_double(lambda x: np.clip(x, 0, None))),
    unary_case("relu6", in_double(lambda x: np.clip(x, 0, 6))),
    unary_case("cube", in_double(lambda x: x**3), dtypes=FEW, tolerance=1),
    unary_case(
        "thresholdedrelu",
        in_double(lambda x, threshold=0: np.where(x <= threshold, 0, x)),
        samples=lambda make: [*unary_samples(make), Call(make(9), threshold=1.5)],
        numbered=[(Call(X + 1, t_args=[2]), Call(X + 1, threshold=2))],
        dtypes=FEW,
    ),
    sloped_case("lrelu", lrelu),
    sloped_case("elu", elu),
    unary_case("gelu", in_double(gelu), samples=gelu_samples, tolerance=1),
    unary_case("selu", in_double(selu), tolerance=1),
    unary_case(
        "sigmoid", in_double(lambda x: (1 + np.tanh(x / 2)) / 2), rejects="int32", tolerance=1
    ),
    unary_case("tanh", in_double(np.tanh), rejects="int32", tolerance=1),
    unary_case("softplus", in_double(lambda x: np.logaddexp(x, 0)), tolerance=1),
    unary_case("softsign", in_double(lambda x: x / (np.abs(x) + 1)), tolerance=1),
    unary_case("hardsigmoid", in_double(lambda x: np.clip(x / 5 + 0.5, 0, 1)), tolerance=1),
    unary_case("hardtanh", in_double(lambda x: np.clip(x, -1, 1))),
    unary_case("rationaltanh", in_double(rationaltanh), tolerance=1),
    unary_case("rectifiedtanh", in_double(lambda x: np.tanh(x).clip(0)), tolerance=1),
    softmax_case("softmax", special.softmax),
    softmax_case("log_softmax", special.log_softmax),
]


PLAIN = [
    *FORWARD,
    *(backward_case(case, GRADIENTS[case.op]) for case in FORWARD if case.op in GRADIENTS),
    Case(
        "identity_bp",
        lambda x, grad: grad,
        lambda make: [Call(make(*shape), make(*shape)) for shape in [(3, 4), (0,)]],
        errors=[(Call(X, X[0]), "must match")],
        gradient_of="identity",
    ),
    Case(
        "sigmoid_grad",
        in_double(lambda grad, y: grad * (y - y**2)),
        lambda make: [
            Call(make(*shape), make(*shape, low=0, high=1)) for shape in [(3, 4), (), (0,)]
        ],
        tolerance=1,
        errors=[(Call(X, X[0]), "must match")],
    ),
]
CASES = [
    replace(case, numbered=[*case.numbered, NUMBERED[case.op]]) if case.op in NUMBERED else case
    for case in PLAIN
]
