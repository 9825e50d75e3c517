import pickle
from typing import Annotated, Literal

import numpy as np
import pytest

import sdops
from sdops import Input, Spec, execute
from tests.registry import toy_ops  # noqa: F401

received = {}


@sdops.declare(
    synonyms=["BindAll"],
    i_args=["count", "dtype", "*axes"],
    t_args=["scale", "y"],
    b_args=["flag"],
    d_args=["dtype"],
)
def bind_all(
    x: Annotated[Spec, Input(("float16", "float32", "float64"))],
    y: Spec | None = None,
    *,
    ids: Annotated[Spec, Input(("int32", "int64"), group=None)] | None = None,
    count: int,
    scale: float = 1.0,
    flag: bool = False,
    mode: Literal["low", "high"] = "low",
    dtype: np.dtype = "float32",
    axes: tuple[int, ...] = (),
) -> Spec:
    """Takes one of everything."""
    return x


@bind_all.body
def _record(x, y, **named):
    received.update(named, x=x.tolist(), y=None if y is None else (y.dtype.name, y.tolist()))
    return x


def bound(*inputs, **arguments):
    execute("bind_all", *inputs, **arguments)
    return dict(received)


def test_defaults_fill_what_is_left_out_or_none():
    assert bound(1.0, None, count=2, scale=None) == {
        "x": 1, "y": None, "ids": None, "count": 2, "scale": 1.0, "flag": False, "mode": "low",
        "dtype": np.float32, "axes": (),
    }  # fmt: skip


def test_positions_names_and_numbers_bind_alike():
    x = np.float16(1)
    named = {"count": 2, "scale": 3, "flag": True, "dtype": "int32", "axes": [4, 5]}
    expected = bound(x, 0.5, **named)
    assert expected["y"] == ("float16", 0.5)
    assert bound(y=0.5, x=x, **named) == expected
    assert bound(x, i_args=[2, 9, 4, 5], t_args=[3, 0.5], b_args=[True]) == expected
    numbers = {"i_args": np.array([2, 0, 4, 5]), "t_args": np.array([3, 0.5]), "b_args": [1]}
    assert bound(x, **numbers, d_args=[np.int32]) == expected


def test_an_input_wins_over_the_number_that_stands_for_it():
    assert bound(1.0, 2.0, count=0, t_args=[1, 9])["y"] == ("float32", 2)


def test_arguments_reach_helpers_as_plain_python():
    got = bound(1.0, count=np.int8(2), scale=np.float16(3), flag=np.True_, axes=np.int64(1))
    values = (got["count"], got["scale"], got["flag"], *got["axes"])
    assert [type(value) for value in values] == [int, float, bool, int]


@pytest.mark.parametrize(
    ("x", "y", "dtype"),
    [
        (1, 2, "int64"),
        (1, [2.5], "float32"),
        (0.5, np.ones(2, np.float16), "float16"),
        (np.ones(2, np.uint8), 1, "uint8"),
        (np.float64(1), 0.1, "float64"),
    ],
)
def test_a_python_number_takes_the_dtype_that_it_meets(x, y, dtype):
    result = execute("toy_add", x, y)
    assert (type(result), result.dtype.name) == (np.ndarray, dtype)
    np.testing.assert_array_equal(result, np.add(x, y))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.float32(1), np.float64(1), "x and y must have one dtype, got float32 and float64"),
        (np.ones(1, np.int32), np.ones(1, np.int64), "got int32 and int64"),
        (np.int32(1), 0.5, "input 'y': 0.5 cannot be held as int32"),
        (np.uint8(1), -1, "input 'y': -1 does not fit uint8"),
    ],
)
def test_nothing_is_silently_promoted(x, y, message):
    with pytest.raises(sdops.SdopsError, match=message):
        execute("toy_add", x, y)


@pytest.mark.parametrize(
    ("inputs", "arguments", "kind", "message"),
    [
        ([], {}, TypeError, "missing input 'x'"),
        ([1], {"count": None}, TypeError, "missing argument 'count'"),
        ([1, 2, 3], {}, TypeError, r"at most 2 inputs \(x, y\), got 3"),
        ([1], {"x": 1}, TypeError, "'x' is given both by position and by name"),
        ([1], {"i_args": [1]}, TypeError, "'count' is given both by name and by number"),
        ([1], {"count": None, "i_args": [1, 5], "d_args": [6]}, TypeError, "float32 and float64"),
        ([1], {"b_args": [1, 0]}, TypeError, r"b_args takes \[flag\], got \[1, 0\]"),
        ([1], {"t_args": 0.5}, TypeError, "t_args must be a list, got 0.5"),
        ([1], {"scael": 1}, TypeError, "unknown argument 'scael'; did you mean 'scale'"),
        ([], {"xs": 1}, TypeError, "unknown argument 'xs'; did you mean 'x'"),
        ([1], {"iargs": [1]}, TypeError, "did you mean 'i_args'"),
        ([1], {"count": 1.0}, TypeError, "argument 'count': expected an integer, got 1.0"),
        ([1], {"count": True}, TypeError, "expected an integer, got True"),
        ([1], {"count": 2**63}, ValueError, "does not fit 64 bits"),
        ([1], {"scale": "1"}, TypeError, "argument 'scale': expected a number, got '1'"),
        ([1], {"flag": "false"}, TypeError, "expected True or False, got 'false'"),
        ([1], {"mode": "mid"}, ValueError, "expected 'low' or 'high', got 'mid'"),
        ([1], {"dtype": 50}, TypeError, "dtype code 50"),
        ([1], {"axes": [1.5]}, TypeError, "argument 'axes': expected an integer, got 1.5"),
        ([np.int8(1)], {}, TypeError, "x must be float16 or float32 or float64, got int8"),
        ([1], {"ids": [0.5]}, TypeError, "ids must be int32 or int64, got float32"),
        ([1], {"device": "cpuu"}, KeyError, "unknown device 'cpuu'; did you mean 'cpu'"),
        ([1], {"device": 0}, TypeError, "device is a name"),
    ],
)
def test_a_wrong_call_names_the_op_and_the_mistake(inputs, arguments, kind, message):
    with pytest.raises(kind, match=f"^bind_all: .*{message}") as caught:
        execute("BindAll", *inputs, **{"count": 1, **arguments})
    assert isinstance(caught.value, sdops.SdopsError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_list_of_arrays_is_not_taken_for_one_variadic_input():
    parts = [np.ones(2), np.ones(2)]
    for inputs, arguments in [([parts], {}), ([], {"arrays": parts})]:
        with pytest.raises(TypeError, match="by position, one by one"):
            execute("concat", *inputs, **arguments)
    assert execute("concat", [np.int64(1), np.int64(2)]).tolist() == [1, 2]


@pytest.mark.parametrize("lookup", [execute, sdops.infer, sdops.describe, sdops.ops.__getattr__])
def test_an_unknown_op_suggests_near_ones(lookup):
    with pytest.raises(KeyError, match=r"^unknown op 'Bind_Al'; did you mean 'bind_all'"):
        lookup("Bind_Al")
