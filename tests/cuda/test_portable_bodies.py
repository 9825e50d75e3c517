"""Portable bodies, in the places where CuPy or a GPU differs from NumPy or a CPU."""

import ml_dtypes
import numpy as np
import pytest

import sdops
from sdops.declarable import _blocks
from sdops.declarable.image import grids, warping
from sdops.declarable.nn import convolution
from sdops.declarable.random import philox
from sdops.declarable.segment import sparse
from tests.cuda.support import assert_platforms_agree, assert_same_bits, on_cpu, on_cuda
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import assert_same, samples

NAN = np.nan
BEYOND = {"region": [-1.0, 1], "coordinates": "align_corners", "method": "nearest"}


def test_bfloat16_is_chosen_bit_for_bit(cupy):
    # A subnormal would be flushed on its way through float32.
    x = np.array([[-0.0, 1e-39], [np.inf, 3]], ml_dtypes.bfloat16)
    assert_same_bits(on_cuda("matrix_band_part", x, 0, 1), [np.triu(x)])
    assert_same_bits(on_cuda("set_values_by_mask", x, [1, 0], x[0, :1]), [x[0, [[0, 1], [0, 0]]]])
    assert_same_bits(on_cuda("resize", x[1], [3], fill_value=3, **BEYOND), [x[1, [1, 0, 1]]])


def test_a_fill_value_keeps_the_sign_of_its_zero(cupy):
    resized = on_cuda("resize", np.float32([1, 2]), [3], fill_value=-0.0, **BEYOND)
    assert_same_bits(resized, [np.float32([-0.0, 1, 2])])
    image, box = np.ones((1, 2, 2, 1), np.float32), np.float32([[2, 2, 3, 3]])
    cropped = on_cuda("crop_and_resize", image, box, [0], [1, 1], fill_value=-0.0)
    assert_same_bits(cropped, [np.float32([[[[-0.0]]]])])


@pytest.mark.parametrize("k", [1, 2])
def test_the_first_nan_is_the_largest(cupy, k):
    x = np.float32([[1, NAN, NAN, NAN], [np.inf, 2, -NAN, NAN], [1, 3, 3, 2]])
    assert on_cuda("top_k", x, k)[1].tolist() == [row[:k] for row in [[1, 2], [2, 3], [1, 2]]]


def test_a_nan_with_its_sign_set_is_ordered_like_any_other(cupy):
    x = np.float32([-NAN, -NAN, 2, -NAN, 1])
    assert_same(on_cuda("nth_element", x, 1), [np.float32(2)])
    assert on_cuda("listdiff", np.float32([1, 2, 3]), x)[0].tolist() == [3]
    assert on_cuda("unique", x[[0, 2, 1, 2]])[1].tolist() == [0, 1, 2, 1]


def test_top_k_and_nth_element_do_not_wait_for_the_device(cupy, emulator):
    x = np.random.default_rng(0).permutation(3000).astype(np.float32).reshape(2, -1)
    on_device = cupy.asarray(x)
    with emulator.counting() as counts:
        (largest, _), third = (sdops.execute(op, on_device, 2) for op in ("top_k", "nth_element"))
    assert counts.waits == 0
    assert_same([largest.get(), third.get()], [np.sort(x)[:, :-3:-1], np.sort(x)[:, 2]])


def test_a_zero_pivot_is_found_where_the_cpu_finds_it(cupy):
    # Eliminating by rows is exact. In the transpose, the multiplier 4 / 49 is rounded.
    x = np.float64([[4, 49], [2, 24.5]])
    assert_same(on_cuda("signed_log_determinant", x), [0.0, -np.inf])
    with pytest.raises(sdops.SdopsError, match="a is singular"):
        on_cuda("solve", x, np.ones(2))


@pytest.mark.parametrize(
    ("op", "module", "limit"),
    [
        ("conv_weights_grad", convolution, "_IM2COL_ELEMENTS"),
        ("crop_and_resize", warping, "_BLOCK"),
        ("grid_sample", grids, "_BLOCK"),
        ("philox_uniform", philox, "_CHUNK_WORDS"),
        ("projective_transform", warping, "_BLOCK"),
        ("sparse_dense_matmul", sparse, "_BLOCK_ELEMENTS"),
    ],
)
@pytest.mark.slow
def test_a_gpu_has_its_own_size_of_block(cupy, emulator, monkeypatch, op, module, limit):
    case = next(case for case in ALL_CASES if case.op == op)
    call = max(samples(case), key=lambda call: on_cpu(op, *call.inputs, **call.arguments)[0].size)

    def launches():
        with emulator.counting() as counts:
            got = on_cuda(op, *call.inputs, **call.arguments)
        assert_same(got, [case.reference(*call.inputs, **call.arguments)], 4 * case.tolerance)
        return len(counts.launches)

    usual = launches()
    monkeypatch.setattr(module, limit, 1)
    assert launches() == usual
    monkeypatch.setattr(_blocks, "_GPU_ELEMENTS", 4)
    assert launches() > usual


def test_a_distant_point_is_reflected_exactly(cupy):
    image = np.arange(7, dtype=np.float32).reshape(1, 1, 7, 1)
    # 1e9 is 6 modulo 14, the period of the reflections.
    shift = np.float32([[0, 0, 1e9, 0, 0, 0, 0, 0]])
    assert on_cuda("projective_transform", image, shift, [1, 1], border="reflect")[0].item() == 6
    # Points this far away are at whole pixels, which are multiples of 64.
    grid = np.float32([[[3e8], [-7e8], [9e9]]])
    assert_platforms_agree("grid_sample", image[0], grid, border="reflect")
