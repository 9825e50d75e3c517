"""The weights of TensorFlow's models are its trainable variables, and get its gradients."""

import numpy as np
import pytest

import sdops

pytestmark = pytest.mark.peer


def test_a_keras_model_with_batch_norm_and_frozen_and_recurrent_layers(tf, tmp_path):
    keras, layers = tf.keras, tf.keras.layers
    keras.utils.set_random_seed(0)
    net = keras.Sequential(name="net")
    for layer in (
        keras.Input((4, 3), name="x"),
        layers.BatchNormalization(moving_mean_initializer="random_normal"),
        layers.Dense(4, trainable=False, name="frozen"),
        layers.LSTM(3, return_sequences=True),
        layers.GRU(2),
        layers.Dense(1),
    ):
        net.add(layer)
    net.export(tmp_path / "model", verbose=False)
    model = sdops.load(tmp_path / "model")
    variables = {each.path: each for each in net.trainable_variables}
    np.testing.assert_equal(model.weights, {name: x.numpy() for name, x in variables.items()})
    assert "grad/net/frozen/bias" in sdops.grad(model, wrt="net/frozen/*").outputs
    assert "grad/net/frozen/bias" not in sdops.grad(model, wrt="*").outputs

    x = np.random.default_rng(0).normal(size=(5, 4, 3)).astype(np.float32)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((net(x) - 1) ** 2)
    builder = sdops.GraphBuilder()
    (y,) = builder.call(model, {"x": builder.input("x", (None, 4, 3))}).values()
    graph = builder.build({"loss": builder.op("reduce_mean", (y - 1) ** 2)})
    results = sdops.grad(graph, wrt=graph.weights).run({"x": x} | graph.weights)
    trained = {}
    for name, want in zip(variables, tape.gradient(loss, net.trainable_variables), strict=True):
        np.testing.assert_allclose(results[f"grad/{name}"], want, rtol=1e-4, atol=1e-6)
        trained[name] = variables[name].numpy() - results[f"grad/{name}"]
        variables[name].assign(trained[name])

    model.with_weights(trained).save(tmp_path / "tuned.sdg")
    tuned = sdops.load(tmp_path / "tuned.sdg")
    assert list(tuned.weights) == list(variables)
    np.testing.assert_allclose(*tuned.run({"x": x}).values(), net(x), rtol=1e-5, atol=1e-6)


def test_a_module_whose_variables_are_assigned(tf, tmp_path):
    module = tf.Module()
    module.parts = {"a/b.c": tf.Variable(2.0, name="scale")}
    module.calls = tf.Variable(0.0, trainable=False, name="calls")

    @tf.function(input_signature=[tf.TensorSpec([2])])
    def serve(x):
        return {"y": x * module.parts["a/b.c"] + module.calls.assign_add(1.0)}

    tf.saved_model.save(module, tmp_path, signatures=serve)
    model = sdops.load(tmp_path)
    assert model.weights == {"scale": 2}
    builder = sdops.GraphBuilder()
    graph = builder.build(builder.call(model.with_weights({"scale": 3.0}), {"x": [1, 2]}))
    assert [graph.run()["y"].tolist() for _ in range(2)] == [[4, 7], [5, 8]]


def test_tensorflow_1_lists_its_trainable_variables(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        kernel = v1.get_variable("kernel", (2, 2))
        frozen = v1.get_variable("frozen", (2, 2), trainable=False)
        tf.identity(v1.placeholder("float32", (1, 2), "x") @ kernel @ frozen, "y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "model"))
        want = {"kernel": session.run(kernel)}
    np.testing.assert_equal(sdops.load(tmp_path / "model.meta").weights, want)
