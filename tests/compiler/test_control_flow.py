"""Loops that run inside a program, and branches that are inlined."""

import signal
import threading
import time

import numpy as np
import pytest

import sdops
from sdops.executor import steps
from tests.executor.support import (
    assert_all_compiled,
    assert_close,
    is_compiled,
    plans_of,
    replayed_only_to_fail,
)

RNG = np.random.default_rng(0)
W, R = (RNG.normal(size=shape).astype("f") / 4 for shape in ((5, 6), (6, 6)))


@pytest.fixture(autouse=True)
def _no_replay(monkeypatch):
    monkeypatch.setattr(steps, "_replay_op_by_op", replayed_only_to_fail)


@pytest.fixture
def limit():
    before = sdops.get_limits()
    yield lambda count: sdops.set_limits(loop_iterations=count)
    sdops.set_limits(**before)


def nested(operands, make):
    """Returns the graph that `make(builder, *inputs)` builds, for operands like these."""
    b = sdops.GraphBuilder()
    inputs = [
        b.input(f"in{at}", None if x.spec.kind == "list" else x.shape, x.dtype, kind=x.spec.kind)
        for at, x in enumerate(operands)
    ]
    made = make(b, *inputs)
    return b.build({f"out{at}": y for at, y in enumerate(made if type(made) is list else [made])})


def while_loop(b, operands, condition, body):
    graphs = {"condition": nested(operands, condition), "body": nested(operands, body)}
    return b.op("while_loop", *operands, **graphs, name="loop")


def recurrent_layer(index_dtype, collects):
    b = sdops.GraphBuilder()
    x, h = b.input("x", (None, None, 5)), b.input("h", (None, 6))
    count = b.op("shape_of", x, dtype=index_dtype)[0]

    def body(b, i, h, states, x, count):
        h = b.op("tanh", x[i] @ W + 0.5 + h @ R)
        return [i + 1, h, b.op("write_list", states, h, i if collects == "all" else 0)]

    operands = [b.constant(0, index_dtype), h, b.op("create_list"), x, count]
    i, h, states = while_loop(b, operands, lambda b, i, *rest: i < rest[-1], body)
    return b.build({"i": i, "last": h, "states": b.op("stack_list", states)})


def by_numpy(x, h):
    states = []
    for row in x:
        states.append(h := np.tanh(row @ W + np.float32(0.5) + h @ R))
    return np.stack(states)


@pytest.mark.parametrize(("index_dtype", "collects"), [("int64", "all"), ("int32", "last")])
def test_a_recurrent_layer_has_one_plan_and_its_input_product_is_hoisted(index_dtype, collects):
    graph = recurrent_layer(index_dtype, collects)
    for times, batch in [(3, 3), (7, 2), (2, 9), (40, 3)]:
        feeds = {"x": RNG.random((times, batch, 5), "f"), "h": RNG.random((batch, 6), "f")}
        got, want = graph.run(feeds), by_numpy(**feeds)
        assert (got["i"], got["i"].dtype) == (times, index_dtype)
        assert_close(got["last"], want[-1])
        assert_close(got["states"], want if collects == "all" else want[-1:])
    assert len(plans_of(graph)) == 1
    records = graph.profile(feeds).records
    assert_all_compiled(records)
    assert [x.ops for x in records if x.helper != "view"] == [("matmul", "add"), ("while_loop",)]


def test_a_loop_of_no_iterations_gives_its_operands():
    feeds = {"x": np.ones((0, 2, 5), "f"), "h": np.ones((2, 6), "f")}
    got = recurrent_layer("int64", "all").run(feeds, ["i", "last"])
    assert got["i"] == 0 and (got["last"] == 1).all()


def collatz():
    b = sdops.GraphBuilder()

    def body(b, n, count):
        return [b.op("select", b.op("equals", n % 2, 0), n // 2, 3 * n + 1), count + 1]

    operands = [b.input("n", (), "int64"), b.constant(0)]
    _, count = while_loop(b, operands, lambda b, n, _: b.op("not_equals", n, 1), body)
    return b.build({"count": count})


def test_a_loop_whose_end_depends_on_data():
    graph = collatz()
    # The published stopping times, from sequence A006577 of the OEIS.
    assert [graph.run({"n": n})["count"] for n in (1, 2, 7, 27)] == [0, 1, 16, 111]
    assert_all_compiled(graph.profile({"n": 27}).records)


def test_carried_arrays_may_swap_and_be_transposed():
    b = sdops.GraphBuilder()
    operands = [b.constant(0), b.input("x", (3, 3)), b.input("y", (3, 3))]
    outputs = while_loop(
        b, operands, lambda b, i, *_: i < 5, lambda b, i, x, y: [i + 1, b.op("transpose", y), x]
    )
    x, y = RNG.random((2, 3, 3), "f")
    profile = b.build({"x_": outputs[1], "y_": outputs[2]}).profile({"x": x, "y": y})
    assert_all_compiled(profile.records)
    np.testing.assert_array_equal(list(profile.results.values()), [y.T, x])


def test_loops_nest():
    def outer(b, i, x):
        operands = [b.constant(0), x, i]
        inner = while_loop(b, operands, lambda b, j, x, i: j < i, lambda b, j, x, i: [j + 1, x * 2])
        return [i + 1, inner[1] + 1]

    b = sdops.GraphBuilder()
    _, y = while_loop(b, [b.constant(0), b.input("x", (None,))], lambda b, i, x: i < 4, outer)
    profile = b.build({"y": y}).profile({"x": np.float32([0, 1])})
    assert_all_compiled(profile.records)
    assert profile.results["y"].tolist() == [105, 169]


def test_a_loop_whose_shapes_grow_is_called_from_python():
    b = sdops.GraphBuilder()
    operands = [b.constant(0), b.input("x", (None,))]
    grow = lambda b, i, x: [i + 1, b.op("concat", x, x + 1)]  # noqa: E731
    _, y = while_loop(b, operands, lambda b, i, x: i < 3, grow)
    profile = b.build({"y": y}).profile({"x": np.float32([0, 0])})
    assert profile.results["y"][::2].tolist() == [0, 1, 1, 2, 1, 2, 2, 3]
    assert not any(map(is_compiled, profile.records))


def test_a_bad_index_in_a_loop_names_its_iteration_and_node():
    b = sdops.GraphBuilder()
    operands = [b.constant(0), b.input("at", (), "int64"), b.input("links", (None,), "int64")]

    def follow(b, i, at, links):
        return [i + 1, b.op("gather", links, at, name="next")]

    graph = b.build({"at_": while_loop(b, operands, lambda b, i, *_: i < 3, follow)[1]})
    assert_all_compiled(graph.profile({"at": 0, "links": [1, 2, 0]}).records)
    with pytest.raises(ValueError, match=r"^node 'loop' .*iteration 2: node 'next' .* 9"):
        graph.run({"at": 0, "links": [1, 9, 0]})


def test_the_limit_on_iterations_holds(limit):
    layer, search = recurrent_layer("int64", "all"), collatz()
    feeds = {"x": np.ones((11, 2, 5), "f"), "h": np.ones((2, 6), "f")}
    limit(11)
    assert_all_compiled(layer.profile(feeds).records)
    assert search.run({"n": 6})["count"] == 8
    for graph, given in ((layer, feeds | {"x": np.ones((12, 2, 5), "f")}), (search, {"n": 7})):
        with pytest.raises(ValueError, match="the loop has not ended"):
            graph.run(given)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals")
def test_ctrl_c_stops_a_compiled_loop():
    graph, main = collatz(), threading.main_thread().ident
    assert_all_compiled(graph.profile({"n": 27}).records)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            graph.run({"n": -1})  # It goes between -1 and -2 for ever.
            time.sleep(5)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)
    assert graph.run({"n": 7})["count"] == 16


def choice(predicate_of):
    b = sdops.GraphBuilder()
    x, ids = b.input("x", (None,)), b.input("ids", (1,), "int64")
    then = nested([x, ids], lambda b, x, ids: b.op("gather", b.op("exp", x), ids, name="pick"))
    otherwise = nested([x, ids], lambda b, x, ids: -x[:1])
    y = b.op(
        "if_else", predicate_of(b, x), x, ids, then_branch=then, else_branch=otherwise, name="if"
    )
    return b.build({"y": y * 2})


@pytest.mark.parametrize(
    "predicate_of",
    [lambda b, x: b.op("size", x) > 3, lambda b, x: b.op("reduce_sum", x) > 3],
    ids=["on a size", "on data"],
)
def test_a_branch_is_inlined(predicate_of):
    graph = choice(predicate_of)
    for size in (2, 5, 3, 9):
        feeds = {"x": np.ones(size, "f"), "ids": [1]}
        assert graph.run(feeds)["y"] == pytest.approx([2 * np.e if size > 3 else -2])
    ops = [op for record in graph.profile(feeds).records for op in record.ops]
    assert "exp" in ops and "if_else" not in ops
    with pytest.raises(ValueError, match=r"^node 'if' \(if_else\): then_branch: node 'pick' "):
        graph.run(feeds | {"ids": [9]})


@pytest.mark.parametrize("options", [{}, {"peephole": True, "cell_clip": 0.3, "forget_bias": 1.0}])
def test_an_lstm_layer_is_one_loop(options):
    b = sdops.GraphBuilder()
    x, state = b.input("x", (None, None, 5)), b.input("state", (None, 6))
    weights = [RNG.normal(size=shape).astype("f") for shape in ((11, 24), 6, 6, 6, 24)]
    graph = b.build(
        b.op("lstmBlock", b.op("shape_of", x)[0], x, state, -state, *weights, **options)
    )
    for times, batch in [(4, 4), (9, 2)]:
        feeds = {"x": RNG.random((times, batch, 5), "f"), "state": RNG.random((batch, 6), "f")}
        profile = graph.profile(feeds)
        assert_all_compiled(profile.records)
        for name, want in graph.run(feeds, optimize=False).items():
            assert_close(profile.results[name], want)


@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_the_loops_of_keras_are_compiled(layer, tf, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((None, 5)), getattr(tf.keras.layers, layer)(8)])
    x = tf.TensorSpec([None, None, 5], name="x")
    model.export(tmp_path, input_signature=[x], verbose=False)
    graph = sdops.load(tmp_path)
    for shape in [(3, 3, 5), (2, 7, 5)]:
        given = RNG.random(shape, "f")
        profile = graph.profile({"x": given})
        assert_all_compiled(profile.records)
        assert_close(*profile.results.values(), model(given).numpy())
    assert len(plans_of(graph)) == 1


def test_a_loop_reads_the_rows_of_a_constant_in_its_body():
    b, table = sdops.GraphBuilder(), RNG.random((9, 6), "f")
    x = b.input("x", (None,))
    operands = [b.constant(0), b.constant(np.zeros(6, "f")), b.op("size", x)]
    add_row = lambda b, i, total, _: [i + 1, total + b.constant(table)[i] @ R]  # noqa: E731
    graph = b.build({"y": while_loop(b, operands, lambda b, i, _, n: i < n, add_row)[1]})
    for count in (3, 9):
        profile = graph.profile({"x": np.zeros(count, "f")})
        assert_all_compiled(profile.records)
        assert_close(profile.results["y"], (table[:count] @ R).sum(0))
    with pytest.raises(ValueError, match=r"iteration 9: .*index 9 is out of range"):
        graph.run({"x": np.zeros(10, "f")})


def test_a_loop_after_a_size_that_depends_on_data_compiles_though_its_list_was_made_before():
    b = sdops.GraphBuilder()
    last = b.op("create_list", 1, element_shape=[-1], dtype="float32")
    h = b.op("unique", b.input("x", (None,)))[0]
    operands = [b.constant(0), h, last]

    def body(b, i, h, last):
        return [i + 1, h * 2, b.op("write_list", last, h * 2, 0)]

    last = while_loop(b, operands, lambda b, i, *_: i < 3, body)[2]
    profile = b.build({"y": b.op("stack_list", last)}).profile({"x": [1, 2, 1]})
    assert profile.results["y"].tolist() == [[8, 16]]
    assert all(is_compiled(each) for each in profile.records if "while_loop" in each.ops)
