"""What TensorFlow's loader runs after it has restored a SavedModel's variables."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import sdops
from sdops.core.errors import UnsupportedError
from tests.importers.programs import BESIDE_TENSORFLOW, new_graph, resaved

pytestmark = BESIDE_TENSORFLOW


@pytest.fixture(params=[False, True], ids=["reference", "resource"])
def export(request, tf, tmp_path):
    """Saves y = x * v and z = x * w, with v = 2 and w = 3, and the init op that `make` gives."""
    v1 = tf.compat.v1

    def export(make, stored_as="main_op"):
        with new_graph(tf), v1.Session() as session:
            x = v1.placeholder(tf.float32, [], name="x")
            v = v1.Variable(2.0, name="v", use_resource=request.param)
            w = v1.Variable(3.0, name="w", use_resource=request.param)
            session.run(v1.global_variables_initializer())
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": x * v, "z": x * w})
            init_op, options = tf.group(make(v, w)), {}
            if stored_as == "main_op":
                options = {"main_op": init_op}
            else:
                v1.add_to_collection(stored_as, init_op)
            builder = v1.saved_model.Builder(str(tmp_path / "model"))
            signatures = {"serving_default": signature}
            builder.add_meta_graph_and_variables(session, ["serve"], signatures, **options)
            builder.save()
        return tmp_path / "model"

    return export


def in_tensorflow(tf, folder):
    with new_graph(tf), tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        outputs = meta_graph.signature_def["serving_default"].outputs
        return session.run({key: each.name for key, each in outputs.items()}, {"x:0": 1})


@pytest.mark.parametrize("stored_as", ["main_op", "legacy_init_op"])
def test_the_init_op_runs_before_the_first_run_or_save(tf, export, stored_as, tmp_path):
    folder = export(lambda v, w: v.assign(7), stored_as)
    assert in_tensorflow(tf, folder) == {"y": 7, "z": 3}
    for use in (
        lambda x: x,
        lambda x: resaved(x, tmp_path),
        lambda x: pickle.loads(pickle.dumps(x)),
    ):
        assert use(sdops.load(folder)).run({"x": 1}) == {"y": 7, "z": 3}
    assert sdops.grad(sdops.load(folder), "y", "x").run({"x": 1})["grad/x"] == 7


def test_the_init_op_runs_once(export, tmp_path):
    graph = sdops.load(export(lambda v, w: v.assign_add(w)))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: graph.run({"x": 1})["y"], range(8))) == [5] * 8
    assert resaved(graph, tmp_path).run({"x": 1})["y"] == 5


def test_an_unsupported_initializer_fails_only_the_runs_that_need_it(tf, export, tmp_path):
    def make(v, w):
        unsupported = v.assign(tf.compat.v1.py_func(lambda: 7.0, [], tf.float32))
        with tf.control_dependencies([unsupported]):
            return w.assign(5)

    graph = sdops.load(export(make))
    assert graph.run({"x": 1}, "z") == {"z": 5}
    assert graph.run({"x": 1, "v": 4}) == {"y": 4, "z": 5}
    for fail in (lambda: graph.run({"x": 1}), lambda: graph.save(tmp_path / "saved.sdg")):
        with pytest.raises(UnsupportedError, match=r"variable 'v' .* init op .* PyFunc"):
            fail()


def test_a_value_that_comes_from_an_unset_variable_is_unset_too(tf, export):
    def make(v, w):
        step = tf.compat.v1.train.GradientDescentOptimizer(1).minimize(v * v, var_list=[v])
        with tf.control_dependencies([step]):
            return w.assign(v.read_value())

    graph = sdops.load(export(make))
    for output in "yz":
        with pytest.raises(UnsupportedError, match="ApplyGradientDescent"):
            graph.run({"x": 1}, output)


def test_a_table_that_no_output_needs_stops_nothing(tf, export, tmp_path):
    def make(v, w):
        entries = tf.lookup.KeyValueTensorInitializer(["a"], [1])
        return [tf.compat.v1.lookup.StaticHashTable(entries, 0).initializer, v.assign(7)]

    graph = sdops.load(export(make))
    assert graph.run({"x": 1}) == resaved(graph, tmp_path).run({"x": 1}) == {"y": 7, "z": 3}


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_local_variable_gets_its_value_from_the_init_op(tf, has_checkpoint, tmp_path):
    v1 = tf.compat.v1
    with new_graph(tf), v1.Session() as session:
        x = v1.placeholder(tf.float32, [], name="x")
        y = x * v1.Variable(7.0, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        y += v1.Variable(1.0) if has_checkpoint else 1
        session.run(v1.global_variables_initializer())
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        init_op = v1.local_variables_initializer()
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=init_op)
        builder.save()
    assert in_tensorflow(tf, tmp_path / "model") == {"y": 8}
    assert sdops.load(tmp_path / "model").run({"x": 1}) == {"y": 8}


def test_the_init_op_of_tensorflow_2(tf, tmp_path):
    class Setup(tf.saved_model.experimental.TrackableResource):
        def __init__(self, variable):
            super().__init__()
            self.variable = variable

        def _create_resource(self):
            return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="unused")

        def _initialize(self):
            self.variable.assign(7.0)
            return 1

    model = tf.Module()
    model.v = tf.Variable(2.0)
    model.setup = Setup(model.v)
    model.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
    specs = [tf.TensorSpec([], name="x")]
    serve = tf.function(lambda x: {"y": x * model.v}, input_signature=specs, autograph=False)
    tf.saved_model.save(model, str(tmp_path / "model"), serve)
    with new_graph(tf), tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path / "model"))
        signature = meta_graph.signature_def["serving_default"]
        assert session.run(signature.outputs["y"].name, {signature.inputs["x"].name: 1}) == 7
    graph = sdops.load(tmp_path / "model")
    assert list(graph.inputs) == ["x"]
    assert graph.run({"x": 1}) == resaved(graph, tmp_path).run({"x": 1}) == {"y": 7}
