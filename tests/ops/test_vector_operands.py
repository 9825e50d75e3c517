"""`matmul` and the solvers take vectors as NumPy does. Their records check values and gradients."""

import itertools

import numpy as np
import pytest

import sdops
from sdops import Spec
from sdops.helpers.cpu import workload
from sdops.registry.catalog import find_op

RNG = np.random.default_rng(0)
# Every size is the same, so that a wrong axis gives wrong numbers and not an error.
OPERANDS = [RNG.normal(size=(3,) * rank) for rank in (1, 2, 3)]
# If `b` were `a` itself, most of a solution would be nothing but rounding errors.
PAIRS = list(itertools.product(OPERANDS, [RNG.normal(size=each.shape) for each in OPERANDS]))
NUMPY = {"matmul": np.matmul, "solve": np.linalg.solve}
CALLS = [(op, a, b) for op in NUMPY for a, b in PAIRS if op == "matmul" or a.ndim > 1]


def ranks(value):
    return value.ndim if isinstance(value, np.ndarray) else None


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("matmul", (None,), (None,), ()),
        ("matmul", (None,), (5, None, 4), (5, 4)),
        ("matmul", (None, 2, None), (3,), (None, 2)),
        ("matmul", None, (3,), None),
        ("solve", (5, None, None), (3,), (5, 3)),
        ("solve", (3, 3), None, None),
        ("triangular_solve", None, (3,), None),
        ("lstsq", (None, 2), (6,), (2,)),
    ],
)
def test_partly_known_shapes(op, a, b, expected):
    assert sdops.infer(op, Spec(a, "float32"), Spec(b, "float32")).shape == expected


@pytest.mark.parametrize(("op", "a", "b"), CALLS, ids=ranks)
def test_by_name_and_on_dask(op, a, b):
    import dask.array as da

    lazy = sdops.dask.execute(op, da.from_array(a, 2), da.from_array(b, 2))
    for got in (sdops.execute(op, a, b), lazy.compute()):
        np.testing.assert_allclose(got, NUMPY[op](a, b), rtol=1e-12, strict=True)


@pytest.mark.parametrize(("op", "a", "b"), CALLS, ids=ranks)
@pytest.mark.parametrize("unknown", ["a", "b"])
def test_gradients_when_only_one_rank_is_known(op, a, b, unknown):
    builder, feeds = sdops.GraphBuilder(), {"a": a, "b": b}
    inputs = [
        builder.input(n, None if n == unknown else x.shape, x.dtype) for n, x in feeds.items()
    ]
    results = sdops.grad(builder.build(builder.op(op, *inputs))).run(feeds)
    for name, x in feeds.items():
        # The complex-step derivative along one direction.
        direction = np.random.default_rng(1).normal(size=x.shape)
        slope = NUMPY[op](*(feeds | {name: x + 1e-20j * direction}).values()).sum().imag * 1e20
        assert results[f"grad/{name}"].shape == x.shape
        assert np.sum(results[f"grad/{name}"] * direction) == pytest.approx(slope, rel=1e-10)


@pytest.mark.parametrize("shape", [(3,), None])
def test_the_second_derivative_of_a_dot_product(shape):
    builder = sdops.GraphBuilder()
    x = builder.input("x", shape)
    first = sdops.grad(builder.build(builder.op("matmul", x, builder.op("square", x))))
    second = sdops.grad(first, "grad/x", prefix="second/")
    assert second.run({"x": [1, 2, 3]})["second/x"].tolist() == [6, 12, 18]


def test_a_plan_for_matrices_has_no_step_for_the_chance_of_a_vector():
    builder = sdops.GraphBuilder()
    product = builder.op("matmul", builder.input("a", None), builder.input("b", None))
    backward = sdops.grad(builder.build(product), upstream="dy")
    profile = backward.profile(dict.fromkeys(("a", "b", "dy"), OPERANDS[1]))
    assert {op for record in profile.records for op in record.ops} <= {"matmul", "sum_as"}


def test_the_work_of_a_vector_is_that_of_its_row_or_column():
    def work(a, b):
        return workload.work(find_op("matmul"), [a, b], [a @ b])

    vector, matrices = np.ones(64), np.ones((2, 64, 64))
    assert work(vector, matrices) == work(vector[None], matrices)
    assert work(matrices, vector) == work(matrices, vector[:, None])
    assert work(vector, vector) == work(vector[None], vector[:, None])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b"), [((64,), (3, 64, 700)), ((64,), (64, 9000)), ((3, 700, 64), (64,)), ((64,), (64,))]
)
@pytest.mark.parametrize("is_constant", [False, True])
def test_in_a_compiled_graph(a, b, is_constant, monkeypatch):
    monkeypatch.setattr(workload, "WORTH_COMPILING", 0)
    monkeypatch.setattr(workload, "WORTH_STARTING", 0)
    rng, builder = np.random.default_rng(0), sdops.GraphBuilder()
    # Small whole numbers, whose sums are exact in any order.
    x, w = (np.float32(rng.integers(-3, 4, shape)) for shape in (a, b))
    bias = np.float32(rng.integers(-3, 4, (x @ w).shape[-1:]))
    weights = builder.constant(w, name="w") if is_constant else builder.input("w", b)
    product = builder.op("matmul", builder.op("negative", builder.input("x", a)), weights)
    graph = builder.build({"y": builder.op("relu", builder.op("add", product, bias))})
    profile = graph.profile({"x": x} if is_constant else {"x": x, "w": w})
    np.testing.assert_array_equal(profile.results["y"], np.maximum(bias - x @ w, 0), strict=True)
    assert any("staged" in record.helper for record in profile.records)
