"""Uploading arrays, and telling whether GPU arrays overlap."""

import ml_dtypes
import numpy as np
import pytest

import sdops
from sdops.core import dtypes, gpu
from sdops.core.arrays import as_array, may_overlap, overlaps
from tests.cuda.support import assert_same_bits

VIEWS = [
    np.s_[...],
    np.s_[0, 0, ...],
    np.s_[3, 5, ...],
    np.s_[::2],
    np.s_[1::2],
    np.s_[::-1, 2],
    np.s_[:, 3:],
    np.s_[2:, ::-2],
    np.s_[1:1],
]


class Foreign:
    """Another library's view of a CuPy array."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", dtypes.FLOATS + dtypes.COMPLEX)
def test_a_0d_zero_keeps_its_sign(cupy, dtype):
    zero = np.array(-0.0).astype(dtypes.as_dtype(dtype))
    for array in (zero, np.broadcast_to(zero, (1, 1))):
        uploaded = gpu.to_gpu(array).get()
        assert (uploaded.shape, uploaded.tobytes()) == (array.shape, array.tobytes())


def test_overlap_is_numpy_s_and_asks_nothing_of_the_device(cupy, emulator):
    host, device, other = np.empty((4, 6)), cupy.empty((4, 6)), cupy.empty((4, 6))
    with emulator.counting() as counts:
        for first in VIEWS:
            for second in VIEWS:
                pair, expected = (device[first], device[second]), (host[first], host[second])
                assert overlaps(*pair) == np.shares_memory(*expected)
                assert may_overlap(*pair) == np.may_share_memory(*expected)
                for apart in (other[second], host[second]):
                    assert not overlaps(device[first], apart)
                    assert not may_overlap(device[first], apart)
    assert counts == emulator.Counts()


def test_views_that_come_separately_by_dlpack_are_seen_to_overlap(cupy):
    whole = cupy.empty(8, np.float32)
    start, middle, end = (as_array(Foreign(whole[at : at + 4])) for at in (0, 2, 4))
    assert [may_overlap(start, middle), may_overlap(start, end)] == [True, False]


def test_bfloat16_comes_by_dlpack(cupy):
    x = np.array([1.5, -0.0, 3e38], ml_dtypes.bfloat16)
    assert_same_bits([as_array(Foreign(gpu.to_gpu(x))).get()], [x])


def test_out_may_be_0d_or_interleaved(cupy):
    scalars = cupy.empty((), np.float32), cupy.empty((), np.float32)
    sdops.execute("unstack", np.float32([1, 2]), out=scalars)
    assert [each.item() for each in scalars] == [1, 2]
    whole = cupy.empty(4, np.float32)
    sdops.execute("unstack", np.float32([[1, 2], [3, 4]]), out=(whole[::2], whole[1::2]))
    assert whole.tolist() == [1, 3, 2, 4]


def test_out_may_not_overlap_itself(cupy):
    x, whole = np.ones((2, 2), np.float32), cupy.empty(3, np.float32)
    with pytest.raises(sdops.SdopsError, match="the arrays in out overlap"):
        sdops.execute("unstack", x, out=(whole[:2], whole[1:]))
    with pytest.raises(sdops.SdopsError, match="out is read-only"):
        sdops.execute("negative", x, out=cupy.broadcast_to(whole[:2], (2, 2)))
