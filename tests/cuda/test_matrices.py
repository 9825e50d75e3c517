"""The factorisations against LAPACK, for each grouping of lanes and beyond them."""

import numpy as np
import pytest
import scipy.linalg

import sdops
from tests.cuda.support import on_cuda

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cupy")]
each_size = pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 13, 16, 17, 32, 33, 70])
each_method = pytest.mark.parametrize("n", [3, 13, 40])
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def matrices(n, dtype, members=37):
    """Orthogonal, so well conditioned, and in need of pivoting. 37 leaves a warp part full."""
    return np.linalg.qr(np.random.default_rng(n).normal(size=(members, n, n))).Q.astype(dtype)


def assert_near(got, want, dtype):
    assert got.dtype == dtype
    np.testing.assert_allclose(got, want, rtol=0, atol=500 * np.finfo(dtype).eps)


@each_size
@each_dtype
def test_values(n, dtype):
    x = matrices(n, dtype)
    assert_near(on_cuda("matrix_inverse", x)[0], np.linalg.inv(x.astype(float)), dtype)
    assert_near(on_cuda("matrix_determinant", x)[0], np.linalg.det(x.astype(float)), dtype)
    packed, permutations = on_cuda("lu", x, index_dtype="int64")
    product = (np.tril(packed, -1) + np.eye(n, dtype=dtype)) @ np.triu(packed)
    assert_near(product, np.take_along_axis(x, permutations[..., None], 1), dtype)
    assert np.abs(np.tril(packed, -1)).max() <= 1


def test_more_members_than_the_grid_has_room_for():
    x = matrices(4, "float32", members=2500)
    assert_near(on_cuda("matrix_inverse", x)[0], x.swapaxes(1, 2), "float32")


@pytest.mark.parametrize("n", [4, 8, 16, 32, 64])
def test_the_first_of_tied_pivots_is_taken(n):
    # Every entry is 1 or -1, and elimination is exact.
    x = np.random.default_rng(0).permutation(scipy.linalg.hadamard(n)).astype(np.float64)
    inverse_order, *_ = scipy.linalg.lu(x, p_indices=True)
    assert on_cuda("lu", x)[1].tolist() == np.argsort(inverse_order).tolist()


@each_method
@each_dtype
def test_badly_scaled_rows_and_columns(n, dtype):
    rows, columns = 2.0 ** np.random.default_rng(0).integers(-40, 40, (2, n))
    x = matrices(n, dtype)
    (inverse,) = on_cuda("matrix_inverse", (x * rows[:, None]).astype(dtype))
    assert_near((inverse * rows).astype(dtype), x.swapaxes(1, 2), dtype)
    (inverse,) = on_cuda("matrix_inverse", np.diag(rows * columns).astype(dtype))
    np.testing.assert_array_equal(inverse, np.diag(1 / rows / columns))


@each_method
@pytest.mark.parametrize("member", [0, 11, 36])
def test_a_singular_member_is_named(n, member):
    x = matrices(n, "float32")
    x[member, :, 1] = 0
    for op in ("matrix_inverse", "lu"):
        with pytest.raises(sdops.SdopsError, match=rf"x\[{member}\] is singular: .* zero pivot$"):
            on_cuda(op, x)
    assert on_cuda("matrix_determinant", x)[0][member] == 0

    x[member] = np.eye(n)
    x[member, :2, :2] = [[1, 1], [1, 1 + 2**-23]]
    with pytest.raises(sdops.SdopsError, match=rf"x\[{member}\] is singular: its condition"):
        on_cuda("matrix_inverse", x)
    assert on_cuda("matrix_inverse", x, check_condition=False)[0][member, 1, 1] == 2**23


@each_method
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_member_that_is_not_finite_spoils_only_itself(n, bad):
    x = matrices(n, "float32")
    x[5, -1, 0] = bad
    (inverse,) = on_cuda("matrix_inverse", x)
    assert np.isnan(inverse[5]).all()
    assert_near(np.delete(inverse, 5, 0), np.delete(x, 5, 0).swapaxes(1, 2), "float32")


@pytest.mark.parametrize("n", [4, 40])
def test_a_determinant_whose_partial_products_overflow(n):
    x = np.diag(np.repeat([2.0**1000, 2.0**-1000], n // 2))
    assert on_cuda("matrix_determinant", x)[0] == 1
