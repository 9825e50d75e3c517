"""A bug in sdops is an InternalError with its traceback. Bad input and users' bugs are not."""

import io
import traceback
from dataclasses import replace

import numpy as np
import pytest

import sdops
from sdops import InternalError, SdopsError, Spec
from sdops.compiler import passes
from sdops.core.errors import BadValueFound, InvalidTypeError, InvalidValueError
from sdops.importers.tensorflow.translator import MAPPINGS
from sdops.registry import catalog
from sdops.registry.op import Helper, Revision
from tests.cli.conftest import shell  # noqa: F401
from tests.importers import text

X = np.float32([1, 2])
# What each exception becomes when the user's own code raises it.
USER_CLASSES = {
    TypeError: InvalidTypeError,
    ValueError: InvalidValueError,
    IndexError: InvalidValueError,
    ZeroDivisionError: InvalidValueError,
    KeyError: SdopsError,
    AttributeError: SdopsError,
}
each_exception = pytest.mark.parametrize("kind", USER_CLASSES)


def raising(kind):
    def faulty(*inputs, **arguments):
        raise kind("injected")

    return faulty


def shipped(function):
    function.__module__ = "sdops.injected"
    return function


@pytest.fixture
def inject(monkeypatch):
    """Replaces a part of the op `tanh` with a function that counts as sdops's own."""
    op = catalog.find_op("tanh")
    sdops.execute("tanh", X)  # It reads the signature and loads the helpers.

    def replace_part(part, function):
        helper = Helper(shipped(function))
        values = {"shape_function": function, "helpers": {"cpu": [helper]}}
        if part == "portable":
            monkeypatch.setattr(op, "helpers", {})
        monkeypatch.setattr(op, part, values.get(part, helper))
        Revision.number += 1

    yield replace_part
    Revision.number += 1


@pytest.fixture
def assert_bug(internal_errors):
    """Asserts that a call raises an InternalError, whose cause is of this `kind` if given."""

    def check(call, kind=None, match="a bug in sdops"):
        with pytest.raises(InternalError, match=match) as caught:
            call()
        if kind is not None:
            assert type(caught.value.__cause__) is kind
            assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].name == "faulty"
        internal_errors.clear()

    return check


def graph_of(op, *, fed=True):
    builder = sdops.GraphBuilder()
    return builder.build(
        builder.op(op, builder.input("x", [2]) if fed else np.ones(500, np.float32), name="y")
    )


def onnx_model(op, *inputs, **attributes):
    from onnx import helper

    from tests.onnx_import.support import model_of

    stored = {f"x{at}": np.asarray(each) for at, each in enumerate(inputs) if each is not None}
    names = ["" if each is None else f"x{at}" for at, each in enumerate(inputs)]
    return model_of([helper.make_node(op, names, ["y"], **attributes)], {}, ["y"], stored=stored)


@each_exception
def test_a_bug_in_a_shape_function(kind, inject, assert_bug):
    graph, model = graph_of("tanh"), onnx_model("Tanh", X)
    inject("shape_function", raising(kind))
    assert_bug(lambda: sdops.execute("tanh", X), kind, "^tanh: a bug in sdops")
    assert_bug(lambda: sdops.infer("tanh", Spec(None, "float32")), kind)
    assert_bug(lambda: graph_of("tanh"), kind, "^node 'y'")
    assert_bug(lambda: graph.outputs, kind)
    assert_bug(lambda: graph.run({"x": X}), kind)
    assert_bug(lambda: sdops.load(model), kind)


@each_exception
@pytest.mark.parametrize("part", ["portable", "helpers", "value_check"])
def test_a_bug_in_a_body_helper_or_check(part, kind, inject, assert_bug):
    graph = graph_of("tanh")
    inject(part, raising(kind))
    assert_bug(lambda: sdops.execute("tanh", X), kind)
    assert_bug(lambda: graph.run({"x": X}, optimize=False), kind, "^node 'y'")


def test_folding_does_not_swallow_a_bug_that_a_second_try_would_miss(inject, assert_bug):
    graph, kinds = graph_of("tanh", fed=False), [ValueError]
    inject("portable", lambda x: raising(kinds.pop())() if kinds else x)
    assert_bug(graph.run, ValueError)


@each_exception
def test_a_bug_in_a_pass(kind, monkeypatch, assert_bug):
    rewrite = raising(kind)
    rewrite.__name__ = passes.REWRITES[0].__name__
    monkeypatch.setattr(passes, "REWRITES", (rewrite,))
    assert_bug(lambda: graph_of("tanh").run({"x": X}), kind, "^optimising the graph")


@pytest.mark.parametrize("step", ["endpoint.make_outline", "endpoint.whole_region", "planner.Plan"])
def test_a_bug_in_planning(step, monkeypatch, assert_bug):
    monkeypatch.setattr(f"sdops.executor.{step}", raising(KeyError))
    assert_bug(lambda: graph_of("tanh").run({"x": X}), KeyError)


@each_exception
def test_a_bug_in_a_gradient_rule(kind, inject, assert_bug):
    inject("gradient_rule", raising(kind))
    assert_bug(lambda: sdops.grad(graph_of("tanh")), kind, "^the gradient of node 'y'")


@each_exception
def test_a_bug_in_a_tensorflow_mapping(kind, monkeypatch, assert_bug):
    data = text.binary(text.placeholder("x"), text.node("y", "Tanh", "x"))
    monkeypatch.setitem(MAPPINGS, "Tanh", raising(kind))
    assert_bug(lambda: sdops.load(data), kind, "node 'y'")


@each_exception
def test_a_bug_in_an_onnx_mapping(kind, monkeypatch, assert_bug):
    from sdops.importers import onnx as backend
    from sdops.importers.onnx.table import MAPPINGS

    monkeypatch.setitem(MAPPINGS, "Tanh", MAPPINGS["Tanh"]._replace(mapping=raising(kind)))
    for use in (sdops.load, backend.prepare, backend.is_compatible):
        assert_bug(lambda use=use: use(onnx_model("Tanh", X)), kind, "node 'y'")


@pytest.mark.parametrize(
    ("part", "function", "message"),
    [
        ("shape_function", lambda x: x.shape[0], "gave a int, not a Spec"),
        ("shape_function", lambda x: (x, x), "gave 2 Specs"),
        ("helpers", lambda x: x[:1], r"the helper gave float32\[1\]"),
        ("helpers", lambda x, out: x * 2, "must fill it"),
        ("helpers", raising(BadValueFound), "refused inputs that pass the op's check"),
    ],
)
def test_our_own_function_breaks_its_contract(part, function, message, inject, assert_bug):
    inject(part, function)
    assert_bug(lambda: sdops.execute("tanh", X), match=message)


def test_the_command_line_prints_a_traceback(shell, inject, internal_errors):  # noqa: F811
    assert "Traceback" not in shell.error("exec", "tanh", "[1,[2]]")
    inject("portable", raising(KeyError))
    status, _, error = shell.run("exec", "tanh", "[1.0]")
    assert status == 1
    assert error.startswith("sdops: error: tanh: a bug in sdops raised KeyError")
    assert "in faulty" in error
    internal_errors.clear()


def assert_refused(call, kind, match="injected"):
    with pytest.raises(SdopsError, match=match) as caught:
        call()
    assert type(caught.value) is kind


@each_exception
@pytest.mark.parametrize("part", ["shape_function", "portable", "value_check", "gradient_rule"])
def test_a_users_op_raises_user_errors(part, kind, monkeypatch):
    monkeypatch.setattr(catalog, "_user_ops", {})
    op = sdops.declare("probe")(lambda x: x)
    op.body(lambda x: x)
    graph, faulty = graph_of("probe"), raising(kind)
    setattr(op, part, faulty if part == "shape_function" else Helper(faulty))
    if part == "gradient_rule":
        assert_refused(lambda: sdops.grad(graph), USER_CLASSES[kind])
        return
    assert_refused(lambda: sdops.execute("probe", X), USER_CLASSES[kind])
    assert graph.outputs == {"y": None if part == "shape_function" else Spec([2], "float32")}
    assert_refused(lambda: graph.run({"x": X}), USER_CLASSES[kind])


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: [[1, [2]]], InvalidValueError, "inhomogeneous"),
        (lambda x: x[:1], SdopsError, "the helper gave"),
        (raising(BadValueFound), SdopsError, "refused inputs"),
    ],
)
def test_a_users_helper_breaks_its_contract(function, kind, message, monkeypatch):
    op = catalog.find_op("tanh")
    helper = replace(op.portable, function=function)
    monkeypatch.setattr(op, "helpers", {"cpu": [helper]})
    assert_refused(lambda: sdops.execute("tanh", X), kind, message)


@pytest.mark.parametrize("kind", [IndexError, KeyError])
@pytest.mark.parametrize(
    ("method", "use"),
    [
        ("__array__", lambda x: sdops.execute("tanh", x)),
        ("__array__", lambda x: graph_of("tanh").run({"x": x})),
        ("__dlpack_device__", lambda x: sdops.execute("tanh", x)),
        ("__index__", lambda x: sdops.execute("stack", X, X, axis=x)),
        ("__index__", lambda x: graph_of("tanh").run({"x": X}, seed=x)),
        ("__index__", lambda x: sdops.GraphBuilder().input("x", [x])),
        ("__iter__", lambda x: sdops.execute("ensure_shape", X, shape=x)),
        ("__iter__", lambda x: sdops.execute("concat", X, X, i_args=x)),
        ("__eq__", lambda x: sdops.execute("reduce_sum", X, keep_dims=x)),
        ("read", sdops.load),
    ],
)
def test_a_users_object_raises_user_errors(method, use, kind):
    given = type("Faulty", (), {method: raising(kind)})()
    assert_refused(lambda: use(given), USER_CLASSES[kind])


def test_a_users_file_fails_part_way():
    class Faulty(io.BytesIO):
        def read(self, size):
            return raising(ValueError)() if self.tell() else super().read(size)

    assert_refused(lambda: sdops.load(Faulty(bytes(100))), InvalidValueError)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sdops.execute("layer_norm", X, X, epsilon=10**400), "does not fit float64"),
        (lambda: sdops.execute("stack", X, axis=10**5000), "a huge int does not fit"),
        (lambda: sdops.execute("fill", [0, 2**62, 2**62], 0.0), "too large"),
        (lambda: sdops.execute("stack", np.ones((1,) * 64)), "too many axes"),
        (lambda: sdops.infer("size", Spec([2**40, 2**40], "int8")), "does not fit"),
    ],
)
def test_extreme_values_are_bad_input(call, message):
    assert_refused(call, InvalidValueError, message)


@pytest.mark.parametrize(("name", "size"), [("\udc80", 1), ("x", 2**63)])
def test_a_graph_that_no_file_can_hold(name, size, tmp_path):
    builder = sdops.GraphBuilder()
    graph = builder.build(builder.input(name, [size]))
    assert_refused(lambda: graph.save(tmp_path / "graph.sdg"), InvalidValueError, "^saving")


def test_an_onnx_node_that_breaks_the_specification():
    from onnx import defs

    from sdops.importers.onnx.validation import find_violation

    def violation(op, *inputs, **attributes):
        specs = [None if each is None else Spec.of(np.asarray(each)) for each in inputs]
        return find_violation(defs.get_schema(op), specs, attributes)

    image = np.ones((1, 1, 4, 4), np.float32)
    assert violation("Resize", X, None, X) is None
    assert violation("Conv", image, image, strides=(1, 1), pads=(0, 0, 0, 0)) is None
    assert violation("Resize", X, None, X * 1j) == "input 'scales' cannot be complex64[2]"
    assert violation("Slice", X, 0, [1]) == "input 'starts' must have rank 1, got shape []"
    assert "2 for X, 2 for W, 1 for pads" in violation("Conv", image, image, pads=(0, 0))


@pytest.mark.parametrize(("kind", "converted"), list(USER_CLASSES.items())[:4])
def test_a_mapping_that_fails_on_an_invalid_node_is_no_bug(kind, converted, monkeypatch):
    from sdops.importers.onnx import translator

    row = translator.MAPPINGS["Tanh"]._replace(mapping=raising(kind))
    monkeypatch.setitem(translator.MAPPINGS, "Tanh", row)
    assert_refused(lambda: sdops.load(onnx_model("Tanh", [1])), converted, "cannot be int64")
