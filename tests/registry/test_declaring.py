import inspect
from typing import Annotated

import numpy as np
import pytest

import sdops
from sdops import Input, SdopsError, Spec
from tests.registry import toy_ops  # noqa: F401

USER_MODULE = '''
from typing import Annotated
import sdops
from sdops import Input, Spec

@sdops.declare(synonyms=["UserScale"], t_args=["factor"])
def user_scale(x: Annotated[Spec, Input(("float32", "float64"))], *, factor: float = 2) -> Spec:
    """x times factor."""
    return Spec(x.shape, x.dtype)

@sdops.helper("user_scale", "cpu")
def scale_on_cpu(x, *, factor):
    return x * factor
'''


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["plain", "postponed"])
def user_op(request):
    exec(request.param + USER_MODULE, {"__name__": "tests.user_module"})


def test_a_users_op_works_wherever_a_shipped_one_does(user_op, tmp_path):
    assert sdops.execute("UserScale", [1, 2], t_args=[3]).tolist() == [3, 6]
    assert sdops.ops.user_scale([1, 2]).tolist() == [2, 4]
    builder = sdops.GraphBuilder()
    graph = builder.build({"y": builder.op("user_scale", builder.input("x", [None]), factor=3)})
    graph.save(tmp_path / "graph.sdg")
    for each in (graph, sdops.load(tmp_path / "graph.sdg")):
        assert each.run({"x": [1, 2]})["y"].tolist() == [3, 6]


def test_it_is_listed_and_documented(user_op):
    assert {"user_scale", "UserScale"} & set(sdops.list_ops()) == {"user_scale"}
    assert {"user_scale", "UserScale"} <= set(dir(sdops.ops))
    assert not hasattr(sdops.ops, "user_scales")
    function = sdops.ops.user_scale
    assert str(inspect.signature(function)) == "(x, *, factor=2.0, out=None, device=None)"
    assert function.__doc__.startswith("x times factor.\n\nInputs: x (float32 or float64)")


def test_describe_gives_a_copy_of_the_signature(user_op):
    sdops.describe("user_scale").Clear()
    op_def = sdops.describe("UserScale")
    assert (op_def.DESCRIPTOR.full_name, op_def.name) == ("sdops.OpDef", "user_scale")
    assert [(each.name, each.dtypes) for each in op_def.inputs] == [("x", ["float32", "float64"])]
    assert [(each.name, each.default.float) for each in op_def.arguments] == [("factor", 2)]
    assert op_def.t_args == ["factor"]


def test_infer_checks_a_call_and_runs_nothing():
    vague = Spec((None, 1), "float16")
    assert sdops.infer("toy_add", vague, [1, 2]) == Spec((None, 2), "float16")
    assert sdops.infer("toy_pair", vague) == (vague, vague)
    assert sdops.infer("toy_fail", [1, 2]).value is None
    with pytest.raises(SdopsError, match=r"^toy_add: x and y must have one dtype"):
        sdops.infer("toy_add", vague, np.float32(1))


def test_declaring_an_op_again_replaces_it_and_its_synonyms():
    for synonym in ("again_old", "again_new"):
        sdops.declare("again", synonyms=[synonym])(lambda x: x)
    assert {"again_old", "again_new"} & set(dir(sdops.ops)) == {"again_new"}


def positional_argument(x: Spec, factor: float): ...
def unannotated_argument(x: Spec, *, factor=1.0): ...
def wrong_default(x: Spec, *, count: int = 0.5): ...
def reserved(x: Spec, *, out: int): ...
def open_ended(x: Spec, **more): ...
def unknown_dtype(x: Annotated[Spec, Input(("float",))]): ...
def bare_dtype(x: Annotated[Spec, Input("float32")]): ...
def undefined_hint(x: "Nowhere"): ...  # noqa: F821
def sound(x: Spec): ...


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (positional_argument, {}, r"'factor': .* arguments come after `\*`"),
        (unannotated_argument, {}, "'factor': annotate an argument as"),
        (wrong_default, {}, "'count': expected an integer, got 0.5"),
        (reserved, {}, "'out': the name is reserved"),
        (open_ended, {}, "'more': every argument must be named"),
        (unknown_dtype, {}, "'float' is not the name of a dtype"),
        (bare_dtype, {}, r"a tuple of dtype names: \('float32',\)"),
        (undefined_hint, {}, "'Nowhere' is not defined"),
        (sound, {"i_args": ["axis"]}, "i_args names 'axis', which is not a parameter"),
        (sound, {"random": True}, "needs the argument `seed"),
        (sound, {"synonyms": "alias"}, r"a list of names: \['alias'\]"),
        (sound, {"synonyms": ["two words"]}, "not an identifier"),
        (sound, {"synonyms": ["identity"]}, "'identity' is taken"),
        (sound, {"synonyms": ["toy_add"]}, "taken by an op from tests.registry.toy_ops"),
    ],
)
def test_a_mistaken_declaration_fails_at_once_and_registers_nothing(function, options, message):
    with pytest.raises(SdopsError, match=message):
        sdops.declare(**options)(function)
    assert function.__name__ not in sdops.list_ops()


@pytest.mark.parametrize(
    ("shape_function", "message"),
    [
        (lambda x: x.dtype, "not a Spec"),
        (lambda x: None, "gave 0 Specs"),
        (lambda x: (x, x), r"gave 2 Specs, but the op's outputs are declared as \['output'\]"),
    ],
)
def test_a_shape_function_must_give_a_spec_for_each_output(shape_function, message):
    sdops.declare("misshapen")(shape_function)
    with pytest.raises(SdopsError, match=message):
        sdops.infer("misshapen", 1)


def test_a_mistaken_helper_fails_at_once():
    with pytest.raises(KeyError, match="did you mean 'toy_add'"):
        sdops.helper("toy_ad")
    with pytest.raises(KeyError, match="unknown platform 'gpu'"):
        sdops.helper("toy_add", "gpu")
    with pytest.raises(TypeError, match="takes the op first"):
        sdops.helper(lambda x: x)
