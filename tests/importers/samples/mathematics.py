"""Elementwise functions and their gradients, scans, losses and recurrent cells."""

import numpy as np

from tests.importers.samples import ints, samples
from tests.importers.samples.basics import bias_add, reduction
from tests.ops.case import Call
from tests.ops.cases.math.bitwise import patterns
from tests.ops.cases.nn.recurrent import gru_inputs, lstm_inputs
from tests.ops.elementwise import binary_samples, unary_samples

# Poles, the edges of domains, and what lies beyond them.
EDGES = np.array([-2, -1.5, -1, -0.0, 0, 0.25, 1, 2, 3, np.nan])

samples("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Conj L2Loss")(unary_samples)
samples("Atan2 Xlogy Xlog1py Xdivy NextAfter")(binary_samples)
samples("EuclideanNorm")(reduction)


@samples(
    "Digamma Erfinv Ndtri Dawsn Spence FresnelSin FresnelCos BesselI0 BesselI0e BesselI1 "
    "BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 Expint"
)
def special(make):
    yield from (Call(make(3, 4)), Call(make(0)), Call(make.array(EDGES)))


@samples("Lgamma")
def lgamma(make):
    yield from (*special(make), Call(make.array([-np.inf, np.inf])))


@samples("BesselY1")
def bessel_y1(make):
    # TensorFlow's single precision has NaN at the pole, where its double precision has -inf.
    yield Call(make.array(EDGES if make.dtype == "float64" else EDGES[EDGES != 0]))


@samples("Igamma Igammac Zeta Polygamma")
def special_of_two(make):
    yield Call(make(3, 1, low=1.5, high=9), make(4, low=0.1, high=9))
    yield Call(make.array(EDGES[:, None]), make.array(EDGES))
    yield Call(make(0), make())


@samples("RandomGammaGrad")
def gamma_gradient(make):
    yield Call(make(3, 1, low=0.1, high=12), make(4, low=0.1, high=12))
    yield Call(make.array([[2], [np.nan]]), make.array([-1, 1.5, np.nan]))
    yield Call(make.array(2), make.array(0))
    yield Call(make(0), make())


@samples("Betainc")
def betainc(make):
    yield Call(make(5, low=0.1), make(low=0.1), make(5, low=0, high=1))
    yield Call(*map(make.array, np.meshgrid(*[EDGES[:-1]] * 3)))


@samples("ApproximateEqual")
def approximate_equal(make):
    yield Call(make.array([1, 1, np.nan, np.inf]), make.array([1 + 1e-6, 1.001, 1, np.inf]))
    yield Call(make.array([1, 1, 1]), make.array([1.25, 1.5, 1.75]), tolerance=0.5)


@samples("CheckNumerics CheckNumericsV2")
def check_numerics(make):
    yield from (Call(call.inputs[0], message="here") for call in unary_samples(make))


@samples("Invert PopulationCount")
def bits(make):
    if make.dtype.kind in "iu":
        yield from (Call(patterns(make, *shape)) for shape in [(9,), (), (0,)])


@samples("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift")
def pairs_of_bits(make):
    if make.dtype.kind in "iu":
        yield Call(patterns(make, 5, 1), make.array([-1, 0, 1, 7, 8, 16, 31, 32, 63, 64, 127]))


@samples("Complex")
def from_parts(make):
    dtype = "complex128" if make.dtype == "float64" else "complex64"
    yield from (Call(*call.inputs, Tout=dtype) for call in binary_samples(make))


@samples("Real Imag Angle ComplexAbs")
def parts(make):
    if make.dtype.kind == "c":
        yield from (Call(*call.inputs, Tout=make().real.dtype) for call in unary_samples(make))


@samples("ReluGrad Relu6Grad EluGrad SeluGrad SoftplusGrad SoftsignGrad SigmoidGrad TanhGrad")
def gradient(make):
    yield from (Call(make(3, 4), make(3, 4)), Call(make(0), make(0)))
    if make.is_float:
        yield Call(make.array([1, 2, 0, 0, 3]), make.array([0, 6, 1, 0, 7]))


@samples("SqrtGrad RsqrtGrad ReciprocalGrad InvGrad")
def gradient_with_a_pole(make):
    yield from gradient(make)
    if make.is_float:
        yield Call(make.array([np.inf, 0, np.nan]), make.array([0, 0, 0]))


@samples("LeakyReluGrad")
def leaky_gradient(make):
    yield from (*gradient(make), Call(make(9), make(9), alpha=2.0))


@samples("BiasAddGrad")
def bias_gradient(make):
    yield from (Call(call.inputs[0], **call.arguments) for call in bias_add(make))


@samples("BroadcastGradientArgs")
def gradient_axes(make):
    if make.dtype.name in ("int32", "int64"):
        for _ in range(30):
            yield Call(*(make(make.rng.integers(4), low=0, high=2) for _ in range(2)))
        yield Call(make.array([1, 2]), make.array([1, 2]))


@samples("Cumsum Cumprod CumulativeLogsumexp")
def scan(make):
    for flags in range(4):
        yield Call(make(2, 5, 3), flags - 2, exclusive=flags > 1, reverse=flags % 2 == 1)
    yield from (Call(make(0, 2), 0), Call(make(2), 1), Call(make(), 0))


@samples("SoftmaxCrossEntropyWithLogits")
def cross_entropy(make):
    for logits, labels in [((3, 4), (3, 4)), ((1, 4), (3, 4)), ((3, 4), (4,)), ((0, 2), (0, 2))]:
        yield Call(make(*logits), make(*labels, low=0, high=1))
    yield Call(make(2, 3), make(2, 2))


@samples("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(make):
    for labels in (ints(0, 3, 1), np.int64([2]), ints(), ints(4), ints(-1)):
        yield Call(make(len(labels), 4), labels)


@samples("GRUBlockCell")
def gru(make):
    yield from (Call(*gru_inputs(make)), Call(*gru_inputs(make, 1, 5, 2)))


@samples("LSTMBlockCell")
def lstm_cell(make):
    for options in [{}, {"use_peephole": True, "forget_bias": 0.5, "cell_clip": 0.25}]:
        yield Call(*lstm_inputs(make), **options)


@samples("BlockLSTM BlockLSTMV2")
def lstm_layer(make):
    for options in [{}, {"use_peephole": True, "cell_clip": 0.25}, {"cell_clip": -1.0}]:
        yield Call(np.array(3, np.int64), *lstm_inputs(make, 3), **options)
