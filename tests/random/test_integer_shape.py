"""An integer n as a sampler's shape means [n], as it does for NumPy's `size`."""

import numpy as np
import pytest

import sdops
from sdops import Spec

PHILOX = np.uint64([1]), np.uint64([2, 3])
# For each sampler, the inputs that follow `shape`.
PARAMETERS = {
    "keyed_gamma": ([7], np.float32([1, 2, 3, 4, 5])),
    "keyed_poisson": ([7], 3.0),
    "philox_bits": PHILOX,
    "philox_integers": (*PHILOX, 0, 100),
    "philox_normal": PHILOX,
    "philox_uniform": PHILOX,
    "random_bernoulli": (),
    "random_beta": (2.0, 3.0),
    "random_binomial": ([10, 100], 0.5),
    "random_dirichlet": ([1.0, 2.0],),
    "random_exponential": (),
    "random_gamma": ([1.0, 2.0],),
    "random_log_gamma": (2.0,),
    "random_multinomial_counts": (10, [0.5, 0.5]),
    "random_negative_binomial": (2.0, 0.5),
    "random_normal": (),
    "random_poisson": (3.0,),
    "random_truncated_normal": (),
    "randomuniform": (),
}
SEEDED = [op for op in PARAMETERS if op.startswith("random")]


def draw(call, op, shape, **options):
    return call(op, shape, *PARAMETERS[op], **({"seed": 7} if op in SEEDED else {}), **options)


def assert_draws_five(got, op):
    np.testing.assert_array_equal(got, draw(sdops.execute, op, [5]), strict=True)


def test_every_sampler_with_a_shape_is_listed():
    found = [
        op.name
        for op in map(sdops.describe, sdops.list_ops())
        if op.family in ("random", "sampling", "philox", "counts")
        and any(each.name == "shape" for each in op.inputs)
    ]
    assert found == list(PARAMETERS)


@pytest.mark.parametrize("op", PARAMETERS)
def test_by_name_and_in_infer(op):
    for size in (5, np.uint8(5), np.array(5, np.int32)):
        assert_draws_five(draw(sdops.execute, op, size), op)
    assert draw(sdops.infer, op, 5) == draw(sdops.infer, op, [5])
    assert draw(sdops.infer, op, Spec((), "int32")) == draw(sdops.infer, op, Spec((1,), "int32"))
    with pytest.raises(ValueError, match=r"shape has a negative size: \[-1\]"):
        draw(sdops.execute, op, -1)


@pytest.mark.parametrize("op", PARAMETERS)
def test_in_a_graph(op):
    builder = sdops.GraphBuilder()
    sizes = 5, builder.input("scalar", (), "int32"), builder.input("any_rank", None, "int32")
    graph = builder.build([draw(builder.op, op, size) for size in sizes])
    for result in graph.run({"scalar": 5, "any_rank": 5}).values():
        assert_draws_five(result, op)


@pytest.mark.parametrize("op", SEEDED)
def test_on_dask(op):
    assert_draws_five(draw(sdops.dask.execute, op, 5, chunks=2).compute(), op)
