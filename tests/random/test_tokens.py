"""`sample_tokens` beside its specification, and beside probabilities from NumPy and SciPy."""

import numpy as np
import pytest
from scipy import special

import sdops
from sdops.core import dtypes
from sdops.ops import sample_tokens
from tests.kernels.support import digest, on_any_threads, run_python
from tests.ops.test_cases import slow_except
from tests.random import token_specification
from tests.random.support import assert_counts_fit, assert_same_bits, assert_uniform
from tests.random.token_calls import DIGESTS, mixed_call, pinned_call

each_dtype = pytest.mark.parametrize("dtype", slow_except("float32", dtypes.FLOATS))


def repeated(row, count=4000):
    row = np.asarray(row, getattr(row, "dtype", np.float32))
    return np.broadcast_to(row, (count, len(row)))


def drawn(row, **settings):
    """Returns the tokens that many seeds draw from a row."""
    logits = repeated(row)
    return np.unique(sample_tokens(logits, np.arange(len(logits)), **settings)).tolist()


@each_dtype
def test_digests(dtype):
    assert digest(on_any_threads("sample_tokens", *pinned_call(dtype)))[:16] == DIGESTS[dtype]


@pytest.mark.slow
def test_digests_within_bounds_and_without_vector_instructions():
    names = ["float32", "float64"]
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_BOUNDSCHECK": 1}
    printed = run_python("-m", "tests.random.token_calls", *names, **plain)
    assert printed.split() == [DIGESTS[name] for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", dtypes.FLOATS)
def test_what_is_pinned_is_the_specification(dtype):
    inputs = pinned_call(dtype)
    some = token_specification.sample_tokens(*(each[::37] for each in inputs))
    assert_same_bits(sample_tokens(*inputs)[::37], some)


@each_dtype
@pytest.mark.parametrize(("size", "step"), [(1, 41), (16, 11), (65, 13), (401, 37)])
def test_tokens_are_as_specified(dtype, size, step):
    inputs = mixed_call(size, dtype, step)
    assert_same_bits(sample_tokens(*inputs), token_specification.sample_tokens(*inputs))


def test_a_token_does_not_depend_on_the_batch():
    inputs = mixed_call(1000, "float32", 9)
    whole, order = sample_tokens(*inputs), np.random.default_rng(0).permutation(len(inputs[0]))
    assert_same_bits(sample_tokens(*(each[order] for each in inputs)), whole[order])
    stacked = (each[:120].reshape(4, 30, *each.shape[1:]) for each in inputs)
    assert_same_bits(sample_tokens(*stacked), whole[:120].reshape(4, 30))
    for logits, *settings, token in zip(*inputs, whole, strict=True):
        assert sample_tokens(logits, *(each.item() for each in settings)) == token


def test_a_seed_is_its_64_bits():
    logits = repeated([0] * 1000, 3)
    signed = sample_tokens(logits, [5, -1, -(2**63)])
    assert_same_bits(sample_tokens(logits, [5, 2**64 - 1, 2**63]), signed)
    assert sample_tokens(logits[0], np.int8(-1)) == signed[1]
    assert len(set(signed.tolist())) == 3


@pytest.mark.parametrize(
    ("row", "settings", "tokens"),
    [
        ([1, 3, 3, 2], {"temperature": 0, "top_k": 3, "top_p": 0.9}, [1]),
        ([-0.0, 0.0], {"temperature": 1e-40}, [0]),
        ([1, 3, 3, 2.9999998], {"temperature": 1e-30}, [1, 2]),
        ([-30, 30, -np.inf], {"temperature": 1e30}, [0, 1]),
        ([1, 2, 1, 1], {"top_k": 3}, [0, 1, 2]),
        ([-np.inf, 2, -np.inf, 1], {"top_k": 3}, [1, 3]),
        *(([0, 1, 0], {"top_k": k}, [0, 1, 2]) for k in (0, -1, 3, 4, 2**64 - 1)),
        ([1, 3, 3, 2], {"top_p": 0}, [1]),
        *(([7] * 10, {"top_p": n / 10}, list(range(n))) for n in range(1, 11)),
        ([7] * 10, {"top_p": 0.30001}, [0, 1, 2, 3]),
        (np.log([0.2, 0.5, 0.3]).tolist(), {"top_p": 0.8}, [1, 2]),
        # Top-k leaves 4/7 and 3/7. Without it, top-p would keep both.
        (np.log([0.1, 0.4, 0.2, 0.3]).tolist(), {"top_k": 2, "top_p": 0.55}, [1]),
        # The temperature makes the probabilities 1/30, 16/30, 4/30 and 9/30.
        (np.log([0.1, 0.4, 0.2, 0.3]).tolist(), {"temperature": 0.5, "top_p": 0.8}, [1, 3]),
    ],
)
def test_which_tokens_are_kept(row, settings, tokens):
    assert drawn(row, **settings) == tokens


@pytest.mark.slow
def test_float64_logits_are_ranked_in_float64():
    assert drawn(np.array([1, 1 + 1e-15, 1 + 2e-15]), top_k=2) == [1, 2]


def probabilities(row, temperature, top_k, top_p):
    order = np.argsort(-row, kind="stable")[: top_k or None]
    ranked = special.softmax(row[order] / temperature)
    ranked[np.cumsum(ranked) - ranked >= top_p] = 0
    chances = np.zeros(len(row))
    chances[order] = ranked / ranked.sum()
    return chances


@pytest.mark.slow
@pytest.mark.parametrize("dtype", dtypes.FLOATS)
@pytest.mark.parametrize(
    ("scale", "temperature", "top_k", "top_p"),
    [(1, 1, 0, 1), (2, 0.8, 20, 0.9), (1, 2.5, 150, 1), (0.01, 1, 0, 0.6), (1e-3, 1e-3, 0, 0.95)],
)
def test_tokens_fit_their_probabilities(dtype, scale, temperature, top_k, top_p):
    row = (np.random.default_rng(0).normal(size=200) * scale).astype(dtypes.as_dtype(dtype))
    row[::9] = -np.inf
    chances = probabilities(row.astype(float), temperature, top_k, top_p)
    numbers, logits = np.arange(40_000), repeated(row, 40_000)
    for seeds, positions in ((numbers, 0), (7, numbers)):
        tokens = sample_tokens(logits, seeds, positions, temperature, top_k, top_p)
        counts = np.bincount(tokens, minlength=len(row))
        assert not counts[chances == 0].any()
        assert_counts_fit(counts[chances > 0], chances[chances > 0])


@pytest.mark.slow
def test_neighbouring_seeds_and_positions_are_independent():
    logits = np.zeros((200, 200, 8), np.float32)
    tokens = sample_tokens(logits, np.arange(200)[:, None], np.arange(200))
    assert_uniform(tokens[::2] * 8 + tokens[1::2], 64)
    assert_uniform(tokens[:, ::2] * 8 + tokens[:, 1::2], 64)


@pytest.mark.parametrize(("scale", "top_k", "top_p"), [(2, 50, 0.9), (0.01, 0, 0.9), (2, 9000, 1)])
def test_a_real_vocabulary(scale, top_k, top_p):
    """A running sum in float64 must put each row's uniform in its token's interval."""
    row = np.random.default_rng(0).standard_normal(50_257, np.float32) * scale
    ends = probabilities(row.astype(float), 1, top_k, top_p).cumsum()
    for seed, token in enumerate(
        sample_tokens(repeated(row, 20), np.arange(20), 3, 1, top_k, top_p)
    ):
        uniform = token_specification.Stream("sample_tokens", seed).wide(3, 0) / 2**64
        assert token == np.searchsorted(ends, uniform, side="right")


def test_one_graph_serves_any_batch_and_settings():
    builder = sdops.GraphBuilder()
    names = ["logits", "seeds", "positions", "temperature", "top_k", "top_p"]
    inputs = [
        builder.input(name, [None] * each.ndim, each.dtype)
        for name, each in zip(names, mixed_call(5, "float32"), strict=True)
    ]
    graph = builder.build({"tokens": builder.op("sample_tokens", *inputs)})
    for size, step in ((40, 7), (300, 11), (9, 2000)):
        given = mixed_call(size, "float32", step)
        tokens = graph.run(dict(zip(names, given, strict=True)))["tokens"]
        assert_same_bits(tokens, sample_tokens(*given))
