import tracemalloc

import numpy as np
import pytest

from sdops.core.errors import GraphError
from tests.importers.text import INT32, constant, fetch, node, tensor


@pytest.mark.parametrize(
    ("dtype", "elements", "name", "expected"),
    [
        ("DT_FLOAT", "float_val: [1.5, -inf, 2]", "float32", [1.5, -np.inf, 2]),
        ("DT_FLOAT", "float_val: [1, 2]", "float32", [1, 2, 2]),
        ("DT_FLOAT", "float_val: 7", "float32", [7, 7, 7]),
        ("DT_FLOAT", "", "float32", [0, 0, 0]),
        ("DT_FLOAT", "float_val: 7", "float32", []),
        ("DT_DOUBLE", "double_val: 0.1", "float64", [0.1]),
        ("DT_HALF", "half_val: [15360, 49152]", "float16", [1, -2, -2]),
        ("DT_BFLOAT16", "half_val: [16256, 49152]", "bfloat16", [1, -2]),
        ("DT_INT8", "int_val: -128", "int8", [-128]),
        ("DT_UINT16", "int_val: 65535", "uint16", [65535]),
        ("DT_UINT32", f"uint32_val: {2**32 - 1}", "uint32", [2**32 - 1]),
        ("DT_INT64", f"int64_val: {-(2**63)}", "int64", [-(2**63)]),
        ("DT_UINT64", f"uint64_val: {2**64 - 1}", "uint64", [2**64 - 1]),
        ("DT_BOOL", "bool_val: [false, true]", "bool", [False, True, True]),
        ("DT_COMPLEX64", "scomplex_val: [1, 2, 3, 4]", "complex64", [1 + 2j, 3 + 4j, 3 + 4j]),
        ("DT_COMPLEX128", "dcomplex_val: [0.1, -1]", "complex128", [0.1 - 1j]),
        ("DT_INT16", r'tensor_content: "\001\002\377\377"', "int16", [513, -1]),
    ],
)
def test_every_way_to_write_a_tensor(load, dtype, elements, name, expected):
    value = fetch(load(tensor("c", dtype, [len(expected)], elements)), "c")
    assert (value.dtype.name, value.tolist()) == (name, expected)


def test_a_long_repeated_tail(load):
    value = fetch(load(tensor("c", "DT_INT32", [3, 1000], "int_val: [1, 2, 3]")), "c")
    assert value.shape == (3, 1000)
    assert value.ravel().tolist() == [1, 2] + [3] * 2998


def test_changing_a_result_leaves_the_constant_alone(load):
    graph = load(constant("c", [1, 2]), node("same", "Identity", "c"))
    for name in ("c", "same"):
        fetch(graph, name)[:] = 0
    assert fetch(graph, "c").tolist() == [1, 2]


@pytest.mark.parametrize("elements", ["", "float_val: 1", "float_val: [1, 2]"])
def test_a_huge_constant_takes_no_memory_to_load(load, elements):
    load(constant("imports", 1))
    tracemalloc.start()
    try:
        graph = load(tensor("c", "DT_FLOAT", [10**6, 10**6], elements), node("y", "Neg", "c"))
        assert graph.outputs["y"].shape == (10**6, 10**6)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (tensor("c", "DT_FLOAT", [2], 'tensor_content: "abcd"'), "4 bytes do not make"),
        (tensor("c", "DT_FLOAT", [-1], ""), "shape must be known"),
        (tensor("c", "DT_FLOAT", [-2], ""), "negative size"),
        (tensor("c", "DT_FLOAT", [2**62, 2**62], ""), "no array can have shape"),
        (tensor("c", "DT_FLOAT", [1] * 70, ""), "no array can have shape"),
        (tensor("c", "DT_FLOAT", [], "int_val: 1"), "in float_val, not int_val"),
        (tensor("c", "DT_COMPLEX64", [], "scomplex_val: 1"), "holds pairs"),
        (node("c", "Const", dtype=INT32, value="tensor { dtype: DT_FLOAT }"), "value is float32"),
        (node("c", "Const", dtype=INT32), "'value' is missing"),
    ],
)
def test_a_malformed_constant(load, text, pattern):
    with pytest.raises(GraphError, match=rf"node 'c' \(Const\): .*{pattern}"):
        load(text)
