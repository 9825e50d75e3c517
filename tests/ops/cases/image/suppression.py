import math

import numpy as np

from tests.ops.case import Call, Case

BOXES = np.float32([[0, 0, 1, 1], [0, 0, 1, 2], [2, 2, 3, 3]])
SCORES = np.float32([3, 2, 1])


def iou(first, second):
    spans = [[sorted(map(float, box[axis::2])) for box in (first, second)] for axis in (0, 1)]
    shared = math.prod(max(min(a[1], b[1]) - max(a[0], b[0]), 0) for a, b in spans)
    areas = sum(math.prod(pair[at][1] - pair[at][0] for pair in spans) for at in (0, 1))
    return shared / (areas - shared) if shared else 0


def greedy(overlap, scores, most, limit=0.5, threshold=-np.inf):
    kept = []
    eligible = [at for at, score in enumerate(scores) if float(score) > float(threshold)]
    for at in sorted(eligible, key=lambda at: -float(scores[at])):
        if len(kept) < most and all(overlap(at, other) <= float(limit) for other in kept):
            kept.append(at)
    return np.array(kept, np.int32)


def non_max_suppression(boxes, *rest):
    return greedy(lambda i, j: iou(boxes[i], boxes[j]), *rest)


def grid_boxes(make, *shape):
    """Either corner may be first, some have no area, and overlaps meet thresholds exactly."""
    return make.array(make.rng.integers(0, 6, (*shape, 4)) / 4)


def tied_scores(make, *shape):
    return make.array(make.rng.integers(0, 8, shape) / 8)


def samples(make):
    yield Call(grid_boxes(make, 20), tied_scores(make, 20), 5)
    yield Call(grid_boxes(make, 40), tied_scores(make, 40), 99, make.array(0), make.array(0.25))
    yield Call(grid_boxes(make, 200), tied_scores(make, 200), 150, make.array(0.25))
    yield Call(make.array(BOXES), make.array([np.nan, -np.inf, np.inf]), 3)
    yield Call(make.array(BOXES), make.array(SCORES), 0)
    yield Call(make(0, 4), make(0), 3)


def plain_samples(make):
    yield from samples(make)
    yield Call(grid_boxes(make, 40), tied_scores(make, 40), 99, np.float64(0.25), np.float32(0.5))


def soft_samples(make):
    yield from samples(make)
    for pad in (False, True):
        limits = map(make.array, (0.5, 0.25, 0.125))
        yield Call(make(15, 4), make(15, low=0, high=1), 12, *limits, pad=pad)


def soft_non_max_suppression(boxes, scores, most, limit=0.5, threshold=-np.inf, sigma=0, pad=False):
    kept = list(non_max_suppression(boxes, scores, most, limit, threshold)) if not sigma else []
    now = scores.astype(float)
    while sigma and len(kept) < most:
        left = [at for at in range(len(now)) if at not in kept]
        for at in left if kept else ():
            now[at] *= math.exp(-(iou(boxes[at], boxes[kept[-1]]) ** 2) / (2 * float(sigma)))
        if not left or now[left].max() <= float(threshold):
            break
        kept.append(left[now[left].argmax()])
    zeros = [0] * (most - len(kept)) * pad
    return (
        np.int32(kept + zeros),
        np.append(now[kept], zeros).astype(scores.dtype),
        np.int32(len(kept)),
    )


def combined_samples(make):
    scores = tied_scores(make, 2, 12, 3)
    yield Call(grid_boxes(make, 2, 12, 1), scores, 3, 11)
    yield Call(grid_boxes(make, 2, 12, 3), scores, 3, 11, pad_per_class=True, clip_boxes=True)
    yield Call(grid_boxes(make, 2, 12, 3), scores, 9, 4, make.array(0), make.array(0.5))
    yield Call(make(2, 0, 1, 4), make(2, 0, 3), 2, 2)


def combined(boxes, scores, each, most, *limits, pad_per_class=False, clip_boxes=False):
    batch, _, classes = scores.shape
    most = min(most, each * classes) if pad_per_class else most
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    table, counts = np.zeros((batch, most, 6)), np.zeros(batch, np.int32)
    for image in range(batch):
        rows = [
            [*map(float, boxes[image, at, kind]), float(scores[image, at, kind]), kind]
            for kind in range(classes)
            for at in non_max_suppression(
                boxes[image, :, kind], scores[image, :, kind], each, *limits
            )
        ]
        for row in sorted(rows, key=lambda row: -row[4])[:most]:
            table[image, counts[image]] = row
            counts[image] += 1
    found = table[..., :4].clip(0, 1) if clip_boxes else table[..., :4]
    return (
        found.astype(boxes.dtype),
        table[..., 4].astype(boxes.dtype),
        np.int32(table[..., 5]),
        counts,
    )


ERRORS = [
    (Call(BOXES[:, :3], SCORES, 2), "boxes must have a last size of 4"),
    (Call(BOXES, SCORES[:2], 2), "the numbers of boxes and scores must match"),
    (Call(BOXES, SCORES, -1), "max_output must not be negative, got -1"),
    (Call(BOXES, SCORES, 2, 1.5), r"iou_threshold must be in \[0, 1\], got 1.5"),
    (Call(BOXES, SCORES, 2, 0.5, [1, 2]), "score_threshold must have rank 0"),
]


def by_number(first):
    return [(Call(first, SCORES, i_args=[3], t_args=[0.25, 1]), Call(first, SCORES, 3, 0.25, 1))]


CASES = [
    Case("non_max_suppression", non_max_suppression, plain_samples, ERRORS, by_number(BOXES)),
    Case(
        "non_max_suppression_overlaps",
        reference=lambda overlaps, *rest: greedy(lambda i, j: float(overlaps[i, j]), *rest),
        samples=lambda make: [
            Call(make(20, 20), make(20), 9, make.array(2), make.array(-2)),
            Call(make(0, 0), make(0), 9),
        ],
        numbered=by_number(BOXES[:, :3]),
        errors=[(Call(BOXES, SCORES, 2), "the rows and columns of overlaps must match")],
    ),
    Case(
        "soft_non_max_suppression",
        reference=soft_non_max_suppression,
        samples=soft_samples,
        tolerance=1,
        errors=[*ERRORS, (Call(BOXES, SCORES, 2, sigma=-1), "sigma must be at least 0, got -1")],
    ),
    Case(
        "combined_non_max_suppression",
        reference=combined,
        samples=combined_samples,
        errors=[
            (Call(np.ones((1, 5, 2, 4)), np.ones((1, 5, 3)), 2, 2), "for 1 or 3 classes, got 2"),
            (Call(np.ones((1, 4, 1, 4)), np.ones((1, 5, 3)), 2, 2), "the first two sizes"),
            (Call(np.ones((1, 5, 1, 4)), np.ones((1, 5, 3)), 2, 2, -1), "iou_threshold must be in"),
        ],
    ),
]
