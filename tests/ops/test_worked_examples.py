"""Results of histogram, hashcode and skipgram that can be worked out by hand."""

import numpy as np
import pytest

import sdops


@pytest.mark.parametrize(
    ("x", "counts"), [([1, 2, 1], [2, 0, 0, 1]), (range(6), [2, 2, 2]), ([5, 5], [2, 0]), ([], [0])]
)
def test_histogram(x, counts):
    assert sdops.execute("histogram", list(x), i_args=[len(counts)]).tolist() == counts


@pytest.mark.parametrize(
    ("x", "code"),
    [
        ([1, 2, 3], 30817),
        (np.float32([1, -2]), 31952208833),
        (np.arange(1, 34), -5078532863415425008),
        (np.arange(1, 34).reshape(3, 11).copy(order="F"), -5078532863415425008),
        ([], 1),
    ],
)
def test_hashcode(x, code):
    assert sdops.execute("hashcode", x) == code


HALVES = [0.5] * 1000


def test_skipgram_on_a_tree():
    syn0, syn1 = np.full((3, 10), 0.01), np.full((3, 10), 0.02)
    results = sdops.execute("skipgram", 0, [], [1], [0], syn0, syn1, [], HALVES, [], 0.001, 1, [])
    syn0[0], syn1[1] = 0.01001, 0.020005
    # The rate is a Python number, and must not pass through float32.
    np.testing.assert_allclose(results[4:6], [syn0, syn1], rtol=1e-15)


def test_skipgram_with_a_negative_in_place():
    syn0, syn1_neg = np.float32([[1, 2], [0, 0], [0, 0]]), np.float32([[0, 0], [0.5, 0], [0, 0.25]])
    tables = syn0, [], syn1_neg, np.float32(HALVES), np.float32([0, 2, 1])
    inputs = tuple(map(np.asarray, (0, 1, [], [], *tables, 0.1, 1, [])))
    sdops.execute("skipgram", *inputs, i_args=[1, 1], out=inputs)
    np.testing.assert_allclose(syn0, [[1.025, 1.9875], [0, 0], [0, 0]], rtol=1e-6)
    np.testing.assert_allclose(syn1_neg, [[0, 0], [0.55, 0.1], [-0.05, 0.15]], rtol=1e-6)


def test_print_variable_writes_its_message_and_the_array_on_each_run(capsys):
    builder = sdops.GraphBuilder()
    builder.op("print_variable", [1, 2], "seen", i_args=[], name="shown")
    graph = builder.build()
    for _ in range(2):
        graph.run({}, ["shown"])
        assert capsys.readouterr().err == "seen: [1 2]\n"
