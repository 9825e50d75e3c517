"""Slices, windows, views and memory plans that were traced at some sizes are right at others."""

import itertools
import math
import random

import numpy as np
import pytest

import sdops
from sdops.compiler.memory import assign_offsets, lifetimes
from sdops.compiler.size_code import size_function
from sdops.compiler.view_ops import output_views
from sdops.compiler.views import Buffer, View
from sdops.core.errors import InvalidValueError
from sdops.core.shapes import slice_span
from sdops.core.sizes import size_array
from sdops.core.spec import Spec
from sdops.core.windows import Window
from sdops.registry import dispatch
from sdops.registry.catalog import find_op
from tests.compiler.support import draw, symbols, values_at

INT64 = np.dtype("int64")


def test_slice_span_agrees_with_range():
    ends = [None, *range(-7, 8), 2**63 - 1, -(2**63)]
    for size, start, stop, step in itertools.product(range(6), ends, ends, (1, 2, 5, -1, -3)):
        want = range(size)[start:stop:step]
        assert slice_span(size, slice(start, stop, step)) == (want.start, len(want))


def test_slice_span_of_symbols_agrees_with_range():
    rng, served = random.Random(0), 0
    for _ in range(300):
        scope, *sizes = symbols(*draw(rng, 4))
        signs = [rng.choice([None, 1, 1, -1]) for _ in range(3)]

        def entry(sizes, signs=signs):
            return slice(*(sign and sign * x for sign, x in zip(signs, sizes[1:], strict=True)))

        evaluate = size_function(scope, slice_span(sizes[0], entry(sizes)))
        for numbers in (draw(rng, 4) for _ in range(10)):
            if (got := evaluate(numbers)) is not None:
                want, served = range(numbers[0])[entry(numbers)], served + 1
                assert got == [want.start, len(want)]
    assert served > 1000


def slide_by_cases(size, kernel, stride, dilation, padding, pads, ceil_mode):
    """Returns the padding at each end, the windows and the padded size, or None if invalid."""
    extent, (before, after) = (kernel - 1) * dilation + 1, pads
    if padding == "valid":
        room = before + size + after - extent
        if room <= -2 * stride:
            return None
        count = room // stride + 1
        if ceil_mode and room % stride and count * stride < before + size:
            count += 1
        count = max(count, 0)
    else:
        count = math.ceil(size / stride)
        total = max((count - 1) * stride + extent - size, 0)
        before = (total + (padding == "same_lower")) // 2
        after = total - before
    return [before, after, count, max((count - 1) * stride + extent, before + size)]


def slide_of(size, kernel, stride, dilation, *padding):
    try:
        (slide,) = Window((kernel,), (stride,), (dilation,), *padding).slides([size])
    except InvalidValueError:
        return None
    return [slide.before, slide.after, slide.windows, slide.padded_size]


def test_windows_are_counted_alike_on_numbers_and_on_symbols():
    paddings = [
        *((name, (0, 0), False) for name in ("same", "same_lower")),
        *itertools.product(["valid"], [(0, 0), (1, 1), (0, 3), (4, 1)], [False, True]),
    ]
    for *steps, padding in itertools.product((1, 2, 3, 5), (1, 2, 3), (1, 2), paddings):
        geometry = *steps, *padding
        wanted = [slide_by_cases(size, *geometry) for size in range(24)]
        assert [slide_of(size, *geometry) for size in range(24)] == wanted, geometry
        for hint in (2, 5, 20):
            scope, n = symbols(hint)
            traced = slide_of(n, *geometry)
            evaluate = size_function(scope, traced or [])
            for size in range(2, 24):
                got = evaluate([size])
                assert got is None or got == (wanted[size] or []), (geometry, hint, size)
                # No guard depends on a remainder.
                assert got is not None or min(hint, size) < 12, (geometry, hint, size)


def random_view_call(rng, shape):
    """Returns a view op's name, its integer operands and its arguments, for an array's shape."""
    rank = len(shape)
    axis, kind = rng.randrange(rank), rng.randrange(9)
    if kind == 0:
        return "transpose", [rng.sample(range(rank), rank)], {}
    if kind == 1:
        return "reverse", [[axis - rank]], {}
    if kind == 2:
        return "reshape", [[*shape[:axis], -1, *shape[axis + 2 :]]], {}
    if kind == 3:
        return "reshape", [rng.sample(shape, rank)], {}
    if kind == 4:
        return "reshape", [[*shape[:axis], 2, -1, 1, *shape[axis + 1 :]]], {}
    if kind == 5:
        return "broadcast_to", [[2, *(3 if x == 1 else x for x in shape)]], {}
    if kind == 6:
        return "slice", [[int(x == axis) for x in range(rank)], [-1] * rank], {}
    if kind == 7:
        return "split_v", [[1, -1], axis], {}
    begin, end = ([rng.choice([0, 1, -1, -2, x - 1, 99]) for x in shape] for _ in range(2))
    masks = {name: rng.getrandbits(rank) for name in ("begin_mask", "end_mask")}
    masks[rng.choice(["shrink_axis_mask", "new_axis_mask", "end_mask"])] = 1 << axis
    return "strided_slice", [begin, end, rng.choices([1, 1, 1, 2, -1, -2], k=rank)], masks


def viewed(view, name, operands, arguments):
    """Returns an op's last output as a View, or None if it is invalid, empty or takes a copy."""
    op = find_op(name)
    arrays = [size_array(x, [len(x)], INT64) if type(x) is list else np.array(x) for x in operands]
    given = [Spec(view.shape, INT64), *(Spec(x.shape, INT64, x) for x in arrays)]
    call = op.binder.bind(given, arguments)
    try:
        specs = dispatch.infer_outputs(op, call)
    except InvalidValueError:
        return None
    if not specs[-1].shape or any(0 in each.shape for each in specs):
        return None
    call = call.map(lambda x: view if x is given[0] else View.input(x.shape, INT64, x.value))
    views = output_views(op, call, specs)
    return views and views[-1]


def test_chains_of_views_select_the_elements_that_the_ops_do():
    served = 0
    for seed in range(250):
        rng = random.Random(seed)
        hints = draw(rng, 2, high=6)
        scope, n, m = symbols(*hints)
        first = rng.choices([n, m, n, m, 1, 4, 2 * n], k=rng.randint(1, 4))
        view, calls = View.new(first, INT64), []
        for _ in range(6):
            call = random_view_call(rng, view.shape)
            if (result := viewed(view, *call)) is not None:
                view, calls = result, [*calls, call]
        for numbers in (hints, *(draw(rng, 2) for _ in range(4))):
            if (shape := values_at(scope, first, numbers)) is None:
                continue
            want, served = np.arange(math.prod(shape)).reshape(shape), served + (numbers != hints)
            for name, operands, arguments in calls:
                given = [values_at(scope, x, numbers) if type(x) is list else x for x in operands]
                want = dispatch.unpack(sdops.execute(name, want, *given, **arguments))[-1]
            shape, strides, (offset,) = (
                values_at(scope, x, numbers) for x in (view.shape, view.strides, [view.offset])
            )
            got = offset + np.tensordot(strides, np.indices(shape), 1)
            np.testing.assert_array_equal(got, want, f"seed {seed} at {numbers}", strict=True)
    assert served > 300


def assert_apart(scope, spans, all_numbers):
    offsets, total = assign_offsets(spans, 64)
    assert scope.guards == []
    sizes = [total, *(x for each in spans for x in (offsets[each], each.nbytes))]
    evaluate = size_function(scope, sizes)
    first, last = np.array(list(spans.values())).T
    are_live = (first[:, None] <= last) & (first <= last[:, None]) & ~np.eye(len(spans), dtype=bool)
    for numbers in all_numbers:
        room, *values = evaluate(numbers)
        starts, ends = np.array(values[::2]), np.add(values[::2], values[1::2])
        assert not (starts % 64).any() and starts.min() >= 0 and ends.max() <= room
        assert not (are_live & (starts[:, None] < ends) & (starts < ends[:, None])).any()


@pytest.mark.parametrize(("count", "seeds"), [(25, 40), (1000, 1)])
def test_live_buffers_are_apart_at_any_sizes(count, seeds):
    for rng in map(random.Random, range(seeds)):
        scope, n, m = symbols(*draw(rng, 2, high=40))
        factors = [n, m, n + m, (n + 1) // 2, 1, 4, 100]
        spans = {
            Buffer(math.prod(rng.choices(factors, k=3))): (x, x + rng.choice([0, 1, 1, 2, 9]))
            for x in rng.choices(range(count), k=count)
        }
        assert_apart(scope, spans, [draw(rng, 2, high) for high in (3, 9, 50, 500)])


def test_hundreds_of_live_buffers_may_each_have_a_size_of_their_own():
    scope, n = symbols(10)
    assert_apart(scope, {Buffer(4 * (n + x) * n): (0, 1) for x in range(600)}, [[3], [77]])


def test_a_buffer_that_crosses_the_edge_of_a_loop_lives_through_it():
    uses = {"into": [0, 4], "out of": [5, 9], "inner": [4, 5], "between": [2, 4]}
    spans = lifetimes(uses, [range(3, 7), range(1, 9)])
    assert spans == {"into": (0, 8), "out of": (1, 9), "inner": (4, 5), "between": (2, 6)}
