"""Linear systems and Cholesky factors of small matrices, against NumPy and SciPy."""

import math

import numpy as np
import pytest
import scipy.linalg

import sdops
from sdops.core import dtypes
from sdops.core.errors import SingularMatrixError
from sdops.helpers.cpu.workload import MAX_RIGHT_SIDE_ELEMENTS, MAX_SMALL_MATRIX
from tests.kernels.support import digest, on_any_threads
from tests.kernels.test_matrices import identities, orthogonal

each_size = pytest.mark.parametrize(
    "n", [1, 2, 3, 4, 7, 16, MAX_SMALL_MATRIX, MAX_SMALL_MATRIX + 1]
)
each_flag = [False, True]


def normal(*shape, dtype="float64"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def definite(n, members=35, dtype="float64"):
    """Symmetric, with eigenvalues from 1 to about 5."""
    x = normal(members, n, n)
    return (x @ x.mT / n + np.eye(n)).astype(dtype)


def assert_near(got, want):
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-13 * abs(want).max(), strict=True)


def with_nan_outside(x, lower):
    """Returns `x` with NaN outside one triangle."""
    kept = np.tri(x.shape[-1], dtype=bool)
    return np.where(kept if lower else kept.T, x, x.dtype.type(math.nan))


@each_size
@pytest.mark.parametrize("adjoint", each_flag)
def test_systems_that_need_pivoting(n, adjoint):
    a, most = orthogonal(n, "float64"), MAX_RIGHT_SIDE_ELEMENTS // n
    for columns in (1, 7, most, most + 1):
        b = normal(len(a), n, columns)
        want = np.linalg.solve(a.mT if adjoint else a, b)
        assert_near(sdops.execute("solve", a, b, adjoint=adjoint), want)


@each_size
@pytest.mark.parametrize("adjoint", each_flag)
@pytest.mark.parametrize("lower", each_flag)
def test_a_triangular_system_reads_only_its_triangle(n, lower, adjoint):
    a, b = definite(n, 19), normal(19, n, 7)
    solve = scipy.linalg.solve_triangular
    want = np.array([solve(*each, int(adjoint), lower) for each in zip(a, b, strict=True)])
    a = with_nan_outside(a, lower)
    for stored in (a, a.mT.copy().mT):
        got = sdops.execute("triangular_solve", stored, b, lower=lower, adjoint=adjoint)
        assert_near(got, want)


@each_size
def test_cholesky_reads_only_the_lower_triangle(n):
    x = definite(n)
    got = sdops.execute("cholesky", with_nan_outside(x, lower=True))
    assert_near(got, np.linalg.cholesky(x))
    assert not np.triu(got, 1).any()


@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((), (37,)), ((37,), ()), ((3, 1), (7,)), ((2, 1, 3), (5, 1)), ((1, 1), (1,))],
    ids=str,
)
def test_batches_broadcast_in_any_layout(a_batch, b_batch):
    a = orthogonal(5, "float64", math.prod(a_batch)).reshape(*a_batch, 5, 5)
    b = normal(*b_batch, 5, 3)
    want = np.linalg.solve(a, b)
    spread = np.broadcast_to(a, (*want.shape[:-2], 5, 5))
    for stored in (a, a.mT.copy().mT, a.repeat(2, -1)[..., ::2], spread, np.asfortranarray(a)):
        assert_near(sdops.execute("solve", stored, b.mT.copy().mT), want)
    assert_near(sdops.execute("solve", a, normal(5)), np.linalg.solve(a, normal(5)))


def test_the_solution_may_overwrite_the_right_hand_sides():
    a, b = orthogonal(4, "float64"), normal(35, 4, 2)
    want = np.linalg.solve(a, b)
    assert sdops.execute("solve", a, b, out=b) is b
    assert_near(b, want)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float16", marks=pytest.mark.slow)])
def test_narrow_floats_are_rounded_only_at_the_end(dtype):
    """The Hilbert matrix would lose most of their digits."""
    x = scipy.linalg.hilbert(6 if dtype == "float32" else 3).astype(dtype)
    b, wide, eps = np.ones(len(x)), x.astype(np.float64), float(dtypes.finfo(x.dtype).eps)
    got = sdops.execute("solve", x, b.astype(dtype)), sdops.execute("cholesky", x)
    for ours, want in zip(got, (np.linalg.solve(wide, b), np.linalg.cholesky(wide)), strict=True):
        assert ours.dtype == dtype
        np.testing.assert_allclose(ours, want, rtol=eps)


def test_badly_scaled_matrices_lose_nothing():
    scales = 2.0 ** np.random.default_rng(0).integers(-480, 480, (35, 6, 1))
    a, b, x = orthogonal(6, "float64"), normal(35, 6, 2), definite(6)
    assert_near(sdops.execute("solve", a * scales.mT, b) * scales, np.linalg.solve(a, b))
    assert_near(sdops.execute("cholesky", x * scales * scales.mT) / scales, np.linalg.cholesky(x))
    tiny = np.diag([5e-324, 1e-310])
    assert sdops.execute("solve", tiny, tiny.diagonal()).tolist() == [1, 1]


@pytest.mark.parametrize("member", [0, 7, 16, 34])
def test_the_first_bad_member_is_named(member):
    a, b = identities(3, 35), np.ones((2, 1, 3, 1), np.float32)
    a[[member, -1], 2, 2] = 0
    with pytest.raises(SingularMatrixError, match=rf"a\[0, {member}\] is singular: .* pivot$"):
        sdops.execute("solve", a, b)
    with pytest.raises(SingularMatrixError, match=rf"a\[{member}\] is singular: .* diagonal$"):
        sdops.execute("triangular_solve", a, b)
    with pytest.raises(SingularMatrixError, match=rf"x\[{member}\] is not positive definite$"):
        sdops.execute("cholesky", a)
    with pytest.raises(SingularMatrixError, match=r"\bx is not positive definite$"):
        sdops.execute("cholesky", a[member])


@pytest.mark.parametrize("place", [(0, 0), (4, 0), (3, 2), (4, 4)], ids=str)
@pytest.mark.parametrize("special", [math.nan, -math.inf])
def test_a_special_value_spoils_only_its_own_member(special, place):
    clean, b = definite(5), normal(35, 5, 2)
    x = clean.copy()
    x[9][place] = special
    others = np.arange(35) != 9
    for op in ("solve", "triangular_solve"):
        got = sdops.execute(op, x, b)
        assert math.isinf(special) or np.isnan(got[9, -1]).all()
        assert digest(got[others]) == digest(sdops.execute(op, clean, b)[others])
    want = sdops.execute("cholesky", clean)
    want[9] = np.tril(np.full((5, 5), math.nan))
    np.testing.assert_array_equal(sdops.execute("cholesky", x, check_definite=False), want)
    with pytest.raises(SingularMatrixError, match=r"x\[9\]"):
        sdops.execute("cholesky", x)


@pytest.mark.parametrize("op", ["solve", "triangular_solve", "cholesky"])
@pytest.mark.parametrize(("n", "members"), [(3, 30_011), (13, 2_003)])
def test_bits_follow_neither_the_threads_nor_the_batch(op, n, members):
    x = orthogonal(n, "float64", members) if op == "solve" else definite(n, members)
    inputs = [x] if op == "cholesky" else [x, normal(members, n, 2)]
    whole = on_any_threads(op, *inputs)
    for part in (0, 17, -1, slice(5, 22), slice(None, None, -1)):
        assert digest(sdops.execute(op, *(each[part] for each in inputs))) == digest(whole[part])
