"""A user's op is split along the axes that are not in its `core_axes`."""

import dask.array as da
import numpy as np
import pytest

import sdops
from sdops import Spec
from sdops.registry import catalog

X = np.arange(60.0).reshape(3, 4, 5)


@pytest.fixture(autouse=True)
def no_user_ops(monkeypatch):
    monkeypatch.setattr(catalog, "_user_ops", {})


def declare_running_total(**options):
    @sdops.declare(**options)
    def running_total(x: Spec, *, axis: int | None = None, seed: int | None = None) -> Spec:
        return x

    sdops.helper(running_total)(lambda x, *, axis, seed: np.cumsum(x, axis))


def test_an_elementwise_composite_is_split_along_every_axis_and_broadcasts():
    @sdops.composite(core_axes=[])
    def scaled_gap(op, x: Spec, y: Spec, *, scale: float):
        return (x - y) * scale

    lazy = sdops.dask.execute("scaled_gap", da.from_array(X, 2), X[0, :, :1], scale=3)
    assert lazy.numblocks == (2, 2, 3)
    np.testing.assert_array_equal(lazy.compute(), (X - X[0, :, :1]) * 3, strict=True)


@pytest.mark.parametrize(("axis", "blocks"), [(0, (1, 2, 3)), (-1, (2, 2, 1))])
def test_an_argument_names_the_core_axis(axis, blocks):
    declare_running_total(core_axes=["axis"])
    lazy = sdops.dask.execute("running_total", da.from_array(X, 2), axis=axis)
    assert lazy.numblocks == blocks
    np.testing.assert_array_equal(lazy.compute(), np.cumsum(X, axis), strict=True)


def test_outputs_may_lose_the_last_core_axes_or_gain_axes_at_the_end():
    @sdops.declare(outputs=["total", "outer"], core_axes=[-1])
    def moments(x: Spec) -> tuple[Spec, Spec]:
        return Spec(x.shape[:-1], x.dtype), Spec((*x.shape, x.shape[-1]), x.dtype)

    sdops.helper(moments)(lambda x: (x.sum(-1), x[..., None] * x[..., None, :]))
    x = da.from_array(X, (2, 2, 5))
    for lazy, rows in (x, X), (x[da.arange(3, chunks=2) != 1], X[[0, 2]]):  # Of unknown sizes.
        total, outer = da.compute(*sdops.dask.execute("moments", lazy))
        np.testing.assert_array_equal(total, rows.sum(-1), strict=True)
        np.testing.assert_array_equal(outer, np.einsum("abi,abj->abij", rows, rows), strict=True)


@pytest.mark.parametrize("core_axes", [[], [0]])
def test_an_output_that_does_not_keep_the_batch_axes_is_refused(core_axes):
    @sdops.composite(core_axes=core_axes)
    def first_row(op, x: Spec):
        return x[0]

    with pytest.raises(sdops.SdopsError, match=r"^first_row: cannot be split .* does not keep"):
        sdops.dask.execute("first_row", np.ones((4, 4)), chunks=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "unless it is declared with core_axes"), ({"core_axes": ["axis"]}, "axis is None")],
)
def test_a_call_that_cannot_be_split_says_why(options, message):
    declare_running_total(**options)
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.dask.execute("running_total", X, chunks=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"core_axes": -1}, "must be a list of axes, got -1"),
        ({"core_axes": "axis"}, "must be a list of axes, got 'axis'"),
        ({"core_axes": ["x"]}, "an int argument's name, got 'x'"),
        ({"core_axes": [1.0]}, "an int argument's name, got 1.0"),
        ({"core_axes": [], "random": True}, "a random op cannot be split"),
        ({"core_axes": [], "stateful": True}, "a stateful op cannot be split"),
        ({"core_axes": [], "data_dependent": True}, "a data_dependent op cannot be split"),
    ],
)
def test_a_bad_declaration_is_refused(options, message):
    with pytest.raises(sdops.SdopsError, match=message):
        declare_running_total(**options)
    assert "running_total" not in sdops.list_ops()


def test_an_op_that_is_declared_again_does_not_share_the_old_results():
    def lazy_product(factor):
        @sdops.composite(core_axes=[])
        def times(op, x: Spec):
            return x * factor

        return sdops.dask.execute("times", X, chunks=2)

    assert lazy_product(2).name != lazy_product(3).name
