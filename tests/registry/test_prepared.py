"""Calls that are prepared once for the kinds of their values."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Annotated

import numpy as np
import pytest

import sdops
from sdops import Input, Spec, execute
from sdops.core.arrays import is_separate
from sdops.core.errors import OutOfMemoryError
from sdops.registry import prepared
from sdops.registry.dispatch import record_helpers
from sdops.registry.kinds import MAX_INPUTS

X = np.arange(1, 4, dtype=np.float32)


@pytest.fixture
def op():
    """An op that is declared afresh, and so has no prepared calls."""

    @sdops.declare(i_args=["times"])
    def scaled(x: Spec, y: Spec | None = None, *, times: int = 1) -> Spec:
        return x

    scaled.body(lambda x, y, times: (x if y is None else x + y) * x.dtype.type(times))
    return scaled


@pytest.fixture
def limits():
    before = sdops.get_limits()
    yield
    sdops.set_limits(**before)


def outcome(*inputs, **arguments):
    try:
        y = execute(*inputs, **arguments)
    except sdops.SdopsError as error:
        return type(error), str(error)
    return y.dtype, y.tolist()


def test_sizes_ranks_and_values_share_one_prepared_call(op):
    for size in range(20):
        x = np.ones((2,) * (size % 3) + (size,), np.float32)
        y = execute("scaled", x, size / 2, times=size)
        np.testing.assert_array_equal(y, (x + size / 2) * size)
    assert len(op.prepared) == 1


VALUES = [
    *(None, True, 1, 300, -1, 2**63, 2**64, 0.5, 1j, "word"),
    *([], [True], [1], [2**63], [1, 0.5], (1j,), [[1]], [[0.5]], [1, [2]], range(1)),
    *(np.int8(1), np.float64(1), [np.int8(1)], [np.float32(1)], [np.int8(1), 0.5]),
    *(np.ones(1, dtype) for dtype in ("bool", "int8", "float32", ">f4", "O")),
    np.ma.ones(1),
]


@pytest.mark.parametrize("x", VALUES, ids=repr)
def test_a_prepared_call_agrees_with_the_binder_as_kinds_change(op, x):
    for y in VALUES:
        # A numbered list, even one that is None, has the Binder convert the values.
        want = outcome("scaled", x, y, i_args=None)
        assert outcome("scaled", x, y) == outcome("scaled", y=y, x=x) == want


def test_python_numbers_follow_the_dtype_argument():
    for dtype in 2 * ["float32", np.float64, np.dtype("int8"), 6, 0, None, np.int64(5), 1.0, True]:
        got, want = (
            outcome("randomuniform", [2], 1, 9, dtype=dtype, seed=1, **extra)
            for extra in ({}, {"i_args": None})
        )
        assert got == want


def test_arguments_are_checked_on_every_call_and_before_the_inputs(op):
    x = np.ones(1, np.int8)
    assert execute("scaled", x, 1, times=2) == 4
    assert execute("scaled", x, 1, times=None) == 2
    with pytest.raises(TypeError, match=r"^scaled: argument 'times': expected an integer"):
        execute("scaled", x, 300, times=0.5)
    with pytest.raises(ValueError, match=r"^scaled: input 'y': 300 does not fit int8"):
        execute("scaled", x, 300, times=2)


def test_an_iterator_is_read_once():
    @sdops.declare
    def filled(*, sizes: tuple[int, ...]) -> Spec:
        return Spec(sizes, "float32")

    sdops.helper(filled)(lambda sizes, out: out.fill(0))
    assert [execute("filled", sizes=iter([n, 2])).shape for n in (1, 3)] == [(1, 2), (3, 2)]


def test_a_later_helper_body_or_check_takes_over(op):
    for arguments in ({}, {"i_args": []}):
        assert execute("scaled", 1, **arguments) == 1
    op.body(lambda x, y, times: x * 2)
    assert execute("scaled", 1) == execute("scaled", 1, i_args=[]) == 2
    sdops.helper(op)(lambda x, y, times: x * 3)
    assert execute("scaled", 1) == execute("scaled", 1, i_args=[]) == 3
    op.check(lambda x, y, times: 1 / 0)
    for arguments in ({}, {"i_args": []}):
        with pytest.raises(ValueError, match="division by zero"):
            execute("scaled", 1, **arguments)


def test_a_later_limit_applies(op, limits):
    execute("scaled", X)
    sdops.set_limits(array_bytes=8)
    assert execute("scaled", X[:2]).size == 2
    with pytest.raises(OutOfMemoryError, match="would take 12 bytes"):
        execute("scaled", X)
    assert execute("scaled", X, out=np.empty_like(X)).size == 3


def test_every_call_is_recorded_and_sees_the_callers_context(op):
    setting = ContextVar("setting")
    op.body(lambda x, y, times: x * setting.get())
    with record_helpers() as log:
        for value in (2, 3):
            setting.set(value)
            assert execute("scaled", 1) == value
    assert [helper for helper, _ in log] == [op.portable] * 2


def test_float_errors_are_ignored_only_within_a_call(op):
    seen = []
    op.check(lambda x, y, times: seen.append((np.geterr()["over"], np.getbufsize())))
    with np.errstate(all="raise"):
        for size in (4096, 16384):
            np.setbufsize(size)
            assert execute("scaled", 3e38, 1e300, times=2) == np.inf
            with pytest.raises(TypeError):
                execute("scaled", 1, times="")
            assert np.geterr()["over"] == "raise"
    assert seen == [("ignore", 4096), ("ignore", 16384)]


def test_a_result_never_shares_memory_with_an_input(op):
    whole = X.copy()
    for body in (lambda x: x, lambda x: x[:], lambda x: whole, lambda x: np.broadcast_to(X[0], 3)):
        op.body(lambda x, y, times, body=body: body(x))
        for x in (whole, whole[:], np.asarray(memoryview(whole))):
            y = execute("scaled", x)
            assert y.flags.writeable
            assert not np.shares_memory(y, x)
    assert is_separate(X.copy()[1:], [X, X[1:]])


def test_threads_prepare_calls_while_helpers_are_added(op, monkeypatch):
    monkeypatch.setattr(prepared, "MAX_PREPARED_CALLS", 2)

    def work(dtype):
        for size in range(40):
            y = execute("scaled", np.ones(size, dtype), 1, times=size)
            assert (y.dtype, y.tolist()) == (dtype, [2 * size] * size)

    with ThreadPoolExecutor(4) as pool:
        done = pool.map(work, ("int8", "int32", "float32", "float64"))
        for _ in range(3):
            sdops.helper(op)(lambda x, y, times: NotImplemented)
        list(done)


def test_a_helper_added_while_a_call_is_prepared_takes_over(op, monkeypatch):
    write = prepared._write

    def interrupted(*arguments):
        function = write(*arguments)
        monkeypatch.undo()
        sdops.helper(op)(lambda x, y, times: x * 5)
        return function

    monkeypatch.setattr(prepared, "_write", interrupted)
    assert [execute("scaled", 1) for _ in range(2)] == [1, 5]


def test_the_prepared_calls_are_bounded(op, monkeypatch):
    monkeypatch.setattr(prepared, "MAX_PREPARED_CALLS", 3)
    for dtype in ("int8", "int16", "int32", "int64", "float32", "float64"):
        execute("scaled", np.ones(1, dtype))
        assert 0 < len(op.prepared) <= 3


def test_calls_with_many_inputs_share_one_entry():
    @sdops.declare
    def first_of(*arrays: Spec) -> Spec:
        return arrays[0]

    first_of.body(lambda *arrays: arrays[0])
    for count in range(MAX_INPUTS + 1, MAX_INPUTS + 9):
        assert execute("first_of", *range(count, 2 * count)) == count
    assert len(first_of.prepared) == 2  # The other is for dispatch.


def test_a_composite_op_is_traced_once_for_all_sizes(limits):
    traced = []

    @sdops.composite
    def outer_sum(op, x: Spec, y: Spec, axis: Annotated[Spec, Input(group=None, by_value=True)]):
        traced.append(x.dtype)
        op("concat", x, x, axis=1)  # Unused, but it needs a matrix.
        return op("reduce_sum", x * y + 1, axis, keep_dims=True)

    sdops.set_limits(array_bytes=400)
    for size in range(1, 9):
        x, y = np.ones((size, 1)), np.arange(size + 1.0)
        np.testing.assert_array_equal(execute("outer_sum", x, y, 0), [size * (y + 1)])
        if size == 4:
            assert len(traced) == 1
            with pytest.raises(OutOfMemoryError, match=r"^outer_sum: multiply: an array of"):
                execute("outer_sum", np.ones((9, 1)), np.ones(9), 0)
            sdops.set_limits(array_bytes=None)
    assert execute("outer_sum", np.ones((0, 1)), y, 0).tolist() == [[0] * 9]
    assert execute("outer_sum", x, y, 1).shape == (8, 1)
    with pytest.raises(ValueError, match=r"^outer_sum: multiply: shapes .* do not broadcast"):
        execute("outer_sum", np.ones((2, 2)), y, 0)
    with pytest.raises(ValueError, match=r"^outer_sum: concat: "):
        execute("outer_sum", y, y, 0)


def test_a_composite_op_that_depends_on_sizes_is_traced_for_each():
    @sdops.composite
    def times_length(op, x: Spec):
        return x * x.shape[0]

    @sdops.composite
    def count_parts(op, x: Spec):
        return x * len(op("unstack", x))

    @sdops.composite
    def ones_of_shape(op, x: Spec):
        return op("fill", op("shape_of", x), 1)

    for size in (2, 3, 4):
        x = np.ones(size)
        assert execute("times_length", x)[0] == execute("count_parts", x)[0] == size
        assert execute("ones_of_shape", x).tolist() == [1] * size


def test_a_list_is_uint64_only_if_int64_cannot_hold_it():
    for given, dtype in [
        ([1, 2**64 - 1], "uint64"),
        ([1, 2**63 - 1], "int64"),
        ([True, 2**63], "uint64"),
        ([True, 2], "int64"),
        ([[1], [2**63]], "uint64"),
    ]:
        result = sdops.execute("identity", given)
        assert (result.tolist(), result.dtype) == (given, dtype)
    with pytest.raises(sdops.SdopsError, match="does not fit uint64"):
        sdops.execute("identity", [-1, 2**63])
