"""The list ops on cuda."""

import pytest

import sdops
from tests.ops.test_lists import RESULTS, assert_same


def on_host(value):
    if isinstance(value, list | tuple):
        return type(value)(map(on_host, value))
    return None if value is None else value.get()


@pytest.mark.parametrize(("op", "call", "expected"), RESULTS, ids=[op for op, *_ in RESULTS])
def test_results(cupy, op, call, expected):
    result = sdops.execute(op, *call.inputs, **call.arguments, device="cuda")
    assert_same(on_host(result), expected)
