"""Every op gives the CPU's results and errors on cuda, with extreme values in its samples.

Each kernel of CuPy's has to be built for each dtype, so an op runs in its main dtype, and the ops
of a family take turns at the other dtypes. SDOPS_TEST_ALL_DTYPES=1 runs every op in all of them.
"""

import os
from collections import defaultdict

import numpy as np
import pytest

import sdops
from sdops.core.errors import InternalError
from sdops.core.limits import LIMITS
from sdops.registry.catalog import find_op
from tests.cuda.extremes import differences, extreme_calls
from tests.cuda.support import on_cpu, on_cuda
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, main_dtype


def swept():
    """Yields the parameters of the sweep. The first tier has one op of each family."""
    families = defaultdict(list)
    for case in ALL_CASES:
        if not find_op(case.op).stateful:  # Two calls of such an op need not agree.
            families[find_op(case.op).family].append(case)
    for family, cases in families.items():
        takers = defaultdict(list)
        for case in cases:
            for dtype in case.dtype_names():
                takers[dtype].append(case)
        for turn, (dtype, able) in enumerate(takers.items()):
            for case in able:
                is_main, has_turn = dtype == main_dtype(case), case is able[turn % len(able)]
                if is_main or has_turn or os.environ.get("SDOPS_TEST_ALL_DTYPES") == "1":
                    marks = () if is_main and case is cases[0] else pytest.mark.slow
                    yield pytest.param(case, dtype, id=f"{family}-{case.op}-{dtype}", marks=marks)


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


@pytest.mark.parametrize(("case", "dtype"), list(swept()))
@pytest.mark.filterwarnings("ignore:.* ran on the host")
def test_cuda_agrees_with_the_cpu(cupy, case, dtype, monkeypatch):
    monkeypatch.setattr(LIMITS, "array_bytes", 2**24)  # A planted integer may be a size.
    for call in extreme_calls(case, dtype):
        with about(call):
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
