"""A few bytes that ask for a great deal are refused, with the limit named."""

import io
import os
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy
from onnx import TensorProto, helper

import sdops
from sdops.importers.tensorflow.sorted_table import read_table
from tests.importers.test_untidy_graphs import function, library
from tests.importers.text import constant, fetch, node, placeholder, tensor
from tests.robustness import trials
from tests.robustness.counting import lines_run

HUGE = [10**6, 10**6]


@contextmanager
def refused(limit):
    """Without the memory being taken first."""
    tracemalloc.start()
    try:
        with pytest.raises(sdops.SdopsError, match=f"the limit {limit} is .*SDOPS_MAX_"):
            yield
        assert tracemalloc.get_traced_memory()[1] < 50 * 10**6
    finally:
        tracemalloc.stop()


def onnx_model(nodes, functions=(), **parts):
    x, y = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [])] for name in "xy")
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]
    graph = helper.make_graph(nodes, "graph", x, y, **parts)
    return helper.make_model(graph, functions=functions, opset_imports=opsets).SerializeToString()


def looping(count, inner=None):
    """A graph that takes a vector, and makes it longer `count` times. It runs `inner` each time."""

    def over_state(make):
        builder = sdops.GraphBuilder()
        return builder.build(
            make(builder, builder.input("at", (), "int64"), builder.input("x", None))
        )

    def step(builder, at, x):
        longer = builder.op("concat", x, [1.0])
        if inner is not None:
            builder.op("while_loop", 0, [1.0], **inner, name="inner")
        return [builder.op("add", at, 1, after=["inner"] * (inner is not None)), longer]

    condition = over_state(lambda builder, at, x: builder.op("less", at, count))
    return {"condition": condition, "body": over_state(step)}


def test_the_defaults():
    limits = sdops.get_limits()
    assert (
        2**28
        < limits.pop("array_bytes")
        <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    )
    assert limits == {
        "file_bytes": 2**31, "inlined_nodes": 10**6, "list_length": 2**24, "loop_iterations": None,
        "nesting": 64,
    }  # fmt: skip


@pytest.mark.parametrize("bad", [{"nestng": 1}, *({"nesting": x} for x in (-1, 1.5, True, "1"))])
def test_a_bad_setting_changes_nothing(bad, set_limits):
    before = sdops.get_limits()
    with pytest.raises(sdops.SdopsError, match="nesting"):
        set_limits(list_length=1, **bad)
    assert sdops.get_limits() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("value", "message"),
    [("1k", "array_bytes is 1,024"), ("lots", "SDOPS_MAX_ARRAY_BYTES must be"), ("none", "")],
)
def test_the_environment_sets_them_for_the_command_line(value, message):
    done = subprocess.run(
        [sys.executable, "-m", "sdops", "exec", "fill", "[1000]", "0"],
        env=os.environ | {"SDOPS_MAX_ARRAY_BYTES": value},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, message in done.stderr) == (bool(message), True)


def test_a_new_limit_binds_calls_and_plans_that_have_run(set_limits):
    column, row = np.ones((100, 1), "f"), np.ones(100, "f")
    builder = sdops.GraphBuilder()
    graph = builder.build({"y": builder.op("add", builder.input("x", None), row)})
    for use in (lambda: sdops.execute("add", column, row), lambda: fetch(graph, "y", x=column)):
        set_limits(array_bytes=40_000)
        assert [use().sum() for _ in range(3)] == [20_000] * 3
        set_limits(array_bytes=39_999)
        with refused("array_bytes"):
            use()


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        tensor("c", "DT_FLOAT", HUGE, "float_val: 1"),
        tensor("c", "DT_FLOAT", HUGE, "float_val: [1, 2]"),
        constant("s", HUGE) + constant("v", 1.0) + node("c", "Fill", "s", "v"),
        constant("s", HUGE) + constant("v", [[1.0]]) + node("c", "Tile", "v", "s"),
        constant("s", HUGE) + constant("v", 1.0) + node("c", "BroadcastTo", "v", "s"),
    ],
    ids=["repeated", "repeated tail", "Fill", "Tile", "BroadcastTo"],
)
def test_a_huge_constant(load, source, optimize):
    graph = load(source, constant("axes", [0, 1]), node("y", "Sum", "c", "axes"))
    with pytest.raises(MemoryError, match="the limit array_bytes"):
        graph.run({}, "y", optimize=optimize)


def test_a_repeated_constant_is_not_folded_into_a_large_one(load):
    graph = load(
        tensor("c", "DT_FLOAT", [10**7], "float_val: 1"),
        node("n", "Neg", "c"),
        node("y", "Shape", "n"),
    )
    tracemalloc.start()
    try:
        assert fetch(graph, "y").tolist() == [10**7]
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_a_huge_sparse_initializer(load):
    values = helper.make_tensor("y", TensorProto.FLOAT, [1], [1])
    sparse = helper.make_sparse_tensor(
        values, helper.make_tensor("", TensorProto.INT64, [1], [0]), HUGE
    )
    with refused("array_bytes"):
        load(onnx_model([], sparse_initializer=[sparse]))


def test_array_files_that_declare_or_unpack_to_too_much(shell, set_limits):
    npy.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": tuple(HUGE)}
    )
    Path("x.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.write("x.npy")
    for name in ("x.npy", "x.npz"):
        assert "cut short, or is not an array of float32[1000000, " in shell.error(
            "exec", "abs", name
        )
    np.savez_compressed("x.npz", np.zeros(10**6))
    set_limits(array_bytes=10**6)
    assert "'arr_0.npy': an array of float64[1000000] would" in shell.error("exec", "size", "x.npz")


@pytest.mark.parametrize(
    "call",
    [
        ("create_list", 2**40),
        ("resize_list", [np.ones(1)], 2**40),
        ("write_list", [np.ones(1)], np.ones(1), 2**40),
        ("scatter_list", None, np.ones((1, 1)), [2**40]),
    ],
    ids=lambda call: call[0],
)
def test_a_huge_list(call):
    with refused("list_length"):
        sdops.execute(*call)


def test_a_huge_list_of_empty_arrays():
    with refused("list_length"):
        sdops.execute("unstack_list", np.ones((2**40, 0)), axis=0)


def test_a_file_that_is_too_long(load, set_limits, tmp_path):
    with (tmp_path / "hollow").open("wb") as file:
        file.truncate(2**31 + 1)
    with refused("file_bytes"):
        sdops.load(tmp_path / "hollow")
    (tmp_path / "hollow").rename(tmp_path / "saved_model.pb")
    with refused("file_bytes"):
        sdops.load(tmp_path)
    set_limits(file_bytes=len(placeholder("x")))
    assert list(load(placeholder("x")).inputs) == ["x"]
    with refused("file_bytes"):
        load(placeholder("xx"))


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/zero")
def test_a_file_with_no_end(set_limits):
    set_limits(file_bytes=2**20)
    with refused("file_bytes"):
        sdops.load("/dev/zero")


def onnx_calls(depth, calls):
    """Each function calls the next so many times."""

    def call(at, x, y):
        return (
            helper.make_node(f"f{at}", [x], [y], domain="own")
            if at < depth
            else helper.make_node("Neg", [x], [y])
        )

    names = ["x", *map(str, range(calls - 1)), "y"]
    functions = [
        helper.make_function(
            "own",
            f"f{at}",
            ["x"],
            ["y"],
            [call(at + 1, *names[k : k + 2]) for k in range(calls)],
            [],
        )
        for at in range(depth)
    ]
    return onnx_model([call(0, "x", "y")], functions)


def test_functions_that_unfold_too_far(load, set_limits):
    assert fetch(load(onnx_calls(5, 2)), "y", x=3) == 3
    with refused("inlined_nodes"):
        load(onnx_calls(60, 2))
    set_limits(inlined_nodes=50)
    with refused("inlined_nodes"):
        load(onnx_calls(5, 2))


def test_functions_that_nest_too_deep(load, set_limits):
    with refused("nesting"):
        load(onnx_calls(70, 1))
    set_limits(nesting=70)
    assert fetch(load(onnx_calls(70, 1)), "y", x=3) == -3
    set_limits(nesting=None)
    with pytest.raises(sdops.SdopsError, match="Python's recursion limit"):
        load(onnx_calls(2000, 1))


def test_loops_can_be_bounded(set_limits):
    set_limits(loop_iterations=12)
    for _ in range(2):
        assert sdops.execute("while_loop", 0, [1.0], **looping(12))[0] == 12
    assert sdops.execute("while_loop", 0, [1.0], **looping(3, looping(3)))[0] == 3
    for loop in (looping(13), looping(2**62), looping(4, looping(3))):
        with refused("loop_iterations"):
            sdops.execute("while_loop", 0, [1.0], **loop)


def nested_loops(depth):
    """The shape of each one's state changes, so its body is inferred more than once."""
    loop = looping(1)
    for _ in range(depth - 1):
        loop = looping(1, loop)
    builder = sdops.GraphBuilder()
    return builder.build({"y": builder.op("while_loop", 0, [1.0], **loop)[1]})


def test_deep_loops_take_no_exponential_time(tmp_path):
    def use():
        nested_loops(20).save(tmp_path / "model")
        graph = sdops.load(tmp_path / "model")
        assert graph.outputs["y"].dtype == "float32"
        assert fetch(graph, "y").tolist() == [1, 1]

    lines_run(use, at_most=4 * 10**6)
    assert fetch(nested_loops(64), "y").tolist() == [1, 1]
    with pytest.raises(sdops.SdopsError, match="the limit nesting is 64"):
        nested_loops(65)


def test_deep_onnx_loops_take_no_exponential_time(load):
    def value(name, dtype=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, None)

    def loop(depth, result):
        at, on, state, longer, inner = (f"{name}{depth}" for name in "abcde")
        nodes = loop(depth - 1, inner) if depth else [helper.make_node("Abs", ["start"], [inner])]
        nodes.append(helper.make_node("Concat", [state, inner], [longer], axis=0))
        inputs = [value(at, TensorProto.INT64), value(on, TensorProto.BOOL), value(state)]
        body = helper.make_graph(nodes, "body", inputs, [inputs[1], value(longer)])
        return [helper.make_node("Loop", ["once", "", "start"], [result], body=body)]

    stored = [
        helper.make_tensor("once", TensorProto.INT64, [], [1]),
        helper.make_tensor("start", TensorProto.FLOAT, [1], [1]),
    ]
    data = onnx_model(loop(15, "y"), initializer=stored)
    lines_run(
        lambda: np.testing.assert_array_equal(fetch(load(data), "y"), [1] * 17), at_most=4 * 10**6
    )


def test_a_huge_output_number_on_a_node_that_cannot_be_inferred(load):
    graph = load(constant("x", [1.0]), constant("shape", [7]), node("y", "Reshape", "x", "shape"))
    with pytest.raises(sdops.SdopsError, match="too few outputs"):
        fetch(graph, "y:999999999")


def test_a_huge_constant_that_should_have_a_row_for_each_axis(load):
    paddings = tensor("p", "DT_INT32", [10**7, 2], "int_val: -1")
    with pytest.raises(sdops.SdopsError, match="paddings has 10000000 entries"):
        fetch(load(constant("x", [1.0]), paddings, node("y", "Pad", "x", "p")), "y")


def test_a_result_that_cannot_be_allocated(load, set_limits):
    set_limits(array_bytes=None)
    with pytest.raises(sdops.SdopsError, match="copying the results") as raised:
        fetch(load(tensor("y", "DT_FLOAT", [2**30, 2**30], "")), "y")
    assert isinstance(raised.value, MemoryError)


def test_function_attributes_that_double_with_each_call(load):
    twice = " ".join(f'attr {{ key: "{key}" value {{ placeholder: "g" }} }}' for key in "ab")
    functions = [
        function(
            f"f{at}",
            node("b", f"f{at + 1}", "a", g=f"func {{ {twice} }}"),
            result="b:out:0",
            attr='attr { name: "g" }',
        )
        for at in range(60)
    ]
    with pytest.raises(sdops.SdopsError, match="attributes grow past"):
        load(
            placeholder("x"),
            node("y", "f0", "x", g="i: 1"),
            library(*functions, function("f60", result="a")),
        )


def test_a_checkpoint_index_whose_keys_repeat_a_long_start():
    index = trials.index_file({b"k" * 100_000: b""}, lambda block: block)
    assert list(read_table(index)) == [b"k" * 100_000]
    # Each of these entries says: the first 100,000 bytes of the key before.
    repeats = b"\xa0\x8d\x06\0\0" * 100_000
    index = trials.index_file(
        {b"k" * 100_000: b""}, lambda block: block[:-9] + repeats * (len(block) > 100) + block[-9:]
    )
    with pytest.raises(sdops.SdopsError, match="keys are far longer"):
        read_table(index)


@pytest.mark.parametrize(
    "call",
    [
        ("bincount", [2**40]),
        ("dynamic_stitch", np.int64([2**40]), np.ones(1)),
        ("ragged_range", 0, 2**40, 1),
        ("sequence_mask", [2**40]),
    ],
    ids=lambda call: call[0],
)
def test_an_output_whose_size_is_in_the_data(call):
    with refused("array_bytes"):
        sdops.execute(*call)


def test_an_empty_array_with_a_vast_axis_costs_nothing():
    x = np.empty((2**40, 0), np.float32)
    assert sdops.execute("softmax", x).shape == x.shape
    assert sdops.execute("unique_with_counts", x, [1])[0].shape == x.shape
