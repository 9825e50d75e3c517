"""The mapping for TfIdfVectorizer, which counts n-grams of integers or strings."""

from typing import Any

import numpy as np

from sdops.core import dtypes, strings
from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import loop
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    look_up_option,
    product,
    reshape,
    shape_of,
    size_of,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


def _count_ngrams(rows: Value, pool: Any, max_skip: int) -> Value:
    """Returns how often each row holds each n-gram of `pool`, which is [n-grams, n].

    An n-gram also matches with the same number of tokens skipped between each of its items and the
    next, up to `max_skip`.
    """
    emit, (count, n), length = rows.emit, pool.shape, size_of(rows, 1)

    keys = emit.constant(strings.from_items(row.tobytes() for row in pool.astype(dtypes.INT64)))

    def step(skipped: Value, state: list[Value]) -> list[Value]:
        starts = arange(emit("maximum", length - (skipped + 1) * (n - 1), 0))
        windows = emit("gather", rows, expand_dims(starts, 1) + (skipped + 1) * np.arange(n), 1)
        found = emit("lookup", emit("encode_raw", windows), keys, None, count)
        return [state[0] + emit("bincount", found, None, count, per_row=True)]

    zeros = emit("fill", emit("stack", size_of(rows, 0), count), emit.constant(0, dtypes.INT64))
    gaps = emit("minimum", length, max_skip if n > 1 else 0) + 1
    return loop(emit, gaps, [zeros], step)[0][0]


@maps("TfIdfVectorizer")
def _tf_idf(
    node: SourceNode,
    x: Value,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: tuple[int, ...],
    ngram_indexes: tuple[int, ...],
    pool_int64s: tuple[int, ...] = (),
    pool_strings: tuple[str, ...] = (),
    weights: tuple[float, ...] = (),
) -> Value:
    emit = node.emit
    pool = strings.as_strings(pool_strings) if pool_strings else np.array(pool_int64s, np.int64)
    # From here on, a token is its position in the vocabulary, or -1.
    vocabulary, tokens = np.unique(pool, return_inverse=True)
    x = emit("lookup", x if pool_strings else cast(x, dtypes.INT64), vocabulary)
    is_binary = look_up_option("mode", mode, {"TF": False, "IDF": True, "TFIDF": False})
    pools = np.split(tokens, ngram_counts)[1:]
    if any(len(pool) % n for n, pool in enumerate(pools, 1)):
        raise GraphError(
            f"ngram_counts {list(ngram_counts)} does not split a pool of {len(tokens)} items "
            "into whole n-grams"
        )
    pools = [pool.reshape(-1, n) for n, pool in enumerate(pools, 1)]
    if not ngram_indexes or sum(map(len, pools)) != len(ngram_indexes):
        raise GraphError("ngram_indexes must have an entry for each n-gram of the pool")
    if max(ngram_indexes) >= np.iinfo(np.int64).max:
        raise GraphError(f"ngram_indexes has an entry that is too large: {max(ngram_indexes)}")
    if any(len(np.unique(pool, axis=0)) < len(pool) for pool in pools):
        raise GraphError("the pool holds an n-gram twice")
    rows = reshape(x, product(shape_of(x, 0, -1)), size_of(x, -1))
    parts = [
        _count_ngrams(rows, pool, max_skip_count) * int(min_gram_length <= n <= max_gram_length)
        for n, pool in enumerate(pools, 1)
        if len(pool)
    ]
    counts = cast(emit("concat", *parts, axis=1), dtypes.FLOAT32)
    counts = emit("minimum", counts, 1) if is_binary else counts
    if weights and mode != "TF":
        counts = counts * emit.constant(weights, dtypes.FLOAT32)
    width = max(ngram_indexes) + 1
    y = emit("unsorted_segment_sum", emit("transpose", counts), ngram_indexes, width)
    return reshape(emit("transpose", y), shape_of(x, 0, -1), width)
