"""The inverse beyond 32 x 32, by cuSOLVER for a few matrices and by cuBLAS for many."""

import numpy as np
import pytest

import sdops
from tests.cuda.support import on_cuda
from tests.cuda.test_matrices import assert_near, matrices

pytestmark = pytest.mark.usefixtures("cupy")
each_library = pytest.mark.parametrize("members", [1, 5])


@pytest.mark.parametrize(
    ("members", "n", "calls", "launches"),
    [
        (1, 33, ["cusolver.sgetrf", "cusolver.sgetrs"], 4),
        (2, 130, ["cusolver.sgetrf"] * 2 + ["cusolver.sgetrs"] * 2, 4),
        (9, 33, ["cublas.sgetrfBatched", "cublas.sgetriBatched"], 7),
    ],
)
def test_each_matrix_is_factorised_once(members, n, calls, launches, cupy, emulator):
    x = matrices(n, "float32", members)
    on_device = cupy.asarray(x)
    with emulator.counting() as counts:
        inverse = sdops.execute("matrix_inverse", on_device)
    assert_near(inverse.get(), x.swapaxes(1, 2), "float32")
    assert [call.name for call in counts.library_calls] == calls
    # One more launch finds whether any matrix is singular.
    assert (len(counts.launches), counts.waits, counts.uploads) == (launches + 1, 1, 0)


def test_asking_for_the_statuses_never_waits(cupy, emulator):
    on_device = cupy.asarray(matrices(40, "float32", 5))
    with emulator.counting() as counts:
        sdops.execute("matrix_inverse_with_status", on_device)
    assert counts.waits == 0


@pytest.mark.parametrize("op", ["matrix_inverse", "lu", "matrix_determinant"])
def test_an_empty_batch(op):
    assert len(on_cuda(op, np.zeros((0, 33, 33), "float32"))[0]) == 0


@each_library
def test_rows_and_columns_are_both_equilibrated(members):
    rows, columns = 2.0 ** np.random.default_rng(0).integers(-40, 40, (2, members, 1, 35))
    x = matrices(35, "float32", members)
    (inverse,) = on_cuda("matrix_inverse", (x * rows.swapaxes(1, 2)).astype("float32"))
    assert_near((inverse * rows).astype("float32"), x.swapaxes(1, 2), "float32")
    (inverse,) = on_cuda("matrix_inverse", (x * columns).astype("float32"))
    assert_near((inverse * columns.swapaxes(1, 2)).astype("float32"), x.swapaxes(1, 2), "float32")


@each_library
@pytest.mark.parametrize(
    ("corner", "status"),
    [
        ([[0, 2], [4, 0]], 0),
        ([[1, 1], [1, 1]], 1),
        ([[0, 0], [0, 1]], 1),
        ([[1, 1], [1, 1 + 2**-23]], 2),
        ([[1, np.inf], [0, 1]], 3),
        ([[0, 0], [np.nan, 1]], 3),
    ],
)
def test_statuses(members, corner, status):
    x = np.tile(np.eye(40, dtype="float32"), (members, 1, 1))
    x[-1, -2:, -2:] = corner
    inverse, statuses = on_cuda("matrix_inverse_with_status", x)
    assert statuses.tolist() == [0] * (members - 1) + [status]
    np.testing.assert_array_equal(inverse[:-1], x[:-1])
    np.testing.assert_array_equal(inverse[-1], np.nan if status else np.linalg.inv(x[-1]))


def test_a_strided_matrix_is_left_as_it_was(cupy):
    x = matrices(33, "float32", 1)[0]
    on_device = cupy.asarray(x)
    assert_near(sdops.execute("matrix_inverse", on_device.T).get(), x, "float32")
    np.testing.assert_array_equal(on_device.get(), x)


@pytest.mark.slow
@each_library
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_dtypes(members, dtype):
    # The inverse of this permuted bidiagonal matrix is exact in every dtype.
    x = np.random.default_rng(0).permutation(np.eye(33) - np.eye(33, k=1)) * 4
    x = np.tile(x, (members, 1, 1))
    given = sdops.execute("cast", x, dtype=dtype)
    (inverse,) = on_cuda("matrix_inverse", given)
    assert inverse.dtype == given.dtype
    np.testing.assert_array_equal(inverse.astype(float), np.linalg.inv(x))
    np.testing.assert_array_equal(
        on_cuda("matrix_determinant", given / given.dtype.type(4))[0].astype(float),
        np.linalg.det(x / 4),
    )
