"""The list ops, called by name."""

import numpy as np
import pytest

import sdops
from sdops.registry.catalog import find_op
from tests.ops.case import Call

X = np.arange(6, dtype=np.float32).reshape(3, 2)
A, B, C = X
ZEROS = np.zeros(2, np.float32)
GAPPED = [A, None, C]

RESULTS = [
    ("create_list", Call(), []),
    ("create_list", Call(2, [3]), [None, None]),
    ("size_list", Call(GAPPED), np.int32(3)),
    ("shape_list", Call(GAPPED), np.int64(-1)),
    ("resize_list", Call(GAPPED, 1), [A]),
    ("resize_list", Call(GAPPED, 4), [A, None, C, None]),
    ("join_lists", Call(GAPPED, [B]), [A, None, C, B]),
    ("zeros_as_list", Call(GAPPED), [ZEROS, None, ZEROS]),
    ("add_lists", Call([A, None, C, None], [B, B, None, None]), [A + B, B, C, None]),
    ("add_lists", Call([A[1, ...]], [B[1, ...]]), [np.float32(4)]),
    ("write_list", Call(GAPPED, B, 1), [A, B, C]),
    ("write_list", Call([A], B, 300), [A, *[None] * 299, B]),
    ("write_list", Call([A], B, i_args=[0]), [B]),
    ("read_list", Call(GAPPED, 2), C),
    ("read_list", Call(GAPPED, 1), ZEROS),
    ("stack_list", Call(GAPPED), np.stack([A, ZEROS, C])),
    ("stack_list", Call([], element_shape=[2]), X[:0]),
    ("gather_list", Call(GAPPED, [2, 1, 2]), np.stack([C, ZEROS, C])),
    ("concat_list", Call([X[:1], X[:0], X[1:]]), (X, np.int64([1, 0, 2]))),
    ("unstack_list", Call(None, X, axis=1), list(X.T)),
    ("scatter_list", Call(None, X, [2, 0, 2]), [B, None, C]),
    ("split_list", Call(None, X, [1, 0, 2]), [X[:1], X[:0], X[1:]]),
]
ERRORS = [
    ("create_list", Call(-1), "size must not be negative"),
    ("size_list", Call(X), "list"),
    ("join_lists", Call([A], [np.int32([1])]), "one d?type"),
    ("add_lists", Call([A], [A, B]), "lengths of the lists must match"),
    ("add_lists", Call([A], [A[:1]]), "shapes of entry 0 must match"),
    ("write_list", Call(GAPPED, B, -1), "index -1 is out of range"),
    ("read_list", Call(GAPPED, 3), "index 3 is out of range for a list of 3"),
    ("read_list", Call([None], 0), "entry 0 is unset"),
    ("stack_list", Call([A, X]), "shapes of the entries must match"),
    ("gather_list", Call(GAPPED, [0, 5]), "index 5 is out of range"),
    ("scatter_list", Call(None, X, [0]), "lengths of x and indices"),
    ("split_list", Call(None, X, [4, -1]), "must not be negative"),
]


def assert_same(got, want):
    if isinstance(want, list | tuple):
        assert type(got) is type(want)
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif want is None:
        assert got is None
    else:
        np.testing.assert_array_equal(got, want, strict=True)


def test_every_list_op_is_here():
    family = {op for op in sdops.list_ops() if find_op(op).family == "lists"}
    assert {op for op, *_ in RESULTS} == family


@pytest.mark.parametrize(("op", "call", "expected"), RESULTS, ids=[op for op, *_ in RESULTS])
def test_results(op, call, expected):
    assert_same(sdops.execute(op, *call.inputs, **call.arguments), expected)


@pytest.mark.parametrize(("op", "call", "pattern"), ERRORS, ids=[op for op, *_ in ERRORS])
def test_errors(op, call, pattern):
    with pytest.raises(sdops.SdopsError, match=f"^{op}: .*{pattern}"):
        sdops.execute(op, *call.inputs, **call.arguments)


def test_a_callers_list_is_untouched_and_unshared():
    given = [A.copy(), None]
    result = sdops.execute("write_list", given, given[0], 1)
    result[0] += 1
    assert_same(given, [A, None])
    assert_same(result, [A + 1, A])
