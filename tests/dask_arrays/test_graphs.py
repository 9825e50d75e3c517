import dask.array as da
import numpy as np
import pytest

import sdops
from tests.dask_arrays.support import assert_same, cut, of_unknown_sizes

X = np.arange(30, dtype="f4").reshape(10, 3)
W = np.arange(6, dtype="f4").reshape(3, 2) - 2


def graph_of(make, shape=(None, 3)):
    builder = sdops.GraphBuilder()
    return builder.build({"y": make(builder, builder.input("x", shape))})


def dense():
    def make(builder, x):
        product = builder.op("matmul", x, builder.input("w", (3, 2)), name="product")
        return builder.op("relu", product)

    return graph_of(make)


def test_a_loaded_graph_maps_over_any_chunks(tmp_path):
    dense().save(tmp_path / "dense.sdg")
    graph, rng = sdops.load(tmp_path / "dense.sdg"), np.random.default_rng(0)
    for x in [*(cut(X, rng) for _ in range(6)), of_unknown_sizes(X, 4), cut(X.astype("f8"), rng)]:
        results = sdops.dask.run(graph, {"x": x, "w": W.tolist()}, ["product", "y"])
        assert list(results) == ["product", "y"]
        assert_same(list(results.values()), [X @ W, np.maximum(X @ W, 0)])


def test_feeds_are_aligned_on_another_batch_axis():
    graph = graph_of(lambda b, x: b.op("add", x, b.input("z", None)), (3, None))
    feeds = {"x": da.from_array(X.T, 2), "z": da.from_array(X.T, (3, 7))}
    assert_same(sdops.dask.run(graph, feeds, batch_axis=1)["y"], X.T * 2)


def test_a_fixed_batch_size_sets_the_chunks():
    graph = graph_of(lambda b, x: b.op("reshape", x, [2, 3, 1]), (2, 3))
    assert_same(sdops.dask.run(graph, {"x": da.from_array(X, 7)})["y"], X[..., None])
    with pytest.raises(sdops.SdopsError, match="batches of 2, which do not divide 9"):
        sdops.dask.run(graph, {"x": da.from_array(X[:9])})


def test_an_output_that_only_a_run_can_shape():
    def make(builder, x):
        branches = [graph_of(lambda b, x: x), graph_of(lambda b, x: b.op("expand_dims", x, 1))]
        return builder.op("case", builder.op("to_int32", builder.op("reduce_max", x)), x,
                          branches=branches)  # fmt: skip

    assert_same(sdops.dask.run(graph_of(make), {"x": da.from_array(X, 4)})["y"], X[:, None])


def test_a_random_node_is_refused_but_can_be_fed():
    graph = graph_of(
        lambda b, x: b.op("relu", b.op("dropout", x, keep_prob=0.5, seed=3, name="drop"))
    )
    x = da.from_array(X, 4)
    with pytest.raises(sdops.SdopsError, match=r"node 'drop' \(dropout\) is random"):
        sdops.dask.run(graph, {"x": x})
    dropped = sdops.dask.execute("dropout", x, keep_prob=0.5, seed=3)
    assert_same(sdops.dask.run(graph, {"drop": dropped})["y"], graph.run({"x": X})["y"])
    idle = graph_of(lambda b, x: b.op("dropout", x, keep_prob=0.5, training=False))
    assert_same(sdops.dask.run(idle, {"x": x})["y"], X)


def test_variables_are_read_as_they_were_when_the_arrays_were_built():
    builder = sdops.GraphBuilder()
    scale = builder.variable(np.float32(2), name="scale")
    y = builder.op("multiply", builder.input("x", None), builder.op("read_variable", scale))
    builder.op("assign_variable", scale, 5.0, name="assign")
    graph = builder.build({"y": y})
    lazy = sdops.dask.run(graph, {"x": da.from_array(X, 4)})["y"]
    graph.run({}, "assign")
    assert_same(lazy, X * 2)
    with pytest.raises(sdops.SdopsError, match="changes state"):
        sdops.dask.run(graph, {"x": da.from_array(X, 4)}, ["y", "assign"])


@pytest.mark.parametrize(
    ("make", "feed", "message"),
    [
        (lambda b, x: b.op("reduce_sum", x), X, "'y' cannot be split along axis 0"),
        (lambda b, x: b.op("reduce_sum", x, [0]), X[:9], "'y' cannot be split along axis 0"),
        (lambda b, x: b.op("matmul", x, x, transpose_b=True), X, "follow the size of the batch"),
        (lambda b, x: b.op("relu", x), X[:, :2], r"feed 'x': expected shape \[\?, 3\]"),
        (lambda b, x: b.op("relu", x), X * 1j, "feed 'x': expected float32"),
        (lambda b, x: b.op("add", x, b.input("z", ())), X, "no value was fed for input 'z'"),
    ],
)
def test_refusals(make, feed, message):
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.dask.run(graph_of(make), {"x": da.from_array(feed, 3)})


def test_there_must_be_a_batch():
    with pytest.raises(sdops.SdopsError, match="no feed is a Dask array"):
        sdops.dask.run(dense(), {"x": X, "w": W})


def test_an_error_names_the_part_of_the_batch():
    graph = graph_of(lambda b, x: b.op("check_numerics", x, message="bad"))
    lazy = sdops.dask.run(graph, {"x": da.from_array(np.where(X == 16, np.nan, X), 4)})["y"]
    with pytest.raises(sdops.SdopsError, match=r"^in \[4:8\] of the batch: .*bad"):
        lazy.compute()
