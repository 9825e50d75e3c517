"""The gradients of loops and lists run on the GPU."""

import pytest

from tests.graph import test_loop_gradients as loops


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "reference"),
    [(loops.recurrence, loops._recurrence), (loops.every_list_op, loops._every_list_op)],
)
def test_a_gradient_matches_finite_differences(program, reference, cupy):
    backward = loops.backward_of(program)
    loops.check(backward, reference, (3,), cupy.asnumpy, device="cuda", optimize=False)
