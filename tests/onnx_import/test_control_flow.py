"""If, Loop, Scan, sequences and functions, against ONNX Runtime."""

import numpy as np
import pytest

import sdops
from sdops.core.errors import GraphError, InvalidValueError
from sdops.importers import onnx as backend
from tests.onnx_import.support import assert_close, parsed, run_here, session_of

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 10 - 1
COUNTS = [{"x": X, "n": np.array(n)} for n in (0, 1, 4)]

COUNTED = """g (float[a, b, c] x, int64 n) => (float[a, b, c] last, float[?, 2, 3, 4] every) {
    last, every = Loop (n, "", x) <body = body (int64 i, bool go, float[a, b, c] v)
        => (bool on, float[a, b, c] next, float[2, 3, 4] seen) {
        on = Identity (go)
        f = Cast <to = 1> (i)
        scaled = Mul (x, f)
        next = Add (v, scaled)
        seen = Identity (v)
    }>
}"""
UNTIL = """g (float[a, b, c] x, int64 n) => (float[?, b, c] grown, int64[?] steps) {
    zero = Constant <value_int = 0> ()
    start = Greater (n, zero)
    grown, steps = Loop ("", start, x) <body = body (int64 i, bool go, float[?, b, c] v)
        => (bool on, float[?, b, c] next, int64 step) {
        next = Concat <axis = 0> (v, x)
        step = Identity (i)
        on = Less (i, n)
    }>
}"""
NESTED = """g (float[2, 3, 4] x, int64 n) => (float[2, 3, 4] y) {
    y = Loop (n, "", x) <body = outer (int64 i, bool go, float[2, 3, 4] v)
        => (bool on, float[2, 3, 4] next) <int64 two = {2}> {
        on = Identity (go)
        rest = Mod (i, two)
        odd = Cast <to = 9> (rest)
        next = If (odd) <
            then_branch = t () => (float[2, 3, 4] r) {
                r = Loop (i, "", v) <body = inner (int64 j, bool g, float[2, 3, 4] w)
                    => (bool g2, float[2, 3, 4] w2) { g2 = Identity (g) w2 = Add (w, x) }>
            },
            else_branch = e () => (float[2, 3, 4] r) { r = Softmax (v) }
        >
    }>
}"""
# Only one branch suits the shape, and they differ in rank.
BY_SHAPE = """g (float[a, b, c] x, int64 n) => (float[] y) <int64 one = {1}, int64[1] first = {0}> {
    sizes = Shape <end = 1> (x)
    lone = Equal (sizes, one)
    z = If (lone) <
        then_branch = t () => (float[] r) { r = Squeeze (x, first) },
        else_branch = e () => (float[] r) { r = Identity (x) }
    >
    w = ReduceSum <keepdims = 0> (x, first)
    t = Transpose (w)
    y = MatMul (z, t)
}"""
SCANNED = """g (float[a, b, c] x, int64 n)
    => (float[a, c] total, float[?, ?, ?] p, float[?, ?, ?] q) {
    start = ReduceMax <keepdims = 0, axes = [1]> (x)
    total, p, q = Scan (start, x, x) <
        num_scan_inputs = 2, scan_input_axes = [1, -2], scan_input_directions = [0, 1],
        scan_output_axes = [-1, 1], scan_output_directions = [1, 0],
        body = body (float[a, c] s, float[a, c] u, float[a, c] v)
            => (float[a, c] s2, float[a, c] o1, float[a, c] o2) {
            o1 = Mul (s, u)
            o2 = Sub (u, v)
            s2 = Add (o1, v)
        }>
}"""
BATCHED = """g (float[2, 3, 4] x, int64 n) => (float[2, 4] total, float[2, 3, 4] sums)
    <int64[2] lengths = {3, 2}> {
    start = ReduceMax <keepdims = 0, axes = [1]> (x)
    total, sums = Scan (lengths, start, x) <num_scan_inputs = 1, directions = [1],
        body = body (float[4] s, float[4] u) => (float[4] s2, float[4] o) {
            s2 = Add (s, u)
            o = Identity (s2)
        }>
}"""
SEQUENCES = """g (float[a, b, c] x, int64 n) => (float[?, ?, ?] joined, float[?, ?, ?] stacked,
    float[?, ?, ?] last, int64 length, seq(float) parts) <int64 three = {3}, int64 back = {-1}> {
    parts = SplitToSequence <axis = -1> (x, three)
    more = SequenceInsert (parts, x, back)
    fewer = SequenceErase (more, back)
    joined = ConcatFromSequence <axis = 2> (more)
    last = SequenceAt (fewer, back)
    length = SequenceLength (fewer)
    rows = SplitToSequence <axis = 1, keepdims = 0> (x)
    shorter = SequenceErase (rows)
    stacked = ConcatFromSequence <axis = -1, new_axis = 1> (shorter)
}"""
OPTIONAL = """g (float[a, b, c] x, int64 n) => (bool has, bool lacks, float[a, b, c] y) {
    some = Optional (x)
    none = Optional <type = float[2]> ()
    has = OptionalHasElement (some)
    lacks = OptionalHasElement (none)
    y = OptionalGetElement (some)
}"""
PROGRAMS = {
    "counted": (COUNTED.replace("a, b, c", "2, 3, 4"), 13),
    "until": (UNTIL, 21),
    "nested": (NESTED, 11),
    "by shape": (BY_SHAPE, 15),
    "scanned": (SCANNED, 11),
    "batched": (BATCHED, 8),
    "sequences": (SEQUENCES, 17),
    "optional": (OPTIONAL, 18),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_matches_onnxruntime(name, tmp_path):
    model = parsed(*PROGRAMS[name])
    session = session_of(model)
    backend.prepare(model).graph.save(tmp_path / "saved.sdg")
    saved = sdops.load(tmp_path / "saved.sdg")
    for feeds in COUNTS:
        want = session.run(None, feeds)
        assert_close(run_here(model, feeds), want)
        assert_close(list(saved.run(feeds).values()), want)


@pytest.mark.parametrize(("sizes", "x"), [("a, b, c", X[:1]), ("1, 3, 4", X[:1]), ("2, 3, 4", X)])
def test_a_branch_may_suit_only_some_shapes(sizes, x):
    feeds = {"x": x, "n": np.array(0)}
    want = session_of(parsed(BY_SHAPE, 15)).run(None, feeds)
    assert_close(run_here(parsed(BY_SHAPE.replace("a, b, c", sizes), 15), feeds), want)


BREAKING = """g (float x, int64 n) => (float last, float[?] every) <float limit = {5}> {
    last, every = Loop (n, "", x) <body = body (int64 i, bool go, float v)
        => (bool on, float next, float seen) {
        next = Add (v, v)
        on = Less (next, limit)
        seen = Identity (next)
    }>
}"""


@pytest.mark.parametrize(("count", "every"), [(10, [2, 4, 8]), (2, [2, 4])])
def test_a_counted_loop_stops_when_its_body_gives_false(count, every):
    model, feeds = parsed(BREAKING), {"x": np.array(1, np.float32), "n": np.array(count)}
    got = run_here(model, feeds)
    assert [each.tolist() for each in got] == [every[-1], every]
    assert_close(got, session_of(model).run(None, feeds))


def test_scanned_inputs_must_have_one_length():
    model = parsed(SCANNED.replace("[1, -2]", "[1, 0]"), 11)
    with pytest.raises(InvalidValueError, match=r"one length, got \[3\] and \[2\]"):
        run_here(model, COUNTS[0])


def test_a_position_outside_a_sequence_is_an_error():
    model = parsed(SEQUENCES.replace("back = {-1}", "back = {3}"))
    with pytest.raises(InvalidValueError, match=r"position \[3\] is out of range"):
        run_here(model, COUNTS[0])


FUNCTIONS = """
<domain: "local", opset_import: ["": 18]>
Leak <slope: float = 0.25, axis> (x, bound) => (y, z) {
    a = LeakyRelu <alpha: float = @slope> (x)
    y = Clip (a, bound)
    z = Softmax <axis: int = @axis> (x)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Twice <k> (x, c) => (y) {
    y = If (c) <
        then_branch = t () => (float[2, 3, 4] r) { r, unused = local.Leak <slope: float = @k> (x) },
        else_branch = e () => (float[2, 3, 4] r) { r = Neg (x) }
    >
}"""
CALLS = """g (float[2, 3, 4] x, bool c) => (float[2, 3, 4] a, float[2, 3, 4] b, float[2, 3, 4] d,
    float[2, 3, 4] e, float[2, 3, 4] y) <float low = {-0.1}> {
    a, b = local.Leak (x)
    d, e = local.Leak <slope = 0.5, axis = 0> (x, low)
    y = local.Twice <k = 2.0> (x, c)
}"""


def test_local_functions():
    def softmax(axis):
        return np.exp(X) / np.exp(X).sum(axis, keepdims=True)

    def leak(slope):
        return np.where(X < 0, X * slope, X)

    got = run_here(parsed(CALLS, functions=FUNCTIONS), {"x": X, "c": True})
    assert_close(got, [leak(0.25), softmax(-1), leak(0.5).clip(-0.1), softmax(0), leak(2)])


def calling(bodies):
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = "\n".join(f"{header} F{at} (x) => (y) {{ {x} }}" for at, x in enumerate(bodies))
    return parsed("g (float x) => (float y) { y = local.F0 (x) }", functions=functions)


def test_a_function_has_its_own_opset():
    model = calling(["y = Softmax <axis = 1> (x)"])
    model.graph.input[0].type.tensor_type.ClearField("shape")
    model.functions[0].opset_import[0].version = 11
    assert_close(run_here(model, {"x": X}), [np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)])


@pytest.mark.parametrize(
    ("bodies", "pattern"),
    [
        (["y = local.F1 (x)", "y = local.F0 (x)"], "recursion"),
        ([f"t = local.F{n} (x) y = local.F{n} (t)" for n in range(1, 40)], "inlined_nodes"),
        ([f"y = local.F{n} (x)" for n in range(1, 200)], "limit nesting"),
    ],
)
def test_calls_without_end_are_refused_at_once(bodies, pattern):
    with pytest.raises(GraphError, match=pattern):
        backend.prepare(calling(bodies))
