"""Variables give what TensorFlow's give, run after run."""

import numpy as np
import pytest

import sdops
from sdops.importers.tensorflow import mappings  # noqa: F401
from sdops.importers.tensorflow.table import TOPICS
from tests.importers.programs import (
    BESIDE_TENSORFLOW,
    assert_same,
    new_graph,
    ops_in,
    resaved,
    session,
)

pytestmark = BESIDE_TENSORFLOW

START = np.arange(1, 7, dtype=np.float32).reshape(3, 2)
each_kind = pytest.mark.parametrize("resource", [False, True], ids=["reference", "resource"])


def updates(tf, v, resource):
    """One update of each kind."""
    prefix, target = ("Resource", v.handle) if resource else ("", v)
    rows, places = np.int32([2, 0, 2]), np.int64([[2, 1], [0, 0], [2, 1]])
    if resource:
        yield tf.raw_ops.DisableCopyOnRead(resource=target)
    yield v.assign_add(START)
    yield v.assign_sub(START / 4)
    yield v[1:, ::-1].assign([[3.0, 4], [5, 6]])
    for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Update"):
        op = getattr(tf.raw_ops, f"{prefix}Scatter{name}")
        for values in (START, np.float32(3)):
            yield op(**{"resource" if resource else "ref": target}, indices=rows, updates=values)
    for name in ("Add", "Sub", "Max", "Min", "Update"):
        op = getattr(tf.raw_ops, f"{prefix}ScatterNd{name}")
        yield op(ref=target, indices=places, updates=np.float32([9, -2, 9]))


def updating_graph(tf, resource):
    with new_graph(tf) as graph:
        v = tf.compat.v1.Variable(START, use_resource=resource, name="v")
        steps = [v.initializer, *updates(tf, v, resource)]
        reads = [v + 0, tf.gather(v, [2, 0]), tf.gather_nd(v, [[1, 1]])]
        reads.append(tf.raw_ops.VariableShape(input=v.handle) if resource else tf.shape(v))
        is_set = tf.compat.v1.is_variable_initialized(v)
    steps = [getattr(each, "op", each).name for each in steps]
    return graph.as_graph_def(), steps, [each.name for each in reads], is_set.name


@each_kind
def test_each_update(tf, load, tmp_path, resource):
    graph_def, steps, reads, is_set = updating_graph(tf, resource)
    graph = load(graph_def.SerializeToString())
    assert not graph.run({}, is_set)[is_set]
    with session(tf, graph_def) as theirs:
        for step in steps:
            theirs.run(step)
            graph.run({}, step)
            assert_same(graph.run({}, reads).values(), theirs.run(reads))
        assert_same(resaved(graph, tmp_path).run({}, reads).values(), theirs.run(reads))
    assert graph.run({}, is_set)[is_set]


def test_every_mapping_is_exercised(tf):
    used = {op for resource in (False, True) for op in ops_in(updating_graph(tf, resource)[0])}
    tested_apart = {"Variable", "RngReadAndSkip"}
    assert {op for op in TOPICS if TOPICS[op] == "variables"} - used == tested_apart


def test_a_generator_draws_tensorflows_numbers(tf, tmp_path):
    model = tf.Module()
    # Its counter's low half is about to wrap.
    model.source = source = tf.random.Generator.from_state([-1000, 5, 7], "philox")

    @tf.function(input_signature=[], autograph=False)
    def draw():
        return source.normal([3]), source.uniform([2]), source.uniform([4], 0, 99, tf.int32)

    tf.saved_model.save(model, str(tmp_path), draw)
    graph = sdops.load(tmp_path)
    for _ in range(3):
        assert_same(graph.run().values(), [each.numpy() for each in draw()])


@each_kind
@pytest.mark.parametrize("form", ["v1", "functions"])
def test_updates_in_loops_and_branches(tf, load, resource, form):
    v1 = tf.compat.v1
    with new_graph(tf, form) as built:
        n = v1.placeholder(tf.int32, [], name="n")
        total = v1.Variable(1, use_resource=resource or form != "v1")
        flag = v1.Variable(True, use_resource=resource or form != "v1")

        def body(i, seen):
            step = tf.cond(flag, lambda: total.assign_add(i) + 0, lambda: total.assign_sub(1) + 0)
            with tf.control_dependencies([step]):
                seen += total + 0 * step
            with tf.control_dependencies([seen]):
                return i + 1, seen

        _, seen = tf.while_loop(lambda i, _: i < n, body, (0, 0), parallel_iterations=1)
        with tf.control_dependencies([seen]):
            outputs = [tf.identity(seen).name, (total * 1).name]
        init, flip = v1.global_variables_initializer().name, tf.group(flag.assign(False)).name
    graph = load(built.as_graph_def().SerializeToString())
    with session(tf, built.as_graph_def()) as theirs:
        for chore, count in ((init, 3), (None, 0), (None, 4), (flip, 2), (init, 1)):
            if chore:
                theirs.run(chore)
                graph.run({}, chore)
            assert_same(
                graph.run({"n": count}, outputs).values(), theirs.run(outputs, {"n:0": count})
            )


@each_kind
def test_a_variable_can_be_fed_for_one_run(tf, load, resource):
    with new_graph(tf) as built:
        tf.negative(tf.compat.v1.Variable(2.0, use_resource=resource, name="v"), name="y")
        tf.compat.v1.global_variables_initializer()
    graph = load(built.as_graph_def().SerializeToString())
    graph.run({}, "init")
    assert graph.run({"v": 5}) == {"y": -5}
    assert graph.run({}, ["y", "v"]) == {"y": -2, "v": 2}
