"""Calls of `sample_tokens` that mix awkward rows and settings, and are the same on any machine.

`python -m tests.random.token_calls DTYPE...` prints the digests of their results.
"""

import itertools
import sys

import numpy as np

import sdops
from sdops.core import dtypes
from tests.kernels.support import digest

# One may be added, never changed.
DIGESTS = {
    "float16": "51e0188bf9066c3a",
    "bfloat16": "5477ed77b26d5079",
    "float32": "cc6d88883031d034",
    "float64": "6b4dd21f43bfe0c7",
}


def rows_of_logits(size, dtype):
    """Returns rows that are spread, tied, flat, equal, masked, rising, peaked and extreme."""
    token, largest = np.arange(size), float(dtypes.finfo(dtype).max)
    spread = (token * token * 7919 + token * 104_729) % 65_521 / 4096 - 8
    rows = [
        spread,
        np.floor(spread / 4) * np.where(token % 2, 1, 0.0),  # It has both zeros.
        5 + spread / 2**17,
        np.full(size, -3.0),
        np.where((token % 97 == 5) | (token == size - 1), spread, -np.inf),
        token / 64,
        np.where(token % 64 == 3, spread, -200),
        spread / 8 * largest,
    ]
    return np.array(rows).astype(dtype)


def mixed_call(size, dtype, step=1):
    """Returns the inputs of a call with each `step`-th pairing of a row and settings."""
    logits = rows_of_logits(size, dtypes.as_dtype(dtype))
    temperatures, top_ks = [0, 1e-30, 0.7, 1, 50], [0, 1, 2, 50, size // 2, size - 1, size + 1]
    pairings = itertools.product(range(len(logits)), temperatures, top_ks, [0, 0.3, 0.9, 1])
    rows, *settings = map(np.array, zip(*list(pairings)[::step], strict=True))
    numbers = np.arange(len(rows), dtype=np.uint64)
    return logits[rows], numbers * np.uint64(0x9E3779B97F4A7C15), numbers << 26, *settings


def pinned_call(dtype):
    return mixed_call(3001, dtype)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(digest(sdops.execute("sample_tokens", *pinned_call(name)))[:16])
