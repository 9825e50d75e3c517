"""Running one TensorFlow program there and here, in each form that control flow takes."""

from contextlib import contextmanager

import numpy as np
import pytest

import sdops

# TensorFlow's own warnings are not ours to fix.
BESIDE_TENSORFLOW = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
]
each_form = pytest.mark.parametrize("form", ["v1", "functions", "lowered"])


@contextmanager
def new_graph(tf, form="v1"):
    """A graph whose control flow is Switch and Merge, or else If and While."""
    if form == "v1":
        tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        tf.compat.v1.enable_control_flow_v2()


def frozen(function, *, lowered=True):
    """A concrete function with constants for variables and, if lowered, Switch for If."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    return convert_variables_to_constants_v2(function, lower_control_flow=lowered)


def export(tf, form, program, examples):
    """The program's GraphDef, and the names of its inputs and outputs."""
    specs = [tf.TensorSpec([None] * np.ndim(x), np.asarray(x).dtype) for x in examples]
    if form == "v1":
        with new_graph(tf) as graph:
            inputs = [tf.compat.v1.placeholder(each.dtype, each.shape) for each in specs]
            outputs = list(map(tf.identity, tf.nest.flatten(program(tf, *inputs))))
    else:
        function = tf.function(lambda *inputs: program(tf, *inputs), autograph=False)
        traced = function.get_concrete_function(*specs)
        traced = frozen(traced) if form == "lowered" else traced
        graph, inputs, outputs = traced.graph, traced.inputs, traced.outputs
    return graph.as_graph_def(), [x.name for x in inputs], [x.name for x in outputs]


def session(tf, graph_def):
    """Without Grappler, so that it runs the very graph."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)


def assert_same(got, want):
    for actual, expected in zip(got, want, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


def resaved(graph, folder):
    graph.save(folder / "resaved.sdg")
    return sdops.load(folder / "resaved.sdg")


def compare(tf, load, form, program, calls, folder=None):
    """Results and failures are TensorFlow's, for all outputs and for each. Gives the GraphDef."""
    calls = [[np.int32(x) if type(x) is int else x for x in call] for call in calls]
    graph_def, inputs, outputs = export(tf, form, program, calls[0])
    graphs = [load(graph_def.SerializeToString())]
    if folder is not None:
        graphs.append(resaved(graphs[0], folder))
    compared = 0
    with session(tf, graph_def) as theirs:
        for call in calls:
            feeds = dict(zip(inputs, call, strict=True))
            try:
                want = theirs.run(outputs, feeds)
            except tf.errors.OpError:
                with pytest.raises(sdops.SdopsError):
                    graphs[0].run(feeds, outputs)
                continue
            for graph in graphs:
                assert_same(graph.run(feeds, outputs).values(), want)
            assert_same([graphs[0].run(feeds, name)[name] for name in outputs], want)
            compared += 1
    assert compared
    return graph_def


def ops_in(graph_def):
    inner = [node for function in graph_def.library.function for node in function.node_def]
    return {node.op for node in (*graph_def.node, *inner)}
