"""Converts the inputs of `skipgram` to the flat arrays that the CPU and CUDA kernels take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, address, may_overlap


class Batch(NamedTuple):
    """A skipgram kernel's arguments: flat contiguous arrays (empty if unused), then scalars."""

    # The word vectors (the op's syn0), the vectors of the hierarchical softmax's tree nodes (syn1)
    # and the vectors for negative sampling (syn1_neg), which are trained in place, and the table of
    # the sigmoid (exp_table). All four have one dtype. If the op is given an inference vector to
    # train in place of a word's, `vectors` holds only that vector.
    vectors: Any
    nodes: Any
    contexts: Any
    sigmoids: Any
    # The words from which negative samples are drawn (neg_table), as float32 or float64.
    noise_words: Any
    # The learning rates (alpha), in the working dtype.
    rates: Any
    # For each example, as int64: the word to train (target), the word with label 1 in negative
    # sampling (ng_starter), the tree nodes (indices), 1 minus each node's label (codes), and the
    # seed of the negative samples (random_value).
    targets: Any
    positives: Any
    paths: Any
    codes: Any
    seeds: Any

    # The length of a vector, the vocabulary size, and the number of negative samples per example.
    width: Any
    words: Any
    negatives: Any
    # Whether only `vectors` is trained.
    frozen: Any


def prepare(inputs: Sequence[Array], out: Sequence[Array], negatives: int, xp: Any) -> Batch | None:
    """Copies the inputs to `out`, and returns a Batch that trains the arrays of `out` in place.

    Any array of `out` may itself be an input. Returns None if there is nothing to train.
    """
    copies = [
        (copy, given.copy() if any(may_overlap(given, each) for each in out) else given)
        for copy, given in zip(out, inputs, strict=True)
        if not (may_overlap(copy, given) and address(copy) == address(given))
    ]
    for copy, given in copies:
        copy[...] = given
    (
        target,
        positive,
        indices,
        codes,
        syn0,
        syn1,
        syn1_neg,
        sigmoids,
        table,
        alpha,
        seed,
        inference_vector,
    ) = out
    if alpha.size == 0:
        return None

    def flatten(array: Array, dtype: Any, used: Any) -> Any:
        return array.astype(dtype, copy=False).reshape(-1) if used else xp.empty(0, dtype)

    frozen = alpha.ndim == 0 and inference_vector.size > 0
    vectors, has_tree = inference_vector if frozen else syn0, indices.size > 0
    lengths = [len(each) if each.size and each.ndim else 0 for each in (syn0, syn1, syn1_neg)]
    tables = (
        (vectors, True),
        (syn1, has_tree),
        (syn1_neg, negatives),
        (sigmoids, has_tree or negatives),
    )
    numbers = (positive, negatives), (indices, has_tree), (codes, has_tree), (seed, negatives)
    return Batch._make(
        [
            *(flatten(array, vectors.dtype, used) for array, used in tables),
            flatten(table, dtypes.working_dtype(table.dtype), negatives),
            flatten(alpha, dtypes.working_dtype(vectors.dtype), True),
            xp.zeros(1, np.int64) if frozen else flatten(target, np.int64, True),
            *(flatten(array, np.int64, used) for array, used in numbers),
            *(vectors.shape[-1], lengths[0] or max(lengths), negatives, frozen),
        ]
    )
