"""A gradient from a user's rule must have its input's shape, which only a run may show."""

import numpy as np
import pytest

import sdops
from sdops import Spec
from sdops.core import shapes

SIX = np.arange(6, dtype=np.float32)


def declare_product(name, rule):
    """Declares an elementwise product with broadcasting, whose gradient is `rule`."""

    @sdops.declare(name)
    def product(x: Spec, y: Spec) -> Spec:
        return Spec(shapes.broadcast(x.shape, y.shape), x.dtype)

    product.body(lambda x, y: x * y)
    product.gradient(rule)


@pytest.fixture(autouse=True, scope="module")
def products():
    declare_product("unsummed_product", lambda op, grad, x, y: (grad * y, grad * x))
    declare_product(
        "oversummed_product", lambda op, grad, x, y: op("reduce_sum", grad * y, keep_dims=True)
    )
    declare_product("transposed_product", lambda op, grad, x, y: op("transpose", grad * y))


def product_graph(name, shape, then=lambda op, product, x: product):
    builder = sdops.GraphBuilder()
    x, y = builder.input("x", shape), builder.input("y", shape)
    return builder.build({"z": then(builder.op, builder.op(name, x, y, name="n"), x)})


def alone(name, shape):
    return product_graph(name, shape)


def with_another_share(name, shape):
    return product_graph(name, shape, lambda op, product, x: op("add", product, x))


def behind_a_rule_that_sums(name, shape):
    builder = sdops.GraphBuilder()
    x, y = builder.input("x", shape), builder.input("y", shape)
    scaled = builder.op("multiply", x, builder.op("ones_as", x))
    return builder.build({"z": builder.op(name, scaled, y, name="n")})


def in_a_branch(name, shape):
    builder = sdops.GraphBuilder()
    x, y = builder.input("x", shape), builder.input("y", shape)
    branches = {"then_branch": alone(name, shape), "else_branch": alone("multiply", shape)}
    is_filled = builder.op("greater", builder.op("size", x), 0)
    return builder.build({"z": builder.op("if_else", is_filled, x, y, **branches)})


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("shape", [(None,), None], ids=["unknown size", "unknown rank"])
@pytest.mark.parametrize("build", [alone, with_another_share, behind_a_rule_that_sums, in_a_branch])
@pytest.mark.parametrize(
    ("name", "x", "message"),
    [
        ("unsummed_product", [2], "the gradient .* has the shape of input 0"),
        ("oversummed_product", SIX, "input 0 has the shape of the gradient"),
    ],
    ids=["too large", "too small"],
)
def test_a_wrong_shape_is_an_error_in_the_run(name, x, message, build, shape, optimize, tmp_path):
    backward = sdops.grad(build(name, shape), wrt="x")
    backward.save(tmp_path / "backward.sdg")
    for graph in (backward, sdops.load(tmp_path / "backward.sdg")):
        with pytest.raises(ValueError, match=rf"node 'n/.*{message}.*\[6\] to \[1\]") as caught:
            graph.run({"x": x, "y": SIX}, optimize=optimize)
        assert name in str(caught.value)
        slope = 4 if build is with_another_share else 3
        assert graph.run({"x": [2], "y": [3]}, optimize=optimize)["grad/x"].tolist() == [slope]


@pytest.mark.parametrize(
    ("name", "x", "y", "message"),
    [
        ("unsummed_product", (6,), (1, 6), r"\[1, 6\] to \[6\]"),
        ("unsummed_product", (), (1,), r"\[1\] to \[\]"),
        ("transposed_product", (2, 3), (), r"\[3, 2\] to \[2, 3\]"),
    ],
)
def test_the_right_number_of_elements_is_not_enough(name, x, y, message):
    backward = sdops.grad(alone(name, None), wrt="x")
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        backward.run({"x": np.ones(x), "y": np.ones(y)})


def test_a_wrong_gradient_that_is_not_fetched_does_no_harm():
    backward = sdops.grad(alone("unsummed_product", None))
    assert backward.run({"x": [2], "y": SIX}, "grad/y")["grad/y"].tolist() == [2] * 6


def test_a_plan_that_knows_the_shapes_has_no_step_for_the_check(monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "symbolic_sizes")  # A user's op would be given None.
    builder = sdops.GraphBuilder()
    x, y = builder.input("x", None), builder.input("y", None)
    product = builder.op("unsummed_product", builder.op("negative", x), y)
    backward = sdops.grad(builder.build(product), wrt="x", upstream="dz")
    profile = backward.profile({"x": SIX, "y": SIX, "dz": SIX}, "grad/x")
    assert profile.results["grad/x"].tolist() == (-SIX * SIX).tolist()
    assert [op for record in profile.records for op in record.ops] == ["multiply", "negative"]


def test_a_checked_gradient_can_be_differentiated_again():
    builder = sdops.GraphBuilder()
    x = builder.input("x", None)
    first = sdops.grad(builder.build(builder.op("unsummed_product", x, builder.op("square", x))))
    second = sdops.grad(first, "grad/x", prefix="second/")
    assert second.run({"x": SIX})["second/x"].tolist() == (6 * SIX).tolist()


def test_a_checked_gradient_runs_on_dask():
    import dask.array as da

    lazy = da.from_array(SIX, 4)
    backward = sdops.grad(alone("unsummed_product", (None,)), wrt="x")
    gradient = sdops.dask.run(backward, {"x": lazy + 1, "y": lazy})["grad/x"]
    assert gradient.compute().tolist() == SIX.tolist()
