"""Large outputs and temporary arrays reuse released blocks, and only those."""

import copy
import gc
import mmap
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sdops
from sdops.core import memory
from tests.kernels.support import needs_fork, run_python

BYTES = np.dtype(np.uint8)
LARGE = 2**25
KEEPS_BLOCKS = hasattr(mmap, "MADV_FREE")
reuses = pytest.mark.skipif(not KEEPS_BLOCKS, reason="blocks are not kept here")


def allocate(size=LARGE):
    return memory.aligned_empty((size,), BYTES)


@pytest.fixture(autouse=True)
def no_kept_blocks():
    gc.collect()
    memory._released.clear()
    memory._released_temporaries.clear()


@pytest.mark.parametrize("shape", [(), (0, 5), (3,), (1024,), (7, 1031), (3, LARGE // 12 + 1)])
def test_arrays_are_ordinary_and_all_but_small_ones_begin_on_a_cache_line(shape):
    array = memory.aligned_empty(shape, np.dtype(np.float32))
    assert (type(array), array.shape, array.dtype) == (np.ndarray, shape, np.float32)
    assert array.flags.carray
    assert array.nbytes < 4096 or array.ctypes.data % memory.CACHE_LINE == 0


def test_sizes_may_be_numpy_integers():
    assert memory.aligned_empty((np.int16(2**14), np.int16(4)), BYTES).nbytes == 2**16


@reuses
def test_a_released_block_is_reused_once():
    block = allocate().base
    second, third = allocate(), allocate()
    assert second.base is block
    assert third.base is not block


@reuses
def test_few_blocks_are_kept_and_none_past_a_request_for_another_size():
    arrays = [allocate() for _ in range(5)]
    arrays.clear()
    assert len(memory._released) == 2
    arrays.append(allocate(2 * LARGE))
    assert not memory._released


@reuses
def test_a_temporary_array_takes_the_smallest_released_block_that_holds_it():
    blocks = [memory.temporary_empty(size << 20, BYTES).base for size in (3, 9)]
    assert list(memory._released_temporaries) == blocks[1:]
    held = [memory.temporary_empty(size << 20, BYTES) for size in (9, 3, 5)]
    blocks = [each.base for each in held]
    held.clear()
    held = [memory.temporary_empty((4 << 20) + more, BYTES) for more in (1, 0, 0, 0)]
    assert [each.base for each in held[:3]] == blocks[::-1]
    assert held[3].base not in blocks
    assert [each.size for each in held[:2]] == [(4 << 20) + 1, 4 << 20]


@reuses
def test_a_temporary_array_does_not_displace_an_outputs_block():
    block = allocate().base
    memory.temporary_empty(2**22, BYTES)
    assert allocate().base is block


class Subclass(np.ndarray):
    pass


@pytest.mark.parametrize(
    "view_of",
    [
        pytest.param(lambda x: x[5:][::2][:10], id="slice of slices"),
        pytest.param(lambda x: x.view(np.float32).reshape(2, -1).T.view(np.int32), id="recast"),
        pytest.param(lambda x: x.view(Subclass)[1:].view(np.ndarray), id="subclass"),
        pytest.param(lambda x: np.ma.masked_array(x)[1:], id="masked"),
        pytest.param(lambda x: np.broadcast_to(x[:1], (9,)), id="broadcast"),
        pytest.param(lambda x: np.lib.stride_tricks.as_strided(x, (9,), (2,)), id="strided"),
        pytest.param(lambda x: memoryview(x)[1:], id="memoryview"),
        pytest.param(lambda x: np.frombuffer(x.data, BYTES), id="frombuffer"),
        pytest.param(lambda x: np.ndarray(9, BYTES, x), id="buffer"),
        pytest.param(lambda x: np.from_dlpack(x), id="dlpack"),
        pytest.param(pickle.PickleBuffer, id="pickle buffer"),
    ],
)
def test_a_block_is_not_reused_while_a_view_of_it_lives(view_of):
    view = view_of(allocate())
    gc.collect(0)
    assert not memory._released
    other = allocate()
    assert not np.may_share_memory(other, np.asarray(view))
    del view
    gc.collect(0)
    assert len(memory._released) == KEEPS_BLOCKS


@pytest.mark.slow
def test_threads_never_share_a_block():
    def keeps_its_mark(mark):
        ends = allocate()[:: LARGE - 1]
        ends[:] = mark % 256
        allocate()[:: LARGE - 1] = (mark + 1) % 256
        return (ends == mark % 256).all()

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(keeps_its_mark, range(400)))


@pytest.mark.slow
def test_a_result_in_a_reused_block_is_whole_and_outlives_later_calls():
    def scatter(value, at):
        return sdops.execute("unsorted_segment_sum", np.float32([value]), [at], LARGE // 4)

    allocate().fill(255)
    assert len(memory._released) == KEEPS_BLOCKS
    first = scatter(1, 5)[:]
    assert not memory._released
    assert scatter(2, 6).sum() == scatter(2, 7).sum() == 2
    for each in (first, copy.copy(first), pickle.loads(pickle.dumps(first))):
        assert np.flatnonzero(each).tolist() == [5]


@reuses
def test_running_out_of_memory_is_an_sdops_error(monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(12, "Cannot allocate memory")

    scatter = "unsorted_segment_sum", np.float32([1]), [0]
    sdops.execute(*scatter, 1)
    monkeypatch.setattr(mmap, "mmap", refuse)
    with pytest.raises(sdops.SdopsError, match=f"unsorted_segment_sum: .*{LARGE} bytes"):
        sdops.execute(*scatter, LARGE // 4)


FORKING = """
import os
import numpy as np
from sdops.core.memory import aligned_empty

kept = aligned_empty((2**25,), np.dtype(np.uint8))
kept.fill(1)
if os.fork() == 0:
    del kept
    aligned_empty((2**25,), np.dtype(np.uint8)).fill(2)
    os._exit(0)
print(os.wait()[1], kept.min(), kept.max())
"""


@pytest.mark.slow
@needs_fork
def test_a_child_that_reuses_a_block_leaves_its_parent_alone():
    assert run_python("-c", FORKING).split() == ["0", "1", "1"]
