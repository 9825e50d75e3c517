"""SavedModels, .meta files and checkpoints, as TensorFlow writes them."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.core.errors import (
    FileError,
    GraphError,
    InvalidValueError,
    UnknownNameError,
    UnsupportedError,
)
from sdops.core.files import ModelFolder
from sdops.importers.tensorflow.checkpoint import Checkpoint
from sdops.importers.tensorflow.sorted_table import decompress_snappy, masked_crc32c
from tests.importers.caches import cached_like_hugging_face
from tests.importers.programs import BESIDE_TENSORFLOW, assert_same, new_graph, resaved
from tests.ops.case import Maker

pytestmark = BESIDE_TENSORFLOW

X = np.float32([[1, -2, 3], [0, 4, 1]])
WEIGHTS, BIAS = np.arange(6, dtype="f").reshape(3, 2) / 4, np.float32([0.5, -9])
DENSE = np.maximum(X @ WEIGHTS + BIAS, 0)
DATA, INDEX = "variables/variables.data-00000-of-00001", "variables/variables.index"


@pytest.fixture(scope="module")
def written(tf, tmp_path_factory):
    """A dense layer inside nested calls, a counter, and signatures that need what we lack."""

    def function(body, *specs):
        return tf.function(body, input_signature=specs or None, autograph=False)

    model = tf.Module()
    model.weights, model.bias, model.count = map(tf.Variable, (WEIGHTS, BIAS, 10))
    model.title = tf.Variable("a string")
    product = function(lambda x: x @ model.weights)
    layer = function(lambda x: tf.nn.relu(product(x) + model.bias))
    rows = tf.TensorSpec([None, 3], name="rows")
    step = tf.TensorSpec([], tf.int32, name="step")
    signatures = {
        "serving_default": function(lambda x: {"scores": layer(x), "twice": 2 * x}, rows),
        "count": function(lambda step: {"total": model.count.assign_add(step)}, step),
        "describe": function(
            lambda x: {"text": tf.io.serialize_tensor(x), "sum": tf.reduce_sum(x)}, rows
        ),
    }
    folder = tmp_path_factory.mktemp("model")
    tf.saved_model.save(model, str(folder), signatures)
    return folder


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "model")


def test_a_dense_layer_inside_nested_calls(folder, tmp_path):
    graph = sdops.load(folder)
    for each in (graph, sdops.load(folder / "saved_model.pb"), resaved(graph, tmp_path)):
        assert each.inputs == {"rows": sdops.Spec((None, 3), "float32")}
        assert each.outputs["scores"] == sdops.Spec((None, 2), "float32")
        results = each.run({"rows": X})
        assert list(results) == ["scores", "twice"]
        assert_same(results.values(), [DENSE, 2 * X])


def test_variables_keep_their_state_between_runs(folder, tmp_path):
    graph = sdops.load(folder, signature="count")
    assert [graph.run({"step": n})["total"] for n in (1, 2, 3)] == [11, 13, 16]
    assert resaved(graph, tmp_path).run({"step": 1}) == {"total": 17}
    assert sdops.load(folder, signature="count").run({"step": 0}) == {"total": 10}


def test_an_unsupported_op_stops_only_its_own_output(folder):
    graph = sdops.load(folder, signature="describe")
    assert graph.run({"rows": X}, "sum") == {"sum": X.sum()}
    with pytest.raises(UnsupportedError, match="SerializeTensor"):
        graph.run({"rows": X})


def test_an_unknown_signature(folder):
    with pytest.raises(UnknownNameError, match="did you mean 'count'"):
        sdops.load(folder, signature="cuont")
    with pytest.raises(UnknownNameError, match=r"has \['count', 'describe', 'serving_default'\]"):
        sdops.load(folder, signature="x")


def test_models_without_a_default_signature(tf, tmp_path):
    def saved(*names):
        traced = tf.function(tf.negative, input_signature=[tf.TensorSpec([], name="x")])
        tf.saved_model.save(tf.Module(), str(tmp_path), dict.fromkeys(names, traced))
        return tmp_path

    assert sdops.load(saved("only")).run({"x": 2}) == {"output_0": -2}
    with pytest.raises(InvalidValueError, match=r"choose one of \['a', 'b'\]"):
        sdops.load(saved("a", "b"))
    with pytest.raises(UnsupportedError, match="no signature"):
        sdops.load(saved())


def test_running_one_needs_no_tensorflow(folder):
    code = (
        "import sys, sdops; sdops.load(sys.argv[1]).run({'rows': [[1, 2, 3]]});"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True)


def flip(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x10
    path.write_bytes(data)


def test_damaged_weights(folder):
    flip(folder / DATA, (folder / DATA).read_bytes().index(WEIGHTS.tobytes()) + 5)
    with pytest.raises(GraphError, match=r"'weights/.*checksum does not match"):
        sdops.load(folder)


def test_a_damaged_index_never_gives_a_wrong_answer(folder):
    whole, refused = (folder / INDEX).read_bytes(), 0
    for position in range(len(whole)):
        (folder / INDEX).write_bytes(whole)
        flip(folder / INDEX, position)
        try:
            checkpoint = Checkpoint(ModelFolder(folder / "saved_model.pb"), "variables/variables")
            assert_same([checkpoint.read(b"weights/.ATTRIBUTES/VARIABLE_VALUE")], [WEIGHTS])
        except sdops.SdopsError:
            refused += 1
    assert refused > len(whole) / 2


@pytest.mark.parametrize("name", [DATA, INDEX])
def test_a_file_that_is_cut_short_or_missing(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:9])
    with pytest.raises(sdops.SdopsError, match=rf"{name}.*(short|ends)"):
        sdops.load(folder)
    (folder / name).unlink()
    with pytest.raises(FileError, match=name):
        sdops.load(folder)


def test_nothing_outside_the_folder_is_read(folder, tmp_path):
    (folder / DATA).symlink_to((folder / DATA).rename(tmp_path / "elsewhere"))
    with pytest.raises(sdops.SdopsError, match="leads out of the model's folder"):
        sdops.load(folder)


def test_a_saved_model_in_a_hugging_face_cache(folder, tmp_path):
    snapshot = cached_like_hugging_face(folder, tmp_path / "cache")
    assert_same([sdops.load(snapshot).run({"rows": X})["scores"]], [DENSE])


def test_a_saved_model_in_memory_has_no_checkpoint(folder):
    with pytest.raises(FileError, match="load the model by its path"):
        sdops.load((folder / "saved_model.pb").read_bytes())


def dense_layer(tf, *, resource=False, shards=0):
    v1 = tf.compat.v1
    x = v1.placeholder(tf.float32, [None, 3], name="x")
    weights = v1.get_variable(
        "weights",
        WEIGHTS.shape,
        initializer=v1.zeros_initializer(),
        use_resource=resource,
        partitioner=v1.fixed_size_partitioner(shards) if shards else None,
    )
    bias = v1.Variable(0 * BIAS, use_resource=resource, name="bias")
    parts = zip(weights if shards else [weights], np.array_split(WEIGHTS, shards or 1), strict=True)
    training = [bias.assign(BIAS), *(part.assign(value) for part, value in parts)]
    return x, tf.nn.relu(tf.matmul(x, weights) + bias, name="y"), training


each_variable = pytest.mark.parametrize(
    "kind", [{}, {"resource": True}, {"shards": 2}], ids=["reference", "resource", "partitioned"]
)


@each_variable
@pytest.mark.parametrize("as_text", [False, True], ids=["binary", "text"])
def test_a_saved_model_of_tensorflow_1(tf, tmp_path, kind, as_text):
    v1 = tf.compat.v1
    with new_graph(tf), v1.Session() as session:
        x, y, training = dense_layer(tf, **kind)
        session.run(training)
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(session, ["train"])
        signature = v1.saved_model.predict_signature_def({"rows": x}, {"scores": y})
        builder.add_meta_graph(["serve"], {"predict": signature})
        builder.save(as_text)
    graph = sdops.load(tmp_path / "model")
    assert (list(graph.inputs), list(graph.outputs)) == (["rows"], ["scores"])
    assert_same(graph.run({"rows": X}).values(), [DENSE])
    assert_same(graph.run({"x:0": X}, ["y:0"]).values(), [DENSE])
    assert_same(resaved(graph, tmp_path).run({"rows": X}).values(), [DENSE])


@each_variable
def test_a_meta_file(tf, tmp_path, kind):
    with new_graph(tf), tf.compat.v1.Session() as session:
        *_, training = dense_layer(tf, **kind)
        session.run(tf.compat.v1.global_variables_initializer())
        saver = tf.compat.v1.train.Saver(sharded=True)
        saver.save(session, str(tmp_path / "model.ckpt"), 1)
        session.run(training)
        saver.save(session, str(tmp_path / "model.ckpt"), 2)
    shutil.copy(tmp_path / "model.ckpt-1.meta", tmp_path / "graph.meta")
    for name in ("model.ckpt-2.meta", "model.ckpt-2", "graph.meta", "."):
        assert_same(sdops.load(tmp_path / name).run({"x": X}, "y").values(), [DENSE])
    assert not sdops.load(tmp_path / "model.ckpt-1.meta").run({"x": X}, "y")["y"].any()
    for path in tmp_path.glob("*.index"):
        path.unlink()
    with pytest.raises(FileError, match=r"need a checkpoint beside it, such as 'graph\.index'"):
        sdops.load(tmp_path / "graph.meta")


@pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])
def test_a_training_checkpoint_gives_its_model(tf, tmp_path, resource):
    """With an optimiser, summaries, renamed variables and one that the saver leaves out."""
    v1 = tf.compat.v1
    with new_graph(tf), v1.Session() as session:
        _, y, training = dense_layer(tf, resource=resource)
        names = {f"old/{each.op.name}": each for each in v1.global_variables()}
        v1.summary.scalar("loss", loss := tf.reduce_sum(y))
        v1.train.AdamOptimizer().minimize(loss)
        tf.negative(v1.Variable(1.0, use_resource=resource, name="unsaved"), name="lost")
        session.run(training)
        v1.train.Saver(names).save(session, str(tmp_path / "model"))
    graph = sdops.load(tmp_path / "model.meta")
    assert_same(graph.run({"x": X}, "y").values(), [DENSE])
    with pytest.raises(sdops.SdopsError, match="unsaved"):
        graph.run({}, "lost")
    graph.run({}, "unsaved/Assign")
    assert graph.run({}, "lost") == {"lost": -1}


def test_a_checkpoint_of_every_dtype_and_many_blocks(tf, tmp_path):
    tensors = {f"{name}/{n}": Maker(name)(*[3] * n) for name in dtypes.ALL for n in (0, 2)}
    tensors["empty"] = np.zeros((2, 0), "f")
    tensors |= {f"{n}/{'long' * 300}": np.array(n) for n in range(300)}
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "all"),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(map(tf.constant, tensors.values())),
    )
    checkpoint = Checkpoint(ModelFolder(tmp_path / "model"), "all")
    for name, value in tensors.items():
        np.testing.assert_array_equal(checkpoint.read(name.encode()), value, strict=True)
    with pytest.raises(GraphError, match="'absent' of the checkpoint: it is missing"):
        checkpoint.read(b"absent")


def test_a_variable_in_several_files_and_slices(tf, tmp_path):
    whole = np.arange(9000 * 3, dtype="f").reshape(9000, 3)
    parts = {"0,70:-": whole[:70], "70,8930:0,1": whole[70:, :1], "70,8930:1,2": whole[70:, 1:]}
    prefixes = [str(tmp_path / f"part{at}") for at in range(3)]
    for prefix, (where, part) in zip(prefixes, parts.items(), strict=True):
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=["v"], shape_and_slices=[f"9000 3 {where}"], tensors=[part]
        )
    with pytest.raises(GraphError, match="do not fill"):
        Checkpoint(ModelFolder(tmp_path / "model"), "part0").read(b"v")
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=prefixes, destination_prefix=str(tmp_path / "all")
    )
    assert_same([Checkpoint(ModelFolder(tmp_path / "model"), "all").read(b"v")], [whole])


def test_the_checksum_of_rfc_3720():
    rotated = (masked_crc32c(bytes(32)) - 0xA282EAD8) % 2**32
    assert (rotated >> 17 | rotated << 15) % 2**32 == 0x8A9136AA


def test_snappy():
    """A literal, and then a copy of each kind. The first overlaps what it makes."""
    assert decompress_snappy(b"\x0d\x04ab\x05\x02\x0a\x07\x00\x0b\x03\0\0\0") == b"abababaabaaba"
    for damaged in (b"\x05\x04ab", b"\x06\x04ab\x01\x03", b"\x02\x04a"):
        with pytest.raises(GraphError, match="damaged"):
            decompress_snappy(damaged)
