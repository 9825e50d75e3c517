"""Every way that a segment op can be cut up gives the right answer."""

import itertools

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.helpers.cpu.segment import layouts, unsorted_ids
from sdops.helpers.cpu.segment.accumulators import MIN_ELEMENTS_TO_SPLIT
from tests.kernels import segments
from tests.kernels.segments import (
    FEW_ROWS,
    FEW_SCALARS,
    MAIN_SHAPES,
    MANY_ROWS,
    MANY_SCALARS,
    MANY_WIDE,
    WIDE,
    Shape,
    make_data,
    make_ids,
    op_name,
    reduce,
)
from tests.kernels.support import digest, on_any_threads

slow = pytest.mark.slow
each_order = pytest.mark.parametrize("ordered", [True, False], ids=["sorted", "unsorted"])

OTHER_SHAPES = [
    Shape(262_144, 1, 1),
    Shape(262_144, 1, 8, "equal"),
    Shape(262_144, 1, 262_144, "equal"),
    Shape(300_007, 1, 1_000_003, "gaps"),
    Shape(20_011, 19, 30_011, "gaps"),
    Shape(17, 1, 600_001),
    Shape(3, 100_003, 2),
    Shape(1, 300_007, 3),
    Shape(600, 1024, 140, "skewed"),
    Shape(600, 1025, 140, "skewed"),
    Shape(8_209, 129, 100),
    # From 2**20 elements, a narrow width has a kernel of its own.
    Shape(350_003, 3, 7),
    Shape(350_003, 3, 50_021, "skewed"),
    Shape(65_537, 16, 1_009),
    Shape(14_591, 72, 3),
    Shape(14_591, 72, 2_003, "skewed"),
]


def assert_rounded(got, want, exactly):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if dtypes.is_integer(want.dtype):
        np.testing.assert_array_equal(got, want)
        return
    bound = 0 if exactly else 2 * float(dtypes.finfo(want.dtype).eps)
    got, want = got.astype(np.float64), want.astype(np.float64)
    if not np.array_equal(got, want):
        np.testing.assert_allclose(got, want, rtol=bound, atol=0)


def check_forward(reduction, ordered, shape, dtype="float32", execute=on_any_threads):
    rng = np.random.default_rng(shape[:3])
    data, ids = make_data(rng, shape, reduction, dtype), make_ids(rng, shape, ordered)
    got = reduce(reduction, ordered, data, ids, shape.segments, execute)
    want = segments.expected(reduction, ordered, data, ids, shape.segments)
    assert_rounded(got, want, exactly=reduction not in ("mean", "sqrt_n"))


def check_backward(reduction, ordered, shape, dtype="float32", execute=on_any_threads):
    rng = np.random.default_rng(shape[:3])
    data, ids = make_data(rng, shape, reduction, dtype), make_ids(rng, shape, ordered)
    grad = rng.uniform(1, 2, (shape.segments, shape.width)).astype(data.dtype)
    got, ids_copy = execute(op_name(reduction, ordered) + "_bp", data, ids, grad)
    want = segments.expected_gradient(reduction, data, ids, grad)
    assert_rounded(got, want, exactly=reduction == "sum")
    np.testing.assert_array_equal(ids_copy, ids)


EACH_OP = [
    pytest.param(reduction, ordered, id=op_name(reduction, ordered))
    for ordered in (True, False)
    for reduction in ("sum", "mean", "prod", "max", "min", "sqrt_n")
    if reduction != "sqrt_n" or not ordered
]
each_op = pytest.mark.parametrize(("reduction", "ordered"), EACH_OP)
each_direction = pytest.mark.parametrize(
    "check", [check_forward, check_backward], ids=["forward", "backward"]
)


@each_op
@each_direction
def test_small_shapes(check, reduction, ordered):
    rng = np.random.default_rng(1)
    for width in (1, 2, 3, 15, 16, 17, 31, 72, 1025):
        for pattern in ("even", "skewed", "gaps"):
            rows, count = map(int, rng.integers(1, 30 if width > 72 else 200, 2))
            check(reduction, ordered, Shape(rows, width, count, pattern), execute=sdops.execute)


@each_order
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_shapes_on_both_sides_of_the_limits_for_small_calls(ordered, dtype):
    """A table goes on the stack, then on the heap; and then the rows are split into chunks."""
    element_bytes = layouts.forward_layout("sum", np.dtype(dtype)).bytes_per_element
    shapes = [Shape(MIN_ELEMENTS_TO_SPLIT - less, 1, 99) for less in (0, 1)]
    for limit in (unsorted_ids._STACK_BYTES, unsorted_ids._MAX_UNSPLIT_BYTES):
        for width, more in itertools.product((1, 4), (0, 1)):
            shapes.append(Shape(1_001, width, limit // (element_bytes * width) + more, "skewed"))
    for shape in shapes:
        check_forward("sum", ordered, shape, dtype)


@slow
@each_op
@each_direction
@pytest.mark.parametrize("shape", MAIN_SHAPES, ids=str)
def test_large_shapes(check, reduction, ordered, shape):
    check(reduction, ordered, shape)


@slow
@each_order
@pytest.mark.parametrize("reduction", ["sum", "min"])
@pytest.mark.parametrize("shape", OTHER_SHAPES, ids=str)
def test_awkward_shapes(reduction, ordered, shape):
    check_forward(reduction, ordered, shape)


@slow
@each_order
@pytest.mark.parametrize(
    ("reduction", "shape"),
    [
        ("mean", Shape(350_003, 3, 50_021, "skewed")),
        ("max", Shape(14_591, 72, 3)),
        ("prod", Shape(3, 100_003, 2)),
        ("max", Shape(17, 1, 600_001)),
        ("mean", Shape(300_007, 1, 1_000_003, "skewed")),
        ("mean", Shape(1_009, 3, 200_003, "gaps")),
        ("prod", Shape(100_003, 1, 1_000_003, "skewed")),
        ("max", Shape(20_011, 19, 30_011, "gaps")),
    ],
    ids=str,
)
def test_gradients_of_awkward_shapes(reduction, ordered, shape):
    check_backward(reduction, ordered, shape)


@slow
@pytest.mark.parametrize(
    ("reduction", "ordered", "dtype", "shapes"),
    [
        ("sum", False, "float16", [FEW_ROWS, MANY_ROWS, MANY_WIDE]),
        ("max", False, "bfloat16", [FEW_SCALARS, MANY_SCALARS]),
        ("sum", True, "bfloat16", [FEW_SCALARS]),
        ("mean", False, "float64", [FEW_ROWS, MANY_ROWS, MANY_WIDE]),
        ("max", False, "float64", [FEW_ROWS, MANY_ROWS]),
        ("prod", False, "float64", [FEW_ROWS, MANY_ROWS]),
        ("sum", False, "int8", [FEW_ROWS, MANY_ROWS]),
        ("prod", False, "int64", [FEW_SCALARS, MANY_SCALARS]),
        ("min", False, "int16", [FEW_ROWS, MANY_ROWS, MANY_WIDE]),
        ("max", False, "uint64", [FEW_SCALARS, MANY_SCALARS]),
        ("min", True, "int32", [FEW_SCALARS, MANY_SCALARS, FEW_ROWS]),
        ("max", True, "uint8", [FEW_SCALARS, WIDE]),
        ("mean", True, "int16", [FEW_SCALARS, FEW_ROWS]),
    ],
    ids=lambda value: "" if isinstance(value, list) else None,
)
def test_other_dtypes(reduction, ordered, dtype, shapes):
    for shape in shapes:
        check_forward(reduction, ordered, shape, dtype)


@slow
@pytest.mark.parametrize(("reduction", "dtype"), [("max", "float16"), ("mean", "bfloat16")])
def test_gradients_of_other_dtypes(reduction, dtype):
    check_backward(reduction, False, MANY_ROWS, dtype)


@slow
@each_order
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [FEW_SCALARS, MANY_SCALARS, FEW_ROWS, MANY_ROWS], ids=str)
def test_inexact_sums_have_the_same_bits_for_any_threads_and_ids(ordered, dtype, shape):
    rng = np.random.default_rng(2)
    size = (shape.rows, shape.width)
    data = (rng.normal(size=size) * np.exp(rng.normal(size=size) * 10)).astype(dtype)
    ids = make_ids(rng, shape, ordered)
    narrow = reduce("sum", ordered, data, ids, shape.segments, on_any_threads)
    wide = reduce("sum", ordered, data, ids.astype(np.int64), shape.segments)
    assert digest(narrow) == digest(wide)


@slow
@pytest.mark.parametrize("rows", [255, 256, 257, 511, 512, 513, 70_000])
@pytest.mark.parametrize("count", [1, 3])
def test_no_row_is_lost_where_a_sum_is_set_aside(rows, count):
    ids = np.tile(np.int32([2**17 - 1, 0, 77][:count]), rows)
    got = on_any_threads("unsorted_segment_sum", np.ones(len(ids), np.float32), ids, 2**17)
    np.testing.assert_array_equal(got, np.bincount(ids, minlength=2**17))


@slow
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        (Shape(2_400_001, 1, 2**17, "skewed"), "float32"),
        (Shape(2_400_001, 1, 2**16 + 5, "skewed"), "float64"),
        (Shape(40_009, 19, 15_013, "skewed"), "float32"),
    ],
    ids=str,
)
def test_sums_are_set_aside_in_each_of_several_tables(shape, dtype):
    check_forward("sum", False, shape, dtype)


@slow
@pytest.mark.parametrize("width", [1, 3])
def test_a_table_larger_than_the_caches_is_cleared_to_its_end(width):
    count = 2**23 // width + 5
    out, ids = np.full((count, width), np.nan, np.float32), np.int32([0, count - 2, 0])
    on_any_threads("unsorted_segment_sum", np.ones((3, width), np.float32), ids, count, out=out)
    assert np.flatnonzero(out.any(axis=1)).tolist() == [0, count - 2]
    np.testing.assert_array_equal(out[ids[:2]], np.repeat([[2], [1]], width, axis=1))


@each_order
@pytest.mark.parametrize("dtype", dtypes.INTEGERS)
def test_ids_of_any_integer_dtype(ordered, dtype):
    data, ids = np.float32([1, 2, 4, 8]), np.array([0, 0, 3, 127], dtype)
    want = np.bincount([0, 0, 3, 127], data)
    np.testing.assert_array_equal(reduce("sum", ordered, data, ids, 128), want)
    grad = np.arange(128, dtype=np.float32)
    got, copy = sdops.execute(op_name("sum", ordered) + "_bp", data, ids, grad)
    assert (got.tolist(), copy.tolist(), copy.dtype) == ([0, 0, 3, 127], ids.tolist(), ids.dtype)


def test_more_segments_than_the_ids_dtype_can_count():
    got = sdops.execute("unsorted_segment_sum", np.float32([1, 2]), np.int8([127, -128]), 300)
    np.testing.assert_array_equal(got, np.arange(300) == 127)
