"""A kernel's machine code takes only the arguments that it was compiled for."""

import pickle
import sys
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import pytest

from sdops.helpers.cpu.simd.kernel import Kernel, scratch

SIZE = 12
each_grain = pytest.mark.parametrize("grain", [SIZE, 1], ids=["one thread", "the pool"])


class Pair(NamedTuple):
    first: Any
    second: Any


@Kernel
def copy(work, out, x):
    for unit in work:
        out.part(unit, 1)[0] = x[unit]


@Kernel
def store_last(work, out, values):
    while isinstance(values, tuple):
        values = values[-1]
    out[0] = -1 if values is None else values


@Kernel
def copy_through(work, out, x, buffer):
    for unit in work:
        buffer[0] = x[unit]
        out[unit] = buffer[0]


def misaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype)
    array[:] = values
    return array


def read_only(values):
    values.flags.writeable = False
    return values


UNFIT = {
    "strided": lambda x: np.repeat(x, 2)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "by columns": lambda x: np.asfortranarray(x.reshape(3, 4)),
    "misaligned": misaligned,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "read-only": read_only,
}
INPUTS = UNFIT | {
    "of rank 3": lambda x: x.reshape(2, 3, 2),
    "unpickled": lambda x: pickle.loads(pickle.dumps(x)),
    "int64": lambda x: x.astype(np.int64),
    "float16": lambda x: x.astype(np.float16),
    "bfloat16": lambda x: x.astype(ml_dtypes.bfloat16),
}


@each_grain
@pytest.mark.parametrize("form", INPUTS)
def test_an_input_is_read_in_any_form(form, grain):
    for x in (np.ones(SIZE), INPUTS[form](np.arange(SIZE, dtype=np.float64))):
        out = np.zeros(SIZE)
        copy(SIZE, grain, out, x)
        assert out.tolist() == x.ravel().tolist()


@each_grain
@pytest.mark.parametrize("form", UNFIT)
def test_an_output_that_cannot_be_written_in_place_is_refused(form, grain):
    copy(SIZE, grain, np.zeros(SIZE), np.ones(SIZE))
    out = UNFIT[form](np.zeros(SIZE))
    with pytest.raises(TypeError, match="outputs of copy"):
        copy(SIZE, grain, out, np.ones(SIZE))
    assert not out.any()


def test_numbers_and_tuples_of_different_types_are_told_apart():
    numbers = [-3, 2**63, 2.5, True, False, np.float32(1.5), np.int8(-2), np.uint16(9), np.True_]
    cases = [(each, float(each)) for each in numbers]
    cases += [(None, -1), ((1, 2), 2), ((1, 2, 3), 3), (Pair(1, (0.5,)), 0.5), (Pair(1, None), -1)]
    out = np.zeros(1)
    for given, expected in cases * 2:
        store_last(1, 1, out, given)
        assert out[0] == expected, given


@pytest.mark.parametrize("given", ["text", [1], np.zeros(1, complex), np.zeros(1, object)], ids=str)
def test_other_types_are_refused(given):
    with pytest.raises(TypeError, match="a kernel cannot take"):
        store_last(1, 1, np.zeros(1), given)


@each_grain
def test_calls_leave_the_reference_counts_as_they_were(grain):
    out, x, buffer = np.zeros(SIZE), np.arange(float(SIZE)), scratch(1, np.dtype(float))
    copy_through(SIZE, grain, out, x, buffer)
    before = sys.getrefcount(out), sys.getrefcount(x)
    for _ in range(10):
        copy_through(SIZE, grain, out, x, buffer)
    assert (sys.getrefcount(out), sys.getrefcount(x)) == before
    assert out.tolist() == x.tolist()
