"""Random graphs give what their nodes do, whichever shapes they have seen and on any thread."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sdops import SdopsError
from tests.compiler.random_graphs import RandomGraph
from tests.compiler.support import bits, outcome
from tests.executor.support import run_portable


def assert_agrees(got, graph, feeds):
    want = outcome(run_portable, graph, feeds)
    if isinstance(got, SdopsError):
        assert isinstance(want, SdopsError), got
        if bits(got) != bits(want):  # If two nodes are invalid, either may come first.
            node = str(got).split("'")[1]
            assert bits(got) == bits(outcome(graph.run, feeds, [node], optimize=False))
        return
    assert not isinstance(want, SdopsError), want
    for name, x in want.items():
        if x.dtype.kind != "f":
            np.testing.assert_array_equal(got[name], x, name, strict=True)
            continue
        # Rounding errors pass through several ops, and a difference may cancel all but them.
        bound = 1e-4 * np.abs(x[np.isfinite(x)]).max(initial=1)
        np.testing.assert_allclose(got[name], x, 0, bound, err_msg=name, strict=True)


@pytest.mark.usefixtures("compiling")
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(x, marks=pytest.mark.slow) for x in (*range(3, 16), 139))]
)
def test_a_random_graph_at_a_series_of_shapes(seed):
    source = RandomGraph(seed)
    graph, series = source.build(), source.series()
    results = [outcome(graph.run, feeds) for feeds in series]
    assert not isinstance(results[1], SdopsError)
    for feeds, got in zip(series, results, strict=True):
        try:
            assert_agrees(got, graph, feeds)
        except AssertionError as error:
            error.add_note(f"with the shapes {[x.shape for x in feeds.values()]}")
            raise
    fresh, order = source.build(), [*range(len(series))] * 2
    random.Random(seed).shuffle(order)
    with ThreadPoolExecutor(3) as threads:
        again = threads.map(lambda at: outcome(fresh.run, series[at]), order)
        assert list(map(bits, again)) == [bits(results[at]) for at in order]
