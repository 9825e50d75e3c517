"""Connectionist temporal classification (CTC): its loss, and its greedy and beam search decoders.

In shapes, T is time, B the batch and C the number of classes, of which one is the blank.
"""

import heapq
import itertools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.limits import require_array_limit
from sdops.core.spec import Size, Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, require_grad_shape
from sdops.declarable.nn._recurrence import require_shape
from sdops.registry.annotations import Float, IntValue
from sdops.registry.catalog import declare


def _sizes(logits: Spec, lengths: Spec, blank: int) -> tuple[Size, Size]:
    """Checks the logits, their lengths and the blank, and returns T and B."""
    steps, batch, classes = shapes.with_rank("logits", logits, 3)
    require_shape("lengths", lengths, batch)
    if classes is not None and not -classes <= blank < classes:
        raise InvalidValueError(f"blank {blank} is out of range for {classes} classes")
    if (given := lengths.value) is not None and steps is not None:
        require_all(np, "lengths", given, (given >= 0) & (given <= steps), f"from 0 to {steps}")
    return steps, batch


def _log_softmax(logits: Array, xp: Any) -> Any:
    """Returns the log-probabilities in float64, since a path's is a long sum."""
    shifted = widen(logits).astype(np.float64)
    shifted -= shifted.max(-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(-1, keepdims=True))


@declare
def ctc_loss(
    logits: Float,
    lengths: IntValue,
    labels: IntValue,
    label_lengths: IntValue,
    *,
    blank: int = -1,
    merge_repeated: bool = True,
    collapse_labels: bool = False,
    skip_long_labels: bool = False,
) -> Spec:
    """Minus the log-probability of each sequence's labels, summed over their alignments.

    Sequence i has the first `lengths[i]` steps of `logits` [T, B, C], and `label_lengths[i]`
    labels. `labels` is padded as [B, S], or is a vector of all the sequences' labels in turn. An
    alignment gives its labels once its repeats are merged, if `merge_repeated`, and its blanks are
    dropped. `collapse_labels` first merges the repeats in `labels`.

    A sequence of no steps has a loss of 0. So, with `skip_long_labels`, has one with more labels
    than steps, which is otherwise an error. Any other without an alignment has an infinite loss.
    """
    _, batch = _sizes(logits, lengths, blank)
    require_shape("label_lengths", label_lengths, batch)
    if labels.rank not in (None, 1):
        require_shape("labels", labels, batch, None)
    return Spec((batch,), logits.dtype)


@declare
def ctc_loss_bp(
    logits: Float,
    lengths: IntValue,
    labels: IntValue,
    label_lengths: IntValue,
    grad: Float,
    *,
    blank: int = -1,
    merge_repeated: bool = True,
    collapse_labels: bool = False,
    skip_long_labels: bool = False,
) -> Spec:
    """The gradient of `ctc_loss`. For an infinite loss, it is `grad * softmax(logits)`."""
    loss = ctc_loss.shape_function(logits, lengths, labels, label_lengths, blank=blank)
    require_grad_shape(grad, loss.shape)
    return Spec(shapes.with_rank("logits", logits, 3), logits.dtype)


@ctc_loss.gradient
def _ctc_loss_rule(op: Emit, grad: Tensor, *inputs: Tensor, **options: Any) -> Any:
    return op("ctc_loss_bp", *inputs, grad, **options)


def _label_rows(labels: Array, counts: Array) -> list[Array]:
    """Returns the labels of each sequence."""
    most = labels.shape[-1]
    require_all(np, "label_lengths", counts, (counts >= 0) & (counts <= most), f"from 0 to {most}")
    sizes = counts.tolist()
    if labels.ndim == 2:
        return [row[:size] for row, size in zip(labels, sizes, strict=True)]
    if sum(sizes) != most:
        raise InvalidValueError(f"label_lengths must add up to {most}, got {sum(sizes)}")
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [labels[start:end] for start, end in bounds]


class _Lattice(NamedTuple):
    """The states that an alignment goes through: the labels, with a blank around each.

    The arrays of states are [B, S]. Those that say whether hold 0 or minus infinity, as logarithms.
    """

    classes: Any
    # Whether a state can follow itself, and whether it can follow the one two places before it.
    stays: Any
    skips: Any
    # Whether an alignment can end in the state.
    ends: Any
    # The steps of each sequence, which are 0 for one that is skipped.
    steps: Any


def _lattice(
    logits: Array,
    lengths: Array,
    labels: Array,
    label_lengths: Array,
    xp: Any,
    *,
    blank: int,
    merge_repeated: bool,
    collapse_labels: bool,
    skip_long_labels: bool,
) -> _Lattice:
    """Checks the labels, and returns their lattice."""
    rows, steps, count = (
        _label_rows(labels, label_lengths),
        lengths.astype(np.int64),
        logits.shape[2],
    )
    blank %= count
    shape = len(rows), 2 * max(map(len, rows), default=0) + 1
    require_array_limit((len(logits) + 1, *shape), np.float64)
    classes, ends = np.full(shape, blank), np.zeros(shape, bool)
    for at, row in enumerate(rows):
        valid = (row >= 0) & (row < count) & (row != blank)
        require_all(np, f"labels[{at}]", row, valid, f"classes below {count} other than {blank}")
        if len(row) > steps[at]:
            if not skip_long_labels:
                raise InvalidValueError(
                    f"sequence {at} has {len(row)} labels for {steps[at]} steps"
                )
            steps[at] = 0
        kept = [label for label, _ in itertools.groupby(row)] if collapse_labels else row
        classes[at, 1 : 2 * len(kept) : 2] = kept
        ends[at, max(2 * len(kept) - 1, 0) : 2 * len(kept) + 1] = True
    stays, skips = (classes == blank) | merge_repeated, classes != blank
    if merge_repeated:
        skips[:, 2:] &= classes[:, 2:] != classes[:, :-2]
    logs = [np.where(each, 0.0, -np.inf) for each in (stays, skips, ends)]
    return _Lattice(*map(xp.asarray, (classes, *logs, steps)))


def _forward(log_p: Array, lattice: _Lattice, xp: Any) -> tuple[Any, Any, Any]:
    """Returns three log-probabilities: each state's class at each step [T, B, S], the alignments up
    to there, and all alignments [B].
    """
    emitted = log_p[:, xp.arange(log_p.shape[1])[:, None], lattice.classes]
    reached = xp.empty(emitted.shape)
    # An alignment starts in the first blank, which leads to itself or to the first label.
    last = xp.full(lattice.classes.shape, -np.inf)
    last[:, 0] = 0
    for time, row in enumerate(emitted):
        new = last + lattice.stays
        new[:, 1:] = xp.logaddexp(new[:, 1:], last[:, :-1])
        new[:, 2:] = xp.logaddexp(new[:, 2:], last[:, :-2] + lattice.skips[:, 2:])
        last = reached[time] = xp.where(time < lattice.steps[:, None], new + row, last)
    last = last + lattice.ends
    largest = xp.maximum(last.max(1), -np.finfo(np.float64).max)
    return emitted, reached, largest + xp.log(xp.exp(last - largest[:, None]).sum(1))


@ctc_loss.body
def _ctc_loss(logits: Array, *integers: Any, xp: Any, **options: Any) -> Any:
    lattice = _lattice(logits, *integers, xp, **options)  # type: ignore[call-arg]
    _, _, total = _forward(_log_softmax(logits, xp), lattice, xp)
    loss = xp.where(lattice.steps > 0, -total, 0)
    return loss.astype(dtypes.working_dtype(logits.dtype)).astype(logits.dtype)


@ctc_loss_bp.body
def _ctc_loss_bp(logits: Array, *inputs: Any, xp: Any, **options: Any) -> Any:
    *integers, grad = inputs
    lattice, log_p = _lattice(logits, *integers, xp, **options), _log_softmax(logits, xp)  # type: ignore[call-arg]
    emitted, reached, total = _forward(log_p, lattice, xp)
    # The log-probability of the rest of an alignment, from each state after the current step.
    rest = lattice.ends
    for time in reversed(range(len(logits))):
        reached[time] += rest
        ahead = rest + emitted[time]
        new = ahead + lattice.stays
        new[:, :-1] = xp.logaddexp(new[:, :-1], ahead[:, 1:])
        new[:, :-2] = xp.logaddexp(new[:, :-2], (ahead + lattice.skips)[:, 2:])
        rest = xp.where(time < lattice.steps[:, None], new, rest)
    shares = xp.exp(reached - xp.where(total == -np.inf, 0, total)[:, None])
    gradient, members = xp.exp(log_p), xp.arange(len(total))
    for state in range(shares.shape[2]):  # A class may be in several states.
        gradient[:, members, lattice.classes[:, state]] -= shares[:, :, state]
    is_step = xp.arange(len(logits))[:, None] < lattice.steps
    gradient = xp.where(is_step[..., None], gradient * widen(grad)[:, None], 0)
    return gradient.astype(dtypes.working_dtype(logits.dtype)).astype(logits.dtype)


@declare(outputs=("labels", "scores"))
def ctc_greedy_decode(
    logits: Float, lengths: IntValue, *, blank: int = -1, merge_repeated: bool = True
) -> tuple[Spec, Spec]:
    """The likeliest class at each of the first `lengths[i]` steps of `logits` [T, B, C].

    Repeats are merged, if `merge_repeated`, and then blanks are dropped. The outputs are the labels
    [B, T], padded with -1, and the sum of each sequence's largest logits [B].
    """
    steps, batch = _sizes(logits, lengths, blank)
    return Spec((batch, steps), dtypes.INT64), Spec((batch,), logits.dtype)


@ctc_greedy_decode.body
def _greedy(logits: Array, lengths: Array, *, blank: int, merge_repeated: bool, xp: Any) -> Any:
    (steps, batch, classes), wide = logits.shape, widen(logits)
    best, is_step = wide.argmax(2).T, xp.arange(steps) < xp.asarray(lengths.astype(int))[:, None]
    kept = is_step & (best != blank % classes)
    if merge_repeated:
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    # What is dropped goes to a spare column.
    labels = xp.full((batch, steps + 1), -1, dtypes.INT64)
    labels[xp.arange(batch)[:, None], xp.where(kept, kept.cumsum(1) - 1, steps)] = best
    return labels[:, :steps], xp.where(is_step, wide.max(2).T, 0).sum(1).astype(logits.dtype)


@declare(outputs=("labels", "log_probabilities"))
def ctc_beam_search(
    logits: Float,
    lengths: IntValue,
    *,
    beam_width: int = 100,
    paths: int = 1,
    blank: int = -1,
    merge_repeated: bool = False,
) -> tuple[Spec, Spec]:
    """The likeliest labels for the first `lengths[i]` steps of `logits` [T, B, C], by beam search.

    After each step, `beam_width` prefixes are kept. The outputs are the best `paths` of them
    [B, paths, T], padded with -1, and their log-probabilities [B, paths]. An alignment's repeats
    are always merged, and `merge_repeated` also merges those that blanks had separated.
    """
    steps, batch = _sizes(logits, lengths, blank)
    if not 1 <= paths <= beam_width:
        raise InvalidValueError(f"paths must be from 1 to beam_width, {beam_width}, got {paths}")
    return Spec((batch, paths, steps), dtypes.INT64), Spec((batch, paths), logits.dtype)


@dataclass(eq=False, slots=True)
class _Prefix:
    """The first labels of a sequence, as a node of a tree."""

    parent: "_Prefix | None"
    label: int
    # The log-probabilities of its alignments that end in a blank, and of those that end in `label`.
    blank: float = -math.inf
    emitted: float = -math.inf
    children: dict[int, "_Prefix"] = field(default_factory=dict)

    def labels(self) -> list[int]:
        found, node = [], self
        while node.parent is not None:
            found.append(node.label)
            node = node.parent
        return found[::-1]


def _advance(
    beam: dict[_Prefix, float], log_p: Array, blank: int, width: int
) -> dict[_Prefix, float]:
    """Returns the beam after one more step. A beam has prefixes' log-probabilities, best first.

    It visits and prunes the prefixes in the order in which TensorFlow does, to find the same ones.
    """
    of_blank = {prefix: prefix.blank for prefix in beam}
    totals, successors = {}, {prefix: list[int]() for prefix in beam}
    for prefix, total in beam.items():
        if (parent := prefix.parent) in beam:
            before = of_blank[parent] if parent.label == prefix.label else beam[parent]
            prefix.emitted = np.logaddexp(prefix.emitted, before)
            successors[parent].append(prefix.label)
        prefix.emitted += log_p[prefix.label] if parent else 0
        prefix.blank = total + log_p[blank]
        totals[prefix] = float(np.logaddexp(prefix.blank, prefix.emitted))
    order = itertools.count(0, -1)
    heap = [(total, next(order), prefix) for prefix, total in totals.items()]
    heapq.heapify(heap)

    def bar() -> float:
        return heap[0][0] if len(heap) == width else -math.inf

    given_up = set()
    for prefix, total in beam.items():
        if prefix in given_up or not total > bar():
            continue
        scores = total + log_p
        if prefix.parent is not None:
            scores[prefix.label] = of_blank[prefix] + log_p[prefix.label]
        scores[blank] = -math.inf
        for label in sorted({*np.flatnonzero(scores > bar()).tolist(), *successors[prefix]}):
            child, score = prefix.children.get(label), float(scores[label])
            if child in totals:
                continue
            if not score > bar():
                given_up.add(child)
                continue
            child = prefix.children[label] = child or _Prefix(prefix, label)
            child.blank, child.emitted, totals[child] = -math.inf, score, score
            heapq.heappush(heap, (score, next(order), child))
            if len(heap) > width:
                del totals[heapq.heappop(heap)[2]]
    return {prefix: total for total, _, prefix in sorted(heap, reverse=True)}


@ctc_beam_search.host_body
def _beam_search(
    logits: Array, lengths: Array, *, beam_width: int, paths: int, blank: int, merge_repeated: bool
) -> Any:
    steps, batch, classes = logits.shape
    labels, scores = np.full((batch, paths, steps), -1, dtypes.INT64), np.empty((batch, paths))
    for member, length in enumerate(lengths.tolist()):
        beam = {_Prefix(None, -1, blank=0.0): 0.0}
        for log_p in _log_softmax(logits[:length, member], np):
            beam = _advance(beam, log_p, blank % classes, beam_width)
        if len(beam) < paths:
            raise InvalidValueError(f"sequence {member} has only {len(beam)} paths, not {paths}")
        for at, prefix in enumerate(itertools.islice(beam, paths)):
            found = prefix.labels()
            found = [label for label, _ in itertools.groupby(found)] if merge_repeated else found
            labels[member, at, : len(found)], scores[member, at] = found, beam[prefix]
    return labels, scores.astype(logits.dtype)
