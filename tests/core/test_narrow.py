"""The dtypes of 8 bits or fewer: casts, feeds, the ops that move them, and files."""

import ml_dtypes
import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from tests.core.test_strings import CARRIERS
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, execute, samples

each_dtype = pytest.mark.parametrize("name", dtypes.NARROW)


def every_value(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    limits = ml_dtypes.iinfo(dtype) if "int" in name else ml_dtypes.finfo(dtype)
    return np.arange(2**limits.bits, dtype=np.uint8).view(dtype)


@each_dtype
def test_every_value_survives_casts_and_a_file(name, tmp_path):
    values, builder = every_value(name)[1:], sdops.GraphBuilder()
    wide = builder.op("cast", builder.input("x", (None,), name), dtype="float64")
    stored = builder.constant(np.tile(values, (2**12, 1)), name="stored")
    graph = builder.build({"back": builder.op("cast", wide, dtype=name), "row": stored[77]})
    graph.save(tmp_path / "graph.sdg")
    for result in sdops.load(tmp_path / "graph.sdg").run({"x": values}).values():
        assert result.dtype == values.dtype
        np.testing.assert_array_equal(result.astype(float), values.astype(float))
    bits = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4_e2m1fn": 4}.get(name, 8)
    assert 0 < (tmp_path / "graph.sdg").stat().st_size - 2**12 * len(values) * bits // 8 < 1000


@pytest.mark.parametrize(
    ("x", "name", "want"),
    [
        (np.array([6.9, -7.9]), "int4", [6, -7]),
        (np.array([2**40 + 5, -1]), "uint2", [1, 3]),
        (np.array([1.0625, 1.0625 + 1e-12, 1.1875 - 1e-12]), "float8_e4m3fn", [1, 1.125, 1.125]),
        (np.float32([1e9, -np.inf]), "float8_e4m3fn", [np.nan, np.nan]),
        (np.float32([1e9, -np.inf]), "float8_e5m2", [np.inf, -np.inf]),
        (np.float16([99, 2.5, 0.25]), "float4_e2m1fn", [6, 2, 0]),
        (np.array(3, ml_dtypes.int4), "float8_e5m2fnuz", 3),
        (np.array(1.26), "float8_e5m2", 1.25),
        (np.array([True, False]), "uint4", [1, 0]),
    ],
)
def test_a_cast_rounds_once_and_wraps_integers(x, name, want):
    got = sdops.execute("cast", x, dtype=name)
    assert got.dtype.name == name
    np.testing.assert_array_equal(got.astype(float), want)


def test_feeds_are_converted_only_if_they_fit():
    builder = sdops.GraphBuilder()
    inputs = {"i": "int4", "f": "float8_e4m3fn", "wide": "float32"}
    graph = builder.build({f"{x}2": builder.input(x, (None,), y) for x, y in inputs.items()})
    feeds = {"i": [-8, 7], "f": np.array([0.3, np.nan]), "wide": np.array([3], ml_dtypes.uint4)}
    results = graph.run(feeds)
    np.testing.assert_equal(
        [x.tolist() for x in results.values()], [[-8, 7], [0.3125, np.nan], [3]]
    )
    for name, value, message in [
        ("i", [8], "8 does not fit int4"),
        ("i", np.array([-9]), "-9 does not fit int4"),
        ("i", [0.5], "int4"),
        ("f", [1e3], "1000 does not fit float8_e4m3fn"),
        ("f", np.array([np.inf]), "inf does not fit"),
    ]:
        with pytest.raises(sdops.SdopsError, match=message):
            graph.run({**feeds, name: value})


def test_there_is_no_arithmetic():
    with pytest.raises(sdops.SdopsError, match=r"x must be .*, got float8_e5m2"):
        sdops.execute("negative", every_value("float8_e5m2"))


@pytest.mark.parametrize("name", ["int4", "float8_e4m3fn"])
@pytest.mark.parametrize(
    "case",
    [x for x in ALL_CASES if x.op in CARRIERS - {"lookup"} and "float32" in x.dtype_names()],
    ids=lambda case: case.op,
)
def test_an_op_that_carries_them_moves_them_as_it_moves_float32(case, name):
    dtype = dtypes.as_dtype(name)

    def narrowed(x):
        return np.asarray(np.nan_to_num(x).clip(-8, 7).astype(dtype)) if x.dtype == "f" else x

    for call in samples(case, "float32"):
        call = call.map(narrowed)
        with about(call):
            try:
                got = execute(case.op, call)
            except sdops.SdopsError as error:  # The sample has a Python number that cannot be held.
                assert f"held as {name}" in str(error) or f"not fit {name}" in str(error)
                continue
            wide = call.map(lambda x: x.astype(np.float32) if x.dtype == dtype else x)
            for actual, want in zip(got, execute(case.op, wide), strict=True):
                assert actual.dtype in (dtype, want.dtype)
                np.testing.assert_equal(actual.tolist(), want.astype(actual.dtype).tolist())
