"""Kernels against the specification, bit for bit, at places in a stream chosen for being rare."""

import itertools

import numpy as np
import pytest

import sdops
from sdops.helpers.common.random import StreamId, poisson_table
from sdops.helpers.cpu import philox
from sdops.helpers.cpu.random.gamma_noise import FirstNoise
from sdops.helpers.cpu.random.multinomial import _BlockSearch
from sdops.helpers.cpu.random.poisson_table import HIGHEST_RATE_ON_STACK, build_table
from sdops.helpers.cpu.simd.control import loop
from sdops.helpers.cpu.simd.kernel import Kernel
from sdops.helpers.cpu.simd.vector import I64, LANES, constant
from tests.random import specification
from tests.random.specification import Stream
from tests.random.support import WORKING, as_specified, assert_same_bits, specified

pytestmark = pytest.mark.slow
each_working_dtype = pytest.mark.parametrize("dtype", WORKING, ids=str)
ALPHA = {"a": 0.886, "b": -0.779, "s": -1.758}


def words(op, seed, blocks, attempt=0):
    """The words of a stream's first blocks, a row for each."""
    return np.stack(Stream(op, seed).block(np.arange(blocks, dtype=np.uint64), attempt), axis=1)


def around(op, index, *inputs, **arguments):
    """Compare the draws on either side of an index, and give the one at it."""
    before = min(int(index), 5)
    return as_specified(op, [before + 6], *inputs, **arguments, offset=int(index) - before)[before]


@pytest.mark.parametrize(
    ("op", "per_block", "inputs"),
    [("random_normal", 4, []), ("random_exponential", 4, []), ("random_gamma", 2, [0.4])],
)
def test_float32_refines_a_small_word(op, per_block, inputs):
    blocks, positions = np.nonzero(words(op, 1, 2**18) < 2**16)
    assert set(positions) == {0, 1, 2, 3}
    for block in blocks:
        around(op, block * per_block, *inputs, seed=1)


def test_gamma_refines_a_small_word_of_a_retry():
    stream, one = Stream("random_gamma", 2), np.float32(1)
    blocks = np.flatnonzero(words("random_gamma", 2, 2**21, attempt=1)[:, 0] < 2**16).tolist()
    indices = [2 * block + k for block in blocks for k in (0, 1)]
    with np.errstate(all="ignore"):
        retried = [
            i for i in indices if specification.gamma_attempt(stream, i, 0, one, one) is None
        ]
    assert retried
    for i in retried:
        around("random_gamma", i, 1.0, seed=2)


@pytest.fixture
def attempts(monkeypatch):
    """The number of every attempt that the specification makes."""
    numbers = []
    for name in ("gamma_attempt", "poisson_attempt"):
        original = getattr(specification, name)

        def counted(stream, i, d, *parameters, original=original):
            numbers.append(d)
            return original(stream, i, d, *parameters)

        monkeypatch.setattr(specification, name, counted)
    return numbers


@each_working_dtype
def test_gamma_retries_across_tiles(dtype, attempts):
    alpha = np.array([1, 0.01, 1.1], dtype)
    as_specified("random_gamma", [700], alpha, alpha[::-1], seed=3, offset=2**33 - 1001)
    assert max(attempts) >= 2


@pytest.mark.parametrize("rates", [[32, 33.5], [0, 31.9, 32, 7, 1e3, 2e10, 0.3], 2.0**20 + 1])
def test_poisson_retries_across_tiles(rates, attempts):
    shape = [2100 // np.size(rates)]
    as_specified("random_poisson", shape, np.array(rates), seed=3, offset=2**32 - 1001)
    assert max(attempts) >= 3


@pytest.mark.parametrize("index", [4_229_948, 31_285_034, 126_647_052])
def test_poisson_rejects_a_candidate_in_the_millions(index):
    assert max(Stream("random_poisson", 1).block(index, d)[0] for d in range(3)) > 2**32 - 100
    assert around("random_poisson", index, np.array([32.0]), seed=1) < 100


def test_a_tie_with_the_poisson_table_is_settled_by_the_low_word():
    rate, stream = 2.0**20, words("random_poisson", 4, 2**20).ravel()
    lowest, thresholds = specification.poisson_table(rate)
    tops = np.array(thresholds, np.uint64) >> 31
    outcomes = {
        around("random_poisson", i, rate, dtype="int64", seed=4) - np.searchsorted(tops, stream[i])
        for i in np.flatnonzero(np.isin(stream, tops))
    }
    assert outcomes == {lowest, lowest + 1}


@pytest.mark.parametrize("rate", [1e-4, 0.5, 4, 150, 1000.5, 2**13, 2**13 + 1, 2**20])
def test_the_poisson_table_is_read_towards_both_ends(rate):
    order = np.argsort(words("random_poisson", 5, 2**16).ravel())
    for i in [*order[:10], *order[-10:]]:
        around("random_poisson", i, rate, dtype="int64", seed=5)
    as_specified("random_poisson", [2100], rate, dtype="int64", seed=5, offset=2**34 - 1003)


@pytest.mark.parametrize("offset", [0, 5, 2**32 - 70, 2**35 - 70])
@pytest.mark.parametrize("op", ["random_bernoulli", "dropout", "alpha_dropout"])
def test_a_mask_tie_is_settled_by_more_bits(op, offset):
    x = np.ones(140, np.float32)
    for at in (0, 1, 63, 64, 71, 127, 128, 139):
        # The two float64 on either side of the element's own 80 bits.
        nearest = specification.mask_bits(Stream(op, 6), offset + at) / 2**80
        for p, kept in [(np.nextafter(nearest, 0), False), (np.nextafter(nearest, 1), True)]:
            if op == "random_bernoulli":
                result = as_specified(op, x.shape, p=p, seed=6, offset=offset)
            else:
                numbers = {"a": 1, "b": 0, "s": 0} if op == "alpha_dropout" else {}
                result = as_specified(op, x, keep_prob=p, **numbers, seed=6, offset=offset)
            assert (result[at] != 0) == kept


def broadcastable(shape):
    return itertools.product(*[(1, size) for size in shape])


@pytest.mark.parametrize("shape", [(3, 2, 5, 7, 11), (2, 2100), (2100, 2), (5, 1, 33, 17)])
def test_every_noise_shape(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    for noise in broadcastable(shape):
        kept = specification.mask("dropout", noise, 0.6, 7, 3)
        result = sdops.execute("dropout", x, noise, keep_prob=0.6, seed=7, offset=3)
        assert_same_bits(result, np.where(kept, x / np.float32(0.6), 0))


@pytest.mark.parametrize(
    ("shape", "noise"),
    [
        ((30_000, 3), (3,)),
        ((2, 3, 4, 1500, 2), (2, 1, 4, 1, 2)),
        ((5, 10_007, 7), (5, 1, 7)),
        ((700, 16, 31), (700, 1, 31)),
        ((300, 300, 3), (300, 1, 1)),
    ],
)
def test_a_noise_shape_with_short_rows_in_a_large_call(shape, noise):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    kept = sdops.execute("dropout", np.ones(noise, np.float32), keep_prob=0.6, seed=7) != 0
    result = sdops.execute("dropout", x, noise, keep_prob=0.6, seed=7)
    assert_same_bits(result, np.where(kept, x / np.float32(0.6), 0))


@pytest.mark.parametrize("op", ["dropout", "dropout_bp", "alpha_dropout", "alpha_dropout_bp"])
@pytest.mark.parametrize("noise", [None, [20]])
def test_dropout_gives_zeros_their_signs(op, noise):
    x = np.tile(np.array([[-0.0], [0.0], [-1]], np.float32), 20)
    inputs = [x, x] if op.endswith("_bp") else [x]
    numbers = ALPHA if op.startswith("alpha") else {}
    as_specified(op, *inputs, noise, keep_prob=0.5, **numbers, seed=8)


@pytest.mark.parametrize("shape", [(3, 2, 5, 7), (2, 1100), (1100, 2), (5, 33, 17)])
def test_broadcast_gamma_parameters_act_as_if_written_out(shape):
    rng = np.random.default_rng(0)
    for shapes in itertools.product(broadcastable(shape), repeat=2):
        given = [rng.uniform(0.1, 3, each).astype(np.float32) for each in shapes]
        result = sdops.execute("random_gamma", [3, 2], *given, seed=9, offset=1)
        full = [np.broadcast_to(each, result.shape).copy() for each in given]
        assert_same_bits(result, sdops.execute("random_gamma", [], *full, seed=9, offset=1))


@each_working_dtype
@pytest.mark.parametrize("classes", [127, 128, 129, 1025])
def test_both_multinomial_searches(dtype, classes):
    # Long runs of classes with little or no weight, which the table's guide cannot tell apart.
    logits = np.random.default_rng(0).normal(0, 8, (1, classes)).astype(dtype)
    logits[:, 20:100], logits[:, -1] = -np.inf, logits.max()
    arguments = {"seed": 10, "offset": 2**32 - 300}
    many = as_specified("random_multinomial", logits, 4200, **arguments)
    few = sdops.execute("random_multinomial", np.repeat(logits, 1400, axis=0), 3, **arguments)
    assert_same_bits(few.reshape(many.shape), many)


@each_working_dtype
@pytest.mark.parametrize("classes", [33, 64, 65, 512, 513, 1024])
def test_block_totals_are_exact_at_the_heaviest_weights(dtype, classes):
    # The third row's weights have nearly all of their 27 low bits set.
    unit_bits = 62 - (classes - 1).bit_length()
    logits = np.zeros((3, classes), dtype)
    logits[1], logits[2, 1:] = np.linspace(-25, 0, classes), (26.99 - unit_bits) * np.log(2)
    totals = np.empty(3, np.int64)
    _total_by_blocks(3, 3, totals, logits, np.empty(classes, np.int64))
    assert totals.tolist() == [sum(specification.class_weights(row)) for row in logits]
    as_specified("random_multinomial", logits, 1, seed=10)


@Kernel
def _total_by_blocks(work, totals, logits, scratch):
    for number in work:
        row = logits.part(number * scratch.size, scratch.size)
        search = _BlockSearch(scratch, row.size, constant(1, I64))
        totals[number] = search.prepare(row, constant(0, row.dtype))


@Kernel
def _copy_fractions(work, out, stream):
    noise = FirstNoise(256, out.dtype)
    for tile in work:
        noise.draw(stream, tile * 128, constant(256, I64), lambda slot: None)
        for slot in loop(0, 256, LANES):
            out[tile * 256 + slot] = noise.by_slot.fraction.load(slot)


def test_gamma_keeps_no_fraction_from_an_earlier_tile():
    fractions = np.empty(2**19, np.float32)
    _copy_fractions(2**11, 2**11, fractions, philox.Stream.of(StreamId.GAMMA, 1, 0))
    is_small = words("random_gamma", 1, 2**18)[:, 2:].ravel() < 2**16
    assert is_small.any()
    np.testing.assert_array_equal(fractions != 0.5, is_small)


@pytest.mark.parametrize("shape", [(70_001,), (5000, 3), (300, 131)])
@pytest.mark.parametrize("dtype", ["uint8", "complex128"])
def test_a_shuffle_over_many_buckets(shape, dtype):
    x = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    keys = Stream("random_shuffle", 11).wide(np.arange(len(x), dtype=np.uint64) + 2**32 - 99, 0)
    result = sdops.execute("random_shuffle", x, seed=11, offset=2**32 - 99)
    np.testing.assert_array_equal(result, x[np.argsort(keys, kind="stable")])


@pytest.mark.slow
@pytest.mark.parametrize("width", [60, 61])
@pytest.mark.parametrize("skipped", [0, 1])
def test_a_shuffle_that_may_bypass_the_caches(width, skipped):
    """It may do so only if every row of the output is aligned."""
    x = np.arange(70_001 * width, dtype=np.int32).reshape(-1, width)
    out = np.empty(x.size + skipped, np.int32)[skipped:].reshape(x.shape)
    keys = Stream("random_shuffle", 11).wide(np.arange(len(x), dtype=np.uint64), 0)
    sdops.execute("random_shuffle", x, seed=11, out=out)
    np.testing.assert_array_equal(out, x[np.argsort(keys, kind="stable")])


def test_calls_without_a_seed_take_the_derived_ones():
    sdops.execute("set_seed", 2**63 + 5)
    for n, op in enumerate(["random_normal", "randomuniform", "random_normal"]):
        seed = specification.derive(2**63 + 5, f"call {n}")
        assert_same_bits(sdops.execute(op, [9]), specified(op, [9], seed=seed))


@Kernel
def _copy_table(work, thresholds, rate):
    table = build_table(rate, thresholds.size)
    for at in loop(0, table.thresholds.size):
        thresholds[at] = table.thresholds[at]


def test_a_kernel_builds_the_same_poisson_thresholds_as_the_host():
    drawn = HIGHEST_RATE_ON_STACK ** np.random.default_rng(0).uniform(-1, 1, 300)
    for rate in [0.0, 5e-324, 1e-300, 1.0, 137.0, HIGHEST_RATE_ON_STACK, *drawn.tolist()]:
        expected = poisson_table(rate).thresholds
        built = np.zeros(len(expected) + 1, np.uint64)
        _copy_table(1, 1, built, rate)
        assert built.tolist() == [*expected.tolist(), 0], rate
