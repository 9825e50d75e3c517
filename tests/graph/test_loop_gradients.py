"""The gradients of loops and lists, against finite differences of plain Python programs."""

import tracemalloc

import numpy as np
import pytest

import sdops
from sdops.core.errors import UnsupportedError
from sdops.executor import plan, steps
from tests.executor.support import is_compiled, replayed_only_to_fail

RNG = np.random.default_rng(0)
X, W, H = RNG.normal(size=(4, 3)), RNG.normal(size=(3, 3)) / 2, RNG.normal(size=3)


def nested(operands, make):
    """Returns the graph that `make(builder, *inputs)` builds, for operands of any sizes."""
    b = sdops.GraphBuilder()
    inputs = [
        b.input(f"in{at}", x.shape and [None] * len(x.shape), x.dtype, kind=x.spec.kind)
        for at, x in enumerate(operands)
    ]
    return b.build({f"out{at}": y for at, y in enumerate(make(b, *inputs))})


def repeat(b, count, operands, body):
    """Adds a loop whose `body(builder, i, *operands)` gives the next first operands."""
    every = [b.constant(0), *operands, count]
    graphs = {
        "condition": nested(every, lambda _, i, *rest: [i < rest[-1]]),
        "body": nested(every, lambda b, i, *rest: [i + 1, *body(b, i, *rest[:-1])]),
    }
    return b.op("while_loop", *every, **graphs)[1:]


def choose(b, predicate, operands, then, otherwise):
    graphs = {"then_branch": nested(operands, then), "else_branch": nested(operands, otherwise)}
    return b.op("if_else", predicate, *operands, **graphs)


def graph_of(program, dtype="float64"):
    b = sdops.GraphBuilder()
    shapes = {"x": (None, 3), "w": (3, 3), "h": (3,)}
    inputs = [b.input(name, shape, dtype) for name, shape in shapes.items()]
    return b.build({"y": program(b, b.input("n", (), "int64"), *inputs)})


def new_list(b, like):
    return b.op("create_list", dtype=like.dtype)


# Each program is followed by the same computation in NumPy.
def recurrence(b, n, x, w, h):
    def body(b, i, h, states, rows, w):
        h = b.op("tanh", h @ w + b.op("read_list", rows, i))
        return h, b.op("write_list", states, h, i)

    operands = h, b.op("create_list", 0, [3], dtype=h.dtype), b.op("unstack_list", x, axis=0), w
    last, states = repeat(b, n, operands, body)
    return b.op("concat", b.op("stack_list", states), last[None], axis=0)


def _recurrence(n, x, w, h):
    states = [h := np.tanh(h @ w + row) for row in x[:n]]
    return np.array([*states, h])


def picking(b, n, x, w, h):
    def body(b, i, h, x, w):
        window = b.op("reduce_sum", x[i : i + 2], 0) + b.op("reduce_sum", x[:i], 0)
        rows = b.op("gather", w, b.op("stack", i % 3, i % 2))
        return [b.op("sin", h * x[i] + window + b.op("gather", x, n_of(b, x) - 1 - i) * rows[0])]

    def n_of(b, x):
        return b.op("shape_of", x)[0]

    return repeat(b, n, (h, x, w), body)[0]


def _picking(n, x, w, h):
    for i in range(n):
        h = np.sin(h * x[i] + x[i : i + 2].sum(0) + x[:i].sum(0) + x[-1 - i] * w[i % 3])
    return h


def growing(b, n, x, w, h):
    def body(b, i, rows, w):
        return [b.op("concat", b.op("tanh", rows @ w), rows[-1:] * rows[:1], axis=0)]

    return repeat(b, n, (x, w), body)[0]


def _growing(n, x, w, h):
    for _ in range(n):
        x = np.concatenate([np.tanh(x @ w), x[-1:] * x[:1]])
    return x


def rotating(b, n, x, w, h):
    """The gradient reaches each state one iteration after the last, and `w` is only passed on."""

    def body(b, i, p, q, r, w):
        return q * w[0], r, b.op("sin", p), b.op("identity", w)

    p, _, _, same = repeat(b, n, (b.constant(H), x[0], h, w), body)
    return p * same


def _rotating(n, x, w, h):
    p, q, r = H, x[0], h
    for _ in range(n):
        p, q, r = q * w[0], r, np.sin(p)
    return p * w


def triangular(b, n, x, w, h):
    def inner(b, j, h, x, w):
        return [b.op("tanh", h @ w + x[j])]

    def outer(b, i, h, x, w):
        return [repeat(b, i, (h, x, w), inner)[0] * x[i]]

    return repeat(b, n, (h, x, w), outer)[0]


def _triangular(n, x, w, h):
    for i in range(n):
        for j in range(i):
            h = np.tanh(h @ w + x[j])
        h = h * x[i]
    return h


def remembering(b, n, x, w, h):
    """An inner loop and a branch read the list that the outer loop appends to."""

    def inner(b, j, total, entries):
        return [b.op("sin", total + b.op("read_list", entries, j))]

    def scaled(b, entries, w):
        return [b.op("write_list", entries, b.op("read_list", entries, 0) @ w, 0)]

    def outer(b, i, entries, x, w):
        size = b.op("size_list", entries, dtype="int64")
        (total,) = repeat(b, size, (x[i], entries), inner)
        longer = b.op("write_list", entries, total, size)
        return [choose(b, i % 2 > 0, (longer, w), scaled, lambda b, entries, w: [entries])]

    first = b.op("write_list", new_list(b, h), h, 0)
    return b.op("stack_list", repeat(b, n, (first, x, w), outer)[0])


def _remembering(n, x, w, h):
    entries = [h]
    for i in range(n):
        total = x[i]
        for each in entries:
            total = np.sin(total + each)
        entries.append(total)
        if i % 2:
            entries[0] = entries[0] @ w
    return np.array(entries)


def overwriting(b, n, x, w, h):
    """Each iteration replaces an entry by a longer one, and reads a list of several shapes."""

    def body(b, i, entries, parts):
        return [b.op("write_list", entries, b.op("sin", b.op("read_list", parts, i // 2)), 1)]

    first = b.op("split_list", None, b.constant(W), [2, 1])
    (entries,) = repeat(b, n, (first, b.op("split_list", None, x, [1, 3])), body)
    return b.op("concat_list", entries)[0] * h


def _overwriting(n, x, w, h):
    return np.concatenate([W[:2], np.sin(x[1:] if n > 2 else x[:1]) if n else W[2:]]) * h


def in_a_branch(b, n, x, w, h):
    return choose(b, n > 0, (n, x, w, h), lambda *a: [recurrence(*a)], lambda b, n, x, *_: [x * x])


def _in_a_branch(n, x, w, h):
    return _recurrence(n, x, w, h) if n else x * x


def every_list_op(b, n, x, w, h):
    op = b.op
    columns = op("unstack_list", op("unstack_list", None, x, axis=0), w, axis=-1)
    scattered = op("scatter_list", op("clone_list", columns), x[:3] * x[1:], [1, 5, 1])
    cut = op("resize_list", op("resize_list", scattered, 2), 6)
    joined = op("join_lists", op("add_lists", cut, scattered), op("zeros_as_list", cut))
    joined = op("join_lists", joined, op("write_list", columns, h, 0))
    parts = op("split_list", op("split_list", None, x, [1, 1, 2]), w, [3, 0])
    picked = op("gather_list", joined, [1, 12, 1, 4, 13])
    return op("concat", op("stack_list", joined), picked, op("concat_list", parts)[0], axis=0) ** 2


def _every_list_op(n, x, w, h):
    columns, zeros, products = [*w.T, x[3]], np.zeros(3), x[:3] * x[1:]
    sums = [2 * columns[0], 2 * products[2], *columns[2:], zeros, products[1]]
    joined = np.array([*sums, *[zeros] * 6, h, *columns[1:]])
    return np.concatenate([joined, joined[[1, 12, 1, 4, 13]], w, x[2:]]) ** 2


PROGRAMS = [
    (recurrence, _recurrence),
    (picking, _picking),
    (growing, _growing),
    (rotating, _rotating),
    (triangular, _triangular),
    (remembering, _remembering),
    (overwriting, _overwriting),
    (in_a_branch, _in_a_branch),
    (every_list_op, _every_list_op),
]


def differences(function, inputs, at):
    """Returns the gradient of a scalar function for one input, by central differences."""
    gradient = np.zeros(inputs[at].shape)
    for index in np.ndindex(gradient.shape):
        for sign in (1, -1):
            moved = [each.copy() for each in inputs]
            moved[at][index] += sign * 1e-6
            gradient[index] += sign * function(*moved) / 2e-6
    return gradient


def check(backward, reference, counts, fetch=np.asarray, **options):
    for n in counts:
        y = reference(n, X, W, H)
        dy = RNG.normal(size=y.shape)
        found = backward.run({"n": n, "x": X, "w": W, "h": H, "dy": dy}, **options)
        np.testing.assert_allclose(fetch(found["y"]), y, rtol=1e-10, strict=True)
        for at, name in enumerate("xwh"):
            wanted = differences(lambda *x: (reference(n, *x) * dy).sum(), [X, W, H], at)  # noqa: B023
            got = fetch(found[f"grad/{name}"])
            np.testing.assert_allclose(got, wanted, atol=1e-7, err_msg=f"{name} {n}", strict=True)


def backward_of(program):
    return sdops.grad(graph_of(program), "y", list("xwh"), upstream="dy")


@pytest.mark.parametrize(("program", "reference"), PROGRAMS)
def test_a_saved_gradient_matches_finite_differences(program, reference, tmp_path):
    backward_of(program).save(tmp_path / "backward.sdg")
    check(sdops.load(tmp_path / "backward.sdg"), reference, (0, 1, 4), optimize=False)


@pytest.mark.slow
@pytest.mark.parametrize(("program", "reference"), PROGRAMS[:6:2])
def test_an_optimised_gradient_matches_finite_differences(program, reference):
    check(backward_of(program), reference, (4,))


@pytest.mark.slow
@pytest.mark.parametrize("keeps_all", [True, False])
def test_both_loops_of_a_recurrent_layer_are_compiled(keeps_all, monkeypatch):
    def body(b, i, h, states, rows, w):
        h = b.op("tanh", (h + b.op("read_list", rows, i, element_shape=[1, 3])) @ w)
        return h, b.op("write_list", states, h, i if keeps_all else 0)

    def layer(b, n, x, w, h):
        operands = h[None], new_list(b, x), b.op("unstack_list", x[:, None], axis=0), w
        return b.op("stack_list", repeat(b, b.op("shape_of", x)[0], operands, body)[1])

    def reference(n, x, w, h):
        states = np.array([h := np.tanh((h + row) @ w) for row in x[:, None]])
        return states if keeps_all else states[-1:]

    monkeypatch.setattr(steps, "_replay_op_by_op", replayed_only_to_fail)
    backward = backward_of(layer)
    check(backward, reference, [4])
    feeds = {"x": X, "w": W, "h": H, "dy": reference(4, X, W, H)}
    loops = [each for each in backward.profile(feeds).records if "while_loop" in each.ops]
    assert list(map(is_compiled, loops)) == [True, True]


def test_a_second_derivative():
    def power(b, n, x, w, h):
        return repeat(b, n, (h, h), lambda b, i, y, h: [y * h])[0]

    first = sdops.grad(graph_of(power), "y", "h")
    second = sdops.grad(first, "grad/h", "h", prefix="second/")
    found = second.run({"n": 3, "h": H}, optimize=False)
    np.testing.assert_allclose(found["second/h"], 12 * H**2)


def test_the_gradient_of_a_16_bit_weight_is_summed_in_float32():
    def summing(b, n, x, w, h):
        return repeat(b, n, (x[0], h), lambda b, i, y, h: [y + h])[0]

    backward = sdops.grad(graph_of(summing, "float16"), "y", "h")
    found = backward.run({"n": 2100, "x": X, "h": np.zeros(3)}, "grad/h", optimize=False)
    np.testing.assert_array_equal(found["grad/h"], np.float16([2100] * 3), strict=True)


@pytest.mark.parametrize("seed", [None, 7])
def test_the_backward_pass_sees_the_forward_draws(seed):
    """The result is linear in x, so with x of ones its terms are the gradient."""

    def inner(b, j, y):
        return [b.op("dropout", y, keep_prob=0.8) * b.op("randomuniform", [3], dtype="float64")]

    def outer(b, i, rows, x):
        (y,) = repeat(b, b.constant(2), [b.op("dropout", x[i], keep_prob=0.8)], inner)
        return [b.op("write_list", rows, y, i)]

    graph = graph_of(
        lambda b, n, x, w, h: b.op("stack_list", *repeat(b, n, (new_list(b, x), x), outer))
    )
    feeds, options = {"n": 9, "x": np.ones((9, 3))}, {"seed": seed, "optimize": False}
    found = sdops.grad(graph, "y", "x").run(feeds, **options)
    assert len(set(found["y"].ravel())) > 5
    np.testing.assert_allclose(found["grad/x"], found["y"])
    assert (found["y"] == graph.run(feeds, **options)["y"]).all() == (seed is not None)


def test_a_replayed_loop_needs_an_integer_first():
    b = sdops.GraphBuilder()
    x = b.input("x", ())
    graphs = {"condition": nested([x], lambda b, x: [x < 1]), "body": nested([x], lambda b, x: [x])}
    with pytest.raises(sdops.SdopsError, match="the first operand must be an integer"):
        b.op("replay_loop", x, **graphs)


def with_variables(body):
    b = sdops.GraphBuilder()
    x, w, scale = b.input("x", ()), b.variable(2.0, name="w"), b.variable(3.0, name="scale")
    return b.build({"y": repeat(b, b.constant(3), (x, w, scale), body)[0]})


def test_a_variable_that_the_body_assigns_is_assigned_once_and_seen_as_it_was():
    def body(b, i, y, w, scale):
        before = b.op("read_variable", scale)
        done = b.op("assign_variable", scale, before + 1)
        return [b.op("multiply", y * before, b.op("read_variable", w), after=[done])]

    backward = sdops.grad(with_variables(body), "y", ["x", "w"])
    for product in (3 * 4 * 5, 6 * 7 * 8):
        found = backward.run({"x": 1}, optimize=False)
        assert list(found.values()) == [8 * product, 8 * product, 12 * product]


def test_an_inner_loop_that_reads_an_assigned_variable_is_refused():
    def inner(b, j, y, scale):
        return [y * y * b.op("read_variable", scale)]

    def body(b, i, y, w, scale):
        (y,) = repeat(b, i, (y, scale), inner)
        return [b.op("identity", y, after=[b.op("assign_variable", scale, y)])]

    with pytest.raises(UnsupportedError, match="operand 3 is a variable that the run assigns"):
        sdops.grad(with_variables(body), "y", "x")


def test_an_op_without_a_rule_matters_only_on_the_path():
    def program(b, n, x, w, h):
        return repeat(b, n, (h, h, w), lambda b, i, y, z, w: [y * b.op("dawsn", w[0]), z * z])[0]

    with pytest.raises(UnsupportedError, match="no gradient rule for dawsn"):
        sdops.grad(graph_of(program), "y", "w")
    found = sdops.grad(graph_of(program), "y", "h").run({"n": 1, "w": W, "h": H}, optimize=False)
    np.testing.assert_allclose(found["grad/h"] * H, found["y"])


def indexing(b, n, x, w, h):
    def body(b, i, h, x):
        return [b.op("tanh", h * x[i] + b.op("gather", x, i) + x[i : i + 1][0])]

    return repeat(b, n, (h, x), body)[0]


def appending(b, n, x, w, h):
    def body(b, i, entries, rows):
        longer = b.op("tanh", b.op("read_list", entries, i) * b.op("read_list", rows, i))
        return [b.op("write_list", entries, longer, b.op("size_list", entries))]

    operands = b.op("write_list", new_list(b, h), h, 0), b.op("unstack_list", x, axis=0)
    return b.op("stack_list", *repeat(b, n, operands, body))


@pytest.mark.parametrize("program", [recurrence, indexing, appending])
def test_work_and_memory_are_linear_in_the_iterations(program, monkeypatch):
    """The work is counted as the elements that the steps of the plans give."""
    work = []

    def counting(given, values):
        for step in given:
            before = values.copy()
            run_steps([step], values)
            for old, new in zip(before, values, strict=True):
                if new is not old and isinstance(new, np.ndarray):
                    work[-1] += new.size

    run_steps = plan._run_steps_ignoring_float_errors
    monkeypatch.setattr(plan, "_run_steps_ignoring_float_errors", counting)
    backward, peaks = sdops.grad(graph_of(program), "y", ["x", "h"]), []
    for n in (2, 16, 64):
        work.append(0)
        tracemalloc.start()
        backward.run({"n": n, "x": np.ones((n, 3)), "w": W, "h": H}, optimize=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert 0 < work[2] < 4.1 * work[1]
    assert peaks[2] < 6 * peaks[1]
