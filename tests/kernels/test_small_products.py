"""Batches of small matrix products, called by name and in compiled graphs."""

import itertools
import math

import numpy as np
import pytest

import sdops
from sdops.core.spec import Spec
from sdops.helpers.cpu.workload import MAX_SMALL_PRODUCT
from sdops.registry.catalog import find_shipped_op
from sdops.registry.direct_calls import bind_portable_body
from tests.executor.support import Sketch, compiled_ops
from tests.kernels.support import digest, on_any_threads

slow = pytest.mark.slow
SIZES = (1, 2, 3, 4, 5, 8, 13, 16, 17, MAX_SMALL_PRODUCT, MAX_SMALL_PRODUCT + 1)


def whole_numbers(*shape, dtype="float32"):
    """Small enough that every sum of their products is exact."""
    return np.random.default_rng(shape).integers(-7, 8, shape).astype(dtype)


def assert_multiplies(a, b, **transposes):
    left, right = (
        x.mT if transposes.get(name) else x for name, x in (("transpose_a", a), ("transpose_b", b))
    )
    want = (left.astype(int) @ right.astype(int)).astype(a.dtype)
    np.testing.assert_array_equal(sdops.execute("matmul", a, b, **transposes), want, strict=True)


@slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_shape_of_tile(dtype):
    for rows, depth, columns in itertools.product(SIZES, (1, 5, MAX_SMALL_PRODUCT), SIZES):
        a, b = (whole_numbers(3, *x, dtype=dtype) for x in ((rows, depth), (depth, columns)))
        assert_multiplies(a, b)
        assert_multiplies(a.mT.copy(), b.mT.copy(), transpose_a=True, transpose_b=True)


@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((), (9,)), ((9,), ()), ((3, 1), (7,)), ((2, 1, 3), (5, 1))], ids=str
)
def test_batches_broadcast_in_any_layout(a_batch, b_batch):
    def layouts(x):
        spread = np.broadcast_to(x, np.broadcast_shapes(a_batch, b_batch) + x.shape[-2:])
        return x, x.mT.copy().mT, x.repeat(2, -1)[..., ::2], spread, spread.mT.copy().mT, x[::-1]

    a, b = whole_numbers(*a_batch, 5, 2), whole_numbers(*b_batch, 2, 6)
    for left, right in itertools.product(layouts(a), layouts(b)):
        assert_multiplies(left, right)
        assert_multiplies(left.mT, right.mT, transpose_a=True, transpose_b=True)


def test_either_operand_may_be_a_vector():
    x = whole_numbers(2, 3, 5, 6)
    assert_multiplies(x, whole_numbers(6))
    assert_multiplies(whole_numbers(10)[::2], x)
    got = sdops.execute("matmul", x, whole_numbers(5), transpose_a=True, transpose_b=True)
    np.testing.assert_array_equal(got, whole_numbers(5) @ x)


def test_inf_and_nan_reach_only_their_own_row_and_column():
    a, b = whole_numbers(3, 5, 6), whole_numbers(3, 6, 7)
    a[1, 4, 0], b[1, 5, 0] = math.inf, math.nan
    with np.errstate(invalid="ignore"):
        want = (a[..., None] * b[:, None]).sum(-2)
    np.testing.assert_array_equal(sdops.execute("matmul", a, b), want)


def test_bits_follow_neither_the_threads_nor_the_batch():
    a, b = np.random.default_rng(0).random((2, 30_011, 5, 5), np.float32)
    whole = on_any_threads("matmul", a, b, transpose_b=True)
    for part in (slice(1), slice(5, 22), slice(None, None, -1)):
        assert digest(sdops.execute("matmul", a[part], b[part].mT.copy())) == digest(whole[part])
    assert digest(sdops.execute("matmul", a, b[3].T)[3]) == digest(whole[3])


def test_a_plan_calls_numpy_directly_for_a_product_without_a_batch():
    op = find_shipped_op("matmul")
    for shape, is_direct in (((4, 4), True), ((9, 4, 4), False)):
        x = Spec(shape, "float32")
        assert (bind_portable_body(op, op.binder.bind([x, x], {}), [x]) is not None) == is_direct


@pytest.mark.parametrize(
    ("a", "b", "transposes"),
    [
        ((4_000, 4, 2), (4_000, 4, 2), {"transpose_b": True}),
        pytest.param((50, 1, 3, 7), (40, 3, 5), {"transpose_a": True}, marks=slow),
        pytest.param((4_000, 5, 3), (3,), {}, marks=slow),
        pytest.param((3,), (4_000, 3, 17), {}, marks=slow),
        pytest.param((4_000, 3, 2), (2, 2), {}, marks=slow),
    ],
    ids=str,
)
def test_a_graph_fuses_what_follows_and_gives_the_same_bits(a, b, transposes):
    s = Sketch()
    product = s.matmul(s.input(*a), s.input(*b), **transposes)
    got = s.run_compiled(s.abs(s.negative(s.add(s.abs(product), s.input(*product.shape)))))
    left, right, added = s.feeds.values()
    assert digest(got) == digest(
        abs(abs(sdops.execute("matmul", left, right, **transposes)) + added)
    )


@slow
def test_a_batch_of_kalman_filters_as_a_graph():
    s = Sketch("float64")
    root, move, observe = s.random(3_000, 4, 4), s.random(4, 4), s.random(2, 4)
    prior = root @ root.mT + np.eye(4)
    p = s.add(s.matmul(s.matmul(move, s.feed(prior)), move, transpose_b=True), np.eye(4))
    seen = s.matmul(observe, p)
    gain = s.solve(s.add(s.matmul(seen, observe, transpose_b=True), np.eye(2)), seen)
    posterior = s.subtract(p, s.matmul(gain, seen, transpose_a=True))
    profile = s.builder.build(posterior).profile(s.feeds)
    assert compiled_ops(profile.records).count("matmul") == 5
    p = move @ prior @ move.T + np.eye(4)
    want = np.linalg.inv(np.linalg.inv(p) + observe.T @ observe)
    np.testing.assert_allclose(profile.results[posterior.name], want, rtol=0, atol=1e-11)
