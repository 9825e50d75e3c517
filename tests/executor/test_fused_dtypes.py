"""Fused kernels on bools, integers and 16-bit floats give exactly what the portable bodies give."""

import itertools

import numpy as np
import pytest

import sdops
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import View
from sdops.core import dtypes
from sdops.core.errors import BadValueFound, InvalidValueError
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.tracer import can_store, trace
from sdops.helpers.cpu.simd.control import vectors
from sdops.helpers.cpu.simd.vector import LANES
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.builder import ProgramBuilder
from sdops.helpers.cpu.staged.program import Program
from sdops.helpers.cpu.staged.sinks import Operand, Sink
from sdops.helpers.cpu.staged.stages import Stage
from sdops.registry.catalog import find_op
from tests.executor.support import Sketch, fusable_ops

STORED = dtypes.BOOL + dtypes.REALS
HALVES = ("float16", "bfloat16")
DIVISIONS = ("divide", "floordiv", "truncatediv", "mod", "truncatemod")
# The ops whose second input must not be negative.
COUNTED = ("Pow", "shift_bits", "rshift_bits")
COMPARISONS = ("equals", "not_equals", "less", "less_equal", "greater", "greater_equal")
INTEGER_OPS = """
    abs add bitwise_and bitwise_or bitwise_xor cast clipbyvalue conj identity maximum minimum
    multiply negative population_count relu relu6 rint select sign square squaredsubtract
    stop_gradient subtract to_double to_float16 to_float32 to_int32 to_int64 to_uint32 to_uint64
"""


def in_tiers(names, first):
    return [pytest.param(x, marks=() if x == first else pytest.mark.slow) for x in names]


def _fill(first, stop, sinks, size):
    for column, count in vectors(0, size):
        for sink in sinks:
            sink.row(first).put(column, count, LANES)


def run_fused(calls):
    """Returns the result of each (op, inputs, arguments). They share a kernel, to compile less."""
    arrays = {id(x): x for _, inputs, _ in calls for x in inputs}
    views = {key: View.input(x.shape, x.dtype) for key, x in arrays.items()}
    sinks, outputs = [], []
    for name, inputs, named in calls:
        op, specs = find_op(name), [sdops.Spec(x.shape, x.dtype) for x in inputs]
        result, arguments = (
            sdops.infer(name, *specs, **named),
            op.binder.bind(specs, named).arguments,
        )
        formula = Formula()
        traced = trace(op, [x.dtype for x in inputs], result.dtype, arguments, primitives.exists)
        formula.apply_trace(traced, *(views[id(x)] for x in inputs))
        outputs.append(View.new(result.shape, result.dtype))
        out, *operands = (
            Operand.of(x, [0], len(x.shape)) for x in (outputs[-1], *formula.operands)
        )
        sinks.append(Sink(out, tuple(operands), tuple(formula.terms)))
    stage = Stage(_fill, 1, (tuple(sinks), outputs[0].size))
    sizes = SizeTable()
    program = Program([stage], list(views.values()), outputs, sizes)
    return program.bind(sizes.sizes).run(list(arrays.values()))


def assert_identical(got, want, message=""):
    """The bits must match, except that any NaN is as good as another."""
    assert got.dtype == want.dtype, message
    if dtypes.is_float(want.dtype):
        got, want = (np.where(x != x, -1, x.view(f"i{x.itemsize}")) for x in (got, want))
    np.testing.assert_array_equal(got, want, err_msg=message)


@np.errstate(all="ignore")
def assert_as_portable(calls):
    for (op, inputs, arguments), got in zip(calls, run_fused(calls), strict=True):
        assert_identical(got, sdops.execute(op, *inputs, **arguments), f"{op} {arguments}")


@np.errstate(all="ignore")
def extremes(name):
    """Returns the values of a dtype at which some op or conversion changes its behaviour."""
    dtype = dtypes.as_dtype(name)
    if name == "bool":
        return np.array([False, True] * 9)
    edges = [2**bits + step for bits in (3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64)
             for step in (-1, 0, 1)]  # fmt: skip
    whole = [sign * x for x in (0, 1, 2, 3, 2049, 2051, 65519, 65520, *edges) for sign in (1, -1)]
    if dtypes.is_integer(dtype):
        limits = np.iinfo(dtype)
        return np.array([x for x in whole if limits.min <= x <= limits.max], dtype)
    limits = dtypes.finfo(dtype)
    ends = [float(x) for x in (limits.smallest_subnormal, limits.smallest_normal, limits.max)]
    others = np.array([0, 0.5, 0.999, 2.5, 2.0**-25, 3 * 2.0**-25, 1e-40, *ends, np.inf, np.nan])
    return np.concatenate([np.array(whole, float), others, -others]).astype(dtype)


def pairs(name):
    """Returns every two extreme values, and one more pair so that the last vector is not full."""
    both = list(itertools.product(extremes(name), repeat=2))
    return list(np.array([*both, both[0]], dtypes.as_dtype(name)).T.copy())


def test_the_ops_that_fuse_for_each_kind_of_dtype():
    on_bools = {"boolean_and", "boolean_not", "boolean_or", "boolean_xor"}
    on_integers = {*INTEGER_OPS.split(), *DIVISIONS, *COUNTED, *COMPARISONS, *on_bools}
    for name in dtypes.INTEGERS:
        absent = {"negative"} if name in dtypes.UNSIGNED else set()
        assert set(fusable_ops(name)) == on_integers - absent
    for name in HALVES:
        assert fusable_ops(dtypes.as_dtype(name)) == fusable_ops("float32")
    assert all(can_store(dtypes.as_dtype(name)) for name in STORED)
    assert not can_store(np.dtype("complex64"))


@pytest.mark.parametrize("name", in_tiers(dtypes.INTEGERS, "int64"))
def test_integer_ops(name):
    x, y = pairs(name)
    divisor, count = np.where(y == 0, 7, y), np.maximum(y, 0)
    unary = ["abs", "sign", "square", "relu6", "population_count"]
    binary = ["add", "subtract", "multiply", "maximum", "minimum", *COMPARISONS]
    binary += ["bitwise_and", "bitwise_or", "bitwise_xor"]
    assert_as_portable(
        [(op, [x], {}) for op in unary + ["negative"] * (name in dtypes.SIGNED)]
        + [(op, [x, y], {}) for op in binary]
        + [(op, [x, divisor], {}) for op in DIVISIONS]
        + [(op, [x, count], {}) for op in COUNTED]
        + [("clipbyvalue", [x, y, divisor], {}), ("select", [x < 3, x, y], {})]
    )


@pytest.mark.slow
def test_boolean_ops():
    x, y, z = np.array(list(itertools.product([False, True], repeat=3)) * 3).T.copy()
    names = "boolean_and", "boolean_or", "boolean_xor", "equals", "not_equals"
    binary = [(op, [x, y], {}) for op in names]
    assert_as_portable([*binary, ("boolean_not", [x], {}), ("select", [x, y, z], {})])


@pytest.mark.slow
@pytest.mark.parametrize("name", HALVES)
def test_each_op_rounds_a_16_bit_float_as_its_body_does(name):
    x, y = pairs(name)
    binary = ("add", "divide", "squaredsubtract", "floordiv", "truncatediv", "less", "equals")
    assert_as_portable(
        [(op, [x, y], {}) for op in binary]
        + [(op, [x], {}) for op in ("sign", "rsqrt", "is_inf")]
        + [("lrelu", [x], {"alpha": 0.1}), ("select", [x.view("u2") % 3 == 0, x, y], {})]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", STORED)
@np.errstate(all="ignore")
def test_casts(name):
    x, calls = extremes(name), []
    for target in STORED:
        source = x
        if name in dtypes.FLOATS and target in dtypes.INTEGERS:
            # The others have no specified result.
            wide, limits = np.trunc(x.astype(float)), np.iinfo(target)
            source = np.where((wide >= limits.min) & (wide < limits.max + 1), x, x[0])
        calls.append(("cast", [source], {"dtype": target}))
    assert_as_portable(calls)


@pytest.mark.slow
def test_a_float_out_of_an_integer_s_range_has_a_fixed_result():
    x = np.float32([np.nan, np.inf, -np.inf, 1e30, -1.5, 300])
    targets = ("uint8", "int32", "uint64")
    assert [y.tolist() for y in run_fused([("cast", [x], {"dtype": t}) for t in targets])] == [
        [0, 0, 0, 0, 255, 44],
        [*[-(2**31)] * 4, -1, 300],
        [2**63, 0, 2**63, 0, 2**64 - 1, 300],
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "power", "bits"),
    [
        ("float64", "float16", 0, 11),
        ("float64", "bfloat16", 0, 8),
        ("int32", "bfloat16", 30, 8),
        ("int64", "bfloat16", 62, 8),
    ],
)
def test_a_cast_to_16_bits_rounds_once(name, target, power, bits):
    """Each value is so near a tie that rounding it to float32 would make it one."""
    low, half_step, nudge = 2**power, 2 ** (power - bits), 1 if power else 2**-40
    x = np.array([low + half_step + nudge, low + 3 * half_step - nudge], name)
    (got,) = run_fused([("cast", [np.concatenate([x, -x])], {"dtype": target})])
    assert got.astype(float).tolist() == [s * (low + 2 * half_step) for s in (1, 1, -1, -1)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bool", "uint8", "uint64", *HALVES])
def test_a_copy_keeps_the_bits(name):
    dtype = dtypes.as_dtype(name)
    x = np.arange(2**16 + 4, dtype=np.uint32).astype(np.uint16).view(dtype).reshape(-1, 1)
    source, builder = View.input(x.shape, dtype), ProgramBuilder()
    out, sizes = builder.copy(source), SizeTable()
    (got,) = builder.finish([source], [out], sizes).bind(sizes.sizes).run([x])
    assert got.tobytes() == x.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(("op", "bad"), [("mod", 0), ("Pow", -1), ("shift_bits", -1)])
def test_a_value_that_the_check_refuses_is_a_fault(op, bad):
    x = np.arange(LANES + 3, dtype=np.int32)
    for position in (0, len(x) - 1):
        with pytest.raises(BadValueFound):
            run_fused([(op, [x, np.where(x == position, bad, x + 1)], {})])


@pytest.mark.slow
def test_a_fused_division_by_zero_raises_the_op_s_error():
    s, x = Sketch(), np.arange(1, 2**21 + 4)
    y = s.cast(s.floordiv(7, s.subtract(s.feed(x), s.feed(np.array(0)))), dtype="float16")
    assert s.ops(y) == ["subtract+floordiv+cast"]
    s.feeds["x1"] = np.array(6)
    with pytest.raises(InvalidValueError, match=r"nonzero in an integer division.*y\[5\]"):
        s.run(y)
