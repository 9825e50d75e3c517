"""How every entry point reads a numbered call. Each op's own form is in its case record."""

import dask.array as da
import numpy as np
import pytest

import sdops
from sdops.registry.catalog import find_op
from sdops.registry.numbered import UNUSED

X = np.arange(6, dtype=np.float32).reshape(3, 2)
ROWS = np.array([True, False, True])


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("float32", "float64", "float32"),
        ("float64", "float16", "float64"),
        ("int32", "float16", "float16"),
        ("int32", "int64", "int32"),
    ],
)
def test_mixed_dtypes_take_that_of_the_first_float_or_else_of_the_first_input(
    first, second, result
):
    x, y = X.astype(first), X.astype(second)
    assert_same(sdops.execute("add", x, y, i_args=[]), (X + X).astype(result))
    with pytest.raises(sdops.SdopsError, match="must have one dtype"):
        sdops.execute("add", x, y)


def test_a_python_number_takes_the_dtype_of_the_array_that_it_meets():
    assert_same(sdops.execute("add", np.zeros(1), 0.1, i_args=[]), np.array([0.1]))
    assert_same(sdops.execute("add", 1, np.zeros(1, "int8"), i_args=[]), np.ones(1, "int8"))
    assert_same(sdops.execute("add", np.ones(1, int), 0.5, i_args=[]), np.float32([1.5]))
    with pytest.raises(sdops.SdopsError, match="300 does not fit int8"):
        sdops.execute("add", np.zeros(1, "int8"), 300, i_args=[])


def test_floats_serve_as_indices_and_shapes_but_not_as_bits():
    assert_same(sdops.execute("gather", X, np.float32([2, 0]), i_args=[]), X[[2, 0]])
    assert sdops.execute("broadcast_to", X, [2.0, 3.0, 2.0], i_args=[]).shape == (2, 3, 2)
    with pytest.raises(sdops.SdopsError, match="got float32"):
        sdops.execute("bitwise_and", X, X, i_args=[])


def test_a_list_that_is_none_is_not_given():
    with pytest.raises(sdops.SdopsError, match="must have one dtype"):
        sdops.execute("add", X, X.astype(float), i_args=None)


def test_surplus_numbers_are_ignored_unless_libnd4j_lacks_the_op():
    assert_same(sdops.execute("add", X, X, t_args=[3]), X + X)
    with pytest.raises(sdops.SdopsError, match=r"t_args takes \[\]"):
        sdops.execute("change_precision", X, dtype="float64", t_args=[3])


def test_names_and_numbers_mix_but_may_not_overlap():
    got = sdops.execute("reduce_sum", x=X, i_args=[0], keep_dims=True)
    assert_same(got, X.sum(0, keepdims=True))
    with pytest.raises(sdops.SdopsError, match="both by name and by number"):
        sdops.execute("reduce_sum", X, b_args=[False], keep_dims=True)
    with pytest.raises(sdops.SdopsError, match="unknown argument 'colour'"):
        sdops.execute("select", ROWS, X, -X, i_args=[], colour=1)
    with pytest.raises(sdops.SdopsError, match="missing input 'y'"):
        sdops.execute("select", ROWS, X, i_args=[])


def test_out_receives_the_result():
    out = np.empty_like(X)
    assert sdops.ops.select(ROWS.astype(int), X, y=-X, i_args=[], out=out) is out
    assert_same(out, np.where(ROWS[:, None], X, -X))


def test_a_graph_with_unknown_sizes_holds_named_calls_and_has_their_gradient():
    builder = sdops.GraphBuilder()
    rows, x = builder.input("rows", [None], "int32"), builder.input("x", [None, 2])
    y = builder.op("select", rows, x, -x, i_args=[], name="y")
    results = sdops.grad(builder.build(y)).run({"rows": [1, 0, 1], "x": X})
    assert_same(results["y"], np.where(ROWS[:, None], X, -X))
    assert results["grad/x"].tolist() == [[1, 1], [-1, -1], [1, 1]]


@pytest.mark.parametrize("name", [None, "strided_slice"])
def test_a_translations_earlier_nodes_leave_the_name_to_its_last(name):
    builder = sdops.GraphBuilder()
    y = builder.op("biasadd", builder.input("x", [2]), [1, 2], i_args=[], name=name)
    assert y.name == (name or "biasadd")
    assert builder.build(y).run({"x": [3, 4]})[y.name].tolist() == [4, 6]


def test_dask_reads_a_numbered_call_too():
    lazy = sdops.dask.execute("add", da.from_array(X, 2), X.astype(float), i_args=[])
    assert_same(lazy.compute(), X + X)


def test_every_translation_takes_the_names_in_its_layout():
    for op in map(find_op, sdops.list_ops()):
        own = {x.name for x in (*op.op_def.inputs, *op.op_def.arguments)}
        for translation in op.translations:
            assert set(translation.names) <= {op.name, *op.op_def.synonyms}
            slots = {x.removeprefix("*") for each in translation.layout.values() for x in each}
            assert slots <= {*translation.signature.parameters, *own, UNUSED}, op.name
