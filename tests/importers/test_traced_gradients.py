"""Gradients that TensorFlow has traced into a graph give what TensorFlow gives."""

import numpy as np
import pytest

from sdops.core.errors import UnsupportedError
from tests.importers.programs import BESIDE_TENSORFLOW, compare, export, ops_in

pytestmark = BESIDE_TENSORFLOW

X = np.random.default_rng(0).random((2, 3, 4, 3), np.float32)
CALLS = [(X, n) for n in (0, 1, 3)]


def with_gradient(forward):
    def program(tf, x, n):
        x = tf.ensure_shape(x, [None, 3, 4, 3])
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forward(tf, x, n)
            loss = tf.reduce_sum(tf.sin(y))
        return y, tf.convert_to_tensor(tape.gradient(loss, x))

    return program


def loop(tf, x, n):
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.tanh(y) * x), (0, x))[1]


def branches(tf, x, n):
    def inner():
        return tf.cond(n > 1, lambda: tf.sin(x * x) * tf.reduce_sum(x, 0), lambda: -x)

    return tf.switch_case(n, [lambda: tf.exp(x), inner], inner)


def scanning(tf, x, n):
    return tf.scan(lambda a, b: a * b + b, tf.map_fn(tf.tanh, x))


def recurrence(tf, x, n):
    """Some entries of its list are never read."""
    steps = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)

    def body(i, y):
        return i + 1, tf.tanh(y + steps.read(0))

    return tf.while_loop(lambda i, _: i < n, body, (0, x[1]))[1]


def normalising(tf, x, n):
    vectors = {
        "scale": x[0, 0, 0],
        "offset": x[0, 0, 1],
        "mean": x[0, 1, 0],
        "variance": x[1, 0, 0] + 1,
    }
    ops = tf.raw_ops.FusedBatchNorm, tf.raw_ops.FusedBatchNormV2, tf.raw_ops.FusedBatchNormV3
    results = [op(x=x, is_training=each, **vectors)[0] for op in ops for each in (False, True)]
    return tf.stack([*results, ops[2](x=x, data_format="NCHW", **vectors)[0]]) / 4


def upsampling(tf, x, n):
    return tf.stack([tf.image.resize(x, (5, n + 2), each) for each in ("bilinear", "nearest")])


@pytest.mark.parametrize("form", ["functions", "lowered"])
@pytest.mark.parametrize("forward", [loop, branches, scanning, recurrence, normalising, upsampling])
def test_a_gradient(tf, load, tmp_path, form, forward):
    ops = ops_in(compare(tf, load, form, with_gradient(forward), CALLS, tmp_path))
    assert (
        forward is not branches or {"OptionalFromValue", "OptionalGetValue", "OptionalNone"} < ops
    )


def test_that_of_nested_loops_is_refused_and_spares_the_forward_pass(tf, load):
    def nested(tf, x, n):
        return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, loop(tf, y, i)), (0, x))[1]

    graph_def, inputs, outputs = export(tf, "functions", with_gradient(nested), (X, np.int32(1)))
    graph, feeds = load(graph_def.SerializeToString()), dict(zip(inputs, (X, 1), strict=True))
    np.testing.assert_array_equal(graph.run(feeds, outputs[0])[outputs[0]], X)
    with pytest.raises(UnsupportedError, match="dtype variant"):
        graph.run(feeds, outputs)
