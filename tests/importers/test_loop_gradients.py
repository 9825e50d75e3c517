"""The gradients of imported loops and recurrent layers, against TensorFlow's own."""

import numpy as np
import pytest

import sdops
from tests.importers.programs import BESIDE_TENSORFLOW, each_form, export

pytestmark = [*BESIDE_TENSORFLOW, pytest.mark.filterwarnings("ignore:::keras")]

X = np.random.default_rng(0).normal(size=(4, 3))


def nested(tf, x, n):
    def inner(i, y):
        return tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, tf.sin(y) * x[j]), (0, y))[1]

    def body(i, y):
        return i + 1, tf.cond(i > 0, lambda: inner(i, y), lambda: y * x[:, i : i + 1])

    return tf.while_loop(lambda i, _: i < n, body, (0, x))[1]


def scanning(tf, x, n):
    return tf.scan(lambda a, b: tf.tanh(a) * b + b, tf.map_fn(tf.tanh, x), reverse=True)[n:]


def remembering(tf, x, n):
    """The body reads the array that it writes."""
    first = tf.TensorArray(x.dtype, 1, dynamic_size=True, clear_after_read=False).write(0, x[0])

    def body(i, rows):
        return i + 1, rows.write(i + 1, tf.sin(rows.read(i) * rows.read(i // 2) + x[i]))

    rows = tf.while_loop(lambda i, _: i < n, body, (0, first))[1]
    return tf.concat([rows.concat(), tf.reshape(rows.gather([0, n, 0]), [-1])], 0)


@each_form
@pytest.mark.parametrize("program", [nested, scanning, remembering])
def test_a_program(tf, load, form, program):
    graph_def, inputs, (output,) = export(tf, form, program, [X, np.int32(0)])
    backward = sdops.grad(load(graph_def.SerializeToString()), output, inputs[0], upstream="dy")
    for n in (0, 3):
        x = tf.constant(X)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = program(tf, x, tf.constant(n))
        dy = np.random.default_rng(1).normal(size=y.shape)
        feeds = {inputs[0]: X, inputs[1]: n, "dy": dy}
        got = backward.run(feeds, optimize=False)[f"grad/{inputs[0]}"]
        want = tf.convert_to_tensor(tape.gradient(y, x, tf.constant(dy)))
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12)


def test_keras_layers_with_masks_and_both_directions(tf, tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((None, 3), name="x"),
            layers.Masking(),
            layers.Bidirectional(layers.LSTM(2, return_sequences=True)),
            layers.GRU(3, return_sequences=True, go_backwards=True),
            layers.SimpleRNN(2),
        ]
    )
    model.export(str(tmp_path / "saved"), verbose=False)
    x = np.random.default_rng(1).normal(size=(3, 5, 3)).astype("float32")
    x[0, 3:] = x[1, 1] = 0
    sources = [tf.constant(x), *(each.value for each in model.trainable_weights)]
    with tf.GradientTape() as tape:
        tape.watch(sources[0])
        y = model(sources[0])
    wanted = tape.gradient(y, sources)

    graph = sdops.load(tmp_path / "saved")
    sdops.grad(graph).save(tmp_path / "backward.sdg")
    _, *found = sdops.load(tmp_path / "backward.sdg").run({"x": x}).items()
    names = [name.removeprefix("grad/") for name, _ in found]
    values = [x, *graph.run(outputs=names[1:]).values()]
    assert len(found) == len(sources)
    for source, want in zip(sources, wanted, strict=True):
        # The exporter renames the weights, and the biases start out equal.
        alike = [
            got for (_, got), v in zip(found, values, strict=True) if np.array_equal(v, source)
        ]
        assert np.abs(want).max() > 1e-3
        assert any(np.allclose(got, want, rtol=1e-4, atol=1e-5) for got in alike)
