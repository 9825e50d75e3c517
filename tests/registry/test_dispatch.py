import numpy as np
import pytest

import sdops
from sdops import SdopsError, Spec, execute
from sdops.core.errors import BadValueFound
from tests.registry import toy_ops  # noqa: F401


@pytest.fixture
def op():
    """An op that is declared afresh, and so has no helpers."""

    @sdops.declare
    def probe(x: Spec) -> Spec:
        return x

    return probe


def test_later_helpers_come_first_and_may_decline(op):
    op.body(lambda x: x * 0)
    sdops.helper(op)(lambda x: x * 10 if x < 3 else NotImplemented)
    sdops.helper("probe", "cpu")(lambda x: x * 100 if x < 2 else NotImplemented)
    sdops.helper(op, "cuda")(lambda x: x * 1000)
    assert [execute("probe", x) for x in (1, 2, 3)] == [100, 20, 0]


def test_a_call_that_nobody_takes(op):
    sdops.helper(op)(lambda x, out: NotImplemented)
    with pytest.raises(NotImplementedError, match=r"probe: no cpu helper takes .*int64\[2\]"):
        execute("probe", [1, 2])


def test_a_helper_gets_what_it_names(op):
    @sdops.helper(op)
    def fill(x, *, out, result, xp):
        assert (result, xp, out.flags.c_contiguous) == (Spec((2,), "int64"), np, True)
        return np.negative(x, out=out)

    assert execute("probe", [1, 2]).tolist() == [-1, -2]
    table = np.zeros((2, 2), np.int64)
    execute("probe", [1, 2], out=table[:, 0])
    assert table.tolist() == [[-1, 0], [-2, 0]]


@pytest.mark.parametrize(
    ("helper", "kind", "message"),
    [
        (lambda x: x[:1], SdopsError, r"gave int64\[1\], but the shape function says int64\[2\]"),
        (lambda x: x / 2, SdopsError, r"gave float64\[2\]"),
        (lambda x: None, SdopsError, "gave nothing"),
        (lambda x, out: x * 2, SdopsError, "must fill it"),
        (lambda x: x[5], ValueError, "index 5"),
        (lambda x: np.empty(2**58), MemoryError, "allocate"),
    ],
)
def test_a_faulty_helper_is_an_error(op, helper, kind, message):
    sdops.helper(op)(helper)
    with pytest.raises(kind, match=f"^probe: .*{message}") as caught:
        execute("probe", [1, 2])
    assert isinstance(caught.value, SdopsError)


@pytest.mark.parametrize("screens", [False, True])
def test_the_check_words_the_error_whoever_finds_the_bad_value(op, screens):
    checked = []

    @op.check
    def check(x):
        checked.append(int(x))
        if x < 0:
            raise ValueError(f"x is {x}")

    @sdops.helper(op, screens=screens)
    def helper(x):
        if x < 0:
            raise BadValueFound
        return x

    execute("probe", 1)
    with pytest.raises(SdopsError, match=r"^probe: x is -1"):
        execute("probe", -1)
    assert checked == ([-1] if screens else [1, -1])


@pytest.mark.parametrize("in_place", [False, True])
def test_out_is_an_input_only_for_a_helper_that_allows_it(op, in_place):
    shared = []

    @sdops.helper(op, in_place=in_place)
    def negate(x, out):
        shared.append(np.shares_memory(x, out))
        for at in range(len(x)):
            out[at] = -x[at]

    x = np.array([1, 2, 3])
    assert execute("probe", x, out=x) is x
    execute("probe", x[:2], out=x[1:])
    assert (x.tolist(), shared) == ([-1, 1, 2], [in_place, False])


def test_several_outputs_go_into_a_tuple_of_arrays():
    x, other = np.array([1, 2]), np.zeros(2, np.int64)
    first, second = execute("toy_pair", x, out=(x, other))
    assert (first is x, second is other) == (True, True)
    assert (x.tolist(), other.tolist()) == ([2, 4], [-1, -2])


@pytest.mark.parametrize(
    ("second", "kind", "message"),
    [
        (lambda first: [], ValueError, "out has 1 arrays, but there are 2 outputs"),
        (lambda first: [[0, 0]], TypeError, "out must be an array, got list"),
        (lambda first: [np.zeros(2)], TypeError, r"must be int64\[2\], got float64\[2\]"),
        (lambda first: [np.zeros((1, 2), np.int64)], ValueError, r"got int64\[1, 2\]"),
        (lambda first: [np.broadcast_to(0, 2)], ValueError, "read-only"),
        (lambda first: [first[::-1]], ValueError, "overlap"),
    ],
)
def test_a_wrong_out_is_refused_before_anything_is_written(second, kind, message):
    first = np.zeros(2, np.int64)
    with pytest.raises(kind, match=message):
        execute("toy_pair", [1, 2], out=(first, *second(first)))
    assert not first.any()


def test_results_share_no_memory_with_each_other():
    first, second = execute("toy_parts", [1, 2], count=2)
    first[:] = 0
    assert second.tolist() == [2, 3]
