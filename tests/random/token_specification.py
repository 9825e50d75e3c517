"""The section on tokens of docs/randomness.md in plain Python, with a full sort."""

import bisect
import itertools
import math
from fractions import Fraction

import numpy as np

from tests.random.specification import Stream, exp, working


def kept_weights(row, temperature, top_k, top_p):
    """Returns the weight of each token that is kept, by token."""
    real = working(row.dtype)
    logits = [real(each) for each in row]
    ranked = sorted(range(len(logits)), key=lambda token: -logits[token])
    temperature, top_p = np.float32(temperature), np.float32(top_p)
    if temperature < 2.0**-126:
        return {ranked[0]: 1}
    if top_k > 0:
        ranked = ranked[:top_k]
    peak, bits = logits[ranked[0]], (len(logits) - 1).bit_length()
    powers = (exp(max((logits[token] - peak) / real(temperature), real(-64))) for token in ranked)
    weights = [math.floor(math.ldexp(p, n + 62 - bits)) for p, n in powers]
    if top_p < 1:
        limit = math.floor(Fraction(float(top_p)) * (2**64 - 2**44)) * sum(weights) >> 64
        weights = weights[: bisect.bisect_right(list(itertools.accumulate(weights)), limit) + 1]
    return dict(zip(ranked, weights, strict=False))


def draw(weights, seed, position):
    tokens = sorted(weights)
    running = list(itertools.accumulate(weights[token] for token in tokens))
    point = Stream("sample_tokens", seed).wide(position, 0) * running[-1] >> 64
    return tokens[bisect.bisect_right(running, point)]


def sample_tokens(logits, seeds, positions=0, temperature=1, top_k=0, top_p=1):
    tokens = np.empty(logits.shape[:-1], np.int64)
    given = (seeds, positions, temperature, top_k, top_p)
    per_row = [np.broadcast_to(np.array(each, object), tokens.shape) for each in given]
    for at in np.ndindex(tokens.shape):
        seed, position, t, k, p = (each[at] for each in per_row)
        with np.errstate(all="ignore"):
            tokens[at] = draw(kept_weights(logits[at], t, int(k), p), int(seed), int(position))
    return tokens
