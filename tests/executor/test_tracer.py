"""Tracing an op's portable body, which decides whether the op is fused and what its kernel does."""

import math

import numpy as np
import pytest

from sdops.declarable.nn import activation
from sdops.helpers.common.staged import tracer
from sdops.helpers.cpu.staged import primitives, stages
from sdops.registry.catalog import find_op
from sdops.registry.op import Helper
from tests.executor.support import Sketch, assert_close, compiled_ops, fusable_ops

F32, I32 = np.dtype("float32"), np.dtype("int32")
FUSABLE = """
    Floor Log1p Pow abs add boolean_and boolean_not boolean_or boolean_xor cast ceil
    change_precision clipbyvalue conj cos divide divide_no_nan elu elu_bp equals erf erfc exp expm1
    floordiv gelu gelu_bp greater greater_equal hardsigmoid hardsigmoid_bp hardtanh hardtanh_bp
    identity is_finite is_inf is_nan less less_equal log lrelu lrelu_bp maximum minimum multiply
    multiply_no_nan negative not_equals rationaltanh rationaltanh_bp realdiv reciprocal
    rectifiedtanh rectifiedtanh_bp relu relu6 relu6_bp relu_bp rint rsqrt select selu selu_bp
    sigmoid sigmoid_bp sign sin softplus softplus_bp softsign softsign_bp sqrt square
    squaredsubtract stop_gradient subtract tanh tanh_bp to_double to_float16 to_float32 to_int32
    to_int64 to_uint32 to_uint64 truncatediv xdivy xlog1py xlogy
"""


@pytest.fixture
def patch(monkeypatch):
    """Like `monkeypatch.setattr`, and no trace outlives the change or the test."""

    def change(*arguments):
        monkeypatch.setattr(*arguments)
        tracer._cached_trace.cache_clear()

    yield change
    tracer._cached_trace.cache_clear()


def traced(op, **arguments):
    return tracer.trace(find_op(op), [F32], F32, arguments, primitives.exists)


def test_no_op_stops_being_fused_unnoticed():
    assert sorted(fusable_ops()) == FUSABLE.split()


def test_each_idiom_is_found_in_the_op_that_it_is_for():
    found = [traced("sigmoid"), traced("softplus"), traced("elu", alpha=1.0)]
    division = tracer.trace(find_op("divide"), [I32, I32], I32, {}, primitives.exists)
    _, quotient, _ = division.expression
    assert [*(each.expression[0] for each in found), quotient[0]] == list(tracer.IDIOMS)
    assert "logistic" in repr(traced("gelu", approximate=True))


@pytest.mark.parametrize(
    "body",
    [
        lambda x, alpha, xp: xp.arctan(x),
        lambda x, alpha, xp: x % alpha,
        lambda x, alpha, xp: x * math.sqrt(alpha),
        lambda x, alpha, xp: x if x > 0 else -x,
        lambda x, alpha, xp: x.clip(0, 1),
        lambda x, alpha, xp: xp.asarray(x),
        lambda x, alpha, xp: xp.zeros_like(x),
        lambda x, alpha, xp: xp.exp(x, out=x),
        lambda x, alpha, xp: x * xp.float64(2),
        lambda x, alpha, xp: x * (x > 0),
        lambda x, alpha, xp: x.astype("complex64").astype("float32"),
        lambda x, alpha, xp: (x.astype("int32") * 0.5).astype("float32"),
        lambda x, alpha, xp: (x.astype("uint8") > -1).astype("float32"),
        lambda x, alpha, xp: x if (x > 0).all() else -x,
    ],
)
def test_a_body_that_needs_more_than_the_primitives_is_not_fused(body, patch):
    patch(find_op("lrelu"), "portable", Helper(body))
    assert traced("lrelu", alpha=0.5) is None


@pytest.mark.parametrize("body", [lambda x, xp: xp.epx(x), lambda x, xp: x.astpye(F32)])
def test_a_mistake_in_a_body_is_raised(body, patch):
    patch(find_op("relu"), "portable", Helper(body))
    with pytest.raises(AttributeError):
        traced("relu")


def test_a_check_is_fused_only_if_it_requires_something_of_every_element(patch):
    patch(find_op("relu"), "value_check", Helper(lambda x: (x > 0).all()))
    name, _, condition = traced("relu").expression
    assert (name, condition) == (tracer.REQUIRE, ("greater", 0, (0.0).hex()))
    patch(find_op("relu"), "value_check", Helper(lambda x: (x > 0).any()))
    assert traced("relu") is None


def test_what_is_computed_from_an_argument_stays_out_of_the_expression(patch):
    patch(find_op("lrelu"), "portable", Helper(lambda x, alpha: x * (2 * alpha)))
    found = [traced("lrelu", alpha=alpha) for alpha in (3.0, 0.0, -0.0)]
    assert {each.expression for each in found} == {("multiply", 0, 1)}
    assert [str(*each.scalars) for each in found] == ["6.0", "0.0", "-0.0"]


@pytest.mark.slow
@pytest.mark.parametrize("op", ["lrelu", "elu"])
def test_values_of_an_argument_share_a_kernel(op, compiling):
    s, counts = Sketch(), set()
    x = s.input(40)
    for alpha in (0.1, 0.2, 0.3):
        assert compiled_ops(s.checked(s.builder.op(op, x, alpha=alpha))) == [op]
        counts.add(stages._compiled.cache_info().currsize)
    assert len(counts) == 1


@pytest.mark.slow
def test_an_edited_formula_does_not_load_the_old_kernel_from_disk(compiling, patch):
    s = Sketch()
    y = s.selu(s.input(40))
    before = s.run_compiled(y)
    patch(activation, "SELU_SCALE", 2 * activation.SELU_SCALE)
    assert_close(s.run_compiled(y), 2 * before)


@pytest.mark.slow
def test_equals_is_fused_unless_its_shapes_do_not_broadcast(compiling):
    s = Sketch()
    x = s.input(2, 3)
    assert s.ops(s.select(s.equals(x, s.abs(x)), x, 0)) == ["abs+equals+select"]
    assert compiled_ops(s.checked(s.equals(x, s.input(2), require_broadcast=False))) == []
