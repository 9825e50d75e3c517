"""16-bit float intermediates, which an optimised plan on the CPU holds in float32."""

import numpy as np
import pytest

import sdops
from sdops.core.dtypes import as_dtype
from sdops.registry.dispatch import unpack
from tests.executor.support import Sketch
from tests.onnx_import.support import parsed
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, assert_same, each, samples

X = np.float16([300, -300, 1, 2])


@pytest.mark.parametrize("exponent", ["float16 {16384}", "float {2}", "int64 {2}"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_layer_norm_that_is_spelled_out(exponent, is_constant, tmp_path):
    stored = "<float16[4] x = {23728, 56496, 15360, 16384}>"
    model = parsed(
        f"""g ({"" if is_constant else "float16[n] x"}) => (float16[n] y) {stored * is_constant} {{
            two = Constant <value = {exponent}> ()
            mean = ReduceMean (x)
            centred = Sub (x, mean)
            squares = Pow (centred, two)
            variance = ReduceMean (squares)
            spread = Sqrt (variance)
            y = Div (centred, spread)
        }}"""
    )
    sdops.load(model).save(tmp_path / "saved.sdg")
    wide = X.astype(float)
    for graph in map(sdops.load, (model, tmp_path / "saved.sdg")):
        feeds = {} if is_constant else {"x": X}
        results = graph.run(feeds, ["y", "squares"])
        want = ((wide - wide.mean()) / wide.std()).astype("float16")
        np.testing.assert_array_equal(results["y"], want, strict=True)
        assert np.isinf(results["squares"][:2]).all()
        assert not graph.run(feeds, optimize=False)["y"].any()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_only_a_fetch_or_a_cast_rounds(dtype):
    s = Sketch()
    x, large = (s.feed(np.array([value], as_dtype(dtype))) for value in (1, 4096))
    total = s.add(x, large)  # Neither dtype holds 4097.
    moved = s.transpose(s.concat(s.reshape(total, [1, 1]), s.reshape(x, [1, 1])))
    assert s.run(total) == 4096
    assert s.run(s.subtract(moved, large))[0, 0] == 1
    assert s.run(s.subtract(s.cast(total, dtype=dtype), large)) == 0
    assert s.run(s.cast(total, dtype="float32")) == 4096
    assert s.run(s.change_precision(total, dtype="float32")) == 4097
    assert s.run(s.subtract(total, large), optimize=False) == 0


def test_an_overflow_is_seen_by_the_ops_that_look_for_one():
    s = Sketch()
    squares = s.square(s.feed(X))
    assert s.run(s.is_finite(squares)).tolist() == [False, False, True, True]
    assert s.run(s.bitcast(squares, dtype="uint16"))[0] == np.float16("inf").view("uint16")
    with pytest.raises(sdops.SdopsError, match="inf"):
        s.run(s.check_numerics(squares))


def test_a_fed_intermediate_and_an_op_of_ones_own_get_16_bits():
    @sdops.declare
    def sixteen_bits(x: sdops.Spec) -> sdops.Spec:
        """The size of an element."""
        return sdops.Spec((), "int64")

    sixteen_bits.body(lambda x: np.int64(x.itemsize))
    s = Sketch()
    first, second = s.split(s.square(s.feed(X)), count=2)
    graph = s.builder.build({"y": s.sqrt(s.add(first, second)), "size": s.sixteen_bits(first)})
    results = graph.run({**s.feeds, second.name: [0, 0]})
    assert (results["y"].tolist(), results["y"].dtype, results["size"]) == ([300, 300], "f2", 2)


def test_plans_share_widened_weights_and_a_table_is_not_widened():
    builder = sdops.GraphBuilder()
    rows = builder.op("gather", np.ones((999, 64), "f2"), builder.input("ids", [None], "int64"))
    graph = builder.build(builder.op("relu", builder.op("matmul", rows, np.ones((64, 256), "f2"))))
    held = {}

    def constants_of(source):
        operations = [x for x, _ in getattr(source, "operations", [(source, 0)])]
        return [x for each in operations for x in each.call.present() if x.is_constant]

    def watch(plan):
        read = [x for step in plan.steps for x in constants_of(step.source)]
        held.update(
            (x.stored.buffer.contents, x.spec) if x.stored else (id(x.value), x.spec) for x in read
        )
        return plan.steps

    for length in (1, 2, 3):
        graph._run({"ids": [0] * length}, None, None, None, True, watch)
    assert sorted(map(str, held.values())) == ["float16[999, 64]", "float32[64, 256]"]


@pytest.mark.slow
@each([x for x in ALL_CASES if "float16" in x.dtype_names() and not sdops.describe(x.op).stateful])
def test_an_op_gives_its_float16_result_from_inputs_held_in_float32(case):
    """It fails for an op whose result depends on the dtype, unless that op has the trait."""
    for call in samples(case, "float16"):
        s = Sketch()

        def held_wide(x, s=s):
            if x.dtype == "float16":
                return s.change_precision(s.feed(x.astype("float32")), dtype=x.dtype)
            return s.feed(x) if case.op == "zip_map" else x  # Constant keys would give dicts.

        wide = call.map(held_wide)
        with about(call), np.errstate(all="ignore"):
            outputs = unpack(s.builder.op(case.op, *wide.inputs, **wide.arguments))
            got = list(s.builder.build().run(s.feeds, [y.name for y in outputs]).values())
            assert_same(got, unpack(case.reference(*call.inputs, **call.arguments)), case.tolerance)
