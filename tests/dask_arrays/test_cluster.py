"""The same answers from two worker processes, also when one dies."""

import os
import pickle
import runpy
import signal

import dask.array as da
import numpy as np
import pytest

import sdops
from benchmarks import cluster
from sdops.registry import catalog
from tests.dask_arrays.test_graphs import W, dense

pytestmark = pytest.mark.slow

SHAPE = [96, 50]
IDS = np.random.default_rng(0).integers(-1, 7, SHAPE[0])


@pytest.fixture(scope="module")
def client():
    with cluster.local_client(2) as client:
        yield client


def pipeline(execute, interrupt=lambda x: x, **chunks):
    draws = execute("random_gamma", SHAPE, 0.5, seed=1, **chunks)
    dropped = execute("dropout", interrupt(draws), keep_prob=0.6, seed=2)
    return (
        draws,
        dropped,
        execute("unsorted_segment_mean", dropped, IDS, 9),
        execute("segment_max", dropped, np.sort(IDS) + 2),
        execute("matrix_inverse", draws.reshape(96, 2, 5, 5), check_condition=False),
    )


def assert_equal(results, expected):
    for got, want in zip(results, expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("chunks", [(10, 50), (40, 25)])
def test_two_processes_give_one_machines_results(client, chunks):
    assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
    assert_equal(da.compute(*pipeline(sdops.dask.execute, chunks=chunks)), pipeline(sdops.execute))


def test_a_sum_has_the_same_bits_in_every_run(client):
    data = np.random.default_rng(0).normal(size=SHAPE) * 1e10
    lazy = sdops.dask.execute("unsorted_segment_sum", data, IDS, 7, chunks=(3, 50))
    assert_equal([lazy.compute() for _ in range(3)], [lazy.compute(scheduler="synchronous")] * 3)


def test_a_graph_reaches_each_worker_once(client):
    def count_graphs():
        made = sdops.Graph.__init__

        def counting(self, dataflow):
            sdops.Graph.made += 1
            made(self, dataflow)

        sdops.Graph.made, sdops.Graph.__init__ = 0, counting

    graph, x = pickle.loads(pickle.dumps(dense())), np.arange(300, dtype="f4").reshape(-1, 3)
    client.run(count_graphs)
    lazy = sdops.dask.run(graph, {"x": da.from_array(x, (2, 3)), "w": W})["y"]
    assert_equal([lazy.compute()], [np.maximum(x @ W, 0)])
    assert max(client.run(lambda: sdops.Graph.made).values()) == 1


def test_an_error_comes_back_as_it_was_raised(client):
    x = np.stack([np.eye(2, dtype="f4")] * 7 + [np.zeros((2, 2), "f4")])
    with pytest.raises(sdops.SdopsError, match=r"^matrix_inverse: x\[7\] is singular"):
        sdops.dask.execute("matrix_inverse", x, chunks=3).compute()


def test_a_users_op_runs_once_the_workers_know_it(client, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_user_ops", {})
    module = tmp_path / "rounding_ops.py"
    # A shipped op has this name too, and must not run in its place.
    module.write_text(
        "import sdops\n"
        "@sdops.composite(core_axes=[])\n"
        "def quantize(op, x: sdops.Spec):\n"
        "    return op('floor', x)\n"
    )
    runpy.run_path(str(module), run_name=module.stem)
    x = np.arange(10) / 4
    with pytest.raises(sdops.SdopsError, match="this worker does not know the op 'quantize'"):
        sdops.dask.execute("quantize", x, chunks=4).compute()
    client.upload_file(str(module))
    assert_equal([sdops.dask.execute("quantize", x, chunks=5).compute()], [np.floor(x)])


def test_a_worker_killed_midway_changes_nothing(client, tmp_path):
    victim = tmp_path / "victim"

    def die_once(block, block_id=None):
        if block_id == (6, 0) and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    def interrupt(x):
        return x.map_blocks(die_once, meta=x._meta)

    unseeded = sdops.dask.execute("random_normal", SHAPE, chunks=(8, 50)).persist()
    before, workers = unseeded.compute(), client.run(os.getpid).values()
    results = da.compute(*pipeline(sdops.dask.execute, interrupt, chunks=(8, 25)))
    assert int(victim.read_text()) in workers
    assert_equal([*results, unseeded.compute()], [*pipeline(sdops.execute), before])


def test_the_benchmarks_rows_draw_what_they_say(client):
    for (samples, _), draw in cluster._DRAWS.items():
        lazy = draw(40_000, 10_000)
        assert (lazy.dtype, lazy.npartitions) == (np.float32, 4)
        assert lazy.mean().compute() == pytest.approx(2.5 * (samples != "Normal"), abs=0.05)
