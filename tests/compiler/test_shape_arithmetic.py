"""Arithmetic on shapes that is evaluated in planning gives what the ops give."""

import itertools

import numpy as np
import pytest

from sdops.compiler.shape_arithmetic import can_evaluate
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from sdops.registry.traits import Trait
from tests.compiler.support import bits, outcome
from tests.executor.support import Sketch, plans_of
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, each, samples

EVALUATED = [x for x in ALL_CASES if can_evaluate(find_op(x.op)) and "int64" in x.dtype_names()]


def assert_runs_as_written(s, outputs, shapes):
    """Runs a graph whose input `x` gives only its shape, and returns its optimised plans."""
    graph, plain = (s.builder.build({f"y{at}": y for at, y in enumerate(outputs)}) for _ in "ab")
    for feeds in ({"x": np.empty(shape, "float32")} for shape in shapes):
        want = outcome(plain.run, feeds, optimize=False)
        assert bits(outcome(graph.run, feeds)) == bits(want), feeds["x"].shape
    return plans_of(graph)


@each([case for case in EVALUATED if case.op != "noop"])
def test_a_sample_with_symbols_for_elements(case):
    for call in samples(case, "int64"):
        s = Sketch()
        shift = s.size(s.builder.input("x", (None,))) - 3

        def shifted(x, s=s, shift=shift):
            return s.add(x, shift) if x.dtype == "int64" and x.size <= 64 else x

        symbolic = call.map(shifted)
        outputs = unpack(s.builder.op(case.op, *symbolic.inputs, **symbolic.arguments))
        with about(call):
            assert_runs_as_written(s, outputs, [3, 4, 2])


@each([x for x in EVALUATED if Trait.ELEMENTWISE in find_op(x.op).traits and x.op != "select"])
def test_every_sign_of_the_operands(case):
    s = Sketch()
    n, m = s.unstack(s.shape_of(s.builder.input("x", (None, None))) - 4)
    operands = [n, m, n - m][: len(find_op(case.op).op_def.inputs)]
    y = s.builder.op(case.op, *operands, **({"dtype": "bool"} if case.op == "cast" else {}))
    plans = assert_runs_as_written(s, [y], itertools.product((7, 2, 4, 6, 9), repeat=2))
    assert not plans[-1].steps


@pytest.mark.parametrize("lengths", [(3, 2**11, 5), (2**11, 3)])
def test_sizes_wrap_around_as_the_ops_do(lengths):
    s = Sketch()
    n = s.size(s.builder.input("x", (None,)))
    narrow = s.to_int32(n)
    outputs = [s.to_int32(n * 2**20), narrow * narrow * narrow, n * 2**52, s.cast(n, dtype="int8")]
    assert_runs_as_written(s, outputs, lengths)
