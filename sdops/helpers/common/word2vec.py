"""A call of `skipgram`, as the kernels of every platform take it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, address, may_overlap


class Batch(NamedTuple):
    """Contiguous arrays, which are empty if unused, and then numbers."""

    # Trained in place, and of one dtype. With an inference vector, `vectors` is that alone.
    vectors: Any
    nodes: Any
    contexts: Any
    sigmoids: Any
    # float32 or float64.
    noise_words: Any
    # In the working dtype.
    rates: Any
    # All int64.
    targets: Any
    positives: Any
    paths: Any
    codes: Any
    seeds: Any

    width: Any
    words: Any
    negatives: Any
    # Whether only `vectors` is trained.
    frozen: Any


def prepare(inputs: Sequence[Array], out: Sequence[Array], negatives: int, xp: Any) -> Batch | None:
    """Copy the inputs to `out`, any of which may be an input. None if there is nothing to train."""
    moved = [
        (copy, given.copy() if any(may_overlap(given, each) for each in out) else given)
        for copy, given in zip(out, inputs, strict=True)
        if not (may_overlap(copy, given) and address(copy) == address(given))
    ]
    for copy, given in moved:
        copy[...] = given
    target, positive, indices, codes, syn0, syn1, syn1_neg, sigmoids, table, alpha, seed, lone = out
    if alpha.size == 0:
        return None

    def read(array: Array, dtype: Any, used: Any) -> Any:
        return array.astype(dtype, copy=False).reshape(-1) if used else xp.empty(0, dtype)

    frozen = alpha.ndim == 0 and lone.size > 0
    vectors, tree = lone if frozen else syn0, indices.size > 0
    lengths = [len(each) if each.size and each.ndim else 0 for each in (syn0, syn1, syn1_neg)]
    tables = (vectors, True), (syn1, tree), (syn1_neg, negatives), (sigmoids, tree or negatives)
    numbers = (positive, negatives), (indices, tree), (codes, tree), (seed, negatives)
    return Batch._make(
        [
            *(read(array, vectors.dtype, used) for array, used in tables),
            read(table, dtypes.working_dtype(table.dtype), negatives),
            read(alpha, dtypes.working_dtype(vectors.dtype), True),
            xp.zeros(1, np.int64) if frozen else read(target, np.int64, True),
            *(read(array, np.int64, used) for array, used in numbers),
            *(vectors.shape[-1], lengths[0] or max(lengths), negatives, frozen),
        ]
    )
