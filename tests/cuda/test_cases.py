"""The op-level cases on cuda: kernels for the headline ops, and portable bodies for the rest.

The emulator builds each of CuPy's kernels for each dtype, which takes most of the time here. So an
op runs in its main dtype and in bfloat16, for which CuPy has the most gaps, and the ops of a family
take turns at the other dtypes. The first tier has one op of each family. On a GPU, or with
SDOPS_TEST_ALL_DTYPES=1, every op runs in every dtype.
"""

import contextlib
import os
from collections import defaultdict

import numpy as np
import pytest

import sdops
from sdops.core import gpu
from sdops.core.arrays import overlaps
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.cuda.emulator import MissingLibraryError
from tests.cuda.emulator.installing import why_no_gpu
from tests.cuda.missing_libraries import NEED_A_LIBRARY, as_far_as_emulated
from tests.cuda.support import assert_platforms_agree, on_cpu, on_cuda
from tests.ops.case import Call
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, assert_same, main_dtype, samples

FAMILIES = defaultdict(list)
for member in ALL_CASES:
    FAMILIES[find_op(member.op).family].append(member)


def tier(case, dtype):
    """Returns the marks of a test of this op in this dtype."""
    is_sampled = case is FAMILIES[find_op(case.op).family][0] and dtype == main_dtype(case)
    return () if is_sampled else pytest.mark.slow


def cases_and_dtypes():
    """Yields each op with each of the dtypes that it runs in."""
    runs_all = os.environ.get("SDOPS_TEST_ALL_DTYPES") == "1" or not why_no_gpu()
    for cases in FAMILIES.values():
        names = dict.fromkeys(name for case in cases for name in case.dtype_names())
        for turn, dtype in enumerate(names):
            able = [case for case in cases if dtype in case.dtype_names()]
            for case in able:
                has_turn = case is able[turn % len(able)]
                if runs_all or has_turn or dtype in (main_dtype(case), "bfloat16"):
                    yield pytest.param(
                        case, dtype, id=f"{case.op}-{dtype}", marks=tier(case, dtype)
                    )


def each(cases):
    values = [pytest.param(x, id=x.op, marks=tier(x, main_dtype(x))) for x in cases]
    return pytest.mark.parametrize("case", values)


each_case = each(ALL_CASES)
with_kernels = each([case for case in ALL_CASES if find_op(case.op).portable is None])


def reporting_the_host(case):
    """Nothing else may warn, so no other op leaves the device."""
    portable = find_op(case.op).portable
    if portable is None or not portable.on_host:
        return contextlib.nullcontext()
    return pytest.warns(RuntimeWarning, match=f"{case.op} ran on the host")


@pytest.mark.parametrize(("case", "dtype"), list(cases_and_dtypes()))
def test_values_match_the_reference(cupy, case, dtype, internal_errors):
    for call in samples(case, dtype):
        with about(call), as_far_as_emulated(case.op, internal_errors):
            with reporting_the_host(case):
                got = on_cuda(case.op, *call.inputs, **call.arguments)
            with np.errstate(all="ignore"):
                want = unpack(case.reference(*call.inputs, **call.arguments))
            # A GPU's elementary functions and sums round differently, but its samplers may not.
            exact = why_no_gpu() or find_op(case.op).portable is None
            assert_same(got, want, case.tolerance if exact else 4 * max(case.tolerance, 1))
            if find_op(case.op).family in ("random", "dropout") and not find_op(case.op).stateful:
                assert_platforms_agree(case.op, *call.inputs, **call.arguments)


@pytest.mark.parametrize("op", NEED_A_LIBRARY)
@pytest.mark.slow
def test_each_op_that_is_listed_as_needing_a_library_does(emulator, op, internal_errors):
    """An op that needs one and is not listed fails the test of its values."""
    case = next(case for case in ALL_CASES if case.op == op)
    for call in samples(case, case.dtype_names()[-1]):  # Its widest dtype.
        with contextlib.suppress(sdops.InternalError):
            on_cuda(op, *call.inputs, **call.arguments)
    assert {type(error.__cause__) for error in internal_errors} == {MissingLibraryError}
    internal_errors.clear()


@each_case
def test_errors_are_those_of_the_cpu(cupy, case, internal_errors):
    for call, _ in case.errors:
        with about(call), as_far_as_emulated(case.op, internal_errors):
            with pytest.raises(sdops.SdopsError) as expected:
                on_cpu(case.op, *call.inputs, **call.arguments)
            with pytest.raises(type(expected.value)) as caught:
                on_cuda(case.op, *call.inputs, **call.arguments)
            assert str(caught.value) == str(expected.value)


def spaced(cupy, array):
    """The same values on the device, with every stride doubled."""
    view = cupy.zeros([2 * size for size in array.shape], array.dtype)
    view = view[(..., *[slice(None, None, 2)] * array.ndim)]
    view[...] = gpu.to_gpu(array)
    return view


def shifted(cupy, array):
    """The same values on the device, contiguous but not on a 16-byte boundary."""
    view = cupy.zeros(array.size + 1, array.dtype)[1:].reshape(array.shape)
    view[...] = gpu.to_gpu(array)
    return view


@with_kernels
@pytest.mark.parametrize("lay_out", [spaced, shifted])
def test_any_layout_of_inputs_and_out_gives_the_same_bits(cupy, case, lay_out):
    for call in samples(case):
        with about(call):
            want = on_cuda(case.op, *call.inputs, **call.arguments)
            placed = call.map(lambda x: x if x.dtype.hasobject else lay_out(cupy, x))
            blank = map(np.ones_like, want)
            out = tuple(x if x.dtype.hasobject else lay_out(cupy, x) for x in blank)
            got = unpack(sdops.execute(case.op, *placed.inputs, **placed.arguments, out=out))
            assert list(map(id, got)) == list(map(id, out))
            assert_same([gpu.to_host(array) for array in out], want)
            inputs = [gpu.to_host(array) for array in device_arrays(placed)]
            assert_same(inputs, call.arrays())


def device_arrays(call):
    return [each for each in (*call.inputs, *call.arguments.values()) if gpu.is_on_gpu(each)]


@with_kernels
def test_out_may_be_an_input(cupy, case):
    for call in samples(case):
        want = on_cuda(case.op, *call.inputs, **call.arguments)
        for position, array in enumerate(call.arrays()):
            if (array.shape, array.dtype) == (want[0].shape, want[0].dtype):
                with about(call):
                    placed = call.map(gpu.to_gpu)
                    out = device_arrays(placed)[position], *map(gpu.to_gpu, want[1:])
                    sdops.execute(case.op, *placed.inputs, **placed.arguments, out=out)
                    assert_same([gpu.to_host(each) for each in out], want)


@each_case
@pytest.mark.filterwarnings("ignore:.* ran on the host")
def test_results_share_no_memory_with_the_inputs(cupy, case, internal_errors):
    for call in samples(case):
        with about(call), as_far_as_emulated(case.op, internal_errors):
            placed = Call(*call.inputs, **call.arguments, device="cuda").map(gpu.to_gpu)
            results = unpack(sdops.execute(case.op, *placed.inputs, **placed.arguments))
            for result in filter(gpu.is_on_gpu, results):
                assert not any(overlaps(result, x) for x in device_arrays(placed))
