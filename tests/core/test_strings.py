"""The string dtype: how it is fed, carried, refused, saved and given back."""

import pickle

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.registry.catalog import shipped_ops_with
from sdops.registry.dispatch import unpack
from sdops.registry.traits import Trait
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, execute, samples

AWKWARD = [b"", b"a\0b", b"end\0\0", b"\xff\xfe", "caf\u00e9 \U0001f600".encode()]


def strings(values):
    return np.array(values, object)


def assert_strings(got, want):
    assert got.dtype == object
    assert got.tolist() == want


@pytest.mark.parametrize(
    "given",
    [
        [["a", "\u00e9"]],
        [(b"a", "\u00e9")],
        [[np.str_("a"), np.bytes_("\u00e9".encode())]],
        np.array([["a", "\u00e9"]]),
        np.array([[b"a", "\u00e9".encode()]]),
        np.array([["a", "\u00e9"]], np.dtypes.StringDType()),
        [np.array(["a", "\u00e9"])],
        strings([["a", "\u00e9".encode()]]),
        pickle.loads(pickle.dumps(strings([["a", "\u00e9"]]))),
    ],
)
def test_every_form_of_strings_becomes_bytes(given):
    builder = sdops.GraphBuilder()
    graph = builder.build({"y": builder.op("identity", builder.input("x", (1, None), "string"))})
    for _ in range(2):
        assert_strings(sdops.execute("reshape", given, [1, 2]), [[b"a", b"\xc3\xa9"]])
        assert_strings(graph.run({"x": given})["y"], [[b"a", b"\xc3\xa9"]])
    assert graph.run({"x": [[]]})["y"].dtype == object
    assert str(graph.inputs["x"]) == "string[1, ?]"


@pytest.mark.parametrize(
    ("op", "inputs", "arguments", "message"),
    [
        ("identity", [["a", 1]], {}, "got 1 in it"),
        ("identity", [[1, "a"]], {}, "numbers or strings"),
        ("identity", [strings(["a", None])], {}, "got None in it"),
        ("identity", [["a", ["b"]]], {}, "ragged"),
        ("identity", ["\ud800"], {}, "lone surrogate"),
        ("add", ["a", "b"], {}, "x must be .*, got string"),
        ("cast", ["1"], {"dtype": "int32"}, "x must be .*, got string"),
        ("cast", [1], {"dtype": str}, "'dtype': .*, got string"),
        ("equals", ["a", 1], {}, "1 cannot be held as string"),
        ("concat", [["a"], np.ones(1)], {}, "got string and float64"),
    ],
)
def test_what_is_refused(op, inputs, arguments, message):
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.execute(op, *inputs, **arguments)


def test_the_generator_takes_no_strings_as_parameters():
    with pytest.raises(TypeError, match="shape must be real, got string"):
        sdops.default_rng(0).gamma(["1"])


def as_text(array):
    """Writes each float32 as a string, with 0 as the empty string that pads."""
    if array.dtype != np.float32:
        return array
    items = [repr(x).encode() + b"\0" if x else b"" for x in array.ravel().tolist()]
    return np.fromiter(items, object).reshape(array.shape)


CARRIERS = {op.name for op in shipped_ops_with(Trait.STORAGE_DTYPES)} - {"cast"}


@pytest.mark.parametrize(
    "case",
    [x for x in ALL_CASES if x.op in CARRIERS and "float32" in x.dtype_names()],
    ids=lambda case: case.op,
)
def test_an_op_that_carries_strings_moves_them_as_it_moves_numbers(case):
    for call in samples(case, "float32"):
        if any(x.dtype == np.float32 and np.isnan(x).any() for x in call.arrays()):
            continue
        with about(call):
            try:
                got = execute(case.op, call.map(as_text))
            except sdops.SdopsError as error:  # The sample mixes arrays with Python numbers.
                assert "cannot be held as string" in str(error)
                continue
            for actual, want in zip(got, execute(case.op, call), strict=True):
                want = want if actual.dtype == want.dtype else as_text(want)
                assert (actual.dtype, actual.tolist()) == (want.dtype, want.tolist())


def text_graph(count):
    """Returns a graph that moves and looks up strings, between ops that kernels compute."""
    builder = sdops.GraphBuilder()
    x, ids = builder.input("x", (None,), "string"), builder.input("ids", (None,), "int64")
    words = builder.constant([*AWKWARD, *(f"w{n}" for n in range(count))])
    picked = builder.op("gather", words, ids * 1)
    both = builder.op("concat", x, picked)
    chosen = builder.op("select", builder.op("equals", both, ""), "none", both)
    entries = builder.op("unstack_list", chosen[:2], axis=0)
    return builder.build(
        {
            "chosen": builder.op("tile", chosen[None], [2, 1])[1],
            "found": builder.op("lookup", both, words) * 2,
            "first": builder.op("read_list", entries, 0),
        }
    )


def check_text_graph(graph, count, **options):
    words = AWKWARD + [b"w%d" % n for n in range(count)]
    ids = np.arange(len(words))[::-1]
    results = graph.run({"x": ["?", b"end\0\0"], "ids": ids}, **options)
    assert_strings(results["chosen"], [b"?", b"end\0\0", *words[:0:-1], b"none"])
    assert results["found"].tolist() == [-2, 4, *(2 * ids).tolist()]
    assert_strings(results["first"], b"?")
    return results


@pytest.mark.parametrize("count", [3, 70_000])
def test_a_graph_keeps_every_byte_through_a_file_and_a_pickle(count, tmp_path):
    graph = text_graph(count)
    graph.save(tmp_path / "graph.sdg")
    check_text_graph(graph, count, optimize=False)
    check_text_graph(sdops.load(tmp_path / "graph.sdg"), count)
    check_text_graph(pickle.loads(pickle.dumps(graph)), count, optimize=False)


def test_a_loop_and_a_variable_carry_strings():
    body, condition = sdops.GraphBuilder(), sdops.GraphBuilder()
    x = body.input("x", (None,), "string")
    size = condition.op("size", condition.input("x", (None,), "string"))
    graphs = {"condition": condition.build(size < 4), "body": body.build(body.op("concat", x, x))}
    builder = sdops.GraphBuilder()
    start = builder.op("read_variable", builder.variable([b"a\0"]))
    graph = builder.build({"y": unpack(builder.op("while_loop", start, **graphs))[0]})
    assert_strings(graph.run()["y"], [b"a\0"] * 4)


def test_a_graph_builds_its_table_once(monkeypatch):
    from sdops.declarable.text import tables

    built, build = [], tables._hashed
    monkeypatch.setattr(tables, "_hashed", lambda keys: built.append(1) or build(keys))
    graph = text_graph(200)
    for count in (2, 3, 1):
        graph.run({"x": ["a"] * count, "ids": [1, 2]})
    assert built == [1]


def test_the_dtype_has_one_name():
    for name in ("string", str, bytes, object, "U3", np.dtypes.StringDType()):
        assert dtypes.name_of(sdops.Spec((), name).dtype) == "string"
