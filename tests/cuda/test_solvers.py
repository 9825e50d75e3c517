"""Small linear systems and Cholesky factors against LAPACK, for each grouping of lanes."""

import numpy as np
import pytest

import sdops
from tests.cuda.support import on_cuda
from tests.cuda.test_matrices import assert_near, matrices
from tests.kernels.test_small_solvers import definite, normal, with_nan_outside

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cupy")]


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(1, "float32"), (3, "float32"), (8, "float64"), (13, "float32"), (32, "float64")],
)
def test_values(n, dtype):
    members = 37 if n < 16 else 3
    a, x, b = matrices(n, dtype, members), definite(n, members, dtype), normal(n, 3, dtype=dtype)
    assert_near(on_cuda("cholesky", with_nan_outside(x, True))[0], np.linalg.cholesky(x), dtype)
    for adjoint in (False, True):
        (got,) = on_cuda("solve", a, b, adjoint=adjoint)
        assert_near(got, np.linalg.solve(a.mT if adjoint else a, b), dtype)
        for lower, kept in ((True, np.tril(x)), (False, np.triu(x))):
            given = with_nan_outside(x, lower)
            (got,) = on_cuda("triangular_solve", given, b, lower=lower, adjoint=adjoint)
            assert_near(got, np.linalg.solve(kept.mT if adjoint else kept, b), dtype)


@pytest.mark.parametrize("shape", [(3,), (4, 1, 3, 2), (3, 65)], ids=str)
def test_right_hand_sides_broadcast(shape):
    a, b = matrices(3, "float32", 5), normal(*shape, dtype="float32")
    assert_near(on_cuda("solve", a, b)[0], np.linalg.solve(a, b), "float32")


@pytest.mark.parametrize("member", [0, 11, 36])
def test_a_bad_member_is_named_and_spoils_no_other(member):
    x, b = definite(3, 37, "float32"), normal(3, dtype="float32")
    want = np.linalg.cholesky(x)
    x[member, :, 1], want[member] = 0, np.tril(np.full((3, 3), np.nan))
    for op, inputs, words in (
        ("solve", (x, b), "is singular: it has a zero pivot"),
        ("triangular_solve", (x, b), "is singular: it has a zero on its diagonal"),
        ("cholesky", (x,), "is not positive definite"),
    ):
        with pytest.raises(sdops.SdopsError, match=rf"\[{member}\] {words}$"):
            on_cuda(op, *inputs)
    assert_near(on_cuda("cholesky", x, check_definite=False)[0], want, "float32")
