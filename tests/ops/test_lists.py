"""The list ops, called by name."""

import numpy as np
import pytest

import sdops
from sdops.core.containers import ArrayList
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
    ("create_list", Call(X, i_args=[2, 0]), [None, None]),
    ("write_list", Call([A], A, B, 1, i_args=[]), [A, B]),
    ("gather_list", Call(GAPPED, np.float32([[2, 0]]), i_args=[]), np.stack([C, A])),
    ("scatter_list", Call([], [2, 0, 2], X, i_args=[]), [B, None, C]),
    ("split_list", Call(X, [1, 1], i_args=[]), [X[:1], X[1:2]]),
    ("split_list", Call(GAPPED, X, [2], i_args=[]), [X[:2], None, C]),
    ("clone_list", Call(GAPPED), GAPPED),
    ("gather_list", Call(GAPPED, i_args=[2, 0]), np.stack([C, A])),
    ("mergeadd_list", Call([B], GAPPED, [None, None, A, None]), [A + B, None, A + C, None]),
    ("write_list_bp", Call(GAPPED, B, 2), ([A, None, None], C)),
    ("write_list_bp", Call(GAPPED, B, 7), (GAPPED, ZEROS)),
    ("scatter_list_bp", Call(GAPPED, X, [2, 1, 2]), ([A, None, None], np.stack([ZEROS, ZEROS, C]))),
    (
        "split_list_bp",
        Call([None, X[1:], X], X, [1, 2]),
        ([None, None, X], X * np.float32([[0], [1], [1]])),
    ),
    ("gather_list_bp", Call(X, [2, 0, 2]), [B, None, A + C]),
    ("read_list_bp", Call([A, None, X, B], [2, 1, 0, 2]), [X, None, A + B]),
    ("join_lists_bp", Call(GAPPED, 1), ([A], [None, C])),
    ("push_list_history", Call([B], GAPPED), GAPPED),
]
ERRORS = [
    ("mergeadd_list", Call([A], [A[:1]]), "shapes of entry 0 must match"),
    ("write_list_bp", Call(GAPPED, X, 0), "shapes of entry 0 and of its gradient must match"),
    ("scatter_list_bp", Call(GAPPED, X, [0, 1, -1]), "index -1 is out of range"),
    ("split_list_bp", Call(GAPPED, X, [1]), "sum of lengths must match"),
    ("gather_list_bp", Call(X, [0]), "lengths of x and indices"),
    ("read_list_bp", Call(GAPPED, [0]), "lengths of grads and indices"),
    ("join_lists_bp", Call(GAPPED, -1), "size must not be negative"),
    ("pop_list_history", Call(GAPPED), "a list that push_list_history gave"),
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
    family = {op for op in sdops.list_ops() if find_op(op).family.startswith("list")}
    # Only a graph can hand it a history, as the gradients of loops do.
    assert {op for op, *_ in RESULTS} == family - {"pop_list_history"}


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


def test_every_version_of_a_list_keeps_its_own_entries():
    rng, versions = np.random.default_rng(0), [(ArrayList(X.dtype), {})]
    for _ in range(300):
        entries, model = versions[rng.integers(len(versions))]
        indices = (2 ** rng.uniform(0, 17, 3)).astype(int).tolist()
        if rng.random() < 0.2:
            kept = {index: each for index, each in model.items() if index < indices[0]}
            versions.append((entries.resized(indices[0]), kept))
        else:
            new = {index: np.zeros(1) for index in indices}
            versions.append((entries.with_entries(new.items()), model | new))
    for entries, model in versions:
        assert entries.count == len(model) == len(list(entries.entries()))
        assert all(entries.get(index) is each for index, each in model.items())
        assert entries.get(2**40) is entries.get(-1) is None
