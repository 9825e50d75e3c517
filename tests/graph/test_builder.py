import numpy as np
import pytest

import sdops
from sdops import SdopsError, Spec
from tests.registry import toy_ops  # noqa: F401


@pytest.fixture
def builder():
    return sdops.GraphBuilder()


def test_tensors_have_names_shapes_and_dtypes(builder):
    x = builder.input("x", (None, 1), "float16")
    total = builder.op("toy_add", x, [1, 2])
    assert (total.shape, total.dtype) == ((None, 2), np.float16)
    tensors = [*builder.op("toy_pair", total), builder.op("toy_add", x, x)]
    assert [each.name for each in tensors] == ["toy_pair", "toy_pair:1", "toy_add_1"]
    graph = builder.build({"total": total, "second": tensors[1]})
    assert graph.inputs == {"x": Spec((None, 1), "float16")}
    assert graph.outputs == dict.fromkeys(["total", "second"], Spec((None, 2), "float16"))


def test_shape_arithmetic_is_worked_out(builder):
    shape = builder.op("toy_add", [1, 2], 1)
    assert builder.op("reshape", builder.input("x", None), shape).shape == (2, 3)


def test_later_changes_to_an_array_or_the_builder_do_not_reach_a_graph(builder):
    sizes = np.array([2, 3])
    constant, passed = builder.constant(sizes), builder.op("identity", sizes)
    graph = builder.build()
    sizes[:] = 1
    assert builder.op("reshape", builder.input("x", None), passed).shape == (2, 3)
    assert (graph.inputs, list(graph.outputs)) == ({}, ["identity"])
    results = graph.run(outputs=[constant.name, passed.name])
    assert [each.tolist() for each in results.values()] == [[2, 3], [2, 3]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: b.op("toy_add", x, [1, 2, 3], name="n"), r"^node 'n' \(toy_add\): shapes"),
        (lambda b, x: b.op("toy_ad", x, x), "did you mean 'toy_add'"),
        (lambda b, x: b.op("concat", [x, x]), "one by one"),
        (lambda b, x: b.op("identity", x, name="x"), "'x' is already in the graph"),
        (lambda b, x: b.op("identity", x, after=["absent"]), "'absent' is not a tensor of this"),
        (lambda b, x: b.op("identity", sdops.GraphBuilder().input("x", ())), "not a tensor of"),
        (lambda b, x: b.input("a:0", ()), "without ':'"),
        (lambda b, x: b.input("y", (-1, 2)), "^input 'y': .* negative size"),
        (lambda b, x: b.constant(300, "int8", name="c"), "^constant 'c': 300 does not fit int8"),
        (lambda b, x: b.build({"": x}), "non-empty string"),
        (lambda b, x: b.build({"y:1": x}), "without ':'"),
    ],
)
def test_a_mistake_is_raised_at_once_and_adds_nothing(builder, mistake, message):
    x = builder.input("x", (2,))
    with pytest.raises(SdopsError, match=message):
        mistake(builder, x)
    assert list(builder.build().outputs) == ["x"]


def test_an_output_cannot_take_the_name_of_another_tensor(builder):
    with pytest.raises(SdopsError, match="'x' is already in the graph"):
        builder.build({"x": builder.op("identity", builder.input("x", ()))})


def test_a_seed_cannot_part_a_node_from_its_stream(builder):
    builder.op("toy_seed", name="forward", seed=7)
    with pytest.raises(SdopsError, match="stream 'forward' need the same seed or none"):
        builder.op("toy_seed", stream="forward")
