import numpy as np
import pytest
from scipy import stats

import sdops

X = np.arange(60.0).reshape(4, 5, 3)


def test_every_position_is_equally_likely():
    corners = [sdops.ops.random_crop(X, [2, 4, 2], seed=seed)[0, 0, 0] for seed in range(300)]
    found, counts = np.unique(corners, return_counts=True)
    assert found.tolist() == X[:3, :2, :2].ravel().tolist()
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("shape", [X.shape, (None, None, 3), None])
def test_an_unseeded_gradient_has_the_forward_crop(shape):
    builder = sdops.GraphBuilder()
    crop = builder.op("random_crop", builder.input("x", shape, X.dtype), [2, 2, 3])
    assert crop.shape == (2, 2, 3)
    total = builder.op("reduce_sum", crop)
    graph, corners = sdops.grad(builder.build(), [total], ["x"]), set()
    for _ in range(20):
        block, mask = graph.run({"x": X}, [crop.name, "grad/x"]).values()
        assert X[mask == 1].tolist() == block.ravel().tolist()
        corners.add(block[0, 0, 0])
    assert len(corners) > 1
