import subprocess
import sys

import numpy as np
import pytest

import sdops
from sdops.core.errors import (
    GraphError,
    InvalidTypeError,
    InvalidValueError,
    SingularMatrixError,
    UnsupportedError,
)
from sdops.importers.tensorflow.table import MAPPINGS, TOPICS
from tests.importers.samples import SAMPLES
from tests.importers.text import FLOAT, INT32, binary, constant, fetch, node, placeholder, tensor
from tools import list_tensorflow_ops

MATRIX = constant("m", [[1.0, 2.0], [3.0, 4.0]])
SEGMENTS = ("data", "ids", "count")
LARGEST = float(np.finfo("float32").max)
IN_GRAPHS = (
    "Assert", "BatchNormWithGlobalNormalization", "Dequantize", "DeviceIndex", "FakeParam",
    "FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", "Print", "PrintV2",
    "RefIdentity",
)  # fmt: skip
OPERANDS = [
    MATRIX,
    constant("data", [2.0, 3.0, 4.0]),
    constant("ids", [0, 0, 2]),
    constant("count", 4),
    constant("shape", [2]),
    constant("zero", 0.0),
]
# The ops that cannot be compared with TensorFlow, which has removed them or has no CPU kernel.
BY_DEFINITION = {
    "AccumulateNV2": (["m", "m"], {"N": "i: 2", "shape": "shape { }"}, [[2, 4], [6, 8]]),
    "BatchMatrixInverse": (["m"], {"adjoint": "b: true"}, [[-2, 1.5], [1, -0.5]]),
    "BatchMatrixDeterminant": (["m"], {}, -2),
    "ParallelConcat": (["m", "m"], {"N": "i: 2"}, [[1, 2], [3, 4], [1, 2], [3, 4]]),
    "RandomPoisson": (["shape", "zero"], {"dtype": FLOAT, "S": INT32}, [0, 0]),
    "TopK": (["m"], {"k": "i: 1"}, [[2], [4]]),
    "SegmentSumV2": (SEGMENTS, {"T": FLOAT}, [5, 0, 4, 0]),
    "SegmentProdV2": (SEGMENTS, {"T": FLOAT}, [6, 1, 4, 1]),
    "SegmentMaxV2": (SEGMENTS, {"T": FLOAT}, [3, -LARGEST, 4, -LARGEST]),
    "SegmentMinV2": (SEGMENTS, {"T": FLOAT}, [2, LARGEST, 4, LARGEST]),
}


def test_every_mapping_is_exercised():
    tested_below = ["CompareAndBitpack", "Const", "NoOp", "Placeholder", "PlaceholderV2"]
    # The tests of these compare whole graphs with TensorFlow, and check that they use them all.
    whole_topics = ("ctc", "cudnn", "lists", "optionals", "tables", "variables")
    in_graphs = [op for op in MAPPINGS if TOPICS[op] in whole_topics or op in IN_GRAPHS]
    assert {*SAMPLES, *BY_DEFINITION, *tested_below, *in_graphs} == set(MAPPINGS)


@pytest.mark.parametrize("op", BY_DEFINITION)
def test_ops_that_tensorflow_cannot_run(load, op):
    inputs, attributes, expected = BY_DEFINITION[op]
    result = fetch(load(*OPERANDS, node("y", op, *inputs, **attributes)), "y")
    np.testing.assert_allclose(result, np.float32(expected), rtol=1e-6, strict=True)


def test_packing_bits(load):
    graph = load(*OPERANDS, placeholder("x"), node("y", "CompareAndBitpack", "x", "zero"))
    assert fetch(graph, "y", x=[1, 0, -1, 2, 0, 0, 0, 3]).tolist() == [0b10010001]


@pytest.mark.parametrize("threshold", [False, True])
def test_packing_booleans_ignores_the_threshold(load, threshold):
    inputs = [node(name, "Placeholder", dtype="type: DT_BOOL") for name in ("x", "threshold")]
    graph = load(*inputs, node("y", "CompareAndBitpack", "x", "threshold", T="type: DT_BOOL"))
    x = np.random.default_rng(0).random((3, 16)) < 0.5
    packed = fetch(graph, "y", x=x, threshold=threshold)
    np.testing.assert_array_equal(packed, np.packbits(x, axis=-1), strict=True)
    with pytest.raises(InvalidValueError, match="threshold must have rank 0"):
        fetch(graph, "y", x=x, threshold=[threshold])


@pytest.mark.parametrize(
    "attributes",
    [{}, {"T": FLOAT, "grad_a": "b: false"}, {"_class": 'list { s: "loc:@m" }', "_x": "i: 1"}],
    ids=["absent", "added later", "private"],
)
def test_attributes_that_change_nothing(load, attributes):
    graph = load(MATRIX, node("y", "MatMul", "m", "m:0", **attributes))
    assert fetch(graph, "y").tolist() == [[7, 10], [15, 22]]


def test_placement_is_ignored(load):
    placed = node("y", "Neg", "m").replace("op:", 'device: "/job:worker/device:GPU:3" op:')
    assert fetch(load(placed, MATRIX), "y").tolist() == [[-1, -2], [-3, -4]]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (placeholder("x"), None),
        (placeholder("x", [-1, 3]), (None, 3)),
        (placeholder("x", []), None),
        (placeholder("x", []) + "versions { producer: 21 }", None),
        (placeholder("x", []) + "versions { producer: 22 }", ()),
        (node("x", "Placeholder", dtype=FLOAT, shape="shape { unknown_rank: true }"), None),
        (node("x", "PlaceholderV2", dtype=FLOAT, shape="shape { }"), ()),
    ],
)
def test_placeholder_shapes(load, text, shape):
    assert load(text).inputs == {"x": sdops.Spec(shape, "float32")}


def test_a_default_can_be_fed(load):
    graph = load(
        constant("one", 1.0),
        node("keep", "PlaceholderWithDefault", "one", dtype=FLOAT, shape="shape { }"),
        node("y", "Neg", "keep"),
    )
    assert graph.inputs == {}
    assert (fetch(graph, "y"), fetch(graph, "y", keep=0.5)) == (-1, -0.5)


def test_one_error_lists_all_that_is_missing(load):
    graph = load(
        MATRIX,
        tensor("words", "DT_VARIANT", [], ""),
        node("text", "Placeholder", dtype="type: DT_RESOURCE"),
        node("odd", "Mystery", "m", "words", body='func { name: "f" }'),
        node("new", "Relu", "odd:1", "^text", rounding="i: 1"),
        node("layout", "BiasAdd", "new", "m", data_format='s: "CHWN"'),
        node("narrow", "Cast", "layout", DstT="type: DT_FLOAT8_E5M2"),
        node("strings", "Neg", "narrow", T="type: DT_STRING"),
        node("y", "Floor", "strings", T=INT32),
        node("fine", "Neg", "m", T="type: DT_FLOAT_REF"),
    )
    assert fetch(graph, "fine")[0, 0] == -1
    with pytest.raises(UnsupportedError) as caught:
        fetch(graph, "y")
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "BiasAdd (data_format 'CHWN'), at node 'layout'",
        "Cast (dtype float8_e5m2), at node 'narrow'",
        "Const (dtype variant), at node 'words'",
        "Floor (dtype int32), at node 'y'",
        "Mystery, at node 'odd'",
        "Neg (dtype string), at node 'strings'",
        "Placeholder (dtype resource), at node 'text'",
        "Relu (attribute 'rounding'), at node 'new'",
    ]


def test_a_truncation_that_would_differ_is_refused(load):
    types = {"SrcT": "type: DT_DOUBLE", "DstT": "type: DT_COMPLEX64"}
    graph = load(tensor("x", "DT_DOUBLE", [], ""), node("y", "Cast", "x", Truncate="b: 1", **types))
    with pytest.raises(UnsupportedError, match="Truncate from float64 to complex64"):
        graph.run()


def test_an_unknown_op_is_not_taken_for_ours_of_that_name(load):
    with pytest.raises(UnsupportedError, match="relu, at node 'y'"):
        fetch(load(MATRIX, node("y", "relu", "m")), "y")


@pytest.mark.parametrize(
    "waiting",
    [
        node("y", "Neg", "m", "^group"),
        node("y", "BatchMatMul", "m", "m", "^group", adj_x="b: true"),
        constant("y", 1.0, "^group"),
    ],
    ids=["call", "several calls", "constant"],
)
def test_control_inputs_run_first(load, waiting):
    graph = load(
        waiting,
        MATRIX,
        node("group", "NoOp", "^check", "^m"),
        node("check", "Div", "divisor", "divisor"),
        node("divisor", "Placeholder", dtype=INT32),
    )
    assert list(graph.run({"divisor": 1})) == ["y"]
    with pytest.raises(InvalidValueError, match="node 'check'"):
        graph.run({"divisor": 0})


def test_extra_nodes_take_no_name_of_the_graph(load):
    graph = load(
        MATRIX,
        node("y", "BatchMatMul", "m", "m", adj_x="b: true", adj_y="b: true"),
        constant("y/matrix_transpose", 5),
        constant("y/matrix_transpose_1", 6),
    )
    assert fetch(graph, "y").tolist() == [[7, 15], [10, 22]]
    assert (fetch(graph, "y/matrix_transpose"), fetch(graph, "y/matrix_transpose_1")) == (5, 6)


def test_outputs_keep_their_numbers(load):
    graph = load(MATRIX, node("rows", "Unpack", "m", num="i: 2"), node("y", "Neg", "rows:1"))
    results = graph.run({}, ["rows:0", "rows:1", "y"])
    assert [each.tolist() for each in results.values()] == [[1, 2], [3, 4], [-3, -4]]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (node("m", "NoOp"), "'m' is used twice"),
        (node("", "NoOp"), "is empty"),
        (node("y", "Neg", "lost"), r"node 'y' \(Neg\): it needs 'lost'"),
        (node("y", "Mystery", "^lost"), "needs 'lost'"),
        (node("y", "Neg", "m:1"), "needs 'm:1'"),
        (node("y", "Add", "m"), "takes 2 inputs, got 1"),
        (node("y", "Gather", "m", "m", "m"), "takes 2 inputs, got 3"),
        (node("y", "Pack", "m", N="i: 2"), "takes 2 inputs, got 1"),
        (node("y", "ConcatV2"), "takes 2 inputs, got 0"),
        (node("y", "Cast", "m"), "'DstT' is missing"),
        (node("y", "MatMul", "m", "m", transpose_a="i: 1"), "'transpose_a' must hold 'b', got 'i'"),
    ],
)
def test_a_malformed_graph(load, text, pattern):
    with pytest.raises(GraphError, match=pattern):
        load(MATRIX, text)


def draws(load, **seeds):
    """Two runs of a fresh load, in each of which two nodes draw."""
    samplers = [node(name, "RandomUniform", "shape", dtype=FLOAT, **seeds) for name in "ab"]
    graph = load(constant("shape", [8]), *samplers)
    return [[each.tolist() for each in graph.run().values()] for _ in range(2)]


def test_seeds_fix_a_sequence_that_each_load_repeats(load):
    first, second = sequence = draws(load, seed="i: 1", seed2="i: 2")
    assert draws(load, seed="i: 1", seed2="i: 2") == sequence
    assert first != second
    assert first[0] == first[1]
    assert draws(load, seed="i: 2", seed2="i: 1") != sequence
    assert draws(load, seed2="i: -5") == draws(load, seed2="i: -5")


def test_without_seeds_every_draw_is_fresh(load):
    runs = draws(load, seed="i: 0", seed2="i: 0") + draws(load)
    assert len({tuple(each) for run in runs for each in run}) == 8


def test_an_inverse_fails_only_on_a_zero_pivot(load):
    graph = load(placeholder("x"), node("y", "MatrixInverse", "x"))
    step = 2.0**-23
    inverse = fetch(graph, "y", x=[[1, 1], [1, 1 + step]])
    np.testing.assert_allclose(inverse * step, [[1, -1], [-1, 1]], rtol=1e-6)
    with pytest.raises(SingularMatrixError, match="node 'y'"):
        fetch(graph, "y", x=[[1, 1], [1, 1]])


def test_a_long_chain_written_backwards(load):
    chain = [node(f"n{at}", "Neg", f"n{at + 1}") for at in range(5001)]
    assert fetch(load(binary(*chain, constant("n5001", 2))), "n0") == -2


def test_a_dense_layer_needs_no_heavy_import(tmp_path):
    path = tmp_path / "dense.pb"
    path.write_bytes(binary(MATRIX, node("z", "MatMul", "m", "m"), node("y", "Softmax", "z")))
    script = "import sys, sdops; sdops.load(sys.argv[1]).run(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert not {"llvmlite", "scipy", "ml_dtypes", "tensorflow"} & set(modules)


def test_the_table_in_the_docs_is_current():
    page = list_tensorflow_ops.PAGE.read_text(encoding="utf-8")
    assert list_tensorflow_ops.table() in page, "run tools/list_tensorflow_ops.py"


def test_a_call_that_its_op_rejects_fails_only_the_runs_that_need_it(load):
    graph = load(MATRIX, node("y", "Neg", "m"), node("bad", "DynamicStitch", N="i: 0"))
    assert fetch(graph, "y").tolist() == [[-1, -2], [-3, -4]]
    with pytest.raises(InvalidTypeError, match="node 'bad'"):
        fetch(graph, "bad")


def test_a_number_that_the_nodes_dtype_cannot_hold(load):
    with pytest.raises(InvalidValueError, match="nan cannot be held as int32"):
        load(constant("x", 1), node("y", "Expint", "x", T=INT32))


def test_an_optional_with_an_empty_list_of_dtypes(load):
    with pytest.raises(GraphError, match="'Toutput_types' must hold a dtype"):
        load(MATRIX, node("y", "OptionalFromValue", "m", Toutput_types="list { }"))
