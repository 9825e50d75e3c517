"""Non-maximum suppression.

`non_max_suppression` has no body here, because kernels in sdops/helpers compute it. Its variants
have bodies that run on the host.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._numbered import as_scalar
from sdops.declarable.image._images import require_rank_and_last_size
from sdops.registry.annotations import Float, Input, IntValue
from sdops.registry.calls import execute
from sdops.registry.catalog import declare, numbered_form

# Takes the indices of candidate boxes and of kept boxes, and returns overlaps [candidates, kept].
_OverlapFunction: TypeAlias = Callable[[Array, Array], Array]

_Threshold: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, loose=True)]

# How many candidates are compared with one another at a time. Often the first block is enough.
_BLOCK = 128


def _intersection_over_union(boxes: Array) -> _OverlapFunction:
    """Returns a function that computes the IoU matrix of two lists of indices into `boxes`."""
    corners = np.ascontiguousarray(widen(boxes).T)
    top, left = np.minimum(corners[:2], corners[2:])
    bottom, right = np.maximum(corners[:2], corners[2:])
    areas = (bottom - top) * (right - left)

    def overlaps(candidates: Array, kept: Array) -> Any:
        rows = candidates[:, None]
        height = np.minimum(bottom[rows], bottom[kept]) - np.maximum(top[rows], top[kept])
        width = np.minimum(right[rows], right[kept]) - np.maximum(left[rows], left[kept])
        shared = np.maximum(height, 0) * np.maximum(width, 0)
        return np.where(shared > 0, shared / (areas[rows] + areas[kept] - shared), 0)

    return overlaps


def _candidates(scores: Array, threshold: Array | None) -> Array:
    """Returns the indices of the scores above `threshold`, which is -inf by default."""
    return np.flatnonzero(scores > (-np.inf if threshold is None else widen(threshold)))


def _greedy_suppression(
    overlaps: _OverlapFunction,
    scores: Array,
    most: int,
    limit: Array | None,
    threshold: Array | None,
) -> Array:
    """Returns the indices of at most `most` boxes that greedy suppression keeps, best first.

    A box is dropped if its overlap with a kept box is above `limit` (by default 0.5), or if its
    score is not above `threshold`.
    """
    scores = widen(scores)
    highest = 0.5 if limit is None else widen(limit)
    order = _candidates(scores, threshold)
    order = order[np.argsort(-scores[order], kind="stable")]
    kept = order[:0]
    for start in range(0, len(order), _BLOCK):
        if len(kept) == most:
            break
        block = order[start : start + _BLOCK]
        block = block[~(overlaps(block, kept) > highest).any(axis=1)]
        suppresses = np.triu((overlaps(block, block) > highest).T, 1)
        alive = np.ones(len(block), bool)
        for rival in np.flatnonzero(suppresses.any(axis=1)):
            if alive[rival]:
                alive &= ~suppresses[rival]
        kept = np.concatenate([kept, block[alive]])[:most]
    return kept.astype(np.int32)


def _require_scalars(**inputs: Spec | None) -> None:
    for name, spec in inputs.items():
        if spec is not None:
            shapes.with_rank(name, spec, 0)


def _require_score_per_box(scores: Spec, boxes: Size) -> None:
    shapes.merge("the numbers of boxes and scores", (boxes,), shapes.with_rank("scores", scores, 1))


def _require_iou_in_range(xp: Any, iou_threshold: Array | None) -> None:
    """Raise unless `iou_threshold` is absent or in [0, 1]."""
    if iou_threshold is not None:
        valid = (widen(iou_threshold) >= 0) & (widen(iou_threshold) <= 1)
        require_all(xp, "iou_threshold", iou_threshold, valid, "in [0, 1]")


@declare(
    synonyms=["non_max_suppression_v3"],
    i_args=["max_output"],
    t_args=["iou_threshold", "score_threshold"],
    data_dependent=True,
)
def non_max_suppression(
    boxes: Float,
    scores: Float,
    max_output: IntValue,
    iou_threshold: _Threshold | None = None,
    score_threshold: _Threshold | None = None,
) -> Spec:
    """The indices of at most `max_output` boxes that score highest and overlap little.

    A box is (y1, x1, y2, x2), with either corner first. Those that score above `score_threshold`
    are visited by falling score, the earlier first on a tie. One is kept unless its intersection
    over union with a kept one is above `iou_threshold`, by default 0.5.
    """
    _require_score_per_box(scores, require_rank_and_last_size("boxes", boxes, 2, 4)[0])
    shapes.size_value("max_output", max_output)
    _require_scalars(iou_threshold=iou_threshold, score_threshold=score_threshold)
    return Spec((None,), dtypes.INT32)


@numbered_form(non_max_suppression, **non_max_suppression.numbered)
def _suppression_by_number(
    op: Emit,
    boxes: Tensor,
    scores: Tensor,
    max_output: Tensor,
    iou_threshold: Tensor = None,
    score_threshold: Tensor = None,
) -> Tensor:
    """The count and the thresholds may be any arrays of one element."""
    limits = (as_scalar(op, each) for each in (max_output, iou_threshold, score_threshold))
    return op("non_max_suppression", boxes, scores, *limits)


@non_max_suppression.check
def _check_threshold(*inputs: Array | None, xp: Any) -> None:
    _require_iou_in_range(xp, inputs[3])


@declare(
    i_args=["max_output"], t_args=["overlap_threshold", "score_threshold"], data_dependent=True
)
def non_max_suppression_overlaps(
    overlaps: Float,
    scores: Float,
    max_output: IntValue,
    overlap_threshold: Float | None = None,
    score_threshold: Float | None = None,
) -> Spec:
    """`non_max_suppression` where `overlaps[i, j]` is how much candidate i overlaps kept box j."""
    rows, columns = shapes.with_rank("overlaps", overlaps, 2)
    shapes.merge("the rows and columns of overlaps", (rows,), (columns,))
    _require_score_per_box(scores, columns if rows is None else rows)
    shapes.size_value("max_output", max_output)
    _require_scalars(overlap_threshold=overlap_threshold, score_threshold=score_threshold)
    return Spec((None,), dtypes.INT32)


@numbered_form(non_max_suppression_overlaps, **non_max_suppression_overlaps.numbered)
def _suppression_of_overlaps_by_number(
    op: Emit, overlaps: Tensor, scores: Tensor, max_output: Tensor, *thresholds: Tensor
) -> Tensor:
    """The count may be any array of one element."""
    inputs = overlaps, scores, as_scalar(op, max_output), *thresholds
    return op("non_max_suppression_overlaps", *inputs)


@non_max_suppression_overlaps.host_body
def _non_max_suppression_overlaps(
    overlaps: Array, scores: Array, max_output: Array, *limits: Array
) -> Array:
    return _greedy_suppression(
        lambda *at: widen(overlaps[np.ix_(*at)]), scores, int(max_output), *limits
    )


@declare(outputs=("indices", "scores", "count"), data_dependent=True)
def soft_non_max_suppression(
    boxes: Float,
    scores: Float,
    max_output: IntValue,
    iou_threshold: Float | None = None,
    score_threshold: Float | None = None,
    sigma: Float | None = None,
    *,
    pad: bool = False,
) -> tuple[Spec, Spec, Spec]:
    """`non_max_suppression`, with the kept boxes' scores and their number.

    If `sigma` is above 0, `iou_threshold` plays no part: each kept box multiplies the others'
    scores by exp(-iou^2 / (2 * sigma)). With `pad`, zeros fill the results up to `max_output`.
    """
    non_max_suppression.shape_function(boxes, scores, max_output, iou_threshold, score_threshold)
    _require_scalars(sigma=sigma)
    shape = (shapes.size_value("max_output", max_output) if pad else None,)
    return Spec(shape, dtypes.INT32), Spec(shape, scores.dtype), Spec((), dtypes.INT32)


@soft_non_max_suppression.check
def _check_threshold_and_sigma(*inputs: Array | None, pad: bool, xp: Any) -> None:
    *_, iou_threshold, _, sigma = inputs
    _require_iou_in_range(xp, iou_threshold)
    if sigma is not None:
        require_all(xp, "sigma", sigma, widen(sigma) >= 0, "at least 0")


def _soft_suppression(
    overlaps: _OverlapFunction, scores: Array, most: int, threshold: Array | None, sigma: Array
) -> tuple[Array, Array]:
    """Run Gaussian soft-NMS, and return the kept boxes' indices, best first, and decayed scores."""
    left = _candidates(scores, threshold)
    scores = scores[left]
    kept: list[int] = []
    final = []
    while len(left) and len(kept) < most:
        best = np.argmax(scores)
        kept.append(left[best])
        final.append(scores[best])
        scores *= np.exp(-0.5 / sigma * overlaps(left, left[best : best + 1])[:, 0] ** 2)
        scores[best] = -np.inf
        staying = _candidates(scores, threshold)
        left, scores = left[staying], scores[staying]
    return np.array(kept, np.int32), np.array(final, scores.dtype)


@soft_non_max_suppression.host_body
def _soft_non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output: Array,
    iou_threshold: Array | None,
    score_threshold: Array | None,
    sigma: Array | None,
    *,
    pad: bool,
) -> Any:
    overlaps, most = _intersection_over_union(boxes), int(max_output)
    if sigma is not None and sigma > 0:
        kept, final = _soft_suppression(
            overlaps, widen(scores), most, score_threshold, widen(sigma)
        )
    else:
        kept = execute("non_max_suppression", boxes, scores, most, iou_threshold, score_threshold)
        final = scores[kept]
    padding = (0, most - len(kept) if pad else 0)
    return np.pad(kept, padding), np.pad(final, padding).astype(scores.dtype), np.int32(len(kept))


@declare(outputs=("boxes", "scores", "classes", "counts"))
def combined_non_max_suppression(
    boxes: Float,
    scores: Float,
    max_per_class: IntValue,
    max_output: IntValue,
    iou_threshold: Float | None = None,
    score_threshold: Float | None = None,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = False,
) -> tuple[Spec, Spec, Spec, Spec]:
    """For each image, the best `max_output` of what `non_max_suppression` keeps in each class.

    `scores` are [batch, boxes, classes], and `boxes` [batch, boxes, classes or 1, 4]. Zeros fill
    the results up to `max_output` or, with `pad_per_class`, up to `max_per_class` for each class if
    that is less. The lower class wins a tie. `clip_boxes` clips the results to [0, 1].
    """
    *leading, sets, _ = require_rank_and_last_size("boxes", boxes, 4, 4)
    *scored, classes = shapes.with_rank("scores", scores, 3)
    merged = shapes.merge("the first two sizes of boxes and scores", (*leading,), (*scored,))
    if None not in (sets, classes) and sets not in (1, classes):
        raise InvalidValueError(f"boxes must be for 1 or {classes} classes, got {sets}")
    _require_scalars(iou_threshold=iou_threshold, score_threshold=score_threshold)
    each = shapes.size_value("max_per_class", max_per_class)
    most = shapes.size_value("max_output", max_output)
    if pad_per_class:
        possible = shapes.element_count((each, classes))
        most = None if most is None or possible is None else min(most, possible)
    batch = merged[0] if merged else None
    return (
        Spec((batch, most, 4), boxes.dtype),
        Spec((batch, most), boxes.dtype),
        Spec((batch, most), dtypes.INT32),
        Spec((batch,), dtypes.INT32),
    )


@combined_non_max_suppression.check
def _check_combined(*inputs: Array | None, xp: Any, **_: bool) -> None:
    _require_iou_in_range(xp, inputs[4])


@combined_non_max_suppression.host_body
def _combined_non_max_suppression(
    boxes: Array,
    scores: Array,
    max_per_class: Array,
    max_output: Array,
    *limits: Array,
    pad_per_class: bool,
    clip_boxes: bool,
    result: Any,
) -> Any:
    outputs = [np.zeros(spec.shape, spec.dtype) for spec in result]
    best_boxes, best_scores, best_classes, counts = outputs
    most, shared = best_scores.shape[1], boxes.shape[2] == 1
    each = min(int(max_per_class), most)
    for image in range(len(boxes) if scores.size and most else 0):
        by_class = np.ascontiguousarray(scores[image].T)
        sets = np.ascontiguousarray(boxes[image].swapaxes(0, 1))
        kept = [
            execute("non_max_suppression", sets[0 if shared else at], row, each, *limits)
            for at, row in enumerate(by_class)
        ]
        classes = np.repeat(np.arange(len(kept)), list(map(len, kept)))
        indices = np.concatenate(kept)
        order = np.argsort(-widen(by_class[classes, indices]), kind="stable")[:most]
        classes, indices, count = classes[order], indices[order], len(order)
        chosen = boxes[image, indices, 0 if shared else classes]
        best_boxes[image, :count] = np.clip(widen(chosen), 0, 1) if clip_boxes else chosen
        best_scores[image, :count] = by_class[classes, indices]
        best_classes[image, :count], counts[image] = classes, count
    return outputs
