"""The checks that every op gets, from its record in cases/."""

from contextlib import contextmanager

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.core.spec import compatible
from sdops.registry.catalog import find_op
from sdops.registry.dispatch import unpack
from tests.executor.support import is_compiled
from tests.ops.case import TOLERANCES, Call, Maker
from tests.ops.cases import ALL_CASES


def main_dtype(case):
    names = case.dtype_names()
    return next((name for name in ("float32", "int32") if name in names), names[0])


def slow_except(quick, values):
    """Returns the values as parameters, of which only `quick` is in the first tier."""
    return [pytest.param(x, marks=() if x == quick else pytest.mark.slow) for x in values]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.op)


each_case = each(ALL_CASES)
each_dtype = pytest.mark.parametrize(
    ("case", "dtype"),
    [
        pytest.param(
            case,
            dtype,
            id=f"{case.op}-{dtype}",
            marks=() if dtype == main_dtype(case) else pytest.mark.slow,
        )
        for case in ALL_CASES
        for dtype in case.dtype_names()
    ],
)


def samples(case, dtype=None):
    calls = list(case.samples(Maker(dtype or main_dtype(case))))
    assert calls
    return calls


def execute(op, call, **options):
    return unpack(sdops.execute(op, *call.inputs, **call.arguments, **options))


@contextmanager
def about(call, variation=None):
    try:
        yield
    except Exception as error:
        error.add_note(f"in {call}" + (f", {variation}" if variation else ""))
        raise


def assert_same(got, want, tolerance=0):
    assert [type(each) for each in got] == [np.ndarray] * len(want)
    for actual, expected in zip(got, map(np.asarray, want), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if actual.tobytes() == expected.tobytes():  # Usual, and far quicker than np.testing.
            continue
        if expected.dtype.hasobject:
            assert actual.tolist() == expected.tolist()
            continue
        bound = tolerance * TOLERANCES.get(expected.dtype.name, 0)
        actual, expected = (x.astype(dtypes.working_dtype(x.dtype)) for x in (actual, expected))
        if bound:
            np.testing.assert_allclose(actual, expected, rtol=bound, atol=bound)
        else:
            np.testing.assert_array_equal(actual, expected)


def test_every_op_has_one_case():
    shipped = [op for op in sdops.list_ops() if not sdops.describe(op).family.startswith("tests.")]
    # These take or give lists and graphs, and have tests of their own.
    apart = [
        op
        for op in shipped
        if find_op(op).family.startswith("list") or find_op(op).binder.takes_graphs
    ]
    assert sorted([*(case.op for case in ALL_CASES), *apart]) == shipped


@each_case
def test_the_record_is_complete(case):
    op_def = sdops.describe(case.op)
    assert op_def.doc
    assert case.errors
    layouts = op_def.i_args, op_def.t_args, op_def.b_args, op_def.d_args, op_def.translations
    assert case.numbered or not any(layouts)
    assert case.gradient_of or not case.op.endswith("_bp")
    arrays = [each for call in samples(case) for each in call.arrays() + execute(case.op, call)]
    assert any(array.size == 0 for array in arrays) == case.takes_empty


@each_dtype
def test_values_match_the_reference(case, dtype):
    for call in samples(case, dtype):
        with about(call):
            got = execute(case.op, call)
            with np.errstate(all="ignore"):
                want = unpack(case.reference(*call.inputs, **call.arguments))
            assert_same(got, want, case.tolerance)


FORGETTING = {
    "nothing": lambda array: array,
    "values": lambda array: sdops.Spec(array.shape, array.dtype),
    "first size": lambda array: sdops.Spec((None, *array.shape[1:])[: array.ndim], array.dtype),
    "sizes": lambda array: sdops.Spec((None,) * array.ndim, array.dtype),
    "rank": lambda array: sdops.Spec(None, array.dtype),
}


@each_case
def test_inference_agrees_with_the_result_when_it_forgets(case):
    """When it forgets nothing, its shapes are exact, unless they depend on the data."""
    has_exact_shapes = not sdops.describe(case.op).data_dependent
    for call in samples(case):
        with about(call):
            results = execute(case.op, call)
        for forgotten, forget in FORGETTING.items():
            with about(call, f"forgetting {forgotten}"):
                vague = call.map(forget)
                specs = unpack(sdops.infer(case.op, *vague.inputs, **vague.arguments))
                for spec, result in zip(specs, results, strict=True):
                    assert spec.dtype == result.dtype
                    assert compatible(spec.shape, result.shape)
                    if forgotten == "nothing" and has_exact_shapes:
                        assert spec.shape == result.shape
                    if spec.value is not None:
                        assert_same([result], [spec.value])


def strided(array):
    """The same values with every stride doubled and negative."""
    view = np.zeros([2 * size for size in array.shape], array.dtype)
    view = view[(..., *[slice(None, None, -2)] * array.ndim)]
    view[...] = array
    return view


def read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def unaligned(array):
    if array.dtype.hasobject:
        return array
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


LAYOUTS = {
    "strided": strided,
    "read-only": read_only,
    "unaligned": unaligned,
    "in Fortran order": lambda array: array.copy(order="F"),
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


@each_case
def test_memory_layout_does_not_matter(case):
    # A portable body leaves the order of a sum to NumPy; a kernel promises the same bits.
    tolerance = case.tolerance if find_op(case.op).portable else 0
    for call in samples(case):
        with about(call):
            want = execute(case.op, call)
        for layout, rearrange in LAYOUTS.items():
            with about(call, layout):
                assert_same(execute(case.op, call.map(rearrange)), want, tolerance)


@each_case
def test_inputs_are_untouched_and_unshared(case):
    for call in samples(case):
        with about(call):
            before = [array.tobytes() for array in call.arrays()]
            results = execute(case.op, call)
            assert [array.tobytes() for array in call.arrays()] == before
            for result in results:
                assert result.flags.writeable
                assert not any(np.shares_memory(result, array) for array in call.arrays())


@each_case
def test_out_receives_the_result(case):
    for call in samples(case):
        with about(call):
            want = execute(case.op, call)
        for layout, rearrange in (("contiguous", np.copy), ("strided", strided)):
            with about(call, f"with a {layout} out"):
                out = [rearrange(np.ones_like(result)) for result in want]
                got = execute(case.op, call, out=tuple(out))
                assert list(map(id, got)) == list(map(id, out))
                assert_same(out, want)


@each_case
def test_out_may_be_an_input(case):
    for call in samples(case):
        want = execute(case.op, call)
        for position, array in enumerate(call.arrays()):
            if want and (array.shape, array.dtype) == (want[0].shape, want[0].dtype):
                with about(call):
                    copy = call.map(np.copy)
                    out = (copy.arrays()[position], *map(np.empty_like, want[1:]))
                    assert_same(execute(case.op, copy, out=out), want)


@each_case
def test_a_saved_graph_gives_the_same(case, tmp_path):
    for call in samples(case):
        with about(call):
            builder, feeds = sdops.GraphBuilder(), {}

            def fed(array, builder=builder, feeds=feeds):
                name = f"input_{len(feeds)}"
                feeds[name] = array
                return builder.input(name, array.shape, array.dtype)

            symbolic = call.map(fed)
            outputs = unpack(builder.op(case.op, *symbolic.inputs, **symbolic.arguments))
            builder.build().save(tmp_path / "graph.sdg")
            graph, want = sdops.load(tmp_path / "graph.sdg"), execute(case.op, call)
            names = [x.name for x in outputs]
            assert_same(list(graph.run(feeds, names, optimize=False).values()), want)
            profile = builder.build().profile(feeds, names)
            if any(map(is_compiled, profile.records)):  # A kernel rounds in its own way.
                want = list(profile.results.values())
            assert_same(list(graph.run(feeds, names).values()), want)


@each([case for case in ALL_CASES if case.numbered])
def test_numbered_calls_run_infer_and_build_as_expected(case):
    for numbered, expected, *synonym in case.numbered:
        with about(numbered):
            (name,) = synonym or [case.op]
            got = execute(name, numbered)
            if isinstance(expected, Call):
                assert_same(got, execute(case.op, expected))
            else:
                assert_same(got, unpack(expected), case.tolerance)
            specs = unpack(sdops.infer(name, *numbered.inputs, **numbered.arguments))
            assert [x.dtype for x in specs] == [x.dtype for x in got]
            assert all(map(compatible, (x.shape for x in specs), (x.shape for x in got)))
            builder = sdops.GraphBuilder()
            outputs = builder.op(name, *numbered.inputs, **numbered.arguments, name="y")
            names = [x.name for x in unpack(outputs)]
            assert all(each.partition(":")[0] == "y" for each in names)
            assert_same(list(builder.build().run({}, names, optimize=False).values()), got)


@each_case
def test_errors_name_the_op_and_the_cause(case):
    for call, pattern in case.errors:
        with about(call):
            with pytest.raises(sdops.SdopsError, match=pattern) as caught:
                execute(case.op, call)
            assert str(caught.value).startswith(f"{case.op}: ")
