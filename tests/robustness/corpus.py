"""Small valid models, for the trials to damage."""

import shutil
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np

import sdops
from sdops.registry.dispatch import unpack
from tests.importers import programs
from tests.importers.samples import SAMPLES
from tests.importers.test_against_tensorflow import RANKED, apply
from tests.importers.test_saved_models import X, dense_layer
from tests.ops.case import Maker
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import samples

_MOST_BYTES = 20_000


class Model(NamedTuple):
    # The first is the graph.
    files: dict[str, bytes]
    feeds: dict
    outputs: list[str] | None = None


def _small(models):
    return [each for each in models if len(next(iter(each.files.values()))) < _MOST_BYTES]


def _loop(tf, x):
    def body(at, total, rows):
        total = tf.cond(at > 0, lambda: total + x[at], lambda: -total)
        return at + 1, total, rows.write(at, total)

    rows = tf.TensorArray(tf.float32, size=tf.shape(x)[0])
    return tf.while_loop(lambda at, *_: at < tf.shape(x)[0], body, (0, x[0], rows))[2].stack()


def _branches(tf, x):
    index = tf.cast(x[0, 0], tf.int32)
    return tf.switch_case(index, [lambda: x, lambda: tf.cond(index > 0, lambda: -x, lambda: x * x)])


def _calls(tf, x):
    inner = tf.function(lambda x: tf.split(x, 2), autograph=False)
    return tf.function(lambda x: tf.add(*inner(x)), autograph=False)(x)


def tensorflow_programs(tf):
    for form in ("v1", "functions", "lowered"):
        for program in (_loop, _branches, _calls):
            graph_def, inputs, outputs = programs.export(tf, form, program, [X])
            yield Model({"model": graph_def.SerializeToString()}, {inputs[0]: X}, outputs)


def tensorflow_ops(tf):
    """A graph of each op. Its float inputs are fed, and the others are constants."""

    def as_tensor(value):
        if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
            return tf.constant(value)
        tensor = tf.compat.v1.placeholder(value.dtype, value.shape if op in RANKED else None)
        feeds[tensor.name] = value
        return tensor

    for op, calls in SAMPLES.items():
        for dtype in ("float32", "int32", "complex64", "bool"):
            feeds = {}
            with suppress(TypeError, ValueError, StopIteration), tf.Graph().as_default() as graph:
                names = [x.name for x in apply(tf, op, next(iter(calls(Maker(dtype)))), as_tensor)]
                model = Model({"model": graph.as_graph_def().SerializeToString()}, feeds, names)
                yield from _small([model])
                break


def _files(folder, graph):
    paths = [folder / graph, *sorted(path for path in folder.rglob("*") if path.is_file())]
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    shutil.rmtree(folder)
    return files


def with_checkpoints(tf, folder):
    v1 = tf.compat.v1
    for kind in ({}, {"resource": True}, {"shards": 2}):
        with programs.new_graph(tf), v1.Session() as session:
            x, y, training = dense_layer(tf, **kind)
            session.run(training)
            v1.train.Saver(save_relative_paths=True).save(session, str(folder / "model"))
            yield Model(_files(folder, "model.meta"), {"x": X}, ["y"])
            v1.saved_model.simple_save(session, str(folder), {"x": x}, {"y": y})
            yield Model(_files(folder, "saved_model.pb"), {"x": X})
    model = tf.Module()
    model.scale, model.count = tf.Variable(X[0]), tf.Variable(0)
    function = tf.function(
        lambda x: {"y": _loop(tf, x * model.scale), "count": model.count.assign_add(1)},
        input_signature=[tf.TensorSpec([None, 3], name="x")],
        autograph=False,
    )
    tf.saved_model.save(model, str(folder), function)
    yield Model(_files(folder, "saved_model.pb"), {"x": X})
    yield _with_tables(tf, folder)


def _with_tables(tf, folder):
    (words := folder.with_name("words.txt")).write_text("cat\t1\ndog\t2\n")
    model = tf.Module()
    initializer = tf.lookup.TextFileInitializer(str(words), "string", 0, "int64", 1)
    model.ids = tf.lookup.StaticHashTable(initializer, 0)
    model.counts = tf.lookup.experimental.DenseHashTable("string", "int64", 0, "?", "!", 4)
    model.counts.insert(tf.constant(["dog"]), tf.constant([5], "int64"))
    function = tf.function(
        lambda x: {"y": model.ids.lookup(x) + model.counts.lookup(x)},
        input_signature=[tf.TensorSpec([None], "string", name="x")],
        autograph=False,
    )
    tf.saved_model.save(model, str(folder), function)
    return Model(_files(folder, "saved_model.pb"), {"x": ["dog", "owl"]})


def onnx_cases():
    """ONNX's own. Integer inputs, which are mostly shapes and axes, become initializers."""
    from onnx import numpy_helper
    from onnx.backend.test.case.node import collect_testcases

    for case in collect_testcases(None):
        model = type(case.model).FromString(case.model.SerializeToString())
        feeds = dict(zip((x.name for x in model.graph.input), case.data_sets[0][0], strict=False))
        if not all(isinstance(x, np.ndarray | np.generic | list) for x in feeds.values()):
            continue
        for each in list(model.graph.input):
            if getattr(feeds.get(each.name), "dtype", None) == "int64":
                array = np.asarray(feeds.pop(each.name))
                model.graph.initializer.append(numpy_helper.from_array(array, each.name))
                model.graph.input.remove(each)
        yield from _small([Model({"model": model.SerializeToString()}, feeds)])


def built(op, call):
    """A graph of one call, with its feeds and outputs. Only float arrays are fed."""
    builder, feeds = sdops.GraphBuilder(), {}

    def fed(array):
        if array.dtype.kind != "f":
            return array
        feeds[name := f"x{len(feeds)}"] = array
        return builder.input(name, array.shape, array.dtype)

    call = call.map(fed)
    return builder.build(unpack(builder.op(op, *call.inputs, **call.arguments))), feeds


def saved_graphs(imported, path):
    """One of each op, and these models, in sdops's own format."""
    for case in ALL_CASES:
        with suppress(sdops.SdopsError):  # A list cannot be a constant.
            graph, feeds = built(case.op, samples(case)[0])
            graph.save(path)
            yield from _small([Model({"model": path.read_bytes()}, feeds)])
    for model in imported:
        path.write_bytes(model.files["model"])
        sdops.load(path).save(path)
        yield from [model._replace(files={"model": path.read_bytes()})] * 20


def make_corpus(folder):
    """Graphs with control flow are listed many times, to be drawn about as often as the rest."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        import tensorflow as tf

        flows = list(tensorflow_programs(tf))
        checkpointed = list(with_checkpoints(tf, folder / "written"))
        corpus = {
            "graph_def": [*tensorflow_ops(tf), *flows * 20],
            "saved_model": [each for each in checkpointed if "saved_model.pb" in each.files],
            "meta": [each for each in checkpointed if "model.meta" in each.files],
            "onnx": list(onnx_cases()),
            "sdg": list(saved_graphs(flows, folder / "model.sdg")),
        }
    return {kind: list(map(tuple, models)) for kind, models in corpus.items()}
