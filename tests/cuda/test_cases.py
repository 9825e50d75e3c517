"""The op-level cases on cuda: kernels for the headline ops, and portable bodies for the rest."""

import contextlib

import numpy as np
import pytest

import sdops
from sdops.core import gpu
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.cuda.support import assert_platforms_agree, on_cpu, on_cuda
from tests.ops.case import Call
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, assert_same, each, each_case, each_dtype, samples

with_kernels = each([case for case in ALL_CASES if find_op(case.op).portable is None])


def reporting_the_host(case):
    """Nothing else may warn, so no other op leaves the device."""
    portable = find_op(case.op).portable
    if portable is None or not portable.on_host:
        return contextlib.nullcontext()
    return pytest.warns(RuntimeWarning, match=f"{case.op} ran on the host")


@each_dtype
def test_values_match_the_reference(cupy, case, dtype):
    for call in samples(case, dtype):
        with about(call):
            with reporting_the_host(case):
                got = on_cuda(case.op, *call.inputs, **call.arguments)
            with np.errstate(all="ignore"):
                want = unpack(case.reference(*call.inputs, **call.arguments))
            # A GPU's elementary functions and sums round differently, but its samplers may not.
            exact = cupy.ndarray.__name__ == "DeviceArray" or find_op(case.op).portable is None
            assert_same(got, want, case.tolerance if exact else 4 * max(case.tolerance, 1))
            if find_op(case.op).family in ("random", "dropout") and not find_op(case.op).stateful:
                assert_platforms_agree(case.op, *call.inputs, **call.arguments)


@each_case
def test_errors_are_those_of_the_cpu(cupy, case):
    for call, _ in case.errors:
        with about(call):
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
            placed = call.map(lambda array: lay_out(cupy, array))
            out = tuple(lay_out(cupy, np.ones_like(result)) for result in want)
            got = unpack(sdops.execute(case.op, *placed.inputs, **placed.arguments, out=out))
            assert list(map(id, got)) == list(map(id, out))
            assert_same([array.get() for array in out], want)
            inputs = [array.get() for array in device_arrays(placed)]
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
                    assert_same([each.get() for each in out], want)


@each_case
@pytest.mark.filterwarnings("ignore:.* ran on the host")
def test_results_share_no_memory_with_the_inputs(cupy, case):
    for call in samples(case):
        with about(call):
            placed = Call(*call.inputs, **call.arguments, device="cuda").map(gpu.to_gpu)
            results = unpack(sdops.execute(case.op, *placed.inputs, **placed.arguments))
            for result in filter(gpu.is_on_gpu, results):
                assert not any(cupy.shares_memory(result, each) for each in device_arrays(placed))
