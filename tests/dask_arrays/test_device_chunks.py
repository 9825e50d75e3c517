"""Chunks on the GPU stay there, and give the cpu's results."""

import dask.array as da
import numpy as np
import pytest

import sdops
from tests.dask_arrays.test_graphs import W, dense
from tests.ops.case import Call

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).integers(1, 99, (6, 3, 3)).astype("f4") / 8
IDS = np.array([0, 0, 0, 2, 2, 3])


def on_device(cupy, array):
    return da.from_array(cupy.asarray(array), 2, name=False, asarray=False)


def gathered(cupy, lazy):
    assert isinstance(lazy._meta, cupy.ndarray)
    result = lazy.compute()
    assert isinstance(result, cupy.ndarray)
    return result.get()


@pytest.mark.parametrize(
    ("op", "call"),
    [
        ("random_gamma", Call([2], X, seed=1)),
        ("multinomial", Call(X[0], 3, batch_axis=1, replacement=False, seed=1)),
        ("multinomial", Call(X[0], 5, batch_axis=1, seed=1)),
        ("dropout", Call(X, keep_prob=0.5, seed=1)),
        ("add", Call(X, X[0])),
        *(
            (f"segment_{name}", Call(X, IDS))
            for name in ("mean", "prod", "argmax", "logsumexp", "softmax")
        ),
        ("segment_mean", Call((X * -8).astype("int32"), IDS)),
        ("unsorted_segment_min", Call(X, IDS[::-1] * 9 - 1, 30)),
    ],
)
def test_ops(op, call, cupy):
    split = call.map(lambda array: on_device(cupy, array))
    got = gathered(cupy, sdops.dask.execute(op, *split.inputs, **split.arguments))
    want = sdops.execute(op, *call.inputs, **call.arguments)
    is_rounded = op in ("segment_logsumexp", "segment_softmax")
    np.testing.assert_allclose(got, want, rtol=2e-6 * is_rounded, strict=True)


def test_a_sampler_is_sent_there_by_name(cupy):
    lazy = sdops.dask.execute("random_normal", [5, 7], seed=1, chunks=3, device="cuda")
    assert np.array_equal(gathered(cupy, lazy), sdops.execute("random_normal", [5, 7], seed=1))


def test_a_graph(cupy):
    lazy = sdops.dask.run(dense(), {"x": on_device(cupy, X[:, 0]), "w": W})["y"]
    assert np.array_equal(gathered(cupy, lazy), np.maximum(X[:, 0] @ W, 0))
