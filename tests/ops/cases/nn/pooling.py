from dataclasses import replace
from functools import partial

import numpy as np

from sdops.core import dtypes
from tests.ops.backward import backward_case
from tests.ops.case import Call, Case, Maker
from tests.ops.windows import GEOMETRIES, image, place, wide

X = np.zeros((1, 4, 4, 2), np.float32)
POOLS = [
    *GEOMETRIES,
    ((6, 7), (3,), {"strides": 2, "ceil_mode": True}),
    ((5, 4), (2, 3), {"strides": (2, 3), "pads": (1, 1, 0, 1), "ceil_mode": True}),
    ((3, 2), (1, 1, 1, 2), {}),
    ((4,), (2, 2, 1), {"strides": 1, "padding": "same"}),
]


def windows(x, kernel, strides=None, channels_first=False, **window):
    """The output's shape and, for each window, its index, its elements' and its number of taps."""
    first = 0 if len(kernel) == x.ndim else 2 if channels_first else 1
    last = x.ndim if len(kernel) == x.ndim else first + x.ndim - 2
    strides = kernel if strides is None else strides
    counts, taps = place(x.shape[first:last], kernel, strides, **window)
    members = {output: [] for output in np.ndindex(counts)}
    for output, _, at, inside in taps:
        members[output].append(at if inside else None)
    found = [
        ((*head, *output, *tail), [(*head, *at, *tail) for at in each if at], len(each))
        for head in np.ndindex(x.shape[:first])
        for tail in np.ndindex(x.shape[last:])
        for output, each in members.items()
    ]
    return (*x.shape[:first], *counts, *x.shape[last:]), found


def winner(x, elements):
    return elements[np.argmax([wide(x[at]) for at in elements])]


def max_pool_with_argmax(x, kernel, include_batch=False, index_dtype="int64", **arguments):
    shape, found = windows(x, kernel, **arguments)
    y = np.full(shape, -np.inf if dtypes.is_float(x.dtype) else np.iinfo(x.dtype).min, x.dtype)
    indices = np.full(shape, -1, index_dtype)
    skip = 0 if include_batch else 1
    for output, elements, _ in found:
        if elements:
            at = winner(x, elements)
            y[output], indices[output] = x[at], np.ravel_multi_index(at[skip:], x.shape[skip:])
    return y, indices


def max_pool_bp(x, grad, kernel, **arguments):
    total = wide(np.zeros_like(x))
    for output, elements, _ in windows(x, kernel, **arguments)[1]:
        if elements:
            total[winner(x, elements)] += wide(grad[output])
    return total.astype(x.dtype)


def avg_pool(x, kernel, count_padding=False, **arguments):
    shape, found = windows(x, kernel, **arguments)
    y = np.zeros(shape)
    for output, elements, taps in found:
        for at in elements:
            y[output] += float(x[at]) / (taps if count_padding else len(elements))
    return y.astype(x.dtype)


def avg_pool_bp(x, grad, kernel, count_padding=False, **arguments):
    total = np.zeros(x.shape)
    for output, elements, taps in windows(x, kernel, **arguments)[1]:
        for at in elements:
            total[at] += float(grad[output]) / (taps if count_padding else len(elements))
    return total.astype(x.dtype)


def forward_samples(make, **options):
    """Each geometry in turn, every other one with the options."""
    for at, (spatial, kernel, arguments) in enumerate(POOLS):
        x = image(make, spatial, 2, arguments)
        yield Call(x, np.array(kernel), **arguments, **(options if at % 2 else {}))
    yield Call(make(0, 4, 2), np.array([2]))
    yield Call(make(1, 0, 2), np.array([2]), pads=2)


def max_samples(make, **options):
    yield from forward_samples(make, **options)
    if make.is_float:
        special = [[-np.inf, -np.inf, 1, np.nan], [-np.inf, -np.inf, np.nan, 2]]
        yield Call(make.array(special)[None, ..., None], np.array([2]), strides=1, pads=1)


def backward_samples(make, **options):
    for call in forward_samples(make, **options):
        x, kernel = call.inputs
        window = {name: each for name, each in call.arguments.items() if name not in options}
        # A window of nothing but padding has a maximum of -inf, which has no finite difference.
        if options or all(elements for _, elements, _ in windows(x, kernel, **window)[1]):
            yield Call(x, make(*windows(x, kernel, **window)[0]), kernel, **call.arguments)


def pnorm_pool(x, kernel, p=2, **arguments):
    shape, found = windows(x, kernel, **arguments)
    y = np.zeros(shape)
    for output, elements, _ in found:
        y[output] = np.linalg.norm([float(x[at]) for at in elements], p)
    return y.astype(x.dtype)


def pnorm_pool_bp(x, grad, kernel, p=2, **arguments):
    total, norms = np.zeros(x.shape), pnorm_pool(wide(x), kernel, p, **arguments)
    for output, elements, _ in windows(x, kernel, **arguments)[1]:
        for at in elements if norms[output] else ():
            ratio = float(x[at]) / norms[output]
            total[at] += float(grad[output]) * np.sign(ratio) * abs(ratio) ** (p - 1)
    return total.astype(x.dtype)


def pnorm_samples(make):
    yield Call(make(1, 4, 5, 2), np.array([2, 3]), strides=1, p=3, pads=1, dilations=(2, 1))
    yield Call(make(2, 1, 5), np.array([2]), p=1, ceil_mode=True, channels_first=True)
    yield Call(make.array([[[0], [0], [3e4], [-4e4]]]), np.array([2]), p=10)
    yield Call(make(0, 4, 2), np.array([2]))


def ismax(x, axes=None):
    axes = range(x.ndim) if axes is None else [axis % x.ndim for axis in axes]
    groups, marks = {}, np.zeros_like(x)
    for at in np.ndindex(x.shape):
        groups.setdefault(tuple(np.delete(at, list(axes))), []).append(at)
    for elements in groups.values():
        marks[winner(x, elements)] = 1
    return marks


def numbered(name, volumes=None, *, backward=False, **option):
    """The numbered calls of a synonym, and of the one for `volumes`, with one `option` or none."""
    make, (number,) = Maker("float32"), option.values() or [7]
    first = {"dilations": (1, 2), "pads": (1, 0), "channels_first": True}
    calls = [
        (name, [3, 2, 2, 1, 1, 0, 1, 2, 0, number], make(1, 2, 4, 5), first),
        (name, [3, 2, 2, 1, 9, 9, 1, 1, 1, number, 1], make(1, 4, 3, 2), {"padding": "same"}),
        (volumes, [1, 3, 2, 1, 2, 1, 0, 0, 0, 1, 1, 1, 0, number, 1], make(1, 2, 3, 3, 1), {}),
    ]
    for synonym, numbers, x, named in calls[: 3 if volumes else 2]:
        rank = x.ndim - 2
        window = numbers[:rank], numbers[rank : 2 * rank]
        grad = [make(*windows(x, *window, **named)[0])] if backward else []
        yield Call(x, *grad, i_args=numbers), Call(x, *grad, *window, **named, **option), synonym


IMAGE = Maker("float32")(1, 2, 4, 4)
ERRORS = [
    (Call(X[0, 0], 2), "x must have rank 3 or more"),
    (Call(X, [2, 2, 2]), "kernel must have one entry or one for each of 2 axes"),
    (Call(X, [2, 0]), r"kernel must be at least 1, got \[2, 0\]"),
    (Call(X, 2, -1), r"strides must be at least 1, got \[-1\]"),
    (Call(X, 9, 1), "a window that spans 9 does not fit an axis of size 4"),
]
GRADIENT_ERRORS = [(Call(X, X, 2), r"pooled x and of grad must match, got \[1, 2, 2, 2\] and")]

CASES = [
    Case(
        "max_pool",
        reference=lambda *inputs, **arguments: max_pool_with_argmax(*inputs, **arguments)[0],
        samples=max_samples,
        numbered=list(numbered("MaxPool", "maxpool3dnew")),
        errors=[*ERRORS, (Call(X[0], i_args=[1, 1, 1, 1, 0, 0, 1, 1, 0]), "x must have rank 4")],
    ),
    Case(
        "max_pool_with_argmax",
        reference=max_pool_with_argmax,
        samples=partial(max_samples, include_batch=True, index_dtype="int32"),
        numbered=[
            (
                Call(IMAGE, i_args=[2, 2, 2, 2, 0, 0, 1, 1, 0], d_args=[9]),
                Call(IMAGE, 2, channels_first=True, index_dtype="int32"),
            )
        ],
        errors=[
            *ERRORS,
            (Call(X, 2, index_dtype="int8"), "index_dtype must be int32 or int64"),
            (
                Call(np.broadcast_to(X[0, 0, 0], (1, 2**31, 2)), 2, index_dtype="int32"),
                "int32 cannot index shape",
            ),
        ],
    ),
    Case(
        "max_pool_bp",
        reference=max_pool_bp,
        samples=backward_samples,
        errors=GRADIENT_ERRORS,
        tolerance=1,
        gradient_of="max_pool",
        numbered=list(numbered("maxpool2d_bp", "maxpool3dnew_bp", backward=True)),
    ),
    Case(
        "avg_pool",
        reference=avg_pool,
        samples=partial(forward_samples, count_padding=True),
        numbered=list(numbered("avgpool2d", "avgpool3dnew", count_padding=True)),
        errors=ERRORS,
        tolerance=1,
    ),
    Case(
        "avg_pool_bp",
        reference=avg_pool_bp,
        samples=partial(backward_samples, count_padding=True),
        errors=GRADIENT_ERRORS,
        tolerance=1,
        gradient_of="avg_pool",
        numbered=list(
            numbered("avgpool2d_bp", "avgpool3dnew_bp", backward=True, count_padding=False)
        ),
    ),
]
PNORM = Case(
    "pnorm_pool",
    reference=pnorm_pool,
    samples=pnorm_samples,
    errors=[*ERRORS, (Call(X, 2, p=0.5), "p must be finite and at least 1, got 0.5")],
    tolerance=1,
)
CASES += [
    replace(PNORM, numbered=list(numbered("pnormpool2d", p=3))),
    replace(
        backward_case(PNORM, pnorm_pool_bp),
        numbered=list(numbered("pnormpool2d_bp", backward=True, p=3)),
    ),
    Case(
        "ismax",
        reference=ismax,
        samples=lambda make: [
            Call(make(2, 3, 4), axes=[-1, 0]),
            Call(make(3, 2)),
            Call(make()),
            Call(make(0, 2), axes=[0]),
        ],
        dtypes=("float32", "float64", "bfloat16", "int32", "bool"),
        numbered=[
            (Call([[1, 3, 3], [2, 0, 2]], i_args=[1]), np.array([[0, 1, 0], [1, 0, 0]])),
            (Call(np.float32(5), i_args=[0]), np.float32(1), "IsMax"),
        ],
        errors=[(Call(X, axes=[1, -3]), "axes names an axis twice")],
    ),
]
