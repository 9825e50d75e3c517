"""With NUMBA_BOUNDSCHECK=1, no kernel reaches outside an array."""

import pytest

from tests.kernels.support import run_python


@pytest.mark.slow
@pytest.mark.parametrize(
    "check", ["overruns_are_caught", "segments", "matrices", "samplers", "further_kernels"]
)
def test_under_bounds_checks(check):
    run_python("-m", "tests.kernels.bounds_checked", check, NUMBA_BOUNDSCHECK=1)


@pytest.mark.slow
def test_compiled_programs_under_bounds_checks():
    files = "tests/executor/test_compiled.py", "tests/executor/test_extreme_values.py"
    chosen = "drawn or share_a_buffer or bad_index or depthwise_conv-float32"
    printed = run_python(
        "-m", "pytest", *files, "-k", chosen, "-p", "no:cacheprovider", NUMBA_BOUNDSCHECK=1
    )
    assert " passed" in printed
