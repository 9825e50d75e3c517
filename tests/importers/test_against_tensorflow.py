"""Graphs that TensorFlow writes give what TensorFlow gives."""

import inspect
import itertools

import numpy as np
import pytest
from scipy import stats

import sdops
from sdops.core import dtypes
from sdops.core.errors import UnsupportedError
from sdops.core.schemas import message_class
from tests.importers.samples import SAMPLES
from tests.importers.samples.retired import RETIRED
from tests.ops.case import TOLERANCES, Maker

# TensorFlow's own deprecations are not ours to fix.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# The ops that refuse complex numbers, which TensorFlow takes.
REAL_ONLY = {"Lu"}
# The ops that TensorFlow cannot write with inputs of unknown rank.
RANKED = {"FusedPadConv2D", "FusedResizeAndPadConv2D"}
LACKS_DTYPE = (
    "list of allowed values", "was expected to be a", "No OpKernel", "converted to a boolean"
)  # fmt: skip
# How the names begin of the ops that must give the same bits, and of those that draw other numbers.
EXACT = ("Cast", "Decode", "NextAfter", "StatelessRandomUniform")
SAME_DISTRIBUTION = (
    "Multinomial", "Random", "StatelessMultinomial", "StatelessRandomGamma",
    "StatelessRandomPoisson", "StatelessShuffle", "TruncatedNormal",
)  # fmt: skip


def stand_in(op):
    """The op that took over from one that TensorFlow has retired."""
    return RETIRED.get(op, op)


def apply(tf, op, call, as_tensor):
    function = getattr(tf.raw_ops, stand_in(op))
    inputs = tf.nest.map_structure(as_tensor, call.inputs)
    named = dict(zip(inspect.signature(function).parameters, inputs, strict=False))
    return tf.nest.flatten(function(**named, **call.arguments))


def without_defaults(graph):
    """The GraphDef, less every attribute that has its default value."""
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        for attr in graph.get_operation_by_name(node.name).op_def.attr:
            if attr.HasField("default_value") and node.attr[attr.name] == attr.default_value:
                del node.attr[attr.name]
    return graph_def


# The last output is a workspace, whose shape depends on whether oneDNN serves the processor.
DEFINED_OUTPUTS = {"FusedBatchNormV3": 5}


def run_ours(tf, load, op, call):
    """The results with fed inputs and the fewest attributes, then with constants and them all."""
    feeds = {}

    def fed(value):
        value = np.int32(value) if isinstance(value, int) else value
        tensor = tf.compat.v1.placeholder(value.dtype, value.shape if op in RANKED else None)
        feeds[tensor.name] = value
        return tensor

    for as_tensor, export in ((fed, without_defaults), (tf.constant, tf.Graph.as_graph_def)):
        feeds.clear()
        with tf.Graph().as_default() as graph:
            names = [each.name for each in apply(tf, op, call, as_tensor)]
        graph_def = export(graph)
        for node in graph_def.node:
            node.op = op if node.op == stand_in(op) else node.op
        yield list(load(graph_def.SerializeToString()).run(feeds, names).values())


def assert_close(got, want, op):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    # TensorFlow rounds 16-bit floats after every step, and approximates some functions loosely.
    bound = 0 if op.startswith(EXACT) else 10 * TOLERANCES.get(want.dtype.name, 0)
    got, want = (x.astype(dtypes.working_dtype(x.dtype)) for x in (got, want))
    if op.endswith("Grad") or not op.startswith(SAME_DISTRIBUTION):
        if bound:
            np.testing.assert_allclose(got, want, rtol=bound, atol=bound)
        else:
            np.testing.assert_array_equal(got, want)
    elif want.size > 1:
        got, want = (x.real.squeeze().astype(float) for x in (got, want))
        assert np.all(stats.ks_2samp(got, want, method="asymp").pvalue > 1e-5)


def run_theirs(tf, op, call):
    """TensorFlow's results, the error for a bad call, or None if it lacks the dtype."""
    if definition := getattr(SAMPLES[op], "definition", None):  # TensorFlow has no kernel.
        return definition(*call.inputs, **call.arguments)
    try:
        return [
            np.asarray(x.numpy(), x.dtype.as_numpy_dtype) for x in apply(tf, op, call, tf.constant)
        ]
    except (tf.errors.NotFoundError, tf.errors.UnimplementedError, TypeError):
        return None
    except tf.errors.OpError as error:
        return None if any(words in error.message for words in LACKS_DTYPE) else error


@pytest.mark.parametrize("op", SAMPLES)
def test_one_op(tf, load, op):
    compared = 0
    for dtype in dtypes.ALL:
        with np.errstate(all="ignore"):
            calls = list(SAMPLES[op](Maker(dtype)))
        for call in calls:
            want = run_theirs(tf, op, call)
            if want is None:
                continue
            try:
                if dtype in dtypes.COMPLEX and op in REAL_ONLY:
                    with pytest.raises(UnsupportedError, match=f"dtype {dtype}"):
                        next(run_ours(tf, load, op, call))
                elif isinstance(want, Exception):
                    with pytest.raises(sdops.SdopsError):
                        next(run_ours(tf, load, op, call))
                else:
                    # Whether inputs are constants has no bearing on how a dtype is handled.
                    both = not compared or dtype in ("float32", "int32")
                    for got in itertools.islice(run_ours(tf, load, op, call), 1 + both):
                        for pair in list(zip(got, want, strict=True))[: DEFINED_OUTPUTS.get(op)]:
                            assert_close(*pair, op)
                    compared += 1
            except BaseException as error:
                error.add_note(f"in {dtype}, {call}; TensorFlow gave {str(want)[:300]}")
                raise
    assert compared


def test_the_schemas_are_tensorflows(tf):
    pending = [
        (message_class("tensorflow.MetaGraphDef").DESCRIPTOR, tf.compat.v1.MetaGraphDef.DESCRIPTOR)
    ]
    seen = set()
    while pending:
        ours, theirs = pending.pop()
        seen.add(ours.name)
        for field in ours.fields:
            twin = theirs.fields_by_name[field.name]
            for aspect in ("number", "type", "is_repeated"):
                assert getattr(field, aspect) == getattr(twin, aspect), field.full_name
            if field.enum_type:
                for value in field.enum_type.values:
                    assert twin.enum_type.values_by_name[value.name].number == value.number
            if field.message_type and field.message_type.name not in seen:
                pending.append((field.message_type, twin.message_type))
    assert {"NodeDef", "TensorProto", "Dim", "ListValue", "VersionDef"} <= seen


def autoencoder(tf, x):
    rng = np.random.default_rng(0)
    h = x
    for activation in (tf.nn.relu, tf.nn.gelu, tf.nn.silu, tf.nn.leaky_relu, tf.sigmoid):
        h = tf.nn.bias_add(h @ rng.normal(size=(6, 6)).astype("f"), rng.normal(size=6).astype("f"))
        h = activation(tf.nn.batch_normalization(h, *tf.nn.moments(h, [0]), None, None, 1e-3))
    return tf.nn.l2_normalize(h, -1), tf.reduce_mean((h - x) ** 2)


def classifier(tf, x):
    logits = (
        tf.tensordot(tf.reshape(x, [tf.shape(x)[0], 2, -1]), tf.ones([3, 4]), 1)[:, -1] * x[:, :4]
    )
    best = tf.argmax(logits, 1)
    return tf.nn.softmax(logits, 0), tf.reduce_logsumexp(logits), tf.where(best == 1, x[:, 0], 0.0)


def pooling(tf, x):
    ids = tf.range(tf.shape(x)[0]) % 3
    gram = tf.matmul(x, x, transpose_a=True) + 10 * np.eye(6, dtype="f")
    return (
        tf.math.unsorted_segment_mean(x, ids, 4),
        tf.math.unsorted_segment_sqrt_n(x, ids, 4),
        tf.linalg.inv(gram),
    )


def sampling(tf, x):
    """Only what does not depend on the draws."""
    dropped = tf.nn.dropout(x, 0.75, noise_shape=[tf.shape(x)[0], 1])
    return (
        tf.where(dropped == 0, x, dropped / 4),
        tf.shape(tf.random.gamma([2], tf.abs(x), tf.abs(x[0]))),
        tf.shape(tf.random.poisson([3], tf.abs(x)) + tf.random.normal(tf.shape(x))),
        tf.shape(tf.random.categorical(x, 7)),
    )


@pytest.mark.parametrize("model", [autoencoder, classifier, pooling, sampling])
@pytest.mark.parametrize("as_text", [False, True], ids=["binary", "text"])
def test_a_traced_function(tf, load, model, as_text):
    function = tf.function(lambda x: model(tf, x), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec([None, 6]))
    graph_def = traced.graph.as_graph_def(add_shapes=True)
    graph = load(str(graph_def) if as_text else graph_def.SerializeToString())
    x = Maker("float32")(8, 6)
    results = graph.run({"x": x}, [each.name for each in traced.outputs])
    for got, want in zip(results.values(), traced(tf.constant(x)), strict=True):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-4, atol=1e-5, strict=True)
