"""Branches, loops and calls that TensorFlow writes give what TensorFlow gives."""

import random

import numpy as np
import pytest

import sdops
from sdops.core.errors import InvalidValueError, UnsupportedError
from sdops.importers.tensorflow import mappings  # noqa: F401
from sdops.importers.tensorflow.output_names import OUTPUT_NAMES
from sdops.importers.tensorflow.table import MAPPINGS
from tests.importers.programs import (
    BESIDE_TENSORFLOW,
    compare,
    each_form,
    export,
    new_graph,
    ops_in,
    session,
)

pytestmark = BESIDE_TENSORFLOW

X = np.float32([0.5, -1, 2])
CALLS = [(X, n) for n in (0, 1, 2, 5, -1)]


def nested_conds(tf, x, n):
    def positive():
        return tf.cond(n > 1, lambda: (x * 2, n), lambda: (tf.constant([7.0]), n * 10))

    return tf.cond(n > 0, positive, lambda: (-x, tf.constant(3)))


def chained_conds(tf, x, n):
    """As in a network whose layers all test one flag."""
    flag = n > 1
    for step in (1.0, 2.0, 3.0):
        x = tf.tanh(tf.cond(flag, lambda x=x, k=step: x * k, lambda x=x, k=step: x - k))
    return x


def only_the_live_branch(tf, x, n):
    return tf.cond(tf.equal(n, 0), lambda: n, lambda: 10 // n)


def cases(tf, x, n):
    by_index = tf.switch_case(n, [lambda: x, lambda: x + 1, lambda: x * x], lambda: -x)
    by_test = tf.case([(n > 4, lambda: n), (n > 1, lambda: -n)], lambda: tf.constant(9))
    return by_index, by_test


def nested_loops(tf, x, n):
    def outer(i, total):
        _, inner = tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, y * 0.5 + x), (0, total))
        return i + 1, tf.cond(i % 2 > 0, lambda: inner + 1, lambda: inner * x)

    return tf.while_loop(lambda i, _: i < n, outer, (0, x))


def loop_in_a_branch(tf, x, n):
    def doubled():
        return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * 2), (0, x))[1]

    return tf.cond(n > 1, doubled, lambda: x)


def branch_in_a_condition(tf, x, n):
    def goes_on(i):
        return tf.cond(n > 2, lambda: i < n, lambda: i < 2)

    return tf.while_loop(goes_on, lambda i: (i + 1,), (0,), maximum_iterations=4)


def growing_shape(tf, x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    return tf.while_loop(
        lambda i, _: i < n, lambda i, y: (i + 1, tf.concat([y, x], 0)), (0, x), shapes
    )


def swapped_and_constant(tf, x, n):
    return tf.while_loop(
        lambda i, *_: i < n, lambda i, a, b, c, d: (i + 1, b, a, 4, n), (0, x, -x, 1, 2)
    )


def asserting(tf, x, n):
    def body(i):
        with tf.control_dependencies([tf.debugging.assert_less(i, 3)]):
            return (i + 1,)

    with tf.control_dependencies([tf.debugging.assert_non_negative(n)]):
        return tf.while_loop(lambda i: i < n, body, (tf.constant(0),))


def calls(tf, x, n):
    @tf.function(autograph=False)
    def parts(y):
        values, indices = tf.unique(y)
        return tf.reduce_sum(values) * y, indices

    @tf.function(autograph=False)
    def twice(y):
        return parts(parts(y)[0])

    return tf.cond(n > 0, lambda: twice(x), lambda: parts(x))


def printing(tf, x, n):
    with tf.control_dependencies([tf.print("x is", x, output_stream="file:///dev/null")]):
        return tf.compat.v1.Print(tf.ensure_shape(x, [3]), ["n", n], first_n=0)


def gradient_of_a_cond(tf, x, n):
    """The gradient's branch reads tensors from inside the first."""
    y = tf.cond(n > 1, lambda: tf.tanh(x) * tf.reduce_sum(x), lambda: x * x)
    return y, tf.gradients(y * y, x)


PROGRAMS = [
    nested_conds, chained_conds, only_the_live_branch, cases, nested_loops, loop_in_a_branch,
    branch_in_a_condition, growing_shape, swapped_and_constant, asserting, calls, printing,
]  # fmt: skip


@each_form
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program(tf, load, tmp_path, form, program):
    ops = ops_in(compare(tf, load, form, program, CALLS, tmp_path))
    assert program is printing or bool({"Switch", "_SwitchN"} & ops) == (form != "functions")


def test_a_branch_that_reads_inside_another(tf, load):
    compare(tf, load, "v1", gradient_of_a_cond, CALLS)


def drawn_program(seed):
    """Conds, cases and loops, nested at random, which read any tensor that is in sight."""

    def program(tf, x, n):
        def block(path, seen, depth):
            rng = random.Random(f"{seed} {path}")
            seen = list(seen)
            for step in range(rng.randint(1, 3)):
                a, b = rng.choice(seen), rng.choice(seen)
                kind = rng.choice(["sum", "constant", "cond", "loop", "case"][: 5 if depth else 2])

                def inner(label, *more, here=f"{path}/{step}", seen=seen):
                    return block(f"{here}{label}", [*seen, *more], depth - 1)

                if kind == "sum":
                    seen.append((a * 3 + b) % 17)
                elif kind == "constant":
                    seen.append(tf.constant(rng.randint(0, 9)))
                elif kind == "cond":
                    test = rng.choice([flag, a % 2 > 0, tf.constant(rng.random() < 0.5)])
                    seen += tf.cond(test, lambda: inner("t"), lambda: inner("f"))
                elif kind == "case":
                    seen += tf.switch_case(a % 4, [lambda k=k: inner(k) for k in "abc"])
                else:
                    seen += tf.while_loop(
                        lambda i, *_, a=a: i < a % 3,
                        lambda i, *state: [i + 1, *inner("b", i, *state)],
                        [0, a, b],
                    )
            return [seen[-1], rng.choice(seen)]

        flag = n > 1
        return [*block("", [n, n + 1], 3), *block("again", [n], 2)]

    return program


@each_form
@pytest.mark.parametrize("seed", range(6))
def test_a_drawn_program(tf, load, form, seed):
    compare(tf, load, form, drawn_program(seed), CALLS)


@each_form
def test_a_failed_assertion_shows_its_strings_and_data(tf, load, form):
    def program(tf, x, n):
        data = ["n is too large:", n, tf.as_string(n), "for", x]
        with tf.control_dependencies([tf.Assert(n < 3, data, summarize=2)]):
            return x + 1

    graph_def, inputs, outputs = export(tf, form, program, (X, np.int32(0)))
    graph = load(graph_def.SerializeToString())
    assert graph.run(dict(zip(inputs, (X, 2), strict=True)), outputs)[outputs[0]][0] == 1.5
    with pytest.raises(InvalidValueError, match=r"n is too large: \[7\] for \[0.5 -1.0 \.\.\.\]"):
        graph.run(dict(zip(inputs, (X, 7), strict=True)), outputs)


@each_form
def test_an_unsupported_op_stops_only_the_outputs_that_need_it(tf, load, form):
    def program(tf, x, n):
        def copied(z):
            return tf.ensure_shape(tf.io.parse_tensor(tf.io.serialize_tensor(z), z.dtype), z.shape)

        def body(i, y, z):
            odd = tf.cond(i > 0, lambda: copied(z), lambda: z)
            return i + 1, y * 2, odd

        return tf.while_loop(lambda i, *_: i < n, body, (0, x, x))[1:]

    graph_def, inputs, (fine, odd) = export(tf, form, program, (X, np.int32(0)))
    graph, feeds = load(graph_def.SerializeToString()), dict(zip(inputs, (X, 2), strict=True))
    assert graph.run(feeds, fine)[fine].tolist() == [2, -4, 8]
    with pytest.raises(UnsupportedError, match=r"2 unsupported ops:\s+ParseTensor, .*\s+Serialize"):
        graph.run(feeds, odd)


@each_form
def test_shapes_are_inferred_through_branches_and_loops(tf, load, form):
    def program(tf, x, n):
        pair = tf.reshape(x[:2], [2])
        return nested_loops(tf, pair, n)[1], growing_shape(tf, pair, n)[1]

    graph_def, _, outputs = export(tf, form, program, (X, np.int32(0)))
    specs = load(graph_def.SerializeToString()).outputs
    assert [specs[name[:-2]].shape for name in outputs] == [(2,), (None,)]


@each_form
def test_each_iteration_draws_afresh(tf, load, form):
    def program(tf, x):
        return tf.map_fn(lambda _: tf.random.uniform([], seed=3), x)

    graph_def, (x,), (y,) = export(tf, form, program, [X])
    graph = load(graph_def.SerializeToString())
    runs = [graph.run({x: np.zeros(8)}, y, seed=seed)[y].tolist() for seed in (1, 1, None, None)]
    assert runs[0] == runs[1]
    assert len({each for run in runs for each in run}) == 24


def test_outputs_of_one_cond_share_their_draws(tf, load):
    def program(tf, x):
        def noisy():
            noise = tf.random.uniform([3])
            return noise + 1, noise + x

        return tf.cond(x[0] > 0, noisy, lambda: (x, x))

    graph_def, (x,), outputs = export(tf, "v1", program, [X])
    first, second = load(graph_def.SerializeToString()).run({x: X}, outputs).values()
    np.testing.assert_allclose(first - 1, second - X, atol=1e-6)


def test_dropout_behind_a_fed_flag(tf, load):
    with new_graph(tf) as built:
        x, keep = (tf.compat.v1.placeholder(tf.float32, name=name) for name in ("x", "keep"))
        training = tf.compat.v1.placeholder_with_default(False, [], name="training")
        tf.identity(tf.cond(training, lambda: tf.nn.dropout(x, 1 - keep), lambda: x), name="y")
    graph, ones = load(built.as_graph_def().SerializeToString()), np.ones(1000)
    assert list(graph.outputs) == ["y"]
    assert (graph.run({"x": ones})["y"] == 1).all()
    dropped = graph.run({"x": ones, "keep": 0.25, "training": True}, seed=0)["y"]
    assert set(dropped) == {0, 4}
    assert 200 < np.count_nonzero(dropped) < 300


def test_a_frozen_batch_norm_keeps_its_statistics(tf, load):
    """Freezing leaves RefSwitch and AssignSub aimed at constants, which TensorFlow cannot load."""
    v1 = tf.compat.v1
    with new_graph(tf) as built:
        x = v1.placeholder(tf.float32, [None, 1, 1, 2], name="x")
        training = v1.placeholder(tf.bool, [], name="training")
        mean, variance = (v1.Variable(each, use_resource=False) for each in ([1.0, 2], [4.0, 9]))

        def train():
            y, batch_mean, _ = v1.nn.fused_batch_norm(x, [1.0, 1], [0.0, 0])
            with tf.control_dependencies([v1.assign_sub(mean, 0.5 * (mean - batch_mean))]):
                return tf.identity(y)

        def infer():
            return v1.nn.fused_batch_norm(x, [1.0, 1], [0.0, 0], mean, variance, is_training=False)[
                0
            ]

        tf.identity(tf.cond(training, train, infer), name="y")
        batch = np.float32([[[[3, 5]]], [[[5, 11]]]])
        with v1.Session() as theirs:
            theirs.run(v1.global_variables_initializer())
            graph_def = v1.graph_util.convert_variables_to_constants(
                theirs, built.as_graph_def(), ["y"]
            )
            want = [theirs.run("y:0", {x: batch, training: flag}) for flag in (False, True)]
    assert {"RefSwitch", "AssignSub"} <= ops_in(graph_def)
    graph = load(graph_def.SerializeToString())
    for flag in (False, True, False):
        got = graph.run({"x": batch, "training": flag})["y"]
        np.testing.assert_allclose(got, want[flag], rtol=1e-5)


def test_tensors_around_a_loop_can_be_fed_and_fetched(tf, load):
    graph_def, (x, n), _ = export(tf, "v1", swapped_and_constant, (X, np.int32(0)))
    graph = load(graph_def.SerializeToString())
    with session(tf, graph_def) as theirs:
        feeds = {x: X, n: 3, "Neg:0": 10 * X}
        assert graph.run(feeds, "while/Exit_1")["while/Exit_1"].tolist() == (
            theirs.run("while/Exit_1:0", feeds).tolist()
        )
    with pytest.raises(sdops.SdopsError, match=r"'while/add' is inside node .* \(while_loop\)"):
        graph.run(feeds, "while/add")


def test_the_names_of_outputs_are_tensorflows(tf):
    from tensorflow.python.framework import op_def_registry

    for op in {*MAPPINGS, *OUTPUT_NAMES}:
        if (op_def := op_def_registry.get(op)) is not None and len(op_def.output_arg) > 1:
            parts = [(x.name, x.number_attr or x.type_list_attr) for x in op_def.output_arg]
            assert OUTPUT_NAMES.get(op) == " ".join("*".join(filter(None, x)) for x in parts), op
