"""Strings in a run on the GPU."""

import sdops
from tests.core.test_strings import AWKWARD, assert_strings, check_text_graph, text_graph


def test_strings_stay_on_the_host_in_a_gpu_run(cupy):
    results = check_text_graph(text_graph(200), 200, device="cuda")
    assert isinstance(results["found"], cupy.ndarray)
    assert_strings(sdops.execute("gather", AWKWARD, cupy.asarray([2, 1])), AWKWARD[2:0:-1])
    assert isinstance(sdops.execute("equals", AWKWARD, "", device="cuda"), cupy.ndarray)
