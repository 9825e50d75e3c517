"""Rearranging, gathering and scattering, searching, counting and sparse tensors."""

import numpy as np

from tests.importers.samples import ints, samples
from tests.ops.case import Call

IGNORE = {"bad_indices_policy": "IGNORE"}


@samples("Pad")
def pad(make):
    yield from (Call(make(2, 0), np.int64([[1, 0], [2, 1]])), Call(make(3), ints([-1, 0])))


@samples("PadV2")
def pad_v2(make):
    yield from (Call(*call.inputs, make()) for call in pad(make))


@samples("MirrorPad MirrorPadGrad")
def mirror_pad(make):
    for mode in ("REFLECT", "SYMMETRIC"):
        yield Call(make(6, 7), ints([2, 1], [0, 3]), mode=mode)
        yield Call(make(4), np.int64([[2, 0]]), mode=mode)
        yield Call(make(2), ints([3, 0]), mode=mode)


@samples("OneHot")
def one_hot(make):
    yield from (Call(ints([0, 2], [-1, 3]), 3, make(), make(), axis=axis) for axis in (-1, 0, 1))
    yield from (Call(np.uint8([1, 255]), depth, make(), make()) for depth in (0, 256, -1))


@samples("GatherNd")
def gather_nd(make):
    yield from (Call(make(3, 2, 2), at) for at in (ints([2, 1], [0, 0]), ints(1), ints([], [])))
    yield from (Call(make(3, 2), ints([1], [3], [-1]), **policy) for policy in ({}, IGNORE))


@samples(
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin "
    "ScatterNdNonAliasingAdd"
)
def tensor_scatter(make):
    yield Call(make(3, 2, 2), ints([2, 1], [0, 0], [2, 1], [2, 1]), make(4, 2))
    yield Call(make(3, 2), np.zeros((0, 1), np.int64), make(0, 2))
    yield from (Call(make(3), ints([1], [3], [-1]), make(3), **policy) for policy in ({}, IGNORE))


@samples("ScatterNd")
def scatter_nd(make):
    for call in tensor_scatter(make):
        x, indices, updates = call.inputs
        yield Call(indices, updates, np.array(x.shape, indices.dtype), **call.arguments)


@samples("InplaceUpdate InplaceAdd InplaceSub")
def inplace(make):
    if make.dtype == "bool":
        return  # TensorFlow refuses to add them, but not in the words of a missing kernel.
    yield from (
        Call(make(3, 2), at, make(len(at), 2)) for at in (ints(2, 0, 2), ints(-1, 4), ints())
    )


@samples("TensorStridedSliceUpdate")
def strided_slice_update(make):
    for shape in [(2, 3), (3,), (2,)]:
        yield Call(make(4, 3), ints(3), ints(0), ints(-2), make(*shape), end_mask=1)


@samples("StridedSliceGrad")
def strided_slice_grad(make):
    yield Call(ints(4, 3), ints(3, 1), ints(0, 2), ints(-2, 1), make(2), shrink_axis_mask=2)


@samples("Reverse")
def reverse(make):
    for flags in ([True, False, True], [False] * 3, [True]):
        yield Call(make(2, 3, 2), np.array(flags))
    yield Call(make(), np.zeros(0, bool))


@samples("ReverseV2")
def reverse_v2(make):
    yield from (Call(make(2, 3), axes) for axes in (ints(-1), ints(), np.int64([1, 0]), ints(1, 1)))


@samples("ReverseSequence")
def reverse_sequence(make):
    yield from (Call(make(2, 3), at, seq_dim=1) for at in (ints(3, 2), ints(0, 4), ints(-1, 0)))
    yield Call(make(4, 2, 3), np.int64([1, 4, 3]), seq_dim=0, batch_dim=2)


@samples("Roll")
def roll(make):
    yield from (Call(make(3, 4), ints(1, -6, 1), ints(0, -1, 0)), Call(make(3), 7, np.int64(0)))
    yield from (Call(make(0, 2), 1, 0), Call(make(2), 1, 1))


@samples("SpaceToBatch BatchToSpace")
def square_blocks(make):
    yield from (Call(make(4, 3, 2, 1), ints([1, 0], [1, 1]), block_size=size) for size in (2, 3))


@samples("SpaceToBatchND")
def space_to_batch(make):
    yield Call(make(2, 3, 2, 2), block_shape=np.int64([2, 3]), paddings=ints([1, 0], [0, 1]))


@samples("BatchToSpaceND")
def batch_to_space(make):
    yield Call(make(6, 3, 2, 2), block_shape=np.int64([2, 3]), crops=ints([1, 0], [0, 1]))


@samples("SpaceToDepth DepthToSpace")
def depth(make):
    yield from (Call(make(2, 4, 6, 8), block_size=size) for size in (2, 3))
    yield Call(make(0, 2, 2, 4), block_size=2)


@samples("Diag DiagPart MatrixDiag MatrixDiagPart")
def diagonal(make):
    yield from (Call(make(*shape)) for shape in [(3, 3), (2, 3, 2, 3), (2, 3), (0, 0)])


@samples("MatrixSetDiag")
def set_diagonal(make):
    yield from (Call(make(2, 3, 4), make(2, length)) for length in (3, 4))


@samples("MatrixDiagV2 MatrixDiagV3")
def banded(make):
    yield Call(make(2, 4, 3), ints(-1, 2), -1, -1, make())


@samples("MatrixDiagPartV2 MatrixDiagPartV3")
def band(make):
    yield Call(make(2, 3, 4), ints(-1, 2), make())


@samples("MatrixSetDiagV2 MatrixSetDiagV3")
def set_band(make):
    yield Call(make(2, 3, 4), make(2, 4, 3), ints(-1, 2))


@samples("MatrixBandPart")
def band_part(make):
    yield from (Call(make(2, 3, 4), *counts) for counts in [(0, -1), (-1, 1), (1, 0), (3, 4)])


@samples("DynamicPartition")
def partition(make):
    for parts in (ints(2, 0, 2), ints([0, 1], [1, 1], [2, 0]), 1, ints(0, 3, 0), ints(0, -1, 0)):
        yield Call(make(3, 2), parts, num_partitions=3)


@samples("ParallelDynamicStitch")
def parallel_stitch(make):
    yield Call([ints([3, 0], [1, 4]), 2, ints()], [make(2, 2, 3), make(3), make(0, 3)])
    yield from (Call([ints()], [make(0)]), Call([ints(-1, 0)], [make(2)]))


@samples("DynamicStitch")
def stitch(make):
    yield from (*parallel_stitch(make), Call([ints(1, 0, 1), ints(0)], [make(3), make(1)]))


@samples("InvertPermutation")
def invert_permutation(make):
    yield from (Call(make.array(each)) for each in ([2, 0, 1], [], [0, 0], [1]))


@samples("ConjugateTranspose")
def conjugate_transpose(make):
    yield from (Call(make(2, 3, 2), ints(2, 0, 1)), Call(make(3), ints(0)))


@samples("Where DeepCopy")
def where(make):
    yield from (
        Call(make.array(make.rng.integers(0, 2, shape))) for shape in [(3, 4, 2), (5,), (0, 2)]
    )
    yield Call(make.array([np.nan, 0, -0.0]) if make.is_float else make(3))


@samples("ListDiff")
def list_diff(make):
    yield from (Call(make(9), make(3)), Call(make.array([3, 1, 3]), make(0), out_idx="int64"))


@samples("UniqueWithCounts")
def unique_with_counts(make):
    yield from (Call(make.array([3, 1, 3, 0, 1])), Call(make(0)), Call(make(9), out_idx="int64"))


@samples("UniqueV2 UniqueWithCountsV2")
def unique_v2(make):
    yield from (Call(*call.inputs, ints(), **call.arguments) for call in unique_with_counts(make))
    yield from (Call(make.array(make.rng.integers(0, 2, (2, 9))), ints(at)) for at in (0, -1, 2))


@samples("TopKV2")
def top_k(make):
    yield from (Call(make.array(make.rng.integers(0, 20, (2, 40))), k) for k in (0, 1, 5, 40, 41))
    yield Call(make(0, 3), np.int16(2), index_type="int64")


@samples("InTopKV2")
def in_top_k_v2(make):
    scores = np.float32(make.rng.integers(0, 3, (9, 4)))
    scores[6, 3], scores[7, 0], scores[8, 1] = np.inf, np.nan, -np.inf
    yield from (
        Call(scores, make.array([0, 1, 2, 3, 4, -1, 0, 1, 2]), make.array(k)) for k in range(5)
    )


@samples("InTopK")
def in_top_k(make):
    yield Call(*next(in_top_k_v2(make)).inputs[:2], k=2)


@samples("NthElement")
def nth_element(make):
    yield from (Call(make(2, 7), 2), Call(make(7), 1, reverse=True), Call(make(2), 2))


@samples("LowerBound UpperBound")
def bounds(make):
    for rows in (1, 3):
        ordered = make.array(np.sort(make.rng.integers(0, 3, (rows, 7))))
        values = make.array(np.tile([0, 1, 2, 3, np.nan if make.is_float else 1], (rows, 1)))
        yield from (Call(ordered, values), Call(ordered[:, :0], values, out_type="int64"))


@samples("Bucketize")
def bucketize(make):
    yield from (Call(make(4, 5), boundaries=each) for each in ([-1, 0.5, 0.5, 2], [], [1, 0]))
    yield Call(
        make.array([0.1, 2**24 + 3, np.nan if make.is_float else 0]), boundaries=[0.1, 2**24 + 4]
    )


@samples("Bincount")
def bincount(make):
    values = ints([1, 4, 1], [0, 2, 2])
    yield from (
        Call(values, size, weights) for size in (0, 3, 6) for weights in (make(0), make(2, 3))
    )
    yield from (Call(ints(), 2, make(0)), Call(ints(-1), 2, make(0)), Call(ints(1, 1), 2, make(1)))


@samples("DenseBincount")
def dense_bincount(make):
    yield from bincount(make)
    yield Call(np.int64([3, 1, 3]), np.int64(5), make(0), binary_output=True)


@samples("HistogramFixedWidth")
def histogram(make):
    yield from (Call(make(4, 9), make.array([0, 2]), 3), Call(make(0), make.array([0, 2]), 1))
    yield from (Call(make(2), make.array([1, 1]), 3), Call(make(2), make.array([0, 2]), 0))
    if make.dtype.name in ("float32", "float64"):
        on_edges = make.array(np.arange(-9, 40) / 10)
        yield from (
            Call(on_edges, make.array([-0.3, 2.7]), bins, dtype="int64") for bins in (10, 30)
        )
    if make.dtype.kind == "i":
        yield Call(make.array(range(-9, 100)), make.array([-7, 93]), 30)


@samples("LinSpace")
def lin_space(make):
    yield from (Call(make(), make(), count) for count in (1, 2, np.int64(7), -1))


@samples("RaggedRange")
def ragged_range(make):
    yield Call(make.array([0, 5, 9, 2]), make.array([7, 5, 1, 1]), make.array([2, 1, -3, 1]))
    yield from (Call(*map(make.array, (1, 4, delta)), Tsplits="int32") for delta in (1, 0))
    if make.is_float:
        yield Call(*map(make.array, ([0, 1, 0, 0], [0.3, 1.3, 2.1, 0.6], [0.1, 0.1, 0.3, 0.2])))


@samples("UnravelIndex")
def unravel_index(make):
    yield from (Call(make.array(at), make.array([2, 3, 4])) for at in ([0, 23, 7], 13, [24]))


@samples("Bitcast")
def bitcast(make):
    for dtype in map(np.dtype, ("uint8", "int16", "int64")):
        yield Call(make(3, max(dtype.itemsize // make.dtype.itemsize, 1)), type=dtype)
    yield Call(make(3), type="int64")


@samples("Empty")
def empty(make):
    yield from (Call(shape, dtype=make.dtype, init=True) for shape in (ints(2, 3), ints(), ints(0)))


@samples("ConcatOffset")
def concat_offset(make):
    yield from (Call(axis, [make.array([2, size]) for size in (3, 0, 4)]) for axis in (1, -1, 0))


ENTRIES = np.int64([[3, 1], [0, 2], [3, 0], [0, 2]])
DENSE_SHAPE = np.int64([5, 3])


@samples("SparseToDense")
def sparse_to_dense(make):
    for validate in (True, False):
        yield Call(ENTRIES, DENSE_SHAPE, make(4), make(), validate_indices=validate)
    yield from (Call(at, ints(4), make(), make()) for at in (ints(0, 2), 1, ints(), ints(4)))


@samples("SparseTensorDenseAdd")
def sparse_add(make):
    yield from (Call(ENTRIES, make(4), DENSE_SHAPE, make(rows, 3)) for rows in (5, 4))


@samples("SparseTensorDenseMatMul")
def sparse_matmul(make):
    yield from (Call(ENTRIES[:count], make(count), DENSE_SHAPE, make(3, 2)) for count in (4, 0))
    yield Call(np.int32(ENTRIES), make(4), DENSE_SHAPE, make(2, 5), adjoint_a=True, adjoint_b=True)


@samples("SparseReshape")
def sparse_reshape(make):
    if make.dtype == "int64":
        yield from (
            Call(ENTRIES, DENSE_SHAPE, make.array(to)) for to in ([3, 1, -1], [15], [4, -1])
        )
        yield Call(ENTRIES[:0], make.array([0, 3]), make.array([-1, 6]))


@samples("SparseReorder")
def sparse_reorder(make):
    yield from (Call(ENTRIES[:count], make(count), DENSE_SHAPE) for count in (3, 0))


@samples("SparseFillEmptyRows")
def fill_empty_rows(make):
    yield from (Call(ENTRIES[:count], make(count), DENSE_SHAPE, make()) for count in (4, 0))
    yield Call(ENTRIES, make(4), np.int64([3, 3]), make())


@samples("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN")
def sparse_segment(make):
    yield Call(make(3, 2), ints(2, 0, 2, 1), np.int64([1, 1, 1, 3]), sparse_gradient=True)
    yield from (Call(make(3), *each) for each in [(ints(), ints()), (ints(3), ints(0))])
    yield Call(make(3), ints(0, 0), ints(1, 0))


@samples(
    "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments "
    "SparseSegmentSqrtNWithNumSegments"
)
def counted_sparse_segment(make):
    yield from (Call(*call.inputs, count) for call in sparse_segment(make) for count in (6, 3))
