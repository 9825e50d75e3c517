"""The gradients of imported models, against TensorFlow's own."""

import numpy as np
import pytest

import sdops
from tests.importers.programs import BESIDE_TENSORFLOW, each_form, export, frozen

pytestmark = BESIDE_TENSORFLOW


def weights_of(tf, shapes):
    rng = np.random.default_rng(0)
    return {
        name: tf.Variable(rng.normal(0, 0.5, shape).astype("float32"), name=name)
        for name, shape in shapes.items()
    }


def perceptron(tf):
    w = weights_of(tf, {"w1": (5, 7), "b1": (7,), "w2": (7, 3)})

    def loss(x):
        logits = tf.nn.relu(tf.nn.bias_add(x @ w["w1"], w["b1"])) @ w["w2"]
        teacher = tf.stop_gradient(tf.nn.softmax(2 * logits))
        soft = tf.nn.softmax_cross_entropy_with_logits(teacher, logits)
        hard = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmin(logits, 1), logits)
        return tf.reduce_mean(soft + hard) + tf.nn.l2_loss(w["w2"])

    return w, loss, (4, 5)


def convnet(tf):
    shapes = {"kernel": (3, 3, 2, 4), "depthwise": (3, 3, 4, 2), "scale": (4,), "offset": (4,)}
    w = weights_of(tf, shapes | {"gain": (8,), "shift": (8,), "up": (2, 2, 3, 8)})
    batch_norm = tf.compat.v1.nn.fused_batch_norm

    def loss(x):
        x = tf.nn.conv2d(x, w["kernel"], 2, "SAME")
        x = tf.nn.relu6(batch_norm(x, w["scale"], w["offset"])[0])
        x = tf.nn.depthwise_conv2d(x, w["depthwise"], [1] * 4, "SAME", dilations=[2, 2])
        x = batch_norm(x, w["gain"], w["shift"], [0.5] * 8, [2.0] * 8, is_training=False)[0]
        x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 0], [0, 1], [0, 0]], "REFLECT"), 2, 2, "SAME")
        x = tf.nn.conv2d_transpose(x, w["up"], [tf.shape(x)[0], 6, 6, 3], 2)
        x = tf.nn.avg_pool2d(tf.image.resize(tf.nn.silu(x), (7, 9)), 3, 2, "SAME")
        return tf.reduce_mean(tf.square(x), (1, 2))

    return w, loss, (3, 9, 10, 2)


def transformer(tf):
    import keras

    keras.utils.set_random_seed(0)
    attention, norm = keras.layers.MultiHeadAttention(2, 3), keras.layers.LayerNormalization()
    dense = keras.layers.Dense(6, activation="gelu")
    w = weights_of(tf, {"table": (6, 6)})

    def loss(x):
        x += tf.gather(w["table"], tf.argmax(x, -1))
        x = norm(x + attention(x, x, use_causal_mask=True))
        return tf.nn.log_softmax(dense(x) + tf.matmul(x, w["table"], transpose_b=True))[:, -1, :2]

    loss(tf.zeros((1, 4, 6)))
    layers = [*attention.weights, *norm.weights, *dense.weights]
    for each in layers:  # So that no two are alike.
        each.assign_add(keras.random.normal(each.shape, stddev=0.1))
    return w | {each.path: each.value for each in layers}, loss, (3, 4, 6)


@pytest.mark.parametrize("model", [perceptron, convnet, transformer])
def test_a_model_frozen_and_saved(tf, load, tmp_path, model):
    weights, loss, shape = model(tf)
    x = tf.constant(np.random.default_rng(1).normal(size=shape), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = loss(x)
    sources = [x, *weights.values()]
    wanted = list(map(tf.convert_to_tensor, tape.gradient(y, sources)))

    def check(graph, output, feed, parameters):
        """Weights are told apart by their values, since the exporters rename them."""
        values = graph.run(outputs=parameters)
        names = [feed] + [
            next(name for name in values if np.array_equal(values[name], each))
            for each in sources[1:]
        ]
        results = sdops.grad(graph, output, names).run({feed: x.numpy()})
        np.testing.assert_allclose(results[output], y, rtol=1e-4, atol=1e-5)
        for name, want in zip(names, wanted, strict=True):
            got = results[f"grad/{name}"]
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=2e-5, err_msg=name)

    module = tf.Module()
    module.kept = list(weights.values())
    module.loss = tf.function(loss, [tf.TensorSpec((None, *shape[1:]), name="x")], autograph=False)
    exported = frozen(module.loss.get_concrete_function())
    graph_def = exported.graph.as_graph_def()
    constants = [node.name for node in graph_def.node if node.op == "Const"]
    check(load(graph_def.SerializeToString()), exported.outputs[0].name, "x", constants)

    tf.saved_model.save(module, str(tmp_path / "saved"), module.loss)
    sdops.load(tmp_path / "saved").save(tmp_path / "saved.sdg")
    graph = sdops.load(tmp_path / "saved.sdg")
    _, of_input, *of_variables = (x.removeprefix("grad/") for x in sdops.grad(graph).outputs)
    assert (of_input, len(of_variables)) == ("x", len(weights))
    check(graph, "output_0", "x", of_variables)


@each_form
def test_dropout_behind_a_flag(tf, load, form):
    def program(tf, x, training):
        return tf.cond(training, lambda: tf.nn.dropout(x, 0.5, seed=1), lambda: tf.square(x))

    x = np.full(100, 3, np.float32)
    graph_def, inputs, (output,) = export(tf, form, program, [x, True])
    backward = sdops.grad(load(graph_def.SerializeToString()), output, inputs[0])
    y, by_x = backward.run(dict(zip(inputs, (x, True), strict=True))).values()
    assert set(by_x) == {0, 2}
    assert (y == 3 * by_x).all()
    assert (
        backward.run(dict(zip(inputs, (x, False), strict=True)))[f"grad/{inputs[0]}"] == 6
    ).all()


def test_an_unsupported_op_on_the_path_is_named(tf, load):
    graph_def, _, (output,) = export(
        tf, "v1", lambda tf, x: tf.numpy_function(abs, [x], x.dtype), [1.0]
    )
    with pytest.raises(NotImplementedError, match=r"unsupported op.*\n.*PyFunc"):
        sdops.grad(load(graph_def.SerializeToString()), output)
