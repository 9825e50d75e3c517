"""Converts the inputs of `skipgram` and `cbow` to the flat arrays that their kernels take.

An example trains the mean of a bag of word vectors. In `skipgram`, the bag holds one word.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array, address, may_overlap


class Batch(NamedTuple):
    """A word2vec kernel's arguments: flat contiguous arrays (empty if unused), then scalars."""

    # The word vectors (the op's syn0), the inference vector, the vectors of the hierarchical
    # softmax's tree nodes (syn1) and the vectors for negative sampling (syn1_neg), which are
    # trained in place, and the table of the sigmoid (exp_table). All five have one dtype.
    vectors: Any
    inferred: Any
    nodes: Any
    contexts: Any
    sigmoids: Any
    # The words from which negative samples are drawn (neg_table), as float32 or float64.
    noise_words: Any
    # The learning rates (alpha), in the working dtype.
    rates: Any
    # For each example, as int64: the words of the bag (target or context), the same with -1 for
    # those that are not trained, the word with label 1 in negative sampling (ng_starter), the tree
    # nodes (indices), 1 minus each node's label (codes), and the seed of the negative samples
    # (random_value). A negative word is padding.
    bags: Any
    trained: Any
    positives: Any
    paths: Any
    codes: Any
    seeds: Any

    # The length of a vector, the vocabulary size, and the number of negative samples per example.
    width: Any
    words: Any
    negatives: Any
    # Whether `inferred` joins the bag, and is the only vector that is trained.
    frozen: Any


def _copy_inputs(inputs: Sequence[Array], out: Sequence[Array]) -> None:
    """Copies the inputs to `out`, any array of which may itself be an input."""
    copies = [
        (copy, given.copy() if any(may_overlap(given, each) for each in out) else given)
        for copy, given in zip(out, inputs, strict=True)
        if not (may_overlap(copy, given) and address(copy) == address(given))
    ]
    for copy, given in copies:
        copy[...] = given


def _is_frozen(alpha: Array, inference_vector: Array) -> bool:
    return alpha.ndim == 0 and inference_vector.size > 0


def prepare_skipgram(
    inputs: Sequence[Array], out: Sequence[Array], negatives: int, xp: Any
) -> Batch | None:
    """Copies the inputs to `out`, and returns a Batch that trains the arrays of `out` in place.

    Returns None if there is nothing to train.
    """
    _copy_inputs(inputs, out)
    target, *shared = out
    alpha, inference_vector = out[9], out[11]
    if alpha.size == 0:
        return None
    is_unused = _is_frozen(alpha, inference_vector)
    bags = xp.empty(0, np.int64) if is_unused else target.astype(np.int64, copy=False)
    return _batch(bags, bags, shared, negatives, xp)


def prepare_cbow(
    inputs: Sequence[Array], out: Sequence[Array], negatives: int, train_words: bool, xp: Any
) -> Batch | None:
    """Does for `cbow` what `prepare_skipgram` does for `skipgram`."""
    _copy_inputs(inputs, out)
    _, positive, context, *others, num_labels, locked, inference_vector = out
    examples = out[10].size
    if examples == 0:
        return None
    span = context.size // examples
    trained = bags = context.astype(np.int64, copy=False).reshape(examples, span)
    if span and locked.size:
        trained = xp.where(locked.reshape(bags.shape) == 1, -1, trained)
    if span and not train_words:
        labels = num_labels.astype(np.int64).reshape(-1, 1) if num_labels.size else 0
        trained = xp.where(xp.arange(span) < span - labels, -1, trained)
    return _batch(bags, trained, [positive, *others, inference_vector], negatives, xp)


def _batch(bags: Array, trained: Array, shared: Sequence[Array], negatives: int, xp: Any) -> Batch:
    """Returns the Batch of these bags. `shared` are the inputs of `skipgram` after its first."""
    positive, indices, codes, syn0, syn1, syn1_neg, sigmoids, table, alpha, seed, inferred = shared

    def flatten(array: Array, dtype: Any, used: Any) -> Any:
        return array.astype(dtype, copy=False).reshape(-1) if used else xp.empty(0, dtype)

    frozen, has_tree = _is_frozen(alpha, inferred), indices.size > 0
    vectors = inferred if frozen else syn0
    lengths = [len(each) if each.size and each.ndim else 0 for each in (syn0, syn1, syn1_neg)]
    tables = (
        (syn0, bags.size),
        (inferred, frozen),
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
            *(bags.ravel(), trained.ravel()),
            *(flatten(array, np.int64, used) for array, used in numbers),
            *(vectors.shape[-1], lengths[0] or max(lengths), negatives, frozen),
        ]
    )
