"""The nodes that gradient rules add run on cuda, and agree with the cpu."""

import numpy as np
import pytest

from tests.cuda.missing_libraries import as_far_as_emulated
from tests.ops.test_cases import about, each, samples
from tests.ops.test_gradients import WITH_RULES, backward_graph, differentiated, is_float, values_of

pytestmark = pytest.mark.slow


@each(WITH_RULES)
@pytest.mark.filterwarnings("ignore:.*(polygamma|sqrtm) ran on the host")
def test_a_rule_gives_what_it_does_on_the_cpu(cupy, case, internal_errors):
    for call in samples(case, "float32"):
        floats = [at for at, value in enumerate(values_of(call)) if is_float(value)]
        graph, outputs, feeds = differentiated(case.op, call, floats, lambda x: None)
        if floats and outputs:
            break
    backward, _ = backward_graph(case.op, call, graph, outputs, floats)
    with about(call), as_far_as_emulated(case.op, internal_errors):
        want, got = (backward.run(feeds, seed=1, device=device) for device in ("cpu", "cuda"))
        for name, expected in want.items():
            np.testing.assert_allclose(got[name].get(), expected, rtol=1e-4, atol=1e-5)
