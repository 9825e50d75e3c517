"""Calls of awkward sizes, which test_bounds.py runs in a process with bounds checks on."""

import itertools
import sys

import numpy as np
import pytest

import sdops
from sdops import ops
from sdops.helpers.cpu.simd.kernel import Kernel
from sdops.helpers.cpu.simd.vector import LANES
from tests.kernels.segments import MAIN_SHAPES, Shape, make_data, make_ids, op_name, reduce
from tests.ops.case import Maker
from tests.ops.cases.text import word2vec

SIZES = (1, 15, 17, 129, 1025, 4097, 140_003)


@Kernel
def _reach(work, array, read_at, write_at, part_at):
    array[write_at] = array.load(read_at) + array.part(part_at, LANES)[0]


def overruns_are_caught():
    # A view, so that the memory on either side is ours even if the check is not made.
    array = np.zeros(5 * LANES)[LANES : 3 * LANES]
    _reach(1, 1, array, LANES, LANES, LANES)
    for outside in (-1, LANES + 1):
        for places in ((outside, 0, 0), (0, outside, 0), (0, 0, outside)):
            with pytest.raises(IndexError, match="out of bounds"):
                _reach(100, 1, array, *places)


def segments():
    rng = np.random.default_rng(0)
    small = [Shape(rows, width, 7) for rows in (1, 15, 17, 33) for width in (1, 3, 17, 1025)]
    awkward = [Shape(17, 1, 600_001), Shape(3, 100_003, 2), Shape(20_011, 19, 30_011, "gaps")]
    own_kernel = Shape(350_003, 3, 50_021, "skewed")
    for shape in (*small, *MAIN_SHAPES, *awkward, own_kernel):
        data = make_data(rng, shape, "sum", "float32")
        grad = np.ones((shape.segments, shape.width), np.float32)
        for ordered in (True, False):
            ids = make_ids(rng, shape, ordered)
            wild = ids.copy()
            wild[max(shape.rows // 2 - 1, 0)] = -(2**31) if ordered else 2**31 - 1
            for reduction in ("sum",) if shape is own_kernel else ("sum", "max"):
                gradient = op_name(reduction, ordered) + "_bp"
                reduce(reduction, ordered, data, ids, shape.segments)
                sdops.execute(gradient, data, ids, grad)
                with pytest.raises(sdops.SdopsError):
                    reduce(reduction, ordered, data, wild, shape.segments)
                with pytest.raises(sdops.SdopsError):
                    sdops.execute(gradient, data, wild, grad)


def matrices():
    rng = np.random.default_rng(0)
    for n in (*range(1, 50), 505, 511, 512, 513):
        for members in (1, 17) if n < 50 else (2,):
            x = rng.random((members, n, n), np.float32) + n * np.eye(n, dtype=np.float32)[::-1]
            x[1::4, n // 2, n // 3], x[2::4, -1, 0] = np.nan, np.inf
            for op in (ops.matrix_inverse, ops.lu, ops.matrix_determinant):
                op(x)
    for n, columns, members in itertools.product((1, 2, 3, 5, 16, 24), (1, 7, 32), (1, 19)):
        a = rng.random((members, n, n), np.float32) + n * np.eye(n, dtype=np.float32)
        b = rng.random((2, 1, n, columns), np.float32)
        ops.cholesky(a)
        for flag in (False, True):
            ops.solve(a, b, adjoint=flag)
            ops.triangular_solve(a, b, lower=flag)
            ops.matmul(a, b, transpose_a=flag)
        ops.matmul(a, b.mT.copy(), transpose_b=True)


def samplers():
    rng = np.random.default_rng(0)
    for size in SIZES:
        x = rng.random(size, np.float32)
        rows = np.tile(x[:4097], (3, 1))
        for offset in (0, 37):
            stream = {"seed": size, "offset": offset}
            for sampler in (ops.randomuniform, ops.random_normal, ops.random_exponential):
                sampler([size], **stream)
            ops.randomuniform([size], np.int32(-3), np.int32(2**30), **stream)
            ops.random_normal([], loc=x, scale=x, **stream)
            ops.random_normal([2], loc=x[:4097], scale=np.float32([[1], [2], [3]]), **stream)
            ops.random_bernoulli([size], p=0.3, **stream)
            for parameter in (0.3, 4.0, 1e3, 1e7):
                ops.random_gamma([size], parameter, **stream)
                ops.random_poisson([size], parameter, **stream)
            for shape, parameters in (([], 100**x / 10), ([size], np.float32([0.5, 3, 70]))):
                ops.random_gamma(shape, parameters, parameters, **stream)
                ops.random_poisson(shape, parameters, **stream)
            for draws in (1, 17, 4099):
                ops.random_multinomial(rows, draws, **stream)
            ops.random_multinomial(x[None], 3, **stream)
            ops.random_multinomial(rows, 3, batch_axis=1, **stream)
            for values in (x, rows.T):
                ops.random_shuffle(values, **stream)
            ops.dropout(x, keep_prob=0.7, **stream)
            for noise_shape in (None, [3, 1], [1, rows.shape[1]]):
                ops.dropout(rows, noise_shape, keep_prob=0.7, **stream)
                ops.dropout_bp(rows, rows, noise_shape, keep_prob=0.7, **stream)


def further_kernels():
    rng = np.random.default_rng(0)
    for size in SIZES:
        x, ids = rng.random(size, np.float32), rng.integers(0, size // 3 + 1, size)
        for offset in (0, 37):
            stream = {"seed": size, "offset": offset}
            ops.random_beta([], x + 0.1, 0.5, **stream)
            for shape, alpha in (([2], x + 0.1), ([size], np.float32([0.5, 3, 70]))):
                ops.random_dirichlet(shape, alpha, **stream)
            ops.random_binomial([], ids * 9, x, **stream)
            ops.random_binomial([size], 5, 0.5, **stream)
            ops.random_negative_binomial([], x * 60 + 0.1, 0.5, **stream)
            for shape, chances in (([2], x / size), ([size], np.float32([0.2, 0.3, 0.5]))):
                ops.random_multinomial_counts(shape, 9 * size, chances, **stream)
        for draws in {1, size // 7, size}:
            ops.random_multinomial(x[None], draws, replacement=False)
            ops.non_max_suppression(rng.random((size, 4), np.float32), x, min(draws, 500))
        ops.random_gamma_grad(9.0, x)
        ops.random_beta_grad(9.0, 2.0, x)
        ops.unsorted_segment_softmax_bp(x, ids - 1, x)
        ops.histogram(x, bins=size)
        ops.hashcode(x)
        for crowd in (ids, ids % 2):
            ops.scatter_add(x, crowd.clip(max=size - 1), x)
        ops.scatter_add(x[: size // 3 + 1], ids, x)
        with pytest.raises(sdops.SdopsError):
            ops.scatter_add(x, np.where(ids == ids[-1], -1, ids), x)
    calls = [
        call
        for call in word2vec.samples(Maker("float32"))
        if all(each.dtype != np.float64 or not each.size for each in call.inputs)
    ]
    assert calls
    for call in calls:
        ops.skipgram(*call.inputs, **call.arguments)
    for call in word2vec.bag_samples(Maker("float32")):
        ops.cbow(*call.inputs, **call.arguments)


if __name__ == "__main__":
    sdops.set_num_threads(3)
    globals()[sys.argv[1]]()
