"""The references go through every alignment, one by one."""

import itertools
from collections import defaultdict

import numpy as np

from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case, Maker

LENGTHS = np.array([4, 0, 3])
DTYPES = ("float16", "float32", "float64")


def merged(labels):
    return [label for label, _ in itertools.groupby(labels)]


def probabilities(logits, blank, merge_repeated=True):
    """Returns the probability of each sequence of labels, for one sequence of logits."""
    p = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    totals = defaultdict(float)
    for path in itertools.product(range(p.shape[1]), repeat=len(p)):
        labels = [x for x in (merged(path) if merge_repeated else path) if x != blank % p.shape[1]]
        totals[tuple(labels)] += np.prod(p[np.arange(len(p)), np.array(path, int)])
    return totals


def losses(logits, lengths, labels, counts, blank=-1, merge_repeated=True, **options):
    rows = labels if labels.ndim == 2 else np.split(labels, np.cumsum(counts)[:-1])
    found = np.zeros(len(lengths), logits.dtype)
    for at, length in enumerate(lengths):
        row = rows[at][: counts[at]]
        if len(row) <= length:
            row = tuple(merged(row) if options.get("collapse_labels") else row)
            found[at] = -np.log(probabilities(logits[:length, at], blank, merge_repeated)[row])
    return found


def loss_samples(make):
    yield Call(make(4, 3, 3), LENGTHS, np.array([[0, 0], [7, 7], [1, 7]]), np.array([2, 0, 1]))
    options = {"merge_repeated": False, "collapse_labels": True, "skip_long_labels": True}
    labels = np.array([2, 2, 1, 1, 1, 2, 1, 2])
    yield Call(make(4, 3, 3), LENGTHS, labels, np.array([3, 1, 4]), blank=0, **options)
    yield Call(make(2, 0, 3), LENGTHS[:0], labels[:0], LENGTHS[:0])


def loss_gradient(logits, *inputs, **options):
    def outputs(x):
        return [losses(x, *inputs[:-1], **options)]

    return by_complex_steps(outputs, [logits], inputs[-1:])[0]


def greedy(logits, lengths, blank=-1, merge_repeated=True):
    labels, wide = np.full(logits.shape[1::-1], -1), logits.astype("float64")
    for at, length in enumerate(lengths):
        best = wide[:length, at].argmax(1)
        kept = [x for x in (merged(best) if merge_repeated else best) if x != blank % wide.shape[2]]
        labels[at, : len(kept)] = kept
    scores = [wide[:length, at].max(1).sum() for at, length in enumerate(lengths)]
    return labels, np.array(scores, logits.dtype)


def exhaustive_search(logits, lengths, paths=1, blank=-1, merge_repeated=False):
    labels = np.full((len(lengths), paths, len(logits)), -1)
    scores = np.zeros(labels.shape[:2], logits.dtype)
    for at, length in enumerate(lengths):
        found = probabilities(logits[:length, at].astype("float64"), blank)
        for rank, path in enumerate(sorted(found, key=found.get, reverse=True)[:paths]):
            kept = merged(path) if merge_repeated else path
            labels[at, rank, : len(kept)], scores[at, rank] = kept, np.log(found[path])
    return labels, scores


def decoder_samples(**options):
    return lambda make: [
        Call(make(4, 3, 3), LENGTHS),
        Call(make(4, 2, 3), LENGTHS[::2], blank=1, **options),
        Call(make(0, 1, 3), LENGTHS[1:2]),
    ]


X = Maker("float32")(4, 3, 3)
CASES = [
    Case(
        "ctc_loss",
        lambda x, *inputs, **options: losses(x.astype(float), *inputs, **options).astype(x.dtype),
        loss_samples,
        [
            (Call(X, LENGTHS, [0, 1], [1, 1, 0]), "sequence 1 has 1 labels for 0 steps"),
            (Call(X, LENGTHS, [0, 2], [2, 0, 0]), "classes below 3 other than 2, got 2"),
            (Call(X, LENGTHS, [0, 1], [1, 0, 0]), "label_lengths must add up to 2, got 1"),
            (Call(X, LENGTHS, [[0]] * 3, [2, 0, 0]), "label_lengths must be from 0 to 1, got 2"),
        ],
        dtypes=DTYPES,
        tolerance=1,
    ),
    Case(
        "ctc_loss_bp",
        loss_gradient,
        lambda make: [
            Call(*call.inputs, make(len(call.inputs[1])), **call.arguments)
            for call in loss_samples(make)
        ],
        [(Call(X, LENGTHS, [0], [1, 0, 0], X[0, 0, :2]), "and of grad must match")],
        dtypes=DTYPES,
        tolerance=1,
        gradient_of="ctc_loss",
    ),
    Case(
        "ctc_greedy_decode",
        greedy,
        decoder_samples(merge_repeated=False),
        [
            (Call(X, LENGTHS + 1), "lengths must be from 0 to 4, got 5"),
            (Call(X, LENGTHS, blank=3), "blank 3 is out of range for 3 classes"),
        ],
        dtypes=DTYPES,
        tolerance=1,
    ),
    Case(
        "ctc_beam_search",
        exhaustive_search,
        decoder_samples(paths=6, merge_repeated=True),
        [
            (Call(X, LENGTHS, paths=2), "sequence 1 has only 1 paths, not 2"),
            (Call(X, LENGTHS, paths=3, beam_width=2), "paths must be from 1 to beam_width"),
        ],
        dtypes=DTYPES,
        tolerance=1,
    ),
]
