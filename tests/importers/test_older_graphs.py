"""What the tools of TensorFlow 1 and Keras 2 left in graphs."""

import numpy as np
import pytest

from tests.importers.programs import BESIDE_TENSORFLOW, compare
from tests.importers.text import FLOAT, constant, fetch, node

pytestmark = BESIDE_TENSORFLOW


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
@pytest.mark.parametrize("dtype", ["quint8", "qint8", "quint16", "qint16"])
def test_weights_stored_quantised(tf, load, mode, dtype):
    def program(tf, low, high):
        kind, limits = tf.as_dtype(dtype), np.iinfo(dtype[1:])
        levels = np.linspace(limits.min, limits.max, 50).astype(dtype[1:])
        stored = tf.constant(levels.view(kind.as_numpy_dtype), kind)
        return [
            tf.raw_ops.Dequantize(
                input=stored, min_range=low, max_range=high, mode=mode, narrow_range=narrow
            )
            for narrow in (False, True)
        ]

    compare(tf, load, "v1", program, np.float32([[-0.3, 0.71], [-2, 1.1], [0, 1], [0.5, 0.5]]))


@pytest.mark.parametrize(("scaled", "expected"), [("true", [4, 10]), ("false", [2, 4])])
def test_the_first_batch_norm(load, scaled, expected):
    values = {"x": [3, 9], "mean": [1, 1], "variance": [3, 15], "offset": [1, 2], "scale": [3, 4]}
    graph = load(
        *(constant(name, np.float32(each)) for name, each in values.items()),
        node(
            "y",
            "BatchNormWithGlobalNormalization",
            *values,
            variance_epsilon="f: 1",
            scale_after_normalization=f"b: {scaled}",
        ),
    )
    np.testing.assert_allclose(fetch(graph, "y"), expected, rtol=1e-6)


def test_the_branch_for_a_cpu_is_taken(tf, load):
    def program(tf, x):
        return [tf.raw_ops.DeviceIndex(device_names=each) for each in (["GPU", "CPU"], ["a", "b"])]

    compare(tf, load, "v1", program, [(0,)])


def test_a_fake_output_has_its_dtype(load):
    graph = load(node("y", "FakeParam", dtype=FLOAT, shape="shape { unknown_rank: true }"))
    assert fetch(graph, "y").dtype == np.float32
