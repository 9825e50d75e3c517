"""The kernels screen ids as they go, so a bad one must be caught wherever it lies."""

import numpy as np
import pytest

import sdops
from tests.kernels.segments import Shape, make_ids, op_name, reduce

each_large_call = pytest.mark.parametrize(
    ("reduction", "gradient", "shape"),
    [
        ("sum", False, Shape(262_147, 1, 5)),
        ("sum", False, Shape(262_147, 1, 200_003, "skewed")),
        ("sum", False, Shape(400_009, 1, 2**17, "skewed")),
        ("max", False, Shape(14_001, 19, 9_001)),
        ("prod", False, Shape(301, 2053, 290)),
        ("sum", True, Shape(262_147, 1, 5)),
        ("mean", True, Shape(14_001, 19, 37)),
        ("max", True, Shape(14_001, 19, 1_009)),
        ("max", True, Shape(14_001, 19, 9_001)),
    ],
    ids=str,
)


def positions(rows):
    """The ends, and either side of where vectors, chunks and runs of a gradient may be cut."""
    cuts = [1, 16, rows // 4, rows // 2, rows * 3 // 4, 2**14 // 19, 2**14, rows & -16, rows - 1]
    return sorted({at for cut in cuts for at in (cut - 1, cut) if at < rows})


def runner(reduction, gradient, shape, ordered):
    data = np.ones((shape.rows, shape.width), np.float32)
    grad = np.ones((shape.segments, shape.width), np.float32)
    if gradient:
        return lambda ids: sdops.execute(op_name(reduction, ordered) + "_bp", data, ids, grad)[0]
    return lambda ids: reduce(reduction, ordered, data, ids, shape.segments)


def with_id(ids, at, value):
    changed = ids.astype(np.int32 if -(2**31) <= value < 2**31 else np.int64)
    changed[at] = value
    return changed


@pytest.mark.slow
@each_large_call
def test_an_unsorted_id_that_is_too_high_is_named(reduction, gradient, shape):
    run = runner(reduction, gradient, shape, ordered=False)
    ids = make_ids(np.random.default_rng(0), shape, ordered=False)
    for at in positions(shape.rows):
        for value in (shape.segments, 2**31 - 1, 2**32, 2**63 - 1):
            with pytest.raises(sdops.SdopsError, match=rf"got {value} at ids\[{at}\]"):
                run(with_id(ids, at, value))


@pytest.mark.slow
@each_large_call
def test_any_negative_id_drops_its_row(reduction, gradient, shape):
    run = runner(reduction, gradient, shape, ordered=False)
    ids, places = make_ids(np.random.default_rng(0), shape, ordered=False), positions(shape.rows)
    want = run(with_id(ids, places, -1))
    for value in (-2, -(2**31), -(2**32), -(2**63)):
        np.testing.assert_array_equal(run(with_id(ids, places, value)), want)


@pytest.mark.slow
@each_large_call
def test_a_sorted_id_out_of_order_is_named(reduction, gradient, shape):
    run = runner(reduction, gradient, shape, ordered=True)
    ids = np.maximum(make_ids(np.random.default_rng(0), shape, ordered=True), 1)
    for at in positions(shape.rows)[:-1]:
        for value in (-1, -(2**31), -(2**63)):
            with pytest.raises(sdops.SdopsError, match=rf"got {value} at ids\[{at}\]"):
                run(with_id(ids, at, value))
        for value in (shape.segments, 2**31 - 1, 2**32 + int(ids[at]), 2**63 - 1):
            with pytest.raises(sdops.SdopsError, match=rf"after {value} at ids\[{at + 1}\]"):
                run(with_id(ids, at, value))
        if at:
            with pytest.raises(sdops.SdopsError, match=rf"not decrease, .* at ids\[{at}\]"):
                run(with_id(ids, at, int(ids[at - 1]) - 1))


@pytest.mark.slow
@pytest.mark.parametrize("last", [0, 3, -1, -(2**63)])
def test_a_low_last_id_does_not_let_the_rest_overrun_the_output(last):
    ids = with_id(np.arange(262_147), -1, last)
    with pytest.raises(sdops.SdopsError, match=rf"got {last} .*at ids\[262146\]"):
        sdops.execute("segment_sum", np.ones(len(ids), np.float32), ids)


@pytest.mark.parametrize("value", [2**63, 2**64 - 1])
def test_a_huge_unsigned_id_is_not_taken_for_a_negative_one(value):
    data, ids = np.ones(3, np.float32), np.array([0, value, 1], np.uint64)
    with pytest.raises(sdops.SdopsError, match=rf"got {value} at ids\[1\]"):
        sdops.execute("unsorted_segment_sum", data, ids, 2)
    with pytest.raises(sdops.SdopsError, match=f"after {value}"):
        sdops.execute("segment_sum", data, ids)


@pytest.mark.parametrize("count", [2**50, 2**62, 2**63 - 1])
@pytest.mark.parametrize("ordered", [True, False])
def test_more_segments_than_memory_is_an_error(ordered, count):
    with pytest.raises(sdops.SdopsError, match=op_name("sum", ordered)):
        reduce("sum", ordered, np.ones(2, np.float32), np.array([0, count - 1]), count)
