"""Elementwise and batched ops map over blocks."""

import itertools
import threading

import dask
import dask.array as da
import numpy as np
import pytest

import sdops
from sdops.helpers.cpu import pool
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.dask_arrays.support import assert_same, computed, cut, of_unknown_sizes
from tests.ops.case import TOLERANCES, Maker
from tests.ops.cases import ALL_CASES

BATCHED = [case for case in ALL_CASES if find_op(case.op).batching and not find_op(case.op).random]
MATRICES = np.random.default_rng(0).normal(size=(6, 5, 3, 3)).astype("f4")


@pytest.mark.parametrize("case", BATCHED, ids=lambda case: case.op)
def test_what_an_op_declares_holds(case):
    rng, names = np.random.default_rng(0), case.dtype_names()
    unless = find_op(case.op).batching.unless
    samples = case.samples(Maker("float32" if "float32" in names else names[0]))
    small = (call for call in samples if all(x.size < 500 for x in call.arrays()))
    for call in itertools.islice(small, 6):
        if call.arguments.get(unless) or call.arguments.get("require_broadcast") is False:
            continue
        split = call.map(lambda array: cut(array, rng))
        lazy = sdops.dask.execute(case.op, *split.inputs, **split.arguments)
        whole = unpack(sdops.execute(case.op, *call.inputs, **call.arguments))
        for got, want in zip(computed(lazy), whole, strict=True):
            tolerance = TOLERANCES.get(want.dtype.name, 0) * case.tolerance
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


def test_inverses_keep_their_bits_and_the_chunks_of_the_batch():
    lazy = sdops.dask.execute("matrix_inverse", da.from_array(MATRICES, 2))
    assert lazy.chunks == ((2, 2, 2), (2, 2, 1), (3,), (3,))
    assert_same(lazy, sdops.execute("matrix_inverse", MATRICES))


def test_a_singular_member_is_named_by_its_place_in_the_whole_batch():
    x = MATRICES.copy()
    x[5, 3] = 0
    with pytest.raises(sdops.SdopsError, match=r"^matrix_inverse: x\[5, 3\] is singular"):
        sdops.dask.execute("matrix_inverse", x, chunks=(2, 2, 3, 3)).compute()


def test_unknown_chunk_sizes():
    x = of_unknown_sizes(MATRICES, 4)
    assert_same(sdops.dask.execute("lu", x), sdops.execute("lu", MATRICES))
    assert_same(sdops.dask.execute("add", x, MATRICES[0]), MATRICES + MATRICES[0])
    assert_same(sdops.dask.execute("add", x, x), MATRICES * 2)
    for other in (MATRICES, of_unknown_sizes(MATRICES, 2)):
        with pytest.raises(sdops.SdopsError, match="compute_chunk_sizes"):
            sdops.dask.execute("add", x, other)


def test_joining_a_members_chunks_makes_the_batch_finer():
    with dask.config.set({"array.chunk-size": 800}):
        lazy = sdops.dask.execute("softmax", da.ones((10, 50), chunks=10))
    assert lazy.chunks == ((2,) * 5, (50,))


@pytest.mark.parametrize(
    ("op", "inputs", "arguments", "message"),
    [
        ("unique", [da.ones(4, chunks=2)], {}, "cannot be split into chunks"),
        ("biasadd", [da.ones((4, 4)), da.ones(4)], {"channels_first": True}, "with channels_first"),
        ("matrix_inverse", [da.ones((10**5, 10**5), chunks=10**4)], {}, "cannot be split along"),
        ("matrix_inverse", [da.ones((4, 3))], {}, "square"),
        ("add", [da.ones(4), da.ones(4, dtype="f4")], {}, "one dtype"),
    ],
)
def test_refusals(op, inputs, arguments, message):
    with pytest.raises(sdops.SdopsError, match=f"^{op}: .*{message}"):
        sdops.dask.execute(op, *inputs, **arguments)


def test_a_task_uses_one_thread_and_leaves_the_setting_alone(monkeypatch):
    seen, op = [], find_op("negative")

    def note(x):
        outside = threading.Thread(target=lambda: seen.append(sdops.get_num_threads()))
        outside.start()
        outside.join()
        seen.append(len(pool.run_parallel(lambda cursor: 1, 100, 1)))
        seen.append(sdops.get_num_threads())
        return -x

    monkeypatch.setattr(pool, "_threads", 3)
    monkeypatch.setattr(op, "helpers", {})
    sdops.helper(op)(note)
    sdops.dask.execute("negative", da.ones(4)).compute()
    assert seen == [3, 1, 1]
    assert sdops.get_num_threads() == 3
