"""The streams of requests change shape, as the benchmark says they do."""

import pytest

from benchmarks.graphs.stream_table import STREAMS


@pytest.mark.parametrize(
    "name", [x for x in STREAMS if x not in ("mlp", "lenet") and not x.endswith("-batch")]
)
def test_no_request_repeats_a_shape(name):
    warm_up, timed = STREAMS[name].requests()
    shapes = [tuple(each.shape for each in feeds.values()) for feeds in warm_up + timed]
    assert len(set(shapes)) == len(shapes)
