"""The kernel for tree ensembles."""

import numpy as np
import pytest

import sdops
from tests.executor.support import assert_all_compiled, plans_of
from tests.ops.case import Maker
from tests.ops.cases.ml.trees import forest, points, tree_ensemble


@pytest.mark.parametrize(
    ("dtype", "width", "columns", "combine"),
    [
        ("float32", 1, 3, "sum"),
        pytest.param("float64", 3, 3, "min", marks=pytest.mark.slow),
        pytest.param("float32", 23, 24, "max", marks=pytest.mark.slow),
    ],
)
def test_the_same_bits_for_any_batch_and_number_of_threads(dtype, width, columns, combine):
    make, builder = Maker(dtype), sdops.GraphBuilder()
    trees, arguments = (
        forest(make, 11, 40, width, columns),
        {"columns": columns, "combine": combine},
    )
    builder.op("tree_ensemble", builder.input("x", (None, 4), dtype), *trees, **arguments, name="y")
    graph, x = builder.build(), points(make, 300)
    want = tree_ensemble(x, *trees, **arguments)
    for rows in (1, 2, 7, 256, 300):
        profile = graph.profile({"x": x[:rows]})
        assert_all_compiled(profile.records)
        np.testing.assert_array_equal(profile.results["y"], want[:rows], strict=True)
    before = sdops.get_num_threads()
    try:
        for threads in (1, 3):
            sdops.set_num_threads(threads)
            y = graph.run({"x": np.tile(x, (300, 1))})["y"]
            np.testing.assert_array_equal(y, np.tile(want, (300, 1)))
    finally:
        sdops.set_num_threads(before)
    assert len(plans_of(graph)) == 2  # One is for a single row.
