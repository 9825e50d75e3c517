"""NumPy's operators and basic indexing, on the tensors of a GraphBuilder."""

import operator

import numpy as np
import pytest

import sdops
from tests.executor.support import Sketch

FLOATS, INTEGERS = np.float32([[1.5, -2], [3, 0.5]]), np.int32([[7, -7], [2, 3]])
BOOLS = np.array([[True, False], [True, True]])
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "le", "gt", "ge"]
BINARY = [
    *((name, x, x.T, 2) for name in ARITHMETIC for x in (FLOATS, INTEGERS)),
    ("pow", abs(FLOATS), FLOATS, 2),
    ("truediv", INTEGERS, INTEGERS.T, 2.5),
    *((name, BOOLS, BOOLS.T, True) for name in ("and_", "or_", "xor")),
    *((x, abs(INTEGERS), abs(INTEGERS).T, 3) for x in ("and_", "or_", "xor", "lshift", "rshift")),
    ("matmul", FLOATS, FLOATS.T, FLOATS[0]),
]


@pytest.mark.parametrize(("name", "x", "y", "other"), BINARY)
def test_a_binary_operator_is_numpys(name, x, y, other):
    s, function = Sketch(), getattr(operator, name)
    a, b = s.feed(x), s.feed(y)
    for operands, arrays in (
        ((a, b), (x, y)),
        ((a, y), (x, y)),
        ((x, b), (x, y)),
        ((a, other), (x, other)),
        ((other, a), (other, x)),
    ):
        np.testing.assert_allclose(s.run(function(*operands)), function(*arrays), 1e-6, strict=True)


@pytest.mark.parametrize(
    ("name", "x"),
    [("neg", FLOATS), ("pos", FLOATS), ("abs", INTEGERS), ("invert", INTEGERS), ("invert", BOOLS)],
)
def test_a_unary_operator_is_numpys(name, x):
    s, function = Sketch(), getattr(operator, name)
    np.testing.assert_array_equal(s.run(function(s.feed(x))), function(x), strict=True)


def test_drawn_subscripts_are_numpys():
    rng, x = np.random.default_rng(0), np.arange(60).reshape(3, 4, 5)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def entry():
        ends = None, None, -(2**70), -2, 0, 1, 4, 9
        return pick(slice(pick(*ends), pick(*ends), pick(None, 2, -1, -3)), None, -1, np.int8(2))

    for _ in range(200):
        subscript = [entry() for _ in range(rng.integers(4))]
        if rng.random() < 0.4:
            subscript.insert(rng.integers(len(subscript) + 1), ...)
        s = Sketch()
        y, want = s.feed(x)[tuple(subscript)], x[tuple(subscript)]
        assert y.shape == want.shape
        np.testing.assert_array_equal(s.run(y), want, strict=True)


def test_an_index_may_be_a_tensor():
    s = Sketch()
    x, at = s.feed(FLOATS), s.feed(np.array(1, np.int32))
    assert s.run(x[at, :at]).tolist() == [3]


@pytest.mark.parametrize("subscript", [[0, 1], True, 0.5, "a", (..., ...), 2, (0, 0, 0)])
def test_a_bad_subscript(subscript):
    with pytest.raises(sdops.SdopsError, match=r"gather takes|one ellipsis|out of range|3 axes"):
        Sketch().feed(FLOATS)[subscript]


def test_equality_and_hash_go_by_identity():
    s = Sketch()
    x, y = s.feed(FLOATS), s.feed(FLOATS)
    assert (x == x, x == y, x != y, {x: 1}.get(y), bool(x)) == (True, False, True, None, True)
    with pytest.raises(TypeError, match="no value while a graph is built"):
        bool(x > 0)
    with pytest.raises(TypeError, match="not iterable"):
        list(x)


def test_dtypes_are_not_promoted_and_a_refused_call_adds_nothing():
    s = Sketch()
    x, n = s.feed(FLOATS), s.feed(INTEGERS)
    for refused in (lambda: x + n, lambda: x + np.ones(3, "f")):
        with pytest.raises(sdops.SdopsError, match=r"one dtype|do not broadcast"):
            refused()
    assert list(s.builder.build().outputs) == [x.name, n.name]


def test_the_gradient_of_a_formula():
    builder = sdops.GraphBuilder()
    x = builder.input("x", [None])
    graph = builder.build(builder.op("reduce_sum", (x[1:] - x[:-1]) ** 2))
    assert sdops.grad(graph).run({"x": [1, 2, 4]})["grad/x"].tolist() == [-2, -2, 4]
