"""Arithmetic, reductions, shapes, samplers, segments and factorisations."""

import numpy as np

from tests.importers.samples import ints, samples
from tests.ops.case import Call
from tests.ops.elementwise import binary_samples, unary_samples

samples(
    "Neg Abs Sign Square Reciprocal Inv Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Erfc Floor Ceil "
    "Rint Round LogicalNot IsNan IsInf IsFinite Relu Relu6 Elu Selu Sigmoid Tanh Softplus Softsign "
    "Identity Snapshot StopGradient ZerosLike OnesLike Rank"
)(unary_samples)
samples(
    "Add AddV2 Sub Mul MulNoNan SquaredDifference RealDiv Maximum Minimum Less LessEqual Greater "
    "GreaterEqual LogicalAnd LogicalOr"
)(binary_samples)


@samples("Erf")
def erf(make):
    # TensorFlow's double-precision erf(inf) is NaN.
    yield from (call.map(lambda x: x[~np.isinf(x)]) for call in unary_samples(make))


@samples("Div DivNoNan FloorDiv TruncateDiv FloorMod Mod TruncateMod")
def division(make):
    yield Call(make(9, 5, low=-50, high=50), make.array([1, 2, -3, 7, -1]))
    if make.dtype.kind != "c":  # The signs of a complex infinity are not specified.
        yield Call(make(4), make.array(0))
    yield Call(make(0), make.array(0))
    if make.is_float:
        yield Call(make.array(np.arange(-40, 40))[:, None], make.array([0.1, 0.3, -0.7]))


@samples("Pow")
def power(make):
    yield Call(make(3, 4, low=1), make(4, low=0))
    yield Call(make.array([[2], [-2], [1]]), make.array([-1, 0, 3]))


@samples("Equal NotEqual")
def equality(make):
    yield from binary_samples(make)
    yield Call(make(2, 3), make(3), incompatible_shape_error=False)
    yield Call(make(2, 3), make(2), incompatible_shape_error=False)


@samples("Select")
def select(make):
    for shape in [(3, 3), (3,), ()]:
        yield Call(np.array(make.rng.random(shape) < 0.5), make(3, 3), make(3, 3))


@samples("SelectV2")
def select_v2(make):
    yield Call(np.array([True, False, True]), make(3, 3), make())


@samples("ClipByValue")
def clip(make):
    yield Call(make(3, 4), make.array(1), make.array(2))
    yield Call(make(4), make(4, high=0), make(4, low=1))


@samples("LeakyRelu")
def leaky_relu(make):
    yield from (*unary_samples(make), Call(make(9), alpha=1.5), Call(make(9), alpha=-0.5))


@samples("Softmax LogSoftmax")
def softmax(make):
    yield from (Call(make(5)), Call(make(2, 3, 4)), Call(make(0, 3)))
    yield Call(make.array([[900, 896, -900], [0, -np.inf, 1]]))


@samples("Cast")
def cast(make):
    for dtype in ("bool", "uint8", "int16", "int64", "float32", "float64", "complex64"):
        yield Call(make(20, low=0), DstT=dtype)
    for dtype in ("float16", "bfloat16", "float32", "complex64"):
        if (make.dtype.name, dtype) != ("float64", "complex64"):  # Refused.
            yield Call(make(20), DstT=dtype, Truncate=True)


@samples("BiasAddV1")
def bias_add_v1(make):
    yield from (Call(make(2, 3), make(3)), Call(make(0, 2, 3), make(3)), Call(make(2, 3), make(1)))


@samples("BiasAdd")
def bias_add(make):
    yield from bias_add_v1(make)
    for rank in (3, 4, 5):
        yield Call(make(*[3] * rank), make(3), data_format="NCHW")


@samples("AddN IdentityN ShapeN")
def lists(make):
    yield from (Call([make(2, 3)]), Call([make(), make(), make()]), Call([make(0), make(0)]))


@samples("PlaceholderWithDefault")
def default(make):
    yield Call(make(2, 3), shape=[None, 3])


@samples("Shape Size")
def measure(make):
    yield from (Call(make()), Call(make(2, 0)), Call(make(2, 3), out_type="int64"))


@samples("BroadcastArgs")
def broadcast_args(make):
    yield Call(make.array([2, 1, 3]), make.array([4, 1]))
    yield Call(make.array([]), make.array([0]))


@samples("Reshape")
def reshape(make):
    for shape in (ints(3, -1), ints(-1), np.int64([1, 6]), ints(4, -1), ints(0, -1)):
        yield Call(make(2, 3), shape)
    for shape in (ints(0, -1), ints(-1, 6), ints(-1, 0, 2)):
        yield Call(make(0, 2, 3), shape)


@samples("ExpandDims")
def expand_dims(make):
    yield from (Call(make(2, 3), axis) for axis in (0, -1, ints(1), 3))


@samples("Squeeze")
def squeeze(make):
    yield from (Call(make(1, 3, 1), axis=axes) for axes in ([], [-1], [0, 2], [1]))


@samples("Transpose")
def transpose(make):
    yield from (Call(make(2, 3, 4), make.rng.permutation(3)), Call(make(0, 2), ints(1, 0)))


@samples("Tile BroadcastTo")
def tile(make):
    yield from (Call(make(1, 3), sizes) for sizes in (ints(2, 3), ints(0, 3), ints(-1, 3)))


@samples("Fill")
def fill(make):
    yield from (Call(shape, make()) for shape in (ints(2, 3), ints(), np.int64([0])))


@samples("Range")
def arange(make):
    if make.dtype.name not in ("int32", "int64", "float32", "float64"):
        return  # TensorFlow puts no others in a graph.
    bounds = [(0, 10, 3), (4, 4, 1), (5, 1, 1), (9, 2, -2)]
    if make.is_float:
        bounds += [(0, 0.3, 0.1), (1, 1.3, 0.1), (0, 2.1, 0.3), (0, 0.6, 0.2)]
    yield from (Call(*map(make.array, each)) for each in bounds)


@samples("Pack")
def pack(make):
    yield from (*lists(make), Call([make(2, 3), make(2, 3)], axis=-2))


@samples("Unpack")
def unpack(make):
    yield from (Call(make(3), num=3), Call(make(2, 1, 0), num=1, axis=-2), Call(make(3), num=2))


@samples("ConcatV2")
def concat_v2(make):
    yield from (Call([make(2, 3), make(2, 0), make(2, 1)], axis) for axis in (1, -1, 0))


@samples("Concat")
def concat(make):
    yield from (Call(*reversed(call.inputs)) for call in concat_v2(make))


@samples("Split")
def split(make):
    yield from (Call(axis, make(3, 4), num_split=2) for axis in (1, -1, 0))


@samples("SplitV")
def split_v(make):
    for sizes in ([1, -1, 2], [0, 5, 0], [1, 1, 1]):
        yield Call(make(2, 5), np.int64(sizes), -1, num_split=3)


@samples("Slice")
def block(make):
    for begin, size in [((1, 0), (2, -1)), ((3, 1), (-1, 2)), ((2, 2), (2, 2))]:
        yield Call(make(3, 4), ints(*begin), ints(*size))


@samples("StridedSlice")
def strided_slice(make):
    rng = make.rng
    for _ in range(500 if make.dtype == "float32" else 5):
        length = rng.integers(1, 5)
        begin, end = rng.integers(-4, 5, (2, length))
        masks = {
            f"{name}_mask": int(rng.integers(2**length) & rng.integers(2**length))
            for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
        }
        strides = rng.choice([1, 1, 2, 3, -1, -2], length)
        strides[masks["shrink_axis_mask"] >> np.arange(length) & 1 == 1] = 1
        yield Call(make(*rng.integers(0, 6, rng.integers(1, 5))), begin, end, strides, **masks)


@samples("Gather")
def gather(make):
    yield from (Call(make(3, 2), at) for at in (ints([2, 0], [1, 1]), 1, ints(), ints(3), ints(-1)))
    yield Call(make(3), ints(1), validate_indices=False)


@samples("GatherV2")
def gather_v2(make):
    for batch_dims, axis in [(0, 0), (0, -1), (1, 1), (1, 3), (2, 2), (-1, -1), (3, 3), (2, 1)]:
        indices = make.rng.integers(0, 2, (2, 3, 4))
        yield Call(make(2, 3, 4, 5), indices, axis, batch_dims=batch_dims)


@samples("Unique")
def unique(make):
    yield from (Call(make.array([3, 1, 3, 0, 1])), Call(make(0)), Call(make(9), out_idx="int64"))


@samples("Sum Prod Mean Max Min All Any")
def reduction(make):
    for axes in (0, ints(-1, 0), ints(), ints(0, 1, 2), ints(3), ints(1, 1)):
        yield Call(make(2, 3, 2), axes, keep_dims=bool(make.rng.integers(2)))
    if make.dtype.kind != "c":  # TensorFlow's complex mean of nothing is 0, unlike its real one.
        yield from (Call(make(0, 3), 0), Call(make(0, 3), 1))
    if make.is_float:
        yield Call(make.array([[1, np.nan, 2], [1, -np.inf, 2]]), 1)


@samples("ArgMax ArgMin")
def position(make):
    yield from (Call(make(3, 9), -1), Call(make(4, 2), 0, output_type="int32"), Call(make(0), 0))
    if make.is_float:
        yield Call(make.array([[np.nan, 1, 2], [2, np.nan, 1], [np.nan] * 3]), 1)


@samples("SegmentSum SegmentProd SegmentMean SegmentMax SegmentMin")
def segment(make):
    yield Call(make(5, 2), ints(1, 1, 1, 3, 4))
    yield Call(make(0, 2), ints())
    yield Call(make(3), np.int64([2, 0, 2]))


@samples("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin")
def unsorted_segment(make):
    yield Call(make(5, 2), ints(3, 0, -1, 3, 1), 5)
    yield Call(make(2, 2, 3), np.int64([[1, 0], [1, 2]]), 3)
    yield from (Call(make(0, 2), ints(), 2), Call(make(2), ints(0, 2), 2), Call(make(2), 1, 2))
    if make.is_float:
        yield Call(make.array([np.inf, -np.inf, np.nan, 1]), ints(0, 1, 2, 2), 3)


@samples("MatMul")
def mat_mul(make):
    yield from (Call(make(2, 3), make(3, 4)), Call(make(2, 0), make(0, 4)))
    yield Call(make(3, 2), make(3, 4), transpose_a=True)
    yield Call(make(2, 3), make(4, 3), transpose_b=True, grad_a=True)


@samples("BatchMatMul")
def batch_mat_mul(make):
    yield Call(make(2, 2, 3), make(2, 3, 4))
    yield Call(make(2, 3, 2), make(2, 3, 4), adj_x=True)
    yield Call(make(2, 3), make(4, 3), adj_y=True)


@samples("BatchMatMulV2")
def batch_mat_mul_v2(make):
    yield from (*batch_mat_mul(make), Call(make(2, 1, 2, 3), make(3, 3, 4)))


@samples("BatchMatMulV3")
def batch_mat_mul_v3(make):
    yield from (Call(*x.inputs, Tout=make.dtype, **x.arguments) for x in batch_mat_mul_v2(make))
    yield Call(np.int8([[100, 90]]), np.int8([[100], [-3]]), Tout="int32")


@samples("MatrixDeterminant")
def matrices(make):
    yield Call(make.array(make(2, 3, 3, low=0, high=1) + 3 * np.eye(3)[[1, 2, 0]]))
    yield from (Call(make(0, 2, 2)), Call(make(0, 0)), Call(make(2, 3)))
    yield Call(make.array(np.ones((2, 2))))


@samples("MatrixInverse")
def inverse(make):
    yield from (*matrices(make), Call(*next(matrices(make)).inputs, adjoint=True))


@samples("Lu")
def lu(make):
    yield from (*matrices(make), Call(*next(matrices(make)).inputs, output_idx_type="int64"))


# For the samplers, each column of the result is compared with TensorFlow's as a distribution.
DRAWS = 4000
SEEDS = {"seed": 1, "seed2": 2}


@samples("RandomUniform RandomStandardNormal")
def standard(make):
    yield from (Call(shape, dtype=make.dtype, **SEEDS) for shape in (ints(DRAWS, 2), ints(0)))


@samples("RandomUniformInt")
def uniform_int(make):
    for shape, low, high in [(DRAWS, -3, 4), (2, 4, 4)]:
        yield Call(ints(shape), make.array(low), make.array(high), **SEEDS)


@samples("RandomGamma")
def gamma(make):
    yield from (Call(ints(count), make.array([0.5, 1, 30]), **SEEDS) for count in (DRAWS, 0))


@samples("RandomPoissonV2")
def poisson(make):
    yield Call(ints(DRAWS), make.array([0, 3, 100]), **SEEDS)
    yield Call(ints(DRAWS), np.float32([0.5, 40]), dtype=make.dtype, **SEEDS)


@samples("Multinomial")
def multinomial(make):
    yield Call(make(1, 5), DRAWS, **SEEDS)
    yield Call(make(2, 5), 0, output_dtype="int32", **SEEDS)


@samples("RandomShuffle")
def shuffle(make):
    yield from (Call(x, **SEEDS) for x in (make(DRAWS, 2), make(), make(0, 2)))
