import numpy as np
import pytest
from onnx import TensorProto, helper
from scipy import stats

from sdops.core.errors import InvalidValueError
from sdops.importers import onnx as backend
from tests.onnx_import.support import model_of

X = np.ones(20_000, np.float32)


def graph_of(op, inputs, stored=None, outputs=("y",), **attributes):
    node = helper.make_node(op, [*inputs, *(stored or {})], outputs, **attributes)
    return backend.prepare(model_of([node], inputs, outputs, stored=stored, shape="symbolic")).graph


def ops_of(graph):
    return {node.op for each in graph._session.dataflow.walk() for node in each.nodes.values()}


@pytest.mark.parametrize("like", [False, True])
@pytest.mark.parametrize(
    ("op", "attributes", "law"),
    [
        ("RandomNormal", {"mean": 3.0, "scale": 2.0}, stats.norm(3, 2)),
        ("RandomUniform", {"low": -1.0, "high": 3.0}, stats.uniform(-1, 4)),
    ],
)
def test_draws_follow_their_law(op, attributes, law, like):
    feeds = {"x": X.astype(float)} if like else {}
    more = {} if like else {"shape": X.shape, "dtype": TensorProto.DOUBLE}
    y = graph_of(op + "Like" * like, feeds, **attributes, **more).run(feeds, seed=1)["y"]
    assert (y.shape, y.dtype) == (X.shape, np.float64)
    assert stats.kstest(y, law.cdf).pvalue > 1e-3


def test_bernoulli_gives_1_with_the_probability():
    feeds = {"p": np.float32([[0], [0.2], [1]]) * X}
    y = graph_of("Bernoulli", feeds, dtype=TensorProto.BOOL).run(feeds, seed=1)["y"]
    assert y.dtype == bool
    assert y.mean(1).tolist() == [0, pytest.approx(0.2, abs=0.01), 1]


def test_multinomial_is_ours():
    feeds = {"x": np.log(np.float32([[1, 2, 7]]))}
    graph = graph_of("Multinomial", feeds, sample_size=X.size)
    y = graph.run(feeds, seed=1)["y"]
    assert (y.dtype, ops_of(graph)) == (np.int32, {"random_multinomial"})
    assert stats.chisquare(np.bincount(y[0]), np.array([0.1, 0.2, 0.7]) * X.size).pvalue > 1e-3


def test_a_seed_fixes_a_sequence_that_each_load_starts_afresh():
    def draws(**seed):
        graph = graph_of("RandomNormal", {}, shape=[4], **seed)
        return [graph.run()["y"].tolist() for _ in range(2)]

    first, second = draws(seed=1.5)
    assert first != second
    assert draws(seed=1.5) == [first, second] != draws(seed=2.5)
    assert draws() != draws()


@pytest.mark.parametrize("stored", [(), ("ratio",), ("ratio", "training")])
def test_dropout_gives_the_mask_that_it_used(stored):
    given = {"x": X - 1 + np.arange(X.size, dtype="f") % 2, "ratio": np.array(0.75, "f")}
    given["training"] = np.array(True)
    fed = {name: x for name, x in given.items() if name not in stored}
    node = helper.make_node("Dropout", list(given), ["y", "mask"], seed=3)
    model = model_of([node], fed, node.output, stored={name: given[name] for name in stored})
    graph = backend.prepare(model).graph
    y, mask = graph.run(fed).values()
    np.testing.assert_array_equal(y, given["x"] * mask * 4)
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    assert ("dropout" in ops_of(graph)) == bool(stored)


def test_a_ratio_of_1_is_an_error():
    feeds = {"x": X, "ratio": np.array(1, "f"), "training": np.array(True)}
    with pytest.raises(InvalidValueError, match="ratio must be in"):
        graph_of("Dropout", feeds).run(feeds)
