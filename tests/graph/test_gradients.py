"""What `sdops.grad` promises of whole graphs. tests/ops/test_gradients.py checks each rule."""

import numpy as np
import pytest

import sdops
from sdops import Spec

X = np.float32([[1, 2], [3, 4], [5, 6]])


def linear():
    builder = sdops.GraphBuilder()
    x = builder.input("x", (None, 2))
    w, b = builder.variable([[1.0], [-1]], name="w"), builder.constant([0.5], name="b")
    builder.input("unused", (None,))
    product = builder.op("matmul", x, builder.op("read_variable", w), name="product")
    y = builder.op("add", product, b, name="y")
    return builder.build({"loss": builder.op("l2_loss", y)})


def of_x(function, dtype="float32"):
    """The graph of `function(op, x)`, whose output is "y"."""
    builder = sdops.GraphBuilder()
    return builder.build({"y": function(builder.op, builder.input("x", None, dtype))})


def slope(function, x):
    return sdops.grad(of_x(function)).run({"x": x})["grad/x"].tolist()


def lists(results):
    return {name: value.tolist() for name, value in results.items()}


def test_by_default_it_is_for_the_float_inputs_and_variables_that_count():
    backward = sdops.grad(linear())
    assert backward.outputs == {
        "loss": Spec((), "float32"),
        "grad/x": Spec((None, 2), "float32"),
        "grad/w": Spec((2, 1), "float32"),
    }
    assert lists(backward.run({"x": X})) == {
        "loss": 0.375,
        "grad/x": [[-0.5, 0.5]] * 3,
        "grad/w": [[-4.5], [-6]],
    }


def test_constants_and_intermediates_have_gradients_and_the_unrelated_have_zeros():
    backward = sdops.grad(linear(), "loss", ["b", "product", "unused"])
    assert lists(backward.run({"x": X, "unused": [7, 7]})) == {
        "loss": 0.375,
        "grad/b": [-1.5],
        "grad/product": [[-0.5]] * 3,
        "grad/unused": [0, 0],
    }


def test_a_pattern_stands_for_inputs_variables_and_constants():
    assert list(sdops.grad(linear(), wrt="*").outputs) == ["loss", "grad/x", "grad/w", "grad/b"]
    assert list(sdops.grad(linear(), wrt=["y", "[bw]"]).outputs)[1:] == [
        "grad/y",
        "grad/w",
        "grad/b",
    ]


def test_fed_weights_count_and_the_forward_tensors_keep_their_names():
    results = sdops.grad(linear(), wrt="b").run(
        {"x": X, "b": [2], "w": [[0], [0]]}, ["grad/b", "y"]
    )
    assert lists(results) == {"grad/b": [6], "y": [[2]] * 3}


def test_it_starts_from_the_values_that_variables_have_now():
    builder = sdops.GraphBuilder()
    w = builder.variable(1.0, name="w")
    builder.op("assign_variable", w, 3.0, name="set")
    graph = builder.build({"y": builder.op("square", builder.op("read_variable", w))})
    graph.run(outputs="set")
    assert sdops.grad(graph).run()["grad/w"] == 6


def test_outputs_are_summed_or_weighted():
    assert sdops.grad(linear(), "y", "b").run({"x": X})["grad/b"].tolist() == [3]
    assert sdops.grad(linear(), ["y", "loss"], "b").run({"x": X})["grad/b"].tolist() == [1.5]
    weighted = sdops.grad(linear(), "y", "b", upstream="dy")
    assert weighted.inputs["dy"] == Spec((None, 1), "float32")
    assert weighted.run({"x": X, "dy": [[1], [10], [100]]})["grad/b"].tolist() == [111]
    with pytest.raises(ValueError, match=r"cannot broadcast \[2, 1\] to \[3, 1\]"):
        weighted.run({"x": X, "dy": [[1], [10]]})


def test_broadcasting_is_decided_by_each_run():
    builder = sdops.GraphBuilder()
    x, y = builder.input("x", (None,)), builder.input("y", (None,))
    backward = sdops.grad(builder.build(builder.op("multiply", x, y)), wrt=[x])
    assert backward.run({"x": [1], "y": [2, 3]})["grad/x"].tolist() == [5]
    assert backward.run({"x": [1, 1], "y": [2, 3]})["grad/x"].tolist() == [2, 3]


def test_a_tensor_that_is_used_twice_gets_both_shares():
    assert slope(lambda op, x: op("add", op("multiply", x, x), x), [3]) == [7]


def test_stop_gradient_integers_and_booleans_carry_none():
    assert slope(lambda op, x: op("multiply", op("stop_gradient", x), x), [3]) == [3]
    assert slope(lambda op, x: op("to_float32", op("to_int32", x)), [3]) == [0]
    assert slope(lambda op, x: op("select", op("greater", x, 0), x, 0), [-1, 3]) == [0, 1]


def test_every_op_without_a_rule_on_the_path_is_named():
    def path(op, x):
        return op("dawsn", op("spence", op("spence", x), name="second"), name="last")

    message = "no gradient rule for dawsn, at node 'last'; nor for spence, at node '.*' and 1 more"
    with pytest.raises(NotImplementedError, match=message):
        sdops.grad(of_x(path))
    with pytest.raises(NotImplementedError, match="no gradient rule for input 0 of igamma"):
        sdops.grad(of_x(lambda op, x: op("igamma", x, 1)))
    with pytest.raises(NotImplementedError, match="abs of complex numbers"):
        sdops.grad(of_x(lambda op, x: op("abs", op("cast", x, dtype="complex64"))))


@pytest.mark.parametrize(
    "detour",
    [
        lambda op, x: op("stop_gradient", op("dawsn", x)),
        lambda op, x: op("dawsn", op("stop_gradient", x)),
        lambda op, x: op("dawsn", op("identity_n", x, 1.0)[1]),
        lambda op, x: op("to_float32", op("argmax", op("dawsn", x))),
    ],
)
def test_an_op_without_a_rule_does_no_harm_off_the_path(detour):
    assert slope(lambda op, x: op("add", x, detour(op, x)), [3]) == [1]


@pytest.mark.parametrize(
    ("function", "x", "want"),
    [
        (lambda op, x: op("relu", x), [0], [0]),
        (lambda op, x: op("abs", x), [0], [0]),
        (lambda op, x: op("maximum", x, 0), [0], [1]),
        (lambda op, x: op("minimum", 0, x), [0], [0]),
        (lambda op, x: op("clip", x, 0, 1), [0, 1, 2], [1, 1, 0]),
        (lambda op, x: op("reduce_max", x), [2, 2, 1], [0.5, 0.5, 0]),
        (lambda op, x: op("reduce_prod", x), [3, 0, 5], [0, 15, 0]),
        (lambda op, x: op("cumprod", x), [3, 0, 5, 0], [1, 18, 0, 0]),
        (lambda op, x: op("reduce_norm2", x), [0, 0], [0, 0]),
        (lambda op, x: op("pow", x, 0), [0], [0]),
        (lambda op, x: op("pow", 0, x), [2], [0]),
        (
            lambda op, x: op("softmax_cross_entropy_loss_with_logits", x, [1, 0]),
            [2, -np.inf],
            [0, 0],
        ),
        (lambda op, x: op("softmax_ce", x, [9], [0])[1], [[np.nan, 1]], [[0, 0]]),
    ],
)
def test_kinks_ties_and_zeros(function, x, want):
    assert slope(function, x) == want


def dropped(op, x, **arguments):
    return op("dropout", op("dropout", x, keep_prob=0.5, **arguments), keep_prob=0.5)


@pytest.mark.parametrize("arguments", [{}, {"seed": 3}, {"stream": "shared"}])
def test_dropouts_backward_pass_sees_its_mask(arguments, tmp_path):
    graph, ones = of_x(lambda op, x: dropped(op, x, **arguments)), {"x": np.ones(200)}
    sdops.grad(graph).save(tmp_path / "backward.sdg")
    backward = sdops.load(tmp_path / "backward.sdg")
    first, second, seeded = backward.run(ones), backward.run(ones), backward.run(ones, seed=7)
    for results in (first, second, seeded):
        assert results["grad/x"].tolist() == results["y"].tolist()
    assert first["y"].tolist() != second["y"].tolist()
    assert seeded["y"].tolist() == graph.run(ones, seed=7)["y"].tolist()
    assert backward.run(ones, "grad/x", seed=7)["grad/x"].tolist() == seeded["y"].tolist()


def test_the_backward_pass_takes_the_branch_and_the_masks_of_the_forward_one(tmp_path):
    builder = sdops.GraphBuilder()
    training, x = builder.input("training", (), bool), builder.input("x", (None,))
    branches = {"then_branch": of_x(dropped), "else_branch": of_x(lambda op, x: op("square", x))}
    graph = builder.build({"y": builder.op("if_else", training, x, **branches)})
    sdops.grad(graph).save(tmp_path / "backward.sdg")
    backward = sdops.load(tmp_path / "backward.sdg")
    assert backward.run({"training": False, "x": [3]})["grad/x"].tolist() == [6]
    feeds = {"training": True, "x": np.ones(200)}
    for results in (backward.run(feeds), backward.run(feeds, seed=7)):
        assert results["grad/x"].tolist() == results["y"].tolist()
    assert results["y"].tolist() == graph.run(feeds, seed=7)["y"].tolist()


def test_a_case_passes_gradients_to_the_operands_of_the_chosen_branch():
    def branch(body):
        builder = sdops.GraphBuilder()
        a, w = builder.input("a", ()), builder.input("w", (), kind="variable")
        return builder.build({"z": body(builder.op, a, w)})

    branches = [
        branch(lambda op, a, w: a),
        branch(lambda op, a, w: op("multiply", a, op("read_variable", w))),
    ]
    builder = sdops.GraphBuilder()
    inputs = (
        builder.input("i", (), "int32"),
        builder.input("a", ()),
        builder.variable(5.0, name="w"),
    )
    backward = sdops.grad(builder.build({"y": builder.op("case", *inputs, branches=branches)}))
    assert lists(backward.run({"i": 0, "a": 2})) == {"y": 2, "grad/a": 1, "grad/w": 0}
    assert lists(backward.run({"i": 1, "a": 2})) == {"y": 10, "grad/a": 5, "grad/w": 2}


def test_a_gradient_can_be_differentiated_again():
    first = sdops.grad(of_x(lambda op, x: op("reduce_mean", op("multiply", op("square", x), x))))
    with pytest.raises(ValueError, match="'grad/x' is already in the graph; give another prefix"):
        sdops.grad(first, "grad/x")
    second = sdops.grad(first, "grad/x", prefix="second/")
    assert second.run({"x": [1, 2]})["second/x"].tolist() == [3, 6]


def test_a_long_chain_needs_no_recursion():
    def chain(op, x):
        for _ in range(1501):
            x = op("negative", x)
        return x

    assert slope(chain, [1]) == [-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"output": "los"}, "unknown tensor 'los'; did you mean 'loss'"),
        ({"wrt": ["W"]}, "did you mean 'w'"),
        ({"wrt": ["z*"]}, "unknown tensor"),
        ({"wrt": []}, "wrt is a name or a list of names"),
        ({"wrt": [3]}, "wrt is a name or a list of names"),
        ({"output": "y:3"}, "does not compute 'y:3'"),
        ({"upstream": "x"}, "the name 'x' is already in the graph"),
        ({"upstream": ["a", "c"]}, "a name for each of 1 outputs"),
        ({"prefix": None}, "prefix is a string"),
    ],
)
def test_bad_names(arguments, message):
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.grad(linear(), **arguments)


def test_what_cannot_be_differentiated():
    builder = sdops.GraphBuilder()
    count = builder.input("count", (), "int32")
    graph = builder.build({"y": builder.op("to_float32", count), "n": count})
    for arguments, message in [
        ((), r"name the output to differentiate; the graph has \['y', 'n'\]"),
        (("n",), "output 'n' must be an array of floats, got int32"),
        (("y", "count"), "wrt 'count' must be an array of floats"),
        (("y",), "depends on no float input or variable"),
    ]:
        with pytest.raises(sdops.SdopsError, match=message):
            sdops.grad(graph, *arguments)
    with pytest.raises(TypeError, match="grad takes a Graph, got GraphBuilder"):
        sdops.grad(builder)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda op, grad, x: op("to_double", grad), "one dtype, got float32 and float64"),
        (lambda op, grad, x: op("reduce_sum", grad), r"must match, got \[2\] and \[\]"),
        (lambda op, grad, x: (grad, grad), "2 gradients for 1 inputs"),
        (lambda op, grad, x: 1.0, "a rule gives tensors"),
        (lambda op, grad, x: grad if x == 0 else -grad, "choose with the op select"),
    ],
)
def test_a_wrong_rule_is_reported_at_its_node(rule, message):
    @sdops.declare
    def wrongly_ruled(x: Spec) -> Spec:
        return x

    wrongly_ruled.gradient(rule)
    builder = sdops.GraphBuilder()
    graph = builder.build(builder.op("wrongly_ruled", builder.input("x", (2,)), name="n"))
    with pytest.raises(sdops.SdopsError, match=rf"node 'n' \(wrongly_ruled\): .*{message}"):
        sdops.grad(graph)
