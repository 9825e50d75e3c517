"""Random ops give the bits of a single call, whatever the chunks."""

import dask
import dask.array as da
import numpy as np
import pytest

import sdops
from sdops.dask import draws
from sdops.registry import calls
from sdops.registry.catalog import find_op
from tests.dask_arrays.support import assert_same, cut, of_unknown_sizes, ragged
from tests.ops.case import Call

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
COLUMN, ROW = (RNG.uniform(0.2, 60, shape).astype("f4") for shape in [(9, 1), (13,)])
X, GRAD = RNG.normal(size=(2, 5, 9, 13)).astype("f4")
LOGITS = X[0]
ALPHA = {"keep_prob": 0.7, "a": 1.5, "b": 0.25, "s": -1.75}
SHAPE = [5, 9, 13]
TRIALS, CHANCES = (COLUMN * 9).astype("i8"), (COLUMN + ROW) / 1600
CALLS = [
    ("randomuniform", Call(SHAPE, -1.0, 2.0)),
    ("randomuniform", Call(SHAPE, 0, 1000, dtype="int64")),
    ("random_normal", Call(SHAPE, t_args=[1, 2])),
    ("random_normal", Call([])),
    ("random_normal", Call([4, 0, 3])),
    ("random_truncated_normal", Call(SHAPE)),
    ("random_exponential", Call(SHAPE, rate=2, dtype="bfloat16")),
    ("randomuniform", Call([5], low=-COLUMN, high=ROW)),
    ("random_normal", Call([5], loc=COLUMN, scale=ROW)),
    ("random_exponential", Call([5], scale=COLUMN * ROW)),
    *((f"random_{x}", Call([5], COLUMN, ROW)) for x in ("lognormal", "laplace", "gumbel")),
    ("random_logistic", Call(SHAPE)),
    ("random_weibull", Call([5], COLUMN + ROW)),
    ("random_student_t", Call(SHAPE, 2.5)),
    ("random_geometric", Call([5], 1 / (1 + COLUMN + ROW))),
    ("random_integers", Call([5], COLUMN.astype("i8") + 2, (ROW * 1e9).astype("i8"))),
    ("random_integers", Call([5], 7, (COLUMN * ROW).astype("i8") + 7)),
    ("randomuniform", Call([5], low=7.0, high=COLUMN * ROW + 7)),
    ("random_bernoulli", Call(SHAPE, p=0.3)),
    ("random_gamma", Call(SHAPE, 0.5)),
    ("random_gamma", Call([5], COLUMN, ROW)),
    ("random_gamma", Call([], COLUMN, beta=np.array(2, "f4"))),
    ("random_log_gamma", Call([5], COLUMN, ROW)),
    ("random_beta", Call([5], COLUMN, ROW)),
    ("random_dirichlet", Call([5], COLUMN * ROW)),
    ("random_poisson", Call(SHAPE, np.array(40, "f4"))),
    ("random_poisson", Call([5], COLUMN + ROW)),
    ("random_binomial", Call(SHAPE, 20, 0.3)),
    ("random_binomial", Call([5], TRIALS, ROW / 60)),
    ("random_negative_binomial", Call(SHAPE, 0.5, 0.02)),
    ("random_negative_binomial", Call([5], COLUMN, ROW / 60)),
    ("random_multinomial_counts", Call([5], TRIALS[:, 0], CHANCES)),
    ("random_multinomial_counts", Call([2], TRIALS, CHANCES)),
    ("random_multinomial_counts", Call([5, 9], 500, CHANCES[0])),
    *(
        ("multinomial", Call(LOGITS, 7, batch_axis=axis, replacement=replacement))
        for axis in (0, 1)
        for replacement in (True, False)
    ),
    ("random_shuffle", Call(X)),
    ("random_crop", Call(X, [3, 4, 13])),
    ("dropout", Call(X, keep_prob=0.6)),
    ("dropout", Call(X, keep_prob=1.0)),
    ("dropout", Call(X, keep_prob=0.6, training=False)),
    ("dropout", Call(X, [5, 1, 13], keep_prob=0.6)),
    ("dropout", Call(X, [9, 1], keep_prob=0.6)),
    ("dropout_bp", Call(X, GRAD, keep_prob=0.6)),
    ("dropout_bp", Call(X, GRAD, noise_shape=[9, 13], keep_prob=0.6)),
    ("alpha_dropout", Call(X, **ALPHA)),
    ("alpha_dropout_bp", Call(X, GRAD, **ALPHA)),
]


@pytest.mark.parametrize(("op", "call"), CALLS, ids=[op for op, _ in CALLS])
def test_any_chunks_give_the_same_bits(op, call):
    rng = np.random.default_rng(1)
    for offset in (0, 3, 2**40 + 5):
        options = {"seed": -7, "offset": offset}
        whole = sdops.execute(op, *call.inputs, **call.arguments, **options)
        chunks = ragged(whole.shape, rng)
        lazy = sdops.dask.execute(op, *call.inputs, **call.arguments, **options, chunks=chunks)
        assert lazy.chunks == chunks or op == "random_shuffle"
        assert_same(lazy, whole)
        split = call.map(lambda array: cut(array, rng))
        assert_same(sdops.dask.execute(op, *split.inputs, **split.arguments, **options), whole)


def test_every_random_op_is_covered():
    ops = map(find_op, sdops.list_ops())
    random = {op.name for op in ops if op.is_shipped and (op.random or op.family == "dropout")}
    assert random == {find_op(op).name for op, _ in CALLS}


@pytest.mark.parametrize("chunks", [(-1, 1), (-1, 2), (-1, 8), (3000, 11)])
def test_blocks_of_many_runs_take_few_calls(chunks, monkeypatch):
    """Long enough for several tiles, and for the rare second look at a tied mask."""
    x = np.ones((40_000, 16), "f4")
    count, execute = [], calls.execute
    monkeypatch.setattr(calls, "execute", lambda *a, **k: count.append(1) or execute(*a, **k))
    lazy = sdops.dask.execute("dropout", x, keep_prob=0.3, seed=1, chunks=chunks)
    assert np.array_equal(lazy.compute(), sdops.execute("dropout", x, keep_prob=0.3, seed=1))
    assert len(count) <= lazy.npartitions * (1 + 40_000 * 16 // draws._TILE)


def test_a_block_of_a_vast_array_is_drawn_alone():
    lazy = sdops.dask.execute("random_normal", [10**6, 10**6], seed=3, chunks=(10**6, 10**4))
    assert lazy.dtype == np.float32
    lazy = sdops.dask.execute("random_normal", [20, 10**12], seed=3, chunks=(10, (5, 10**12 - 5)))
    row = sdops.execute("random_normal", [5], seed=3, offset=19 * 10**12)
    assert np.array_equal(lazy.blocks[1, 0].compute()[-1], row)


def test_default_chunks_are_ranges_within_dasks_limit():
    with dask.config.set({"array.chunk-size": 400}):
        assert sdops.dask.execute("random_normal", [2, 5, 30]).chunks == ((1, 1), (3, 2), (30,))


def test_without_a_seed_one_is_drawn_as_the_array_is_built():
    sdops.execute("set_seed", seed=5)
    first, second = (sdops.dask.execute("random_normal", [50], chunks=7) for _ in range(2))
    sdops.execute("set_seed", seed=5)
    for lazy in (first, second):
        whole = sdops.execute("random_normal", [50])
        assert_same(lazy, whole)
        assert_same(lazy, whole)


def test_the_numbered_form():
    lazy = sdops.dask.execute("dropout", da.from_array(X, 4), t_args=[0.5], i_args=[7])
    assert_same(lazy, sdops.execute("dropout", X, keep_prob=0.5, seed=7))


def spoiled(array, position, value):
    array = array.copy()
    array[position] = value
    return da.from_array(array, 4)


@pytest.mark.parametrize(
    ("op", "call", "message"),
    [
        ("random_gamma", Call([3], spoiled(COLUMN * ROW, (6, 9), -1)), r"at alpha\[6, 9\]"),
        ("random_gamma", Call([3], COLUMN, spoiled(ROW, 10, 0)), r"at beta\[10\]"),
        ("random_binomial", Call([3], spoiled(TRIALS, (6, 0), -1), 0.5), r"at count\[6, 0\]"),
        (
            "random_multinomial_counts",
            Call([3], 5, spoiled(CHANCES, (6, 9), 1)),
            r"in sum .* at probabilities\[6\]",
        ),
        ("multinomial", Call(spoiled(LOGITS, (6, 9), np.nan), 2), "row 6 of logits"),
        ("multinomial", Call(spoiled(LOGITS, (6, 9), np.nan), 2, batch_axis=1), "column 9 of"),
    ],
)
def test_an_error_gives_the_position_in_the_whole_input(op, call, message):
    lazy = sdops.dask.execute(op, *call.inputs, **call.arguments)
    with pytest.raises(sdops.SdopsError, match=message):
        lazy.compute()


@pytest.mark.parametrize(
    ("op", "call", "message"),
    [
        ("random_gamma", Call([3], -1.0), "alpha must be positive"),
        ("random_normal", Call([3], chunks=(2, 2)), "chunks .* do not fit"),
        ("random_normal", Call([3], chunks=((1, 1),)), "chunks .* do not fit"),
        ("random_normal", Call([3], offset=2**63 - 2), "at most 2"),
        ("random_normal", Call([3], out=np.ones(3)), "cannot be written to out"),
        ("dropout_bp", Call(da.ones(3), da.ones(3), keep_prob=0.5), "forward call's seed"),
        ("dropout", Call(of_unknown_sizes(X, 2), keep_prob=0.5), "compute_chunk_sizes"),
        ("random_shuffle", Call(da.ones(10**9, chunks=10**8)), "cannot be split along axis 0"),
        ("set_seed", Call(seed=1), "cannot be split"),
    ],
)
def test_mistakes_show_as_the_array_is_built(op, call, message):
    with pytest.raises(sdops.SdopsError, match=f"^{op}: .*{message}"):
        sdops.dask.execute(op, *call.inputs, **call.arguments)
