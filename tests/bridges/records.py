"""Runs the samples of an op's case record through a bridge, and compares with sdops's own."""

from contextlib import suppress

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.core.errors import InvalidValueError, SingularMatrixError, UnsupportedError
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, execute, samples
from tests.ops.test_gradients import differentiated, replacing, values_of

# One op of each sort: elementwise, composite, several outputs, variadic, by-value inputs, a size
# that depends on data, random, without a rule.
SAMPLE = """
    add concat dropout gather layer_norm matmul random_gamma reshape segment_sum softmax split
    top_k unique unsorted_segment_softmax
"""
GIVE_STRINGS = {"as_string", "encode_raw", "string_format", "unicode_encode"}


def is_on_arrays(case):
    op = find_op(case.op)
    takes_others = any(
        each.Kind.Name(each.kind) in ("LIST", "VARIABLE") for each in op.op_def.inputs
    )
    gives_others = case.op.endswith("_list") or case.op in GIVE_STRINGS
    return not (takes_others or gives_others or op.stateful or op.binder.takes_graphs)


def chosen_cases(config):
    """The cases of the sample, or all of them with `--all-bridged-ops`."""
    every = [case for case in ALL_CASES if is_on_arrays(case)]
    return every if config.option.all_bridged_ops else [x for x in every if x.op in SAMPLE.split()]


def calls_of(case, count):
    """A few samples on arrays, from the first to the last, each with a seed if it needs one."""
    calls = [
        call
        for call in samples(case)
        if not any(
            isinstance(x, list) and x and np.ndim(x[0]) and hasattr(x[0], "shape")
            for x in values_of(call)
        )
        and all(dtypes.name_of(x.dtype) in dtypes.ALL and x.size < 10**5 for x in call.arrays())
    ]
    for call in calls[:: max(1, len(calls) // count)]:
        if find_op(case.op).random and call.arguments.get("seed") is None:
            call.arguments["seed"] = 7
        yield call


def is_float(value):
    return isinstance(value, np.ndarray) and dtypes.is_float(value.dtype)


def assert_same(found, expected):
    assert len(found) == len(expected)
    for x, y in zip(found, expected, strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        if is_float(y):
            scale = np.abs(y[np.isfinite(y)], dtype="float64").max(initial=1)
            tolerance = 50 * float(dtypes.finfo(y.dtype).eps)
            np.testing.assert_allclose(*(a.astype("float64") for a in (x, y)), 0, tolerance * scale)
        else:
            np.testing.assert_array_equal(x, y)


def check_record(case, bridge, count):
    """`bridge` has the methods `run`, `compiled`, `gradients` and `mapped`, on NumPy's arrays."""
    names = find_op(case.op).binder.input_names
    for call in calls_of(case, count):
        keys = [None] * len(call.inputs) + list(call.arguments)
        arrays = {
            at: x
            for at, (key, x) in enumerate(zip(keys, values_of(call), strict=True))
            if isinstance(x, np.ndarray) and (key is None or key in names)
        }

        def function(given, call=call):
            made = replacing(call, given)
            return unpack(bridge.execute(case.op, *made.inputs, **made.arguments))

        with about(call):
            expected = execute(case.op, call)
            assert_same(bridge.run(function, arrays), expected)
            check_traced(bridge, function, arrays, expected, case.op, call)
            with suppress(SingularMatrixError):
                check_gradients(bridge, function, arrays, expected, case.op, call)


def check_traced(bridge, function, arrays, expected, op, call):
    """A traced call is refused exactly if inference without the values leaves a size unknown."""
    blind = replacing(call, {at: sdops.Spec(x.shape, x.dtype) for at, x in arrays.items()})
    specs = unpack(sdops.infer(op, *blind.inputs, **blind.arguments))
    if not arrays or not specs:
        return
    if any(y.shape is None or None in y.shape for y in specs):
        with pytest.raises(InvalidValueError, match=r"depends on the values of '\w+'"):
            bridge.compiled(function, arrays)
        return
    assert_same(bridge.compiled(function, arrays), expected)
    batch = {at: np.stack([x, x]) for at, x in arrays.items()}
    assert_same(bridge.mapped(function, batch), [np.stack([y, y]) for y in expected])


def check_gradients(bridge, function, arrays, expected, op, call):
    varied = [at for at, x in arrays.items() if is_float(x)]
    # The helper that builds the graph does not know bfloat16.
    if not varied or not any(y.dtype.kind == "f" for y in expected):
        return
    rng = np.random.default_rng(0)
    upstream = [rng.normal(size=y.shape).astype(y.dtype) for y in expected if is_float(y)]
    graph, outputs, feeds = differentiated(op, call, varied, None)
    weights = {f"dy{at}": y for at, y in enumerate(upstream)}
    try:
        backward = sdops.grad(graph, outputs, [f"x{at}" for at in varied], upstream=weights)
    except UnsupportedError:
        with pytest.raises(UnsupportedError, match="there is no gradient rule for "):
            bridge.gradients(function, arrays, varied, upstream)
        return
    results = backward.run(feeds | weights, optimize=False)
    found = bridge.gradients(function, arrays, varied, upstream)
    assert_same(found, [results[f"grad/x{at}"] for at in varied])
