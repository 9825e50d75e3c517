"""Inverse, LU and determinant, by each of the three methods."""

import math

import mpmath
import numpy as np
import pytest
import scipy.linalg

import sdops
from sdops.core import dtypes
from sdops.core.errors import SingularMatrixError
from sdops.helpers.cpu.linalg import medium_matrices, small_matrices
from tests.kernels.support import digest, on_any_threads

INF, NAN = math.inf, math.nan
slow = pytest.mark.slow
TINY, MIDDLING = small_matrices.MAX_SIZE, medium_matrices.MAX_SIZE
OPS = ("matrix_inverse", "lu", "matrix_determinant")


def each_of(*sizes):
    return pytest.mark.parametrize("n", [pytest.param(n, marks=[slow] * (n > 99)) for n in sizes])


# Either side of a vector, of a panel, and of each change of method.
each_size = each_of(
    *(1, 2, 3, 4, 5, 13, 16, 17, TINY, TINY + 1, 31, 32, 33, 40, 41, 47, 48, 49, 64, 129),
    *(MIDDLING - 1, MIDDLING, MIDDLING + 1, MIDDLING + 16),
)
each_method = each_of(6, TINY + 5, MIDDLING + 1)
each_dtype = pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=slow)])


def batch_for(n):
    """Two whole groups of lanes and part of a third, where that is affordable."""
    return 35 if n < 64 else 2


def orthogonal(n, dtype, members=None):
    """Perfectly conditioned, with a determinant of 1 or -1, and no pivot where it belongs."""
    normal = np.random.default_rng(n).normal(size=(members or batch_for(n), n, n))
    return np.linalg.qr(normal).Q.astype(dtype)


def identities(n, members, dtype="float32"):
    return np.tile(np.eye(n, dtype=dtype), (members, 1, 1))


def rounding(x):
    """What an elimination may lose on a well-conditioned matrix, and then storing the result."""
    working = np.finfo(dtypes.working_dtype(x.dtype))
    return 4 * x.shape[-1] * float(working.eps) + float(dtypes.finfo(x.dtype).eps)


def assert_inverts(got, x):
    want = np.linalg.inv(x.astype(np.float64))
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=0, atol=rounding(x))


def assert_factorises(packed, permutation, x):
    n, packed = x.shape[-1], packed.astype(np.float64)
    lower, upper = np.tril(packed, -1) + np.eye(n), np.triu(packed)
    assert (np.sort(permutation) == np.arange(n)).all()
    assert abs(lower).max() <= 1
    error = lower @ upper - np.take_along_axis(x, permutation[..., None], -2).astype(np.float64)
    assert (abs(error) <= rounding(x) * (abs(lower) @ abs(upper))).all()


def assert_determines(got, x):
    want = np.linalg.det(x.astype(np.float64))
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=rounding(x))


@each_dtype
@each_size
def test_matrices_that_need_pivoting(n, dtype):
    x = orthogonal(n, dtype)
    assert_inverts(sdops.execute("matrix_inverse", x), x)
    assert_factorises(*sdops.execute("lu", x), x)
    assert_determines(sdops.execute("matrix_determinant", x), x)


@slow
@each_method
def test_16_bit_floats_are_worked_in_float32(n):
    x = orthogonal(n, "float16")
    for op in OPS:
        narrow, wide = (sdops.execute(op, each) for each in (x, x.astype(np.float32)))
        if op == "lu":
            np.testing.assert_array_equal(narrow[1], wide[1])
            narrow, wide = narrow[0], wide[0]
        np.testing.assert_array_equal(narrow, wide.astype(np.float16), strict=True)


@each_size
def test_permutation_matrices_are_exact(n):
    rng = np.random.default_rng(n)
    orders = np.array([np.roll(np.arange(n), 1), *(rng.permutation(n) for _ in range(2))])
    x = np.eye(n, dtype=np.float32)[orders]
    np.testing.assert_array_equal(sdops.execute("matrix_inverse", x), x.mT)
    packed, permutation = sdops.execute("lu", x)
    np.testing.assert_array_equal(packed, identities(n, 3))
    np.testing.assert_array_equal(permutation, np.argsort(orders))
    inversions = np.triu(orders[:, :, None] > orders[:, None, :]).sum(axis=(1, 2))
    np.testing.assert_array_equal(sdops.execute("matrix_determinant", x), (-1) ** inversions)


@slow
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("n", "members"), [(3, 30_011), (TINY, 701), (TINY + 1, 701), (100, 23)])
def test_bits_follow_neither_the_threads_nor_the_batch(op, n, members):
    x = orthogonal(n, "float32", members)
    whole = on_any_threads(op, x)
    assert digest(sdops.execute(op, x)) == digest(whole)
    for part in (0, 17, -1, slice(5, 22), slice(None, None, -1)):
        want = tuple(each[part] for each in whole) if op == "lu" else whole[part]
        assert digest(sdops.execute(op, x[part])) == digest(want)


@slow
@each_method
def test_lu_picks_the_pivots_that_scipy_does(n):
    x = orthogonal(n, "float64")
    _, permutation = sdops.execute("lu", x, index_dtype="int64")
    np.testing.assert_array_equal(permutation, np.argsort(scipy.linalg.lu(x, p_indices=True)[0]))


def test_lu_of_the_documented_example():
    assert sdops.execute("lu", [[1.0, 2, 3], [4, 5, 6], [7, 8, 10]])[1].tolist() == [2, 0, 1]


@each_of(5, TINY, TINY + 1, 50, MIDDLING + 1)
def test_lu_takes_the_first_of_tied_pivots(n):
    """Two rows tie in column k: next to each other, a vector apart, or in descending lanes."""
    triples = [(0, 0, 1), (0, 1, n - 1), (1, 2, 4), (0, 3, 19), (2, 15, 17), (9, 20, 33)]
    for k, first, second in (each for each in triples if each[-1] < n):
        x = identities(n, 2)
        x[:, first, k], x[:, second, k] = (2, -2), (-2, 2)
        assert sdops.execute("lu", x)[1][:, k].tolist() == [first, first]


@each_dtype
@each_method
@pytest.mark.parametrize(
    ("row_reach", "column_reach"), [(0.9, 0), (0, 0.2), (0, 0.55), (0, 0.9), (0.3, 0.6)]
)
def test_badly_scaled_matrices_invert(n, dtype, row_reach, column_reach):
    """Scales are powers of two, which reach over a part of the dtype's range either way from 1."""
    rng, x = np.random.default_rng(0), orthogonal(n, dtype)
    # No small element, which could leave the range, or stand for a whole row when that is scaled.
    x = (np.sign(x) + n * np.eye(n, dtype=dtype))[:, rng.permutation(n)] if n < 64 else x
    rows, columns = (
        (rng.choice([-1, 0, 1], shape) * reach * np.finfo(dtype).maxexp).astype(int)
        for reach, shape in ((row_reach, (len(x), n, 1)), (column_reach, (len(x), 1, n)))
    )
    shifts = rows + columns
    shifts[1] = 0
    scaled = np.ldexp(x, shifts)
    want = np.linalg.inv(np.ldexp(scaled, -shifts).astype(np.float64))
    got = np.ldexp(sdops.execute("matrix_inverse", scaled).astype(np.float64), shifts.mT)
    np.testing.assert_allclose(got, want, rtol=0, atol=rounding(x) * abs(want).max() * 4)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("bfloat16", marks=slow)])
@pytest.mark.parametrize("batch", [(), (3, 2_001)], ids=str)
def test_a_row_may_span_the_whole_range(batch, dtype):
    big, small, dtype = 2.0**120, 2.0**-120, dtypes.as_dtype(dtype)
    x = np.broadcast_to(np.array([[big, small], [big, 2 * small]], dtype), (*batch, 2, 2))
    want = np.broadcast_to([[2 * small, -small], [-big, big]], x.shape)
    np.testing.assert_array_equal(sdops.execute("matrix_inverse", x).astype(np.float64), want)
    with pytest.raises(SingularMatrixError, match="zero pivot"):
        sdops.execute("matrix_inverse", x[..., [0, 0], :])


@each_dtype
def test_small_is_not_singular(dtype):
    for diagonal in np.array([[1e-20, 1, 1], [1e-3] * 3, [1e-30, 1e30, 1]], dtype):
        got = sdops.execute("matrix_inverse", np.diag(diagonal))
        np.testing.assert_allclose(got, np.diag(1 / diagonal), rtol=np.finfo(dtype).eps)


@pytest.mark.parametrize("op", ["matrix_inverse", "lu"])
@pytest.mark.parametrize(
    ("n", "members"),
    [(3, 1), (3, 2), (3, 50), (TINY + 1, 5), pytest.param(MIDDLING + 1, 2, marks=slow)],
)
def test_a_singular_member_is_named_wherever_it_lies(op, n, members):
    for at in range(members):
        for cleared in (np.s_[at], np.s_[at, -1], np.s_[at, :, 0]):
            x = identities(n, members)
            x[cleared] = 0
            with pytest.raises(SingularMatrixError, match=rf"x\[{at}\] is singular: .*pivot$"):
                sdops.execute(op, x)
            assert sdops.execute("matrix_determinant", x).tolist() == [
                member != at for member in range(members)
            ]


@pytest.mark.parametrize("op", ["matrix_inverse", "lu"])
def test_the_first_of_several_singular_members_is_named(op):
    x = identities(2, 60_000).reshape(3, 20_000, 2, 2)
    x[2, 5] = x[1, 19_999] = x[2, 19_999] = 0
    with pytest.raises(SingularMatrixError, match=r"x\[1, 19999\] .* so are 2 more"):
        sdops.execute(op, x)


@each_dtype
@pytest.mark.parametrize("x", [[[3, 6], [5, 10]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]], ids=len)
def test_rounding_does_not_hide_that_a_matrix_is_singular(x, dtype):
    with pytest.raises(SingularMatrixError):
        sdops.execute("matrix_inverse", np.array(x, dtype))


@each_dtype
@each_of(3, 4, 9, TINY, TINY + 1, 70, MIDDLING + 1)
def test_a_row_that_is_the_sum_of_two_others_is_singular(n, dtype):
    x = np.random.default_rng(n).integers(-9, 10, (200 if n < 99 else 3, n, n)).astype(dtype)
    x[:, 1] = x[:, 0] + x[:, -1]
    with pytest.raises(SingularMatrixError, match=rf"x\[0\] .* so are {len(x) - 1} more"):
        sdops.execute("matrix_inverse", x)


@each_of(2, 7, TINY + 1, 70)
def test_a_repeated_row_cancels_exactly(n):
    x = orthogonal(n, "float32")
    x[:, -1] = x[:, 0]
    assert not sdops.execute("matrix_determinant", x).any()
    for op, arguments in (("lu", {}), ("matrix_inverse", {"check_condition": False})):
        with pytest.raises(SingularMatrixError, match=f"zero pivot; so are {len(x) - 1} more"):
            sdops.execute(op, x, **arguments)


@each_dtype
@each_method
def test_the_condition_limit_is_one_over_epsilon(n, dtype):
    """[[1, 1], [1, 1 + d]] has a condition number of about 4 / d."""
    x, eps = np.eye(n, dtype=dtype), np.finfo(dtype).eps
    for gap, check_condition in ((8 * eps, True), (2 * eps, False)):
        x[-2:, -2:] = [[1, 1], [1, 1 + gap]]
        got = sdops.execute("matrix_inverse", x, check_condition=check_condition)
        np.testing.assert_allclose(got[-2:, -2:] * gap, [[1 + gap, -1], [-1, 1]], rtol=eps)
    with pytest.raises(SingularMatrixError, match="condition number"):
        sdops.execute("matrix_inverse", x)


@each_method
@pytest.mark.parametrize("special", [NAN, INF, -INF])
def test_a_member_that_is_not_finite_spoils_only_itself(n, special):
    clean = orthogonal(n, "float32")
    want = [sdops.execute(op, clean[1:]) for op in OPS]
    for place in ((0, 0), (0, -1), (-1, 0), (-1, -1), (2, 3)):
        x = clean.copy()
        x[0][place] = special
        inverse, determinant = (sdops.execute(op, x) for op in OPS[::2])
        assert np.isnan(inverse[0]).all()
        assert np.isnan(determinant[0]) or (np.isinf(determinant[0]) and math.isinf(special))
        packed, permutation = sdops.execute("lu", x)
        assert not np.isfinite(packed[0]).all()
        assert sorted(permutation[0]) == list(range(n))
        others = [inverse[1:], (packed[1:], permutation[1:]), determinant[1:]]
        assert list(map(digest, others)) == list(map(digest, want))


@each_method
def test_nan_reaches_the_determinant_through_zeros(n):
    for place in ((0, -1), (-1, 0), (2, 3)):
        x = identities(n, 2)
        x[:, *place], x[1, 0, 0] = NAN, 0
        assert np.isnan(sdops.execute("matrix_determinant", x)).all()


@each_dtype
@each_method
def test_a_determinant_outlasts_partial_products_that_leave_the_range(n, dtype):
    limits = np.finfo(dtype)
    big, small, least = limits.max / 3, limits.tiny * 3, limits.smallest_subnormal * 5
    diagonals = np.ones((7, n), dtype)
    diagonals[:, :6] = [
        [big, big, big, small, small, -small],
        [small, small, small, big, big, big],
        [least, big, 1, 1, 1, 1],
        [least, 1, 1, 1, 1, 1],
        [big, big, big, big, big, 0],
        [big, big, big, big, big, -big],
        [small, small, small, small, small, small],
    ]
    want = [float(mpmath.fprod(each)) for each in diagonals.tolist()]
    got = sdops.execute("matrix_determinant", diagonals[:, None] * np.eye(n, dtype=dtype))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(got, np.array(want, dtype), rtol=4 * limits.eps)


@each_dtype
@each_method
def test_a_subnormal_pivot_divides_like_any_other(n, dtype):
    x, least = np.eye(n, dtype=dtype), np.finfo(dtype).smallest_subnormal
    x[:2, :2] = [[64 * least, 1024], [32 * least, 1024]]
    assert sdops.execute("lu", x)[0][1, :2].tolist() == [0.5, 512]
    assert sdops.execute("matrix_determinant", x) == 64 * 512 * least
