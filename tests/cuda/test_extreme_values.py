"""Every op gives the CPU's results and errors on cuda, with extreme values in its samples.

The ops and dtypes are those of test_cases.py, so that the two files share most of their kernels.
"""

import numpy as np
import pytest

import sdops
from sdops.core.errors import InternalError
from sdops.core.limits import LIMITS
from sdops.registry.catalog import find_op
from tests.cuda.extremes import differences, extreme_calls
from tests.cuda.missing_libraries import as_far_as_emulated
from tests.cuda.support import on_cpu, on_cuda
from tests.cuda.test_cases import cases_and_dtypes
from tests.ops.test_cases import about

# Two calls of a stateful op need not agree.
SWEPT = [each for each in cases_and_dtypes() if not find_op(each.values[0].op).stateful]


def outcome(run, op, call):
    """Returns the op's results, or the type and message of its error."""
    try:
        return run(op, *call.inputs, **call.arguments)
    except InternalError:
        raise
    except sdops.SdopsError as error:
        return f"{type(error).__name__}: {error}"


def examples(call, got, want, wrong):
    """Returns a line for each of the first wrong elements, with the inputs at the same place."""
    inputs = [array for array in call.arrays() if array.shape == want.shape]
    lines = [
        f"{list(at)}, inputs {[x[at].item() for x in inputs]}: cuda {got[at]}, CPU {want[at]}"
        for at in map(tuple, np.argwhere(wrong)[:8].tolist())
    ]
    return "\n".join([f"{wrong.sum()} of {wrong.size} elements differ", *lines])


@pytest.mark.parametrize(("case", "dtype"), SWEPT)
@pytest.mark.filterwarnings("ignore:.* ran on the host")
def test_cuda_agrees_with_the_cpu(cupy, case, dtype, monkeypatch, internal_errors):
    monkeypatch.setattr(LIMITS, "array_bytes", 2**24)  # A planted integer may be a size.
    for call in extreme_calls(case, dtype):
        with about(call), as_far_as_emulated(case.op, internal_errors):
            expected, found = (outcome(run, case.op, call) for run in (on_cpu, on_cuda))
            if isinstance(expected, str) or isinstance(found, str):
                assert found == expected
                continue
            for got, want in zip(found, expected, strict=True):
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                with np.errstate(all="ignore"):
                    wrong = np.asarray(differences(case, call, got, want))
                if wrong.any():
                    pytest.fail(f"{examples(call, got, want, wrong)}\nin {call}")
